//! Faults of the endpoint that let in the wrong caller, or turn one away badly.

use super::{Fault, fails, holds_up, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{READ_BEARER, Site};
use crate::model::stage::Party::{Proxy, Server, ServerOrProxy};

pub const FAULTS: &[Fault] = &[
    fails("any-token-accepted", "guards.garbage-token", Server, "the server only checks that there is a token")
        .intercept(any_token_accepted),
    warns("bad-token-500", "guards.bad-token-status", Server, "a bad token draws a 500")
        .intercept(|site, request| answer_bad_token(site, request, Response::oauth_error(500, "server_error"))),
    fails("tools-list-cached", "guards.every-request", Proxy, "a cache serves tools/list to anyone")
        .intercept(tools_list_cached),
    fails("session-is-a-credential", "guards.every-request", ServerOrProxy, "inside a session, no token is needed")
        .intercept(session_is_a_credential),
    fails("session-takes-any-token", "guards.garbage-token", Server, "inside a session, any token will do")
        .intercept(session_takes_any_token),
    fails("calls-need-no-token", "guards.every-request", ServerOrProxy, "tools/list is guarded, and tools/call is not")
        .intercept(calls_need_no_token),
    fails("modern-needs-no-token", "guards.every-request", Server, "only the code for the earlier era checks tokens")
        .intercept(|site, request| request.meta_version().and_then(|_| site.handle_with_bearer(request, READ_BEARER))),
    warns("no-origin-check", "guards.origin", Server, "the Origin header is ignored")
        .intercept(|site, request| Some(site.handle(&request.without("origin")))),
    warns("cacheable-tools-list", "guards.cache-headers", Server, "behind a CDN, tools/list is marked public")
        .intercept(cacheable_tools_list),
    holds_up("guard-rate-limited", "guards.garbage-token", "a made-up token draws only a long rate limit")
        .intercept(guard_rate_limited),
];

/// Gives this answer in place of the 401 for a token that the site does not know.
fn answer_bad_token(site: &Site, request: &Request, answer: Response) -> Option<Response> {
    site.on_status(request, 401, |refusal| if request.bearer().is_empty() { refusal } else { answer })
}

fn any_token_accepted(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/mcp" || request.bearer().is_empty() {
        return None;
    }
    site.handle_with_bearer(request, READ_BEARER)
}

fn tools_list_cached(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() != "tools/list" {
        return None;
    }
    Some(site.handle_with_bearer(request, READ_BEARER)?.header("x-cache", "HIT").header("age", "41"))
}

fn session_is_a_credential(site: &Site, request: &Request) -> Option<Response> {
    if request.header("mcp-session-id").is_empty() {
        return None;
    }
    site.handle_with_bearer(request, READ_BEARER)
}

fn session_takes_any_token(site: &Site, request: &Request) -> Option<Response> {
    if request.header("mcp-session-id").is_empty() || request.bearer().is_empty() {
        return None;
    }
    site.handle_with_bearer(request, READ_BEARER)
}

fn calls_need_no_token(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() != "tools/call" {
        return None;
    }
    site.handle_with_bearer(request, READ_BEARER)
}

fn cacheable_tools_list(site: &Site, request: &Request) -> Option<Response> {
    Some(site.handle(request).header("cache-control", "public, max-age=60").header("x-cache", "MISS"))
}

fn guard_rate_limited(site: &Site, request: &Request) -> Option<Response> {
    answer_bad_token(site, request, Response::oauth_error(429, "rate_limited").header("retry-after", "3600"))
}
