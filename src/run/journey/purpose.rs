//! What a walk is for, and how fast it goes.

use std::time::Duration;

use crate::model::contract::{Credential, Scope};
use crate::model::stage::Stage;

#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// A client's own path, for its row in the report.
    Client,
    /// The tester's visit with the credential of one scope.
    Scope(&'a Scope),
    /// One of those two again, only to see whether it gets through a stage.
    Control { until: Stage, scope: Option<&'a Scope> },
    /// The tester's own session with a local process, for the probes. It calls no tool.
    LocalSession,
    /// Only as far as the authorization server, for `login` and `logout`.
    DiscoveryOnly,
}

impl<'a> Purpose<'a> {
    /// A control for this walk.
    pub fn control(self, until: Stage) -> Self {
        Self::Control { until, scope: self.scope() }
    }

    pub fn is_control(self) -> bool {
        matches!(self, Self::Control { .. })
    }

    /// Whether the walk does all that its client would, and nothing else.
    pub fn imitates_a_client(self) -> bool {
        matches!(self, Self::Client | Self::Control { scope: None, .. })
    }

    pub fn scope(self) -> Option<&'a Scope> {
        match self {
            Self::Scope(scope) => Some(scope),
            Self::Control { scope, .. } => scope,
            Self::Client | Self::LocalSession | Self::DiscoveryOnly => None,
        }
    }

    pub fn credential(self) -> Option<&'a Credential> {
        self.scope().map(|scope| &scope.credential)
    }

    /// Whether the walk goes on past a stage.
    pub fn goes_past(self, stage: Stage) -> bool {
        match self {
            Self::Control { until, .. } => until > stage,
            Self::Client | Self::Scope(_) | Self::LocalSession | Self::DiscoveryOnly => true,
        }
    }

    /// Whether the walk is over when it comes to a stage.
    pub fn ends_at(self, stage: Stage) -> bool {
        match self {
            Self::Control { until, .. } => stage > until,
            // A server may let a client get as far as a call before it asks for a token.
            Self::DiscoveryOnly => stage == Stage::Register,
            Self::Client | Self::Scope(_) | Self::LocalSession => false,
        }
    }
}

/// How a walk sends its requests. By default, as its client does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Whether to send one request at a time.
    pub serial: bool,
    /// A shorter wait than `--timeout`.
    pub time_limit: Option<Duration>,
}
