//! Whether the server refuses a valid token that is meant for another.

use super::sight::Reception;
use super::transport::not_probed;
use super::{Check, Finding, Presence, Rule, SECURITY, Verdict, grants, guards};
use crate::base::text;
use crate::inspect::{audience, token};
use crate::model::policy::Policy;
use crate::model::record::{ForeignToken, Record};
use crate::model::stage::{Party, Stage};

const GIVEN: &str = "foreign_token";

pub const CHECK: Check = Check {
    id: "guards.audience",
    stage: Some(Stage::Guards),
    holds: "a valid token for another audience is refused",
    fix: "accept a token only if its audience is this server's URL (RFC 8707)",
    reference: SECURITY,
    presence: Presence::Always,
    rule: Rule::Server(findings),
};

pub const CHECKS: &[Check] = &[CHECK];

fn findings(policy: &Policy, record: &Record) -> Vec<Finding> {
    let mut findings = vec![match &record.grants.other_audience {
        Some(outcome) => judge(record, outcome, "a token that was issued for another resource"),
        None => not_probed(record, "no token shows its audience; to test it, give [guards] foreign_token").excused(),
    }];
    if let Some(token) = &policy.contract.foreign_token {
        findings.push(of_given_token(record, token).about(GIVEN));
    }
    findings
}

fn of_given_token(record: &Record, token: &str) -> Finding {
    let Some(outcome) = &record.foreign_token else {
        if !record.session.ran {
            return not_probed(record, "");
        }
        return Finding::warn(Party::Config, "the server asks for no token, so it cannot refuse the foreign_token")
            .fix("have the server ask for a token, or take foreign_token out of [guards]");
    };
    let finding = judge(record, outcome, "the foreign_token of [guards]");
    let expiry = token::claims(token).and_then(|claims| claims["exp"].as_f64());
    if finding.verdict == Verdict::Pass && expiry.is_some_and(|at| at < record.now.as_second() as f64) {
        return Finding::warn(Party::Config, "the foreign_token has expired, so its refusal shows nothing")
            .fix("give a foreign_token that is still valid");
    }
    if finding.verdict == Verdict::Fail && is_for_this_server(record, token) {
        return Finding::fail(Party::Config, "the foreign_token is not foreign: its audience is this server")
            .fix("give a token that was issued for another API");
    }
    finding
}

fn is_for_this_server(record: &Record, token: &str) -> bool {
    let Some(contact) = record.journeys.iter().find_map(|journey| journey.contact.as_ref()) else { return false };
    let audiences = token::audiences(token).unwrap_or_default();
    audiences.iter().any(|named| audience::covers(named, &contact.request.url))
}

/// `token` says which one it is.
fn judge(record: &Record, outcome: &ForeignToken, token: &str) -> Finding {
    let (audiences, sight, needs_a_call) = match outcome {
        ForeignToken::Presented { audiences, sight, needs_a_call } => (audiences, sight, *needs_a_call),
        ForeignToken::NotIssued(stop) if stop.is_transient() => return grants::inconclusive(stop),
        ForeignToken::NotIssued(_) | ForeignToken::NotForeign => {
            let message = "no token for another resource could be had; to test it, give [guards] foreign_token";
            return Finding::skip(message).excused();
        }
    };
    match sight.reception() {
        Reception::Refused => Finding::pass("refused"),
        Reception::Unclear(finding) => *finding,
        Reception::Served if needs_a_call && sight.call.is_none() => {
            Finding::untested("only a call needs a token, and there is none that is safe to repeat")
        }
        Reception::Served if guards::takes_any_token(record) => Finding::skip("blocked by guards.garbage-token"),
        Reception::Served => {
            let named = if audiences.is_empty() { String::new() } else { format!(" ({})", text::list(audiences)) };
            let message = format!("the server does not check a token's audience: it accepts {token}{named}");
            Finding { exchange: sight.answer(), ..Finding::fail(Party::Server, message) }
        }
    }
}
