//! Findings with one cause and one fix, told once however many clients they touch.

use crate::model::stage::{Party, Stage};
use crate::report::{Advice, CheckResult, Mark, Report};

pub struct Cause<'a> {
    pub id: &'static str,
    pub mark: Mark,
    /// "claude stops at connect"
    pub headline: String,
    pub messages: Vec<String>,
    /// The clients for which it is only a warning.
    pub spared: Option<String>,
    pub advice: &'a Advice,
    checks: Vec<&'a CheckResult>,
}

impl Report {
    /// Worst first, then by stage.
    pub(crate) fn causes(&self) -> Vec<Cause<'_>> {
        let mut findings: Vec<(&CheckResult, &Advice)> =
            self.checks.iter().filter_map(|check| Some((check, check.advice.as_ref()?))).collect();
        findings.sort_by_key(|(check, _)| (std::cmp::Reverse(check.mark()), check.stage));
        let same = grouped(findings, |(check, advice)| (check.id, &advice.fix, advice.failure_attribution));
        same.into_iter().filter_map(|(_, findings)| Cause::new(self, findings)).collect()
    }
}

/// Groups in the order of their first members.
fn grouped<T, K: PartialEq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let own = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == own) {
            Some((_, members)) => members.push(item),
            None => groups.push((own, vec![item])),
        }
    }
    groups
}

fn owners<'a>(checks: &[&'a CheckResult]) -> Vec<&'a str> {
    grouped(checks, |check| check.owner()).into_iter().map(|(name, _)| name).collect()
}

impl<'a> Cause<'a> {
    fn new(report: &Report, findings: Vec<(&'a CheckResult, &'a Advice)>) -> Option<Self> {
        let (first, advice) = *findings.first()?;
        let checks: Vec<&CheckResult> = findings.into_iter().map(|(check, _)| check).collect();
        let (mark, stage) = (first.mark(), first.stage);
        let worst: Vec<&CheckResult> = checks.iter().copied().filter(|check| check.mark() == mark).collect();
        let names = owners(&worst);
        let stopped = worst.iter().all(|check| {
            report.clients.iter().any(|client| client.client == check.client && client.stopped_at == Some(check.stage))
        });
        let plural = if names.len() == 1 { "s" } else { "" };
        let what = match mark {
            Mark::Fail if stopped => format!(" stop{plural} at {stage}"),
            Mark::Fail => format!(" fail{plural} at {stage}"),
            Mark::Incomplete => format!(" could not finish {stage}"),
            _ => format!(": warning at {stage}"),
        };
        // A tool's error is told once, also if each client got it with another event id.
        let gist = |check: &&CheckResult| match check.id {
            id if id == crate::check::calls::UNASKED.id => crate::base::text::without_ids(&check.message),
            _ => check.told(),
        };
        let messages = grouped(worst.iter().copied(), gist).into_iter().map(|(_, checks)| {
            let message = checks[0].told();
            match owners(&checks) {
                own if own == names => message,
                own => format!("{}: {message}", own.join(", ")),
            }
        });
        let spared: Vec<&str> = owners(&checks).into_iter().filter(|name| !names.contains(name)).collect();
        Some(Self {
            id: first.id,
            mark,
            headline: format!("{}{what}", names.join(", ")),
            messages: messages.collect(),
            spared: (!spared.is_empty()).then(|| format!("{} may go on in spite of it", spared.join(", "))),
            advice,
            checks,
        })
    }

    /// Nobody is at fault for what could not be finished.
    pub fn party(&self) -> Option<Party> {
        (self.mark != Mark::Incomplete).then_some(self.advice.failure_attribution)
    }

    /// The headline, the party and the check, on one line.
    pub fn title(&self) -> String {
        let fault = self.party().map(|party| format!(" · fault: {party}")).unwrap_or_default();
        format!("{}{fault} · {}", self.headline, self.id)
    }

    pub fn touches(&self, client: &str, stage: Stage) -> bool {
        self.checks.iter().any(|check| check.client == client && check.stage == stage)
    }
}
