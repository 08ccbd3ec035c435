//! Walks a failed step again, alone, to tell a fault from chance and from the load of the other clients.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::RwLock;

use super::replay;
use super::trouble::{SLOW, Signature, Trouble, trouble_to_repeat};
use crate::base::lock;
use crate::model::record::Journey;
use crate::run::Context;
use crate::run::journey::{Purpose, Walk};

/// For one client, whatever goes wrong on the way.
const MAX_WALKS: u32 = 8;
/// For a step that the wire may not repeat by itself, such as a registration.
const MAX_SPENT_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);

/// The lock under which a step is repeated alone, and what earlier repeats have shown.
#[derive(Default)]
pub struct Repeats {
    /// Shared while clients overlap; held whole by one that needs to be alone.
    pub exclusive: RwLock<()>,
    failed_alone: Mutex<HashSet<Signature>>,
    /// For the failures that went away alone: whether overlap brought them back.
    comes_with_overlap: Mutex<HashMap<Signature, bool>>,
}

impl Repeats {
    /// The walk that counts: `current`, or a later one that got past what went wrong in it.
    pub async fn settle(&self, context: &Context<'_>, mut current: Walk, purpose: Purpose<'_>) -> Walk {
        let mut tries = 0;
        for _ in 0..MAX_WALKS {
            if tries == 0 {
                let _shared = self.exclusive.read().await;
                current.journey.controls = replay::controls(context, &current.journey).await;
            }
            let Some(trouble) = trouble_to_repeat(context, &current.journey) else { break };
            let _alone = self.exclusive.write().await;
            if trouble.is_costly() && lock(&self.failed_alone).contains(&trouble.signature()) {
                break;
            }
            tries += 1;
            if trouble.exchange.is_transient() {
                context.wire.rest(PAUSE * tries).await;
            }
            let again = trouble.walk(context, &current, purpose).await;
            if let Some(gone) = trouble.gone_from(context, &current.journey, &again.journey) {
                current = self.explain(context, &gone, &current, again, purpose).await;
                tries = 0;
                continue;
            }
            // Neither try has had an answer, or the second has not.
            if is_worth_another_try(&again.journey) && tries < MAX_SPENT_TRIES {
                continue;
            }
            if again.journey.failure().is_some() || trouble.call.is_some() {
                lock(&self.failed_alone).insert(trouble.signature());
                current.journey.controls.repeat_passed = Some(false);
            }
            break;
        }
        current
    }

    /// Records why a trouble went away in the walk `alone`, and reexclusive the newest walk that got past it.
    async fn explain(
        &self,
        context: &Context<'_>,
        gone: &Trouble,
        first: &Walk,
        mut alone: Walk,
        purpose: Purpose<'_>,
    ) -> Walk {
        if context.plan.is_stdio() && gone.exchange.overlapped {
            // No client starts several copies of one server. That load was ours.
            return alone;
        }
        let known = lock(&self.comes_with_overlap).get(&gone.signature()).copied();
        let mut by_overlap = known == Some(true);
        if known.is_none() && gone.may_come_from_overlap(context, &first.journey) {
            let came_back = gone.comes_back_under_overlap(context, first, purpose).await;
            // The copies may have displaced the session or the token, so this walk is needed either way.
            let last = gone.walk(context, first, purpose).await;
            if gone.is_absent_from(context, &last.journey) {
                by_overlap = came_back;
                alone = last;
            }
            lock(&self.comes_with_overlap).insert(gone.signature(), by_overlap);
        }
        if by_overlap {
            alone.journey.failed_only_concurrently = Some(gone.stop.clone());
        } else {
            context.wire.note_recovery(&gone.exchange);
        }
        alone
    }
}

/// Whether a walk stopped at a quick, transient failure of a request that the wire may not repeat by itself.
fn is_worth_another_try(journey: &Journey) -> bool {
    let Some(stop) = &journey.stop else { return false };
    let Some(answer) = &stop.exchange else { return false };
    stop.is_transient() && !answer.request.is_idempotent() && answer.elapsed < SLOW && !answer.cut_short()
}
