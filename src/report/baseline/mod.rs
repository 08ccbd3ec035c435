//! Baselines: what a run covered, and which checks passed and failed. They hold any list of checks.

mod file;
mod gate;
mod masked;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::file::Destination;
pub use self::gate::Gate;
use super::{CheckResult, Mark, Outcome, Report};
use crate::base::UsageError;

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
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.subject.as_ref().map(|subject| format!(" \"{subject}\"")).unwrap_or_default();
        f.write_str(&crate::base::text::printable(&format!("{} {}{subject}", self.client, self.id)))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    coverage: Coverage,
    passing: BTreeSet<Identity>,
    failing: BTreeMap<Identity, Known>,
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
    checks: Vec<Seen>,
    /// The checks that a baseline may have as passing without there having been evidence.
    #[serde(skip)]
    excused: BTreeSet<Identity>,
}

#[derive(Deserialize)]
struct Seen {
    #[serde(flatten)]
    identity: Identity,
    #[serde(flatten)]
    failure: Known,
    outcome: Mark,
}

impl Run {
    pub fn of(report: &Report) -> Self {
        let seen = |check: &CheckResult| Seen {
            identity: Identity::of(check),
            failure: Known { stage: check.stage.to_string(), particulars: check.particulars.clone() },
            outcome: check.outcome,
        };
        Self {
            complete: report.complete,
            coverage: report.coverage.clone(),
            checks: report.checks.iter().map(seen).collect(),
            excused: report.checks.iter().filter(|check| check.excused).map(|check| seen(check).identity).collect(),
        }
    }

    /// The error says why the run is no basis for a gate.
    pub fn baseline(&self) -> Result<Baseline, &'static str> {
        let with = |outcome: Mark| self.checks.iter().filter(move |check| check.outcome == outcome);
        match with(Mark::Pass).next() {
            _ if !self.complete => Err("the run is incomplete"),
            None => Err("no check passed, so a gate would let anything through"),
            Some(_) => Ok(Baseline {
                coverage: self.coverage.clone(),
                passing: with(Mark::Pass).map(|check| check.identity.clone()).collect(),
                failing: with(Mark::Fail).map(|check| (check.identity.clone(), check.failure.clone())).collect(),
            }),
        }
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
        let entries = |baseline: &Self| -> BTreeMap<String, String> {
            let covered = covered(&baseline.coverage).map(|item| (item, "covered".to_owned()));
            let passing = baseline.passing.iter().map(|check| (check.to_string(), "passing".to_owned()));
            let failing = baseline.failing.iter().map(|(check, known)| {
                let parts = crate::base::text::printable(&crate::base::text::list(&known.particulars));
                (check.to_string(), if parts.is_empty() { "failing".to_owned() } else { format!("failing ({parts})") })
            });
            covered.chain(passing).chain(failing).collect()
        };
        let (before, after) = (entries(earlier), entries(self));
        let change = |name: &String| match (before.get(name), after.get(name)) {
            (Some(was), Some(is)) => (was != is).then(|| format!("~ {name}: {was} → {is}")),
            (Some(was), None) => Some(format!("- {name}: was {was}")),
            (None, is) => is.map(|is| format!("+ {name}: {is}")),
        };
        before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
    }
}

/// "clients: claude", and so on.
fn covered(coverage: &Coverage) -> impl Iterator<Item = String> {
    coverage.iter().flat_map(|(kind, items)| {
        items.iter().map(move |item| crate::base::text::printable(&format!("{kind}: {item}")))
    })
}

/// `--baseline-report` and `--write-baseline`, checked before the run.
#[derive(Default)]
pub struct Baselines {
    pub gate: Option<Baseline>,
    pub destination: Option<Destination>,
}

impl Baselines {
    /// Puts the gate's verdict in the report, and writes the new baseline.
    pub fn apply(&self, report: &mut Report) -> Result<(), UsageError> {
        if self.gate.is_none() && self.destination.is_none() {
            return Ok(());
        }
        let run = Run::of(report);
        report.regression_gate = self.gate.as_ref().map(|baseline| Gate::judge(&baseline.in_the_words_of(&run), &run));
        report.baseline_notes = match (&self.destination, run.baseline()) {
            (None, _) => Vec::new(),
            (Some(_), Err(why)) => vec![format!("no baseline was written: {why}")],
            // Or the next run would let the regression through.
            (Some(destination), _)
                if report.verdict() != Outcome::Pass
                    && self.gate.as_ref().is_some_and(|gate| destination.holds(gate)) =>
            {
                vec!["no baseline was written: the gate that it would replace has tripped".to_owned()]
            }
            (Some(destination), Ok(baseline)) => destination.write(&baseline)?,
        };
        Ok(())
    }
}
