//! Probes of the specification's MUSTs. They are sent only for a profile that asks for them.

mod features;
mod http;
mod messages;
mod prober;
pub mod sign_in;

use std::sync::Arc;

use serde_json::{Value, json};

use self::prober::Prober;
use super::session::replay;
use crate::base::json;
use crate::check::musts as checks;
use crate::model::mcp::{LEGACY, MODERN, SESSION_HEADER};
use crate::model::record::{AddressWaiver, Journey, Musts, Probe, Transport};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;

/// The journey of the first profile that asks for these probes.
pub fn asked_by(journeys: &[Arc<Journey>]) -> Option<&Arc<Journey>> {
    journeys.iter().find(|journey| journey.profile.checks_musts())
}

/// Opens a session in each era that the server speaks, with that journey's token, and probes it.
pub async fn probe(context: &Context<'_>, journeys: &[Arc<Journey>]) -> Musts {
    let Some(journey) = asked_by(journeys) else { return Musts::default() };
    let mut musts = Musts { journey: Some(journey.clone()), ..Musts::default() };
    let Some(handshake) = &journey.handshake else { return musts };
    // HTTP+SSE belongs to neither revision.
    if !journey.passed(Stage::Tools) || handshake.transport == Transport::HttpSse {
        return musts;
    }
    if context.plan.wants(&checks::MESSAGES) || context.plan.wants(&checks::HTTP) {
        let mut offered = Vec::new();
        // A process of the earlier era may answer a request before initialize with silence, or with its exit.
        if journey.is_modern() || handshake.transport != Transport::Stdio {
            offered = Box::pin(modern_era(context, journey, &mut musts)).await;
        }
        Box::pin(legacy_era(context, journey, &offered, &mut musts)).await;
    }
    musts.token_in_query = token_in_query(context, journey).await;
    musts
}

fn new_session(context: &Context<'_>, journey: &Journey) -> Session {
    let agent = Agent { persistent: true, ..Agent::new(&context.wire, &journey.profile) };
    Session::new(&agent, &context.endpoint, journey.access(), false)
}

/// Before any handshake. Over stdio, each has a process of its own.
async fn connect<'a>(context: &'a Context<'a>, journey: &'a Journey, musts: &mut Musts) -> Option<Prober<'a>> {
    let session = new_session(context, journey);
    if !context.plan.is_stdio() {
        return Some(Prober::new(context, journey, session));
    }
    match session.with_process().await {
        Ok(session) => Some(Prober::new(context, journey, session)),
        Err(failure) => {
            musts.unopened.push(failure);
            None
        }
    }
}

/// Returns the versions that the server says it supports.
async fn modern_era(context: &Context<'_>, journey: &Journey, musts: &mut Musts) -> Vec<String> {
    let Some(mut prober) = connect(context, journey, musts).await else { return Vec::new() };
    prober.session.version = Some(MODERN.to_owned());
    let reply = prober.send(prober.session.prepare("server/discover", json!({}))).await;
    let result = reply.result().unwrap_or(&Value::Null);
    let offered: Vec<String> = json::strings(&result["supportedVersions"]).into_iter().map(str::to_owned).collect();
    if offered.iter().any(|version| version == MODERN) {
        prober.opened(reply);
        examine(&mut prober).await;
        musts.sessions.push(prober.finish().await);
        return offered;
    }
    if leaves_the_era_open(journey, &reply, true) {
        musts.unopened.push(reply.exchange);
    } else if reply.result().is_none() {
        musts.without_discover = Some(prober.send(prober.session.prepare("tools/list", Value::Null)).await);
    }
    prober.finish().await;
    offered
}

async fn legacy_era(context: &Context<'_>, journey: &Journey, offered: &[String], musts: &mut Musts) {
    let Some(mut prober) = connect(context, journey, musts).await else { return };
    let asked = journey.profile.behaviour.mcp.version.as_str();
    let reply = prober.send(messages::initialize(&prober.session, asked)).await;
    let answered = reply.result().and_then(|result| result["protocolVersion"].as_str());
    let Some(agreed) = LEGACY.into_iter().find(|version| Some(*version) == answered) else {
        if leaves_the_era_open(journey, &reply, false) {
            musts.unopened.push(reply.exchange);
        }
        prober.finish().await;
        return;
    };
    prober.session.version = Some(agreed.to_owned());
    prober.session.id = reply.exchange.header(SESSION_HEADER).map(str::to_owned);
    let is_offered = |version: &str| offered.iter().any(|listed| listed == version);
    if is_offered(asked) {
        prober.keep(Probe::KnownVersion, Reply::new(reply.exchange.clone(), reply.answer.clone()));
    }
    prober.opened(reply);
    prober.notify(Probe::Initialized, "notifications/initialized").await;
    examine(&mut prober).await;

    // Last, since a server may have room for only one session. A process is initialized only once.
    let named = LEGACY.into_iter().find(|version| *version != asked && (*version == agreed || is_offered(version)));
    if let Some(version) = named
        && !context.plan.is_stdio()
        && context.plan.wants(&checks::MESSAGES)
    {
        prober.ask(Probe::KnownVersion, messages::initialize(&new_session(context, journey), version)).await;
    }
    musts.sessions.push(prober.finish().await);
}

/// Whether a handshake that failed is no sign that the server lacks its era.
fn leaves_the_era_open(journey: &Journey, reply: &Reply, is_modern: bool) -> bool {
    journey.is_modern() == is_modern || reply.exchange.is_transient() || reply.exchange.status_in(&[401])
}

async fn examine(prober: &mut Prober<'_>) {
    let plan = prober.context.plan;
    if plan.wants(&checks::MESSAGES) {
        Box::pin(features::probe(prober)).await;
        Box::pin(messages::probe(prober)).await;
    }
    if plan.wants(&checks::HTTP) && !plan.is_stdio() {
        Box::pin(http::probe(prober)).await;
    }
}

/// A URL ends up in logs. So this is tried only on this machine, and only with a token that the run was issued.
async fn token_in_query(context: &Context<'_>, journey: &Journey) -> Option<Reply> {
    if !context.plan.wants(&checks::AUTHORIZATION) || journey.address_waiver != Some(AddressWaiver::Loopback) {
        return None;
    }
    let token = &journey.sign_in.grant.as_ref()?.access;
    let handshake = &journey.handshake.as_ref()?.exchange;
    let mut bare = handshake.request.clone().bearer(None);
    bare.options.persistent = true;
    bare.options.anonymous = true;
    bare.options.manual_redirects = true;
    let mut request = bare.clone();
    request.url.query_pairs_mut().append_pair("access_token", token);
    let session = new_session(context, journey);
    let reply = replay(context, &session, request).await;
    // A request that needs no token does not show where the server looks for one.
    if reply.is_served() && replay(context, &session, bare).await.is_served() { None } else { Some(reply) }
}
