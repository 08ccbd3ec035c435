//! Where a login cannot be passed or is skipped: the credential that carries a walk on without it.

use crate::check::token_endpoint;
use crate::model::contract::{Bearer, BearerSource, Credential, MachineClient};
use crate::model::oauth::Discovery;
use crate::model::record::Stop;
use crate::model::stage::Stage;
use crate::protocol::oauth::token::AuthorizationGrant;
use crate::run::journey::Walker;

impl Walker<'_> {
    /// `Ok` if the walk can go on past this stop of its sign-in.
    pub(super) async fn bypass_login(&mut self, stop: Stop) -> Result<(), Stop> {
        if !(stop.needs_person() || stop.is_done()) || !self.purpose.goes_past(Stage::Token) {
            return Err(stop);
        }
        let context = self.context;
        if self.purpose.imitates_a_client() {
            self.try_made_up_code().await;
            self.take_stand_in(&stop).await?;
        } else if let (Some(scope), Some(discovery)) = (self.purpose.scope(), &self.journey.sign_in.discovery)
            && stop.needs_person()
        {
            self.journey.sign_in.bearer = context.saved.for_scope(context, discovery, scope).await?;
        }
        if !self.journey.has_credential() {
            return Err(stop);
        }
        self.journey.sign_in.bypassed_at = Some(stop);
        Ok(())
    }

    /// A credential that the user gave, or else, in place of a person, one that `mcp-smoke login` saved.
    async fn take_stand_in(&mut self, stop: &Stop) -> Result<(), Stop> {
        let context = self.context;
        let discovery = self.journey.sign_in.discovery.clone();
        let given = context.plan.policy.contract.stand_in().map(|scope| (&scope.name, &scope.credential));
        match (given, &discovery) {
            (Some((_, ready @ (Credential::Bearer(_) | Credential::Key(_)))), _) => self.journey.sign_in.hold(ready),
            (Some((name, Credential::Machine(client))), Some(discovery)) => {
                self.journey.sign_in.bearer = Some(self.machine_token(discovery, name, client).await?);
            }
            (_, Some(discovery)) if stop.needs_person() => {
                self.journey.sign_in.bearer = context.saved.for_clients(context, discovery).await?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) async fn machine_token(
        &self,
        discovery: &Discovery,
        scope: &str,
        client: &MachineClient,
    ) -> Result<Bearer, Stop> {
        self.enter(Stage::Token)?;
        let issued = self.context.machines.token(self.context, &self.journey.profile, discovery, scope, client).await?;
        Ok(issued.bearer(scope))
    }

    /// Whether a scope's visit goes on with its saved sign-in at once. Without `[login]` it could hardly do better.
    pub(super) async fn takes_saved_sign_in(&mut self, discovery: &Discovery) -> Result<bool, Stop> {
        let context = self.context;
        let Some(scope) = self.purpose.scope().filter(|_| context.login.is_none()) else { return Ok(false) };
        self.journey.sign_in.bearer = context.saved.for_scope(context, discovery, scope).await?;
        Ok(self.journey.sign_in.bearer.is_some())
    }

    /// A refused token that our own next grant may have revoked is no evidence against the server.
    pub(super) async fn doubt_machine_token(&mut self) {
        if let Some(bearer) = &mut self.journey.sign_in.bearer
            && let BearerSource::Machine(scope) = &bearer.source
            && self.context.machines.was_followed(scope).await
        {
            bearer.is_fresh = false;
        }
    }

    /// Refreshes a saved sign-in whose token was refused. Returns whether there is a new one.
    pub(super) async fn renew_saved_sign_in(&mut self) -> Result<bool, Stop> {
        let sign_in = &mut self.journey.sign_in;
        let (Some(refused), Some(discovery)) = (&sign_in.bearer, &sign_in.discovery) else { return Ok(false) };
        let Some(renewed) = self.context.saved.renew(self.context, discovery, refused).await? else { return Ok(false) };
        sign_in.bearer = Some(renewed);
        Ok(true)
    }

    /// Without a real code, a made-up one still shows whether the token endpoint lives.
    async fn try_made_up_code(&mut self) {
        if self.purpose.is_control() || !self.context.plan.wants(&token_endpoint::CHECK) {
            return;
        }
        let Some(mut flow) = self.context.flow(&self.journey) else { return };
        flow.agent.persistent = true;
        let outcome = flow.request_token(AuthorizationGrant::MadeUpCode).await;
        if let Ok(grant) = &outcome {
            self.context.cleanup.grant(&flow, grant);
        }
        self.journey.sign_in.made_up_code = Some(outcome);
    }
}
