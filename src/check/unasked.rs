//! The calls that the tester chose by itself. A sound tool may refuse those, so they fail a run only on more.

use super::Finding;
use crate::base::text;
use crate::model::mcp::INVALID_PARAMS;
use crate::model::record::{CallOutcome, Journey};
use crate::model::stage::{Party, Stage};
use crate::model::tool::pick;

const NOT_ARGUMENTS: &str =
    "the error is not about arguments: look for these calls in the server's log, and at what the tools depend on";

/// Whether a read-only tool was left alone because of what it might return.
pub fn withheld_a_tool(journey: &Journey) -> bool {
    journey.tools().iter().any(|tool| tool.read_only && pick::may_return_secrets(&tool.name))
}

/// The finding on the unasked calls of an imitated client.
pub fn judge(journey: &Journey) -> Finding {
    if !journey.passed(Stage::Calls) {
        return Finding::skip("the calls were not reached, or not answered");
    }
    let mut unasked = Vec::new();
    let mut proven = Vec::new();
    let mut needs_a_person = false;
    for call in journey.calls.iter().flatten() {
        let Some((_, reply)) = call.sent() else { continue };
        if reply.needed_person {
            needs_a_person |= call.asked.is_none();
        } else if call.asked.is_none() {
            unasked.extend(call.outcome());
        } else if reply.is_served() {
            proven.push(call.tool.as_str());
        }
    }
    if unasked.is_empty() && needs_a_person {
        return Finding::skip("the tools ask for a person's input, or for a capability that this client lacks");
    }
    if unasked.is_empty() {
        let finding = Finding::skip("no tool is marked readOnlyHint and safe to call without invented arguments");
        return Finding { excused: withheld_a_tool(journey), ..finding };
    }
    judge_outcomes(&unasked, &proven)
}

/// The finding on unasked calls, whoever made them. `proven` are the tools that a `[[call]]` has shown to work.
pub fn judge_outcomes(calls: &[CallOutcome], proven: &[&str]) -> Finding {
    let erring: Vec<&CallOutcome> = calls.iter().filter(|call| call.complaint.is_some()).collect();
    let Some(first) = erring.first() else {
        return Finding::pass(format!("called {}", text::list(calls.iter().map(|call| &call.tool.name))));
    };
    let groups = by_complaint(&erring);
    let mut errors = Vec::new();
    for group in &groups {
        let tools = text::list(group.iter().map(|call| &call.tool.name));
        errors.push(format!("{tools} → {}", complaint(group[0])));
    }
    let errors = errors.join("; ");
    let all_err = erring.len() == calls.len();
    let is_only_barred =
        erring.iter().all(|call| call.exchange.as_ref().is_some_and(|answer| answer.status_in(&[403])));
    let one_crashed = erring.iter().any(|call| crashed(call) && !proven.contains(&call.tool.name.as_str()));
    let mut finding = if all_err && erring.len() > 1 && proven.is_empty() && !is_only_barred {
        Finding::fail(Party::Tool, format!("every call errs: {errors}"))
    } else if !all_err && one_crashed {
        Finding::fail(Party::Tool, errors)
    } else {
        Finding::warn(Party::Tool, errors)
    };
    if !is_only_barred && groups.iter().all(|group| is_beyond_arguments(group)) {
        finding = finding.fix(NOT_ARGUMENTS);
    }
    Finding { exchange: first.exchange.clone(), ..finding }
}

fn complaint(call: &CallOutcome) -> &str {
    call.complaint.as_deref().unwrap_or_default()
}

/// Tools with different parameters do not refuse their arguments in the same words.
fn is_beyond_arguments(group: &[&CallOutcome]) -> bool {
    group[0].error_code != Some(INVALID_PARAMS) && (group.len() > 1 || !group[0].tool.has_parameters())
}

/// With no arguments to reject, a protocol error is the tool's own crash.
fn crashed(call: &CallOutcome) -> bool {
    call.exchange.as_ref().is_some_and(|answer| answer.succeeded())
        && call.error_code.is_some_and(|code| code != INVALID_PARAMS)
        && call.arguments.as_object().is_some_and(|arguments| arguments.is_empty())
}

/// The calls that met the same error, but for an event id, a time or the tool's own name. No group is empty.
fn by_complaint<'a>(erring: &[&'a CallOutcome]) -> Vec<Vec<&'a CallOutcome>> {
    let gist = |call: &CallOutcome| (call.error_code, text::without_ids(&complaint(call).replace(&call.tool.name, "")));
    let mut groups: Vec<Vec<&CallOutcome>> = Vec::new();
    for call in erring {
        match groups.iter_mut().find(|group| gist(group[0]) == gist(call)) {
            Some(group) => group.push(call),
            None => groups.push(vec![call]),
        }
    }
    groups
}
