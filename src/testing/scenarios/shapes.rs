//! Odd answers, each taken as each measured client takes it; and the requests that those clients send.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{PLAIN, Played, named, play};
use crate::demo::faults::{Fault, only, remove};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::report::baseline::{Gate, Run};
use crate::report::{Mark, Outcome};

const MEASURED: Fault = Fault { flags: |args| only(args, "gemini,claude-code,codex,inspector"), ..PLAIN };

/// A healthy server that has every capability.
fn capable(site: &Site, request: &Request) -> Option<Response> {
    let mut result = match request.rpc() {
        "prompts/list" => json!({"prompts": [{"name": "greet"}]}),
        "resources/list" => json!({"resources": [{"name": "home", "uri": "page://home"}]}),
        "resources/read" => json!({"contents": [{"uri": "page://home", "text": "a"}]}),
        "prompts/get" => json!({"messages": []}),
        "resources/templates/list" => json!({"resourceTemplates": []}),
        "logging/setLevel" => json!({}),
        "subscriptions/listen" => return Some(Response::events(futures_util::stream::pending())),
        method => {
            let changes = json!({"listChanged": true});
            let all = json!({"tools": changes, "prompts": changes, "resources": changes, "logging": {}});
            return site.edit_result(request, method, |result| {
                if result.get("capabilities").is_some() {
                    result["capabilities"] = all;
                }
            });
        }
    };
    if request.meta_version().is_some() {
        result["resultType"] = json!("complete");
        result["ttlMs"] = json!(0);
        result["cacheScope"] = json!("private");
    }
    Some(Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result})))
}

/// What a client sent to the endpoint with its token before its first call, as the traces write it.
fn sent_by(played: &Played, client: &str) -> BTreeSet<String> {
    let journey = played.record.journeys.iter().find(|journey| journey.profile.name == client).unwrap();
    let token = journey.token().unwrap();
    let own = played.requests(|request| request.path == "/mcp" && request.bearer() == token);
    let before_the_calls = own.iter().take_while(|request| request.rpc() != "tools/call");
    before_the_calls.map(|request| format!("{} {}", request.method, request.rpc()).trim().to_owned()).collect()
}

#[tokio::test]
async fn each_measured_profile_sends_what_its_client_was_recorded_to() {
    let server = MEASURED.intercept(capable);
    for (era, played) in [("legacy", play(server.legacy()).await), ("modern", play(server).await)] {
        played.assert_clean();
        for journey in &played.record.journeys {
            let profile = &journey.profile;
            let path = format!("{}/tests/traces/{}.json", env!("CARGO_MANIFEST_DIR"), profile.name);
            let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            assert_eq!(trace["version"], profile.version);
            assert_eq!(trace["alpn"].as_array().unwrap().contains(&json!("h2")), profile.behaviour.http.offers_http2);
            // A profile has the client's default settings. Its session is ended when the run tidies up.
            let era = if trace["modern_setting"].is_null() { era } else { "legacy" };
            let mut recorded: BTreeSet<String> = serde_json::from_value(trace[era].clone()).unwrap();
            recorded.remove("DELETE");
            assert_eq!(sent_by(&played, &profile.name), recorded, "{} with a {era} server", profile.name);
        }
    }
}

#[tokio::test]
async fn a_state_is_as_long_as_the_clients_own() {
    let played = play(MEASURED).await;
    let requests = played.requests(|request| request.path == "/authorize");
    let lengths: BTreeSet<usize> = requests.iter().map(|request| request.field("state").len()).collect();
    assert_eq!(lengths, [22, 43, 64].into());
}

#[tokio::test]
async fn a_default_run_sets_no_log_level() {
    let played = play(PLAIN.intercept(capable)).await;
    played.assert_clean();
    assert!(played.requests(|request| request.rpc() == "logging/setLevel").is_empty());
    assert_eq!(played.check("gemini", "protocol.capabilities").outcome, Mark::Pass);
}

#[tokio::test]
async fn a_list_that_fails_costs_only_the_client_that_needs_it() {
    let played = play(Fault { flags: MEASURED.flags, ..named("prompts-unserved") }).await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    played.assert_says("gemini", "protocol.capabilities", Mark::Fail, "prompts/list → JSON-RPC error -32603");
    played.assert_says("gemini", "protocol.capabilities", Mark::Fail, "the client loses every tool");
}

#[tokio::test]
async fn one_odd_tool_costs_each_client_what_it_really_does() {
    let played = play(MEASURED.legacy().intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| result["tools"][0]["annotations"] = Value::Null)
    }))
    .await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    played.assert_says("inspector", "tools.definition", Mark::Warn, "null for annotations, where an object belongs");
    played.assert_says("inspector", "tools.definition", Mark::Warn, "the client drops this tool");
}

#[tokio::test]
async fn a_lenient_client_goes_on_where_the_others_stop() {
    let played = play(Fault { flags: MEASURED.flags, ..named("token-form-encoded") }).await;
    assert_eq!(played.with(Outcome::Pass), ["gemini"]);
    played.assert_says("codex", "token.issued", Mark::Fail, "form-encoded");
}

#[tokio::test]
async fn a_handshake_that_is_set_aside_leads_to_the_other() {
    let played = play(MEASURED.intercept(|site, request| {
        site.edit_result(request, "server/discover", |result| remove(result, "capabilities"))
    }))
    .await;
    played.assert_says("claude-code", "protocol.results", Mark::Warn, "has no capabilities");
    played.assert_says("claude-code", "initialize.handshake", Mark::Pass, "2025-11-25");
}

#[tokio::test]
async fn a_document_that_is_set_aside_is_the_cause_when_nothing_else_is_found() {
    let played = play(MEASURED.intercept(|site, request| {
        if request.path == "/register" || request.path.ends_with("/oauth-authorization-server") {
            return Some(Response::empty(404));
        }
        site.edit(request, "/.well-known/oauth-protected-resource", |found| found["resource_name"] = json!(7))
    }))
    .await;
    played.assert_says("inspector", "discovery.fields", Mark::Fail, "7 for resource_name, where a string belongs");
}

#[tokio::test]
async fn what_breaks_no_known_client_is_left_to_the_specification() {
    let fault = named("notification-with-body");
    play(Fault { flags: |_| {}, ..fault }).await.assert_clean();
    let played = play(fault).await;
    played.assert_says("spec", "initialize.notification", Mark::Fail, "with a body");
    assert!(played.record.journeys[0].stop.is_none());
}

#[tokio::test]
async fn of_two_tools_that_a_client_names_alike_its_model_gets_one() {
    let played = play(Fault { flags: MEASURED.flags, ..named("name-collides") }).await;
    let odd_tools = |client: &str| {
        let journey = played.record.journeys.iter().find(|journey| journey.profile.name == client).unwrap();
        let names = journey.tools().iter().map(|tool| tool.name.as_str());
        names.filter(|name| name.ends_with("export")).collect::<Vec<_>>()
    };
    assert_eq!(odd_tools("gemini"), ["pages_export"]);
    assert_eq!(odd_tools("claude-code"), ["pages/export"]);
    assert_eq!(odd_tools("inspector"), ["pages/export", "pages_export"]);
}

#[tokio::test]
async fn a_tuple_of_an_earlier_draft_is_judged_by_that_draft() {
    let played = play(Fault { flags: MEASURED.flags, ..named("tuples-of-draft-07") }).await;
    assert_eq!(played.with(Outcome::Pass).len(), 4);
    played.assert_says("codex", "tools.schema-subset", Mark::Warn, "the client drops this tool");
    assert_eq!(played.check("claude-code", "tools.definition").outcome, Mark::Pass);
}

#[tokio::test]
async fn a_warning_about_something_legal_trips_no_gate() {
    let baseline = Run::of(&play(PLAIN).await.report).baseline().unwrap();
    let holds = |played: &Played| {
        assert!(!played.findings().is_empty());
        Gate::judge(&baseline, &Run::of(&played.report)).success
    };
    let as_a_task = PLAIN.setup(|state| {
        let execution = json!({"taskSupport": "required"});
        state.tools.push(("read", json!({"name": "slow", "inputSchema": {"type": "object"}, "execution": execution})));
    });
    assert!(holds(&play(as_a_task).await));
    assert!(holds(&play(named("tuples-of-draft-07")).await));
    assert!(!holds(&play(named("token-type-other")).await));
}

#[tokio::test]
async fn metadata_that_is_no_object_stops_the_client_that_is_known_to_stop() {
    let played = play(MEASURED.intercept(|_, request| {
        request.path.ends_with("/oauth-authorization-server").then(|| Response::json(200, json!("ok")))
    }))
    .await;
    played.assert_says("inspector", "discovery.fields", Mark::Fail, "is \"ok\", where an object belongs");
}

#[tokio::test]
async fn a_page_in_place_of_metadata_stops_the_client_that_chokes_on_it() {
    let played = play(Fault { flags: MEASURED.flags, ..named("metadata-is-html") }).await;
    played.assert_says("gemini", "discovery.well-known", Mark::Warn, "an HTML page");
    played.assert_says("inspector", "discovery.well-known", Mark::Fail, "is not JSON");
}

#[tokio::test]
async fn some_clients_look_no_further_than_a_dead_pointer() {
    let looks_further = async |fault: Fault| {
        let played = play(Fault { intercept: named("pointer-dead").intercept, ..fault }).await;
        played.record.journeys[0].sign_in.discovery.as_ref().unwrap().resource.is_some()
    };
    assert!(looks_further(PLAIN.flags(|args| only(args, "spec"))).await);
    assert!(!looks_further(PLAIN.flags(|args| only(args, "inspector"))).await);
}
