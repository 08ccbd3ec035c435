//! Each rule of the specification is seen to fire under its profile, and nowhere else.

mod breaches;
mod rich;

use std::collections::BTreeSet;

use serde_json::json;

use self::breaches::BREACHES;
use super::{PLAIN, Played, named, play, play_each};
use crate::check::musts;
use crate::demo::faults::{Fault, only};
use crate::demo::http::Response;
use crate::report::{CheckResult, Mark, Outcome};

const SPEC: Fault = PLAIN.flags(|args| only(args, "spec"));

fn rules_with(played: &Played, mark: Mark) -> BTreeSet<&str> {
    let checks = played.report.checks.iter().filter(|check| check.id.starts_with("spec.") && check.mark() == mark);
    checks.filter_map(|check| check.subject.as_deref()).collect()
}

fn rule<'a>(played: &'a Played, name: &str) -> &'a CheckResult {
    let found = played.report.checks.iter().find(|check| check.subject.as_deref() == Some(name));
    found.unwrap_or_else(|| panic!("no {name} in\n{}", played.text()))
}

#[tokio::test]
async fn a_sound_server_with_every_feature_keeps_the_rules_in_each_era() {
    let both = SPEC.intercept(|site, request| Some(rich::answer(site, request)));
    let played = play(both).await;
    played.assert_clean();
    assert!(!played.closing_line().contains("not tested"), "{}", played.text());
    assert!(played.report.side_effects.is_empty());
    // These need something that this server does not do.
    let without_occasion =
        ["https", "input-required", "missing-capability", "page-scope", "server-requests", "task-support"];
    let passed = rules_with(&played, Mark::Pass);
    let mut others: Vec<&str> = musts::rules().map(|must| must.name).filter(|name| !passed.contains(name)).collect();
    others.sort_unstable();
    assert_eq!(others, without_occasion);

    play(both.legacy()).await.assert_clean();
    play(both.setup(|state| state.legacy = false)).await.assert_clean();
    play(both.setup(|state| state.open = true)).await.assert_clean();
}

#[tokio::test]
async fn each_breach_fires_its_rule() {
    let fault = SPEC.intercept(|site, request| {
        let index = site.state().notes["note"].as_u64()?;
        let (_, _, breach) = BREACHES[index as usize];
        breach(site, request).or_else(|| Some(rich::answer(site, request)))
    });
    let mut problems = Vec::new();
    let runs = play_each(fault, (0..BREACHES.len()).map(|index| json!(index)).collect(), 4).await;
    for ((name, words, _), (_, played)) in BREACHES.iter().zip(&runs) {
        if rules_with(played, Mark::Warn) != [*name].into() || !rule(played, name).message.contains(words) {
            problems.push(format!("== {name}: {words}\n{}", played.text()));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}

#[test]
fn each_rule_has_a_breach_and_a_line_in_the_docs() {
    let docs = include_str!("../../../../docs/specification.md");
    for must in musts::rules() {
        assert!(BREACHES.iter().any(|(name, ..)| *name == must.name), "{}", must.name);
        assert!(docs.contains(&format!("| `{}` |", must.name)), "{}", must.name);
    }
}

#[tokio::test]
async fn no_other_profile_sends_the_probes() {
    let played = play(named("ping-refused").flags(|args| only(args, "claude,chatgpt,mcpjam,gemini,cursor"))).await;
    played.assert_clean();
    assert!(played.report.checks.iter().all(|check| !check.id.starts_with("spec.")));
    assert!(played.requests(|request| request.rpc().contains("mcp-smoke")).is_empty());
}

#[tokio::test]
async fn a_skipped_check_sends_none_of_its_probes() {
    let played = play(PLAIN.flags(|args| {
        only(args, "spec");
        args.skip = ["guards", "transport", "spec.messages"].map(str::to_owned).into();
    }))
    .await;
    played.assert_clean();
    assert_eq!(played.requests(|request| request.path == "/register").len(), 1);
    assert!(played.requests(|request| request.rpc() == "initialize" || request.rpc().contains("mcp-smoke")).is_empty());
}

#[tokio::test]
async fn a_probe_without_an_answer_is_no_pass() {
    let fault = SPEC.intercept(|site, request| {
        let note = site.state().notes["note"].clone();
        (note[0] == request.rpc()).then(|| Response::empty(note[1].as_u64().unwrap() as u16))
    });
    let runs = play_each(fault, vec![json!(["ping", 502]), json!(["ping", 403]), json!(["initialize", 502])], 3).await;
    assert_eq!(rule(&runs[0].1, "ping").mark(), Mark::Incomplete);
    assert!(rule(&runs[1].1, "ping").untested);
    assert_eq!(runs[2].1.report.outcome, Outcome::Incomplete);
}

#[tokio::test]
async fn a_public_list_may_differ_by_client_so_long_as_no_token_changes_it() {
    let played = play(PLAIN.intercept(|site, request| {
        request.meta_version()?;
        site.edit_result(request, "tools/list", |result| {
            result["cacheScope"] = json!("public");
            result["tools"].as_array_mut().unwrap().truncate(2);
        })
    }))
    .await;
    played.assert_clean();
    played.assert_says("any", "guards.cache-scope", Mark::Pass, "the same");
}

#[tokio::test]
async fn the_spec_profile_stops_at_a_parent_resource_and_no_other_is_assumed_to() {
    let played = play(named("resource-is-parent").flags(|args| only(args, "spec,chatgpt"))).await;
    assert_eq!(played.with(Outcome::Fail), ["spec"]);
    assert!(!played.check("chatgpt", "discovery.resource").message.contains("may refuse"));
}
