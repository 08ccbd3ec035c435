//! Reaching the server at all, and answers that never come whole.

use super::attribution::{addressee, sender, was_cut_while_idle};
use super::{Check, Finding, HTTP, Presence, Rule, SECURITY, rfc};
use crate::model::describe;
use crate::model::exchange::{Exchange, Hop, Kind, WireError};
use crate::model::record::{Cause, Difference, Journey, Stop, Transport};
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[
    Check {
        id: "connect.answered",
        stage: Some(Stage::Connect),
        holds: "the first request draws a JSON-RPC answer or a challenge",
        fix: "look for this request in the logs of the server and of whatever stands in front of it",
        reference: HTTP,
        presence: Presence::Always,
        rule: Rule::Stage(first_answer),
    },
    Check {
        id: "connect.public",
        stage: Some(Stage::Connect),
        holds: "a hosted client can reach the address: public, IPv4, HTTPS, port 443",
        fix: "serve the endpoint on a public IPv4 address, over HTTPS on port 443",
        reference: "https://claude.com/docs/connectors/building/troubleshooting",
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.address_waiver.is_none()),
    },
    Check {
        id: "network.dns",
        stage: None,
        holds: "each host name resolves",
        fix: "check the name's spelling and its DNS records",
        reference: rfc!("9110#section-4.3.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| by_error(stop, Party::Network, |error| matches!(error, WireError::UnknownHost(_)))),
    },
    Check {
        id: "network.connection",
        stage: None,
        holds: "connections open, and stay open until the answer is whole",
        fix: "check that the server is running and listens on this address and port, and that no \
              firewall cuts the connection",
        reference: rfc!("9112#section-9"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(connection),
    },
    Check {
        id: "network.private-address",
        stage: None,
        holds: "a public server's metadata and redirects lead only to public addresses",
        fix: "publish the public URL; if the private one is meant, pass --allow-private",
        reference: SECURITY,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| by_error(stop, Party::Server, |error| matches!(error, WireError::Forbidden(_)))),
    },
    Check {
        id: "tls.handshake",
        stage: None,
        holds: "the certificate is in date, names the host, and comes with its chain",
        fix: "install a current certificate for this name, with its intermediates (the full chain); \
              for a private CA, pass --ca-cert",
        reference: rfc!("9110#section-4.3.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(handshake),
    },
    Check {
        id: "http.redirect",
        stage: None,
        holds: "redirects end, and keep the method, the token and TLS",
        fix: "serve the endpoint at the URL that users are given; if it must move, use 307 or 308 on \
              the same origin, and keep https",
        reference: rfc!("9110#section-15.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(redirect),
    },
    Check {
        id: "http.limit",
        stage: None,
        holds: "answers stay within the limits on size, nesting, pages and tools",
        fix: "send less: page long lists, and trim large results",
        reference: rfc!("9110#section-17.5"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(over_limit),
    },
    Check {
        id: "http.undecodable",
        stage: None,
        holds: "a compressed answer can be decoded",
        fix: "make Content-Encoding say how the body is encoded; a proxy that decompresses must drop the header",
        reference: rfc!("9110#section-8.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(undecodable),
    },
    Check {
        id: "http.buffered",
        stage: None,
        holds: "an event stream's bytes arrive as they are sent",
        fix: "turn off buffering and compression for text/event-stream (nginx: proxy_buffering off, or \
              X-Accel-Buffering: no from the server)",
        reference: HTTP,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(buffered),
    },
    Check {
        id: "http.timeout",
        stage: None,
        holds: "each answer comes in time",
        fix: "find where the request waits; if the server is only slow, raise --timeout",
        reference: HTTP,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(timeout),
    },
    Check {
        id: "http.encoding",
        stage: Some(Stage::Initialize),
        holds: "answers are compressed only as the request allowed",
        fix: "compress only with an encoding that Accept-Encoding lists",
        reference: rfc!("9110#section-12.5.3"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(connected_over_http),
    },
    Check {
        id: "http.trailing-slash",
        stage: Some(Stage::Initialize),
        holds: "the endpoint is served without a trailing slash, for a client that drops one",
        fix: "serve the endpoint with and without the slash",
        reference: HTTP,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(connected_over_http),
    },
];

fn first_answer(journey: &Journey) -> String {
    let Some(first) = &journey.contact else { return String::new() };
    match first.http_status() {
        Some(status) => format!("{} {} → {status}", first.request.method, first.request.url.path()),
        None => "the process answers".to_owned(),
    }
}

fn connected_over_http(journey: &Journey) -> bool {
    journey.handshake.as_ref().is_some_and(|handshake| handshake.transport != Transport::Stdio)
}

fn handshake(_: &Journey, stop: &Stop) -> Option<Finding> {
    if let Some(finding) = by_error(stop, Party::Tls, |error| matches!(error, WireError::NoTls(_))) {
        return Some(finding.fix("use http:// for a local server; for a public one, serve TLS on this port"));
    }
    by_error(stop, Party::Tls, |error| matches!(error, WireError::Tls(_)))
}

/// Blames `party`, in the error's words, if the request ended in an error of one kind.
fn by_error(stop: &Stop, party: Party, applies: fn(&WireError) -> bool) -> Option<Finding> {
    let exchange = stop.exchange.as_ref().filter(|exchange| dead_end(exchange).is_none())?;
    let error = exchange.error.as_ref()?;
    applies(error).then(|| Finding::fail(party, error.to_string()))
}

/// The endpoint's redirect, if it names a place where nothing is: an inner host or port, or its own port under
/// another scheme. Then the network and the certificate are not at fault.
fn dead_end(exchange: &Exchange) -> Option<&Hop> {
    let hop = exchange.hops.last().filter(|_| exchange.request.kind == Kind::Mcp)?;
    let asked = &exchange.request.url;
    let is_dead = match exchange.error.as_ref()? {
        WireError::UnknownHost(_) | WireError::Connect(_) => hop.to.origin() != asked.origin(),
        WireError::Tls(_) | WireError::NoTls(_) => {
            hop.to.scheme() != asked.scheme() && hop.to.port_or_known_default() == asked.port_or_known_default()
        }
        _ => false,
    };
    if is_dead { Some(hop) } else { None }
}

fn connection(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    let error = exchange.error.as_ref()?;
    match error {
        WireError::Connect(_) if dead_end(exchange).is_none() => Some(Finding::fail(Party::Network, error.to_string())),
        WireError::ForwardProxy(_) => {
            let fix = "check HTTPS_PROXY and HTTP_PROXY, or list the host in NO_PROXY";
            Some(Finding::fail(Party::Network, error.to_string()).fix(fix))
        }
        WireError::Broken(_) if journey.controls.culprit().is_none() => Some(broken(journey, stop, exchange)),
        _ => None,
    }
}

fn broken(journey: &Journey, stop: &Stop, exchange: &Exchange) -> Finding {
    if was_cut_while_idle(exchange) {
        let seconds = exchange.elapsed.as_secs_f64();
        let message =
            format!("the connection is cut after {seconds:.0} s without the answer, though quicker requests work");
        let fix =
            "raise the idle or write time-out of the proxy or the server, or send progress while the request runs";
        return Finding::fail(sender(exchange), format!("{message}: {}", stop.detail)).fix(fix);
    }
    // The network has carried this client's other requests, and does not single out one, twice.
    if journey.handshake.is_some() && journey.controls.repeat_passed == Some(false) {
        return Finding::fail(Party::ServerOrProxy, format!("{}; the requests before it were answered", stop.detail))
            .fix("look for a crash at this request in the server's log, and for a rule in the proxy that drops it");
    }
    Finding::fail(Party::Network, &stop.detail)
}

fn redirect(_: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    if !stop.needs_attribution() {
        return None;
    }
    let party = if addressee(exchange) == Party::Server { Party::ServerOrProxy } else { Party::AuthServer };
    let asked = format!("{} {}", exchange.request.method, exchange.request.url.path());
    if let Some(error @ (WireError::RedirectLoop | WireError::Redirect(_))) = &exchange.error {
        return Some(Finding::fail(party, format!("{asked}: {error}")));
    }
    if let Some(hop) = dead_end(exchange) {
        let (to, outcome) = (describe::place(&hop.to), describe::outcome(exchange));
        return Some(Finding::fail(party, format!("{asked} → {} redirect to {to}; then {outcome}", hop.status)));
    }
    let is_refused = exchange.status_in(&[401, 403]);
    let hop = exchange.hops.iter().find(|hop| hop.dropped_method || (hop.dropped_token && is_refused))?;
    let loss = if hop.dropped_method {
        "turns the POST into a GET"
    } else if exchange.request.key.is_empty() {
        "drops the Authorization header"
    } else {
        "is on another origin, so the key is not sent there"
    };
    let to_a_login =
        exchange.request.kind == Kind::Mcp && exchange.is_html() && hop.to.origin() != exchange.request.url.origin();
    let message = format!(
        "{asked} → {} redirect to {}, which {loss}; then {}",
        hop.status,
        describe::place(&hop.to),
        describe::outcome(exchange)
    );
    let mut finding = Finding::fail(party, message);
    if to_a_login {
        finding =
            finding.fix("exempt the endpoint from the gateway's own login, or pass its service token with --header");
    }
    Some(finding)
}

fn over_limit(_: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    let is_over = stop.is(Cause::Limit) || exchange.error == Some(WireError::TooLarge);
    is_over.then(|| Finding::fail(addressee(exchange), &stop.detail))
}

fn undecodable(_: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    matches!(exchange.error, Some(WireError::Encoding(_))).then(|| Finding::fail(sender(exchange), &stop.detail))
}

fn buffered(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    let is_silent_stream = exchange.is_event_stream() && timed_out(exchange) && exchange.body().is_empty();
    if !is_silent_stream {
        return None;
    }
    let Some(culprit) = journey.controls.culprit() else {
        let message = format!(
            "{}: the stream's headers came but not one byte of it, so it is buffered or never written",
            stop.detail
        );
        return Some(Finding::fail(sender(exchange), message));
    };
    if culprit.difference != Difference::AcceptEncoding {
        return None;
    }
    Some(Finding::fail(Party::Proxy, format!("{}: compression buffers the stream", stop.detail)).decided_by(culprit))
}

fn timeout(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    if !timed_out(exchange) || journey.controls.culprit().is_some() {
        return None;
    }
    Some(Finding::fail(sender(exchange), &stop.detail))
}

fn timed_out(exchange: &Exchange) -> bool {
    matches!(exchange.error, Some(WireError::Timeout(_)))
}
