//! Builds requests with one client's headers and time limits.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use url::Url;

use crate::model::exchange::{Fetched, Kind, Request};
use crate::model::profile::{Key, Profile};
use crate::wire::Wire;

/// The sign-in pages are fetched by the user's browser, whatever the client.
pub const BROWSER_AGENT: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36 mcp-smoke";

/// Sends requests as the client of a profile.
#[derive(Clone)]
pub struct Agent {
    pub wire: Arc<Wire>,
    pub profile: Arc<Profile>,
    /// A shorter wait than `--timeout`, for requests that only gather evidence.
    pub time_limit: Option<Duration>,
    /// Whether a request is sent again after a time-out, as a probe's is.
    pub persistent: bool,
}

/// The `User-Agent` that a client sends with a request of this kind.
pub fn user_agent(profile: &Profile, kind: Kind) -> &str {
    let http = &profile.behaviour.http;
    let own = match kind {
        Kind::Browser => BROWSER_AGENT,
        Kind::Mcp | Kind::Document => &http.user_agent,
        Kind::ResourceMetadata | Kind::IssuerMetadata => &http.discovery_user_agent,
        Kind::OAuth => &http.oauth_user_agent,
    };
    if own.is_empty() { &http.user_agent } else { own }
}

impl Agent {
    pub fn new(wire: &Arc<Wire>, profile: &Arc<Profile>) -> Self {
        Self { wire: wire.clone(), profile: profile.clone(), time_limit: None, persistent: false }
    }

    pub fn request(&self, kind: Kind, method: Method, url: &Url) -> Request {
        let behaviour = &self.profile.behaviour;
        let mut request =
            Request::new(&self.profile.name, kind, method, url).header("user-agent", user_agent(&self.profile, kind));
        request.options.time_limit = self.time_limit;
        request.options.persistent = self.persistent;
        if kind == Kind::Browser {
            return request
                .header("accept", "text/html,application/xhtml+xml,*/*;q=0.8")
                .with(|options| options.manual_redirects = true);
        }
        request.options.http1_only = !behaviour.http.offers_http2;
        for (name, value) in &behaviour.http.headers {
            request = request.header(name, value);
        }
        request = request.header("accept-encoding", &behaviour.http.accept_encoding);
        match kind {
            Kind::Mcp => request.header("accept", &behaviour.http.accept),
            Kind::OAuth => self
                .with_time_limit(request, Key::LimitsOAuthSeconds, behaviour.limits.oauth_seconds)
                .header("accept", "application/json"),
            Kind::ResourceMetadata | Kind::IssuerMetadata => self
                .with_time_limit(request, Key::LimitsOAuthSeconds, behaviour.limits.oauth_seconds)
                .header("accept", "application/json")
                .header("mcp-protocol-version", &behaviour.discovery.version_header),
            Kind::Browser | Kind::Document => request,
        }
    }

    /// Gives up after `seconds`, if the fact under `key` is firm evidence that the client does.
    pub fn with_time_limit(&self, request: Request, key: Key, seconds: u32) -> Request {
        if seconds == 0 || !self.profile.grade(key).is_firm() {
            return request;
        }
        let own = Duration::from_secs(seconds.into());
        let shorter = own.min(request.options.time_limit.unwrap_or(Duration::MAX));
        request.with(|options| options.time_limit = Some(shorter))
    }

    pub async fn get(&self, kind: Kind, url: &Url) -> Fetched {
        self.wire.send(self.request(kind, Method::GET, url)).await
    }
}
