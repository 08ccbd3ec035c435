//! Findings with one cause and one fix, told once however many clients they touch.

use std::cmp::Reverse;

use crate::base::text;
use crate::check::{calls, protocol, session};
use crate::model::profile::ANY;
use crate::model::stage::{Party, Stage};
use crate::report::{Advice, CheckResult, Mark, Report};

/// The findings of one check that have the same fix and the same party at fault, and those that only repeat them.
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
        findings.sort_by_key(|(check, _)| (Reverse(check.mark()), check.stage));
        let failures: Vec<_> = findings.iter().copied().filter(|(check, _)| check.mark() == Mark::Fail).collect();
        let groups = grouped(findings, |finding| {
            let (check, advice) = failures.iter().find(|failure| explains(failure, finding)).unwrap_or(finding);
            // The probes that a deadline or a rate limit leaves unanswered have that one cause.
            let name = if check.incomplete && check.client == ANY { check.stage.name() } else { check.id };
            (name, &advice.fix, advice.failure_attribution)
        });
        groups.into_iter().filter_map(|(_, findings)| Cause::new(self, findings)).collect()
    }
}

/// Whether a warning only tells again what a failure does: of the same lost session, in the same words, or of the same
/// answer from a proxy.
fn explains((failure, of_failure): &(&CheckResult, &Advice), (warning, of_warning): &(&CheckResult, &Advice)) -> bool {
    if warning.mark() != Mark::Warn || warning.id == failure.id {
        return false;
    }
    let loses_sessions = session::CHECKS.iter().any(|check| check.id == failure.id);
    if loses_sessions && warning.id == protocol::STREAM_ID && of_warning.evidence.status == of_failure.evidence.status {
        return true;
    }
    if warning.stage != failure.stage {
        return false;
    }
    let exchange = of_warning.evidence.exchange;
    let is_of_one_answer = exchange.is_some() && exchange == of_failure.evidence.exchange;
    let seen = warning.message.split(';').next().unwrap_or_default();
    (is_of_one_answer && of_failure.failure_attribution == Party::Proxy) || failure.message.ends_with(seen)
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

/// The clients of the checks, each once.
fn owners<'a>(checks: &[&'a CheckResult]) -> Vec<&'a str> {
    grouped(checks, |check| check.owner()).into_iter().map(|(name, _)| name).collect()
}

fn stopped_its_client(report: &Report, check: &CheckResult) -> bool {
    report.clients.iter().any(|client| client.client == check.client && client.stopped_at == Some(check.stage))
}

/// For this cause or for another.
fn its_client_fails_there(report: &Report, check: &CheckResult) -> bool {
    report.clients.iter().any(|client| client.client == check.client && client.mark(check.stage) == Mark::Fail)
}

fn headline(checks: &[&CheckResult], names: &[&str], mark: Mark, all_stopped: bool) -> String {
    let who = names.join(", ");
    let stages: Vec<&str> = grouped(checks, |check| check.stage.name()).into_iter().map(|(name, _)| name).collect();
    let stage = stages.join(" or ");
    let ending = if names.len() == 1 { "s" } else { "" };
    match mark {
        Mark::Fail if all_stopped => format!("{who} stop{ending} at {stage}"),
        Mark::Fail => format!("{who} fail{ending} at {stage}"),
        Mark::Incomplete => format!("{who} could not finish {stage}"),
        Mark::Skip | Mark::Pass | Mark::Warn => format!("{who}: warning at {stage}"),
    }
}

/// Each message once. It names its clients, unless they are all of `names`.
fn messages(checks: &[&CheckResult], names: &[&str]) -> Vec<String> {
    let mut messages = Vec::new();
    for (_, alike) in grouped(checks.iter().copied(), |check| gist(check)) {
        let Some(first) = alike.first() else { continue };
        let clients = owners(&alike);
        if clients == names {
            messages.push(first.told());
        } else {
            messages.push(format!("{}: {}", clients.join(", "), first.told()));
        }
    }
    messages
}

/// What two messages must share to be told as one.
fn gist(check: &CheckResult) -> String {
    if check.incomplete && check.client == ANY {
        // The request that it names stands between the cause and the answer.
        let answer = check.message.rsplit('→').next().unwrap_or_default();
        return format!("{}{answer}", check.message.split(':').next().unwrap_or_default());
    }
    // A tool's error is told once, also if each client got it with another event id.
    if check.id == calls::UNASKED.id { text::without_ids(&check.message) } else { check.told() }
}

impl<'a> Cause<'a> {
    /// The findings come worst first.
    fn new(report: &Report, findings: Vec<(&'a CheckResult, &'a Advice)>) -> Option<Self> {
        let (first, advice) = *findings.first()?;
        let checks: Vec<&CheckResult> = findings.into_iter().map(|(check, _)| check).collect();
        let mark = first.mark();
        let worst: Vec<&CheckResult> = checks.iter().copied().filter(|check| check.mark() == mark).collect();
        let names = owners(&worst);
        let warned: Vec<&CheckResult> =
            checks.iter().copied().filter(|check| !its_client_fails_there(report, check)).collect();
        let spared: Vec<&str> = owners(&warned).into_iter().filter(|name| !names.contains(name)).collect();
        let all_stopped = worst.iter().all(|check| stopped_its_client(report, check));
        Some(Self {
            id: first.id,
            mark,
            headline: headline(&worst, &names, mark, all_stopped),
            messages: messages(&worst, &names),
            spared: (!spared.is_empty()).then(|| format!("{} may go on in spite of it", spared.join(", "))),
            advice,
            checks,
        })
    }

    /// Nobody is at fault for what could not be finished.
    pub fn party(&self) -> Option<Party> {
        (self.mark != Mark::Incomplete).then_some(self.advice.failure_attribution)
    }

    /// The ids of its checks.
    pub fn ids(&self) -> String {
        text::list(grouped(&self.checks, |check| check.id).into_iter().map(|(id, _)| id))
    }

    /// The headline, the party and the check, on one line.
    pub fn title(&self) -> String {
        let fault = self.party().map(|party| format!(" · fault: {party}")).unwrap_or_default();
        format!("{}{fault} · {}", self.headline, self.ids())
    }

    /// Whether one of its findings is this client's at this stage.
    pub fn touches(&self, client: &str, stage: Stage) -> bool {
        self.checks.iter().any(|check| check.client == client && check.stage == stage)
    }
}
