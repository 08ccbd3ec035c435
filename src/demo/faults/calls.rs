//! Faults of `tools/call` that show without a `smoke.toml`.

use serde_json::json;

use super::{Fault, fails, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::stage::Party::{Server, ServerOrProxy, Tool};

pub const FAULTS: &[Fault] = &[
    fails("call-crashes", "calls.answered", ServerOrProxy, "a call draws an HTTP 500 page").intercept(call_crashes),
    fails("every-call-errs", "calls.unasked", Tool, "every tool answers isError").intercept(every_call_errs),
    fails("structured-content-missing", "calls.result", Tool, "tools have an outputSchema but no structuredContent")
        .intercept(structured_content_missing),
    fails("content-type-unknown", "calls.result", Tool, "results have a block of the type \"json\"")
        .intercept(content_type_unknown),
    warns("unknown-tool-succeeds", "calls.unknown-tool", Server, "an unknown tool is answered with plain text")
        .intercept(unknown_tool_succeeds),
];

fn call_crashes(_: &Site, request: &Request) -> Option<Response> {
    (request.tool() == "list_pages").then(|| Response::html(500, "<h1>Internal Server Error</h1>"))
}

fn every_call_errs(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| {
        result["isError"] = json!(true);
        result["content"] = json!([{"type": "text", "text": "the database is down"}]);
    })
}

fn structured_content_missing(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| remove(result, "structuredContent"))
}

fn content_type_unknown(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| result["content"] = json!([{"type": "json", "json": {}}]))
}

fn unknown_tool_succeeds(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() != "tools/call" || site.state().tools.iter().any(|(_, tool)| tool["name"] == request.tool()) {
        return None;
    }
    let result = json!({"content": [{"type": "text", "text": "No such tool"}]});
    Some(Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result})))
}
