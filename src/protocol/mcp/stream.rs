//! Reads answers from JSON bodies and event streams, and answers the server's own requests meanwhile.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::events::Events;
use super::{Session, server_request};
use crate::base::json::{self, JsonError};
use crate::inspect::rpc::{self, Incoming};
use crate::inspect::shapes::Reader;
use crate::model::exchange::{ExchangeRef, Request, WireError};
use crate::model::mcp;
use crate::model::reply::{Answer, Reply};
use crate::wire::{Open, Tries};

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// A server that asks to be polled without a pause still gets one.
const LEAST_RETRY: Duration = Duration::from_millis(20);

/// Reads a session's own stream until the session is dropped.
pub(super) struct Listener(pub JoinHandle<()>);

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Session {
    /// Sends a request, and again if it gets no answer and that is safe.
    pub async fn send(&self, mut request: Request) -> Reply {
        let mut tries = Tries::default();
        loop {
            let reply = Box::pin(self.send_once(request.clone())).await;
            if !tries.again(&self.agent.wire, &mut request, &reply.exchange).await {
                return reply;
            }
        }
    }

    async fn send_once(&self, request: Request) -> Reply {
        let sent = json::object(&request.body).unwrap_or_default();
        let id = &sent["id"];
        let list_key = mcp::list_key(&sent["method"]);
        let reader = self.reader(sent["method"].as_str().unwrap_or_default());
        let due = self.waiting.as_ref().map(|waiting| waiting.expect(id, list_key));
        if let Some(process) = &self.process {
            return self.send_to_process(process, request, id, due).await;
        }
        let mut open = self.agent.wire.attempt(request).await;
        let accepted = open.exchange.succeeded();
        if let Some(waiting) = &self.waiting
            && !accepted
        {
            // No answer will come, and a repeat has the same id.
            waiting.withdraw(id);
        }
        let mut needed_person = false;
        let (exchange, message) = if accepted && let Some(due) = due {
            let message = self.await_on_stream(&mut open, due).await;
            (open.finish(), message)
        } else if accepted && open.exchange.is_event_stream() {
            let mut events = Events::new(open);
            let message = self.read_events(reader, &mut events, id, list_key).await;
            needed_person = events.needed_person;
            (events.open.finish(), message)
        } else {
            let fetched = open.read_all().await;
            let allowance = &self.agent.wire.allowance;
            let message = rpc::message_in_body(reader, allowance, &fetched.exchange, &fetched.body, list_key);
            (fetched.exchange, message)
        };
        let mut reply = rpc::reply(reader, id, exchange, message);
        reply.needed_person = needed_person;
        reply
    }

    async fn read_events(
        &self,
        reader: Reader<'_>,
        events: &mut Events,
        id: &Value,
        list_key: Option<&'static str>,
    ) -> Incoming {
        let mut stray = None;
        let time_limit = self.agent.wire.time_limit(&events.open.exchange.request);
        let waited = events.open.exchange.started.elapsed().unwrap_or_default();
        let deadline = Instant::now() + time_limit.saturating_sub(waited);
        loop {
            while let Some(message) = events.response(self, reader, list_key).await {
                match message {
                    Ok((message, share)) if answers(&message.value, id) => return Ok((message, share)),
                    Ok((mut other, _)) => {
                        stray = match rpc::answer_in(reader, &mut other.value, id) {
                            unreadable @ Answer::Unreadable(_) => Some(unreadable),
                            _ => None,
                        };
                    }
                    Err(error @ JsonError::Syntax(_)) => stray = Some(rpc::unparsed(error)),
                    Err(error) => return Err(rpc::unparsed(error)),
                }
            }
            if !self.resume(events, deadline, time_limit).await {
                break;
            }
        }
        let how = if events.parser.has_unclosed_event() {
            "in the middle of an event (each needs a blank line after it)"
        } else {
            "without the answer"
        };
        Err(stray.unwrap_or_else(|| Answer::Unreadable(format!("the event stream ended {how}"))))
    }

    /// Before 2026-07-28 a server may close a stream early, as often as it likes, and send the rest to a GET.
    /// The answer is still due by the `deadline`, which is the request's `time_limit` after its start.
    async fn resume(&self, events: &mut Events, deadline: Instant, time_limit: Duration) -> bool {
        let wire = &self.agent.wire;
        let closed = matches!(events.open.exchange.error, None | Some(WireError::Broken(_)));
        let Some(last_id) = events.parser.last_id.clone() else { return false };
        if matches!(events.open.exchange.error, Some(WireError::Timeout(_))) {
            // A resumed stream was given only the rest of the time.
            events.open.exchange.error = Some(WireError::Timeout(time_limit));
        }
        if !closed || self.is_modern() {
            return false;
        }
        let wait = events.parser.retry.unwrap_or(DEFAULT_RETRY).max(LEAST_RETRY);
        let left = deadline.saturating_duration_since(Instant::now() + wait);
        if left.is_zero() {
            events.open.fail(WireError::Timeout(time_limit));
            return false;
        }
        events.open.release();
        wire.rest(wait).await;
        let request = self.stream_request().header("last-event-id", &last_id);
        match wire.open(request.with(|options| options.time_limit = Some(left))).await {
            Ok(open) if open.exchange.is_event_stream() => {
                mem::replace(&mut events.open, open).finish();
                events.parser.reconnected();
                return true;
            }
            Ok(open) => {
                open.finish();
            }
            Err(refusal) => match &refusal.error {
                Some(WireError::Timeout(_)) => events.open.fail(WireError::Timeout(time_limit)),
                Some(error) => events.open.fail(error.clone()),
                None => {}
            },
        }
        false
    }

    /// With HTTP+SSE, waits for the answer to come on the session's own stream.
    async fn await_on_stream(&self, open: &mut Open, due: oneshot::Receiver<Incoming>) -> Incoming {
        let wire = &self.agent.wire;
        let time_limit = wire.time_limit(&open.exchange.request);
        let error = match wire.clock.within(false, timeout(time_limit, due)).await {
            Ok(Ok(Ok(message))) => return message,
            Ok(Ok(Err(_))) => return Err(Answer::Unreadable(rpc::STREAM_ENDED.to_owned())),
            Ok(Err(_)) => WireError::Timeout(time_limit),
            Err(error) => error,
        };
        open.fail(error);
        Err(Answer::Missing)
    }

    /// Answers a request of the server's.
    pub(super) async fn respond(&self, request: &Value) {
        let Some(response) = server_request::response_to(request) else { return };
        let mut request = self.http(Method::POST).json(&response);
        request.options.urgent = true;
        request.options.idempotent = true;
        if let Ok(open) = self.agent.wire.open(request).await {
            open.finish();
        }
    }

    pub fn stream_request(&self) -> Request {
        self.http(Method::GET).header("accept", &self.agent.profile.behaviour.http.stream_accept)
    }

    /// Opens the GET stream, waiting only briefly for its headers. The session that comes back holds it open.
    pub async fn open_stream(&self, time_limit: Duration) -> (ExchangeRef, Option<Session>) {
        let mut request = self.stream_request();
        request.options.time_limit = Some(time_limit);
        request.options.persistent = true;
        match self.open_events(request).await {
            Ok(mut open) => (open.keep_listening(), Some(self.listening_to(Events::new(open)))),
            Err(answer) => (answer, None),
        }
    }

    /// The error is an answer that is no event stream.
    async fn open_events(&self, request: Request) -> Result<Open, ExchangeRef> {
        let open = self.agent.wire.open(request).await?;
        if open.exchange.is_event_stream() { Ok(open) } else { Err(open.read_all().await.exchange) }
    }

    /// The HTTP+SSE transport of 2024-11-05: a stream whose first event names the URL to post to.
    pub async fn open_http_sse(&self) -> (ExchangeRef, Option<Session>) {
        let mut events = match self.open_events(self.stream_request()).await {
            Ok(open) => Events::new(open),
            Err(answer) => return (answer, None),
        };
        let first = events.next().await.filter(|event| event.name == "endpoint");
        let endpoint =
            first.and_then(|event| events.open.exchange.final_url().join(&String::from_utf8_lossy(&event.data)).ok());
        let Some(url) = endpoint.filter(|url| url.origin() == self.url.origin()) else {
            return (events.open.finish(), None);
        };
        for (_, value) in url.query_pairs() {
            self.agent.wire.secrets.learn(&value);
        }
        let session = Session { url, waiting: Some(Arc::default()), ..self.clone() };
        (events.open.keep_listening(), Some(session.listening_to(events)))
    }

    fn listening_to(&self, mut events: Events) -> Session {
        let session = self.clone();
        let task = tokio::spawn(async move {
            while let Some(message) = events.response(&session, session.reader(""), None).await {
                if let Some(waiting) = &session.waiting
                    && !matches!(message, Err(JsonError::Syntax(_)))
                {
                    waiting.deliver(message.map_err(rpc::unparsed));
                }
            }
            if let Some(waiting) = &session.waiting {
                waiting.close();
            }
        });
        Session { _listener: Some(Arc::new(Listener(task))), ..self.clone() }
    }
}

/// Whether a message answers the request with this id. An error that names no request does.
fn answers(message: &Value, id: &Value) -> bool {
    rpc::same_id(&message["id"], id) || (message["id"].is_null() && message.get("error").is_some())
}
