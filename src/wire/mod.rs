//! The only door to a server: limits, redirects, timing and recording. It judges nothing.

pub mod address;
mod body;
pub mod callback;
pub mod child;
pub mod chromium;
mod decode;
mod failure;
pub mod harvest;
mod memory;
pub mod model_stub;
mod pace;
mod proxy;
mod redirect;
pub mod relay;
mod repeat;
mod scratch;
pub mod sse;
pub mod stdio;
pub mod tap;
pub mod terminal;
mod throttle;
mod tls;
mod traffic;

use std::collections::BTreeMap;
use std::mem;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use rustls::pki_types::CertificateDer;
use tokio::time::{timeout, timeout_at};
use url::Url;

use self::address::{Names, Resolver, is_public};
pub use self::body::Open;
use self::decode::Decoder;
use self::memory::Memory;
pub use self::pace::{Clock, Hosts};
pub use self::proxy::Proxies;
pub use self::repeat::{Tries, is_a_failure};
use self::traffic::Traffic;
use crate::base::json::Allowance;
use crate::base::lock;
use crate::base::secrets::Secrets;
use crate::model::exchange::{
    Exchange, ExchangeRef, Fetched, Headers, Hop, Kind, MAX_REDIRECTS, Request, Response, WireError,
};
use crate::model::profile::{Library, Profile};
use crate::model::record::{Certificate, Steadiness};

/// Shorter than servers keep an idle connection, so that none is closed just as we send on it.
const IDLE_CONNECTION: Duration = Duration::from_millis(1500);
const TIDY_TIME_LIMIT: Duration = Duration::from_secs(5);

/// Where the requests of a run may go, how they get there, and how long they may take.
#[derive(Clone)]
pub struct Settings {
    pub target: Url,
    /// For a server that is a local process.
    pub command: Option<child::Launch>,
    pub hosts: Arc<Hosts>,
    pub timeout: Duration,
    pub deadline: Duration,
    /// The user's headers, for the target's origin alone.
    pub headers: Headers,
    pub roots: Vec<CertificateDer<'static>>,
    /// Where the roots came from.
    pub ca_file: Option<PathBuf>,
    pub proxies: Proxies,
    pub names: Names,
    pub allow_private: bool,
    /// The vendors of these clients are never contacted, and nor are those of the built-in ones.
    pub profiles: Vec<Arc<Profile>>,
    pub keep_traffic: bool,
}

impl Settings {
    fn is_a_vendor_url(&self, url: &Url) -> bool {
        let is_theirs = |profile: &Arc<Profile>| profile.is_a_vendor_url(url, &self.target);
        if self.profiles.iter().any(is_theirs) {
            return true;
        }
        // Reading every profile is a large part of a short run, and the server's own host is none of their vendors'.
        url.host() != self.target.host() && Library::load().is_ok_and(|library| library.all().iter().any(is_theirs))
    }

    /// For a process of our own on this machine: no header, proxy or guard of the server's applies.
    pub fn for_own_process(&self, target: Url) -> Self {
        Self { target, headers: Headers::default(), proxies: Proxies::default(), keep_traffic: false, ..self.clone() }
    }
}

struct Clients {
    pooled: reqwest::Client,
    unpooled: reqwest::Client,
}

/// The HTTP clients of one run, and the record of what they have sent.
pub struct Wire {
    pub settings: Settings,
    pub clock: Clock,
    pub secrets: Arc<Secrets>,
    any_version: Clients,
    http1_only: Clients,
    resolver: Resolver,
    tls: Arc<tls::Verifier>,
    memory: Memory,
    /// For the messages that are parsed from its answers.
    pub allowance: Allowance,
    processes: Arc<pace::Crowd>,
    traffic: Mutex<Traffic>,
    steadiness: Mutex<Steadiness>,
    /// The requests that may have created something, though no answer said so.
    unconfirmed: Mutex<Vec<ExchangeRef>>,
}

impl Wire {
    pub fn new(settings: Settings, secrets: Arc<Secrets>) -> Result<Arc<Self>, String> {
        let resolver = Resolver::new(settings.names.clone());
        let tls = tls::Verifier::new(settings.roots.clone());
        let mut config = tls.client_config().map_err(|error| format!("cannot set up TLS: {error}"))?;
        let client = |config: &rustls::ClientConfig, idle: usize| {
            let proxies = settings.proxies.clone();
            // A custom rule has each URL parsed twice more.
            let builder = if proxies.is_empty() {
                reqwest::Client::builder().no_proxy()
            } else {
                reqwest::Client::builder().proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url)))
            };
            builder
                .tls_backend_preconfigured(config.clone())
                .dns_resolver(resolver.clone())
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .pool_max_idle_per_host(idle)
                .pool_idle_timeout(IDLE_CONNECTION)
                .build()
                .map_err(|error| format!("cannot set up HTTP: {error}"))
        };
        let clients = |config: &rustls::ClientConfig| -> Result<Clients, String> {
            Ok(Clients { pooled: client(config, pace::MAX_IN_FLIGHT)?, unpooled: client(config, 0)? })
        };
        let any_version = clients(&config)?;
        config.alpn_protocols.retain(|protocol| protocol != b"h2");
        let http1_only = clients(&config)?;
        Ok(Arc::new(Self {
            clock: Clock::new(settings.deadline),
            settings,
            secrets,
            any_version,
            http1_only,
            resolver,
            tls,
            memory: Memory::default(),
            allowance: Allowance::default(),
            processes: Arc::default(),
            traffic: Mutex::default(),
            steadiness: Mutex::default(),
            unconfirmed: Mutex::default(),
        }))
    }

    /// Sends a request and reads the whole answer. It is sent again if that is safe, and may help.
    pub async fn send(self: &Arc<Self>, mut request: Request) -> Fetched {
        let mut tries = Tries::default();
        loop {
            let open = Box::pin(self.attempt(request.clone())).await;
            let fetched = Box::pin(open.read_all()).await;
            if !tries.again(self, &mut request, &fetched.exchange).await {
                return fetched;
            }
        }
    }

    /// The same, but a successful answer is returned as soon as its headers are in.
    pub async fn open(self: &Arc<Self>, mut request: Request) -> Result<Open, ExchangeRef> {
        let mut tries = Tries::default();
        loop {
            let open = Box::pin(self.attempt(request.clone())).await;
            if open.exchange.succeeded() {
                tries.again(self, &mut request, &open.exchange).await;
                return Ok(open);
            }
            let refusal = Box::pin(open.read_all()).await.exchange;
            if !tries.again(self, &mut request, &refusal).await {
                return Err(refusal);
            }
        }
    }

    /// Sends a request whose answer may be an event stream, which is not waited for.
    pub async fn glance(self: &Arc<Self>, request: Request) -> ExchangeRef {
        match self.open(request).await {
            Ok(open) if open.exchange.is_event_stream() => open.finish(),
            Ok(open) => open.read_all().await.exchange,
            Err(refusal) => refusal,
        }
    }

    /// Whether the run can afford a wait, and still have a moment for what follows it.
    pub fn can_wait(&self, wait: Duration) -> bool {
        wait + wait / 10 < self.clock.remaining()
    }

    /// Sleeps, but not past the end of the run.
    pub async fn rest(&self, wait: Duration) {
        self.clock.within(false, tokio::time::sleep(wait)).await.ok();
    }

    /// Sends a request once, and returns when the answer's headers are in.
    pub async fn attempt(self: &Arc<Self>, request: Request) -> Open {
        let queue = self.settings.hosts.queue(&request.url);
        let turn = self.clock.within(request.options.tidying, queue.turn(&request)).await;
        let grace = grace(&request);
        let time_limit = self.time_limit(&request);
        let mut open = Open::new(self, request);
        let work = async {
            open.turn = Some(turn?);
            open.exchange.sent = true;
            timeout_at(open.began + time_limit, self.follow(&mut open))
                .await
                .map_err(|_| WireError::Timeout(time_limit))?
        };
        // Boxed, or every future that sends a request would hold this large one within it.
        if let Err(error) = self.clock.with_grace(grace, Box::pin(work)).await.flatten() {
            open.fail(error);
        }
        open
    }

    /// Follows redirects up to the final answer, whose body is left to be read from `open`.
    async fn follow(&self, open: &mut Open) -> Result<(), WireError> {
        let mut request = open.exchange.request.clone();
        loop {
            open.exchange.response = None;
            let source = self.hop(&request).await?;
            let response = Response::new(source.status().as_u16(), source.headers().into());
            harvest::learn_headers(&self.secrets, &request.url, &response.headers);
            open.exchange.response = Some(response);
            let location = if request.options.manual_redirects { None } else { open.exchange.location() };
            let Some(to) = location else {
                let encoding =
                    if request.method == Method::HEAD { None } else { open.exchange.header("content-encoding") };
                open.decoder = Decoder::new(encoding.unwrap_or_default())?;
                open.source = Some(source);
                return Ok(());
            };
            if open.exchange.hops.len() == MAX_REDIRECTS {
                return Err(WireError::RedirectLoop);
            }
            let hop = redirect::follow(&mut request, source.status().as_u16(), to)?;
            open.exchange.hops.push(Hop { headers: source.headers().into(), elapsed: open.began.elapsed(), ..hop });
        }
    }

    async fn hop(&self, request: &Request) -> Result<reqwest::Response, WireError> {
        self.vet(&request.url).await?;
        let mut headers = request.headers.clone();
        for (name, value) in request.user_headers(&self.settings.headers, &self.settings.target).iter() {
            headers.set(name, value);
        }
        // Without TLS there is only HTTP/1.1, so one pool of connections serves all clients.
        let is_restricted = request.options.http1_only && request.url.scheme() == "https";
        let clients = if is_restricted { &self.http1_only } else { &self.any_version };
        let client = if request.options.fresh_connection { &clients.unpooled } else { &clients.pooled };
        let mut builder = client.request(request.method.clone(), request.url.clone());
        for (name, value) in headers.iter() {
            builder = builder.header(name, value);
        }
        if request.method == Method::POST || !request.body.is_empty() {
            builder = builder.body(request.body.clone());
        }
        builder.send().await.map_err(|error| self.classify(&error, &request.url))
    }

    /// Refuses a URL that the tester must not contact.
    pub async fn vet(&self, url: &Url) -> Result<(), WireError> {
        let host = url.host_str().unwrap_or_default();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(WireError::Forbidden(format!("{url}, which is not an HTTP URL")));
        }
        if self.settings.is_a_vendor_url(url) {
            return Err(WireError::Forbidden(format!("a vendor's callback on {host}")));
        }
        self.settings.proxies.check(url).map_err(WireError::ForwardProxy)?;
        let addresses = match self.resolver.addresses(url).await {
            Some(addresses) => addresses,
            // Behind a forward proxy, names may resolve only there.
            None if self.settings.proxies.for_url(url).is_some() => return Ok(()),
            None => return Err(WireError::UnknownHost(host.to_owned())),
        };
        if self.settings.allow_private || url.host() == self.settings.target.host() {
            return Ok(());
        }
        let Some(inward) = addresses.into_iter().find(|address| !is_public(*address)) else { return Ok(()) };
        // A target that is private itself may lead to other private hosts.
        let target = self.resolver.addresses(&self.settings.target).await;
        if target.is_some_and(|target| !target.into_iter().any(is_public)) {
            return Ok(());
        }
        Err(WireError::Forbidden(format!("{host}, which is at the private address {inward}")))
    }

    /// Empty if the name does not resolve in time.
    pub async fn target_addresses(&self) -> Vec<IpAddr> {
        let lookup = timeout(self.settings.timeout, self.resolver.addresses(&self.settings.target));
        match self.clock.within(false, lookup).await {
            Ok(Ok(Some(addresses))) => addresses,
            _ => Vec::new(),
        }
    }

    pub fn certificates(&self) -> BTreeMap<String, Certificate> {
        self.tls.certificates()
    }

    /// The failures that went away on a repeat, and how far requests had to be spaced out.
    pub fn steadiness(&self) -> Steadiness {
        let gap = lock(&self.settings.hosts.queue(&self.settings.target).throttle).gap();
        Steadiness { gap, ..lock(&self.steadiness).clone() }
    }

    /// Notes a failure that went away when the request, or its whole step, was repeated.
    pub fn note_recovery(&self, failure: &Exchange) {
        // Revocations that come all at once trip over each other on some servers, and no client sends them so.
        if !failure.request.options.tidying {
            lock(&self.steadiness).add(failure);
        }
    }

    pub fn take_unconfirmed(&self) -> Vec<ExchangeRef> {
        mem::take(&mut *lock(&self.unconfirmed))
    }

    /// What failed while a deploy was awaited says nothing about the server that came up.
    pub fn forget_failures(&self) {
        *lock(&self.steadiness) = Steadiness::default();
    }

    pub fn traffic(&self) -> Vec<ExchangeRef> {
        lock(&self.traffic).in_order()
    }

    /// How long a request may take: its own limit, if it has one, but never more than `--timeout`.
    pub fn time_limit(&self, request: &Request) -> Duration {
        let own = if request.options.tidying { Some(TIDY_TIME_LIMIT) } else { request.options.time_limit };
        own.unwrap_or(Duration::MAX).min(self.settings.timeout)
    }

    fn record(&self, exchange: Exchange) -> ExchangeRef {
        if exchange.request.kind == Kind::OAuth {
            self.secrets.learn_fields(&exchange.text());
        }
        let exchange = lock(&self.traffic).add(exchange, self.settings.keep_traffic);
        if exchange.request.options.creates && exchange.has_unknown_effect() {
            lock(&self.unconfirmed).push(exchange.clone());
        }
        exchange
    }
}

/// How long after the end of the run a request that is under way may take.
fn grace(request: &Request) -> Duration {
    if request.options.tidying {
        pace::TIDY_GRACE
    } else if request.options.creates {
        pace::CREATION_GRACE
    } else {
        Duration::ZERO
    }
}
