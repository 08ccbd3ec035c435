//! The MUSTs about what a server sends unasked: its requests, its notifications, and the ids of its events.

use std::collections::HashMap;

use serde_json::Value;

use super::Must;
use super::answers::{answers_to, broken, each, holds, verdict};
use crate::base::json;
use crate::base::text::{excerpt, json_excerpt};
use crate::check::{Finding, server_requests};
use crate::inspect::transcript;
use crate::model::mcp::{META, MODERN, SESSION_HEADER};
use crate::model::record::{Probe, Probed, ProbedSession, Record};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

pub const RULES: &[Must] = &[
    Must {
        name: "server-requests",
        fix: "ask a client only for what it has declared, each time with a new id; in 2026-07-28, by inputRequests",
        judge: requests,
    },
    Must {
        name: "input-required",
        fix: "send input_required only for a call, a prompt or a read, with requestState or valid inputRequests",
        judge: |record| each(record, input_required),
    },
    Must {
        name: "server-notifications",
        fix: "send a notification without an id, and only of a kind that was declared or subscribed to",
        judge: |record| each_message(record, notification_problem),
    },
    Must {
        name: "progress",
        fix: "report progress only with the token of the request under way, and with a value that rises",
        judge: |record| each(record, progress),
    },
    Must {
        name: "log-messages",
        fix: "declare `logging`, keep tokens out of logs, and in 2026-07-28 log only for a request that has a logLevel",
        judge: |record| each_message(record, log_problem),
    },
    Must {
        name: "subscription",
        fix: "acknowledge a subscription first, put its id in each message, and send only the kinds that it asks for",
        judge: |record| answers_to(record, &[Probe::Listen], subscription),
    },
];

/// A rule for each message that came beside an answer. Only a session with such messages gives occasion for it.
fn each_message(record: &Record, problem: fn(&ProbedSession, &Probed, &Value) -> Option<String>) -> Vec<Finding> {
    each(record, |session, probed| {
        if probed.aside.is_empty() {
            return None;
        }
        Some(verdict(probed, probed.aside.iter().find_map(|message| problem(session, probed, message))))
    })
}

fn method(message: &Value) -> &str {
    message["method"].as_str().unwrap_or_default()
}

fn requests(record: &Record) -> Vec<Finding> {
    let Some(journey) = &record.musts.journey else { return Vec::new() };
    let declared = &journey.profile.behaviour.mcp.capabilities;
    let mut findings = Vec::new();
    for session in &record.musts.sessions {
        let mut used = Vec::new();
        for probed in &session.answers {
            // Over HTTP, calls.server-requests has told of those in the journey's calls.
            if session.is_modern && !probed.reply.exchange.request.is_stdio() && is_a_call(probed) {
                continue;
            }
            for request in probed.aside.iter().filter(|message| transcript::is_request(message)) {
                let id = (probed.reply.exchange.request.headers.get(SESSION_HEADER), &request["id"]);
                // Without sessions, each request over HTTP may meet a server that has just begun to count.
                let shares_ids = id.0.is_some() || probed.reply.exchange.request.is_stdio();
                let name = excerpt(method(request));
                let problem = if session.is_modern {
                    Some(format!("the server sends the request {name}, though {MODERN} has none from a server"))
                } else if !id.1.is_string() && !id.1.is_i64() {
                    Some(format!("the server's request {name} has neither a string nor an integer as its id"))
                } else if shares_ids && used.contains(&id) {
                    Some(format!("the server uses the id {} for two requests of one session", json_excerpt(id.1)))
                } else {
                    server_requests::undeclared(request, declared)
                };
                used.push(id);
                findings.push(verdict(probed, problem));
            }
        }
    }
    findings
}

fn is_a_call(probed: &Probed) -> bool {
    probed.reply.exchange.request.rpc_method().as_deref() == Some("tools/call")
}

fn input_required(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let result =
        probed.reply.result().filter(|result| session.is_modern && result["resultType"] == "input_required")?;
    let asked = probed.reply.exchange.request.rpc_method().unwrap_or_default();
    let mut requests = result["inputRequests"].as_object().into_iter().flat_map(|requests| requests.values());
    let problem = if !["tools/call", "prompts/get", "resources/read"].contains(&asked.as_str()) {
        Some(format!("{asked} is answered with input_required"))
    } else if !result["inputRequests"].is_object() && !result["requestState"].is_string() {
        Some("an input_required result has neither inputRequests nor requestState".to_owned())
    } else {
        requests.find_map(input_request_problem)
    };
    Some(verdict(probed, problem))
}

fn input_request_problem(request: &Value) -> Option<String> {
    let params = &request["params"];
    let is_whole = match method(request) {
        "roots/list" => true,
        "sampling/createMessage" => params["messages"].is_array() && params["maxTokens"].is_number(),
        "elicitation/create" if params["mode"] == "url" => {
            params["message"].is_string() && params["url"].as_str().is_some_and(|url| url::Url::parse(url).is_ok())
        }
        "elicitation/create" => params["message"].is_string() && params["requestedSchema"].is_object(),
        other => return Some(format!("`{}` cannot be one of the inputRequests", excerpt(other))),
    };
    if is_whole { None } else { Some(format!("the input request {} lacks a required parameter", method(request))) }
}

fn notification_problem(session: &ProbedSession, probed: &Probed, message: &Value) -> Option<String> {
    let kind = method(message).strip_prefix("notifications/")?;
    let name = excerpt(method(message));
    if message.get("id").is_some() {
        return Some(format!("{name} has an id"));
    }
    let changed = kind.strip_suffix("/list_changed");
    if session.is_modern {
        let is_for_subscribers = changed.is_some() || kind == "resources/updated" || kind == "cancelled";
        if is_for_subscribers && probed.probe != Probe::Listen {
            return Some(format!("{name} comes without a subscription"));
        }
    } else if let Some(list) = changed
        && session.capabilities[list]["listChanged"] != true
    {
        return Some(format!("{name} comes, though the server has not declared listChanged"));
    }
    None
}

fn progress(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let reports: Vec<&Value> = probed.aside.iter().filter(|one| method(one) == "notifications/progress").collect();
    if reports.is_empty() {
        return None;
    }
    let exchange = &probed.reply.exchange;
    let token = &transcript::request(exchange)["params"]["_meta"]["progressToken"];
    let mut last = f64::NEG_INFINITY;
    for report in reports {
        if token.is_null() || report["params"]["progressToken"] != *token {
            return Some(broken(exchange, "progress is reported for a token that no request under way has"));
        }
        match report["params"]["progress"].as_f64() {
            Some(value) if value > last => last = value,
            _ => return Some(broken(exchange, "`progress` does not rise from one notification to the next")),
        }
    }
    Some(holds())
}

fn log_problem(session: &ProbedSession, probed: &Probed, message: &Value) -> Option<String> {
    if method(message) != "notifications/message" {
        return None;
    }
    let credential = probed.reply.exchange.request.headers.get("authorization").unwrap_or_default();
    let token = credential.trim_start_matches("Bearer ");
    let problem = if !token.is_empty() && message.to_string().contains(token) {
        "a log message holds the request's access token"
    } else if session.is_modern {
        "a log message comes for a request that has no logLevel"
    } else if session.capabilities["logging"].is_null() {
        "a log message comes, though the server has not declared `logging`"
    } else {
        return None;
    };
    Some(problem.to_owned())
}

fn subscription(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let exchange = &probed.reply.exchange;
    // A server need not have subscriptions.
    if !exchange.succeeded() || !transcript::response(exchange)["error"].is_null() {
        return None;
    }
    let Some(first) = probed.aside.first() else {
        return Some(broken(exchange, "subscriptions/listen is neither acknowledged nor refused"));
    };
    if method(first) != ACKNOWLEDGED {
        return Some(broken(exchange, format!("{} comes before the acknowledgement", excerpt(method(first)))));
    }
    let id = &transcript::request(exchange)["id"];
    let was_asked_for = [ACKNOWLEDGED, "notifications/tools/list_changed", "notifications/cancelled"];
    for message in &probed.aside {
        let name = excerpt(method(message));
        if !was_asked_for.contains(&method(message)) {
            return Some(broken(exchange, format!("{name} comes on a subscription that did not ask for it")));
        }
        let is_marked = json::same(&message["params"]["_meta"][format!("{META}subscriptionId")], id);
        if !is_marked && method(message) != "notifications/cancelled" {
            return Some(broken(exchange, format!("{name} lacks the subscription's id in _meta")));
        }
    }
    Some(holds())
}

/// For `spec.http`. Only the earlier revisions resume a stream, which is what the ids are for.
pub fn event_ids(record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut streams = HashMap::new();
    for session in record.musts.sessions.iter().filter(|session| !session.is_modern) {
        for probed in &session.answers {
            let exchange = &probed.reply.exchange;
            let session_id = exchange.request.headers.get(SESSION_HEADER).or(exchange.header(SESSION_HEADER));
            for id in transcript::event_ids(exchange) {
                let problem = format!("two streams have an event with the id `{}`", excerpt(&id));
                let first_stream = *streams.entry((session_id, id)).or_insert(exchange.serial);
                findings.push(verdict(probed, (first_stream != exchange.serial).then_some(problem)));
            }
        }
    }
    findings
}
