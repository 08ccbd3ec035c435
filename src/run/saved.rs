//! Uses the sign-ins that `mcp-smoke login` saved, and refreshes them.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::Context;
use crate::model::contract::{Bearer, BearerSource, READ, Scope, login_command};
use crate::model::oauth::{Client, Discovery, Grant};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::store::{Slot, Tokens, resource_key};

/// A token that expires sooner than this is refreshed first.
const MARGIN_SECONDS: i64 = 120;

/// What is saved of a grant. The earlier refresh token stays unless the grant replaces it.
pub fn tokens(grant: &Grant, earlier_refresh: Option<String>) -> Tokens {
    let expires_at = grant.expires_in.map(|seconds| Timestamp::now().as_second().saturating_add_unsigned(seconds));
    Tokens { access_token: grant.access.clone(), refresh_token: grant.refresh.clone().or(earlier_refresh), expires_at }
}

/// The tester's flow with a saved client, whose secrets are hidden from here on.
pub fn flow(context: &Context<'_>, discovery: &Discovery, client: Client) -> Flow {
    let tester = &context.plan.tester;
    client.hide_from(&context.wire.secrets);
    Flow {
        agent: Agent::new(&context.wire, tester),
        discovery: discovery.clone(),
        client,
        scope: None,
        resource: authorize::resource(tester, discovery, &context.endpoint),
    }
}

/// The walks of a run share one refresh of each sign-in.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<PathBuf, Result<Option<Bearer>, Stop>>>);

impl Cache {
    /// The token that carries a client past a login: the `read` scope's, else the one that was saved without a scope,
    /// else the narrowest.
    pub async fn for_clients(&self, context: &Context<'_>, discovery: &Discovery) -> Result<Option<Bearer>, Stop> {
        let Some(store) = &context.plan.store else { return Ok(None) };
        let of_read = context.plan.policy.contract.scope(READ).and_then(|scope| scope.credential.oauth_scope());
        let mut others = store.sign_ins(&resource_key(&context.endpoint));
        others.sort_by_key(|slot| slot.scope.as_deref().map(breadth));
        let scopes = others.iter().map(|slot| slot.scope.as_deref());
        for scope in [of_read, None].into_iter().chain(scopes) {
            if let Some(bearer) = self.bearer(context, discovery, scope, None).await? {
                return Ok(Some(bearer));
            }
        }
        Ok(None)
    }

    /// The token that was saved for this OAuth scope, or for the scope's name.
    pub async fn for_scope(
        &self,
        context: &Context<'_>,
        discovery: &Discovery,
        scope: &Scope,
    ) -> Result<Option<Bearer>, Stop> {
        match self.bearer(context, discovery, scope.credential.oauth_scope(), None).await? {
            Some(bearer) => Ok(Some(bearer)),
            None => self.bearer(context, discovery, Some(&scope.name), None).await,
        }
    }

    /// A new token in place of a saved one that the server has refused, if one can be had.
    pub async fn renew(
        &self,
        context: &Context<'_>,
        discovery: &Discovery,
        refused: &Bearer,
    ) -> Result<Option<Bearer>, Stop> {
        let BearerSource::Saved(scope) = &refused.source else { return Ok(None) };
        if refused.is_fresh {
            return Ok(None);
        }
        let renewed = self.bearer(context, discovery, scope.as_deref(), Some(refused)).await?;
        Ok(renewed.filter(|renewed| renewed.is_fresh))
    }

    async fn bearer(
        &self,
        context: &Context<'_>,
        discovery: &Discovery,
        scope: Option<&str>,
        refused: Option<&Bearer>,
    ) -> Result<Option<Bearer>, Stop> {
        let Some(store) = &context.plan.store else { return Ok(None) };
        let slot = store.sign_in(&discovery.issuer, &resource_key(&context.endpoint), scope);
        if !slot.path.exists() {
            return Ok(None);
        }
        let mut known = self.0.lock().await;
        if let Some(outcome) = known.get(&slot.path)
            && !matches!(outcome, Ok(Some(held)) if Some(held) == refused)
        {
            return outcome.clone();
        }
        let outcome = Box::pin(current(context, discovery, &slot, refused.is_some())).await;
        known.insert(slot.path, outcome.clone());
        outcome
    }
}

/// Orders OAuth scopes from the narrowest on, as far as their names tell.
fn breadth(scope: &str) -> (usize, bool, String) {
    (scope.split(' ').count(), !scope.contains(READ), scope.to_owned())
}

/// Loads the sign-in under its lock, and refreshes it if it is due or `was_refused`.
async fn current(
    context: &Context<'_>,
    discovery: &Discovery,
    slot: &Slot,
    was_refused: bool,
) -> Result<Option<Bearer>, Stop> {
    let source = BearerSource::Saved(slot.scope.clone());
    let unusable = |problem: String| {
        let again = login_command(slot.scope.as_deref());
        Stop::new(Stage::Token, Cause::OwnInput, format!("{source} cannot be used: {problem}; run `{again}` again"))
    };
    let locked = context.wire.clock.within(false, slot.lock()).await;
    let _lock = locked.map_err(|error| error.to_string()).flatten().map_err(unusable)?;
    let Some(saved) = slot.load().map_err(unusable)? else { return Ok(None) };
    let Some(held) = saved.tokens else { return Ok(None) };
    held.hide_from(&context.wire.secrets);
    let as_it_is = Bearer::new(&held.access_token, source.clone());
    let due = was_refused || held.expires_at.is_none_or(|at| at < Timestamp::now().as_second() + MARGIN_SECONDS);
    let Some(refresh) = held.refresh_token.filter(|_| due) else { return Ok(Some(as_it_is)) };
    // The server may take a refresh token only once, so it is not spent unless its successor can be kept.
    let space = match slot.reserve() {
        Ok(space) => space,
        Err(_) if held.expires_at.is_some_and(|at| at > Timestamp::now().as_second()) => return Ok(Some(as_it_is)),
        Err(problem) => {
            let detail = format!("{source} was not refreshed, and is kept: {problem}; make room, and run again");
            return Err(Stop::new(Stage::Token, Cause::OwnInput, detail));
        }
    };
    let flow = flow(context, discovery, saved.client);
    let grant = flow.refresh(&refresh).await.map_err(|stop| match &stop.exchange {
        Some(answer) if answer.status_in(&[400, 401]) => unusable(stop.detail.clone()).at(answer),
        _ => stop,
    })?;
    slot.save_into(space, &flow.client, tokens(&grant, Some(refresh))).map_err(unusable)?;
    Ok(Some(Bearer { token: grant.access, is_fresh: true, ..as_it_is }))
}
