//! Shares a run's memory among its parsed messages, so that many large ones cannot add up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{JsonError, MAX_WEIGHT, Message};

/// For the parsed messages that the record holds.
const PARSED_BYTES: usize = 48 << 20;

/// What a message gets however much the others have taken.
const LEAST_SHARE: usize = 512 << 10;

/// Counts the memory that parsed messages hold.
#[derive(Default)]
pub struct Allowance {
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

impl Allowance {
    /// Parses a message within what is left.
    pub fn parse(&self, bytes: &[u8], list_key: Option<&str>) -> Result<(Message, Share), JsonError> {
        let limit = PARSED_BYTES.saturating_sub(self.parsed.load(Relaxed)).clamp(LEAST_SHARE, MAX_WEIGHT);
        let message = super::message(bytes, limit, list_key)?;
        self.parsed.fetch_add(message.weight, Relaxed);
        let share = Share { of: self.parsed.clone(), bytes: message.weight };
        Ok((message, share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_abridged_only_while_others_hold_the_allowance() {
        let (allowance, text) = (Allowance::default(), format!("[\"{}\"]", "x".repeat(15 << 20)));
        let parse = || allowance.parse(text.as_bytes(), None).unwrap();
        let held = [parse(), parse(), parse(), parse()];
        assert_eq!(held.each_ref().map(|(message, _)| message.abridged), [false, false, false, true]);
        drop(held);
        assert!(!parse().0.abridged);
    }
}
