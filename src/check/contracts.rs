//! Holds each `[[call]]` of `smoke.toml` to what the operator expects of it.

use std::time::Duration;

use super::{Check, Finding, attribution, calls};
use crate::base::{json, text};
use crate::inspect::signatures;
use crate::model::contract::{CallContract, expect};
use crate::model::policy::Policy;
use crate::model::record::{Attempt, Call, Journey, Record};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};
use crate::model::tool::schema::Fit;

/// The findings of the `[[call]]`s that every client runs.
pub(super) fn of_client(policy: &Policy, journey: &Journey) -> Vec<Finding> {
    judge_all(policy, Some(journey), None)
}

/// The findings of `[[call]]`s that run once, in a scope.
pub(super) fn in_scopes(policy: &Policy, record: &Record) -> Vec<(&'static Check, Finding)> {
    let mut findings: Vec<(&'static Check, Finding)> = Vec::new();
    for scope in &policy.contract.scopes {
        let journey = record.scopes.iter().find(|visit| visit.name == scope.name).map(|visit| &visit.journey);
        for finding in judge_all(policy, journey, Some(&scope.name)) {
            findings.push((&calls::CONTRACT, finding));
        }
    }
    if !findings.is_empty() {
        let made = record.scopes.iter().flat_map(|visit| visit.journey.calls.iter().flatten());
        findings.push((&calls::RESULT, calls::results_of(made)));
    }
    findings
}

/// The contracts of one scope, or with `None` those that every client runs.
fn judge_all(policy: &Policy, journey: Option<&Journey>, scope: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, contract) in policy.contract.calls.iter().enumerate() {
        if contract.entry.scope.as_deref() != scope {
            continue;
        }
        let finding = if let Some(journey) = journey
            && journey.passed(Stage::Calls)
            && let Some(call) = journey.calls.iter().flatten().find(|call| call.asked == Some(index))
        {
            judge_call(contract, journey, call)
        } else {
            Finding::skip("the call was not reached, or not answered")
        };
        findings.push(finding.about(&contract.subject));
    }
    findings
}

fn judge_call(contract: &CallContract, journey: &Journey, call: &Call) -> Finding {
    let entry = &contract.entry;
    if entry.if_listed && matches!(call.attempt, Attempt::NotListed) {
        return Finding::skip(format!("{} is not listed", entry.tool));
    }
    let listed = journey.tools().iter().map(|tool| tool.name.as_str());
    let reply = match reply_to(&entry.tool, &call.attempt, listed) {
        Ok(reply) => reply,
        Err(refusal) => return *refusal,
    };
    if let Some(finding) = unusable_reply(contract, reply) {
        return finding;
    }
    let problems = unmet_parts(contract, call, reply);
    if problems.is_empty() {
        Finding::pass(format!("holds, with {}", text::count(entry.expect.len(), "expectation")))
    } else {
        Finding::of_parts(Party::Tool, &entry.tool, problems).at(&reply.exchange)
    }
}

/// The finding on a reply that cannot be held to the contract's expectations at all.
fn unusable_reply(contract: &CallContract, reply: &Reply) -> Option<Finding> {
    let entry = &contract.entry;
    let tool = &entry.tool;
    let exchange = &reply.exchange;
    let complaint = reply.complaint();
    if let Some(complaint) = &complaint {
        if entry.is_error && (exchange.is_html() || signatures::proxy_page(exchange)) {
            let message = format!("{tool} → {complaint}, which is not the tool's error");
            return Some(Finding::fail(attribution::sender(exchange), message).at(exchange));
        }
        if !entry.is_error && exchange.status_in(&[401, 403]) {
            let finding = Finding::fail(Party::Server, format!("{tool} → {complaint}"));
            return Some(finding.fix("name a `scope` that may call it, or grant this one").at(exchange));
        }
    }
    if reply.needed_person && reply.result().is_some_and(|result| result["task"].is_object()) {
        return Some(Finding::unfinished(format!("the task of {tool} did not end in time")).fix("raise --timeout"));
    }
    if reply.needed_person {
        return Some(needs_a_person(tool));
    }
    let examines_payload = !entry.expect.is_empty() || contract.schema.is_some();
    if examines_payload && !reply.is_whole() {
        return Some(too_large(tool));
    }
    if let Some(complaint) = &complaint
        && !entry.is_error
    {
        return Some(Finding::fail(Party::Tool, format!("{tool} → {complaint}")).at(exchange));
    }
    None
}

/// The parts of the contract that the reply does not meet, each by its name and with the problem in words.
fn unmet_parts(contract: &CallContract, call: &Call, reply: &Reply) -> Vec<(String, String)> {
    let entry = &contract.entry;
    let mut problems = if entry.is_error && reply.complaint().is_none() {
        vec![("is_error".to_owned(), "it succeeds, but an error was expected".to_owned())]
    } else {
        expect::unmet(&entry.expect, &reply.payload())
    };
    match &call.contract_fit {
        Some(Fit::Breaks(problem)) => {
            problems.push(("schema".to_owned(), format!("the payload does not fit the schema {problem}")));
        }
        Some(Fit::Unknown(why)) => {
            problems.push(("schema".to_owned(), format!("the payload could not be held to the schema: {why}")));
        }
        Some(Fit::Fits) | None => {}
    }
    let elapsed = reply.exchange.elapsed;
    if let Some(max_ms) = entry.max_ms
        && elapsed > Duration::from_millis(max_ms)
    {
        problems.push(("max_ms".to_owned(), format!("it took {} ms, over max_ms = {max_ms}", elapsed.as_millis())));
    }
    problems
}

/// Why a call that the operator asked for was not sent, or its reply if it was.
pub(super) fn reply_to<'a>(
    name: &str,
    attempt: &'a Attempt,
    listed: impl IntoIterator<Item = &'a str>,
) -> Result<&'a Reply, Box<Finding>> {
    let refusal = match attempt {
        Attempt::Sent(_, reply) => return Ok(reply),
        Attempt::NotListed => {
            Finding::fail(Party::Server, format!("{name} is not among the tools{}", text::suggestion(name, listed)))
                .fix("restore the tool, correct its name, or name a `scope` that sees it")
        }
        Attempt::NotReadOnly => {
            let fix = "mark the tool readOnlyHint on the server, or, if you know that it only reads, \
                       set read_only = true";
            Finding::fail(Party::Config, format!("{name} was not called: it lacks readOnlyHint: true")).fix(fix)
        }
        Attempt::BadArguments(problem) => {
            let message = format!("{name} was not called: the arguments do not fit its inputSchema {problem}");
            Finding::fail(Party::Config, message).fix("correct the arguments, or the schema if it changed by mistake")
        }
    };
    Err(Box::new(refusal))
}

pub(super) fn needs_a_person(tool: &str) -> Finding {
    Finding::unfinished(format!("{tool} asks for a person's input")).fix("give it arguments with which it need not ask")
}

pub(super) fn too_large(tool: &str) -> Finding {
    Finding::unfinished(format!(
        "the result of {tool} is past the limit of what is examined: {} once parsed, or {} levels",
        text::size(json::MAX_WEIGHT),
        json::MAX_DEPTH
    ))
    .fix("give it arguments that ask for less")
}
