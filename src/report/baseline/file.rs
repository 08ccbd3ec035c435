//! A baseline on disk: JSON with one check to a line, so that a change reads well in a diff.

use std::fs;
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
const NEITHER: &str = "it is neither a baseline nor the JSON report of one server (--report FILE)";

/// What a baseline was read from.
pub(super) enum FileKind {
    Baseline,
    Report,
}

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

    pub(super) fn parse(source: &Source) -> Result<(Self, FileKind), UsageError> {
        Self::from_json(&source.text)
            .map_err(|why| UsageError(format!("{} cannot serve as a baseline: {why}", source.name)))
    }

    fn from_json(text: &str) -> Result<(Self, FileKind), String> {
        let document: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        let format = document["format"].as_u64().ok_or(NEITHER)?;
        if format > FORMAT {
            return Err("its format needs a newer mcp-smoke".to_owned());
        }
        if document["kind"] == KIND {
            let stored = Stored::deserialize(&document).map_err(|error| error.to_string())?;
            Ok((Self::from_stored(stored)?, FileKind::Baseline))
        } else if document["checks"].is_array() {
            let run = Run::deserialize(&document).map_err(|error| error.to_string())?;
            Ok((run.baseline()?, FileKind::Report))
        } else {
            Err(NEITHER.to_owned())
        }
    }

    fn from_stored(stored: Stored) -> Result<Self, String> {
        let baseline = Self {
            coverage: stored.coverage,
            passing: stored.passing.into_iter().collect(),
            failing: stored.failing.into_iter().map(|failure| (failure.identity, failure.known)).collect(),
        };
        if let Some(check) = baseline.passing.iter().find(|check| baseline.failing.contains_key(check)) {
            return Err(format!("{check} is both passing and failing"));
        }
        if baseline.passing.is_empty() {
            return Err("it has no passing check".to_owned());
        }
        Ok(baseline)
    }

    /// The content of its file.
    pub fn to_text(&self) -> String {
        let mut coverage = Vec::new();
        for (kind, items) in &self.coverage {
            let items: Vec<String> = items.iter().map(|item| format!("\n      {}", json!(item))).collect();
            coverage.push(format!("{}: [{}\n    ]", json!(kind), items.join(",")));
        }
        let mut failing = Vec::new();
        for (identity, known) in &self.failing {
            failing.push(json!(Failure { identity: identity.clone(), known: known.clone() }).to_string());
        }
        let passing: Vec<String> = self.passing.iter().map(|check| json!(check).to_string()).collect();
        let members = [
            format!("\"format\": {FORMAT}"),
            format!("\"kind\": \"{KIND}\""),
            format!("\"coverage\": {}", block('{', &coverage, '}')),
            format!("\"failing\": {}", block('[', &failing, ']')),
            format!("\"passing\": {}", block('[', &passing, ']')),
        ];
        format!("{{\n  {}\n}}\n", members.join(",\n  "))
    }
}

/// An array or an object with one item to a line.
fn block(open: char, items: &[String], close: char) -> String {
    if items.is_empty() {
        return format!("{open}{close}");
    }
    format!("{open}\n    {}\n  {close}", items.join(",\n    "))
}

/// Where a baseline will be written, and the one that is there now.
pub struct Destination {
    path: PathBuf,
    earlier: Option<Baseline>,
}

impl Destination {
    /// Refuses a file that holds anything but a baseline.
    pub fn new(path: &Path) -> Result<Self, UsageError> {
        Ok(Self { path: path.to_owned(), earlier: earlier_baseline(path)? })
    }

    /// Whether this very baseline is there already.
    pub fn holds(&self, baseline: &Baseline) -> bool {
        self.earlier.as_ref() == Some(baseline)
    }

    /// Returns what to tell the user.
    pub fn write(&self, baseline: &Baseline) -> Result<Vec<String>, UsageError> {
        let name = self.path.display();
        if self.holds(baseline) {
            return Ok(vec![format!("the baseline {name} is unchanged")]);
        }
        // A device or a pipe must not be replaced by a file.
        let is_special = self.path.exists() && !self.path.is_file();
        let text = baseline.to_text();
        let written = if is_special { fs::write(&self.path, text) } else { disk::replace(&self.path, text.as_bytes()) };
        written.map_err(|error| disk::unwritable(&self.path, &error))?;

        let verb = if self.earlier.is_some() { "overwrote" } else { "wrote" };
        let passing = count(baseline.passing.len(), "passing check");
        let failing = count(baseline.failing.len(), "known failure");
        let mut lines = vec![format!("{verb} the baseline {name}, with {passing} and {failing}")];
        if let Some(earlier) = &self.earlier {
            lines.extend(baseline.changes_from(earlier).iter().map(|change| format!("  {change}")));
        }
        Ok(lines)
    }
}

/// `None` if there is nothing at the path that could be lost.
fn earlier_baseline(path: &Path) -> Result<Option<Baseline>, UsageError> {
    if !path.is_file() {
        return Ok(None);
    }
    let source = Source::read_up_to(path, MAX_MIB)?;
    if source.text.trim().is_empty() {
        return Ok(None);
    }
    let why = match Baseline::parse(&source) {
        Ok((baseline, FileKind::Baseline)) => return Ok(Some(baseline)),
        Ok((_, FileKind::Report)) => format!("{} is a full report", path.display()),
        Err(error) => error.0,
    };
    Err(UsageError(format!("{why}\nit will not be overwritten; delete it, or name another file")))
}
