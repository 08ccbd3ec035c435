//! What the operator has asked for, as far as a verdict depends on it.

use std::sync::Arc;

use super::contract::Contract;
use super::directory::Directory;
use super::profile::{Library, Profile};
use super::stage::Stage;

/// The part of a plan that checks may read. It holds no address and no setting of the network.
pub struct Policy {
    pub contract: Contract,
    /// Those whose listing rules are checked.
    pub directories: Vec<&'static Directory>,
    pub skip: Skips,
    /// Whether a warning fails the run.
    pub strict: bool,
    /// Whether the server is a local process.
    pub is_stdio: bool,
    /// The clients that are imitated.
    pub profiles: Vec<Arc<Profile>>,
    /// All built-in clients, so that a finding can name others that it would break.
    pub library: Library,
}

/// The stages and check ids that `--skip` names.
#[derive(Clone, Debug, Default)]
pub struct Skips(pub Vec<String>);

impl Skips {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|skipped| skipped == name)
    }

    pub fn stage(&self, stage: Stage) -> bool {
        self.has(stage.name())
    }
}
