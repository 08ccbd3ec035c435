//! Before the first MCP request: would the client go to this address at all?

use http::Method;

use super::Walker;
use crate::inspect::address;
use crate::model::profile::behaviour::ChallengeFrom;
use crate::model::record::{AddressWaiver, Stop};
use crate::model::stage::Stage;
use crate::wire::address::is_public;

impl Walker<'_> {
    pub(super) async fn reach(&mut self) -> Result<(), Stop> {
        if self.context.plan.is_stdio() {
            self.journey.address_waiver = Some(AddressWaiver::LocalProcess);
            return Ok(());
        }
        let addresses = self.context.wire.target_addresses().await;
        let private = addresses.iter().copied().find(|address| !is_public(*address));
        if addresses.is_empty() {
            self.journey.address_waiver = Some(AddressWaiver::Unresolved);
        } else if addresses.iter().all(|address| address.is_loopback() || address.is_unspecified()) {
            self.journey.address_waiver = Some(AddressWaiver::Loopback);
        } else if private.is_some() && self.context.plan.network.allow_private {
            self.journey.address_waiver = Some(AddressWaiver::AllowPrivate);
        } else {
            let sightings = address::quirks(&self.context.endpoint, &addresses, private);
            self.journey.quirks.record_all_or_stop(Stage::Connect, sightings)?;
        }
        if self.journey.profile.behaviour.discovery.challenge_from == ChallengeFrom::Get && self.signs_in() {
            let answer = self.ask_for_challenge(Method::GET).await;
            if answer.status_in(&[401]) {
                self.journey.contact = Some(answer.clone());
                self.journey.sign_in.challenge = Some(answer);
            }
        }
        Ok(())
    }
}
