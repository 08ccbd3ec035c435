//! One run, from the plan to the report.

pub mod control;
pub mod fleet;
pub mod journey;
pub mod probe;
pub mod saved;
pub mod target;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;

use self::control::Scheduler;
use self::journey::Context;
use crate::base::UsageError;
use crate::base::clock::now;
use crate::check;
use crate::config::Plan;
use crate::model::contract::Credential;
use crate::model::record::{Journey, Record};
use crate::model::side_effect::SideEffect;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::cleanup::Cleanup;
use crate::report::Report;
use crate::report::build::Builder;
use crate::report::results::ResultFile;
use crate::wire::Wire;

pub type Progress<'a> = &'a (dyn Fn(&str, Stage) + Sync);

pub struct Finished {
    pub report: Report,
    pub record: Record,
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
    let results = plan.results.open()?;
    let wire = Wire::new(plan.network.clone(), plan.secrets.clone()).map_err(UsageError)?;
    // The large steps of a run are boxed: a future holds all that it awaits, and a thread's stack is small.
    let work = Box::pin(examine(plan, &wire, progress, results.as_ref()));
    let (mut report, record) = until_interrupted(&wire, interrupt, work).await;
    let written = plan.results.conclude(&mut report, results);
    Ok(Finished { report, record, written })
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

/// Finds the endpoint, and sets up what the journeys share.
pub async fn context<'a>(
    plan: &'a Plan,
    wire: &Arc<Wire>,
    progress: Progress<'a>,
    notices: &mut Vec<String>,
) -> Context<'a> {
    let endpoint = target::find(&Agent::new(wire, &plan.tester), plan.wait, notices).await;
    let cleanup = Cleanup::default();
    for scope in &plan.contract.scopes {
        if let Credential::Bearer(bearer) = &scope.credential {
            cleanup.spare(&bearer.token);
        }
    }
    Context {
        plan,
        wire: wire.clone(),
        endpoint,
        cleanup,
        deploys: Default::default(),
        tool_cache: Default::default(),
        call_permits: Default::default(),
        first_served: Default::default(),
        saved: Default::default(),
        progress,
    }
}

async fn examine(
    plan: &Plan,
    wire: &Arc<Wire>,
    progress: Progress<'_>,
    results: Option<&ResultFile>,
) -> (Report, Record) {
    let (began, mut notices) = ((Instant::now(), now()), plan.notices.clone());
    let context = context(plan, wire, progress, &mut notices).await;
    let builder = Builder::new(plan, wire, &context.endpoint, began);
    let scheduler = Scheduler::new(plan.profiles.len());
    let clients = plan.profiles.iter().map(|profile| async {
        let walk = Box::pin(scheduler.walk(&context, profile)).await;
        let checks = builder.publish(results, Some(&walk.journey), check::client(plan, &walk.journey));
        (walk, checks)
    });
    let (clients, documents) = tokio::join!(join_all(clients), Box::pin(probe::documents(&context, &scheduler)));
    let (walks, checks): (Vec<_>, Vec<_>) = clients.into_iter().unzip();
    let so_far = |record: &Record| {
        let failures =
            || check::server(plan, record).into_iter().filter(|judged| judged.finding.verdict == check::Verdict::Fail);
        results.map(|_| builder.publish(results, None, failures().collect()));
    };
    let record = Box::pin(probe::examine(&context, walks, documents, &so_far)).await;
    let checks =
        checks.into_iter().flatten().chain(builder.publish(results, None, check::server(plan, &record))).collect();
    let side_effects = context.cleanup.tidy(wire).await;
    notices.extend(departures(&record.journeys));
    (builder.report(&record, checks, side_effects, notices), record)
}

/// Reports on real clients, each with its findings. `adjust` sees the report before any baseline does.
pub fn conclude_real(
    builder: Builder<'_>,
    record: &Record,
    judged: Vec<Vec<check::Judged>>,
    side_effects: Vec<SideEffect>,
    notices: Vec<String>,
    adjust: impl FnOnce(&mut Report),
) -> (Report, Result<(), UsageError>) {
    let plan = builder.plan;
    let (results, opened) = plan.results.open().map_or_else(|error| (None, Err(error)), |results| (results, Ok(())));
    let checks = record
        .journeys
        .iter()
        .zip(judged)
        .flat_map(|(journey, judged)| builder.publish(results.as_ref(), Some(journey), judged))
        .collect();
    let mut report = builder.report(record, checks, side_effects, notices);
    adjust(&mut report);
    let written = plan.results.conclude(&mut report, results);
    (report, opened.and(written))
}

/// Where a client's path was not the real client's, which the reader of a pass should know.
fn departures(journeys: &[Arc<Journey>]) -> Vec<String> {
    let mut notices: Vec<String> = Vec::new();
    for journey in journeys {
        let registered = journey
            .client
            .as_ref()
            .and_then(|client| client.note.as_ref())
            .map(|note| format!("{note}; dynamic registration was tested instead"));
        let carried = journey.sign_in_bypassed_at.as_ref().zip(journey.bearer.as_ref()).map(|(left, bearer)| {
            format!("sign-in was tested up to {}; the clients went on with {}", left.stage, bearer.source)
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
