//! Faults that break what a `smoke.toml` states.

use serde_json::json;

use super::guards::with_bearer;
use super::{Fault, fails, holds_up, remove, warns};
use crate::demo::http::Response;
use crate::demo::site::{BEARERS, RESOURCE_METADATA};
use crate::model::stage::Party::{AuthServer, Config, Server, ServerOrProxy, Tool};

const READ_SCOPE: &str = "[scope.read]\ntools = ['list_pages']\nforbidden = ['create_*', 'delete_*']";
const PROBE: &str =
    "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'probe' }\nwitness = { tool = 'list_pages' }";

const fn probing(fault: Fault) -> Fault {
    fault.config(PROBE).flags(|args| args.enable_writes = true)
}

pub const FAULTS: &[Fault] = &[
    fails("scope-leaks-a-tool", "scopes.tools", Server, "the read scope sees delete_page").config(READ_SCOPE).setup(
        |state| state.tools.iter_mut().filter(|(scope, _)| *scope == "admin").for_each(|entry| entry.0 = "read"),
    ),
    fails("bearer-is-stale", "token.accepted", Config, "READ_BEARER has expired")
        .config(READ_SCOPE)
        .setup(|state| state.access_tokens.retain(|_, scope| scope != "read")),
    fails("scope-cannot-list", "scopes.session", Server, "tools/list fails for one scope's token")
        .config(READ_SCOPE)
        .intercept(|_, request| {
            (request.rpc() == "tools/list" && request.bearer() == BEARERS[0].1)
                .then(|| Response::rpc_error(request, 200, -32603, "this user has no workspace"))
        }),
    warns("scope-clamped", "scopes.granted", AuthServer, "registered clients get read, whatever they ask for")
        .config("[scope.editor]\noauth_scope = 'write'")
        .intercept(|site, request| {
            (request.path == "/authorize").then(|| site.handle(&request.with_field("scope", "read")))
        }),
    warns("admin-lacks-read-tools", "scopes.order", Server, "a wider scope does not imply the narrower ones")
        .config("")
        .intercept(|site, request| {
            site.edit_result(request, "tools/list", |result| {
                result["tools"].as_array_mut().into_iter().for_each(|tools| {
                    tools.retain(|tool| request.bearer() != BEARERS[2].1 || tool["name"] != "get_page")
                })
            })
        }),
    warns(
        "session-keeps-its-scope",
        "scopes.session-binding",
        Server,
        "a session's tools follow the token that opened it",
    )
    .config("")
    .intercept(|site, request| {
        let session = Some(request.header("mcp-session-id"))
            .filter(|session| !session.is_empty() && site.state().access_tokens.contains_key(request.bearer()))?;
        let first = site.state().notes.entry(session.to_owned()).or_insert_with(|| json!(request.bearer())).clone();
        Some(site.handle(&with_bearer(request, first.as_str()?)?))
    }),
    fails("envelope-changed", "calls.contract", Tool, "a result has lost a field that a [[call]] expects")
        .config(
            "[[call]]\ntool = 'get_site_information'\nexpect = [{ path = '$.meta.schema_version', type = 'string' }]",
        )
        .intercept(|site, request| {
            site.edit_result(request, "tools/call", |result| {
                remove(&mut result["structuredContent"]["meta"], "schema_version")
            })
        }),
    fails("call-on-a-writing-tool", "calls.contract", Config, "a [[call]] names a tool that writes")
        .config("[[call]]\ntool = 'delete_page'\nscope = 'admin'\narguments = { slug = 'home' }"),
    warns("vouched-for-but-destructive", "calls.destructive", Config, "read_only = true names a destructive tool")
        .config("[[call]]\ntool = 'list_pages'\nread_only = true")
        .setup(|state| state.tools[1].1["annotations"] = json!({"destructiveHint": true})),
    probing(holds_up("rolling-deploy", "writes.dry-run", "two versions of the server are answering")).intercept(
        |site, request| {
            site.edit_result(request, "initialize", |result| result["serverInfo"]["version"] = json!("0.0.1"))
        },
    ),
    warns("dry-run-unwitnessed", "writes.dry-run", Config, "a write probe has neither expect nor witness")
        .config("[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'probe' }")
        .flags(|args| args.enable_writes = true),
    warns("provenance-missing", "calls.provenance", Tool, "one tool's results are not tagged").intercept(
        |site, request| {
            site.edit_result(request, "tools/call", |result| {
                remove(&mut result["structuredContent"]["meta"], "content_provenance")
            })
            .filter(|_| request.tool() == "get_page")
        },
    ),
    probing(fails("dry-run-writes", "writes.dry-run", Tool, "the dry run creates the page")).intercept(
        |site, request| {
            site.state().pages.extend((request.tool() == "create_page").then(|| "probe".to_owned()));
            None
        },
    ),
    probing(fails("dry-run-undeclared", "writes.dry-run", Config, "create_page has no dry_run argument")).setup(
        |state| state.tools.iter_mut().for_each(|(_, tool)| remove(&mut tool["inputSchema"]["properties"], "dry_run")),
    ),
    probing(holds_up("witness-unsteady", "writes.dry-run", "the witness's result holds a counter")).intercept(
        |site, request| {
            site.edit_result(request, "tools/call", |result| {
                result["structuredContent"]["served"] = json!(site.tally("served"))
            })
        },
    ),
    probing(fails(
        "reader-may-write",
        "writes.read-refused",
        Server,
        "write tools are hidden from the read scope, but not refused",
    ))
    .intercept(|site, request| {
        Some(site.handle(&with_bearer(request, BEARERS[1].1).filter(|_| request.tool() == "create_page")?))
    }),
    fails("document-outdated", "documents.contract", Server, "auth.md no longer mentions registration")
        .config("[[document]]\nurl = '/auth.md'\ncontains = ['registration_endpoint']")
        .intercept(|_, request| {
            (request.path == "/auth.md").then(|| Response::text(200, "text/markdown", "# Signing in\n"))
        }),
    warns("server-card-outdated", "documents.server-card", Server, "the server card names an old endpoint").intercept(
        |site, request| {
            site.edit(request, "/.well-known/mcp/", |card| card["transport"]["endpoint"] = json!("/v1/mcp"))
        },
    ),
    warns(
        "metadata-copies-differ",
        "documents.resource-metadata",
        Server,
        "the root form of the resource metadata has other scopes",
    )
    .intercept(|site, request| {
        site.edit(request, RESOURCE_METADATA, |metadata| metadata["scopes_supported"] = json!(["mcp"]))
            .filter(|_| request.path == RESOURCE_METADATA)
    }),
    warns(
        "open-server-with-catch-all",
        "documents.resource-metadata",
        ServerOrProxy,
        "on a server without sign-in, a web app answers /.well-known/",
    )
    .setup(|state| state.open = true)
    .intercept(|_, request| (request.path != "/mcp").then(|| Response::html(200, "<div id=app></div>"))),
];
