//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

use crate::base::{json, lock};

const ENDED: &str = "the browser has ended";
/// A page decides how large a message is, by what it posts.
const MAX_MESSAGE_BYTES: u64 = 32 << 20;
/// Any more that wait to be read are dropped. A request among them is then never answered.
const MAX_EVENTS: usize = 1024;

/// The calls that await their replies, by id. `None` once the browser has closed its pipe.
type Pending = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Value>>>>>;

/// What the browser says unasked.
pub struct Event {
    pub method: String,
    pub params: Value,
}

pub struct DevTools {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    pending: Pending,
    next_id: AtomicU64,
}

impl DevTools {
    /// Also returns the events whose methods are `wanted`.
    pub fn connect(
        input: impl AsyncWrite + Send + Unpin + 'static,
        output: impl AsyncRead + Send + Unpin + 'static,
        wanted: &'static [&'static str],
    ) -> (Self, mpsc::Receiver<Event>) {
        let pending = Arc::new(Mutex::new(Some(HashMap::new())));
        let (outgoing, to_write) = mpsc::unbounded_channel();
        let (events, to_handle) = mpsc::channel(MAX_EVENTS);
        // Writing is a task too, so that a call which is given up leaves no half of a message in the pipe.
        tokio::spawn(write(input, to_write));
        tokio::spawn(read(output, pending.clone(), wanted, events));
        (Self { outgoing, pending, next_id: AtomicU64::new(1) }, to_handle)
    }

    /// Calls a method of the browser, or of the tab that `session` stands for.
    pub async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, String> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let mut message = json!({"id": id, "method": method});
        message["params"] = params;
        if let Some(session) = session {
            message["sessionId"] = json!(session);
        }
        let (sender, reply) = oneshot::channel();
        lock(&self.pending).as_mut().ok_or(ENDED)?.insert(id, sender);
        self.outgoing.send(format!("{message}\0").into_bytes()).map_err(|_| ENDED)?;
        let mut reply = reply.await.map_err(|_| ENDED)?;
        match reply["error"]["message"].as_str() {
            Some(problem) => Err(format!("{method}: {problem}")),
            None => Ok(reply["result"].take()),
        }
    }
}

async fn write(mut input: impl AsyncWrite + Unpin, mut messages: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(message) = messages.recv().await {
        if input.write_all(&message).await.is_err() {
            return;
        }
    }
}

async fn read(output: impl AsyncRead + Unpin, pending: Pending, wanted: &[&str], events: mpsc::Sender<Event>) {
    let mut output = BufReader::new(output);
    loop {
        let mut bytes = Vec::new();
        let outcome = (&mut output).take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).await;
        if outcome.is_err() || bytes.pop() != Some(0) {
            break;
        }
        let Ok(mut message) = json::parse(&bytes) else { continue };
        if let Some(id) = message["id"].as_u64() {
            if let Some(caller) = lock(&pending).as_mut().and_then(|pending| pending.remove(&id)) {
                caller.send(message).ok();
            }
        } else if let Some(method) = message["method"].as_str()
            && wanted.contains(&method)
        {
            events.try_send(Event { method: method.to_owned(), params: message["params"].take() }).ok();
        }
    }
    *lock(&pending) = None;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn replies_find_their_calls_and_an_end_fails_the_rest() {
        let (ours, mut theirs) = tokio::io::duplex(1 << 16);
        let (output, input) = tokio::io::split(ours);
        let (tools, mut events) = DevTools::connect(input, output, &["Wanted"]);
        let browser = async move {
            let messages = [
                r#"{"method":"Other"}"#,
                r#"{"id":2,"error":{"message":"no"}}"#,
                "[1",
                r#"{"method":"Wanted","params":7}"#,
                r#"{"id":1,"result":"yes"}"#,
                "",
            ];
            theirs.write_all(messages.join("\0").as_bytes()).await.unwrap();
        };
        let call = |method| tools.call(None, method, Value::Null);
        let (first, second, third, ()) = tokio::join!(biased; call("A"), call("B"), call("C"), browser);
        assert_eq!([first, second, third], [Ok(json!("yes")), Err("B: no".to_owned()), Err(ENDED.to_owned())]);
        assert_eq!(events.recv().await.unwrap().params, 7);
        assert!(events.recv().await.is_none());
    }
}
