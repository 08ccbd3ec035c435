//! A snapshot in a file. Each definition stands once, in the part for just those who see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::{Reach, Section, Snapshot, View, Viewer, names};
use crate::base::json::Canonical;

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Catalogue"))]
pub struct Stored<Definition> {
    views: Vec<StoredView>,
    parts: Vec<Part<Definition>>,
}

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredView {
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    /// The scope whose credential it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_scopes: Option<BTreeSet<String>>,
    /// The sections that it did not read to their end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unread: Vec<Section>,
    /// The tools whose results broke their own `outputSchema`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    misfits: BTreeSet<String>,
}

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Part"))]
struct Part<Definition> {
    clients: Vec<String>,
    scopes: Vec<String>,
    see: BTreeMap<Section, BTreeMap<Arc<str>, Definition>>,
}

impl<Definition> Stored<Definition> {
    /// `written` gives the form in which a definition is serialized.
    pub fn new(snapshot: &Snapshot, written: fn(&Canonical) -> Definition) -> Self {
        let mut parts: BTreeMap<Vec<&Viewer>, Part<Definition>> = BTreeMap::new();
        for ((section, name), seen) in snapshot.definitions() {
            let mut viewers_of: BTreeMap<&Canonical, Vec<&Viewer>> = BTreeMap::new();
            for (viewer, definition) in seen {
                viewers_of.entry(definition).or_default().push(viewer);
            }
            for (definition, viewers) in viewers_of {
                let part = parts.entry(viewers).or_insert_with_key(|viewers| {
                    let (clients, scopes) = names(viewers.iter().copied());
                    Part { clients, scopes, see: BTreeMap::new() }
                });
                part.see.entry(section).or_default().insert(name.into(), written(definition));
            }
        }
        let views = snapshot.views.iter().map(|(viewer, view)| StoredView::new(viewer, view)).collect();
        Self { views, parts: parts.into_values().collect() }
    }
}

impl StoredView {
    fn new(viewer: &Viewer, view: &View) -> Self {
        let (mut clients, mut scopes) = names([viewer]);
        Self {
            client: clients.pop(),
            scope: scopes.pop(),
            credential: view.reach.credential.clone(),
            oauth_scopes: view.reach.oauth_scopes.clone(),
            unread: Section::ALL.into_iter().filter(|section| !view.sections.contains_key(section)).collect(),
            misfits: view.misfits.clone(),
        }
    }
}

impl Stored<Canonical> {
    /// The error says how the file contradicts itself, as it may after a merge.
    pub fn into_snapshot(self) -> Result<Snapshot, String> {
        let mut snapshot = Snapshot::default();
        for stored in self.views {
            let viewer = match (stored.client, stored.scope) {
                (Some(name), None) => Viewer::Client(name),
                (None, Some(name)) => Viewer::Scope(name),
                _ => return Err("each view of its catalogue must name one client or one scope".to_owned()),
            };
            let read = Section::ALL.into_iter().filter(|section| !stored.unread.contains(section));
            let view = View {
                reach: Reach { credential: stored.credential, oauth_scopes: stored.oauth_scopes },
                sections: read.map(|section| (section, BTreeMap::new())).collect(),
                misfits: stored.misfits,
            };
            if snapshot.views.insert(viewer.clone(), view).is_some() {
                return Err(format!("its catalogue has two views for {viewer}"));
            }
        }
        for part in &self.parts {
            let clients = part.clients.iter().cloned().map(Viewer::Client);
            for viewer in clients.chain(part.scopes.iter().cloned().map(Viewer::Scope)) {
                let Some(view) = snapshot.views.get_mut(&viewer) else {
                    return Err(format!("a part of its catalogue is for {viewer}, which has no view"));
                };
                part.add_to(view).map_err(|entry| format!("its catalogue gives {viewer} {entry} twice"))?;
            }
        }
        Ok(snapshot)
    }
}

impl Part<Canonical> {
    /// The error names an entry that the view has already.
    fn add_to(&self, view: &mut View) -> Result<(), String> {
        for (section, entries) in &self.see {
            let known = view.sections.entry(*section).or_default();
            for (name, definition) in entries {
                if known.insert(name.clone(), definition.clone()).is_some() {
                    return Err(format!("the {} \"{name}\"", section.noun()));
                }
            }
        }
        Ok(())
    }
}

impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::new(self, Canonical::clone).serialize(serializer)
    }
}
