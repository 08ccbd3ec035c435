//! Requests as one client dresses them.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use url::Url;

use crate::model::exchange::{Fetched, Kind, Request};
use crate::model::profile::Profile;
use crate::wire::Wire;

/// The sign-in pages are fetched by the user's browser, whatever the client.
pub const BROWSER_AGENT: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36 mcp-smoke";

#[derive(Clone)]
pub struct Agent {
    pub wire: Arc<Wire>,
    pub profile: Arc<Profile>,
    /// A shorter wait than `--timeout`, for requests that only gather evidence.
    pub patience: Option<Duration>,
    /// Whether a request is sent again after a time-out, as a probe's is.
    pub persistent: bool,
}

pub fn user_agent(profile: &Profile, kind: Kind) -> &str {
    let http = &profile.does.http;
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
        Self { wire: wire.clone(), profile: profile.clone(), patience: None, persistent: false }
    }

    pub fn request(&self, kind: Kind, method: Method, url: &Url) -> Request {
        let does = &self.profile.does;
        let mut request =
            Request::new(&self.profile.name, kind, method, url).header("user-agent", user_agent(&self.profile, kind));
        request.manner.patience = self.patience;
        request.manner.persistent = self.persistent;
        if kind == Kind::Browser {
            return request
                .header("accept", "text/html,application/xhtml+xml,*/*;q=0.8")
                .with(|manner| manner.manual_redirects = true);
        }
        request = does.http.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        request = request.header("accept-encoding", &does.http.accept_encoding);
        match kind {
            Kind::Mcp => request.header("accept", &does.http.accept),
            Kind::OAuth => self
                .limited(request, "limits.oauth_seconds", does.limits.oauth_seconds)
                .header("accept", "application/json"),
            Kind::ResourceMetadata | Kind::IssuerMetadata => self
                .limited(request, "limits.oauth_seconds", does.limits.oauth_seconds)
                .header("accept", "application/json")
                .header("mcp-protocol-version", &does.discovery.version_header),
            Kind::Browser | Kind::Document => request,
        }
    }

    /// Gives up after `seconds`, if the fact under `key` is firm evidence that the client does.
    pub fn limited(&self, request: Request, key: &str, seconds: u32) -> Request {
        let known = Some(u64::from(seconds)).filter(|seconds| *seconds > 0 && self.profile.grade(key).is_firm());
        request.with(|manner| manner.patience = known.map(Duration::from_secs).into_iter().chain(manner.patience).min())
    }

    pub async fn get(&self, kind: Kind, url: &Url) -> Fetched {
        self.wire.send(self.request(kind, Method::GET, url)).await
    }
}
