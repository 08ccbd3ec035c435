//! Picks the secrets out of exchanges as they pass, so that they can be redacted wherever they turn up later.

use url::{Url, form_urlencoded};

use crate::base::secrets::{Secrets, credentials_in, is_named_secret, names_a_secret};
use crate::model::exchange::{Exchange, Headers, Kind};

/// How the names of request headers begin that hold no secret.
const PLAIN_HEADERS: [&str; 13] = [
    "host",
    "user-agent",
    "origin",
    "accept",
    "content-",
    "connection",
    "cache-",
    "sec-",
    "mcp-protocol",
    "mcp-method",
    "mcp-name",
    "x-forwarded-host",
    "x-forwarded-proto",
];
/// These differ in every request, and would use up the memory for secrets.
const TRACING_HEADERS: [&str; 5] = ["trace", "-ray", "request-id", "baggage", "mcp-param"];

/// Learns the cookies, the session id and the codes in the headers of an answer from `url`.
pub fn learn_headers(secrets: &Secrets, url: &Url, headers: &Headers) {
    for cookie in headers.all("set-cookie") {
        secrets.learn_cookie(cookie.split(';').next().unwrap_or_default());
    }
    for session in headers.all("mcp-session-id") {
        secrets.learn(session);
    }
    // Only the query matters, so the delay and the `url=` before it may pass for a path.
    let refresh = headers.get("refresh").map(|content| content.trim_end_matches(['\'', '"']));
    for target in [headers.get("location"), refresh].into_iter().flatten() {
        if let Ok(target) = url.join(target) {
            secrets.learn_redirect(&target);
        }
    }
}

/// Learns from an exchange that others made. A header that is not known to be plain is taken for a secret.
pub fn learn_exchange(secrets: &Secrets, exchange: &Exchange) {
    let request = &exchange.request;
    for (name, value) in request.headers.iter() {
        learn_request_header(secrets, name, value);
    }
    for part in credentials_in(&request.url) {
        secrets.learn(&part);
    }
    if let Some(response) = &exchange.response {
        learn_headers(secrets, &request.url, &response.headers);
    }
    if request.kind == Kind::OAuth {
        for (name, value) in form_urlencoded::parse(&request.body) {
            if is_named_secret(&name) || name.contains("assertion") {
                secrets.learn(&value);
            }
        }
        secrets.learn_fields(&String::from_utf8_lossy(&request.body));
        secrets.learn_fields(&exchange.text());
    }
}

fn learn_request_header(secrets: &Secrets, name: &str, value: &str) {
    if name == "cookie" {
        for pair in value.split(';') {
            secrets.learn_cookie(pair);
        }
        return;
    }
    let is_plain = PLAIN_HEADERS.iter().any(|plain| name.starts_with(plain));
    if is_plain || TRACING_HEADERS.iter().any(|word| name.contains(word)) {
        return;
    }
    // A scheme such as `Bearer` comes first.
    let last_word = value.rsplit(' ').next().unwrap_or_default();
    if names_a_secret(name) {
        secrets.learn(last_word);
    } else {
        secrets.learn_doubtful(last_word);
    }
}
