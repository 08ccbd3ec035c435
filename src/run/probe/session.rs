//! One change at a time to the requests of a session that works.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use http::Method;
use serde_json::{Map, Value, json};

use super::documents::UNASKED_TIME_LIMIT;
use super::made_up::{garbage_like, noise_like, scrambled};
use crate::base::json;
use crate::check::{self, Check};
use crate::model::exchange::{Access, ExchangeRef, Request};
use crate::model::mcp::{LEGACY, META, MODERN, SESSION_HEADER, UNKNOWN_VERSION};
use crate::model::record::{Journey, SessionProbes, Transport};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;

const UNKNOWN_TOOL: &str = "mcp_smoke_no_such_tool";
pub const FOREIGN_ORIGIN: &str = "https://foreign.invalid";
const FRESH_CONNECTIONS: usize = 4;

/// A session that works, and what is known of the sign-in that it needed.
struct Prober<'a> {
    context: &'a Context<'a>,
    journey: &'a Journey,
    /// Of all the clients.
    journeys: &'a [Arc<Journey>],
    session: Session,
    /// The 401 that a request without a token drew.
    challenge: Option<ExchangeRef>,
}

/// Runs the transport probes and the guard probes, all at once.
pub async fn probe(
    context: &Context<'_>,
    journey: &Journey,
    journeys: &[Arc<Journey>],
    session: &Session,
) -> SessionProbes {
    let mut prober =
        Prober { context, journey, journeys, session: session.clone(), challenge: journey.sign_in.challenge.clone() };
    prober.session.agent.persistent = true;
    let without_header = prober.draw_challenge().await;
    if without_header.is_some() {
        prober.challenge = without_header.clone();
    }
    let has_key = journey.sign_in.key.is_some();
    prober.challenge = prober.challenge.filter(|challenge| has_key || challenge.status_in(&[401]));
    let (transport, guards) = tokio::join!(prober.transport(), prober.guards());
    SessionProbes {
        ran: true,
        without_header,
        listing: journey.catalogue.as_ref().and_then(|catalogue| catalogue.first_page.clone()),
        garbage_tokens: guards.garbage_tokens,
        foreign_origin: guards.foreign_origin,
        listing_without_token: guards.listing_without_token,
        call_without_token: guards.call_without_token,
        modern_without_token: guards.modern_without_token,
        ..transport
    }
}

impl Prober<'_> {
    fn wants(&self, check: &Check) -> bool {
        self.context.plan.wants(check)
    }

    async fn send(&self, request: Request) -> Reply {
        // A copy of a client's request has the client's options, so it would not be sent again after a time-out.
        replay(self.context, &self.session, request.with(|options| options.persistent = true)).await
    }

    async fn send_if(&self, applies: bool, request: Option<Request>) -> Option<Reply> {
        if applies { Some(self.send(request?).await) } else { None }
    }

    fn without_token(&self, request: Request) -> Request {
        request.bearer(None).with(|options| options.anonymous = self.context.plan.has_token_header())
    }

    fn listing(&self) -> Request {
        self.session.prepare("tools/list", Value::Null)
    }

    /// The request that opened the session, or for HTTP+SSE its stream.
    fn opening(&self) -> Option<Request> {
        if self.session.is_http_sse() {
            return Some(Request { url: self.context.endpoint.clone(), ..self.session.stream_request() });
        }
        Some(self.journey.handshake.as_ref()?.exchange.request.clone())
    }

    /// A read-only call that has worked.
    fn answered_call(&self) -> Option<Request> {
        let (call, tool) = self.journey.answered_call()?;
        Some(self.session.prepare_call(tool, &call.arguments, Map::new()))
    }

    /// Given a token by `--header`, a client never meets the challenge, so it is drawn here.
    async fn draw_challenge(&self) -> Option<ExchangeRef> {
        if !self.context.plan.has_token_header() || self.context.plan.policy.skip.stage(Stage::Guards) {
            return None;
        }
        Some(self.send(self.without_token(self.opening()?)).await.exchange)
    }

    /// Whether more than a tool's call needed the token.
    fn guards_listing(&self) -> bool {
        self.challenge.as_ref().is_some_and(|challenge| challenge.request.rpc_method().as_deref() != Some("tools/call"))
    }

    async fn transport(&self) -> SessionProbes {
        let context = self.context;
        let session = &self.session;
        let streamable = !session.is_http_sse();
        let stale = session.id.as_ref().map(|id| session.prepare_ping().header(SESSION_HEADER, &scrambled(id)));
        let affinity = self.wants(&check::transport::AFFINITY) && session.id.is_some();
        let signs_in = self.guards_listing() && self.journey.sign_in.refused_without_key.is_none();
        let reads_get = self.wants(&check::transport::ANONYMOUS_GET) && signs_in && streamable;
        let (unknown_tool, unknown_version, stale_session, fresh_connections, anonymous_get) = tokio::join!(
            self.send_if(self.wants(&check::calls::UNKNOWN_TOOL), unknown_call(self.journey, session)),
            self.send_if(
                self.wants(&check::transport::NEGOTIATION) && streamable,
                Some(with_unknown_version(self.journey, session))
            ),
            self.send_if(self.wants(&check::transport::STALE_SESSION), stale),
            over_fresh_connections(context, session, if affinity { FRESH_CONNECTIONS } else { 0 }),
            OptionFuture::from(reads_get.then(|| anonymous_get(context, session))),
        );
        // The refusal may have nothing to do with the version: some servers take only one client.
        let is_refused = !session.is_modern() && unknown_version.as_ref().is_some_and(|reply| reply.result().is_none());
        let second_handshake =
            self.send_if(is_refused && self.wants(&check::transport::SECOND_CLIENT), self.opening()).await;
        SessionProbes {
            second_handshake,
            unknown_tool,
            unknown_version,
            stale_session,
            fresh_connections,
            anonymous_get,
            ..Default::default()
        }
    }

    async fn guards(&self) -> SessionProbes {
        let tokenless = self.wants(&check::guards::EVERY_REQUEST) && self.guards_listing();
        let foreign = self.session.prepare_ping().header("origin", FOREIGN_ORIGIN);
        let (foreign_origin, listing_without_token, call_without_token, garbage_tokens, by_other_routes) = tokio::join!(
            self.send_if(self.wants(&check::guards::ORIGIN), Some(foreign)),
            self.send_if(tokenless, Some(self.without_token(self.listing()))),
            self.send_if(tokenless, self.answered_call().map(|call| self.without_token(call))),
            join_all(self.with_garbage_tokens().into_iter().map(|request| self.try_garbage(request))),
            join_all(self.other_routes().into_iter().map(|request| self.try_garbage(request))),
        );
        let mut garbage_tokens: Vec<Reply> = garbage_tokens.into_iter().flatten().collect();
        // How a token is refused shows in the first ones. These only show whether it is let in.
        let mut modern_without_token = None;
        for outcome in by_other_routes {
            match outcome {
                Ok(reply) if reply.is_served() || reply.exchange.is_transient() => garbage_tokens.push(reply),
                Err(open) if self.guards_only_the_earlier_era(&open) => modern_without_token = Some(*open),
                _ => {}
            }
        }
        SessionProbes {
            foreign_origin,
            listing_without_token,
            call_without_token,
            modern_without_token,
            garbage_tokens,
            ..Default::default()
        }
    }

    /// Requests that work with the real token, so that a refusal can only be the made-up one's doing.
    fn with_garbage_tokens(&self) -> Vec<Request> {
        let wanted = self.wants(&check::guards::GARBAGE_TOKEN) || self.wants(&check::guards::BAD_TOKEN_STATUS);
        if !wanted {
            return Vec::new();
        }
        let Some(challenge) = &self.challenge else { return Vec::new() };
        let guarded = match challenge.request.rpc_method().as_deref() {
            Some("tools/call") => self.in_this_session(&challenge.request),
            Some("tools/list") => self.listing(),
            _ => self.opening().unwrap_or_else(|| self.listing()),
        };
        let mut requests: Vec<Request> =
            garbage_like(&self.journey.access()).iter().map(|garbage| guarded.clone().made_up(garbage)).collect();
        // A server may verify the token that opens a session, and only look for one after that.
        let has_session = self.session.id.is_some() || self.session.is_http_sse();
        if has_session && self.guards_listing() && guarded.headers.get(SESSION_HEADER).is_none() {
            requests.push(self.listing().made_up(&noise_like(&self.journey.access())));
        }
        requests
    }

    /// With a made-up token: a call, and a request of the other protocol era. A server may have code of its own
    /// for each.
    fn other_routes(&self) -> Vec<Request> {
        if !self.wants(&check::guards::GARBAGE_TOKEN) || !self.guards_listing() {
            return Vec::new();
        }
        let of_the_other_era = self.journeys.iter().find_map(|journey| self.request_of_the_other_era(journey));
        let requests = self.answered_call().into_iter().chain(of_the_other_era);
        requests.map(|request| request.made_up(&noise_like(&self.journey.access()))).collect()
    }

    /// A request that worked for another client, if that one speaks the other protocol era.
    fn request_of_the_other_era(&self, other: &Journey) -> Option<Request> {
        let handshake = other.handshake.as_ref()?;
        let both_streamable = handshake.transport == Transport::StreamableHttp && !self.session.is_http_sse();
        let same_era = (handshake.version == MODERN) == self.session.is_modern();
        if !both_streamable || same_era {
            return None;
        }
        let listing = other.catalogue.as_ref()?.first_page.as_ref()?;
        // That client's session may have ended by now.
        Some(if handshake.session { handshake.exchange.request.clone() } else { listing.request.clone() })
    }

    /// A request of the session that the client had before it signed in, for the one that it has now.
    fn in_this_session(&self, request: &Request) -> Request {
        let request = Request { url: self.session.url.clone(), ..request.clone() };
        request.header(SESSION_HEADER, self.session.id.as_deref().unwrap_or_default())
    }

    /// `Err` holds the answer without any token, if that is served too, so that the made-up one was never looked at.
    async fn try_garbage(&self, request: Request) -> Result<Reply, Box<Reply>> {
        let reply = self.send(request.clone()).await;
        if reply.is_served() {
            let without = self.send(self.without_token(request)).await;
            if without.is_served() {
                return Err(Box::new(without));
            }
        }
        Ok(reply)
    }

    /// The reverse may be by design: a server that lets anybody initialize may not know `server/discover` as public.
    fn guards_only_the_earlier_era(&self, served: &Reply) -> bool {
        let refused = self.challenge.as_ref().and_then(|challenge| challenge.request.rpc_method());
        let is_modern = served.exchange.request.headers.get("mcp-protocol-version") == Some(MODERN);
        is_modern && refused.as_deref() == Some("initialize")
    }
}

/// A call of a tool that does not exist. `None` if the server lists no tool, or one of that name.
pub fn unknown_call(journey: &Journey, session: &Session) -> Option<Request> {
    let name_is_free = journey.tools().iter().all(|tool| tool.name != UNKNOWN_TOOL) && !journey.tools().is_empty();
    if !name_is_free {
        return None;
    }
    let request = session.prepare("tools/call", json!({"name": UNKNOWN_TOOL, "arguments": {}}));
    Some(request.with(|options| options.idempotent = true))
}

/// Sends a request that may open a session, which is then tidied like any other.
pub async fn replay(context: &Context<'_>, session: &Session, request: Request) -> Reply {
    if request.method == Method::GET {
        // To open an HTTP+SSE stream is to be served.
        let stream = context.with_call_permit(context.wire.glance(request)).await;
        let opened = stream.succeeded() && stream.is_event_stream();
        return Reply::new(stream, if opened { Answer::Result(json!({}).into()) } else { Answer::Missing });
    }
    let reply = context.with_call_permit(session.send(request)).await;
    context.cleanup.session(&reply.exchange, LEGACY[0]);
    context.deploys.note_version(&reply);
    reply
}

/// Pings in the session `count` times at once, each over a new connection.
pub async fn over_fresh_connections(context: &Context<'_>, session: &Session, count: usize) -> Vec<ExchangeRef> {
    let ping = || session.prepare_ping().with(|options| options.fresh_connection = true);
    let replies = join_all((0..count).map(|_| replay(context, session, ping()))).await;
    replies.into_iter().map(|reply| reply.exchange).collect()
}

fn with_unknown_version(journey: &Journey, session: &Session) -> Request {
    let first = match &journey.handshake {
        Some(handshake) => handshake.exchange.request.clone(),
        None => session.prepare_ping(),
    };
    let mut message = json::object(&first.body).unwrap_or_default();
    if session.is_modern() {
        message["params"]["_meta"][format!("{META}protocolVersion")] = json!(UNKNOWN_VERSION);
        return first.json(&message).header("mcp-protocol-version", UNKNOWN_VERSION);
    }
    message["params"]["protocolVersion"] = json!(UNKNOWN_VERSION);
    first.json(&message)
}

async fn anonymous_get(context: &Context<'_>, session: &Session) -> ExchangeRef {
    // A server may hold back the headers of a stream that has nothing to say.
    let agent = Agent { time_limit: Some(UNASKED_TIME_LIMIT), ..session.agent.clone() };
    let stranger = Session::new(&agent, &context.endpoint, Access::None, true);
    context.wire.glance(stranger.http(Method::GET).header("accept", "*/*")).await
}
