//! Nothing passes without evidence, and what was not seen is said.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::{PLAIN, Played, named, play, play_each, play_with};
use crate::demo::BEARERS;
use crate::demo::faults::{HEALTHY, only};
use crate::demo::http::Response;
use crate::model::stage::Stage;
use crate::report::baseline::{Gate, Run};
use crate::report::{Mark, Outcome};

fn passing(played: &Played) -> BTreeSet<(&str, &str)> {
    let passes = played.report.checks.iter().filter(|check| check.outcome == Mark::Pass);
    passes.map(|check| (check.client.as_str(), check.id)).collect()
}

#[tokio::test]
async fn each_request_that_is_broken_is_repeated_or_owned_up_to() {
    let broken = PLAIN
        .legacy()
        .flags(|args| {
            only(args, "gemini");
            args.network.timeout = Some(Duration::from_secs(2));
        })
        .intercept(|site, _| {
            let note = site.state().notes["note"].clone();
            if note["number"] != site.tally("requests") {
                return None;
            }
            Some(match note["how"].as_str()? {
                "429" => Response::empty(429).header("retry-after", "0"),
                "429 for an hour" => Response::empty(429).header("retry-after", "3600"),
                "503" => Response::empty(503),
                "reset" => Response::reset(),
                _ => Response::empty(504).after(Duration::from_secs(3600)),
            })
        });
    let (_, healthy) = play_each(broken, vec![json!({})], 1).await.remove(0);
    healthy.assert_clean();
    let requests = healthy.requests(|_| true).len();
    assert!(requests > 30, "{requests}");
    for how in ["429", "429 for an hour", "503", "reset", "silence"] {
        let notes = (0..requests).map(|number| json!({"how": how, "number": number})).collect();
        for (note, played) in play_each(broken, notes, if how == "silence" { 8 } else { 2 }).await {
            let told = format!("{note}\n{}", played.text());
            let saw_all = passing(&played).is_superset(&passing(&healthy));
            let says_so = played.report.outcome == Outcome::Incomplete || played.closing_line().contains("not tested");
            assert!(saw_all || (says_so && how == "429 for an hour"), "{told}");
            let blames = played.findings().into_iter().filter(|check| !check.incomplete);
            assert!(blames.map(|check| check.id).all(|id| id == "http.flaky" && !how.starts_with("429")), "{told}");
        }
    }
}

#[tokio::test]
async fn stages_that_were_bypassed_are_listed_and_the_run_still_passes() {
    let played = play(HEALTHY.setup(|state| {
        state.login = true;
        state.tools.iter_mut().for_each(|(_, tool)| tool["annotations"] = json!({}));
    }))
    .await;
    played.assert_clean();
    for client in &played.report.clients {
        assert_eq!(client.untested, [Stage::Authorize, Stage::Token, Stage::Calls]);
        assert!(client.untested.iter().all(|stage| client.mark(*stage) == Mark::Skip));
    }
    played.assert_says("claude", "token.endpoint", Mark::Pass, "invalid_grant");
    let text = played.text();
    let lines: Vec<&str> = text.lines().rev().take(2).collect();
    assert!(lines[0].starts_with("4 of 4 clients work · not tested: authorize, token, calls"), "{text}");
    assert!(lines[1].contains("[login]") && lines[1].contains("[[call]]"), "{text}");
}

#[tokio::test]
async fn a_baseline_with_a_pass_for_no_calls_still_holds_but_lost_calls_trip_it() {
    let unmarked = PLAIN.setup(|state| state.tools.iter_mut().for_each(|(_, tool)| tool["annotations"] = json!({})));
    let mut report = play(unmarked).await.report;
    let now = Run::of(&report);
    for check in report.checks.iter_mut().filter(|check| check.id == "calls.answered") {
        assert_eq!(std::mem::replace(&mut check.outcome, Mark::Pass), Mark::Skip);
    }
    assert!(Gate::judge(&Run::of(&report).baseline().unwrap(), &now).success);
    let with_calls = Run::of(&play(PLAIN).await.report).baseline().unwrap();
    assert!(!Gate::judge(&with_calls, &now).success);
}

#[tokio::test]
async fn a_token_from_a_header_leaves_sign_in_untested_but_for_the_token_endpoint() {
    let by_header = |plan: &mut crate::config::Plan| {
        plan.secrets.add(BEARERS[0].1);
        plan.network.headers.set("authorization", &format!("Bearer {}", BEARERS[0].1));
    };
    let sound = play_with(PLAIN, by_header).await;
    assert!(sound.closing_line().contains("not tested: discovery, register, authorize, token"), "{}", sound.text());
    assert!(sound.requests(|request| request.path == "/register").is_empty());
    let dead = play_with(PLAIN.intercept(named("token-endpoint-dead").intercept), by_header).await;
    dead.assert_says("any", "token.endpoint", Mark::Fail, "500");
    let open = play_with(PLAIN.setup(|state| state.open = true), by_header).await;
    assert!(open.report.clients.iter().all(|client| client.untested.is_empty()));
}

#[tokio::test]
async fn a_stage_that_was_seen_to_fail_is_not_called_untested() {
    let played = play(named("token-endpoint-dead")).await;
    assert!(played.closing_line().contains("not tested: authorize ·"), "{}", played.text());
}

#[tokio::test]
async fn only_an_oauth_error_shows_that_the_token_endpoint_lives() {
    let fault = named("token-endpoint-dead").flags(|args| only(args, "claude")).intercept(|site, request| {
        let note = site.state().notes["note"].clone();
        (request.path == "/token").then(|| match note.as_str().unwrap() {
            "page" => Response::html(200, "<div id=app></div>"),
            "no route" => Response::oauth_error(404, "not_found"),
            "token" => site.issue("read"),
            "no such grant" => Response::oauth_error(400, "unsupported_grant_type"),
            "busy" => Response::oauth_error(400, "temporarily_unavailable"),
            "guarded" => Response::oauth_error(401, "unauthorized").header("www-authenticate", "Bearer"),
            "forbidden" => Response::oauth_error(403, "Forbidden"),
            "bare" => Response::empty(400),
            "limit" => Response::empty(429).header("retry-after", "3600"),
            _ => Response::oauth_error(401, "invalid_client"),
        })
    });
    let notes =
        ["page", "no route", "token", "no such grant", "busy", "guarded", "forbidden", "bare", "limit", "error"]
            .map(|note| json!(note));
    let runs = play_each(fault, notes.into(), 2).await;
    let marks: Vec<Mark> = runs.iter().map(|(_, played)| played.check("claude", "token.endpoint").mark()).collect();
    assert_eq!(marks[..6], [Mark::Fail; 6]);
    assert_eq!(marks[6..], [Mark::Skip, Mark::Warn, Mark::Incomplete, Mark::Pass]);
}

#[tokio::test]
async fn a_made_up_token_goes_with_a_request_that_the_real_one_gets_through() {
    // Without sessions or 2026-07-28, the server refuses server/discover whatever the token is.
    let played = play(PLAIN.legacy().flags(|args| only(args, "claude")).intercept(|site, request| {
        let mut known = request.clone();
        if request.path == "/mcp" && !request.bearer().is_empty() {
            known.headers.insert("authorization", format!("Bearer {}", BEARERS[0].1).parse().unwrap());
            known.headers.insert("mcp-session-id", "fixed".parse().unwrap());
            site.state().sessions.insert("fixed".to_owned());
        }
        Some(site.handle(&known).without("mcp-session-id"))
    }))
    .await;
    played.assert_says("any", "guards.garbage-token", Mark::Fail, "made-up token is accepted");
}

#[tokio::test]
async fn any_token_is_found_over_http_sse_too() {
    let played = play(PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        let mut known = request.clone();
        if !request.bearer().is_empty() {
            known.headers.insert("authorization", format!("Bearer {}", BEARERS[0].1).parse().unwrap());
        }
        site.http_sse(&known)
    }))
    .await;
    played.assert_says("any", "guards.garbage-token", Mark::Fail, "made-up token is accepted");
}

#[tokio::test]
async fn a_lost_session_is_no_refusal() {
    let played = play(PLAIN.legacy().intercept(|_, request| {
        let is_bare = request.bearer().is_empty() && !request.header("mcp-session-id").is_empty();
        is_bare.then(|| Response::rpc_error(request, 400, -32000, "keine gültige Sitzung"))
    }))
    .await;
    played.assert_says("any", "guards.every-request", Mark::Skip, "inconclusive");
    assert!(played.report.success && played.closing_line().contains("not tested: guards.every-request"));
}

#[tokio::test]
async fn a_grant_probe_without_an_answer_leaves_the_run_incomplete() {
    let played = play(PLAIN.flags(|args| only(args, "gemini")).intercept(|site, request| {
        let response = (request.path == "/token").then(|| site.handle(request))?;
        Some(if response.status == 400 { Response::empty(502) } else { response })
    }))
    .await;
    assert_eq!(played.report.outcome, Outcome::Incomplete);
    assert_eq!(played.fired(), ["guards.code-replay", "guards.pkce", "guards.refresh-race"].into());
}

#[tokio::test]
async fn the_closing_line_blames_no_client_for_a_guard_or_an_expectation() {
    let guard = play(named("any-token-accepted")).await.closing_line();
    assert!(guard.starts_with("1 guard fails · 4 of 4 clients connect"), "{guard}");
    let expectation = play(named("envelope-changed")).await.closing_line();
    assert!(expectation.starts_with("1 expectation fails · 4 of 4 clients connect"), "{expectation}");
    let client = play(named("waf-blocks-claude")).await.closing_line();
    assert!(client.starts_with("3 of 4 clients work"), "{client}");
}

#[tokio::test]
async fn calls_of_our_own_choosing_fail_a_run_only_if_several_err_and_no_stated_one_works() {
    let lone = named("every-call-errs").setup(|state| state.tools.truncate(1));
    play(lone).await.assert_says("claude", "calls.unasked", Mark::Warn, "the database is down");
    let stated =
        PLAIN.config("[[call]]\ntool = 'get_page'\narguments = { slug = 'about' }").intercept(|site, request| {
            let is_stated = request.json["params"]["arguments"]["slug"] == "about";
            site.edit_result(request, "tools/call", |result| result["isError"] = json!(!is_stated))
        });
    assert!(play(stated).await.report.success);
}

#[tokio::test]
async fn a_rate_limit_inside_a_200_is_waited_out_or_leaves_the_run_incomplete() {
    let limited = PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        let wait = site.state().notes["note"].to_string();
        let is_limited = request.rpc() == "tools/call" && site.tally("calls") == 0;
        is_limited.then(|| Response::rpc_error(request, 200, -32029, "slow down").header("retry-after", &wait))
    });
    let runs = play_each(limited, vec![json!(0), json!(3600)], 2).await;
    runs[0].1.assert_clean();
    runs[1].1.assert_says("claude", "calls.answered", Mark::Incomplete, "rate-limited for 3600 s");
}

#[tokio::test]
async fn a_made_up_token_goes_to_a_call_and_to_each_era() {
    let fault = PLAIN.intercept(|site, request| {
        let is_modern = request.header("mcp-protocol-version") == crate::model::mcp::MODERN;
        let is_lax = match site.state().notes["note"].as_str()? {
            "calls" => request.rpc() == "tools/call",
            "modern" => is_modern,
            _ => !is_modern,
        };
        let mut known = request.clone();
        known.headers.insert("authorization", format!("Bearer {}", BEARERS[0].1).parse().unwrap());
        (is_lax && request.path == "/mcp" && !request.bearer().is_empty()).then(|| site.handle(&known))
    });
    for (_, played) in play_each(fault, vec![json!("calls"), json!("modern"), json!("legacy")], 2).await {
        played.assert_says("any", "guards.garbage-token", Mark::Fail, "made-up token is accepted");
    }
}

#[tokio::test]
async fn an_error_that_is_about_the_server_is_no_refusal_of_a_code() {
    let fault = PLAIN.flags(|args| only(args, "gemini")).intercept(|site, request| {
        let response = (request.path == "/token").then(|| site.handle(request))?;
        let code = site.state().notes["note"].clone();
        Some(match code.as_str() {
            _ if response.status != 400 => response,
            Some(code) => Response::oauth_error(400, code),
            None => Response::empty(404),
        })
    });
    for (note, played) in play_each(fault, vec![json!("server_error"), json!("slow_down"), json!(null)], 2).await {
        assert!(played.check("any", "guards.pkce").untested, "{note}");
        assert!(played.check("any", "guards.code-replay").untested, "{note}");
    }
}

#[tokio::test]
async fn a_bot_check_is_no_refusal_by_the_server() {
    let played = play(PLAIN.intercept(|site, request| {
        let response = (request.path == "/mcp" && !request.bearer().is_empty()).then(|| site.handle(request))?;
        let challenge = Response::html(403, "Just a moment").header("cf-mitigated", "challenge");
        Some(if matches!(response.status, 401 | 403) { challenge } else { response })
    }))
    .await;
    played.assert_clean();
    assert!(played.closing_line().contains("not tested: guards.garbage-token"), "{}", played.text());
}

#[tokio::test]
async fn a_refreshed_token_must_be_seen_to_work() {
    let fault = PLAIN.legacy().flags(|args| only(args, "gemini")).intercept(|site, request| {
        if request.field("grant_type") == "refresh_token" {
            let mut response = site.handle(request);
            response.document()?["access_token"] = json!("a-token-that-is-useless");
            return Some(response);
        }
        if request.bearer() != "a-token-that-is-useless" {
            return None;
        }
        match site.state().notes["note"].as_str()? {
            "crash" => Some(Response::empty(500)),
            // The session is looked for before the token is.
            _ => (request.rpc() != "initialize").then(|| Response::rpc_error(request, 400, -32000, "no session")),
        }
    });
    let runs = play_each(fault, vec![json!("crash"), json!("dead")], 2).await;
    assert!(runs[0].1.check("any", "guards.refresh").untested, "{}", runs[0].1.text());
    runs[1].1.assert_says("any", "guards.refresh", Mark::Fail, "came from a refresh");
}

#[tokio::test]
async fn sign_in_is_untested_where_only_a_call_would_ask_for_it() {
    let played = play(
        PLAIN
            .setup(|state| {
                state.open = true;
                state.tools.iter_mut().for_each(|(_, tool)| tool["annotations"] = json!({}));
            })
            .intercept(|site, request| {
                let metadata =
                    json!({"resource": format!("{}/mcp", site.origin), "authorization_servers": [site.origin]});
                request.path.starts_with("/.well-known/oauth-protected").then(|| Response::json(200, metadata))
            }),
    )
    .await;
    assert!(
        played.closing_line().contains("not tested: discovery, register, authorize, token, calls"),
        "{}",
        played.text()
    );
}

#[tokio::test]
async fn a_grant_probe_outlasts_a_run_of_bad_gateways() {
    let played = play(PLAIN.flags(|args| only(args, "gemini")).intercept(|site, request| {
        let has_no_verifier = !request.field("code").is_empty() && request.field("code_verifier").is_empty();
        (has_no_verifier && site.tally("failures") < 4).then(|| Response::empty(502))
    }))
    .await;
    assert_eq!(played.check("any", "guards.pkce").outcome, Mark::Pass, "{}", played.text());
}
