//! What a CDN, a gateway or a load balancer does to a client.

use super::attribution::{addressee, or_its_proxy, sender, unattributed_answer};
use super::oauth::token::wrong_audience;
use super::{AUTHORIZATION, Check, Finding, HTTP, Presence, Rule, rfc};
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::exchange::Kind;
use crate::model::mcp::HEADER_MISMATCH;
use crate::model::record::{Cause, Difference, Journey, Stop};
use crate::model::stage::{Party, Stage};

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
        rule: Rule::Cause(bot_check),
    },
    Check {
        id: "edge.gateway",
        stage: None,
        holds: "the gateway reaches the server behind it",
        fix: "check that the upstream server is running, and that the gateway points at its address \
              and waits long enough",
        reference: rfc!("9110#section-15.6.3"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(gateway),
    },
    Check {
        id: "edge.host-header",
        stage: None,
        holds: "the server accepts its public Host header",
        fix: "add the public host name to the server's allowed hosts (its DNS-rebinding guard)",
        reference: rfc!("9110#section-15.5.20"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(host_header),
    },
    Check {
        id: "edge.stale-metadata",
        stage: None,
        holds: "no cache serves outdated metadata",
        fix: "purge /.well-known/ from the CDN, and send Cache-Control with a short max-age",
        reference: rfc!("9111#section-4.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(stale_metadata),
    },
    Check {
        id: "edge.authorization-dropped",
        stage: None,
        holds: "the Authorization header reaches the server",
        fix: "have the proxy pass the Authorization header on; if it does, check the token's audience \
              and issuer in the server",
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
        rule: Rule::Cause(header_dropped),
    },
    Check {
        id: "edge.basic-auth",
        stage: None,
        holds: "no password prompt stands before the server",
        fix: "exempt the MCP, OAuth and /.well-known/ paths from Basic authentication; to test behind it, put \
              user:password@ in the URL",
        reference: rfc!("7617#section-2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(basic_auth),
    },
];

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
        let fix = format!("add {origin} to the server's allowed origins");
        return Some(Finding::fail(party, message).decided_by(culprit).fix(fix));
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

fn bot_check(_: &Journey, stop: &Stop) -> Option<Finding> {
    let mark = signatures::bot_check(unattributed_answer(stop)?)?;
    Some(Finding::fail(Party::Proxy, format!("a bot challenge answered ({mark}): {}", stop.detail)))
}

fn gateway(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = unattributed_answer(stop)?;
    if !exchange.is_gateway_error() || exchange.rpc_error().is_some() || journey.controls.culprit().is_some() {
        return None;
    }
    Some(Finding::fail(or_its_proxy(sender(exchange)), &stop.detail))
}

fn host_header(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = unattributed_answer(stop)?;
    // A host that has had its handshake is not refused.
    let is_refused = journey.handshake.is_none() && signatures::refuses_the_host(exchange);
    if !is_refused && journey.controls.accepted_host.is_none() {
        return None;
    }
    Some(Finding::fail(addressee(exchange), format!("the Host header is refused: {}", stop.detail)))
}

fn stale_metadata(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let cached = stop.exchange.as_ref()?;
    let fresh = journey.controls.uncached.as_ref()?;
    let hit = signatures::cache_hit(cached)?;
    let origin_differs = fresh.succeeded() && fresh.json().is_object() && fresh.json() != cached.json();
    if !origin_differs {
        return None;
    }
    let message = format!("a cache serves stale metadata ({hit}), and the origin has another version: {}", stop.detail);
    Some(Finding::fail(Party::Proxy, message))
}

fn authorization_dropped(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let controls = &journey.controls;
    let with_token = unattributed_answer(stop)?;
    let with_garbage = controls.garbage_token.as_ref()?;
    let without_token = controls.no_token.as_ref()?;
    if !signatures::alike(with_token, with_garbage) || !signatures::alike(with_token, without_token) {
        return None;
    }
    // A token that the user gave may simply be stale, and a new one may be for another audience.
    let token_is_good = journey.sign_in.grant.is_some() && wrong_audience(journey).is_none();
    let passed_in_a_control = controls.same_token.iter().any(|answer| answer.succeeded())
        || controls.culprit().is_some()
        || controls.others_passed
        || controls.repeat_passed == Some(true);
    if !token_is_good || passed_in_a_control || token_arrived_earlier(journey, stop) {
        return None;
    }
    let message = format!(
        "a valid token, a garbage token and no token all get the same answer, as if the Authorization header never \
         arrived: {}",
        describe::exchange(with_token)
    );
    Some(Finding::fail(Party::ServerOrProxy, message))
}

/// Whether the client got through a handshake that needs a token, which shows that the header arrives.
fn token_arrived_earlier(journey: &Journey, stop: &Stop) -> bool {
    let Some(challenge) = &journey.sign_in.challenge else { return false };
    let only_tools_need_it = challenge.request.rpc_method().is_some_and(|method| method.starts_with("tools/"));
    journey.handshake.is_some() && !only_tools_need_it && stop.stage > Stage::Initialize
}

fn header_dropped(_: &Journey, stop: &Stop) -> Option<Finding> {
    let was_sent = unattributed_answer(stop)?.request.headers.get("mcp-method").is_some();
    if !was_sent || !stop.is(Cause::RpcError(HEADER_MISMATCH)) {
        return None;
    }
    Some(Finding::fail(Party::ServerOrProxy, format!("the server misses a header that was sent: {}", stop.detail)))
}

fn basic_auth(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let answer = journey.sign_in.challenge.as_ref()?;
    let asks_for_basic = answer.header("www-authenticate")?.to_ascii_lowercase().starts_with("basic");
    if stop.stage != Stage::Discovery || !asks_for_basic || challenge::read(answer).bearer {
        return None;
    }
    let party = if signatures::proxy_page(answer) { Party::Proxy } else { Party::ServerOrProxy };
    let message = format!("the endpoint asks for a password, which no client can give: {}", describe::exchange(answer));
    Some(Finding::fail(party, message).at(answer))
}
