//! When a client last passed, and first failed after that. Lines may come in any order.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::evidence::{Evidence, Moment};
use crate::report::Mark;
use crate::report::results::RELEASE_GATE;

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    #[serde(rename = "timestamp")]
    pub when: Moment,
    pub run_id: Option<String>,
    pub server_version: Option<Arc<str>>,
    pub client_runtime_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dimension: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_attribution: Option<String>,
}

#[derive(Default, Serialize)]
pub struct History {
    pub last_pass: Option<Event>,
    /// The first of the failures that still stand.
    pub first_failure: Option<Event>,
    /// Between those two; null if either version is unknown.
    pub server_version_changed: Option<bool>,
}

#[derive(Default)]
struct Track {
    last_pass: Option<Event>,
    first_failure: Option<Event>,
    last_failure: Option<Moment>,
}

impl Track {
    fn passed(&self) -> Option<Moment> {
        self.last_pass.as_ref().map(|pass| pass.when)
    }

    fn pass(&mut self, event: &Event) {
        if self.passed() < Some(event.when) {
            self.last_pass = Some(event.clone());
        }
        if self.last_failure < self.passed() {
            (self.first_failure, self.last_failure) = (None, None);
        }
    }

    fn fail(&mut self, event: &Event) {
        if Some(event.when) < self.passed() {
            return;
        }
        self.last_failure = self.last_failure.max(Some(event.when));
        match &mut self.first_failure {
            // The failure's own line has the cause, and its run's summary the server's version.
            Some(first) if first.run_id.is_some() && first.run_id == event.run_id => {
                first.server_version = first.server_version.take().or(event.server_version.clone());
            }
            Some(first) if first.when < event.when => {}
            first => *first = Some(event.clone()),
        }
    }
}

/// A client's passes and failures: on the whole path, and at each stage or older dimension.
#[derive(Default)]
pub struct Tracks(BTreeMap<String, Track>);

impl Tracks {
    pub fn take(&mut self, evidence: &Evidence) {
        if evidence.track.is_empty() {
            return;
        }
        let track = self.0.entry(evidence.track.clone()).or_default();
        match evidence.outcome {
            Mark::Pass | Mark::Warn if evidence.track == RELEASE_GATE => {
                self.0.values_mut().for_each(|track| track.pass(&evidence.event))
            }
            Mark::Pass | Mark::Warn => track.pass(&evidence.event),
            Mark::Fail => track.fail(&evidence.event),
            Mark::Skip | Mark::Incomplete => {}
        }
    }

    pub fn whole_pass(&self) -> Option<Event> {
        self.0.get(RELEASE_GATE)?.last_pass.clone()
    }

    pub fn passed_whole(&self) -> bool {
        self.whole_pass().is_some()
    }

    /// Lets whole passes clear every track. Returns whether a first failure was cleared while later ones stand.
    pub fn settle(&mut self, for_all: Option<&Event>) -> bool {
        for_all.inspect(|pass| self.0.entry(RELEASE_GATE.to_owned()).or_default().pass(pass));
        let (whole, mut unsure) = (self.whole_pass(), false);
        for track in self.0.values_mut() {
            whole.iter().for_each(|pass| track.pass(pass));
            let passed = track.passed();
            unsure |= track.first_failure.take_if(|first| Some(first.when) < passed).is_some();
        }
        unsure
    }

    pub fn reconsider(&mut self, evidence: &Evidence) {
        if let Some(track) = self.0.get_mut(&evidence.track).filter(|_| evidence.outcome == Mark::Fail) {
            track.fail(&evidence.event);
        }
    }

    pub fn history(&self) -> History {
        let failing = self.0.values().filter_map(|track| Some((track.first_failure.as_ref()?, track)));
        let Some((first, track)) = failing.min_by_key(|(first, _)| first.when) else {
            let latest = || self.0.values().filter_map(|track| track.last_pass.clone()).max_by_key(|pass| pass.when);
            return History { last_pass: self.whole_pass().or_else(latest), ..History::default() };
        };
        let before = track.last_pass.as_ref().and_then(|pass| pass.server_version.as_ref());
        History {
            server_version_changed: before.zip(first.server_version.as_ref()).map(|(before, after)| before != after),
            last_pass: track.last_pass.clone(),
            first_failure: Some(first.clone()),
        }
    }
}
