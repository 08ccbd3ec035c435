//! Before the first MCP request: would the client go to this address at all?

use std::net::IpAddr;

use http::Method;
use url::Url;

use super::Walker;
use crate::model::profile::behaviour::ChallengeFrom;
use crate::model::quirk::{Quirk, Sighting};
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
        self.journey.address_waiver = match &addresses[..] {
            [] => Some(AddressWaiver::Unresolved),
            all if all.iter().all(|address| address.is_loopback() || address.is_unspecified()) => {
                Some(AddressWaiver::Loopback)
            }
            all if self.context.plan.network.allow_private && !all.iter().copied().all(is_public) => {
                Some(AddressWaiver::AllowPrivate)
            }
            _ => None,
        };
        if self.journey.address_waiver.is_none() {
            self.journey.quirks.record_all_or_stop(Stage::Connect, quirks(&self.context.endpoint, &addresses))?;
        }
        if self.journey.profile.behaviour.discovery.challenge_from == ChallengeFrom::Get && self.signs_in() {
            let answer = self.ask_for_challenge(Method::GET).await;
            if answer.status_in(&[401]) {
                (self.journey.contact, self.journey.sign_in.challenge) = (Some(answer.clone()), Some(answer));
            }
        }
        Ok(())
    }
}

fn quirks(endpoint: &Url, addresses: &[IpAddr]) -> Vec<Sighting> {
    let host = endpoint.host_str().unwrap_or_default();
    [
        addresses
            .iter()
            .find(|address| !is_public(**address))
            .map(|address| Quirk::PrivateAddress.seen(format!("{host} is at the private address {address}"))),
        (!addresses.iter().any(IpAddr::is_ipv4)).then(|| Quirk::NoIpv4.seen(format!("{host} has only IPv6 addresses"))),
        (endpoint.scheme() == "http").then(|| Quirk::PlainHttp.seen("the endpoint is plain HTTP, not HTTPS")),
        endpoint.port().map(|port| Quirk::OtherPort.seen(format!("the endpoint is on port {port}, not 443"))),
    ]
    .into_iter()
    .flatten()
    .collect()
}
