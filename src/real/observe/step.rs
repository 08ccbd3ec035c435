//! What one overheard exchange says: whether the answer was right, and what should follow it.

use crate::model::quirk::Sighting;
use crate::model::record::Stop;
use crate::model::stage::Stage;

/// What a silence after a right answer would mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// The client should have sent this.
    Expected(Stage, &'static str),
    /// It is not for us to see, for this reason.
    OutOfSight(Stage, String),
    /// The client has all that it came for.
    Nothing,
}

impl Next {
    pub fn stage(&self) -> Stage {
        match self {
            Self::Expected(stage, _) | Self::OutOfSight(stage, _) => *stage,
            Self::Nothing => Stage::Calls,
        }
    }

    /// For a sign-in that goes on at another origin.
    pub fn elsewhere(stage: Stage, origin: &str) -> Self {
        Self::OutOfSight(stage, format!("sign-in goes on at {origin}, which does not pass through the observer"))
    }
}

pub enum Step {
    Ok(Progress),
    /// A client may well go on after it. If it does not, this is why.
    Failed(Stop),
    /// It may be nobody's fault.
    Doubtful(Stop),
    Ignored,
}

/// An answer that a client can go on from.
pub struct Progress {
    /// The stage that the exchange belongs to.
    pub stage: Stage,
    /// Whether the client is through that stage.
    pub completes: bool,
    pub words: String,
    pub next: Next,
    /// The answer's quirks. If the client falls silent after it, they are the likely reason.
    pub sightings: Vec<Sighting>,
}

impl Step {
    /// One that gets the client through its stage.
    pub fn completes(stage: Stage, words: impl Into<String>, next: Next, sightings: Vec<Sighting>) -> Self {
        Self::Ok(Progress { stage, completes: true, words: words.into(), next, sightings })
    }

    /// One after which its stage goes on.
    pub fn within(stage: Stage, words: impl Into<String>, next: Next, sightings: Vec<Sighting>) -> Self {
        Self::Ok(Progress { stage, completes: false, words: words.into(), next, sightings })
    }

    /// One whose outcome is hidden from the observer.
    pub fn unseen(stage: Stage, words: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::within(stage, words, Next::OutOfSight(stage, reason.into()), Vec::new())
    }
}
