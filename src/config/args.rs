//! The flags of a run.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

const LONGEST_SECONDS: f64 = 86_400.0;

#[derive(Args, Clone, Debug, Default)]
pub struct RunArgs {
    /// Clients to imitate: names, profile files or `all` [default: claude,chatgpt,mcpjam,gemini]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub profile: Vec<String>,
    /// What the server must do [default: ./smoke.toml, if present]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Send the dry-run write probes
    #[arg(long)]
    pub enable_writes: bool,
    /// Stages or check ids to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// Count warnings as failures
    #[arg(long)]
    pub strict: bool,
    /// Show each widget in an installed Chrome, Chromium or Edge, as each host would
    #[arg(long)]
    pub render: bool,
    /// Check the listing rules of these directories: claude, chatgpt
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub directory: Vec<String>,
    /// Wait this long for a fresh deploy to answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds_or_zero)]
    pub wait: Option<Duration>,
    /// A program that signs in: it is given the authorization URL, and prints the callback URL
    #[arg(long, value_name = "PROGRAM ARG…")]
    pub login_command: Option<String>,
    /// Keep each client's registration for later runs
    #[arg(long)]
    pub reuse_registration: bool,
    /// Send N requests at once, and check how a rate limit answers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub burst: Option<u32>,
    #[command(flatten)]
    pub results: ResultArgs,
    #[command(flatten)]
    pub network: NetworkArgs,
}

impl RunArgs {
    /// For a run whose results are not kept.
    pub fn unrecorded() -> Self {
        Self { results: ResultArgs { no_result_file: true, ..ResultArgs::default() }, ..Self::default() }
    }
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// The file to append results to [default: $INTEROP_RESULT_FILE, else results/interop.jsonl]
    #[arg(long, value_name = "FILE")]
    pub result_file: Option<PathBuf>,
    /// Append no results
    #[arg(long, conflicts_with = "result_file")]
    pub no_result_file: bool,
    /// What was deployed, such as a commit, for the summary line [default: $DEPLOY_ID]
    #[arg(long, value_name = "TEXT")]
    pub deploy_id: Option<String>,
    /// Exit with 0 if nothing is worse than in this baseline or JSON report
    #[arg(long, value_name = "FILE")]
    pub baseline_report: Option<PathBuf>,
    /// Write this run's baseline
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Network")]
pub struct NetworkArgs {
    /// The limit for one request, body included [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The limit for the whole run [default: 300, after any wait]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub deadline: Option<Duration>,
    /// A header for the target's origin; may be repeated
    #[arg(long, value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// Let the target be, or lead to, a private address
    #[arg(long)]
    pub allow_private: bool,
}

fn seconds_or_zero(text: &str) -> Result<Duration, String> {
    match text.trim().parse() {
        Ok(seconds) if (0.0..=LONGEST_SECONDS).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds, at most {LONGEST_SECONDS}")),
    }
}

/// Parses a flag's value as a number of seconds above zero.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = seconds_or_zero(text)?;
    if duration.is_zero() {
        return Err("give more than 0 seconds".to_owned());
    }
    Ok(duration)
}
