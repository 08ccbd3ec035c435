//! Controls: what is tried after a client fails, to find the one thing that matters. All are bounded.
//!
//! The [`Scheduler`] takes each client through three phases. A client does not wait for the others to finish a
//! phase; the lock `Repeats::exclusive` keeps apart what must not overlap.
//!
//! 1. **First walks, together.** All clients walk at once, each with a share of the lock. The failed request of one
//!    that stops is then sent again with small changes (`replay`), with a share of the lock too.
//! 2. **Repeats, alone.** The failure may be chance, or come of our own load. So the client takes the whole lock,
//!    which waits for the walks under way, and walks the step again, one request at a time (`repeat`).
//! 3. **Variations.** If the failure stands, the client waits briefly for the others' first walks, to learn who got
//!    through. Then, with a share of the lock again, it walks the step with one thing changed at a time
//!    (`variation`), until a change passes and holds up (`search`).
//!
//! Over stdio, first walks and variations also take turns at the server's process.

mod axis;
pub(super) mod repeat;
mod replay;
mod search;
mod trouble;
mod variation;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::timeout;

use self::repeat::Repeats;
use self::search::Search;
use super::Context;
use super::journey::{Checkpoint, Pace, Purpose, Walk, walk};
use crate::model::exchange::WireError;
use crate::model::profile::{Key, Profile};
use crate::model::record::{AddressWaiver, Journey, Stop};
use crate::model::stage::Stage;

/// How long a failed client waits for the others before it is judged without them.
const PEER_GRACE: Duration = Duration::from_secs(2);

/// Decides which walks of a run overlap, and which are alone.
pub struct Scheduler {
    clients: usize,
    repeats: Repeats,
    /// The first walks that are over.
    finished: watch::Sender<Vec<Arc<Journey>>>,
    /// How many clients are through with their repeats too.
    settled: watch::Sender<usize>,
    /// Held by the client whose process is running. No client starts a server more than once at a time.
    process: Mutex<()>,
    /// Whether a process, alone, has let a request time out. The other clients then wait for theirs together.
    is_silent: AtomicBool,
}

impl Scheduler {
    pub fn new(clients: usize) -> Self {
        Self {
            clients,
            repeats: Repeats::default(),
            finished: watch::Sender::new(Vec::new()),
            settled: watch::Sender::new(0),
            process: Mutex::new(()),
            is_silent: AtomicBool::new(false),
        }
    }

    /// Walks one client, and looks into its failure if it has one.
    pub async fn walk(&self, context: &Context<'_>, profile: &Arc<Profile>) -> Walk {
        let first = self.walk_from(context, Checkpoint::new(context, profile)).await;
        match without_its_origin(context, &first.journey) {
            Some(start) => Box::pin(self.walk_from(context, start)).await,
            None => first,
        }
    }

    async fn walk_from(&self, context: &Context<'_>, start: Checkpoint) -> Walk {
        let is_first = start.journey.origin_refused.is_none();
        let first = {
            let _process = self.turn_at_the_process(context).await;
            let _shared = self.repeats.exclusive.read().await;
            let first = walk(context, start, Purpose::Client, Pace::default()).await;
            let answer = first.journey.stop.as_ref().and_then(|stop| stop.exchange.as_ref());
            if answer.is_some_and(|answer| matches!(answer.error, Some(WireError::Timeout(_)))) {
                self.is_silent.store(true, Relaxed);
            }
            first
        };
        if is_first {
            self.finished.send_modify(|finished| finished.push(Arc::new(first.journey.clone())));
        }
        let mut walk = Box::pin(self.repeats.settle(context, first, Purpose::Client)).await;
        if is_first {
            self.settled.send_modify(|settled| *settled += 1);
        }
        if let Some(stop) = walk.journey.failure().filter(|stop| stop.needs_attribution()).cloned()
            && !walk.journey.called_a_destructive_tool()
        {
            Box::pin(self.vary(context, &mut walk, &stop)).await;
        }
        walk
    }

    async fn turn_at_the_process(&self, context: &Context<'_>) -> Option<MutexGuard<'_, ()>> {
        if !context.plan.is_stdio() {
            return None;
        }
        let turn = self.process.lock().await;
        if self.is_silent.load(Relaxed) { None } else { Some(turn) }
    }

    /// Does `work` beside the clients, once one has been served or all have ended.
    /// It is given the profile of one that reached the server.
    pub async fn beside<T>(&self, context: &Context<'_>, work: impl AsyncFnOnce(Option<Arc<Profile>>) -> T) -> T {
        let (mut served, mut settled) = (context.first_served.subscribe(), self.settled.subscribe());
        tokio::select! {
            _ = served.wait_for(Option::is_some) => {}
            _ = settled.wait_for(|settled| *settled == self.clients) => {}
        }
        let contacted = self
            .finished
            .borrow()
            .iter()
            .find(|journey| journey.contact.is_some())
            .map(|journey| journey.profile.clone());
        let reached = served.borrow().clone().or(contacted);
        let _shared = self.repeats.exclusive.read().await;
        work(reached).await
    }

    /// Looks for the one difference that makes a client fail, and records what was tried in its controls.
    async fn vary(&self, context: &Context<'_>, failed: &mut Walk, stop: &Stop) {
        let Some(exchange) = &stop.exchange else { return };
        if !matches!(exchange.error, None | Some(WireError::Timeout(_) | WireError::Broken(_))) {
            return;
        }
        let peers = self.peers_past(stop.stage).await;
        failed.journey.controls.others_passed = !peers.is_empty();
        let search = Search::new(context, &failed.journey, stop, exchange).await;
        let changes = search.changes(&failed.journey, &peers);
        let _process = self.turn_at_the_process(context).await;
        let _shared = self.repeats.exclusive.read().await;
        search.run(failed, changes).await;
    }

    /// The first walks that got through a stage, by name. Those under way are waited for only briefly.
    async fn peers_past(&self, stage: Stage) -> Vec<Arc<Journey>> {
        timeout(PEER_GRACE, self.finished.subscribe().wait_for(|finished| finished.len() == self.clients)).await.ok();
        let mut peers: Vec<Arc<Journey>> =
            self.finished.borrow().iter().filter(|peer| peer.passed(stage)).cloned().collect();
        peers.sort_by(|a, b| a.profile.name.cmp(&b.profile.name));
        peers
    }
}

/// A server on this machine rightly refuses a hosted client's web origin, and says nothing by it about the deployed
/// one. This is the client without that header, to be walked anew.
fn without_its_origin(context: &Context<'_>, journey: &Journey) -> Option<Checkpoint> {
    let stop = journey.failure()?;
    if journey.address_waiver != Some(AddressWaiver::Loopback) || journey.refused_origin().is_none() {
        return None;
    }
    let mut headers = journey.profile.behaviour.http.headers.clone();
    headers.retain(|name, _| !name.eq_ignore_ascii_case("origin"));
    let profile = journey.profile.with([(Key::HttpHeaders, json!(headers))]).ok()?;
    let mut start = Checkpoint::new(context, &Arc::new(profile));
    start.journey.origin_refused = Some(stop.clone());
    Some(start)
}
