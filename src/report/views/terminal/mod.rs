//! The report for a person at a terminal.

mod tables;

use colored::{ColoredString, Colorize};

use super::cause::Cause;
use super::changes;
use crate::base::columns;
use crate::report::traffic::Exchanged;
use crate::report::{Mark, Outcome, Report};

const MESSAGES_SHOWN: usize = 6;
const SEE: &str = "see";
const REPEAT: &str = "repeat";

/// How much is shown, and in what room.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// The number of `-v` flags: one adds every check, and two the traffic.
    pub verbosity: u8,
    /// The terminal's columns. A log has no limit, so that each message stays on one line.
    pub width: Option<usize>,
}

pub fn render(report: &Report, layout: Layout) -> String {
    let verbosity = layout.verbosity;
    let is_conformance = !report.tallies.is_empty();
    let mut blocks = Vec::new();
    if verbosity > 1 {
        blocks.push(report.traffic.iter().flat_map(Exchanged::lines).collect());
    }
    blocks.push(heading(report));
    blocks.push(if is_conformance { report.tallies.clone() } else { tables::grid(report, layout) });
    blocks.push(tables::scopes(report, layout));
    if verbosity > 0 {
        blocks.push(every_check(report));
    }
    // A conformance run tells its causes in full.
    let cause_verbosity = if is_conformance { verbosity.max(1) } else { verbosity };
    blocks.extend(report.causes().iter().map(|one| cause(one, cause_verbosity)));
    blocks.extend([differences(report), closing(report)]);
    if let Some(gate) = &report.regression_gate {
        blocks.extend(changes::terminal(&gate.comparison, verbosity));
    }
    blocks.extend([gate(report), report.baseline_notes.clone()]);
    layout.joined(blocks)
}

/// A mark's sign, in its colour.
pub fn symbol(mark: Mark) -> ColoredString {
    let sign = mark.sign();
    match mark {
        Mark::Pass => sign.green(),
        Mark::Warn => sign.yellow().bold(),
        Mark::Fail => sign.red().bold(),
        Mark::Incomplete => sign.cyan().bold(),
        Mark::Skip => sign.dimmed(),
    }
}

fn heading(report: &Report) -> Vec<String> {
    let mut title = report.base_url.bold().to_string();
    if let Some(server) = report.server.title() {
        title += &format!(" · {server}");
    }
    let mut lines = vec![title];
    lines.extend(report.notices.iter().map(|notice| format!("note: {notice}")));
    lines
}

fn differences(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for client in report.clients.iter().filter(|client| !client.differences.is_empty()) {
        lines.push(format!("{} differs from its profile", client.client).bold().to_string());
        lines.extend(client.differences.iter().map(|difference| format!("    {difference}")));
    }
    lines
}

fn every_check(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|a, b| a.client == b.client) {
        let client = report.clients.iter().find(|client| checks.iter().any(|check| check.client == client.client));
        let label = match client {
            Some(client) => client.label(),
            None => "server".to_owned(),
        };
        lines.push(label.bold().to_string());
        for check in checks {
            lines.push(format!("  {} {:<31}{}", symbol(check.mark()), check.id, check.told()));
        }
    }
    lines
}

/// A cause's headline, and below it what was seen and what to do.
pub fn cause(cause: &Cause<'_>, verbosity: u8) -> Vec<String> {
    let fault = cause.party().map(|party| format!(" · fault: {}", party.to_string().bold())).unwrap_or_default();
    let mut lines = vec![format!("{} {}{fault} · {}", symbol(cause.mark), cause.headline.bold(), cause.ids())];
    let shown = if verbosity > 0 { cause.messages.len() } else { MESSAGES_SHOWN };
    lines.extend(cause.messages.iter().take(shown).map(|message| format!("    {message}")));
    if cause.messages.len() > shown {
        lines.push(format!("    and {} more (-v lists them)", cause.messages.len() - shown));
    }
    if let Some(spared) = &cause.spared {
        lines.push(field("warning", spared));
    }
    lines.extend(cause.advice.evidence.controls.iter().map(|control| field("control", control)));
    lines.push(field("fix", &cause.advice.fix));
    if cause.mark == Mark::Fail || verbosity > 0 {
        lines.push(field(SEE, cause.advice.reference));
        if let Some(curl) = &cause.advice.evidence.curl {
            lines.push(field(REPEAT, curl));
        }
    }
    lines
}

/// An indented line with a dimmed label.
pub fn field(name: &str, value: &str) -> String {
    format!("    {}{value}", format!("{name:<9}").dimmed())
}

fn gate(report: &Report) -> Vec<String> {
    let Some(gate) = &report.regression_gate else { return Vec::new() };
    let mut lines = vec![format!("{} {}", symbol(gate.outcome().into()), gate.headline().bold())];
    lines.extend(gate.details().iter().map(|(name, value)| field(name, value)));
    lines
}

fn closing(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(leftovers) = report.leftovers() {
        lines.push(leftovers.dimmed().to_string());
    }
    if let Some(ways) = report.how_to_test() {
        lines.push(ways);
    }
    lines.push(last_line(report, report.outcome, &report.tally(), &report.duration()));
    lines
}

/// The tally in the outcome's colour, the time taken, and the file that `report` was appended to.
pub fn last_line(report: &Report, outcome: Outcome, tally: &str, duration: &str) -> String {
    let tally = match outcome {
        Outcome::Pass => tally.green(),
        Outcome::Fail => tally.red(),
        Outcome::Incomplete => tally.cyan(),
    };
    let appended = report.appended_to.as_ref().map(|path| format!(" · appended to {}", path.display()));
    format!("{} · {duration}{}", tally.bold(), appended.unwrap_or_default())
}

impl Layout {
    /// Lines in blocks, with a blank line between those that have any.
    pub fn joined(self, blocks: Vec<Vec<String>>) -> String {
        let blocks = blocks.iter().filter(|block| !block.is_empty()).map(|block| self.fit(&block.join("\n")));
        blocks.collect::<Vec<_>>().join("\n\n")
    }

    /// Wraps the lines that are too long. A command and a link stay whole, so that they can be copied.
    pub fn fit(self, text: &str) -> String {
        let kept_whole = [field(REPEAT, ""), field(SEE, "")];
        let mut lines = Vec::new();
        for line in text.lines().map(str::trim_end) {
            match self.width {
                Some(limit) if !kept_whole.iter().any(|label| line.starts_with(label)) => {
                    lines.extend(columns::wrap(line, limit));
                }
                _ => lines.push(line.to_owned()),
            }
        }
        lines.join("\n")
    }
}
