//! A server that is a local process.

use super::attribution::sender;
use super::{Check, Finding, Presence, Rule, spec};
use crate::model::exchange::WireError;
use crate::model::record::{Journey, Stop, Transport};
use crate::model::stage::Stage;

const STDIO: &str = spec!("2026-07-28/basic/transports/stdio");

pub const CHECKS: &[Check] = &[
    Check {
        id: "stdio.process",
        stage: None,
        holds: "the process starts, and runs until its stdin closes",
        fix: "read its stderr, and run the command by hand: check its arguments, variables and working folder",
        reference: STDIO,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(not_running),
    },
    Check {
        id: "stdio.answered",
        stage: None,
        holds: "the process answers each request in time",
        fix: "write each message as one line that ends in a newline, and flush stdout; if it is only \
              slow to start, raise --timeout",
        reference: STDIO,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(silent),
    },
    Check {
        id: "stdio.stdout",
        stage: Some(Stage::Initialize),
        holds: "stdout holds only JSON-RPC messages",
        fix: "write logs to stderr",
        reference: STDIO,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(is_local),
    },
    Check {
        id: "stdio.discover",
        stage: Some(Stage::Initialize),
        holds: "the process answers server/discover, if only with an error",
        fix: "answer an unknown method with a JSON-RPC error",
        reference: STDIO,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| is_local(journey) && journey.profile.behaviour.stdio.probes),
    },
];

fn is_local(journey: &Journey) -> bool {
    journey.handshake.as_ref().is_some_and(|handshake| handshake.transport == Transport::Stdio)
}

fn not_running(_: &Journey, stop: &Stop) -> Option<Finding> {
    by_error(stop, |error| matches!(error, WireError::Start(_) | WireError::Exited(_)))
}

fn silent(_: &Journey, stop: &Stop) -> Option<Finding> {
    by_error(stop, |error| matches!(error, WireError::Timeout(_)))
}

/// The finding on a request to a process that ended in an error of one kind.
fn by_error(stop: &Stop, applies: fn(&WireError) -> bool) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    let error = exchange.error.as_ref()?;
    (exchange.request.is_stdio() && applies(error)).then(|| Finding::fail(sender(exchange), &stop.detail))
}
