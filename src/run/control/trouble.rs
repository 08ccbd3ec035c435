//! What went wrong in a walk: whether it is worth a repeat, how it is walked again, and whether it has gone.

use std::time::Duration;

use futures_util::future::join_all;

use crate::inspect::signatures;
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::{INVALID_PARAMS, SESSION_HEADER};
use crate::model::record::{Attempt, Cause, Ending, Journey, Stop};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};
use crate::wire::is_a_failure;

/// A failure that took this long is repeated once in a run, not once for each client.
pub const SLOW: Duration = Duration::from_secs(1);
/// How many copies of a client are sent together to provoke a failure, in each of two rounds.
const COPIES: usize = 4;

/// What makes two clients' failures the same.
pub type Signature = (Stage, Ending, Option<u16>);

/// A stop, or a call that went wrong without stopping the client.
pub struct Trouble {
    pub stop: Stop,
    pub exchange: ExchangeRef,
    /// The call's place among the client's calls.
    pub call: Option<usize>,
}

/// What is worth a repeat in a journey, if anything.
pub fn trouble_to_repeat(context: &Context<'_>, journey: &Journey) -> Option<Trouble> {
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
    if !may_be_chance || !is_open || !may_repeat || is_explained || stop.is_unfinished() {
        return None;
    }
    Some(trouble)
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
        let problem = if let Some(complaint) = reply.complaint()
            && !is_meant
        {
            complaint
        } else if let Some(budget) = budget
            && reply.exchange.elapsed > Duration::from_millis(budget)
        {
            format!("took over {budget} ms")
        } else {
            continue;
        };
        let stop =
            Stop::new(Stage::Calls, Cause::TroubledCall, format!("{}: {problem}", call.tool)).at(&reply.exchange);
        troubles.push(Trouble { stop, exchange: reply.exchange.clone(), call: Some(index) });
    }
    troubles
}

impl Trouble {
    pub fn signature(&self) -> Signature {
        (self.stop.stage, self.stop.ending, self.exchange.status())
    }

    /// Whether it is repeated only once in a run, however many clients meet it.
    pub fn is_costly(&self) -> bool {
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
    pub async fn walk(&self, context: &Context<'_>, failed: &Walk, purpose: Purpose<'_>) -> Walk {
        Box::pin(walk(context, self.checkpoint(failed), purpose, Pace { serial: true, ..Pace::default() })).await
    }

    pub fn is_absent_from(&self, context: &Context<'_>, journey: &Journey) -> bool {
        let call_is_troubled = || troubled_calls(context, journey).iter().any(|other| other.call == self.call);
        journey.passed(self.stop.stage) && (self.call.is_none() || !call_is_troubled())
    }

    /// The trouble of `first` that `again` does not have, if there is one.
    pub fn gone_from(&self, context: &Context<'_>, first: &Journey, again: &Journey) -> Option<Trouble> {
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

    /// Whether to send copies of the client together, to see if overlap is the cause.
    pub fn may_come_from_overlap(&self, context: &Context<'_>, journey: &Journey) -> bool {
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
        let lost_session = has_session && signatures::hints_at_lost_session(&self.exchange);
        self.exchange.overlapped || lost_session || self.refuses_a_grant(journey)
    }

    /// Whether copies of the client, sent together, meet it again in each of two rounds, and too often for chance.
    pub async fn comes_back_under_overlap(&self, context: &Context<'_>, failed: &Walk, purpose: Purpose<'_>) -> bool {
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
