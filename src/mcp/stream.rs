//! Reads answers from JSON bodies and event streams, and answers the server's own requests meanwhile.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::reply::{self, Answer, Reply};
use super::{METHOD_NOT_FOUND, Session};
use crate::json::{self, JsonError};
use crate::lock;
use crate::wire::sse::{Event, Parser};
use crate::wire::{Open, Request, Shared, WireError};

const MAX_RESUMPTIONS: usize = 5;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);

pub(super) type Waiting = Mutex<Vec<(Value, oneshot::Sender<Result<Value, JsonError>>)>>;

/// Reads a session's own stream until the session is dropped.
pub(super) struct Listener(JoinHandle<()>);

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}

struct Events {
    open: Open,
    parser: Parser,
    needed_person: bool,
}

impl Events {
    fn new(open: Open) -> Self {
        Self { open, parser: Parser::default(), needed_person: false }
    }

    async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.parser.pop() {
                return Some(event);
            }
            let chunk = self.open.chunk().await?;
            if let Err(error) = self.parser.push(&chunk) {
                self.open.fail(error);
            }
        }
    }

    /// The next message that answers a request. The server's requests are answered on the way.
    async fn response(&mut self, session: &Session) -> Option<Result<Value, JsonError>> {
        loop {
            let event = self.next().await?;
            if !["", "message"].contains(&event.name.as_str()) {
                continue;
            }
            match json::parse(&event.data) {
                Ok(message) if message.get("method").is_some() => {
                    self.needed_person |= reply::needs_person(&message);
                    session.respond(&message).await;
                }
                other => return Some(other),
            }
        }
    }
}

impl Session {
    pub async fn send(&self, request: Request) -> Reply {
        let id = json::object(&request.body).unwrap_or_default()["id"].take();
        let due = self.waiting.as_ref().map(|waiting| {
            let (sender, receiver) = oneshot::channel();
            lock(waiting).push((id.clone(), sender));
            receiver
        });
        let mut open = self.agent.wire.open(request).await;
        let (accepted, mut needed_person) = (open.exchange.succeeded(), false);
        let (exchange, message) = match due {
            Some(due) if accepted => {
                let message = self.await_on_stream(&mut open, due).await;
                (open.finish(), message)
            }
            _ if accepted && open.exchange.is_event_stream() => {
                let mut events = Events::new(open);
                let message = self.read_events(&mut events, &id).await;
                needed_person = events.needed_person;
                (events.open.finish(), message)
            }
            _ => {
                let fetched = open.read_all().await;
                let message = message_in_body(&fetched.exchange, &fetched.body);
                (fetched.exchange, message)
            }
        };
        let id_as_string = message.as_ref().is_ok_and(|message| message["id"].is_string() && id.is_number());
        let answer = match message {
            Ok(message) => reply::answer_in(message, &id),
            Err(_) if exchange.error.is_some() => Answer::Missing,
            Err(answer) => answer,
        };
        Reply { exchange, answer, id_as_string, needed_person }
    }

    async fn read_events(&self, events: &mut Events, id: &Value) -> Result<Value, Answer> {
        let mut stray = None;
        for _ in 0..=MAX_RESUMPTIONS {
            while let Some(message) = events.response(self).await {
                match message {
                    Ok(message)
                        if reply::same_id(&message["id"], id)
                            || (message["id"].is_null() && message.get("error").is_some()) =>
                    {
                        return Ok(message);
                    }
                    Ok(other) => {
                        stray =
                            Some(reply::answer_in(other, id)).filter(|answer| matches!(answer, Answer::Unreadable(_)))
                    }
                    Err(error @ JsonError::Syntax(_)) => stray = Some(reply::unparsed(error)),
                    Err(error) => return Err(reply::unparsed(error)),
                }
            }
            if !self.resume(events).await {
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

    /// Before 2026-07-28 a server may close a stream early, and send the rest to a GET.
    async fn resume(&self, events: &mut Events) -> bool {
        let wire = &self.agent.wire;
        let closed = matches!(events.open.exchange.error, None | Some(WireError::Broken(_)));
        let wait = events.parser.retry.unwrap_or(DEFAULT_RETRY);
        let Some(last_id) =
            events.parser.last_id.clone().filter(|_| closed && !self.is_modern() && wire.can_wait(wait))
        else {
            return false;
        };
        events.open.release();
        wire.rest(wait).await;
        let open = wire.open(self.stream_request().header("last-event-id", &last_id)).await;
        if !(open.exchange.succeeded() && open.exchange.is_event_stream()) {
            open.finish();
            return false;
        }
        std::mem::replace(&mut events.open, open).finish();
        events.parser.reconnected();
        true
    }

    async fn await_on_stream(
        &self,
        open: &mut Open,
        due: oneshot::Receiver<Result<Value, JsonError>>,
    ) -> Result<Value, Answer> {
        let wire = &self.agent.wire;
        let patience = wire.patience(&open.exchange.request);
        match wire
            .clock
            .within(false, timeout(patience, due))
            .await
            .and_then(|waited| waited.map_err(|_| WireError::Timeout(patience)))
        {
            Ok(Ok(message)) => message.map_err(reply::unparsed),
            Ok(Err(_)) => Err(Answer::Unreadable("the event stream ended without the answer".to_owned())),
            Err(error) => {
                open.fail(error);
                Err(Answer::Missing)
            }
        }
    }

    async fn respond(&self, request: &Value) {
        let Some(id) = request.get("id") else { return };
        let response = match reply::unattended(request) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
            }
        };
        self.agent
            .wire
            .open(self.http(Method::POST).json(&response).with(|manner| manner.urgent = true))
            .await
            .finish();
    }

    pub fn stream_request(&self) -> Request {
        self.http(Method::GET).header("accept", &self.agent.profile.does.http.stream_accept)
    }

    /// Opens the GET stream, waiting only briefly for its headers. The session that comes back holds it open.
    pub async fn open_stream(&self, patience: Duration) -> (Shared, Option<Session>) {
        let mut open =
            self.agent.wire.open(self.stream_request().with(|manner| manner.patience = Some(patience))).await;
        if !(open.exchange.succeeded() && open.exchange.is_event_stream()) {
            return (open.read_all().await.exchange, None);
        }
        (open.keep_listening(), Some(self.listening_to(Events::new(open))))
    }

    /// The HTTP+SSE transport of 2024-11-05: a stream whose first event names the URL to post to.
    pub async fn open_http_sse(&self) -> (Shared, Option<Session>) {
        let open = self.agent.wire.open(self.stream_request()).await;
        if !(open.exchange.succeeded() && open.exchange.is_event_stream()) {
            return (open.read_all().await.exchange, None);
        }
        let mut events = Events::new(open);
        let first = events.next().await.filter(|event| event.name == "endpoint");
        let endpoint =
            first.and_then(|event| events.open.exchange.final_url().join(&String::from_utf8_lossy(&event.data)).ok());
        let Some(url) = endpoint.filter(|url| url.origin() == self.url.origin()) else {
            return (events.open.finish(), None);
        };
        url.query_pairs().for_each(|(_, session)| self.agent.wire.secrets.learn(&session));
        let session = Session { url, waiting: Some(Arc::default()), ..self.clone() };
        (events.open.keep_listening(), Some(session.listening_to(events)))
    }

    fn listening_to(&self, mut events: Events) -> Session {
        let session = self.clone();
        let task = tokio::spawn(async move {
            while let Some(message) = events.response(&session).await {
                let Some(waiting) = &session.waiting else { continue };
                let mut waiting = lock(waiting);
                let waiter = match &message {
                    Ok(message) => waiting.iter().position(|(id, _)| reply::same_id(&message["id"], id)),
                    Err(JsonError::Syntax(_)) => None,
                    Err(_) => waiting.iter().position(|(_, sender)| !sender.is_closed()),
                };
                if let Some(index) = waiter {
                    waiting.swap_remove(index).1.send(message).ok();
                }
            }
            session.waiting.inspect(|waiting| lock(waiting).clear());
        });
        Session { _listener: Some(Arc::new(Listener(task))), ..self.clone() }
    }
}

fn message_in_body(exchange: &Shared, body: &[u8]) -> Result<Value, Answer> {
    if !exchange.succeeded() {
        return json::object(body).filter(|message| message["error"]["code"].is_i64()).ok_or(Answer::Missing);
    }
    match exchange.media_type().as_str() {
        _ if body.is_empty() => Err(Answer::Unreadable("the answer is empty".to_owned())),
        _ if exchange.is_html() => Err(Answer::Unreadable("an HTML page came in place of JSON-RPC".to_owned())),
        "application/json" => json::parse(body).map_err(reply::unparsed),
        _ => Err(Answer::Unreadable("clients need the Content-Type application/json or text/event-stream".to_owned())),
    }
}
