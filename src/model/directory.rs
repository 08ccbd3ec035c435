//! The vendors' directories, and those of their listing rules that can be seen from outside.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::{UsageError, text};

const BUILT_IN: [&str; 2] =
    [include_str!("../../profiles/directories/claude.toml"), include_str!("../../profiles/directories/chatgpt.toml")];

/// A test sees to it that each is read.
static DIRECTORIES: LazyLock<Vec<Directory>> =
    LazyLock::new(|| BUILT_IN.iter().filter_map(|text| toml::from_str(text).ok()).collect());

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directory {
    /// That of its client's profile too.
    pub name: String,
    pub title: String,
    pub for_a_person: Vec<String>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The name of one of those in `check::directory`.
    pub test: String,
    /// Whether all that the test finds is against the vendor's words. Otherwise it is a heuristic.
    pub stated: bool,
    pub source: String,
    pub date: String,
    pub fix: String,
}

/// Those that `--directory` names.
pub fn select(names: &[String]) -> Result<Vec<&'static Directory>, UsageError> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let known = || DIRECTORIES.iter().map(|directory| directory.name.as_str());
    if let Some(name) = names.iter().find(|name| known().all(|known| known != name.trim())) {
        return Err(UsageError(format!(
            "--directory: there is no directory `{name}`; there are {}",
            text::list(known())
        )));
    }
    Ok(DIRECTORIES.iter().filter(|directory| names.iter().any(|name| name.trim() == directory.name)).collect())
}
