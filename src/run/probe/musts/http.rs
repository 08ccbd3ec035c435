//! Probes of Streamable HTTP: requests that work, each with one header or its body spoilt.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::prober::{Prober, edited, without_meta};
use crate::check;
use crate::model::exchange::Request;
use crate::model::mcp::{LEGACY, UNKNOWN_VERSION};
use crate::model::record::Probe;
use crate::run::probe::session::FOREIGN_ORIGIN;

const VERSION: &str = "MCP-Protocol-Version";
const METHOD: &str = "Mcp-Method";
const NAME: &str = "Mcp-Name";
const PARAM: &str = "Mcp-Param-*";
/// The first revision that has the version header.
const HEADER_SINCE: &str = "2025-06-18";

pub async fn probe(prober: &mut Prober<'_>) {
    let session = prober.session.clone();
    let broken = Request { body: r#"{"jsonrpc": "2.0", "method"#.into(), ..session.prepare_ping() };
    let mut requests = vec![
        (Probe::BrokenJson, broken),
        (Probe::BrokenRequest, edited(session.prepare_ping(), |message| message["method"] = 7.into())),
    ];
    if prober.context.plan.wants(&check::guards::ORIGIN) {
        requests.push((Probe::ForeignOrigin, session.prepare_ping().header("origin", FOREIGN_ORIGIN)));
    }
    if session.is_modern() {
        requests.extend(with_spoilt_headers(prober));
        requests.extend(calls_with_spoilt_headers(prober));
        return prober.ask_all(requests).await;
    }
    if session.version.as_deref() >= Some(HEADER_SINCE) {
        requests.push((Probe::UnknownVersionHeader, session.prepare_ping().header(VERSION, UNKNOWN_VERSION)));
    }
    prober.ask_all(requests).await;
    // Where the journey's own GET opened no stream, that has been judged already.
    let tried = prober.journey.handshake.as_ref().and_then(|handshake| handshake.stream.as_ref());
    if tried.is_none_or(|stream| stream.succeeded() && stream.is_event_stream()) {
        prober.listen(Probe::Stream, session.stream_request()).await;
    }
    if let Some(id) = &session.id
        && prober.context.cleanup.end_session(&prober.context.wire, id).await
    {
        prober.ask(Probe::EndedSession, session.prepare_ping()).await;
    }
}

fn with_spoilt_headers(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let session = &prober.session;
    let discover = || session.prepare("server/discover", Value::Null);
    vec![
        (Probe::HeaderDiffers(VERSION), discover().header(VERSION, LEGACY[0])),
        (Probe::HeaderMissing(VERSION), discover().header(VERSION, "")),
        (Probe::HeaderDiffers(METHOD), discover().header(METHOD, "tools/list")),
        // Values are case-sensitive.
        (Probe::HeaderDiffers(METHOD), discover().header(METHOD, "Server/Discover")),
        (Probe::HeaderMissing(METHOD), discover().header(METHOD, "")),
        (Probe::NoVersion, without_meta(discover(), "protocolVersion")),
    ]
}

/// Whether the server goes by the header or by the body, it finds a read-only tool or none.
fn calls_with_spoilt_headers(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let mut requests = Vec::new();
    let mut has_spoilt_a_param = false;
    for (tool, call) in prober.repeatable_calls() {
        let sound = || prober.session.prepare_call(tool, &call.arguments, Map::new());
        if requests.is_empty() {
            let encoded = format!("=?base64?{}?=", STANDARD.encode(&tool.name));
            requests.push((Probe::HeaderDiffers(NAME), sound().header(NAME, "mcp_smoke_no_such_tool")));
            requests.push((Probe::HeaderMissing(NAME), sound().header(NAME, "")));
            requests.push((Probe::EncodedName, sound().header(NAME, &encoded)));
        }
        let headers = sound().headers;
        if let Some((name, _)) = headers.iter().find(|(name, _)| name.starts_with("mcp-param-"))
            && !has_spoilt_a_param
        {
            has_spoilt_a_param = true;
            requests.push((Probe::HeaderDiffers(PARAM), sound().header(name, "mcp-smoke-made-up")));
            requests.push((Probe::HeaderMissing(PARAM), sound().header(name, "")));
        }
    }
    requests
}
