//! Where a client keeps its servers, and how it spells one, from `profiles/apps/`.

use std::path::PathBuf;

use serde::Deserialize;

use super::edit::Syntax;
use super::entry::Templates;
use super::machine::{Location, Machine};
use crate::base::source::Source;
use crate::base::{UsageError, text};

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../profiles/apps/", $name, ".toml")))),*] };
}

const BUILT_IN: [(&str, &str); 6] = built_in!("claude-desktop", "codex", "claude-code", "gemini", "cursor", "vscode");

/// A client that a server can be installed into.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    pub syntax: Syntax,
    /// The key of the table of servers.
    pub container: String,
    /// What the user must do for a change to take effect.
    pub restart: String,
    /// Where its file may be. The first that applies is taken.
    files: Vec<Location>,
    programs: Vec<String>,
    #[serde(default)]
    applications: Vec<Location>,
    pub entry: Templates,
}

impl App {
    pub fn all() -> Result<Vec<Self>, UsageError> {
        BUILT_IN.iter().map(|(name, _)| Self::named(name)).collect()
    }

    pub fn named(name: &str) -> Result<Self, UsageError> {
        let names = || BUILT_IN.map(|(name, _)| name);
        let (name, text) = BUILT_IN.into_iter().find(|(known, _)| *known == name).ok_or_else(|| {
            UsageError(format!(
                "there is no client `{name}`{}\nclients: {}; or all",
                text::suggestion(name, names()),
                text::list(names())
            ))
        })?;
        let source = Source::new(name, text);
        Ok(Self { name, ..source.deserialize(source.table()?)? })
    }

    /// The file that holds its servers.
    pub fn file(&self, machine: &Machine) -> Result<PathBuf, UsageError> {
        self.files.iter().find_map(|location| machine.locate(location)).ok_or_else(|| {
            UsageError(format!("cannot tell where {} keeps its settings: set HOME or USERPROFILE", self.title))
        })
    }

    /// The executable or the bundle that shows it to be installed.
    pub fn detect(&self, machine: &Machine) -> Option<PathBuf> {
        let installed =
            self.applications.iter().filter_map(|location| machine.locate(location)).filter(|path| path.exists());
        self.programs.iter().filter_map(|program| machine.program(program)).chain(installed).next()
    }
}
