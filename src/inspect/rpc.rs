//! Reads a JSON-RPC message as the answer to the request that waits for it.

use std::sync::Arc;

use serde_json::Value;

use super::framing::{content_type_form, is_batch};
use super::shapes::Reader;
use crate::base::json::{self, Allowance, JsonError, Message, Share};
use crate::base::text::{clip, excerpt, json_excerpt};
use crate::model::exchange::ExchangeRef;
use crate::model::mcp;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::{Answer, Reply};

pub const STREAM_ENDED: &str = "the event stream ended without the answer";

/// The reply to the request with this `id`.
pub fn reply(reader: Reader<'_>, id: &Value, exchange: ExchangeRef, incoming: Incoming) -> Reply {
    match incoming {
        Ok((mut message, share)) => {
            let answer = answer_in(reader, &mut message.value, id);
            Reply {
                oddities: if matches!(answer, Answer::Result(_)) {
                    oddities(reader, &message, id).into()
                } else {
                    Box::default()
                },
                abridged: message.abridged,
                items: message.items.map(Arc::new),
                _share: Some(Arc::new(share)),
                ..Reply::new(exchange, answer)
            }
        }
        Err(_) if exchange.error.is_some() => Reply::new(exchange, Answer::Missing),
        Err(answer) => Reply::new(exchange, answer),
    }
}

/// The reply to a request that another client sent. From an event stream, `answer` is the one event.
pub fn overheard(
    reader: Reader<'_>,
    allowance: &Allowance,
    exchange: &ExchangeRef,
    request: &Value,
    answer: &[u8],
) -> Reply {
    let list_key = mcp::list_key(&request["method"]);
    let incoming = if !exchange.succeeded() || !exchange.is_event_stream() {
        message_in_body(reader, allowance, exchange, answer, list_key)
    } else if answer.is_empty() {
        Err(Answer::Unreadable(STREAM_ENDED.to_owned()))
    } else {
        allowance.parse(answer, list_key).map_err(unparsed)
    };
    reply(reader, &request["id"], exchange.clone(), incoming)
}

/// A message from the server, or why there is none.
pub type Incoming = Result<(Message, Share), Answer>;

/// What is odd about the message around a result.
fn oddities(reader: Reader<'_>, message: &Message, sent: &Value) -> Vec<Sighting> {
    let mut oddities = reader.without(Some("result")).fields("/", &message.value);
    if let Some((form, words)) = id_form(message.value.get("id"), sent) {
        oddities.extend(reader.aspect("id", form, words));
    }
    if message.mended {
        oddities.push(Quirk::LoneSurrogate.seen("an answer has half a surrogate pair in a string"));
    }
    oddities
}

/// How the id that came back differs from the one that was `sent`.
fn id_form(id: Option<&Value>, sent: &Value) -> Option<(&'static str, &'static str)> {
    let form = match id {
        Some(id) if id == sent => return None,
        None => ("absent", "an answer has no id"),
        Some(Value::Null) => ("null", "an answer has null for its id"),
        Some(id) if !same_id(id, sent) => ("other", "an answer has another id than its request"),
        Some(Value::String(_)) => ("string", "a numeric id comes back as a string"),
        Some(_) => ("fraction", "an id comes back with a decimal point"),
    };
    Some(form)
}

/// Whether `id` is the request's, perhaps turned into a string.
pub fn same_id(id: &Value, sent: &Value) -> bool {
    json::same(id, sent) || id.as_str().is_some_and(|id| id.parse().is_ok_and(|id: u64| *sent == id))
}

/// What a message says to the request whose id was `sent`. An error counts whatever its id.
pub fn answer_in(reader: Reader<'_>, message: &mut Value, sent: &Value) -> Answer {
    if let Some(code) = message["error"]["code"].as_i64() {
        let error = &mut message["error"];
        return Answer::Error {
            code,
            message: error["message"].as_str().unwrap_or_default().to_owned(),
            data: error["data"].take(),
        };
    }
    if message["jsonrpc"] != "2.0" && !reader.tolerates("/jsonrpc", message.get("jsonrpc")) {
        return Answer::Unreadable("the JSON is not a JSON-RPC 2.0 message".to_owned());
    }
    let is_tolerated = id_form(message.get("id"), sent).is_some_and(|(form, _)| reader.tolerates_aspect("id", form));
    if !same_id(&message["id"], sent) && !is_tolerated {
        return Answer::Unreadable(format!(
            "the answer has the id {}, not the request's",
            json_excerpt(&message["id"])
        ));
    }
    match message.get_mut("result").map(Value::take) {
        Some(result @ Value::Object(_)) => Answer::Result(Arc::new(result)),
        Some(Value::Array(_)) => {
            Answer::Unreadable("the result is a list, where an object belongs; an empty one is {}, not []".to_owned())
        }
        _ => Answer::Unreadable("the answer has neither a result object nor an error".to_owned()),
    }
}

/// The answer that stands for a message which could not be parsed.
pub fn unparsed(error: JsonError) -> Answer {
    if matches!(error, JsonError::Syntax(_)) { Answer::Unreadable(error.to_string()) } else { Answer::OverLimit(error) }
}

/// The message in a whole body.
pub fn message_in_body(
    reader: Reader<'_>,
    allowance: &Allowance,
    exchange: &ExchangeRef,
    body: &[u8],
    list_key: Option<&'static str>,
) -> Incoming {
    let parse = || allowance.parse(unwrapped(reader, "batch", body), list_key);
    if !exchange.succeeded() {
        return parse().ok().filter(|(message, _)| message.value["error"]["code"].is_i64()).ok_or(Answer::Missing);
    }
    if body.is_empty() {
        return Err(Answer::Unreadable("the answer is empty".to_owned()));
    }
    let is_tolerated = content_type_form(exchange).is_some_and(|form| reader.tolerates_aspect("content-type", form));
    if exchange.is_html() && !is_tolerated {
        return Err(Answer::Unreadable("an HTML page came in place of JSON-RPC".to_owned()));
    }
    if exchange.media_type() != "application/json" && !is_tolerated {
        return Err(unreadable("clients need the Content-Type application/json or text/event-stream", exchange));
    }
    parse().map_err(|error| match unparsed(error) {
        Answer::Unreadable(why) => unreadable(&why, exchange),
        over_limit => over_limit,
    })
}

/// The first answer in a list of messages, for a client that takes this `form` of body.
pub fn unwrapped<'a>(reader: Reader<'_>, form: &str, body: &'a [u8]) -> &'a [u8] {
    const MAX_BATCH: usize = 8;
    let is_an_answer = |message: &&str| message.contains("\"result\"") || message.contains("\"error\"");
    if is_batch(body)
        && reader.tolerates_aspect("body", form)
        && let Ok(list) = str::from_utf8(body)
        && let Some(message) = json::raw_items(list, MAX_BATCH).into_iter().flatten().find(is_an_answer)
    {
        return message.as_bytes();
    }
    body
}

/// A stray warning, or another format, shows in the first words of a body.
fn unreadable(why: &str, exchange: &ExchangeRef) -> Answer {
    const QUOTED_CHARS: usize = 80;
    Answer::Unreadable(format!("{why}; the body begins: {}", clip(&excerpt(&exchange.text()), QUOTED_CHARS)))
}
