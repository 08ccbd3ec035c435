//! Reads a widget of MCP Apps: the link to it, its page, the policy that it declares, and its domain.

pub mod domain;
pub mod loads;
pub mod policy;

use serde_json::Value;

use super::items;
use crate::base::json;
use crate::model::feature::Feature;
use crate::model::profile::behaviour::Apps;
use crate::model::record::{LoadKind, WidgetPage};

/// Every key by which some host finds a tool's widget.
pub const LINKS: [&str; 3] = ["ui.resourceUri", "ui/resourceUri", "openai/outputTemplate"];

/// The value of one of those keys in a tool's `_meta`.
pub fn link<'a>(meta: &'a Value, key: &str) -> Option<&'a str> {
    match key.split_once('.') {
        Some((outer, inner)) => json::text(&meta[outer][inner]),
        None => json::text(&meta[key]),
    }
}

/// The URI of the widget that this host would show.
pub fn linked<'a>(meta: &'a Value, host: &Apps) -> Option<&'a str> {
    host.links.iter().find_map(|key| link(meta, key))
}

/// The item in the result of `resources/read`, and its HTML; or why there is none.
pub fn content<'a>(result: &'a Value, uri: &str) -> Result<(&'a Value, String), String> {
    if let Some(flaw) = items::flaw(Feature::Resources, result) {
        return Err(flaw);
    }
    let contents = json::items(&result["contents"]);
    let item = contents.iter().find(|item| item["uri"] == uri).or(contents.first()).ok_or("`contents` is empty")?;
    let html = match item["text"].as_str() {
        Some(text) => text.to_owned(),
        None => String::from_utf8_lossy(&item["blob"].as_str().and_then(items::decoded).unwrap_or_default()).into(),
    };
    if html.trim().is_empty() { Err("its page is empty".to_owned()) } else { Ok((item, html)) }
}

pub fn read(item: &Value, html: &str, host: &Apps) -> WidgetPage {
    let loads = loads::read(html);
    WidgetPage {
        mime_type: item["mimeType"].as_str().unwrap_or_default().to_owned(),
        meta: item["_meta"].clone(),
        has_more_code: loads.iter().any(|load| load.kind == LoadKind::Script) || loads::may_fetch_code(html),
        loads,
        names_a_bridge: names_a_bridge(html, host),
    }
}

/// These names survive minification. They do not show that the code which uses them ever runs.
pub fn names_a_bridge(code: &str, host: &Apps) -> bool {
    code.contains("ui/initialize") || (host.openai && code.contains("openai"))
}

/// Whether the host shows a page of this type.
pub fn is_shown(mime_type: &str, host: &Apps) -> bool {
    host.mime_types.contains(&plain_type(mime_type))
}

/// A media type without what makes no difference: case, spaces, quotes and a charset.
pub fn plain_type(mime_type: &str) -> String {
    let plain = mime_type.to_ascii_lowercase().replace([' ', '"'], "");
    let parts: Vec<&str> = plain.split(';').filter(|part| !part.starts_with("charset=")).collect();
    parts.join(";")
}
