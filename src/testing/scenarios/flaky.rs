//! A failure that comes and goes is called that, and our own load is nobody's fault.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{PLAIN, named, play, play_each};
use crate::demo::faults::HEALTHY;
use crate::demo::http::Response;
use crate::report::{Mark, Outcome};

fn nginx(status: u16) -> Response {
    Response::html(status, &format!("<h1>{status}</h1><hr><center>nginx</center>")).header("server", "nginx")
}

#[tokio::test]
async fn with_three_in_a_hundred_answers_a_502_no_run_names_a_wrong_cause() {
    let flaky = HEALTHY.intercept(|site, _| {
        let seed = site.state().notes["note"].clone();
        let dice = Sha256::digest(format!("{seed} {}", site.tally("requests")));
        (u16::from_be_bytes([dice[0], dice[1]]) % 100 < 3).then(|| nginx(502))
    });
    let mut warned = 0;
    for (seed, played) in play_each(flaky, (0..25).map(|seed| json!(seed)).collect(), 2).await {
        // A client whose every repeat fails has rightly met the gateway, and a guard may go without an answer.
        let blames = played.findings().into_iter().filter(|check| !check.incomplete);
        assert!(
            blames.map(|check| check.id).all(|id| ["http.flaky", "edge.gateway"].contains(&id)),
            "{seed}\n{}",
            played.text()
        );
        warned += usize::from(played.report.success && played.fired() == ["http.flaky"].into());
    }
    assert!(warned >= 20, "{warned}");
}

#[tokio::test]
async fn it_is_one_warning_with_counts() {
    let played = play(named("one-bad-gateway")).await;
    assert_eq!(played.findings().len(), 1);
    played.assert_says("any", "http.flaky", Mark::Warn, "requests failed, and passed when repeated: 1 × 502");
}

#[tokio::test]
async fn a_refusal_that_does_not_come_again_is_flaky_and_no_matter_of_concurrency() {
    let played = play(PLAIN.intercept(|site, request| {
        let is_the_one = request.rpc() == "tools/list" && site.tally("lists") == 1;
        let answer = is_the_one.then(|| Response::rpc_error(request, 200, -32603, "deadlock"));
        Some(answer.unwrap_or_else(|| site.handle(request)).after(Duration::from_millis(5)))
    }))
    .await;
    assert_eq!((played.report.outcome, played.fired()), (Outcome::Pass, ["http.flaky"].into()));
}

#[tokio::test]
async fn a_503_that_comes_only_with_overlap_is_a_matter_of_concurrency() {
    let played = play(PLAIN.intercept(|site, request| {
        let is_busy = site.waiting.load(Relaxed) > 0;
        (request.rpc() == "tools/list" && !request.bearer().is_empty())
            .then(|| if is_busy { nginx(503) } else { site.handle(request).after(Duration::from_millis(150)) })
    }))
    .await;
    assert_eq!(
        (played.report.outcome, played.fired()),
        (Outcome::Pass, ["http.concurrency"].into()),
        "{}",
        played.text()
    );
}

#[tokio::test]
async fn a_rate_limit_that_answers_503_slows_the_run_and_costs_few_registrations() {
    // As nginx's limit_req at 20 a second, without a burst.
    let played = play(PLAIN.intercept(|site, _| {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64();
        let mut state = site.state();
        if state.notes.get("last").and_then(|last| last.as_f64()).is_some_and(|last| now - last < 0.05) {
            return Some(nginx(503));
        }
        state.notes.insert("last".into(), json!(now));
        None
    }))
    .await;
    assert_eq!((played.report.outcome, played.fired()), (Outcome::Pass, ["http.flaky"].into()), "{}", played.text());
    played.assert_says("any", "http.flaky", Mark::Warn, "as for a rate limit");
    assert!(played.requests(|request| request.path == "/register").len() <= 12);
    assert!(played.site.state().clients.is_empty() && played.report.side_effects.is_empty(), "{}", played.text());
}

#[tokio::test]
async fn the_limit_that_our_own_burst_set_off_hides_no_guard_and_fails_nothing() {
    let played = play(PLAIN.flags(|args| args.burst = Some(30)).intercept(|site, request| {
        let is_limited = request.rpc() == "tools/list" && site.tally("lists") >= 20;
        is_limited.then(|| Response::empty(429).header("retry-after", "3600"))
    }))
    .await;
    played.assert_clean();
    played.assert_says("any", "guards.every-request", Mark::Pass, "refused");
}

#[tokio::test]
async fn what_failed_while_the_deploy_was_awaited_is_not_flaky() {
    let starting = PLAIN.intercept(|site, _| (site.tally("requests") < 4).then(|| nginx(502)));
    let starting = crate::demo::faults::Fault { path: "/", ..starting };
    play(starting.flags(|args| args.wait = Some(Duration::from_secs(30)))).await.assert_clean();
}

#[tokio::test]
async fn a_token_that_only_one_replica_knows_is_no_dropped_header_and_no_user_agent() {
    let played = play(PLAIN.flags(|args| crate::demo::faults::only(args, "claude")).intercept(|site, request| {
        let is_the_other =
            request.path == "/mcp" && !request.bearer().is_empty() && site.tally(request.bearer()) % 2 == 0;
        is_the_other.then(|| site.handle(&request.without("authorization")))
    }))
    .await;
    played.assert_says("claude", "token.accepted", Mark::Fail, "replicas");
}

#[tokio::test]
async fn a_limit_on_failed_sign_ins_is_not_waited_for_by_every_probe_in_full() {
    let played = play(PLAIN.flags(|args| crate::demo::faults::only(args, "gemini")).intercept(|site, request| {
        let response = (request.path == "/token").then(|| site.handle(request))?;
        Some(if response.status == 400 { Response::empty(429).header("retry-after", "0") } else { response })
    }))
    .await;
    assert_eq!(played.report.outcome, crate::report::Outcome::Incomplete);
    let without_verifier =
        played.requests(|request| !request.field("code").is_empty() && request.field("code_verifier").is_empty());
    assert_eq!(without_verifier.len(), 2);
}
