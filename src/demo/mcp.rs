//! The demo's MCP endpoint: 2026-07-28 with JSON answers, and the earlier revisions with sessions and events.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::http::{Body, Request, Response, event};
use super::site::{RESOURCE_METADATA, SCOPES, Site};

pub(super) const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const WEB_CLIENTS: [&str; 4] =
    ["https://claude.ai", "https://chatgpt.com", "https://chat.mistral.ai", "https://app.mcpjam.com"];

fn server_info() -> Value {
    json!({"name": "demo-site", "version": env!("CARGO_PKG_VERSION")})
}

fn success(request: &Request, result: Value) -> Response {
    Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result}))
        .header("cache-control", "no-store")
}

impl Site {
    /// A refusal whose challenge has these parameters after `resource_metadata`.
    pub fn challenge(&self, status: u16, parameters: &str) -> Response {
        Response::oauth_error(status, "unauthorized").header(
            "www-authenticate",
            &format!("Bearer resource_metadata=\"{}{RESOURCE_METADATA}/mcp\", {parameters}", self.origin),
        )
    }

    /// The place of the caller's widest scope among `SCOPES`, or the refusal.
    fn admit(&self, request: &Request) -> Result<usize, Box<Response>> {
        let origin = request.header("origin");
        if !origin.is_empty() && origin != self.origin && !WEB_CLIENTS.contains(&origin) {
            return Err(Response::rpc_error(request, 403, -32000, "origin not allowed").into());
        }
        if let Some(level) = self.scope_level(request.bearer()) {
            return Ok(level);
        }
        let parameters =
            if request.bearer().is_empty() { "scope=\"read\"" } else { "error=\"invalid_token\", scope=\"read\"" };
        Err(self.challenge(401, parameters).into())
    }

    fn scope_level(&self, token: &str) -> Option<usize> {
        let state = self.state();
        let granted = if state.open { "admin" } else { state.access_tokens.get(token)? };
        SCOPES.iter().rposition(|known| granted.split(' ').any(|scope| scope == *known))
    }

    pub(super) fn mcp(&self, request: &Request) -> Response {
        let level = match self.admit(request) {
            Ok(level) => level,
            Err(refusal) => return *refusal,
        };
        if request.method == Method::POST {
            return self.post(request, level);
        }
        if request.method == Method::DELETE && self.state().sessions.remove(request.header("mcp-session-id")) {
            return Response::empty(204);
        }
        Response::empty(405).header("allow", "POST, DELETE")
    }

    fn post(&self, request: &Request, level: usize) -> Response {
        if !request.json.is_object() {
            return Response::rpc_error(request, 400, -32700, "parse error");
        }
        if request.json.get("method").is_some_and(|method| !method.is_string()) {
            return Response::rpc_error(request, 400, -32600, "invalid request");
        }
        let speaks_modern = self.state().modern;
        if speaks_modern && let Some(version) = request.meta_version() {
            return self.modern(request, version, level);
        }
        if !self.state().legacy {
            return unsupported(request, &[MODERN]);
        }
        self.legacy(request, level)
    }

    fn legacy(&self, request: &Request, level: usize) -> Response {
        if request.rpc() == "initialize" {
            let session = self.secret();
            self.state().sessions.insert(session.clone());
            return as_event(self.dispatch(request, level)).header("mcp-session-id", &session);
        }
        let session = request.header("mcp-session-id");
        if session.is_empty() {
            return Response::rpc_error(request, 400, -32000, "Mcp-Session-Id is required");
        }
        if !self.state().sessions.contains(session) {
            return Response::rpc_error(request, 404, -32001, "session not found");
        }
        let version = request.header("mcp-protocol-version");
        if !version.is_empty() && !LEGACY.contains(&version) {
            return Response::rpc_error(request, 400, -32000, "unsupported protocol version");
        }
        if !request.expects_reply() {
            return Response::empty(202);
        }
        as_event(self.dispatch(request, level))
    }

    fn modern(&self, request: &Request, version: &str, level: usize) -> Response {
        let mirrors_body = request.header("mcp-protocol-version") == version
            && request.header("mcp-method") == request.rpc()
            && (request.tool().is_empty() || decoded(request.header("mcp-name")) == request.tool());
        if !mirrors_body {
            return Response::rpc_error(request, 400, -32020, "a header does not mirror the body");
        }
        let mut versions = vec![MODERN];
        if self.state().legacy {
            versions.extend(LEGACY);
        }
        if version != MODERN {
            return unsupported(request, &versions);
        }
        if !request.json["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"].is_object() {
            return Response::rpc_error(request, 400, -32602, "_meta lacks clientCapabilities");
        }
        let mut response = match request.rpc() {
            "server/discover" => {
                success(request, json!({"supportedVersions": versions, "capabilities": self.capabilities()}))
            }
            "tools/list" | "tools/call" => self.dispatch(request, level),
            _ if self.feature(request).is_some() => self.dispatch(request, level),
            _ => Response::rpc_error(request, 404, -32601, "method not found"),
        };
        if let Some(result) = response.result() {
            result["resultType"] = json!("complete");
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
            if !matches!(request.rpc(), "tools/call" | "prompts/get") {
                result["ttlMs"] = json!(0);
                result["cacheScope"] = json!("private");
            }
        }
        response
    }

    fn dispatch(&self, request: &Request, level: usize) -> Response {
        let scopes = &SCOPES[..=level];
        match request.rpc() {
            "initialize" => self.initialize(request),
            "ping" => success(request, json!({})),
            "tools/list" => self.list_tools(request, scopes),
            "tools/call" => self.call_tool(request, scopes),
            _ => match self.feature(request) {
                Some(Ok(result)) => success(request, result),
                Some(Err(problem)) => Response::rpc_error(request, 200, -32602, problem),
                None => Response::rpc_error(request, 200, -32601, "method not found"),
            },
        }
    }

    fn initialize(&self, request: &Request) -> Response {
        let asked = &request.json["params"]["protocolVersion"];
        let agreed = LEGACY.into_iter().find(|version| asked == version).unwrap_or(LEGACY[0]);
        let version = self.state().only_version.clone().unwrap_or(agreed.to_owned());
        let result =
            json!({"protocolVersion": version, "capabilities": self.capabilities(), "serverInfo": server_info()});
        success(request, result)
    }

    fn list_tools(&self, request: &Request, scopes: &[&str]) -> Response {
        let state = self.state();
        let tools: Vec<&Value> =
            state.tools.iter().filter(|(scope, _)| scopes.contains(scope)).map(|(_, tool)| tool).collect();
        success(request, json!({"tools": tools}))
    }

    fn call_tool(&self, request: &Request, scopes: &[&str]) -> Response {
        let name = request.tool();
        let needed = self.state().tools.iter().find(|(_, tool)| tool["name"] == name).map(|(scope, _)| *scope);
        let Some(needed) = needed else { return Response::rpc_error(request, 200, -32602, "unknown tool") };
        if !scopes.contains(&needed) {
            return self.challenge(403, &format!("error=\"insufficient_scope\", scope=\"{needed}\""));
        }
        success(request, self.call(name, &request.json["params"]["arguments"]))
    }

    /// The HTTP+SSE transport of 2024-11-05, in place of the endpoint.
    pub fn http_sse(&self, request: &Request) -> Option<Response> {
        if request.path != "/mcp" && request.path != "/messages" {
            return None;
        }
        let level = match self.admit(request) {
            Ok(level) => level,
            Err(refusal) => return Some(*refusal),
        };
        if request.method == Method::GET {
            return Some(self.open_http_sse());
        }
        let Some(stream) = self.state().streams.get(request.field("session")).cloned() else {
            return Some(Response::empty(405));
        };
        let mut response = self.dispatch(request, level);
        if !request.json["id"].is_null()
            && let Some(message) = response.document()
        {
            stream.send(event(message)).ok();
        }
        Some(Response::empty(202))
    }

    /// A stream whose first event says where to post.
    fn open_http_sse(&self) -> Response {
        let session = self.secret();
        let endpoint = format!("event: endpoint\ndata: /messages?session={session}\n\n").into_bytes();
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.state().streams.insert(session, sender);
        let messages = stream::poll_fn(move |context| receiver.poll_recv(context));
        Response::events(stream::iter([endpoint]).chain(messages))
    }
}

/// A header's value, which may be wrapped in Base64.
fn decoded(value: &str) -> String {
    let wrapped = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
    match wrapped.and_then(|text| STANDARD.decode(text).ok()) {
        Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        None => value.to_owned(),
    }
}

fn unsupported(request: &Request, versions: &[&str]) -> Response {
    let mut response = Response::rpc_error(request, 400, -32022, "unsupported protocol version");
    let requested = request.meta_version().or(request.json["params"]["protocolVersion"].as_str()).unwrap_or_default();
    if let Some(message) = response.document() {
        message["error"]["data"] = json!({"supported": versions, "requested": requested});
    }
    response
}

fn as_event(response: Response) -> Response {
    match response.body {
        Body::Json(message) if response.status == 200 => {
            Response { body: Body::Event(message), ..response }.header("content-type", "text/event-stream")
        }
        _ => response,
    }
}
