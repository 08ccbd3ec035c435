//! The quirks that one client met, and whether it stops at them.

use std::sync::Arc;

use super::{Cause, Stop};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::shape::Protocol;
use crate::model::stage::Stage;

#[derive(Clone, Debug)]
pub struct QuirkLog {
    profile: Arc<Profile>,
    /// Those of skipped checks, which stop nobody.
    waived: Vec<Quirk>,
    pub sightings: Vec<Sighting>,
}

impl QuirkLog {
    pub fn new(profile: &Arc<Profile>, waived: Vec<Quirk>) -> Self {
        Self { profile: profile.clone(), waived, sightings: Vec::new() }
    }

    pub fn reaction(&self, sighting: &Sighting) -> Reaction {
        if self.is_waived(sighting.quirk) { Reaction::Accepts } else { self.profile.reaction(sighting) }
    }

    pub fn is_waived(&self, quirk: Quirk) -> bool {
        self.waived.contains(&quirk)
    }

    /// Whether the client is known to set aside the answer that has these sightings.
    pub fn falls_back(&self, sightings: &[Sighting]) -> bool {
        sightings.iter().any(|sighting| self.reaction(sighting) == Reaction::FallsBack)
    }

    /// A client that has set an answer aside, and then finds no other way, stops because of that answer.
    pub fn blame_a_fallback(&self, stop: Stop) -> Stop {
        let protocol = match stop.cause() {
            Some(Cause::NoMetadata) => Protocol::OAuth,
            Some(Cause::Version) => Protocol::Mcp,
            _ => return stop,
        };
        let led_there = |sighting: &&Sighting| {
            sighting.deviation.is_some_and(|deviation| deviation.field.protocol == protocol)
                && self.reaction(sighting) == Reaction::FallsBack
        };
        match self.sightings.iter().find(led_there) {
            Some(sighting) => Stop::at_quirk(stop.stage, sighting),
            None => stop,
        }
    }

    /// Records a quirk, and stops if the client is known to.
    pub fn record_or_stop(&mut self, stage: Stage, sighting: Sighting) -> Result<(), Stop> {
        let mut outcome = Ok(());
        if self.reaction(&sighting) == Reaction::Stops {
            outcome = Err(Stop::at_quirk(stage, &sighting));
        }
        // What every result shows is recorded once.
        let is_known = |known: &Sighting| {
            known.subject.is_none() && known.is_like(&sighting) && self.reaction(known) >= self.reaction(&sighting)
        };
        if sighting.subject.is_some() || !self.sightings.iter().any(is_known) {
            self.sightings.push(sighting);
        }
        outcome
    }

    /// Records them all, so that one run shows all that needs mending, and stops at the first that the client would.
    pub fn record_all_or_stop(
        &mut self,
        stage: Stage,
        sightings: impl IntoIterator<Item = Sighting>,
    ) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for sighting in sightings {
            outcome = outcome.and(self.record_or_stop(stage, sighting));
        }
        outcome
    }
}
