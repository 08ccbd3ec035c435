//! Several servers' reports as one.

use std::time::Duration;

use colored::Colorize;
use serde::Serialize;

use super::terminal::{self, symbol};
use super::{FORMAT, Mark, Outcome, Report};
use crate::text::{clip, count};

/// So many servers have their failures told in full, unless more is asked for.
const SERVERS_EXPLAINED: usize = 10;

#[derive(Serialize)]
pub struct FleetReport<'a> {
    format: u32,
    kind: &'static str,
    pub outcome: Outcome,
    success: bool,
    duration_ms: u128,
    servers: Vec<Member<'a>>,
}

#[derive(Serialize)]
struct Member<'a> {
    name: Option<&'a str>,
    #[serde(flatten)]
    report: &'a Report,
}

impl Member<'_> {
    fn label(&self) -> String {
        clip(self.name.unwrap_or(&self.report.base_url), 70)
    }
}

impl<'a> FleetReport<'a> {
    pub fn new(names: &'a [Option<String>], reports: &'a [Report], took: Duration) -> Self {
        let outcome = reports
            .iter()
            .map(Report::outcome)
            .max_by_key(|outcome| Mark::from(*outcome))
            .unwrap_or(Outcome::Incomplete);
        let servers =
            names.iter().zip(reports).map(|(name, report)| Member { name: name.as_deref(), report }).collect();
        Self {
            format: FORMAT,
            kind: "fleet",
            outcome,
            success: outcome == Outcome::Pass,
            duration_ms: took.as_millis(),
            servers,
        }
    }

    pub fn render(&self, verbosity: u8) -> String {
        let mut blocks: Vec<Vec<String>> = self
            .servers
            .iter()
            .filter(|_| verbosity > 0)
            .map(|server| vec![terminal::render(server.report, verbosity)])
            .collect();
        blocks.push(self.rows());
        let troubled: Vec<&Member<'_>> =
            self.servers.iter().filter(|server| !server.report.success && verbosity == 0).collect();
        for server in troubled.iter().take(SERVERS_EXPLAINED) {
            let causes = server.report.causes();
            let told =
                causes.iter().filter(|cause| cause.mark > Mark::Warn).flat_map(|cause| terminal::cause(cause, 0));
            blocks.push([server.label().bold().to_string()].into_iter().chain(told).collect());
        }
        let more = troubled.len().checked_sub(SERVERS_EXPLAINED).filter(|more| *more > 0);
        blocks.push(more.map(|more| format!("and {more} more (-v tells of each)")).into_iter().collect());
        blocks.push(self.closing());
        terminal::joined(blocks)
    }

    fn rows(&self) -> Vec<String> {
        let mut clients: Vec<&str> = Vec::new();
        for client in self.servers.iter().flat_map(|server| &server.report.clients) {
            clients.extend(Some(client.client.as_str()).filter(|name| !clients.contains(name)));
        }
        let title = |name: &str| {
            self.servers
                .iter()
                .flat_map(|server| &server.report.clients)
                .find(|client| client.client == name)
                .map(|client| client.label())
                .unwrap_or_default()
        };
        let titles: Vec<String> = clients.iter().map(|name| title(name)).collect();
        let width = self.servers.iter().map(|server| server.label().chars().count()).max().unwrap_or_default();
        let row = |server: &Member<'_>| {
            let report = server.report;
            let cell = |(name, title): (&&str, &String)| {
                let mark = report
                    .clients
                    .iter()
                    .find(|client| client.client == *name)
                    .map_or(Mark::Skip, |client| client.outcome.into());
                format!("{}{}", symbol(mark), " ".repeat(title.chars().count() + 1))
            };
            let remark = report.causes().first().map(|cause| match cause.party() {
                Some(party) if cause.mark == Mark::Fail => format!("fault: {party} · {}", cause.id),
                Some(_) => format!("warning: {}", cause.id),
                None => format!("incomplete: {}", cause.id),
            });
            format!(
                "{} {:width$}  {}{}",
                symbol(report.outcome.into()),
                server.label(),
                clients.iter().zip(&titles).map(cell).collect::<String>(),
                remark.unwrap_or_default()
            )
        };
        [format!("  {:width$}  {}", "", titles.join("  ").dimmed())]
            .into_iter()
            .chain(self.servers.iter().map(row))
            .collect()
    }

    fn closing(&self) -> Vec<String> {
        let with = |outcome: Outcome| self.servers.iter().filter(|server| server.report.outcome == outcome).count();
        let unfinished = Some(with(Outcome::Incomplete))
            .filter(|number| *number > 0)
            .map(|number| format!(" · {number} could not finish"));
        let tally = format!(
            "{} of {} pass{}",
            with(Outcome::Pass),
            count(self.servers.len(), "server"),
            unfinished.unwrap_or_default()
        );
        let littered = self.servers.iter().filter(|server| !server.report.side_effects.is_empty()).count();
        let left = (littered > 0)
            .then(|| format!("something is left on {} (-v says what)", count(littered, "server")).dimmed().to_string());
        let took = format!("{:.1} s", self.duration_ms as f64 / 1000.0);
        left.into_iter()
            .chain(self.servers.last().map(|last| terminal::last_line(last.report, self.outcome, &tally, &took)))
            .collect()
    }
}
