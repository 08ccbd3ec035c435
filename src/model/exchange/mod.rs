//! A request, its answer, and what happened in between.

mod access;
mod encoding;
mod error;
mod headers;
mod request;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use url::Url;

pub use self::access::Access;
pub use self::encoding::{codings, is_compressed};
pub use self::error::WireError;
pub use self::headers::Headers;
pub use self::request::{Kind, Request, STDIO_SCHEME, SendOptions};
use crate::base::json;
use crate::base::text::ELLIPSIS;

pub const MAX_MESSAGE: usize = 16 << 20;
pub const MAX_REDIRECTS: usize = 10;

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
            self.body.extend_from_slice(ELLIPSIS.to_string().as_bytes());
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

/// An exchange that has been recorded. Findings point to it as their evidence.
pub type ExchangeRef = Arc<Exchange>;

/// An exchange with its whole body, of which the record keeps only the start.
pub struct Fetched {
    pub exchange: ExchangeRef,
    pub body: Vec<u8>,
}

impl Exchange {
    /// One that has no answer yet.
    pub fn begin(request: Request, started: SystemTime) -> Self {
        Self {
            serial: 0,
            request,
            sent: false,
            hops: Vec::new(),
            response: None,
            error: None,
            started,
            elapsed: Duration::ZERO,
            overlapped: false,
        }
    }

    pub fn status(&self) -> Option<u16> {
        self.response.as_ref().map(|response| response.status)
    }

    /// The status as people may be told it: stdio has none.
    pub fn http_status(&self) -> Option<u16> {
        if self.request.is_stdio() { None } else { self.status() }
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
        if !self.status_in(&[301, 302, 303, 307, 308]) {
            return None;
        }
        self.final_url().join(self.header("location")?).ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse::<f64>() {
            if !seconds.is_finite() {
                return None;
            }
            return Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok();
        }
        // The date is by the server's clock, which may differ from ours.
        let now = self.header("date").and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or(self.started);
        Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default())
    }

    /// A copy without what is bulky, for when many are kept.
    pub fn lightened(&self) -> ExchangeRef {
        const SMALL: usize = 1024;
        let mut light = self.clone();
        light.request.headers.clip(SMALL);
        for hop in &mut light.hops {
            hop.headers.clip(SMALL);
        }
        if light.request.body.len() > SMALL {
            light.request.body = ELLIPSIS.to_string().into();
        }
        if let Some(response) = &mut light.response {
            response.headers.clip(SMALL);
            if response.body.len() > SMALL {
                response.body = ELLIPSIS.to_string().into();
            }
        }
        Arc::new(light)
    }
}
