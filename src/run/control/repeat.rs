//! Walks a failed step again, alone, to tell a fault from chance and from the load of the other clients.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::RwLock;

use super::replay;
use crate::base::lock;
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::{INVALID_PARAMS, SESSION_HEADER};
use crate::model::record::{Attempt, Cause, Ending, Journey, Stop};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};
use crate::wire::is_a_failure;

/// For one client, whatever goes wrong on the way.
const MAX_WALKS: u32 = 8;
/// For a step that the wire may not repeat by itself, such as a registration.
const MAX_SPENT_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);
/// A failure that took this long is repeated once in a run, not once for each client.
const SLOW: Duration = Duration::from_secs(1);
/// How many copies of a client are sent together to provoke a failure, in each of two rounds.
const COPIES: usize = 4;

/// What makes two clients' failures the same.
type Signature = (Stage, Ending, Option<u16>);

/// A stop, or a call that went wrong without stopping the client.
struct Trouble {
    stop: Stop,
    exchange: ExchangeRef,
    /// The call's place among the client's calls.
    call: Option<usize>,
}

#[derive(Default)]
pub struct Repeats {
    /// Shared while clients overlap; held whole by one that needs to be alone.
    pub turns: RwLock<()>,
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
                let _shared = self.turns.read().await;
                current.journey.controls = replay::controls(context, &current.journey).await;
            }
            let Some(trouble) = trouble_to_repeat(context, &current.journey) else { break };
            let _alone = self.turns.write().await;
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
            let stop_again = again.journey.stop.as_ref().filter(|stop| stop.is_transient());
            let was_unanswered = stop_again
                .and_then(|stop| stop.exchange.as_ref())
                .is_some_and(|answer| !answer.request.is_idempotent() && answer.elapsed < SLOW && !answer.cut_short());
            if was_unanswered && tries < MAX_SPENT_TRIES {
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

    /// Records why a trouble went away in the walk `alone`, and returns the newest walk that got past it.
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

/// What is worth a repeat in a journey, if anything.
fn trouble_to_repeat(context: &Context<'_>, journey: &Journey) -> Option<Trouble> {
    if journey.called_a_destructive_tool() {
        return None;
    }
    let Some(stop) = journey.stop.as_ref().filter(|stop| !stop.is_done()) else {
        return troubled_calls(context, journey).into_iter().next();
    };
    let exchange = stop.exchange.clone()?;
    let may_be_chance = match &exchange.error {
        None | Some(WireError::Timeout(_) | WireError::Broken(_) | WireError::Exited(_)) => true,
        Some(WireError::Connect(_)) => journey.contact.is_some(),
        Some(_) => false,
    };
    let is_open =
        stop.needs_attribution() || (matches!(stop.cause(), Some(Cause::Quirk(_))) && is_a_failure(&exchange));
    let is_explained = journey.controls.are_conclusive();
    let trouble = Trouble { stop: stop.clone(), exchange, call: None };
    // Another's client may be in real use, so a grant is started with it again only if the first came to nothing.
    let starts_a_grant = matches!(trouble.start(journey), Stage::Authorize | Stage::Token);
    let may_repeat = !starts_a_grant
        || stop.is_transient()
        || journey.sign_in.client.as_ref().is_some_and(|client| client.is_ours());
    (may_be_chance && is_open && may_repeat && !is_explained && !stop.is_unfinished()).then_some(trouble)
}

fn troubled_calls(context: &Context<'_>, journey: &Journey) -> Vec<Trouble> {
    let mut troubles = Vec::new();
    for (index, call) in journey.calls.iter().flatten().enumerate() {
        let Attempt::Sent(_, reply) = &call.attempt else { continue };
        let entry = call.asked.map(|index| &context.plan.policy.contract.calls[index].entry);
        let is_meant = entry.is_some_and(|entry| entry.is_error)
            || reply.needed_person
            || reply.error_code() == Some(INVALID_PARAMS)
            || reply.exchange.status_in(&[401, 403]);
        let budget = entry.and_then(|entry| entry.max_ms);
        let problem = match (reply.complaint(), budget) {
            (Some(complaint), _) if !is_meant => complaint,
            (_, Some(budget)) if reply.exchange.elapsed > Duration::from_millis(budget) => {
                format!("took over {budget} ms")
            }
            _ => continue,
        };
        let stop =
            Stop::new(Stage::Calls, Cause::TroubledCall, format!("{}: {problem}", call.tool)).at(&reply.exchange);
        troubles.push(Trouble { stop, exchange: reply.exchange.clone(), call: Some(index) });
    }
    troubles
}

impl Trouble {
    fn signature(&self) -> Signature {
        (self.stop.stage, self.stop.ending, self.exchange.status())
    }

    fn is_costly(&self) -> bool {
        self.call.is_some() || self.exchange.elapsed >= SLOW || self.exchange.request.is_stdio()
    }

    fn refuses_a_grant(&self, journey: &Journey) -> bool {
        self.stop.stage >= Stage::Initialize && self.exchange.status_in(&[401]) && journey.sign_in.grant.is_some()
    }

    /// The stage from which the step is walked again.
    fn start(&self, journey: &Journey) -> Stage {
        if self.refuses_a_grant(journey) { Stage::Authorize } else { self.stop.stage }
    }

    fn checkpoint(&self, failed: &Walk) -> Checkpoint {
        let mut start = failed.before(self.start(&failed.journey));
        // What was seen in the failed answer is seen again if it is still there.
        let serial = self.exchange.serial;
        start
            .journey
            .quirks
            .sightings
            .retain(|sighting| sighting.exchange.as_ref().is_none_or(|seen| seen.serial != serial));
        start
    }

    /// Walks the step and all that follows it, one request at a time.
    async fn walk(&self, context: &Context<'_>, failed: &Walk, purpose: Purpose<'_>) -> Walk {
        Box::pin(walk(context, self.checkpoint(failed), purpose, Pace { serial: true, ..Pace::default() })).await
    }

    fn is_absent_from(&self, context: &Context<'_>, journey: &Journey) -> bool {
        let call_is_troubled = || troubled_calls(context, journey).iter().any(|other| other.call == self.call);
        journey.passed(self.stop.stage) && (self.call.is_none() || !call_is_troubled())
    }

    /// The trouble of `first` that `again` does not have, if there is one.
    fn gone_from(&self, context: &Context<'_>, first: &Journey, again: &Journey) -> Option<Trouble> {
        if self.call.is_some() {
            let before = troubled_calls(context, first);
            if troubled_calls(context, again).len() >= before.len() {
                return None;
            }
            return before.into_iter().find(|trouble| trouble.is_absent_from(context, again));
        }
        // A step that had no answer and has one now has got past that failure, whatever the answer is.
        let is_answered_now = self.exchange.is_transient()
            && again
                .stop
                .as_ref()
                .is_some_and(|stop| stop.stage >= self.stop.stage && !stop.is_transient() && !stop.is_unfinished());
        let gone = Trouble { stop: self.stop.clone(), exchange: self.exchange.clone(), call: None };
        (is_answered_now || self.is_absent_from(context, again)).then_some(gone)
    }

    fn may_come_from_overlap(&self, context: &Context<'_>, journey: &Journey) -> bool {
        let stage = self.stop.stage;
        // Copies of these would register again, or fail by chance too often to tell.
        if context.plan.is_stdio() || stage <= Stage::Register || (stage.is_sign_in() && self.exchange.is_transient()) {
            return false;
        }
        if self.start(journey).is_sign_in() && !journey.sign_in.client.as_ref().is_some_and(|client| client.is_ours()) {
            return false;
        }
        // A server with room for one session, or for one grant a user, drops each when the next begins.
        let has_session = self.exchange.request.headers.get(SESSION_HEADER).is_some();
        let lost_session = has_session && crate::inspect::signatures::hints_at_lost_session(&self.exchange);
        self.exchange.overlapped || lost_session || self.refuses_a_grant(journey)
    }

    /// Whether copies of the client, sent together, meet it again in each of two rounds, and too often for chance.
    async fn comes_back_under_overlap(&self, context: &Context<'_>, failed: &Walk, purpose: Purpose<'_>) -> bool {
        // A session or a token that was displaced may last until the tools are listed.
        let last = if self.stop.stage == Stage::Initialize { Stage::Tools } else { self.stop.stage };
        let purpose = purpose.control(last);
        let mut failures = 0;
        for _ in 0..2 {
            let copies = join_all(
                (0..COPIES).map(|_| Box::pin(walk(context, self.checkpoint(failed), purpose, Pace::default()))),
            )
            .await;
            let met_it = |copy: &&Walk| !copy.journey.passed(last) || !self.is_absent_from(context, &copy.journey);
            let failed = copies.iter().filter(met_it).count();
            if failed == 0 {
                return false;
            }
            failures += failed;
        }
        failures > 2
    }
}
