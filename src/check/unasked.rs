//! The calls that the tester chose by itself. A sound tool may refuse those, so they fail a run only on more.

use super::Finding;
use crate::base::text;
use crate::model::mcp::INVALID_PARAMS;
use crate::model::record::{Call, Journey};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};
use crate::model::tool::{Tool, pick};

const NOT_ARGUMENTS: &str =
    "the error is not about arguments: look for these calls in the server's log, and at what the tools depend on";

struct Erring<'a> {
    call: &'a Call,
    tool: &'a Tool,
    reply: &'a Reply,
    complaint: String,
}

/// Whether a read-only tool was left alone because of what it might return.
pub fn withheld_a_tool(journey: &Journey) -> bool {
    journey.tools().iter().any(|tool| tool.read_only && pick::may_return_secrets(&tool.name))
}

pub fn judge(journey: &Journey) -> Finding {
    if !journey.passed(Stage::Calls) {
        return Finding::skip("the calls were not reached, or not answered");
    }
    let (mut called, mut erring, mut needs_a_person) = (Vec::new(), Vec::new(), false);
    // The tools that a [[call]] has shown to work.
    let mut proven = Vec::new();
    for call in journey.calls.iter().flatten() {
        let Some((tool, reply)) = call.sent() else { continue };
        if reply.needed_person {
            needs_a_person |= call.asked.is_none();
        } else if call.asked.is_some() {
            proven.extend(reply.is_served().then_some(&call.tool));
        } else {
            called.push(&call.tool);
            erring.extend(reply.complaint().map(|complaint| Erring { call, tool, reply, complaint }));
        }
    }
    if called.is_empty() && needs_a_person {
        return Finding::skip("the tools ask for a person's input, or for a capability that this client lacks");
    }
    if called.is_empty() {
        let finding = Finding::skip("no tool is marked readOnlyHint and safe to call without invented arguments");
        return Finding { excused: withheld_a_tool(journey), ..finding };
    }
    let Some(first) = erring.first() else { return Finding::pass(format!("called {}", text::list(called))) };

    let groups = by_complaint(&erring);
    let told: Vec<String> = groups
        .iter()
        .map(|group| format!("{} → {}", text::list(group.iter().map(|one| &one.call.tool)), group[0].complaint))
        .collect();
    let told = told.join("; ");
    let all_err = erring.len() == called.len();
    let is_only_barred = erring.iter().all(|one| one.reply.exchange.status_in(&[403]));
    let finding = if all_err && erring.len() > 1 && proven.is_empty() && !is_only_barred {
        Finding::fail(Party::Tool, format!("every call errs: {told}"))
    } else if !all_err && erring.iter().any(|one| crashed(one) && !proven.contains(&&one.call.tool)) {
        Finding::fail(Party::Tool, told)
    } else {
        Finding::warn(Party::Tool, told)
    };
    // Tools with different parameters do not refuse their arguments in the same words.
    let is_beyond_arguments = |group: &Vec<&Erring<'_>>| {
        let says_so = group[0].reply.error_code() == Some(INVALID_PARAMS);
        !says_so && (group.len() > 1 || !group[0].tool.has_parameters())
    };
    let finding =
        if groups.iter().all(is_beyond_arguments) && !is_only_barred { finding.fix(NOT_ARGUMENTS) } else { finding };
    finding.at(&first.reply.exchange)
}

/// With no arguments to reject, a protocol error is the tool's own crash.
fn crashed(one: &Erring<'_>) -> bool {
    one.reply.exchange.succeeded()
        && one.reply.error_code().is_some_and(|code| code != INVALID_PARAMS)
        && one.call.arguments.as_object().is_some_and(|arguments| arguments.is_empty())
}

/// The calls that met the same error, but for an event id, a time or the tool's own name.
fn by_complaint<'a, 'b>(erring: &'a [Erring<'b>]) -> Vec<Vec<&'a Erring<'b>>> {
    let gist =
        |one: &Erring<'_>| (one.reply.error_code(), text::without_ids(&one.complaint.replace(&one.call.tool, "")));
    let mut groups: Vec<Vec<&Erring<'_>>> = Vec::new();
    for one in erring {
        match groups.iter_mut().find(|group| gist(group[0]) == gist(one)) {
            Some(group) => group.push(one),
            None => groups.push(vec![one]),
        }
    }
    groups
}
