//! What a CDN, a gateway or a load balancer does to a client.

use super::Presence;
use super::attribution::{addressee, sender};
use super::{AUTHORIZATION, Check, Finding, HTTP, Rule, SESSIONS, rfc};
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Kind};
use crate::model::mcp::SESSION_HEADER;
use crate::model::record::{Cause, Difference, Journey, Stop};
use crate::model::stage::{Party, Stage};

pub const AFFINITY_FIX: &str =
    "route by Mcp-Session-Id (sticky sessions), share sessions between the replicas, or run stateless";

pub const BLOCKED: Check = Check {
    id: "edge.blocked",
    stage: None,
    holds: "no firewall, bot rule or list of web origins turns the client away",
    fix: "exempt the MCP, OAuth and /.well-known/ paths from the firewall's rules",
    reference: rfc!("9110#section-15.5.4"),
    presence: Presence::InPlaceOfStage,
    rule: Rule::Cause(blocked),
};

pub const CHECKS: &[Check] = &[
    BLOCKED,
    Check {
        id: "edge.bot-check",
        stage: None,
        holds: "no bot challenge stands before the server",
        fix: "exempt the MCP, OAuth and /.well-known/ paths from the CDN's bot challenge: no client can solve one",
        reference: rfc!("9110#section-15.5.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| {
            signatures::bot_check(answer(stop)?)
                .map(|mark| Finding::fail(Party::Proxy, format!("a bot challenge answered ({mark}): {}", stop.detail)))
        }),
    },
    Check {
        id: "edge.gateway",
        stage: None,
        holds: "the gateway reaches the server behind it",
        fix: "check that the upstream server is running, and that the gateway points at its address and waits long enough",
        reference: rfc!("9110#section-15.6.3"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, stop| {
            let exchange = answer(stop).filter(|exchange| {
                exchange.is_gateway_error() && exchange.rpc_error().is_none() && journey.controls.culprit().is_none()
            })?;
            let party = Some(sender(exchange)).filter(|party| *party != Party::Server).unwrap_or(Party::ServerOrProxy);
            Some(Finding::fail(party, &stop.detail))
        }),
    },
    Check {
        id: "edge.host-header",
        stage: None,
        holds: "the server accepts its public Host header",
        fix: "add the public host name to the server's allowed hosts (its DNS-rebinding guard)",
        reference: rfc!("9110#section-15.5.20"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, stop| {
            let exchange = answer(stop)?;
            // A host that has had its handshake is not refused.
            let is_refused = journey.handshake.is_none() && signatures::refuses_the_host(exchange);
            (journey.controls.accepted_host.is_some() || is_refused)
                .then(|| Finding::fail(addressee(exchange), format!("the Host header is refused: {}", stop.detail)))
        }),
    },
    Check {
        id: "edge.stale-metadata",
        stage: None,
        holds: "no cache serves outdated metadata",
        fix: "purge /.well-known/ from the CDN, and send Cache-Control with a short max-age",
        reference: rfc!("9111#section-4.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, stop| {
            let (cached, fresh) = (stop.exchange.as_ref()?, journey.controls.uncached.as_ref()?);
            let hit = signatures::cache_hit(cached)
                .filter(|_| fresh.succeeded() && fresh.json().is_object() && fresh.json() != cached.json())?;
            Some(Finding::fail(
                Party::Proxy,
                format!("a cache serves stale metadata ({hit}), and the origin has another version: {}", stop.detail),
            ))
        }),
    },
    Check {
        id: "edge.authorization-dropped",
        stage: None,
        holds: "the Authorization header reaches the server",
        fix: "have the proxy pass the Authorization header on; if it does, check the token's audience and issuer in the server",
        reference: AUTHORIZATION,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(authorization_dropped),
    },
    Check {
        id: "edge.header-dropped",
        stage: None,
        holds: "the Mcp-Method, Mcp-Name and Mcp-Param headers reach the server",
        fix: "have the proxy pass on every header that begins with Mcp-",
        reference: HTTP,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| {
            let was_sent = answer(stop)?.request.headers.get("mcp-method").is_some();
            (was_sent && stop.is(Cause::RpcError(crate::model::mcp::HEADER_MISMATCH))).then(|| {
                Finding::fail(
                    Party::ServerOrProxy,
                    format!("the server misses a header that was sent: {}", stop.detail),
                )
            })
        }),
    },
    Check {
        id: "edge.basic-auth",
        stage: None,
        holds: "no password prompt stands before the server",
        fix: "exempt the MCP, OAuth and /.well-known/ paths from Basic authentication; to test behind it, put user:password@ in the URL",
        reference: rfc!("7617#section-2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, stop| {
            let challenge = journey
                .sign_in
                .challenge
                .as_ref()
                .filter(|challenge| stop.stage == Stage::Discovery && !challenge::read(challenge).bearer)?;
            challenge.header("www-authenticate").filter(|value| value.to_ascii_lowercase().starts_with("basic"))?;
            let party = if signatures::proxy_page(challenge) { Party::Proxy } else { Party::ServerOrProxy };
            Some(
                Finding::fail(
                    party,
                    format!(
                        "the endpoint asks for a password, which no client can give: {}",
                        describe::exchange(challenge)
                    ),
                )
                .at(challenge),
            )
        }),
    },
    Check {
        id: "session.affinity",
        stage: None,
        holds: "every replica knows the session",
        fix: AFFINITY_FIX,
        reference: SESSIONS,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, _| {
            journey.controls.shows_replicas().then(|| {
                Finding::fail(
                    Party::ServerOrProxy,
                    "the session is known on some connections and unknown on others: replicas without session affinity",
                )
            })
        }),
    },
    Check {
        id: "session.kept",
        stage: None,
        holds: "Mcp-Session-Id passes both ways, and the session lasts",
        fix: "have the proxy pass the Mcp-Session-Id header in both directions",
        reference: SESSIONS,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(session_lost),
    },
    Check {
        id: "connect.endpoint",
        stage: None,
        holds: "the URL is an MCP endpoint",
        fix: "give the URL of the MCP endpoint itself, often ending in /mcp; if this is it, check the proxy's route",
        reference: HTTP,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(not_an_endpoint),
    },
];

/// The whole answer at which the client stopped, if its sender is still to be found.
fn answer(stop: &Stop) -> Option<&ExchangeRef> {
    stop.exchange.as_ref().filter(|exchange| stop.needs_attribution() && exchange.error.is_none())
}

fn blocked(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    let Some(culprit) = journey.controls.culprit() else {
        let refused_by_proxy = stop.needs_attribution()
            && exchange.status_in(&[403, 406, 451])
            && signatures::proxy_page(exchange)
            && signatures::bot_check(exchange).is_none();
        return refused_by_proxy.then(|| Finding::fail(Party::Proxy, &stop.detail));
    };
    if let Some(origin) = journey.refused_origin() {
        let party = if signatures::proxy_page(exchange) { Party::Proxy } else { addressee(exchange) };
        let message = format!("the web origin {origin} is not allowed: {}", stop.detail);
        return Some(
            Finding::fail(party, message)
                .decided_by(culprit)
                .fix(format!("add {origin} to the server's allowed origins")),
        );
    }
    // An application answers in JSON; what refuses by User-Agent in any other way stands in front of it.
    let party = match culprit.difference {
        Difference::UserAgent if exchange.rpc_error().is_some() => Party::ServerOrProxy,
        Difference::UserAgent if exchange.request.kind == Kind::OAuth && exchange.json()["error"].is_string() => {
            Party::AuthServer
        }
        Difference::UserAgent => Party::Proxy,
        Difference::Headers if exchange.status_in(&[403]) => sender(exchange),
        _ => return None,
    };
    Some(Finding::fail(party, &stop.detail).decided_by(culprit).fix(culprit.difference.fix()))
}

fn authorization_dropped(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let (valid, controls) = (answer(stop)?, &journey.controls);
    let (garbage, none) = (controls.garbage_token.as_ref()?, controls.no_token.as_ref()?);
    // A token that the user gave may simply be stale, and a new one may be for another audience.
    let token_is_good = journey.sign_in.grant.is_some() && super::oauth::wrong_audience(journey).is_none();
    if controls.same_token.iter().any(|answer| answer.succeeded()) {
        return None;
    }
    let has_arrived = journey.handshake.is_some()
        && journey.sign_in.challenge.as_ref().is_some_and(|challenge| {
            !challenge.request.rpc_method().is_some_and(|method| method.starts_with("tools/"))
        })
        && stop.stage > Stage::Initialize;
    let unexplained =
        controls.culprit().is_none() && !controls.others_passed && controls.repeat_passed != Some(true) && !has_arrived;
    (signatures::alike(valid, garbage) && signatures::alike(valid, none) && token_is_good && unexplained).then(|| {
        Finding::fail(Party::ServerOrProxy, format!("a valid token, a garbage token and no token all get the same answer, as if the Authorization header never arrived: {}", describe::exchange(valid)))
    })
}

fn session_lost(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let (exchange, controls) = (answer(stop)?, &journey.controls);
    let without = controls.no_session.as_ref().filter(|_| controls.culprit().is_none())?;
    let refusal = describe::exchange(exchange);
    let fail = |what: &str| Finding::fail(Party::ServerOrProxy, format!("{what}: {refusal}"));
    if exchange.request.headers.get(SESSION_HEADER).is_none() {
        // If a ping is served without a session, the failed request wanted something else.
        let wants_one = without.status() == exchange.status() && signatures::hints_at_lost_session(without);
        return wants_one
            .then(|| fail("the server wants a session, but no Mcp-Session-Id came with its answer to initialize"));
    }
    let (known, unknown) = controls.session_counts;
    if known > 0 || unknown == 0 {
        return None;
    }
    if signatures::alike(exchange, without) {
        return Some(fail("the session id makes no difference, as if Mcp-Session-Id never arrived"));
    }
    let fix = format!("keep sessions between requests: {AFFINITY_FIX}");
    Some(fail("the server does not know the session that it has just opened").fix(fix))
}

fn not_an_endpoint(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let first_request = matches!(stop.stage, Stage::Connect | Stage::Initialize)
        && journey.handshake.is_none()
        && stop.is(Cause::Answer);
    let exchange = answer(stop).filter(|exchange| first_request && !challenge::read(exchange).bearer)?;
    let is_nowhere = exchange.status_in(&[404, 405, 410]) || (exchange.is_html() && exchange.succeeded());
    if !is_nowhere || journey.controls.culprit().is_some() {
        return None;
    }
    // With HTTP+SSE, the server itself says where to post.
    if journey.followed_endpoint_event {
        let message =
            format!("the endpoint event names a path that takes no messages: {}", describe::exchange(exchange));
        return Some(Finding::fail(Party::ServerOrProxy, message).fix(
            "put the public path in the endpoint event, with any prefix that the proxy strips; or route that path",
        ));
    }
    // Metadata for this very URL, or an answer in JSON-RPC, shows that the URL is right.
    let resource =
        journey.sign_in.discovery.as_ref().and_then(|discovery| discovery.resource_says("resource").as_str());
    let is_vouched_for = resource == Some(exchange.request.url.as_str())
        || exchange.json()["jsonrpc"].is_string()
        || journey.controls.others_passed
        || journey.controls.found_http_sse;
    let message = format!("the URL is not an MCP endpoint: {}", describe::exchange(exchange));
    (!is_vouched_for).then(|| Finding::fail(Party::Config, message))
}
