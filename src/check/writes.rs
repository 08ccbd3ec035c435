//! The dry-run probe.

use serde_json::Value;

use super::calls::{fit, reply_to};
use super::{Check, Finding, Rule, TOOLS};
use crate::config::Plan;
use crate::config::contract::WriteProbe;
use crate::mcp::INTERNAL_ERROR;
use crate::record::Attempt;
use crate::record::{DryRun, Record, SentDryRun};
use crate::stage::{Party, Stage};
use crate::tool::schema::Fit;
use crate::{attribution, describe, text};

pub const DRY_RUN: Check = Check {
    id: "writes.dry-run",
    stage: Some(Stage::Writes),
    holds: "the tool declares a dry run, answers it as expected, and the witness does not change",
    fix: "mend the tool's dry run, or the [[write_probe]] if the change is meant",
    reference: TOOLS,
    rule: Rule::Server(|plan, record| each(plan, record, |probe, outcome| dry_run(record, probe, outcome))),
};

pub const READ_REFUSED: Check = Check {
    id: "writes.read-refused",
    stage: Some(Stage::Writes),
    holds: "the same dry run is refused with the read credential",
    fix: "check the scope on tools/call too: hiding a tool from the list does not protect it",
    reference: super::AUTHORIZATION,
    rule: Rule::Server(|plan, record| each(plan, record, as_reader)),
};

pub const CHECKS: &[Check] = &[DRY_RUN, READ_REFUSED];

fn each(plan: &Plan, record: &Record, judge: impl Fn(&WriteProbe, &DryRun) -> Finding) -> Vec<Finding> {
    if plan.contract.writes.is_empty() {
        return vec![Finding::skip("not asked for (--enable-writes)")];
    }
    let outcome =
        |index: usize| record.writes.iter().find(|attempt| attempt.index == index).map(|attempt| &attempt.outcome);
    let probes = plan.contract.writes.iter().enumerate();
    probes
        .map(|(index, probe)| {
            outcome(index)
                .map_or_else(
                    || Finding::skip("blocked: not sent after an earlier failure"),
                    |outcome| judge(probe, outcome),
                )
                .about(&probe.subject)
        })
        .collect()
}

fn dry_run(record: &Record, probe: &WriteProbe, outcome: &DryRun) -> Finding {
    let (tool, witness) = (&probe.tool, probe.witness.as_ref().map_or("", |witness| &witness.tool));
    let listed = || {
        record
            .scopes
            .iter()
            .filter(|visit| visit.name == probe.scope)
            .flat_map(|visit| visit.tool_names().unwrap_or_default())
    };
    let judged = match outcome {
        DryRun::NoSession => Ok(Finding::skip(format!("blocked: the scope {} has no session", probe.scope))),
        DryRun::Unproved => Ok(Finding::fail(Party::Config, format!("the probe was not sent: the inputSchema of {tool} does not declare {} as a boolean, so the server might write", probe.dry_run_argument))
            .fix("set dry_run_argument to the tool's own name for it, or give the tool a dry run")),
        DryRun::Refused(attempt) => reply_to(tool, attempt, listed()).map(|_| Finding::skip("not sent")),
        DryRun::WitnessFailed(attempt) => reply_to(witness, attempt, listed()).map(|reply| match reply.exchange.cut_short() {
            true => Finding::inconclusive(&reply.exchange),
            false if !reply.is_whole() => super::calls::too_large(witness),
            false => Finding::fail(Party::Tool, format!("the probe was not sent: its witness {witness} → {}", reply.failure().unwrap_or_default())).at(&reply.exchange),
        }),
        DryRun::WitnessPathEmpty => Ok(Finding::fail(Party::Config, format!("the probe was not sent: the witness's path matches nothing in {witness}")).fix("give a path that matches, such as the list itself")),
        DryRun::WitnessUnsteady => Ok(Finding::unfinished(format!("the probe was not sent: its witness {witness} changes by itself")).fix("give the witness a `path` to a part that only a write changes")),
        DryRun::Sent(sent) => Ok(answered(probe, sent, witness)),
    };
    judged.unwrap_or_else(|refusal| *refusal)
}

fn answered(probe: &WriteProbe, sent: &SentDryRun, witness: &str) -> Finding {
    let Attempt::Sent(tool, reply) = &sent.attempt else { return Finding::skip("not sent") };
    let (exchange, name) = (&reply.exchange, &probe.tool);
    let mut problems: Vec<String> =
        probe.expect.iter().filter_map(|expectation| expectation.unmet(&reply.payload())).collect();
    problems.extend(fit(tool, reply).and_then(|fit| if let Fit::Breaks(problem) = fit { Some(problem) } else { None }));
    match (&sent.witness, reply.failure()) {
        (Some((before, Some(after))), _) if before != after => Finding::fail(Party::Tool, format!("the dry run of {name} wrote: {witness} changed at ${}", first_change(before, after)))
            .fix("make the dry run change nothing, and remove what it left; if other users changed the witness meanwhile, narrow it with `path`"),
        _ if exchange.cut_short() || exchange.status_in(&[429]) => Finding::unfinished(format!("the dry run is never retried: {}", describe::exchange(exchange))).fix("run again"),
        (_, Some(complaint)) if exchange.status_in(&[401, 403]) => Finding::fail(Party::Config, format!("the credential of the scope {} may not call {name}: {complaint}", probe.scope)).fix("give that scope a token that may write"),
        (_, Some(complaint)) => Finding::fail(if exchange.succeeded() { Party::Tool } else { attribution::sender(exchange) }, format!("the dry run of {name} → {complaint}")),
        _ if reply.needed_person => Finding::unfinished(format!("{name} asks for a person's input")).fix("give it arguments with which it need not ask"),
        _ if !reply.is_whole() => super::calls::too_large(name),
        _ if !problems.is_empty() => Finding::fail(Party::Tool, format!("the dry run of {name}: {}", problems.join("; "))),
        (Some((_, None)), _) => Finding::unfinished(format!("the witness {witness} could not be read after the dry run")).fix("check by hand that nothing was written, and run again"),
        (Some(_), _) => Finding::pass(format!("answered as expected, and {witness} did not change")),
        (None, _) => Finding::pass("answered as expected; there is no witness"),
    }
    .at(exchange)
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

fn as_reader(probe: &WriteProbe, outcome: &DryRun) -> Finding {
    const REFUSING: [&str; 7] =
        ["forbidden", "denied", "unauthorized", "not authorized", "not allowed", "permission", "scope"];
    let DryRun::Sent(sent) = outcome else { return Finding::skip("blocked by writes.dry-run") };
    let Some(reply) = &sent.as_reader else {
        return Finding::skip(
            "there is no other read credential with a session and the dry-run argument, or the dry run itself went wrong",
        );
    };
    let (exchange, payload) = (&reply.exchange, reply.payload());
    let as_expected = probe.expect.iter().all(|expectation| expectation.unmet(&payload).is_none());
    let as_for_the_writer = matches!(&sent.attempt, Attempt::Sent(_, own) if own.payload() == payload)
        || (as_expected && !probe.expect.is_empty());
    let words = payload.to_string().to_lowercase();
    let unclear = |what: String| {
        Finding::warn(
            Party::Server,
            format!("with the read credential, {} is neither refused nor accepted: {what}", probe.tool),
        )
        .fix("answer a caller that lacks the scope with 403, or with isError")
        .at(exchange)
    };
    match reply.failure() {
        _ if exchange.is_transient() => Finding::inconclusive(exchange),
        Some(crash)
            if exchange.status() >= Some(500)
                || (reply.error_code() == Some(INTERNAL_ERROR)
                    && !REFUSING.iter().any(|sign| words.contains(sign))) =>
        {
            unclear(crash)
        }
        Some(refusal) => Finding::pass(refusal),
        None if !as_for_the_writer && REFUSING.iter().any(|sign| words.contains(sign)) => {
            Finding::pass("refused in the result, though without isError")
        }
        None if as_expected => Finding::fail(
            Party::Server,
            format!("the read credential may call {}: its dry run was accepted", probe.tool),
        )
        .at(exchange),
        None => unclear("it succeeds, with another result than the dry run's".to_owned()),
    }
}
