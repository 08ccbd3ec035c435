//! Adds, replaces and removes one entry in a client's file by splicing its text, so that no other byte changes.
//!
//! The crates that edit these formats reflow lines or drop CRLF and the BOM, so they serve only to find the places.

mod diff;
mod json;
mod outline;
#[cfg(test)]
mod tests;
mod toml;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::json::commented::Dialect;

const BOM: &str = "\u{feff}";
const CANNOT_SPLICE: &str =
    "it is laid out so that the entry cannot be changed without touching the rest; edit it by hand";
/// TOML is parsed whole, into a tree of many times its size.
const MAX_TOML_MIB: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    Json(Dialect),
    Toml,
}

/// What had to be put around the first entry, and goes again with the last. The ledger stores it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Scaffold {
    /// The outermost object, in a file that had none.
    pub root: bool,
    /// The table of servers.
    pub container: bool,
    /// The line break before the closing brace of an object that was empty.
    pub padding: String,
}

/// A range of the text, and what takes its place.
pub type Splice = (Range<usize>, String);
/// An offset, and what is wrong there.
type Problem = (usize, String);

/// A client's file, parsed. `container` is the key of its table of servers.
pub struct Document<'a> {
    syntax: Syntax,
    container: &'a str,
    /// The byte order mark, if the file has one. No parser sees it, and it is written back.
    bom: &'a str,
    text: &'a str,
    value: Value,
}

/// A file's whole new text, and how it differs from the old.
pub struct Edit {
    pub text: String,
    pub diff: String,
    /// `None` if the entry went among others.
    pub scaffold: Option<Scaffold>,
}

impl<'a> Document<'a> {
    /// An error in the text begins with the line.
    pub fn parse(whole: &'a str, syntax: Syntax, container: &'a str) -> Result<Self, String> {
        let (bom, text) = whole.split_at(if whole.starts_with(BOM) { BOM.len() } else { 0 });
        let value = match syntax {
            Syntax::Json(dialect) => json::read(text, dialect, container),
            Syntax::Toml if text.len() > MAX_TOML_MIB << 20 => {
                return Err(format!("it is larger than the limit of {MAX_TOML_MIB} MiB"));
            }
            Syntax::Toml => toml::read(text, container),
        };
        let value = value.map_err(|(at, problem)| {
            format!("line {}: {problem}", text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1)
        })?;
        Ok(Self { syntax, container, bom, text, value })
    }

    pub fn servers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.value[self.container].as_object().into_iter().flatten()
    }

    pub fn server(&self, name: &str) -> Option<&Value> {
        self.value[self.container].get(name)
    }

    /// The names of the other settings.
    pub fn settings(&self) -> impl Iterator<Item = &String> {
        self.value.as_object().into_iter().flat_map(Map::keys).filter(|key| *key != self.container)
    }

    /// Adds an entry, or replaces the one of that name.
    pub fn put(&self, name: &str, entry: &Value) -> Result<Edit, String> {
        let spliced = match self.syntax {
            Syntax::Json(dialect) => json::put(self.text, dialect, self.container, name, entry),
            Syntax::Toml => toml::put(self.text, self.container, name, entry).map(|splices| (splices, None)),
        };
        let (splices, scaffold) = spliced.ok_or(CANNOT_SPLICE)?;
        let edit = self.checked(splices, name, Some(entry)).ok_or(CANNOT_SPLICE)?;
        Ok(Edit { scaffold, ..edit })
    }

    pub fn remove(&self, name: &str, scaffold: &Scaffold) -> Result<Edit, String> {
        let splices = match self.syntax {
            Syntax::Json(dialect) => json::remove(self.text, dialect, self.container, name, scaffold),
            Syntax::Toml => toml::remove(self.text, self.container, name),
        };
        splices.and_then(|splices| self.checked(splices, name, None)).ok_or_else(|| CANNOT_SPLICE.to_owned())
    }

    /// Applies splices, and reads the result back: it must have `entry` under the name, and mean the same otherwise.
    fn checked(&self, mut splices: Vec<Splice>, name: &str, entry: Option<&Value>) -> Option<Edit> {
        splices.sort_by_key(|(range, _)| range.start);
        let text = self.spliced(&splices)?;
        let after = Document::parse(&text, self.syntax, self.container).ok()?;
        if after.server(name) != entry || after.all_but(name) != self.all_but(name) {
            return None;
        }
        Some(Edit { text, diff: diff::unified(self.text, &splices)?, scaffold: None })
    }

    /// Every setting, and every server but `name`, in a form that can be compared.
    fn all_but(&self, name: &str) -> BTreeSet<String> {
        let servers = self.servers().filter(|(other, _)| *other != name);
        let settings = self.settings().map(|key| (key, &self.value[key]));
        servers.chain(settings).map(|(key, value)| format!("{key} {value}")).collect()
    }

    fn spliced(&self, splices: &[Splice]) -> Option<String> {
        let added: usize = splices.iter().map(|(_, new)| new.len()).sum();
        let mut result = String::with_capacity(self.bom.len() + self.text.len() + added);
        result += self.bom;
        let mut copied = 0;
        for (range, new) in splices {
            result += self.text.get(copied..range.start)?;
            result += new;
            copied = range.end;
        }
        result += self.text.get(copied..)?;
        Some(result)
    }
}

/// The line break that the text uses, going by its first.
fn newline(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn insert(at: usize, text: impl Into<String>) -> Splice {
    (at..at, text.into())
}

fn delete(range: Range<usize>) -> Splice {
    (range, String::new())
}
