//! Whether a token's own `aud` shows that it is meant for another server.

use url::Url;

use super::token;

/// The path of the resource that a token is asked for in vain.
const OTHER_PATH: &str = "/mcp-smoke-other-resource";

/// Another resource on the origin of the one that the server calls its own. If that is the whole origin, there is none.
pub fn other_resource(own: &str) -> Option<String> {
    let own = Url::parse(own).ok().filter(|own| own.path() != "/")?;
    Some(own.join(OTHER_PATH).ok()?.into())
}

/// Whether an audience is the endpoint, or something that contains it.
pub fn covers(audience: &str, endpoint: &Url) -> bool {
    let Ok(audience) = Url::parse(audience) else { return false };
    let path = format!("{}/", endpoint.path().trim_end_matches('/'));
    audience.origin() == endpoint.origin() && path.starts_with(&format!("{}/", audience.path().trim_end_matches('/')))
}

/// The audiences of the token `other`, if they show that it is foreign. `own` is a token that the server rightly takes.
pub fn foreign(other: &str, own: &str, endpoint: &Url) -> Option<Vec<String>> {
    let audiences = token::audiences(other).filter(|audiences| !audiences.is_empty())?;
    let own = token::audiences(own)?;
    let is_for_the_endpoint = |audiences: &[String]| audiences.iter().any(|audience| covers(audience, endpoint));
    // A server that does not go by its URL may go by any name that both tokens hold.
    let shares_a_name = !is_for_the_endpoint(&own) && audiences.iter().any(|audience| own.contains(audience));
    if is_for_the_endpoint(&audiences) || shares_a_name { None } else { Some(audiences) }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use serde_json::{Value, json};

    use super::*;

    fn is_foreign(other: Value, own: Value) -> bool {
        let jwt = |aud: Value| format!("e30.{}.x", URL_SAFE_NO_PAD.encode(json!({"aud": aud}).to_string()));
        foreign(&jwt(other), &jwt(own), &"https://a.test/v1/mcp".parse().unwrap()).is_some()
    }

    #[test]
    fn a_token_is_foreign_only_if_no_audience_can_mean_this_server() {
        let (own, other) = ("https://a.test/v1/mcp", "https://a.test/other");
        assert!(is_foreign(json!(other), json!(own)));
        assert!(is_foreign(json!("https://a.test/v"), json!(own)));
        assert!(is_foreign(json!([other, "userinfo"]), json!([own, "userinfo"])));
        assert!(is_foreign(json!(other), json!("notes-api")));
        assert!(!is_foreign(json!([other, "https://a.test/v1/mcp/"]), json!(own)));
        assert!(!is_foreign(json!("https://a.test"), json!(own)));
        assert!(!is_foreign(json!([other, "notes-api"]), json!("notes-api")));
        assert!(!is_foreign(Value::Null, json!(own)));
    }

    #[test]
    fn a_resource_that_is_a_whole_origin_leaves_no_other() {
        assert_eq!(other_resource("https://a.test/"), None);
        assert_eq!(other_resource("https://a.test/mcp?x=1").unwrap(), "https://a.test/mcp-smoke-other-resource");
    }
}
