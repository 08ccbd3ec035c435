//! The catalogue, by each client's rules.

use std::collections::HashSet;

use super::attribution::blame_for;
use super::quirks::capped;
use super::{Check, Finding, Presence, Rule, TOOLS, spec};
use crate::base::text::{self, count};
use crate::model::policy::Policy;
use crate::model::record::{Cause, Journey};
use crate::model::stage::{Party, Stage};

pub const SCHEMA_VALID: &str = "tools.schema-valid";
const PAGINATION: &str = spec!("2026-07-28/server/utilities/pagination");
const SCHEMAS: &str = spec!("2026-07-28/basic#json-schema-usage");
/// The usual rough measure for English and JSON.
const BYTES_PER_TOKEN: usize = 4;

pub const CHECKS: &[Check] = &[
    Check {
        id: "tools.listed",
        stage: Some(Stage::Tools),
        holds: "tools/list succeeds",
        fix: "look for this request in the server's log",
        reference: TOOLS,
        presence: Presence::Always,
        rule: Rule::Stage(listed),
    },
    Check {
        id: "tools.declared",
        stage: Some(Stage::Tools),
        holds: "the server's capabilities declare its tools",
        fix: "declare the tools capability",
        reference: TOOLS,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_tools),
    },
    Check {
        id: "tools.cursor-loop",
        stage: Some(Stage::Tools),
        holds: "paging comes to an end",
        fix: "honour `cursor`, and leave nextCursor out on the last page",
        reference: PAGINATION,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::CursorLoop, Party::Server)),
    },
    Check {
        id: "tools.paging",
        stage: Some(Stage::Tools),
        holds: "the client sees every page, and knows the last",
        fix: "return all tools on one page, without nextCursor",
        reference: PAGINATION,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_tools),
    },
    Check {
        id: "tools.definition",
        stage: Some(Stage::Tools),
        holds: "each tool has the fields that the protocol requires",
        fix: "give each tool a name and an object inputSchema, and leave unset fields out",
        reference: TOOLS,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_tools),
    },
    Check {
        id: "tools.names",
        stage: Some(Stage::Tools),
        holds: "the client takes the names of tools and arguments",
        fix: "use distinct names of at most 64 letters, digits, _ and -",
        reference: spec!("2026-07-28/server/tools#tool-names"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_tools),
    },
    Check {
        id: SCHEMA_VALID,
        stage: Some(Stage::Tools),
        holds: "each inputSchema and outputSchema is a JSON Schema",
        fix: "correct the schema at the place named; without $schema it is read as 2020-12",
        reference: SCHEMAS,
        presence: Presence::ForEachFault,
        rule: Rule::Client(valid_schemas),
    },
    Check {
        id: "tools.schema-subset",
        stage: Some(Stage::Tools),
        holds: "the schemas stay within what the client's model takes",
        fix: "keep to plain objects, typed arrays and string enums",
        reference: SCHEMAS,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_tools),
    },
    Check {
        id: "tools.size",
        stage: Some(Stage::Tools),
        holds: "there are tools, and no more than the client can offer",
        fix: "offer fewer tools, shorter names or shorter descriptions",
        reference: TOOLS,
        presence: Presence::Always,
        rule: Rule::Client(|_, journey| vec![size(journey)]),
    },
];

fn listed(journey: &Journey) -> String {
    let pages = journey.catalogue.as_ref().map_or(0, |catalogue| catalogue.pages);
    format!("{} on {}", count(journey.tools().len(), "tool"), count(pages, "page"))
}

fn has_tools(journey: &Journey) -> bool {
    journey.catalogue.as_ref().is_some_and(|catalogue| !catalogue.listed.is_empty())
}

fn valid_schemas(_: &Policy, journey: &Journey) -> Vec<Finding> {
    let tools = match &journey.catalogue {
        Some(catalogue) if !catalogue.listed.is_empty() => &catalogue.listed,
        _ => return vec![Finding::skip("no tools were listed")],
    };
    let offered: HashSet<&str> = journey.tools().iter().map(|tool| tool.name.as_str()).collect();
    let mut named = HashSet::new();
    let mut findings = Vec::new();
    for tool in tools {
        let Some(defect) = &tool.defect else { continue };
        let name = text::clip(&tool.name, 200);
        if !named.insert(name.clone()) {
            continue;
        }
        let message = format!("its schema is not a schema; {defect}");
        // A schema that never reaches the model cannot spoil the conversation.
        let finding = if offered.contains(tool.name.as_str()) {
            Finding::fail(Party::Tool, message)
        } else {
            Finding::warn(Party::Tool, format!("{message}; the client drops this tool"))
        };
        findings.push(finding.about(&name));
    }
    if findings.is_empty() {
        return vec![Finding::pass("every schema is valid")];
    }
    capped(findings)
}

fn size(journey: &Journey) -> Finding {
    let handshake = match &journey.handshake {
        Some(handshake) if journey.passed(Stage::Tools) => handshake,
        _ => return Finding::skip("no tools were listed"),
    };
    if journey.tools().is_empty() {
        if !handshake.declares_tools {
            return Finding::skip("the server offers no tools");
        }
        return Finding::warn(Party::Server, "the client connects, but has no tools")
            .fix("check that the tools are registered, and that this client's scope may see them");
    }
    let problems = exceeded_limits(journey);
    if problems.is_empty() {
        Finding::pass("within the client's known limits")
    } else {
        Finding::warn(Party::Server, problems.join("; "))
    }
}

/// Each of the client's limits that the tools exceed, in words.
fn exceeded_limits(journey: &Journey) -> Vec<String> {
    let tools = journey.tools();
    let limits = &journey.profile.behaviour.limits;
    let mut problems = Vec::new();
    if exceeds(tools.len(), limits.tools) {
        problems.push(format!("{} tools are more than the client's {}", tools.len(), limits.tools));
    }
    let tokens = tools.iter().map(|tool| tool.size()).sum::<usize>() / BYTES_PER_TOKEN;
    if exceeds(tokens, limits.catalogue_tokens) {
        let mut by_size: Vec<_> = tools.iter().collect();
        by_size.sort_by_key(|tool| std::cmp::Reverse(tool.size()));
        let largest = by_size.iter().take(3).map(|tool| format!("{} ({})", tool.name, tool.size() / BYTES_PER_TOKEN));
        problems.push(format!(
            "the definitions come to about {tokens} tokens, and the client may refuse more than {}; the largest are {}",
            limits.catalogue_tokens,
            text::list(largest)
        ));
    }
    let longest = limits.name_length;
    let names = tools.iter().map(|tool| &tool.name);
    let long_names = text::list(names.filter(|name| exceeds(name.chars().count(), longest)));
    if !long_names.is_empty() {
        problems.push(format!("these names are longer than the client's {longest} characters: {long_names}"));
    }
    problems
}

/// A limit of 0 is no limit.
fn exceeds(amount: usize, limit: usize) -> bool {
    limit > 0 && amount > limit
}
