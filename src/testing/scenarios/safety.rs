//! The rules for running against production.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;

use super::{PLAIN, named, play};
use crate::demo::faults::{Fault, add_tool, only, remove};
use crate::demo::http::Response;
use crate::demo::site::{BEARERS, ISSUER_METADATA, RESOURCE_METADATA};
use crate::model::side_effect::Resource;
use crate::report::{Mark, Outcome};

const TWO_HOSTS: &[(&str, &str)] =
    &[("site.test", "127.0.0.1"), ("other.test", "127.0.0.1"), ("claude.ai", "127.0.0.1")];

#[tokio::test]
async fn echoed_secrets_and_escape_sequences_stay_out_of_every_view() {
    let played = play(PLAIN.flags(|args| args.network.header = vec!["X-Api-Key: k3y-0f-the-user".into()]).intercept(
        |site, request| {
            let echo = format!(
                "\u{1b}]0;x\u{7} {} {} {} {}",
                request.header("x-api-key"),
                request.header("mcp-session-id"),
                "x".repeat(85),
                request.bearer()
            );
            site.replace_result(request, "tools/list", || {
                Response::rpc_error(request, 200, -32603, &echo).header("x-request-id", request.bearer())
            })
        },
    ))
    .await;
    let output = format!("{}{}{:?}", played.text(), played.json(), played.report.traffic);
    assert!(!output.contains(['\u{7}']) && !output.contains("k3y-0f") && output.contains("REDACTED"));
    assert!(played.site.state().issued.iter().all(|secret| !output.contains(&secret[..10])));
}

#[tokio::test]
async fn no_credential_follows_a_redirect_to_another_origin() {
    let played = play(
        named("redirect-drops-token").flags(|args| args.network.header = vec!["X-Api-Key: k3y-0f-the-user".into()]),
    )
    .await;
    let elsewhere = played.requests(|request| request.header("host").starts_with("new."));
    assert!(
        !elsewhere.is_empty()
            && elsewhere.iter().all(|request| request.bearer().is_empty() && request.header("x-api-key").is_empty())
    );
    assert!(
        played
            .requests(|request| request.header("host").starts_with("old."))
            .iter()
            .all(|request| request.header("x-api-key") == "k3y-0f-the-user")
    );
}

#[tokio::test]
async fn a_password_goes_only_to_the_authorization_server_and_listed_origins() {
    let foreign_form = named("csp-blocks-callback").hosts(TWO_HOSTS).intercept(|site, request| {
        let form = format!(
            "<form method=post action='{}/login'><input name=username><input type=password name=password></form>",
            site.origin.replace("site.", "other.")
        );
        (request.path == "/authorize").then(|| Response::html(200, &form))
    });
    let played = play(foreign_form).await;
    played.assert_says("claude", "authorize.code", Mark::Incomplete, "is not in [login] origins");
    assert!(played.requests(|request| !request.field("password").is_empty()).is_empty());
}

#[tokio::test]
async fn a_vendors_callback_is_never_contacted() {
    let played = play(PLAIN.hosts(TWO_HOSTS).intercept(|_, request| {
        request
            .path
            .starts_with(RESOURCE_METADATA)
            .then(|| Response::redirect(302, "https://claude.ai/api/mcp/auth_callback?x"))
    }))
    .await;
    played.assert_says("gemini", "network.private-address", Mark::Fail, "refused to contact a vendor's callback");
}

#[tokio::test]
async fn a_public_server_cannot_steer_the_tester_inward() {
    let inward = named("metadata-leads-inward");
    let by_redirect = inward.intercept(|site, request| {
        (request.path == ISSUER_METADATA).then(|| Response::redirect(302, &site.origin.replace("public.", "inside.")))
    });
    let by_literal = inward.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| {
            metadata["token_endpoint"] = json!(site.origin.replace("public.test", "127.0.0.1") + "/token")
        })
    });
    for fault in [inward, by_redirect, by_literal] {
        let played = play(fault).await;
        played.assert_says("gemini", "network.private-address", Mark::Fail, "private address");
        assert!(played.requests(|request| !request.header("host").starts_with("public.")).is_empty());
    }
    let allowed =
        play(by_literal.flags(|args| (args.network.allow_private, args.profile) = (true, vec!["gemini".into()]))).await;
    assert_eq!(allowed.with(Outcome::Pass), ["gemini"]);
}

#[tokio::test]
async fn a_hosted_client_does_not_connect_to_a_private_address() {
    assert!(play(named("private-dns")).await.requests(|_| true).is_empty());
}

#[tokio::test]
async fn at_most_eight_requests_are_in_flight() {
    let played = play(PLAIN.flags(|args| only(args, "all")).intercept(|site, request| {
        let most = site
            .state()
            .notes
            .get("most")
            .and_then(|most| most.as_u64())
            .unwrap_or(0)
            .max(site.waiting.load(Relaxed) as u64 + 1);
        site.state().notes.insert("most".into(), json!(most));
        Some(site.handle(request).after(Duration::from_millis(20)))
    }))
    .await;
    assert!((4..=8).contains(&played.site.state().notes["most"].as_u64().unwrap()));
}

#[tokio::test]
async fn a_remote_reference_is_not_fetched() {
    let played = play(PLAIN.intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| {
            result["tools"][0]["inputSchema"]["properties"]["a"] =
                json!({"$ref": format!("{}/schema.json", site.origin)})
        })
    }))
    .await;
    played.assert_says("claude", "tools.schema-subset", Mark::Warn, "$ref");
    assert!(played.requests(|request| request.path == "/schema.json").is_empty());
}

#[tokio::test]
async fn endless_pages_and_too_many_tools_meet_their_limits() {
    let one = PLAIN.flags(|args| only(args, "claude"));
    let endless = one.intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| {
            (result["nextCursor"], result["tools"]) = (json!(site.tally("pages").to_string()), json!([]))
        })
    });
    play(endless).await.assert_says("claude", "http.limit", Mark::Fail, "1000 pages");
    let huge = one.intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| result["tools"] = vec![json!({}); 50_001].into())
    });
    play(huge).await.assert_says("claude", "http.limit", Mark::Fail, "50000 tools");
}

#[tokio::test]
async fn what_cannot_be_removed_is_listed() {
    let played = play(PLAIN.intercept(|_, request| {
        (request.method == "DELETE" || request.path == "/revoke").then(|| Response::empty(405))
    }))
    .await;
    let kinds: std::collections::BTreeSet<String> =
        played.report.side_effects.iter().map(|effect| effect.kind.to_string()).collect();
    assert!(
        played.report.success && kinds.len() == 3 && played.text().contains("4 registrations (DELETE → 405)"),
        "{}",
        played.text()
    );
}

#[tokio::test]
async fn only_living_tokens_are_listed_as_left_and_each_once() {
    let rotates = PLAIN.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "revocation_endpoint"))
    });
    let repeats = PLAIN.intercept(|site, request| {
        if request.field("grant_type") != "refresh_token" {
            return site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "revocation_endpoint"));
        }
        site.edit(request, "/token", |answer| {
            let mut state = site.state();
            let scope = state.refresh_tokens.remove(answer["refresh_token"].as_str().unwrap()).unwrap();
            state.refresh_tokens.insert(request.field("refresh_token").to_owned(), scope);
            answer["refresh_token"] = json!(request.field("refresh_token"));
        })
    });
    for fault in [rotates, repeats] {
        let played = play(fault).await;
        let listed = played.report.side_effects.iter().filter(|effect| effect.kind == Resource::Token).count();
        let state = played.site.state();
        assert_eq!(listed, state.access_tokens.len() - BEARERS.len() + state.refresh_tokens.len());
    }
}

#[tokio::test]
async fn nonsense_in_any_answer_never_panics_or_passes_unseen() {
    let odd = PLAIN.setup(|state| add_tool(state, "x", json!([]))).intercept(|site, request| {
        let mut response = site.handle(request);
        let turn = site.tally("turn") as usize;
        let seed = site.state().pages.len();
        if let Some(fields) = response
            .document()
            .map(|document| if document.get("result").is_some() { &mut document["result"] } else { document })
            .and_then(|document| document.as_object_mut())
            .filter(|fields| !fields.is_empty() && (turn + seed).is_multiple_of(3))
        {
            let index = (turn * 7 + seed) % fields.len();
            *fields.values_mut().nth(index)? =
                [json!(null), json!(-1), json!([[]]), json!({}), json!("é"), json!([null, 1, {"name": 2}])]
                    [(turn + seed) % 6]
                    .clone();
        }
        Some(response)
    });
    for seed in 0..12 {
        let demo = crate::demo::Demo::start(&Fault { bearers: true, ..odd }, 0, false).await.unwrap();
        demo.site.state().pages = vec!["home".into(); seed + 1];
        let plan = demo.plan(crate::config::args::RunArgs::unrecorded(), &Default::default()).unwrap();
        assert_eq!(Box::pin(crate::run(&plan)).await.unwrap().outcome, Outcome::Fail, "seed {seed}");
    }
}
