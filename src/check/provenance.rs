//! The `meta.content_provenance` tag of the site envelope, by which a result says how far its content is trusted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Check, Finding, Presence, Rule, calls, spec, unasked};
use crate::base::text;
use crate::model::policy::Policy;
use crate::model::record::{Call, Record};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};

const KNOWN_TAGS: [&str; 3] = ["server_generated_trusted", "site_source_untrusted", "site_rendered_public_untrusted"];

pub const CHECKS: &[Check] = &[Check {
    id: "calls.provenance",
    stage: Some(Stage::Calls),
    holds: "where results carry meta.content_provenance, every tool's has a known value",
    fix: "tag this tool's results too, with server_generated_trusted, site_source_untrusted or \
              site_rendered_public_untrusted",
    reference: spec!("2026-07-28/server/tools#security-considerations"),
    presence: Presence::ForEachSample,
    rule: Rule::Server(provenance),
}];

/// A finding for each tool that gave a result, if any result is tagged.
fn provenance(_: &Policy, record: &Record) -> Vec<Finding> {
    let by_tool = tags_by_tool(record);
    let tagged: Vec<&str> =
        by_tool.iter().filter(|(_, tags)| tags.iter().any(Option::is_some)).map(|(name, _)| *name).collect();
    if tagged.is_empty() {
        let excused =
            record.journeys.iter().any(|journey| unasked::withheld_a_tool(journey) && !journey.called_a_tool());
        return vec![Finding { excused, ..Finding::skip("no result carries meta.content_provenance") }];
    }
    let mut findings = Vec::new();
    for (name, tags) in &by_tool {
        let others_are_tagged = tagged.iter().any(|other| other != name);
        findings.push(judge_tool(tags, others_are_tagged).about(name));
    }
    findings
}

/// For each tool, the tag of each of its whole and successful results.
fn tags_by_tool(record: &Record) -> BTreeMap<&str, Vec<Option<String>>> {
    let mut tags: BTreeMap<&str, Vec<Option<String>>> = BTreeMap::new();
    for journey in calls::all_journeys(record) {
        for (tool, reply) in journey.calls.iter().flatten().filter_map(Call::sent) {
            if reply.complaint().is_none() && !reply.abridged {
                tags.entry(&tool.name).or_default().push(tag_of(reply));
            }
        }
    }
    tags
}

fn tag_of(reply: &Reply) -> Option<String> {
    match &reply.payload()["meta"]["content_provenance"] {
        Value::Null => None,
        Value::String(tag) => Some(text::excerpt(tag)),
        other => Some(text::json_excerpt(other)),
    }
}

fn judge_tool(tags: &[Option<String>], others_are_tagged: bool) -> Finding {
    let Some(problem) = tags.iter().find_map(|tag| problem_with(tag.as_deref())) else {
        let distinct: BTreeSet<&String> = tags.iter().flatten().collect();
        return Finding::pass(text::list(distinct));
    };
    let message = format!("its content_provenance {problem}, so its results count as untrusted");
    if others_are_tagged {
        Finding::warn(Party::Tool, format!("{message}; other tools are tagged"))
    } else {
        Finding::skip(message)
    }
}

fn problem_with(tag: Option<&str>) -> Option<String> {
    match tag {
        None => Some("is missing".to_owned()),
        Some(tag) if KNOWN_TAGS.contains(&tag) => None,
        Some(tag) => Some(format!("\"{tag}\" is unknown")),
    }
}
