//! A baseline on disk: JSON with one check to a line, so that a change reads well in a diff.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Baseline, Coverage, Identity, Known, Run};
use crate::base::json::{self, Canonical};
use crate::base::source::Source;
use crate::base::text::{count, printable};
use crate::base::{UsageError, disk};
use crate::model::snapshot::{self, Snapshot};
use crate::report;

/// Format 1 is the same without the catalogue.
const FORMAT: u64 = 2;
const KIND: &str = "baseline";
/// A catalogue of the largest size that a run reads takes about three times as much once it is indented.
const MAX_MIB: u64 = 256;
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

impl FileKind {
    fn of(text: &str) -> Result<Self, String> {
        // The members stay text, since a catalogue is large, and may be deeper than a parser likes.
        let members: BTreeMap<String, &RawValue> = match serde_json::from_str(text) {
            Ok(members) => members,
            Err(error) if error.is_data() => return Err(NEITHER.to_owned()),
            Err(error) => return Err(format!("it is not JSON: {error}")),
        };
        let member = |name: &str| members.get(name).map_or("", |value| value.get());
        let is_a_baseline = member("kind").trim_matches('"') == KIND;
        let malformed = if is_a_baseline { "its `format` is not a number" } else { NEITHER };
        let format: u64 = member("format").parse().map_err(|_| malformed)?;
        if format > if is_a_baseline { FORMAT } else { report::FORMAT.into() } {
            Err("its format needs a newer mcp-smoke".to_owned())
        } else if is_a_baseline && format > 1 && !members.contains_key("catalogue") {
            Err("its catalogue is missing".to_owned())
        } else if is_a_baseline {
            Ok(Self::Baseline)
        } else if member("checks").starts_with('[') {
            Ok(Self::Report)
        } else {
            Err(NEITHER.to_owned())
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| printable(&error.to_string()))
}

fn catalogue_in(text: &str) -> Result<Option<Snapshot>, String> {
    #[derive(Deserialize)]
    struct Document {
        catalogue: Option<snapshot::Stored<Canonical>>,
    }
    parse::<Document>(text)?.catalogue.map(snapshot::Stored::into_snapshot).transpose().map_err(|why| printable(&why))
}

/// The catalogue of a baseline or a report, even of a run that was no basis for a gate.
pub fn read_catalogue(path: &Path) -> Result<Snapshot, UsageError> {
    let source = Source::read_up_to(path, MAX_MIB)?;
    let why = match FileKind::of(&source.text).and_then(|_| catalogue_in(&source.text)) {
        Ok(Some(snapshot)) if !snapshot.views.is_empty() => return Ok(snapshot),
        Ok(Some(_)) => "no client of its run got the tools".to_owned(),
        Ok(None) => "it has no catalogue; write it again with `mcp-smoke run URL --write-baseline FILE`".to_owned(),
        Err(why) => why,
    };
    Err(UsageError(format!("{} cannot be compared: {why}", source.name)))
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
        let kind = FileKind::of(text)?;
        let baseline = match kind {
            FileKind::Baseline => Self::from_stored(parse(text)?)?,
            FileKind::Report => parse::<Run>(text)?.baseline()?,
        };
        Ok((Self { catalogue: catalogue_in(text)?, ..baseline }, kind))
    }

    fn from_stored(stored: Stored) -> Result<Self, String> {
        let baseline = Self {
            coverage: stored.coverage,
            passing: stored.passing.into_iter().collect(),
            failing: stored.failing.into_iter().map(|failure| (failure.identity, failure.known)).collect(),
            catalogue: None,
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
        let mut members = vec![
            format!("\"format\": {}", if self.catalogue.is_some() { FORMAT } else { 1 }),
            format!("\"kind\": \"{KIND}\""),
            format!("\"coverage\": {}", block('{', &coverage, '}')),
            format!("\"failing\": {}", block('[', &failing, ']')),
            format!("\"passing\": {}", block('[', &passing, ']')),
        ];
        if let Some(catalogue) = &self.catalogue {
            // Indented, so that a changed keyword is a changed line.
            let text = serde_json::to_string_pretty(&snapshot::Stored::new(catalogue, Canonical::parse));
            members.push(format!("\"catalogue\": {}", json::inert(&text.unwrap_or_default()).replace('\n', "\n  ")));
        }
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
        if text.len() as u64 > MAX_MIB << 20 {
            return Err(UsageError(format!("{name} was not written: it would pass the limit of {MAX_MIB} MiB")));
        }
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
