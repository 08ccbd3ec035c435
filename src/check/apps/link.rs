//! The keys of a tool's `_meta` that tie it to its widget.

use serde_json::Value;

use crate::base::{json, text};
use crate::check::{Finding, quirks};
use crate::inspect::widget::{self, LINKS};
use crate::model::policy::Policy;
use crate::model::profile::behaviour::Apps;
use crate::model::record::Journey;
use crate::model::stage::Party;

const STATUS_KEYS: [&str; 2] = ["openai/toolInvocation/invoking", "openai/toolInvocation/invoked"];
const MAX_STATUS_CHARS: usize = 64;

pub fn findings(_: &Policy, journey: &Journey) -> Vec<Finding> {
    let host = &journey.profile.behaviour.apps;
    if host.mime_types.is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for tool in journey.tools().iter().filter(|tool| tool.has_ui_keys) {
        let meta = tool.parse()["_meta"].take();
        let problems = problems(&meta, host);
        if !problems.is_empty() {
            let mut finding = Finding::warn(Party::Tool, problems.join("; ")).about(&tool.name);
            finding.exchange = journey.catalogue.as_ref().and_then(|catalogue| catalogue.first_page.clone());
            findings.push(finding);
        }
    }
    if findings.is_empty() && !journey.features.widgets.is_empty() {
        return vec![Finding::pass(text::count(journey.features.widgets.len(), "widget"))];
    }
    quirks::capped(findings)
}

fn problems(meta: &Value, host: &Apps) -> Vec<String> {
    let mut problems = Vec::new();
    match (widget::linked(meta, host), LINKS.into_iter().find(|key| widget::link(meta, key).is_some())) {
        (None, Some(key)) => problems.push(format!("only {key} names its widget, and this host does not read that")),
        (Some(uri), _) if !uri.starts_with("ui://") => {
            problems.push(format!("its widget's URI, {}, does not begin with ui://", text::excerpt(uri)));
        }
        _ => {}
    }
    if let [Some(nested), Some(flat)] = [LINKS[0], LINKS[1]].map(|key| widget::link(meta, key))
        && nested != flat
    {
        problems.push(format!("{} and {} name different widgets", LINKS[0], LINKS[1]));
    }
    let visibility = &meta["ui"]["visibility"];
    let is_known = |one: &Value| one == "model" || one == "app";
    if !visibility.is_null() && (json::items(visibility).is_empty() || !json::items(visibility).iter().all(is_known)) {
        problems.push("ui.visibility must be an array of \"model\" and \"app\"".to_owned());
    }
    for key in STATUS_KEYS.into_iter().filter(|_| host.openai) {
        if meta[key].as_str().is_some_and(|status| status.chars().count() > MAX_STATUS_CHARS) {
            problems.push(format!("{key} is longer than {MAX_STATUS_CHARS} characters"));
        }
    }
    problems
}
