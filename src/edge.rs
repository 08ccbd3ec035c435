//! Signs that something in front of the server answered, or changed the exchange.

use crate::text::excerpt;
use crate::wire::{Exchange, Kind};

const PROXIES: [&str; 18] = [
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
    "azure-application-gateway",
    "azure front door",
    "google frontend",
    "apache",
    "incapsula",
];
/// These put their name in `Server` only on answers that they write themselves.
const SIGN_ONLY_THEIR_OWN: [&str; 4] = ["awselb", "cloudfront", "akamaighost", "azure-application-gateway"];
const BLOCKING: [&str; 6] = ["blocked", "access denied", "firewall", "was rejected", "incident id", "security policy"];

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
    let body = words(exchange).replace("apache tomcat", "");
    let gateway = matches!(exchange.status(), Some(502..=504 | 520..=530));
    let signed_by = |names: &[&str], headers: &[&str]| {
        header(exchange, headers, |value| names.iter().any(|name| value.contains(name))).is_some()
    };
    // A sign-in page may well name its host's cloud, and a 500 is nearly always the application's.
    let signed_in_body = (gateway || (exchange.request.kind != Kind::Browser && !exchange.status_in(&[500])))
        && (PROXIES.iter().any(|name| body.contains(name)) || body.starts_with("error code: 10"));
    let signed = signed_in_body
        || signed_by(&SIGN_ONLY_THEIR_OWN, &["server"])
        || (gateway && signed_by(&PROXIES, &["server", "via"]));
    // Amazon's API Gateway writes its own errors as JSON.
    let by_api_gateway = exchange.header("x-amzn-errortype").is_some() && exchange.json()["error"].is_null();
    exchange.status() >= Some(300) && (by_api_gateway || (exchange.json().is_null() && signed))
}

/// What a person would read in an answer, in lower case.
fn words(exchange: &Exchange) -> String {
    crate::markup::text(&crate::markup::parse(&exchange.text())).to_ascii_lowercase()
}

/// Whether a page reads like a firewall's, whoever sent it.
pub fn speaks_of_blocking(exchange: &Exchange) -> bool {
    let words = words(exchange);
    BLOCKING.iter().any(|phrase| words.contains(phrase))
}

/// Whether an answer refuses the request's Host header, as frameworks do against DNS rebinding.
pub fn refuses_the_host(exchange: &Exchange) -> bool {
    const PHRASES: [&str; 4] = ["blocked host", "invalid hostname", "disallowedhost", "allowed_hosts"];
    let words = words(exchange);
    let in_brief = words.len() < 300
        && !words.contains("firewall")
        && words.split(|c: char| !c.is_alphanumeric()).any(|word| word == "host");
    let says_so = in_brief || PHRASES.iter().any(|phrase| words.contains(phrase));
    exchange.status_in(&[421]) || (exchange.status_in(&[400, 403]) && exchange.request.kind == Kind::Mcp && says_so)
}

/// Whether an answer says that the request's session is missing or unknown.
pub fn lost_session(exchange: &Exchange) -> bool {
    const GONE: [&str; 5] = ["not found", "unknown", "invalid", "no valid", "expired"];
    let unknown_method = exchange.rpc_error().is_some_and(|error| error["code"] == crate::mcp::METHOD_NOT_FOUND);
    let has_id = exchange.request.headers.get(crate::mcp::SESSION_HEADER).is_some();
    let text = exchange.text().to_ascii_lowercase();
    // Under any other status the words must be plain, and not a tool's about some session of its own.
    let says_so = || {
        (exchange.status_in(&[401, 500]) || exchange.rpc_error().is_some())
            && text.len() < 300
            && text.contains("session")
            && !text.contains("token")
            && GONE.iter().any(|words| text.contains(words))
            && !(exchange.succeeded() && exchange.request.rpc_method().as_deref() == Some("tools/call"))
    };
    match exchange.status() {
        Some(404) if has_id && !unknown_method => true,
        Some(400 | 404) => text.contains("session") || text.contains("not initialized"),
        _ => has_id && says_so(),
    }
}

/// Whether two answers are the same refusal.
pub fn alike(a: &Exchange, b: &Exchange) -> bool {
    let words = |exchange: &Exchange| {
        (exchange.header("www-authenticate").map(str::to_owned), crate::describe::outcome(exchange))
    };
    a.status().is_some() && words(a) == words(b)
}
