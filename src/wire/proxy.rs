//! Forward proxies, as `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` name them.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

/// A proxy, or why its variable cannot be used. That matters only to a request that would use it.
type Proxy = Result<Url, String>;

#[derive(Clone, Debug, Default)]
pub struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    /// Knows which hosts go through a proxy. `None` if none does.
    matcher: Option<Arc<Matcher>>,
}

impl Proxies {
    /// `except` is the value of `NO_PROXY`.
    pub fn new(http: Option<Proxy>, https: Option<Proxy>, except: &str) -> Self {
        // The matcher's own `*` covers names but not addresses.
        if except.split(',').any(|host| host.trim() == "*") {
            return Self::default();
        }
        // It is asked only whether, not where, so any proxy will do.
        let matcher = Matcher::builder().all("http://proxy.invalid").no(except).build();
        Self { http, https, matcher: Some(Arc::new(matcher)) }
    }

    pub fn is_empty(&self) -> bool {
        self.http.is_none() && self.https.is_none()
    }

    /// The proxy that a request to `url` goes through, if any.
    pub fn for_url(&self, url: &Url) -> Option<Url> {
        self.chosen(url)?.clone().ok()
    }

    /// Refuses a URL whose proxy cannot be used: going around it is not what the user asked for.
    pub fn check(&self, url: &Url) -> Result<(), String> {
        match self.chosen(url) {
            Some(Err(problem)) => Err(problem.clone()),
            _ => Ok(()),
        }
    }

    fn chosen(&self, url: &Url) -> Option<&Proxy> {
        let proxy = if url.scheme() == "https" { self.https.as_ref()? } else { self.http.as_ref()? };
        let matcher = self.matcher.as_ref()?;
        let origin = url.origin().ascii_serialization().parse().ok()?;
        if matcher.intercept(&origin).is_some() { Some(proxy) } else { None }
    }
}
