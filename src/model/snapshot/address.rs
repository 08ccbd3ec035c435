//! Takes the server's own address out of a catalogue, so that staging and production can be compared.

use url::{Host, Url, form_urlencoded};

use crate::base::json::{self, Canonical};

/// A valid URL, since a schema may have the address in its `$id`.
pub const ORIGIN: &str = "https://server.invalid";
const HOST: &str = "server.invalid";
const LOOPBACK_NAMES: [&str; 4] = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];

pub struct Address {
    /// Each way to write it, and what stands for that. For each stand-in, the endpoint's own way comes first.
    spellings: Vec<(String, String)>,
}

impl Address {
    /// A local process has none, and hides nothing.
    pub fn of(endpoint: &Url) -> Self {
        let mut spellings = Vec::new();
        let Some(host) = endpoint.host_str() else { return Self { spellings } };
        let is_loopback = match endpoint.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            _ => LOOPBACK_NAMES.contains(&host),
        };
        let aliases = if is_loopback { &LOOPBACK_NAMES[..] } else { &[] };
        let port = endpoint.port().map(|port| format!(":{port}")).unwrap_or_default();
        let encoded = |origin: &str| form_urlencoded::byte_serialize(origin.as_bytes()).collect::<String>();
        for name in [host].iter().chain(aliases) {
            for scheme in [endpoint.scheme(), "http", "https"] {
                let origin = format!("{scheme}://{name}{port}");
                spellings.push((encoded(&origin), encoded(ORIGIN)));
                spellings.push((origin, ORIGIN.to_owned()));
            }
            // A bare name may as well be that of the product.
            let start = if port.is_empty() { "://" } else { "" };
            spellings.push((format!("{start}{name}{port}"), format!("{start}{HOST}")));
        }
        Self { spellings }
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.spellings.iter().any(|(spelling, _)| text.contains(spelling))
    }

    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (spelling, stand_in) in &self.spellings {
            text = replace_whole(&text, spelling, stand_in);
        }
        text
    }

    pub fn hide_in(&self, definition: &Canonical) -> Canonical {
        if !self.is_in(definition.text()) {
            return definition.clone();
        }
        json::parse(self.hide(definition.text()).as_bytes()).map_or_else(|_| definition.clone(), Canonical::new)
    }

    /// A stored text as this server would write it.
    pub fn restore(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (spelling, stand_in) in &self.spellings {
            text = replace_whole(&text, stand_in, spelling);
        }
        text
    }
}

/// Leaves alone a longer name, and another port.
fn replace_whole(text: &str, from: &str, to: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(from) {
        let rest = &text[start + from.len()..];
        let after_a_mark = rest.strip_prefix(['.', ':', '-']).or(rest.strip_prefix("%3A")).unwrap_or(rest);
        if !after_a_mark.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            replaced.extend([&text[copied..start], to]);
            copied = start + from.len();
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Address {
        Address::of(&url.parse().unwrap())
    }

    #[test]
    fn every_way_to_write_the_address_is_hidden() {
        let local = at("http://127.0.0.1:8000/mcp");
        assert_eq!(
            local.hide("http://localhost:8000/a, ui://127.0.0.1:8000. ?u=http%3A%2F%2F127.0.0.1%3A8000%2Fa"),
            "https://server.invalid/a, ui://server.invalid. ?u=https%3A%2F%2Fserver.invalid%2Fa"
        );
        assert_eq!(local.restore("https://server.invalid/a.js"), "http://127.0.0.1:8000/a.js");
        assert_eq!(at("https://mcp.example.com/").hide("See https://mcp.example.com."), "See https://server.invalid.");
    }

    #[test]
    fn another_address_stays() {
        let text = "http://127.0.0.1:80001 https://a.test.evil https://a.test:8443 https://a.tests a.test";
        assert_eq!(at("http://127.0.0.1:8000/").hide(text), text);
        assert_eq!(at("https://a.test/").hide(text), text);
    }
}
