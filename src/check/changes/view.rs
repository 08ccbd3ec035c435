//! What came, went and was renamed in the catalogue that one client or scope sees.

use std::collections::BTreeSet;

use super::renames::{self, Entry};
use super::{Edit, NOT_COMPARED, SERVER, masks, widgets};
use crate::base::json::Canonical;
use crate::base::text;
use crate::model::change::{Change, Class, Held, Recheck, Rechecks};
use crate::model::snapshot::{Entries, Section, Snapshot, View};

struct Comparison<'a> {
    /// All the old views, which show who had a tool that this one gains.
    earlier: &'a Snapshot,
    old: &'a View,
    new: &'a View,
    changes: Vec<Change>,
    edits: Vec<Edit>,
}

pub fn compare(earlier: &Snapshot, old: &View, new: &View, rechecks: Option<&Rechecks>) -> (Vec<Change>, Vec<Edit>) {
    let mut comparison = Comparison { earlier, old, new, changes: Vec::new(), edits: Vec::new() };
    for (section, before) in &old.sections {
        match new.sections.get(section) {
            Some(after) if *section == Section::Widgets => {
                comparison.changes.extend(widgets::compare(before, after, new, rechecks));
            }
            Some(after) => comparison.of_section(*section, before, after),
            None if before.is_empty() => {}
            None => {
                let what = match section {
                    Section::Server => "capabilities".to_owned(),
                    other => format!("{}s", other.noun()),
                };
                let message = format!("its {what} were not read to the end this time, so they were not compared");
                comparison.changes.push(Change::new(Class::Review, NOT_COMPARED, "", message).about(SERVER));
            }
        }
    }
    comparison.changes.extend(rechecks.into_iter().flatten().filter_map(|(what, held)| of_result(what, held)));
    (comparison.changes, comparison.edits)
}

fn of_result(what: &Recheck, held: &Held) -> Option<Change> {
    let Recheck::Result(tool) = what else { return None };
    let (class, message) = match held {
        Held::Holds => return None,
        Held::Broken(why) => (Class::Breaking, format!("a live result breaks the old outputSchema {why}")),
        Held::Unknown(why) => {
            (Class::Review, format!("a live result could not be held to the old outputSchema: {why}"))
        }
    };
    Some(Change::new(class, "output.live-result", "output", message).about(tool))
}

impl Comparison<'_> {
    fn of_section(&mut self, section: Section, before: &Entries, after: &Entries) {
        let removed: Vec<Entry<'_>> = before.iter().filter(|(name, _)| !after.contains_key(*name)).collect();
        let mut added = Vec::new();
        // What another view had is no new entry, and so nobody's heir.
        let mut spread = Vec::new();
        for (name, new) in after {
            match before.get(name) {
                Some(old) => self.note_edit(section, (name, old), new),
                None if self.holders(section, name).is_empty() => added.push((name, new)),
                None => spread.push(name),
            }
        }
        let heirs = renames::find(&removed, &added);
        for (name, old) in removed {
            let heir = heirs.get(&**name);
            if !heir.is_some_and(|(heir, _)| masks::differ_only_by_masks(name, heir)) {
                self.changes.push(gone(section, name, heir.map(|(heir, _)| &***heir)).about(name));
            }
            if let Some((_, new)) = heir {
                self.note_edit(section, (name, old), new);
            }
        }
        let inherited: BTreeSet<&str> = heirs.values().map(|(name, _)| &***name).collect();
        let is_only_a_reader = section == Section::Tools && !added.is_empty() && self.could_only_read(before);
        for (name, definition) in added.into_iter().filter(|(name, _)| !inherited.contains(&***name)) {
            self.changes.push(new_entry(section, definition, is_only_a_reader).about(name));
        }
        for name in spread {
            self.changes.push(self.spread(section, name).about(name));
        }
    }

    fn note_edit(&mut self, section: Section, (name, old): Entry<'_>, new: &Canonical) {
        if old != new {
            self.edits.push(Edit { section, name: name.clone(), old: old.clone(), new: new.clone() });
        }
    }

    /// The old views that had an entry.
    fn holders(&self, section: Section, name: &str) -> Vec<&View> {
        self.earlier.views.values().filter(|view| view.get(section, name).is_some()).collect()
    }

    fn could_only_read(&self, tools: &Entries) -> bool {
        !self.old.reach.is_anonymous() && !tools.is_empty() && tools.values().all(is_read_only)
    }

    /// For an entry that only other views had.
    fn spread(&self, section: Section, name: &str) -> Change {
        let noun = section.noun();
        let own = &self.old.reach;
        let holders = self.holders(section, name);
        let lacking = self
            .earlier
            .views
            .values()
            .filter(|view| view.sections.get(&section).is_some_and(|entries| !entries.contains_key(name)));
        let lacking: Vec<&View> = lacking.collect();
        // A server may show a tool to some clients only, whatever their credential.
        let went_by_client =
            holders.iter().any(|holder| lacking.iter().any(|other| holder.reach.is_within(&other.reach)));
        let was_within_reach = holders.iter().any(|holder| holder.reach.is_within(own));
        let was_for_wider_ones = holders.iter().all(|holder| own.is_within(&holder.reach));
        if was_within_reach || (went_by_client && !was_for_wider_ones) {
            let message = format!("the {noun} is now shown to more clients");
            return Change::new(Class::Safe, format!("{noun}.added"), "", message);
        }
        let code = format!("{noun}.exposed");
        if !self.new.reach.is_within(own) {
            let scopes = text::list(self.new.reach.oauth_scopes.iter().flatten().chain(&self.new.reach.credential));
            let message = format!("the {noun} is now shown here too, where the credential has changed to: {scopes}");
            return Change::new(Class::Review, code, "", message);
        }
        Change::new(Class::Breaking, code, "", format!("the {noun} now reaches a credential that was not shown it"))
    }
}

fn is_read_only(tool: &Canonical) -> bool {
    tool.parse()["annotations"]["readOnlyHint"] == true
}

fn gone(section: Section, name: &str, heir: Option<&str>) -> Change {
    let noun = section.noun();
    let (class, code, message) = match (heir, section) {
        (Some(heir), Section::Templates) if renames::keeps_its_uris(name, heir) => {
            (Class::Review, "renamed", format!("the template still gives its old URIs, but is now written {heir}"))
        }
        (Some(heir), _) => (Class::Breaking, "renamed", format!("the {noun} seems to be renamed to `{heir}`")),
        (None, Section::Resources) => {
            (Class::Breaking, "removed", "the resource no longer reads, or no [[resource]] names it".to_owned())
        }
        (None, _) => (Class::Breaking, "removed", format!("the {noun} is gone")),
    };
    Change::new(class, format!("{noun}.{code}"), "", message)
}

fn new_entry(section: Section, definition: &Canonical, is_only_a_reader: bool) -> Change {
    let noun = section.noun();
    let code = format!("{noun}.added");
    if is_only_a_reader && !is_read_only(definition) {
        let message = "the tool is new and may write, and is shown to a credential that could only read";
        return Change::new(Class::Review, code, "", message);
    }
    Change::new(Class::Safe, code, "", format!("the {noun} is new"))
}
