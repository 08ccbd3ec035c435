//! Copies of the exchanges that cross the relay. The copies are bounded; the traffic itself is never held up.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use http::Method;
use tokio::sync::mpsc;
use url::Url;

use super::decode::Decoder;
use super::sse::{Event, Parser};
use crate::base::{json, lock};
use crate::model::exchange::{Exchange, Headers, Kind, MAX_MESSAGE, Request, Response, WireError};

pub const MAX_REQUEST: usize = 1 << 20;
/// For the copies of all exchanges that are under way, or wait to be read.
const MAX_HELD: usize = 48 << 20;
/// What a decoder is reckoned to hold.
const DECODER_BYTES: usize = 1 << 20;
const SLICE: usize = 64 << 10;
/// How many captured exchanges may wait to be read.
const MAX_UNREAD: usize = 512;
/// A client that hangs up sooner was not waiting for a slow server.
const PATIENT: Duration = Duration::from_secs(2);

/// An exchange as far as it matters: a stream is reported once it has its answer, or turns out only to listen.
pub struct CapturedExchange {
    pub exchange: Exchange,
    /// The decoded body, or the event that answers the request. `None` if that could not be seen.
    pub answer: Option<Vec<u8>>,
    _reservation: Reservation,
}

/// Begins a `Capture` for each exchange, and sends the finished ones to a channel.
pub struct Tap {
    origin: Url,
    out: mpsc::Sender<CapturedExchange>,
    captures: Mutex<Vec<Weak<Capture>>>,
    /// The sum of all reservations.
    reserved: Arc<AtomicUsize>,
    serial: AtomicUsize,
    /// Exchanges that came faster than they could be read.
    pub missed: Arc<AtomicUsize>,
}

/// A share of the `MAX_HELD` budget, which is given back when this is dropped.
struct Reservation {
    total: Arc<AtomicUsize>,
    bytes: usize,
}

impl Reservation {
    /// Returns whether the budget allows that much. If it does not, nothing stays reserved.
    fn resize(&mut self, bytes: usize) -> bool {
        let others = self.total.fetch_sub(self.bytes, Relaxed) - self.bytes;
        self.bytes = if others + bytes <= MAX_HELD { bytes } else { 0 };
        self.total.fetch_add(self.bytes, Relaxed);
        self.bytes == bytes
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// What has been copied of an exchange so far.
struct Copying {
    exchange: Exchange,
    request: Vec<u8>,
    body: Vec<u8>,
    decoder: Option<Decoder>,
    /// For an event stream, which is parsed instead of kept in `body`.
    events: Option<Parser>,
    reservation: Reservation,
}

/// One exchange on its way through the relay.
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
        let tap = Self {
            origin,
            out,
            captures: Mutex::default(),
            reserved: Arc::default(),
            serial: AtomicUsize::new(1),
            missed: Arc::default(),
        };
        (Arc::new(tap), captured)
    }

    pub fn begin(&self, head: &http::request::Parts) -> Arc<Capture> {
        let mut url = self.origin.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let request =
            Request { headers: Headers::from(&head.headers), ..Request::new("", Kind::Mcp, head.method.clone(), &url) };
        let exchange =
            Exchange { serial: self.serial.fetch_add(1, Relaxed), ..Exchange::begin(request, SystemTime::now()) };
        let copying = Copying {
            exchange,
            request: Vec::new(),
            body: Vec::new(),
            decoder: None,
            events: None,
            reservation: Reservation { total: self.reserved.clone(), bytes: 0 },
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
            let Some(copying) = &*copying else { return false };
            agents.push(copying.exchange.request.headers.get("user-agent").unwrap_or_default().to_owned());
            true
        });
        agents
    }
}

/// Why copying stops.
enum End {
    Answered(Vec<u8>),
    Failed(WireError),
    /// The answer cannot be seen: it is too large, or did not come by this exchange.
    Unseen,
}

impl Copying {
    fn take_in(&mut self, chunk: &[u8]) -> Result<(), End> {
        let decoded = self.decode(chunk)?;
        let bytes = decoded.as_ref();
        if let Some(response) = &mut self.exchange.response {
            response.keep(bytes);
        }
        let Some(events) = &mut self.events else {
            self.body.extend_from_slice(bytes);
            return self.reserve();
        };
        for slice in bytes.chunks(SLICE) {
            events.push(slice).map_err(|_| End::Unseen)?;
            while let Some(event) = events.pop() {
                if is_an_answer(&event) {
                    return Err(End::Answered(event.data));
                }
            }
        }
        self.reserve()
    }

    fn decode<'a>(&mut self, chunk: &'a [u8]) -> Result<Cow<'a, [u8]>, End> {
        let Some(decoder) = &mut self.decoder else { return Ok(Cow::Borrowed(chunk)) };
        match decoder.push(chunk) {
            Ok(decoded) => Ok(Cow::Owned(decoded)),
            Err(WireError::TooLarge) => Err(End::Unseen),
            Err(other) => Err(End::Failed(other)),
        }
    }

    /// Reserves memory for all that is held. Copying ends if that passes a limit.
    fn reserve(&mut self) -> Result<(), End> {
        let body = self.body.len() + self.events.as_ref().map_or(0, Parser::held);
        let decoder = if self.decoder.is_some() { DECODER_BYTES } else { 0 };
        let fits = self.reservation.resize(body + self.request.len() + decoder);
        if fits && body <= MAX_MESSAGE && self.request.len() <= MAX_REQUEST { Ok(()) } else { Err(End::Unseen) }
    }

    fn finish(self, end: End, elapsed: Duration) -> CapturedExchange {
        let Self { mut exchange, request, mut reservation, .. } = self;
        let answer = match end {
            End::Answered(bytes) => {
                let fits = reservation.resize(bytes.len() + request.len());
                if fits { Some(bytes) } else { None }
            }
            End::Failed(error) => {
                exchange.error = Some(error);
                Some(Vec::new())
            }
            End::Unseen => None,
        };
        exchange.request.body = request.into();
        exchange.elapsed = elapsed;
        CapturedExchange { exchange, answer, _reservation: reservation }
    }
}

/// Whether an event is a message, and not a request or notification of the server's own.
fn is_an_answer(event: &Event) -> bool {
    let is_the_servers_own =
        json::message(&event.data, SLICE, None).is_ok_and(|message| message.value.get("method").is_some());
    !is_the_servers_own && ["", "message"].contains(&event.name.as_str())
}

impl Capture {
    /// Does a step of the copying, and reports the exchange if that step ends it.
    fn update(&self, step: impl FnOnce(&mut Copying) -> Result<(), End>) {
        let mut slot = lock(&self.copying);
        let Some(copying) = slot.as_mut() else { return };
        let Err(end) = step(copying) else { return };
        let Some(copying) = slot.take() else { return };
        if self.out.try_send(copying.finish(end, self.began.elapsed())).is_err() {
            self.missed.fetch_add(1, Relaxed);
        }
    }

    /// Copies a piece of the request's body.
    pub fn sent(&self, chunk: &[u8]) {
        self.update(|copying| {
            copying.request.extend_from_slice(chunk);
            copying.reserve()
        });
    }

    /// Copies the response's head. `is_empty` says that no body follows.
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
            if streams {
                copying.events = Some(Parser::default());
            }
            copying.decoder =
                Decoder::new(exchange.header("content-encoding").unwrap_or_default()).map_err(End::Failed)?;
            Ok(())
        });
    }

    /// Copies a piece of the response's body.
    pub fn received(&self, chunk: &[u8]) {
        self.update(|copying| copying.take_in(chunk));
    }

    /// The response has ended, or failed.
    pub fn end(&self, error: Option<WireError>) {
        self.update(|copying| {
            // The rest of a stream with ids may come by another request.
            let resumable = copying.events.as_ref().is_some_and(|events| events.last_id.is_some());
            let end = match error {
                Some(error) => End::Failed(error),
                None if resumable => End::Unseen,
                None => End::Answered(std::mem::take(&mut copying.body)),
            };
            Err(end)
        });
    }

    /// The client has gone.
    pub fn abandon(&self) {
        let waited = self.began.elapsed();
        self.update(|copying| {
            let refused = copying.exchange.status() >= Some(300);
            if refused {
                Err(End::Answered(std::mem::take(&mut copying.body)))
            } else if waited >= PATIENT {
                Err(End::Failed(WireError::Timeout(waited)))
            } else {
                Err(End::Unseen)
            }
        });
    }
}
