//! A session of the probes' own, and what it has been answered.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::base::json;
use crate::inspect::transcript;
use crate::model::exchange::{ExchangeRef, Headers, Request, Response, WireError};
use crate::model::mcp::META;
use crate::model::record::{Call, Journey, Probe, Probed, ProbedSession};
use crate::model::reply::{Answer, Reply};
use crate::model::tool::Tool;
use crate::protocol::mcp::Session;
use crate::run::Context;
use crate::run::probe::documents::UNASKED_TIME_LIMIT;
use crate::run::probe::session::replay;

const MAX_CALLS: usize = 3;
/// How long a stream that stays open is listened to, once it has nothing more that is due.
const LISTENING: Duration = Duration::from_millis(200);

pub struct Prober<'a> {
    pub context: &'a Context<'a>,
    pub journey: &'a Journey,
    pub session: Session,
    pub seen: ProbedSession,
}

impl<'a> Prober<'a> {
    pub fn new(context: &'a Context<'a>, journey: &'a Journey, session: Session) -> Self {
        let seen =
            ProbedSession { is_modern: false, capabilities: Value::Null, answers: Vec::new(), lists: Vec::new() };
        Self { context, journey, session, seen }
    }

    /// Notes the answer that opened the session.
    pub fn opened(&mut self, handshake: Reply) {
        self.seen.is_modern = self.session.is_modern();
        self.seen.capabilities = handshake.result().map(|result| result["capabilities"].clone()).unwrap_or_default();
        self.keep(Probe::Handshake, handshake);
    }

    pub async fn finish(self) -> ProbedSession {
        if let Some(process) = &self.session.process {
            process.end().await;
        }
        self.seen
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.seen.capabilities[capability].is_null()
    }

    /// The journey's calls that may be made again: read-only, answered without an error, and small.
    pub fn repeatable_calls(&self) -> Vec<(&'a Tool, &'a Call)> {
        let mut calls = Vec::new();
        for call in self.journey.calls.iter().flatten() {
            let Some((tool, reply)) = call.sent() else { continue };
            let is_small = reply.exchange.body().len() <= Response::KEPT;
            // Of two tools with one name, the server may run the one that writes.
            let only_reads = self.journey.tools().iter().all(|other| other.name != tool.name || other.read_only);
            if tool.read_only && only_reads && is_small && reply.complaint().is_none() {
                calls.push((tool, call));
            }
        }
        calls.truncate(MAX_CALLS);
        calls
    }

    /// Sends a request, and leaves its answer to the caller.
    pub async fn send(&self, request: Request) -> Reply {
        replay(self.context, &self.session, request).await
    }

    pub fn keep(&mut self, probe: Probe, reply: Reply) {
        let aside = match &self.session.process {
            Some(process) => process.take_aside(),
            None => transcript::aside(&reply.exchange),
        };
        self.seen.answers.push(Probed { probe, reply, aside });
    }

    /// A process that has exited or fallen silent would only make each further probe wait.
    pub fn has_lost_its_process(&self) -> bool {
        self.seen.process_lost_at().is_some()
    }

    pub async fn ask(&mut self, probe: Probe, request: Request) {
        if !self.has_lost_its_process() {
            let reply = self.send(request).await;
            self.keep(probe, reply);
        }
    }

    /// Over stdio they go one by one, since only time tells which request a notification belongs to.
    pub async fn ask_all(&mut self, requests: Vec<(Probe, Request)>) {
        if self.session.process.is_some() {
            for (probe, request) in requests {
                self.ask(probe, request).await;
            }
            return;
        }
        let sending = requests.into_iter().map(async |(probe, request)| (probe, self.send(request).await));
        for (probe, reply) in join_all(sending).await {
            self.keep(probe, reply);
        }
    }

    /// The latest answer to a probe.
    pub fn answer_to(&self, probe: Probe) -> Option<&Reply> {
        self.seen.answers.iter().rfind(|probed| probed.probe == probe).map(|probed| &probed.reply)
    }

    pub async fn notify(&mut self, probe: Probe, method: &str) {
        if self.has_lost_its_process() {
            return;
        }
        let exchange = self.session.notify(method).await;
        if self.session.process.is_some() {
            // A process that wrongly answers does so at once.
            self.context.wire.rest(LISTENING).await;
        }
        self.keep(probe, Reply::new(exchange, Answer::Missing));
    }

    /// Sends a request whose answer may never end, and keeps what comes first.
    pub async fn listen(&mut self, probe: Probe, mut request: Request) {
        if self.has_lost_its_process() {
            return;
        }
        if self.session.process.is_some() {
            request.options.time_limit = Some(LISTENING * 5);
            let reply = self.send(request).await;
            let aside = self.session.process.as_ref().map(|process| process.take_aside()).unwrap_or_default();
            // Silence is the right answer here, so it is not kept as a failure.
            let mut exchange = (*reply.exchange).clone();
            exchange.error.take_if(|error| matches!(error, WireError::Timeout(_)));
            exchange.response.get_or_insert_with(|| Response::new(200, Headers::default()));
            self.seen.answers.push(Probed { probe, reply: Reply::new(exchange.into(), reply.answer), aside });
            return;
        }
        request.options.time_limit = Some(UNASKED_TIME_LIMIT);
        let exchange = self.start_of_stream(request, probe == Probe::Listen).await;
        self.keep(probe, Reply::new(exchange, Answer::Missing));
    }

    async fn start_of_stream(&self, request: Request, a_message_is_due: bool) -> ExchangeRef {
        let mut open = match self.context.wire.open(request).await {
            Ok(open) => open,
            Err(refusal) => return refusal,
        };
        while a_message_is_due && transcript::messages(&open.exchange).is_empty() {
            if open.exchange.body().len() > Response::KEPT || open.chunk(0).await.is_none() {
                return open.finish();
            }
        }
        let until = Instant::now() + LISTENING;
        while open.exchange.body().len() <= Response::KEPT && Instant::now() < until {
            let Ok(Some(_)) = timeout_at(until, open.chunk(0)).await else { break };
        }
        open.finish()
    }
}

/// The request with a change to its message.
pub fn edited(request: Request, change: impl FnOnce(&mut Value)) -> Request {
    let mut message = json::object(&request.body).unwrap_or_default();
    change(&mut message);
    request.json(&message)
}

/// The request without one of the specification's own fields in `_meta`.
pub fn without_meta(request: Request, field: &str) -> Request {
    edited(request, |message| {
        if let Some(meta) = message["params"]["_meta"].as_object_mut() {
            meta.shift_remove(&format!("{META}{field}"));
        }
    })
}
