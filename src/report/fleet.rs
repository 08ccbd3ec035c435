//! Several servers' reports as one.

use std::time::Duration;

use colored::Colorize;
use serde::ser::Error;
use serde::{Serialize, Serializer};

use super::views::overview::{Overview, Row};
use super::views::terminal::{self, Layout, symbol};
use super::{FORMAT, Mark, Outcome, Report};
use crate::base::UsageError;
use crate::base::columns;
use crate::base::text::{clip, count};

/// So many servers have their failures told in full, unless more is asked for.
const SERVERS_EXPLAINED: usize = 10;

/// It serializes to the JSON report of a run with several servers.
#[derive(Serialize)]
pub struct FleetReport<'a> {
    format: u32,
    kind: &'static str,
    pub outcome: Outcome,
    success: bool,
    duration_ms: u128,
    servers: &'a [PackedReport],
    #[serde(skip)]
    reports: &'a [Report],
    #[serde(skip)]
    overview: Overview,
}

#[derive(Serialize)]
struct Member<'a> {
    name: Option<&'a str>,
    #[serde(flatten)]
    report: &'a Report,
}

/// One server's JSON, compressed, so that thousands can wait for the last one.
pub struct PackedReport(Box<[u8]>);

impl PackedReport {
    pub fn new(report: &Report) -> Result<Self, UsageError> {
        let member = Member { name: report.listed_as.as_deref(), report };
        let packed = serde_json::to_vec(&member).map_err(Into::into).and_then(|json| zstd::bulk::compress(&json, 1));
        match packed {
            Ok(bytes) => Ok(Self(bytes.as_slice().into())),
            Err(error) => Err(UsageError(format!("cannot keep a report: {error}"))),
        }
    }
}

impl Serialize for PackedReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = zstd::decode_all(&*self.0).map_err(S::Error::custom)?;
        serde_json::from_slice::<serde_json::Value>(&json).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'a> FleetReport<'a> {
    pub fn new(reports: &'a [Report], packed: &'a [PackedReport], took: Duration) -> Self {
        let overview = Overview::new(reports);
        Self {
            format: FORMAT,
            kind: "fleet",
            outcome: overview.outcome,
            success: overview.outcome == Outcome::Pass,
            duration_ms: took.as_millis(),
            servers: packed,
            reports,
            overview,
        }
    }

    /// The fleet for a person at a terminal.
    pub fn render(&self, layout: Layout) -> String {
        let verbosity = layout.verbosity;
        let mut blocks = Vec::new();
        if verbosity > 0 {
            blocks.extend(self.reports.iter().map(|report| vec![terminal::render(report, layout)]));
        }
        blocks.push(table(&self.overview, layout.width));
        if verbosity == 0 {
            blocks.extend(self.explanations());
        }
        blocks.push(self.closing());
        layout.joined(blocks)
    }

    /// A block of causes for each of the first servers that do not pass.
    fn explanations(&self) -> Vec<Vec<String>> {
        let failing: Vec<(&Report, &Row)> =
            self.reports.iter().zip(&self.overview.rows).filter(|(report, _)| !report.success).collect();
        let mut blocks = Vec::new();
        for (report, row) in failing.iter().take(SERVERS_EXPLAINED) {
            let mut lines = vec![row.label.bold().to_string()];
            for cause in report.causes().iter().filter(|cause| cause.mark > Mark::Warn) {
                lines.extend(terminal::cause(cause, 0));
            }
            blocks.push(lines);
        }
        if failing.len() > SERVERS_EXPLAINED {
            blocks.push(vec![format!("and {} more (-v tells of each)", failing.len() - SERVERS_EXPLAINED)]);
        }
        blocks
    }

    fn closing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let with_leftovers = self.reports.iter().filter(|report| !report.side_effects.is_empty()).count();
        if with_leftovers > 0 {
            let note = format!("something is left on {} (-v says what)", count(with_leftovers, "server"));
            lines.push(note.dimmed().to_string());
        }
        if let Some(last) = self.reports.last() {
            let took = format!("{:.1} s", self.duration_ms as f64 / 1000.0);
            lines.push(terminal::last_line(last, self.outcome, &self.overview.tally, &took));
        }
        lines
    }
}

/// A row for each server, and a column for each client.
fn table(overview: &Overview, limit: Option<usize>) -> Vec<String> {
    let mut head = vec![String::new()];
    head.extend(overview.clients.iter().map(|client| client.dimmed().to_string()));
    let mut rows = vec![head];
    for row in &overview.rows {
        let label = clip(&row.label, limit.map_or(usize::MAX, |limit| limit * 2 / 3));
        let mut cells = vec![format!("{} {label}", symbol(row.mark))];
        cells.extend(row.marks.iter().map(|mark| symbol(*mark).to_string()));
        cells.extend((!row.remark.is_empty()).then(|| row.remark.clone()));
        rows.push(cells);
    }
    columns::table(&rows, limit)
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn wide_characters_in_names_keep_the_columns_in_line() {
        let row = |label: &str| Row {
            label: label.to_owned(),
            mark: Mark::Pass,
            marks: vec![Mark::Pass, Mark::Warn],
            remark: String::new(),
        };
        let overview = Overview {
            outcome: Outcome::Pass,
            tally: String::new(),
            clients: vec!["助手".to_owned(), "claude".to_owned()],
            rows: vec![row("天気予報"), row("wiki")],
        };
        let colour = Regex::new("\x1b\\[[0-9;]*m").unwrap();
        let lines: Vec<String> =
            table(&overview, None).iter().map(|line| colour.replace_all(line, "").trim_end().to_owned()).collect();
        assert_eq!(lines, ["            助手  claude", "✓ 天気予報  ✓     !", "✓ wiki      ✓     !"]);
    }
}
