//! Real clients. Only what was seen of them is judged: nothing passes because a profile would.

use super::{Check, Finding, Rule, Verdict, all, calls, judge, quirks, spec, tools};
use crate::base::text;
use crate::config::Plan;
use crate::model::record::{Journey, Real, Why};
use crate::model::stage::{Party, Stage};

pub const OFFICIAL: Check = Check {
    id: "client.conformance",
    stage: Some(Stage::Calls),
    holds: "under `clients conformance`, the client passes a check of the official suite",
    fix: "report it to the client's makers; `conformance client --scenario NAME` plays the scenario by itself",
    reference: "https://github.com/modelcontextprotocol/conformance",
    rule: Rule::Suite,
};

pub const FIXTURE: Check = Check {
    id: "client.fixture",
    stage: Some(Stage::Calls),
    holds: "under `clients conformance`, the client copes with one of our regression fixtures",
    fix: "report it to the client's makers; docs/real-clients.md describes the fixture",
    reference: spec!("2026-07-28/basic"),
    rule: Rule::Suite,
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "client.went-on",
        stage: None,
        holds: "a real client goes on after a right answer",
        fix: "another deploy will not help: remove and add the server in the client, and report this boundary to the client's makers",
        reference: spec!("2025-11-25/basic/lifecycle"),
        rule: Rule::Cause(|_, stop| {
            (stop.why == Why::ClientStopped).then(|| Finding::fail(Party::Client, &stop.detail))
        }),
    },
    OFFICIAL,
    FIXTURE,
];

pub fn findings(plan: &Plan, journey: &Journey, real: &Real) -> Vec<(&'static Check, Finding)> {
    let explained = journey.stop.as_ref().and_then(|stop| {
        let (check, mut finding) = judge::explain(journey, stop)?;
        if let Why::Quirk(quirk) = stop.why {
            finding.fix.get_or_insert_with(|| quirk.fix().to_owned());
        }
        finding.controls.extend(real.control.clone());
        Some((check, finding))
    });
    let unseen = || {
        Finding::skip(explained.as_ref().map_or("not seen".to_owned(), |(cause, _)| format!("blocked by {}", cause.id)))
    };
    let of_tools =
        |check: &Check| check.stage == Some(Stage::Tools) && journey.catalogue.is_some() && explained.is_none();
    let judge = |check: &'static Check| match (&check.rule, &explained) {
        (_, Some((cause, finding))) if cause.id == check.id => vec![finding.clone()],
        (Rule::Stage(_), None) if let Some((party, words)) = check.stage.and_then(|stage| real.doubts.get(&stage)) => {
            vec![Finding::warn(*party, words)]
        }
        (Rule::Stage(_), _) => {
            vec![check.stage.and_then(|stage| real.passed.get(&stage)).map_or_else(unseen, Finding::pass)]
        }
        _ if check.id == calls::UNASKED.id && !real.calls.is_empty() => vec![called(real)],
        (Rule::Client(rule), _) if of_tools(check) && check.id == tools::SCHEMA_VALID => rule(plan, journey),
        (Rule::Quirks(own, _), _) if of_tools(check) => quirks::findings(plan, journey, check, own, false)
            .into_iter()
            .filter(|finding| finding.verdict != Verdict::Skip)
            .collect(),
        _ => Vec::new(),
    };
    all().flat_map(|check| judge(check).into_iter().map(move |finding| (check, finding))).collect()
}

fn called(real: &Real) -> Finding {
    let erring: Vec<String> =
        real.calls.iter().filter_map(|(tool, error)| Some(format!("{tool} → {}", error.as_ref()?))).collect();
    match erring.len() {
        0 => Finding::pass(format!("called {}", text::list(real.calls.iter().map(|(tool, _)| tool)))),
        all if all == real.calls.len() && all > 1 => {
            Finding::fail(Party::Tool, format!("every call errs: {}", erring.join("; ")))
        }
        _ => Finding::warn(Party::Tool, erring.join("; ")),
    }
}
