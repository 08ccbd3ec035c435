//! Compares two catalogues by what they mean to a client that has the older one.

mod definition;
pub mod live;
mod masks;
mod renames;
pub mod schema;
mod server;
#[cfg(test)]
mod tests;
mod tool;
mod view;
mod widgets;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::json::Canonical;
use crate::model::change::{Change, Class, Rechecks};
use crate::model::snapshot::{Section, Snapshot, Viewer};

/// The code of a change that only says what could not be compared.
pub const NOT_COMPARED: &str = "catalogue.not-compared";
const SERVER: &str = "server";

/// What the names alone show, and the definitions that are still to be compared. Each has its viewers.
#[derive(Default)]
pub struct Differences<'a> {
    pub changes: BTreeMap<Change, BTreeSet<&'a Viewer>>,
    pub edits: BTreeMap<Edit, BTreeSet<&'a Viewer>>,
}

/// Two definitions of one entry, whose texts differ.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    section: Section,
    name: Arc<str>,
    old: Canonical,
    new: Canonical,
}

/// `rechecks` are what a live run has tried of the old catalogue.
pub fn differences<'a>(old: &'a Snapshot, new: &Snapshot, rechecks: &BTreeMap<Viewer, Rechecks>) -> Differences<'a> {
    let mut differences = Differences::default();
    for (viewer, old_view) in &old.views {
        let (changes, edits) = match new.views.get(viewer) {
            Some(new_view) => view::compare(old, old_view, new_view, rechecks.get(viewer)),
            None => {
                let message = "some clients or scopes did not get the new catalogue, so it was not compared for them";
                (vec![Change::new(Class::Review, NOT_COMPARED, "", message).about(SERVER)], Vec::new())
            }
        };
        for change in changes {
            differences.changes.entry(change).or_default().insert(viewer);
        }
        for edit in edits {
            differences.edits.entry(edit).or_default().insert(viewer);
        }
    }
    differences
}

impl Edit {
    /// A hostile schema can keep the validator busy without end, so the caller needs a time limit.
    pub fn changes(&self) -> Vec<Change> {
        let (mut old, mut new) = (self.old.parse(), self.new.parse());
        masks::reconcile(&mut old, &mut new);
        let changes = match self.section {
            Section::Server => server::compare(&self.name, &old, &new),
            Section::Tools => tool::compare(&old, &new),
            Section::Prompts => definition::of_prompt(&old, &new),
            Section::Templates | Section::Resources | Section::Widgets => {
                definition::of_resource(self.section, &old, &new)
            }
        };
        changes.into_iter().map(|change| change.about(self.subject())).collect()
    }

    /// In place of its changes, when they could not be found in time.
    pub fn cut_off(&self, why: &str) -> Change {
        let noun = self.section.noun();
        let message = format!("the {noun} changed, but {why}");
        Change::new(Class::Review, format!("{noun}.undecided"), "", message).about(self.subject())
    }

    fn subject(&self) -> &str {
        if self.section == Section::Server { SERVER } else { &self.name }
    }
}
