//! Set-ups that are met in the field, each with the verdict that helps its operator.

use serde_json::{Value, json};

use super::{PLAIN, Played, named, play};
use crate::demo::faults::{Fault, Interceptor, add_tool, only};
use crate::demo::http::{Request, Response};
use crate::model::stage::{Party, Stage};
use crate::report::{Mark, Outcome};

fn fix(played: &Played, client: &str, id: &str) -> String {
    played.check(client, id).advice.as_ref().unwrap().fix.clone()
}

#[tokio::test]
async fn a_backend_that_is_down_is_quoted_once_and_no_matter_of_arguments() {
    let played = play(PLAIN.intercept(|site, request| {
        let text = format!("cannot reach the database (event {})", crate::base::text::random_id());
        site.edit_result(request, "tools/call", |result| {
            result["isError"] = json!(true);
            result["content"] = json!([{"type": "text", "text": text}]);
        })
    }))
    .await;
    assert_eq!(played.text().matches("cannot reach the database").count(), 1, "{}", played.text());
    assert!(fix(&played, "claude", "calls.unasked").contains("not about arguments"));
}

#[tokio::test]
async fn a_tool_that_returns_the_configuration_is_not_called() {
    let played = play(PLAIN.setup(|state| state.tools[1].1["name"] = json!("get_config"))).await;
    assert!(played.report.success && played.requests(|request| request.tool() == "get_config").is_empty());
}

#[tokio::test]
async fn schemas_that_every_client_takes_draw_no_warning() {
    let played = play(PLAIN.flags(|args| only(args, "claude-code,gemini")).setup(|state| {
        state.tools[0].1["outputSchema"]["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        add_tool(
            state,
            "top",
            json!({"type": "object", "properties": {"n": {"type": "integer", "exclusiveMinimum": 0}}}),
        );
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn only_what_reaches_the_model_counts_as_its_tokens() {
    let chatgpt = PLAIN.flags(|args| only(args, "chatgpt"));
    let output =
        chatgpt.setup(|state| state.tools[0].1["outputSchema"]["description"] = json!("word ".repeat(100_000)));
    play(output).await.assert_clean();
    let input = chatgpt.setup(|state| state.tools[0].1["inputSchema"]["description"] = json!("word ".repeat(100_000)));
    play(input).await.assert_says("chatgpt", "tools.size", Mark::Warn, "tokens");
}

#[tokio::test]
async fn a_url_that_ends_in_sse_picks_the_transport_for_some_and_needs_a_setting_for_others() {
    let at_sse = PLAIN.setup(|state| state.open = true).flags(|args| only(args, "inspector,gemini"));
    let played = play(Fault { path: "/sse", ..at_sse }.intercept(|site, request| {
        site.http_sse(&Request { path: request.path.replace("/sse", "/mcp"), ..request.clone() })
    }))
    .await;
    assert_eq!((played.with(Outcome::Pass), played.with(Outcome::Fail)), (vec!["inspector"], vec!["gemini"]));
    assert!(fix(&played, "gemini", "connect.answered").contains(r#""type": "sse""#));
}

#[tokio::test]
async fn a_refused_web_origin_is_the_servers_own_list_and_on_loopback_a_skip() {
    let deployed = play(named("origin-allowlist")).await;
    assert_eq!(
        fix(&deployed, "le-chat", "edge.blocked"),
        "add https://chat.mistral.ai to the server's allowed origins"
    );
    let local = play(named("origin-allowlist").hosts(&[])).await;
    local.assert_clean();
    local.assert_says("le-chat", "edge.blocked", Mark::Skip, "loopback");
    local.assert_says("le-chat", "tools.listed", Mark::Pass, "tools");
}

#[tokio::test]
async fn a_control_with_the_host_that_is_named_shows_the_guard() {
    let played = play(named("only-localhost-allowed")).await;
    let controls = &played.check("claude", "edge.host-header").advice.as_ref().unwrap().evidence.controls;
    assert_eq!(controls.last().unwrap(), "with the header Host: localhost:8931, the same request is served");
}

#[tokio::test]
async fn a_firewall_before_discovery_alone_is_named_whether_or_not_the_client_guesses() {
    let played = play(named("waf-blocks-discovery")).await;
    assert_eq!(played.with(Outcome::Fail), ["claude"]);
    played.assert_says("claude", "edge.blocked", Mark::Fail, "the User-Agent decides");
    let measured = PLAIN.flags(|args| only(args, "claude-code")).intercept(|_, request| {
        let is_refused = request.path.starts_with("/.well-known/") && request.header("user-agent").contains("Bun");
        is_refused.then(|| Response::empty(403))
    });
    play(measured).await.assert_says("claude-code", "discovery.well-known", Mark::Warn, "served to a browser");
}

#[tokio::test]
async fn a_guess_without_evidence_is_not_tested() {
    let played = play(
        PLAIN
            .flags(|args| only(args, "mcpjam,claude-code"))
            .intercept(|_, request| request.path.starts_with("/.well-known/").then(|| Response::empty(404))),
    )
    .await;
    let untested: Vec<&[Stage]> = played.report.clients.iter().map(|client| &client.untested[..]).collect();
    assert_eq!(untested, [&[Stage::Discovery][..], &[]], "{}", played.text());
}

#[tokio::test]
async fn every_protocol_version_is_tried() {
    let played = play(PLAIN.legacy().flags(|args| only(args, "gemini")).intercept(|_, request| {
        let asked = request.json["params"]["protocolVersion"].as_str()?;
        (asked != "2024-11-05" && !request.bearer().is_empty()).then(|| Response::rpc_error(request, 200, -32602, "no"))
    }))
    .await;
    played.assert_says("gemini", "initialize.handshake", Mark::Fail, "passes with \"2024-11-05\"");
}

#[tokio::test]
async fn an_endpoint_event_with_a_wrong_path_is_not_the_users_mistake() {
    let played = play(PLAIN.setup(|state| state.open = true).intercept(|site, request| {
        if request.path == "/messages" { Some(Response::empty(404)) } else { site.http_sse(request) }
    }))
    .await;
    played.assert_says("claude", "connect.endpoint", Mark::Fail, "the endpoint event names a path");
    let parties = played.findings().into_iter().map(|check| check.advice.as_ref().unwrap().failure_attribution);
    assert!(parties.into_iter().all(|party| party != Party::Config), "{}", played.text());
}

#[tokio::test]
async fn the_start_of_a_body_that_cannot_be_read_is_quoted() {
    let played = play(PLAIN.intercept(|site, request| {
        let noisy = || Response::text(200, "application/json", "Deprecated: strlen() in index.php\n{}");
        site.replace_result(request, "tools/list", noisy)
    }))
    .await;
    played.assert_says("claude", "tools.listed", Mark::Fail, "the body begins: Deprecated: strlen()");
}

#[tokio::test]
async fn the_har_has_an_entry_for_each_hop_and_the_true_size() {
    let played = play(
        Fault { path: "/old", ..PLAIN.flags(|args| only(args, "claude")) }
            .setup(|state| {
                state.open = true;
                state.tools[0].1["description"] = json!("x".repeat(200_000));
            })
            .intercept(|_, request| (request.path == "/old").then(|| Response::redirect(307, "/mcp"))),
    )
    .await;
    let har: Value = serde_json::from_str(&played.views()[4]).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    assert_eq!(entries.len(), played.requests(|_| true).len());
    let lists =
        |entry: &&Value| entry["request"]["postData"]["text"].as_str().unwrap_or_default().contains("tools/list");
    let [redirect, answer] = entries.iter().filter(lists).collect::<Vec<_>>()[..] else { panic!("{har:#}") };
    assert_eq!((&redirect["response"]["status"], &redirect["response"]["redirectURL"]), (&json!(307), &json!("/mcp")));
    assert!(answer["request"]["url"].as_str().unwrap().ends_with("/mcp"));
    assert!(answer["response"]["content"]["size"].as_u64().unwrap() > 200_000);
}

#[tokio::test]
async fn a_client_that_does_not_step_up_in_the_handshake_stops_there() {
    let played = play(PLAIN.flags(|args| only(args, "codex,claude")).intercept(|site, request| {
        let is_narrow = site.state().access_tokens.get(request.bearer()).is_some_and(|scope| scope == "read");
        (request.path == "/mcp" && is_narrow)
            .then(|| site.challenge(403, "error=\"insufficient_scope\", scope=\"read write\""))
    }))
    .await;
    assert_eq!(played.with(Outcome::Pass), ["claude"], "{}", played.text());
    played.assert_says("codex", "token.accepted", Mark::Fail, "too narrow for the handshake");
}

#[tokio::test]
async fn a_word_in_an_answer_names_no_party_and_no_cause() {
    let cases: [(Interceptor, &str, Party); 5] = [
        (|_, _| Some(Response::html(403, "Not available in Hong Kong")), "connect.answered", Party::ServerOrProxy),
        (
            |_, _| Some(Response::html(403, "We moved to Cloudflare and nginx")),
            "connect.answered",
            Party::ServerOrProxy,
        ),
        (
            |_, _| Some(Response::text(403, "text/plain", "Ask your host for a ticket")),
            "connect.answered",
            Party::ServerOrProxy,
        ),
        (
            |_, request| {
                (request.rpc() == "tools/list")
                    .then(|| Response::rpc_error(request, 400, -32603, "invalid session table"))
            },
            "tools.listed",
            Party::Server,
        ),
        (
            |_, request| {
                (request.rpc() == "tools/list")
                    .then(|| Response::rpc_error(request, 500, -32603, "db session not found"))
            },
            "tools.listed",
            Party::Server,
        ),
    ];
    for (intercept, id, party) in cases {
        let played = play(PLAIN.legacy().intercept(intercept).flags(|args| only(args, "gemini"))).await;
        assert_eq!((played.fired(), played.report.failure_attribution), ([id].into(), party), "{}", played.text());
    }
}

#[tokio::test]
async fn a_stale_bearer_is_the_users_whatever_the_server_calls_it() {
    let played = play(named("bearer-is-stale").intercept(|site, request| {
        let refusal = |response: Response| Response {
            body: Response::json(401, json!({"error": "missing token"})).body,
            ..response
        };
        site.on_status(request, 401, |response| {
            refusal(if request.bearer().is_empty() { response } else { site.challenge(401, "scope=\"read\"") })
        })
    }))
    .await;
    assert_eq!(played.report.failure_attribution, Party::Config);
    assert!(fix(&played, "any", "token.accepted").contains("Authorization header"));
}

#[tokio::test]
async fn without_any_metadata_no_authorization_server_is_blamed() {
    let played = play(PLAIN.intercept(|_, request| {
        let status = if request.path.starts_with("/mcp") { 401 } else { 404 };
        Some(Response::empty(status))
    }))
    .await;
    played.assert_says("gemini", "discovery.metadata", Mark::Fail, "no resource metadata");
    assert!(!played.text().contains("auth_server"), "{}", played.text());
}

#[tokio::test]
async fn a_bare_403_for_a_token_that_was_just_issued_points_to_the_token() {
    let played = play(PLAIN.intercept(|_, request| {
        (request.path == "/mcp" && !request.bearer().is_empty()).then(|| Response::text(403, "text/plain", "No"))
    }))
    .await;
    played.assert_says("claude", "token.accepted", Mark::Fail, "forbids the one that was just issued");
}
