//! A row for each server of a fleet, which every view for people begins with.

use crate::base::text::{clip, count};
use crate::report::{Mark, Outcome, Report};

pub struct Overview {
    pub outcome: Outcome,
    /// "1 of 2 servers pass"
    pub tally: String,
    /// The labels of the clients that any server was tested as.
    pub clients: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub label: String,
    pub mark: Mark,
    /// One for each client.
    pub marks: Vec<Mark>,
    /// The server's worst cause, if it has one.
    pub remark: String,
}

impl Overview {
    pub fn new(reports: &[Report]) -> Self {
        let mut clients: Vec<(&str, String)> = Vec::new();
        for client in reports.iter().flat_map(|report| &report.clients) {
            if clients.iter().all(|(name, _)| *name != client.client) {
                clients.push((&client.client, client.label()));
            }
        }
        let with = |outcome: Outcome| reports.iter().filter(|report| report.outcome == outcome).count();
        let verb = if reports.len() == 1 { "passes" } else { "pass" };
        let mut tally = format!("{} of {} {verb}", with(Outcome::Pass), count(reports.len(), "server"));
        if with(Outcome::Incomplete) > 0 {
            tally += &format!(" · {} could not finish", with(Outcome::Incomplete));
        }
        let worst = reports.iter().map(Report::outcome).max_by_key(|outcome| Mark::from(*outcome));
        Self {
            outcome: worst.unwrap_or(Outcome::Incomplete),
            tally,
            rows: reports.iter().map(|report| Row::new(report, &clients)).collect(),
            clients: clients.into_iter().map(|(_, label)| label).collect(),
        }
    }

    /// One server needs none.
    pub fn of_several(reports: &[Report]) -> Option<Self> {
        (reports.len() > 1).then(|| Self::new(reports))
    }

    pub fn mark(&self) -> Mark {
        self.outcome.into()
    }
}

impl Row {
    fn new(report: &Report, clients: &[(&str, String)]) -> Self {
        let mark = |(name, _): &(&str, String)| {
            let client = report.clients.iter().find(|client| client.client == *name);
            client.map_or(Mark::Skip, |client| client.outcome.into())
        };
        Self {
            label: clip(report.listed_as.as_ref().unwrap_or(&report.base_url), 70),
            mark: report.outcome.into(),
            marks: clients.iter().map(mark).collect(),
            remark: remark(report),
        }
    }
}

fn remark(report: &Report) -> String {
    let causes = report.causes();
    let Some(worst) = causes.first() else { return String::new() };
    match worst.party() {
        Some(party) if worst.mark == Mark::Fail => format!("fault: {party} · {}", worst.id),
        Some(_) => format!("warning: {}", worst.id),
        None => format!("incomplete: {}", worst.id),
    }
}
