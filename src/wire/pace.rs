//! Time and politeness: the run's deadline, and how much is asked of one host at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until};

use super::WireError;
use crate::lock;

pub const MAX_IN_FLIGHT: usize = 8;
const TIDY_GRACE: Duration = Duration::from_millis(1500);

#[derive(Debug)]
pub struct Clock {
    end: watch::Sender<(Instant, WireError)>,
}

impl Clock {
    pub fn new(deadline: Duration) -> Self {
        Self { end: watch::Sender::new((Instant::now() + deadline, WireError::Deadline)) }
    }

    pub fn interrupt(&self) {
        self.end.send_modify(|end| *end = (end.0.min(Instant::now()), WireError::Interrupted));
    }

    pub fn remaining(&self) -> Duration {
        self.end.borrow().0.saturating_duration_since(Instant::now())
    }

    /// Runs `work` until the run ends, or a little longer for tidying up.
    pub async fn within<T>(&self, tidying: bool, work: impl Future<Output = T>) -> Result<T, WireError> {
        let mut end = self.end.subscribe();
        tokio::pin!(work);
        loop {
            let (at, why) = end.borrow_and_update().clone();
            let at = if tidying { at + TIDY_GRACE } else { at };
            if Instant::now() >= at {
                return Err(why);
            }
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                () = sleep_until(at) => {}
                _ = end.changed() => {}
            }
        }
    }
}

#[derive(Debug)]
pub struct HostQueue {
    ordinary: Arc<Semaphore>,
    /// One place is kept for answers to the server's requests: all the others may be waiting for one.
    urgent: Arc<Semaphore>,
    paused_until: Mutex<Instant>,
    started: AtomicUsize,
}

impl Default for HostQueue {
    fn default() -> Self {
        Self {
            ordinary: Arc::new(Semaphore::new(MAX_IN_FLIGHT - 1)),
            urgent: Arc::new(Semaphore::new(1)),
            paused_until: Mutex::new(Instant::now()),
            started: AtomicUsize::new(0),
        }
    }
}

/// A place among the requests in flight.
#[derive(Debug)]
pub struct Turn {
    queue: Arc<HostQueue>,
    number: usize,
    joined_others: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

impl HostQueue {
    pub async fn turn(self: &Arc<Self>, urgent: bool) -> Turn {
        let permit = if urgent { &self.urgent } else { &self.ordinary }.clone().acquire_owned().await.ok();
        let paused_until = *lock(&self.paused_until);
        if paused_until > Instant::now() {
            sleep_until(paused_until).await;
        }
        let joined_others = self.ordinary.available_permits() + 2 < MAX_IN_FLIGHT;
        Turn { queue: self.clone(), number: self.started.fetch_add(1, Relaxed), joined_others, _permit: permit }
    }

    /// Holds back every request to the host, as its `Retry-After` asked.
    pub fn pause(&self, wait: Duration) {
        let mut until = lock(&self.paused_until);
        *until = (*until).max(Instant::now() + wait);
    }
}

impl Turn {
    pub fn overlapped(&self) -> bool {
        self.joined_others || self.queue.started.load(Relaxed) > self.number + 1
    }
}
