//! The changes between two catalogues, each with the clients and scopes that see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::catalogue::Seen;
use crate::base::text::{clip, printable};
use crate::base::time_limit;
use crate::check::changes::{self, NOT_COMPARED};
use crate::model::change::{Change, Class, Words};
use crate::model::profile::{Key, Profile};
use crate::model::snapshot::{self, Snapshot, Viewer};

/// Each one leaves a thread behind. After so many, the other edits are not tried.
const MAX_CUT_OFFS: usize = 3;
const MAX_NAME_CHARS: usize = 300;
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    /// The gravest come first.
    #[cfg_attr(test, schemars(skip_serializing_if = "Vec::is_empty"))]
    pub changes: Vec<SeenChange>,
    /// The clients that see a breaking change, and are known to go on with old definitions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep_old_definitions: Vec<Keeper>,
    /// Whether a change for review fails.
    #[serde(skip)]
    pub is_strict: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SeenChange {
    #[serde(flatten)]
    pub change: Change,
    pub clients: Vec<String>,
    pub scopes: Vec<String>,
    #[serde(skip)]
    pub is_seen_by_all: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Keeper {
    pub client: String,
    /// What it keeps, and for how long, in words.
    pub keeps: String,
    /// The grade of the evidence.
    pub evidence: String,
}

impl Comparison {
    /// `profiles` tell which clients keep old definitions. The first of a name counts.
    pub async fn new(old: &Snapshot, new: &Seen, profiles: &[Arc<Profile>], is_strict: bool) -> Self {
        let changes::Differences { mut changes, edits } = changes::differences(old, &new.snapshot, &new.rechecks);
        let mut cut_offs = 0;
        for (edit, viewers) in edits {
            let mut found = Err("too many comparisons were cut off before it".to_owned());
            if cut_offs < MAX_CUT_OFFS {
                let own = edit.clone();
                found = time_limit::run("its comparison", move || own.changes()).await;
                cut_offs += usize::from(found.is_err());
            }
            for change in found.unwrap_or_else(|why| vec![edit.cut_off(&why)]) {
                changes.entry(change).or_default().extend(&viewers);
            }
        }
        let changes: Vec<SeenChange> =
            changes.into_iter().map(|(change, viewers)| SeenChange::new(change, &viewers, old)).collect();
        Self { keep_old_definitions: keepers(&changes, profiles), changes, is_strict }
    }

    pub fn with(&self, class: Class) -> impl Iterator<Item = &SeenChange> {
        self.changes.iter().filter(move |seen| seen.change.class == class)
    }

    pub fn fails(&self, seen: &SeenChange) -> bool {
        seen.change.class == Class::Breaking || (self.is_strict && seen.change.class == Class::Review)
    }

    pub fn failing(&self) -> impl Iterator<Item = &SeenChange> {
        self.changes.iter().filter(|seen| self.fails(seen))
    }

    /// Whether something fails that was really seen to change.
    pub fn shows_harm(&self) -> bool {
        self.failing().any(|seen| seen.change.code != NOT_COMPARED)
    }

    /// Whether all of the old catalogue had its counterpart.
    pub fn is_whole(&self) -> bool {
        self.changes.iter().all(|seen| seen.change.code != NOT_COMPARED)
    }
}

impl SeenChange {
    /// A stored catalogue keeps each character that the server sent, so here they are made safe to print.
    fn new(mut change: Change, viewers: &BTreeSet<&Viewer>, old: &Snapshot) -> Self {
        change.subject = printable(&clip(&change.subject, MAX_NAME_CHARS));
        change.path = printable(&clip(&change.path, MAX_NAME_CHARS));
        change.message = printable(&clip(&change.message, MAX_MESSAGE_CHARS));
        for Words::Same(text) | Words::Removed(text) | Words::Added(text) in &mut change.words {
            *text = printable(text);
        }
        let (mut clients, mut scopes) = snapshot::names(viewers.iter().copied());
        for name in clients.iter_mut().chain(&mut scopes) {
            *name = printable(name);
        }
        Self { change, clients, scopes, is_seen_by_all: viewers.len() == old.views.len() }
    }
}

fn keepers(changes: &[SeenChange], profiles: &[Arc<Profile>]) -> Vec<Keeper> {
    let breaking = changes.iter().filter(|seen| seen.change.class == Class::Breaking);
    let mut keepers = Vec::new();
    for client in breaking.flat_map(|seen| &seen.clients).collect::<BTreeSet<_>>() {
        if let Some(profile) = profiles.iter().find(|profile| profile.name == *client)
            && !profile.behaviour.features.keeps_definitions.is_empty()
        {
            keepers.push(Keeper {
                client: client.clone(),
                keeps: printable(&profile.behaviour.features.keeps_definitions),
                evidence: profile.grade(Key::FeaturesKeepsDefinitions).to_string(),
            });
        }
    }
    keepers
}
