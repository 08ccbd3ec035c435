//! Turns the HTTP library's errors into causes, by their types.

use std::error::Error;
use std::io;

use url::Url;

use super::Wire;
use crate::model::exchange::WireError;

/// The error and its causes. An `io::Error` hides the error that it wraps from `source`.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(inner) => Some(inner),
        None => error.source(),
    })
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl Wire {
    pub(super) fn classify(&self, error: &reqwest::Error, url: &Url) -> WireError {
        if error.is_builder() {
            return WireError::Unsendable(root_cause(error));
        }
        self.classify_cause(error, error.is_connect(), url)
    }

    pub(super) fn classify_cause(&self, error: &(dyn Error + 'static), while_connecting: bool, url: &Url) -> WireError {
        let host = url.host_str().unwrap_or_default();
        let root = root_cause(error);
        if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            if matches!(tls, rustls::Error::InvalidMessage(_)) {
                return WireError::NoTls(host.to_owned());
            }
            return WireError::Tls(self.tls.describe(host, tls));
        }
        if !while_connecting {
            return WireError::Broken(root);
        }
        if self.settings.proxies.for_url(url).is_some() {
            return WireError::ForwardProxy(root);
        }
        let innermost_io = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
        let why = match innermost_io.map(io::Error::kind) {
            Some(io::ErrorKind::ConnectionRefused) => "connection refused, nothing listens there",
            Some(io::ErrorKind::UnexpectedEof) => {
                return WireError::Tls(format!("{host} closed the connection during the TLS handshake"));
            }
            _ => &root,
        };
        WireError::Connect(format!("{host}:{}: {why}", url.port_or_known_default().unwrap_or_default()))
    }
}
