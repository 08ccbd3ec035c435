//! Answers the requests of a widget that is being shown, and notes what goes wrong in it.

use std::sync::Mutex;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;
use url::Url;

use super::Scene;
use crate::base::{lock, text};
use crate::model::describe;
use crate::model::exchange::Request;
use crate::model::record::Rendering;
use crate::protocol::agent::Agent;
use crate::wire::chromium::{Event, Events, Paused, Resource, Tab};

const MAX_REQUESTS: usize = 300;
const MAX_AT_ONCE: usize = 8;
/// Of each kind of problem.
const MAX_NOTED: usize = 5;
const HTML: (&str, &str) = ("content-type", "text/html; charset=utf-8");

pub struct Seen {
    pub rendering: Rendering,
    pub under_way: usize,
    pub last_activity: Instant,
}

impl Seen {
    pub fn new() -> Self {
        Self { rendering: Rendering::default(), under_way: 0, last_activity: Instant::now() }
    }
}

pub struct Server<'a> {
    pub tab: &'a Tab<'a>,
    pub agent: &'a Agent,
    pub scene: &'a Scene<'a>,
    pub host_page: &'a Url,
    pub seen: &'a Mutex<Seen>,
}

fn note(problems: &mut Vec<String>, problem: String) {
    if problems.len() < MAX_NOTED && !problems.contains(&problem) {
        problems.push(problem);
    }
}

impl Server<'_> {
    /// Returns only when it cannot go on, and says why.
    pub async fn run(&self, events: &mut Events<'_>) -> String {
        let mut under_way = FuturesUnordered::new();
        let mut requests = 0;
        while requests < MAX_REQUESTS {
            let event = tokio::select! {
                Some(()) = under_way.next() => continue,
                event = events.next(), if under_way.len() < MAX_AT_ONCE => event,
            };
            match event {
                None => return "the browser has ended".to_owned(),
                Some(Event::Request(paused)) => {
                    requests += 1;
                    lock(self.seen).under_way += 1;
                    under_way.push(self.serve(paused));
                }
                Some(Event::Dialog(_)) => self.tab.dismiss_dialog().await,
                Some(Event::ScriptError(error)) => {
                    let rendering = &mut lock(self.seen).rendering;
                    if !rendering.was_hampered {
                        note(&mut rendering.script_errors, text::excerpt(&error));
                    }
                }
                Some(Event::Refused(words)) => {
                    let rendering = &mut lock(self.seen).rendering;
                    if !rendering.was_hampered && rendering.failed.is_empty() {
                        note(&mut rendering.failed, format!("the browser says \"{}\"", text::clip(&words, 300)));
                    }
                }
                Some(Event::Blocked { directive, url: Some(url) }) => {
                    note(&mut lock(self.seen).rendering.blocked, format!("{} ({directive})", describe::place(&url)));
                }
                Some(Event::Blocked { .. } | Event::Navigation(_)) => {}
            }
        }
        format!("it made more than {MAX_REQUESTS} requests")
    }

    async fn serve(&self, paused: Box<Paused>) {
        let browser = self.tab.browser;
        let sandbox = &self.scene.policy.sandbox;
        match &paused.request {
            Some(request) if request.url == *self.host_page => {
                paused.fulfil(browser, 200, vec![HTML], b"<!doctype html><body id=host>").await;
            }
            Some(request) if request.url == *sandbox => {
                let policy = self.scene.policy.header();
                let headers = vec![HTML, ("content-security-policy", &policy)];
                paused.fulfil(browser, 200, headers, self.scene.html.as_bytes()).await;
            }
            Some(request) if request.url.origin() == sandbox.origin() => {
                let problem = format!("{} is looked for in the host's sandbox", text::excerpt(request.url.path()));
                note(&mut lock(self.seen).rendering.failed, problem);
                paused.fulfil(browser, 404, Vec::new(), b"").await;
            }
            // A widget may load things, but not change any. Nor may it take the host's page elsewhere.
            Some(request) if request.method.is_safe() && paused.resource != Resource::Page => {
                if request.url.origin() == self.host_page.origin() {
                    paused.refuse(browser).await;
                } else {
                    self.forward(&paused, request.clone()).await;
                }
            }
            _ => {
                lock(self.seen).rendering.was_hampered = true;
                paused.refuse(browser).await;
            }
        }
        let mut seen = lock(self.seen);
        seen.under_way -= 1;
        seen.last_activity = Instant::now();
    }

    async fn forward(&self, paused: &Paused, mut request: Request) {
        request.client.clone_from(&self.agent.profile.name);
        request.headers.remove("referer");
        request.options.from_widget = true;
        request.options.provoking = true;
        let fetched = self.agent.wire.send(request).await;
        let exchange = &fetched.exchange;
        if exchange.error.is_some() || exchange.is_transient() {
            // This machine may reach less than a user's browser does.
            lock(self.seen).rendering.was_hampered = true;
        } else if exchange.status() >= Some(400) {
            let problem =
                format!("{} → {}", describe::place(&exchange.request.url), exchange.status().unwrap_or_default());
            note(&mut lock(self.seen).rendering.failed, problem);
        }
        paused.answer(self.tab.browser, &fetched).await;
    }
}
