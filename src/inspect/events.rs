//! The events in the recorded start of a stream, as they were written. The parser of `wire` keeps only what they mean.

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Default)]
pub struct Event {
    pub name: String,
    /// A value for each `data` line.
    pub data: Vec<String>,
    /// A value for each `id` line.
    pub ids: Vec<String>,
    pub has_unknown_field: bool,
    /// Whether a blank line ends it. The record may cut the last one off anywhere.
    pub is_closed: bool,
}

/// At most `limit` of the events in a stream's text.
pub fn read(text: &str, limit: usize) -> Vec<Event> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
    text.split_inclusive("\n\n").take(limit).map(read_one).collect()
}

fn read_one(text: &str) -> Event {
    let mut event = Event { is_closed: text.ends_with("\n\n"), ..Event::default() };
    for line in text.lines() {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match field {
            "data" => event.data.push(value.trim().to_owned()),
            "event" => event.name = value.trim().to_owned(),
            "id" => event.ids.push(value.strip_prefix(' ').unwrap_or(value).to_owned()),
            "" | "retry" => {}
            _ => event.has_unknown_field |= event.is_closed,
        }
    }
    event
}
