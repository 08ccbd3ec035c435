//! Time and politeness: the run's deadline, and how much is asked of one host at once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until};
use url::{Host, Url};

use super::throttle::Throttle;
use crate::base::lock;
use crate::model::exchange::{Kind, Request, WireError};

pub const MAX_IN_FLIGHT: usize = 8;
/// How long after the end of the run an answer that may name something new is still awaited.
pub const CREATION_GRACE: Duration = Duration::from_secs(1);
/// How long after the end of the run tidying may go on. It begins when those answers are in.
pub const TIDY_GRACE: Duration = Duration::from_millis(2500);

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
        self.with_grace(if tidying { TIDY_GRACE } else { Duration::ZERO }, work).await
    }

    /// Runs `work` until `grace` after the end of the run.
    pub async fn with_grace<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T, WireError> {
        let mut end = self.end.subscribe();
        tokio::pin!(work);
        loop {
            let (at, why) = end.borrow_and_update().clone();
            let at = at + grace;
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

/// The queues of all hosts. The runs of a fleet share them.
#[derive(Debug, Default)]
pub struct Hosts(Mutex<HashMap<String, Arc<HostQueue>>>);

impl Hosts {
    pub fn queue(&self, url: &Url) -> Arc<HostQueue> {
        // On loopback, each port is another program.
        let local = matches!(url.host(), Some(Host::Domain("localhost")))
            || url
                .host_str()
                .and_then(|host| host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().ok())
                .is_some_and(|address| address.is_loopback());
        let key = if local { url.authority() } else { url.host_str().unwrap_or_default() };
        lock(&self.0).entry(key.to_owned()).or_default().clone()
    }
}

/// Counts what is under way together: requests to a host, or a server's processes.
#[derive(Debug, Default)]
pub struct Crowd {
    arrived: AtomicUsize,
    present: AtomicUsize,
}

#[derive(Debug)]
pub struct Turn {
    crowd: Arc<Crowd>,
    number: usize,
    joined_others: bool,
    permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Crowd {
    pub fn join(self: &Arc<Self>) -> Turn {
        let joined_others = self.present.fetch_add(1, Relaxed) > 0;
        Turn { crowd: self.clone(), number: self.arrived.fetch_add(1, Relaxed), joined_others, permits: [None, None] }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.crowd.present.fetch_sub(1, Relaxed);
    }
}

#[derive(Debug)]
pub struct HostQueue {
    all: Arc<Semaphore>,
    /// MCP requests leave one place free: all of them may be waiting for our answer to a request of the server's.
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
    /// A place among the requests in flight.
    pub async fn turn(&self, request: &Request) -> Turn {
        let waits_for_mcp = request.kind == Kind::Mcp && !request.options.urgent;
        let mcp = if waits_for_mcp { self.mcp.clone().acquire_owned().await.ok() } else { None };
        let permits = [mcp, self.all.clone().acquire_owned().await.ok()];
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
    pub fn overlapped(&self) -> bool {
        self.joined_others || self.crowd.arrived.load(Relaxed) > self.number + 1
    }
}
