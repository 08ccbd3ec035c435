//! Faults of the authorization server that let in the wrong caller, or shut out the right one later.

use super::{Fault, fails, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::stage::Party::AuthServer;

pub const FAULTS: &[Fault] = &[
    fails("token-endpoint-dead", "token.endpoint", AuthServer, "behind a login that a bearer bypasses, /token crashes")
        .config("")
        .setup(|state| state.login = true)
        .intercept(token_endpoint_dead),
    fails("pkce-not-enforced", "guards.pkce", AuthServer, "the verifier is never compared")
        .intercept(pkce_not_enforced),
    fails("code-redeemed-twice", "guards.code-replay", AuthServer, "a code is not deleted when it is redeemed")
        .intercept(code_redeemed_twice),
    fails(
        "any-redirect-honoured",
        "guards.redirect-uri",
        AuthServer,
        "redirect_uri is not compared with the registration",
    )
    .intercept(any_redirect_honoured),
    fails(
        "redirect-matched-by-prefix",
        "guards.redirect-uri",
        AuthServer,
        "any redirect_uri that begins like a registered one is honoured",
    )
    .intercept(redirect_matched_by_prefix),
    fails(
        "refresh-works-once",
        "guards.refresh",
        AuthServer,
        "a refresh token is rotated, but its successor is not returned",
    )
    .intercept(refresh_works_once),
    fails("refresh-refused", "guards.refresh", AuthServer, "refresh tokens are issued, and then refused")
        .intercept(|_, request| is_refresh(request).then(|| Response::oauth_error(400, "invalid_grant"))),
    warns("no-refresh-token", "guards.refresh", AuthServer, "no refresh token is issued").intercept(no_refresh_token),
    warns("refresh-race", "guards.refresh-race", AuthServer, "a spent refresh token revokes its successor at once")
        .intercept(refresh_race),
];

fn is_refresh(request: &Request) -> bool {
    request.field("grant_type") == "refresh_token"
}

fn token_endpoint_dead(_: &Site, request: &Request) -> Option<Response> {
    (request.path == "/token").then(|| Response::text(500, "text/plain", "Internal Server Error"))
}

fn pkce_not_enforced(site: &Site, request: &Request) -> Option<Response> {
    site.state().codes.remove(request.field("code"))?;
    Some(site.issue("read"))
}

fn code_redeemed_twice(site: &Site, request: &Request) -> Option<Response> {
    let code = request.field("code");
    let asked = site.state().codes.get(code).cloned()?;
    let response = site.handle(request);
    site.state().codes.insert(code.to_owned(), asked);
    Some(response)
}

fn any_redirect_honoured(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/authorize" || request.field("code_challenge").is_empty() {
        return None;
    }
    Some(site.approve(request))
}

fn redirect_matched_by_prefix(site: &Site, request: &Request) -> Option<Response> {
    let client = site.state().clients.get(request.field("client_id")).cloned()?;
    let registered = client["redirect_uris"][0].as_str()?;
    if !request.field("redirect_uri").starts_with(registered) {
        return None;
    }
    any_redirect_honoured(site, request)
}

fn refresh_works_once(site: &Site, request: &Request) -> Option<Response> {
    if !is_refresh(request) {
        return None;
    }
    no_refresh_token(site, request)
}

fn no_refresh_token(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/token", |answer| remove(answer, "refresh_token"))
}

/// The notes hold the successor of each refresh token that is spent.
fn refresh_race(site: &Site, request: &Request) -> Option<Response> {
    let sent = request.field("refresh_token");
    if sent.is_empty() {
        return None;
    }
    let successor = site.state().notes.get(sent).cloned().unwrap_or_default();
    if let Some(successor) = successor.as_str() {
        site.state().refresh_tokens.remove(successor);
    }
    site.edit(request, "/token", |answer| {
        site.state().notes.insert(sent.to_owned(), answer["refresh_token"].clone());
    })
}
