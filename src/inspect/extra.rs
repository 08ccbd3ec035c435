//! Reads the answer to a request that a client sends beside `tools/list`, for a capability that the server declares.

use super::shapes::Reader;
use super::{challenge, result};
use crate::model::mcp::{Extra, METHOD_NOT_FOUND};
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Sighting;
use crate::model::record::Stop;
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;

/// The quirks of the result, or that there is none. A rate limit or the end of the run shows nothing, and is a stop.
pub fn read(reader: Reader<'_>, reply: &Reply) -> Result<Vec<Sighting>, Stop> {
    if reply.result().is_some() {
        return Ok(result::quirks(reader, reply));
    }
    let stop = Stop::reply(Stage::Tools, reply);
    if stop.is_unfinished() {
        return Err(stop);
    }
    // It is past a limit of ours, and may well be right.
    if matches!(reply.answer, Answer::OverLimit(_)) {
        return Ok(Vec::new());
    }
    let form = failure_form(reply);
    let minds = reader.reaction_to_aspect("failure", form).is_some_and(|reaction| reaction != Reaction::Accepts);
    if is_allowed(reader, reply) && !minds {
        return Ok(Vec::new());
    }
    let detail = format!("the server's capabilities invite {}, but it fails: {}", reader.name(), stop.detail);
    let sighting = reader.aspect("failure", form, detail);
    Ok(sighting.into_iter().map(|sighting| sighting.at(&reply.exchange)).collect())
}

/// A server may keep a list from this token, and need have no templates for its resources.
fn is_allowed(reader: Reader<'_>, reply: &Reply) -> bool {
    let has_no_templates = reader.name() == Extra::Templates.method() && reply.error_code() == Some(METHOD_NOT_FOUND);
    has_no_templates || reply.exchange.status_in(&[401]) || challenge::read(&reply.exchange).wants_more_scope()
}

fn failure_form(reply: &Reply) -> &'static str {
    let succeeded = reply.exchange.succeeded();
    match &reply.answer {
        Answer::Error { code: METHOD_NOT_FOUND, .. } if !succeeded => "method-not-found-with-4xx",
        // A client is known to go by these very words.
        Answer::Error { code: METHOD_NOT_FOUND, message, .. } if message.contains("Method not found") => {
            "method-not-found"
        }
        Answer::Error { code: METHOD_NOT_FOUND, .. } => "method-not-found-in-other-words",
        Answer::Error { .. } if succeeded => "other-error",
        Answer::Unreadable(_) => "unreadable",
        _ => match reply.exchange.status() {
            Some(401 | 403) => "403",
            Some(404) => "404",
            Some(300..500) => "400",
            _ => "500",
        },
    }
}
