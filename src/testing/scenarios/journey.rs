//! Healthy servers of many shapes, and what each client sends to them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{PLAIN, named, play, play_with};
use crate::demo::faults::{Certificate, Fault, HEALTHY, only};
use crate::demo::http::{Request, Response, event};
use crate::demo::site::{ISSUER_METADATA, RESOURCE_METADATA, Site};
use crate::report::{Mark, Outcome};

#[tokio::test]
async fn a_healthy_server_draws_no_warning_and_is_left_as_it_was() {
    let played = play(HEALTHY.flags(|args| only(args, "all")).tls(Certificate::Good)).await;
    played.assert_clean();
    assert_eq!(played.with(Outcome::Pass).len(), 12);
    // The specification's profile registers a second client, with a secret.
    assert_eq!(played.requests(|request| request.path == "/register").len(), 13);
    assert!(played.report.side_effects.is_empty());
    let state = played.site.state();
    assert_eq!(
        (state.clients.len(), state.sessions.len(), state.refresh_tokens.len(), state.access_tokens.len()),
        (0, 0, 0, 3)
    );
}

#[tokio::test]
async fn the_clients_differ_on_the_wire() {
    let played = play(PLAIN.legacy()).await;
    let registration = |name: &str| played.requests(|request| request.json["client_name"] == name).remove(0);
    let claude = registration("Claude");
    assert_eq!(claude.header("user-agent"), "python-httpx/0.28.1");
    assert_eq!(
        claude.json,
        json!({
            "client_name": "Claude",
            "redirect_uris": ["https://claude.ai/api/mcp/auth_callback"],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "client_secret_post",
        })
    );
    assert_eq!(
        registration("ChatGPT").json["redirect_uris"],
        json!(["https://chatgpt.com/connector_platform_oauth_redirect"])
    );
    assert_eq!(registration("Gemini CLI MCP Client").json["scope"], "read write admin");
    let steps = |agent: &str| {
        played
            .requests(|request| request.path == "/mcp" && request.header("user-agent") == agent)
            .iter()
            .take(4)
            .map(|request| format!("{} {}", request.method, request.rpc()))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        steps("Claude-User"),
        ["POST server/discover", "POST server/discover", "POST initialize", "POST notifications/initialized"]
    );
    assert_eq!(steps("node"), ["POST initialize", "HEAD ", "POST initialize", "POST notifications/initialized"]);
    let versions = |agent: &str| {
        played
            .requests(|request| request.rpc() == "tools/list" && request.header("user-agent") == agent)
            .remove(0)
            .header("mcp-protocol-version")
            .to_owned()
    };
    assert_eq!((versions("Claude-User").as_str(), versions("node").as_str()), ("2025-11-25", ""));
    let exchanges = played.requests(|request| request.field("grant_type") == "authorization_code");
    assert!(exchanges.iter().all(|request| request.field("resource") == format!("{}/mcp", played.site.origin)));
}

#[tokio::test]
async fn a_server_without_sign_in_works() {
    let played = play(PLAIN.setup(|state| state.open = true)).await;
    played.assert_clean();
    played.assert_says("claude", "token.issued", Mark::Skip, "no sign-in");
}

#[tokio::test]
async fn a_challenge_on_a_later_call_is_answered() {
    let lazy = PLAIN.intercept(|site, request| {
        let mut request = request.clone();
        request
            .headers
            .entry("authorization")
            .or_insert(format!("Bearer {}", crate::demo::BEARERS[0].1).parse().unwrap());
        (request.path == "/mcp" && request.rpc() != "tools/call").then(|| site.handle(&request))
    });
    let played = play(lazy).await;
    assert_eq!(played.findings().len(), 1);
    played.assert_says("chatgpt", "discovery.challenge", Mark::Warn, "not in its result");
    played.assert_says("gemini", "token.issued", Mark::Pass, "access token");
    played.assert_says("claude", "calls.unasked", Mark::Pass, "get_page");
}

#[tokio::test]
async fn an_issuer_with_a_path_is_found_under_openid() {
    let tenant = PLAIN.intercept(|site, request| match request.path.as_str() {
        ISSUER_METADATA => Some(Response::empty(404)),
        "/t1/.well-known/openid-configuration" => {
            site.edit(&Request { path: ISSUER_METADATA.into(), ..request.clone() }, "", |metadata| {
                metadata["issuer"] = json!(format!("{}/t1", site.origin))
            })
        }
        "/authorize" => {
            let response = site.handle(request);
            let to = format!("{}%2Ft1", response.headers.get("location")?.to_str().ok()?);
            Some(response.header("location", &to))
        }
        _ => site.edit(request, RESOURCE_METADATA, |metadata| {
            metadata["authorization_servers"] = json!([format!("{}/t1", site.origin)])
        }),
    });
    let played = play(tenant).await;
    played.assert_clean();
    played.assert_says("gemini", "discovery.metadata", Mark::Pass, "/t1/.well-known/openid-configuration");
}

/// Holds an answer back until the client has answered the request with this id.
fn after_reply(site: &Site, request: &Request, id: &str) -> impl futures_util::Stream<Item = Vec<u8>> + use<> {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    site.state().streams.insert(id.to_owned(), sender);
    let answer = event(site.handle(request).document().unwrap());
    stream::once(async move { receiver.recv().await.map(|_| answer).unwrap() })
}

fn take_reply(site: &Site, request: &Request) -> Option<Response> {
    site.state()
        .streams
        .remove(request.json["id"].as_str().filter(|_| request.rpc().is_empty())?)?
        .send(Vec::new())
        .ok()?;
    Some(Response::empty(202))
}

#[tokio::test]
async fn a_servers_requests_are_answered_on_either_stream() {
    let asking =
        PLAIN.legacy().flags(|args| only(args, "gemini,codex,inspector,claude,mcpjam")).intercept(|site, request| {
            let (session, id) = (request.header("mcp-session-id"), site.secret());
            let ask = |method: &str| event(&json!({"jsonrpc": "2.0", "id": id, "method": method}));
            match request.tool() {
                "get_page" => {
                    let held = after_reply(site, request, &id);
                    site.state().streams[session].send(ask("roots/list")).unwrap();
                    Some(Response::events(held))
                }
                "list_pages" => {
                    Some(Response::events(stream::iter([ask("ping")]).chain(after_reply(site, request, &id))))
                }
                "get_site_information" => {
                    Some(Response::events(stream::iter([ask("unheard/of")]).chain(after_reply(site, request, &id))))
                }
                _ if request.method == "GET" && !session.is_empty() => {
                    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
                    site.state().streams.insert(session.to_owned(), sender);
                    Some(Response::events(stream::poll_fn(move |context| receiver.poll_recv(context))))
                }
                _ => take_reply(site, request),
            }
        });
    let played = play_with(asking, |plan| plan.network.keep_traffic = false).await;
    played.assert_clean();
    let replies: BTreeSet<String> = played
        .requests(|request| request.path == "/mcp" && request.json["id"].is_string() && request.rpc().is_empty())
        .iter()
        .map(|reply| format!("{} {}", reply.json["result"], reply.json["error"]["code"]))
        .collect();
    assert_eq!(replies, ["null -32601", "{\"roots\":[]} null", "{} null"].map(String::from).into());
}

#[tokio::test]
async fn a_stream_that_the_server_closes_early_is_resumed() {
    let polling = PLAIN.legacy().intercept(|site, request| {
        if request.rpc() == "tools/list" && !request.bearer().is_empty() {
            let (id, answer) = (site.tally("events").to_string(), site.handle(request).document()?.clone());
            site.state().notes.insert(id.clone(), answer);
            return Some(Response::text(200, "text/event-stream", format!("id: {id}\nretry: 10\ndata: \n\n")));
        }
        site.state()
            .notes
            .get(request.header("last-event-id"))
            .map(|answer| Response::text(200, "text/event-stream", event(answer)))
    });
    play(polling).await.assert_clean();
}

#[tokio::test]
async fn a_modern_server_may_ask_back() {
    let played = play(PLAIN.flags(|args| only(args, "claude-code")).intercept(|site, request| {
        let first = request.json["params"]["requestState"] != "s"
            || request.json["params"]["inputResponses"]["r"]["roots"] != json!([]);
        let asking = json!({
            "resultType": "input_required",
            "requestState": "s",
            "inputRequests": {"r": {"method": "roots/list"}},
        });
        site.edit_result(request, "tools/call", |result| *result = asking).filter(|_| first)
    }))
    .await;
    played.assert_clean();
    played.assert_says("claude-code", "calls.result", Mark::Pass, "3 results");
}

#[tokio::test]
async fn only_some_clients_fall_back_to_http_sse() {
    let played = play(named("http-sse-only")).await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    assert_eq!(played.json()["clients"][0]["transport"], "http+sse");
    played.assert_says("claude", "calls.unasked", Mark::Pass, "list_pages");
    played.assert_says("gemini", "initialize.handshake", Mark::Fail, "HTTP+SSE");
}

#[tokio::test]
async fn a_bare_origin_is_resolved_and_the_output_says_how() {
    let by_card = play(Fault { path: "", ..PLAIN }).await;
    by_card.assert_clean();
    assert!(by_card.report.base_url.ends_with("/mcp") && by_card.report.notices[0].contains("server card"));
    let elsewhere = PLAIN.intercept(|site, request| {
        site.edit(request, "/.well-known/mcp/", |card| card["transport"]["endpoint"] = json!("https://other.test/mcp"))
    });
    assert!(play(Fault { path: "/", ..elsewhere }).await.report.notices[0].contains("the usual path"));
}

#[tokio::test]
async fn wait_polls_until_the_deploy_answers() {
    let starting = PLAIN.intercept(|site, _| (site.tally("requests") < 2).then(|| Response::html(502, "nginx")));
    play(starting.flags(|args| args.wait = Some(Duration::from_secs(30)))).await.assert_clean();
    let never = play(named("gateway-502").flags(|args| args.wait = Some(Duration::from_millis(200)))).await;
    assert!(never.report.outcome == Outcome::Fail && never.report.notices[0].contains("still not up"));
}

#[tokio::test]
async fn the_deadline_leaves_a_run_incomplete_and_tidied() {
    let slow = PLAIN
        .intercept(|_, request| (request.rpc() == "tools/list").then(Response::silence))
        .flags(|args| args.network.deadline = Some(Duration::from_secs(3)));
    let played = play(slow).await;
    assert_eq!(
        (played.report.outcome, played.json()["failure_attribution"].as_str()),
        (Outcome::Incomplete, Some("unknown"))
    );
    played.assert_says("claude", "tools.listed", Mark::Incomplete, "deadline");
    assert!(played.site.state().clients.is_empty());
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.rpc() == "tools/list" && site.tally("lists") == 0)
            .then(|| Response::empty(429).header("retry-after", "1"))
    }))
    .await;
    played.assert_clean();
    assert!(played.report.duration_ms >= 1000);
}

#[tokio::test]
async fn skipping_a_stage_sends_nothing_for_it_and_marks_the_run_partial() {
    let played = play(PLAIN.flags(|args| args.skip = vec!["register".into()])).await;
    assert!(played.report.success && played.report.partial);
    assert!(played.requests(|request| ["/register", "/authorize"].contains(&request.path.as_str())).is_empty());
    assert_eq!(
        (&played.json()["clients"][0]["stages"]["discovery"], &played.json()["clients"][0]["stages"]["tools"]),
        (&json!("pass"), &json!("skip"))
    );
}

#[tokio::test]
async fn skipping_a_check_never_turns_a_stop_into_a_pass() {
    let past_a_quirk = play(named("s256-not-advertised").flags(|args| args.skip = vec!["discovery.pkce".into()])).await;
    past_a_quirk.assert_clean();
    past_a_quirk.assert_says("chatgpt", "tools.listed", Mark::Pass, "3 tools");
    assert_eq!(
        play(named("gateway-502").flags(|args| args.skip = vec!["edge.gateway".into()])).await.report.outcome,
        Outcome::Incomplete
    );
}

#[tokio::test]
async fn strict_makes_a_warning_fail() {
    let played = play(named("no-origin-check").flags(|args| args.strict = true)).await;
    assert_eq!((played.report.outcome, played.with(Outcome::Pass).len()), (Outcome::Fail, 4));
}

#[tokio::test]
async fn one_erring_tool_is_a_warning_and_errors_are_told_apart() {
    let one = play(PLAIN.intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| result["isError"] = json!(request.tool() == "get_page"))
    }))
    .await;
    assert!(one.report.success);
    one.assert_says("claude", "calls.unasked", Mark::Warn, "get_page → isError");
    let crash = play(PLAIN.intercept(|_, request| {
        (request.tool() == "list_pages").then(|| Response::rpc_error(request, 200, -32603, "boom"))
    }))
    .await;
    crash.assert_says("claude", "calls.unasked", Mark::Fail, "JSON-RPC error -32603");
    play(named("call-crashes")).await.assert_says(
        "claude",
        "calls.answered",
        Mark::Fail,
        "500 text/html: Internal Server Error",
    );
}

#[tokio::test]
async fn measured_clients_go_on_where_the_specification_would_stop() {
    for (fault, client, tools) in [
        ("cursor-repeats", "claude-code", 3),
        ("schema-is-not-a-schema", "claude-code", 3),
        ("state-lost", "inspector", 5),
        ("iss-differs", "gemini", 5),
    ] {
        let played = super::play_with(super::named(fault), |plan| {
            plan.policy.profiles = vec![plan.policy.library.named(client).unwrap()]
        })
        .await;
        assert_eq!(
            (played.report.clients[0].stopped_at, played.report.clients[0].tool_count),
            (None, Some(tools)),
            "{fault}"
        );
    }
}
