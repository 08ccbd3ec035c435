//! What is odd about a successful HTTP answer apart from its fields: its status, its content type, and how its body
//! is framed. The forms are those of the aspects in `profiles/shapes/spec.toml`.

use super::shapes::Reader;
use crate::base::json;
use crate::base::text::excerpt;
use crate::model::exchange::Exchange;
use crate::model::quirk::Sighting;

pub const FORM_ENCODED: &str = "application/x-www-form-urlencoded";
const BYTE_ORDER_MARK: &str = "\u{feff}";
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
    let text = text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
    for event in text.split_inclusive("\n\n").take(MAX_EVENTS) {
        let event = Event::read(event);
        if event.has_unknown_field {
            framings.push(("events-unknown-field", "comes in a stream with a field that the standard lacks"));
        }
        let is_answer = event.is_answer();
        framings.extend(if is_answer { event.framing_of_the_answer() } else { event.framing_of_another() });
        if is_answer {
            break;
        }
    }
    framings
}

/// One event as it was written, which the parser of `wire` does not keep.
#[derive(Default)]
struct Event<'a> {
    name: &'a str,
    data: Vec<&'a str>,
    has_unknown_field: bool,
    is_closed: bool,
}

impl<'a> Event<'a> {
    fn read(text: &'a str) -> Self {
        let mut event = Self { is_closed: text.ends_with("\n\n"), ..Self::default() };
        for line in text.lines() {
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            match field {
                "data" => event.data.push(value.trim()),
                "event" => event.name = value.trim(),
                "" | "id" | "retry" => {}
                // The last line of what was recorded may be cut anywhere.
                _ => event.has_unknown_field |= event.is_closed,
            }
        }
        event
    }

    /// One that the record cuts off is taken for the answer.
    fn is_answer(&self) -> bool {
        let data = self.data.join("\n");
        let message = json::parse(data.as_bytes()).unwrap_or_default();
        let message = message.get(0).unwrap_or(&message);
        !self.is_closed || message.get("result").is_some() || message.get("error").is_some()
    }

    fn is_a_message(&self) -> bool {
        ["", "message"].contains(&self.name)
    }

    fn framing_of_the_answer(&self) -> Option<Framing> {
        if !self.is_a_message() && self.is_closed {
            return Some(("events-other-name", "comes in an event that is not named \"message\""));
        }
        if self.data.first().is_some_and(|line| is_batch(line.as_bytes())) {
            return Some(("events-batch", "is wrapped in a list"));
        }
        if self.data.len() > 1 { Some(("events-several-lines", "is spread over several data lines")) } else { None }
    }

    fn framing_of_another(&self) -> Option<Framing> {
        if self.data.is_empty() || !self.is_a_message() {
            return None;
        }
        let data = self.data.join("\n");
        match json::parse(data.as_bytes()) {
            _ if data.is_empty() => Some(("events-empty-first", "comes after an event without data")),
            Ok(message) if message["jsonrpc"] == "2.0" => None,
            Ok(_) => Some(("events-json-first", "comes after an event that holds no JSON-RPC message")),
            Err(_) => Some(("events-text-first", "comes after an event that holds no JSON")),
        }
    }
}
