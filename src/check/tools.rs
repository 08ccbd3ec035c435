//! The catalogue, by each client's rules.

use super::Presence;
use super::quirks::capped;
use super::{Check, Finding, Rule, TOOLS, spec};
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
        rule: Rule::Stage(|journey| {
            format!(
                "{} on {}",
                count(journey.tools().len(), "tool"),
                count(journey.catalogue.as_ref().map_or(0, |catalogue| catalogue.pages), "page")
            )
        }),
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
        rule: Rule::Cause(|_, stop| (stop.is(Cause::CursorLoop)).then(|| Finding::fail(Party::Server, &stop.detail))),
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
        rule: Rule::Client(size),
    },
];

fn has_tools(journey: &Journey) -> bool {
    journey.catalogue.as_ref().is_some_and(|catalogue| !catalogue.listed.is_empty())
}

fn valid_schemas(_: &Policy, journey: &Journey) -> Vec<Finding> {
    let listed = journey.catalogue.iter().flat_map(|catalogue| &catalogue.listed);
    let mut named = std::collections::HashSet::new();
    let defects = listed.filter_map(|tool| {
        Some(
            Finding::fail(Party::Tool, format!("its schema is not a schema; {}", tool.defect.as_ref()?))
                .about(&text::clip(&tool.name, 200)),
        )
    });
    match capped(defects.filter(|finding| named.insert(finding.subject.clone())).collect()) {
        none if none.is_empty() => vec![if has_tools(journey) {
            Finding::pass("every schema is valid")
        } else {
            Finding::skip("no tools were listed")
        }],
        defects => defects,
    }
}

fn size(_: &Policy, journey: &Journey) -> Vec<Finding> {
    let Some(handshake) = journey.handshake.as_ref().filter(|_| journey.passed(Stage::Tools)) else {
        return vec![Finding::skip("no tools were listed")];
    };
    let (tools, limits) = (journey.tools(), &journey.profile.behaviour.limits);
    let over = |amount: usize, limit: usize| limit > 0 && amount > limit;
    let tokens = tools.iter().map(|tool| tool.size()).sum::<usize>() / BYTES_PER_TOKEN;
    let long_names =
        text::list(tools.iter().map(|tool| &tool.name).filter(|name| over(name.chars().count(), limits.name_length)));
    let problems: Vec<String> = [
        over(tools.len(), limits.tools)
            .then(|| format!("{} tools are more than the client's {}", tools.len(), limits.tools)),
        over(tokens, limits.catalogue_tokens).then(|| {
            format!(
                "the definitions come to about {tokens} tokens, and the client may refuse more than {}",
                limits.catalogue_tokens
            )
        }),
        (!long_names.is_empty()).then(|| {
            format!("the client takes names of up to {} characters, fewer than in {long_names}", limits.name_length)
        }),
    ]
    .into_iter()
    .flatten()
    .collect();
    vec![match tools {
        [] if !handshake.declares_tools => Finding::skip("the server offers no tools"),
        [] => Finding::warn(Party::Server, "the client connects, but has no tools")
            .fix("check that the tools are registered, and that this client's scope may see them"),
        _ if problems.is_empty() => Finding::pass("within the client's known limits"),
        _ => Finding::warn(Party::Server, problems.join("; ")),
    }]
}
