//! Reads the token endpoint's answers.

use base64::Engine;
use serde_json::Value;

use super::document;
use crate::base::json;
use crate::base::text::json_excerpt;
use crate::model::exchange::Fetched;
use crate::model::oauth::Grant;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::Stop;
use crate::model::stage::Stage;

const OPTIONAL_FIELDS: [&str; 4] = ["refresh_token", "scope", "expires_in", "id_token"];

/// The tokens in an answer, however oddly it is written.
pub fn read(fetched: &Fetched) -> Result<Grant, Stop> {
    let answer = document::read(Stage::Token, fetched)?;
    let fits_a_header = |token: &&str| token.bytes().all(|byte| byte.is_ascii_graphic());
    let Some(access) = json::text(&answer["access_token"]).filter(fits_a_header) else {
        return Err(Stop::answer(Stage::Token, &fetched.exchange).because("the answer has no usable access_token"));
    };
    Ok(Grant {
        access: access.to_owned(),
        refresh: json::text(&answer["refresh_token"]).map(str::to_owned),
        expires_in: answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok()),
        granted_scope: json::text(&answer["scope"]).map(str::to_owned),
        exchange: fetched.exchange.clone(),
    })
}

/// The quirks of the answer that gave a grant.
pub fn quirks(grant: &Grant) -> Vec<Sighting> {
    let Some(answer) = json::object(grant.exchange.body()) else { return Vec::new() };
    let mut sightings = Vec::new();
    if json::text(&answer["token_type"]).is_none() {
        sightings.push(Quirk::TokenTypeMissing.seen("the token answer has no token_type"));
    }
    let expires_in = &answer["expires_in"];
    if !expires_in.is_null() && !expires_in.is_u64() {
        sightings.push(
            Quirk::TokenExpiryText.seen(format!("expires_in is {}, not a whole number", json_excerpt(expires_in))),
        );
    }
    if let Some(field) = OPTIONAL_FIELDS.into_iter().find(|field| answer.get(field).is_some_and(Value::is_null)) {
        sightings.push(Quirk::TokenNull.seen(format!("the token answer has null for {field}")));
    }
    if answer["scope"].is_array() {
        sightings.push(Quirk::TokenScopeList.seen("the token answer's scope is a list"));
    }
    sightings.into_iter().map(|sighting| sighting.at(&grant.exchange)).collect()
}

/// The audiences of a token that is a readable JWT.
pub fn audiences(token: &str) -> Option<Vec<String>> {
    let [_, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let claims = json::object(&base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(claims).ok()?)?;
    Some(json::strings(&claims["aud"]).into_iter().chain(claims["aud"].as_str()).map(str::to_owned).collect())
}
