//! Faults of discovery, registration, sign-in and tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::{Fault, fails, holds_up, only, remove, warns};
use crate::demo::http::Response;
use crate::demo::site::{ISSUER_METADATA, RESOURCE_METADATA, State};
use crate::model::stage::Party::{AuthServer, Config, Server, ServerOrProxy};

const LOGIN: &str = "[login]\nfields = { username = 'demo', password = '${SMOKE_PASSWORD}' }";

const fn with_login(fault: Fault, config: &'static str) -> Fault {
    Fault { config, setup: |state: &mut State| state.login = true, ..fault }
}

pub const FAULTS: &[Fault] = &[
    fails("bare-401", "discovery.metadata", Server, "a 401 with no challenge, and no metadata anywhere").intercept(|_, request| Some(Response::empty(if request.path == "/mcp" { 401 } else { 404 }))),
    fails("web-app-answers-well-known", "discovery.catch-all", ServerOrProxy, "a single-page app answers every other path").intercept(|_, request| (request.path != "/mcp").then(|| Response::html(200, "<div id=app></div>"))),
    fails("challenge-on-post-only", "discovery.metadata", Server, "only POST is told where the metadata is").intercept(|site, request| match request.path.as_str() {
        "/mcp" if request.bearer().is_empty() && request.method != "POST" => Some(Response::empty(405)),
        "/mcp" if request.bearer().is_empty() => Some(Response::empty(401).header("www-authenticate", &format!("Bearer resource_metadata=\"{}{RESOURCE_METADATA}?own\"", site.origin))),
        path if path.starts_with(RESOURCE_METADATA) && request.fields.is_empty() => Some(Response::empty(404)),
        RESOURCE_METADATA => site.edit(request, "", |metadata| metadata["authorization_servers"] = json!([format!("{}/tenant", site.origin)])),
        ISSUER_METADATA => Some(Response::empty(404)),
        path if path.starts_with(ISSUER_METADATA) && path.ends_with("/tenant") => site.edit(&crate::demo::http::Request { path: ISSUER_METADATA.to_owned(), ..request.clone() }, "", |metadata| {
            metadata["issuer"] = json!(format!("{}/tenant", site.origin));
            remove(metadata, "authorization_response_iss_parameter_supported");
        }),
        "/authorize" => {
            let response = site.handle(request);
            let to = response.headers.get("location")?.to_str().ok()?.split("&iss=").next()?.to_owned();
            Some(response.header("location", &to))
        }
        _ => None,
    }),
    warns("no-resource-metadata", "discovery.well-known", Server, "only the authorization server's metadata is served").intercept(|_, request| request.path.starts_with(RESOURCE_METADATA).then(|| Response::empty(404))),
    fails("resource-mismatch", "discovery.resource", Server, "the metadata names the server's inner URL")
        .intercept(|site, request| site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource"] = json!("http://localhost:8000/mcp"))),
    fails("issuer-mismatch", "discovery.issuer", AuthServer, "the two documents name different issuers")
        .flags(|args| only(args, "gemini,codex"))
        .intercept(|site, request| site.edit(request, ISSUER_METADATA, |metadata| metadata["issuer"] = json!(format!("{}/realm", site.origin)))),
    fails("s256-not-advertised", "discovery.pkce", AuthServer, "the metadata does not mention PKCE").intercept(|site, request| site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "code_challenge_methods_supported"))),
    warns("metadata-nulls", "discovery.fields", AuthServer, "unset fields of the authorization server's metadata are null").intercept(|site, request| site.edit(request, ISSUER_METADATA, |metadata| metadata["revocation_endpoint"] = json!(null))),
    warns("resource-metadata-nulls", "discovery.fields", Server, "unset fields of the resource metadata are null, and a token needs its `resource`").intercept(|site, request| {
        let unaimed = request.field("grant_type") == "authorization_code" && request.field("resource").is_empty();
        unaimed.then(|| Response::oauth_error(400, "invalid_target")).or_else(|| site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource_name"] = json!(null)))
    }),
    warns("response-types-missing", "discovery.fields", AuthServer, "the metadata has no response_types_supported").intercept(|site, request| site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "response_types_supported"))),
    fails("no-registration", "register.client", AuthServer, "there is no way for a client to register").intercept(|site, request| site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "registration_endpoint"))),
    fails("callback-not-allowed", "register.client", AuthServer, "an allowlist of redirect URIs lacks ChatGPT's")
        .intercept(|_, request| request.json["redirect_uris"].to_string().contains("chatgpt.com").then(|| Response::oauth_error(400, "invalid_redirect_uri"))),
    fails("registration-policy", "register.client", AuthServer, "a Trusted Hosts policy refuses every registration")
        .intercept(|_, request| (request.path == "/register").then(|| Response::json(403, json!({"error": "insufficient_scope", "error_description": "the Trusted Hosts policy rejected the request"})))),
    fails("registration-nulls", "register.answer", AuthServer, "unset fields come back as null")
        .flags(|args| only(args, "claude-code,gemini"))
        .intercept(|site, request| site.edit(request, "/register", |client| client["logo_uri"] = json!(null))),
    holds_up("registration-rate-limited", "register.client", "registration is closed for an hour").intercept(|_, request| (request.path == "/register").then(|| Response::oauth_error(429, "too_many_requests").header("retry-after", "3600"))),
    holds_up("vendor-key-needed", "register.client", "only metadata documents, and ChatGPT's needs its private key").intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| {
            remove(metadata, "registration_endpoint");
            (metadata["client_id_metadata_document_supported"], metadata["token_endpoint_auth_methods_supported"]) = (json!(true), json!(["private_key_jwt"]));
        })
    })
    .flags(|args| only(args, "chatgpt")),
    Fault { forgotten_client: true, ..fails("registrations-lost", "register.kept", AuthServer, "a deploy lost the clients that had registered").flags(|args| args.reuse_registration = true) },
    fails("error-in-redirect", "authorize.code", AuthServer, "the redirect carries error=invalid_scope when admin is asked for")
        .intercept(|site, request| (request.path == "/authorize" && request.field("scope").contains("admin")).then(|| site.send_back(request, "error", "invalid_scope"))),
    fails("loopback-callback-refused", "authorize.code", AuthServer, "loopback redirect URIs register, but are refused at sign-in")
        .intercept(|_, request| (request.path == "/authorize" && request.field("redirect_uri").contains("//localhost:")).then(|| Response::html(400, "<h1>Invalid redirect</h1>"))),
    fails("state-lost", "authorize.state", AuthServer, "the redirect has no state").intercept(|site, request| (request.path == "/authorize").then(|| site.handle(&request.with_field("state", "")))),
    fails("iss-differs", "authorize.iss", AuthServer, "the redirect's iss is not the metadata's issuer").intercept(|site, request| match request.path.as_str() {
        ISSUER_METADATA => site.edit(request, "", |metadata| metadata["issuer"] = json!(format!("{}/", site.origin))),
        _ => site.edit(request, RESOURCE_METADATA, |metadata| metadata["authorization_servers"] = json!([format!("{}/", site.origin)])),
    }),
    with_login(holds_up("login-needs-a-person", "authorize.code", "sign-in has a login form, and nothing to fill it with"), ""),
    with_login(fails("login-wrong-password", "authorize.login", Config, "the password in smoke.toml is out of date"), "[login]\nfields = { username = 'demo', password = 'last-summer' }"),
    with_login(fails("csp-blocks-callback", "authorize.form-action", AuthServer, "the consent page allows forms to lead only to itself"), LOGIN)
        .intercept(|site, request| Some(site.handle(request).header("content-security-policy", "form-action 'self'"))),
    with_login(fails("consent-answered-307", "authorize.repost", AuthServer, "the consent form is answered with 307"), LOGIN)
        .intercept(|site, request| (request.field("answer") == "yes").then(|| Response { status: 307, ..site.handle(request) })),
    fails("code-refused", "token.issued", AuthServer, "the code exchange fails when it names a resource").intercept(|_, request| (request.path == "/token" && !request.field("resource").is_empty()).then(|| Response::oauth_error(400, "invalid_grant"))),
    fails("basic-auth-only", "token.issued", AuthServer, "every client gets a secret, which must come by Basic").intercept(|site, request| match request.path.as_str() {
        "/register" => {
            let mut request = request.clone();
            request.json.as_object_mut()?.insert("token_endpoint_auth_method".to_owned(), json!("client_secret_basic"));
            Some(site.handle(&request))
        }
        "/token" if request.header("authorization").is_empty() => Some(Response::oauth_error(401, "invalid_client")),
        _ => None,
    }),
    warns("token-type-missing", "token.answer", AuthServer, "the token answer has no token_type").intercept(|site, request| site.edit(request, "/token", |answer| remove(answer, "token_type"))),
    warns("first-token-refused", "token.first-use", Server, "a new token is refused, and a refreshed one accepted").flags(|args| only(args, "claude")).intercept(|site, request| {
        site.edit(request, "/token", |answer| {
            site.state().access_tokens.retain(|token, _| request.field("code").is_empty() || answer["access_token"] != **token);
        })
    }),
    fails("token-lacks-audience", "token.accepted", AuthServer, "tokens are issued for another audience").intercept(|site, request| {
        let claims = URL_SAFE_NO_PAD.encode(json!({"aud": "account"}).to_string());
        site.edit(request, "/token", |answer| answer["access_token"] = json!(format!("e30.{claims}.{}", site.secret())))
    }),
];
