//! Whether the MCP server keeps out those whom it should.

use super::Verdict;
use super::transport::on;
use super::{AUTHORIZATION, Check, Finding, HTTP, Rule, rfc};
use crate::mcp::{Reply, SESSION_HEADER};
use crate::record::Record;
use crate::stage::{Party, Stage};
use crate::{describe, edge};

const NO_SIGN_IN: &str = "the server asks for no token";

pub const GARBAGE_TOKEN: Check = Check {
    id: "guards.garbage-token",
    stage: Some(Stage::Guards),
    holds: "a request that needs a token is refused with a made-up one",
    fix: "verify every token: its signature or its record, its audience and its expiry",
    reference: AUTHORIZATION,
    rule: Rule::Server(|_, record| on(record, &garbage(record), NO_SIGN_IN, |replies| garbage_token(record, replies))),
};

pub const BAD_TOKEN_STATUS: Check = Check {
    id: "guards.bad-token-status",
    stage: Some(Stage::Guards),
    holds: "a bad token is answered with 401",
    fix: "answer an invalid or expired token with 401 and a challenge: only then do clients refresh it",
    reference: rfc!("6750#section-3.1"),
    rule: Rule::Server(|_, record| on(record, &garbage(record), NO_SIGN_IN, |replies| bad_token_status(replies))),
};

pub const EVERY_REQUEST: Check = Check {
    id: "guards.every-request",
    stage: Some(Stage::Guards),
    holds: "an answer that needed a token is not given without one, by a cache or by the session alone",
    fix: "check the token on every request: a session id is not a credential",
    reference: AUTHORIZATION,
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
        holds: "where a cache is in the path, an authenticated tools/list tells it to keep out",
        fix: "send Cache-Control: no-store and Vary: Authorization",
        reference: rfc!("9111#section-3.5"),
        rule: Rule::Server(|_, record| on(record, &record.session.listing, "no tools were listed", cache_headers)),
    },
];

fn garbage(record: &Record) -> Option<&[Reply]> {
    Some(record.session.garbage_tokens.as_slice()).filter(|replies| !replies.is_empty())
}

fn garbage_token(record: &Record, replies: &[Reply]) -> Finding {
    let open_anyway = |reply: &Reply| {
        reply.exchange.request.rpc_method().as_deref() == Some("tools/list")
            && record.session.listing_without_token.as_ref().is_some_and(|bare| bare.result().is_some())
    };
    let Some(reply) = replies.iter().find(|reply| is_served(reply) && !open_anyway(reply)) else {
        return match replies.iter().find(|reply| reply.exchange.is_transient()) {
            Some(unanswered) => Finding::inconclusive(&unanswered.exchange),
            None if replies.iter().all(is_served) => Finding::skip("the same request needs no token at all"),
            None => Finding::pass("refused"),
        };
    };
    let (exchange, headers) = (&reply.exchange, &reply.exchange.request.headers);
    let what = match headers.get(SESSION_HEADER) {
        _ if headers.get("authorization").is_some_and(|token| token.contains('.')) => "a token with a wrong signature",
        Some(_) => "inside a session, a made-up token",
        None => "a made-up token",
    };
    match edge::cache_hit(exchange) {
        Some(hit) => Finding::fail(Party::Proxy, format!("a cache ({hit}) answers {what}"))
            .fix("keep the endpoint out of the cache"),
        None => Finding::fail(
            Party::Server,
            format!("{what} is accepted, though the same request without a token is refused"),
        ),
    }
    .at(exchange)
}

fn is_served(reply: &Reply) -> bool {
    reply.result().is_some() && !reply.is_tool_error()
}

fn bad_token_status(replies: &[Reply]) -> Finding {
    // Inside a session, a server may rightly say that this is not the session's user.
    match replies.iter().find(|reply| {
        !reply.exchange.status_in(&[401])
            && (reply.exchange.request.headers.get(SESSION_HEADER).is_none() || replies.len() == 1)
    }) {
        None => Finding::pass("401"),
        Some(reply) if reply.result().is_some() => Finding::skip("blocked by guards.garbage-token"),
        Some(reply) if reply.exchange.is_transient() => Finding::inconclusive(&reply.exchange),
        Some(reply) => {
            Finding::warn(Party::Server, format!("a bad token draws {}, not 401", describe::outcome(&reply.exchange)))
                .at(&reply.exchange)
        }
    }
}

fn every_request(listing: &Reply, call: Option<&Reply>) -> Finding {
    let finding = listing_without_token(listing);
    match call.filter(|call| is_served(call) && finding.verdict != Verdict::Fail) {
        Some(call) => {
            Finding::fail(Party::ServerOrProxy, "the handshake needs a token, but a tool can be called without one")
                .at(&call.exchange)
        }
        None => finding,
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
    match edge::cache_hit(exchange) {
        _ if exchange.status_in(&[400, 401, 403]) || (exchange.succeeded() && reply.error_code().is_some()) => {
            return Finding::pass("refused without the token");
        }
        _ if reply.result().is_none() && !replayed => return Finding::inconclusive(exchange),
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
    match reply.exchange.status() {
        Some(200..300) => {
            Finding::warn(Party::Server, "a request with a foreign Origin header is served").at(&reply.exchange)
        }
        Some(400 | 403) if !edge::lost_session(&reply.exchange) => Finding::pass("refused"),
        _ => Finding::inconclusive(&reply.exchange),
    }
}

fn cache_headers(listing: &crate::wire::Shared) -> Finding {
    let has = |header: &str, words: &[&str]| {
        listing
            .headers()
            .any(|(name, value)| name == header && words.iter().any(|word| value.to_ascii_lowercase().contains(word)))
    };
    match edge::cache_in_path(listing) {
        _ if listing.request.headers.get("authorization").is_none() => Finding::skip("tools/list needs no token"),
        None => Finding::skip("no cache shows in the path"),
        Some(_)
            if has("cache-control", &["no-store", "private", "no-cache"]) || has("vary", &["authorization", "*"]) =>
        {
            Finding::pass("the answer is marked as not for sharing")
        }
        Some(sign) => Finding::warn(
            Party::Server,
            format!("a cache is in the path ({sign}), and neither Cache-Control nor Vary keeps tools/list out of it"),
        )
        .at(listing),
    }
}
