//! Every check is seen to fire, and to blame the right party. Every quirk is seen to be met.

use std::collections::HashSet;
use std::fs;

use futures_util::{StreamExt, stream};
use tempfile::TempDir;
use tokio::runtime::Builder;

use super::{Played, carry_out, named, play};
use crate::check::{self, Verdict};
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::Demo;
use crate::demo::faults::{self, Fault};
use crate::model::quirk::Quirk;
use crate::report::{CheckResult, Mark, Outcome, Report};

/// Legal quirks that no built-in profile minds. They are recorded, but make a finding only under a user's profile.
const UNMINDED: [Quirk; 2] = [Quirk::ExclusiveBound, Quirk::OutputSchemaDraft07];

#[test]
fn every_check_has_a_fault() {
    let fired: HashSet<&str> = faults::all().map(|fault| fault.fires).collect();
    // Those of real clients fire in tests/cli/observe.rs and tests/cli/drive.rs.
    let without: Vec<&str> =
        check::all().map(|check| check.id).filter(|id| !fired.contains(id) && !id.starts_with("client.")).collect();
    assert!(without.is_empty(), "no demo fault makes these fire: {without:?}");
    assert_eq!(faults::all().map(|fault| fault.name).collect::<HashSet<_>>().len(), faults::all().count());
}

#[test]
fn every_quirk_has_a_fault() {
    let shown: HashSet<&Quirk> = faults::all().flat_map(|fault| fault.shows).collect();
    let without: Vec<&Quirk> = Quirk::ALL.iter().filter(|quirk| !shown.contains(quirk)).collect();
    assert!(without.is_empty(), "no demo fault shows these: {without:?}");
}

/// Whether a finding of the fault's check carries the quirk's fix.
fn advises_on(report: &Report, fault: &Fault, quirk: Quirk) -> bool {
    let own_checks = report.checks.iter().filter(|check| check.id == fault.fires);
    own_checks.filter_map(|check| check.advice.as_ref()).any(|advice| advice.fix.contains(quirk.fix()))
}

/// The fault's quirks that are not both recorded and reported. The report alone would not do: some share a fix.
fn quirks_not_shown(fault: &Fault, played: &Played) -> Vec<Quirk> {
    let Played { report, record, .. } = played;
    let sightings = record.journeys.iter().flat_map(|journey| &journey.quirks.sightings);
    let recorded: HashSet<Quirk> = sightings.map(|sighting| sighting.quirk).collect();
    let mut missing = Vec::new();
    for &quirk in fault.shows {
        let is_reported = UNMINDED.contains(&quirk) || advises_on(report, fault, quirk);
        if !recorded.contains(&quirk) || !is_reported {
            missing.push(quirk);
        }
    }
    missing
}

fn fires_as_stated(fault: &Fault, played: &Played) -> bool {
    let (mark, outcome) = match fault.verdict {
        Verdict::Fail => (Mark::Fail, Outcome::Fail),
        Verdict::Unfinished => (Mark::Incomplete, Outcome::Incomplete),
        _ => (Mark::Warn, Outcome::Pass),
    };
    let is_the_one = |check: &CheckResult| {
        check.id == fault.fires
            && check.advice.as_ref().is_some_and(|advice| advice.failure_attribution == fault.blames)
    };
    let findings = played.findings();
    let fired = findings.iter().any(|check| is_the_one(check) && check.mark() == mark);
    // One cause is one finding: nothing else may fail beside it.
    let alone = findings.iter().all(|check| check.outcome != Mark::Fail || is_the_one(check));
    fired && alone && played.report.outcome == outcome
}

/// Whether client, id and subject tell the checks apart, and would be the same on another port.
fn has_stable_identities(played: &Played) -> bool {
    let identities: HashSet<_> =
        played.report.checks.iter().map(|check| (&check.client, check.id, &check.subject)).collect();
    let distinct = identities.len() == played.report.checks.len();
    let port = played.site.origin.rsplit(':').next().unwrap();
    let portless = identities.iter().all(|(_, _, subject)| !subject.as_deref().unwrap_or_default().contains(port));
    distinct && portless
}

async fn problem(fault: &Fault) -> Option<String> {
    let Fault { name, fires, blames, .. } = fault;
    let played = play(*fault).await;
    if !fires_as_stated(fault, &played) || !has_stable_identities(&played) {
        return Some(format!("== {name} should fire {fires} and blame {blames}\n{}", played.text()));
    }
    let missing = quirks_not_shown(fault, &played);
    if !missing.is_empty() {
        return Some(format!("== {name} should show {missing:?}\n{}", played.text()));
    }
    None
}

#[tokio::test]
async fn every_fault_fires_its_check_and_blames_its_party() {
    // Each on a thread of its own, so that a busy one does not eat into another's timeouts.
    let apart = |fault: &'static Fault| {
        tokio::task::spawn_blocking(|| {
            Builder::new_current_thread().enable_all().build().unwrap().block_on(problem(fault))
        })
    };
    // The faults of a process need the binary, and are played in tests/cli/stdio.rs. Those that need a browser are
    // played in scripts/interop.sh.
    let can_be_played = |fault: &&Fault| fault.habit.is_none() && fault.fires != check::apps::RENDER.id;
    let problems: Vec<String> = stream::iter(faults::all().filter(can_be_played))
        .map(apart)
        .buffered(3)
        .filter_map(|problem| async { problem.unwrap() })
        .collect()
        .await;
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}

#[tokio::test]
async fn a_quirk_that_no_built_in_profile_minds_fires_under_a_users_profile() {
    let fault = named("generated-schemas");
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("mine.toml");
    for quirk in UNMINDED {
        fs::write(&path, format!("extends = 'gemini'\n[reacts]\n{} = 'stops'", quirk.name())).unwrap();
        let mut args = RunArgs::unrecorded();
        args.profile = vec![path.display().to_string()];
        let demo = Demo::start(&fault, 0, false).await.unwrap();
        let report = carry_out(&demo.plan(args, &Env::default()).unwrap(), &demo).await.report;
        assert!(advises_on(&report, &fault, quirk), "{quirk:?}");
    }
}
