//! The quirks that a JSON-RPC result may have, whatever it answers.

use serde_json::Value;

use crate::base::json;
use crate::base::text::{self, excerpt, json_excerpt};
use crate::model::exchange::{Exchange, is_compressed};
use crate::model::mcp::{List, MODERN};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::Reply;

const CAPABILITIES: [&str; 6] = ["tools", "resources", "prompts", "logging", "completions", "experimental"];

/// The quirks of a result, and of the message and the HTTP answer around it.
pub fn quirks(reply: &Reply, is_modern: bool, profile: &Profile) -> Vec<Sighting> {
    let Some(result) = reply.result() else { return Vec::new() };
    let method = reply.exchange.request.rpc_method().unwrap_or_default();
    let mut sightings = Vec::new();
    sightings.extend(unasked_encoding(&reply.exchange, profile));
    for (quirk, words) in &reply.oddities {
        sightings.push(quirk.seen(*words));
    }
    sightings.extend(missing_fields(&method, result));
    let nulls = |quirk: Quirk, fields: &[&str]| {
        let names = json::nulls(result, fields)?;
        Some(quirk.seen(format!("the result of {method} has null for {names}")))
    };
    if method == "initialize" {
        sightings.extend(server_info(&result["serverInfo"]));
        sightings.extend(capabilities(&result["capabilities"]));
        sightings.extend(nulls(Quirk::HandshakeNull, &["instructions"]));
    } else if method == "tools/call" {
        // From 2026-07-28 on, structuredContent may be any value.
        let fields: &[&str] = if is_modern { &["isError"] } else { &["isError", "structuredContent"] };
        sightings.extend(nulls(Quirk::CallResultNull, fields));
    }
    sightings.retain(|sighting| sighting.quirk.applies(is_modern));
    sightings.into_iter().map(|sighting| sighting.at(&reply.exchange)).collect()
}

fn unasked_encoding(exchange: &Exchange, profile: &Profile) -> Option<Sighting> {
    let encoding = exchange.header("content-encoding").filter(|encoding| is_compressed(encoding))?.to_ascii_lowercase();
    let accepted = match exchange.request.headers.get("accept-encoding") {
        Some(list) => {
            let is_listed = |coding: &str| coding == "identity" || list.contains(coding.trim_start_matches("x-"));
            list.contains('*') || encoding.split(',').map(str::trim).all(is_listed)
        }
        // RFC 9110 allows any coding then, so it matters only to a client that is known to choke.
        None => profile.expected_reaction(Quirk::EncodingUnasked).0 == Reaction::Accepts,
    };
    if accepted {
        return None;
    }
    let detail = format!("an answer is compressed with {}, which the request did not accept", excerpt(&encoding));
    Some(Quirk::EncodingUnasked.seen(detail))
}

/// The fields that 2026-07-28 requires of a result.
fn missing_fields(method: &str, result: &Value) -> Option<Sighting> {
    let is_cacheable = method == "server/discover" || List::of(method).is_some();
    let required: &[&str] = if is_cacheable { &["resultType", "ttlMs", "cacheScope"] } else { &["resultType"] };
    let missing = text::list(required.iter().filter(|field| result[**field].is_null()));
    if missing.is_empty() {
        return None;
    }
    Some(Quirk::ModernFieldsMissing.seen(format!("the {MODERN} result of {method} lacks {missing}")))
}

fn server_info(info: &Value) -> Option<Sighting> {
    let field = ["name", "version"].into_iter().find(|field| !info[*field].is_string())?;
    Some(Quirk::ServerInfoIncomplete.seen(format!("serverInfo has no string for {field}")))
}

fn capabilities(declared: &Value) -> Option<Sighting> {
    for name in CAPABILITIES {
        if let Some(value) = declared.get(name)
            && !value.is_object()
        {
            let detail = format!("the capability {name} is {}, not an object", json_excerpt(value));
            return Some(Quirk::CapabilityNotObject.seen(detail));
        }
    }
    None
}
