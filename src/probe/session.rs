//! One change at a time to the requests of a session that works.

use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use http::Method;
use serde_json::{Map, Value, json};

use crate::check::{self, Check};
use crate::journey::Context;
use crate::mcp::{Answer, LEGACY, META, Reply, SESSION_HEADER, Session};
use crate::record::{Burst, Journey, SessionProbes};
use crate::stage::Stage;
use crate::text::random_id;
use crate::wire::{Request, Shared};

pub const UNKNOWN_VERSION: &str = "1999-01-01";
const UNKNOWN_TOOL: &str = "mcp_smoke_no_such_tool";
const FOREIGN_ORIGIN: &str = "https://foreign.invalid";
const FRESH_CONNECTIONS: usize = 4;
/// A probe that goes unanswered proves nothing, so it is not given the whole timeout.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub async fn probe(context: &Context<'_>, journey: &Journey, session: &Session) -> SessionProbes {
    let mut session = session.clone();
    session.agent.patience = Some(PATIENCE);
    let session = &session;
    let wants = |check: &Check| context.plan.skip.wants(check);
    let send = |applies: bool, request: Request| OptionFuture::from(applies.then(|| replay(context, session, request)));
    let streamable = !session.is_http_sse();
    // Given a token by `--header`, a client never meets the challenge, so it is drawn here.
    let by_header = context.plan.has_token_header();
    let bare = |request: Request| request.bearer(None).with(|manner| manner.anonymous = by_header);
    let opening =
        journey.handshake.as_ref().filter(|_| by_header && streamable && !context.plan.skip.stage(Stage::Guards));
    let drawn =
        OptionFuture::from(opening.map(|opening| replay(context, session, bare(opening.exchange.request.clone()))))
            .await;
    let challenge = drawn
        .as_ref()
        .map(|reply| &reply.exchange)
        .or(journey.challenge.as_ref())
        .filter(|challenge| challenge.status_in(&[401]));
    let guards_listing =
        challenge.is_some_and(|challenge| challenge.request.rpc_method().as_deref() != Some("tools/call"));
    let listing = || session.prepare("tools/list", Value::Null);
    // The very request that was refused without a token.
    let guarded = challenge
        .map(|challenge| if challenge.request.method == Method::POST { challenge.request.clone() } else { listing() });
    // A server may verify the token that opens a session, and only look for one after that.
    let in_session = guarded
        .as_ref()
        .filter(|request| guards_listing && session.id.is_some() && request.headers.get(SESSION_HEADER).is_none())
        .map(|_| listing().made_up_bearer(&noise_token()));
    let answered_call = journey.calls.iter().flatten().find_map(|call| {
        let (tool, reply) = call.sent()?;
        (tool.read_only && reply.complaint().is_none()).then(|| session.prepare_call(tool, &call.arguments, Map::new()))
    });
    let garbage = guarded
        .iter()
        .flat_map(|request| {
            garbage_tokens(journey.token()).into_iter().map(|token| request.clone().made_up_bearer(&token))
        })
        .chain(in_session)
        .filter(|_| wants(&check::guards::GARBAGE_TOKEN) || wants(&check::guards::BAD_TOKEN_STATUS));
    let tokenless = wants(&check::guards::EVERY_REQUEST) && guards_listing;
    let (
        unknown_tool,
        unknown_version,
        stale_session,
        foreign_origin,
        listing_without_token,
        call_without_token,
        garbage_tokens,
        fresh_connections,
        anonymous_get,
    ) = tokio::join!(
        OptionFuture::from(
            unknown_call(journey, session)
                .filter(|_| wants(&check::calls::UNKNOWN_TOOL))
                .map(|request| replay(context, session, request))
        ),
        send(wants(&check::transport::NEGOTIATION) && streamable, with_unknown_version(journey, session)),
        send(
            wants(&check::transport::STALE_SESSION) && session.id.is_some(),
            session.prepare_ping().header(SESSION_HEADER, &scrambled(session.id.as_deref().unwrap_or_default()))
        ),
        send(wants(&check::guards::ORIGIN), session.prepare_ping().header("origin", FOREIGN_ORIGIN)),
        send(tokenless, bare(listing())),
        OptionFuture::from(answered_call.filter(|_| tokenless).map(|call| replay(context, session, bare(call)))),
        join_all(garbage.map(|request| replay(context, session, request))),
        over_fresh_connections(
            context,
            session,
            if wants(&check::transport::AFFINITY) && session.id.is_some() { FRESH_CONNECTIONS } else { 0 }
        ),
        OptionFuture::from(
            (wants(&check::transport::ANONYMOUS_GET) && guards_listing && streamable)
                .then(|| anonymous_get(context, session))
        ),
    );
    let listing = journey.catalogue.as_ref().and_then(|catalogue| catalogue.first_page.clone());
    SessionProbes {
        ran: true,
        unknown_tool,
        unknown_version,
        stale_session,
        fresh_connections,
        anonymous_get,
        burst: None,
        garbage_tokens,
        foreign_origin,
        listing,
        listing_without_token,
        call_without_token,
    }
}

pub fn unknown_call(journey: &Journey, session: &Session) -> Option<Request> {
    let name_is_free = journey.tools().iter().all(|tool| tool.name != UNKNOWN_TOOL) && !journey.tools().is_empty();
    name_is_free.then(|| session.prepare("tools/call", json!({"name": UNKNOWN_TOOL, "arguments": {}})))
}

/// Sends a request that may open a session, which is then tidied like any other.
pub async fn replay(context: &Context<'_>, session: &Session, request: Request) -> Reply {
    let _place = context.room.0.acquire().await;
    let reply = session.send(request.with(|manner| manner.patience = Some(PATIENCE))).await;
    context.ledger.session(&reply.exchange, LEGACY[0]);
    reply
}

pub async fn over_fresh_connections(context: &Context<'_>, session: &Session, count: usize) -> Vec<Shared> {
    join_all((0..count).map(|_| async {
        let _place = context.room.0.acquire().await;
        session.send(session.prepare_ping().with(|manner| manner.fresh_connection = true)).await.exchange
    }))
    .await
}

pub fn noise_token() -> String {
    format!("mcp-smoke-garbage-{}", random_id())
}

/// Plain noise; and beside a JWT, its claims under a wrong signature.
fn garbage_tokens(real: Option<&str>) -> Vec<String> {
    let forged =
        real.filter(|token| crate::oauth::token::audiences(token).is_some()).and_then(|token| token.rsplit_once('.'));
    [noise_token()]
        .into_iter()
        .chain(
            forged
                .filter(|(_, signature)| signature.len() > 8)
                .map(|(claims, signature)| format!("{claims}.{}", scrambled(signature))),
        )
        .collect()
}

/// Another value of the same shape, so that it is refused as unknown and not as malformed.
fn scrambled(value: &str) -> String {
    let noise = random_id();
    value
        .chars()
        .zip(noise.chars().cycle())
        .map(|(own, random)| if own.is_ascii_hexdigit() && own != '4' { random } else { own })
        .collect::<String>()
        + if value.chars().filter(char::is_ascii_hexdigit).count() < 8 { &noise } else { "" }
}

fn with_unknown_version(journey: &Journey, session: &Session) -> Request {
    let first = journey
        .handshake
        .as_ref()
        .map_or_else(|| session.prepare_ping(), |handshake| handshake.exchange.request.clone());
    let mut message = crate::json::object(&first.body).unwrap_or_default();
    if session.is_modern() {
        message["params"]["_meta"][format!("{META}protocolVersion")] = json!(UNKNOWN_VERSION);
        return first.json(&message).header("mcp-protocol-version", UNKNOWN_VERSION);
    }
    message["params"]["protocolVersion"] = json!(UNKNOWN_VERSION);
    first.json(&message)
}

async fn anonymous_get(context: &Context<'_>, session: &Session) -> Shared {
    let stranger = Session::new(&session.agent, &context.endpoint, None, true);
    let open = context.wire.open(stranger.http(Method::GET).header("accept", "*/*")).await;
    if open.exchange.is_event_stream() { open.finish() } else { open.read_all().await.exchange }
}

pub async fn burst(context: &Context<'_>, session: &Session) -> Option<Burst> {
    let size = context.plan.burst.filter(|_| context.plan.skip.wants(&check::transport::BURST))?;
    let listing = || async {
        let reply = session.send(session.prepare("tools/list", Value::Null).with(|manner| manner.once = true)).await;
        // Of thousands of answers, only whether each was a result is worth keeping.
        let answer = if reply.result().is_some() { Answer::Result(json!({}).into()) } else { Answer::Missing };
        Reply::new(reply.exchange.lightened(), answer)
    };
    let replies = join_all((0..size).map(|_| listing())).await;
    let limited = replies.iter().filter(|reply| reply.exchange.status_in(&[429]));
    let wait =
        limited.map(|reply| reply.exchange.retry_after().unwrap_or(Duration::from_secs(1))).max().unwrap_or_default();
    if !context.wire.can_wait(wait) {
        return Some(Burst { replies, afterwards: None });
    }
    context.wire.rest(wait).await;
    Some(Burst { replies, afterwards: Some(session.ask("tools/list", Value::Null).await) })
}
