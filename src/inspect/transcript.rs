//! Reads the messages in the start of an answer that the record keeps, for rules about more than the result.

use serde_json::Value;

use super::events::{self, Event};
use crate::base::json;
use crate::base::text::short_digest;
use crate::model::exchange::Exchange;
use crate::model::mcp::TOOL_LIST;
use crate::model::record::ListPage;
use crate::model::reply::Reply;

/// More messages than this on one stream tell nothing new.
const MAX_MESSAGES: usize = 64;

fn whole_events(exchange: &Exchange) -> impl Iterator<Item = Event> {
    // The record's own limit bounds their number.
    events::read(&exchange.text(), usize::MAX).into_iter().filter(|event| event.is_closed)
}

/// The JSON-RPC messages of a body or of an event stream, in order.
pub fn messages(exchange: &Exchange) -> Vec<Value> {
    if !exchange.is_event_stream() {
        return json::object(exchange.body()).into_iter().collect();
    }
    whole_events(exchange)
        .filter_map(|event| json::object(event.data.join("\n").as_bytes()))
        .take(MAX_MESSAGES)
        .collect()
}

/// The server's own requests and notifications on an event stream.
pub fn aside(exchange: &Exchange) -> Vec<Value> {
    if !exchange.is_event_stream() {
        return Vec::new();
    }
    messages(exchange).into_iter().filter(|message| message["method"].is_string()).collect()
}

/// The response with its envelope, or null.
pub fn response(exchange: &Exchange) -> Value {
    messages(exchange).into_iter().find(|message| message.get("method").is_none()).unwrap_or_default()
}

/// The message that was sent, or null.
pub fn request(exchange: &Exchange) -> Value {
    json::object(&exchange.request.body).unwrap_or_default()
}

/// Whether the server expects an answer to its message.
pub fn is_request(message: &Value) -> bool {
    message.get("id").is_some() && message["method"].as_str().is_some_and(|name| !name.starts_with("notifications/"))
}

pub fn event_ids(exchange: &Exchange) -> Vec<String> {
    if !exchange.is_event_stream() {
        return Vec::new();
    }
    whole_events(exchange).map(|event| event.ids.join("\n")).filter(|id| !id.is_empty()).collect()
}

/// The first items of the list under `key` in a result.
pub fn first_items(reply: &Reply, key: &str) -> Vec<Value> {
    const ENOUGH: usize = 20;
    // The items of a list that the clients read are kept apart from the result, as text.
    if let Some(items) = reply.listed(ENOUGH) {
        return items.into_iter().filter_map(|item| json::object(item.as_bytes())).collect();
    }
    let Some(result) = reply.result() else { return Vec::new() };
    json::items(&result[key]).iter().take(ENOUGH).cloned().collect()
}

/// What is worth keeping of a page of the list under `key`.
pub fn list_page(reply: &Reply, key: &str) -> ListPage {
    let field = |name: &str| Some(reply.result()?[name].as_str()?.to_owned());
    ListPage {
        exchange: reply.exchange.clone(),
        cache_scope: field("cacheScope"),
        names: digest_of_names(reply, key),
        next_cursor: field("nextCursor"),
    }
}

fn digest_of_names(reply: &Reply, key: &str) -> Option<String> {
    let digest = |item: &Value| short_digest(item["name"].as_str().unwrap_or_default());
    let mut names: Vec<String> = match reply.listed(TOOL_LIST.max_items) {
        Some(items) => items.iter().map(|item| digest(&json::object(item.as_bytes()).unwrap_or_default())).collect(),
        None => reply.result()?[key].as_array()?.iter().map(digest).collect(),
    };
    names.sort_unstable();
    Some(short_digest(&names.concat()))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::model::exchange::{Headers, Kind, Request, Response};

    #[test]
    fn only_whole_events_count_whatever_ends_their_lines() {
        let stream = "id: 1\ndata: \n\ndata: {\"method\":\ndata: \"a\"}\n\nid:2\ndata:{\"id\":7}\n\nid: 3\ndata: {}\n";
        for ending in ["\n", "\r", "\r\n"] {
            let mut response = Response::new(200, Headers::default());
            response.headers.set("content-type", "text/event-stream");
            response.keep(stream.replace('\n', ending).as_bytes());
            let request = Request::new("", Kind::Mcp, http::Method::POST, &"https://h.test".parse().unwrap());
            let exchange = Exchange { response: Some(response), ..Exchange::begin(request, SystemTime::UNIX_EPOCH) };
            assert_eq!(event_ids(&exchange), ["1", "2"]);
            assert_eq!(aside(&exchange), [serde_json::json!({"method": "a"})]);
            assert_eq!((messages(&exchange).len(), &super::response(&exchange)["id"]), (2, &7.into()));
        }
    }
}
