//! Faults against a MUST of the specification. Most break no known client, so only the `spec` profile meets them.

use serde_json::json;

use super::{Fault, only, warns};
use crate::config::args::RunArgs;
use crate::demo::http::{Request, Response, event};
use crate::demo::site::Site;
use crate::model::stage::Party::{AuthServer, Server};

pub const FAULTS: &[Fault] = &[
    warns("ping-refused", "spec.messages", Server, "ping is an unknown method").flags(by_the_letter).intercept(
        |site, request| {
            site.replace_result(request, "ping", || Response::rpc_error(request, 200, -32601, "method not found"))
        },
    ),
    warns("headers-not-compared", "spec.http", Server, "Mcp-Method may say anything")
        .flags(by_the_letter)
        .intercept(headers_not_compared),
    warns("token-cacheable", "spec.authorization", AuthServer, "tokens come without Cache-Control: no-store")
        .flags(by_the_letter)
        .intercept(|site, request| (request.path == "/token").then(|| site.handle(request).without("cache-control"))),
    warns("list-marked-public", "guards.cache-scope", Server, "tools/list differs by scope, but is marked public")
        .intercept(|site, request| {
            request.meta_version()?;
            site.edit_result(request, "tools/list", |result| result["cacheScope"] = json!("public"))
        }),
    warns("request-on-a-stream", "calls.server-requests", Server, "a 2026-07-28 call sends a request of its own")
        .intercept(request_on_a_stream),
    warns("asks-for-roots", "calls.server-requests", Server, "a call asks every client for its roots")
        .intercept(asks_for_roots),
];

fn by_the_letter(args: &mut RunArgs) {
    only(args, "spec");
}

fn headers_not_compared(site: &Site, request: &Request) -> Option<Response> {
    request.meta_version()?;
    let mut mended = request.clone();
    mended.headers.insert("mcp-method", request.rpc().parse().ok()?);
    Some(site.handle(&mended))
}

fn request_on_a_stream(site: &Site, request: &Request) -> Option<Response> {
    request.meta_version()?;
    let mut response = site.handle_method(request, "tools/call")?;
    let Some(answer) = response.success() else { return Some(response) };
    let question = json!({"jsonrpc": "2.0", "id": "s1", "method": "roots/list"});
    Some(Response::text(200, "text/event-stream", [event(&question), event(answer)].concat()))
}

fn asks_for_roots(site: &Site, request: &Request) -> Option<Response> {
    if request.meta_version().is_none() || request.json["params"]["inputResponses"].is_object() {
        return None;
    }
    let asking = json!({"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}});
    site.edit_result(request, "tools/call", |result| *result = asking)
}
