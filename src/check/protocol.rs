//! The handshake, and the shape of what follows it.

use super::attribution::blame_for;
use super::{Check, HTTP, Presence, Rule, spec};
use crate::model::record::{Cause, Journey, Transport};
use crate::model::stage::{Party, Stage};

const VERSIONING: &str = spec!("2026-07-28/basic/versioning");

pub const CAPABILITIES: Check = Check {
    id: "protocol.capabilities",
    stage: Some(Stage::Tools),
    holds: "the requests that the client sends for the server's other capabilities are answered",
    fix: "serve each capability that the server declares, or stop declaring it",
    reference: spec!("2025-11-25/basic/lifecycle#capability-negotiation"),
    presence: Presence::ForEachFault,
    rule: Rule::Quirks(|journey| journey.handshake.as_ref().is_some_and(|agreed| agreed.extras_answered > 0)),
};

pub const STREAM_ID: &str = "protocol.stream";

pub const CHECKS: &[Check] = &[
    Check {
        id: "initialize.handshake",
        stage: Some(Stage::Initialize),
        holds: "server/discover or initialize succeeds",
        fix: "look for this request in the server's log; the answer must be a JSON-RPC result, as \
              application/json or text/event-stream",
        reference: VERSIONING,
        presence: Presence::Always,
        rule: Rule::Stage(agreed),
    },
    Check {
        id: "initialize.version",
        stage: Some(Stage::Initialize),
        holds: "client and server share a protocol version",
        fix: "also serve a version that this client speaks; most speak 2025-11-25 or 2025-06-18, through initialize",
        reference: VERSIONING,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::Version, Party::Server)),
    },
    Check {
        id: "initialize.fallback",
        stage: Some(Stage::Initialize),
        holds: "the client needs no deprecated version or transport, and no recovery from a crash",
        fix: "upgrade the server's SDK",
        reference: VERSIONING,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Initialize)),
    },
    Check {
        id: "initialize.notification",
        stage: Some(Stage::Initialize),
        holds: "notifications/initialized is answered with 202",
        fix: "answer a notification with 202 and no body",
        reference: HTTP,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(notified_over_http),
    },
    Check {
        id: "protocol.results",
        stage: Some(Stage::Initialize),
        holds: "results carry their request's id, and the fields and types that their version requires",
        fix: "follow the negotiated version's schema in every result",
        reference: spec!("2026-07-28/basic#responses"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Tools)),
    },
    Check {
        id: STREAM_ID,
        stage: Some(Stage::Tools),
        holds: "GET is answered at once, with an event stream or 405",
        fix: "answer GET with an event stream, or with 405",
        reference: spec!("2025-11-25/basic/transports#listening-for-messages-from-the-server"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(stream_was_answered),
    },
    CAPABILITIES,
];

/// The version that was agreed, and with which server.
fn agreed(journey: &Journey) -> String {
    let Some(handshake) = &journey.handshake else { return String::new() };
    let mut words = handshake.version.clone();
    if handshake.session {
        words += ", with a session";
    }
    let server = match (&handshake.server_name, &handshake.server_version) {
        (Some(name), Some(version)) => format!("{name} {version}"),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => String::new(),
    };
    if !server.is_empty() {
        words += &format!(", {server}");
    }
    words
}

fn notified_over_http(journey: &Journey) -> bool {
    let Some(handshake) = &journey.handshake else { return false };
    handshake.notified && handshake.transport == Transport::StreamableHttp
}

fn stream_was_answered(journey: &Journey) -> bool {
    let Some(handshake) = &journey.handshake else { return false };
    handshake.stream.as_ref().is_some_and(|answer| answer.status_in(&[200, 405]))
}
