//! The traffic as HAR 1.2, with a page for each client.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::report::Report;
use crate::report::traffic::{Exchanged, Message};

pub fn render(reports: &[Report]) -> String {
    let mut pages: Vec<Value> = Vec::new();
    let mut entries = Vec::new();
    for report in reports {
        for exchange in &report.traffic {
            let page = format!("{} {}", exchange.client, report.base_url);
            if !pages.iter().rev().any(|known| known["id"] == page) {
                pages.push(json!({"id": page, "title": page, "startedDateTime": started(exchange), "pageTimings": {}}));
            }
            entries.extend(hops(exchange).iter().map(|hop| entry(&page, hop)));
        }
    }
    let creator = json!({"name": "mcp-smoke", "version": env!("CARGO_PKG_VERSION")});
    format!("{:#}\n", json!({"log": {"version": "1.2", "creator": creator, "pages": pages, "entries": entries}}))
}

/// The exchange as it went over the wire: one for each redirect that was followed, and one for the answer.
fn hops(exchange: &Exchanged) -> Vec<Exchanged> {
    let mut hops = Vec::new();
    let mut next = Exchanged { redirects: Vec::new(), ..exchange.clone() };
    let mut spent = Duration::ZERO;
    for redirect in &exchange.redirects {
        hops.push(Exchanged {
            status: Some(redirect.status),
            outcome: redirect.to_string(),
            received: redirect.answer.clone(),
            elapsed: redirect.elapsed.saturating_sub(spent),
            ..next.clone()
        });
        spent = redirect.elapsed;
        next.started = exchange.started + spent;
        next.elapsed = exchange.elapsed.saturating_sub(spent);
        next.url.clone_from(&redirect.to);
        next.method.clone_from(&redirect.next_method);
        next.sent.clone_from(&redirect.next_request);
    }
    hops.push(next);
    hops
}

fn started(exchange: &Exchanged) -> String {
    Timestamp::try_from(exchange.started).unwrap_or_default().strftime("%FT%T%.3fZ").to_string()
}

fn pairs<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Value {
    pairs.into_iter().map(|(name, value)| json!({"name": name.as_ref(), "value": value.as_ref()})).collect()
}

/// What a request and a response share. The wire does not record the HTTP version, or the sizes before decoding.
fn common(message: &Message) -> Value {
    json!({
        "httpVersion": "",
        "cookies": [],
        "headers": pairs(message.headers.iter().cloned()),
        "headersSize": -1,
        "bodySize": -1,
    })
}

fn request(exchange: &Exchanged) -> Value {
    let sent = &exchange.sent;
    let query = exchange.url.split_once('?').map_or("", |(_, query)| query);
    let mut request = common(sent);
    request["method"] = json!(exchange.method);
    request["url"] = json!(exchange.url);
    request["queryString"] = pairs(query.split('&').filter_map(|pair| pair.split_once('=')));
    if !sent.body.is_empty() {
        request["postData"] = json!({"mimeType": sent.header("content-type"), "text": sent.body});
    }
    request
}

fn response(exchange: &Exchanged) -> Value {
    let received = &exchange.received;
    let reason = exchange.status.and_then(|status| StatusCode::from_u16(status).ok()?.canonical_reason());
    let mut response = common(received);
    response["status"] = json!(exchange.status.unwrap_or(0));
    response["statusText"] = json!(reason.unwrap_or_default());
    response["redirectURL"] = json!(received.header("location"));
    response["content"] =
        json!({"size": received.size, "mimeType": received.header("content-type"), "text": received.body});
    response
}

fn entry(page: &str, exchange: &Exchanged) -> Value {
    let milliseconds = exchange.elapsed.as_secs_f64() * 1000.0;
    let note = if exchange.extra { "a control, a probe or tidying; " } else { "" };
    json!({
        "pageref": page,
        "startedDateTime": started(exchange),
        "time": milliseconds,
        "request": request(exchange),
        "response": response(exchange),
        "cache": {},
        "timings": {"send": 0, "wait": milliseconds, "receive": 0},
        "comment": format!("{note}{}", exchange.outcome),
    })
}
