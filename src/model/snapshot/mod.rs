//! A server's catalogue at one time, as each client and each scope sees it. It holds no secret and no address.

mod address;
mod reach;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::address::{Address, ORIGIN};
pub use self::reach::Reach;
pub use self::stored::Stored;
use crate::base::json::Canonical;

/// The entries of the section `Server`.
pub const CAPABILITIES: &str = "capabilities";
pub const INSTRUCTIONS: &str = "instructions";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub views: BTreeMap<Viewer, View>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Viewer {
    Client(String),
    Scope(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub reach: Reach,
    /// A section that was not read to its end is absent. One that the server does not offer is empty.
    pub sections: BTreeMap<Section, Entries>,
    /// The tools whose results broke their own `outputSchema` already.
    pub misfits: BTreeSet<String>,
}

/// Definitions by name or URI. Views that see the same one share it.
pub type Entries = BTreeMap<Arc<str>, Canonical>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Server,
    Tools,
    Prompts,
    Templates,
    /// Only those that a `[[resource]]` names. The others are data, which comes and goes.
    Resources,
    Widgets,
}

impl Section {
    pub const ALL: [Self; 6] =
        [Self::Server, Self::Tools, Self::Prompts, Self::Templates, Self::Resources, Self::Widgets];

    /// The word for one entry.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Tools => "tool",
            Self::Prompts => "prompt",
            Self::Templates => "template",
            Self::Resources => "resource",
            Self::Widgets => "widget",
        }
    }
}

/// An entry of the section `Widgets`.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WidgetEntry {
    /// Whether a tool names it. Otherwise it is only listed.
    pub linked: bool,
    /// Absent if it was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// The scripts and style sheets that were served.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub assets: BTreeSet<AssetEntry>,
}

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
pub struct AssetEntry {
    pub url: String,
    pub script: bool,
    pub module: bool,
    pub cors: bool,
}

impl WidgetEntry {
    pub fn read(definition: &Canonical) -> Self {
        serde_json::from_str(definition.text()).unwrap_or_default()
    }
}

impl View {
    pub fn get(&self, section: Section, name: &str) -> Option<&Canonical> {
        self.sections.get(&section)?.get(name)
    }
}

impl Snapshot {
    /// The same catalogue without one more address. A baseline from staging may name production's, in a link.
    pub fn without(&self, address: &Address) -> Self {
        let mut snapshot = self.clone();
        for entries in snapshot.views.values_mut().flat_map(|view| view.sections.values_mut()) {
            if entries.iter().any(|(name, definition)| address.is_in(name) || address.is_in(definition.text())) {
                *entries =
                    entries.iter().map(|(name, one)| (address.hide(name).into(), address.hide_in(one))).collect();
            }
        }
        snapshot
    }

    /// Every definition of each entry, whoever sees it.
    pub fn definitions(&self) -> BTreeMap<(Section, &str), BTreeSet<(&Viewer, &Canonical)>> {
        let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (viewer, view) in &self.views {
            for (section, entries) in &view.sections {
                for (name, definition) in entries {
                    all.entry((*section, &**name)).or_default().insert((viewer, definition));
                }
            }
        }
        all
    }
}

impl fmt::Display for Viewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Client(name) => f.write_str(name),
            Self::Scope(name) => write!(f, "scope {name}"),
        }
    }
}

/// The names of the clients among some viewers, and those of the scopes.
pub fn names<'a>(viewers: impl IntoIterator<Item = &'a Viewer>) -> (Vec<String>, Vec<String>) {
    let mut clients = Vec::new();
    let mut scopes = Vec::new();
    for viewer in viewers {
        match viewer {
            Viewer::Client(name) => clients.push(name.clone()),
            Viewer::Scope(name) => scopes.push(name.clone()),
        }
    }
    (clients, scopes)
}
