//! What a client does about a challenge: signs in, asks for more scope, follows a move or refreshes its token.

use crate::base::json;
use crate::inspect::challenge;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, Stop};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::oauth::{authorize, discovery};
use crate::run::journey::Walker;

const MAX_STEP_UPS: usize = 2;

/// What the client has done about refusals of its token.
#[derive(Default)]
pub struct Renewals {
    /// The 401 that led to a refresh.
    refreshed_after: Option<ExchangeRef>,
    moved: bool,
    step_ups: usize,
}

impl Walker<'_> {
    /// Whether the client would take this answer to a call as a reason to sign in.
    pub fn is_challenge(&self, reply: &Reply) -> bool {
        let in_result = self.journey.profile.behaviour.oauth.tool_challenge
            && !self.journey.has_credential()
            && reply.result().and_then(challenge::in_result).is_some();
        (in_result && self.signs_in()) || self.wider_scope(&reply.exchange).is_some()
    }

    /// The scope with which the client would sign in again after this refusal, if it steps up.
    fn wider_scope(&self, exchange: &Exchange) -> Option<String> {
        let challenge = challenge::read(exchange);
        let rules = &self.journey.profile.behaviour.oauth;
        let willing = rules.steps_up
            && (rules.steps_up_in_handshake || self.journey.handshake.is_some())
            && self.journey.sign_in.grant.is_some()
            && self.purpose.imitates_a_client()
            && self.renewals.step_ups < MAX_STEP_UPS;
        if !willing || !exchange.status_in(&[401, 403]) || !challenge.wants_more_scope() {
            return None;
        }
        let discovery = self.journey.sign_in.discovery.as_ref()?;
        let wanted = match challenge.get("scope") {
            Some(scope) => vec![scope],
            None => json::strings(discovery.resource_says("scopes_supported")),
        };
        let current = self.journey.sign_in.scope.as_deref();
        let wider = authorize::union(current.into_iter().chain(wanted))?;
        if current == Some(wider.as_str()) { None } else { Some(wider) }
    }

    /// Does what the client does about a refusal. `Ok`: it tries again.
    pub async fn answer_challenge(&mut self, stop: Stop) -> Result<(), Stop> {
        if !self.signs_in() || !stop.needs_attribution() {
            return Err(stop);
        }
        let Some(exchange) = stop.exchange.clone() else { return Err(stop) };
        let asks = exchange.status_in(&[401])
            || (exchange.status_in(&[403]) && challenge::read(&exchange).wants_more_scope())
            || challenge::is_taken_for_one(&exchange, &self.journey.profile)
            || stop.is(Cause::ChallengeInResult);
        if asks && !self.journey.has_credential() {
            self.journey.contact.get_or_insert_with(|| exchange.clone());
            self.journey.sign_in.challenge = Some(exchange);
            return self.sign_in().await;
        }
        // Not every server that wants a key says so with 401.
        let may_want_a_key = exchange.status().is_some() && !exchange.is_transient();
        if may_want_a_key && !self.journey.called_a_destructive_tool() && self.take_key(&exchange) {
            return Ok(());
        }
        if exchange.status_in(&[401]) {
            self.doubt_machine_token().await;
            if Box::pin(self.renew_saved_sign_in()).await? {
                return Ok(());
            }
        }
        if let Some(wider) = self.wider_scope(&exchange) {
            self.renewals.step_ups += 1;
            self.journey.sign_in.scope = Some(wider);
            return self.obtain_grant().await;
        }
        let renews = exchange.status_in(&[401]) && self.journey.sign_in.grant.is_some() && !self.purpose.is_control();
        if renews && (self.follow_move(&exchange).await? || self.refresh(&exchange).await) { Ok(()) } else { Err(stop) }
    }

    /// Signs in anew if the server now names another authorization server.
    async fn follow_move(&mut self, refusal: &ExchangeRef) -> Result<bool, Stop> {
        if self.renewals.moved {
            return Ok(false);
        }
        self.renewals.moved = true;
        // What this second discovery sees is no finding.
        let mut unrecorded = self.journey.quirks.clone();
        let found =
            discovery::discover(&self.agent, &self.context.endpoint, challenge::read(refusal), &mut unrecorded).await;
        let Ok(found) = found else { return Ok(false) };
        let has_moved = self.journey.sign_in.discovery.as_ref().is_some_and(|before| before.issuer != found.issuer);
        if found.resource.is_none() || !has_moved {
            return Ok(false);
        }
        self.journey.sign_in.move_to(found);
        self.sign_in().await?;
        Ok(true)
    }

    /// Refreshes the token, once in a walk. Returns whether there is a new one.
    async fn refresh(&mut self, refusal: &ExchangeRef) -> bool {
        if !self.journey.profile.behaviour.oauth.refreshes_on_401 || self.renewals.refreshed_after.is_some() {
            return false;
        }
        let Some(token) = self.journey.sign_in.grant.as_ref().and_then(|grant| grant.refresh.clone()) else {
            return false;
        };
        let Some(flow) = self.context.flow(&self.journey) else { return false };
        self.renewals.refreshed_after = Some(refusal.clone());
        let Ok(mut grant) = flow.refresh(&token).await else { return false };
        self.context.cleanup.grant(&flow, &grant);
        grant.refresh.get_or_insert(token);
        self.journey.sign_in.grant = Some(grant);
        true
    }

    /// Records it as a quirk if the walk got through only after a refresh.
    pub fn note_renewal(&mut self) -> Result<(), Stop> {
        let Some(refusal) = &self.renewals.refreshed_after else { return Ok(()) };
        let sighting = Quirk::TokenFirstUseRefused
            .seen(format!("a new token was refused, and a refreshed one accepted: {}", describe::exchange(refusal)));
        self.journey.quirks.record_or_stop(Stage::Token, sighting.at(refusal))
    }
}
