//! The quirks that one client met, and whether it stops at them.

use std::sync::Arc;

use super::Stop;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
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

    pub fn reaction(&self, quirk: Quirk) -> Reaction {
        if self.waived.contains(&quirk) { Reaction::Accepts } else { self.profile.reaction(quirk) }
    }

    /// Records a quirk, and stops if the client is known to.
    pub fn record_or_stop(&mut self, stage: Stage, sighting: Sighting) -> Result<(), Stop> {
        let mut outcome = Ok(());
        if self.reaction(sighting.quirk) == Reaction::Stops {
            outcome = Err(Stop::at_quirk(stage, &sighting));
        }
        // What every result shows is recorded once.
        let is_known = |known: &Sighting| known.quirk == sighting.quirk && known.subject.is_none();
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
