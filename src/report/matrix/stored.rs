//! A result line as it is stored: ours, or an older shell gate's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::base::{json, text};
use crate::model::profile::ANY;
use crate::report::results::{ScopeCount, Target};
use crate::report::{FORMAT, Mark, Source};

pub const NEWER: &str = "its format needs a newer mcp-smoke";

#[derive(Deserialize)]
pub struct Line<'a> {
    pub format: Option<u32>,
    #[serde(borrow)]
    pub kind: Option<Cow<'a, str>>,
    pub run_id: Option<String>,
    pub timestamp: Value,
    #[serde(borrow)]
    pub base_url: Cow<'a, str>,
    pub target: Option<Target>,
    pub deploy_id: Option<String>,
    #[serde(borrow)]
    pub client: Cow<'a, str>,
    #[serde(default)]
    pub client_runtime_version: Value,
    #[serde(default)]
    pub source: Source,
    #[serde(borrow)]
    pub dimension: Cow<'a, str>,
    #[serde(borrow)]
    pub outcome: Cow<'a, str>,
    pub failure_attribution: Option<String>,
    pub stage: Option<String>,
    /// Only a change of the catalogue has one.
    pub class: Option<IgnoredAny>,
    #[serde(default)]
    pub server: About,
    #[serde(default, borrow)]
    pub clients: Vec<Client<'a>>,
    #[serde(default, borrow)]
    pub stages: BTreeMap<&'a str, Mark>,
    #[serde(default)]
    pub scopes: Vec<ScopeCount>,
    #[serde(default)]
    pub skipped: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
pub struct About {
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Deserialize)]
pub struct Client<'a> {
    pub client: String,
    #[serde(default)]
    pub title: String,
    pub client_runtime_version: Option<String>,
    #[serde(default)]
    pub source: Source,
    pub outcome: Mark,
    pub stopped_at: Option<&'a str>,
    pub protocol_version: Option<&'a str>,
    pub tool_count: Option<usize>,
    pub call_count: Option<usize>,
    pub catalogue_digest: Option<&'a str>,
    #[serde(default, borrow)]
    pub untested: Vec<&'a str>,
    #[serde(default, borrow)]
    pub stages: BTreeMap<&'a str, Mark>,
}

impl<'a> Line<'a> {
    /// A time without an offset is taken as UTC.
    pub fn time(&self) -> Option<Timestamp> {
        let Some(text) = self.timestamp.as_str().map(str::trim) else {
            return Timestamp::from_second(self.timestamp.as_f64()? as i64).ok();
        };
        if let Ok(time) = text.parse() {
            return Some(time);
        }
        if let Ok(civil) = text.parse()
            && let Ok(time) = TimeZone::UTC.to_timestamp(civil)
        {
            return Some(time);
        }
        Timestamp::from_second(text.parse().ok()?).ok()
    }

    /// Its outcome, in any of the usual spellings.
    pub fn mark(&self) -> Option<Mark> {
        match self.outcome.trim().to_ascii_lowercase().as_str() {
            "pass" | "passed" | "ok" | "success" => Some(Mark::Pass),
            "warn" | "warning" => Some(Mark::Warn),
            "fail" | "failed" | "failure" | "error" => Some(Mark::Fail),
            "incomplete" => Some(Mark::Incomplete),
            "skip" | "skipped" => Some(Mark::Skip),
            _ => None,
        }
    }

    /// The client's version, which an older gate may give as a number.
    pub fn runtime_version(&self) -> Option<Arc<str>> {
        match &self.client_runtime_version {
            Value::String(text) => clean_if_any(text),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        }
    }

    /// The server's own checks as one more client, if any of them ran.
    pub fn server_as_client(&self) -> Option<Client<'a>> {
        let worst = self.stages.values().copied().max()?;
        if worst == Mark::Skip {
            return None;
        }
        Some(Client {
            client: ANY.to_owned(),
            title: String::new(),
            client_runtime_version: None,
            source: self.clients.first().map(|client| client.source).unwrap_or_default(),
            outcome: worst,
            stopped_at: None,
            protocol_version: None,
            tool_count: None,
            call_count: None,
            catalogue_digest: None,
            untested: Vec::new(),
            stages: self.stages.clone(),
        })
    }
}

impl Client<'_> {
    /// A stage that was not exercised has not passed, whatever was seen on the way.
    pub fn mark(&self, stage: &str) -> Mark {
        let mark = self.stages.get(stage).copied().unwrap_or(Mark::Skip);
        let called_nothing = stage == "calls" && self.call_count == Some(0);
        if mark <= Mark::Warn && (called_nothing || self.untested.contains(&stage)) { Mark::Skip } else { mark }
    }
}

/// A line's text, short and safe to print.
pub fn clean(text: &str) -> String {
    text::printable(&text::clip(text.trim(), 200))
}

/// The same, to be shared between rows.
pub fn clean_shared(text: &str) -> Arc<str> {
    clean(text).into()
}

/// The same, or `None` for a blank.
pub fn clean_if_any(text: &str) -> Option<Arc<str>> {
    let cleaned = clean_shared(text);
    if cleaned.is_empty() { None } else { Some(cleaned) }
}

/// The line with only the fields that every gate writes: an older one may have put anything into the others that
/// are named like ours. `None` for a line of our own.
pub fn older_gates_fields(bytes: &[u8]) -> Option<String> {
    let document = json::object(bytes)?;
    if document["format"].is_u64() {
        return None;
    }
    let fields =
        ["timestamp", "base_url", "client", "client_runtime_version", "dimension", "outcome", "failure_attribution"];
    Some(Value::from_iter(fields.map(|field| (field, document[field].clone()))).to_string())
}

/// Why a line could not be parsed. The parser's own words could quote the line.
pub fn why_unreadable(bytes: &[u8], error: &serde_json::Error) -> String {
    let Some(document) = json::object(bytes) else {
        return if error.is_eof() { "it is torn" } else { "it is not a JSON object" }.to_owned();
    };
    if document["format"].as_u64() > Some(FORMAT.into()) {
        return NEWER.to_owned();
    }
    let required = ["base_url", "client", "dimension", "outcome", "timestamp"];
    match required.into_iter().find(|field| document[*field].is_null()) {
        Some(field) => format!("it is no result line: it has no `{field}`"),
        None => format!("a field has the wrong type, at column {}", error.column()),
    }
}
