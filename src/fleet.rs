//! Runs the plans of a fleet, a few at a time. Each has a thread, so that a slow one delays no other.

use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio::sync::{oneshot, watch};

use crate::config::Plan;
use crate::config::fleet::Fleet;
use crate::report::Report;
use crate::{UsageError, runner};

pub struct Surveyed {
    /// In the order of the list.
    pub reports: Vec<Report>,
    pub written: Result<(), UsageError>,
}

/// `progress` is told how many are done. After `interrupt`, the servers not yet begun are reported as incomplete.
pub async fn run(
    fleet: Fleet,
    progress: impl Fn(usize),
    interrupt: impl Future<Output = ()>,
) -> Result<Surveyed, UsageError> {
    // A result file that cannot be opened is found before any request.
    fleet.plans.first().map(|(_, plan)| plan.results.open()).transpose()?;
    let (began, (stop, stopped)) = (Instant::now(), watch::channel(false));
    let (names, plans): (Vec<_>, Vec<_>) = fleet.plans.into_iter().unzip();
    let start = |(index, mut plan): (usize, Plan)| {
        plan.network.deadline = fleet.deadline.map_or(plan.network.deadline, |all| all.saturating_sub(began.elapsed()));
        let stopped = stopped.clone();
        async move { (index, on_a_thread(plan, stopped).await) }
    };
    let runs =
        stream::iter(plans).enumerate().map(start).buffer_unordered(fleet.jobs).enumerate().map(|(done, run)| {
            progress(done + 1);
            run
        });
    let mut runs: Vec<_> = runner::until(
        interrupt,
        || {
            stop.send_replace(true);
        },
        runs.collect(),
    )
    .await;
    runs.sort_by_key(|(index, _)| *index);
    let (mut reports, written): (Vec<_>, Vec<_>) = runs.into_iter().map(|(_, run)| run).collect::<Result<_, _>>()?;
    reports.iter_mut().zip(names).for_each(|(report, name)| report.listed_as = name);
    Ok(Surveyed { reports, written: written.into_iter().collect() })
}

async fn on_a_thread(
    plan: Plan,
    mut stopped: watch::Receiver<bool>,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    let (sender, receiver) = oneshot::channel();
    let work = move || {
        let interrupt = async move { drop(stopped.wait_for(|stopped| *stopped).await) };
        let finished = runner::block_on(runner::execute(&plan, &|_, _| {}, interrupt));
        sender.send(finished.map(|finished| (finished.report, finished.written))).ok();
    };
    let failed = |error: &dyn std::fmt::Display| UsageError(format!("cannot run a job: {error}; try fewer --jobs"));
    std::thread::Builder::new().stack_size(8 << 20).spawn(work).map_err(|error| failed(&error))?;
    receiver.await.map_err(|error| failed(&error))?
}
