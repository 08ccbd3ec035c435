//! Whole runs against the demo server, bent in ways that the tests choose.

mod apps;
mod baselines;
mod changes;
mod contracts;
mod credentials;
mod diagnosis;
mod evidence;
mod faults;
mod features;
mod field;
mod flaky;
mod guards;
mod harm;
mod journey;
mod musts;
mod plans;
mod safety;
mod shapes;
mod sign_in;
mod sound;
mod stacks;
mod views;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::config::Plan;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::faults::Fault;
use crate::demo::http::Request;
use crate::demo::site::{MACHINE, PASSWORD, Site};
use crate::demo::{BEARERS, Demo};
use crate::model::record::Record;
use crate::report::views::terminal::{self, Layout};
use crate::report::{CheckResult, Mark, Outcome, Report};
use crate::run;

struct Played {
    report: Report,
    record: Record,
    site: Arc<Site>,
}

fn named(name: &str) -> Fault {
    *crate::demo::faults::all().find(|fault| fault.name == name).unwrap()
}

async fn carry_out(plan: &Plan, demo: &Demo) -> Played {
    let finished = Box::pin(run::execute(plan, &|_, _| {}, std::future::pending())).await.unwrap();
    finished.written.unwrap();
    Played { report: finished.report, record: finished.record, site: demo.site.clone() }
}

async fn play(fault: Fault) -> Played {
    play_with(fault, |_| {}).await
}

/// Every scenario also holds the tester to its two first rules: it writes nothing, and shows no secret.
async fn play_with(fault: Fault, adjust: impl FnOnce(&mut Plan)) -> Played {
    let demo = Demo::start(&fault, 0, false).await.unwrap();
    let mut plan = demo.plan(RunArgs::unrecorded(), &Env::default()).unwrap();
    plan.network.keep_traffic = true;
    adjust(&mut plan);
    let played = carry_out(&plan, &demo).await;
    let output = format!("{}{}{}", played.json(), played.terminal(2), played.views().concat());
    let sent: Vec<String> = played.site.state().issued.clone();
    for secret in sent.iter().map(String::as_str).chain(BEARERS.map(|(_, token)| token)).chain([PASSWORD, MACHINE.1]) {
        assert!(
            !output.contains(secret),
            "{}: {}",
            fault.name,
            output.lines().find(|line| line.contains(secret)).unwrap()
        );
    }
    let writes = played.requests(|request| {
        request.tool() == "delete_page"
            || (request.tool() == "create_page" && request.json["params"]["arguments"]["dry_run"] != true)
    });
    assert!(writes.is_empty(), "{}: {writes:?}", fault.name);
    played
}

/// Many runs of one fault, each with its own `note` for the fault to read, and without the views, which are slow.
/// Each has a thread, so that a busy one does not eat into another's timeouts.
async fn play_each(fault: Fault, notes: Vec<Value>, at_once: usize) -> Vec<(Value, Played)> {
    let one = move |note: Value| async move {
        let demo = Demo::start(&fault, 0, false).await.unwrap();
        demo.site.state().notes.insert("note".to_owned(), note.clone());
        let plan = demo.plan(RunArgs::unrecorded(), &Env::default()).unwrap();
        (note, carry_out(&plan, &demo).await)
    };
    let apart = |note: Value| {
        tokio::task::spawn_blocking(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(one(note))
        })
    };
    stream::iter(notes).map(apart).buffered(at_once).map(Result::unwrap).collect().await
}

impl Played {
    /// The ids of the checks that warn, fail or could not finish.
    fn fired(&self) -> BTreeSet<&str> {
        self.findings().into_iter().map(|check| check.id).collect()
    }

    fn closing_line(&self) -> String {
        self.text().lines().last().unwrap().to_owned()
    }

    fn json(&self) -> Value {
        serde_json::to_value(&self.report).unwrap()
    }

    fn requests(&self, test: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.site.state().log.iter().filter(|request| test(request)).cloned().collect()
    }

    fn findings(&self) -> Vec<&CheckResult> {
        self.report.checks.iter().filter(|check| check.advice.is_some()).collect()
    }

    /// HTML, Markdown, JUnit, annotations and HAR.
    fn views(&self) -> [String; 5] {
        use crate::report::views::{actions, har, html, junit, markdown};
        let reports = std::slice::from_ref(&self.report);
        [
            html::render(reports).unwrap(),
            markdown::render(reports),
            junit::render(reports).unwrap(),
            actions::annotations(&self.report).join("\n"),
            har::render(reports),
        ]
    }

    fn text(&self) -> String {
        self.terminal(0)
    }

    fn terminal(&self, verbosity: u8) -> String {
        terminal::render(&self.report, Layout { verbosity, width: None })
    }

    fn check(&self, client: &str, id: &str) -> &CheckResult {
        self.report
            .checks
            .iter()
            .find(|check| check.client == client && check.id == id)
            .unwrap_or_else(|| panic!("no {id} for {client} in\n{}", self.text()))
    }

    fn with(&self, outcome: Outcome) -> Vec<&str> {
        self.report
            .clients
            .iter()
            .filter(|client| client.outcome == outcome)
            .map(|client| client.client.as_str())
            .collect()
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert!(self.report.success && self.findings().is_empty(), "{}", self.text());
    }

    #[track_caller]
    fn assert_says(&self, client: &str, id: &str, mark: Mark, words: &str) {
        let check = self.check(client, id);
        assert!(check.mark() == mark && check.message.contains(words), "{check:?}\n{}", self.text());
    }
}

/// The healthy site, with no bearer in the environment.
const PLAIN: Fault = Fault { bearers: false, ..crate::demo::faults::HEALTHY };
