//! From a challenge to a token, and what a client does when it is challenged again.

use http::Method;

use super::{Purpose, Walker};
use crate::inspect::challenge;
use crate::model::contract::Credential;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::oauth::{Client, Discovery, Origin};
use crate::model::profile::behaviour::ChallengeFrom;
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::reply::Reply;
use crate::model::side_effect::Resource;
use crate::model::stage::Stage;
use crate::protocol::oauth::token::AuthorizationGrant;
use crate::protocol::oauth::{authorize, discovery, register};

const MAX_STEP_UPS: usize = 2;

/// What the client has done about refusals of its token.
#[derive(Default)]
pub(super) struct Renewals {
    /// The 401 that led to a refresh.
    refreshed_after: Option<ExchangeRef>,
    moved: bool,
    step_ups: usize,
}

impl Walker<'_> {
    /// Whether this walk obtains its own token.
    pub(super) fn signs_in(&self) -> bool {
        match self.purpose {
            Purpose::Client | Purpose::Control { scope: None, .. } => !self.context.plan.has_token_header(),
            Purpose::Scope(scope) | Purpose::Control { scope: Some(scope), .. } => {
                matches!(scope.credential, Credential::OAuth(_))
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

    /// Whether the client would take this answer to a call as a reason to sign in.
    pub(super) fn is_challenge(&self, reply: &Reply) -> bool {
        let in_result = self.journey.profile.behaviour.oauth.tool_challenge
            && self.journey.token().is_none()
            && reply.result().and_then(challenge::in_result).is_some();
        (in_result && self.signs_in()) || self.wider_scope(&reply.exchange).is_some()
    }

    fn wider_scope(&self, exchange: &Exchange) -> Option<String> {
        let challenge = challenge::read(exchange);
        let rules = &self.journey.profile.behaviour.oauth;
        let willing = rules.steps_up
            && (rules.steps_up_in_handshake || self.journey.handshake.is_some())
            && self.journey.sign_in.grant.is_some()
            && self.purpose.imitates_a_client()
            && self.renewals.step_ups < MAX_STEP_UPS;
        let discovery = self
            .journey
            .sign_in
            .discovery
            .as_ref()
            .filter(|_| willing && exchange.status_in(&[401, 403]) && challenge.wants_more_scope())?;
        let wanted = challenge.get("scope").map_or_else(
            || crate::base::json::strings(discovery.resource_says("scopes_supported")),
            |scope| vec![scope],
        );
        authorize::union(self.journey.sign_in.scope.as_deref().into_iter().chain(wanted))
            .filter(|wider| Some(wider) != self.journey.sign_in.scope.as_ref())
    }

    /// Does what the client does about a refusal. `Ok`: it tries again.
    pub(super) async fn answer_challenge(&mut self, stop: Stop) -> Result<(), Stop> {
        let Some(exchange) = stop.exchange.clone().filter(|_| self.signs_in() && stop.needs_attribution()) else {
            return Err(stop);
        };
        let asks = exchange.status_in(&[401])
            || (exchange.status_in(&[403]) && challenge::read(&exchange).wants_more_scope())
            || stop.is(Cause::ChallengeInResult);
        if asks && self.journey.token().is_none() {
            self.journey.contact.get_or_insert_with(|| exchange.clone());
            self.journey.sign_in.challenge = Some(exchange);
            return self.sign_in().await;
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
        if std::mem::replace(&mut self.renewals.moved, true) {
            return Ok(false);
        }
        let now = discovery::discover(
            &self.agent,
            &self.context.endpoint,
            challenge::read(refusal),
            &mut self.journey.quirks.clone(),
        )
        .await;
        let Some(now) = now.ok().filter(|now| {
            now.resource.is_some()
                && self.journey.sign_in.discovery.as_ref().is_some_and(|before| before.issuer != now.issuer)
        }) else {
            return Ok(false);
        };
        self.journey.sign_in.move_to(now);
        self.sign_in().await.map(|()| true)
    }

    async fn refresh(&mut self, refusal: &ExchangeRef) -> bool {
        let willing = self.journey.profile.behaviour.oauth.refreshes_on_401 && self.renewals.refreshed_after.is_none();
        let token = self.journey.sign_in.grant.as_ref().and_then(|grant| grant.refresh.clone());
        let Some((flow, token)) = self.context.flow(&self.journey).zip(token).filter(|_| willing) else { return false };
        self.renewals.refreshed_after = Some(refusal.clone());
        let Ok(mut grant) = flow.refresh(&token).await else { return false };
        self.context.cleanup.grant(&flow, &grant);
        grant.refresh.get_or_insert(token);
        self.journey.sign_in.grant = Some(grant);
        true
    }

    pub(super) fn note_renewal(&mut self) -> Result<(), Stop> {
        let Some(refusal) = &self.renewals.refreshed_after else { return Ok(()) };
        let sighting = Quirk::TokenFirstUseRefused
            .seen(format!("a new token was refused, and a refreshed one accepted: {}", describe::exchange(refusal)));
        self.journey.quirks.record_or_stop(Stage::Token, sighting.at(refusal))
    }

    pub(super) async fn sign_in(&mut self) -> Result<(), Stop> {
        let Err(stop) = self.obtain_token().await else { return Ok(()) };
        let may_be_carried = (stop.is(Reason::NeedsPerson) || stop.is_done())
            && self.purpose.goes_past(Stage::Token)
            && self.purpose.imitates_a_client();
        if !may_be_carried {
            return Err(stop);
        }
        self.try_made_up_code().await;
        self.journey.sign_in.bearer =
            match (self.context.plan.policy.contract.bearer_at_hand(), &self.journey.sign_in.discovery) {
                (Some(bearer), _) => Some(bearer.clone()),
                (None, Some(discovery)) if stop.is(Reason::NeedsPerson) => {
                    self.context.saved.bearer(self.context, discovery).await?
                }
                _ => None,
            };
        if self.journey.sign_in.bearer.is_none() {
            return Err(stop);
        }
        self.journey.sign_in.bypassed_at = Some(stop);
        Ok(())
    }

    /// Without a real code, a made-up one still shows whether the token endpoint lives.
    async fn try_made_up_code(&mut self) {
        let wanted = !self.purpose.is_control() && self.context.plan.wants(&crate::check::token_endpoint::CHECK);
        let Some(mut flow) = self.context.flow(&self.journey).filter(|_| wanted) else { return };
        flow.agent.persistent = true;
        let outcome = flow.request_token(AuthorizationGrant::MadeUpCode).await;
        if let Ok(grant) = &outcome {
            self.context.cleanup.grant(&flow, grant);
        }
        self.journey.sign_in.made_up_code = Some(outcome);
    }

    async fn obtain_token(&mut self) -> Result<(), Stop> {
        let discovery = match self.journey.sign_in.discovery.clone() {
            Some(known) => known,
            None => self.discover().await?,
        };
        if self.journey.sign_in.scope.is_none() {
            self.journey.sign_in.scope = match self.purpose.credential() {
                Some(Credential::OAuth(scope)) => Some(scope.clone()),
                _ => authorize::scope(&self.journey.profile, &discovery),
            };
        }
        if self.journey.sign_in.client.is_none() {
            match (self.identify(&discovery).await, discovery.unconfirmed) {
                // A guess that leads nowhere is a failure of discovery, and its only finding.
                (Err(stop), Some(no_metadata))
                    if (stop.is(Cause::Answer) || stop.is_done())
                        && !stop.is_transient()
                        && stop.exchange.as_ref().is_none_or(|answer| !answer.status_in(&[400])) =>
                {
                    self.journey.sign_in.discovery = None;
                    self.journey.quirks.sightings.retain(|sighting| {
                        !matches!(
                            sighting.quirk,
                            Quirk::NoResourceMetadata
                                | Quirk::NoIssuerMetadata
                                | Quirk::MetadataIsHtml
                                | Quirk::PointerDead
                        )
                    });
                    return Err(no_metadata);
                }
                (outcome, _) => outcome?,
            }
        }
        self.obtain_grant().await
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
        let challenge = read
            .map(|read| challenge::in_result(&read.json()["result"]).unwrap_or_else(|| challenge::read(&read)))
            .unwrap_or_default();
        let found =
            discovery::discover(&self.agent, &self.context.endpoint, challenge, &mut self.journey.quirks).await?;
        self.journey.sign_in.discovery = Some(found.clone());
        Ok(found)
    }

    async fn identify(&mut self, discovery: &Discovery) -> Result<(), Stop> {
        self.enter(Stage::Register)?;
        let (plan, profile, endpoint) = (self.context.plan, self.journey.profile.clone(), &self.context.endpoint);
        let redirect_uri = register::redirect_uri(&profile, discovery, endpoint);
        let given = plan
            .static_clients
            .get(&profile.name)
            .map(|given| Ok(register::given(given, discovery, redirect_uri.clone())));
        let note = match given.or_else(|| register::by_document(&profile, discovery, endpoint)) {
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
        let slot =
            plan.store.as_ref().filter(|_| plan.reuse_registration && self.purpose.imitates_a_client()).map(|store| {
                store.registration(&profile.name, &discovery.issuer, &crate::protocol::store::resource_key(endpoint))
            });
        let own_input = |problem: String| Stop::new(Stage::Register, Cause::OwnInput, problem);
        let kept = slot
            .as_ref()
            .filter(|_| !self.purpose.is_control())
            .map(|slot| slot.load())
            .transpose()
            .map_err(own_input)?
            .flatten();
        if let Some(kept) = kept.filter(|kept| kept.client.redirect_uri == redirect_uri) {
            kept.client.hide_from(&self.agent.wire.secrets);
            self.journey.sign_in.client = Some(Client { origin: Origin::Kept, note, ..kept.client });
            return Ok(());
        }
        let registered =
            register::register(&self.agent, discovery, redirect_uri, self.journey.sign_in.scope.as_deref()).await;
        if let Err(Stop { exchange: Some(answer), ending: Ending::Failed(Cause::Answer | Cause::Limit), .. }) =
            &registered
            && answer.succeeded()
            && !answer.is_html()
        {
            self.context.cleanup.unconfirmed(Resource::Registration, answer);
        }
        let (client, quirks) = registered?;
        let usable = self.journey.quirks.record_all_or_stop(Stage::Register, quirks);
        // A control's client differs from the profile's, unless it replaces a lost one.
        let keeps = usable.is_ok() && client.is_ours() && self.purpose.goes_past(Stage::Register);
        let saved = slot.filter(|_| keeps).map(|slot| slot.save(&client, None));
        match saved {
            Some(Ok(())) => self.context.cleanup.kept_registration(&profile.name, &client),
            _ => self.context.cleanup.registration(&self.agent, &client, discovery.endpoints.registration.as_ref()),
        }
        self.journey.sign_in.client = Some(Client { note, ..client });
        saved.transpose().map_err(own_input).and(usable)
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
        let quirks = crate::inspect::token::quirks(&grant);
        self.journey.sign_in.grant = Some(grant);
        self.journey.quirks.record_all_or_stop(Stage::Token, quirks)
    }
}
