//! Widgets, as far as they can be judged without a browser. `scripts/interop.sh widgets` has those with one.

use std::sync::Arc;

use serde_json::json;

use super::{PLAIN, Played, named, play, play_each};
use crate::check;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::Demo;
use crate::demo::faults::apps::edit_widget;
use crate::demo::faults::{Fault, only};
use crate::demo::http::Response;
use crate::inspect::widget::domain;
use crate::model::record::{ClientRun, Rendering};
use crate::report::{Mark, Outcome};

const SOUND: Fault = PLAIN.with_features();

fn marks(runs: &[(serde_json::Value, Played)], id: &str) -> Vec<Mark> {
    runs.iter().map(|(_, played)| played.check("claude", id).mark()).collect()
}

#[tokio::test]
async fn a_handshake_is_never_a_pass_without_a_browser() {
    let played = play(SOUND).await;
    played.assert_says("claude", "apps.handshake", Mark::Skip, "not verified");
    assert!(played.text().contains("pass --render"));
}

#[tokio::test]
async fn each_host_has_its_own_rules() {
    assert_eq!(play(named("widget-renamed")).await.with(Outcome::Pass), ["gemini"]);
    assert_eq!(play(named("widget-domain-is-an-origin")).await.with(Outcome::Fail), ["claude"]);
    let legacy = SOUND
        .intercept(|site, request| edit_widget(site, request, |item| item["mimeType"] = json!("text/html+skybridge")));
    assert_eq!(play(legacy).await.with(Outcome::Pass), ["chatgpt", "gemini"]);
}

#[tokio::test]
async fn a_hashed_domain_is_right_a_near_miss_or_perhaps_the_public_urls() {
    let fault = SOUND.flags(|args| only(args, "claude")).intercept(|site, request| {
        let url = site.state().notes["note"].as_str()?.replace("ORIGIN", &site.origin);
        let hashed = domain::hashed(&url, "claudemcpcontent.com");
        edit_widget(site, request, |item| item["_meta"] = json!({"ui": {"domain": hashed}}))
    });
    let urls = ["ORIGIN/mcp", "ORIGIN/mcp/", "https://public.test/mcp"].map(|url| json!(url));
    let runs = play_each(fault, urls.into(), 2).await;
    assert_eq!(marks(&runs, "apps.domain"), [Mark::Pass, Mark::Fail, Mark::Skip]);
    runs[1].1.assert_says("claude", "apps.domain", Mark::Fail, "with a slash at its end");
}

#[tokio::test]
async fn a_module_must_be_served_to_the_sandbox_and_is_asked_for_without_a_token() {
    let fault = SOUND.flags(|args| only(args, "claude")).intercept(|site, request| {
        if request.path == "/m.js" {
            let script = Response::text(200, "text/javascript", "");
            return Some(match site.state().notes["note"].as_str()? {
                "open" => script.header("access-control-allow-origin", "*"),
                "closed" => script,
                "page" => Response::html(200, "<div id=app></div>"),
                _ => Response::reset(),
            });
        }
        edit_widget(site, request, |item| {
            item["text"] = json!(format!("<script type=module src='{}/m.js'></script>", site.origin));
            item["_meta"] = json!({"ui": {"csp": {"resourceDomains": [site.origin]}}});
        })
    });
    let runs = play_each(fault, ["open", "closed", "page", "unreachable"].map(|note| json!(note)).into(), 2).await;
    assert_eq!(marks(&runs, "apps.assets"), [Mark::Pass, Mark::Fail, Mark::Fail, Mark::Skip]);
    let [asked] = &runs[0].1.requests(|request| request.path == "/m.js")[..] else { panic!() };
    assert!(asked.bearer().is_empty() && asked.header("origin").ends_with(".claudemcpcontent.com"));
}

#[tokio::test]
async fn what_the_browser_saw_is_judged_by_the_hosts_need_of_a_handshake() {
    let played = play(SOUND).await;
    let plan = Demo::start(&SOUND, 0, false).await.unwrap().plan(RunArgs::unrecorded(), &Env::default()).unwrap();
    let verdict = |client: usize, rendering: &Rendering| {
        let mut journey = (*played.record.journeys[client]).clone();
        journey.features.widgets[0].rendering = Some(Ok(rendering.clone()));
        let judged = check::client(&plan.policy, &ClientRun::Imitated(Arc::new(journey)));
        judged.into_iter().find(|judged| judged.check.id == "apps.render").unwrap().finding.verdict
    };
    use check::Verdict::{Fail, Pass, Skip, Warn};
    let sound = Rendering { has_shaken_hands: true, was_fed: true, ..Rendering::default() };
    for (rendering, in_claude, in_chatgpt) in [
        (sound.clone(), Pass, Pass),
        (Rendering { height: Some(0.0), ..sound.clone() }, Warn, Warn),
        (Rendering { script_errors: vec!["x".to_owned()], ..Rendering::default() }, Fail, Warn),
        (Rendering { was_hampered: true, ..Rendering::default() }, Skip, Pass),
    ] {
        assert_eq!([verdict(0, &rendering), verdict(1, &rendering)], [in_claude, in_chatgpt], "{rendering:?}");
    }
}

#[tokio::test]
async fn a_widgets_requests_carry_none_of_the_users_headers() {
    let fault =
        named("widget-script-missing").flags(|args| args.network.header = vec!["X-Gate: open-sesame".to_owned()]);
    let played = play(fault).await;
    let assets = played.requests(|request| request.path.starts_with("/assets/"));
    assert!(!assets.is_empty() && assets.iter().all(|request| request.header("x-gate").is_empty()));
}

#[tokio::test]
async fn a_script_that_a_browser_would_not_run_is_not_served() {
    let played = play(SOUND.intercept(|site, request| {
        if request.path == "/plain.js" {
            return Some(Response::text(200, "text/plain", "1").header("access-control-allow-origin", "*"));
        }
        edit_widget(site, request, |item| {
            item["text"] = json!(format!("<script type=module src={}></script>", site.url("/plain.js")));
            item["_meta"] = json!({"ui": {"csp": {"resourceDomains": [site.origin]}}});
        })
    }))
    .await;
    played.assert_says("claude", "apps.assets", Mark::Fail, "the type \"text/plain\"");
}
