//! The `[[write_probe]]`s: whether a dry run writes nothing, and whether the read credential is refused it.

use serde_json::Value;

use super::contracts::{needs_a_person, reply_to, too_large};
use super::{AUTHORIZATION, Check, Finding, Presence, Rule, TOOLS, attribution};
use crate::base::text;
use crate::inspect::signatures;
use crate::model::contract::{READ, WriteProbe, expect};
use crate::model::describe;
use crate::model::mcp::INTERNAL_ERROR;
use crate::model::policy::Policy;
use crate::model::record::{Attempt, DryRun, Record, SentDryRun};
use crate::model::reply::Reply;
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
    rule: Rule::Server(|policy, record| each_probe(policy, record, dry_run)),
};

pub const READ_REFUSED: Check = Check {
    id: "writes.read-refused",
    stage: Some(Stage::Writes),
    holds: "the same dry run is refused with the read credential",
    fix: "check the scope on tools/call too: hiding a tool from the list does not protect it",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|policy, record| each_probe(policy, record, as_reader)),
};

pub const CHECKS: &[Check] = &[DRY_RUN, READ_REFUSED];

fn each_probe(policy: &Policy, record: &Record, judge: fn(&Record, &WriteProbe, &DryRun) -> Finding) -> Vec<Finding> {
    if policy.contract.writes.is_empty() {
        return vec![Finding::skip("not asked for (--enable-writes)")];
    }
    let mut findings = Vec::new();
    for (index, probe) in policy.contract.writes.iter().enumerate() {
        let finding = match record.writes.iter().find(|attempt| attempt.index == index) {
            Some(attempt) => judge(record, probe, &attempt.outcome),
            None if record.writes.is_empty() => Finding::skip("blocked: no scope could be visited"),
            None => Finding::untested("not sent, since an earlier probe may have written").excused(),
        };
        findings.push(finding.about(&probe.subject));
    }
    findings
}

fn dry_run(record: &Record, probe: &WriteProbe, outcome: &DryRun) -> Finding {
    let tool = &probe.tool;
    let witness = probe.witness.as_ref().map_or("", |witness| &witness.tool);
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
        DryRun::Refused(attempt) => match reply_to(tool, attempt, listed) {
            Err(refusal) => *refusal,
            Ok(_) => Finding::skip("not sent"),
        },
        DryRun::WitnessFailed(attempt) => match reply_to(witness, attempt, listed) {
            Err(refusal) => *refusal,
            Ok(reply) if reply.exchange.is_transient() => Finding::unanswered(&reply.exchange),
            Ok(reply) if !reply.is_whole() => too_large(witness),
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
        DryRun::Sent(sent) => match &sent.attempt {
            Attempt::Sent(_, reply) => answered(probe, sent, reply, witness).at(&reply.exchange),
            _ => Finding::skip("not sent"),
        },
    }
}

/// The finding on a dry run that was sent. A write outweighs whatever the answer was.
fn answered(probe: &WriteProbe, sent: &SentDryRun, reply: &Reply, witness: &str) -> Finding {
    let name = &probe.tool;
    if let Some((before, Some(after))) = &sent.witness
        && before != after
    {
        let message = format!("the dry run of {name} wrote: {witness} changed at ${}", first_change(before, after));
        return Finding::fail(Party::Tool, message).fix(
            "make the dry run change nothing, and remove what it left; if other users changed the witness \
             meanwhile, narrow it with `path`",
        );
    }
    if let Some(finding) = wrong_answer(probe, sent, reply) {
        return finding;
    }
    if let Some(sign) = &sent.mixed_deploy {
        return Finding::unfinished(format!("the dry run was sent, and only then it showed that {sign}"))
            .fix("check by hand that nothing was written, and run again when the deploy is over");
    }
    match &sent.witness {
        Some((_, None)) => Finding::unfinished(format!("the witness {witness} could not be read after the dry run"))
            .fix("check by hand that nothing was written, and run again"),
        Some(_) => Finding::pass(format!("answered as expected, and {witness} did not change")),
        None if probe.has_evidence() => Finding::pass("answered as expected; there is no witness"),
        None => {
            let message = format!("{name} answered, but nothing shows that it wrote nothing");
            let fix = "give the [[write_probe]] a `witness`, or an `expect` that only a dry run meets; \
                       until then no further probe is sent";
            Finding::warn(Party::Config, message).fix(fix).excused()
        }
    }
}

/// The finding on the answer to a dry run, unless it is as expected.
fn wrong_answer(probe: &WriteProbe, sent: &SentDryRun, reply: &Reply) -> Option<Finding> {
    let name = &probe.tool;
    let exchange = &reply.exchange;
    if exchange.is_transient() {
        let message = format!("the dry run is never retried: {}", describe::exchange(exchange));
        let fix = "check in the server's log that nothing was written, and run again";
        return Some(Finding::unfinished(message).fix(fix));
    }
    if let Some(complaint) = reply.failure() {
        if exchange.status_in(&[401, 403]) {
            let message = format!("the credential of the scope {} may not call {name}: {complaint}", probe.scope);
            return Some(Finding::fail(Party::Config, message).fix("give that scope a token that may write"));
        }
        if !reply.needed_person {
            let party = if exchange.succeeded() { Party::Tool } else { attribution::sender(exchange) };
            return Some(Finding::fail(party, format!("the dry run of {name} → {complaint}")));
        }
    }
    if reply.needed_person {
        return Some(needs_a_person(name));
    }
    if !reply.is_whole() {
        return Some(too_large(name));
    }
    let payload = reply.payload();
    let mut problems: Vec<String> = probe.expect.iter().filter_map(|expectation| expectation.unmet(&payload)).collect();
    if let Some(Fit::Breaks(problem)) = &sent.result_fit {
        problems.push(problem.clone());
    }
    if problems.is_empty() {
        return None;
    }
    Some(Finding::fail(Party::Tool, format!("the dry run of {name}: {}", problems.join("; "))))
}

/// Where two payloads first differ, without quoting either.
fn first_change(before: &Value, after: &Value) -> String {
    match (before, after) {
        (Value::Object(old_fields), Value::Object(new_fields)) => {
            for (key, old) in old_fields {
                if new_fields.get(key) != Some(old) {
                    return format!(".{}{}", text::excerpt(key), first_change(old, &after[key]));
                }
            }
        }
        (Value::Array(old_items), Value::Array(new_items)) if old_items.len() == new_items.len() => {
            for (index, (old, new)) in old_items.iter().zip(new_items).enumerate() {
                if old != new {
                    return format!("[{index}]{}", first_change(old, new));
                }
            }
        }
        _ => {}
    }
    String::new()
}

fn as_reader(record: &Record, probe: &WriteProbe, outcome: &DryRun) -> Finding {
    let DryRun::Sent(sent) = outcome else { return Finding::skip("blocked by writes.dry-run") };
    let Some(reply) = &sent.as_reader else { return not_sent_as_reader(record, probe) };
    if reply.exchange.is_transient() || reply.exchange.bot_check().is_some() {
        return Finding::no_verdict(&reply.exchange);
    }
    match reply.failure() {
        Some(error) => reader_got_an_error(probe, reply, &error),
        None => reader_got_a_result(probe, reply),
    }
}

fn reader_got_an_error(probe: &WriteProbe, reply: &Reply, error: &str) -> Finding {
    let exchange = &reply.exchange;
    if exchange.status_in(&[404]) && signatures::hints_at_lost_session(exchange) {
        let message = format!("the read credential's session was lost: {error}");
        return Finding::unfinished(message).fix("run again").at(exchange);
    }
    if exchange.status() >= Some(500) {
        return neither_refused_nor_accepted(probe, reply, error);
    }
    // Some SDKs give every error of a tool this code, a refusal and a crash alike.
    if reply.error_code() == Some(INTERNAL_ERROR) {
        return Finding::untested(format!("inconclusive, since a crash has the same code as this: {error}")).excused();
    }
    // The same request has just worked with the other credential, so an error is this credential's doing.
    let says_no = reply.result().is_some() || reply.error_code().is_some() || exchange.status_in(&[401, 403]);
    if says_no { Finding::pass(error) } else { neither_refused_nor_accepted(probe, reply, error) }
}

fn reader_got_a_result(probe: &WriteProbe, reply: &Reply) -> Finding {
    if reply.needed_person {
        return neither_refused_nor_accepted(probe, reply, "it asks for a person's input");
    }
    let payload = reply.payload();
    if !payload["error"].is_null() && payload["error"] != false && payload["success"] != true {
        return Finding::pass("its result holds an error, though without isError");
    }
    if !expect::unmet(&probe.expect, &payload).is_empty() {
        return neither_refused_nor_accepted(probe, reply, "it succeeds, with another result than the dry run's");
    }
    let message = format!("the read credential may call {}: its dry run was answered as a success", probe.tool);
    Finding::fail(Party::Server, message)
        .fix("check the scope on tools/call too, and refuse with 403 or isError: hiding a tool does not protect it")
        .at(&reply.exchange)
}

fn neither_refused_nor_accepted(probe: &WriteProbe, reply: &Reply, what: &str) -> Finding {
    let message = format!("with the read credential, {} is neither refused nor accepted: {what}", probe.tool);
    let warning = Finding::warn(Party::Server, message)
        .fix("answer a caller that lacks the scope with 403, or with isError")
        .at(&reply.exchange);
    Finding { untested: true, ..warning }
}

fn not_sent_as_reader(record: &Record, probe: &WriteProbe) -> Finding {
    let visit = |name: &str| record.scopes.iter().find(|visit| visit.name == name).map(|visit| &visit.journey);
    let of_the_writer = visit(&probe.scope).map(|writer| writer.access()).unwrap_or_default();
    let Some(reader) = visit(READ).filter(|reader| reader.access() != of_the_writer) else {
        return Finding::skip("there is no read credential of its own");
    };
    if let Some(stop) = &reader.stop
        && let Some(answer) = &stop.exchange
        && answer.is_transient()
    {
        return Finding::unanswered(answer);
    }
    if !reader.passed(Stage::Tools) {
        return Finding::untested("the read credential has no session");
    }
    Finding::untested("not sent, since nothing shows that the dry run is harmless").excused()
}
