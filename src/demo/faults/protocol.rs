//! Faults of the handshake, the transport, the catalogue and calls.

use serde_json::{Value, json};

use super::{Fault, add_tool, fails, only, remove, warns};
use crate::demo::http::Response;
use crate::model::stage::Party::{Server, ServerOrProxy, Tool};

fn object(property: Value) -> Value {
    json!({"type": "object", "properties": {"format": property}})
}

pub const FAULTS: &[Fault] = &[
    fails("modern-only", "initialize.version", Server, "the server speaks only 2026-07-28").setup(|state| state.legacy = false),
    fails("version-header-required", "initialize.handshake", Server, "requests without MCP-Protocol-Version are refused").intercept(|_, request| {
        (!request.header("mcp-session-id").is_empty() && request.header("mcp-protocol-version").is_empty()).then(|| Response::rpc_error(request, 400, -32000, "MCP-Protocol-Version is required"))
    }),
    fails("wrong-content-type", "initialize.handshake", Server, "JSON-RPC answers are labelled text/plain").intercept(|site, request| site.on_status(request, 200, |response| response.header("content-type", "text/plain"))),
    fails("http-sse-only", "initialize.handshake", ServerOrProxy, "the server has only the deprecated HTTP+SSE transport").intercept(|site, request| site.http_sse(request)),
    warns("discover-crashes", "initialize.fallback", Server, "server/discover draws a 500, and initialize works")
        .intercept(|site, request| site.replace_result(request, "server/discover", || Response::text(500, "text/plain", "Internal Server Error"))),
    warns("notification-answered-200", "initialize.notification", Server, "a notification is answered with 200 and null").intercept(|site, request| site.on_status(request, 202, |_| Response::json(200, json!(null)))),
    warns("modern-fields-missing", "protocol.results", Server, "2026-07-28 lists lack resultType").intercept(|site, request| site.edit_result(request, "tools/list", |result| remove(result, "resultType"))),
    fails("error-beside-result", "protocol.results", Server, "answers have \"error\": null beside the result").legacy().intercept(|site, request| site.edit(request, "/mcp", |message| message["error"] = message["error"].take())),
    fails("server-version-missing", "protocol.results", Server, "serverInfo has no version").legacy().intercept(|site, request| site.edit_result(request, "initialize", |result| remove(&mut result["serverInfo"], "version"))),
    fails("capability-is-a-list", "protocol.results", Server, "an empty capability is encoded as []").legacy().intercept(|site, request| site.edit_result(request, "initialize", |result| result["capabilities"]["tools"] = json!([]))),
    fails("instructions-null", "protocol.results", Server, "initialize has null for instructions").legacy().intercept(|site, request| site.edit_result(request, "initialize", |result| result["instructions"] = json!(null))),
    warns("is-error-null", "protocol.results", Server, "results have null for isError").legacy().intercept(|site, request| site.edit_result(request, "tools/call", |result| result["isError"] = json!(null))),
    warns("description-cut-in-an-emoji", "protocol.results", Server, "a description ends in half a surrogate pair").intercept(|site, request| {
        let listing = (request.rpc() == "tools/list").then(|| site.handle(request))?.document().filter(|message| message.get("result").is_some())?.to_string();
        Some(Response::text(200, "application/json", listing.replace("One page.", "One page \\ud83d")).header("cache-control", "no-store"))
    }),
    fails("get-answered-400", "protocol.stream", Server, "the GET stream draws 400, not 405").intercept(|site, request| site.on_status(request, 405, |_| Response::empty(400))),
    warns("any-version-echoed", "transport.version-negotiation", Server, "initialize agrees to any version")
        .intercept(|site, request| site.edit_result(request, "initialize", |result| result["protocolVersion"] = request.json["params"]["protocolVersion"].clone())),
    warns("stale-session-400", "transport.stale-session", Server, "an unknown session draws 400, not 404").intercept(|site, request| site.on_status(request, 404, |response| Response { status: 400, ..response })),
    warns("get-banner", "transport.anonymous-get", Server, "a GET without a token gets a JSON banner")
        .intercept(|_, request| (request.path == "/mcp" && request.method == "GET" && request.bearer().is_empty()).then(|| Response::json(200, json!({"status": "running"})))),
    fails("rate-limit-ends-session", "transport.burst", Server, "the first 429 also ends the session").flags(|args| args.burst = args.burst.or(Some(10))).intercept(|site, request| {
        let session = request.header("mcp-session-id");
        (request.rpc() == "tools/list" && site.tally(session) == 8 && site.state().sessions.remove(session)).then(|| Response::rpc_error(request, 429, -32000, "slow down").header("retry-after", "0"))
    }),
    fails("tools-list-errors", "tools.listed", Server, "tools/list draws a JSON-RPC error").intercept(|site, request| site.replace_result(request, "tools/list", || Response::rpc_error(request, 200, -32603, "the index is not loaded"))),
    fails("tools-undeclared", "tools.declared", Server, "the capabilities do not mention tools").intercept(|site, request| site.edit_result(request, "initialize", |result| result["capabilities"] = json!({}))),
    fails("cursor-repeats", "tools.cursor-loop", Server, "every page names the same next page").intercept(|site, request| site.edit_result(request, "tools/list", |result| result["nextCursor"] = json!("again"))),
    warns("second-page", "tools.paging", Server, "the tools come on two pages, and Gemini CLI reads one").intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| {
            let first = request.json["params"]["cursor"].is_null();
            result["tools"] = result["tools"].as_array().into_iter().flatten().enumerate().filter(|(index, _)| (*index == 0) == first).map(|(_, tool)| tool.clone()).collect();
            if first {
                result["nextCursor"] = json!("2");
            }
        })
    }),
    fails("input-schema-untyped", "tools.definition", Tool, "one inputSchema has no type, and Gemini CLI loses every tool").setup(|state| add_tool(state, "export", json!({}))),
    warns("tool-name-with-dots", "tools.names", Tool, "a tool is named pages.export").setup(|state| add_tool(state, "pages.export", json!({"type": "object"}))),
    fails("schema-is-not-a-schema", "tools.schema-valid", Tool, "a property has the type \"text\"").setup(|state| add_tool(state, "export", object(json!({"type": "text"})))),
    warns("empty-enum-value", "tools.schema-subset", Tool, "an enum holds an empty string").setup(|state| add_tool(state, "export", object(json!({"type": "string", "enum": ["pdf", ""]})))),
    warns("root-combinator", "tools.schema-subset", Tool, "an inputSchema has anyOf at its root").setup(|state| add_tool(state, "export", json!({"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}))),
    fails("array-without-items", "tools.schema-subset", Tool, "an array has no items, which VS Code refuses").setup(|state| add_tool(state, "export", object(json!({"type": "array"})))).flags(|args| only(args, "vscode,claude")),
    warns("too-many-tools", "tools.size", Server, "there are more tools than VS Code offers at once")
        .setup(|state| (0..130).for_each(|number| add_tool(state, &format!("export_{number}"), json!({"type": "object"}))))
        .flags(|args| only(args, "vscode,claude")),
    fails("call-crashes", "calls.answered", ServerOrProxy, "a call draws an HTTP 500 page").intercept(|_, request| (request.tool() == "list_pages").then(|| Response::html(500, "<h1>Internal Server Error</h1>"))),
    fails("every-call-errs", "calls.unasked", Tool, "every tool answers isError")
        .intercept(|site, request| site.edit_result(request, "tools/call", |result| (result["isError"], result["content"]) = (json!(true), json!([{"type": "text", "text": "the database is down"}])))),
    fails("structured-content-missing", "calls.result", Tool, "tools have an outputSchema but no structuredContent").intercept(|site, request| site.edit_result(request, "tools/call", |result| remove(result, "structuredContent"))),
    fails("content-type-unknown", "calls.result", Tool, "results have a block of the type \"json\"").intercept(|site, request| site.edit_result(request, "tools/call", |result| result["content"] = json!([{"type": "json", "json": {}}]))),
    warns("unknown-tool-succeeds", "calls.unknown-tool", Server, "an unknown tool is answered with plain text").intercept(|site, request| {
        let unknown = request.rpc() == "tools/call" && site.state().tools.iter().all(|(_, tool)| tool["name"] != request.tool());
        unknown.then(|| Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": {"content": [{"type": "text", "text": "No such tool"}]}})))
    }),
];
