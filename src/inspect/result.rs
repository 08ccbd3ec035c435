//! The quirks that a JSON-RPC result may have, whatever it answers.

use super::shapes::Reader;
use super::{call, framing};
use crate::base::text::excerpt;
use crate::model::exchange::{Exchange, is_compressed};
use crate::model::mcp::{List, SESSION_HEADER};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::Reply;

/// The quirks of a result, and of the message and the HTTP answer around it.
pub fn quirks(reader: Reader<'_>, reply: &Reply) -> Vec<Sighting> {
    let Some(result) = reply.result() else { return Vec::new() };
    let exchange = &reply.exchange;
    let mut sightings = Vec::new();
    sightings.extend(unasked_encoding(exchange, reader.profile));
    // Over stdio and HTTP+SSE, the result is not in the body of an HTTP answer.
    if !exchange.request.is_stdio() && !exchange.body().is_empty() {
        sightings.extend(framing::sightings(reader, exchange));
    }
    if exchange.header(SESSION_HEADER).is_some_and(|id| !id.bytes().all(|byte| byte.is_ascii_graphic())) {
        let detail = "the session id has a character that is not visible ASCII";
        sightings.extend(reader.aspect("session", "spaced", detail));
    }
    sightings.extend(reply.oddities.iter().cloned());
    // A part that was left out is not missing, and a question back to the client is not a call's result.
    let list_key = List::of(reader.name()).map(|list| list.key);
    if !reply.abridged && (list_key.is_some() || call::is_final(result)) {
        sightings.extend(reader.without(list_key).fields("/result", result));
    }
    if call::whole_result(reply).is_some() {
        // The check of the results reports these.
        sightings.retain(|sighting| !sighting.deviation.is_some_and(|seen| call::is_flaw(reader, seen, result)));
    }
    sightings.into_iter().map(|sighting| sighting.at(exchange)).collect()
}

fn unasked_encoding(exchange: &Exchange, profile: &Profile) -> Option<Sighting> {
    let encoding = exchange.header("content-encoding").filter(|encoding| is_compressed(encoding))?.to_ascii_lowercase();
    let accepted = match exchange.request.headers.get("accept-encoding") {
        Some(list) => {
            let is_listed = |coding: &str| coding == "identity" || list.contains(coding.trim_start_matches("x-"));
            list.contains('*') || encoding.split(',').map(str::trim).all(is_listed)
        }
        // RFC 9110 allows any coding then, so it matters only to a client that is known to choke.
        None => profile.reaction_to_quirk(Quirk::EncodingUnasked).0 == Reaction::Accepts,
    };
    if accepted {
        return None;
    }
    let detail = format!("an answer is compressed with {}, which the request did not accept", excerpt(&encoding));
    Some(Quirk::EncodingUnasked.seen(detail))
}
