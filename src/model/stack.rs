//! The stacks that servers are built on: how each is known, and which of its settings mends which finding.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

macro_rules! built_in {
    ($($name:literal),*) => { [$(include_str!(concat!("../../profiles/stacks/", $name, ".toml"))),*] };
}

const BUILT_IN: [&str; 6] = built_in!("better-auth", "cloudflare", "django", "fastmcp", "keycloak", "python-sdk");

/// A test sees to it that each is read.
pub static STACKS: LazyLock<Vec<Stack>> =
    LazyLock::new(|| BUILT_IN.iter().filter_map(|text| toml::from_str(text).ok()).collect());

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    pub title: String,
    /// Any one of them identifies it.
    #[serde(rename = "mark")]
    pub marks: Vec<Mark>,
    #[serde(rename = "remedy")]
    pub remedies: Vec<Remedy>,
}

/// All that is stated must hold. In a pattern, `*` stands for any text.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    /// Patterns for fields of the authorization server's metadata.
    pub metadata: BTreeMap<String, String>,
    /// Two fields of it that have one value.
    pub same: Option<[String; 2]>,
    /// A pattern that is found in the challenge or the body of some refusal.
    pub answer: Option<String>,
}

/// It fits a finding of which all that is stated holds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    pub check: String,
    pub party: Option<String>,
    /// These two are of the finding's own evidence.
    pub status: Option<u16>,
    pub answer: Option<String>,
    /// A field that the metadata lacks.
    pub unlisted: Option<String>,
    pub fix: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stack_is_read_and_has_no_mark_that_fits_all() {
        for text in BUILT_IN {
            let stack: Stack = toml::from_str(text).unwrap();
            assert!(stack.marks.iter().all(|mark| !mark.metadata.is_empty() || mark.answer.is_some()));
        }
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles/stacks")).unwrap();
        assert_eq!(files.count(), STACKS.len());
    }
}
