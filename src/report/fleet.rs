//! Several servers' reports as one.

use std::time::Duration;

use colored::Colorize;
use serde::ser::Error;
use serde::{Serialize, Serializer};

use super::views::overview::{Overview, Row};
use super::views::terminal::{self, symbol};
use super::{FORMAT, Mark, Outcome, Report};
use crate::base::UsageError;
use crate::base::text::count;

/// So many servers have their failures told in full, unless more is asked for.
const SERVERS_EXPLAINED: usize = 10;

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

    pub fn render(&self, verbosity: u8) -> String {
        let reports = || self.reports.iter();
        let mut blocks: Vec<Vec<String>> =
            reports().filter(|_| verbosity > 0).map(|report| vec![terminal::render(report, verbosity)]).collect();
        blocks.push(self.rows());
        let troubled: Vec<(&Report, &Row)> =
            reports().zip(&self.overview.rows).filter(|(report, _)| !report.success && verbosity == 0).collect();
        for (report, row) in troubled.iter().take(SERVERS_EXPLAINED) {
            let causes = report.causes();
            let told =
                causes.iter().filter(|cause| cause.mark > Mark::Warn).flat_map(|cause| terminal::cause(cause, 0));
            blocks.push([row.label.bold().to_string()].into_iter().chain(told).collect());
        }
        let more = troubled.len().checked_sub(SERVERS_EXPLAINED).filter(|more| *more > 0);
        blocks.push(more.map(|more| format!("and {more} more (-v tells of each)")).into_iter().collect());
        blocks.push(self.closing());
        terminal::joined(blocks)
    }

    fn rows(&self) -> Vec<String> {
        let Overview { clients, rows, .. } = &self.overview;
        let width = rows.iter().map(|row| row.label.chars().count()).max().unwrap_or_default();
        let cell =
            |(mark, client): (&Mark, &String)| format!("{}{}", symbol(*mark), " ".repeat(client.chars().count() + 1));
        let line = |row: &Row| {
            let cells: String = row.marks.iter().zip(clients).map(cell).collect();
            format!("{} {:width$}  {cells}{}", symbol(row.mark), row.label, row.remark)
        };
        [format!("  {:width$}  {}", "", clients.join("  ").dimmed())].into_iter().chain(rows.iter().map(line)).collect()
    }

    fn closing(&self) -> Vec<String> {
        let littered = self.reports.iter().filter(|report| !report.side_effects.is_empty()).count();
        let left = (littered > 0)
            .then(|| format!("something is left on {} (-v says what)", count(littered, "server")).dimmed().to_string());
        let took = format!("{:.1} s", self.duration_ms as f64 / 1000.0);
        let last = |last: &Report| terminal::last_line(last, self.outcome, &self.overview.tally, &took);
        left.into_iter().chain(self.reports.last().map(last)).collect()
    }
}
