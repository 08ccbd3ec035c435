//! Reads the answers of either era's handshake.

use serde_json::Value;

use super::shapes::Reader;
use crate::base::json::{self, Canonical};
use crate::base::text::{self, excerpt};
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::mcp::{Declared, LEGACY, META, MODERN, OLDEST, SESSION_HEADER, UNSUPPORTED_VERSION};
use crate::model::profile::Profile;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, Handshake, Stop, Transport};
use crate::model::reply::{Answer, Reply};
use crate::model::snapshot::{CAPABILITIES, INSTRUCTIONS};
use crate::model::stage::Stage;

const MAX_INTRODUCTION_BYTES: usize = 1 << 20;

/// Whether a reply shows that there is an MCP server, or its sign-in, at the URL.
pub fn is_contact(reply: &Reply) -> bool {
    reply.result().is_some() || reply.error_code().is_some() || reply.exchange.status_in(&[401])
}

/// The handshake in an answer to `server/discover`, if the server offers 2026-07-28.
pub fn discovered(reply: &Reply, transport: Transport) -> Option<Handshake> {
    if !json::strings(&reply.result()?["supportedVersions"]).contains(&MODERN) {
        return None;
    }
    handshake(reply, MODERN, transport)
}

/// For a refused `server/discover`, once `initialize` has shown that the server is up.
pub fn discover_quirk(refusal: &ExchangeRef) -> Option<Sighting> {
    let text = refusal.text();
    let is_a_result = text.contains("\"result\"") && text.contains("\"supportedVersions\"");
    if refusal.succeeded() && is_a_result && !text.contains(MODERN) {
        let detail = format!("server/discover is answered in {MODERN}, but its supportedVersions lacks that revision");
        return Some(Quirk::DiscoverDisowns.seen(detail).at(refusal));
    }
    if refusal.status() < Some(500) {
        return None;
    }
    Some(Quirk::DiscoverCrashes.seen(format!("server/discover → {}", describe::outcome(refusal))).at(refusal))
}

/// The handshake in an answer to `initialize` at the version `asked`. Without a result, the client stops at `stage`.
pub fn initialized(
    reader: Reader<'_>,
    reply: &Reply,
    asked: &str,
    transport: Transport,
    stage: Stage,
) -> Result<Handshake, Stop> {
    let wrong_version = |detail: String| Stop::new(Stage::Initialize, Cause::Version, detail).at(&reply.exchange);
    if let Answer::Error { code: UNSUPPORTED_VERSION, data, .. } = &reply.answer {
        let offered = text::list(json::strings(&data["supported"]));
        return Err(wrong_version(format!("the server speaks only {offered}, and refuses initialize at {asked}")));
    }
    let Some(result) = reply.result() else { return Err(Stop::reply(stage, reply)) };
    let version = result["protocolVersion"].as_str().unwrap_or("(none)");
    if !LEGACY.contains(&version) {
        let version = excerpt(version);
        return Err(wrong_version(format!(
            "initialize answers the protocol version {version}, which the client does not know"
        )));
    }
    for field in ["capabilities", "serverInfo"] {
        if !result[field].is_object() && !reader.tolerates(&format!("/result/{field}"), result.get(field)) {
            let problem = format!("the result of initialize has no {field} object");
            return Err(Stop::answer(Stage::Initialize, &reply.exchange).because(&problem));
        }
    }
    handshake(reply, version, transport).ok_or_else(|| Stop::reply(stage, reply))
}

/// The oldest version is a quirk, unless it comes with that version's own transport, which is one already.
pub fn version_quirk(handshake: &Handshake) -> Option<Sighting> {
    if handshake.version != OLDEST || handshake.transport == Transport::HttpSse {
        return None;
    }
    Some(
        Quirk::OldVersion
            .seen(format!("the server answers with the protocol version {OLDEST}"))
            .at(&handshake.exchange),
    )
}

/// Reads the answer to `notifications/initialized`.
pub fn notified(answer: &ExchangeRef, transport: Transport, profile: &Profile) -> Result<Option<Sighting>, Stop> {
    let reader = Reader::new(profile, "notification");
    let form = notification_form(answer);
    if !answer.succeeded() && !form.is_some_and(|form| reader.tolerates_aspect("answer", form)) {
        return Err(Stop::answer(Stage::Initialize, answer).because("that was notifications/initialized"));
    }
    let Some(form) = form.filter(|_| transport != Transport::HttpSse) else { return Ok(None) };
    let detail = match answer.status().unwrap_or_default() {
        202 => "notifications/initialized is answered with a body".to_owned(),
        status => format!("notifications/initialized is answered with {status}, not 202"),
    };
    Ok(reader.aspect("answer", form, detail).map(|sighting| sighting.at(answer)))
}

/// `None` for the right answer, and for one that is about the token or the load.
fn notification_form(answer: &Exchange) -> Option<&'static str> {
    let body = answer.json();
    let is_empty = answer.body().is_empty();
    let form = match answer.status()? {
        401 | 403 => return None,
        _ if answer.is_transient() => return None,
        202 if is_empty => return None,
        202 => "202-body",
        204 => "204",
        ..300 if answer.is_event_stream() => "200-events",
        ..300 if is_empty && answer.media_type() == "application/json" => "200-empty-json",
        ..300 if is_empty => "200-empty",
        ..300 if body.get("error").is_some() => "200-error",
        ..300 if body.get("result").is_some() => "200-result",
        ..300 if answer.media_type() == "application/json" => "200-json",
        ..300 => "200-text",
        404 => "404",
        405 => "405",
        500.. => "500",
        _ if body.get("error").is_some() => "400-error",
        _ => "400",
    };
    Some(form)
}

fn handshake(reply: &Reply, version: &str, transport: Transport) -> Option<Handshake> {
    let result = reply.result()?;
    let is_modern = version == MODERN;
    let info = if is_modern { &result["_meta"][format!("{META}serverInfo")] } else { &result["serverInfo"] };
    Some(Handshake {
        version: version.to_owned(),
        transport,
        server_name: info["name"].as_str().map(excerpt),
        server_version: info["version"].as_str().map(excerpt),
        declares_tools: !result["capabilities"]["tools"].is_null(),
        declared: declared(&result["capabilities"]),
        introduction: introduction(reply, result),
        session: !is_modern && reply.exchange.header(SESSION_HEADER).is_some(),
        exchange: reply.exchange.clone(),
        notified: false,
        extras_answered: 0,
        stream: None,
    })
}

fn introduction(reply: &Reply, result: &Value) -> Option<[Canonical; 2]> {
    let parts = [CAPABILITIES, INSTRUCTIONS].map(|part| Canonical::new(result[part].clone()));
    let is_small = parts.iter().all(|part| part.text().len() <= MAX_INTRODUCTION_BYTES);
    if is_small && !reply.abridged { Some(parts) } else { None }
}

fn declared(capabilities: &Value) -> Declared {
    let has = |name: &str| !matches!(capabilities[name], Value::Null | Value::Bool(false));
    let changes = |name: &&str| capabilities[*name]["listChanged"] == true;
    Declared {
        completions: has("completions"),
        logging: has("logging"),
        prompts: has("prompts"),
        resources: has("resources"),
        changing: ["tools", "prompts", "resources"].into_iter().filter(changes).collect(),
    }
}
