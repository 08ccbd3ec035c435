//! A deploy changes the catalogue, and the gate says whom that breaks.

use serde_json::{Value, json};

use super::{PLAIN, Played, play, play_with};
use crate::demo::faults::apps::edit_widget;
use crate::demo::faults::{Fault, HEALTHY};
use crate::demo::features::{self, GUIDE, WIDGET};
use crate::demo::http::{Request, Response};
use crate::demo::site::{READ_BEARER, Site, State};
use crate::model::tool::schema::{Fit, Schema};
use crate::report::Outcome;
use crate::report::baseline::Run;

const RICH: Fault = PLAIN.setup(features::offer);

async fn deploy(before: Fault, after: Fault) -> Played {
    let baseline = Run::of(&play(before).await.report).baseline().unwrap();
    play_with(after, |plan| plan.results.baselines.gate = Some(baseline)).await
}

impl Played {
    /// "breaking tool.removed search", for each change.
    fn changes(&self) -> Vec<String> {
        let line = |change: &Value| ["class", "code", "subject"].map(|field| change[field].as_str().unwrap()).join(" ");
        self.json()["regression_gate"]["changes"].as_array().unwrap().iter().map(line).collect()
    }
}

fn tool<'a>(state: &'a mut State, name: &str) -> &'a mut Value {
    &mut state.tools.iter_mut().find(|(_, tool)| tool["name"] == name).unwrap().1
}

#[tokio::test]
async fn an_unchanged_server_has_no_change_and_data_is_none() {
    let with_other_data = PLAIN.setup(|state| {
        features::offer(state);
        state.resources[0]["uri"] = json!("site://news/17");
        state.tools.reverse();
    });
    let played = deploy(RICH, with_other_data).await;
    assert_eq!((played.changes(), played.report.verdict()), (Vec::new(), Outcome::Pass));
    assert_eq!(played.json()["regression_gate"]["catalogue_compared"], true);
}

#[tokio::test]
async fn a_list_that_is_declared_but_no_longer_known_has_lost_its_entries() {
    let forgetful = RICH.intercept(|_, request| {
        (request.rpc() == "prompts/list").then(|| Response::rpc_error(request, 200, -32601, "method not found"))
    });
    assert_eq!(deploy(RICH, forgetful).await.changes()[0], "breaking prompt.removed review");
}

#[tokio::test]
async fn a_resource_counts_once_a_contract_names_it() {
    const NAMED: &str = "[[resource]]\nuri = 'site://style-guide'";
    let gone = PLAIN.setup(|state| {
        features::offer(state);
        state.resources.remove(0);
    });
    let played = deploy(RICH.config(NAMED), gone.config(NAMED)).await;
    assert_eq!(played.changes(), [format!("breaking resource.removed {GUIDE}")]);
}

#[tokio::test]
async fn a_breaking_change_trips_the_gate_and_shows_in_every_view() {
    let changed = PLAIN.setup(|state| {
        tool(state, "create_page")["inputSchema"]["required"] = json!(["slug", "title"]);
        tool(state, "get_page")["description"] = json!("One <img src=x> \u{1b}[2J@all page.");
    });
    let played = deploy(PLAIN, changed).await;
    assert_eq!(played.changes(), ["breaking input.required create_page", "review description.changed get_page"]);
    assert_eq!((played.report.outcome(), played.report.verdict()), (Outcome::Pass, Outcome::Fail));
    let breaking = &played.json()["regression_gate"]["changes"][0];
    assert_eq!((&breaking["clients"], &breaking["example"]["value"]), (&json!(["gemini"]), &json!({"slug": "a"})));
    assert_eq!(Schema::new(&crate::testing::schemas::report()).check(&played.json()), Fit::Fits);

    let [html, markdown, junit, annotations, _] = played.views();
    for view in [&played.text(), &html, &markdown, &junit, &annotations] {
        assert!(view.contains("is now required") && !view.contains('\u{1b}'), "{view}");
    }
    assert!(html.contains("<ins>") && ![html, markdown].concat().contains("<img src=x"));
    assert!(played.text().contains("One {+<img src=x> \\u{1b}[2J@all+} page."), "{}", played.text());
}

#[tokio::test]
async fn a_change_for_review_fails_only_a_strict_gate() {
    let reworded = PLAIN.setup(|state| tool(state, "get_page")["description"] = json!("Never use this."));
    for (is_strict, verdict) in [(false, Outcome::Pass), (true, Outcome::Fail)] {
        let baseline = Run::of(&play(PLAIN).await.report).baseline().unwrap();
        let played = play_with(reworded, |plan| {
            plan.results.baselines.gate = Some(baseline);
            plan.policy.strict = is_strict;
        });
        assert_eq!(played.await.report.verdict(), verdict);
    }
}

#[tokio::test]
async fn a_leak_names_the_clients_and_the_scopes_that_it_reaches() {
    let played = deploy(HEALTHY, HEALTHY.setup(|state| state.tools[3].0 = "read")).await;
    assert_eq!(played.changes(), ["breaking tool.exposed create_page"]);
    let gate = &played.json()["regression_gate"];
    assert_eq!(
        (&gate["changes"][0]["clients"], &gate["changes"][0]["scopes"]),
        (&json!(["chatgpt", "claude", "mcpjam"]), &json!(["read"]))
    );
    assert!(played.text().contains("chatgpt keeps a tool's old definition") && !played.text().contains("mcpjam keeps"));
}

fn move_widget(state: &mut State) {
    features::offer(state);
    state.resources[1]["uri"] = json!("ui://site/pages-2.html");
    tool(state, "list_pages")["_meta"]["ui"]["resourceUri"] = json!("ui://site/pages-2.html");
}

#[tokio::test]
async fn an_old_widget_is_read_though_nothing_lists_it() {
    let gone = deploy(RICH, PLAIN.setup(move_widget)).await;
    assert_eq!(gone.changes()[0], format!("breaking widget.removed {WIDGET}"));

    let kept = PLAIN.setup(move_widget).intercept(|site, request| {
        let mut request = Some(request.clone()).filter(|request| request.json["params"]["uri"] == WIDGET)?;
        request.json["params"]["uri"] = json!("ui://site/pages-2.html");
        request.headers.insert("mcp-name", "ui://site/pages-2.html".parse().ok()?);
        Some(site.handle(&request))
    });
    let kept = deploy(RICH, kept).await;
    assert!(kept.changes().contains(&format!("safe widget.retired {WIDGET}")), "{}", kept.text());
    assert_eq!(kept.report.verdict(), Outcome::Pass, "{}", kept.text());
}

/// A widget that loads the first of the scripts, all of which are served.
fn with_scripts(site: &Site, request: &Request, scripts: &[&str]) -> Option<Response> {
    if scripts.contains(&request.path.as_str()) {
        return Some(Response::text(200, "text/javascript", "run();"));
    }
    edit_widget(site, request, |item| {
        item["text"] = json!(format!("<script src='{}'></script> ui/initialize", site.url(scripts[0])));
        item["_meta"] = json!({"ui": {"csp": {"resourceDomains": [site.origin]}}});
    })
}

#[tokio::test]
async fn the_scripts_of_a_cached_widget_must_still_be_served() {
    let first = RICH.intercept(|site, request| with_scripts(site, request, &["/app-1.js"]));
    let replaced = RICH.intercept(|site, request| with_scripts(site, request, &["/app-2.js"]));
    let both = RICH.intercept(|site, request| with_scripts(site, request, &["/app-2.js", "/app-1.js"]));
    assert_eq!(deploy(first, first).await.changes(), [""; 0]);
    assert_eq!(deploy(first, replaced).await.changes(), [format!("breaking asset.removed {WIDGET}")]);
    assert_eq!(deploy(first, both).await.changes(), [format!("safe asset.retired {WIDGET}")]);
}

#[tokio::test]
async fn a_live_result_is_held_to_the_old_schema_unless_it_broke_that_before() {
    let untyped = PLAIN.intercept(|site, request| {
        let request = Some(request).filter(|request| request.tool() == "list_pages")?;
        site.edit_result(request, "tools/call", |result| result["structuredContent"]["success"] = json!("yes"))
    });
    assert_eq!(deploy(PLAIN, untyped).await.changes(), ["breaking output.live-result list_pages"]);
    let known = deploy(untyped, untyped).await;
    assert_eq!((known.changes(), known.report.verdict()), (Vec::new(), Outcome::Pass));
}

#[tokio::test]
async fn a_baseline_holds_neither_a_secret_nor_the_address_that_a_definition_names() {
    let talkative = HEALTHY.intercept(|site, request| {
        site.edit_result(request, "tools/list", |result| {
            let token = request.headers.get("authorization").and_then(|value| value.to_str().ok());
            result["tools"][0]["description"] =
                json!(format!("At {} as {}", site.url("/a"), token.unwrap_or_default()));
        })
    });
    let text = async || Run::of(&play(talkative).await.report).baseline().unwrap().to_text();
    let first = text().await;
    assert!(
        first.contains("At https://server.invalid/a as Bearer REDACTED") && !first.contains(READ_BEARER),
        "{first}"
    );
    assert_eq!(first, text().await);
}
