//! When a client last passed, and first failed after that. Lines may come in any order.

use std::sync::Arc;

use serde::Serialize;

use super::event::{Event, Moment};
use super::evidence::Evidence;
use super::suspect::Changes;
use crate::report::Mark;
use crate::report::results::RELEASE_GATE;

#[derive(Default, Serialize)]
pub struct History {
    pub last_pass: Option<Arc<Event>>,
    /// The first of the failures that still stand.
    pub first_failure: Option<Arc<Event>>,
    /// Between those two.
    #[serde(flatten)]
    pub changes: Changes,
}

/// The passes and failures of one stage, of one older dimension, or of the whole path.
#[derive(Default)]
struct Track {
    last_pass: Option<Arc<Event>>,
    first_failure: Option<Arc<Event>>,
    last_failure: Option<Moment>,
}

impl Track {
    fn passed(&self) -> Option<Moment> {
        self.last_pass.as_ref().map(|pass| pass.when)
    }

    fn pass(&mut self, event: &Arc<Event>) {
        if self.passed() < Some(event.when) {
            self.last_pass = Some(event.clone());
        }
        if self.last_failure < self.passed() {
            self.first_failure = None;
            self.last_failure = None;
        }
    }

    fn fail(&mut self, event: &Arc<Event>) {
        if Some(event.when) < self.passed() {
            return;
        }
        self.last_failure = self.last_failure.max(Some(event.when));
        match &mut self.first_failure {
            Some(first) if first.run_id.is_some() && first.run_id == event.run_id => {
                *first = Arc::new(first.merged(event));
            }
            Some(first) if first.when < event.when => {}
            first => *first = Some(event.clone()),
        }
    }
}

/// A client's passes and failures: on the whole path, and at each stage or older dimension.
#[derive(Default)]
pub struct Tracks(Vec<(Box<str>, Track)>);

impl Tracks {
    /// The list is sorted by name. A map would take several times the memory, for each client of each server.
    fn named(&mut self, name: &str) -> &mut Track {
        let place = match self.0.binary_search_by(|(own, _)| (**own).cmp(name)) {
            Ok(place) => place,
            Err(place) => {
                self.0.reserve_exact(1);
                self.0.insert(place, (name.into(), Track::default()));
                place
            }
        };
        &mut self.0[place].1
    }

    pub fn add(&mut self, evidence: &Evidence) {
        if evidence.track.is_empty() {
            return;
        }
        let track = self.named(&evidence.track);
        match evidence.outcome {
            Mark::Pass | Mark::Warn if evidence.track == RELEASE_GATE => {
                for (_, track) in &mut self.0 {
                    track.pass(&evidence.event);
                }
            }
            Mark::Pass | Mark::Warn => track.pass(&evidence.event),
            Mark::Fail => track.fail(&evidence.event),
            Mark::Skip | Mark::Incomplete => {}
        }
    }

    /// The latest pass of the whole path.
    pub fn whole_pass(&self) -> Option<Arc<Event>> {
        let (_, track) = self.0.iter().find(|(name, _)| **name == *RELEASE_GATE)?;
        track.last_pass.clone()
    }

    pub fn passed_whole(&self) -> bool {
        self.whole_pass().is_some()
    }

    /// Lets whole passes clear every track. Returns whether a first failure was cleared while later ones stand.
    pub fn settle(&mut self, for_all: Option<&Arc<Event>>) -> bool {
        if let Some(pass) = for_all {
            self.named(RELEASE_GATE).pass(pass);
        }
        let whole = self.whole_pass();
        let mut unsure = false;
        for (_, track) in &mut self.0 {
            if let Some(pass) = &whole {
                track.pass(pass);
            }
            let passed = track.passed();
            if track.first_failure.as_ref().is_some_and(|first| Some(first.when) < passed) {
                track.first_failure = None;
                unsure = true;
            }
        }
        unsure
    }

    /// On a second reading, with every pass known, looks again for the first failure that stands.
    pub fn reconsider(&mut self, evidence: &Evidence) {
        if evidence.outcome == Mark::Fail && !evidence.track.is_empty() {
            self.named(&evidence.track).fail(&evidence.event);
        }
    }

    pub fn history(&self) -> History {
        let tracks = || self.0.iter().map(|(_, track)| track);
        let failing = tracks().filter_map(|track| Some((track.first_failure.as_ref()?, track)));
        let Some((first, track)) = failing.min_by_key(|(first, _)| first.when) else {
            let latest = || tracks().filter_map(|track| track.last_pass.clone()).max_by_key(|pass| pass.when);
            return History { last_pass: self.whole_pass().or_else(latest), ..History::default() };
        };
        History {
            changes: track.last_pass.as_ref().map(|pass| Changes::between(pass, first)).unwrap_or_default(),
            last_pass: track.last_pass.clone(),
            first_failure: Some(first.clone()),
        }
    }
}
