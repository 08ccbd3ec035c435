//! GitHub Actions' annotations and job summary.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::markdown;
use crate::report::comparison::Comparison;
use crate::report::{Mark, Outcome, Report};

/// GitHub drops a step's summary that is larger.
const MAX_SUMMARY_BYTES: usize = 1_000_000;
const MESSAGES_SHOWN: usize = 6;
const CHANGES_SHOWN: usize = 20;

fn command(level: &str, title: &str, lines: &[String]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    format!("::{level} title={}::{}", data(title).replace(':', "%3A").replace(',', "%2C"), data(&lines.join("\n")))
}

/// One workflow command for each cause and each class of change, and one for a gate that does not hold.
pub fn annotations(report: &Report) -> Vec<String> {
    let mut commands = Vec::new();
    if let Some(gate) = &report.regression_gate
        && gate.outcome() != Outcome::Pass
    {
        let mut lines = vec![report.base_url.clone()];
        lines.extend(gate.details().iter().map(|(name, value)| format!("{name}: {value}")));
        commands.push(command("error", &gate.headline(), &lines));
    }
    if let Some(gate) = &report.regression_gate {
        commands.extend(of_changes(&gate.comparison));
    }
    for cause in report.causes() {
        let mut lines = vec![report.base_url.clone()];
        lines.extend(cause.messages.iter().take(MESSAGES_SHOWN).cloned());
        lines.extend_from_slice(&cause.advice.evidence.controls);
        lines.push(format!("fix: {}", cause.advice.fix));
        let (mark, title) = markdown::heading(report, &cause);
        let level = if mark == Mark::Warn { "warning" } else { "error" };
        commands.push(command(level, &title, &lines));
    }
    commands
}

/// One for each class, since GitHub shows only ten of a step's errors.
fn of_changes(comparison: &Comparison) -> Vec<String> {
    let mut commands = Vec::new();
    for group in comparison.groups() {
        let mut lines: Vec<String> = group.changes.iter().take(CHANGES_SHOWN).map(|seen| seen.sentence()).collect();
        if group.changes.len() > CHANGES_SHOWN {
            lines.push(format!("and {} more", group.changes.len() - CHANGES_SHOWN));
        }
        let level = match group.mark {
            Mark::Fail => "error",
            Mark::Warn => "warning",
            _ => "notice",
        };
        commands.push(command(level, &group.tally, &lines));
    }
    commands
}

/// Adds the Markdown view to the job's summary, cut between two blocks if it does not fit.
pub fn append_summary(path: &Path, reports: &[Report]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let bytes_left = MAX_SUMMARY_BYTES.saturating_sub(file.metadata()?.len() as usize);
    let mut text = markdown::render(reports);
    if text.len() > bytes_left {
        text.truncate(text[..text.floor_char_boundary(bytes_left)].rfind("\n\n").unwrap_or(0));
        text.push_str("\n\nThe rest is in the log.\n");
    }
    writeln!(file, "{text}")
}
