//! Name resolution, and the guard that keeps a public target from steering the tester inward.
//!
//! A name is resolved once, and connections use that answer: what was vetted is what is dialled.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::base::lock;

/// Where names come from.
#[derive(Clone, Debug, Default)]
pub enum Names {
    #[default]
    System,
    /// For the demo: names seem to have these addresses, and every connection goes to loopback.
    Staged(HashMap<String, Vec<IpAddr>>),
}

type Answer = Arc<OnceCell<Vec<IpAddr>>>;

/// Resolves each name once, for the guard and for the HTTP client alike.
#[derive(Clone, Debug)]
pub struct Resolver {
    names: Arc<Names>,
    answers: Arc<Mutex<HashMap<String, Answer>>>,
}

impl Resolver {
    pub fn new(names: Names) -> Self {
        Self { names: Arc::new(names), answers: Arc::default() }
    }

    /// The addresses of a URL's host; `None` if it does not resolve.
    pub async fn addresses(&self, url: &Url) -> Option<Vec<IpAddr>> {
        match url.host()? {
            Host::Ipv4(address) => Some(vec![address.into()]),
            Host::Ipv6(address) => Some(vec![address.into()]),
            Host::Domain(name) => self.lookup(name).await,
        }
    }

    async fn lookup(&self, name: &str) -> Option<Vec<IpAddr>> {
        let answer = lock(&self.answers).entry(name.to_owned()).or_default().clone();
        // A failure is not kept, so that `--wait` sees a name appear.
        let found = answer.get_or_try_init(|| async { self.lookup_uncached(name).await.ok_or(()) }).await;
        found.ok().cloned()
    }

    async fn lookup_uncached(&self, name: &str) -> Option<Vec<IpAddr>> {
        let addresses: Vec<IpAddr> = match &*self.names {
            Names::Staged(table) => table.get(name)?.clone(),
            Names::System => tokio::net::lookup_host((name, 0)).await.ok()?.map(|socket| socket.ip()).collect(),
        };
        if addresses.is_empty() { None } else { Some(addresses) }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let mut addresses = resolver.lookup(name.as_str()).await.ok_or("the name does not resolve")?;
            if matches!(*resolver.names, Names::Staged(_)) {
                addresses = vec![Ipv4Addr::LOCALHOST.into()];
            }
            Ok(Box::new(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs)
        })
    }
}

/// Whether an address is on the open internet, and not private, local or reserved.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [a, b, c, _] = v4.octets();
            let shared = a == 100 && (64..128).contains(&b);
            let reserved = a == 0 || a >= 224 || (a, b, c) == (192, 0, 0) || (a == 198 && b & 0xfe == 18);
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || shared || reserved)
        }
        IpAddr::V6(v6) => {
            let inner = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
            match v6.segments() {
                // NAT64 and 6to4 carry an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
                [first, ..] => first & 0xe000 == 0x2000,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inward_ranges_are_not_public() {
        let inward = "10.1.2.3 127.0.0.1 169.254.1.1 172.31.0.1 192.168.0.1 100.64.0.1 0.0.0.0 \
            255.255.255.255 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in inward.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.7", "100.128.0.1", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
