//! Shows a widget in the headless browser, under one host's sandbox and Content-Security-Policy.

mod serve;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use self::serve::{Seen, Server};
use super::agent::{Agent, BROWSER_AGENT};
use super::page;
use crate::base::{json, lock};
use crate::inspect::widget::policy::Policy;
use crate::model::record::Rendering;
use crate::wire::child::Launch;
use crate::wire::chromium::{Chromium, Tab};

const HOST_SCRIPT: &str = include_str!("host.js");
const OPENAI_SCRIPT: &str = include_str!("openai.js");
/// Neither this page nor the sandbox is ever fetched.
const HOST_PAGE: &str = "https://host.invalid/";

const POLL: Duration = Duration::from_millis(50);
/// How long a page is watched after its last request or message, with its handshake done, and without.
const SETTLED: Duration = Duration::from_millis(500);
const GIVEN_UP: Duration = Duration::from_secs(3);
/// A page that polls is never still.
const LONGEST_WATCH: Duration = Duration::from_secs(10);
const START_TIME_LIMIT: Duration = Duration::from_secs(30);
const TIDY_TIME_LIMIT: Duration = Duration::from_secs(3);

pub struct Scene<'a> {
    pub html: &'a str,
    pub policy: &'a Policy,
    /// The arguments and the result of a call of the widget's tool.
    pub call: Option<(&'a Value, &'a Value)>,
    /// Whether the page seems to have a handshake, so that it is worth waiting for.
    pub awaits_handshake: bool,
}

/// One browser for the widgets of a run. It is not the one that signs in, so no widget is sent a cookie of the login.
#[derive(Default)]
pub struct Renderer(OnceCell<Result<Chromium, String>>);

impl Renderer {
    /// As the host that `agent` imitates.
    pub async fn render(&self, launch: &Launch, agent: &Agent, scene: Scene<'_>) -> Result<Rendering, String> {
        let work = async {
            let started = self.0.get_or_init(|| Chromium::start(launch, BROWSER_AGENT, START_TIME_LIMIT)).await;
            let browser = started.as_ref().map_err(|problem| format!("the browser did not start: {problem}"))?;
            visit(browser, agent, &scene).await
        };
        agent.wire.clock.within(false, Box::pin(work)).await.map_err(|error| error.to_string())?
    }
}

async fn visit(browser: &Chromium, agent: &Agent, scene: &Scene<'_>) -> Result<Rendering, String> {
    let (tab, mut events) = browser.open_tab(agent.wire.settings.timeout).await?;
    let host_page = Url::parse(HOST_PAGE).map_err(|error| error.to_string())?;
    let seen = Mutex::new(Seen::new());
    let server = Server { tab: &tab, agent, scene, host_page: &host_page, seen: &seen };
    let watch = async {
        let state = timeout(2 * LONGEST_WATCH, play_host(&tab, agent, scene, &host_page, &seen)).await;
        let state = state.map_err(|_| "its script never yields")??;
        let no_values = BTreeMap::new();
        let size = state["frame"][0].as_f64().zip(state["frame"][1].as_f64());
        let screenshot = timeout(TIDY_TIME_LIMIT, page::screenshot(&tab, &agent.wire.secrets, &no_values, size)).await;
        let so_far = lock(&seen).rendering.clone();
        Ok(Rendering {
            has_shaken_hands: state["initialized"] == true,
            refusal: json::text(&state["refusal"]).map(str::to_owned),
            height: state["height"].as_f64(),
            was_fed: scene.call.is_some(),
            was_hampered: so_far.was_hampered || state["asked"] == true,
            screenshot: screenshot.ok().flatten(),
            ..so_far
        })
    };
    let outcome = tokio::select! {
        problem = server.run(&mut events) => Err(problem),
        outcome = watch => outcome,
    };
    timeout(TIDY_TIME_LIMIT, browser.close_tabs()).await.ok();
    outcome
}

/// Returns what the host's script has seen, once the page is still.
async fn play_host(
    tab: &Tab<'_>,
    agent: &Agent,
    scene: &Scene<'_>,
    host_page: &Url,
    seen: &Mutex<Seen>,
) -> Result<Value, String> {
    let no_arguments = json!({});
    let (input, result) = scene.call.unwrap_or((&no_arguments, &Value::Null));
    if agent.profile.behaviour.apps.openai {
        tab.run_first(&format!("({OPENAI_SCRIPT})({input}, {result})")).await?;
    }
    tab.report_refusals().await?;
    tab.go_to(host_page).await?;
    let start =
        json!({"url": scene.policy.sandbox.as_str(), "name": agent.profile.title, "input": input, "result": result});
    let main = tab.frames().await?.into_iter().next().unwrap_or_default();
    // Until the host's own page is there, it has no body.
    while tab.run(&main, "() => Boolean(document.getElementById('host'))", Value::Null).await != Ok(true.into()) {
        sleep(POLL).await;
    }
    tab.run(&main, HOST_SCRIPT, start).await?;
    let began = Instant::now();
    let mut state = Value::Null;
    loop {
        sleep(POLL).await;
        let now = tab.run(&main, HOST_SCRIPT, json!({"action": "read"})).await?;
        let mut seen = lock(seen);
        if now != state {
            seen.last_activity = Instant::now();
            state = now;
        }
        let is_due = scene.awaits_handshake && state["initialized"] != true;
        if seen.under_way == 0 && seen.last_activity.elapsed() >= if is_due { GIVEN_UP } else { SETTLED } {
            return Ok(state);
        }
        if began.elapsed() >= LONGEST_WATCH {
            seen.rendering.was_hampered |= seen.under_way > 0;
            return Ok(state);
        }
    }
}
