//! A server that offers no OAuth, and wants a fixed header.

use crate::inspect::challenge;
use crate::model::contract::Credential;
use crate::model::exchange::ExchangeRef;
use crate::model::quirk::Quirk;
use crate::model::record::{Call, Stop};
use crate::model::stage::Stage;
use crate::run::journey::Walker;

impl Walker<'_> {
    /// Whether a sign-in has failed without a sign of an authorization server.
    pub(super) fn offers_no_oauth(&self, stop: &Stop) -> bool {
        let sign_in = &self.journey.sign_in;
        let names_metadata = |refusal: &ExchangeRef| challenge::read(refusal).get("resource_metadata").is_some();
        let is_metadata = |answer: &ExchangeRef| {
            let document = answer.json();
            answer.succeeded() && (document["issuer"].is_string() || document["resource"].is_string())
        };
        let has_sign = sign_in.challenge.as_ref().is_some_and(names_metadata)
            || sign_in.discovery.as_ref().is_some_and(|found| found.resource.is_some() || found.server.is_some())
            || stop.exchange.as_ref().is_some_and(is_metadata);
        stop.cause().is_some() && !has_sign
    }

    /// Gives a client that was refused the key that is at hand. Returns whether there is one.
    pub(super) fn take_key(&mut self, refusal: &ExchangeRef) -> bool {
        let credential = self.context.plan.policy.contract.stand_in().map(|scope| &scope.credential);
        let Some(Credential::Key(key)) = credential else { return false };
        if self.journey.has_credential() || !self.purpose.imitates_a_client() {
            return false;
        }
        self.journey.sign_in.key = Some(key.clone());
        self.journey.sign_in.refused_without_key = Some(refusal.clone());
        if refusal.status_in(&[401, 403]) {
            self.journey.sign_in.challenge = Some(refusal.clone());
        }
        true
    }

    /// The same for a server that lists its tools to anybody, and answers every call with an error.
    pub fn takes_key_for_calls(&mut self) -> bool {
        let first = self.journey.calls.iter().flatten().find_map(Call::sent);
        let Some(refusal) = first.map(|(_, reply)| reply.exchange.clone()) else { return false };
        !self.has_called_with_success() && !self.journey.called_a_destructive_tool() && self.take_key(&refusal)
    }

    fn has_called_with_success(&self) -> bool {
        self.journey.calls.iter().flatten().filter_map(Call::sent).any(|(_, reply)| reply.complaint().is_none())
    }

    /// Once the key has been seen to do what nothing else did, a client that cannot send one is told so.
    pub fn note_key(&mut self) -> Result<(), Stop> {
        let Some(refusal) = &self.journey.sign_in.refused_without_key else { return Ok(()) };
        let was_a_call = refusal.request.rpc_method().as_deref() == Some("tools/call");
        let has_worked = if was_a_call { self.has_called_with_success() } else { self.journey.passed(Stage::Tools) };
        if !has_worked || !self.purpose.goes_past(Stage::Tools) {
            return Ok(());
        }
        let sighting = Quirk::FixedKey.seen("the server offers no OAuth, and needs a fixed header").at(refusal);
        let outcome = self.journey.quirks.record_or_stop(Stage::Discovery, sighting);
        if outcome.is_err() {
            self.journey.forget_session();
            self.session = None;
        }
        outcome
    }
}
