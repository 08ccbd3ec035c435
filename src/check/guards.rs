//! Whether the MCP server keeps out those whom it should.

use super::transport::{judge_probe, not_probed};
use super::{AUTHORIZATION, Check, Finding, HTTP, Presence, Rule, Verdict, keys, rfc};
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::mcp::{INTERNAL_ERROR, SESSION_HEADER};
use crate::model::policy::Policy;
use crate::model::record::Record;
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};

const NO_SIGN_IN: &str = "the server asks for no token";

pub const GARBAGE_TOKEN: Check = Check {
    id: "guards.garbage-token",
    stage: Some(Stage::Guards),
    holds: "a request that needs a token is refused with a made-up one",
    fix: "verify every token: its signature or its record, its audience and its expiry",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| judge_garbage_replies(record, garbage_token)),
};

pub const BAD_TOKEN_STATUS: Check = Check {
    id: "guards.bad-token-status",
    stage: Some(Stage::Guards),
    holds: "a bad token is answered with 401",
    fix: "answer an invalid or expired token with 401 and a challenge: only then do clients refresh it",
    reference: rfc!("6750#section-3.1"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| judge_garbage_replies(record, bad_token_status)),
};

pub const EVERY_REQUEST: Check = Check {
    id: "guards.every-request",
    stage: Some(Stage::Guards),
    holds: "an answer that needed a token is not given without one, by a cache or by the session alone",
    fix: "check the token on every request: a session id is not a credential",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(every_request),
};

pub const ORIGIN: Check = Check {
    id: "guards.origin",
    stage: Some(Stage::Guards),
    holds: "a request from a foreign web origin is refused",
    fix: "answer an unknown Origin with 403, and allow those of web clients that you serve",
    reference: HTTP,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| judge_probe(record, &record.session.foreign_origin, "not probed", origin)),
};

pub const CHECKS: &[Check] = &[
    GARBAGE_TOKEN,
    BAD_TOKEN_STATUS,
    EVERY_REQUEST,
    ORIGIN,
    Check {
        id: "guards.cache-headers",
        stage: Some(Stage::Guards),
        holds: "an authenticated tools/list does not allow a shared cache to store it",
        fix: "send Cache-Control: no-store and Vary: Authorization",
        reference: rfc!("9111#section-3.5"),
        presence: Presence::Always,
        rule: Rule::Server(|_, record| {
            judge_probe(record, &record.session.listing, "no tools were listed", cache_headers)
        }),
    },
];

/// Judges the replies to made-up tokens, or says why none was sent.
fn judge_garbage_replies(record: &Record, judge: fn(&[Reply]) -> Finding) -> Vec<Finding> {
    let replies = &record.session.garbage_tokens;
    let Some(first) = replies.first() else { return vec![not_probed(record, NO_SIGN_IN)] };
    if is_keyed(&first.exchange) && keys::takes_any(record) {
        return vec![Finding::skip("blocked by guards.key")];
    }
    vec![judge(replies)]
}

pub(super) fn takes_any_token(record: &Record) -> bool {
    record.session.garbage_tokens.iter().any(Reply::is_served)
}

/// Whether the request's credential is a fixed key.
fn is_keyed(exchange: &Exchange) -> bool {
    !exchange.request.key.is_empty()
}

fn is_in_a_session(exchange: &Exchange) -> bool {
    exchange.request.headers.get(SESSION_HEADER).is_some()
}

/// Whether the server turned away a request that it serves with the real token. A crash, a bot check, a lost session
/// and an answer that cannot be read are no refusals: none shows that the token was looked at.
pub(super) fn is_refused(reply: &Reply) -> bool {
    let exchange = &reply.exchange;
    if exchange.is_transient() || exchange.bot_check().is_some() {
        return false;
    }
    if exchange.status_in(&[401, 403]) || challenge::read(exchange).bearer {
        return true;
    }
    let says_no = reply.is_tool_error() || exchange.status_in(&[400]) || reply.error_code().is_some();
    let crashed = exchange.status() >= Some(500) || reply.error_code() == Some(INTERNAL_ERROR);
    let lost_session =
        is_in_a_session(exchange) && exchange.status_in(&[400, 404]) && !exchange.json()["error"].is_string();
    says_no && !crashed && !lost_session
}

fn garbage_token(replies: &[Reply]) -> Finding {
    if let Some(served) = replies.iter().find(|reply| reply.is_served()) {
        return garbage_token_served(&served.exchange).at(&served.exchange);
    }
    if let Some(unanswered) = replies.iter().find(|reply| reply.exchange.is_transient()) {
        return Finding::unanswered(&unanswered.exchange);
    }
    match decisive_replies(replies).find(|reply| !is_refused(reply)) {
        Some(unclear) => Finding::no_verdict(&unclear.exchange),
        None => Finding::pass("refused"),
    }
}

/// Inside a session, a server may rightly say that this user has no such session. So the form of that answer counts
/// only when there is no other.
fn decisive_replies(replies: &[Reply]) -> impl Iterator<Item = &Reply> {
    replies.iter().filter(move |reply| replies.len() == 1 || !is_in_a_session(&reply.exchange))
}

fn garbage_token_served(exchange: &Exchange) -> Finding {
    let is_a_jwt = exchange.request.headers.get("authorization").is_some_and(|token| token.contains('.'));
    let what = if is_a_jwt {
        "a token with a wrong signature"
    } else if is_in_a_session(exchange) {
        "inside a session, a made-up token"
    } else {
        "a made-up token"
    };
    if let Some(hit) = signatures::cache_hit(exchange) {
        return Finding::fail(Party::Proxy, format!("a cache ({hit}) answers {what}"))
            .fix("keep the endpoint out of the cache");
    }
    Finding::fail(Party::Server, format!("{what} is accepted, though the same request without a token is refused"))
}

fn bad_token_status(replies: &[Reply]) -> Finding {
    let Some(reply) = decisive_replies(replies).find(|reply| !reply.exchange.status_in(&[401])) else {
        return Finding::pass("401");
    };
    let exchange = &reply.exchange;
    if is_keyed(exchange) {
        return Finding::skip("no client refreshes a fixed key");
    }
    if reply.result().is_some() || exchange.is_transient() || exchange.bot_check().is_some() {
        return Finding::skip("blocked by guards.garbage-token");
    }
    Finding::warn(Party::Server, format!("a bad token draws {}, not 401", describe::outcome(exchange))).at(exchange)
}

fn every_request(_: &Policy, record: &Record) -> Vec<Finding> {
    let probes = &record.session;
    judge_probe(record, &probes.listing_without_token, "tools/list needs no token", |listing| {
        let finding = without_token(listing, probes.call_without_token.as_ref());
        match &probes.modern_without_token {
            Some(modern) if finding.verdict == Verdict::Pass => only_one_era_guarded(record, modern),
            _ => finding,
        }
    })
}

fn only_one_era_guarded(record: &Record, listing: &Reply) -> Finding {
    let mut strangers = record.journeys.iter().filter(|journey| !journey.has_credential() && !record.has_token_header);
    let finding = if strangers.any(|journey| journey.answered_call().is_some()) {
        Finding::fail(Party::Server, "initialize needs a token, but in 2026-07-28 tools are called without one")
    } else {
        Finding::warn(Party::Server, "initialize needs a token, but in 2026-07-28 tools/list is served without one")
    };
    finding.fix("put the check of the token in front of both protocol eras").at(&listing.exchange)
}

/// The finding on `tools/list` without a token, unless the call without one shows something worse.
fn without_token(listing: &Reply, call: Option<&Reply>) -> Finding {
    let of_listing = listing_without_token(listing);
    let Some(call) = call else { return of_listing };
    if of_listing.verdict == Verdict::Fail {
        return of_listing;
    }
    if call.is_served() {
        let message = "the handshake needs a token, but a tool can be called without one";
        return Finding::fail(Party::ServerOrProxy, message).at(&call.exchange);
    }
    if call.exchange.is_transient() {
        return Finding::unanswered(&call.exchange);
    }
    if of_listing.verdict == Verdict::Pass && !is_refused(call) {
        return Finding::no_verdict(&call.exchange);
    }
    of_listing
}

fn listing_without_token(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if is_refused(reply) {
        return Finding::pass("refused without the token");
    }
    // A cache replays the body whole, with the id of the request that filled it.
    let replayed = reply.result().is_none() && exchange.succeeded() && exchange.text().contains("\"tools\"");
    if reply.result().is_none() && !replayed {
        return Finding::no_verdict(exchange);
    }
    let finding = if let Some(hit) = signatures::cache_hit(exchange) {
        listed_by_a_cache(&hit)
    } else if replayed {
        listed_by_a_cache("the answer has another request's id")
    } else if is_in_a_session(exchange) {
        let message =
            "once a session is open, tools/list is served without a token: by the session id alone, or from a cache";
        Finding::fail(Party::ServerOrProxy, message)
    } else {
        let message = "the handshake needs a token, but tools/list is served without one: by design, or from a cache";
        Finding::warn(Party::ServerOrProxy, message)
    };
    finding.at(exchange)
}

fn listed_by_a_cache(sign: &str) -> Finding {
    let message = format!("a cache ({sign}) serves an authenticated tools/list to a request without a token");
    Finding::fail(Party::Proxy, message).fix("keep the endpoint out of the cache, and send Cache-Control: no-store")
}

fn origin(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if exchange.is_transient() {
        return Finding::unanswered(exchange);
    }
    match exchange.status() {
        Some(200..300) => Finding::warn(Party::Server, "a request with a foreign Origin header is served").at(exchange),
        Some(403) if exchange.bot_check().is_none() => Finding::pass("refused"),
        Some(400) if !signatures::hints_at_lost_session(exchange) => Finding::pass("refused"),
        _ => Finding::no_verdict(exchange),
    }
}

fn cache_headers(listing: &ExchangeRef) -> Finding {
    if !listing.request.has_credential() {
        return Finding::skip("tools/list needs no token");
    }
    let Some(sign) = signatures::cache_in_path(listing) else { return Finding::skip("no cache shows in the path") };
    if find_directive(listing, "cache-control", &["no-store", "private", "no-cache"]).is_some()
        || find_directive(listing, "vary", &["authorization", "*"]).is_some()
    {
        return Finding::pass("the answer is marked as not for sharing");
    }
    // Without one of these, a shared cache must not store an answer to a request with Authorization.
    match find_directive(listing, "cache-control", &["public", "s-maxage", "must-revalidate"]) {
        Some(permit) => {
            let message =
                format!("a cache is in the path ({sign}), and Cache-Control: {permit} lets it share tools/list");
            Finding::warn(Party::Server, message).at(listing)
        }
        None => Finding::pass("nothing allows the cache to store the answer"),
    }
}

/// The first of a header's comma-separated names that is among the `wanted`, in lower case.
fn find_directive(answer: &Exchange, header: &str, wanted: &[&str]) -> Option<String> {
    let values = answer.headers().filter(|(name, _)| *name == header).flat_map(|(_, value)| value.split(','));
    let mut names = values.map(|value| value.split('=').next().unwrap_or_default().trim().to_ascii_lowercase());
    names.find(|name| wanted.contains(&name.as_str()))
}
