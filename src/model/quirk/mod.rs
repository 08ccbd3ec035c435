//! Things that servers do and that clients take differently. A profile says how its client reacts to each.

mod table;

pub use self::table::Quirk;
use super::exchange::ExchangeRef;
use super::shape::Deviation;
use super::stage::Party;

/// A quirk is recorded for this many tools.
pub const MAX_SIGHTINGS: usize = 1000;

/// Whether the specifications allow a quirk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is reported only where it is known to break some client.
    Legal,
    /// It is allowed, but a client that meets it loses something, so it is always reported.
    Lossy,
    /// It stands for any deviation from a shape, and each of those is legal or not. Like a legal quirk, it is reported
    /// only where it is known to break some client, and by the profile that follows the specification.
    Shape,
    Wrong,
}

/// What a sighting is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The server or its sign-in as a whole.
    Once,
    EachTool,
}

/// The protocol revisions in which something is a quirk at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Eras {
    Both,
    /// Before 2026-07-28.
    Legacy,
    Modern,
}

/// One row of the table.
struct Facts {
    name: &'static str,
    check: &'static str,
    standing: Standing,
    party: Party,
    subject: Subject,
    eras: Eras,
    fix: &'static str,
}

impl Quirk {
    /// Its key under `[reacts]` in a profile.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// The id of the check that reports it.
    pub fn check(self) -> &'static str {
        self.facts().check
    }

    pub fn standing(self) -> Standing {
        self.facts().standing
    }

    pub fn party(self) -> Party {
        self.facts().party
    }

    pub fn subject(self) -> Subject {
        self.facts().subject
    }

    pub fn fix(self) -> &'static str {
        self.facts().fix
    }

    /// Whether it counts in a session of 2026-07-28, or in one of an earlier revision.
    pub fn applies(self, is_modern: bool) -> bool {
        match self.facts().eras {
            Eras::Both => true,
            Eras::Legacy => !is_modern,
            Eras::Modern => is_modern,
        }
    }

    pub fn seen(self, detail: impl Into<String>) -> Sighting {
        Sighting { quirk: self, detail: detail.into(), subject: None, exchange: None, deviation: None }
    }
}

/// One occurrence of a quirk.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub quirk: Quirk,
    pub detail: String,
    /// The name of what has it, unless its subject is `Subject::Once`.
    pub subject: Option<String>,
    pub exchange: Option<ExchangeRef>,
    /// What exactly was seen, where a shape covers it.
    pub deviation: Option<Deviation>,
}

impl Sighting {
    pub fn of(deviation: Deviation, detail: String) -> Self {
        Self { deviation: Some(deviation), ..deviation.quirk().seen(detail) }
    }

    /// Whether another shows the same thing, wherever it was seen.
    pub fn is_like(&self, other: &Self) -> bool {
        let what = |sighting: &Self| sighting.deviation.map(|deviation| (&deviation.field.key, deviation.form));
        self.quirk == other.quirk && what(self) == what(other)
    }

    pub fn at(mut self, exchange: &ExchangeRef) -> Self {
        self.exchange = Some(exchange.clone());
        self
    }
}
