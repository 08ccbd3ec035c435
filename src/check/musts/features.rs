//! The MUSTs of tools, prompts, resources, caching and tasks.

use serde_json::Value;

use super::Must;
use super::answers::{answers_to, broken, draws, each, has_code, holds, verdict};
use crate::base::json;
use crate::check::Finding;
use crate::inspect::transcript;
use crate::model::mcp::{INVALID_PARAMS, METHOD_NOT_FOUND};
use crate::model::record::{ListPage, Probe, Probed, ProbedList, ProbedSession, Record};
use crate::model::shape;

pub const RULES: &[Must] = &[
    Must {
        name: "capabilities",
        fix: "declare each feature that you serve in the server's capabilities",
        judge: |record| each(record, declared),
    },
    Must {
        name: "stable-list",
        fix: "make a list depend on the request's token alone, not on its connection or on earlier requests",
        judge: |record| lists(record).filter_map(stable_list).collect(),
    },
    Must {
        name: "page-scope",
        fix: "give all pages of a list one cacheScope",
        judge: |record| lists(record).filter_map(page_scope).collect(),
    },
    Must {
        name: "tool-input",
        fix: "check a call's arguments against the tool's inputSchema",
        judge: |record| answers_to(record, &[Probe::CallWithoutArguments], tool_input),
    },
    Must {
        name: "prompt-content",
        fix: "give each message a role and one content block; binary data is Base64, with a mimeType; \
              in 2026-07-28, add resultType",
        judge: |record| answers_to(record, &[Probe::GetPrompt], prompt_content),
    },
    Must {
        name: "resource-content",
        fix: "give each content a URI, and text or a Base64 blob; in 2026-07-28, add resultType, ttlMs and cacheScope",
        judge: |record| answers_to(record, &[Probe::ReadResource], resource_content),
    },
    Must {
        name: "missing-resource",
        fix: "answer a read of a resource that does not exist with the error -32602",
        judge: |record| answers_to(record, &[Probe::MissingResource], missing_resource),
    },
    Must {
        name: "unknown-task",
        fix: "answer an unknown taskId or cursor with the error -32602",
        judge: |record| {
            let probes = [Probe::UnknownTask, Probe::UnknownTaskCursor];
            answers_to(record, &probes, |_, probed| Some(has_code(probed, INVALID_PARAMS)))
        },
    },
    Must {
        name: "task-support",
        fix: "ignore `task` unless you declare tasks; refuse a plain call of a tool that requires one with -32601",
        judge: task_support,
    },
];

fn declared(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let (capability, is_served) = match probed.probe {
        Probe::ListPrompts => ("prompts", !transcript::first_items(&probed.reply, "prompts").is_empty()),
        Probe::ListResources => ("resources", !transcript::first_items(&probed.reply, "resources").is_empty()),
        Probe::Complete => ("completions", !json::items(&probed.reply.result()?["completion"]["values"]).is_empty()),
        _ => return None,
    };
    let is_declared = !session.capabilities[capability].is_null();
    let exchange = &probed.reply.exchange;
    if exchange.is_transient() && !exchange.request.is_stdio() {
        return Some(Finding::inconclusive(exchange));
    }
    if !is_served {
        return None;
    }
    Some(verdict(probed, (!is_declared).then(|| format!("the server has {capability}, but does not declare them"))))
}

fn lists(record: &Record) -> impl Iterator<Item = &ProbedList> {
    record.musts.sessions.iter().flat_map(|session| &session.lists)
}

/// The finding on the first page that is no list, if there is one.
fn unread(pages: &[ListPage]) -> Option<Finding> {
    pages.iter().find(|page| page.names.is_none()).map(|page| Finding::no_verdict(&page.exchange))
}

fn stable_list(ProbedList { key, pages, relisted }: &ProbedList) -> Option<Finding> {
    if let Some(finding) = unread(pages).or_else(|| unread(relisted)) {
        return Some(finding);
    }
    match relisted.as_slice() {
        [] => None,
        [_] => Some(holds()),
        [second, third] if second.names == third.names => {
            Some(Finding::untested(format!("{key}/list changed once, as time or a request may have made it")))
        }
        [.., last] => Some(broken(&last.exchange, format!("{key}/list differs from connection to connection"))),
    }
}

fn page_scope(ProbedList { key, pages, .. }: &ProbedList) -> Option<Finding> {
    let [first, _, ..] = pages.as_slice() else { return None };
    if let Some(finding) = unread(pages) {
        return Some(finding);
    }
    match pages.iter().find(|page| page.cache_scope != first.cache_scope) {
        Some(page) => Some(broken(&page.exchange, format!("a later page of {key}/list has another cacheScope"))),
        None => Some(holds()),
    }
}

fn tool_input(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let reply = &probed.reply;
    if reply.result().is_some_and(|result| result["resultType"] == "input_required") {
        return None;
    }
    let is_refused = reply.failure().is_some() && reply.exchange.status() < Some(500);
    Some(if is_refused { holds() } else { draws(probed, "a refusal") })
}

/// The result, unless the server would not give it, asked back, or gave more than we hold.
fn whole_result(probed: &Probed) -> Option<&Value> {
    probed.reply.result().filter(|result| result["resultType"] != "input_required" && !probed.reply.abridged)
}

fn is_base64(value: &Value) -> bool {
    value.as_str().is_some_and(shape::is_base64)
}

fn contents_problem(contents: &Value) -> Option<&'static str> {
    if contents["uri"].as_str().is_none_or(|uri| url::Url::parse(uri).is_err()) {
        Some("a resource without a valid URI")
    } else if !contents["text"].is_string() && !is_base64(&contents["blob"]) {
        Some("a resource with neither text nor a blob in Base64")
    } else {
        None
    }
}

fn message_problem(message: &Value) -> Option<&'static str> {
    let block = &message["content"];
    if message["role"] != "user" && message["role"] != "assistant" {
        return Some("a message whose role is neither user nor assistant");
    }
    let has_media_type = block["mimeType"].as_str().is_some_and(|name| name.contains('/'));
    match block["type"].as_str() {
        None => Some("a message without one content block"),
        Some("image" | "audio") if !is_base64(&block["data"]) => Some("binary data that is not Base64"),
        Some("image" | "audio") if !has_media_type => Some("binary data without a mimeType"),
        Some("resource") => contents_problem(&block["resource"]),
        Some(_) => None,
    }
}

fn prompt_content(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let result = whole_result(probed)?;
    let problem = match result["messages"].as_array() {
        Some(_) if session.is_modern && result["resultType"] != "complete" => Some("no valid resultType"),
        Some(messages) => messages.iter().find_map(message_problem),
        None => Some("no list of messages"),
    };
    Some(verdict(probed, problem.map(|problem| format!("prompts/get gives {problem}"))))
}

fn resource_content(session: &ProbedSession, probed: &Probed) -> Option<Finding> {
    let result = whole_result(probed)?;
    let has_hints = result["ttlMs"].as_f64().is_some_and(|ttl| ttl >= 0.0)
        && matches!(result["cacheScope"].as_str(), Some("public" | "private"));
    let problem = match result["contents"].as_array() {
        None => Some("no list of contents"),
        Some(_) if session.is_modern && result["resultType"] != "complete" => Some("no valid resultType"),
        Some(_) if session.is_modern && !has_hints => Some("no valid ttlMs and cacheScope"),
        Some(contents) => contents.iter().find_map(contents_problem),
    };
    Some(verdict(probed, problem.map(|problem| format!("resources/read gives {problem}"))))
}

fn missing_resource(_: &ProbedSession, probed: &Probed) -> Option<Finding> {
    // A template may match any URI, and then the resource does exist.
    if probed.reply.result().is_some_and(|result| !json::items(&result["contents"]).is_empty()) {
        return None;
    }
    Some(has_code(probed, INVALID_PARAMS))
}

fn task_support(record: &Record) -> Vec<Finding> {
    let mut findings = answers_to(record, &[Probe::CallAsTask], |_, probed| {
        let is_plain = probed.reply.result().is_some_and(|result| result.get("task").is_none());
        Some(if is_plain { holds() } else { draws(probed, "the call's own result") })
    });
    let Some(journey) = &record.musts.journey else { return findings };
    findings.extend(answers_to_plain_calls(record, |name| {
        let tool = journey.tools().iter().find(|tool| tool.name == name);
        tool.is_some_and(|tool| tool.needs_a_task())
    }));
    findings
}

fn answers_to_plain_calls(record: &Record, requires_a_task: impl Fn(&str) -> bool) -> Vec<Finding> {
    each(record, |session, probed| {
        let has_tasks = !session.is_modern && session.capabilities["tasks"]["requests"]["tools"]["call"].is_object();
        let exchange = &probed.reply.exchange;
        if !has_tasks || probed.probe != Probe::ClientCall || exchange.is_transient() {
            return None;
        }
        let sent = transcript::request(exchange);
        requires_a_task(sent["params"]["name"].as_str()?).then(|| has_code(probed, METHOD_NOT_FOUND))
    })
}
