//! What a redirect does to a request.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use url::Url;

use crate::model::exchange::{Headers, Hop, Kind, Request, WireError};

/// Points `request` at `to` as clients do, except that no secret leaves its origin or TLS.
pub fn follow(request: &mut Request, status: u16, to: Url) -> Result<Hop, WireError> {
    if request.url.scheme() == "https" && to.scheme() != "https" {
        return Err(WireError::Redirect(format!("({status}) leaves TLS for {to}")));
    }
    let leaves_origin = to.origin() != request.url.origin();
    let dropped_method = request.method == Method::POST && matches!(status, 301..=303);
    let is_a_form = request.headers.get("content-type").is_some_and(|kind| kind.contains("form"));
    if leaves_origin && request.kind == Kind::OAuth && is_a_form && !dropped_method {
        return Err(WireError::Redirect(format!("({status}) would carry credentials to another origin, {to}")));
    }
    let dropped_token = leaves_origin && request.has_credential();
    let hop = Hop { status, headers: Headers::default(), elapsed: Duration::ZERO, to, dropped_method, dropped_token };
    hop.apply(request);
    Ok(hop)
}

impl Hop {
    /// Turns the request that drew this redirect into the one that follows it.
    pub fn apply(&self, request: &mut Request) {
        if self.dropped_method {
            request.method = Method::GET;
            request.body = Bytes::new();
            request.headers.remove("content-type");
        }
        if self.to.origin() != request.url.origin() {
            request.headers.remove("authorization");
            request.headers.remove("cookie");
        }
        request.url = self.to.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(kind: Kind) -> Request {
        Request::new("test", kind, Method::POST, &"https://a.test/x".parse().unwrap())
            .bearer(Some("t"))
            .form(&[("code", "c")])
    }

    #[test]
    fn a_token_stays_on_its_origin() {
        let mut request = post(Kind::Mcp);
        assert!(!follow(&mut request, 307, "https://a.test/y".parse().unwrap()).unwrap().dropped_token);
        assert!(follow(&mut request, 307, "https://a.test:8443/y".parse().unwrap()).unwrap().dropped_token);
        assert_eq!((request.headers.get("authorization"), &request.method), (None, &Method::POST));
    }

    #[test]
    fn a_code_is_never_reposted_elsewhere_and_tls_is_never_left() {
        assert!(follow(&mut post(Kind::OAuth), 308, "https://b.test/x".parse().unwrap()).is_err());
        assert!(follow(&mut post(Kind::Mcp), 307, "http://a.test/x".parse().unwrap()).is_err());
    }
}
