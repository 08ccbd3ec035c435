//! The quirks that a result may have, whatever it answers.

use serde_json::Value;

use super::Walker;
use crate::base::json;
use crate::base::text::{self, excerpt, json_excerpt};
use crate::model::exchange::{Exchange, is_compressed};
use crate::model::mcp::MODERN;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::Stop;
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

const CAPABILITIES: [&str; 6] = ["tools", "resources", "prompts", "logging", "completions", "experimental"];

impl Walker<'_> {
    pub(super) fn inspect(&mut self, stage: Stage, session: &Session, reply: &Reply) -> Result<(), Stop> {
        let noise = session
            .process
            .as_ref()
            .and_then(|process| process.noise.get())
            .map(|line| Quirk::StdoutNoise.seen(format!("stdout has a line that is no JSON-RPC message: {line}")));
        self.context.deploys.note_version(reply);
        let cannot_decode = self.journey.profile.expected_reaction(Quirk::EncodingUnasked).0 != Reaction::Accepts;
        let encoding = unasked_encoding(&reply.exchange, cannot_decode);
        let sightings = noise.into_iter().chain(encoding).chain(quirks(reply, session.is_modern()));
        self.journey.quirks.record_all_or_stop(stage, sightings.map(|sighting| sighting.at(&reply.exchange)))
    }
}

fn unasked_encoding(exchange: &Exchange, cannot_decode: bool) -> Option<Sighting> {
    let encoding = exchange.header("content-encoding").filter(|encoding| is_compressed(encoding))?.to_ascii_lowercase();
    let accepted = match exchange.request.headers.get("accept-encoding") {
        Some(list) => {
            let is_listed = |coding: &str| coding == "identity" || list.contains(coding.trim_start_matches("x-"));
            list.contains('*') || encoding.split(',').map(str::trim).all(is_listed)
        }
        // RFC 9110 allows any coding then, so it matters only to a client that is known to choke.
        None => !cannot_decode,
    };
    if accepted {
        return None;
    }
    let detail = format!("an answer is compressed with {}, which the request did not accept", excerpt(&encoding));
    Some(Quirk::EncodingUnasked.seen(detail))
}

pub fn quirks(reply: &Reply, modern: bool) -> Vec<Sighting> {
    let Some(result) = reply.result() else { return Vec::new() };
    let method = reply.exchange.request.rpc_method().unwrap_or_default();
    let required: &[&str] =
        if method == "tools/call" { &["resultType"] } else { &["resultType", "ttlMs", "cacheScope"] };
    let missing = text::list(required.iter().filter(|field| modern && result[**field].is_null()));
    let missing = (!missing.is_empty())
        .then(|| Quirk::ModernFieldsMissing.seen(format!("the {MODERN} result of {method} lacks {missing}")));
    let null = |quirk: Quirk, fields: &[&str]| {
        json::nulls(result, fields).map(|names| quirk.seen(format!("the result of {method} has null for {names}")))
    };
    let own = match method.as_str() {
        "initialize" => vec![
            server_info(&result["serverInfo"]),
            capabilities(&result["capabilities"]),
            null(Quirk::HandshakeNull, &["instructions"]),
        ],
        // From 2026-07-28 on, structuredContent may be any value.
        "tools/call" => {
            vec![null(Quirk::CallResultNull, if modern { &["isError"] } else { &["isError", "structuredContent"] })]
        }
        _ => Vec::new(),
    };
    reply
        .oddities
        .iter()
        .map(|(quirk, words)| quirk.seen(*words))
        .chain(missing)
        .chain(own.into_iter().flatten())
        .collect()
}

fn server_info(info: &Value) -> Option<Sighting> {
    let field = ["name", "version"].into_iter().find(|field| !info[*field].is_string())?;
    Some(Quirk::ServerInfoIncomplete.seen(format!("serverInfo has no string for {field}")))
}

fn capabilities(declared: &Value) -> Option<Sighting> {
    let (name, value) = CAPABILITIES
        .into_iter()
        .find_map(|name| Some((name, declared.get(name).filter(|value| !value.is_object())?)))?;
    Some(Quirk::CapabilityNotObject.seen(format!("the capability {name} is {}, not an object", json_excerpt(value))))
}
