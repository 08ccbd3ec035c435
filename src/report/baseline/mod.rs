//! Baselines: what a run covered, which checks passed and failed, and the catalogue. They hold any list of checks.

mod file;
mod gate;
mod masked;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::file::{Destination, read_catalogue};
pub use self::gate::Gate;
use super::comparison::Comparison;
use super::{CheckResult, Mark, Outcome, Report};
use crate::base::UsageError;
use crate::base::text::{self, printable};
use crate::model::snapshot::{Section, Snapshot};

/// What was run, by kind: clients, protocol versions, transports and so on.
pub type Coverage = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Identity {
    pub client: String,
    pub id: String,
    pub subject: Option<String>,
}

impl Identity {
    fn of(check: &CheckResult) -> Self {
        Self { client: check.client.clone(), id: check.id.to_owned(), subject: check.subject.clone() }
    }

    /// Its id and its subject, for people.
    fn check(&self) -> String {
        let subject = self.subject.as_ref().map(|subject| format!(" \"{subject}\"")).unwrap_or_default();
        printable(&format!("{}{subject}", self.id))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", printable(&self.client), self.check())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    coverage: Coverage,
    passing: BTreeSet<Identity>,
    failing: BTreeMap<Identity, Known>,
    /// Format 1 has none, and neither has the run of a real client.
    pub catalogue: Option<Snapshot>,
}

/// What is kept of a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Known {
    stage: String,
    /// Empty: the check fails as a whole.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    particulars: BTreeSet<String>,
}

impl Known {
    fn covers(&self, now: &Self) -> bool {
        self.particulars.is_empty() || (!now.particulars.is_empty() && now.particulars.is_subset(&self.particulars))
    }
}

/// The part of a JSON report that the gate needs. A live run and a stored one are read the same way.
#[derive(Deserialize)]
pub struct Run {
    complete: bool,
    coverage: Coverage,
    checks: Vec<RunCheck>,
    /// The checks that a baseline may have as passing without there having been evidence.
    #[serde(skip)]
    excused: BTreeSet<Identity>,
    #[serde(skip)]
    catalogue: Option<Snapshot>,
}

#[derive(Deserialize)]
struct RunCheck {
    #[serde(flatten)]
    identity: Identity,
    #[serde(flatten)]
    failure: Known,
    outcome: Mark,
}

impl Run {
    pub fn of(report: &Report) -> Self {
        let run_check = |check: &CheckResult| RunCheck {
            identity: Identity::of(check),
            failure: Known { stage: check.stage.to_string(), particulars: check.particulars.clone() },
            outcome: check.outcome,
        };
        Self {
            complete: report.complete,
            coverage: report.coverage.clone(),
            checks: report.checks.iter().map(run_check).collect(),
            excused: report.checks.iter().filter(|check| check.excused).map(Identity::of).collect(),
            catalogue: report.catalogue.as_ref().map(|seen| seen.snapshot.clone()),
        }
    }

    /// The error says why the run is no basis for a gate.
    pub fn baseline(&self) -> Result<Baseline, &'static str> {
        let with = |outcome: Mark| self.checks.iter().filter(move |check| check.outcome == outcome);
        if !self.complete {
            return Err("the run is incomplete");
        }
        if with(Mark::Pass).next().is_none() {
            return Err("no check passed, so a gate would let anything through");
        }
        Ok(Baseline {
            coverage: self.coverage.clone(),
            passing: with(Mark::Pass).map(|check| check.identity.clone()).collect(),
            failing: with(Mark::Fail).map(|check| (check.identity.clone(), check.failure.clone())).collect(),
            catalogue: self.catalogue.clone(),
        })
    }
}

impl Report {
    /// Whether the check fails just as the baseline says, and so does not count towards the exit code.
    pub(crate) fn is_known_failure(&self, check: &CheckResult) -> bool {
        let Some(gate) = &self.regression_gate else { return false };
        check.outcome == Mark::Fail && gate.known_failures.binary_search(&Identity::of(check)).is_ok()
    }

    /// Whether some of the chosen checks fail, and the baseline knows each of those.
    pub(crate) fn fails_only_as_known(&self, is_chosen: impl Fn(&CheckResult) -> bool) -> bool {
        let mut failing = self.checks.iter().filter(|check| check.outcome == Mark::Fail && is_chosen(check)).peekable();
        failing.peek().is_some() && failing.all(|check| self.is_known_failure(check))
    }
}

impl Baseline {
    /// What differs from an earlier baseline, a line each.
    fn changes_from(&self, earlier: &Self) -> Vec<String> {
        let before = earlier.states();
        let after = self.states();
        let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        let mut changes = Vec::new();
        for name in names {
            match (before.get(name), after.get(name)) {
                (Some(old), Some(new)) if old != new => changes.push(format!("~ {name}: {old} → {new}")),
                (Some(old), None) => changes.push(format!("- {name}: was {old}")),
                (None, Some(new)) => changes.push(format!("+ {name}: {new}")),
                _ => {}
            }
        }
        if let (Some(old), Some(new)) = (&earlier.catalogue, &self.catalogue) {
            changes.extend(entries_that_differ(old, new));
        }
        changes
    }

    /// "covered", "passing" or "failing" for each thing that it names.
    fn states(&self) -> BTreeMap<String, String> {
        let mut states = BTreeMap::new();
        for item in covered(&self.coverage) {
            states.insert(item, "covered".to_owned());
        }
        for check in &self.passing {
            states.insert(check.to_string(), "passing".to_owned());
        }
        for (check, known) in &self.failing {
            let parts = printable(&text::list(&known.particulars));
            let state = if parts.is_empty() { "failing".to_owned() } else { format!("failing ({parts})") };
            states.insert(check.to_string(), state);
        }
        states
    }
}

/// A line for each of the first entries whose text or viewers differ.
fn entries_that_differ(old: &Snapshot, new: &Snapshot) -> Vec<String> {
    const SHOWN: usize = 40;
    let (before, after) = (old.definitions(), new.definitions());
    let mut lines = Vec::new();
    for key @ (section, name) in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let sign = match (before.get(key), after.get(key)) {
            (old, new) if old == new => continue,
            (None, _) => '+',
            (_, None) => '-',
            _ => '~',
        };
        let noun = if *section == Section::Server { "the server's" } else { section.noun() };
        lines.push(printable(&format!("{sign} {noun} {}", text::clip(name, 200))));
    }
    if lines.len() > SHOWN {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("and {more} more entries of the catalogue"));
    }
    lines
}

/// "clients: claude", and so on.
fn covered(coverage: &Coverage) -> impl Iterator<Item = String> {
    coverage.iter().flat_map(|(kind, items)| items.iter().map(move |item| printable(&format!("{kind}: {item}"))))
}

/// `--baseline-report` and `--write-baseline`, checked before the run.
#[derive(Default)]
pub struct Baselines {
    pub gate: Option<Baseline>,
    pub destination: Option<Destination>,
}

impl Baselines {
    /// Puts the gate's verdict in the report, and writes the new baseline. `comparison` is that of their catalogues.
    pub fn apply(&self, report: &mut Report, comparison: Option<Comparison>) -> Result<(), UsageError> {
        if self.gate.is_none() && self.destination.is_none() {
            return Ok(());
        }
        let run = Run::of(report);
        if let Some(baseline) = &self.gate {
            let mut gate = Gate::judge(&baseline.unmasked_for(&run), &run);
            gate.lacks_a_catalogue = baseline.catalogue.is_none() && run.catalogue.is_some();
            if let Some(comparison) = comparison {
                gate.add(comparison);
            }
            report.regression_gate = Some(gate);
        }
        report.baseline_notes = self.write(&run, report.verdict())?;
        Ok(())
    }

    /// Writes the run's baseline if one was asked for, and returns what to tell the user.
    fn write(&self, run: &Run, verdict: Outcome) -> Result<Vec<String>, UsageError> {
        let Some(destination) = &self.destination else { return Ok(Vec::new()) };
        let baseline = match run.baseline() {
            Ok(baseline) => baseline,
            Err(why) => return Ok(vec![format!("no baseline was written: {why}")]),
        };
        // Or the next run would let the regression through.
        if verdict != Outcome::Pass && self.gate.as_ref().is_some_and(|gate| destination.holds(gate)) {
            return Ok(vec!["no baseline was written: the gate that it would replace has tripped".to_owned()]);
        }
        destination.write(&baseline)
    }
}
