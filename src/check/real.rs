//! Real clients. Only what was seen of them is judged: nothing passes because a profile would.

use super::Presence;
use super::{Check, Finding, Rule, Verdict, all, calls, judge, quirks, spec, tools, unasked};
use crate::model::policy::Policy;
use crate::model::record::{Cause, Journey, Observed};
use crate::model::stage::{Party, Stage};

pub const OFFICIAL: Check = Check {
    id: "client.conformance",
    stage: Some(Stage::Calls),
    holds: "under `clients conformance`, the client passes a check of the official suite",
    fix: "report it to the client's makers; `conformance client --scenario NAME` plays the scenario by itself",
    reference: "https://github.com/modelcontextprotocol/conformance",
    presence: Presence::Always,
    rule: Rule::Suite,
};

pub const FIXTURE: Check = Check {
    id: "client.fixture",
    stage: Some(Stage::Calls),
    holds: "under `clients conformance`, the client copes with one of our regression fixtures",
    fix: "report it to the client's makers; docs/real-clients.md describes the fixture",
    reference: spec!("2026-07-28/basic"),
    presence: Presence::Always,
    rule: Rule::Suite,
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "client.went-on",
        stage: None,
        holds: "a real client goes on after a right answer",
        fix: "another deploy will not help: remove and add the server in the client, and report this \
              boundary to the client's makers",
        reference: spec!("2025-11-25/basic/lifecycle"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| {
            (stop.is(Cause::ClientStopped)).then(|| Finding::fail(Party::Client, &stop.detail))
        }),
    },
    OFFICIAL,
    FIXTURE,
];

/// The findings on a real client, in the order of the catalogue.
pub fn findings(policy: &Policy, journey: &Journey, observed: &Observed) -> Vec<(&'static Check, Finding)> {
    let explained = explain(journey, observed);
    let blocker = explained.as_ref().map(|(check, _)| check.id);
    let mut findings = Vec::new();
    for check in all() {
        match &explained {
            Some((cause, finding)) if cause.id == check.id => findings.push((check, finding.clone())),
            _ => findings.extend(apply(check, policy, journey, observed, blocker).into_iter().map(|one| (check, one))),
        }
    }
    findings
}

fn explain(journey: &Journey, observed: &Observed) -> Option<(&'static Check, Finding)> {
    let stop = journey.stop.as_ref()?;
    let (check, mut finding) = judge::explain(journey, stop)?;
    if let Some(Cause::Quirk(quirk)) = stop.cause() {
        finding.fix.get_or_insert_with(|| quirk.fix().to_owned());
    }
    finding.controls.extend(observed.control.clone());
    Some((check, finding))
}

/// What a check finds that does not explain the stop. `blocker` is the one that does.
fn apply(
    check: &Check,
    policy: &Policy,
    journey: &Journey,
    observed: &Observed,
    blocker: Option<&str>,
) -> Vec<Finding> {
    match check.rule {
        Rule::Stage(_) => vec![stage(check, observed, blocker)],
        Rule::Quirks(..) => {
            let mut findings = quirks::findings(policy, journey, check, false);
            findings.retain(|finding| finding.verdict != Verdict::Skip);
            findings
        }
        Rule::Client(rule) => {
            if check.id == calls::UNASKED.id && !observed.calls.is_empty() {
                vec![unasked::judge_outcomes(&observed.calls, &[])]
            } else if check.id == calls::RESULT.id && !observed.results.is_empty() {
                vec![calls::results(&observed.results)]
            } else if check.id == tools::SCHEMA_VALID && journey.catalogue.is_some() && blocker.is_none() {
                rule(policy, journey)
            } else {
                Vec::new()
            }
        }
        Rule::Cause(_) | Rule::Server(_) | Rule::Suite => Vec::new(),
    }
}

fn stage(check: &Check, observed: &Observed, blocker: Option<&str>) -> Finding {
    let stage = check.stage.unwrap_or(Stage::Connect);
    if blocker.is_none()
        && let Some((party, doubt)) = observed.doubts.get(&stage)
    {
        return Finding::warn(*party, doubt);
    }
    match (observed.passed.get(&stage), blocker) {
        (Some(evidence), _) => Finding::pass(evidence),
        (None, Some(blocker)) => Finding::skip(format!("blocked by {blocker}")),
        (None, None) => Finding::skip("not seen"),
    }
}
