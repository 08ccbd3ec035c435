//! Shares a run's memory among its answers, so that many large ones at once cannot add up.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body of more than this waits for one of a few permits before it grows further.
pub const LARGE_BODY: usize = 1 << 20;
/// How many large bodies may be held at once.
const LARGE_BODIES: usize = 2;

/// The permits to hold a large body.
pub struct Memory {
    large: Arc<Semaphore>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { large: Arc::new(Semaphore::new(LARGE_BODIES)) }
    }
}

impl Memory {
    /// Waits for a permit if the bytes `held` make a large body, and gives the permit back if they do not.
    pub async fn update_permit(&self, permit: &mut Option<OwnedSemaphorePermit>, held: usize) {
        if held <= LARGE_BODY {
            *permit = None;
        } else if permit.is_none() {
            *permit = self.large.clone().acquire_owned().await.ok();
        }
    }
}
