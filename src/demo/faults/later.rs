//! Faults that only one client minds, or that show only after a while.

use http::Method;
use serde_json::json;

use super::{Fault, fails, only, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ISSUER_METADATA, READ_BEARER, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{AuthServer, Server, ServerOrProxy, Tool};

const MONTH_SECONDS: i64 = 30 * 86_400;

pub const FAULTS: &[Fault] = &[
    warns("client-secret-expires", "register.secret-expiry", AuthServer, "a client's secret lasts 30 days")
        .intercept(client_secret_expires),
    warns("dead-refresh-misnamed", "guards.refresh-error", AuthServer, "a spent refresh token draws invalid_request")
        .intercept(dead_refresh_misnamed),
    warns(
        "changes-never-told",
        "transport.subscriptions",
        Server,
        "listChanged is declared, and cannot be listened to",
    )
    .intercept(|site, request| {
        site.edit_result(request, "server/discover", |result| {
            result["capabilities"]["tools"]["listChanged"] = json!(true)
        })
    }),
    warns(
        "discover-disowns",
        "initialize.fallback",
        Server,
        "server/discover is answered, but lists only old versions",
    )
    .shows(&[Quirk::DiscoverDisowns])
    .intercept(|site, request| {
        site.edit_result(request, "server/discover", |result| result["supportedVersions"] = json!(["2025-11-25"]))
    }),
    fails("stream-refuses-token", "protocol.stream", ServerOrProxy, "a gateway reads the token on POST alone")
        .shows(&[Quirk::StreamRefusesToken])
        .legacy()
        .flags(|args| only(args, "vscode"))
        .intercept(|_, request| {
            (request.method == Method::GET && request.path == "/mcp").then(|| Response::empty(401))
        }),
    fails("sign-in-on-another-origin", "discovery.issuer", AuthServer, "the sign-in page has an origin of its own")
        .shows(&[Quirk::AuthorizeElsewhere])
        .flags(|args| only(args, "codex"))
        .intercept(sign_in_on_another_origin),
    warns("only-calls-are-challenged", "discovery.challenge", Server, "anybody may list, and a call draws a bare 401")
        .shows(&[Quirk::CallChallengeHttp])
        .intercept(as_a_guest),
    fails("schemes-missing", "discovery.challenge", Tool, "a result asks for a sign-in that its tool does not declare")
        .shows(&[Quirk::SchemesMissing])
        .flags(|args| only(args, "chatgpt"))
        .intercept(schemes_missing),
    warns("one-client-only", "transport.second-client", Server, "only the first initialize is answered")
        .legacy()
        .flags(|args| only(args, "gemini"))
        .intercept(one_client_only),
    Fault {
        path: "/mcp/",
        ..fails("only-with-a-slash", "http.trailing-slash", ServerOrProxy, "/mcp/ is served, and Claude asks for /mcp")
            .shows(&[Quirk::SlashRequired])
            .intercept(only_with_a_slash)
    },
];

fn client_secret_expires(site: &Site, request: &Request) -> Option<Response> {
    let expiry = jiff::Timestamp::now().as_second() + MONTH_SECONDS;
    site.edit(request, "/register", |client| client["client_secret_expires_at"] = json!(expiry))
}

fn dead_refresh_misnamed(site: &Site, request: &Request) -> Option<Response> {
    let token = request.fields.get("refresh_token")?;
    let is_dead = !site.state().refresh_tokens.contains_key(token);
    is_dead.then(|| Response::oauth_error(400, "invalid_request"))
}

fn sign_in_on_another_origin(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, ISSUER_METADATA, |metadata| {
        remove(metadata, "authorization_response_iss_parameter_supported");
        metadata["authorization_endpoint"] = json!(site.url("/authorize").replace("127.0.0.1", "localhost"));
    })
}

/// Without a token, all but a call is served.
fn as_a_guest(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/mcp" || !request.bearer().is_empty() || !request.tool().is_empty() {
        return None;
    }
    site.handle_with_bearer(request, READ_BEARER)
}

fn schemes_missing(site: &Site, request: &Request) -> Option<Response> {
    if request.tool().is_empty() || !request.bearer().is_empty() {
        return as_a_guest(site, request);
    }
    let mut response = site.handle_with_bearer(request, READ_BEARER)?;
    let result = response.result()?;
    result["isError"] = json!(true);
    result["_meta"]["mcp/www_authenticate"] = json!(["Bearer error=\"invalid_token\", error_description=\"Sign in\""]);
    Some(response)
}

fn only_with_a_slash(site: &Site, request: &Request) -> Option<Response> {
    match request.path.as_str() {
        "/mcp" => Some(Response::empty(404)),
        "/mcp/" => site.handle_with_bearer(&Request { path: "/mcp".to_owned(), ..request.clone() }, READ_BEARER),
        _ => None,
    }
}

fn one_client_only(site: &Site, request: &Request) -> Option<Response> {
    let mut response = site.handle_method(request, "initialize")?;
    if response.result().is_some() && site.tally("handshakes") > 0 {
        return Some(Response::rpc_error(request, 400, -32600, "Server already initialized"));
    }
    Some(response)
}
