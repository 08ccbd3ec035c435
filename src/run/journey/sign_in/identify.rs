//! How a walk comes by its OAuth client: from the user, a metadata document, an earlier run or a new registration.

use crate::model::oauth::{Client, Discovery, Origin};
use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::side_effect::Resource;
use crate::model::stage::Stage;
use crate::protocol::oauth::register;
use crate::protocol::store::Slot;
use crate::run::journey::Walker;

impl Walker<'_> {
    /// Gives the journey an OAuth client, from the first source that has one.
    pub(super) async fn identify(&mut self, discovery: &Discovery) -> Result<(), Stop> {
        self.enter(Stage::Register)?;
        let profile = &self.journey.profile;
        let redirect_uri = register::redirect_uri(profile, discovery, &self.context.endpoint);
        if let Some(given) = self.context.plan.static_clients.get(&profile.name) {
            self.journey.sign_in.client = Some(register::given(given, discovery, redirect_uri));
            return Ok(());
        }
        // Why we register where the real client would use its document.
        let note = match register::by_document(profile, discovery, &self.context.endpoint) {
            Some(Ok(client)) => {
                self.journey.sign_in.client = Some(client);
                return Ok(());
            }
            Some(Err(why)) if discovery.endpoints.registration.is_none() => {
                return Err(Stop::new(Stage::Register, Reason::VendorOnly, why));
            }
            Some(Err(why)) => Some(why),
            None => None,
        };
        let slot = self.registration_slot(discovery);
        if !self.purpose.is_control()
            && let Some(slot) = &slot
            && let Some(kept) = slot.load().map_err(store_failed)?
            && kept.client.redirect_uri == redirect_uri
        {
            kept.client.hide_from(&self.agent.wire.secrets);
            self.journey.sign_in.client = Some(Client { origin: Origin::Kept, note, ..kept.client });
            return Ok(());
        }
        self.register(discovery, redirect_uri, slot, note).await
    }

    /// Where `--reuse-registration` keeps this client's registration, if it applies.
    fn registration_slot(&self, discovery: &Discovery) -> Option<Slot> {
        let plan = self.context.plan;
        if !plan.reuse_registration || !self.purpose.imitates_a_client() {
            return None;
        }
        Some(plan.store.as_ref()?.registration(&self.journey.profile.name, &discovery.issuer, &self.context.endpoint))
    }

    /// Registers dynamically. The client is saved in the `slot`, or else noted for removal at the end of the run.
    async fn register(
        &mut self,
        discovery: &Discovery,
        redirect_uri: String,
        slot: Option<Slot>,
        note: Option<String>,
    ) -> Result<(), Stop> {
        let cleanup = &self.context.cleanup;
        let scope = self.journey.sign_in.scope.as_deref();
        let registered = register::register(&self.agent, discovery, redirect_uri, scope).await;
        if let Err(Stop { exchange: Some(answer), ending: Ending::Failed(Cause::Answer | Cause::Limit), .. }) =
            &registered
            && answer.succeeded()
            && !answer.is_html()
        {
            cleanup.unconfirmed(Resource::Registration, answer);
        }
        let (client, quirks) = registered?;
        let usable = self.journey.quirks.record_all_or_stop(Stage::Register, quirks);
        // A control's client differs from the profile's, unless it replaces a lost one.
        let keeps = usable.is_ok() && client.is_ours() && self.purpose.goes_past(Stage::Register);
        let saved = if keeps && let Some(slot) = slot { Some(slot.save(&client, None)) } else { None };
        if let Some(Ok(())) = saved {
            cleanup.kept_registration(&self.journey.profile.name, &client);
        } else {
            cleanup.registration(&self.agent, &client, discovery.endpoints.registration.as_ref());
        }
        self.journey.sign_in.client = Some(Client { note, ..client });
        if let Some(Err(problem)) = saved {
            return Err(store_failed(problem));
        }
        usable
    }
}

fn store_failed(problem: String) -> Stop {
    Stop::new(Stage::Register, Cause::OwnInput, problem)
}
