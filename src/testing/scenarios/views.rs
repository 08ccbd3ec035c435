//! Server text stays text in every view, and tool results stay out of most.

use serde_json::{Value, json};

use super::{PLAIN, Played, named, play};
use crate::demo::faults::{HEALTHY, add_tool};
use crate::demo::http::Response;
use crate::model::tool::schema::{Fit, Schema};
use crate::report::Mark;
use crate::report::views::terminal::{self, Layout};

const HOSTILE: &str = "::stop-commands::x <script>alert(1)</script>]]>\u{1b}[2J\u{ffff}\n\
    ::error::y ##[error]z | [a](https://evil.test) ``` @all";

/// In the server's name, a tool's name, a header, an error and a page; beside the caller's own token.
async fn hostile() -> Played {
    let fault = HEALTHY
        .setup(|state| add_tool(state, HOSTILE, json!({"type": "object", "required": HOSTILE})))
        .intercept(|site, request| {
            let words = format!("{} {HOSTILE}", request.bearer());
            match request.rpc() {
                "tools/call" if request.header("user-agent") == "node" => {
                    Some(Response::text(500, "text/plain", words).header("server", "<b>]]>"))
                }
                "tools/call" => Some(Response::rpc_error(request, 200, -32603, &words)),
                _ => site.edit_result(request, "initialize", |result| {
                    result["serverInfo"] = json!({"name": HOSTILE, "version": request.bearer()})
                }),
            }
        });
    play(fault).await
}

#[tokio::test]
async fn markup_escapes_and_an_echoed_token_stay_inert_in_every_view() {
    let played = hostile().await;
    let [html, markdown, junit, annotations, har] = played.views();
    let terminal = played.terminal(2);
    for view in [&html, &markdown, &junit, &annotations, &har, &terminal] {
        assert!(view.contains("alert(1)") && view.contains("REDACTED"), "{view}");
        assert!(!view.contains(['\u{1b}', '\u{ffff}']) && !view.contains("##["), "{view}");
    }
    let page = dom_query::Document::from(html.as_str());
    assert!(page.select("script").is_empty() && page.text().contains("<script>alert(1)</script>]]>"));
    assert!(page.select("a").iter().all(|link| !link.attr("href").unwrap().contains("evil")));

    let parsed = pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::all());
    for event in parsed {
        use pulldown_cmark::{Event, Tag};
        match event {
            Event::Html(html) => assert!(html.starts_with("<pre>") && html.matches('<').count() == 2, "{html}"),
            Event::Start(Tag::Link { dest_url, .. }) => assert!(!dest_url.contains("evil")),
            Event::InlineHtml(text) | Event::Code(text) => panic!("{text}"),
            _ => {}
        }
    }
    let xml = roxmltree::Document::parse(&junit).unwrap();
    assert!(
        xml.descendants().any(|node| node.has_tag_name("failure") && node.text().unwrap().contains("</script>]]>"))
    );
    assert!(annotations.lines().all(|line| line.starts_with("::error title=") || line.starts_with("::warning title=")));
    assert_eq!(annotations.lines().count(), played.report.causes().len());
    assert!(terminal.lines().all(|line| !line.trim_start().starts_with("::")));
    assert_eq!(Schema::new(&crate::testing::schemas::report()).check(&played.json()), Fit::Fits);
}

#[tokio::test]
async fn only_har_and_the_verbose_terminal_hold_tool_results() {
    let played = play(named("structured-content-missing")).await;
    let [html, markdown, junit, annotations, har] = played.views();
    assert!(
        [html, markdown, junit, annotations, played.json().to_string(), played.terminal(1)]
            .iter()
            .all(|view| !view.contains("Welcome."))
    );
    assert!(har.contains("Welcome.") && played.terminal(2).contains("Welcome."));
}

#[tokio::test]
async fn the_page_leads_from_the_grid_to_the_fix_and_on_to_the_exchange() {
    let played = play(named("waf-blocks-claude")).await;
    let page = dom_query::Document::from(played.views()[0].as_str());
    let follow = |from: dom_query::Selection<'_>| page.select(&from.attr("href").unwrap());
    let finding = follow(page.select(".grid td.fail a"));
    assert!(finding.text().contains("in front of the server") && finding.select(".fix").text().contains("AI-bot rule"));
    let exchange = follow(finding.select("a[href^='#']")).text();
    assert!(exchange.contains("user-agent: Claude-User") && exchange.contains("Your request was blocked."));
    assert!(page.select("[src], link").is_empty());
}

#[tokio::test]
async fn junit_counts_what_the_report_counts() {
    for (fault, failures, errors) in
        [(PLAIN, "0", "0"), (named("waf-blocks-claude"), "1", "0"), (named("login-needs-a-person"), "0", "5")]
    {
        let played = play(fault).await;
        let junit = &played.views()[2];
        let xml = roxmltree::Document::parse(junit).unwrap();
        let counts = ["tests", "failures", "errors"].map(|name| xml.root_element().attribute(name).unwrap());
        assert_eq!(counts, [(played.report.checks.len() + 1).to_string().as_str(), failures, errors]);
    }
}

#[tokio::test]
async fn har_has_every_request_that_the_server_saw() {
    let played = play(PLAIN).await;
    let har: Value = serde_json::from_str(&played.views()[4]).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    assert_eq!(entries.len(), played.requests(|_| true).len());
    assert!(
        entries.iter().all(|entry| har["log"]["pages"]
            .as_array()
            .unwrap()
            .iter()
            .any(|page| page["id"] == entry["pageref"]))
    );
    assert!(
        entries.iter().any(|entry| entry["request"]["postData"]["text"]
            .as_str()
            .is_some_and(|form| form.contains("code=REDACTED")))
    );
}

#[tokio::test]
async fn in_a_narrow_terminal_only_a_link_and_a_command_are_too_long() {
    let played = play(named("widget-plain-html")).await;
    for verbosity in [0, 1] {
        let narrow = terminal::render(&played.report, Layout { verbosity, width: Some(80) });
        let long: Vec<&str> = narrow.lines().filter(|line| line.chars().count() > 80).collect();
        assert!(long.iter().all(|line| line.starts_with("    see ") || line.starts_with("    repeat ")), "{narrow}");
        let curl = |text: &str| text.lines().find(|line| line.contains("curl -i")).unwrap().to_owned();
        assert_eq!(curl(&narrow), curl(&played.text()));
    }
}

#[tokio::test]
async fn one_cause_is_told_once() {
    for name in ["basic-auth-wall", "stale-metadata"] {
        let played = play(named(name)).await;
        assert_eq!((played.fired().len(), played.report.causes().len()), (2, 1), "{}", played.text());
    }
    let played = play(named("replicas-without-affinity")).await;
    assert_eq!(played.report.causes().len(), 1, "{}", played.text());
    let overloaded = PLAIN.intercept(|site, request| {
        let has_signed_in = site.state().log.iter().any(|earlier| earlier.rpc() == "tools/call");
        (has_signed_in && request.path != "/mcp").then(|| Response::empty(429).header("retry-after", "3600"))
    });
    let played = play(overloaded).await;
    let causes = played.report.causes();
    assert!(played.fired().len() > 2 && causes.len() == 1 && causes[0].messages.len() == 1, "{}", played.text());
}

#[tokio::test]
async fn a_client_that_stops_for_another_cause_is_not_said_to_go_on() {
    let played = play(PLAIN.setup(|state| add_tool(state, "x", json!({"type": "object", "properties": null})))).await;
    let text = played.text();
    assert_eq!(played.check("gemini", "tools.schema-valid").mark(), Mark::Warn);
    assert!(text.contains("gemini stops at tools") && !text.contains("may go on"), "{text}");
}

#[tokio::test]
async fn the_servers_row_stands_apart_from_a_grid_that_is_split() {
    let played = play(PLAIN).await;
    for (width, line_above) in [(80, ""), (200, "gemini")] {
        let text = terminal::render(&played.report, Layout { verbosity: 0, width: Some(width) });
        let above = text.lines().take_while(|line| !line.starts_with("server")).last().unwrap();
        assert_eq!(above.split(' ').next(), Some(line_above), "{text}");
    }
}
