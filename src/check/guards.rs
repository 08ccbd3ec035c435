//! Whether the MCP server keeps out those whom it should.

use super::Presence;
use super::transport::on;
use super::{AUTHORIZATION, Check, Finding, HTTP, Rule, Verdict, rfc};
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::mcp::{INTERNAL_ERROR, SESSION_HEADER};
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
    rule: Rule::Server(|_, record| on(record, &garbage(record), NO_SIGN_IN, |replies| garbage_token(replies))),
};

pub const BAD_TOKEN_STATUS: Check = Check {
    id: "guards.bad-token-status",
    stage: Some(Stage::Guards),
    holds: "a bad token is answered with 401",
    fix: "answer an invalid or expired token with 401 and a challenge: only then do clients refresh it",
    reference: rfc!("6750#section-3.1"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| on(record, &garbage(record), NO_SIGN_IN, |replies| bad_token_status(replies))),
};

pub const EVERY_REQUEST: Check = Check {
    id: "guards.every-request",
    stage: Some(Stage::Guards),
    holds: "an answer that needed a token is not given without one, by a cache or by the session alone",
    fix: "check the token on every request: a session id is not a credential",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| {
        on(record, &record.session.listing_without_token, "tools/list needs no token", |listing| {
            every_request(listing, record.session.call_without_token.as_ref())
        })
    }),
};

pub const ORIGIN: Check = Check {
    id: "guards.origin",
    stage: Some(Stage::Guards),
    holds: "a request from a foreign web origin is refused",
    fix: "answer an unknown Origin with 403, and allow those of web clients that you serve",
    reference: HTTP,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| on(record, &record.session.foreign_origin, "not probed", origin)),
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
        rule: Rule::Server(|_, record| on(record, &record.session.listing, "no tools were listed", cache_headers)),
    },
];

fn garbage(record: &Record) -> Option<&[Reply]> {
    Some(record.session.garbage_tokens.as_slice()).filter(|replies| !replies.is_empty())
}

/// Whether the server turned away a request that it serves with the real token. A crash, a bot check, a lost session
/// and an answer that cannot be read are no refusals: none shows that the token was looked at.
fn is_refused(reply: &Reply) -> bool {
    let exchange = &reply.exchange;
    if exchange.is_transient() || exchange.bot_check().is_some() {
        return false;
    }
    if exchange.status_in(&[401, 403]) || challenge::read(exchange).bearer {
        return true;
    }
    let says_no = reply.is_tool_error() || exchange.status_in(&[400]) || reply.error_code().is_some();
    let crashed = exchange.status() >= Some(500) || reply.error_code() == Some(INTERNAL_ERROR);
    let has_session = exchange.request.headers.get(SESSION_HEADER).is_some();
    says_no && !crashed && !(has_session && (exchange.status_in(&[400, 404]) && !exchange.json()["error"].is_string()))
}

fn garbage_token(replies: &[Reply]) -> Finding {
    let Some(reply) = replies.iter().find(|reply| reply.is_served()) else {
        if let Some(unanswered) = replies.iter().find(|reply| reply.exchange.is_transient()) {
            return Finding::unanswered(&unanswered.exchange);
        }
        // Inside a session, a server may rightly say that this user has no such session.
        let is_kept_out = |reply: &Reply| {
            is_refused(reply) || (replies.len() > 1 && reply.exchange.request.headers.get(SESSION_HEADER).is_some())
        };
        return match replies.iter().find(|reply| !is_kept_out(reply)) {
            Some(unclear) => Finding::no_verdict(&unclear.exchange),
            None => Finding::pass("refused"),
        };
    };
    let (exchange, headers) = (&reply.exchange, &reply.exchange.request.headers);
    let what = match headers.get(SESSION_HEADER) {
        _ if headers.get("authorization").is_some_and(|token| token.contains('.')) => "a token with a wrong signature",
        Some(_) => "inside a session, a made-up token",
        None => "a made-up token",
    };
    match signatures::cache_hit(exchange) {
        Some(hit) => Finding::fail(Party::Proxy, format!("a cache ({hit}) answers {what}"))
            .fix("keep the endpoint out of the cache"),
        None => Finding::fail(
            Party::Server,
            format!("{what} is accepted, though the same request without a token is refused"),
        ),
    }
    .at(exchange)
}

fn bad_token_status(replies: &[Reply]) -> Finding {
    // Inside a session, a server may rightly say that this is not the session's user.
    match replies.iter().find(|reply| {
        !reply.exchange.status_in(&[401])
            && (reply.exchange.request.headers.get(SESSION_HEADER).is_none() || replies.len() == 1)
    }) {
        None => Finding::pass("401"),
        Some(reply) if reply.result().is_some() => Finding::skip("blocked by guards.garbage-token"),
        Some(reply) if reply.exchange.is_transient() || reply.exchange.bot_check().is_some() => {
            Finding::skip("blocked by guards.garbage-token")
        }
        Some(reply) => {
            Finding::warn(Party::Server, format!("a bad token draws {}, not 401", describe::outcome(&reply.exchange)))
                .at(&reply.exchange)
        }
    }
}

fn every_request(listing: &Reply, call: Option<&Reply>) -> Finding {
    let finding = listing_without_token(listing);
    match call.filter(|_| finding.verdict != Verdict::Fail) {
        Some(call) if call.is_served() => {
            Finding::fail(Party::ServerOrProxy, "the handshake needs a token, but a tool can be called without one")
                .at(&call.exchange)
        }
        Some(call) if call.exchange.is_transient() => Finding::unanswered(&call.exchange),
        Some(call) if !is_refused(call) && finding.verdict == Verdict::Pass => Finding::no_verdict(&call.exchange),
        _ => finding,
    }
}

fn listing_without_token(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    // A cache replays the body whole, with the id of the request that filled it.
    let replayed = reply.result().is_none() && exchange.succeeded() && exchange.text().contains("\"tools\"");
    let by_cache = |sign: String| {
        Finding::fail(
            Party::Proxy,
            format!("a cache ({sign}) serves an authenticated tools/list to a request without a token"),
        )
        .fix("keep the endpoint out of the cache, and send Cache-Control: no-store")
    };
    match signatures::cache_hit(exchange) {
        _ if is_refused(reply) => return Finding::pass("refused without the token"),
        _ if reply.result().is_none() && !replayed => return Finding::no_verdict(exchange),
        Some(hit) => by_cache(hit),
        None if replayed => by_cache("the answer has another request's id".to_owned()),
        None if exchange.request.headers.get(SESSION_HEADER).is_some() => Finding::fail(
            Party::ServerOrProxy,
            "once a session is open, tools/list is served without a token: by the session id alone, or from a cache",
        ),
        None => Finding::warn(
            Party::ServerOrProxy,
            "the handshake needs a token, but tools/list is served without one: by design, or from a cache",
        ),
    }
    .at(exchange)
}

fn origin(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    match exchange.status() {
        _ if exchange.is_transient() => Finding::unanswered(exchange),
        Some(200..300) => Finding::warn(Party::Server, "a request with a foreign Origin header is served").at(exchange),
        Some(403) if exchange.bot_check().is_none() => Finding::pass("refused"),
        Some(400) if !signatures::hints_at_lost_session(exchange) => Finding::pass("refused"),
        _ => Finding::no_verdict(exchange),
    }
}

fn cache_headers(listing: &crate::model::exchange::ExchangeRef) -> Finding {
    let directive = |header: &str, wanted: &[&str]| {
        let values = listing.headers().filter(|(name, _)| *name == header).flat_map(|(_, value)| value.split(','));
        let mut names = values.map(|value| value.split('=').next().unwrap_or_default().trim().to_ascii_lowercase());
        names.find(|name| wanted.contains(&name.as_str()))
    };
    if listing.request.headers.get("authorization").is_none() {
        return Finding::skip("tools/list needs no token");
    }
    let Some(sign) = signatures::cache_in_path(listing) else { return Finding::skip("no cache shows in the path") };
    let keeps_out = directive("cache-control", &["no-store", "private", "no-cache"]);
    if keeps_out.or_else(|| directive("vary", &["authorization", "*"])).is_some() {
        return Finding::pass("the answer is marked as not for sharing");
    }
    // Without one of these, a shared cache must not store an answer to a request with Authorization.
    match directive("cache-control", &["public", "s-maxage", "must-revalidate"]) {
        Some(permit) => {
            let message =
                format!("a cache is in the path ({sign}), and Cache-Control: {permit} lets it share tools/list");
            Finding::warn(Party::Server, message).at(listing)
        }
        None => Finding::pass("nothing allows the cache to store the answer"),
    }
}
