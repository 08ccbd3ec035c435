//! Whether a result that is well formed also reaches the client's model.

use serde_json::Value;

use super::{Check, Finding, Presence, Rule, TOOLS};
use crate::base::{json, text};
use crate::model::profile::Profile;
use crate::model::record::{Call, Journey};
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[Check {
    id: "calls.content",
    stage: Some(Stage::Calls),
    holds: "a result is within the client's limit, and of a kind that it takes",
    fix: "return less, with paging or a filter; give a file as text, or as a link that a person can open",
    reference: TOOLS,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| findings(journey)),
}];

/// One for each tool, from its first result that has a problem.
fn findings(journey: &Journey) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for (tool, reply) in journey.calls.iter().flatten().filter_map(Call::sent) {
        if let Some(problem) = reply.result().and_then(|result| problem(result, &journey.profile))
            && findings.iter().all(|finding| finding.subject.as_ref() != Some(&tool.name))
        {
            findings.push(Finding::warn(Party::Tool, problem).about(&tool.name).at(&reply.exchange).excused());
        }
    }
    findings
}

fn problem(result: &Value, profile: &Profile) -> Option<String> {
    let blocks = json::items(&result["content"]);
    for resource in blocks.iter().map(|block| &block["resource"]).filter(|resource| resource["blob"].is_string()) {
        let kind = resource["mimeType"].as_str().unwrap_or("no type");
        if !kind.starts_with("image/") && !profile.behaviour.features.embedded_files {
            return Some(format!(
                "the result embeds a blob ({}), and the client fails such a call",
                text::excerpt(kind)
            ));
        }
    }
    let limit = profile.behaviour.limits.result_characters;
    let length: usize = blocks.iter().filter_map(|block| block["text"].as_str()).map(|text| text.chars().count()).sum();
    if limit == 0 || length <= limit {
        return None;
    }
    Some(format!("the result has {length} characters of text, and the client's model gets at most {limit}"))
}
