//! Which tools each scope sees.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::Presence;
use super::{AUTHORIZATION, Check, Finding, Rule, Verdict, judge, rfc};
use crate::base::json;
use crate::base::text::{self, count};
use crate::model::contract::{ANONYMOUS, Credential, LADDER, Scope};
use crate::model::mcp::INTERNAL_ERROR;
use crate::model::policy::Policy;
use crate::model::record::{Reason, Record, ScopeVisit};
use crate::model::stage::{Party, Stage};

pub const TOOLS_ID: &str = "scopes.tools";

pub const SESSION: Check = Check {
    id: "scopes.session",
    stage: Some(Stage::Scopes),
    holds: "each scope's credential opens a session and lists tools",
    fix: "check the scope's credential, and the server's log for this request",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|policy, record| {
        each(policy, record, |_, visit| match (visit.tool_names(), &visit.journey.stop) {
            (Some(names), _) if visit.journey.failure().is_none() || names.is_empty() => {
                Some(Finding::pass(format!("sees {}", count(names.len(), "tool"))))
            }
            (_, Some(stop)) if stop.is_done() => Some(Finding::skip("not asked for (--skip)")),
            _ => None,
        })
    }),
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
        rule: Rule::Server(|policy, record| {
            let expecting = policy.contract.scopes.iter().filter(|scope| scope.expects_tools());
            expecting
                .map(|scope| {
                    visit_of(record, &scope.name)
                        .and_then(|visit| tools(scope, visit))
                        .unwrap_or_else(|| Finding::skip("blocked: the scope's tools could not be listed"))
                        .about(&scope.name)
                })
                .collect()
        }),
    },
    Check {
        id: "scopes.granted",
        stage: Some(Stage::Scopes),
        holds: "the scope that is granted is the one that was asked for",
        fix: "let dynamically registered clients have this scope, or give the scope a token of its own",
        reference: rfc!("6749#section-3.3"),
        presence: Presence::Always,
        rule: Rule::Server(|policy, record| {
            each(policy, record, |scope, visit| {
                let grant = visit.journey.sign_in.grant.as_ref()?;
                Some(difference(scope, visit).map_or_else(
                    || Finding::pass("granted as asked"),
                    |words| Finding::warn(Party::AuthServer, words).at(&grant.exchange),
                ))
            })
        }),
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

fn each(policy: &Policy, record: &Record, judge: impl Fn(&Scope, &ScopeVisit) -> Option<Finding>) -> Vec<Finding> {
    policy
        .contract
        .scopes
        .iter()
        .filter_map(|scope| Some(judge(scope, visit_of(record, &scope.name)?)?.about(&scope.name)))
        .collect()
}

/// A scope's journey that stopped is explained like a client's.
pub(super) fn failed_visit(policy: &Policy, visit: &ScopeVisit) -> Option<(&'static Check, Finding)> {
    let turned_away = visit.name == ANONYMOUS && !visit.journey.passed(Stage::Tools) && visit.tool_names().is_some();
    let relied_on = policy.contract.uses(&visit.name);
    if turned_away {
        let refusal = Finding::fail(Party::Server, "a call is to run without a token, but the server asks for one")
            .fix("give the call a scope with a credential");
        return relied_on.then(|| (&super::calls::CONTRACT, refusal.about(ANONYMOUS)));
    }
    let stop = visit.journey.stop.as_ref()?;
    let (check, mut finding) = judge::explain(&visit.journey, stop)?;
    // A credential that nothing depends on is worth a word, but no failure.
    if !relied_on && !policy.contract.scope(&visit.name).is_some_and(Scope::expects_tools) {
        finding.untested = finding.verdict != Verdict::Fail;
        finding.verdict = if finding.untested { Verdict::Skip } else { Verdict::Warn };
    }
    if stop.is(Reason::NeedsPerson) {
        finding.fix = Some("give the scope a token, or fill in [login] in smoke.toml".to_owned());
    }
    // With `--skip scopes`, a call or a dry run that needs the scope must still not pass unseen.
    finding.stage = [Stage::Scopes, Stage::Writes, Stage::Calls]
        .into_iter()
        .find(|stage| !policy.skip.stage(*stage) && (relied_on || *stage == Stage::Scopes))
        .or(Some(Stage::Scopes));
    finding.fix.get_or_insert_with(|| check.fix.to_owned());
    Some((if matches!(check.rule, Rule::Stage(_)) { &SESSION } else { check }, finding.about(&visit.name)))
}

/// How the granted scope differs from the requested one.
fn difference(scope: &Scope, visit: &ScopeVisit) -> Option<String> {
    let (Credential::OAuth(asked), Some(granted)) =
        (&scope.credential, visit.journey.sign_in.grant.as_ref()?.granted_scope.as_ref())
    else {
        return None;
    };
    let set = |scopes: &str| {
        scopes.split_whitespace().filter(|scope| *scope != "offline_access").map(str::to_owned).collect::<BTreeSet<_>>()
    };
    (set(asked) != set(granted))
        .then(|| format!("the scope \"{asked}\" was asked for, and \"{}\" granted", text::excerpt(granted)))
}

fn tools(scope: &Scope, visit: &ScopeVisit) -> Option<Finding> {
    let listed: BTreeSet<&str> = visit.tool_names()?.into_iter().collect();
    let patterns: Vec<WildMatch> = scope.forbidden.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let missing: Vec<&str> = scope.tools.iter().map(String::as_str).filter(|name| !listed.contains(name)).collect();
    let unexpected: Vec<&str> = listed
        .iter()
        .copied()
        .filter(|name| {
            patterns.iter().any(|pattern| pattern.matches(name))
                || (scope.exact && !scope.tools.iter().any(|wanted| wanted == name))
        })
        .collect();
    let too_few = scope.min_tools.filter(|minimum| listed.len() < *minimum);
    let parts = missing
        .iter()
        .map(|name| format!("missing {name}"))
        .chain(unexpected.iter().map(|name| format!("unexpected {name}")))
        .chain(too_few.map(|_| "min_tools".to_owned()));
    let problems: Vec<String> = [
        (!missing.is_empty()).then(|| format!("missing: {}", text::list(&missing))),
        (!unexpected.is_empty()).then(|| format!("unexpected: {}", text::list(&unexpected))),
        too_few.map(|minimum| format!("{} listed, expected at least {minimum}", count(listed.len(), "tool"))),
    ]
    .into_iter()
    .flatten()
    .collect();
    let message = format!("the scope {} sees the wrong tools; {}", scope.name, problems.join("; "));
    let finding = match difference(scope, visit) {
        _ if problems.is_empty() => {
            return Some(Finding::pass(format!("{}, as expected", count(listed.len(), "tool"))));
        }
        Some(words) => Finding::fail(Party::AuthServer, format!("{message}; {words}"))
            .fix("let this client have the scope, or give the scope a token of its own"),
        None => Finding::fail(Party::Server, message),
    };
    Some(Finding {
        exchange: visit.journey.catalogue.as_ref().and_then(|catalogue| catalogue.first_page.clone()),
        ..finding.in_particular(parts)
    })
}

fn order(record: &Record) -> Vec<Finding> {
    let rungs: Vec<(&str, BTreeSet<&str>)> = LADDER
        .into_iter()
        .filter_map(|name| Some((name, visit_of(record, name)?.tool_names()?.into_iter().collect())))
        .collect();
    let judge = |(index, (name, own)): (usize, &(&str, BTreeSet<&str>))| {
        let lacks = rungs[..index].iter().rev().find_map(|(narrower, theirs)| {
            Some((narrower, text::list(theirs.difference(own)))).filter(|(_, lacking)| !lacking.is_empty())
        });
        lacks
            .map_or_else(
                || Finding::pass("sees all that narrower scopes see"),
                |(narrower, lacking)| {
                    Finding::warn(
                        Party::Server,
                        format!("the scope {name} lacks tools that {narrower} sees: {lacking}"),
                    )
                },
            )
            .about(name)
    };
    rungs.iter().enumerate().skip(1).map(judge).collect()
}

fn session_binding(record: &Record) -> Finding {
    let Some(swap) = record.swaps.first() else {
        return Finding::skip("there are no two scopes with sessions and different tools");
    };
    let allowed =
        BTreeSet::from_iter(visit_of(record, &swap.token_of).and_then(ScopeVisit::tool_names).unwrap_or_default());
    let Some(listed) = swap.swapped.listed(crate::model::tool::MAX_TOOLS) else {
        let exchange = &swap.swapped.exchange;
        let says_no = matches!(exchange.status(), Some(400..=404))
            || (exchange.succeeded() && swap.swapped.error_code().is_some_and(|code| code != INTERNAL_ERROR));
        return if says_no && !exchange.is_transient() {
            Finding::pass("the other token is refused")
        } else {
            Finding::no_verdict(exchange)
        };
    };
    match text::list(
        listed
            .iter()
            .filter_map(|tool| Some(json::object(tool.as_bytes())?["name"].as_str()?.to_owned()))
            .filter(|name| !allowed.contains(name.as_str())),
    ) {
        none if none.is_empty() => Finding::pass("the tools follow the token"),
        kept => Finding::warn(
            Party::Server,
            format!(
                "a session opened as {}, sent the token of {}, keeps the first scope's catalogue: {kept}",
                swap.session_of, swap.token_of
            ),
        )
        .at(&swap.swapped.exchange),
    }
}
