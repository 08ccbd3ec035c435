//! The run's exchanges with every secret taken out, for `-vv`, HAR and the HTML timeline.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::Method;

use crate::base::secrets::{MASK, Secrets};
use crate::base::text;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, Kind};
use crate::model::record::Journey;

const SECRET_HEADERS: [&str; 5] = ["authorization", "proxy-authorization", "cookie", "set-cookie", "mcp-session-id"];
const SHOWN_BODY_CHARS: usize = 4000;

/// One request and its answer, redacted.
#[derive(Clone, Debug)]
pub struct Exchanged {
    pub serial: usize,
    pub client: String,
    /// Whether it was a control, a probe or tidying, and not the client's own path.
    pub extra: bool,
    pub started: SystemTime,
    pub elapsed: Duration,
    pub method: String,
    pub url: String,
    /// The JSON-RPC method, else the path.
    pub purpose: String,
    pub status: Option<u16>,
    pub outcome: String,
    pub redirects: Vec<Redirect>,
    pub sent: Message,
    pub received: Message,
    /// Whether the answer may hold a tool's result.
    pub production_data: bool,
}

/// An answer on the way that sent the request on.
#[derive(Clone, Debug)]
pub struct Redirect {
    pub status: u16,
    pub to: String,
    pub answer: Message,
    /// From the start of the exchange.
    pub elapsed: Duration,
    /// What the request was when it went on.
    pub next_method: String,
    pub next_request: Message,
}

impl fmt::Display for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.status, self.to)
    }
}

/// The headers and the body of a request or an answer.
#[derive(Clone, Debug)]
pub struct Message {
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// Of the whole body, of which only the start may be kept.
    pub size: usize,
}

impl Message {
    fn new<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>, bytes: &[u8], kind: Kind, secrets: &Secrets) -> Self {
        let value = |name: &str, value: &str| {
            if SECRET_HEADERS.contains(&name) { MASK.to_owned() } else { secrets.redact(value) }
        };
        Self {
            headers: headers.map(|(name, own)| (secrets.redact(name), value(name, own))).collect(),
            size: bytes.len(),
            body: match kind {
                // A sign-in page and its form hold hidden fields that no pattern would know for secrets.
                Kind::Browser if !bytes.is_empty() => {
                    format!("({} bytes of a sign-in page or form, withheld)", bytes.len())
                }
                _ => secrets.redact_lines(&String::from_utf8_lossy(bytes)),
            },
        }
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    fn lines(&self, arrow: char) -> Vec<String> {
        let mut lines: Vec<String> =
            self.headers.iter().map(|(name, value)| format!("  {arrow} {name}: {value}")).collect();
        lines.extend(self.short_body().lines().map(|line| format!("  {arrow} {line}")));
        lines
    }

    /// As much of the body as people are shown.
    pub fn short_body(&self) -> String {
        text::clip(self.body.trim_end(), SHOWN_BODY_CHARS)
    }
}

/// The traffic as the views may show it.
pub fn redacted(traffic: &[ExchangeRef], journeys: &[Arc<Journey>], secrets: &Secrets) -> Vec<Exchanged> {
    traffic.iter().map(|exchange| redact(exchange, journeys, secrets)).collect()
}

fn redact(exchange: &Exchange, journeys: &[Arc<Journey>], secrets: &Secrets) -> Exchanged {
    let request = &exchange.request;
    let rpc = request.rpc_method();
    let key = request.key.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| (name, MASK));
    let own = journeys.iter().find(|journey| journey.profile.name == request.client);
    Exchanged {
        serial: exchange.serial,
        client: request.client.clone(),
        extra: own.is_none_or(|journey| journey.ended.is_some_and(|ended| exchange.started > ended)),
        started: exchange.started,
        elapsed: exchange.elapsed,
        method: if request.is_stdio() { "STDIN".to_owned() } else { request.method.to_string() },
        url: secrets.redact(request.url.as_str()),
        purpose: secrets.redact(&text::clip(rpc.as_deref().unwrap_or(request.url.path()), 200)),
        status: exchange.http_status(),
        outcome: secrets.redact(&describe::outcome(exchange)),
        redirects: redirects(exchange, secrets),
        sent: Message::new(request.headers.iter().chain(key), &request.body, request.kind, secrets),
        received: Message {
            size: exchange.response.as_ref().map_or(0, |response| response.size),
            ..Message::new(exchange.headers(), exchange.body(), request.kind, secrets)
        },
        production_data: may_hold_a_result(exchange, rpc.as_deref().unwrap_or_default()),
    }
}

/// Streams that are resumed or replayed carry results too, so all but the known methods count as data.
fn may_hold_a_result(exchange: &Exchange, rpc_method: &str) -> bool {
    let request = &exchange.request;
    let is_harmless = ["initialize", "server/discover", "ping", "tools/list"].contains(&rpc_method);
    let was_let_in = exchange.succeeded() || (request.method == Method::POST && !exchange.status_in(&[401, 403]));
    request.kind == Kind::Mcp && !is_harmless && was_let_in && !exchange.body().is_empty()
}

fn redirects(exchange: &Exchange, secrets: &Secrets) -> Vec<Redirect> {
    let mut request = exchange.request.clone();
    let mut redirects = Vec::new();
    for hop in &exchange.hops {
        hop.apply(&mut request);
        redirects.push(Redirect {
            status: hop.status,
            to: secrets.redact(hop.to.as_str()),
            answer: Message::new(hop.headers.iter(), &[], request.kind, secrets),
            elapsed: hop.elapsed,
            next_method: request.method.to_string(),
            next_request: Message::new(request.headers.iter(), &request.body, request.kind, secrets),
        });
    }
    redirects
}

impl Exchanged {
    /// The exchange as `-vv` prints it.
    pub fn lines(&self) -> Vec<String> {
        let Self { client, method, url, outcome, .. } = self;
        let mut lines = vec![format!("{client}: {method} {url} → {outcome} in {} ms", self.elapsed.as_millis())];
        lines.extend(self.sent.lines('>'));
        lines.extend(self.redirects.iter().map(|redirect| format!("  {redirect}")));
        lines.extend(self.received.lines('<'));
        lines
    }
}
