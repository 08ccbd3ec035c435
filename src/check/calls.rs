//! Tool calls: the unasked ones, and the operator's contracts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Presence;
use super::{Check, Finding, Rule, TOOLS, spec};
use crate::base::json;
use crate::base::text::{self, count};
use crate::model::contract::CallContract;
use crate::model::policy::Policy;
use crate::model::record::{Attempt, Call, Journey, Record, ResultFit};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::{Party, Stage};
use crate::model::tool::schema::Fit;

pub const PROVENANCE: &str = "calls.provenance";
const ERRORS: &str = spec!("2026-07-28/server/tools#error-handling");
const PROVENANCES: [&str; 3] = ["server_generated_trusted", "site_source_untrusted", "site_rendered_public_untrusted"];

pub const UNASKED: Check = Check {
    id: "calls.unasked",
    stage: Some(Stage::Calls),
    holds: "up to three read-only tools, called with what their schemas supply, work",
    fix: "look for these calls in the server's log; if a tool needs other arguments, give it `examples` or a [[call]]",
    reference: ERRORS,
    presence: Presence::Always,
    rule: Rule::Client(|_, journey| vec![super::unasked::judge(journey)]),
};

pub const CONTRACT: Check = Check {
    id: "calls.contract",
    stage: Some(Stage::Calls),
    holds: "each [[call]] gives what it expects",
    fix: "mend the tool, or the [[call]] if the change is meant",
    reference: TOOLS,
    presence: Presence::Always,
    rule: Rule::Client(|policy, journey| contracts(policy, Some(journey), None)),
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
    rule: Rule::Client(|_, journey| {
        let finding = results_of(journey.calls.iter().flatten());
        vec![Finding { excused: super::unasked::withheld_a_tool(journey), ..finding }]
    }),
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "calls.answered",
        stage: Some(Stage::Calls),
        holds: "each call draws a JSON-RPC answer",
        fix: "look for this call in the server's log; a tool's failure belongs in a result with isError",
        reference: ERRORS,
        presence: Presence::Always,
        rule: Rule::Stage(|journey| {
            format!("{} answered", count(journey.calls.iter().flatten().filter_map(Call::sent).count(), "call"))
        }),
    },
    UNASKED,
    CONTRACT,
    DESTRUCTIVE,
    RESULT,
    UNKNOWN_TOOL,
    Check {
        id: PROVENANCE,
        stage: Some(Stage::Calls),
        holds: "where results carry meta.content_provenance, every tool's has a known value",
        fix: "tag this tool's results too, with server_generated_trusted, site_source_untrusted or site_rendered_public_untrusted",
        reference: spec!("2026-07-28/server/tools#security-considerations"),
        presence: Presence::ForEachSample,
        rule: Rule::Server(provenance),
    },
];

fn destructive(policy: &Policy, record: &Record) -> Vec<Finding> {
    let vouched_calls = policy.contract.calls.iter().filter(|call| call.entry.read_only).map(|call| &call.entry.tool);
    let witnesses = policy.contract.writes.iter().filter_map(|probe| probe.witness.as_ref());
    let vouched: BTreeSet<&String> =
        vouched_calls.chain(witnesses.filter(|witness| witness.read_only).map(|witness| &witness.tool)).collect();
    let mut findings = Vec::new();
    for name in vouched {
        let journeys =
            record.journeys.iter().map(|journey| &**journey).chain(record.scopes.iter().map(|visit| &visit.journey));
        if journeys.flat_map(Journey::tools).any(|tool| tool.name == *name && tool.is_destructive()) {
            let message =
                format!("{name} is called because of read_only = true, but the server marks it destructiveHint: true");
            findings.push(Finding::warn(Party::Config, message).about(name));
        }
    }
    findings
}

/// The contracts of one scope, or with `None` those that every client runs.
fn contracts(policy: &Policy, journey: Option<&Journey>, scope: Option<&str>) -> Vec<Finding> {
    let own = policy.contract.calls.iter().enumerate().filter(|(_, contract)| contract.entry.scope.as_deref() == scope);
    own.map(|(index, contract)| {
        let call = journey.filter(|journey| journey.passed(Stage::Calls)).and_then(|journey| {
            Some((journey, journey.calls.as_ref()?.iter().find(|call| call.asked == Some(index))?))
        });
        call.map_or_else(
            || Finding::skip("the call was not reached, or not answered"),
            |(journey, call)| held_to(contract, journey, call),
        )
        .about(&contract.subject)
    })
    .collect()
}

/// The findings of `[[call]]`s that run once, in a scope.
pub(super) fn in_scopes(policy: &Policy, record: &Record) -> Vec<(&'static Check, Finding)> {
    let journey = |scope: &str| record.scopes.iter().find(|visit| visit.name == scope).map(|visit| &visit.journey);
    let mut findings: Vec<(&'static Check, Finding)> = policy
        .contract
        .scopes
        .iter()
        .flat_map(|scope| contracts(policy, journey(&scope.name), Some(&scope.name)))
        .map(|finding| (&CONTRACT, finding))
        .collect();
    if !findings.is_empty() {
        findings
            .push((&RESULT, results_of(record.scopes.iter().flat_map(|visit| visit.journey.calls.iter().flatten()))));
    }
    findings
}

/// Why a call that the operator asked for was not sent, or its reply if it was.
pub(super) fn reply_to<'a>(
    name: &str,
    attempt: &'a Attempt,
    listed: impl IntoIterator<Item = &'a str>,
) -> Result<&'a Reply, Box<Finding>> {
    Err(Box::new(match attempt {
        Attempt::Sent(_, reply) => return Ok(reply),
        Attempt::NotListed => {
            Finding::fail(Party::Server, format!("{name} is not among the tools{}", text::suggestion(name, listed)))
                .fix("restore the tool, correct its name, or name a `scope` that sees it")
        }
        Attempt::NotReadOnly => {
            Finding::fail(Party::Config, format!("{name} was not called: it lacks readOnlyHint: true")).fix(
                "mark the tool readOnlyHint on the server, or, if you know that it only reads, set read_only = true",
            )
        }
        Attempt::BadArguments(problem) => Finding::fail(
            Party::Config,
            format!("{name} was not called: the arguments do not fit its inputSchema {problem}"),
        )
        .fix("correct the arguments, or the schema if it changed by mistake"),
    }))
}

fn held_to(contract: &CallContract, journey: &Journey, call: &Call) -> Finding {
    let entry = &contract.entry;
    let attempt = &call.attempt;
    if entry.if_listed && matches!(attempt, Attempt::NotListed) {
        return Finding::skip(format!("{} is not listed", entry.tool));
    }
    let reply = match reply_to(&entry.tool, attempt, journey.tools().iter().map(|tool| tool.name.as_str())) {
        Ok(reply) => reply,
        Err(refusal) => return *refusal,
    };
    let (payload, elapsed) = (reply.payload(), reply.exchange.elapsed);
    let part = |name: &str, words: String| (name.to_owned(), words);
    let mut problems = match (reply.complaint(), entry.is_error) {
        (Some(complaint), true)
            if reply.exchange.is_html() || crate::inspect::signatures::proxy_page(&reply.exchange) =>
        {
            let party = crate::check::attribution::sender(&reply.exchange);
            return Finding::fail(party, format!("{} → {complaint}, which is not the tool's error", entry.tool))
                .at(&reply.exchange);
        }
        (Some(complaint), false) if reply.exchange.status_in(&[401, 403]) => {
            return Finding::fail(Party::Server, format!("{} → {complaint}", entry.tool))
                .fix("name a `scope` that may call it, or grant this one")
                .at(&reply.exchange);
        }
        _ if reply.needed_person => {
            return Finding::unfinished(format!("{} asks for a person's input", entry.tool))
                .fix("give it arguments with which it need not ask");
        }
        _ if !reply.is_whole() && (!entry.expect.is_empty() || contract.schema.is_some()) => {
            return too_large(&entry.tool);
        }
        (Some(complaint), false) => {
            return Finding::fail(Party::Tool, format!("{} → {complaint}", entry.tool)).at(&reply.exchange);
        }
        (None, true) => vec![part("is_error", "it succeeds, but an error was expected".to_owned())],
        _ => crate::model::contract::expect::unmet(&entry.expect, &payload),
    };
    match &call.contract_fit {
        Some(Fit::Breaks(problem)) => {
            problems.push(part("schema", format!("the payload does not fit the schema {problem}")))
        }
        Some(Fit::Unknown(why)) => {
            problems.push(part("schema", format!("the payload could not be held to the schema: {why}")))
        }
        _ => {}
    }
    problems.extend(
        entry
            .max_ms
            .filter(|budget| elapsed > Duration::from_millis(*budget))
            .map(|budget| part("max_ms", format!("it took {} ms, over max_ms = {budget}", elapsed.as_millis()))),
    );
    if problems.is_empty() {
        Finding::pass(format!("holds, with {}", count(entry.expect.len(), "expectation")))
    } else {
        Finding::of_parts(Party::Tool, &entry.tool, problems).at(&reply.exchange)
    }
}

pub(super) fn too_large(tool: &str) -> Finding {
    Finding::unfinished(format!(
        "the result of {tool} is past the limit of what is examined: {} once parsed, or {} levels",
        text::size(json::MAX_WEIGHT),
        json::MAX_DEPTH
    ))
    .fix("give it arguments that ask for less")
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

fn results_of<'a>(calls: impl Iterator<Item = &'a Call>) -> Finding {
    results(&calls.filter_map(Call::result).collect::<Vec<_>>())
}

fn unknown_tool(record: &Record) -> Finding {
    let Some(reply) = &record.session.unknown_tool else {
        return Finding::skip("there was no working session with tools");
    };
    let ended_the_process = matches!(reply.exchange.error, Some(crate::model::exchange::WireError::Exited(_)));
    match &reply.answer {
        Answer::Result(_) if !reply.is_tool_error() => Finding::warn(
            Party::Server,
            "a call of an unknown tool succeeds, with neither a JSON-RPC error nor isError",
        )
        .at(&reply.exchange),
        _ if crate::inspect::signatures::hints_at_lost_session(&reply.exchange)
            || reply.exchange.status_in(&[401, 403])
            || (reply.exchange.is_transient() && !ended_the_process) =>
        {
            Finding::inconclusive(&reply.exchange)
        }
        Answer::Result(_) | Answer::Error { .. } => Finding::pass(reply.complaint().unwrap_or_default()),
        _ => Finding::warn(
            Party::Server,
            format!(
                "a call of an unknown tool draws no JSON-RPC answer: {}",
                crate::model::describe::exchange(&reply.exchange)
            ),
        )
        .at(&reply.exchange),
    }
}

fn provenance(_: &Policy, record: &Record) -> Vec<Finding> {
    let journeys =
        record.journeys.iter().map(|journey| &**journey).chain(record.scopes.iter().map(|visit| &visit.journey));
    let sent = journeys
        .flat_map(|journey| journey.calls.iter().flatten())
        .filter_map(Call::sent)
        .filter(|(_, reply)| reply.complaint().is_none() && !reply.abridged);
    let mut tags: BTreeMap<&str, Vec<Option<String>>> = BTreeMap::new();
    for (tool, reply) in sent {
        let tag = Some(reply.payload()["meta"]["content_provenance"].clone()).filter(|tag| !tag.is_null());
        tags.entry(&tool.name)
            .or_default()
            .push(tag.map(|tag| tag.as_str().map_or_else(|| text::json_excerpt(&tag), text::excerpt)));
    }
    let tagged: Vec<&str> =
        tags.iter().filter(|(_, own)| own.iter().any(Option::is_some)).map(|(name, _)| *name).collect();
    if tagged.is_empty() {
        let excused =
            record.journeys.iter().any(|journey| super::unasked::withheld_a_tool(journey) && !journey.called_a_tool());
        return vec![Finding { excused, ..Finding::skip("no result carries meta.content_provenance") }];
    }
    let judge = |(name, own): (&&str, &Vec<Option<String>>)| {
        let known: std::collections::BTreeSet<&str> = own.iter().flatten().map(String::as_str).collect();
        let doubt = own
            .iter()
            .find(|tag| !tag.as_deref().is_some_and(|tag| PROVENANCES.contains(&tag)))
            .map(|tag| tag.as_ref().map_or("is missing".to_owned(), |tag| format!("\"{tag}\" is unknown")));
        match doubt.map(|doubt| format!("its content_provenance {doubt}, so its results count as untrusted")) {
            None => Finding::pass(text::list(known)),
            Some(message) if tagged.iter().any(|other| other != name) => {
                Finding::warn(Party::Tool, format!("{message}; other tools are tagged"))
            }
            Some(message) => Finding::skip(message),
        }
        .about(name)
    };
    tags.iter().map(judge).collect()
}
