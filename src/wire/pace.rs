//! Time and politeness: the run's deadline, and how much is asked of one host at once.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::throttle::Throttle;
use crate::base::lock;
use crate::model::exchange::{Kind, Request, WireError};

/// How many requests one host is sent at once.
pub const MAX_IN_FLIGHT: usize = 8;
/// How long after the end of the run an answer that may name something new is still awaited.
pub const CREATION_GRACE: Duration = Duration::from_secs(1);
/// How long after the end of the run tidying may go on. It begins when those answers are in.
pub const TIDY_GRACE: Duration = Duration::from_millis(2500);

/// When the run ends: at its deadline, or sooner if it is interrupted.
#[derive(Debug)]
pub struct Clock {
    end: watch::Sender<End>,
}

#[derive(Clone, Debug)]
struct End {
    at: Instant,
    /// The error for work that is cut off.
    reason: WireError,
}

impl Clock {
    pub fn new(deadline: Duration) -> Self {
        Self { end: watch::Sender::new(End { at: Instant::now() + deadline, reason: WireError::Deadline }) }
    }

    /// Ends the run at once.
    pub fn interrupt(&self) {
        self.end.send_modify(|end| {
            end.at = end.at.min(Instant::now());
            end.reason = WireError::Interrupted;
        });
    }

    pub fn remaining(&self) -> Duration {
        self.end.borrow().at.saturating_duration_since(Instant::now())
    }

    /// Runs `work` until the run ends, or a little longer for tidying up.
    pub async fn within<T>(&self, tidying: bool, work: impl Future<Output = T>) -> Result<T, WireError> {
        self.with_grace(if tidying { TIDY_GRACE } else { Duration::ZERO }, work).await
    }

    /// Runs `work` until `grace` after the end of the run.
    pub async fn with_grace<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T, WireError> {
        let mut end = self.end.subscribe();
        tokio::pin!(work);
        loop {
            let End { at, reason } = end.borrow_and_update().clone();
            let at = at + grace;
            if Instant::now() >= at {
                return Err(reason);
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

/// The queues of all hosts. The runs of a fleet share them.
#[derive(Debug, Default)]
pub struct Hosts(Mutex<HashMap<String, Arc<HostQueue>>>);

impl Hosts {
    pub fn queue(&self, url: &Url) -> Arc<HostQueue> {
        // On loopback, each port is another program.
        let key = if is_loopback(url) { url.authority() } else { url.host_str().unwrap_or_default() };
        lock(&self.0).entry(key.to_owned()).or_default().clone()
    }
}

fn is_loopback(url: &Url) -> bool {
    let Some(host) = url.host_str() else { return false };
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Counts what is under way together: requests to a host, or a server's processes.
#[derive(Debug, Default)]
pub struct Crowd {
    started: AtomicUsize,
    active: AtomicUsize,
}

/// One request or process, counted as under way until this is dropped.
#[derive(Debug)]
pub struct Turn {
    crowd: Arc<Crowd>,
    /// How many had started before it.
    number: usize,
    joined_others: bool,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Crowd {
    pub fn join(self: &Arc<Self>) -> Turn {
        let joined_others = self.active.fetch_add(1, Relaxed) > 0;
        Turn { crowd: self.clone(), number: self.started.fetch_add(1, Relaxed), joined_others, permits: Vec::new() }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.crowd.active.fetch_sub(1, Relaxed);
    }
}

/// Limits how many requests go to one host at once, and how fast.
#[derive(Debug)]
pub struct HostQueue {
    all: Arc<Semaphore>,
    /// MCP requests leave one permit free: all of them may be waiting for our answer to a request of the server's.
    mcp: Arc<Semaphore>,
    pub throttle: Mutex<Throttle>,
    crowd: Arc<Crowd>,
}

impl Default for HostQueue {
    fn default() -> Self {
        Self {
            all: Arc::new(Semaphore::new(MAX_IN_FLIGHT)),
            mcp: Arc::new(Semaphore::new(MAX_IN_FLIGHT - 1)),
            throttle: Mutex::default(),
            crowd: Arc::default(),
        }
    }
}

impl HostQueue {
    /// Waits until the request may be sent.
    pub async fn turn(&self, request: &Request) -> Turn {
        let mut permits = Vec::new();
        if request.kind == Kind::Mcp
            && !request.options.urgent
            && let Ok(permit) = self.mcp.clone().acquire_owned().await
        {
            permits.push(permit);
        }
        if let Ok(permit) = self.all.clone().acquire_owned().await {
            permits.push(permit);
        }
        loop {
            // The throttle may have changed while we slept, so it is asked again.
            let Err(due) = lock(&self.throttle).admit(Instant::now(), !request.options.provoking) else { break };
            sleep_until(due).await;
        }
        let mut turn = self.crowd.join();
        turn.permits = permits;
        turn
    }
}

impl Turn {
    /// Whether another was under way at any time since this one started.
    pub fn overlapped(&self) -> bool {
        self.joined_others || self.crowd.started.load(Relaxed) > self.number + 1
    }
}
