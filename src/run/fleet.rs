//! Runs the plans of a fleet, a few at a time. Each has a thread, so that a slow one delays no other.

use std::fmt::Display;
use std::thread;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, oneshot, watch};

use crate::base::UsageError;
use crate::config::fleet::Fleet;
use crate::config::{Plan, capacity};
use crate::report::Report;
use crate::report::fleet::PackedReport;
use crate::run;

const STACK_BYTES: usize = 8 << 20;

/// The outcome of a fleet.
pub struct Surveyed {
    /// In the order of the list. They hold only their findings, unless the fleet keeps every check.
    pub reports: Vec<Report>,
    /// The same reports, whole, for the JSON.
    pub packed: Vec<PackedReport>,
    /// The first failure to write a result file, if there was one.
    pub written: Result<(), UsageError>,
}

/// What is kept of one server's run.
struct Done {
    report: Report,
    packed: PackedReport,
    written: Result<(), UsageError>,
}

/// `progress` is told how many are done. After `interrupt`, the servers not yet begun are reported as incomplete.
pub async fn survey(
    fleet: Fleet,
    progress: impl Fn(usize),
    interrupt: impl Future<Output = ()>,
) -> Result<Surveyed, UsageError> {
    // A result file that cannot be opened is found before any request.
    if let Some((_, plan)) = fleet.plans.first() {
        plan.results.open()?;
    }
    let began = Instant::now();
    let (stop, stopped) = watch::channel(false);
    let local_places = Semaphore::new(capacity::local_jobs());
    let start = async |(index, (name, mut plan)): (usize, (Option<String>, Plan))| {
        let _place = if plan.is_stdio() { local_places.acquire().await.ok() } else { None };
        // Baselines are for one server, and thousands of catalogues would not fit into memory.
        plan.results.reports_catalogue = false;
        if let Some(deadline) = fleet.deadline {
            plan.network.deadline = deadline.saturating_sub(began.elapsed());
        }
        (index, on_a_thread(plan, name, fleet.keeps_every_check, stopped.clone()).await)
    };
    let mut running = stream::iter(fleet.plans).enumerate().map(&start).buffer_unordered(fleet.jobs);
    let all = async {
        let mut runs = Vec::new();
        while let Some(run) = running.next().await {
            runs.push(run);
            progress(runs.len());
        }
        runs
    };
    let hurry = || {
        stop.send_replace(true);
    };
    let mut runs = run::until(interrupt, hurry, all).await;
    runs.sort_by_key(|(index, _)| *index);
    let mut surveyed = Surveyed { reports: Vec::new(), packed: Vec::new(), written: Ok(()) };
    for (_, done) in runs {
        let done = done?;
        surveyed.reports.push(done.report);
        surveyed.packed.push(done.packed);
        surveyed.written = surveyed.written.and(done.written);
    }
    Ok(surveyed)
}

async fn on_a_thread(
    plan: Plan,
    name: Option<String>,
    keeps_every_check: bool,
    mut stopped: watch::Receiver<bool>,
) -> Result<Done, UsageError> {
    let (sender, receiver) = oneshot::channel();
    let work = move || {
        let interrupt = async move {
            stopped.wait_for(|stopped| *stopped).await.ok();
        };
        let finished = run::block_on(run::execute(&plan, &|_, _| {}, interrupt))?;
        let mut report = finished.report;
        report.listed_as = name;
        let packed = PackedReport::new(&report)?;
        // Passed and skipped checks are most of a report's size.
        if !keeps_every_check {
            report.checks.retain(|check| check.advice.is_some() || check.untested);
        }
        report.checks.shrink_to_fit();
        Ok(Done { report, packed, written: finished.written })
    };
    let failed = |error: &dyn Display| UsageError(format!("cannot run a job: {error}; try fewer --jobs"));
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn(move || sender.send(work()).ok()).map_err(|error| failed(&error))?;
    receiver.await.map_err(|error| failed(&error))?
}
