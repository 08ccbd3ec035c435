//! The guards fire on evidence, and not on the side effects of other probes.

use serde_json::json;

use super::{PLAIN, named, play, play_with};
use crate::demo::BEARERS;
use crate::demo::http::Response;
use crate::report::Mark;

#[tokio::test]
async fn a_token_given_by_header_is_guarded_like_any_other() {
    let by_header =
        |plan: &mut crate::config::Plan| plan.network.headers.set("authorization", &format!("Bearer {}", BEARERS[0].1));
    let hide = |plan: &mut crate::config::Plan| {
        plan.secrets.add(BEARERS[0].1);
        by_header(plan);
    };
    play_with(named("any-token-accepted"), hide).await.assert_says(
        "any",
        "guards.garbage-token",
        Mark::Fail,
        "made-up",
    );
    let sound = play_with(PLAIN, hide).await;
    sound.assert_says("any", "guards.every-request", Mark::Pass, "refused");
    sound.assert_clean();
    play_with(PLAIN.setup(|state| state.open = true), hide).await.assert_clean();
}

#[tokio::test]
async fn a_gateways_hiccup_is_no_refusal() {
    let played = play(PLAIN.intercept(|site, request| {
        site.on_status(
            request,
            401,
            |response| if request.bearer().is_empty() { response } else { Response::empty(503) },
        )
    }))
    .await;
    played.assert_says("any", "guards.garbage-token", Mark::Incomplete, "no answer");
    played.assert_says("any", "guards.bad-token-status", Mark::Skip, "blocked");
}

#[tokio::test]
async fn a_refresh_that_fails_only_beside_other_probes_is_no_failure() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.field("grant_type") == "refresh_token" && site.tally("refreshes") < 2)
            .then(|| Response::oauth_error(400, "invalid_grant"))
    }))
    .await;
    played.assert_clean();
    assert!(played.site.state().clients.is_empty());
}

#[tokio::test]
async fn a_dead_successor_is_a_failure_and_no_race() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.field("grant_type") == "refresh_token")
            .then(|| site.edit(request, "/token", |answer| answer["refresh_token"] = json!(site.secret())))?
    }))
    .await;
    played.assert_says("any", "guards.refresh", Mark::Fail, "second refresh");
    assert_eq!(played.findings().len(), 1, "{}", played.text());
}

#[tokio::test]
async fn a_refresh_that_loses_the_scope_is_a_failure() {
    let played = play(PLAIN.intercept(|site, request| {
        match request.field("grant_type") {
            "refresh_token" => site.edit(request, "/token", |answer| answer["access_token"] = json!("without-a-scope")),
            _ => (request.path == "/mcp" && request.bearer() == "without-a-scope")
                .then(|| site.challenge(403, "error=\"insufficient_scope\"")),
        }
    }))
    .await;
    played.assert_says("any", "guards.refresh", Mark::Fail, "came from a refresh");
}
