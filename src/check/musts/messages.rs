//! The MUSTs of JSON-RPC, of versioning and of `_meta`.

use serde_json::Value;

use super::Must;
use super::answers::{answers_to, broken, draws, each, has_code, has_status_and_code, holds, noted, verdict};
use crate::base::json;
use crate::base::text::{excerpt, json_excerpt};
use crate::check::{Finding, Verdict};
use crate::inspect::transcript;
use crate::model::mcp::{
    HEADER_MISMATCH, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, MODERN, PARSE_ERROR,
    UNKNOWN_VERSION, UNSUPPORTED_VERSION, URL_ELICITATION_REQUIRED,
};
use crate::model::record::{Probe, Probed, ProbedSession, Record};
use crate::model::reply::Answer;

const RESOURCE_NOT_FOUND: i64 = -32002;

pub const RULES: &[Must] = &[
    Must {
        name: "ping",
        fix: "answer ping with an empty result",
        judge: |record| answers_to(record, &[Probe::Ping], ping),
    },
    Must {
        name: "string-id",
        fix: "take a string as a request's id, and return it unchanged",
        judge: |record| answers_to(record, &[Probe::StringId], string_id),
    },
    Must {
        name: "unknown-method",
        fix: "answer an unknown method with the error -32601; over HTTP in 2026-07-28, with the status 404",
        judge: |record| answers_to(record, &[Probe::UnknownMethod], unknown_method),
    },
    Must {
        name: "notification",
        fix: "send no response to a notification; over HTTP, answer 202 with no body, or an error status",
        judge: |record| answers_to(record, &[Probe::Initialized, Probe::UnknownNotification], notification),
    },
    Must {
        name: "error-object",
        fix: "give an error \"jsonrpc\": \"2.0\", the request's id, an integer code and a message, and no result",
        judge: |record| each(record, error_object),
    },
    Must {
        name: "error-codes",
        fix: "use -32002, and the codes from -32020 to -32099, only as the session's revision defines them",
        judge: |record| each(record, error_code),
    },
    Must {
        name: "missing-capability",
        fix: "send the error -32021 with data.requiredCapabilities, and over HTTP with the status 400",
        judge: |record| each(record, missing_capability),
    },
    Must { name: "discover", fix: "implement server/discover, or stop serving 2026-07-28", judge: discover },
    Must {
        name: "unknown-version",
        fix: "answer an unknown version with -32022 (over HTTP, with 400), and `supported` and `requested` as data",
        judge: |record| answers_to(record, &[Probe::UnknownVersion], unknown_version),
    },
    Must {
        name: "known-version",
        fix: "answer initialize with the version that it asks for, whenever you support that one",
        judge: |record| answers_to(record, &[Probe::KnownVersion], known_version),
    },
    Must {
        name: "required-meta",
        fix: "refuse a request that lacks a required field of _meta with 400 and the error -32602",
        judge: |record| answers_to(record, &[Probe::NoCapabilities], required_meta),
    },
    Must {
        name: "meta-keys",
        fix: "write a key as a name, or as dotted labels, a slash and a name; an extension's id needs the labels",
        judge: meta_keys,
    },
];

fn ping(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let fields = probed.reply.result().and_then(Value::as_object);
    let is_empty = fields.is_some_and(|fields| fields.keys().all(|key| key == "_meta"));
    Some(if is_empty { holds() } else { draws(probed, "an empty result") })
}

fn string_id(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    if probed.reply.result().is_some() {
        return Some(holds());
    }
    // The request is a ping. Where that fails with any id, the id is not to blame.
    let fails_anyway = |other: &Probed| other.probe == Probe::Ping && other.reply.result().is_none();
    if session.answers.iter().any(fails_anyway) { None } else { Some(draws(probed, "a result with that id")) }
}

fn unknown_method(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    if session.is_modern {
        return Some(has_status_and_code(probed, 404, METHOD_NOT_FOUND));
    }
    Some(has_code(probed, METHOD_NOT_FOUND))
}

fn notification(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let exchange = &probed.reply.exchange;
    if exchange.request.is_stdio() {
        let is_answered = probed.aside.iter().any(|message| message.get("method").is_none());
        return Some(verdict(probed, is_answered.then(|| format!("{} draws a response", probed.probe.words()))));
    }
    let is_refused = exchange.status() >= Some(400) && probed.probe == Probe::UnknownNotification;
    if is_refused || (exchange.status_in(&[202]) && exchange.body().is_empty()) {
        return Some(holds());
    }
    if exchange.status_in(&[202]) {
        return Some(broken(exchange, format!("{} draws 202 with a body", probed.probe.words())));
    }
    Some(draws(probed, "202"))
}

fn error_object(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let exchange = &probed.reply.exchange;
    let response = transcript::response(exchange);
    let error = &response["error"];
    // A refusal by the HTTP layer need not be JSON-RPC at all.
    if error.is_null() || (response.get("jsonrpc").is_none() && !error["code"].is_number()) {
        return None;
    }
    // Nor need that layer have read the id.
    let is_no_request = [PARSE_ERROR, INVALID_REQUEST].iter().any(|code| error["code"] == *code);
    let was_read =
        (exchange.succeeded() && !is_no_request) || error["code"] == METHOD_NOT_FOUND || !response["id"].is_null();
    let sent = transcript::request(exchange);
    let problem = if response["jsonrpc"] != "2.0" {
        "lacks \"jsonrpc\": \"2.0\""
    } else if !error["code"].is_i64() {
        "has no integer as its code"
    } else if !error["message"].is_string() {
        "has no string as its message"
    } else if response.get("result").is_some() {
        "has a result too"
    } else if was_read && !sent["id"].is_null() && !json::same(&response["id"], &sent["id"]) {
        "does not have the request's id"
    } else {
        return Some(holds());
    };
    Some(broken(exchange, format!("the error for {} {problem}", probed.probe.words())))
}

fn error_code(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let Answer::Error { code, ref data, .. } = probed.reply.answer else { return None };
    if !session.is_modern {
        let elicitations = json::items(&data["elicitations"]);
        let is_whole = |one: &Value| one["mode"] == "url" && one["elicitationId"].is_string();
        let is_bare =
            code == URL_ELICITATION_REQUIRED && (elicitations.is_empty() || !elicitations.iter().all(is_whole));
        return Some(verdict(
            probed,
            is_bare.then(|| "the error -32042 does not list its URL elicitations".to_owned()),
        ));
    }
    let is_defined = [HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION].contains(&code);
    let why = if code == RESOURCE_NOT_FOUND || code == URL_ELICITATION_REQUIRED {
        "has withdrawn"
    } else if (-32099..=-32020).contains(&code) && !is_defined {
        "reserves"
    } else {
        return Some(holds());
    };
    let message = format!("{} draws the error {code}, which {MODERN} {why}", probed.probe.words());
    Some(broken(&probed.reply.exchange, message))
}

fn missing_capability(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let Answer::Error { code: MISSING_CAPABILITY, data, .. } = &probed.reply.answer else { return None };
    if !session.is_modern {
        return None;
    }
    if !data["requiredCapabilities"].is_object() {
        return Some(broken(&probed.reply.exchange, "the error -32021 has no data.requiredCapabilities"));
    }
    Some(has_status_and_code(probed, 400, MISSING_CAPABILITY))
}

fn discover(record: &Record) -> Vec<Finding> {
    if record.musts.sessions.iter().any(|session| session.is_modern) {
        return vec![holds()];
    }
    // An earlier server may serve the list by ignoring `_meta`, but knows nothing of resultType.
    match &record.musts.without_discover {
        Some(reply) if reply.result().is_some_and(|result| result["resultType"] == "complete") => {
            vec![broken(&reply.exchange, format!("the server serves {MODERN}, but refuses server/discover"))]
        }
        _ => Vec::new(),
    }
}

fn unknown_version(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let refusal = has_status_and_code(probed, 400, UNSUPPORTED_VERSION);
    let Answer::Error { code: UNSUPPORTED_VERSION, data, .. } = &probed.reply.answer else { return Some(refusal) };
    let exchange = &probed.reply.exchange;
    if !json::strings(&data["supported"]).contains(&MODERN) {
        return Some(broken(exchange, "the error -32022 does not list the server's versions in data.supported"));
    }
    if data["requested"] != UNKNOWN_VERSION {
        return Some(broken(exchange, "the error -32022 does not repeat the version in data.requested"));
    }
    Some(refusal)
}

fn known_version(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let exchange = &probed.reply.exchange;
    // A server may have no room for another session.
    let Some(result) = probed.reply.result() else { return Some(Finding::inconclusive(exchange)) };
    let asked = &transcript::request(exchange)["params"]["protocolVersion"];
    let answered = &result["protocolVersion"];
    if answered == asked {
        return Some(holds());
    }
    let answered = json_excerpt(answered);
    Some(broken(exchange, format!("the server says that it supports {asked}, but answers it with {answered}")))
}

fn required_meta(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let finding = has_status_and_code(probed, 400, INVALID_PARAMS);
    // To take no capabilities for an empty set of them gives a client nothing that it could not have had.
    Some(if finding.verdict == Verdict::Warn && probed.reply.is_served() { noted(finding) } else { finding })
}

fn meta_keys(record: &Record) -> Vec<Finding> {
    let mut findings = each(record, |session, probed| {
        let result = probed.reply.result()?;
        let mut problem = meta_problem(&result["_meta"]);
        if probed.probe == Probe::Handshake && session.is_modern {
            let mut ids = session.capabilities["extensions"].as_object().into_iter().flat_map(|all| all.keys());
            if let Some(id) = ids.find(|id| !id.contains('/') || !is_valid_key(id)) {
                problem = Some(format!("`{}` is not a valid id of an extension", excerpt(id)));
            }
        }
        Some(verdict(probed, problem))
    });
    let catalogue = record.musts.journey.as_ref().and_then(|journey| journey.catalogue.as_ref());
    // The first page, as far as the record keeps it: a large catalogue is not parsed again for this.
    if let Some(listing) = catalogue.and_then(|catalogue| catalogue.first_page.as_ref()) {
        let result = &transcript::response(listing)["result"];
        for owner in json::items(&result["tools"]).iter().chain([result]) {
            findings.extend(meta_problem(&owner["_meta"]).map(|problem| broken(listing, problem)));
        }
    }
    findings
}

fn meta_problem(meta: &Value) -> Option<String> {
    if let Some(key) = meta.as_object()?.keys().find(|key| !is_valid_key(key)) {
        return Some(format!("`{}` is not a valid key of _meta", excerpt(key)));
    }
    let parent = meta.get("traceparent")?;
    if parent.as_str().is_some_and(is_trace_parent) {
        return None;
    }
    Some("`traceparent` in _meta is not in the form of W3C Trace Context".to_owned())
}

fn is_trace_parent(text: &str) -> bool {
    let fields: Vec<&str> = text.split('-').take(4).collect();
    let is_hex = |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    fields.iter().map(|field| field.len()).eq([2, 32, 16, 2]) && fields.iter().all(is_hex)
}

fn is_valid_key(key: &str) -> bool {
    let is_word = |word: &str, inside: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        word.starts_with(is_plain)
            && word.ends_with(is_plain)
            && word.chars().all(|c| is_plain(c) || inside.contains(c))
    };
    let is_label = |label: &str| is_word(label, "-") && label.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_name = |name: &str| name.is_empty() || is_word(name, "-_.");
    match key.split_once('/') {
        Some((prefix, name)) => prefix.split('.').all(is_label) && is_name(name),
        None => is_name(key),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_of_meta_have_an_optional_prefix_and_a_name() {
        for key in ["", "ui", "a.b_c-d", "openai/outputTemplate", "com.ex-ample2/", "mcp/www_authenticate"] {
            assert!(is_valid_key(key), "{key}");
        }
        for key in ["_private", "a b", "/a", "1a/b", "a..b/c", "a_b/c", "a/b/c", "a-", "é"] {
            assert!(!is_valid_key(key), "{key}");
        }
        let traced = |parent: &str| meta_problem(&json!({"traceparent": parent}));
        assert!(traced(&format!("00-{}-{}-01", "a".repeat(32), "1".repeat(16))).is_none());
        assert!(traced("00-abc").is_some());
    }
}
