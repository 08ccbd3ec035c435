//! Watches real clients through a reverse proxy, and says where each one stopped.

mod habits;
mod reading;
mod roster;
mod sign_in;
mod verdict;
mod visit;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinHandle;

use self::roster::Roster;
pub use self::verdict::Verdict;
use crate::base::UsageError;
use crate::config::Plan;
use crate::wire::tap::{Overheard, Tap};
use crate::wire::{Wire, relay};

const TICK: Duration = Duration::from_millis(50);

pub struct Observer<'a> {
    plan: &'a Plan,
    wire: Arc<Wire>,
    tap: Arc<Tap>,
    overheard: Receiver<Overheard>,
    relay: JoinHandle<()>,
    roster: Roster,
}

impl Drop for Observer<'_> {
    fn drop(&mut self) {
        self.relay.abort();
    }
}

impl<'a> Observer<'a> {
    pub fn start(plan: &'a Plan, listener: TcpListener) -> Result<Self, UsageError> {
        plan.results.open()?;
        let wire = Wire::new(plan.network.clone(), plan.secrets.clone()).map_err(UsageError)?;
        let (tap, overheard) = Tap::new(plan.network.target.clone());
        let relay = tokio::spawn(relay::serve(&wire, listener, tap.clone()).map_err(UsageError)?);
        Ok(Self { plan, wire, tap, overheard, relay, roster: Roster::default() })
    }

    /// Follows the traffic until a client has been silent for `idle`, or with `everyone` until all have. Each step is `told`.
    pub async fn until_silence(&mut self, idle: Duration, everyone: bool, told: &dyn Fn(&str)) -> Verdict {
        let mut tick = tokio::time::interval(TICK);
        loop {
            tokio::select! {
                Some(overheard) = self.overheard.recv() => self.roster.take(self.plan, &self.wire, overheard).iter().for_each(|line| told(line)),
                _ = tick.tick() => {
                    if self.tap.missed.swap(0, Relaxed) > 0 {
                        self.roster.lose_track();
                    }
                    let waiting = self.tap.waiting(self.plan.network.timeout);
                    let silent = if self.overheard.is_empty() { self.roster.silent(idle, &waiting, everyone) } else { Vec::new() };
                    if !silent.is_empty() {
                        return verdict::give(self.plan, &self.wire, silent, None);
                    }
                }
            }
        }
    }

    /// The verdict on those that are still under way. None of them is blamed for a silence that we cut short.
    pub fn interrupt(&mut self) -> Option<Verdict> {
        while let Ok(overheard) = self.overheard.try_recv() {
            self.roster.take(self.plan, &self.wire, overheard);
        }
        let visits = self.roster.silent(Duration::ZERO, &[], true);
        (!visits.is_empty()).then(|| verdict::give(self.plan, &self.wire, visits, Some("the observer was stopped")))
    }
}
