//! Faults of a server that takes fixed keys, or tokens that name their audience.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::{Fault, fails, only, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{READ_BEARER, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::Server;

const KEY: &str = "[scope.read]\nheaders = { X-API-Key = 'demo-read-4f1c9a7e' }";

pub const FAULTS: &[Fault] = &[
    fails("key-only", "discovery.challenge", Server, "the server wants a key in a header, and offers no OAuth")
        .shows(&[Quirk::FixedKey])
        .keyed()
        .intercept(by_key),
    fails("any-key-accepted", "guards.key", Server, "the server only checks that there is a key")
        .keyed()
        .flags(|args| only(args, "gemini"))
        .intercept(any_key_accepted),
    warns("key-not-checked", "guards.key", Server, "the server has lost its check of the key")
        .keyed()
        .setup(|state| state.open = true),
    fails("audience-not-checked", "guards.audience", Server, "a token for another resource is accepted")
        .intercept(with_audiences),
];

impl Fault {
    /// Gives the run a key, and no bearer that would take its place.
    const fn keyed(self) -> Self {
        Self { config: KEY, ..self }
    }
}

/// The site with its tokens as keys, and without an authorization server.
pub fn by_key(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/mcp" {
        return Some(Response::empty(404));
    }
    let response = site.handle_with_bearer(request, request.header("x-api-key"))?;
    Some(response.without("www-authenticate"))
}

fn any_key_accepted(site: &Site, request: &Request) -> Option<Response> {
    if request.header("x-api-key").is_empty() {
        return by_key(site, request);
    }
    site.handle_with_bearer(request, READ_BEARER)
}

/// Access tokens are JWTs for the resource that was asked for. The notes hold the audience of each.
pub fn with_audiences(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/token", |answer| {
        let audience = request.fields.get("resource").cloned().unwrap_or_else(|| site.url("/mcp"));
        let plain = answer["access_token"].as_str().unwrap_or_default();
        let token = format!("e30.{}.{plain}", URL_SAFE_NO_PAD.encode(json!({"aud": audience}).to_string()));
        let mut state = site.state();
        let scope = state.access_tokens.remove(plain).unwrap_or_default();
        state.access_tokens.insert(token.clone(), scope);
        state.notes.insert(token.clone(), json!(audience));
        answer["access_token"] = json!(token);
    })
}
