//! A widget's domain, where the host wants a digest of the server's URL in it.

use sha2::{Digest, Sha256};
use url::Url;

pub fn hashed(url: &str, sandbox: &str) -> String {
    let digits: String = Sha256::digest(url)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{digits}.{sandbox}")
}

/// Whether it is the digest of the endpoint. A URL without a path may have been typed with a slash or without.
pub fn is_right(domain: &str, endpoint: &Url, sandbox: &str) -> bool {
    let bare = endpoint.path() == "/" && domain == hashed(endpoint.as_str().trim_end_matches('/'), sandbox);
    bare || domain == hashed(endpoint.as_str(), sandbox)
}

/// Whether it is a digest of some URL.
pub fn is_well_formed(domain: &str, sandbox: &str) -> bool {
    let digits = domain.strip_suffix(sandbox).and_then(|start| start.strip_suffix('.')).unwrap_or_default();
    digits.len() == 32 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The URL near the endpoint's whose digest it is, and how that differs.
pub fn near_miss(domain: &str, endpoint: &Url, sandbox: &str) -> Option<(String, &'static str)> {
    let whole = endpoint.as_str();
    let origin = endpoint.origin().ascii_serialization();
    let rest = &endpoint[url::Position::BeforeHost..];
    let other_scheme = if endpoint.scheme() == "https" { "http" } else { "https" };
    let misses = [
        (format!("{whole}/"), "with a slash at its end"),
        (whole.trim_end_matches('/').to_owned(), "without the slash at its end"),
        (endpoint[..url::Position::AfterPath].to_owned(), "without its query"),
        (format!("{origin}/"), "without its path"),
        (format!("{origin}/mcp"), "with another path"),
        (format!("{origin}/sse"), "with another path"),
        (origin, "without its path"),
        (format!("{other_scheme}://{rest}"), "with another scheme"),
        (rest.to_owned(), "without its scheme"),
        (format!("{whole}\n"), "with a line break at its end, as `echo` adds"),
    ];
    misses.into_iter().find(|(url, _)| hashed(url, sandbox) == domain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vendors_example_is_right_and_a_near_miss_is_named() {
        let (domain, sandbox) = ("c3d80a4ed901ee05b21755a88273b4a4.claudemcpcontent.com", "claudemcpcontent.com");
        assert!(
            is_right(domain, &"https://example.com/mcp".parse().unwrap(), sandbox) && is_well_formed(domain, sandbox)
        );
        let miss = near_miss(domain, &"http://example.com/mcp".parse().unwrap(), sandbox);
        assert_eq!(miss, Some(("https://example.com/mcp".to_owned(), "with another scheme")));
    }
}
