//! Either era's handshake, and the fallbacks between them.

use std::time::Duration;

use serde_json::{Value, json};

use super::Walker;
use crate::base::json;
use crate::base::text::{self, excerpt};
use crate::inspect::challenge;
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::{LEGACY, META, MODERN, OLDEST, SESSION_HEADER, UNSUPPORTED_VERSION};
use crate::model::profile::behaviour::Era;
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, Handshake, Stop};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

/// The errors by which a 2026-07-28 server says that the request itself is wrong.
const MODERN_REFUSALS: [i64; 2] = [crate::model::mcp::HEADER_MISMATCH, crate::model::mcp::MISSING_CAPABILITY];

fn offered_versions(reply: &Reply) -> Option<Vec<&str>> {
    match &reply.answer {
        Answer::Error { code: UNSUPPORTED_VERSION, data, .. } => Some(json::strings(&data["supported"])),
        Answer::Result(result) => Some(json::strings(&result["supportedVersions"])),
        _ => None,
    }
}

/// The version that an answer to `initialize` agrees on, if a client can use it.
pub fn initialized<'a>(reply: &'a Reply, asked: &str, refusal: impl FnOnce() -> Stop) -> Result<&'a str, Stop> {
    let version = reply.result().and_then(|result| result["protocolVersion"].as_str());
    let wrong_version = |detail: String| Stop::new(Stage::Initialize, Cause::Version, detail).at(&reply.exchange);
    let Some(result) = reply.result() else {
        return Err(offered_versions(reply).map_or_else(refusal, |offered| {
            wrong_version(format!("the server speaks only {}, and refuses initialize at {asked}", text::list(offered)))
        }));
    };
    let Some(version) = version.filter(|version| LEGACY.contains(version)) else {
        return Err(wrong_version(format!(
            "initialize answers the protocol version {}, which the client does not know",
            excerpt(version.unwrap_or("(none)"))
        )));
    };
    if let Some(field) = ["capabilities", "serverInfo"].into_iter().find(|field| !result[*field].is_object()) {
        return Err(Stop::answer(Stage::Initialize, &reply.exchange)
            .because(&format!("the result of initialize has no {field} object")));
    }
    Ok(version)
}

/// The reply that tells most when the HTTP+SSE stream came to nothing. `posted` is the refusal that led to it.
fn without_http_sse(posted: Option<Reply>, stream: ExchangeRef) -> Reply {
    let has_endpoint_event = stream.succeeded() && stream.is_event_stream() && stream.text().contains("endpoint");
    if has_endpoint_event {
        let begins = excerpt(&stream.text());
        let why = format!("the stream does not begin with an endpoint event for the server's own origin: {begins}");
        return Reply::new(stream, Answer::Unreadable(why));
    }
    let tells_more = stream.status_in(&[401]) || (stream.is_event_stream() && stream.error.is_some());
    match posted {
        Some(posted) if !tells_more => posted,
        _ => Reply::new(stream, Answer::Missing),
    }
}

/// Whether a refused `initialize` leaves hope for `server/discover`.
pub(super) fn may_be_modern_only(stop: &Stop) -> bool {
    matches!(stop.cause(), Some(Cause::Version | Cause::RpcError(_)))
        && stop.exchange.as_ref().is_none_or(|answer| !answer.status_in(&[401, 403]) && !answer.is_rate_limit())
}

impl Walker<'_> {
    pub(super) async fn handshake(&mut self) -> Result<Session, Stop> {
        if self.context.plan.is_stdio() {
            return self.handshake_over_stdio().await;
        }
        let era = self.journey.profile.behaviour.mcp.era;
        let mut refused = None;
        if era == Era::ModernFirst {
            match self.discover_server(None).await? {
                Ok(session) => return Ok(session),
                Err(reply) => refused = Some(reply),
            }
        }
        let outcome = self.initialize().await;
        if era == Era::LegacyFirst
            && outcome.as_ref().is_err_and(may_be_modern_only)
            && let Ok(Ok(session)) = self.discover_server(None).await
        {
            return Ok(session);
        }
        if let Some(refused) = refused.filter(|refused| outcome.is_ok() && refused.exchange.status() >= Some(500)) {
            let sighting =
                Quirk::DiscoverCrashes.seen(format!("server/discover → {}", describe::outcome(&refused.exchange)));
            self.journey.quirks.record_or_stop(Stage::Initialize, sighting.at(&refused.exchange))?;
        }
        outcome
    }

    /// The inner error is an answer after which a client falls back to `initialize`.
    pub(super) async fn discover_server(
        &mut self,
        time_limit: Option<Duration>,
    ) -> Result<Result<Session, Reply>, Stop> {
        let mut session = self.new_session();
        session.version = Some(MODERN.to_owned());
        let reply = session
            .send(
                session
                    .prepare("server/discover", json!({}))
                    .with(|options| options.time_limit = time_limit.or(options.time_limit)),
            )
            .await;
        self.note_contact(&reply);
        let exchange = &reply.exchange;
        match reply.result() {
            Some(result) if offered_versions(&reply).is_some_and(|versions| versions.contains(&MODERN)) => {
                self.record_handshake(&session, &reply, &result["_meta"][format!("{META}serverInfo")]);
                self.inspect(Stage::Initialize, &session, &reply)?;
                Ok(Ok(session))
            }
            _ if exchange.request.is_stdio()
                && matches!(exchange.error, Some(WireError::Timeout(_) | WireError::Exited(_))) =>
            {
                Ok(Err(reply))
            }
            _ if exchange.error.is_some()
                || exchange.status_in(&[401, 429])
                || exchange.is_rate_limit()
                || challenge::read(exchange).wants_more_scope() =>
            {
                Err(self.refusal(&reply))
            }
            _ if self.agent.profile.behaviour.mcp.always_falls_back => Ok(Err(reply)),
            _ if reply.error_code().is_some_and(|code| MODERN_REFUSALS.contains(&code)) => Err(self.refusal(&reply)),
            _ => Ok(Err(reply)),
        }
    }

    pub(super) async fn initialize(&mut self) -> Result<Session, Stop> {
        let mcp = &self.agent.profile.behaviour.mcp;
        let params =
            json!({"protocolVersion": mcp.version, "capabilities": mcp.capabilities, "clientInfo": mcp.client_info});
        let (mut session, asked) = (self.new_session(), mcp.version.clone());
        let by_url = mcp.sse_by_url && self.context.endpoint.path().ends_with("/sse");
        let posted = if by_url { None } else { Some(session.ask("initialize", params.clone()).await) };
        let may_be_http_sse = |reply: &Reply| {
            reply.exchange.status_in(&[400, 404, 405]) && reply.error_code() != Some(UNSUPPORTED_VERSION)
        };
        let reply = match posted {
            Some(reply) if !mcp.sse_fallback || !may_be_http_sse(&reply) => reply,
            posted => match session.open_http_sse().await {
                (stream, Some(older)) => {
                    self.journey.contact.get_or_insert_with(|| stream.clone());
                    if !by_url {
                        let sighting = Quirk::LegacyTransport.seen("the server speaks only the HTTP+SSE transport");
                        self.journey.quirks.record_or_stop(Stage::Initialize, sighting.at(&stream))?;
                    }
                    self.journey.followed_endpoint_event = true;
                    session = older;
                    session.ask("initialize", params).await
                }
                (stream, None) => without_http_sse(posted, stream),
            },
        };
        self.note_contact(&reply);
        let version = reply.result().and_then(|result| result["protocolVersion"].as_str());
        self.context
            .cleanup
            .session(&reply.exchange, version.filter(|version| LEGACY.contains(version)).unwrap_or(&asked));
        let version = initialized(&reply, &asked, || self.refusal(&reply))?;
        (session.version, session.id) =
            (Some(version.to_owned()), reply.exchange.header(SESSION_HEADER).map(str::to_owned));
        self.record_handshake(&session, &reply, reply.result().map_or(&Value::Null, |result| &result["serverInfo"]));
        self.inspect(Stage::Initialize, &session, &reply)?;
        if version == OLDEST && !session.is_http_sse() {
            self.journey.quirks.record_or_stop(
                Stage::Initialize,
                Quirk::OldVersion
                    .seen(format!("the server answers with the protocol version {OLDEST}"))
                    .at(&reply.exchange),
            )?;
        }
        self.announce(&session).await.map(|()| session)
    }

    async fn announce(&mut self, session: &Session) -> Result<(), Stop> {
        let answer = session.notify("notifications/initialized").await;
        if !answer.succeeded() {
            return Err(Stop::answer(Stage::Initialize, &answer).because("that was notifications/initialized"));
        }
        self.journey.handshake.iter_mut().for_each(|handshake| handshake.notified = true);
        let quirk = match answer.status() {
            Some(202) => return Ok(()),
            _ if session.is_http_sse() => return Ok(()),
            Some(204) => Quirk::Notification204,
            _ => Quirk::Notification200,
        };
        self.journey.quirks.record_or_stop(
            Stage::Initialize,
            quirk
                .seen(format!(
                    "notifications/initialized is answered with {}, not 202",
                    answer.status().unwrap_or_default()
                ))
                .at(&answer),
        )
    }

    fn record_handshake(&mut self, session: &Session, reply: &Reply, info: &Value) {
        let field = |name: &str| info[name].as_str().map(excerpt);
        self.journey.handshake = Some(Handshake {
            version: session.version.clone().unwrap_or_default(),
            transport: session.transport(),
            server_name: field("name"),
            server_version: field("version"),
            declares_tools: reply.result().is_some_and(|result| !result["capabilities"]["tools"].is_null()),
            session: session.id.is_some(),
            exchange: reply.exchange.clone(),
            notified: false,
            stream: None,
        });
    }

    fn note_contact(&mut self, reply: &Reply) {
        if reply.result().is_some() || reply.error_code().is_some() || reply.exchange.status_in(&[401]) {
            self.journey.contact.get_or_insert_with(|| reply.exchange.clone());
        }
    }

    fn refusal(&self, reply: &Reply) -> Stop {
        Stop::reply(if self.journey.contact.is_some() { Stage::Initialize } else { Stage::Connect }, reply)
    }
}
