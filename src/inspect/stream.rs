//! Reads the answer to the GET with which a client listens for the server's own messages.

use super::shapes::Reader;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, WireError, is_compressed};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};

/// What is wrong with the answer, if it is neither an event stream nor a 405.
pub fn quirk(answer: &ExchangeRef, profile: &Profile) -> Option<Sighting> {
    let detail = format!("the stream for the server's own messages: {}", describe::exchange(answer));
    let compressed = answer.header("content-encoding").is_some_and(is_compressed);
    let sighting = match answer.status() {
        None if matches!(answer.error, Some(WireError::Timeout(_))) => {
            Quirk::StreamHeld.seen("the GET stream's headers are held back, so a gateway will cut the stream as idle")
        }
        None if matches!(answer.error, Some(WireError::Broken(_))) => Quirk::StreamHeld.seen(detail),
        None | Some(405) => return None,
        Some(200..300) if answer.is_event_stream() && compressed => {
            Quirk::StreamHeld.seen("the GET stream is compressed, which buffers its events")
        }
        Some(200..300) if answer.is_event_stream() => return None,
        // For any other client, its table knows more.
        Some(401) if profile.reaction_to_quirk(Quirk::StreamRefusesToken).0 != Reaction::Accepts => {
            Quirk::StreamRefusesToken.seen(detail)
        }
        Some(status) => Reader::new(profile, "stream").aspect("answer", form(answer, status), detail)?,
    };
    Some(sighting.at(answer))
}

fn form(answer: &Exchange, status: u16) -> &'static str {
    match status {
        204 => "204",
        ..300 if answer.body().is_empty() => "200-empty",
        ..300 if answer.media_type() == "application/json" => "200-json",
        ..300 => "200-html",
        401 => "401",
        403 => "403",
        404 => "404",
        500.. => "500",
        _ => "400",
    }
}
