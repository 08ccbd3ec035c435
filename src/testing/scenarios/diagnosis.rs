//! Controls find the one difference that matters, and each client breaks by its own rules.

use serde_json::json;

use super::{PLAIN, named, play};
use crate::demo::faults::{add_tool, only};
use crate::demo::http::Response;
use crate::report::{Mark, Outcome};

#[tokio::test]
async fn the_deciding_difference_is_named_and_excuses_nobody() {
    for (fault, broken, id, words) in [
        ("waf-blocks-claude", &["claude"][..], "edge.blocked", "the User-Agent decides: it fails with \"Claude-User\""),
        ("callback-not-allowed", &["chatgpt"], "register.client", "the redirect URI decides"),
        ("loopback-callback-refused", &["mcpjam", "gemini"], "authorize.code", "the redirect URI decides"),
        ("error-in-redirect", &["gemini"], "authorize.code", "the scope decides: it fails with \"read write admin\""),
        ("basic-auth-only", &["gemini"], "token.issued", "the client authentication decides"),
        ("code-refused", &["claude", "chatgpt", "mcpjam", "gemini"], "token.issued", "the resource parameter decides"),
        ("version-header-required", &["gemini"], "initialize.handshake", "the MCP-Protocol-Version header decides"),
        ("challenge-on-post-only", &["gemini"], "discovery.metadata", "the challenged request decides"),
        ("origin-allowlist", &["le-chat"], "edge.blocked", "chat.mistral.ai"),
    ] {
        let played = play(named(fault)).await;
        assert_eq!(played.with(Outcome::Fail), broken, "{fault}");
        played.assert_says(broken[0], id, Mark::Fail, words);
        assert!(played.site.state().issued.len() < 200 && played.site.state().clients.is_empty(), "{fault}");
    }
}

#[tokio::test]
async fn a_broken_protocol_version_is_found() {
    let played = play(PLAIN.intercept(|_, request| {
        (request.header("mcp-method") == "tools/list")
            .then(|| Response::rpc_error(request, 200, -32603, "not implemented"))
    }))
    .await;
    assert_eq!(played.with(Outcome::Pass), ["gemini"]);
    played.assert_says("claude", "tools.listed", Mark::Fail, "the protocol version decides");
}

#[tokio::test]
async fn a_lone_client_still_gets_its_control() {
    play(named("waf-blocks-claude").flags(|args| only(args, "claude"))).await.assert_says(
        "claude",
        "edge.blocked",
        Mark::Fail,
        "User-Agent decides",
    );
}

#[tokio::test]
async fn a_failure_that_does_not_repeat_is_not_pinned_on_a_difference() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.header("user-agent") == "Claude-User" && request.rpc() == "tools/list" && site.tally("once") == 0)
            .then(|| Response::empty(403))
    }))
    .await;
    assert_eq!((played.report.outcome, played.fired()), (Outcome::Pass, ["http.flaky"].into()));
}

#[tokio::test]
async fn a_cdns_header_alone_blames_no_proxy() {
    let played = play(PLAIN.intercept(|site, request| {
        Some(
            site.replace_result(request, "tools/list", || Response::rpc_error(request, 500, -32603, "boom"))
                .unwrap_or_else(|| site.handle(request))
                .header("server", "cloudflare"),
        )
    }))
    .await;
    assert_eq!(played.json()["failure_attribution"], "server");
}

#[tokio::test]
async fn a_server_with_room_for_one_session_draws_a_warning_about_concurrency() {
    let played = play(PLAIN.legacy().intercept(|site, request| {
        let slowed =
            (request.rpc() == "initialize" && !request.bearer().is_empty()).then(|| site.state().sessions.clear());
        slowed.map(|()| site.handle(request).after(std::time::Duration::from_millis(200)))
    }))
    .await;
    assert!(
        played.report.success
            && played.findings().iter().all(|check| check.id == "http.concurrency")
            && !played.findings().is_empty(),
        "{}",
        played.text()
    );
}

#[tokio::test]
async fn one_cause_is_printed_once() {
    let text = play(named("gateway-502")).await.text();
    assert_eq!(text.matches("502 Bad Gateway").count(), 1, "{text}");
    assert!(text.contains("claude, chatgpt, mcpjam, gemini stop at connect") && !text.contains("<h1>"), "{text}");
}

#[tokio::test]
async fn certificates_are_told_apart() {
    for (fault, words) in [
        ("certificate-expired", "expired on"),
        ("certificate-misnamed", "for another name: other.test"),
        ("certificate-without-chain", "without its chain"),
    ] {
        play(named(fault)).await.assert_says("claude", "tls.handshake", Mark::Fail, words);
    }
}

#[tokio::test]
async fn one_client_drops_a_tool_and_another_loses_all() {
    let played = play(named("input-schema-untyped").flags(|args| only(args, "claude-code,gemini,codex"))).await;
    let counts: Vec<_> =
        played.report.clients.iter().map(|client| (client.outcome, client.tool_count.unwrap())).collect();
    assert_eq!(counts, [(Outcome::Pass, 3), (Outcome::Fail, 0), (Outcome::Pass, 4)]);
    played.assert_says("claude-code", "tools.definition", Mark::Warn, "drops this tool");
}

#[tokio::test]
async fn a_fault_that_breaks_an_unselected_profile_names_it() {
    let played = play(named("array-without-items").flags(|_| {})).await;
    assert!(played.report.success);
    played.assert_says("claude", "tools.schema-subset", Mark::Warn, "known to break vscode");
    play(named("notification-answered-200")).await.assert_says(
        "gemini",
        "initialize.notification",
        Mark::Warn,
        "known to break codex",
    );
}

#[tokio::test]
async fn a_flood_of_faulty_tools_is_counted() {
    let played =
        play(PLAIN.setup(|state| {
            (0..80).for_each(|number| add_tool(state, &format!("a.{number}"), json!({"type": "object"})))
        }))
        .await;
    let own: Vec<_> = played.findings().into_iter().filter(|check| check.client == "claude").collect();
    assert_eq!((own.len(), own[50].message.as_str()), (51, "30 more like these"));
    assert!(played.text().lines().count() < 25);
}

#[tokio::test]
async fn a_well_formed_rate_limit_passes_the_burst() {
    let limited = PLAIN.flags(|args| args.burst = Some(12));
    let played = play(limited.intercept(|site, request| {
        (request.rpc() == "tools/list" && (8..16).contains(&site.tally("lists")))
            .then(|| Response::empty(429).header("retry-after", "0"))
    }))
    .await;
    played.assert_says("any", "transport.burst", Mark::Pass, "429 for 8 of 12");
    let bare = play(limited.intercept(|site, request| {
        (request.rpc() == "tools/list" && site.tally("lists") == 8).then(|| Response::empty(429))
    }))
    .await;
    bare.assert_says("any", "transport.burst", Mark::Warn, "Retry-After");
}

#[tokio::test]
async fn a_guard_that_gets_no_clear_answer_does_not_pass() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.path == "/token")
            .then(|| site.handle(request))
            .map(|response| if response.status == 400 { Response::empty(500) } else { response })
    }))
    .await;
    played.assert_says("any", "guards.pkce", Mark::Skip, "inconclusive");
    played.assert_says("any", "guards.code-replay", Mark::Skip, "inconclusive");
    assert!(played.closing_line().contains("not tested: guards.pkce"), "{}", played.text());
}

#[tokio::test]
async fn an_unverified_signature_is_found() {
    let played = play(PLAIN.intercept(|site, request| {
        let mut known = request.clone();
        if request.bearer().starts_with("e30.e30.") {
            known.headers.insert("authorization", format!("Bearer {}", crate::demo::BEARERS[0].1).parse().unwrap());
        }
        site.edit(request, "/token", |answer| answer["access_token"] = json!(format!("e30.e30.{}", site.secret())))
            .or_else(|| Some(site.handle(&known)))
    }))
    .await;
    played.assert_says("any", "guards.garbage-token", Mark::Fail, "wrong signature");
}

#[tokio::test]
async fn a_server_that_fails_by_turns_gets_no_culprit() {
    let played = play(PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        (request.rpc() == "tools/list" && site.tally("turn") % 3 < 2).then(|| Response::empty(403))
    }))
    .await;
    let controls = &played.check("claude", "tools.listed").advice.as_ref().unwrap().evidence.controls;
    assert_eq!(controls, &["the failure comes and goes when the step is repeated"]);
}

#[tokio::test]
async fn each_kind_of_page_is_laid_at_its_authors_door() {
    use crate::model::stage::Party::{Proxy, Server, ServerOrProxy};
    let cases: [(crate::demo::faults::Interceptor, _, _); 9] = [
        (
            |_, _| Some(Response::html(403, "<h1>403 Forbidden</h1>").header("server", "awselb/2.0")),
            "edge.blocked",
            Proxy,
        ),
        (|_, _| Some(Response::text(403, "text/plain", "error code: 1020")), "edge.blocked", Proxy),
        (
            |_, _| {
                Some(
                    Response::json(403, json!({"message": "Forbidden"}))
                        .header("x-amzn-errortype", "ForbiddenException"),
                )
            },
            "edge.blocked",
            Proxy,
        ),
        (|_, _| Some(Response::html(403, "The requested URL was rejected.")), "connect.answered", ServerOrProxy),
        (
            |_, _| Some(Response::text(403, "text/plain", "the firewall refuses this host")),
            "connect.answered",
            ServerOrProxy,
        ),
        (
            |_, _| Some(Response::html(406, "<h1>Not Acceptable</h1><h3>Apache Tomcat/10</h3>")),
            "connect.answered",
            ServerOrProxy,
        ),
        (|_, _| Some(Response::html(400, "<h2>Bad Request - Invalid Hostname</h2>")), "edge.host-header", Server),
        (
            |_, _| {
                Some(
                    Response::html(429, "Checkpoint")
                        .header("x-vercel-mitigated", "challenge")
                        .header("retry-after", "3600"),
                )
            },
            "edge.bot-check",
            Proxy,
        ),
        (
            |site, request| site.on_status(request, 200, |_| Response::html(404, "Not Found")),
            "initialize.handshake",
            ServerOrProxy,
        ),
    ];
    for (intercept, id, party) in cases {
        let played = play(PLAIN.intercept(intercept).flags(|args| only(args, "claude"))).await;
        let failure = played.findings().into_iter().find(|check| check.outcome == Mark::Fail).map(|check| check.id);
        assert_eq!((failure, played.report.failure_attribution), (Some(id), party), "{}", played.text());
    }
}

#[tokio::test]
async fn a_lost_session_is_known_under_any_status() {
    let played = play(PLAIN.legacy().intercept(|site, request| {
        let session = request.header("mcp-session-id");
        (!session.is_empty() && site.tally(session) % 2 == 1)
            .then(|| Response::rpc_error(request, 500, -32603, "Session not found"))
    }))
    .await;
    played.assert_says("claude", "session.affinity", Mark::Fail, "replicas");
}

#[tokio::test]
async fn a_server_with_one_grant_a_user_only_draws_a_warning() {
    let played = play(PLAIN.intercept(|site, request| {
        if request.field("grant_type") == "authorization_code" {
            site.state().access_tokens.clear();
            site.state().refresh_tokens.clear();
        }
        None
    }))
    .await;
    assert_eq!(played.with(Outcome::Pass).len(), 4, "{}", played.text());
    assert!(played.findings().iter().any(|check| check.id == "http.concurrency"), "{}", played.text());
}

#[tokio::test]
async fn one_tool_that_is_barred_or_wants_a_person_stops_nobody() {
    let played = play(PLAIN.intercept(|_, request| match request.tool() {
        "get_page" => Some(Response::oauth_error(403, "forbidden")),
        "list_pages" => Some(Response::rpc_error(request, 200, -32042, "connect your account first")),
        _ => None,
    }))
    .await;
    played.assert_says("claude", "calls.unasked", Mark::Warn, "get_page → 403");
    assert!(played.report.success, "{}", played.text());
}

#[tokio::test]
async fn a_curl_line_has_variables_for_secrets_and_none_for_a_made_up_token() {
    let curl = async |fault: &str, client: &str| {
        let played = play(named(fault)).await;
        played.check(client, named(fault).fires).advice.as_ref().unwrap().evidence.curl.clone().unwrap()
    };
    let exchange = curl("code-refused", "claude").await;
    assert!(exchange.contains(r#"--data-urlencode "code=$CODE""#) && !exchange.contains("REDACTED"), "{exchange}");
    assert!(curl("any-token-accepted", "any").await.contains("Bearer made-up"));
}
