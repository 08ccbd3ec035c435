//! Failures that went away when they were repeated: by chance, or because the repeat was alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Check, Finding, HTTP, Presence, Rule, attribution, rfc};
use crate::base::text;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::policy::Policy;
use crate::model::record::{Journey, Record, Stop};
use crate::model::stage::{Party, Stage};

const KINDS_SHOWN: usize = 3;

pub const FLAKY: Check = Check {
    id: "http.flaky",
    stage: None,
    holds: "each request is answered the first time",
    fix: "clients do not try again: look for a replica that is unhealthy or restarting, or for a keep-alive \
          time-out that is shorter in the server than in its proxy",
    reference: rfc!("9110#section-9.2.2"),
    presence: Presence::Occasional,
    rule: Rule::Server(flaky),
};

pub const CONCURRENCY: Check = Check {
    id: "http.concurrency",
    stage: None,
    holds: "what works alone also works beside other clients",
    fix: "let requests and sessions overlap: look for a shared transport object, a lock, a small pool, or replicas \
          that do not share their clients, codes and tokens",
    reference: HTTP,
    presence: Presence::InPlaceOfStage,
    rule: Rule::Client(concurrency),
};

pub const CHECKS: &[Check] = &[CONCURRENCY, FLAKY];

fn concurrency(_: &Policy, journey: &Journey) -> Vec<Finding> {
    match &journey.failed_only_concurrently {
        Some(stop) => vec![failed_only_concurrently(stop)],
        None => Vec::new(),
    }
}

fn failed_only_concurrently(stop: &Stop) -> Finding {
    let message = format!("it passes alone, but fails under concurrency: {}", stop.detail);
    Finding { stage: Some(stop.stage), exchange: stop.exchange.clone(), ..Finding::warn(Party::ServerOrProxy, message) }
}

/// The finding for the server as a whole, where no one client was left with the failure.
pub(super) fn under_overlap(record: &Record) -> Option<(&'static Check, Finding)> {
    let failure = record.fails_under_overlap.as_ref()?;
    Some((&CONCURRENCY, failed_only_concurrently(&Stop::answer(Stage::Transport, failure))))
}

fn flaky(policy: &Policy, record: &Record) -> Vec<Finding> {
    let steadiness = &record.steadiness;
    let failures = chance_failures(record);
    let Some(&first) = failures.first() else { return Vec::new() };
    let of_all = if policy.is_stdio {
        text::count(failures.len(), "request")
    } else {
        format!("{} of {} requests", failures.len(), steadiness.requests)
    };
    let mut message = format!("{of_all} failed, and passed when repeated: {}", commonest_outcomes(&failures));

    let party = attribution::sender(first);
    let agree = failures.iter().all(|failure| attribution::sender(failure) == party);
    let mut finding = Finding::warn(if agree { party } else { Party::ServerOrProxy }, "").at(first);
    if !steadiness.gap.is_zero() && failures.iter().all(|failure| failure.status_in(&[503])) {
        message +=
            &format!("; the run slowed to one request in {} ms, as for a rate limit", steadiness.gap.as_millis());
        finding = finding.fix(
            "if it is a rate limit, allow a client's burst, and answer the excess with 429 and Retry-After \
             (nginx: burst= on limit_req, and limit_req_status 429)",
        );
    }
    // A process has no transport stage.
    let stage = if policy.is_stdio { Stage::Connect } else { Stage::Transport };
    vec![Finding { message, stage: Some(stage), ..finding }]
}

/// The failures that went away when repeated. Those that overlap explains are left to `http.concurrency`.
fn chance_failures(record: &Record) -> Vec<&ExchangeRef> {
    let mut overlap_statuses = Vec::new();
    if let Some(failure) = &record.fails_under_overlap {
        overlap_statuses.push(failure.status());
    }
    for journey in &record.journeys {
        if let Some(stop) = &journey.failed_only_concurrently
            && let Some(failure) = &stop.exchange
        {
            overlap_statuses.push(failure.status());
        }
    }
    let is_explained = |failure: &Exchange| failure.overlapped && overlap_statuses.contains(&failure.status());
    record.steadiness.recovered.iter().filter(|failure| !is_explained(failure)).collect()
}

/// The most frequent outcomes, each with its count.
fn commonest_outcomes(failures: &[&ExchangeRef]) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for failure in failures {
        *counts.entry(outcome(failure)).or_default() += 1;
    }
    let mut kinds: Vec<(String, usize)> = counts.into_iter().collect();
    kinds.sort_by_key(|(_, count)| Reverse(*count));
    let shown: Vec<String> =
        kinds.iter().take(KINDS_SHOWN).map(|(outcome, count)| format!("{count} × {outcome}")).collect();
    shown.join("; ")
}

/// A tool's own error comes with a 200, which says nothing.
fn outcome(failure: &Exchange) -> String {
    match failure.request.rpc_method() {
        Some(method) if failure.succeeded() && failure.rpc_error().is_none() => {
            format!("a wrong or late answer to {method}")
        }
        _ => describe::outcome(failure),
    }
}
