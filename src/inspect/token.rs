//! Reads the token endpoint's answers.

use base64::Engine;

use crate::base::json;

/// The audiences of a token that is a readable JWT.
pub fn audiences(token: &str) -> Option<Vec<String>> {
    let [_, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let claims = json::object(&base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(claims).ok()?)?;
    Some(json::strings(&claims["aud"]).into_iter().chain(claims["aud"].as_str()).map(str::to_owned).collect())
}
