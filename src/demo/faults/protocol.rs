//! Faults of the handshake, of the shape of results, and of the transport.

use serde_json::{Value, json};

use super::{Fault, fails, only, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{Site, State};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{Server, ServerOrProxy};

pub const FAULTS: &[Fault] = &[
    fails("modern-only", "initialize.version", Server, "the server speaks only 2026-07-28")
        .setup(|state| state.legacy = false),
    fails(
        "version-header-required",
        "initialize.handshake",
        Server,
        "requests without MCP-Protocol-Version are refused",
    )
    .intercept(version_header_required),
    fails("wrong-content-type", "initialize.handshake", Server, "JSON-RPC answers are labelled text/plain")
        .intercept(|site, request| site.on_status(request, 200, |answer| answer.header("content-type", "text/plain"))),
    fails(
        "http-sse-only",
        "initialize.handshake",
        ServerOrProxy,
        "the server has only the deprecated HTTP+SSE transport",
    )
    .intercept(Site::http_sse),
    warns("discover-crashes", "initialize.fallback", Server, "server/discover draws a 500, and initialize works")
        .shows(&[Quirk::DiscoverCrashes])
        .intercept(discover_crashes),
    warns("old-version", "initialize.fallback", Server, "the server speaks only 2024-11-05")
        .shows(&[Quirk::OldVersion])
        .flags(|args| only(args, "claude"))
        .setup(old_version),
    warns("legacy-transport", "initialize.fallback", Server, "a client has to fall back to HTTP+SSE")
        .shows(&[Quirk::LegacyTransport])
        .flags(|args| only(args, "claude-code"))
        .intercept(Site::http_sse),
    warns(
        "notification-answered-200",
        "initialize.notification",
        Server,
        "a notification is answered with 200 and null",
    )
    .shows(&[Quirk::Notification200])
    .intercept(|site, request| site.on_status(request, 202, |_| Response::json(200, Value::Null))),
    warns("notification-204", "initialize.notification", Server, "a notification is answered with 204")
        .shows(&[Quirk::Notification204])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| site.on_status(request, 202, |_| Response::empty(204))),
    fails("modern-fields-missing", "protocol.results", Server, "2026-07-28 lists lack resultType")
        .shows(&[Quirk::ModernFieldsMissing])
        .intercept(|site, request| site.edit_result(request, "tools/list", |result| remove(result, "resultType"))),
    fails("error-beside-result", "protocol.results", Server, "answers have \"error\": null beside the result")
        .shows(&[Quirk::ErrorBesideResult])
        .legacy()
        .intercept(error_beside_result),
    fails("server-version-missing", "protocol.results", Server, "serverInfo has no version")
        .shows(&[Quirk::ServerInfoIncomplete])
        .legacy()
        .intercept(server_version_missing),
    fails("capability-is-a-list", "protocol.results", Server, "an empty capability is encoded as []")
        .shows(&[Quirk::CapabilityNotObject])
        .legacy()
        .intercept(capability_is_a_list),
    fails("instructions-null", "protocol.results", Server, "initialize has null for instructions")
        .shows(&[Quirk::HandshakeNull])
        .legacy()
        .intercept(instructions_null),
    fails("is-error-null", "protocol.results", Server, "results have null for isError")
        .shows(&[Quirk::CallResultNull])
        .legacy()
        .intercept(|site, request| site.edit_result(request, "tools/call", |result| result["isError"] = Value::Null)),
    warns("description-cut-in-an-emoji", "protocol.results", Server, "a description ends in half a surrogate pair")
        .shows(&[Quirk::LoneSurrogate])
        .intercept(description_cut_in_an_emoji),
    warns("id-as-string", "protocol.results", Server, "a numeric id comes back as a string")
        .shows(&[Quirk::IdAsString])
        .flags(|args| only(args, "gemini"))
        .intercept(id_as_string),
    fails("get-answered-400", "protocol.stream", Server, "the GET stream draws 400, not 405")
        .shows(&[Quirk::StreamRefused])
        .intercept(|site, request| site.on_status(request, 405, |_| Response::empty(400))),
    warns("stream-404", "protocol.stream", Server, "the GET stream draws 404, not 405")
        .shows(&[Quirk::Stream404])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| site.on_status(request, 405, |_| Response::empty(404))),
    warns("stream-not-events", "protocol.stream", Server, "the GET stream draws a JSON banner")
        .shows(&[Quirk::StreamNotEvents])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| site.on_status(request, 405, |_| banner())),
    warns("any-version-echoed", "transport.version-negotiation", Server, "initialize agrees to any version")
        .intercept(any_version_echoed),
    warns("stale-session-400", "transport.stale-session", Server, "an unknown session draws 400, not 404")
        .intercept(|site, request| site.on_status(request, 404, |response| Response { status: 400, ..response })),
    warns("get-banner", "transport.anonymous-get", Server, "a GET without a token gets a JSON banner")
        .intercept(get_banner),
    fails("rate-limit-ends-session", "transport.burst", Server, "the first 429 also ends the session")
        .flags(|args| args.burst = args.burst.or(Some(10)))
        .intercept(rate_limit_ends_session),
];

fn version_header_required(_: &Site, request: &Request) -> Option<Response> {
    let is_refused = !request.header("mcp-session-id").is_empty() && request.header("mcp-protocol-version").is_empty();
    is_refused.then(|| Response::rpc_error(request, 400, -32000, "MCP-Protocol-Version is required"))
}

fn discover_crashes(site: &Site, request: &Request) -> Option<Response> {
    site.replace_result(request, "server/discover", || Response::text(500, "text/plain", "Internal Server Error"))
}

fn old_version(state: &mut State) {
    state.modern = false;
    state.only_version = Some("2024-11-05".to_owned());
}

fn error_beside_result(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/mcp", |message| {
        if message.get("error").is_none() {
            message["error"] = Value::Null;
        }
    })
}

fn server_version_missing(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "initialize", |result| remove(&mut result["serverInfo"], "version"))
}

fn capability_is_a_list(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "initialize", |result| result["capabilities"]["tools"] = json!([]))
}

fn instructions_null(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "initialize", |result| result["instructions"] = Value::Null)
}

/// Edits the text, because a `Value` cannot hold half a pair.
fn description_cut_in_an_emoji(site: &Site, request: &Request) -> Option<Response> {
    let listing = site.handle_method(request, "tools/list")?.success()?.to_string();
    let cut = listing.replace("One page.", "One page \\ud83d");
    Some(Response::text(200, "application/json", cut).header("cache-control", "no-store"))
}

fn id_as_string(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/mcp", |message| {
        if message["id"].is_number() {
            message["id"] = json!(message["id"].to_string());
        }
    })
}

fn any_version_echoed(site: &Site, request: &Request) -> Option<Response> {
    let asked = &request.json["params"]["protocolVersion"];
    site.edit_result(request, "initialize", |result| result["protocolVersion"] = asked.clone())
}

fn banner() -> Response {
    Response::json(200, json!({"status": "running"}))
}

fn get_banner(_: &Site, request: &Request) -> Option<Response> {
    (request.path == "/mcp" && request.method == "GET" && request.bearer().is_empty()).then(banner)
}

fn rate_limit_ends_session(site: &Site, request: &Request) -> Option<Response> {
    let session = request.header("mcp-session-id");
    if request.rpc() != "tools/list" || site.tally(session) != 8 {
        return None;
    }
    let ended = site.state().sessions.remove(session);
    ended.then(|| Response::rpc_error(request, 429, -32000, "slow down").header("retry-after", "0"))
}
