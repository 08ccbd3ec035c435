//! What works today, and will break for those who stay connected.

use super::{Check, Finding, Presence, Rule, rfc, spec};
use crate::base::text::count;
use crate::model::describe;
use crate::model::mcp::{METHOD_NOT_FOUND, MODERN};
use crate::model::record::{Journey, Record};
use crate::model::stage::{Party, Stage};

const DAY_SECONDS: u64 = 86_400;
/// A secret that lasts longer than this outlives the connection.
const LONG_ENOUGH_DAYS: u64 = 3 * 365;

pub const SUBSCRIPTIONS: Check = Check {
    id: "transport.subscriptions",
    stage: Some(Stage::Transport),
    holds: "a 2026-07-28 server that declares listChanged serves subscriptions/listen",
    fix: "serve subscriptions/listen, or stop declaring listChanged in that revision",
    reference: spec!("2026-07-28/server/tools"),
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| Vec::from_iter(subscriptions(record))),
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "register.secret-expiry",
        stage: Some(Stage::Register),
        holds: "a client's secret does not expire",
        fix: "answer client_secret_expires_at: 0, since a client may keep its registration for as long as it is \
              connected; in the TypeScript SDK, set clientSecretExpirySeconds to 0",
        reference: rfc!("7591#section-3.2.1"),
        presence: Presence::Occasional,
        rule: Rule::Client(|_, journey| Vec::from_iter(secret_expiry(journey))),
    },
    SUBSCRIPTIONS,
    Check {
        id: "guards.refresh-error",
        stage: Some(Stage::Guards),
        holds: "a dead refresh token is refused with invalid_grant",
        fix: "answer a spent, expired or revoked refresh token with 400 and invalid_grant",
        reference: rfc!("6749#section-5.2"),
        presence: Presence::Occasional,
        rule: Rule::Server(|_, record| Vec::from_iter(refresh_error(record))),
    },
];

fn secret_expiry(journey: &Journey) -> Option<Finding> {
    let client = journey.sign_in.client.as_ref().filter(|client| client.auth_method != "none")?;
    let days = client.secret_lasts?.saturating_add(DAY_SECONDS / 2) / DAY_SECONDS;
    if days > LONG_ENOUGH_DAYS {
        return None;
    }
    let message = format!(
        "the client's secret expires in {} (client_secret_expires_at); unless it then registers again, its users are \
         locked out",
        count(days as usize, "day")
    );
    Some(Finding::warn(Party::AuthServer, message).excused())
}

fn subscriptions(record: &Record) -> Option<Finding> {
    let Some(reply) = record.subscription.as_ref()? else { return Some(Finding::pass("it was not refused")) };
    if reply.error_code() != Some(METHOD_NOT_FOUND) && !reply.exchange.status_in(&[404, 405]) {
        return None;
    }
    let message = format!(
        "the server declares listChanged in {MODERN}, but subscriptions/listen → {}",
        describe::outcome(&reply.exchange)
    );
    Some(Finding::warn(Party::Server, message).at(&reply.exchange).excused())
}

fn refresh_error(record: &Record) -> Option<Finding> {
    let refusal = record.grants.spent_refusal.as_ref()?;
    if refusal.json()["error"] == "invalid_grant" {
        return Some(Finding::pass("invalid_grant"));
    }
    let message = format!(
        "a spent refresh token draws {}; only invalid_grant tells a client to sign in again",
        describe::outcome(refusal)
    );
    Some(Finding::warn(Party::AuthServer, message).at(refusal).excused())
}
