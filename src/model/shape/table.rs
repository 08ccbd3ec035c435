//! The tables that `scripts/learn.sh` makes: what a real client does about each deviation. One is parsed only when a
//! client of the run first needs it.

use std::collections::{BTreeMap, HashMap};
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

/// For each key, the forms that draw each reaction, separated by spaces.
pub type Rows = HashMap<String, BTreeMap<Learnt, String>>;

#[derive(Debug, Default, Deserialize)]
pub struct File {
    #[cfg(test)]
    pub version: String,
    /// Only a client with a model has this.
    pub model: Option<Naming>,
    /// By the message's name, followed by `@modern` for 2026-07-28, or by `@openid`.
    pub messages: HashMap<String, Rows>,
}

/// A reaction as the learner saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Learnt {
    Stops,
    LosesTools,
    FailsCall,
    DropsItem,
    FallsBack,
}

impl Learnt {
    fn reaction_in(self, message: &str) -> Reaction {
        match self {
            Self::FailsCall if message != TOOL_CALL => Reaction::CannotCall,
            // The stage of the stop tells which of these it is.
            Self::Stops | Self::LosesTools | Self::FailsCall => Reaction::Stops,
            Self::DropsItem => Reaction::DropsTool,
            Self::FallsBack => Reaction::FallsBack,
        }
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
                let forms = rows.get(&field.key).into_iter().flat_map(BTreeMap::values);
                for form in forms.flat_map(|forms| forms.split(' ')) {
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
        let rows = self.file().messages.get(&[&field.message, suffix].concat())?;
        for (learnt, forms) in rows.get(&field.key).into_iter().flatten() {
            if forms.split(' ').any(|known| known == form) {
                return Some(learnt.reaction_in(&field.message));
            }
        }
        Some(Reaction::Accepts)
    }
}
