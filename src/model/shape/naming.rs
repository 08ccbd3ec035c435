//! What a client makes of tools' names before it offers them to its model, as the learner saw it.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Naming {
    /// As in a regular expression's class. All have `A-Za-z0-9`, and the rest is single characters.
    name_characters: String,
    /// For two tools that the server gives one name.
    pub same_name: Twins,
    /// For two that have one name only after renaming.
    pub same_after_renaming: Twins,
}

/// What becomes of two tools with one name.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Twins {
    KeepsFirst,
    KeepsLast,
    KeepsBoth,
    DropsBoth,
    /// It makes their names differ.
    Renames,
}

impl Twins {
    /// Whether the twin at `index` is lost, among those from `first` to `last`.
    pub fn loses(self, index: usize, (first, last): (usize, usize)) -> bool {
        match self {
            Self::KeepsFirst => index != first,
            Self::KeepsLast => index != last,
            Self::DropsBoth => first != last,
            Self::KeepsBoth | Self::Renames => false,
        }
    }

    pub fn costs_a_tool(self) -> bool {
        !matches!(self, Self::KeepsBoth | Self::Renames)
    }
}

impl Naming {
    /// With `_` for each character that the client does not allow.
    pub fn renamed(&self, name: &str) -> String {
        let punctuation = self.name_characters.trim_start_matches("A-Za-z0-9");
        name.replace(|c: char| !c.is_ascii_alphanumeric() && !punctuation.contains(c), "_")
    }
}
