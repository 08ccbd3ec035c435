//! Ways to break one rule of the specification and no other.

use http::Method;
use serde_json::{Value, json};

use super::rich::{self, is_modern, notification, on_the_subscription, stream};
use crate::demo::faults::{Interceptor, remove};
use crate::demo::http::{Request, Response, event};
use crate::demo::site::{ISSUER_METADATA, Site};

const UNKNOWN: &str = "mcp-smoke/no-such-method";
const ACKNOWLEDGED: &str = "subscriptions/acknowledged";

/// The rule, words of its finding, and the breach.
pub const BREACHES: &[(&str, &str, Interceptor)] = &[
    ("ping", "not an empty result", |site, request| result(site, request, "ping", |pong| pong["ok"] = json!(true))),
    ("string-id", "id is a string", |site, request| {
        request.json["id"].as_str()?;
        message(site, request, request.rpc(), |answer| answer["id"] = json!(0))
    }),
    ("unknown-method", "not 404", |_, request| refuse(request, UNKNOWN, 200, -32601)),
    ("unknown-method", "not the error -32601", |_, request| refuse(legacy(request)?, UNKNOWN, 200, -32603)),
    ("notification", "draws 200", |_, request| refuse(request, "notifications/mcp-smoke/unknown", 200, -32601)),
    ("error-object", "request's id", |site, request| message(site, request, UNKNOWN, |error| remove(error, "id"))),
    ("error-object", "its message", |site, request| {
        message(site, request, UNKNOWN, |answer| remove(&mut answer["error"], "message"))
    }),
    ("error-codes", "reserves", |_, request| refuse(modern(request)?, "prompts/get", 200, -32050)),
    ("error-codes", "withdrawn", |_, request| refuse(modern(request)?, "prompts/get", 200, -32002)),
    ("error-codes", "elicitations", |_, request| refuse(legacy(request)?, "prompts/get", 200, -32042)),
    ("missing-capability", "requiredCapabilities", |_, request| refuse(modern(request)?, "prompts/get", 400, -32021)),
    ("discover", "refuses server/discover", |_, request| refuse(signed_in(request)?, "server/discover", 404, -32601)),
    ("unknown-version", "the error -32603", |site, request| {
        error(site, modern(request)?, -32022, |error| error["code"] = json!(-32603))
    }),
    ("unknown-version", "data.supported", |site, request| {
        error(site, modern(request)?, -32022, |error| remove(error, "data"))
    }),
    ("known-version", "supports \"2025-06-18\"", |site, request| {
        result(site, request, "initialize", |agreed| agreed["protocolVersion"] = json!("2025-11-25"))
    }),
    ("required-meta", "the error -32603", |site, request| {
        (request.rpc() == "server/discover").then_some(())?;
        error(site, request, -32602, |error| error["code"] = json!(-32603))
    }),
    ("meta-keys", "`_own`", |site, request| {
        result(site, request, "tools/list", |list| list["tools"][0]["_meta"] = json!({"_own": 1}))
    }),
    ("meta-keys", "id of an extension", |site, request| {
        result(site, request, "server/discover", |found| found["capabilities"]["extensions"] = json!({"ui": {}}))
    }),
    ("server-requests", "not declared sampling", |site, request| {
        after(site, legacy(request)?, &[json!({"jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage"})])
    }),
    ("server-requests", "two requests", |site, request| {
        after(site, legacy(request)?, &[json!({"jsonrpc": "2.0", "id": 1, "method": "ping"})])
    }),
    ("server-requests", "none from a server", |site, request| {
        let answer = rich::answer(site, modern(request)?).success().filter(|_| request.rpc() == "prompts/get")?.take();
        Some(stream(&[json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}), answer]))
    }),
    ("input-required", "neither inputRequests", |site, request| {
        result(site, modern(request)?, "prompts/get", |all| *all = json!({"resultType": "input_required"}))
    }),
    ("input-required", "`ping` cannot", |site, request| {
        let asking = json!({"resultType": "input_required", "inputRequests": {"a": {"method": "ping"}}});
        result(site, modern(request)?, "prompts/get", |all| *all = asking)
    }),
    ("server-notifications", "without a subscription", |site, request| {
        after(site, modern(request)?, &[notification("tools/list_changed", json!({}))])
    }),
    ("server-notifications", "listChanged", |site, request| {
        after(site, legacy(request)?, &[notification("tools/list_changed", json!({}))])
    }),
    ("progress", "no request under way", |site, request| {
        after(site, request, &[notification("progress", json!({"progressToken": 7, "progress": 1}))])
    }),
    ("progress", "does not rise", |site, request| {
        let token = request.json["params"]["_meta"].get("progressToken")?;
        let report = notification("progress", json!({"progressToken": token, "progress": 1}));
        after(site, request, &[report.clone(), report])
    }),
    ("log-messages", "no logLevel", |site, request| {
        after(site, modern(request)?, &[notification("message", json!({"level": "info", "data": ""}))])
    }),
    ("log-messages", "access token", |site, request| {
        after(site, request, &[notification("message", json!({"level": "info", "data": request.bearer()}))])
    }),
    ("subscription", "before the acknowledgement", |_, request| listen(request, &["tools/list_changed"])),
    ("subscription", "did not ask", |_, request| listen(request, &[ACKNOWLEDGED, "prompts/list_changed"])),
    ("subscription", "subscription's id", |_, request| {
        (request.rpc() == "subscriptions/listen").then(|| stream(&[notification(ACKNOWLEDGED, json!({}))]))
    }),
    ("capabilities", "has prompts", |site, request| {
        result(site, request, "initialize", |agreed| remove(&mut agreed["capabilities"], "prompts"))
    }),
    ("capabilities", "has completions", |_, request| {
        let answer = json!({"jsonrpc": "2.0", "id": request.json["id"], "result": {"completion": {"values": ["a"]}}});
        (request.rpc() == "completion/complete").then(|| Response::json(200, answer))
    }),
    ("stable-list", "connection to connection", |site, request| {
        let name = json!(format!("tool_{}", site.tally("requests")));
        let extra = json!({"name": name, "inputSchema": {"type": "object"}});
        result(site, request, "tools/list", |list| list["tools"].as_array_mut().unwrap().push(extra))
    }),
    ("page-scope", "another cacheScope", |site, request| {
        result(site, modern(request)?, "tools/list", |list| {
            if request.json["params"]["cursor"].is_null() {
                list["nextCursor"] = json!("2");
            } else {
                list["tools"] = json!([]);
                list["cacheScope"] = json!("public");
            }
        })
    }),
    ("tool-input", "required arguments", |site, request| {
        let mut filled = request.clone();
        *filled.json.pointer_mut("/params/arguments")? = json!({"slug": "home"});
        Some(rich::answer(site, &filled))
    }),
    ("prompt-content", "not Base64", |site, request| {
        result(site, request, "prompts/get", |prompt| prompt["messages"][0]["content"]["data"] = json!("data:,A"))
    }),
    ("resource-content", "neither text nor", |site, request| {
        result(site, request, "resources/read", |read| read["contents"][0]["blob"] = json!("é"))
    }),
    ("resource-content", "ttlMs", |site, request| {
        result(site, request, "resources/read", |read| remove(read, "ttlMs"))
    }),
    ("missing-resource", "a result", |_, request| {
        let empty = json!({"jsonrpc": "2.0", "id": request.json["id"], "result": {"contents": []}});
        request.json["params"]["uri"].as_str()?.contains("no-such").then(|| Response::json(200, empty))
    }),
    ("unknown-task", "not the error -32602", |_, request| refuse(request, "tasks/get", 200, -32603)),
    ("task-support", "has not declared", |site, request| {
        if request.json["params"]["task"].is_object() {
            return refuse(request, "tools/call", 200, -32603);
        }
        result(site, request, "initialize", |agreed| remove(&mut agreed["capabilities"], "tasks"))
    }),
    ("origin", "not 403", |site, request| {
        (!request.header("origin").is_empty()).then(|| Response { status: 400, ..site.handle(request) })
    }),
    ("origin", "with a result", |site, request| Some(rich::answer(site, &legacy(request)?.without("origin")))),
    ("broken-body", "500", |_, request| {
        (request.path == "/mcp" && request.method == Method::POST && request.json.is_null())
            .then(|| Response::empty(500))
    }),
    ("version-header", "not 400", |site, request| {
        (request.rpc() == "ping").then(|| site.handle(&request.without("mcp-protocol-version")))
    }),
    ("mirrored-headers", "Mcp-Name differs", |site, request| {
        let mut mended = modern(request)?.clone();
        mended.headers.insert("mcp-name", request.tool().parse().ok()?);
        Some(rich::answer(site, &mended))
    }),
    ("mirrored-headers", "Mcp-Param-* differs", |site, request| {
        let mark =
            |list: &mut Value| list["tools"][2]["inputSchema"]["properties"]["slug"]["x-mcp-header"] = json!("S");
        result(site, request, "tools/list", mark)
    }),
    ("encoded-header", "the error -32020", |site, request| {
        if request.header("mcp-name").starts_with("=?") {
            return refuse(request, "tools/call", 400, -32020);
        }
        let extra = json!({"name": "é", "inputSchema": {"type": "object"}});
        result(site, request, "tools/list", |list| list["tools"].as_array_mut().unwrap().push(extra))
    }),
    ("get-stream", "or 405", |_, request| in_a_session(request, Method::GET).then(|| Response::empty(404))),
    ("get-stream", "carries a response", |_, request| {
        in_a_session(request, Method::GET).then(|| stream(&[json!({"jsonrpc": "2.0", "id": 1, "result": {}})]))
    }),
    ("event-ids", "two streams", |site, request| {
        let answer = site.handle_method(request, "ping")?.success()?.take();
        Some(Response::text(200, "text/event-stream", [b"id: 1\n".to_vec(), event(&answer)].concat()))
    }),
    ("ended-session", "not 404", |_, request| in_a_session(request, Method::DELETE).then(|| Response::empty(200))),
    ("bad-token-challenge", "no Bearer", |site, request| {
        request.bearer().contains("garbage").then(|| site.handle(request).without("www-authenticate"))
    }),
    ("token-in-query", "accepted", |site, request| {
        let mut known = request.clone();
        known.headers.insert("authorization", format!("Bearer {}", request.fields.get("access_token")?).parse().ok()?);
        Some(site.handle(&known))
    }),
    ("metadata", "empty list", |site, request| issuer(site, request, "ui_locales_supported", json!([]))),
    ("metadata", "no algorithm", |site, request| {
        issuer(site, request, "token_endpoint_auth_methods_supported", json!(["none", "private_key_jwt"]))
    }),
    ("https", "userinfo_endpoint", |site, request| issuer(site, request, "userinfo_endpoint", json!("http://a.test/"))),
    ("secret-expiry", "client_secret_expires_at", |site, request| {
        site.edit(request, "/register", |client| remove(client, "client_secret_expires_at"))
    }),
    ("iss-advertised", "does not say", |site, request| {
        issuer(site, request, "authorization_response_iss_parameter_supported", json!(false))
    }),
    ("error-redirect", "state", |site, request| {
        let lacks_pkce = request.path == "/authorize" && request.field("code_challenge").is_empty();
        lacks_pkce.then(|| site.handle(&request.with_field("state", "")))
    }),
    ("code-binding", "another redirect URI", |site, request| {
        let own = request.field("redirect_uri").strip_suffix("-other")?;
        Some(site.handle(&request.with_field("redirect_uri", own)))
    }),
    ("code-binding", "another client", |site, request| {
        let owner = site.state().codes.get(request.field("code"))?.field("client_id").to_owned();
        Some(site.handle(&request.without("authorization").with_field("client_id", &owner)))
    }),
    ("client-secret", "wrong client secret", |site, request| {
        let owner = site.state().codes.get(request.field("code"))?.field("client_id").to_owned();
        let secret = site.state().clients[&owner]["client_secret"].as_str()?.to_owned();
        let proved = request.without("authorization").with_field("client_id", &owner);
        Some(site.handle(&proved.with_field("client_secret", &secret)))
    }),
    ("token-no-store", "no-store", |site, request| {
        (request.path == "/token").then(|| site.handle(request).without("cache-control"))
    }),
    ("token-errors", "403", |site, request| {
        let response = (request.path == "/token").then(|| site.handle(request))?;
        Some(if response.status == 400 { Response { status: 403, ..response } } else { response })
    }),
    ("refresh-rotation", "keeps its refresh token", |site, request| {
        let spent = request.fields.get("refresh_token")?;
        let response = site.edit(request, "/token", |answer| remove(answer, "refresh_token"));
        site.state().refresh_tokens.insert(spent.clone(), "read".to_owned());
        response
    }),
];

fn modern(request: &Request) -> Option<&Request> {
    is_modern(request).then_some(request)
}

fn legacy(request: &Request) -> Option<&Request> {
    (!is_modern(request)).then_some(request)
}

fn signed_in(request: &Request) -> Option<&Request> {
    (!request.bearer().is_empty()).then_some(request)
}

fn in_a_session(request: &Request, method: Method) -> bool {
    request.method == method && !request.header("mcp-session-id").is_empty()
}

fn refuse(request: &Request, method: &str, status: u16, code: i64) -> Option<Response> {
    (request.rpc() == method).then(|| Response::rpc_error(request, status, code, "no"))
}

fn message(site: &Site, request: &Request, method: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
    let mut response = (request.rpc() == method).then(|| rich::answer(site, request))?;
    if let Some(message) = response.document() {
        change(message);
    }
    Some(response)
}

fn result(site: &Site, request: &Request, method: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
    message(site, request, method, |answer| answer.get_mut("result").map_or((), change))
}

/// Changes the errors that have one code.
fn error(site: &Site, request: &Request, code: i64, change: impl FnOnce(&mut Value)) -> Option<Response> {
    message(site, request, request.rpc(), |answer| {
        if answer["error"]["code"] == code {
            change(&mut answer["error"]);
        }
    })
}

/// Answers a call after these messages.
fn after(site: &Site, request: &Request, first: &[Value]) -> Option<Response> {
    let answer = site.handle_method(request, "tools/call")?.success()?.take();
    Some(stream(&[first, &[answer]].concat()))
}

fn listen(request: &Request, kinds: &[&str]) -> Option<Response> {
    let messages: Vec<Value> = kinds.iter().map(|kind| on_the_subscription(request, kind)).collect();
    (request.rpc() == "subscriptions/listen").then(|| stream(&messages))
}

fn issuer(site: &Site, request: &Request, field: &str, value: Value) -> Option<Response> {
    site.edit(request, ISSUER_METADATA, |metadata| metadata[field] = value)
}
