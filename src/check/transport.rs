//! How the server behaves at the edges of the transport.

use super::{Check, Finding, Presence, Rule, SESSIONS, attribution, rfc, session, spec};
use crate::base::text::{self, count};
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::mcp::{LEGACY, METHOD_NOT_FOUND, MODERN, UNKNOWN_VERSION};
use crate::model::policy::Policy;
use crate::model::profile::behaviour::ChallengeFrom;
use crate::model::record::{Burst, Record};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};

const NEAR_EXPIRY_DAYS: i64 = 14;
const DAY_SECONDS: i64 = 86_400;

pub const NEGOTIATION: Check = Check {
    id: "transport.version-negotiation",
    stage: Some(Stage::Transport),
    holds: "an unknown protocol version is answered with one that the server has",
    fix: "answer an unknown version with one that you support; never echo it",
    reference: spec!("2025-11-25/basic/lifecycle#version-negotiation"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| {
        judge_probe(record, &record.session.unknown_version, "the session is HTTP+SSE", negotiation)
    }),
};

pub const SECOND_CLIENT: Check = Check {
    id: "transport.second-client",
    stage: Some(Stage::Transport),
    holds: "a server that has answered one initialize answers another",
    fix: "create a transport and a server object for each session, instead of sharing one; or run stateless",
    reference: SESSIONS,
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| record.session.second_handshake.iter().map(second_client).collect()),
};

pub const STALE_SESSION: Check = Check {
    id: "transport.stale-session",
    stage: Some(Stage::Transport),
    holds: "an unknown session id is answered with 404",
    fix: "answer an unknown Mcp-Session-Id with 404: only then do clients start a new session after a restart",
    reference: SESSIONS,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| {
        judge_probe(record, &record.session.stale_session, "the server has no sessions", stale_session)
    }),
};

pub const AFFINITY: Check = Check {
    id: "transport.fresh-connections",
    stage: Some(Stage::Transport),
    holds: "a session works over fresh connections",
    fix: session::AFFINITY_FIX,
    reference: SESSIONS,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![affinity(record)]),
};

pub const ANONYMOUS_GET: Check = Check {
    id: "transport.anonymous-get",
    stage: Some(Stage::Transport),
    holds: "a GET without a token is not answered with a JSON banner",
    fix: "answer GET on the endpoint with the same 401 as POST",
    reference: "https://github.com/relaticle/relaticle/pull/451",
    presence: Presence::Always,
    rule: Rule::Server(anonymous_get),
};

pub const BURST: Check = Check {
    id: "transport.burst",
    stage: Some(Stage::Transport),
    holds: "under --burst, a limit is a 429 with Retry-After, and the session survives it",
    fix: "answer excess requests with 429 and Retry-After, and keep the session",
    reference: rfc!("6585#section-4"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| judge_probe(record, &record.session.burst, "not asked for (--burst)", burst)),
};

pub const CHECKS: &[Check] = &[
    NEGOTIATION,
    SECOND_CLIENT,
    STALE_SESSION,
    AFFINITY,
    ANONYMOUS_GET,
    BURST,
    Check {
        id: "tls.expiry",
        stage: Some(Stage::Transport),
        holds: "each certificate has at least 14 days left",
        fix: "renew the certificate, and check why it was not renewed by itself",
        reference: rfc!("5280#section-4.1.2.5"),
        presence: Presence::Always,
        rule: Rule::Server(|_, record| vec![expiry(record)]),
    },
];

/// Judges a probe of the working session, or says why there was none.
pub(super) fn judge_probe<T>(
    record: &Record,
    probe: &Option<T>,
    otherwise: &str,
    judge: impl FnOnce(&T) -> Finding,
) -> Vec<Finding> {
    match probe {
        Some(probe) => vec![judge(probe)],
        None => vec![not_probed(record, otherwise)],
    }
}

/// The skip for a probe that was not sent. `reason` applies if there was a session to send it in.
pub(super) fn not_probed(record: &Record, reason: &str) -> Finding {
    Finding::skip(if record.session.ran { reason } else { "blocked: no client has a working session" })
}

fn negotiation(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if let Some(result) = reply.result() {
        if let Some(version) = result["protocolVersion"].as_str()
            && (LEGACY.contains(&version) || version == MODERN)
        {
            return Finding::pass(format!("offers {version}"));
        }
        let message = format!("the server agrees to the protocol version {UNKNOWN_VERSION}, which does not exist");
        return Finding::warn(Party::Server, message).at(exchange);
    }
    if exchange.is_transient() || exchange.status_in(&[401, 403]) {
        return Finding::inconclusive(exchange);
    }
    if let Some(code) = reply.error_code()
        && exchange.status() < Some(500)
    {
        return Finding::pass(format!("refuses it with {code}"));
    }
    let message = format!("an unknown protocol version draws no JSON-RPC answer: {}", describe::exchange(exchange));
    Finding::warn(Party::Server, message).at(exchange)
}

/// A server may be meant for one user at a time, so this only warns.
fn second_client(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if reply.result().is_some() {
        return Finding::pass("answered");
    }
    if exchange.is_transient() || exchange.status_in(&[401, 403]) {
        return Finding::inconclusive(exchange).excused();
    }
    let message = format!(
        "the initialize that has worked is refused when it comes again, so only the first client gets in: {}",
        reply.complaint().unwrap_or_default()
    );
    Finding::warn(Party::Server, message).at(exchange).excused()
}

fn stale_session(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if exchange.status_in(&[404]) {
        Finding::pass("404")
    } else if exchange.is_transient() {
        Finding::inconclusive(exchange)
    } else if reply.result().is_some() || (exchange.succeeded() && reply.error_code() == Some(METHOD_NOT_FOUND)) {
        Finding::skip("the server does not depend on its session ids")
    } else {
        let message = format!("an unknown session draws {}, not 404", describe::outcome(exchange));
        Finding::warn(Party::Server, message).at(exchange)
    }
}

fn affinity(record: &Record) -> Finding {
    if record.journeys.iter().any(|journey| journey.controls.shows_replicas()) {
        return Finding::skip("blocked by session.affinity");
    }
    let answers = &record.session.fresh_connections;
    let made_up = record.session.stale_session.as_ref().map(|reply| &*reply.exchange);
    let (known, _) = signatures::session_counts(answers, made_up);
    let all = answers.len();
    // A server with room for one session has lost this one to a later client, not to a replica.
    let displaced = record.journeys.iter().any(|journey| journey.failed_only_concurrently.is_some());
    let lost = answers.iter().find(|answer| signatures::lost_session(answer, made_up));
    if let Some(lost) = lost
        && known > 0
        && !displaced
    {
        let message = format!(
            "the session is known on only {known} of {all} fresh connections: replicas without session affinity"
        );
        return Finding::fail(Party::ServerOrProxy, message).at(lost);
    }
    match lost.or(answers.iter().find(|answer| !answer.succeeded() || answer.is_transient())) {
        Some(unclear) => Finding::inconclusive(unclear),
        None if all == 0 => Finding::skip("there is no working session with an id"),
        None => Finding::pass(format!("known on {}", count(all, "fresh connection"))),
    }
}

fn anonymous_get(policy: &Policy, record: &Record) -> Vec<Finding> {
    judge_probe(record, &record.session.anonymous_get, "the endpoint asks for no sign-in", |answer| {
        json_banner(policy, answer)
    })
}

fn json_banner(policy: &Policy, answer: &ExchangeRef) -> Finding {
    if answer.is_transient() {
        return Finding::inconclusive(answer).excused();
    }
    let body = answer.json();
    let is_a_banner = answer.succeeded() && body.is_object() && body.get("resource").is_none();
    if !is_a_banner {
        return Finding::pass(answer.status().unwrap_or_default().to_string());
    }
    let profiles = policy.library.all().iter();
    let readers = profiles.filter(|profile| profile.behaviour.discovery.challenge_from == ChallengeFrom::Get);
    let message = format!(
        "a GET without a token gets 200 and JSON, which a client that starts with GET ({}) may read as resource \
         metadata",
        text::list(readers.map(|profile| &profile.name))
    );
    Finding::warn(Party::Server, message).at(answer)
}

fn burst(burst: &Burst) -> Finding {
    let (limited, others): (Vec<&Reply>, Vec<&Reply>) =
        burst.replies.iter().filter(|reply| reply.result().is_none()).partition(|reply| reply.exchange.is_rate_limit());
    let tally = format!("{} of {} requests", limited.len(), burst.replies.len());
    if let Some(other) = others.first()
        && other.exchange.cut_short()
    {
        return Finding::inconclusive(&other.exchange);
    }
    // A refusal for load that we caused says nothing about the session.
    if let Some(after) = &burst.afterwards
        && after.result().is_none()
        && !after.exchange.is_transient()
    {
        let exchange = &after.exchange;
        let message =
            format!("the session did not survive the burst (429 for {tally}): {}", describe::exchange(exchange));
        return Finding::fail(attribution::sender(exchange), message).at(exchange);
    }
    if let Some(other) = others.first() {
        let exchange = &other.exchange;
        let refused = count(others.len(), "request");
        let message = format!("{refused} were refused other than by 429: {}", describe::exchange(exchange));
        return Finding::warn(attribution::sender(exchange), message).at(exchange);
    }
    if let Some(bare) = limited.iter().find(|reply| reply.exchange.retry_after().is_none()) {
        let message = format!("429 for {tally}, without a usable Retry-After");
        return Finding::warn(attribution::sender(&bare.exchange), message).at(&bare.exchange);
    }
    let Some(after) = &burst.afterwards else {
        return Finding::untested(format!("429 for {tally}, with a Retry-After too long to wait out"));
    };
    if after.result().is_none() {
        return Finding::warn(Party::ServerOrProxy, "the limit still holds after its Retry-After").at(&after.exchange);
    }
    if limited.is_empty() {
        return Finding::untested(format!("no limit was met by {}", count(burst.replies.len(), "request"))).excused();
    }
    Finding::pass(format!("429 for {tally}, and the session lives on"))
}

fn expiry(record: &Record) -> Finding {
    let trusted = record.certificates.iter().filter(|(_, certificate)| certificate.trusted);
    let Some((host, first)) = trusted.min_by_key(|(_, certificate)| certificate.expires) else {
        return Finding::skip("no TLS connection was made");
    };
    let days = (first.expires.as_second() - record.now.as_second()) / DAY_SECONDS;
    let message = format!(
        "the certificate of {host} expires in {}, on {}",
        count(days.max(0) as usize, "day"),
        first.expires.strftime("%F")
    );
    if days < NEAR_EXPIRY_DAYS { Finding::warn(Party::Tls, message) } else { Finding::pass(message) }
}
