//! Copies of the exchanges that cross the relay. The copies are bounded; the traffic itself is never held up.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use http::Method;
use tokio::sync::mpsc;
use url::Url;

use super::decode::Decoder;
use super::sse::Parser;
use crate::base::{json, lock};
use crate::model::exchange::{Exchange, Headers, Kind, MAX_MESSAGE, Request, Response, WireError};

pub const MAX_REQUEST: usize = 1 << 20;
/// For the copies of all exchanges that are under way, or wait to be read.
const MAX_HELD: usize = 48 << 20;
const DECODER_BYTES: usize = 1 << 20;
const SLICE: usize = 64 << 10;
const MAX_UNREAD: usize = 512;
/// A client that hangs up sooner was not waiting for a slow server.
const PATIENT: Duration = Duration::from_secs(2);

/// An exchange as far as it matters: a stream is reported once it has its answer, or turns out only to listen.
pub struct CapturedExchange {
    pub exchange: Exchange,
    /// The decoded body, or the event that answers the request. `None` if that could not be seen.
    pub answer: Option<Vec<u8>>,
    _held: Held,
}

pub struct Tap {
    origin: Url,
    out: mpsc::Sender<CapturedExchange>,
    captures: Mutex<Vec<Weak<Capture>>>,
    held: Arc<AtomicUsize>,
    serial: AtomicUsize,
    /// Exchanges that came faster than they could be read.
    pub missed: Arc<AtomicUsize>,
}

struct Held(Arc<AtomicUsize>, usize);

impl Held {
    /// Returns whether there is room for that much.
    fn resize(&mut self, bytes: usize) -> bool {
        let others = self.0.fetch_sub(self.1, Relaxed) - self.1;
        self.1 = if others + bytes <= MAX_HELD { bytes } else { 0 };
        self.0.fetch_add(self.1, Relaxed);
        self.1 == bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.resize(0);
    }
}

struct Copying {
    exchange: Exchange,
    request: Vec<u8>,
    body: Vec<u8>,
    decoder: Option<Decoder>,
    events: Option<Parser>,
    held: Held,
}

pub struct Capture {
    began: Instant,
    /// `None` once it has been reported.
    copying: Mutex<Option<Copying>>,
    out: mpsc::Sender<CapturedExchange>,
    missed: Arc<AtomicUsize>,
}

impl Tap {
    pub fn new(origin: Url) -> (Arc<Self>, mpsc::Receiver<CapturedExchange>) {
        let (out, captured) = mpsc::channel(MAX_UNREAD);
        (
            Arc::new(Self {
                origin,
                out,
                captures: Mutex::default(),
                held: Arc::default(),
                serial: AtomicUsize::new(1),
                missed: Arc::default(),
            }),
            captured,
        )
    }

    pub fn begin(&self, head: &http::request::Parts) -> Arc<Capture> {
        let mut url = self.origin.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let request =
            Request { headers: Headers::from(&head.headers), ..Request::new("", Kind::Mcp, head.method.clone(), &url) };
        let exchange = Exchange {
            serial: self.serial.fetch_add(1, Relaxed),
            ..Exchange::begin(request, std::time::SystemTime::now())
        };
        let copying = Copying {
            exchange,
            request: Vec::new(),
            body: Vec::new(),
            decoder: None,
            events: None,
            held: Held(self.held.clone(), 0),
        };
        let capture = Arc::new(Capture {
            began: Instant::now(),
            copying: Mutex::new(Some(copying)),
            out: self.out.clone(),
            missed: self.missed.clone(),
        });
        lock(&self.captures).push(Arc::downgrade(&capture));
        capture
    }

    /// Reports what has waited longer than `time_limit` as timed out, and returns the User-Agents of what still waits.
    pub fn waiting(&self, time_limit: Duration) -> Vec<String> {
        let mut agents = Vec::new();
        lock(&self.captures).retain(|capture| {
            let Some(capture) = capture.upgrade() else { return false };
            if capture.began.elapsed() >= time_limit {
                capture.end(Some(WireError::Timeout(time_limit)));
            }
            let copying = lock(&capture.copying);
            agents.extend(
                copying
                    .iter()
                    .map(|copying| copying.exchange.request.headers.get("user-agent").unwrap_or_default().to_owned()),
            );
            copying.is_some()
        });
        agents
    }
}

/// Why copying stops.
enum End {
    Answered(Vec<u8>),
    Failed(WireError),
    Unseen,
}

impl Copying {
    fn take_in(&mut self, chunk: &[u8]) -> Result<(), End> {
        let decoded =
            self.decoder.as_mut().map(|decoder| decoder.push(chunk)).transpose().map_err(|error| match error {
                WireError::TooLarge => End::Unseen,
                other => End::Failed(other),
            })?;
        let bytes = decoded.as_deref().unwrap_or(chunk);
        self.exchange.response.iter_mut().for_each(|response| response.keep(bytes));
        let Some(events) = &mut self.events else {
            self.body.extend_from_slice(bytes);
            return self.reserve();
        };
        for slice in bytes.chunks(SLICE) {
            events.push(slice).map_err(|_| End::Unseen)?;
            while let Some(event) = events.pop() {
                let is_the_servers_own =
                    json::message(&event.data, SLICE, None).is_ok_and(|message| message.value.get("method").is_some());
                if !is_the_servers_own && ["", "message"].contains(&event.name.as_str()) {
                    return Err(End::Answered(event.data));
                }
            }
        }
        self.reserve()
    }

    fn reserve(&mut self) -> Result<(), End> {
        let body = self.body.len() + self.events.as_ref().map_or(0, Parser::held);
        let fits = self.held.resize(body + self.request.len() + usize::from(self.decoder.is_some()) * DECODER_BYTES);
        if fits && body <= MAX_MESSAGE && self.request.len() <= MAX_REQUEST { Ok(()) } else { Err(End::Unseen) }
    }
}

impl Capture {
    fn update(&self, step: impl FnOnce(&mut Copying) -> Result<(), End>) {
        let mut slot = lock(&self.copying);
        let Some(Err(end)) = slot.as_mut().map(step) else { return };
        let Some(Copying { mut exchange, request, mut held, .. }) = slot.take() else { return };
        let (answer, error) = match end {
            End::Answered(bytes) => (Some(bytes).filter(|bytes| held.resize(bytes.len() + request.len())), None),
            End::Failed(error) => (Some(Vec::new()), Some(error)),
            End::Unseen => (None, None),
        };
        (exchange.request.body, exchange.error, exchange.elapsed) = (request.into(), error, self.began.elapsed());
        if self.out.try_send(CapturedExchange { exchange, answer, _held: held }).is_err() {
            self.missed.fetch_add(1, Relaxed);
        }
    }

    pub fn sent(&self, chunk: &[u8]) {
        self.update(|copying| {
            copying.request.extend_from_slice(chunk);
            copying.reserve()
        });
    }

    pub fn answered(&self, head: &http::response::Parts, is_empty: bool) {
        self.update(|copying| {
            let exchange = &mut copying.exchange;
            exchange.response = Some(Response::new(head.status.as_u16(), Headers::from(&head.headers)));
            let streams = exchange.succeeded() && exchange.is_event_stream();
            let asks = json::object(&copying.request)
                .is_some_and(|message| !message["id"].is_null() && message["method"] != "subscriptions/listen");
            if is_empty || exchange.request.method == Method::HEAD || (streams && !asks) {
                return Err(End::Answered(Vec::new()));
            }
            copying.events = streams.then(Parser::default);
            copying.decoder =
                Decoder::new(exchange.header("content-encoding").unwrap_or_default()).map_err(End::Failed)?;
            Ok(())
        });
    }

    pub fn received(&self, chunk: &[u8]) {
        self.update(|copying| copying.take_in(chunk));
    }

    pub fn end(&self, error: Option<WireError>) {
        self.update(|copying| {
            // The rest of a stream with ids may come by another request.
            let resumable = copying.events.as_ref().is_some_and(|events| events.last_id.is_some());
            Err(match error {
                Some(error) => End::Failed(error),
                None if resumable => End::Unseen,
                None => End::Answered(std::mem::take(&mut copying.body)),
            })
        });
    }

    /// The client has gone.
    pub fn abandon(&self) {
        let waited = self.began.elapsed();
        self.update(|copying| {
            let refused = copying.exchange.status() >= Some(300);
            Err(if refused {
                End::Answered(std::mem::take(&mut copying.body))
            } else if waited >= PATIENT {
                End::Failed(WireError::Timeout(waited))
            } else {
                End::Unseen
            })
        });
    }
}
