//! The token endpoint, where no real code could be had: a made-up one still shows whether it lives.

use super::{Check, Finding, Presence, Rule, attribution, rfc};
use crate::inspect::challenge;
use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::policy::Policy;
use crate::model::record::{Journey, Redemption};
use crate::model::stage::{Party, Stage};

/// The errors of RFC 6749 and RFC 8707 that fault the request.
const REFUSALS: [&str; 6] =
    ["invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "invalid_scope", "invalid_target"];
/// The errors that a real code would draw too.
const FAILURES: [&str; 3] = ["unsupported_grant_type", "server_error", "temporarily_unavailable"];

pub const CHECK: Check = Check {
    id: "token.endpoint",
    stage: Some(Stage::Token),
    holds: "where sign-in is bypassed, the token endpoint answers a made-up code with an OAuth error",
    fix: "nobody can sign in while the token endpoint fails: check its route and its log; an unknown code must draw \
          400 and invalid_grant",
    reference: rfc!("6749#section-5.2"),
    presence: Presence::Occasional,
    rule: Rule::Client(of_client),
};

pub const CHECKS: &[Check] = &[CHECK];

fn of_client(_: &Policy, journey: &Journey) -> Vec<Finding> {
    match &journey.sign_in.made_up_code {
        Some(outcome) => vec![judge(outcome)],
        None => Vec::new(),
    }
}

/// The finding on the attempt to redeem a made-up code.
pub(super) fn judge(outcome: &Redemption) -> Finding {
    let stop = match outcome {
        Ok(grant) => {
            return Finding::fail(Party::AuthServer, "the token endpoint gives a token for a made-up code")
                .fix("give a token only for a code that was issued to this client")
                .at(&grant.exchange);
        }
        Err(stop) => stop,
    };
    let Some(answer) = &stop.exchange else { return Finding::untested(&stop.detail) };
    if stop.is_unfinished() {
        return Finding::unanswered(answer);
    }
    judge_error(answer)
}

/// Tells a refusal of the code from a failure of the endpoint.
fn judge_error(answer: &ExchangeRef) -> Finding {
    let body = answer.json();
    let error = body["error"].as_str().unwrap_or_default();
    // Any other status is a router's or a crash's, whatever the body calls it.
    let is_a_refusal = answer.error.is_none() && answer.status_in(&[200, 400, 401, 403, 422]);
    let described = describe::exchange(answer);
    let is_standard = REFUSALS.contains(&error);
    // It asks for a bearer token, which a client that is signing in cannot have.
    let wants_a_token = challenge::read(answer).bearer && !is_standard;
    if is_a_refusal && !wants_a_token && !error.is_empty() && !FAILURES.contains(&error) {
        // A code of the server's own may be its firewall's too.
        if error == "slow_down" || (!is_standard && answer.status_in(&[401, 403])) {
            return Finding::inconclusive(answer);
        }
        return Finding::pass(format!("it lives, and refuses a made-up code: {described}"));
    }
    let party = attribution::sender(answer);
    if answer.status_in(&[400, 401, 422]) && error.is_empty() && !answer.is_html() && !wants_a_token {
        return Finding::warn(
            party,
            format!("the token endpoint refuses a made-up code without an OAuth error: {described}"),
        )
        .fix("answer an unknown code with 400 and {\"error\": \"invalid_grant\"}")
        .at(answer);
    }
    Finding::fail(party, format!("the token endpoint fails on a made-up code, instead of refusing it: {described}"))
        .at(answer)
}
