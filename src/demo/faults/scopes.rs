//! Faults in what each scope gets to see.

use serde_json::json;

use super::{Fault, fails, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ADMIN_BEARER, READ_BEARER, Site, State};
use crate::model::stage::Party::{AuthServer, Config, Server};

const READ_SCOPE: &str = "[scope.read]\ntools = ['list_pages']\nforbidden = ['create_*', 'delete_*']";

pub const FAULTS: &[Fault] = &[
    fails("scope-leaks-a-tool", "scopes.tools", Server, "the read scope sees delete_page")
        .config(READ_SCOPE)
        .setup(scope_leaks_a_tool),
    fails("bearer-is-stale", "token.accepted", Config, "READ_BEARER has expired")
        .config(READ_SCOPE)
        .setup(|state| state.access_tokens.retain(|_, scope| scope != "read")),
    fails("scope-cannot-list", "scopes.session", Server, "tools/list fails for one scope's token")
        .config(READ_SCOPE)
        .intercept(scope_cannot_list),
    warns("scope-clamped", "scopes.granted", AuthServer, "registered clients get read, whatever they ask for")
        .config("[scope.editor]\noauth_scope = 'write'")
        .intercept(scope_clamped),
    warns("admin-lacks-read-tools", "scopes.order", Server, "a wider scope does not imply the narrower ones")
        .config("")
        .intercept(admin_lacks_read_tools),
    warns(
        "session-keeps-its-scope",
        "scopes.session-binding",
        Server,
        "a session's tools follow the token that opened it",
    )
    .config("")
    .intercept(session_keeps_its_scope),
];

fn scope_leaks_a_tool(state: &mut State) {
    for (scope, _) in &mut state.tools {
        if *scope == "admin" {
            *scope = "read";
        }
    }
}

fn scope_cannot_list(_: &Site, request: &Request) -> Option<Response> {
    let is_refused = request.rpc() == "tools/list" && request.bearer() == READ_BEARER;
    is_refused.then(|| Response::rpc_error(request, 200, -32603, "this user has no workspace"))
}

fn scope_clamped(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/authorize" {
        return None;
    }
    Some(site.handle(&request.with_field("scope", "read")))
}

fn admin_lacks_read_tools(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/list", |result| {
        if request.bearer() == ADMIN_BEARER
            && let Some(tools) = result["tools"].as_array_mut()
        {
            tools.retain(|tool| tool["name"] != "get_page");
        }
    })
}

/// The notes hold the first good token that was sent in each session.
fn session_keeps_its_scope(site: &Site, request: &Request) -> Option<Response> {
    let session = request.header("mcp-session-id");
    if session.is_empty() || !site.state().access_tokens.contains_key(request.bearer()) {
        return None;
    }
    let first = site.state().notes.entry(session.to_owned()).or_insert_with(|| json!(request.bearer())).clone();
    site.handle_with_bearer(request, first.as_str()?)
}
