//! Which tools each scope sees.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::{AUTHORIZATION, Check, Finding, Presence, Rule, Verdict, calls, judge, rfc};
use crate::base::json;
use crate::base::text::{self, count};
use crate::model::contract::{ANONYMOUS, LADDER, Scope, login_command};
use crate::model::mcp::INTERNAL_ERROR;
use crate::model::policy::Policy;
use crate::model::record::{Ending, Reason, Record, ScopeVisit};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};
use crate::model::tool::MAX_TOOLS;

pub const TOOLS_ID: &str = "scopes.tools";

pub const SESSION: Check = Check {
    id: "scopes.session",
    stage: Some(Stage::Scopes),
    holds: "each scope's credential opens a session and lists tools",
    fix: "check the scope's credential, and the server's log for this request",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|policy, record| each_visit(policy, record, session)),
};

pub const SESSION_BINDING: Check = Check {
    id: "scopes.session-binding",
    stage: Some(Stage::Scopes),
    holds: "a session sent another scope's token does not keep the first scope's tools",
    fix: "decide by each request's token, or refuse a token that did not open the session",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![session_binding(record)]),
};

pub const CHECKS: &[Check] = &[
    SESSION,
    Check {
        id: TOOLS_ID,
        stage: Some(Stage::Scopes),
        holds: "each scope sees the tools that it must, and none that it must not",
        fix: "mend the server's scope-to-tool mapping, or the expectation if the change is meant",
        reference: AUTHORIZATION,
        presence: Presence::Always,
        rule: Rule::Server(expected_tools),
    },
    Check {
        id: "scopes.granted",
        stage: Some(Stage::Scopes),
        holds: "the scope that is granted is the one that was asked for",
        fix: "let dynamically registered clients have this scope, or give the scope a token of its own",
        reference: rfc!("6749#section-3.3"),
        presence: Presence::Always,
        rule: Rule::Server(|policy, record| each_visit(policy, record, granted)),
    },
    Check {
        id: "scopes.order",
        stage: Some(Stage::Scopes),
        holds: "of anonymous, read, write and admin, each sees what the narrower ones see",
        fix: "let a wider scope imply the narrower ones",
        reference: AUTHORIZATION,
        presence: Presence::Always,
        rule: Rule::Server(|_, record| order(record)),
    },
    SESSION_BINDING,
];

fn visit_of<'a>(record: &'a Record, name: &str) -> Option<&'a ScopeVisit> {
    record.scopes.iter().find(|visit| visit.name == name)
}

/// Judges each scope that was visited.
fn each_visit(policy: &Policy, record: &Record, judge: fn(&Scope, &ScopeVisit) -> Option<Finding>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for scope in &policy.contract.scopes {
        if let Some(visit) = visit_of(record, &scope.name)
            && let Some(finding) = judge(scope, visit)
        {
            findings.push(finding.about(&scope.name));
        }
    }
    findings
}

/// `None` for a visit that `failed_visit` explains.
fn session(_: &Scope, visit: &ScopeVisit) -> Option<Finding> {
    if let Some(names) = visit.tool_names()
        && (visit.journey.failure().is_none() || names.is_empty())
    {
        return Some(Finding::pass(format!("sees {}", count(names.len(), "tool"))));
    }
    let stop = visit.journey.stop.as_ref()?;
    stop.is_done().then(|| Finding::skip("not asked for (--skip)"))
}

/// A scope's journey that stopped is explained like a client's.
pub(super) fn failed_visit(policy: &Policy, visit: &ScopeVisit) -> Option<(&'static Check, Finding)> {
    let turned_away = visit.name == ANONYMOUS && !visit.journey.passed(Stage::Tools) && visit.tool_names().is_some();
    let relied_on = policy.contract.uses(&visit.name);
    if turned_away {
        if !relied_on {
            return None;
        }
        let refusal = Finding::fail(Party::Server, "a call is to run without a token, but the server asks for one")
            .fix("give the call a scope with a credential");
        return Some((&calls::CONTRACT, refusal.about(ANONYMOUS)));
    }
    let stop = visit.journey.stop.as_ref()?;
    let (check, mut finding) = judge::explain(&visit.journey, stop)?;
    // A credential that nothing depends on is worth a word, but no failure.
    if !relied_on && !policy.contract.scope(&visit.name).is_some_and(Scope::expects_tools) {
        finding.untested = finding.verdict != Verdict::Fail;
        finding.verdict = if finding.untested { Verdict::Skip } else { Verdict::Warn };
    }
    if let Ending::Unfinished(Reason::NeedsPerson(obstacle)) = stop.ending {
        let command = login_command(visit.journey.sign_in.scope.as_deref());
        let instead = format!("give the scope another credential, or save a sign-in for it with `{command} URL`");
        finding.fix = Some(format!("{}; or {instead}", obstacle.next_step()));
    }
    finding.stage = Some(if relied_on { unskipped_stage(policy) } else { Stage::Scopes });
    if finding.fix.is_none() {
        finding.fix = Some(check.fix.to_owned());
    }
    let reported_by = if matches!(check.rule, Rule::Stage(_)) { &SESSION } else { check };
    Some((reported_by, finding.about(&visit.name)))
}

/// With `--skip scopes`, a call or a dry run that needs the scope must still not pass unseen.
fn unskipped_stage(policy: &Policy) -> Stage {
    let stages = [Stage::Scopes, Stage::Writes, Stage::Calls];
    stages.into_iter().find(|stage| !policy.skip.stage(*stage)).unwrap_or(Stage::Scopes)
}

fn granted(scope: &Scope, visit: &ScopeVisit) -> Option<Finding> {
    let sign_in = &visit.journey.sign_in;
    if sign_in.grant.is_none() && sign_in.granted_scope().is_none() {
        return None;
    }
    let exchange = sign_in.grant.as_ref().map(|grant| grant.exchange.clone());
    match difference(scope, visit) {
        Some(words) => Some(Finding { exchange, ..Finding::warn(Party::AuthServer, words) }),
        None => Some(Finding::pass("granted as asked")),
    }
}

/// How the granted scope differs from the requested one.
fn difference(scope: &Scope, visit: &ScopeVisit) -> Option<String> {
    let asked = scope.credential.oauth_scope()?;
    let granted = visit.journey.sign_in.granted_scope()?;
    if permissions(asked) == permissions(granted) {
        return None;
    }
    Some(format!("the scope \"{asked}\" was asked for, and \"{}\" granted", text::excerpt(granted)))
}

/// The names in an OAuth `scope`, less the one that only asks for a refresh token.
fn permissions(scope: &str) -> BTreeSet<&str> {
    scope.split_whitespace().filter(|name| *name != "offline_access").collect()
}

fn expected_tools(policy: &Policy, record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for scope in policy.contract.scopes.iter().filter(|scope| scope.expects_tools()) {
        let finding = if let Some(visit) = visit_of(record, &scope.name)
            && let Some(names) = visit.tool_names()
        {
            compare_tools(scope, visit, &names.into_iter().collect())
        } else {
            Finding::skip("blocked: the scope's tools could not be listed")
        };
        findings.push(finding.about(&scope.name));
    }
    findings
}

fn compare_tools(scope: &Scope, visit: &ScopeVisit, listed: &BTreeSet<&str>) -> Finding {
    let mut problems = Vec::new();
    let mut parts = Vec::new();
    let missing: Vec<&str> = scope.tools.iter().map(String::as_str).filter(|name| !listed.contains(name)).collect();
    for (kind, names) in [("missing", missing), ("unexpected", unexpected_tools(scope, listed))] {
        if !names.is_empty() {
            problems.push(format!("{kind}: {}", text::list(&names)));
            parts.extend(names.iter().map(|name| format!("{kind} {name}")));
        }
    }
    if let Some(minimum) = scope.min_tools
        && listed.len() < minimum
    {
        problems.push(format!("{} listed, expected at least {minimum}", count(listed.len(), "tool")));
        parts.push("min_tools".to_owned());
    }
    if problems.is_empty() {
        return Finding::pass(format!("{}, as expected", count(listed.len(), "tool")));
    }
    let message = format!("the scope {} sees the wrong tools; {}", scope.name, problems.join("; "));
    let finding = match difference(scope, visit) {
        Some(words) => Finding::fail(Party::AuthServer, format!("{message}; {words}"))
            .fix("let this client have the scope, or give the scope a token of its own"),
        None => Finding::fail(Party::Server, message),
    };
    let exchange = visit.journey.catalogue.as_ref().and_then(|catalogue| catalogue.first_page.clone());
    Finding { exchange, ..finding.in_particular(parts) }
}

fn unexpected_tools<'a>(scope: &Scope, listed: &BTreeSet<&'a str>) -> Vec<&'a str> {
    let forbidden: Vec<WildMatch> = scope.forbidden.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let is_forbidden = |name: &str| forbidden.iter().any(|pattern| pattern.matches(name));
    let is_extra = |name: &str| scope.exact && !scope.tools.iter().any(|wanted| wanted == name);
    listed.iter().copied().filter(|name| is_forbidden(name) || is_extra(name)).collect()
}

fn order(record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut narrower = Vec::new();
    for name in LADDER {
        let Some(tools) = visit_of(record, name).and_then(ScopeVisit::tool_names) else { continue };
        let tools: BTreeSet<&str> = tools.into_iter().collect();
        if !narrower.is_empty() {
            findings.push(includes_narrower(name, &tools, &narrower).about(name));
        }
        narrower.push((name, tools));
    }
    findings
}

/// Compares a scope's tools with those of each narrower scope, the nearest first.
fn includes_narrower(name: &str, tools: &BTreeSet<&str>, narrower: &[(&str, BTreeSet<&str>)]) -> Finding {
    for (other, its_tools) in narrower.iter().rev() {
        let lacking = text::list(its_tools.difference(tools));
        if !lacking.is_empty() {
            return Finding::warn(Party::Server, format!("the scope {name} lacks tools that {other} sees: {lacking}"));
        }
    }
    Finding::pass("sees all that narrower scopes see")
}

fn session_binding(record: &Record) -> Finding {
    let Some(swap) = record.swaps.first() else {
        return Finding::skip("there are no two scopes with sessions and different tools");
    };
    let Some(listed) = swap.swapped.listed(MAX_TOOLS) else { return swap_not_served(&swap.swapped) };
    let allowed =
        BTreeSet::from_iter(visit_of(record, &swap.token_of).and_then(ScopeVisit::tool_names).unwrap_or_default());
    let names = listed.into_iter().filter_map(tool_name);
    let kept = text::list(names.filter(|name| !allowed.contains(name.as_str())));
    if kept.is_empty() {
        return Finding::pass("the tools follow the token");
    }
    let message = format!(
        "a session opened as {}, sent the token of {}, keeps the first scope's catalogue: {kept}",
        swap.session_of, swap.token_of
    );
    Finding::warn(Party::Server, message).at(&swap.swapped.exchange)
}

fn swap_not_served(reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    let says_no = matches!(exchange.status(), Some(400..=404))
        || (exchange.succeeded() && reply.error_code().is_some_and(|code| code != INTERNAL_ERROR));
    if says_no && !exchange.is_transient() {
        Finding::pass("the other token is refused")
    } else {
        Finding::no_verdict(exchange)
    }
}

fn tool_name(definition: &str) -> Option<String> {
    json::object(definition.as_bytes())?["name"].as_str().map(str::to_owned)
}
