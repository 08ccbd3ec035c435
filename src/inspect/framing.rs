//! What is odd about a successful HTTP answer apart from its fields: its status, its content type, and how its body
//! is framed. The forms are those of the aspects in `profiles/shapes/spec.toml`.

use serde_json::Value;

use super::events::{self, BYTE_ORDER_MARK, Event};
use super::shapes::Reader;
use crate::base::json;
use crate::base::text::excerpt;
use crate::model::exchange::Exchange;
use crate::model::quirk::Sighting;

pub const FORM_ENCODED: &str = "application/x-www-form-urlencoded";
/// What comes before the answer in an event stream is looked for this far into it.
const MAX_EVENTS: usize = 32;

/// A form of the aspect `body`, and what to say of the answer that has it.
type Framing = (&'static str, &'static str);

pub fn sightings(reader: Reader<'_>, exchange: &Exchange) -> Vec<Sighting> {
    let title = reader.title();
    let mut sightings = Vec::new();
    let usual = if reader.name() == "registration" { 201 } else { 200 };
    if let Some(status) = exchange.status().filter(|status| *status != usual) {
        let form = if (200..=202).contains(&status) { status.to_string() } else { "other-success".to_owned() };
        sightings.extend(reader.aspect("status", &form, format!("{title} has the status {status}, not {usual}")));
    }
    let framings = if exchange.is_event_stream() {
        of_events(&exchange.text())
    } else if exchange.media_type() == FORM_ENCODED && !exchange.json().is_object() {
        vec![("form", "is form-encoded, not JSON")]
    } else {
        if let Some(form) = content_type_form(exchange) {
            let sent = exchange.header("content-type").map_or_else(|| "none".to_owned(), excerpt);
            let detail = format!("{title} has {sent} for its Content-Type, where application/json belongs");
            sightings.extend(reader.aspect("content-type", form, detail));
        }
        of_json(exchange.body())
    };
    for (form, words) in framings {
        sightings.extend(reader.aspect("body", form, format!("{title} {words}")));
    }
    sightings
}

/// `None` for a plain `application/json`.
pub fn content_type_form(exchange: &Exchange) -> Option<&'static str> {
    let header = exchange.header("content-type").unwrap_or_default().trim();
    let form = match exchange.media_type().as_str() {
        "application/json" if header == "application/json" => return None,
        "application/json" if header.starts_with("application/json") => "parameters",
        "application/json" => "other-case",
        "text/plain" => "text-plain",
        "text/html" => "text-html",
        _ if header.is_empty() => "absent",
        other if other.starts_with("application/json") => "json-prefix",
        other if other.ends_with("+json") => "json-suffix",
        _ => "other",
    };
    Some(form)
}

fn of_json(body: &[u8]) -> Vec<Framing> {
    if body.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        return vec![("byte-order-mark", "begins with a byte order mark")];
    }
    if is_batch(body) { vec![("batch", "is wrapped in a list")] } else { Vec::new() }
}

pub fn is_batch(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"[")
}

/// `text` is the start of the stream.
fn of_events(text: &str) -> Vec<Framing> {
    let mut framings = vec![("events", "comes as an event stream")];
    if text.starts_with(BYTE_ORDER_MARK) {
        framings.push(("events-byte-order-mark", "comes in a stream that begins with a byte order mark"));
    }
    if text.contains('\r') && !text.contains('\n') {
        framings.push(("events-cr", "comes in a stream whose lines end with a bare CR"));
    }
    for event in events::read(text, MAX_EVENTS) {
        if event.has_unknown_field {
            framings.push(("events-unknown-field", "comes in a stream with a field that the standard lacks"));
        }
        let message = json::parse(event.data.join("\n").as_bytes()).ok();
        // One that the record cuts off is taken for the answer.
        if !event.is_closed || message.as_ref().is_some_and(is_an_answer) {
            framings.extend(framing_of_the_answer(&event));
            break;
        }
        framings.extend(framing_of_another(&event, message.as_ref()));
    }
    framings
}

fn is_an_answer(message: &Value) -> bool {
    let message = message.get(0).unwrap_or(message);
    message.get("result").is_some() || message.get("error").is_some()
}

fn is_a_message(event: &Event) -> bool {
    ["", "message"].contains(&event.name.as_str())
}

fn framing_of_the_answer(event: &Event) -> Option<Framing> {
    if !is_a_message(event) && event.is_closed {
        return Some(("events-other-name", "comes in an event that is not named \"message\""));
    }
    if event.data.first().is_some_and(|line| is_batch(line.as_bytes())) {
        return Some(("events-batch", "is wrapped in a list"));
    }
    if event.data.len() > 1 { Some(("events-several-lines", "is spread over several data lines")) } else { None }
}

/// `message` is the event's data, if that is JSON.
fn framing_of_another(event: &Event, message: Option<&Value>) -> Option<Framing> {
    if event.data.is_empty() || !is_a_message(event) {
        return None;
    }
    match message {
        _ if event.data == [""] => Some(("events-empty-first", "comes after an event without data")),
        Some(message) if message["jsonrpc"] == "2.0" => None,
        Some(_) => Some(("events-json-first", "comes after an event that holds no JSON-RPC message")),
        None => Some(("events-text-first", "comes after an event that holds no JSON")),
    }
}
