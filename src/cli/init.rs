//! `init`.

use std::path::{Path, PathBuf};

use super::run::execute;
use super::views::exit_code;
use super::{EXIT_FAILED, console};
use crate::base::secrets::MASK;
use crate::base::source::Source;
use crate::base::{UsageError, disk};
use crate::config::args::{NetworkArgs, RunArgs};
use crate::config::env::Env;
use crate::config::file::{DEFAULT_NAME, File, own_url};
use crate::config::server::Server;
use crate::config::{Plan, WRITE_SWITCHES};
use crate::report::views::terminal;
use crate::report::{Mark, Outcome};
use crate::run::Finished;
use crate::setup::init::{self, Seen};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The MCP endpoint, or a bare origin [default: `url` in the unfinished draft]
    url: Option<String>,
    /// The command that starts a local server, to ask over stdio
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,
    /// The file to create, or the unfinished draft to complete [default: smoke.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A program that signs in: it is given the authorization URL, and prints the callback URL
    #[arg(long, value_name = "PROGRAM ARG…")]
    login_command: Option<String>,
    #[command(flatten)]
    network: NetworkArgs,
}

pub(super) async fn command(args: Args, env: &Env) -> Result<u8, UsageError> {
    // Looking around is no occasion for a dry run, whatever the environment says.
    let env = env.only(|name| !WRITE_SWITCHES.contains(&name));
    let path = args.config.as_deref().unwrap_or(Path::new(DEFAULT_NAME));
    let server = Server::given(args.url.as_deref(), &args.command, &env)?;
    let has_login = server.as_ref().is_some_and(|one| !one.url.username().is_empty() || one.url.password().is_some());
    let earlier = earlier_draft(path, args.config.is_none(), server.as_ref(), &env)?;
    let flags = RunArgs { network: args.network, login_command: args.login_command, ..RunArgs::unrecorded() };
    let plan = Plan::new(server, &flags, &env, earlier.as_ref().unwrap_or(&File::none()))?;

    let Finished { report, record, secrets, .. } = execute(&plan).await?;
    if report.outcome != Outcome::Pass {
        console::print(&format!("{}\n", terminal::render(&report, console::layout(0, &env))))?;
    }
    let seen = Seen { plan: &plan, secrets: &secrets, report: &report, record: &record };
    let url_is_secret = earlier.is_none() && !plan.is_stdio() && (has_login || report.base_url.contains(MASK));
    match &earlier {
        Some(file) => complete(path, file, &seen.complete(file), &env)?,
        None => {
            disk::create(path, seen.draft(url_is_secret).as_bytes()).map_err(|error| disk::unwritable(path, &error))?
        }
    }

    let name = path.display();
    let mut again = if path == Path::new(DEFAULT_NAME) { String::new() } else { format!(" --config {name}") };
    if flags.login_command.is_some() {
        again += " --login-command …";
    }
    if !flags.network.header.is_empty() {
        again += " --header …";
    }
    if plan.is_stdio() {
        again += " -- COMMAND";
    }
    let variable = if url_is_secret { "set MCP_URL to the URL with its credential, and " } else { "" };
    if !seen.is_complete() {
        let needs_person = record.journeys.iter().any(|one| one.stop.as_ref().is_some_and(|stop| stop.needs_person()));
        let step = if needs_person { "give it a way to sign in" } else { "mend what is shown above" };
        let next_step = format!(
            "no client got through, so {name} is an unfinished draft; {step}, then {variable}complete it with \
             `mcp-smoke init{again}`"
        );
        console::print_wrapped(&next_step, &env)?;
        return Ok(exit_code(report.outcome).max(EXIT_FAILED));
    }
    let fails = report.stages.values().any(|mark| *mark == Mark::Fail);
    let caveat = if fails { "; it will fail until the server's faults above are mended" } else { "" };
    let next_step = format!("wrote {name}; {variable}run it with `mcp-smoke run{again}`{caveat}");
    console::print_wrapped(&next_step, &env).map(|()| 0)
}

/// The unfinished draft that is at the path. Any other file is left alone.
fn earlier_draft(path: &Path, was_found: bool, server: Option<&Server>, env: &Env) -> Result<Option<File>, UsageError> {
    if path.symlink_metadata().is_err() {
        return Ok(None);
    }
    let name = path.display();
    // A pipe would never end.
    let source = if path.is_file() { Source::read(path).ok() } else { None };
    let Some(source) = source.filter(init::is_unfinished) else {
        return Err(UsageError(format!("{name} exists, and init overwrites nothing; name another file with --config")));
    };
    if let (Some(given), Some(own)) = (server, own_url(&source, env)?)
        && (given.url.origin() != own.origin() || (given.url.path() != "/" && given.url.path() != own.path()))
    {
        return Err(UsageError(format!(
            "{name} is a draft for another URL; correct its `url`, or name another file with --config"
        )));
    }
    let file = File::parse(source, disk::folder_of(path), env, &[])?;
    Ok(Some(File { was_found, ..file }))
}

/// Replaces the draft with `text`, unless that would spoil it or lose an edit.
fn complete(path: &Path, earlier: &File, text: &str, env: &Env) -> Result<(), UsageError> {
    let unchanged = |why: &str| UsageError(format!("{} is left as it was, since {why}", path.display()));
    if Source::read(path)?.text != earlier.source.text {
        return Err(unchanged("it was edited meanwhile"));
    }
    if File::parse(Source::new(&earlier.source.name, text), &earlier.folder, env, &[]).is_err() {
        return Err(unchanged("what was seen does not fit its tables; draft another file with --config"));
    }
    let has_crlf = std::fs::read(path).is_ok_and(|bytes| bytes.contains(&b'\r'));
    let text = if has_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
    disk::replace(path, text.as_bytes()).map_err(|error| disk::unwritable(path, &error))
}
