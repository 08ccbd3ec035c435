//! How the server behaves at the edges of the transport.

use super::Presence;
use super::{Check, Finding, Rule, SESSIONS, attribution, rfc, spec};
use crate::base::text::{self, count};
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::mcp::{LEGACY, UNKNOWN_VERSION};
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
    rule: Rule::Server(|_, record| on(record, &record.session.unknown_version, "the session is HTTP+SSE", negotiation)),
};

pub const STALE_SESSION: Check = Check {
    id: "transport.stale-session",
    stage: Some(Stage::Transport),
    holds: "an unknown session id is answered with 404",
    fix: "answer an unknown Mcp-Session-Id with 404: only then do clients start a new session after a restart",
    reference: SESSIONS,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| {
        on(record, &record.session.stale_session, "the server has no sessions", stale_session)
    }),
};

pub const AFFINITY: Check = Check {
    id: "transport.fresh-connections",
    stage: Some(Stage::Transport),
    holds: "a session works over fresh connections",
    fix: super::edge::AFFINITY_FIX,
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
    rule: Rule::Server(|policy, record| {
        on(record, &record.session.anonymous_get, "the endpoint asks for no sign-in", |answer| {
            anonymous_get(policy, answer)
        })
    }),
};

pub const BURST: Check = Check {
    id: "transport.burst",
    stage: Some(Stage::Transport),
    holds: "under --burst, a limit is a 429 with Retry-After, and the session survives it",
    fix: "answer excess requests with 429 and Retry-After, and keep the session",
    reference: rfc!("6585#section-4"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| on(record, &record.session.burst, "not asked for (--burst)", burst)),
};

pub const CHECKS: &[Check] = &[
    NEGOTIATION,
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
pub(super) fn on<T>(
    record: &Record,
    probe: &Option<T>,
    otherwise: &str,
    judge: impl FnOnce(&T) -> Finding,
) -> Vec<Finding> {
    vec![probe.as_ref().map_or_else(
        || Finding::skip(if record.session.ran { otherwise } else { "blocked: no client has a working session" }),
        judge,
    )]
}

fn negotiation(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    let warn = |message: String| Finding::warn(Party::Server, message).at(exchange);
    match (reply.result().map(|result| result["protocolVersion"].as_str()), reply.error_code()) {
        (Some(Some(version)), _) if LEGACY.contains(&version) || version == crate::model::mcp::MODERN => {
            Finding::pass(format!("offers {version}"))
        }
        (Some(_), _) => {
            warn(format!("the server agrees to the protocol version {UNKNOWN_VERSION}, which does not exist"))
        }
        _ if exchange.is_transient() || exchange.status_in(&[401, 403]) => Finding::inconclusive(exchange),
        (_, Some(code)) if exchange.status() < Some(500) => Finding::pass(format!("refuses it with {code}")),
        _ => warn(format!("an unknown protocol version draws no JSON-RPC answer: {}", describe::exchange(exchange))),
    }
}

fn stale_session(reply: &Reply) -> Finding {
    match reply.exchange.status() {
        Some(404) => Finding::pass("404"),
        _ if reply.exchange.is_transient() => Finding::inconclusive(&reply.exchange),
        _ if reply.result().is_some() => Finding::skip("the server does not depend on its session ids"),
        _ => Finding::warn(
            Party::Server,
            format!("an unknown session draws {}, not 404", describe::outcome(&reply.exchange)),
        )
        .at(&reply.exchange),
    }
}

fn affinity(record: &Record) -> Finding {
    if record.journeys.iter().any(|journey| journey.controls.shows_replicas()) {
        return Finding::skip("blocked by session.affinity");
    }
    let answers = &record.session.fresh_connections;
    let made_up = record.session.stale_session.as_ref().map(|reply| &*reply.exchange);
    let (known, all) = (signatures::session_counts(answers, made_up).0, answers.len());
    // A server with room for one session has lost this one to a later client, not to a replica.
    let displaced = record.journeys.iter().any(|journey| journey.failed_only_concurrently.is_some());
    let lost = answers.iter().find(|answer| signatures::lost_session(answer, made_up));
    if let Some(lost) = lost.filter(|_| known > 0 && !displaced) {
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

fn anonymous_get(policy: &Policy, answer: &crate::model::exchange::ExchangeRef) -> Finding {
    let readers = policy
        .library
        .all()
        .iter()
        .filter(|profile| profile.behaviour.discovery.challenge_from == ChallengeFrom::Get)
        .map(|profile| &profile.name);
    match answer.json() {
        _ if answer.is_transient() => Finding::inconclusive(answer).excused(),
        banner if answer.succeeded() && banner.is_object() && banner.get("resource").is_none() => {
            Finding::warn(Party::Server, format!("a GET without a token gets 200 and JSON, which a client that starts with GET ({}) may read as resource metadata", text::list(readers))).at(answer)
        }
        _ => Finding::pass(answer.status().unwrap_or_default().to_string()),
    }
}

fn burst(burst: &Burst) -> Finding {
    let (limited, others): (Vec<&Reply>, Vec<&Reply>) =
        burst.replies.iter().filter(|reply| reply.result().is_none()).partition(|reply| reply.exchange.is_rate_limit());
    let tally = format!("{} of {} requests", limited.len(), burst.replies.len());
    match (&burst.afterwards, others.first(), limited.iter().find(|reply| reply.exchange.retry_after().is_none())) {
        (_, Some(cut), _) if cut.exchange.cut_short() => Finding::inconclusive(&cut.exchange),
        // A refusal for load that we caused says nothing about the session.
        (Some(after), ..) if after.result().is_none() && !after.exchange.is_transient() => Finding::fail(
            attribution::sender(&after.exchange),
            format!("the session did not survive the burst (429 for {tally}): {}", describe::exchange(&after.exchange)),
        )
        .at(&after.exchange),
        (_, Some(odd), _) => Finding::warn(
            attribution::sender(&odd.exchange),
            format!(
                "{} were refused other than by 429: {}",
                count(others.len(), "request"),
                describe::exchange(&odd.exchange)
            ),
        )
        .at(&odd.exchange),
        (.., Some(bare)) => {
            Finding::warn(attribution::sender(&bare.exchange), format!("429 for {tally}, without a usable Retry-After"))
                .at(&bare.exchange)
        }
        (None, ..) => Finding::untested(format!("429 for {tally}, with a Retry-After too long to wait out")),
        (Some(after), ..) if after.result().is_none() => {
            Finding::warn(Party::ServerOrProxy, "the limit still holds after its Retry-After").at(&after.exchange)
        }
        _ if limited.is_empty() => {
            Finding::untested(format!("no limit was met by {}", count(burst.replies.len(), "request"))).excused()
        }
        _ => Finding::pass(format!("429 for {tally}, and the session lives on")),
    }
}

fn expiry(record: &Record) -> Finding {
    let Some((host, first)) = record
        .certificates
        .iter()
        .filter(|(_, certificate)| certificate.trusted)
        .min_by_key(|(_, certificate)| certificate.expires)
    else {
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
