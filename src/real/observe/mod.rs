//! Watches real clients through a reverse proxy, and says where each one stopped.

mod profile;
mod request;
mod session;
mod sign_in;
mod step;
#[cfg(test)]
mod tests;
mod tracker;
mod verdict;
mod visit;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinHandle;

use self::tracker::ClientTracker;
pub use self::verdict::Verdict;
use self::visit::Visit;
use crate::base::UsageError;
use crate::config::Plan;
use crate::wire::tap::{CapturedExchange, Tap};
use crate::wire::{Wire, relay};

const TICK: Duration = Duration::from_millis(50);

pub struct Observer<'a> {
    plan: &'a Plan,
    wire: Arc<Wire>,
    tap: Arc<Tap>,
    captured: Receiver<CapturedExchange>,
    relay: JoinHandle<()>,
    tracker: ClientTracker,
}

impl Drop for Observer<'_> {
    fn drop(&mut self) {
        self.relay.abort();
    }
}

impl<'a> Observer<'a> {
    pub fn start(plan: &'a Plan, listener: TcpListener) -> Result<Self, UsageError> {
        plan.results.open()?;
        let wire = plan.wire()?;
        let (tap, captured) = Tap::new(plan.network.target.clone());
        let relay = tokio::spawn(relay::serve(&wire, listener, tap.clone()).map_err(UsageError)?);
        Ok(Self { plan, wire, tap, captured, relay, tracker: ClientTracker::default() })
    }

    /// Follows the traffic until a client has been silent for `idle`, or with `everyone` until all have. Each step is
    /// given to `show`. Nothing is lost if the wait is given up.
    pub async fn until_silence(&mut self, idle: Duration, everyone: bool, show: &dyn Fn(&str)) -> Vec<Visit> {
        let mut tick = tokio::time::interval(TICK);
        loop {
            let captured = tokio::select! {
                Some(captured) = self.captured.recv() => Some(captured),
                _ = tick.tick() => None,
            };
            if let Some(captured) = captured {
                if let Some(line) = self.tracker.take(self.plan, &self.wire, captured) {
                    show(&line);
                }
                continue;
            }
            if self.tap.missed.swap(0, Relaxed) > 0 {
                self.tracker.lose_track();
            }
            let waiting = self.tap.waiting(self.plan.network.timeout);
            if self.captured.is_empty() {
                let silent = self.tracker.silent(idle, &waiting, everyone);
                if !silent.is_empty() {
                    return silent;
                }
            }
        }
    }

    /// The verdict on the clients that have fallen silent.
    pub async fn verdict(&self, silent: Vec<Visit>) -> Verdict {
        verdict::give(self.plan, &self.wire, silent, None).await
    }

    /// The verdict on those that are still under way. None of them is blamed for a silence that we cut short.
    pub async fn interrupt(&mut self) -> Option<Verdict> {
        while let Ok(captured) = self.captured.try_recv() {
            self.tracker.take(self.plan, &self.wire, captured);
        }
        let visits = self.tracker.silent(Duration::ZERO, &[], true);
        if visits.is_empty() {
            return None;
        }
        Some(verdict::give(self.plan, &self.wire, visits, Some("the observer was stopped")).await)
    }
}
