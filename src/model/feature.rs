//! Resources and prompts, which are listed and fetched in much the same way.

use serde_json::{Value, json};

use super::mcp::{Declared, Extra};
use super::profile::{Key, Profile};
use super::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Resources,
    Prompts,
}

impl Feature {
    pub fn stage(self) -> Stage {
        match self {
            Self::Resources => Stage::Resources,
            Self::Prompts => Stage::Prompts,
        }
    }

    /// The word for one item. The stage's name is that for several, and their key in a list.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Resources => "resource",
            Self::Prompts => "prompt",
        }
    }

    pub fn list(self) -> Extra {
        match self {
            Self::Resources => Extra::Resources,
            Self::Prompts => Extra::Prompts,
        }
    }

    /// The method that fetches one item.
    pub fn method(self) -> &'static str {
        match self {
            Self::Resources => "resources/read",
            Self::Prompts => "prompts/get",
        }
    }

    /// The field by which an item is known, in a list and in that method's params.
    pub fn id_field(self) -> &'static str {
        match self {
            Self::Resources => "uri",
            Self::Prompts => "name",
        }
    }

    pub fn params(self, id: &str) -> Value {
        json!({self.id_field(): id})
    }

    pub fn is_declared(self, declared: &Declared) -> bool {
        match self {
            Self::Resources => declared.resources,
            Self::Prompts => declared.prompts,
        }
    }

    /// Whether the client uses it, or is assumed to.
    pub fn is_used_by(self, profile: &Profile) -> bool {
        match self {
            Self::Resources => profile.behaviour.features.resources,
            Self::Prompts => profile.behaviour.features.prompts,
        }
    }

    pub fn is_surely_used_by(self, profile: &Profile) -> bool {
        let key = match self {
            Self::Resources => Key::FeaturesResources,
            Self::Prompts => Key::FeaturesPrompts,
        };
        self.is_used_by(profile) && profile.grade(key).is_firm()
    }
}
