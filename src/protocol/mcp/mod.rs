//! MCP over HTTP and stdio, in both eras: builds requests, and waits for their answers.

mod events;
mod mirror;
mod server_request;
mod stdio;
mod stream;
mod task;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use http::Method;
use serde_json::{Map, Value, json};
use url::Url;

use self::stream::Listener;
use self::waiting::Waiting;
use super::agent::Agent;
use crate::inspect::shapes::Reader;
use crate::model::exchange::{Access, ExchangeRef, Kind, Request};
use crate::model::mcp::{META, MISSING_CAPABILITY, MODERN, SESSION_HEADER, URL_ELICITATION_REQUIRED};
use crate::model::profile::Key;
use crate::model::record::Transport;
use crate::model::reply::Reply;
use crate::model::tool::Tool;
use crate::wire::stdio::Process;

/// One client's connection to an MCP server. Its copies share the request ids, and the stream or process.
#[derive(Clone)]
pub struct Session {
    pub agent: Agent,
    pub url: Url,
    pub access: Access,
    /// Sends no credential at all, not even the user's own header.
    pub anonymous: bool,
    /// Unset until the handshake has agreed on one.
    pub version: Option<String>,
    pub id: Option<String>,
    next_id: Arc<AtomicU64>,
    /// With HTTP+SSE and stdio, the requests whose answers are due.
    waiting: Option<Arc<Waiting>>,
    pub process: Option<Arc<Process>>,
    /// Held only so that the stream closes with the last copy of the session.
    _listener: Option<Arc<Listener>>,
}

impl Session {
    pub fn new(agent: &Agent, url: &Url, access: Access, anonymous: bool) -> Self {
        Self {
            agent: agent.clone(),
            url: url.clone(),
            access,
            anonymous,
            version: None,
            id: None,
            next_id: Arc::default(),
            waiting: None,
            process: None,
            _listener: None,
        }
    }

    pub fn is_modern(&self) -> bool {
        self.version.as_deref() == Some(MODERN)
    }

    /// Reads the answers to a method as this session's client does.
    pub fn reader(&self, method: &str) -> Reader<'_> {
        Reader::in_era(&self.agent.profile, method, self.is_modern())
    }

    pub fn is_http_sse(&self) -> bool {
        self.transport() == Transport::HttpSse
    }

    pub fn transport(&self) -> Transport {
        match (&self.process, &self.waiting) {
            (Some(_), _) => Transport::Stdio,
            (_, Some(_)) => Transport::HttpSse,
            _ => Transport::StreamableHttp,
        }
    }

    /// A request to the endpoint with this session's headers.
    pub fn http(&self, method: Method) -> Request {
        let sends_version = self.is_modern() || self.agent.profile.behaviour.mcp.version_header;
        let request = self.agent.request(Kind::Mcp, method, &self.url).access(&self.access);
        let version = if sends_version { self.version.as_deref() } else { None };
        request
            .header("mcp-protocol-version", version.unwrap_or_default())
            .header(SESSION_HEADER, self.id.as_deref().unwrap_or_default())
            .with(|options| options.anonymous = self.anonymous)
    }

    /// A JSON-RPC request, not yet sent. `params` other than an object are left out.
    pub fn prepare(&self, method: &str, params: Value) -> Request {
        let mcp = &self.agent.profile.behaviour.mcp;
        let id = if method == "server/discover" && !mcp.discover_id.is_empty() {
            json!(mcp.discover_id)
        } else {
            json!(self.next_id.fetch_add(1, Relaxed))
        };
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": method});
        let mut request = self.http(Method::POST);
        let mut params = if let Value::Object(params) = params { Some(params) } else { None };
        if self.is_modern() {
            let params = params.get_or_insert_default();
            let mut meta = params.get("_meta").and_then(Value::as_object).cloned().unwrap_or_default();
            meta.insert(format!("{META}protocolVersion"), json!(MODERN));
            meta.insert(format!("{META}clientInfo"), json!(mcp.client_info));
            meta.insert(format!("{META}clientCapabilities"), json!(mcp.capabilities));
            params.insert("_meta".to_owned(), meta.into());
            let name = params.get("name").or(params.get("uri")).and_then(Value::as_str).map(mirror::encode);
            request = request.header("mcp-method", method).header("mcp-name", &name.unwrap_or_default());
        }
        if let Some(params) = params {
            message["params"] = params.into();
        }
        // At worst a second initialize opens a second session, which holds nothing.
        request.options.idempotent = method != "tools/call";
        request.options.creates = method == "initialize";
        request.json(&message)
    }

    pub fn prepare_call(&self, tool: &Tool, arguments: &Value, mut params: Map<String, Value>) -> Request {
        params.extend([("name".to_owned(), json!(tool.name)), ("arguments".to_owned(), arguments.clone())]);
        let mut request = self.agent.with_time_limit(
            self.prepare("tools/call", params.into()),
            Key::LimitsCallSeconds,
            self.agent.profile.behaviour.limits.call_seconds,
        );
        request.options.idempotent = tool.read_only;
        if self.is_modern() {
            mirror::parameters(&tool.definition()["inputSchema"], arguments, &mut request.headers);
        }
        request
    }

    /// The lightest request that the session's era has.
    pub fn prepare_ping(&self) -> Request {
        self.prepare(if self.is_modern() { "server/discover" } else { "ping" }, Value::Null)
    }

    pub async fn ask(&self, method: &str, params: Value) -> Reply {
        self.send(self.prepare(method, params)).await
    }

    /// Calls a tool, and answers what a 2026-07-28 server asks back.
    pub async fn call(&self, tool: &Tool, arguments: &Value) -> Reply {
        const MAX_ROUNDS: usize = 4;
        if !self.is_modern() && tool.needs_a_task() {
            return Box::pin(self.call_as_task(tool, arguments)).await;
        }
        let mut reply = self.send(self.prepare_call(tool, arguments, Map::new())).await;
        for _ in 1..MAX_ROUNDS {
            let Some(result) = input_required(&reply) else { break };
            let Some(params) = server_request::continuation(result) else { break };
            let needed_person = reply.needed_person || server_request::any_needs_person(result);
            let earlier_rounds = [reply.earlier_rounds, vec![reply.exchange]].concat();
            reply = self.send(self.prepare_call(tool, arguments, params)).await;
            reply.earlier_rounds = earlier_rounds;
            reply.needed_person = needed_person;
        }
        reply.needed_person |= matches!(reply.error_code(), Some(URL_ELICITATION_REQUIRED | MISSING_CAPABILITY))
            || input_required(&reply).is_some();
        reply
    }

    /// Sends a notification that has no parameters.
    pub async fn notify(&self, method: &str) -> ExchangeRef {
        let request = self.http(Method::POST).json(&json!({"jsonrpc": "2.0", "method": method}));
        if let Some(process) = &self.process {
            return self.send_to_process(process, request, &Value::Null, None).await.exchange;
        }
        // No client waits for a stream in answer to a notification.
        self.agent.wire.glance(request.with(|options| options.idempotent = true)).await
    }
}

/// The result, if it asks for input before the call can go on.
fn input_required(reply: &Reply) -> Option<&Value> {
    reply.result().filter(|result| result["resultType"] == "input_required")
}
