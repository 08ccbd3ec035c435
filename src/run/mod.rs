//! One run, from the plan to the report: the journeys, their controls, the probes and the tidying.

mod context;
pub mod control;
mod deploys;
pub mod fleet;
pub mod journey;
mod machine;
pub mod probe;
pub mod publish;
pub mod saved;
pub mod target;
pub mod validate;
pub mod warm_up;

use std::sync::Arc;

use futures_util::future::join_all;
use url::Url;

pub use self::context::Context;
use self::control::Scheduler;
use self::publish::Publisher;
use crate::base::UsageError;
use crate::base::secrets::Secrets;
use crate::check;
use crate::config::Plan;
use crate::model::record::{ClientRun, Journey, Record};
use crate::model::snapshot::Address;
use crate::model::stage::Stage;
use crate::report::build::{Facts, Start};
use crate::report::comparison::Comparison;
use crate::report::{Report, catalogue};
use crate::wire::Wire;

pub type Progress<'a> = &'a (dyn Fn(&str, Stage) + Sync);

pub struct Finished {
    pub report: Report,
    pub record: Record,
    pub endpoint: Url,
    /// Those that the user gave, and those that the run met.
    pub secrets: Arc<Secrets>,
    /// Whether every result line was written.
    pub written: Result<(), UsageError>,
}

/// Does `work` on a runtime of its own, on this thread.
pub fn block_on<T>(work: impl Future<Output = Result<T, UsageError>>) -> Result<T, UsageError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| UsageError(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(Box::pin(work));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Runs the plan. When `interrupt` resolves, requests end, and the run tidies up and reports.
pub async fn execute(
    plan: &Plan,
    progress: Progress<'_>,
    interrupt: impl Future<Output = ()>,
) -> Result<Finished, UsageError> {
    // A result file that cannot be opened is found before any request. It stays open, since a pipe would end otherwise.
    let _results = plan.results.open()?;
    let wire = plan.wire()?;
    // The large steps of a run are boxed: a future holds all that it awaits, and a thread's stack is small.
    Ok(until_interrupted(&wire, interrupt, Box::pin(examine(plan, &wire, progress))).await)
}

pub async fn until_interrupted<T>(
    wire: &Wire,
    interrupt: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> T {
    until(interrupt, || wire.clock.interrupt(), work).await
}

/// Does `work` to its end, and calls `hurry` if `interrupt` resolves first.
pub async fn until<T>(interrupt: impl Future<Output = ()>, hurry: impl FnOnce(), work: impl Future<Output = T>) -> T {
    let mut work = Box::pin(work);
    tokio::select! {
        biased;
        () = interrupt => hurry(),
        done = &mut work => return done,
    }
    work.await
}

async fn examine(plan: &Plan, wire: &Arc<Wire>, progress: Progress<'_>) -> Finished {
    let policy = &plan.policy;
    let start = Start::now();
    let mut notices = plan.notices.clone();
    let context = Context::new(plan, wire, progress, &mut notices).await;
    let publisher = Publisher::new(plan, &wire.secrets, &context.endpoint, start);
    let scheduler = Scheduler::new(policy.profiles.len());

    let clients = policy.profiles.iter().map(|profile| async {
        let walk = Box::pin(scheduler.walk(&context, profile)).await;
        let run = ClientRun::Imitated(Arc::new(walk.journey.clone()));
        let judged = check::client(policy, &run);
        publisher.failures(Some(&run), &judged);
        (walk, (run, judged))
    });
    let (clients, documents) = tokio::join!(join_all(clients), Box::pin(probe::documents(&context, &scheduler)));
    let (walks, judged): (Vec<_>, Vec<_>) = clients.into_iter().unzip();

    let publish_failures = |record: &Record| {
        if publisher.has_a_file() {
            publisher.failures(None, &check::server(policy, record));
        }
    };
    let record = Box::pin(probe::examine(&context, walks, documents, &publish_failures)).await;
    let mut checks = Vec::new();
    for (run, judged) in judged {
        checks.extend(publisher.findings(Some(&run), judged));
    }
    checks.extend(publisher.findings(None, check::server(policy, &record)));

    let side_effects = context.cleanup.tidy(wire).await;
    notices.extend(departures(&record.journeys));
    for directory in policy.directories.iter().filter(|_| !policy.skip.stage(Stage::Directory)) {
        let rest = directory.for_a_person.join("; ");
        notices.push(format!("a pass promises no place in {}; only a person can judge: {rest}", directory.title));
    }
    let clients: Vec<ClientRun> = record.journeys.iter().cloned().map(ClientRun::Imitated).collect();
    let facts = Facts { clients: &clients, record: &record, traffic: &wire.traffic(), side_effects, notices };
    let mut report = publisher.report(facts, checks);
    if plan.results.keeps_catalogue() {
        report.catalogue = Some(catalogue::take(&record, &policy.contract, &wire.secrets, &context.endpoint));
    }
    let comparison = compare_with_baseline(&context, &report).await;
    let written = publisher.conclude(&mut report, comparison);
    Finished { report, record, endpoint: context.endpoint.clone(), secrets: wire.secrets.clone(), written }
}

/// `None` unless both have a catalogue.
async fn compare_with_baseline(context: &Context<'_>, report: &Report) -> Option<Comparison> {
    let policy = &context.plan.policy;
    let old = context.plan.results.baselines.gate.as_ref()?.catalogue.as_ref()?;
    let old = old.without(&Address::of(&context.endpoint));
    Some(Comparison::new(&old, report.catalogue.as_ref()?, &policy.profiles, policy.strict).await)
}

/// Where a client's path was not the real client's, which the reader of a pass should know.
fn departures(journeys: &[Arc<Journey>]) -> Vec<String> {
    let mut notices: Vec<String> = Vec::new();
    for journey in journeys {
        let registered = journey
            .sign_in
            .client
            .as_ref()
            .and_then(|client| client.note.as_ref())
            .map(|note| format!("{note}; dynamic registration was tested instead"));
        let carried = journey.sign_in.bypassed_at.as_ref().zip(journey.sign_in.stand_in()).map(|(left, stand_in)| {
            format!("sign-in was tested up to {}; the clients went on with {stand_in}", left.stage)
        });
        let originless = journey.origin_refused.as_ref().map(|_| {
            format!(
                "the server refuses the web origin of {}; since it is on loopback, that client went on without one",
                journey.profile.name
            )
        });
        for notice in registered.into_iter().chain(carried).chain(originless) {
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
    }
    notices
}
