//! Signs that something in front of the server answered, or changed the exchange.

use crate::text::excerpt;
use crate::wire::{Exchange, Kind};

const PROXIES: [&str; 16] = [
    "nginx",
    "openresty",
    "cloudflare",
    "cloudfront",
    "awselb",
    "envoy",
    "haproxy",
    "varnish",
    "akamai",
    "fastly",
    "caddy",
    "traefik",
    "kong",
    "azure",
    "google frontend",
    "apache",
];

fn header<'a>(exchange: &'a Exchange, names: &[&str], test: impl Fn(&str) -> bool) -> Option<String> {
    let found: Option<(&'a str, &'a str)> =
        exchange.headers().find(|(name, value)| names.contains(name) && test(&value.to_ascii_lowercase()));
    found.map(|(name, value)| format!("{name}: {}", excerpt(value)))
}

/// The header by which a bot check marks its own answer.
pub fn bot_check(exchange: &Exchange) -> Option<String> {
    header(exchange, &["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"], |_| true)
}

/// The header by which a cache says that it answered.
pub fn cache_hit(exchange: &Exchange) -> Option<String> {
    header(
        exchange,
        &["x-cache", "x-cache-status", "cf-cache-status", "x-vercel-cache", "x-proxy-cache", "cache-status"],
        |value| value.contains("hit") || value.contains("stale"),
    )
    .or_else(|| header(exchange, &["age"], |age| age != "0"))
}

/// The header that shows a cache in the path.
pub fn cache_in_path(exchange: &Exchange) -> Option<String> {
    header(
        exchange,
        &[
            "x-cache",
            "x-cache-status",
            "cf-cache-status",
            "x-vercel-cache",
            "x-proxy-cache",
            "cache-status",
            "age",
            "x-varnish",
            "x-served-by",
        ],
        |_| true,
    )
}

/// Whether a proxy wrote this answer itself: it is no JSON, and it is signed by one.
/// A CDN's header alone proves nothing, since it is on the server's answers too.
pub fn proxy_page(exchange: &Exchange) -> bool {
    let body = crate::markup::parse(&exchange.text()).text().to_ascii_lowercase();
    let gateway = matches!(exchange.status(), Some(502..=504 | 520..=530));
    let signed_in_header =
        header(exchange, &["server", "via"], |value| PROXIES.iter().any(|name| value.contains(name))).is_some();
    // A sign-in page may well name its host's cloud, and a 500 is nearly always the application's.
    let signed_in_body = (gateway || (exchange.request.kind != Kind::Browser && !exchange.status_in(&[500])))
        && PROXIES.iter().any(|name| body.contains(name));
    !exchange.succeeded() && exchange.json().is_null() && (signed_in_body || (gateway && signed_in_header))
}

/// Whether an answer says that the request's session is missing or unknown.
pub fn lost_session(exchange: &Exchange) -> bool {
    let unknown_method = exchange.rpc_error().is_some_and(|error| error["code"] == crate::mcp::METHOD_NOT_FOUND);
    let by_status = exchange.status_in(&[404])
        && exchange.request.headers.get(crate::mcp::SESSION_HEADER).is_some()
        && !unknown_method;
    let text = exchange.text().to_ascii_lowercase();
    by_status || (exchange.status_in(&[400, 404]) && (text.contains("session") || text.contains("not initialized")))
}

/// Whether two answers are the same refusal.
pub fn alike(a: &Exchange, b: &Exchange) -> bool {
    let words = |exchange: &Exchange| {
        (exchange.header("www-authenticate").map(str::to_owned), crate::describe::outcome(exchange))
    };
    a.status().is_some() && words(a) == words(b)
}
