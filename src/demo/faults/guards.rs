//! Faults that let in the wrong caller, or shut out the right one later.

use serde_json::json;

use super::{Fault, fails, holds_up, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::BEARERS;
use crate::model::stage::Party::{AuthServer, Proxy, Server, ServerOrProxy};

pub fn with_bearer(request: &Request, token: &str) -> Option<Request> {
    let mut request = request.clone();
    request.headers.insert("authorization", format!("Bearer {token}").parse().ok()?);
    Some(request)
}

pub const FAULTS: &[Fault] = &[
    fails("any-token-accepted", "guards.garbage-token", Server, "the server only checks that there is a token")
        .intercept(|site, request| {
            Some(
                site.handle(
                    &with_bearer(request, BEARERS[0].1)
                        .filter(|_| request.path == "/mcp" && !request.bearer().is_empty())?,
                ),
            )
        }),
    warns("bad-token-500", "guards.bad-token-status", Server, "a bad token draws a 500").intercept(|site, request| {
        site.on_status(request, 401, |response| {
            if request.bearer().is_empty() { response } else { Response::oauth_error(500, "server_error") }
        })
    }),
    fails("tools-list-cached", "guards.every-request", Proxy, "a cache serves tools/list to anyone").intercept(
        |site, request| {
            Some(
                site.handle(&with_bearer(request, BEARERS[0].1).filter(|_| request.rpc() == "tools/list")?)
                    .header("x-cache", "HIT")
                    .header("age", "41"),
            )
        },
    ),
    fails("session-is-a-credential", "guards.every-request", ServerOrProxy, "inside a session, no token is needed")
        .intercept(|site, request| {
            Some(
                site.handle(
                    &with_bearer(request, BEARERS[0].1).filter(|_| !request.header("mcp-session-id").is_empty())?,
                ),
            )
        }),
    fails("session-takes-any-token", "guards.garbage-token", Server, "inside a session, any token will do").intercept(
        |site, request| {
            let request = with_bearer(request, BEARERS[0].1)
                .filter(|_| !request.header("mcp-session-id").is_empty() && !request.bearer().is_empty())?;
            Some(site.handle(&request))
        },
    ),
    fails("calls-need-no-token", "guards.every-request", ServerOrProxy, "tools/list is guarded, and tools/call is not")
        .intercept(|site, request| {
            Some(site.handle(&with_bearer(request, BEARERS[0].1).filter(|_| request.rpc() == "tools/call")?))
        }),
    warns("no-origin-check", "guards.origin", Server, "the Origin header is ignored")
        .intercept(|site, request| Some(site.handle(&request.without("origin")))),
    warns("cacheable-tools-list", "guards.cache-headers", Server, "behind a CDN, tools/list is marked public")
        .intercept(|site, request| {
            Some(site.handle(request).header("cache-control", "public, max-age=60").header("x-cache", "MISS"))
        }),
    holds_up("guard-rate-limited", "guards.garbage-token", "a made-up token draws only a long rate limit").intercept(
        |site, request| {
            let limit = || Response::oauth_error(429, "rate_limited").header("retry-after", "3600");
            site.on_status(request, 401, |refusal| if request.bearer().is_empty() { refusal } else { limit() })
        },
    ),
    fails("token-endpoint-dead", "token.endpoint", AuthServer, "behind a login that a bearer bypasses, /token crashes")
        .config("")
        .setup(|state| state.login = true)
        .intercept(|_, request| {
            (request.path == "/token").then(|| Response::text(500, "text/plain", "Internal Server Error"))
        }),
    fails("pkce-not-enforced", "guards.pkce", AuthServer, "the verifier is never compared").intercept(
        |site, request| {
            let known = site.state().codes.remove(request.field("code")).is_some();
            known.then(|| site.issue("read"))
        },
    ),
    fails("code-redeemed-twice", "guards.code-replay", AuthServer, "a code is not deleted when it is redeemed")
        .intercept(|site, request| {
            let asked = site.state().codes.get(request.field("code")).cloned()?;
            let response = site.handle(request);
            site.state().codes.insert(request.field("code").to_owned(), asked);
            Some(response)
        }),
    fails(
        "any-redirect-honoured",
        "guards.redirect-uri",
        AuthServer,
        "redirect_uri is not compared with the registration",
    )
    .intercept(|site, request| {
        (request.path == "/authorize" && !request.field("code_challenge").is_empty()).then(|| site.approve(request))
    }),
    fails(
        "redirect-matched-by-prefix",
        "guards.redirect-uri",
        AuthServer,
        "any redirect_uri that begins like a registered one is honoured",
    )
    .intercept(|site, request| {
        let client = site.state().clients.get(request.field("client_id")).cloned()?;
        let fits = request.field("redirect_uri").starts_with(client["redirect_uris"][0].as_str()?);
        (request.path == "/authorize" && fits && !request.field("code_challenge").is_empty())
            .then(|| site.approve(request))
    }),
    fails(
        "refresh-works-once",
        "guards.refresh",
        AuthServer,
        "a refresh token is rotated, but its successor is not returned",
    )
    .intercept(|site, request| {
        (request.field("grant_type") == "refresh_token")
            .then(|| site.edit(request, "/token", |answer| remove(answer, "refresh_token")))?
    }),
    fails("refresh-refused", "guards.refresh", AuthServer, "refresh tokens are issued, and then refused").intercept(
        |_, request| {
            (request.field("grant_type") == "refresh_token").then(|| Response::oauth_error(400, "invalid_grant"))
        },
    ),
    warns("no-refresh-token", "guards.refresh", AuthServer, "no refresh token is issued")
        .intercept(|site, request| site.edit(request, "/token", |answer| remove(answer, "refresh_token"))),
    warns("refresh-race", "guards.refresh-race", AuthServer, "a spent refresh token revokes its successor at once")
        .intercept(|site, request| {
            let sent = Some(request.field("refresh_token")).filter(|token| !token.is_empty())?;
            let successor = site.state().notes.get(sent).cloned().unwrap_or(json!(""));
            site.state().refresh_tokens.retain(|token, _| successor != **token);
            site.edit(request, "/token", |answer| {
                drop(site.state().notes.insert(sent.to_owned(), answer["refresh_token"].clone()))
            })
        }),
];
