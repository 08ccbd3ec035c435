//! Whether a result that is well formed also reaches the client's model.

use std::collections::HashSet;

use serde_json::Value;

use super::{Check, Finding, Presence, Rule, TOOLS};
use crate::base::{json, text};
use crate::inspect::shapes::Reader;
use crate::inspect::{call, items};
use crate::model::mcp::TOOL_CALL;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::ModelGets;
use crate::model::record::{Call, Journey};
use crate::model::stage::{Party, Stage};
use crate::model::tool::Tool;

/// The same answer in other words differs by fewer than these.
const MANY_WORDS: usize = 20;
/// Enough to tell whether two parts say the same.
const MAX_WORDS: usize = 2000;

/// How the files of each type begin.
const IMAGE_SIGNATURES: [(&[u8], &str); 4] =
    [(b"\x89PNG", "image/png"), (b"\xff\xd8\xff", "image/jpeg"), (b"GIF8", "image/gif"), (b"RIFF", "image/webp")];

const FIX_OF_PARTS: &str = "put the whole answer into a text block, and into structuredContent if there is any";

pub const CHECKS: &[Check] = &[Check {
    id: "calls.content",
    stage: Some(Stage::Calls),
    holds: "a result reaches the client's model: within its limit, of a kind that it takes, in the part that it reads",
    fix: "return less, with paging or a filter; give a file as text, or as a link that a person can open",
    reference: TOOLS,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| findings(journey)),
}];

/// One for each tool, from its first result that has a problem.
fn findings(journey: &Journey) -> Vec<Finding> {
    let reader = Reader::in_era(&journey.profile, TOOL_CALL, journey.is_modern());
    let mut findings: Vec<Finding> = Vec::new();
    for (tool, reply) in journey.calls.iter().flatten().filter_map(Call::sent) {
        let Some(result) = reply.result() else { continue };
        if findings.iter().any(|finding| finding.subject.as_ref() == Some(&tool.name)) {
            continue;
        }
        // A flaw in its form is another check's to tell.
        let is_sound =
            call::whole_result(reply).is_some_and(call::is_final) && call::result_flaw(reader, tool, result).is_none();
        let finding = if let Some(problem) = too_much(result, &journey.profile) {
            Finding::warn(Party::Tool, problem)
        } else if let Some(problem) = odd_image(result, &journey.profile) {
            Finding::warn(Party::Tool, problem).fix("send a PNG, JPEG, GIF or WebP, under its own mimeType")
        } else if is_sound && let Some(problem) = left_out(tool, result, &journey.profile) {
            Finding::warn(Party::Tool, problem).fix(FIX_OF_PARTS)
        } else {
            continue;
        };
        findings.push(finding.about(&tool.name).at(&reply.exchange).excused());
    }
    findings
}

fn texts(result: &Value) -> impl Iterator<Item = &str> {
    json::items(&result["content"]).iter().filter_map(|block| block["text"].as_str())
}

fn too_much(result: &Value, profile: &Profile) -> Option<String> {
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
    let length: usize = texts(result).map(|text| text.chars().count()).sum();
    if limit == 0 || length <= limit {
        return None;
    }
    Some(format!("the result has {length} characters of text, and the client's model gets at most {limit}"))
}

fn odd_image(result: &Value, profile: &Profile) -> Option<String> {
    let taken = &profile.behaviour.features.image_types;
    if taken.is_empty() {
        return None;
    }
    for image in json::items(&result["content"]).iter().filter(|block| block["type"] == "image") {
        let Some(stated) = image["mimeType"].as_str().map(str::to_ascii_lowercase) else { continue };
        if !taken.contains(&stated) {
            return Some(format!(
                "the result has an image of the type {}, which the model may not take",
                text::excerpt(&stated)
            ));
        }
        let start = image["data"].as_str().and_then(|data| items::decoded(data.get(..8)?)).unwrap_or_default();
        if let Some((_, real)) = IMAGE_SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature))
            && *real != stated
        {
            return Some(format!("the result has an {real} under the type {stated}, which the model may refuse"));
        }
    }
    None
}

/// Says so if the answer is in a part that the client does not pass on.
fn left_out(tool: &Tool, result: &Value, profile: &Profile) -> Option<String> {
    let structure = &result["structuredContent"];
    let model_gets = profile.behaviour.features.model_gets;
    // A widget's data is for the widget.
    if model_gets == ModelGets::Both || structure.is_null() || tool.has_ui_keys {
        return None;
    }
    let mut of_text = HashSet::new();
    for text in texts(result) {
        add_words(&mut of_text, text);
    }
    let mut of_structure = HashSet::new();
    add_values(&mut of_structure, structure);
    let has_no_content = json::items(&result["content"]).is_empty() && !of_structure.is_empty();
    let problem = match model_gets {
        ModelGets::Text if has_no_content || says_far_more(&of_structure, &of_text) => {
            "most of the answer is only in structuredContent, and the client's model gets only the text"
        }
        ModelGets::Structure if says_far_more(&of_text, &of_structure) => {
            "most of the answer is only in the text, and the client's model gets only structuredContent"
        }
        _ => return None,
    };
    Some(problem.to_owned())
}

fn says_far_more(lost: &HashSet<String>, kept: &HashSet<String>) -> bool {
    let missing = lost.difference(kept).count();
    missing >= MANY_WORDS && missing > 2 * kept.len()
}

fn add_words(words: &mut HashSet<String>, text: &str) {
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if words.len() == MAX_WORDS {
            return;
        }
        words.insert(word.to_lowercase());
    }
}

/// The keys count too, since the text is often the same JSON.
fn add_values(words: &mut HashSet<String>, value: &Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                add_words(words, key);
                add_values(words, member);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_values(words, item);
            }
        }
        Value::String(text) => add_words(words, text),
        other => add_words(words, &other.to_string()),
    }
}
