//! A baseline on disk: JSON with one check to a line, so that a change reads well in a diff.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Baseline, Coverage, Identity, Known, Run};
use crate::base::source::Source;
use crate::base::text::count;
use crate::base::{UsageError, disk};

const FORMAT: u64 = 1;
const KIND: &str = "baseline";
/// A full report may name every tool of every scope.
const MAX_MIB: u64 = 64;

#[derive(Deserialize)]
struct Stored {
    coverage: Coverage,
    failing: Vec<Failure>,
    passing: Vec<Identity>,
}

#[derive(Deserialize, Serialize)]
struct Failure {
    #[serde(flatten)]
    identity: Identity,
    #[serde(flatten)]
    known: Known,
}

impl Baseline {
    /// From a baseline, or from a full report.
    pub fn read(path: &Path) -> Result<Self, UsageError> {
        Self::parse(&Source::read_up_to(path, MAX_MIB)?).map(|(baseline, _)| baseline)
    }

    /// Also says whether the file is a baseline itself.
    pub(super) fn parse(source: &Source) -> Result<(Self, bool), UsageError> {
        let refusal =
            |why: &dyn std::fmt::Display| UsageError(format!("{} cannot serve as a baseline: {why}", source.name));
        let document: Value =
            serde_json::from_str(&source.text).map_err(|error| refusal(&format!("it is not JSON: {error}")))?;
        match document["format"].as_u64() {
            Some(format) if format > FORMAT => Err(refusal(&"its format needs a newer mcp-smoke")),
            Some(_) if document["kind"] == KIND => {
                let stored = Stored::deserialize(&document).map_err(|error| refusal(&error))?;
                let baseline = Self {
                    coverage: stored.coverage,
                    passing: stored.passing.into_iter().collect(),
                    failing: stored.failing.into_iter().map(|failure| (failure.identity, failure.known)).collect(),
                };
                match baseline.passing.iter().find(|check| baseline.failing.contains_key(check)) {
                    Some(check) => Err(refusal(&format!("{check} is both passing and failing"))),
                    None if baseline.passing.is_empty() => Err(refusal(&"it has no passing check")),
                    None => Ok((baseline, true)),
                }
            }
            Some(_) if document["checks"].is_array() => {
                let run = Run::deserialize(&document).map_err(|error| refusal(&error))?;
                run.baseline().map(|baseline| (baseline, false)).map_err(|why| refusal(&why))
            }
            _ => Err(refusal(&"it is neither a baseline nor the JSON report of one server (--report FILE)")),
        }
    }

    pub fn to_text(&self) -> String {
        let block = |open: char, lines: Vec<String>, close: char| {
            if lines.is_empty() {
                format!("{open}{close}")
            } else {
                format!("{open}\n    {}\n  {close}", lines.join(",\n    "))
            }
        };
        let coverage = self.coverage.iter().map(|(kind, items)| {
            let items: Vec<String> = items.iter().map(|item| format!("\n      {}", json!(item))).collect();
            format!("{}: [{}\n    ]", json!(kind), items.join(","))
        });
        let failing = self
            .failing
            .iter()
            .map(|(identity, known)| json!(Failure { identity: identity.clone(), known: known.clone() }).to_string());
        format!(
            "{{\n  \"format\": {FORMAT},\n  \"kind\": \"{KIND}\",\n  \"coverage\": {},\n  \"failing\": {},\n  \"passing\": {}\n}}\n",
            block('{', coverage.collect(), '}'),
            block('[', failing.collect(), ']'),
            block('[', self.passing.iter().map(|check| json!(check).to_string()).collect(), ']'),
        )
    }
}

/// Where a baseline will be written, and the one that is there now.
pub struct Destination {
    path: PathBuf,
    earlier: Option<Baseline>,
}

impl Destination {
    /// Refuses a file that holds anything but a baseline.
    pub fn new(path: &Path) -> Result<Self, UsageError> {
        let source = path.is_file().then(|| Source::read_up_to(path, MAX_MIB)).transpose()?;
        let kept =
            |why: String| UsageError(format!("{why}\nit will not be overwritten; delete it, or name another file"));
        let earlier = match source.filter(|source| !source.text.trim().is_empty()).as_ref().map(Baseline::parse) {
            None => None,
            Some(Ok((baseline, true))) => Some(baseline),
            Some(Ok(_)) => return Err(kept(format!("{} is a full report", path.display()))),
            Some(Err(error)) => return Err(kept(error.0)),
        };
        Ok(Self { path: path.to_owned(), earlier })
    }

    pub fn holds(&self, baseline: &Baseline) -> bool {
        self.earlier.as_ref() == Some(baseline)
    }

    /// Returns what to tell the user.
    pub fn write(&self, baseline: &Baseline) -> Result<Vec<String>, UsageError> {
        let (name, changes) =
            (self.path.display(), self.earlier.as_ref().map(|earlier| baseline.changes_from(earlier)));
        if self.earlier.as_ref() == Some(baseline) {
            return Ok(vec![format!("the baseline {name} is unchanged")]);
        }
        // A device or a pipe must not be replaced by a file.
        let is_special = self.path.exists() && !self.path.is_file();
        let text = baseline.to_text();
        if is_special { std::fs::write(&self.path, text) } else { disk::replace(&self.path, text.as_bytes()) }
            .map_err(|error| disk::unwritable(&self.path, &error))?;
        let held = format!(
            "{} and {}",
            count(baseline.passing.len(), "passing check"),
            count(baseline.failing.len(), "known failure")
        );
        let verb = if changes.is_some() { "overwrote" } else { "wrote" };
        let changes = changes.into_iter().flatten().map(|line| format!("  {line}"));
        Ok([format!("{verb} the baseline {name}, with {held}")].into_iter().chain(changes).collect())
    }
}
