//! The requests that a client sends beside `tools/list`. Some clients lose every tool when one of these fails.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::Walker;
use crate::check;
use crate::inspect::{extra, rpc};
use crate::model::exchange::WireError;
use crate::model::mcp::{Declared, Extra};
use crate::model::record::{Stop, Transport};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

/// The requests that are due in one session.
#[derive(Default)]
pub struct Extras {
    due: Vec<Extra>,
    declared: Declared,
    stream_time_limit: Duration,
}

/// A request, and its reply unless it has opened a stream, as it should.
pub type Answered = (Extra, Option<Reply>);

impl Extras {
    pub async fn send(&self, session: &Session, is_serial: bool) -> Vec<Answered> {
        let requests = self.due.iter().map(|extra| async move { (*extra, self.ask(session, *extra).await) });
        if !is_serial {
            return join_all(requests).await;
        }
        let mut answered = Vec::new();
        for request in requests {
            answered.push(request.await);
        }
        answered
    }

    /// Of a list, only the first page is read.
    async fn ask(&self, session: &Session, extra: Extra) -> Option<Reply> {
        let params = match extra {
            Extra::Listen => return listen(session, &self.declared, self.stream_time_limit).await,
            Extra::LogLevel => json!({"level": "debug"}),
            Extra::Prompts | Extra::Resources | Extra::Templates => {
                session.agent.profile.behaviour.mcp.list_params.clone()
            }
        };
        Some(session.ask(extra.method(), params).await)
    }
}

/// Subscribes to changes. `None` if that opens a stream, which is closed as soon as its headers are in.
/// As with the GET stream, no client waits for those.
pub async fn listen(session: &Session, declared: &Declared, time_limit: Duration) -> Option<Reply> {
    let changes = declared.changing.iter().map(|list| (format!("{list}ListChanged"), Value::Bool(true)));
    let method = Extra::Listen.method();
    let mut request = session.prepare(method, json!({"notifications": changes.collect::<Map<_, _>>()}));
    request.options.time_limit = Some(time_limit);
    let sent = serde_json::from_slice(&request.body).unwrap_or_default();
    let wire = &session.agent.wire;
    let answer = wire.glance(request).await;
    let is_open = answer.succeeded() && answer.is_event_stream();
    if is_open || matches!(answer.error, Some(WireError::Timeout(_))) {
        return None;
    }
    Some(rpc::overheard(session.reader(method), &wire.allowance, &answer, &sent, answer.body()))
}

impl Walker<'_> {
    pub(super) fn extras(&self, session: &Session) -> Extras {
        let Some(handshake) = &self.journey.handshake else { return Extras::default() };
        if !self.purpose.imitates_a_client() || !self.context.plan.wants(&check::protocol::CAPABILITIES) {
            return Extras::default();
        }
        let mut due = self.journey.profile.behaviour.mcp.also_asks.clone();
        due.retain(|extra| handshake.declared.invites(*extra, session.is_modern()));
        // Over stdio a subscription is never answered, and cannot be closed by hanging up.
        due.retain(|extra| *extra != Extra::Listen || session.transport() == Transport::StreamableHttp);
        Extras { due, declared: handshake.declared.clone(), stream_time_limit: self.stream_time_limit() }
    }

    pub(super) fn read_extras(&mut self, session: &Session, answered: Vec<Answered>) -> Result<(), Stop> {
        let mut sightings = Vec::new();
        for (extra, reply) in &answered {
            if let Some(reply) = reply {
                sightings.extend(extra::read(session.reader(extra.method()), reply)?);
            }
        }
        if let Some(handshake) = &mut self.journey.handshake {
            handshake.extras_answered = answered.len();
        }
        self.lists = answered;
        self.journey.quirks.record_all_or_stop(Stage::Tools, sightings)
    }
}
