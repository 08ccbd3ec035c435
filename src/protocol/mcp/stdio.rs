//! A session with a server that is a process of our own.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot::Receiver;
use tokio::time::timeout;

use super::stream::Listener;
use super::waiting::Waiting;
use super::{Session, server_request};
use crate::base::json::JsonError;
use crate::base::text::excerpt;
use crate::inspect::rpc::{self, Incoming};
use crate::model::exchange::{ExchangeRef, Headers, Request, Response, WireError};
use crate::model::reply::{Answer, Reply};
use crate::wire::stdio::{Lines, Process};
use crate::wire::{Open, Wire};

impl Session {
    /// Starts the server. The error is an exchange that says why it could not be.
    pub async fn with_process(self) -> Result<Self, ExchangeRef> {
        let wire = self.agent.wire.clone();
        let (process, lines) =
            wire.clock.within(false, async { wire.start_process() }).await.flatten().map_err(|error| {
                let mut open = Open::new(&wire, self.http(http::Method::POST));
                open.fail(error);
                open.finish()
            })?;
        let process = Arc::new(process);
        let waiting = Arc::new(Waiting::default());
        let reader = tokio::spawn(read(wire, process.clone(), lines, waiting.clone()));
        Ok(Self { process: Some(process), waiting: Some(waiting), _listener: Some(Arc::new(Listener(reader))), ..self })
    }

    /// Whether a request that timed out has still had no answer.
    pub fn was_ignored(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.has_abandoned())
    }

    /// An answer is recorded as a 200, and a notification as a 202, so that one record serves both transports.
    pub(super) async fn send_to_process(
        &self,
        process: &Process,
        request: Request,
        id: &Value,
        due: Option<Receiver<Incoming>>,
    ) -> Reply {
        let wire = &self.agent.wire;
        let line = request.body.clone();
        let time_limit = wire.time_limit(&request);
        let mut open = Open::new(wire, Request { headers: Headers::default(), ..request });
        let work = async {
            process.write(&line).await;
            match due {
                Some(due) if process.ended.get().is_none() => due.await.ok(),
                Some(_) => None,
                None => Some(Err(Answer::Missing)),
            }
        };
        let outcome = match wire.clock.within(false, timeout(time_limit, work)).await {
            Ok(Ok(Some(incoming))) => Ok(incoming),
            Ok(Ok(None)) => Err(process.ended.get().cloned().unwrap_or(WireError::Interrupted)),
            Ok(Err(_)) => Err(WireError::Timeout(time_limit)),
            Err(error) => Err(error),
        };
        open.exchange.overlapped = process.overlapped();
        let incoming = match outcome {
            Ok(incoming) => {
                let status = if id.is_null() { 202 } else { 200 };
                open.exchange.response = Some(Response::new(status, Headers::default()));
                incoming
            }
            Err(error) => {
                open.fail(error);
                Err(Answer::Missing)
            }
        };
        if let Ok((message, _)) = &incoming {
            open.keep(&message.start);
        }
        let exchange = open.finish();
        rpc::reply(self.reader(&exchange.request.rpc_method().unwrap_or_default()), id, exchange, incoming)
    }
}

/// Reads the process's stdout to its end: delivers answers, and responds to the server's own requests.
async fn read(wire: Arc<Wire>, process: Arc<Process>, mut lines: Lines, waiting: Arc<Waiting>) {
    let why = loop {
        let line = match lines.next(&wire, &process).await {
            Ok(line) if line.trim_ascii().is_empty() => continue,
            Ok(line) => line,
            Err(why) => break why,
        };
        let parsed = wire.allowance.parse(&line, waiting.list_key());
        if let Ok((message, _)) = &parsed {
            process.note_if_aside(&message.value, line.len());
        }
        match parsed {
            Ok((message, _)) if message.value["jsonrpc"] == "2.0" && message.value.get("method").is_some() => {
                if let Some(response) = server_request::response_to(&message.value) {
                    process.write(response.to_string().as_bytes()).await;
                }
            }
            Ok((mut message, share)) if message.value["jsonrpc"] == "2.0" => {
                message.start = line[..line.len().min(Response::KEPT + 1)].into();
                waiting.deliver(Ok((message, share)));
            }
            Ok(_) | Err(JsonError::Syntax(_)) => {
                process.noise.get_or_init(|| excerpt(&String::from_utf8_lossy(&line)));
            }
            Err(error) => waiting.deliver(Err(rpc::unparsed(error))),
        }
        // Lines may never stop coming, and the requests that wait must still time out.
        tokio::task::consume_budget().await;
    };
    process.ended.set(why).ok();
    waiting.close();
}
