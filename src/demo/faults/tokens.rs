//! Faults of the code exchange, and of the token that it gives.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{Fault, fails, only, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{AuthServer, Server};

pub const FAULTS: &[Fault] = &[
    fails("code-refused", "token.issued", AuthServer, "the code exchange fails when it names a resource")
        .intercept(code_refused),
    fails("basic-auth-only", "token.issued", AuthServer, "every client gets a secret, which must come by Basic")
        .intercept(basic_auth_only),
    warns("token-type-missing", "token.answer", AuthServer, "the token answer has no token_type")
        .shows(&[Quirk::TokenTypeMissing])
        .intercept(|site, request| site.edit(request, "/token", |answer| remove(answer, "token_type"))),
    fails("token-expiry-text", "token.answer", AuthServer, "expires_in is a string")
        .shows(&[Quirk::TokenExpiryText])
        .flags(|args| only(args, "codex"))
        .intercept(|site, request| site.edit(request, "/token", |answer| answer["expires_in"] = json!("3600"))),
    fails("token-null", "token.answer", AuthServer, "the token answer has null for id_token")
        .shows(&[Quirk::TokenNull])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| site.edit(request, "/token", |answer| answer["id_token"] = Value::Null)),
    warns("token-scope-list", "token.answer", AuthServer, "the token answer's scope is a list")
        .shows(&[Quirk::TokenScopeList])
        .flags(|args| only(args, "gemini"))
        .intercept(token_scope_list),
    warns("first-token-refused", "token.first-use", Server, "a new token is refused, and a refreshed one accepted")
        .shows(&[Quirk::TokenFirstUseRefused])
        .flags(|args| only(args, "claude"))
        .intercept(first_token_refused),
    fails("token-lacks-audience", "token.accepted", AuthServer, "tokens are issued for another audience")
        .intercept(token_lacks_audience),
];

fn code_refused(_: &Site, request: &Request) -> Option<Response> {
    let names_a_resource = request.path == "/token" && !request.field("resource").is_empty();
    names_a_resource.then(|| Response::oauth_error(400, "invalid_grant"))
}

fn basic_auth_only(site: &Site, request: &Request) -> Option<Response> {
    match request.path.as_str() {
        "/register" => {
            let mut request = request.clone();
            request.json.as_object_mut()?.insert("token_endpoint_auth_method".to_owned(), json!("client_secret_basic"));
            Some(site.handle(&request))
        }
        "/token" if request.header("authorization").is_empty() => Some(Response::oauth_error(401, "invalid_client")),
        _ => None,
    }
}

fn token_scope_list(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/token", |answer| {
        answer["scope"] = answer["scope"].as_str().unwrap_or_default().split(' ').collect();
    })
}

fn first_token_refused(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/token", |answer| {
        if !request.field("code").is_empty()
            && let Some(token) = answer["access_token"].as_str()
        {
            site.state().access_tokens.remove(token);
        }
    })
}

fn token_lacks_audience(site: &Site, request: &Request) -> Option<Response> {
    let claims = URL_SAFE_NO_PAD.encode(json!({"aud": "account"}).to_string());
    site.edit(request, "/token", |answer| answer["access_token"] = json!(format!("e30.{claims}.{}", site.secret())))
}
