//! A client's behaviour as data, each fact with its evidence.

pub mod behaviour;
mod file;
mod key;
mod reaction;
mod show;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use self::behaviour::Behaviour;
pub use self::file::{BASE, Library};
pub use self::key::Key;
pub use self::show::{details, overview};

/// The profiles of a run against a URL when none is named.
pub const DEFAULTS: [&str; 4] = ["claude", "chatgpt", "mcpjam", "gemini"];
/// The client name of what is done once for the server.
pub const ANY: &str = "any";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Specified,
    Measured,
    Documented,
    Source,
    Observed,
    /// A user's own file says so.
    Stated,
    /// Second-hand, disputed, or seen in a related product.
    Weak,
    Assumed,
}

impl Grade {
    /// Whether the evidence is enough to fail a run on.
    pub fn is_firm(self) -> bool {
        !matches!(self, Self::Weak | Self::Assumed)
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub grade: Grade,
    pub date: String,
    pub source: String,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub value: Arc<Value>,
    pub evidence: Arc<Evidence>,
}

/// By `section.key`. Most of a profile's facts are inherited, so their keys and values are shared.
pub type Facts = BTreeMap<Arc<str>, Fact>;

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub title: String,
    /// The client version that the facts describe.
    pub version: String,
    pub behaviour: Behaviour,
    pub facts: Facts,
}

impl Profile {
    /// Whether the server is held to every MUST. A client that is only assumed to follow the specification does not ask
    /// for that.
    pub fn checks_musts(&self) -> bool {
        self.behaviour.mcp.checks_musts && self.grade(Key::McpChecksMusts).is_firm()
    }

    /// Whether a URL is one of the vendor's callbacks or metadata documents, up to any placeholder. Those that the
    /// `target` itself lies under do not count.
    pub fn is_a_vendor_url(&self, url: &Url, target: &Url) -> bool {
        let rules = &self.behaviour.registration;
        let own = [&rules.redirect_uri, &rules.redirect_uri_without_iss, &rules.document, &rules.document_without_iss];
        for written in own.into_iter().chain(&rules.other_redirect_uris).filter(|one| one.starts_with("https://")) {
            let prefix = written.split('{').next().unwrap_or(written);
            if url.as_str().starts_with(prefix) && !target.as_str().starts_with(prefix) {
                return true;
            }
        }
        false
    }

    /// How well a fact is known.
    pub fn grade(&self, key: Key) -> Grade {
        self.grade_by_name(key.name())
    }

    fn grade_by_name(&self, key: &str) -> Grade {
        self.facts.get(key).map_or(Grade::Assumed, |fact| fact.evidence.grade)
    }

    pub fn fact(&self, key: Key) -> &Value {
        self.facts.get(key.name()).map_or(&Value::Null, |fact| &fact.value)
    }

    /// The same client with some facts changed.
    pub fn with(&self, changes: impl IntoIterator<Item = (Key, Value)>) -> Result<Self, serde_json::Error> {
        let mut facts = self.facts.clone();
        for (key, value) in changes {
            if let Some(fact) = facts.get_mut(key.name()) {
                fact.value = Arc::new(value);
            }
        }
        Ok(Self {
            behaviour: behaviour_of(&facts)?,
            facts,
            name: self.name.clone(),
            title: self.title.clone(),
            version: self.version.clone(),
        })
    }
}

fn behaviour_of(facts: &Facts) -> Result<Behaviour, serde_json::Error> {
    let mut sections: BTreeMap<&str, BTreeMap<&str, &Value>> = BTreeMap::new();
    for (key, fact) in facts {
        let (section, name) = key.split_once('.').unwrap_or_default();
        sections.entry(section).or_default().insert(name, &fact.value);
    }
    Behaviour::deserialize(sections.into_deserializer())
}
