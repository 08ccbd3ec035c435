//! Reads the server cards that some sites publish beside their endpoint.

use serde_json::Value;
use url::Url;

use crate::base::json;

pub const PATHS: [&str; 2] = ["/.well-known/mcp/server-card.json", "/.well-known/mcp.json"];

/// The endpoints that a server card names.
pub fn endpoints(card: &Value, base: &Url) -> Vec<Url> {
    let servers = card["mcpServers"].as_object().into_iter().flat_map(|servers| servers.values());
    let lists =
        ["transports", "remotes", "endpoints", "servers"].into_iter().flat_map(|field| json::items(&card[field]));
    let entries = [&card["transport"]].into_iter().chain(lists).chain(servers);
    let mut named: Vec<&str> = entries
        .flat_map(|entry| [&entry["endpoint"], &entry["url"], &entry["transport"]["url"]])
        .chain([&card["endpoint"]])
        .filter_map(json::text)
        .collect();
    // At the top, `url` may be a home page, so it counts only when nothing else is named.
    if named.is_empty()
        && let Some(url) = json::text(&card["url"])
    {
        named.push(url);
    }
    named.into_iter().filter_map(|endpoint| base.join(endpoint).ok()).collect()
}
