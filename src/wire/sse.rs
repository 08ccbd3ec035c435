//! Server-sent events from bytes that arrive in any pieces.
//!
//! Written here because the message limit must hold for each event, and because resuming needs
//! the `id` and `retry` of events that carry no data.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::exchange::{MAX_MESSAGE, WireError};

/// For the fields other than data. No server takes a longer id back in a header.
const MAX_FIELD: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Parser {
    line: Vec<u8>,
    after_cr: bool,
    past_first_line: bool,
    building: Event,
    ready: VecDeque<Event>,
    /// From the latest `id` line. It counts only once its event is whole.
    pending_id: Option<String>,
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Parser {
    /// Takes the next bytes of the stream. The events that they complete wait for `pop`.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), WireError> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let completes_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            if self.held() + piece.len() > MAX_MESSAGE {
                return Err(WireError::TooLarge);
            }
            if completes_crlf {
                continue;
            }
            match piece {
                [rest @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(rest);
                    self.end_line();
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }

    /// Forgets a half-read event, and keeps what resuming needs.
    pub fn reconnected(&mut self) {
        let last_id = self.last_id.take();
        *self = Self { pending_id: last_id.clone(), last_id, retry: self.retry, ..Self::default() };
    }

    /// Whether bytes are held that no blank line has closed. Clients discard those.
    pub fn has_unclosed_event(&self) -> bool {
        self.held() > 0
    }

    /// How many bytes of an unfinished event are held.
    pub fn held(&self) -> usize {
        self.line.len() + self.building.data.len()
    }

    fn end_line(&mut self) {
        let whole = std::mem::take(&mut self.line);
        let mut line = whole.as_slice();
        if !self.past_first_line {
            self.past_first_line = true;
            // A stream may begin with a byte order mark.
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            self.end_event();
        } else {
            self.read_field(line);
        }
    }

    fn end_event(&mut self) {
        self.last_id.clone_from(&self.pending_id);
        let mut event = std::mem::take(&mut self.building);
        // The line break after the last `data` line is no part of the data.
        event.data.pop();
        if !event.data.is_empty() {
            self.ready.push_back(event);
        }
    }

    fn read_field(&mut self, line: &[u8]) {
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let field = parts.next().unwrap_or_default();
        let value = parts.next().unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(&value[..value.len().min(MAX_FIELD)]).into_owned();
        match field {
            b"data" => {
                self.building.data.extend_from_slice(value);
                self.building.data.push(b'\n');
            }
            b"event" => self.building.name = text(),
            b"id" if value.is_empty() => self.pending_id = None,
            b"id" if !value.contains(&0) => self.pending_id = Some(text()),
            b"retry" if value.iter().all(u8::is_ascii_digit) => {
                if let Ok(milliseconds) = text().parse::<u32>() {
                    self.retry = Some(Duration::from_millis(milliseconds.into()));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn events(bytes: &[u8], piece: usize) -> Vec<Event> {
        let mut parser = Parser::default();
        for chunk in bytes.chunks(piece) {
            parser.push(chunk).unwrap();
        }
        std::iter::from_fn(|| parser.pop()).collect()
    }

    #[test]
    fn priming_events_and_comments_are_not_messages() {
        let mut parser = Parser::default();
        parser
            .push(
                "\u{feff}id: 7\nretry: 50\ndata: \n\n: hi\n\nevent: endpoint\ndata:a\ndata: b\n\ndata: cut".as_bytes(),
            )
            .unwrap();
        assert_eq!(parser.pop(), Some(Event { name: "endpoint".into(), data: b"a\nb".to_vec() }));
        assert_eq!(parser.pop(), None);
        assert!(parser.has_unclosed_event());
        assert_eq!((parser.last_id.as_deref(), parser.retry), (Some("7"), Some(Duration::from_millis(50))));
    }

    #[test]
    fn an_id_counts_once_its_event_is_whole() {
        let mut parser = Parser::default();
        parser.push(b"id: 1\n\nid: a\0b\nretry: +5\n\nid: 2\ndata: cut").unwrap();
        assert_eq!((parser.last_id.as_deref(), parser.retry), (Some("1"), None));
        parser.reconnected();
        parser.push(b": nothing new\n\n").unwrap();
        assert_eq!(parser.last_id.as_deref(), Some("1"));
    }

    #[test]
    fn an_endless_event_is_refused() {
        assert_eq!(Parser::default().push(&vec![b'x'; MAX_MESSAGE + 1]), Err(WireError::TooLarge));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn messages_survive_any_line_ending_and_any_split(
            messages in prop::collection::vec("[^\r\n]{1,20}", 0..5),
            ending in "\r|\n|\r\n",
            piece in 1usize..30,
        ) {
            let stream: String = messages.iter().map(|data| format!("data: {data}{ending}{ending}")).collect();
            let events = events(stream.as_bytes(), piece);
            let read: Vec<String> = events.into_iter().map(|event| String::from_utf8(event.data).unwrap()).collect();
            prop_assert_eq!(read, messages);
        }

        #[test]
        fn splitting_never_changes_the_events(stream in "(data|id|:| |x|\r|\n|\u{feff}){0,60}", piece in 1usize..9) {
            prop_assert_eq!(events(stream.as_bytes(), piece), events(stream.as_bytes(), 4096));
        }
    }
}
