//! Every check is seen to fire, and to blame the right party.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::play;
use crate::check::{self, Verdict};
use crate::demo::faults::{self, Fault};
use crate::report::{Mark, Outcome};

#[test]
fn every_check_has_a_fault() {
    let fired: HashSet<&str> = faults::all().map(|fault| fault.fires).collect();
    // Those of real clients fire in tests/cli/observe.rs and tests/cli/drive.rs.
    let without: Vec<&str> =
        check::all().map(|check| check.id).filter(|id| !fired.contains(id) && !id.starts_with("client.")).collect();
    assert!(without.is_empty(), "no demo fault makes these fire: {without:?}");
    assert_eq!(faults::all().map(|fault| fault.name).collect::<HashSet<_>>().len(), faults::all().count());
}

async fn problem(fault: &Fault) -> Option<String> {
    let played = play(*fault).await;
    let (mark, outcome) = match fault.verdict {
        Verdict::Fail => (Mark::Fail, Outcome::Fail),
        Verdict::Unfinished => (Mark::Incomplete, Outcome::Incomplete),
        _ => (Mark::Warn, Outcome::Pass),
    };
    let is_the_one = |check: &&crate::report::CheckResult| {
        check.id == fault.fires
            && check.advice.as_ref().is_some_and(|advice| advice.failure_attribution == fault.blames)
    };
    let findings = played.findings();
    let fired = findings.iter().copied().filter(is_the_one).any(|check| check.mark() == mark);
    // One cause is one finding: nothing else may fail beside it.
    let alone = findings.iter().copied().filter(|check| check.outcome == Mark::Fail).all(|check| is_the_one(&check));
    let identities: HashSet<_> =
        played.report.checks.iter().map(|check| (&check.client, check.id, &check.subject)).collect();
    let distinct = identities.len() == played.report.checks.len();
    let port = played.site.origin.rsplit(':').next().unwrap();
    let portless = identities.iter().all(|(_, _, subject)| !subject.as_deref().unwrap_or_default().contains(port));
    (!(fired && alone && distinct && portless && played.report.outcome == outcome))
        .then(|| format!("== {} should fire {} and blame {}\n{}", fault.name, fault.fires, fault.blames, played.text()))
}

#[tokio::test]
async fn every_fault_fires_its_check_and_blames_its_party() {
    // Each on a thread of its own, so that a busy one does not eat into another's timeouts.
    let apart = |fault: &'static Fault| {
        tokio::task::spawn_blocking(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(problem(fault))
        })
    };
    // The faults of a process need the binary, and are played in tests/cli/stdio.rs.
    let problems: Vec<String> = stream::iter(faults::all().filter(|fault| fault.habit.is_none()))
        .map(apart)
        .buffered(3)
        .filter_map(|problem| async { problem.unwrap() })
        .collect()
        .await;
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}
