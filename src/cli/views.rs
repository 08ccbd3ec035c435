//! Shows reports: on stdout, in the files that were asked for, and to GitHub Actions.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::files::Files;
use super::{EXIT_FAILED, EXIT_INCOMPLETE, console, signals};
use crate::base::{UsageError, disk};
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::report::traffic::Exchanged;
use crate::report::views::{actions, har, html, junit, markdown, terminal};
use crate::report::{Outcome, Report};

#[derive(Args)]
#[command(next_help_heading = "Views")]
pub(super) struct ViewArgs {
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write the JSON report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also write a page with the findings and each client's requests
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the redacted traffic as HAR, tool results included
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    /// List every check; twice, the traffic too
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) fn exit_code(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Pass => 0,
        Outcome::Fail => EXIT_FAILED,
        Outcome::Incomplete => EXIT_INCOMPLETE,
    }
}

pub(super) fn pretty(value: &impl Serialize) -> Result<String, UsageError> {
    serde_json::to_string_pretty(value).map_err(|error| UsageError(error.to_string()))
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

impl ViewArgs {
    /// Whether a view other than the JSON shows more than the findings.
    pub fn needs_every_check(&self) -> bool {
        self.verbose > 0 || self.junit.is_some() || self.needs_traffic()
    }

    pub fn has_json(&self) -> bool {
        self.format == Format::Json || self.report.is_some()
    }

    pub fn needs_traffic(&self) -> bool {
        self.verbose > 1 || self.har.is_some() || self.html.is_some()
    }

    /// The files of a run with these views.
    pub fn files(&self, run: &RunArgs, env: &Env) -> Result<Files, UsageError> {
        let mut files = Files::of_run(run, env)?;
        files.writes("the file of --report", self.report.as_deref());
        files.writes("the file of --html", self.html.as_deref());
        files.writes("the file of --markdown", self.markdown.as_deref());
        files.writes("the file of --junit", self.junit.as_deref());
        files.writes("the file of --har", self.har.as_deref());
        Ok(files)
    }

    /// Shows one run, and gives its exit code. `written` is how its results were kept.
    pub fn conclude(&self, report: &Report, written: Result<(), UsageError>, env: &Env) -> Result<u8, UsageError> {
        let text = || terminal::render(report, console::layout(self.verbose, env));
        let shown = self.show(std::slice::from_ref(report), report, text, env);
        written.and(shown).map(|()| exit_code(report.verdict()))
    }

    /// Every view is made, even after one has failed.
    pub fn show(
        &self,
        reports: &[Report],
        document: &impl Serialize,
        text: impl FnOnce() -> String,
        env: &Env,
    ) -> Result<(), UsageError> {
        let saved = [
            save_json(self.report.as_deref(), document),
            save(self.html.as_deref(), || html::render(reports)),
            save(self.markdown.as_deref(), || Ok(markdown::render(reports))),
            save(self.junit.as_deref(), || junit::render(reports)),
            save(self.har.as_deref(), || Ok(har::render(reports))),
        ];
        let printed = match self.format {
            Format::Text => console::print(&text()),
            Format::Json => {
                for report in reports {
                    self.say_beside_json(report);
                }
                console::stream(|out| write_json(document, out))
            }
        };
        self.tell_github(reports, env);
        for outcome in saved {
            outcome?;
        }
        printed
    }

    /// What a person should see goes to stderr while stdout holds the JSON.
    fn say_beside_json(&self, report: &Report) {
        if self.verbose > 1 {
            for line in report.traffic.iter().flat_map(Exchanged::lines) {
                console::say_whole(&line);
            }
        }
        for line in report.notices.iter().chain(&report.baseline_notes) {
            console::say(line);
        }
    }

    /// Nobody asked for this, so it never changes the exit code.
    fn tell_github(&self, reports: &[Report], env: &Env) {
        if env.get("GITHUB_ACTIONS") != Some("true") {
            return;
        }
        // The runner reads both streams, and a program may be reading the JSON.
        for line in reports.iter().flat_map(actions::annotations) {
            console::command(&line, self.format == Format::Text);
        }
        if let Some(path) = env.get("GITHUB_STEP_SUMMARY")
            && let Err(error) = actions::append_summary(Path::new(path), reports)
        {
            console::say(&format!("note: cannot write the job summary: {error}"));
        }
    }
}

/// Makes and writes a view, if a file was named for it.
fn save(path: Option<&Path>, render: impl FnOnce() -> Result<String, UsageError>) -> Result<(), UsageError> {
    let Some(path) = path else { return Ok(()) };
    let view = render()?;
    signals::while_writing(|| disk::save(path, &view))
}

fn save_json(path: Option<&Path>, document: &impl Serialize) -> Result<(), UsageError> {
    let Some(path) = path else { return Ok(()) };
    disk::stream(path, |out| write_json(document, out))
}
