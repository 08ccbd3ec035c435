//! The specification's MUSTs that break no known client. A check has one finding for each rule that there was
//! occasion to see, with the rule's name as its subject.

mod answers;
mod authorization;
mod features;
mod http;
mod messages;
mod streams;

use super::{Check, Finding, Presence, Rule, Verdict, spec};
use crate::model::record::{ProbedSession, Record, Transport};
use crate::model::stage::Stage;

/// One rule.
pub struct Must {
    pub name: &'static str,
    fix: &'static str,
    /// A finding for each occasion. The worst is reported.
    judge: fn(&Record) -> Vec<Finding>,
}

const MESSAGE_RULES: &[&[Must]] = &[messages::RULES, streams::RULES, features::RULES];
const HTTP_RULES: &[&[Must]] = &[http::RULES];
const AUTHORIZATION_RULES: &[&[Must]] = &[authorization::RULES];

pub const MESSAGES: Check = Check {
    id: "spec.messages",
    stage: Some(Stage::Tools),
    holds: "under the spec profile, the server's messages keep the MUSTs of JSON-RPC and of MCP's features",
    fix: "follow the rule that the subject names; docs/specification.md lists them",
    reference: spec!("2026-07-28/basic"),
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| in_sessions(record, MESSAGE_RULES)),
};

pub const HTTP: Check = Check {
    id: "spec.http",
    stage: Some(Stage::Transport),
    holds: "under the spec profile, the endpoint keeps the MUSTs of Streamable HTTP",
    fix: MESSAGES.fix,
    reference: super::HTTP,
    presence: Presence::Occasional,
    rule: Rule::Server(|policy, record| if policy.is_stdio { Vec::new() } else { in_sessions(record, HTTP_RULES) }),
};

pub const AUTHORIZATION: Check = Check {
    id: "spec.authorization",
    stage: Some(Stage::Guards),
    holds: "under the spec profile, sign-in keeps the MUSTs of MCP and of the RFCs that it builds on",
    fix: MESSAGES.fix,
    reference: super::AUTHORIZATION,
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| apply(record, AUTHORIZATION_RULES)),
};

pub const CHECKS: &[Check] = &[MESSAGES, HTTP, AUTHORIZATION];

#[cfg(test)]
pub fn rules() -> impl Iterator<Item = &'static Must> {
    [MESSAGE_RULES, HTTP_RULES, AUTHORIZATION_RULES].into_iter().flatten().copied().flatten()
}

/// Applies rules that need a session, and says so if one could not be had.
fn in_sessions(record: &Record, tables: &[&[Must]]) -> Vec<Finding> {
    let musts = &record.musts;
    let Some(journey) = &musts.journey else { return Vec::new() };
    if journey.handshake.as_ref().is_some_and(|handshake| handshake.transport == Transport::HttpSse) {
        return vec![Finding::untested("the server speaks only HTTP+SSE, which neither revision has")];
    }
    if !journey.passed(Stage::Tools) {
        return vec![Finding::skip(format!("blocked: {} has no working session", journey.profile.name))];
    }
    let mut findings = apply(record, tables);
    let cut_short = musts.sessions.iter().find_map(ProbedSession::process_lost_at);
    findings.extend(musts.unopened.first().or(cut_short).map(Finding::no_verdict));
    findings
}

fn apply(record: &Record, tables: &[&[Must]]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if record.musts.journey.is_none() {
        return findings;
    }
    for must in tables.iter().copied().flatten() {
        // Anything outranks a pass, even a skip. Of equals, the first counts.
        let occasions = (must.judge)(record).into_iter().rev();
        let Some(mut worst) = occasions.max_by_key(|finding| (finding.verdict != Verdict::Pass, finding.verdict))
        else {
            continue;
        };
        if worst.verdict == Verdict::Warn {
            worst = worst.fix(must.fix);
        }
        findings.push(worst.about(must.name));
    }
    findings
}
