//! Shares a run's memory among its answers, so that many large ones at once cannot add up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::json::{self, JsonError, Message};

/// A body of more than this waits for one of a few places before it grows further.
pub const LARGE_BODY: usize = 1 << 20;
const LARGE_BODIES: usize = 2;
/// For the parsed messages that the record holds.
const PARSED_BYTES: usize = 48 << 20;
/// What a message gets however much the others have taken.
const LEAST_SHARE: usize = 512 << 10;

pub struct Memory {
    large: Arc<Semaphore>,
    parsed: Arc<AtomicUsize>,
}

/// A parsed message's share, given back when the message is dropped.
#[derive(Debug)]
pub struct Share {
    of: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(self.bytes, Relaxed);
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { large: Arc::new(Semaphore::new(LARGE_BODIES)), parsed: Arc::default() }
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

    pub fn parse(&self, bytes: &[u8], listing: bool) -> Result<(Message, Share), JsonError> {
        let limit = PARSED_BYTES.saturating_sub(self.parsed.load(Relaxed)).clamp(LEAST_SHARE, json::MAX_WEIGHT);
        let message = json::message(bytes, limit, listing)?;
        self.parsed.fetch_add(message.weight, Relaxed);
        let share = Share { of: self.parsed.clone(), bytes: message.weight };
        Ok((message, share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_abridged_only_while_others_hold_the_memory() {
        let (memory, text) = (Memory::default(), format!("[\"{}\"]", "x".repeat(15 << 20)));
        let parse = || memory.parse(text.as_bytes(), false).unwrap();
        let held = [parse(), parse(), parse(), parse()];
        assert_eq!(held.each_ref().map(|(message, _)| message.abridged), [false, false, false, true]);
        drop(held);
        assert!(!parse().0.abridged);
    }
}
