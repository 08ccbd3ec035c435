//! Sessions that are lost between two requests.

use super::attribution::unattributed_answer;
use super::{Check, Finding, Presence, Rule, SESSIONS};
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::mcp::SESSION_HEADER;
use crate::model::record::{Journey, Stop};
use crate::model::stage::Party;

pub const AFFINITY_FIX: &str =
    "route by Mcp-Session-Id (sticky sessions), share sessions between the replicas, or run stateless";

pub const CHECKS: &[Check] = &[
    Check {
        id: "session.affinity",
        stage: None,
        holds: "every replica knows the session",
        fix: AFFINITY_FIX,
        reference: SESSIONS,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(affinity),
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
];

fn affinity(journey: &Journey, _: &Stop) -> Option<Finding> {
    if !journey.controls.shows_replicas() {
        return None;
    }
    let message = "the session is known on some connections and unknown on others: replicas without session affinity";
    Some(Finding::fail(Party::ServerOrProxy, message))
}

fn session_lost(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let controls = &journey.controls;
    let exchange = unattributed_answer(stop)?;
    let without = controls.no_session.as_ref()?;
    if controls.culprit().is_some() {
        return None;
    }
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
