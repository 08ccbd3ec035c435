//! Reads the JSON object with which an OAuth endpoint answers.

use serde_json::Value;

use crate::base::json::{self, JsonError};
use crate::model::exchange::Fetched;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

/// What these answers hold is kept in many spellings, for redaction.
const MAX_WEIGHT: usize = 256 << 10;

/// The JSON object in a successful answer.
pub fn read(stage: Stage, fetched: &Fetched) -> Result<Value, Stop> {
    let exchange = &fetched.exchange;
    if !exchange.succeeded() {
        return Err(Stop::answer(stage, exchange));
    }
    match json::parse_within(&fetched.body, MAX_WEIGHT) {
        Ok(document) if document.is_object() => Ok(document),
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
