//! Reads the answers of either era's handshake.

use crate::base::json;
use crate::base::text::{self, excerpt};
use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::mcp::{LEGACY, META, MODERN, OLDEST, SESSION_HEADER, UNSUPPORTED_VERSION};
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, Handshake, Stop, Transport};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;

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
    if refusal.status() < Some(500) {
        return None;
    }
    Some(Quirk::DiscoverCrashes.seen(format!("server/discover → {}", describe::outcome(refusal))).at(refusal))
}

/// The handshake in an answer to `initialize` at the version `asked`. Without a result, the client stops at `stage`.
pub fn initialized(reply: &Reply, asked: &str, transport: Transport, stage: Stage) -> Result<Handshake, Stop> {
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
        if !result[field].is_object() {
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
pub fn notified(answer: &ExchangeRef, transport: Transport) -> Result<Option<Sighting>, Stop> {
    if !answer.succeeded() {
        return Err(Stop::answer(Stage::Initialize, answer).because("that was notifications/initialized"));
    }
    let status = answer.status().unwrap_or_default();
    if status == 202 || transport == Transport::HttpSse {
        return Ok(None);
    }
    let quirk = if status == 204 { Quirk::Notification204 } else { Quirk::Notification200 };
    Ok(Some(quirk.seen(format!("notifications/initialized is answered with {status}, not 202")).at(answer)))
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
        session: !is_modern && reply.exchange.header(SESSION_HEADER).is_some(),
        exchange: reply.exchange.clone(),
        notified: false,
        stream: None,
    })
}
