//! What a deploy changed in a server's catalogue, and how much that matters to those who are connected.

use std::collections::BTreeMap;

use serde::Serialize;

use super::stage::Stage;
use crate::base::json::Canonical;

/// From the gravest to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// A connected client can fail or be surprised.
    Breaking,
    /// Words for the model or the user changed, or the comparison cannot decide.
    Review,
    Safe,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    pub class: Class,
    /// The tool, prompt, template, resource or widget, by its old name; or `server`.
    pub subject: String,
    /// The place within the subject, such as `input.filter.year`. Empty for the whole.
    pub path: String,
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
    /// How a text changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<Words>,
}

impl Change {
    /// One without a subject yet.
    pub fn new(class: Class, code: impl Into<String>, path: &str, message: impl Into<String>) -> Self {
        Self {
            class,
            subject: String::new(),
            path: path.to_owned(),
            code: code.into(),
            message: message.into(),
            example: None,
            words: Vec::new(),
        }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: subject.to_owned(), ..self }
    }

    /// The stage at which a client meets it.
    pub fn stage(&self) -> Stage {
        match self.code.split('.').next().unwrap_or_default() {
            "capability" | "instructions" => Stage::Initialize,
            "prompt" | "argument" => Stage::Prompts,
            "template" | "resource" => Stage::Resources,
            "widget" | "asset" => Stage::Apps,
            _ => Stage::Tools,
        }
    }
}

/// A value that one schema accepts and the other refuses, as the validator has confirmed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Example {
    pub value: Canonical,
    pub accepted_by: Age,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Age {
    Old,
    New,
}

/// A stretch of a diff of words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Words {
    Same(String),
    Removed(String),
    Added(String),
}

/// What a client that kept the old catalogue would still do, tried against the live server.
pub type Rechecks = BTreeMap<Recheck, Held>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recheck {
    /// Reading an old widget, by its URI.
    Widget(String),
    /// Loading one of its scripts or style sheets, by its URL.
    Asset(String),
    /// Holding a result to the old `outputSchema`, by the tool's name.
    Result(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Held {
    Holds,
    Broken(String),
    Unknown(String),
}
