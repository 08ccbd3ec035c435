//! Reads a JSON-RPC message as the answer to the request that waits for it.

use std::sync::Arc;

use serde_json::Value;

use crate::base::json::{self, Allowance, JsonError, Message, Share};
use crate::base::text::{clip, excerpt, json_excerpt};
use crate::model::exchange::ExchangeRef;
use crate::model::mcp;
use crate::model::quirk::Quirk;
use crate::model::reply::{Answer, Reply};

pub const STREAM_ENDED: &str = "the event stream ended without the answer";

/// The reply to the request with this `id`.
pub fn reply(id: &Value, exchange: ExchangeRef, incoming: Incoming) -> Reply {
    match incoming {
        Ok((message, share)) => Reply {
            oddities: oddities(&message, id),
            abridged: message.abridged,
            items: message.items.map(Arc::new),
            _share: Some(Arc::new(share)),
            ..Reply::new(exchange, answer_in(message.value, id))
        },
        Err(_) if exchange.error.is_some() => Reply::new(exchange, Answer::Missing),
        Err(answer) => Reply::new(exchange, answer),
    }
}

/// The reply to a request that another client sent. From an event stream, `answer` is the one event.
pub fn overheard(allowance: &Allowance, exchange: &ExchangeRef, request: &Value, answer: &[u8]) -> Reply {
    let list_key = mcp::list_key(&request["method"]);
    let incoming = if !exchange.succeeded() || !exchange.is_event_stream() {
        message_in_body(allowance, exchange, answer, list_key)
    } else if answer.is_empty() {
        Err(Answer::Unreadable(STREAM_ENDED.to_owned()))
    } else {
        allowance.parse(answer, list_key).map_err(unparsed)
    };
    reply(&request["id"], exchange.clone(), incoming)
}

/// A message from the server, or why there is none.
pub type Incoming = Result<(Message, Share), Answer>;

fn oddities(message: &Message, id: &Value) -> Vec<(Quirk, &'static str)> {
    let mut oddities = Vec::new();
    if message.value["id"].is_string() && id.is_number() {
        oddities.push((Quirk::IdAsString, "a numeric id comes back as a string"));
    }
    if message.value.get("error").is_some() {
        oddities.push((Quirk::ErrorBesideResult, "an answer has `error` beside its result"));
    }
    if message.mended {
        oddities.push((Quirk::LoneSurrogate, "an answer has half a surrogate pair in a string"));
    }
    oddities
}

/// Whether `id` is the request's, perhaps turned into a string.
pub fn same_id(id: &Value, sent: &Value) -> bool {
    json::same(id, sent) || id.as_str().is_some_and(|id| id.parse().is_ok_and(|id: u64| *sent == id))
}

/// What a message says to the request whose id was `sent`. An error counts whatever its id.
pub fn answer_in(mut message: Value, sent: &Value) -> Answer {
    if let Some(code) = message["error"]["code"].as_i64() {
        let error = &mut message["error"];
        return Answer::Error {
            code,
            message: error["message"].as_str().unwrap_or_default().to_owned(),
            data: error["data"].take(),
        };
    }
    if message["jsonrpc"] != "2.0" {
        return Answer::Unreadable("the JSON is not a JSON-RPC 2.0 message".to_owned());
    }
    if !same_id(&message["id"], sent) {
        return Answer::Unreadable(format!(
            "the answer has the id {}, not the request's",
            json_excerpt(&message["id"])
        ));
    }
    match message.get_mut("result").map(Value::take) {
        Some(result @ Value::Object(_)) => Answer::Result(Arc::new(result)),
        _ => Answer::Unreadable("the answer has neither a result object nor an error".to_owned()),
    }
}

/// The answer that stands for a message which could not be parsed.
pub fn unparsed(error: JsonError) -> Answer {
    if matches!(error, JsonError::Syntax(_)) { Answer::Unreadable(error.to_string()) } else { Answer::OverLimit(error) }
}

/// The message in a whole body.
pub fn message_in_body(
    allowance: &Allowance,
    exchange: &ExchangeRef,
    body: &[u8],
    list_key: Option<&'static str>,
) -> Incoming {
    let parse = || allowance.parse(body, list_key);
    if !exchange.succeeded() {
        return parse().ok().filter(|(message, _)| message.value["error"]["code"].is_i64()).ok_or(Answer::Missing);
    }
    if body.is_empty() {
        return Err(Answer::Unreadable("the answer is empty".to_owned()));
    }
    if exchange.is_html() {
        return Err(Answer::Unreadable("an HTML page came in place of JSON-RPC".to_owned()));
    }
    if exchange.media_type() != "application/json" {
        return Err(unreadable("clients need the Content-Type application/json or text/event-stream", exchange));
    }
    parse().map_err(|error| match unparsed(error) {
        Answer::Unreadable(why) => unreadable(&why, exchange),
        over_limit => over_limit,
    })
}

/// A stray warning, or another format, shows in the first words of a body.
fn unreadable(why: &str, exchange: &ExchangeRef) -> Answer {
    const QUOTED_CHARS: usize = 80;
    Answer::Unreadable(format!("{why}; the body begins: {}", clip(&excerpt(&exchange.text()), QUOTED_CHARS)))
}
