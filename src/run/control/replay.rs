//! The controls that send a failed request again with one thing changed: its token, session, host or caching.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use regex::Regex;

use crate::base::text;
use crate::inspect::{challenge, signatures};
use crate::model::exchange::{ExchangeRef, Kind};
use crate::model::mcp::SESSION_HEADER;
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, Controls, Journey, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;
use crate::run::probe::made_up::{noise_like, scrambled};
use crate::run::probe::session::{over_fresh_connections, replay};

const FRESH_CONNECTIONS: usize = 6;
const TOKEN_TRIES: usize = 10;
const MAX_HOSTS: usize = 4;
/// A longer answer is a page, whose host names are links.
const MAX_REFUSAL_BYTES: usize = 2000;

/// `localhost`, a name with a dot in it or an address, or any name with a port.
static HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\b(?:localhost|[a-z0-9-]+(?:\.[a-z0-9-]+)+)(?::[0-9]{2,5})?\b|\b[a-z][a-z0-9-]*:[0-9]{2,5}\b")
        .ok()
});

/// How long a control waits. There are many, and one that goes unanswered only leaves a cause unnamed.
pub fn time_limit(journey: &Journey) -> Duration {
    const LEAST: Duration = Duration::from_secs(5);
    LEAST.max(journey.contact.as_ref().map_or(LEAST, |first| first.elapsed * 3))
}

/// Sends those replays that suit the journey's failure, if it has one.
pub async fn controls(context: &Context<'_>, journey: &Journey) -> Controls {
    let mut controls = Controls::default();
    let Some(stop) = journey.failure() else { return controls };
    let Some(exchange) = stop.exchange.as_ref().filter(|exchange| !exchange.request.is_stdio()) else {
        return controls;
    };
    let agent = Agent { time_limit: Some(time_limit(journey)), ..Agent::new(&context.wire, &journey.profile) };
    let mut session = Session::new(&agent, &context.endpoint, journey.access(), false);
    let request = || exchange.request.clone().with(|options| options.time_limit = agent.time_limit);

    let refuses_the_token = stop.stage >= Stage::Initialize && exchange.status_in(&[401]) && journey.has_credential();
    if refuses_the_token && exchange.request.method == Method::POST {
        controls.garbage_token =
            Some(replay(context, &session, request().made_up(&noise_like(&journey.access()))).await.exchange);
        controls.no_token = Some(replay(context, &session, request().bearer(None)).await.exchange);
        if exchange.request.is_idempotent() {
            let anew = || replay(context, &session, request().with(|options| options.fresh_connection = true));
            let replies = join_all((0..TOKEN_TRIES).map(|_| anew())).await;
            controls.same_token = replies.into_iter().map(|reply| reply.exchange).collect();
        }
    }
    if let Some(handshake) = &journey.handshake
        && signatures::hints_at_lost_session(exchange)
    {
        session.version = Some(handshake.version.clone());
        session.id = exchange.request.headers.get(SESSION_HEADER).map(str::to_owned);
        try_the_session(context, &session, exchange, &mut controls).await;
    }
    if journey.handshake.is_none() && !journey.has_credential() && exchange.request.kind == Kind::Mcp {
        controls.accepted_host = accepted_host(context, &session, exchange).await;
    }
    if is_about_metadata(stop) && signatures::cache_hit(exchange).is_some() {
        let mut uncached = request().header("cache-control", "no-cache");
        uncached.url.query_pairs_mut().append_pair("mcp-smoke", &text::random_id());
        controls.uncached = Some(context.wire.send(uncached).await.exchange);
    }
    controls
}

fn is_about_metadata(stop: &Stop) -> bool {
    match stop.cause() {
        Some(Cause::NoMetadata | Cause::BadMetadata | Cause::InsecureUrl | Cause::NoRegistration) => true,
        Some(Cause::Quirk(quirk)) => stop.stage == Stage::Discovery && quirk != Quirk::ChallengeMissing,
        _ => false,
    }
}

/// Pings in the session, outside any, and in one that does not exist.
async fn try_the_session(context: &Context<'_>, session: &Session, failed: &ExchangeRef, controls: &mut Controls) {
    let ping_in = |id: &str| replay(context, session, session.prepare_ping().header(SESSION_HEADER, id));
    if let Some(id) = &session.id {
        controls.fresh_connections = over_fresh_connections(context, session, FRESH_CONNECTIONS).await;
        // Twice, since each of two replicas may say in its own way that it does not know a session.
        let made_up = scrambled(id);
        let first = ping_in(&made_up).await.exchange;
        let second = ping_in(&made_up).await.exchange;
        let unknown = if second.status() == failed.status() { second } else { first };
        controls.session_counts = signatures::session_counts(&controls.fresh_connections, Some(&unknown));
    }
    controls.no_session = Some(ping_in("").await.exchange);
}

/// Of the hosts that a refusal names, one under which the same request, at the same address, is served.
async fn accepted_host(context: &Context<'_>, session: &Session, refusal: &ExchangeRef) -> Option<String> {
    if !refusal.status_in(&[400, 403, 421]) || refusal.body().len() > MAX_REFUSAL_BYTES {
        return None;
    }
    let text = refusal.text();
    let own = refusal.request.url.authority();
    let named = HOST.as_ref()?.find_iter(&text).map(|host| host.as_str());
    // `"jsonrpc": "2.0"` is no host.
    let hosts = named.filter(|host| *host != own && (host.len() > 6 || host.contains(':')));
    for host in hosts.take(MAX_HOSTS) {
        // Another name may be another site on this address, so it gets no credential.
        let request = refusal.request.clone().header("host", host).with(|options| options.anonymous = true);
        let reply = replay(context, session, request).await;
        let answer = &reply.exchange;
        let is_served = reply.result().is_some()
            || challenge::read(answer).bearer
            || (reply.error_code().is_some() && answer.status() != refusal.status() && !answer.is_transient());
        // A refusal that does not come again was chance.
        if is_served && replay(context, session, refusal.request.clone()).await.exchange.status() == refusal.status() {
            return Some(host.to_owned());
        }
    }
    None
}
