//! Requests and responses as plain values that a fault can intercept.

mod server;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::{Value, json};

pub use self::server::serve;

/// A request, read whole. Its accessors give an empty string for what is absent.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    /// The query's fields, then the form's.
    pub fields: HashMap<String, String>,
    pub headers: HeaderMap,
    pub json: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    pub fn bearer(&self) -> &str {
        self.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
    }

    /// The JSON-RPC method.
    pub fn rpc(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    /// The tool that is called, if any.
    pub fn tool(&self) -> &str {
        if self.rpc() != "tools/call" {
            return "";
        }
        self.json["params"]["name"].as_str().unwrap_or_default()
    }

    /// Whether the body is a JSON-RPC request, not a notification or a response.
    pub fn expects_reply(&self) -> bool {
        !self.json["id"].is_null() && !self.rpc().is_empty()
    }

    /// The protocol version in the body, where requests have it from 2026-07-28 on.
    pub fn meta_version(&self) -> Option<&str> {
        self.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
    }

    pub fn without(&self, header: &str) -> Self {
        let mut request = self.clone();
        request.headers.remove(header);
        request
    }

    pub fn with_field(&self, name: &str, value: &str) -> Self {
        let mut request = self.clone();
        request.fields.insert(name.to_owned(), value.to_owned());
        request
    }
}

pub enum Body {
    Json(Value),
    /// One JSON-RPC message in an event stream.
    Event(Value),
    Bytes(Vec<u8>),
    Stream(BoxStream<'static, Vec<u8>>),
    /// The connection is cut.
    Reset,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
    pub delay: Duration,
}

/// A JSON-RPC message as a server-sent event.
pub fn event(message: &Value) -> Vec<u8> {
    format!("event: message\ndata: {message}\n\n").into_bytes()
}

impl Response {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: HeaderMap::new(), body: Body::Bytes(Vec::new()), delay: Duration::ZERO }
    }

    pub fn json(status: u16, document: Value) -> Self {
        Self { body: Body::Json(document), ..Self::empty(status) }.header("content-type", "application/json")
    }

    pub fn text(status: u16, media_type: &str, text: impl Into<Vec<u8>>) -> Self {
        Self { body: Body::Bytes(text.into()), ..Self::empty(status) }.header("content-type", media_type)
    }

    pub fn html(status: u16, body: &str) -> Self {
        Self::text(status, "text/html", format!("<!DOCTYPE html><html><body>{body}</body></html>"))
    }

    pub fn redirect(status: u16, to: &str) -> Self {
        Self::empty(status).header("location", to)
    }

    pub fn oauth_error(status: u16, code: &str) -> Self {
        Self::json(status, json!({"error": code}))
    }

    pub fn rpc_error(request: &Request, status: u16, code: i64, message: &str) -> Self {
        Self::json(
            status,
            json!({"jsonrpc": "2.0", "id": request.json["id"], "error": {"code": code, "message": message}}),
        )
    }

    pub fn events(stream: impl Stream<Item = Vec<u8>> + Send + 'static) -> Self {
        Self { body: Body::Stream(stream.boxed()), ..Self::empty(200) }.header("content-type", "text/event-stream")
    }

    /// The connection is cut in place of an answer.
    pub fn reset() -> Self {
        Self { body: Body::Reset, ..Self::empty(200) }
    }

    /// An event stream on which nothing ever comes.
    pub fn silence() -> Self {
        Self::events(stream::pending())
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(HeaderName::from_static(name), value);
        }
        self
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.remove(header);
        self
    }

    /// The body's JSON, whether it is sent plain or as an event.
    pub fn document(&mut self) -> Option<&mut Value> {
        if let Body::Json(document) | Body::Event(document) = &mut self.body { Some(document) } else { None }
    }

    /// The result in the body's JSON-RPC message.
    pub fn result(&mut self) -> Option<&mut Value> {
        self.document()?.get_mut("result")
    }

    /// The body's whole JSON-RPC message, if it has a result.
    pub fn success(&mut self) -> Option<&mut Value> {
        self.document().filter(|message| message.get("result").is_some())
    }
}
