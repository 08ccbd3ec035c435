//! The only door to a server: limits, redirects, timing and recording. It judges nothing.

pub mod address;
mod body;
pub mod child;
mod decode;
mod exchange;
mod failure;
mod memory;
mod pace;
mod proxy;
mod redirect;
pub mod relay;
pub mod sse;
pub mod stdio;
pub mod tap;
pub mod terminal;
mod tls;
mod traffic;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use http::Method;
use rustls::pki_types::CertificateDer;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use self::address::{Names, Resolver, is_public};
pub use self::body::{Fetched, Open};
use self::decode::Decoder;
pub use self::exchange::{Exchange, Headers, Hop, Kind, Request, Response, Shared, WireError};
use self::memory::Memory;
pub use self::memory::Share;
pub use self::pace::{Clock, Hosts};
pub use self::proxy::Proxies;
pub use self::tls::Certificate;
use self::traffic::Traffic;
use crate::lock;
use crate::secrets::Secrets;

pub const MAX_MESSAGE: usize = 16 << 20;
pub const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: usize = 2;
/// The wait after a 429 that names none.
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
const TIDY_PATIENCE: Duration = Duration::from_secs(5);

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
    pub ca_file: Option<std::path::PathBuf>,
    pub proxies: Proxies,
    pub names: Names,
    pub allow_private: bool,
    /// URLs that begin with one of these are never contacted: vendors' callbacks.
    pub off_limits: Vec<String>,
    pub keep_traffic: bool,
}

impl Settings {
    /// For a process of our own on this machine: no header, proxy or guard of the server's applies.
    pub fn for_own_process(&self, target: Url) -> Self {
        Self { target, headers: Headers::default(), proxies: Proxies::default(), keep_traffic: false, ..self.clone() }
    }
}

pub struct Wire {
    pub settings: Settings,
    pub clock: Clock,
    pub secrets: Arc<Secrets>,
    pooled: reqwest::Client,
    unpooled: reqwest::Client,
    resolver: Resolver,
    tls: Arc<tls::Verifier>,
    pub memory: Memory,
    processes: Arc<pace::Crowd>,
    traffic: Mutex<Traffic>,
}

impl Wire {
    pub fn new(settings: Settings, secrets: Arc<Secrets>) -> Result<Arc<Self>, String> {
        let (resolver, tls) = (Resolver::new(settings.names.clone()), tls::Verifier::new(settings.roots.clone()));
        let config = tls.client_config().map_err(|error| format!("cannot set up TLS: {error}"))?;
        let client = |idle: usize| {
            let proxies = settings.proxies.clone();
            reqwest::Client::builder()
                .tls_backend_preconfigured(config.clone())
                .dns_resolver(resolver.clone())
                .proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url)))
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .pool_max_idle_per_host(idle)
                .build()
                .map_err(|error| format!("cannot set up HTTP: {error}"))
        };
        let (pooled, unpooled) = (client(pace::MAX_IN_FLIGHT)?, client(0)?);
        Ok(Arc::new(Self {
            clock: Clock::new(settings.deadline),
            settings,
            secrets,
            pooled,
            unpooled,
            resolver,
            tls,
            memory: Memory::default(),
            processes: Arc::default(),
            traffic: Mutex::default(),
        }))
    }

    /// Sends a request and reads the whole answer.
    pub async fn send(self: &Arc<Self>, request: Request) -> Fetched {
        self.open(request).await.read_all().await
    }

    /// Sends a request and returns when the answer's headers are in.
    pub async fn open(self: &Arc<Self>, mut request: Request) -> Open {
        let mut retries = 0;
        loop {
            let open = self.attempt(request.clone()).await;
            if request.manner.once || retries == MAX_RETRIES {
                return open;
            }
            if let Some(wait) = self.backoff(&open.exchange) {
                self.settings.hosts.queue(&request.url).pause(wait);
            } else if matches!(open.exchange.error, Some(WireError::Broken(_))) && !request.manner.fresh_connection {
                // The clients share our pool, so a connection that closed while idle is not their fault.
                request.manner.fresh_connection = true;
            } else {
                return open;
            }
            open.finish();
            retries += 1;
        }
    }

    /// How long the server asked us to wait, if the run can afford it.
    fn backoff(&self, exchange: &Exchange) -> Option<Duration> {
        let wait = match exchange.status()? {
            429 => exchange.retry_after().unwrap_or(DEFAULT_BACKOFF),
            503 => exchange.retry_after()?,
            _ => return None,
        };
        self.can_wait(wait).then_some(wait)
    }

    pub fn can_wait(&self, wait: Duration) -> bool {
        wait <= self.settings.timeout && wait < self.clock.remaining()
    }

    /// Sleeps, but not past the end of the run.
    pub async fn rest(&self, wait: Duration) {
        self.clock.within(false, tokio::time::sleep(wait)).await.ok();
    }

    async fn attempt(self: &Arc<Self>, request: Request) -> Open {
        let (queue, manner, patience) =
            (self.settings.hosts.queue(&request.url), request.manner, self.patience(&request));
        let mut open = Open::new(self, request);
        let work = async {
            open.turn = Some(queue.turn(manner.urgent, open.exchange.request.kind).await);
            (open.began, open.exchange.started) = (Instant::now(), SystemTime::now());
            timeout_at(open.began + patience, self.follow(&mut open)).await.map_err(|_| WireError::Timeout(patience))?
        };
        if let Err(error) = self.clock.within(manner.tidying, work).await.flatten() {
            open.fail(error);
        }
        open
    }

    async fn follow(&self, open: &mut Open) -> Result<(), WireError> {
        let mut request = open.exchange.request.clone();
        loop {
            open.exchange.response = None;
            let source = self.hop(&request).await?;
            let response = Response::new(source.status().as_u16(), source.headers().into());
            self.secrets.learn_headers(&request.url, &response.headers);
            open.exchange.response = Some(response);
            let Some(to) = open.exchange.location().filter(|_| !request.manner.manual_redirects) else {
                let encoding = open.exchange.header("content-encoding").filter(|_| request.method != Method::HEAD);
                open.decoder = Decoder::new(encoding.unwrap_or_default())?;
                open.source = Some(source);
                return Ok(());
            };
            if open.exchange.hops.len() == MAX_REDIRECTS {
                return Err(WireError::RedirectLoop);
            }
            open.exchange.hops.push(redirect::follow(&mut request, source.status().as_u16(), to)?);
        }
    }

    async fn hop(&self, request: &Request) -> Result<reqwest::Response, WireError> {
        self.vet(&request.url).await?;
        let mut headers = request.headers.clone();
        for (name, value) in self.user_headers(request) {
            headers.set(name, value);
        }
        let client = if request.manner.fresh_connection { &self.unpooled } else { &self.pooled };
        let mut builder = client.request(request.method.clone(), request.url.clone());
        for (name, value) in headers.iter() {
            builder = builder.header(name, value);
        }
        if request.method == Method::POST {
            builder = builder.body(request.body.clone());
        }
        builder.send().await.map_err(|error| self.classify(&error, &request.url))
    }

    /// The `--header` values that go with a request.
    pub fn user_headers<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = (&'a str, &'a str)> {
        let at_target = request.url.origin() == self.settings.target.origin();
        let authorizes =
            !request.manner.anonymous && request.kind != Kind::OAuth && request.headers.get("authorization").is_none();
        self.settings.headers.iter().filter(move |(name, _)| at_target && (authorizes || *name != "authorization"))
    }

    /// Refuses a URL that the tester must not contact.
    pub async fn vet(&self, url: &Url) -> Result<(), WireError> {
        let host = url.host_str().unwrap_or_default();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(WireError::Forbidden(format!("{url}, which is not an HTTP URL")));
        }
        if self.settings.off_limits.iter().any(|prefix| url.as_str().starts_with(prefix)) {
            return Err(WireError::Forbidden(format!("a vendor's callback on {host}")));
        }
        let addresses = match self.resolver.addresses(url).await {
            Some(addresses) => addresses,
            // Behind a forward proxy, names may resolve only there.
            None if self.settings.proxies.for_url(url).is_some() => return Ok(()),
            None => return Err(WireError::UnknownHost(host.to_owned())),
        };
        let inward = addresses.into_iter().find(|address| !is_public(*address));
        let Some(inward) = inward.filter(|_| !self.settings.allow_private && url.host() != self.settings.target.host())
        else {
            return Ok(());
        };
        let target = self.resolver.addresses(&self.settings.target).await;
        if target.is_some_and(|target| !target.into_iter().any(is_public)) {
            return Ok(());
        }
        Err(WireError::Forbidden(format!("{host}, which is at the private address {inward}")))
    }

    pub async fn target_addresses(&self) -> Vec<IpAddr> {
        let lookup = timeout(self.settings.timeout, self.resolver.addresses(&self.settings.target));
        self.clock.within(false, lookup).await.ok().and_then(Result::ok).flatten().unwrap_or_default()
    }

    pub fn certificates(&self) -> BTreeMap<String, Certificate> {
        self.tls.certificates()
    }

    pub fn traffic(&self) -> Vec<Shared> {
        lock(&self.traffic).in_order()
    }

    pub fn patience(&self, request: &Request) -> Duration {
        let own = if request.manner.tidying { Some(TIDY_PATIENCE) } else { request.manner.patience };
        own.unwrap_or(Duration::MAX).min(self.settings.timeout)
    }

    fn record(&self, exchange: Exchange) -> Shared {
        if exchange.request.kind == Kind::OAuth {
            self.secrets.learn_fields(&exchange.text());
        }
        lock(&self.traffic).add(exchange, self.settings.keep_traffic)
    }
}
