//! The dry-run probe.

use serde_json::Value;

use super::Presence;
use super::calls::reply_to;
use super::{Check, Finding, Rule, TOOLS, attribution};
use crate::base::text;
use crate::inspect::signatures;
use crate::model::contract::{READ, WriteProbe};
use crate::model::describe;
use crate::model::mcp::INTERNAL_ERROR;
use crate::model::policy::Policy;
use crate::model::record::{Attempt, DryRun, Record, SentDryRun};
use crate::model::stage::{Party, Stage};
use crate::model::tool::schema::Fit;

const AFTER_THE_DEPLOY: &str = "run again when the deploy is over, and every replica has the same version";

pub const DRY_RUN: Check = Check {
    id: "writes.dry-run",
    stage: Some(Stage::Writes),
    holds: "the tool declares a dry run, answers it as expected, and the witness does not change",
    fix: "mend the tool's dry run, or the [[write_probe]] if the change is meant",
    reference: TOOLS,
    presence: Presence::Always,
    rule: Rule::Server(|policy, record| each(policy, record, |probe, outcome| dry_run(record, probe, outcome))),
};

pub const READ_REFUSED: Check = Check {
    id: "writes.read-refused",
    stage: Some(Stage::Writes),
    holds: "the same dry run is refused with the read credential",
    fix: "check the scope on tools/call too: hiding a tool from the list does not protect it",
    reference: super::AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|policy, record| each(policy, record, |probe, outcome| as_reader(record, probe, outcome))),
};

pub const CHECKS: &[Check] = &[DRY_RUN, READ_REFUSED];

fn each(policy: &Policy, record: &Record, judge: impl Fn(&WriteProbe, &DryRun) -> Finding) -> Vec<Finding> {
    if policy.contract.writes.is_empty() {
        return vec![Finding::skip("not asked for (--enable-writes)")];
    }
    let mut findings = Vec::new();
    for (index, probe) in policy.contract.writes.iter().enumerate() {
        let finding = match record.writes.iter().find(|attempt| attempt.index == index) {
            Some(attempt) => judge(probe, &attempt.outcome),
            None if record.writes.is_empty() => Finding::skip("blocked: no scope could be visited"),
            None => Finding::untested("not sent, since an earlier probe may have written").excused(),
        };
        findings.push(finding.about(&probe.subject));
    }
    findings
}

fn dry_run(record: &Record, probe: &WriteProbe, outcome: &DryRun) -> Finding {
    let (tool, witness) = (&probe.tool, probe.witness.as_ref().map_or("", |witness| &witness.tool));
    let visits = record.scopes.iter().filter(|visit| visit.name == probe.scope);
    let listed = visits.flat_map(|visit| visit.tool_names().unwrap_or_default());
    let not_sent = |why: &str| format!("the probe was not sent: {why}");
    match outcome {
        DryRun::NoSession => Finding::skip(format!("blocked: the scope {} has no session", probe.scope)),
        DryRun::Unproved => {
            let argument = &probe.dry_run_argument;
            let why = format!(
                "the inputSchema of {tool} does not declare {argument} as a boolean, so the server might write"
            );
            Finding::fail(Party::Config, not_sent(&why))
                .fix("set dry_run_argument to the tool's own name for it, or give the tool a dry run")
        }
        DryRun::Refused(attempt) => {
            reply_to(tool, attempt, listed).map_or_else(|refusal| *refusal, |_| Finding::skip("not sent"))
        }
        DryRun::WitnessFailed(attempt) => match reply_to(witness, attempt, listed) {
            Err(refusal) => *refusal,
            Ok(reply) if reply.exchange.is_transient() => Finding::unanswered(&reply.exchange),
            Ok(reply) if !reply.is_whole() => super::calls::too_large(witness),
            Ok(reply) => {
                let why = format!("its witness {witness} → {}", reply.failure().unwrap_or_default());
                Finding::fail(Party::Tool, not_sent(&why)).at(&reply.exchange)
            }
        },
        DryRun::WitnessPathEmpty => {
            Finding::fail(Party::Config, not_sent(&format!("the witness's path matches nothing in {witness}")))
                .fix("give a path that matches, such as the list itself")
        }
        DryRun::WitnessUnsteady => Finding::unfinished(not_sent(&format!("its witness {witness} changes by itself")))
            .fix("give the witness a `path` to a part that only a write changes"),
        DryRun::MixedDeploy(sign) => {
            Finding::unfinished(not_sent(&format!("{sign}, and a replica without the dry run would write")))
                .fix(AFTER_THE_DEPLOY)
        }
        DryRun::Unconfirmed(exchange) => {
            let why = format!("a new connection does not list the tools: {}", describe::exchange(exchange));
            Finding::unfinished(not_sent(&why)).fix(AFTER_THE_DEPLOY).at(exchange)
        }
        DryRun::Sent(sent) => answered(probe, sent, witness),
    }
}

fn answered(probe: &WriteProbe, sent: &SentDryRun, witness: &str) -> Finding {
    let Attempt::Sent(_, reply) = &sent.attempt else { return Finding::skip("not sent") };
    let (exchange, name) = (&reply.exchange, &probe.tool);
    let mut problems: Vec<String> =
        probe.expect.iter().filter_map(|expectation| expectation.unmet(&reply.payload())).collect();
    if let Some(Fit::Breaks(problem)) = &sent.result_fit {
        problems.push(problem.clone());
    }
    let finding = match (&sent.witness, reply.failure()) {
        (Some((before, Some(after))), _) if before != after => {
            let message = format!("the dry run of {name} wrote: {witness} changed at ${}", first_change(before, after));
            Finding::fail(Party::Tool, message).fix(
                "make the dry run change nothing, and remove what it left; if other users changed the witness \
                 meanwhile, narrow it with `path`",
            )
        }
        _ if exchange.is_transient() => {
            Finding::unfinished(format!("the dry run is never retried: {}", describe::exchange(exchange)))
                .fix("check in the server's log that nothing was written, and run again")
        }
        (_, Some(complaint)) if exchange.status_in(&[401, 403]) => {
            let message = format!("the credential of the scope {} may not call {name}: {complaint}", probe.scope);
            Finding::fail(Party::Config, message).fix("give that scope a token that may write")
        }
        (_, Some(complaint)) if !reply.needed_person => {
            let party = if exchange.succeeded() { Party::Tool } else { attribution::sender(exchange) };
            Finding::fail(party, format!("the dry run of {name} → {complaint}"))
        }
        _ if reply.needed_person => Finding::unfinished(format!("{name} asks for a person's input"))
            .fix("give it arguments with which it need not ask"),
        _ if !reply.is_whole() => super::calls::too_large(name),
        _ if !problems.is_empty() => Finding::fail(Party::Tool, format!("the dry run of {name}: {}", problems.join("; "))),
        _ if let Some(sign) = &sent.mixed_deploy => {
            Finding::unfinished(format!("the dry run was sent, and only then it showed that {sign}"))
                .fix("check by hand that nothing was written, and run again when the deploy is over")
        }
        (Some((_, None)), _) => Finding::unfinished(format!("the witness {witness} could not be read after the dry run"))
            .fix("check by hand that nothing was written, and run again"),
        (Some(_), _) => Finding::pass(format!("answered as expected, and {witness} did not change")),
        (None, _) if probe.has_evidence() => Finding::pass("answered as expected; there is no witness"),
        (None, _) => Finding::warn(Party::Config, format!("{name} answered, but nothing shows that it wrote nothing"))
            .fix("give the [[write_probe]] a `witness`, or an `expect` that only a dry run meets; until then no further probe is sent")
            .excused(),
    };
    finding.at(exchange)
}

/// Where two payloads first differ, without quoting either.
fn first_change(before: &Value, after: &Value) -> String {
    let inner = match (before, after) {
        (Value::Object(a), Value::Object(b)) => a
            .iter()
            .find(|(key, value)| b.get(*key) != Some(value))
            .map(|(key, value)| format!(".{}{}", text::excerpt(key), first_change(value, &after[key]))),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .find(|(_, (a, b))| a != b)
            .map(|(index, (a, b))| format!("[{index}]{}", first_change(a, b))),
        _ => None,
    };
    inner.unwrap_or_default()
}

fn as_reader(record: &Record, probe: &WriteProbe, outcome: &DryRun) -> Finding {
    let DryRun::Sent(sent) = outcome else { return Finding::skip("blocked by writes.dry-run") };
    let Some(reply) = &sent.as_reader else { return not_sent_as_reader(record, probe) };
    let (exchange, payload, tool) = (&reply.exchange, reply.payload(), &probe.tool);
    if exchange.is_transient() || exchange.bot_check().is_some() {
        return Finding::no_verdict(exchange);
    }
    let unclear = |what: &str| {
        let warning = Finding::warn(
            Party::Server,
            format!("with the read credential, {tool} is neither refused nor accepted: {what}"),
        )
        .fix("answer a caller that lacks the scope with 403, or with isError");
        Finding { untested: true, ..warning.at(exchange) }
    };
    // The same request has just worked with the other credential, so an error is this credential's doing.
    let says_no = reply.is_tool_error() || reply.error_code().is_some() || exchange.status_in(&[401, 403]);
    match reply.failure() {
        Some(lost) if exchange.status_in(&[404]) && signatures::hints_at_lost_session(exchange) => {
            Finding::unfinished(format!("the read credential's session was lost: {lost}")).fix("run again").at(exchange)
        }
        // Some SDKs give every error of a tool this code, a refusal and a crash alike.
        Some(error) if reply.error_code() == Some(INTERNAL_ERROR) && exchange.status() < Some(500) => {
            Finding::untested(format!("inconclusive, since a crash has the same code as this: {error}")).excused()
        }
        Some(crash) if exchange.status() >= Some(500) || (!says_no && reply.result().is_none()) => unclear(&crash),
        Some(refusal) => Finding::pass(refusal),
        None if reply.needed_person => unclear("it asks for a person's input"),
        None if !payload["error"].is_null() && payload["error"] != false && payload["success"] != true => {
            Finding::pass("its result holds an error, though without isError")
        }
        None if crate::model::contract::expect::unmet(&probe.expect, &payload).is_empty() => Finding::fail(
            Party::Server,
            format!("the read credential may call {tool}: its dry run was answered as a success"),
        )
        .fix("check the scope on tools/call too, and refuse with 403 or isError: hiding a tool does not protect it")
        .at(exchange),
        None => unclear("it succeeds, with another result than the dry run's"),
    }
}

fn not_sent_as_reader(record: &Record, probe: &WriteProbe) -> Finding {
    let visit = |name: &str| record.scopes.iter().find(|visit| visit.name == name).map(|visit| &visit.journey);
    let writers_token = visit(&probe.scope).and_then(|writer| writer.token());
    let Some(reader) = visit(READ).filter(|reader| reader.token() != writers_token) else {
        return Finding::skip("there is no read credential of its own");
    };
    match reader.stop.as_ref().and_then(|stop| stop.exchange.as_ref()) {
        Some(answer) if answer.is_transient() => Finding::unanswered(answer),
        _ if !reader.passed(Stage::Tools) => Finding::untested("the read credential has no session"),
        _ => Finding::untested("not sent, since nothing shows that the dry run is harmless").excused(),
    }
}
