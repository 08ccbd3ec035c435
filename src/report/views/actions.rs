//! GitHub Actions' annotations and job summary.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::markdown;
use crate::report::{Mark, Outcome, Report};

/// GitHub drops a step's summary that is larger.
const MAX_SUMMARY_BYTES: usize = 1_000_000;

fn command(level: &str, title: &str, lines: &[String]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    format!("::{level} title={}::{}", data(title).replace(':', "%3A").replace(',', "%2C"), data(&lines.join("\n")))
}

/// One workflow command for each cause, and one for a gate that does not hold.
pub fn annotations(report: &Report) -> Vec<String> {
    let gate = report.regression_gate.iter().filter(|gate| gate.outcome() != Outcome::Pass).map(|gate| {
        let details = gate.details().into_iter().map(|(name, value)| format!("{name}: {value}"));
        command("error", &gate.headline(), &[report.base_url.clone()].into_iter().chain(details).collect::<Vec<_>>())
    });
    let causes = report.causes().into_iter().map(|cause| {
        let mut lines: Vec<String> = [&report.base_url]
            .into_iter()
            .chain(cause.messages.iter().take(6))
            .chain(&cause.advice.evidence.controls)
            .cloned()
            .collect();
        lines.push(format!("fix: {}", cause.advice.fix));
        let (mark, title) = markdown::heading(report, &cause);
        command(if mark == Mark::Warn { "warning" } else { "error" }, &title, &lines)
    });
    gate.chain(causes).collect()
}

pub fn append_summary(path: &Path, reports: &[Report]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let room = MAX_SUMMARY_BYTES.saturating_sub(file.metadata()?.len() as usize);
    let mut text = markdown::render(reports);
    if text.len() > room {
        text.truncate(text[..text.floor_char_boundary(room)].rfind("\n\n").unwrap_or(0));
        text.push_str("\n\nThe rest is in the log.\n");
    }
    writeln!(file, "{text}")
}
