//! Reads a server's address as a hosted client does, before it sends anything.

use std::net::IpAddr;

use url::Url;

use crate::model::quirk::{Quirk, Sighting};

/// `private` is the first of the `addresses` that is not public.
pub fn quirks(endpoint: &Url, addresses: &[IpAddr], private: Option<IpAddr>) -> Vec<Sighting> {
    let host = endpoint.host_str().unwrap_or_default();
    let mut sightings = Vec::new();
    if let Some(address) = private {
        sightings.push(Quirk::PrivateAddress.seen(format!("{host} is at the private address {address}")));
    }
    if !addresses.iter().any(IpAddr::is_ipv4) {
        sightings.push(Quirk::NoIpv4.seen(format!("{host} has only IPv6 addresses")));
    }
    if endpoint.scheme() == "http" {
        sightings.push(Quirk::PlainHttp.seen("the endpoint is plain HTTP, not HTTPS"));
    }
    if let Some(port) = endpoint.port() {
        sightings.push(Quirk::OtherPort.seen(format!("the endpoint is on port {port}, not 443")));
    }
    sightings
}
