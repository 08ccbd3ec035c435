//! A request, its answer, and what happened in between.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Method;
use serde_json::Value;
use url::Url;

use super::{MAX_MESSAGE, MAX_REDIRECTS};
use crate::base::json;

/// What a request is for. It decides the User-Agent, and who is taken to have answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mcp,
    ResourceMetadata,
    IssuerMetadata,
    OAuth,
    Browser,
    Document,
}

/// Header fields in order, with lower-case names.
#[derive(Clone, Debug, Default)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.0.push((name.to_ascii_lowercase(), value.to_owned()));
    }

    /// Keeps the first fields, up to twice `chars`.
    pub fn clip(&mut self, chars: usize) {
        let mut total = 0;
        self.0.retain_mut(|(name, value)| {
            *value = crate::base::text::clip(value, chars);
            total += name.len() + value.len();
            total <= 2 * chars
        });
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Self {
        Self(
            map.iter()
                .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
                .collect(),
        )
    }
}

/// How a request is sent, beyond what it says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// Leave redirects to the caller.
    pub manual_redirects: bool,
    /// Never send it twice, not even after `Retry-After`.
    pub once: bool,
    /// A POST that does no more when it is sent twice. Other methods say so by themselves.
    pub idempotent: bool,
    /// Send it again after a long wait that ended without an answer. A client's own path is repeated as a whole.
    pub persistent: bool,
    /// Deliberate load, or a poll: it is sent once and unpaced, and its failure says nothing about the run.
    pub provoking: bool,
    /// It may create something, so after a signal its answer is still awaited for a moment.
    pub creates: bool,
    pub fresh_connection: bool,
    /// Leave out the user's own `Authorization` header.
    pub anonymous: bool,
    /// Its bearer is one that we made up, and so no secret.
    pub made_up_token: bool,
    /// An answer to a server's request, which a request in flight may be waiting for.
    pub urgent: bool,
    /// Tidying up, which may run briefly past the deadline.
    pub tidying: bool,
    /// A shorter limit than `--timeout`.
    pub patience: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub client: String,
    pub kind: Kind,
    pub method: Method,
    pub url: Url,
    pub headers: Headers,
    pub body: Bytes,
    pub manner: Manner,
}

impl Request {
    pub fn new(client: &str, kind: Kind, method: Method, url: &Url) -> Self {
        Self {
            client: client.to_owned(),
            kind,
            method,
            url: url.clone(),
            headers: Headers::default(),
            body: Bytes::new(),
            manner: Manner::default(),
        }
    }

    /// Sets a header; an empty value removes it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            self.headers.remove(name)
        } else {
            self.headers.set(name, value)
        }
        self
    }

    pub fn bearer(self, token: Option<&str>) -> Self {
        self.header("authorization", &token.map(|token| format!("Bearer {token}")).unwrap_or_default())
    }

    pub fn made_up_bearer(self, token: &str) -> Self {
        self.bearer(Some(token)).with(|manner| manner.made_up_token = true)
    }

    pub fn json(mut self, body: &Value) -> Self {
        self.body = body.to_string().into();
        self.header("content-type", "application/json")
    }

    pub fn form<K: AsRef<str>, V: AsRef<str>>(mut self, fields: &[(K, V)]) -> Self {
        self.body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        self.header("content-type", "application/x-www-form-urlencoded")
    }

    pub fn with(mut self, change: impl FnOnce(&mut Manner)) -> Self {
        change(&mut self.manner);
        self
    }

    pub fn is_stdio(&self) -> bool {
        self.url.scheme() == super::stdio::SCHEME
    }

    /// Whether it may be sent again although the server may have acted on it.
    pub fn is_idempotent(&self) -> bool {
        // A login at another provider ends in a GET that redeems that provider's code.
        let redeems_a_code = self.kind == Kind::Browser && self.url.query_pairs().any(|(name, _)| name == "code");
        (self.method != Method::POST || self.manner.idempotent) && !redeems_a_code
    }

    /// The JSON-RPC method that the body asks for.
    pub fn rpc_method(&self) -> Option<String> {
        json::object(&self.body)?["method"].as_str().map(str::to_owned)
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    /// The start of the decoded body.
    pub body: Vec<u8>,
    /// How many decoded bytes were read, kept or not.
    pub size: usize,
}

impl Response {
    pub const KEPT: usize = 64 << 10;

    pub fn new(status: u16, headers: Headers) -> Self {
        Self { status, headers, body: Vec::new(), size: 0 }
    }

    /// Adds to the body, up to what a record keeps.
    pub fn keep(&mut self, bytes: &[u8]) {
        self.size += bytes.len();
        let room = Self::KEPT.saturating_sub(self.body.len());
        self.body.extend_from_slice(&bytes[..room.min(bytes.len())]);
        if room > 0 && room < bytes.len() {
            self.body.extend_from_slice(crate::base::text::ELLIPSIS.to_string().as_bytes());
        }
    }
}

/// A redirect that was followed.
#[derive(Clone, Debug)]
pub struct Hop {
    pub status: u16,
    /// The redirect's own.
    pub headers: Headers,
    /// From the start of the exchange to this answer.
    pub elapsed: Duration,
    pub to: Url,
    pub dropped_method: bool,
    pub dropped_token: bool,
}

/// Why there is no whole answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WireError {
    #[error("the host {0} does not resolve")]
    UnknownHost(String),
    #[error("cannot connect to {0}")]
    Connect(String),
    #[error("the connection broke before the answer was whole ({0})")]
    Broken(String),
    #[error("{0}")]
    Tls(String),
    #[error("the forward proxy did not connect ({0})")]
    ForwardProxy(String),
    #[error("timed out after {:.1} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("the run's deadline passed")]
    Deadline,
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the answer is larger than the limit of {} MiB", MAX_MESSAGE >> 20)]
    TooLarge,
    #[error("the answer's Content-Encoding {0} cannot be decoded")]
    Encoding(String),
    #[error("more than {MAX_REDIRECTS} redirects")]
    RedirectLoop,
    #[error("a redirect {0}")]
    Redirect(String),
    #[error("refused to contact {0}")]
    Forbidden(String),
    #[error("the request cannot be sent ({0})")]
    Unsendable(String),
    #[error("the command cannot be started: {0}")]
    Start(String),
    #[error("the process {0}")]
    Exited(String),
}

#[derive(Clone, Debug)]
pub struct Exchange {
    /// Its number in the run, from when it is recorded.
    pub serial: usize,
    pub request: Request,
    /// Whether the request got its turn before the run ended.
    pub sent: bool,
    pub hops: Vec<Hop>,
    pub response: Option<Response>,
    pub error: Option<WireError>,
    pub started: SystemTime,
    pub elapsed: Duration,
    /// Whether another request to the host was in flight meanwhile.
    pub overlapped: bool,
}

pub type Shared = Arc<Exchange>;

impl Exchange {
    /// One that starts now.
    pub fn begin(request: Request) -> Self {
        Self {
            serial: 0,
            request,
            sent: false,
            hops: Vec::new(),
            response: None,
            error: None,
            started: SystemTime::now(),
            elapsed: Duration::ZERO,
            overlapped: false,
        }
    }

    pub fn status(&self) -> Option<u16> {
        self.response.as_ref().map(|response| response.status)
    }

    /// The status as people may be told it: stdio has none.
    pub fn http_status(&self) -> Option<u16> {
        self.status().filter(|_| !self.request.is_stdio())
    }

    pub fn status_in(&self, statuses: &[u16]) -> bool {
        self.status().is_some_and(|status| statuses.contains(&status))
    }

    /// A whole answer with a 2xx status.
    pub fn succeeded(&self) -> bool {
        self.error.is_none() && matches!(self.status(), Some(200..300))
    }

    /// Whether the answer, or the lack of one, says nothing about the request.
    pub fn is_transient(&self) -> bool {
        self.error.is_some() || self.status().is_none() || self.is_gateway_error() || self.is_rate_limit()
    }

    /// The statuses by which a gateway says that it has no answer. Those from 520 on are Cloudflare's.
    pub fn is_gateway_error(&self) -> bool {
        matches!(self.status(), Some(502..=504 | 520..=530))
    }

    /// Whether the server says to come back later: by 429, or by an error of another kind that has `Retry-After`.
    pub fn is_rate_limit(&self) -> bool {
        match self.status() {
            Some(429) => self.bot_check().is_none(),
            Some(200..300) => self.retry_after().is_some() && self.holds_an_error() && !self.faults_the_request(),
            Some(400 | 403) => self.retry_after().is_some() && self.bot_check().is_none() && !self.faults_the_request(),
            _ => false,
        }
    }

    /// Whether a standard error code says that the request itself is wrong, which no wait mends.
    fn faults_the_request(&self) -> bool {
        let error = &self.json()["error"];
        matches!(error.as_str(), Some("invalid_grant" | "invalid_client" | "invalid_request" | "insufficient_scope"))
            || matches!(error["code"].as_i64(), Some(-32602..=-32600 | -32022..=-32020))
    }

    /// Whether the body, or an event in it, is a JSON-RPC error or a tool's.
    fn holds_an_error(&self) -> bool {
        let is_error = |message: Value| !message["error"].is_null() || message["result"]["isError"] == true;
        if !self.is_event_stream() {
            return is_error(self.json());
        }
        let events = self.body().split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
        events.filter_map(json::object).any(is_error)
    }

    /// The header by which a bot check marks its own answer, and its value.
    pub fn bot_check(&self) -> Option<(&str, &str)> {
        self.headers().find(|(name, _)| ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"].contains(name))
    }

    /// Whether the server may have acted on the request although no answer says so.
    pub fn has_unknown_effect(&self) -> bool {
        match self.error {
            Some(WireError::Broken(_) | WireError::Timeout(_) | WireError::Deadline | WireError::Interrupted) => {
                self.sent
            }
            Some(_) => matches!(self.status(), Some(200..300)),
            None => self.is_gateway_error(),
        }
    }

    /// Whether the run ended before the answer could.
    pub fn cut_short(&self) -> bool {
        matches!(self.error, Some(WireError::Deadline | WireError::Interrupted))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.as_ref()?.headers.get(name)
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.response.iter().flat_map(|response| response.headers.iter())
    }

    pub fn media_type(&self) -> String {
        let value = self.header("content-type").unwrap_or_default();
        value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn is_event_stream(&self) -> bool {
        self.media_type() == "text/event-stream"
    }

    pub fn is_html(&self) -> bool {
        let start = self.body().trim_ascii_start();
        let opens = |tag: &[u8]| start.get(..tag.len()).is_some_and(|head| head.eq_ignore_ascii_case(tag));
        opens(b"<!doctype html") || opens(b"<html") || (self.media_type().contains("html") && !opens(b"{"))
    }

    pub fn body(&self) -> &[u8] {
        self.response.as_ref().map_or(&[], |response| &response.body)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.body()).into_owned()
    }

    /// The body as a JSON object, else null.
    pub fn json(&self) -> Value {
        json::object(self.body()).unwrap_or_default()
    }

    /// The JSON-RPC error in the body.
    pub fn rpc_error(&self) -> Option<Value> {
        self.json().get("error").filter(|error| error["code"].is_number()).cloned()
    }

    /// Where the answer came from, after redirects.
    pub fn final_url(&self) -> &Url {
        self.hops.last().map_or(&self.request.url, |hop| &hop.to)
    }

    /// Where a redirect points.
    pub fn location(&self) -> Option<Url> {
        let redirects = self.status_in(&[301, 302, 303, 307, 308]);
        self.final_url().join(self.header("location").filter(|_| redirects)?).ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse::<f64>() {
            return Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok().filter(|_| seconds.is_finite());
        }
        // The date is by the server's clock, which may differ from ours.
        let now = self.header("date").and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or(self.started);
        Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default())
    }
}
