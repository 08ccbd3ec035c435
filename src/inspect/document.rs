//! Reads the JSON object with which an OAuth endpoint answers.

use serde_json::Value;
use url::form_urlencoded;

use super::framing::{self, FORM_ENCODED};
use super::shapes::Reader;
use crate::base::json::{self, JsonError};
use crate::model::exchange::{ExchangeRef, Fetched};
use crate::model::quirk::Sighting;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

/// What these answers hold is kept in many spellings, for redaction.
const MAX_WEIGHT: usize = 256 << 10;

/// The JSON object in a successful answer, or the members of a form, for a client that takes one.
pub fn read(reader: Reader<'_>, stage: Stage, fetched: &Fetched) -> Result<Value, Stop> {
    let exchange = &fetched.exchange;
    if !exchange.succeeded() {
        return Err(Stop::answer(stage, exchange));
    }
    match json::parse_within(&fetched.body, MAX_WEIGHT) {
        Ok(document) if document.is_object() => Ok(document),
        Err(JsonError::Syntax(_)) if exchange.media_type() == FORM_ENCODED => {
            if !reader.tolerates_aspect("body", "form") {
                return Err(Stop::answer(stage, exchange).because("the answer is form-encoded, not a JSON object"));
            }
            // From the record, which is bounded, and from which the secrets have been learnt.
            Ok(form_urlencoded::parse(exchange.body()).into_owned().collect())
        }
        Ok(_) | Err(JsonError::Syntax(_)) => {
            let problem = if exchange.is_html() {
                "an HTML page came in place of JSON"
            } else {
                "the answer is not a JSON object"
            };
            Err(Stop::answer(stage, exchange).because(problem))
        }
        Err(error) => Err(Stop::answer(stage, exchange).because(&error.to_string()).caused_by(Cause::Limit)),
    }
}

/// How a document, and the answer that holds it, deviate from their shapes.
pub fn sightings(reader: Reader<'_>, document: &Value, exchange: &ExchangeRef) -> Vec<Sighting> {
    let mut sightings = framing::sightings(reader, exchange);
    // A form has only strings, so its members' types say nothing.
    if sightings.iter().all(|sighting| sighting.deviation.is_none_or(|deviation| deviation.form != "form")) {
        sightings.extend(reader.fields("/", document));
    }
    sightings.into_iter().map(|sighting| sighting.at(exchange)).collect()
}
