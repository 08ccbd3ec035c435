//! Shares a run's memory among its answers, so that many large ones at once cannot add up.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body of more than this waits for one of a few places before it grows further.
pub const LARGE_BODY: usize = 1 << 20;
const LARGE_BODIES: usize = 2;

pub struct Memory {
    large: Arc<Semaphore>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { large: Arc::new(Semaphore::new(LARGE_BODIES)) }
    }
}

impl Memory {
    /// Takes or gives up a place, by how many bytes are `held`.
    pub async fn make_room(&self, place: &mut Option<OwnedSemaphorePermit>, held: usize) {
        if held <= LARGE_BODY {
            *place = None;
        } else if place.is_none() {
            *place = self.large.clone().acquire_owned().await.ok();
        }
    }
}
