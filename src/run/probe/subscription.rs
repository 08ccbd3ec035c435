//! Subscribes to the changes that a 2026-07-28 server promises to tell of, unless a client has.

use std::sync::Arc;

use super::UNASKED_TIME_LIMIT;
use crate::check;
use crate::model::mcp::{Extra, MODERN};
use crate::model::record::Journey;
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;
use crate::run::journey::listen;

pub async fn probe(context: &Context<'_>, journeys: &[Arc<Journey>]) -> Option<Option<Reply>> {
    let modern = || journeys.iter().filter(|journey| journey.is_modern() && journey.passed(Stage::Tools));
    let has_subscribed = modern().any(|journey| journey.profile.behaviour.mcp.also_asks.contains(&Extra::Listen));
    let journey = modern().next().filter(|_| !has_subscribed && context.plan.wants(&check::later::SUBSCRIPTIONS))?;
    let handshake = journey.handshake.as_ref().filter(|handshake| handshake.declared.invites(Extra::Listen, true))?;
    let agent = Agent::new(&context.wire, &context.tester_like(Some(&journey.profile)));
    let mut session = Session::new(&agent, &context.endpoint, journey.access(), false);
    session.version = Some(MODERN.to_owned());
    // A refusal comes at once. A stream may hold back its headers, and is not waited for.
    let time_limit = UNASKED_TIME_LIMIT.min(UNASKED_TIME_LIMIT / 10 + 3 * handshake.exchange.elapsed);
    Some(listen(&session, &handshake.declared, time_limit).await)
}
