//! Probes of tools, prompts, resources and tasks. Each only reads.

use serde_json::{Map, Value, json};

use super::prober::Prober;
use crate::base::json;
use crate::inspect::transcript;
use crate::model::exchange::{Request, Response};
use crate::model::mcp::LEGACY;
use crate::model::record::{Probe, Probed, ProbedList};
use crate::model::tool::{Tool, pick};
use crate::protocol::mcp::Session;

const MAX_PAGES: usize = 10;
const MISSING_RESOURCE: &str = "mcp-smoke://no-such-resource";
const MADE_UP: &str = "mcp-smoke-made-up";

pub async fn probe(prober: &mut Prober<'_>) {
    let session = prober.session.clone();
    let mut lists = Vec::new();
    for key in ["tools", "prompts", "resources"] {
        if session.is_modern() && prober.declares(key) {
            lists.push(read_pages(prober, key).await);
        }
    }
    take_over_calls(prober);
    let mut requests = calls(prober);
    requests.extend(tasks(prober));
    requests.push((Probe::ListPrompts, session.prepare("prompts/list", Value::Null)));
    requests.push((Probe::ListResources, session.prepare("resources/list", Value::Null)));
    prober.ask_all(requests).await;

    let mut requests = prompts(prober);
    requests.extend(resources(prober));
    prober.ask_all(requests).await;
    for list in &mut lists {
        list_again(prober, list).await;
    }
    prober.seen.lists = lists;
}

async fn read_pages(prober: &Prober<'_>, key: &'static str) -> ProbedList {
    let mut list = ProbedList { key, pages: Vec::new(), relisted: Vec::new() };
    let mut params = Value::Null;
    for _ in 0..MAX_PAGES {
        let reply = prober.send(prober.session.prepare(&format!("{key}/list"), params)).await;
        let page = transcript::list_page(&reply, key);
        let cursor = page.next_cursor.clone();
        list.pages.push(page);
        let Some(cursor) = cursor else { break };
        params = json!({"cursor": cursor});
    }
    list
}

/// A list may change over time, so one that has changed is asked for once more.
async fn list_again(prober: &Prober<'_>, list: &mut ProbedList) {
    // Which items fall on the first of several pages may be chance.
    let [only] = list.pages.as_slice() else { return };
    if only.names.is_none() || prober.has_lost_its_process() {
        return;
    }
    for _ in 0..2 {
        let request = prober.session.prepare(&format!("{}/list", list.key), Value::Null);
        let reply = prober.send(request.with(|options| options.fresh_connection = true)).await;
        let page = transcript::list_page(&reply, list.key);
        let is_unchanged = page.names == only.names;
        list.relisted.push(page);
        if is_unchanged {
            return;
        }
    }
}

/// The journey's own calls are evidence too, and those that erred are not made again.
fn take_over_calls(prober: &mut Prober<'_>) {
    if prober.journey.is_modern() != prober.session.is_modern() {
        return;
    }
    for (_, reply) in prober.journey.calls.iter().flatten().filter_map(|call| call.sent()) {
        let aside = transcript::aside(&reply.exchange);
        prober.seen.answers.push(Probed { probe: Probe::ClientCall, reply: reply.clone(), aside });
    }
}

fn calls(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let session = &prober.session;
    let calls = prober.repeatable_calls();
    let mut requests = Vec::new();
    for (index, (tool, call)) in calls.iter().enumerate() {
        let meta = json!({"progressToken": format!("mcp-smoke-progress-{index}")});
        requests.push((Probe::CallWithProgress, session.prepare_call(tool, &call.arguments, param("_meta", meta))));
    }
    if let Some((tool, _)) = calls.iter().find(|(tool, _)| needs_an_argument(tool)) {
        requests.push((Probe::CallWithoutArguments, session.prepare_call(tool, &json!({}), Map::new())));
    }
    // A server that declares tasks would start one.
    if let Some((tool, call)) = calls.first()
        && has_tasks_in_its_revision(session)
        && !prober.declares("tasks")
    {
        requests.push((Probe::CallAsTask, session.prepare_call(tool, &call.arguments, param("task", json!({})))));
    }
    requests
}

fn param(name: &str, value: Value) -> Map<String, Value> {
    Map::from_iter([(name.to_owned(), value)])
}

/// Whether an argument is required that the server cannot fill in from the schema.
fn needs_an_argument(tool: &Tool) -> bool {
    let schema = &tool.definition()["inputSchema"];
    json::strings(&schema["required"]).into_iter().any(|name| {
        let property = &schema["properties"][name];
        ["default", "const", "$ref"].iter().all(|keyword| property.get(keyword).is_none())
    })
}

fn has_tasks_in_its_revision(session: &Session) -> bool {
    session.version.as_deref() == Some(LEGACY[0])
}

fn tasks(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let session = &prober.session;
    let mut requests = Vec::new();
    if !has_tasks_in_its_revision(session) || !prober.declares("tasks") {
        return requests;
    }
    for method in ["tasks/get", "tasks/result"] {
        requests.push((Probe::UnknownTask, session.prepare(method, json!({"taskId": MADE_UP}))));
    }
    if prober.seen.capabilities["tasks"]["list"].is_object() {
        requests.push((Probe::UnknownTaskCursor, session.prepare("tasks/list", json!({"cursor": MADE_UP}))));
    }
    requests
}

/// The listed items, less those that are named for secrets.
fn harmless_items(prober: &Prober<'_>, list: Probe, key: &str) -> Vec<Value> {
    let mut items = prober.answer_to(list).map(|reply| transcript::first_items(reply, key)).unwrap_or_default();
    items.retain(|item| {
        let names = [&item["name"], &item["uri"]];
        item["name"].is_string() && !names.into_iter().filter_map(Value::as_str).any(pick::may_return_secrets)
    });
    items
}

fn prompts(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let session = &prober.session;
    let prompts = harmless_items(prober, Probe::ListPrompts, "prompts");
    let mut requests = Vec::new();
    let needs_nothing = |prompt: &&Value| json::items(&prompt["arguments"]).iter().all(|one| one["required"] != true);
    if let Some(prompt) = prompts.iter().find(needs_nothing) {
        requests.push((Probe::GetPrompt, session.prepare("prompts/get", json!({"name": prompt["name"]}))));
    }
    if let Some(prompt) = prompts.iter().find(|prompt| prompt["arguments"][0]["name"].is_string())
        && !prober.declares("completions")
    {
        let params = json!({
            "ref": {"type": "ref/prompt", "name": prompt["name"]},
            "argument": {"name": prompt["arguments"][0]["name"], "value": ""},
        });
        requests.push((Probe::Complete, session.prepare("completion/complete", params)));
    }
    requests
}

fn resources(prober: &Prober<'_>) -> Vec<(Probe, Request)> {
    let session = &prober.session;
    let mut requests = Vec::new();
    let is_small = |resource: &&Value| resource["size"].as_u64().is_none_or(|size| size <= Response::KEPT as u64);
    if let Some(resource) = harmless_items(prober, Probe::ListResources, "resources").iter().find(is_small)
        && resource["uri"].is_string()
    {
        requests.push((Probe::ReadResource, session.prepare("resources/read", json!({"uri": resource["uri"]}))));
    }
    if session.is_modern() && prober.declares("resources") {
        requests.push((Probe::MissingResource, session.prepare("resources/read", json!({"uri": MISSING_RESOURCE}))));
    }
    requests
}
