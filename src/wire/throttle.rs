//! How fast a host is asked. A host that keeps refusing for load is asked more slowly, so that our own pace is
//! never taken for its fault.

use std::time::Duration;

use tokio::time::Instant;

/// The least time between two requests, step by step: for limits of about 20, 10, 5, 2 and 1 a second.
const GAPS_MS: [u64; 6] = [0, 60, 120, 250, 550, 1100];

#[derive(Debug, Default)]
pub struct Throttle {
    /// An index into `GAPS_MS`.
    step: usize,
    /// When the step last changed. Answers to earlier requests say nothing about it.
    changed: Option<Instant>,
    /// One bit for each of the latest answers at this step: whether it was a refusal.
    recent: u8,
    /// Set once a request was refused even at the slowest pace.
    in_vain: bool,
    last_start: Option<Instant>,
    paused_until: Option<Instant>,
    /// How many requests the host has answered without a refusal or a failure.
    pub served: usize,
    /// Set once a request was still refused after all its waits.
    pub waited_in_vain: bool,
}

impl Throttle {
    /// The least time between two requests.
    pub fn gap(&self) -> Duration {
        Duration::from_millis(GAPS_MS[self.step])
    }

    /// Lets a request start, or says when to ask again. One that is not `paced` still honours a pause.
    pub fn admit(&mut self, now: Instant, paced: bool) -> Result<(), Instant> {
        let after_gap = if paced { self.last_start.map(|last| last + self.gap()) } else { None };
        if let Some(due) = after_gap.max(self.paused_until)
            && due > now
        {
            return Err(due);
        }
        self.last_start = Some(now);
        Ok(())
    }

    /// Whether slowing down may still help.
    pub fn may_help(&self) -> bool {
        !self.in_vain
    }

    /// Holds back every request to the host, as its `Retry-After` asked.
    pub fn pause(&mut self, until: Instant) {
        self.paused_until = self.paused_until.max(Some(until));
    }

    pub fn note_served(&mut self) {
        self.served += 1;
        self.recent <<= 1;
    }

    /// Notes that a request, sent at `sent`, was refused for load. Returns whether the pace is slower now than
    /// it was then, so that another try has a better chance.
    pub fn note_refusal(&mut self, sent: Instant, was_a_repeat: bool, now: Instant) -> bool {
        // A host that has served nothing is down, not busy.
        if self.in_vain || self.served == 0 {
            return false;
        }
        if self.changed.is_some_and(|changed| sent < changed) {
            return true;
        }
        self.recent = self.recent << 1 | 1;
        // One refusal now and then is chance.
        if !was_a_repeat && (self.recent & 0b1111).count_ones() < 2 {
            return false;
        }
        self.in_vain = self.step + 1 == GAPS_MS.len();
        self.step = if self.in_vain { 0 } else { self.step + 1 };
        self.changed = Some(now);
        self.recent = 0;
        !self.in_vain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serving() -> Throttle {
        let mut throttle = Throttle::default();
        throttle.note_served();
        throttle
    }

    #[test]
    fn a_lone_refusal_slows_nothing_and_two_do() {
        let mut throttle = serving();
        let now = Instant::now();
        assert!(!throttle.note_refusal(now, false, now));
        for _ in 0..4 {
            throttle.note_served();
        }
        assert!(!throttle.note_refusal(now, false, now));
        assert!(throttle.note_refusal(now, false, now));
        assert_eq!(throttle.admit(now, true), Ok(()));
        assert_eq!(throttle.admit(now, true), Err(now + Duration::from_millis(60)));
        assert_eq!(throttle.admit(now, false), Ok(()));
    }

    #[test]
    fn requests_that_were_refused_together_slow_it_by_one_step() {
        let mut throttle = serving();
        let sent = Instant::now();
        for _ in 0..8 {
            throttle.note_refusal(sent, false, sent + Duration::from_millis(1));
        }
        assert_eq!(throttle.gap(), Duration::from_millis(60));
    }

    #[test]
    fn slowing_that_does_not_help_is_given_up() {
        let mut throttle = serving();
        let now = Instant::now();
        let slowed: Vec<bool> = (0..7).map(|_| throttle.note_refusal(now, true, now)).collect();
        assert_eq!(slowed, [true, true, true, true, true, false, false]);
        assert_eq!(throttle.gap(), Duration::ZERO);
    }
}
