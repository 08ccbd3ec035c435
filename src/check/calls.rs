//! The checks on tool calls. `unasked` and `contracts` hold the rules for the two kinds of call.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Finding, Presence, Rule, TOOLS, contracts, spec, unasked};
use crate::base::text::count;
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::exchange::WireError;
use crate::model::policy::Policy;
use crate::model::record::{Call, Journey, Record, ResultFit};
use crate::model::stage::{Party, Stage};
use crate::model::tool::schema::Fit;

const ERRORS: &str = spec!("2026-07-28/server/tools#error-handling");

pub const UNASKED: Check = Check {
    id: "calls.unasked",
    stage: Some(Stage::Calls),
    holds: "up to three read-only tools, called with what their schemas supply, work",
    fix: "look for these calls in the server's log; if a tool needs other arguments, give it `examples` or a [[call]]",
    reference: ERRORS,
    presence: Presence::Always,
    rule: Rule::Client(|_, journey| vec![unasked::judge(journey)]),
};

pub const CONTRACT: Check = Check {
    id: "calls.contract",
    stage: Some(Stage::Calls),
    holds: "each [[call]] gives what it expects",
    fix: "mend the tool, or the [[call]] if the change is meant",
    reference: TOOLS,
    presence: Presence::Always,
    rule: Rule::Client(contracts::of_client),
};

pub const UNKNOWN_TOOL: Check = Check {
    id: "calls.unknown-tool",
    stage: Some(Stage::Calls),
    holds: "a call of an unknown tool draws a JSON-RPC error or isError",
    fix: "answer an unknown tool with the JSON-RPC error -32602",
    reference: ERRORS,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![unknown_tool(record)]),
};

pub const DESTRUCTIVE: Check = Check {
    id: "calls.destructive",
    stage: Some(Stage::Calls),
    holds: "no tool that smoke.toml vouches for with read_only is marked destructive by the server",
    fix: "take the call out of smoke.toml; or, if the tool really only reads, correct its annotations",
    reference: TOOLS,
    presence: Presence::Occasional,
    rule: Rule::Server(destructive),
};

pub const RESULT: Check = Check {
    id: "calls.result",
    stage: Some(Stage::Calls),
    holds: "results are well formed, and structuredContent fits the tool's outputSchema",
    fix: "return content, and structuredContent that fits the outputSchema; or correct that schema",
    reference: spec!("2026-07-28/server/tools#output-schema"),
    presence: Presence::Always,
    rule: Rule::Client(results_of_client),
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "calls.answered",
        stage: Some(Stage::Calls),
        holds: "each call draws a JSON-RPC answer",
        fix: "look for this call in the server's log; a tool's failure belongs in a result with isError",
        reference: ERRORS,
        presence: Presence::Always,
        rule: Rule::Stage(answered),
    },
    UNASKED,
    CONTRACT,
    DESTRUCTIVE,
    RESULT,
    UNKNOWN_TOOL,
];

fn answered(journey: &Journey) -> String {
    let sent = journey.calls.iter().flatten().filter_map(Call::sent).count();
    format!("{} answered", count(sent, "call"))
}

/// The journeys of the clients, then those of the scopes.
pub(super) fn all_journeys(record: &Record) -> impl Iterator<Item = &Journey> {
    let of_clients = record.journeys.iter().map(|journey| &**journey);
    of_clients.chain(record.scopes.iter().map(|visit| &visit.journey))
}

fn destructive(policy: &Policy, record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in vouched_tools(policy) {
        if all_journeys(record).flat_map(Journey::tools).any(|tool| tool.name == name && tool.is_destructive()) {
            let message =
                format!("{name} is called because of read_only = true, but the server marks it destructiveHint: true");
            findings.push(Finding::warn(Party::Config, message).about(name));
        }
    }
    findings
}

/// The tools of the calls and witnesses that have `read_only = true`.
fn vouched_tools(policy: &Policy) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for call in &policy.contract.calls {
        if call.entry.read_only {
            names.insert(call.entry.tool.as_str());
        }
    }
    for probe in &policy.contract.writes {
        if let Some(witness) = &probe.witness
            && witness.read_only
        {
            names.insert(witness.tool.as_str());
        }
    }
    names
}

fn results_of_client(_: &Policy, journey: &Journey) -> Vec<Finding> {
    let finding = results_of(journey.calls.iter().flatten());
    vec![Finding { excused: unasked::withheld_a_tool(journey), ..finding }]
}

/// The finding on the results of calls, whoever made them.
pub(super) fn results(results: &[ResultFit]) -> Finding {
    // By their words, so that a tool that was called twice is named once.
    let mut broken = BTreeMap::new();
    let mut unknown = BTreeMap::new();
    for result in results {
        match &result.fit {
            Fit::Fits => {}
            Fit::Breaks(problem) => {
                broken.insert(format!("{}: {problem}", result.tool), result);
            }
            Fit::Unknown(why) => {
                unknown.insert(format!("{}: its outputSchema could not be applied: {why}", result.tool), result);
            }
        }
    }
    let joined = |problems: &BTreeMap<String, &ResultFit>| problems.keys().cloned().collect::<Vec<_>>().join("; ");
    if let Some(first) = broken.values().next() {
        let tools = broken.values().map(|result| &result.tool);
        let finding = Finding::fail(Party::Tool, joined(&broken)).in_particular(tools);
        return Finding { exchange: first.exchange.clone(), ..finding };
    }
    if let Some(first) = unknown.values().next() {
        let finding = Finding::warn(Party::Tool, joined(&unknown)).fix("simplify the outputSchema");
        return Finding { exchange: first.exchange.clone(), ..finding };
    }
    if results.is_empty() {
        return Finding::skip("no call gave a result, or only ones too large to examine");
    }
    Finding::pass(format!("{} well formed", count(results.len(), "result")))
}

pub(super) fn results_of<'a>(calls: impl Iterator<Item = &'a Call>) -> Finding {
    results(&calls.filter_map(Call::result).collect::<Vec<_>>())
}

fn unknown_tool(record: &Record) -> Finding {
    let Some(reply) = &record.session.unknown_tool else {
        return Finding::skip("there was no working session with tools");
    };
    let exchange = &reply.exchange;
    if reply.result().is_some() && !reply.is_tool_error() {
        let message = "a call of an unknown tool succeeds, with neither a JSON-RPC error nor isError";
        return Finding::warn(Party::Server, message).at(exchange);
    }
    let ended_the_process = matches!(exchange.error, Some(WireError::Exited(_)));
    if signatures::hints_at_lost_session(exchange)
        || exchange.status_in(&[401, 403])
        || (exchange.is_transient() && !ended_the_process)
    {
        return Finding::inconclusive(exchange);
    }
    if reply.has_rpc_answer() {
        return Finding::pass(reply.complaint().unwrap_or_default());
    }
    let message = format!("a call of an unknown tool draws no JSON-RPC answer: {}", describe::exchange(exchange));
    Finding::warn(Party::Server, message).at(exchange)
}
