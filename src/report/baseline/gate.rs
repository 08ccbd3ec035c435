//! The regression gate: a run against a baseline.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Baseline, Identity, Run, covered};
use crate::base::text::{self, count};
use crate::check::{self, Presence};
use crate::report::comparison::Comparison;
use crate::report::views::changes::HOW_TO_ACCEPT;
use crate::report::{Mark, Outcome};

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gate {
    /// Whether the run was complete, covered the baseline, and nothing got worse.
    pub success: bool,
    /// Checks that fail and did not, that fail in a new part, or that passed and now warn.
    pub new_failures: Vec<Identity>,
    /// Checks of the baseline that are gone or skipped.
    pub missing_checks: Vec<Identity>,
    /// Clients, protocol versions and transports of the baseline that were not run.
    pub missing_coverage: Vec<String>,
    pub fixed_checks: Vec<Identity>,
    // In the baseline's own order, which is sorted.
    pub known_failures: Vec<Identity>,
    /// Whether the baseline's catalogue was compared with the run's.
    #[cfg_attr(test, schemars(skip_serializing_if = "std::ops::Not::not"))]
    pub catalogue_compared: bool,
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Whether writing the baseline again would give it one.
    #[serde(skip)]
    pub lacks_a_catalogue: bool,
    #[serde(skip)]
    complete: bool,
}

/// A run's outcomes, by identity.
struct Outcomes<'a>(BTreeMap<&'a Identity, Mark>);

/// What became of a check that passes in the baseline.
enum Fate<'a> {
    Holds,
    /// It, or the checks that stand in its place, warn or fail.
    Worse(Vec<&'a Identity>),
    Missing,
}

impl Outcomes<'_> {
    fn of(&self, check: &Identity) -> Option<Mark> {
        self.0.get(check).copied()
    }

    /// The same client's same check, on any subject, where it was judged.
    fn siblings(&self, check: &Identity) -> Vec<&Identity> {
        let same = self.0.iter().filter(|(other, _)| (&other.client, &other.id) == (&check.client, &check.id));
        same.filter(|(_, mark)| **mark != Mark::Skip).map(|(other, _)| *other).collect()
    }

    /// `excused`: the checks that a baseline may have as passing without there having been evidence.
    fn fate_of_pass<'a>(&'a self, check: &'a Identity, excused: &BTreeSet<Identity>) -> Fate<'a> {
        match self.of(check) {
            Some(Mark::Pass) => Fate::Holds,
            // With `--strict`, an excused warning shows as a failure.
            Some(Mark::Skip | Mark::Warn | Mark::Fail) if excused.contains(check) => Fate::Holds,
            Some(Mark::Warn | Mark::Fail) => Fate::Worse(vec![check]),
            Some(Mark::Skip | Mark::Incomplete) => Fate::Missing,
            None => self.fate_of_absent_pass(check, excused),
        }
    }

    fn fate_of_absent_pass(&self, check: &Identity, excused: &BTreeSet<Identity>) -> Fate<'_> {
        let siblings = self.siblings(check);
        let is_excused = || excused.iter().any(|other| other.id == check.id);
        match check::presence(&check.id) {
            Presence::ForEachFault if !siblings.is_empty() => {
                Fate::Worse(siblings.into_iter().filter(|sibling| !excused.contains(sibling)).collect())
            }
            Presence::ForEachSample if !siblings.is_empty() || is_excused() => Fate::Holds,
            Presence::Occasional => Fate::Holds,
            Presence::Always | Presence::ForEachFault | Presence::ForEachSample | Presence::InPlaceOfStage => {
                Fate::Missing
            }
        }
    }

    /// Whether a failure that is no longer reported was seen to be gone. Silence alone is no evidence.
    fn cleared(&self, check: &Identity, stage: &str) -> bool {
        match check::presence(&check.id) {
            Presence::Always => false,
            Presence::Occasional => true,
            Presence::ForEachFault | Presence::ForEachSample => !self.siblings(check).is_empty(),
            Presence::InPlaceOfStage => {
                self.of(&Identity { id: check::passes_at(stage).to_owned(), ..check.clone() }) == Some(Mark::Pass)
            }
        }
    }
}

impl Gate {
    pub fn judge(baseline: &Baseline, run: &Run) -> Self {
        let now = Outcomes(run.checks.iter().map(|check| (&check.identity, check.outcome)).collect());
        let mut gate = Self { complete: run.complete, ..Self::default() };
        let failing =
            run.checks.iter().filter(|check| check.outcome == Mark::Fail && !run.excused.contains(&check.identity));
        let mut worse: BTreeSet<&Identity> = failing
            .filter(|check| !baseline.failing.get(&check.identity).is_some_and(|known| known.covers(&check.failure)))
            .map(|check| &check.identity)
            .collect();
        for check in &baseline.passing {
            match now.fate_of_pass(check, &run.excused) {
                Fate::Holds => {}
                Fate::Worse(checks) => worse.extend(checks),
                Fate::Missing => gate.missing_checks.push(check.clone()),
            }
        }
        for (check, known) in baseline.failing.iter().filter(|(check, _)| !worse.contains(check)) {
            let list = match now.of(check) {
                Some(Mark::Fail) => &mut gate.known_failures,
                Some(Mark::Pass | Mark::Warn) => &mut gate.fixed_checks,
                None if now.cleared(check, &known.stage) => &mut gate.fixed_checks,
                Some(Mark::Skip | Mark::Incomplete) | None => &mut gate.missing_checks,
            };
            list.push(check.clone());
        }
        let ran: BTreeSet<String> = covered(&run.coverage).collect();
        gate.missing_coverage = covered(&baseline.coverage).filter(|item| !ran.contains(item)).collect();
        gate.missing_checks.sort();
        gate.new_failures = worse.into_iter().cloned().collect();
        gate.success = run.complete
            && gate.new_failures.is_empty()
            && gate.missing_checks.is_empty()
            && gate.missing_coverage.is_empty();
        gate
    }

    /// Takes in the changes of the catalogue.
    pub fn add(&mut self, comparison: Comparison) {
        self.success &= comparison.failing().next().is_none();
        self.catalogue_compared = true;
        self.comparison = comparison;
    }

    /// What an incomplete run did not reach is not held against the server, but it is no pass either.
    pub fn outcome(&self) -> Outcome {
        if self.success {
            Outcome::Pass
        } else if !self.complete && self.new_failures.is_empty() && !self.comparison.shows_harm() {
            Outcome::Incomplete
        } else {
            Outcome::Fail
        }
    }

    /// "the baseline gate trips · 1 regression"
    pub fn headline(&self) -> String {
        let verdict = match self.outcome() {
            Outcome::Pass => "holds",
            Outcome::Fail => "trips",
            Outcome::Incomplete => "cannot tell, since the run is incomplete",
        };
        let tallies = [
            (&self.new_failures, "regression"),
            (&self.missing_checks, "missing check"),
            (&self.known_failures, "known failure"),
            (&self.fixed_checks, "fixed check"),
        ];
        let mut headline = format!("the baseline gate {verdict}");
        for (checks, noun) in tallies {
            if !checks.is_empty() {
                headline += &format!(" · {}", count(checks.len(), noun));
            }
        }
        for tally in self.comparison.tallies() {
            headline += &format!(" · {tally}");
        }
        headline
    }

    /// Labelled lines for people. Clients that miss the same checks share one, since a single stop can hide dozens.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        const SHOWN: usize = 4;
        let mut lines: Vec<_> = self.new_failures.iter().map(|check| ("new", check.to_string())).collect();
        if !self.missing_coverage.is_empty() {
            lines.push(("not run", text::list(&self.missing_coverage)));
        }
        let mut clients_of: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for checks in self.missing_checks.chunk_by(|a, b| a.client == b.client) {
            let mut names = text::list(checks.iter().take(SHOWN).map(Identity::check));
            if checks.len() > SHOWN {
                names += &format!(" and {} more", checks.len() - SHOWN);
            }
            clients_of.entry(names).or_default().extend(checks.first().map(|check| check.client.as_str()));
        }
        for (names, clients) in clients_of {
            lines.push(("missing", format!("{} {names}", text::printable(&clients.join("/")))));
        }
        lines.extend(self.fixed_checks.iter().map(|check| ("fixed", check.to_string())));
        if self.comparison.shows_harm() {
            lines.push(("fix", HOW_TO_ACCEPT.to_owned()));
        }
        if self.lacks_a_catalogue {
            lines.push(("note", "the baseline has no catalogue; write it again to be told of changes".to_owned()));
        }
        lines
    }
}
