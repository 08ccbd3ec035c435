//! Forward proxies, as `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` name them.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    matcher: Option<Arc<Matcher>>,
}

impl Proxies {
    pub fn new(http: Option<Url>, https: Option<Url>, except: &str) -> Self {
        let matcher = Matcher::builder()
            .http(http.as_ref().map_or("", Url::as_str))
            .https(https.as_ref().map_or("", Url::as_str))
            .no(except)
            .build();
        // The matcher's own `*` covers names but not addresses.
        let matcher = (except.trim() != "*").then(|| Arc::new(matcher));
        Self { http, https, matcher }
    }

    pub fn for_url(&self, url: &Url) -> Option<Url> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http }.as_ref()?;
        self.matcher.as_ref()?.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
        Some(proxy.clone())
    }
}
