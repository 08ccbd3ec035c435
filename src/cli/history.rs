//! `report` and `baseline`: what earlier runs left behind.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::console;
use super::files::Files;
use super::views::write_json;
use crate::base::UsageError;
use crate::config::args::ResultArgs;
use crate::config::env::Env;
use crate::config::results::Results;
use crate::report::baseline::{Baseline, Destination};
use crate::report::matrix::{self, view};

#[derive(Args)]
pub(super) struct ReportArgs {
    /// Result files, in any order; - is standard input [default: the file that runs append to]
    files: Vec<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Html,
    Json,
}

#[derive(Subcommand)]
pub(super) enum BaselineCommand {
    /// Print the baseline of a JSON report
    Extract {
        /// A file that --report wrote
        report: PathBuf,
        /// Write it to this file instead
        #[arg(short, long, value_name = "FILE", alias = "write-baseline")]
        output: Option<PathBuf>,
    },
}

pub(super) fn report(args: &ReportArgs, env: &Env) -> Result<(), UsageError> {
    let default_file = Results::new(&ResultArgs::default(), env)?.file;
    let files = if args.files.is_empty() { default_file.as_slice() } else { &args.files };
    let matrix = matrix::read(files, &mut console::say)?;
    console::stream(|out| match args.format {
        Format::Text => view::text(&matrix, console::layout(0, env), out),
        Format::Markdown => view::markdown(&matrix, out),
        Format::Html => view::html(&matrix, out),
        Format::Json => write_json(&matrix, out),
    })
}

/// Returns what to print.
pub(super) fn baseline(command: &BaselineCommand) -> Result<String, UsageError> {
    let BaselineCommand::Extract { report, output } = command;
    let mut files = Files::default();
    files.reads("the report that is read", Some(report));
    files.writes("the file of --output", output.as_deref());
    files.check()?;
    let baseline = Baseline::read(report)?;
    match output {
        Some(path) => Ok(Destination::new(path)?.write(&baseline)?.join("\n")),
        None => Ok(baseline.to_text()),
    }
}
