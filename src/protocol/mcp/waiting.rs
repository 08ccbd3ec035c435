//! Requests whose answers come on a channel that they share: an HTTP+SSE stream, or stdout.

use std::sync::Mutex;

use serde_json::Value;
use tokio::sync::oneshot::{self, Receiver, Sender};

use crate::base::lock;
use crate::inspect::rpc::{self, Incoming};

struct Waiter {
    id: Value,
    list_key: Option<&'static str>,
    answer: Sender<Incoming>,
}

#[derive(Default)]
pub struct Waiting(Mutex<Vec<Waiter>>);

impl Waiting {
    /// Notes a request that is about to be sent. Its answer comes through the receiver.
    pub fn expect(&self, id: &Value, list_key: Option<&'static str>) -> Receiver<Incoming> {
        let (answer, receiver) = oneshot::channel();
        let mut waiters = lock(&self.0);
        // A repeat takes the place of the request that was given up on.
        waiters.retain(|waiter| waiter.id != *id || !waiter.answer.is_closed());
        waiters.push(Waiter { id: id.clone(), list_key, answer });
        receiver
    }

    pub fn withdraw(&self, id: &Value) {
        lock(&self.0).retain(|waiter| waiter.id != *id);
    }

    /// The key of the list that the next message may hold. None is asked for while a call is under way.
    pub fn list_key(&self) -> Option<&'static str> {
        lock(&self.0).iter().filter(|waiter| !waiter.answer.is_closed()).find_map(|waiter| waiter.list_key)
    }

    /// Whether a request was given up on, and has still had no answer.
    pub fn has_abandoned(&self) -> bool {
        lock(&self.0).iter().any(|waiter| waiter.answer.is_closed())
    }

    /// What names no request, an error or a message past a limit, goes to the oldest that still waits.
    pub fn deliver(&self, incoming: Incoming) {
        let mut waiters = lock(&self.0);
        let place = match incoming.as_ref().map(|(message, _)| &message.value) {
            Ok(message) if !message["id"].is_null() || message.get("error").is_none() => {
                waiters.iter().position(|waiter| rpc::same_id(&message["id"], &waiter.id))
            }
            _ => waiters.iter().position(|waiter| !waiter.answer.is_closed()),
        };
        if let Some(index) = place {
            waiters.remove(index).answer.send(incoming).ok();
        }
    }

    /// Tells all that wait that no answer will come.
    pub fn close(&self) {
        lock(&self.0).clear();
    }
}
