//! The search for a culprit: walks a failed step with one change after another, until one passes and holds up.

use std::sync::Arc;

use super::replay;
use super::variation::{self, Change};
use crate::model::exchange::Exchange;
use crate::model::oauth::Origin;
use crate::model::record::{Cause, Difference, Journey, Stop, Variation};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};

/// Not counting protocol versions, all of which are tried.
const MAX_VARIATIONS: usize = 10;

/// One client's failure, and the terms on which its step is walked again.
pub struct Search<'a> {
    context: &'a Context<'a>,
    stop: &'a Stop,
    /// The exchange at which the client stopped.
    exchange: &'a Exchange,
    /// Whether a control may start a grant: the OAuth client is not another's, and the password may still be sent.
    may_grant: bool,
    pace: Pace,
}

impl<'a> Search<'a> {
    /// Waits for the first try of the password, if one is under way.
    pub async fn new(context: &'a Context<'a>, journey: &Journey, stop: &'a Stop, exchange: &'a Exchange) -> Self {
        let login_is_spent = match &context.login {
            Some(login) => login.is_spent().await,
            None => false,
        };
        let may_grant = journey.sign_in.client.as_ref().is_none_or(|client| client.is_ours() && !login_is_spent);
        let pace = Pace { time_limit: Some(replay::time_limit(journey)), ..Pace::default() };
        Self { context, stop, exchange, may_grant, pace }
    }

    /// The changes that may be tried, likeliest first. `peers` got through the step.
    pub fn changes(&self, journey: &Journey, peers: &[Arc<Journey>]) -> Vec<Change> {
        // A refusal may depend on the request. A crash or silence is worth varying only if somebody got past it.
        let tries_neutral = self.was_refused() || !peers.is_empty();
        let mut chosen = Vec::new();
        let mut counted = 0;
        for change in variation::changes(self.context, journey, self.stop, peers, tries_neutral) {
            if !self.allows(&change, journey) {
                continue;
            }
            if change.difference == Difference::ProtocolVersion {
                chosen.push(change);
            } else if counted < MAX_VARIATIONS {
                counted += 1;
                chosen.push(change);
            }
        }
        chosen
    }

    fn was_refused(&self) -> bool {
        matches!(self.exchange.status(), Some(300..500))
            || (self.exchange.is_event_stream() && self.exchange.error.is_some())
            || (self.stop.stage == Stage::Initialize && matches!(self.stop.cause(), Some(Cause::RpcError(_))))
    }

    fn failed_in_a_grant(&self) -> bool {
        matches!(self.stop.stage, Stage::Authorize | Stage::Token)
    }

    fn allows(&self, change: &Change, journey: &Journey) -> bool {
        if change.needs_new_grant() && journey.sign_in.stand_in().is_some() {
            return false;
        }
        let starts_a_grant = self.failed_in_a_grant() || change.needs_new_grant();
        !starts_a_grant || self.may_grant || change.client.is_some()
    }

    /// Tries the changes in order, and records the outcome in the controls of `failed`.
    pub async fn run(&self, failed: &mut Walk, changes: Vec<Change>) {
        let was_kept = failed.journey.sign_in.client.as_ref().is_some_and(|client| client.origin == Origin::Kept);
        if was_kept && self.failed_in_a_grant() {
            failed.journey.controls.new_registration_passed = self.passes(failed.before(Stage::Register)).await;
        }
        if failed.journey.controls.new_registration_passed || failed.journey.controls.are_conclusive() {
            return;
        }
        // Unless the failure repeats, whatever is varied first would take the blame.
        let may_repeat = self.may_grant || !self.stop.stage.is_sign_in();
        if failed.journey.controls.repeat_passed.is_none() && !changes.is_empty() && may_repeat {
            failed.journey.controls.repeat_passed = Some(self.passes(failed.before(self.stop.stage)).await);
        }
        if failed.journey.controls.repeat_passed == Some(true) {
            return;
        }
        for change in changes {
            let Some(variation) = self.try_change(failed, change).await else {
                failed.journey.controls.variations.clear();
                failed.journey.controls.repeat_passed = Some(true);
                return;
            };
            let passed = variation.passed;
            failed.journey.controls.variations.push(variation);
            if passed {
                return;
            }
        }
    }

    /// Walks the step with one change. `None` if that shows the step to pass and fail by chance.
    async fn try_change(&self, failed: &mut Walk, change: Change) -> Option<Variation> {
        let stage = self.stop.stage;
        let from = if change.needs_new_grant() { stage.min(Stage::Authorize) } else { stage };
        let Change { difference, profile, client, own, tried, own_is_known } = change;
        let mut start = failed.before(from);
        if difference == Difference::Scope {
            start.journey.sign_in.scope = None;
        }
        if client.is_some() {
            start.journey.sign_in.client = client;
        }
        start.journey.profile = Arc::new(profile);

        let varied = self.walk(start.clone()).await;
        failed.journey.controls.found_http_sse |= varied.followed_endpoint_event;
        // At the first request a challenge is success enough, but not an endpoint that leads nowhere.
        let led_nowhere = varied.followed_endpoint_event && varied.failure().is_some();
        let passed = varied.passed(stage) && !led_nowhere;
        if passed && !self.holds_up(&start, failed, from).await {
            return None;
        }
        Some(Variation { difference, own, tried, own_is_known, passed })
    }

    /// With a server that fails by chance, some variation passes in the end. So a culprit must pass twice more, and
    /// the unchanged step, if it had an answer, must fail twice more. A plain refusal to register needs neither.
    async fn holds_up(&self, varied: &Checkpoint, failed: &Walk, from: Stage) -> bool {
        if self.stop.stage == Stage::Register && matches!(self.exchange.status(), Some(400..500)) {
            return true;
        }
        for _ in 0..2 {
            if !self.passes(varied.clone()).await {
                return false;
            }
        }
        if self.exchange.error.is_none() {
            for _ in 0..2 {
                if self.passes(failed.before(from)).await {
                    return false;
                }
            }
        }
        true
    }

    async fn passes(&self, start: Checkpoint) -> bool {
        self.walk(start).await.passed(self.stop.stage)
    }

    async fn walk(&self, start: Checkpoint) -> Journey {
        Box::pin(walk(self.context, start, Purpose::Client.control(self.stop.stage), self.pace)).await.journey
    }
}
