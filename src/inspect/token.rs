//! Reads the token endpoint's answers.

use base64::Engine;
use serde_json::Value;

use super::document;
use super::shapes::Reader;
use crate::base::json;
use crate::model::exchange::Fetched;
use crate::model::oauth::Grant;
use crate::model::profile::Profile;
use crate::model::record::Stop;
use crate::model::stage::Stage;

/// The tokens in an answer, however oddly it is written, and its quirks.
pub fn read(fetched: &Fetched, profile: &Profile) -> Result<Grant, Stop> {
    let reader = Reader::new(profile, "token");
    let answer = document::read(reader, Stage::Token, fetched)?;
    let fits_a_header = |token: &String| token.bytes().all(|byte| byte.is_ascii_graphic());
    let Some(access) = reader.text(&answer, "access_token").filter(fits_a_header) else {
        return Err(Stop::answer(Stage::Token, &fetched.exchange).because("the answer has no usable access_token"));
    };
    Ok(Grant {
        access,
        refresh: json::text(&answer["refresh_token"]).map(str::to_owned),
        expires_in: answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok()),
        granted_scope: json::text(&answer["scope"]).map(str::to_owned),
        exchange: fetched.exchange.clone(),
        sightings: document::sightings(reader, &answer, &fetched.exchange),
    })
}

/// The claims of a token that is a readable JWT. Its signature is not checked.
pub fn claims(token: &str) -> Option<Value> {
    let [_, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    json::object(&base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(claims).ok()?)
}

/// The audiences of such a token.
pub fn audiences(token: &str) -> Option<Vec<String>> {
    let claims = claims(token)?;
    Some(json::strings(&claims["aud"]).into_iter().chain(claims["aud"].as_str()).map(str::to_owned).collect())
}
