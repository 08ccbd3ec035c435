//! An open event stream, read as events and as JSON-RPC messages.

use bytes::Bytes;

use super::{Session, server_request};
use crate::base::json::{JsonError, Message, Share};
use crate::inspect::rpc;
use crate::inspect::shapes::Reader;
use crate::wire::Open;
use crate::wire::sse::{Event, Parser};

/// A decoded chunk may hold millions of events, so the parser gets it in slices.
const SLICE: usize = 64 << 10;

pub struct Events {
    pub open: Open,
    pub parser: Parser,
    unread: Bytes,
    /// Whether the server has asked something that only a person can answer.
    pub needed_person: bool,
}

impl Events {
    pub fn new(open: Open) -> Self {
        Self { open, parser: Parser::default(), unread: Bytes::new(), needed_person: false }
    }

    pub async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.parser.pop() {
                return Some(event);
            }
            if self.unread.is_empty() {
                // An empty view may still hold the last chunk, which is freed before the next is awaited.
                self.unread = Bytes::new();
                self.unread = self.open.chunk(self.parser.held()).await?.into();
            }
            if let Err(error) = self.parser.push(&self.unread.split_to(SLICE.min(self.unread.len()))) {
                self.unread.clear();
                self.open.fail(error);
            }
        }
    }

    /// The next message that answers a request. The server's requests are answered on the way.
    pub async fn response(
        &mut self,
        session: &Session,
        reader: Reader<'_>,
        list_key: Option<&'static str>,
    ) -> Option<Result<(Message, Share), JsonError>> {
        loop {
            let event = self.next().await?;
            let is_a_message = ["", "message"].contains(&event.name.as_str());
            if !is_a_message && !reader.tolerates_aspect("body", "events-other-name") {
                continue;
            }
            let list_key = list_key.or_else(|| session.waiting.as_ref()?.list_key());
            match session.agent.wire.allowance.parse(rpc::unwrapped(reader, "events-batch", &event.data), list_key) {
                Ok((message, _)) if message.value.get("method").is_some() => {
                    self.needed_person |= server_request::needs_person(&message.value);
                    session.respond(&message.value).await;
                }
                other => return Some(other),
            }
        }
    }
}
