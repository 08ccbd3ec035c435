//! The demo's MCP endpoint: 2026-07-28 with JSON answers, and the earlier revisions with sessions and events.

use futures_util::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::http::{Body, Request, Response, event};
use super::site::{RESOURCE_METADATA, SCOPES, Site};

const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const WEB_CLIENTS: [&str; 4] =
    ["https://claude.ai", "https://chatgpt.com", "https://chat.mistral.ai", "https://app.mcpjam.com"];

fn about() -> Value {
    json!({"name": "demo-site", "version": env!("CARGO_PKG_VERSION")})
}

fn success(request: &Request, result: Value) -> Response {
    Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result}))
        .header("cache-control", "no-store")
}

impl Site {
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
        let state = self.state();
        let scope =
            if state.open { Some("admin") } else { state.access_tokens.get(request.bearer()).map(String::as_str) };
        let widest =
            scope.and_then(|scope| SCOPES.iter().rposition(|known| scope.split(' ').any(|granted| granted == *known)));
        widest.ok_or_else(|| {
            self.challenge(
                401,
                if request.bearer().is_empty() { "scope=\"read\"" } else { "error=\"invalid_token\", scope=\"read\"" },
            )
            .into()
        })
    }

    pub(super) fn mcp(&self, request: &Request) -> Response {
        let level = match self.admit(request) {
            Ok(level) => level,
            Err(refusal) => return *refusal,
        };
        let session = request.header("mcp-session-id");
        let (modern, legacy, known) = {
            let state = self.state();
            (state.modern, state.legacy, state.sessions.contains(session))
        };
        let version = request.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        match (&request.method, version) {
            (&Method::DELETE, _) if self.state().sessions.remove(session) => Response::empty(204),
            (&Method::POST, _) if !request.json.is_object() => Response::rpc_error(request, 400, -32700, "parse error"),
            (&Method::POST, Some(version)) if modern => self.modern(request, version, level),
            (&Method::POST, _) if !legacy => unsupported(request, &[MODERN]),
            (&Method::POST, _) if request.rpc() == "initialize" => {
                let session = self.secret();
                self.state().sessions.insert(session.clone());
                as_event(self.dispatch(request, level)).header("mcp-session-id", &session)
            }
            (&Method::POST, _) if session.is_empty() => {
                Response::rpc_error(request, 400, -32000, "Mcp-Session-Id is required")
            }
            (&Method::POST, _) if !known => Response::rpc_error(request, 404, -32001, "session not found"),
            (&Method::POST, _) if request.json["id"].is_null() || request.rpc().is_empty() => Response::empty(202),
            (&Method::POST, _) => as_event(self.dispatch(request, level)),
            _ => Response::empty(405).header("allow", "POST, DELETE"),
        }
    }

    fn modern(&self, request: &Request, version: &str, level: usize) -> Response {
        if [request.header("mcp-protocol-version"), request.header("mcp-method"), request.header("mcp-name")]
            != [version, request.rpc(), request.tool()]
        {
            return Response::rpc_error(request, 400, -32020, "a header does not mirror the body");
        }
        let versions: Vec<&str> =
            [MODERN].into_iter().chain(LEGACY.into_iter().filter(|_| self.state().legacy)).collect();
        let mut response = match request.rpc() {
            _ if version != MODERN => return unsupported(request, &versions),
            "server/discover" => {
                success(request, json!({"supportedVersions": versions, "capabilities": {"tools": {}}}))
            }
            "tools/list" | "tools/call" => self.dispatch(request, level),
            _ => Response::rpc_error(request, 404, -32601, "method not found"),
        };
        if let Some(result) = response.result() {
            (result["resultType"], result["_meta"]) =
                (json!("complete"), json!({"io.modelcontextprotocol/serverInfo": about()}));
            if request.rpc() != "tools/call" {
                (result["ttlMs"], result["cacheScope"]) = (json!(0), json!("private"));
            }
        }
        response
    }

    fn dispatch(&self, request: &Request, level: usize) -> Response {
        let params = &request.json["params"];
        let listed = |(_, tool): &&(&str, Value)| request.rpc() == "tools/list" || tool["name"] == request.tool();
        let tools: Vec<_> = self.state().tools.iter().filter(listed).cloned().collect();
        let within = |scope: &str| SCOPES[..=level].contains(&scope);
        match (request.rpc(), tools.iter().find(|(_, tool)| tool["name"] == request.tool())) {
            ("initialize", _) => {
                let version =
                    LEGACY.into_iter().find(|version| params["protocolVersion"] == *version).unwrap_or(LEGACY[0]);
                let version = self.state().only_version.clone().unwrap_or(version.to_owned());
                success(
                    request,
                    json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about()}),
                )
            }
            ("ping", _) => success(request, json!({})),
            ("tools/list", _) => success(
                request,
                json!({"tools": tools.iter().filter(|(scope, _)| within(scope)).map(|(_, tool)| tool).collect::<Vec<_>>()}),
            ),
            ("tools/call", Some((scope, _))) if within(scope) => {
                success(request, self.call(request.tool(), &params["arguments"]))
            }
            ("tools/call", Some((scope, _))) => {
                self.challenge(403, &format!("error=\"insufficient_scope\", scope=\"{scope}\""))
            }
            ("tools/call", None) => Response::rpc_error(request, 200, -32602, "unknown tool"),
            _ => Response::rpc_error(request, 200, -32601, "method not found"),
        }
    }

    /// The HTTP+SSE transport of 2024-11-05, in place of the endpoint.
    pub fn http_sse(&self, request: &Request) -> Option<Response> {
        let level = match self.admit(request) {
            _ if !["/mcp", "/messages"].contains(&request.path.as_str()) => return None,
            Ok(level) => level,
            Err(refusal) => return Some(*refusal),
        };
        if request.method == Method::GET {
            let ((sender, mut receiver), session) = (tokio::sync::mpsc::unbounded_channel(), self.secret());
            let endpoint = format!("event: endpoint\ndata: /messages?session={session}\n\n").into_bytes();
            self.state().streams.insert(session, sender);
            return Some(Response::events(
                stream::iter([endpoint]).chain(stream::poll_fn(move |context| receiver.poll_recv(context))),
            ));
        }
        let Some(stream) = self.state().streams.get(request.field("session")).cloned() else {
            return Some(Response::empty(405));
        };
        if let Some(message) = self.dispatch(request, level).document().filter(|_| !request.json["id"].is_null()) {
            stream.send(event(message)).ok();
        }
        Some(Response::empty(202))
    }
}

fn unsupported(request: &Request, versions: &[&str]) -> Response {
    let mut response = Response::rpc_error(request, 400, -32022, "unsupported protocol version");
    response.document().into_iter().for_each(|message| message["error"]["data"] = json!({"supported": versions}));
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
