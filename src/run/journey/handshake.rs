//! Either era's handshake, and the fallbacks between them.

use std::time::Duration;

use serde_json::{Value, json};

use super::Walker;
use crate::base::text::excerpt;
use crate::inspect::{challenge, handshake, result};
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::{HEADER_MISMATCH, LEGACY, MISSING_CAPABILITY, MODERN, SESSION_HEADER, UNSUPPORTED_VERSION};
use crate::model::profile::behaviour::Era;
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, Stop};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

const DISCOVER: &str = "server/discover";
/// The errors by which a 2026-07-28 server says that the request itself is wrong.
const MODERN_REFUSALS: [i64; 2] = [HEADER_MISMATCH, MISSING_CAPABILITY];

/// How `server/discover` ends, short of stopping the client.
pub(super) enum Discovered {
    Session(Box<Session>),
    /// After this answer a client falls back to `initialize`.
    FallBack(ExchangeRef),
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
        let mut crash = None;
        if era == Era::ModernFirst {
            match self.discover_server(None).await? {
                Discovered::Session(session) => return Ok(*session),
                Discovered::FallBack(refusal) => crash = handshake::discover_quirk(&refusal),
            }
        }
        let outcome = self.initialize().await;
        if era == Era::LegacyFirst
            && outcome.as_ref().is_err_and(may_be_modern_only)
            && let Ok(Discovered::Session(session)) = self.discover_server(None).await
        {
            return Ok(*session);
        }
        let session = outcome?;
        self.journey.quirks.record_all_or_stop(Stage::Initialize, crash)?;
        Ok(session)
    }

    pub(super) async fn discover_server(&mut self, time_limit: Option<Duration>) -> Result<Discovered, Stop> {
        let mut session = self.new_session();
        session.version = Some(MODERN.to_owned());
        let mut request = session.prepare(DISCOVER, json!({}));
        request.options.time_limit = time_limit.or(request.options.time_limit);
        let reply = session.send(request).await;
        self.note_contact(&reply);
        if let Some(agreed) = handshake::discovered(&reply, session.transport()) {
            let is_set_aside = self.journey.quirks.falls_back(&result::quirks(session.reader(DISCOVER), &reply));
            if !is_set_aside {
                self.journey.handshake = Some(agreed);
            }
            self.inspect(Stage::Initialize, &session, DISCOVER, &reply)?;
            return Ok(if is_set_aside {
                Discovered::FallBack(reply.exchange)
            } else {
                Discovered::Session(Box::new(session))
            });
        }
        if self.falls_back_after(&reply) {
            return Ok(Discovered::FallBack(reply.exchange));
        }
        Err(Stop::reply(self.stage_of_a_refusal(), &reply))
    }

    fn falls_back_after(&self, reply: &Reply) -> bool {
        let exchange = &reply.exchange;
        if exchange.request.is_stdio() && matches!(exchange.error, Some(WireError::Timeout(_) | WireError::Exited(_))) {
            return true;
        }
        let says_nothing_of_the_era = exchange.error.is_some()
            || exchange.status_in(&[401, 429])
            || exchange.is_rate_limit()
            || challenge::read(exchange).wants_more_scope()
            || challenge::is_taken_for_one(exchange, &self.agent.profile);
        if says_nothing_of_the_era {
            return false;
        }
        let is_from_a_modern_server = reply.error_code().is_some_and(|code| MODERN_REFUSALS.contains(&code));
        self.agent.profile.behaviour.mcp.always_falls_back || !is_from_a_modern_server
    }

    pub(super) async fn initialize(&mut self) -> Result<Session, Stop> {
        let asked = self.agent.profile.behaviour.mcp.version.clone();
        let (mut session, reply) = self.send_initialize().await?;
        self.note_contact(&reply);
        // Even an answer that the client refuses may have opened a session.
        let answered = reply.result().and_then(|result| result["protocolVersion"].as_str());
        let known_version = answered.filter(|version| LEGACY.contains(version));
        self.context.cleanup.session(&reply.exchange, known_version.unwrap_or(&asked));

        let reader = session.reader("initialize");
        let agreed = handshake::initialized(reader, &reply, &asked, session.transport(), self.stage_of_a_refusal())?;
        session.version = Some(agreed.version.clone());
        session.id = reply.exchange.header(SESSION_HEADER).map(str::to_owned);
        let old_version = handshake::version_quirk(&agreed);
        self.journey.handshake = Some(agreed);
        self.inspect(Stage::Initialize, &session, "initialize", &reply)?;
        self.journey.quirks.record_all_or_stop(Stage::Initialize, old_version)?;

        let answer = session.notify("notifications/initialized").await;
        let sighting = handshake::notified(&answer, session.transport(), &self.journey.profile)?;
        if let Some(agreed) = &mut self.journey.handshake {
            agreed.notified = true;
        }
        self.journey.quirks.record_all_or_stop(Stage::Initialize, sighting)?;
        Ok(session)
    }

    /// Sends `initialize` over the transport that the client ends up with.
    async fn send_initialize(&mut self) -> Result<(Session, Reply), Stop> {
        let rules = &self.agent.profile.behaviour.mcp;
        let params = rules.initialize_params(&rules.version);
        let session = self.new_session();
        if rules.sse_by_url && self.context.endpoint.path().ends_with("/sse") {
            return self.initialize_over_http_sse(session, params, None).await;
        }
        let reply = session.ask("initialize", params.clone()).await;
        let may_be_http_sse =
            reply.exchange.status_in(&[400, 404, 405]) && reply.error_code() != Some(UNSUPPORTED_VERSION);
        if rules.sse_fallback && may_be_http_sse {
            return self.initialize_over_http_sse(session, params, Some(reply)).await;
        }
        Ok((session, reply))
    }

    /// `posted` is the refusal that made the client fall back, unless the URL told it which transport to use.
    async fn initialize_over_http_sse(
        &mut self,
        session: Session,
        params: Value,
        posted: Option<Reply>,
    ) -> Result<(Session, Reply), Stop> {
        let (stream, older) = session.open_http_sse().await;
        let Some(older) = older else { return Ok((session, without_http_sse(posted, stream))) };
        self.journey.contact.get_or_insert_with(|| stream.clone());
        if posted.is_some() {
            let sighting = Quirk::LegacyTransport.seen("the server speaks only the HTTP+SSE transport");
            self.journey.quirks.record_or_stop(Stage::Initialize, sighting.at(&stream))?;
        }
        self.journey.followed_endpoint_event = true;
        let reply = older.ask("initialize", params).await;
        Ok((older, reply))
    }

    fn note_contact(&mut self, reply: &Reply) {
        if handshake::is_contact(reply) {
            self.journey.contact.get_or_insert_with(|| reply.exchange.clone());
        }
    }

    fn stage_of_a_refusal(&self) -> Stage {
        if self.journey.contact.is_some() { Stage::Initialize } else { Stage::Connect }
    }
}
