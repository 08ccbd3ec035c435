//! From a challenge to a token: discovery, a client id, authorization and the token request.

mod identify;
mod key;
mod renew;
mod stand_in;

use http::Method;

pub(super) use self::renew::Renewals;
use super::{Purpose, Walker};
use crate::inspect::{challenge, registration};
use crate::model::contract::{Credential, Scope};
use crate::model::exchange::ExchangeRef;
use crate::model::oauth::{Challenge, Discovery};
use crate::model::profile::behaviour::ChallengeFrom;
use crate::model::quirk::Quirk;
use crate::model::record::Stop;
use crate::model::stage::Stage;
use crate::protocol::oauth::{authorize, discovery};

impl Walker<'_> {
    /// Whether this walk obtains its own token.
    pub(super) fn signs_in(&self) -> bool {
        match self.purpose {
            Purpose::Client | Purpose::Control { scope: None, .. } => !self.context.plan.has_token_header(),
            Purpose::Scope(scope) | Purpose::Control { scope: Some(scope), .. } => {
                matches!(scope.credential, Credential::OAuth(_) | Credential::Machine(_))
            }
            Purpose::DiscoveryOnly => true,
            Purpose::LocalSession => false,
        }
    }

    pub(super) async fn ask_for_challenge(&self, method: Method) -> ExchangeRef {
        let accept = if method == Method::HEAD { "application/json" } else { "*/*" };
        let request = self
            .new_session()
            .http(method)
            .header("accept", accept)
            .header("mcp-protocol-version", &self.journey.profile.behaviour.discovery.version_header);
        let request = request.with(|options| {
            options.time_limit = Some(self.stream_time_limit());
            options.persistent = true;
        });
        self.agent.wire.glance(request).await
    }

    /// Obtains a token, or else goes on with a credential that is at hand.
    pub(super) async fn sign_in(&mut self) -> Result<(), Stop> {
        let quirks_before = self.journey.quirks.clone();
        let Err(stop) = self.obtain_token().await else { return Ok(()) };
        if self.offers_no_oauth(&stop)
            && let Some(refusal) = self.journey.sign_in.challenge.clone()
            && self.take_key(&refusal)
        {
            // A client that is given a key never looks for OAuth.
            self.journey.quirks = quirks_before;
            self.journey.sign_in.discovery = None;
            return Ok(());
        }
        Box::pin(self.bypass_login(stop)).await
    }

    /// Takes those steps of a sign-in that the journey does not hold yet.
    async fn obtain_token(&mut self) -> Result<(), Stop> {
        let discovery = match self.journey.sign_in.discovery.clone() {
            Some(known) => known,
            None => self.discover().await?,
        };
        if let Some(Scope { name, credential: Credential::Machine(client), .. }) = self.purpose.scope() {
            self.journey.sign_in.bearer = Some(self.machine_token(&discovery, name, client).await?);
            return Ok(());
        }
        if self.journey.sign_in.scope.is_none() {
            self.journey.sign_in.scope = match self.purpose.credential() {
                Some(Credential::OAuth(scope)) => Some(scope.clone()),
                _ => authorize::scope(&self.journey.profile, &discovery),
            };
        }
        if self.takes_saved_sign_in(&discovery).await? {
            return Ok(());
        }
        if self.journey.sign_in.client.is_none()
            && let Err(stop) = self.identify(&discovery).await
        {
            // A guess that leads nowhere is a failure of discovery, and its only finding.
            if let Some(no_metadata) = discovery.unconfirmed
                && registration::leads_nowhere(&stop)
            {
                self.forget_guessed_endpoints();
                return Err(no_metadata);
            }
            return Err(stop);
        }
        self.obtain_grant().await
    }

    fn forget_guessed_endpoints(&mut self) {
        const LED_TO_THE_GUESS: [Quirk; 4] =
            [Quirk::NoResourceMetadata, Quirk::NoIssuerMetadata, Quirk::MetadataIsHtml, Quirk::PointerDead];
        self.journey.sign_in.discovery = None;
        self.journey.quirks.sightings.retain(|sighting| !LED_TO_THE_GUESS.contains(&sighting.quirk));
    }

    async fn discover(&mut self) -> Result<Discovery, Stop> {
        self.enter(Stage::Discovery)?;
        let first = self.journey.sign_in.challenge.clone();
        if let Some(sighting) = first.as_ref().filter(|first| first.status_in(&[401])).and_then(challenge::quirk) {
            self.journey.quirks.record_or_stop(Stage::Discovery, sighting)?;
        }
        let read = match (self.journey.profile.behaviour.discovery.challenge_from, first) {
            (ChallengeFrom::Head, _) => Some(self.ask_for_challenge(Method::HEAD).await),
            (ChallengeFrom::Get, Some(first)) if first.request.method != Method::GET => {
                Some(self.ask_for_challenge(Method::GET).await)
            }
            (_, first) => first,
        };
        let challenge = match read {
            Some(read) => {
                let (in_header, sightings) = challenge::read_as(&read, &self.journey.profile);
                self.journey.quirks.record_all_or_stop(Stage::Discovery, sightings)?;
                challenge::in_result(&read.json()["result"]).unwrap_or(in_header)
            }
            None => Challenge::default(),
        };
        let found =
            discovery::discover(&self.agent, &self.context.endpoint, challenge, &mut self.journey.quirks).await?;
        self.journey.sign_in.discovery = Some(found.clone());
        Ok(found)
    }

    async fn obtain_grant(&mut self) -> Result<(), Stop> {
        let Some(mut flow) = self.context.flow(&self.journey) else { return Ok(()) };
        flow.agent = self.agent.clone();
        self.enter(Stage::Authorize)?;
        let code = flow.authorize(&mut self.browser).await?;
        self.journey.sign_in.authorized = true;
        self.enter(Stage::Token)?;
        let grant = flow.redeem(&code).await?;
        self.context.cleanup.grant(&flow, &grant);
        let quirks = grant.sightings.clone();
        self.journey.sign_in.grant = Some(grant);
        self.journey.quirks.record_all_or_stop(Stage::Token, quirks)
    }
}
