//! Faults of the authorization request, of the sign-in pages, and of the redirect back.

use serde_json::json;

use super::discovery::{list_issuer, set_server_field};
use super::{Fault, fails, holds_up};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ISSUER_METADATA, Site};
use crate::model::stage::Party::{AuthServer, Config};

const LOGIN: &str = "[login]\nfields = { username = 'demo', password = '${SMOKE_PASSWORD}' }";
const OUTDATED_LOGIN: &str = "[login]\nfields = { username = 'demo', password = 'last-summer' }";

pub const FAULTS: &[Fault] = &[
    fails(
        "error-in-redirect",
        "authorize.code",
        AuthServer,
        "the redirect carries error=invalid_scope when admin is asked for",
    )
    .intercept(error_in_redirect),
    fails(
        "loopback-callback-refused",
        "authorize.code",
        AuthServer,
        "loopback redirect URIs register, but are refused at sign-in",
    )
    .intercept(loopback_callback_refused),
    fails("state-lost", "authorize.state", AuthServer, "the redirect has no state").intercept(state_lost),
    fails("iss-differs", "authorize.iss", AuthServer, "the redirect's iss is not the metadata's issuer")
        .intercept(iss_differs),
    holds_up("login-needs-a-person", "authorize.code", "sign-in has a login form, and nothing to fill it with")
        .login(""),
    fails("login-wrong-password", "authorize.login", Config, "the password in smoke.toml is out of date")
        .login(OUTDATED_LOGIN),
    fails(
        "csp-blocks-callback",
        "authorize.form-action",
        AuthServer,
        "the consent page allows forms to lead only to itself",
    )
    .login(LOGIN)
    .intercept(|site, request| Some(site.handle(request).header("content-security-policy", "form-action 'self'"))),
    fails("consent-answered-307", "authorize.repost", AuthServer, "the consent form is answered with 307")
        .login(LOGIN)
        .intercept(consent_answered_307),
];

impl Fault {
    /// Puts a login form before the consent. The run gets this `smoke.toml`, and no bearer with which to go round.
    const fn login(self, config: &'static str) -> Self {
        Self { config, ..self.setup(|state| state.login = true) }
    }
}

fn error_in_redirect(site: &Site, request: &Request) -> Option<Response> {
    let asks_for_admin = request.path == "/authorize" && request.field("scope").contains("admin");
    asks_for_admin.then(|| site.send_back(request, "error", "invalid_scope"))
}

fn loopback_callback_refused(_: &Site, request: &Request) -> Option<Response> {
    let is_loopback = request.path == "/authorize" && request.field("redirect_uri").contains("//localhost:");
    is_loopback.then(|| Response::html(400, "<h1>Invalid redirect</h1>"))
}

fn state_lost(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/authorize" {
        return None;
    }
    Some(site.handle(&request.with_field("state", "")))
}

/// Both documents end the issuer with a slash, and the redirect does not.
fn iss_differs(site: &Site, request: &Request) -> Option<Response> {
    if request.path == ISSUER_METADATA {
        set_server_field(site, request, "issuer", json!(site.url("/")))
    } else {
        list_issuer(site, request, "/")
    }
}

fn consent_answered_307(site: &Site, request: &Request) -> Option<Response> {
    if request.field("answer") != "yes" {
        return None;
    }
    Some(Response { status: 307, ..site.handle(request) })
}
