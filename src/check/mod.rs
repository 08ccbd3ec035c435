//! The catalogue of checks. Each is a value whose rule is a pure function of the record.

pub mod apps;
pub mod attribution;
pub mod audience;
pub mod cache_scope;
pub mod calls;
mod causes;
pub mod changes;
mod content;
mod contracts;
mod directory;
pub mod documents;
mod edge;
mod endpoint;
pub mod explain;
pub mod features;
mod finding;
mod flaky;
pub mod grants;
pub mod guards;
mod judge;
pub mod keys;
pub mod later;
pub mod musts;
mod network;
mod oauth;
mod obstacles;
pub mod protocol;
mod provenance;
mod quirks;
pub mod real;
pub mod scopes;
mod server_requests;
pub mod session;
mod sight;
mod stacks;
mod stdio;
#[cfg(test)]
mod tests;
pub mod token_endpoint;
mod tools;
pub mod transport;
mod unasked;
pub mod writes;

pub use self::finding::{Finding, Verdict};
pub use self::judge::{Judged, client, server, suite};
use crate::model::policy::{Policy, Skips};
use crate::model::quirk::Quirk;
use crate::model::record::{Journey, Record, Stop};
use crate::model::stage::Stage;

macro_rules! spec {
    ($page:literal) => {
        concat!("https://modelcontextprotocol.io/specification/", $page)
    };
}
macro_rules! rfc {
    ($place:literal) => {
        concat!("https://www.rfc-editor.org/rfc/rfc", $place)
    };
}
use {rfc, spec};

const HTTP: &str = spec!("2026-07-28/basic/transports/streamable-http");
const SESSIONS: &str = spec!("2025-11-25/basic/transports#session-management");
const AUTHORIZATION: &str = spec!("2026-07-28/basic/authorization");
const SECURITY: &str = spec!("2026-07-28/basic/authorization/security-considerations");
const TOOLS: &str = spec!("2026-07-28/server/tools");

pub struct Check {
    pub id: &'static str,
    /// `None`: wherever the client stops.
    pub stage: Option<Stage>,
    /// What holds when it passes.
    pub holds: &'static str,
    /// The usual fix; a finding may know a better one.
    pub fix: &'static str,
    pub reference: &'static str,
    pub presence: Presence,
    pub rule: Rule,
}

pub enum Rule {
    /// A stage's own check: it passes, in these words, when the client gets through, and fails when
    /// the client stops there and no cause explains it.
    Stage(fn(&Journey) -> String),
    /// Explains a stop. Of those that apply, the first in `causes::ORDER` is the only one reported.
    Cause(fn(&Journey, &Stop) -> Option<Finding>),
    /// Reports the quirks whose rows name this check, by the client's reaction. The function says whether there was
    /// occasion to see them.
    Quirks(fn(&Journey) -> bool),
    Client(fn(&Policy, &Journey) -> Vec<Finding>),
    Server(fn(&Policy, &Record) -> Vec<Finding>),
    /// A suite for clients supplies the findings.
    Suite,
}

impl Check {
    /// Whether neither it nor its stage is skipped.
    pub fn is_wanted(&self, skip: &Skips) -> bool {
        !skip.has(self.id) && !self.stage.is_some_and(|stage| skip.stage(stage))
    }

    /// The quirks that it reports.
    pub fn quirks(&self) -> Vec<Quirk> {
        Quirk::ALL.iter().copied().filter(|quirk| quirk.check() == self.id).collect()
    }
}

/// When a check's identity is in a report, which tells a gate what its absence means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Always,
    /// Once if all is well, else once for each faulty subject.
    ForEachFault,
    /// Once for each subject that the run happened to meet.
    ForEachSample,
    /// Only when the run gave occasion for it, so its absence means nothing.
    Occasional,
    /// Only when it fires. Otherwise the check of the stage passes.
    InPlaceOfStage,
}

/// A baseline may name a check that this release does not know, and that one is missed like any other.
pub fn presence(id: &str) -> Presence {
    by_id(id).map_or(Presence::Always, |check| check.presence)
}

/// The check that passes at a stage, given by its name, when no cause stops a client or a scope there.
pub fn passes_at(stage: &str) -> &'static str {
    let stage = Stage::all().find(|known| known.name() == stage);
    stage.and_then(stage_check).map_or(scopes::SESSION.id, |check| check.id)
}

/// Whether `--skip` leaves out part of a client's path.
pub fn shortens_journey(skip: &Skips) -> bool {
    // Without these two checks, their calls are not made.
    Stage::JOURNEY.into_iter().any(|stage| skip.stage(stage))
        || skip.has(calls::UNASKED.id)
        || skip.has(calls::CONTRACT.id)
}

pub fn by_id(id: &str) -> Option<&'static Check> {
    all().find(|check| check.id == id)
}

/// The check that passes when a client gets through a stage.
pub fn stage_check(stage: Stage) -> Option<&'static Check> {
    all().find(|check| matches!(check.rule, Rule::Stage(_)) && check.stage == Some(stage))
}

/// Every check, in the order of the reference.
pub fn all() -> impl Iterator<Item = &'static Check> {
    let topics = [
        stdio::CHECKS,
        network::CHECKS,
        flaky::CHECKS,
        edge::CHECKS,
        session::CHECKS,
        endpoint::CHECKS,
        oauth::discovery::CHECKS,
        oauth::register::CHECKS,
        oauth::authorize::CHECKS,
        oauth::token::CHECKS,
        token_endpoint::CHECKS,
        protocol::CHECKS,
        tools::CHECKS,
        calls::CHECKS,
        content::CHECKS,
        provenance::CHECKS,
        server_requests::CHECKS,
        features::CHECKS,
        apps::CHECKS,
        transport::CHECKS,
        guards::CHECKS,
        audience::CHECKS,
        keys::CHECKS,
        cache_scope::CHECKS,
        grants::CHECKS,
        later::CHECKS,
        musts::CHECKS,
        scopes::CHECKS,
        writes::CHECKS,
        documents::CHECKS,
        directory::CHECKS,
        real::CHECKS,
    ];
    topics.into_iter().flatten()
}
