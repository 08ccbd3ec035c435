//! A run leaves its plan as it was, and puts into its record all that the checks need.

use serde_json::json;

use super::{PLAIN, carry_out, named, play};
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::Demo;
use crate::demo::faults::only;
use crate::demo::http::Response;
use crate::report::{Mark, Outcome};

#[tokio::test]
async fn a_login_that_was_refused_in_one_run_is_tried_in_the_next() {
    let fault = PLAIN
        .setup(|state| state.login = true)
        .config("[login]\nfields = { username = 'demo', password = '${SMOKE_PASSWORD}' }")
        .intercept(|site, request| {
            let is_first_try = !request.field("password").is_empty() && site.tally("passwords") == 0;
            is_first_try.then(|| Response::html(401, "<h1>Locked</h1>"))
        });
    let demo = Demo::start(&fault, 0, false).await.unwrap();
    let plan = demo.plan(RunArgs::unrecorded(), &Env::default()).unwrap();
    carry_out(&plan, &demo).await.assert_says("claude", "authorize.login", Mark::Fail, "refused");
    let second = carry_out(&plan, &demo).await;
    second.assert_clean();
    second.assert_says("claude", "token.issued", Mark::Pass, "access token");
}

#[tokio::test]
async fn what_a_run_learns_does_not_pile_up_in_its_plan() {
    let demo = Demo::start(&PLAIN, 0, false).await.unwrap();
    let plan = demo.plan(RunArgs::unrecorded(), &Env::default()).unwrap();
    // Programs spawn a run, so its future must be `Send`.
    let report = tokio::spawn(async move { (Box::pin(crate::run(&plan)).await, plan) });
    let (report, plan) = report.await.unwrap();
    assert_eq!(report.unwrap().outcome(), Outcome::Pass);
    let token = demo.site.state().issued[0].clone();
    assert_eq!(plan.secrets.redact(&token), token);
}

#[tokio::test]
async fn a_dead_pointer_is_named_however_it_is_spelt() {
    let fault = PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        site.on_status(request, 401, |response| {
            response.without("www-authenticate").header("www-authenticate", "Bearer resource_metadata=\"/a/../gone\"")
        })
    });
    let played = play(fault).await;
    assert!(played.check("claude", "discovery.well-known").message.contains("leads nowhere: GET /gone"));
}

#[tokio::test]
async fn the_verdict_of_a_schema_is_in_the_record() {
    let fault = named("structured-content-missing").intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| result["structuredContent"] = json!({"success": 7}))
    });
    let played = play(fault).await;
    played.assert_says("claude", "calls.result", Mark::Fail, "does not fit its outputSchema");
    assert!(played.record.journeys[0].calls.iter().flatten().all(|call| call.result_fit.is_some()));
}
