//! The MUSTs of Streamable HTTP.

use super::answers::{answers_to, broken, draws, each, has_status, has_status_and_code, holds, noted, unclear};
use super::{Must, streams};
use crate::check::Finding;
use crate::inspect::{signatures, transcript};
use crate::model::mcp::HEADER_MISMATCH;
use crate::model::record::{Probe, Probed, ProbedSession, Record};

pub const RULES: &[Must] = &[
    Must { name: "origin", fix: "answer a foreign Origin with 403, in every protocol era", judge: origin },
    Must {
        name: "broken-body",
        fix: "answer a body that is not JSON with 400 and the error -32700, and one that is no request with -32600",
        judge: |record| answers_to(record, &[Probe::BrokenJson, Probe::BrokenRequest], broken_body),
    },
    Must {
        name: "version-header",
        fix: "answer an MCP-Protocol-Version that you do not support, or that the body lacks, with 400",
        judge: |record| {
            let probes = [Probe::UnknownVersionHeader, Probe::NoVersion];
            answers_to(record, &probes, |_, probed| Some(has_status(probed, 400)))
        },
    },
    Must {
        name: "mirrored-headers",
        fix: "compare MCP-Protocol-Version, Mcp-Method, Mcp-Name and Mcp-Param-* with the body, and answer a \
              difference or a lack with 400 and the error -32020",
        judge: mirrored_headers,
    },
    Must {
        name: "encoded-header",
        fix: "decode =?base64?…?= in Mcp-Name and Mcp-Param-* before comparing it with the body",
        judge: encoded_header,
    },
    Must {
        name: "get-stream",
        fix: "answer GET with 405, or with an event stream that carries no responses",
        judge: |record| each(record, get_stream),
    },
    Must {
        name: "event-ids",
        fix: "make each event's id unique across a session's streams",
        judge: streams::event_ids,
    },
    Must {
        name: "ended-session",
        fix: "answer a session id with 404 once DELETE has ended it; to keep sessions, answer DELETE with 405",
        judge: |record| answers_to(record, &[Probe::EndedSession], |_, probed| Some(has_status(probed, 404))),
    },
];

fn origin(record: &Record) -> Vec<Finding> {
    let is_told = record.session.foreign_origin.as_ref().is_some_and(|reply| reply.exchange.succeeded());
    answers_to(record, &[Probe::ForeignOrigin], |_, probed| {
        if is_told && probed.reply.exchange.succeeded() {
            return Some(Finding::skip("blocked by guards.origin"));
        }
        Some(has_status(probed, 403))
    })
}

fn broken_body(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let is_refused = matches!(probed.reply.exchange.status(), Some(400..500)) || probed.reply.error_code().is_some();
    Some(if is_refused { holds() } else { draws(probed, "a refusal") })
}

fn mirrored_headers(record: &Record) -> Vec<Finding> {
    let serves_earlier_clients = record.musts.sessions.iter().any(|session| !session.is_modern);
    each(record, |_, probed| {
        match probed.probe {
            // Such a server may take the request for one of 2025-03-26, which had no such header.
            Probe::HeaderMissing("MCP-Protocol-Version") if serves_earlier_clients => return None,
            Probe::HeaderMissing(_) | Probe::HeaderDiffers(_) => {}
            _ => return None,
        }
        let exchange = &probed.reply.exchange;
        // An intermediary that refuses it need not speak JSON-RPC.
        if exchange.status_in(&[400]) && signatures::proxy_page(exchange) {
            return Some(holds());
        }
        Some(unclear(probed).unwrap_or_else(|| has_status_and_code(probed, 400, HEADER_MISMATCH)))
    })
}

fn encoded_header(record: &Record) -> Vec<Finding> {
    let mut tools = record.musts.journey.iter().flat_map(|journey| journey.tools());
    let is_needed = tools.any(|tool| !tool.name.is_ascii() || tool.name.trim() != tool.name);
    answers_to(record, &[Probe::EncodedName], |_, probed| {
        if probed.reply.exchange.succeeded() && probed.reply.error_code() != Some(HEADER_MISMATCH) {
            return Some(holds());
        }
        // Clients encode only a name that cannot go into a header as it is.
        let finding = draws(probed, "the call's result");
        Some(if is_needed { finding } else { noted(finding) })
    })
}

fn get_stream(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    if probed.probe != Probe::Stream {
        return None;
    }
    let exchange = &probed.reply.exchange;
    // A server may hold back the headers of a stream that has nothing to say.
    if exchange.is_transient() {
        return Some(Finding::inconclusive(exchange));
    }
    if let Some(finding) = unclear(probed) {
        return Some(finding);
    }
    if exchange.status_in(&[405]) {
        return Some(holds());
    }
    if !exchange.succeeded() || !exchange.is_event_stream() {
        return Some(draws(probed, "an event stream or 405"));
    }
    let response = transcript::response(exchange);
    if response.get("result").is_some() || response.get("error").is_some() {
        return Some(broken(exchange, "the stream that GET opens carries a response"));
    }
    Some(holds())
}
