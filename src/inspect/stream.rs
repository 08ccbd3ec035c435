//! Reads the answer to the GET with which a client listens for the server's own messages.

use crate::model::describe;
use crate::model::exchange::{ExchangeRef, WireError, is_compressed};
use crate::model::quirk::{Quirk, Sighting};

/// What is wrong with the answer, if it is neither an event stream nor a 405.
pub fn quirk(answer: &ExchangeRef) -> Option<Sighting> {
    let sighting =
        |quirk: Quirk| quirk.seen(format!("the stream for the server's own messages: {}", describe::exchange(answer)));
    let compressed = answer.header("content-encoding").is_some_and(is_compressed);
    let sighting = match answer.status() {
        None if matches!(answer.error, Some(WireError::Timeout(_))) => {
            Quirk::StreamHeld.seen("the GET stream's headers are held back, so a gateway will cut the stream as idle")
        }
        None if matches!(answer.error, Some(WireError::Broken(_))) => sighting(Quirk::StreamHeld),
        None | Some(405) => return None,
        Some(200..300) if answer.is_event_stream() && compressed => {
            Quirk::StreamHeld.seen("the GET stream is compressed, which buffers its events")
        }
        Some(200..300) if answer.is_event_stream() => return None,
        Some(200..300) => sighting(Quirk::StreamNotEvents),
        Some(404) => sighting(Quirk::Stream404),
        Some(_) => sighting(Quirk::StreamRefused),
    };
    Some(sighting.at(answer))
}
