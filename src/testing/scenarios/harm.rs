//! Only what the run created is removed, nothing is spent twice, and what stays is listed.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;

use super::{PLAIN, named, play, play_each};
use crate::config::args::RunArgs;
use crate::demo::faults::{HEALTHY, only};
use crate::demo::http::Response;
use crate::demo::{BEARERS, Demo};
use crate::model::side_effect::Resource;
use crate::report::baseline::{Gate, Run};
use crate::report::{Mark, Outcome};

#[tokio::test]
async fn a_client_that_was_there_before_is_not_deleted() {
    let fault = PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        let note = site.state().notes["note"].clone();
        let mut response = site.edit(request, "/register", |client| match note.as_str().unwrap() {
            "old" => client["client_id_issued_at"] = json!(1_700_000_000),
            "fresh" => client["client_id_issued_at"] = json!(jiff::Timestamp::now().as_second()),
            "others" => client["redirect_uris"].as_array_mut().unwrap().push(json!("https://other.test/callback")),
            _ => {}
        })?;
        response.status = if note == "found" || note == "fresh" { 200 } else { 201 };
        Some(response)
    });
    let runs = play_each(fault, ["old", "others", "found", "fresh", "plain"].map(|note| json!(note)).into(), 2).await;
    let left: Vec<_> =
        runs.iter().map(|(_, played)| (played.site.state().clients.len(), played.report.side_effects.len())).collect();
    assert_eq!(left, [(1, 1), (1, 1), (1, 1), (0, 0), (0, 0)]);
}

#[tokio::test]
async fn a_client_id_that_is_handed_out_twice_is_not_deleted() {
    let played = play(PLAIN.flags(|args| only(args, "claude,chatgpt")).intercept(|site, request| {
        site.edit(request, "/register", |client| {
            let first = site.state().notes.entry("first".into()).or_insert_with(|| client.clone()).clone();
            let mut state = site.state();
            let shared = state.clients.get_mut(first["client_id"].as_str().unwrap()).unwrap();
            shared["redirect_uris"].as_array_mut().unwrap().push(client["redirect_uris"][0].clone());
            let own = client["redirect_uris"].take();
            *client = first;
            client["redirect_uris"] = own;
        })
    }))
    .await;
    assert!(played.report.success, "{}", played.text());
    assert!(played.requests(|request| request.path == "/registration").is_empty());
}

#[tokio::test]
async fn a_token_of_the_users_that_comes_back_as_a_grant_is_not_revoked() {
    let played = play(HEALTHY.flags(|args| only(args, "claude")).intercept(|site, request| {
        site.edit(request, "/token", |answer| answer["access_token"] = json!(BEARERS[0].1))
    }))
    .await;
    assert!(played.site.state().access_tokens.contains_key(BEARERS[0].1));
}

#[tokio::test]
async fn a_code_or_a_refresh_token_is_not_resent_when_its_answer_is_lost() {
    let fault = PLAIN
        .flags(|args| {
            only(args, "claude");
            args.skip = vec!["guards.code-replay".into(), "guards.refresh-race".into()];
        })
        .intercept(|site, request| {
            let note = site.state().notes["note"].clone();
            let is_the_one = note[0] == request.field("grant_type") && site.tally("grants") == 0;
            is_the_one.then(|| {
                site.handle(request);
                note[1]
                    .as_u64()
                    .map_or_else(Response::reset, |status| Response::empty(status as u16).header("retry-after", "0"))
            })
        });
    let notes =
        ["authorization_code", "refresh_token"].map(|grant| [json!([grant]), json!([grant, 502]), json!([grant, 503])]);
    for (note, played) in play_each(fault, notes.concat(), 2).await {
        let sent = played.requests(|request| request.path == "/token");
        let spent: HashSet<String> =
            sent.iter().map(|request| format!("{}{}", request.field("code"), request.field("refresh_token"))).collect();
        assert_eq!(spent.len(), sent.len(), "{note}");
        assert_eq!((played.report.outcome, played.fired()), (Outcome::Pass, ["http.flaky"].into()), "{note}");
        assert!(played.text().contains("1 token (perhaps created"), "{}", played.text());
    }
}

#[tokio::test]
async fn a_registration_whose_answer_is_lost_is_listed() {
    let played = play(PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        (request.path == "/register" && site.tally("registrations") == 0).then(|| {
            site.handle(request);
            Response::reset()
        })
    }))
    .await;
    let left: Vec<Resource> = played.report.side_effects.iter().map(|effect| effect.kind).collect();
    assert_eq!((left, played.site.state().clients.len()), (vec![Resource::Registration], 1));
}

#[tokio::test]
async fn after_an_interrupt_a_registration_under_way_is_deleted_or_listed() {
    for (delay_ms, left) in [(300, 0), (3_600_000, 4)] {
        let slow = PLAIN.intercept(|site, request| {
            let delay = Duration::from_millis(site.state().notes["delay"].as_u64()?);
            (request.path == "/register").then(|| site.handle(request).after(delay))
        });
        let demo = Demo::start(&slow, 0, false).await.unwrap();
        demo.site.state().notes.insert("delay".into(), json!(delay_ms));
        let plan = demo.plan(RunArgs::unrecorded(), &Default::default()).unwrap();
        let interrupt = async {
            while demo.site.state().log.iter().filter(|request| request.path == "/register").count() < 4 {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        let report = Box::pin(crate::run::execute(&plan, &|_, _| {}, interrupt)).await.unwrap().report;
        assert_eq!(report.outcome, Outcome::Incomplete);
        assert_eq!((demo.site.state().clients.len(), report.side_effects.len()), (left, left));
    }
}

#[tokio::test]
async fn no_dry_run_goes_into_a_mixed_deploy() {
    // Only new connections reach the old replica, and its version is the same.
    let old_definition = named("rolling-deploy").intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| {
            if request.bearer() == BEARERS[1].1 && site.tally("lists") == 2 {
                result["tools"][3]["inputSchema"]["properties"] = json!({"slug": {"type": "string"}});
            }
        })
    });
    for (fault, words) in [(named("rolling-deploy"), "versions 0.0.1"), (old_definition, "two definitions")] {
        let played = play(fault).await;
        played.assert_says("any", "writes.dry-run", Mark::Incomplete, words);
        assert!(played.requests(|request| request.tool() == "create_page").is_empty());
    }
}

#[tokio::test]
async fn after_a_probe_without_evidence_no_other_is_sent() {
    const TWO: &str = "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'a' }\n\
                       [[write_probe]]\ntool = 'create_page'\narguments = { slug = 'b' }";
    let played = play(named("dry-run-unwitnessed").config(TWO)).await;
    assert_eq!(played.requests(|request| request.tool() == "create_page").len(), 1);
    assert!(played.closing_line().contains("not tested: writes.dry-run"), "{}", played.text());

    // The server is as it was, so a baseline in which these probes passed still holds.
    let mut report = played.report;
    let now = Run::of(&report);
    for check in report.checks.iter_mut().filter(|check| check.id.starts_with("writes.")) {
        check.outcome = Mark::Pass;
    }
    assert!(Gate::judge(&Run::of(&report).baseline().unwrap(), &now).success);
}

#[tokio::test]
async fn the_default_dry_run_gives_required_arrays_as_empty_ones() {
    let played = play(HEALTHY.flags(|args| args.enable_writes = true).setup(|state| {
        let input = &mut state.tools[3].1["inputSchema"];
        input["properties"]["tags"] = json!({"type": ["null", "array"], "items": {"type": "string"}});
        input["required"] = json!(["slug", "tags"]);
    }))
    .await;
    assert_eq!(played.check("any", "writes.dry-run").outcome, Mark::Pass);
    assert_eq!(
        played.requests(|request| request.tool() == "create_page")[0].json["params"]["arguments"]["tags"],
        json!([])
    );
}

#[tokio::test]
async fn a_destructive_call_that_was_vouched_for_is_never_repeated() {
    let fault = named("vouched-for-but-destructive").flags(|args| only(args, "claude"));
    let played = play(fault.intercept(|_, request| (request.tool() == "list_pages").then(Response::reset))).await;
    assert_eq!(played.requests(|request| request.tool() == "list_pages").len(), 1);
}

#[tokio::test]
async fn a_page_or_an_error_with_200_has_removed_nothing() {
    let fault = PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        let is_a_page = site.state().notes["note"] == "page";
        let answer = if is_a_page { Response::html(200, "<form>") } else { Response::oauth_error(200, "denied") };
        (request.method == "DELETE" && request.path != "/mcp").then_some(answer)
    });
    for (note, played) in play_each(fault, vec![json!("page"), json!("error")], 2).await {
        assert!(played.report.side_effects.iter().any(|left| left.kind == Resource::Registration), "{note}");
    }
}

#[tokio::test]
async fn a_failed_expectation_quotes_no_credential() {
    const CALL: &str = "[[call]]\ntool = 'list_pages'\nexpect = [{ path = '$.meta.extra.*', matches = '^sk-' }]";
    let played = play(PLAIN.config(CALL).intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| {
            result["structuredContent"]["meta"]["extra"] = json!({"api_key": "open sesame"})
        })
    }))
    .await;
    played.assert_says("claude", "calls.contract", Mark::Fail, "is REDACTED, expected");
}
