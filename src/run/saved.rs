//! Uses the sign-in that `mcp-smoke login` saved, refreshing it when it is due.

use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::Context;
use crate::model::contract::{Bearer, BearerSource};
use crate::model::oauth::{Client, Discovery, Grant};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::store::{Slot, Tokens, resource_key};

const SOURCE: BearerSource = BearerSource::Saved;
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

/// The clients of a run share one refresh.
#[derive(Default)]
pub struct Cache(OnceCell<Result<Option<Bearer>, Stop>>);

impl Cache {
    /// The saved access token for this server, if there is one.
    pub async fn bearer(&self, context: &Context<'_>, discovery: &Discovery) -> Result<Option<Bearer>, Stop> {
        let Some(store) = &context.plan.store else { return Ok(None) };
        let slot = store.sign_in(&discovery.issuer, &resource_key(&context.endpoint));
        if !slot.path.exists() {
            return Ok(None);
        }
        self.0.get_or_init(|| current(context, discovery, &slot)).await.clone()
    }
}

fn unusable(problem: String) -> Stop {
    let detail = format!("{SOURCE} cannot be used: {problem}; run `mcp-smoke login` again");
    Stop::new(Stage::Token, Cause::OwnInput, detail)
}

/// Loads the sign-in under its lock, and refreshes it if it is due.
async fn current(context: &Context<'_>, discovery: &Discovery, slot: &Slot) -> Result<Option<Bearer>, Stop> {
    let locked = context.wire.clock.within(false, slot.lock()).await;
    let _lock = locked.map_err(|error| error.to_string()).flatten().map_err(unusable)?;
    let Some(saved) = slot.load().map_err(unusable)? else { return Ok(None) };
    let Some(mut held) = saved.tokens else { return Ok(None) };
    held.hide_from(&context.wire.secrets);
    let due = held.expires_at.is_none_or(|at| at < Timestamp::now().as_second() + MARGIN_SECONDS);
    if due && let Some(refresh) = held.refresh_token.clone() {
        // The server may take a refresh token only once, so it is not spent unless its successor can be kept.
        let space = match slot.reserve() {
            Ok(space) => space,
            Err(_) if held.expires_at.is_some_and(|at| at > Timestamp::now().as_second()) => {
                return Ok(Some(Bearer { token: held.access_token, source: SOURCE }));
            }
            Err(problem) => {
                let detail = format!("{SOURCE} was not refreshed, and is kept: {problem}; make room, and run again");
                return Err(Stop::new(Stage::Token, Cause::OwnInput, detail));
            }
        };
        let flow = flow(context, discovery, saved.client);
        let grant = flow.refresh(&refresh).await.map_err(|stop| match &stop.exchange {
            Some(answer) if answer.status_in(&[400, 401]) => unusable(stop.detail.clone()).at(answer),
            _ => stop,
        })?;
        held = tokens(&grant, Some(refresh));
        slot.save_into(space, &flow.client, held.clone()).map_err(unusable)?;
    }
    Ok(Some(Bearer { token: held.access_token, source: SOURCE }))
}
