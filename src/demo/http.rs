//! Requests and responses as plain values that a fault can intercept, and the axum server behind them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::extract::State;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::site::Site;

const MAX_BODY: usize = 1 << 20;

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

    pub fn rpc(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    /// The tool that is called, if any.
    pub fn tool(&self) -> &str {
        self.json["params"]["name"].as_str().filter(|_| self.rpc() == "tools/call").unwrap_or_default()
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
    Reset,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
    pub delay: Duration,
}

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

    pub fn events(stream: impl futures_util::Stream<Item = Vec<u8>> + Send + 'static) -> Self {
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

    pub fn document(&mut self) -> Option<&mut Value> {
        if let Body::Json(document) | Body::Event(document) = &mut self.body { Some(document) } else { None }
    }

    pub fn result(&mut self) -> Option<&mut Value> {
        self.document()?.get_mut("result")
    }
}

pub async fn serve<L: axum::serve::Listener<Addr: std::fmt::Debug>>(listener: L, site: Arc<Site>) {
    axum::serve(listener, axum::Router::new().fallback(answer).with_state(site)).await.ok();
}

async fn answer(State(site): State<Arc<Site>>, request: axum::extract::Request) -> axum::response::Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY).await.unwrap_or_default();
    let is_form = head
        .headers
        .get("content-type")
        .is_some_and(|media| media.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
    let fields = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
        .chain(form_urlencoded::parse(if is_form { &body } else { &[] }))
        .map(|(name, value)| (name.into_owned(), value.into_owned()))
        .collect();
    let request = Request {
        method: head.method,
        path: head.uri.path().to_owned(),
        fields,
        headers: head.headers,
        json: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let (response, latency) = (site.answer(&request), site.state().latency);
    if !latency.is_zero() {
        wait_exactly(latency).await;
    }
    if !response.delay.is_zero() {
        site.waiting.fetch_add(1, Relaxed);
        tokio::time::sleep(response.delay).await;
        site.waiting.fetch_sub(1, Relaxed);
    }
    let mut answer = axum::response::Response::new(match response.body {
        Body::Json(document) => document.to_string().into(),
        Body::Event(message) => event(&message).into(),
        Body::Bytes(bytes) => bytes.into(),
        // The server drops a connection whose body fails, and has not flushed the headers by then.
        Body::Reset => axum::body::Body::from_stream(stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("reset"))])),
        Body::Stream(chunks) => axum::body::Body::from_stream(chunks.map(Ok::<_, Infallible>)),
    });
    (*answer.status_mut(), *answer.headers_mut()) =
        (StatusCode::from_u16(response.status).unwrap_or_default(), response.headers);
    answer
}

/// Tokio's timer overshoots by up to 2 ms, which a benchmark would charge to the tester.
async fn wait_exactly(pause: Duration) {
    let end = std::time::Instant::now() + pause;
    tokio::time::sleep(pause.saturating_sub(Duration::from_millis(3))).await;
    tokio::task::spawn_blocking(move || std::thread::sleep(end.saturating_duration_since(std::time::Instant::now())))
        .await
        .ok();
}
