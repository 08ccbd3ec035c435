//! The tables that `scripts/learn.sh` makes: what a real client does about each deviation. One is parsed only when a
//! client of the run first needs it.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::Deserialize;

use super::form::ABSENT;
use super::naming::Naming;
use super::{Comparison, Deviation, Message, message};
use crate::model::mcp::TOOL_CALL;
use crate::model::profile::behaviour::Reaction;

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(Table {
            name: $name,
            text: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".json")),
            parsed: OnceLock::new(),
        }),*]
    };
}

pub static TABLES: [Table; 7] =
    built_in!("gemini", "claude-code", "codex", "inspector", "typescript-1", "typescript-2", "python");

pub fn named(name: &str) -> Option<&'static Table> {
    TABLES.iter().find(|table| table.name == name)
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    /// As `build.rs` has turned it into JSON.
    text: &'static str,
    parsed: OnceLock<File>,
}

#[derive(Debug, Default, Deserialize)]
pub struct File {
    #[cfg(test)]
    pub version: String,
    /// Only a client with a model has this.
    pub model: Option<Naming>,
    /// By the message's name, followed by `@modern` for 2026-07-28, or by `@openid`; then by the field's key.
    #[serde(borrow)]
    pub messages: HashMap<&'static str, HashMap<&'static str, Row>>,
}

/// For one field, the forms that draw each reaction as the learner saw it, separated by spaces. They are borrowed from
/// the table's text, so none may hold a quote or a backslash.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Row {
    stops: &'static str,
    loses_tools: &'static str,
    fails_call: &'static str,
    drops_item: &'static str,
    falls_back: &'static str,
}

impl Row {
    /// Each form, with what it does to the client in this message.
    fn reactions(&self, message: &str) -> impl Iterator<Item = (&'static str, Reaction)> {
        // The stage of a stop tells which of the first three it is.
        let columns = [
            (self.stops, Reaction::Stops),
            (self.loses_tools, Reaction::Stops),
            (self.fails_call, if message == TOOL_CALL { Reaction::Stops } else { Reaction::CannotCall }),
            (self.drops_item, Reaction::DropsTool),
            (self.falls_back, Reaction::FallsBack),
        ];
        columns.into_iter().flat_map(|(forms, reaction)| forms.split_whitespace().map(move |form| (form, reaction)))
    }
}

impl Table {
    /// A test shows that each file parses.
    pub fn file(&self) -> &File {
        self.parsed.get_or_init(|| serde_json::from_str(self.text).unwrap_or_default())
    }

    /// The deviations that the client does not simply accept. All are taken to break their shape but an absence,
    /// since a form alone does not tell.
    pub fn objections(&'static self) -> Vec<Deviation> {
        let mut objections = Vec::new();
        for (name, rows) in &self.file().messages {
            let (name, variant) = name.split_once('@').unwrap_or((name, ""));
            let comparison = Comparison { is_modern: variant == "modern", is_openid: variant == "openid", apart: None };
            for field in message(name).map(Message::all_fields).unwrap_or_default() {
                let Some(row) = rows.get(field.key.as_str()) else { continue };
                for (form, _) in row.reactions(name) {
                    objections.push(comparison.deviation(field, form, form != ABSENT || comparison.requires(field)));
                }
            }
        }
        objections
    }

    /// `None` if the client does not read this message in this era.
    pub fn reaction(&self, deviation: Deviation) -> Option<Reaction> {
        let Deviation { field, form, .. } = deviation;
        let suffix = match (deviation.is_modern, deviation.is_openid) {
            (true, _) => "@modern",
            (_, true) => "@openid",
            _ => "",
        };
        let rows = self.file().messages.get([&field.message, suffix].concat().as_str())?;
        let Some(row) = rows.get(field.key.as_str()) else { return Some(Reaction::Accepts) };
        for (known, reaction) in row.reactions(&field.message) {
            if known == form {
                return Some(reaction);
            }
        }
        Some(Reaction::Accepts)
    }
}
