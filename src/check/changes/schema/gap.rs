//! A place where one schema accepts something that another may refuse.

use std::fmt;

use serde_json::Value;

use super::kind::Kind;
use crate::base::text::clip;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Member(String),
    /// Any member that is not declared.
    Other,
    /// `None`: any item that has no schema of its own.
    Item(Option<usize>),
}

/// From the root of a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn then(&self, step: Step) -> Self {
        Self([self.0.clone(), vec![step]].concat())
    }

    pub fn member(&self, name: &str) -> Self {
        self.then(Step::Member(name.to_owned()))
    }

    /// Another member of the same object.
    pub fn beside(&self, name: &str) -> Self {
        let parent = self.0.split_last().map_or(&[][..], |(_, parent)| parent);
        Self(parent.to_vec()).member(name)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }
}

/// ".tickets[].id"
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.0 {
            match step {
                Step::Member(name) => write!(f, ".{}", clip(name, 100))?,
                Step::Other => write!(f, ".*")?,
                Step::Item(Some(index)) => write!(f, "[{index}]")?,
                Step::Item(None) => write!(f, "[]")?,
            }
        }
        Ok(())
    }
}

/// What only the first schema accepts there.
#[derive(Clone, Debug, PartialEq)]
pub enum Excess {
    /// Values of these kinds. The other schema takes only the kinds of `instead`.
    Kinds { kinds: Vec<Kind>, instead: Vec<Kind> },
    /// These values, as JSON.
    Values(Vec<String>),
    /// Values beside those that the other schema lists.
    Unlisted,
    /// In words, such as "a number above 5".
    OutOfBounds(String),
    /// What is not among these, in words such as "multiples of 5".
    Irregular(String),
    /// That the member is left out.
    Absence,
    /// Members that are not declared.
    OtherMembers,
    /// One of the shapes that it offers a choice between.
    Form,
    /// Perhaps something that the other schema's rule with this keyword refuses.
    Opaque(&'static str),
    /// Any value for a member that only the other schema declares. No caller sends one, so it is harmless.
    Undeclared,
}

#[derive(Clone, Debug)]
pub struct Gap {
    pub path: Path,
    pub excess: Excess,
    /// Values that may show it. They grow from the place to the root, as the comparison returns.
    pub candidates: Vec<Value>,
    /// Whether the keywords alone show that there is such a value.
    pub is_certain: bool,
}

impl Gap {
    const MAX_CANDIDATES: usize = 12;

    pub fn certain(path: &Path, excess: Excess, mut candidates: Vec<Value>) -> Self {
        candidates.truncate(Self::MAX_CANDIDATES);
        Self { path: path.clone(), excess, candidates, is_certain: true }
    }

    pub fn possible(path: &Path, excess: Excess, candidates: Vec<Value>) -> Self {
        Self { is_certain: false, ..Self::certain(path, excess, candidates) }
    }

    pub fn is_harmless(&self) -> bool {
        self.excess == Excess::Undeclared
    }

    /// Takes in another gap if that tells of the same thing, and otherwise gives it back.
    pub fn absorb(&mut self, other: Self) -> Option<Self> {
        if self.path != other.path {
            return Some(other);
        }
        match (&mut self.excess, &other.excess) {
            (Excess::Kinds { kinds, .. }, Excess::Kinds { kinds: more, .. }) => kinds.extend(more),
            (Excess::Values(values), Excess::Values(more)) => values.extend_from_slice(more),
            (own, theirs) if own == theirs => {}
            _ => return Some(other),
        }
        self.is_certain |= other.is_certain;
        self.candidates.extend(other.candidates);
        self.candidates.truncate(Self::MAX_CANDIDATES);
        None
    }
}
