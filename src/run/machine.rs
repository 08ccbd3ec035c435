//! The client-credentials grant, by which a scope gets its token without a login.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::Context;
use crate::model::contract::{Bearer, BearerSource, MachineClient};
use crate::model::oauth::{Discovery, Grant, StaticClient};
use crate::model::profile::{ANY, Profile};
use crate::model::record::{Cause, Stop};
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::oauth::register;
use crate::protocol::oauth::token::AuthorizationGrant;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const IN_BODY: &str = "client_secret_post";
/// The errors that fault what the operator gave.
const REFUSALS: [&str; 5] =
    ["invalid_client", "unauthorized_client", "invalid_scope", "unsupported_grant_type", "access_denied"];

/// A token, and the flow that gave it.
#[derive(Clone)]
pub struct Issued {
    pub flow: Flow,
    pub grant: Grant,
}

/// Each scope asks once in a run, by its name. A new token may revoke the last one.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<String, Result<Issued, Stop>>>);

impl Issued {
    pub fn bearer(&self, scope: &str) -> Bearer {
        let bearer = Bearer::new(&self.grant.access, BearerSource::Machine(scope.to_owned()));
        Bearer { is_fresh: true, granted_scope: self.grant.granted_scope.clone(), ..bearer }
    }
}

impl Cache {
    /// `model` is a client that has reached the authorization server.
    pub async fn token(
        &self,
        context: &Context<'_>,
        model: &Profile,
        discovery: &Discovery,
        scope: &str,
        client: &MachineClient,
    ) -> Result<Issued, Stop> {
        let mut known = self.0.lock().await;
        if let Some(outcome) = known.get(scope) {
            return outcome.clone();
        }
        let outcome = Box::pin(obtain(context, flow(context, model, discovery, client))).await;
        let outcome = outcome.map_err(|stop| explain(stop, scope));
        if !outcome.as_ref().is_err_and(Stop::is_transient) {
            known.insert(scope.to_owned(), outcome.clone());
        }
        outcome
    }

    /// Whether the scope's client has since been given another token, which may have revoked the scope's.
    pub async fn was_followed(&self, scope: &str) -> bool {
        let known = self.0.lock().await;
        let Some(Ok(own)) = known.get(scope) else { return false };
        let is_later = |other: &Issued| other.grant.exchange.serial > own.grant.exchange.serial;
        known.values().flatten().any(|other| other.flow.client.id == own.flow.client.id && is_later(other))
    }

    /// What the scope has been issued.
    pub async fn issued(&self, scope: &str) -> Option<Issued> {
        self.0.lock().await.get(scope)?.clone().ok()
    }
}

fn flow(context: &Context<'_>, model: &Profile, discovery: &Discovery, client: &MachineClient) -> Flow {
    // Under no client's name, so that the token lasts until the end of the run.
    let tester = Arc::new(Profile { name: ANY.to_owned(), ..(*context.tester_like(Some(model))).clone() });
    let given =
        StaticClient { client_id: client.id.clone(), client_secret: Some(client.secret.clone()), redirect_uri: None };
    Flow {
        agent: Agent::new(&context.wire, &tester),
        discovery: discovery.clone(),
        client: register::given(&given, discovery, String::new()),
        scope: client.oauth_scope.clone(),
        resource: authorize::resource(&tester, discovery, &context.endpoint),
    }
}

async fn obtain(context: &Context<'_>, mut flow: Flow) -> Result<Issued, Stop> {
    let mut outcome = flow.request_token(AuthorizationGrant::ClientCredentials).await;
    // Of the two ways that a server offers, a client may be registered for only one.
    let has_another_way = flow.authentication() != IN_BODY && flow.discovery.lists(AUTH_METHODS, IN_BODY);
    if has_another_way && outcome.as_ref().is_err_and(|stop| error_code(stop) == "invalid_client") {
        IN_BODY.clone_into(&mut flow.client.auth_method);
        outcome = flow.request_token(AuthorizationGrant::ClientCredentials).await;
    }
    let grant = outcome?;
    context.cleanup.grant(&flow, &grant);
    Ok(Issued { flow, grant })
}

fn error_code(stop: &Stop) -> String {
    let refusal = stop.exchange.as_ref().filter(|answer| answer.status_in(&[400, 401, 403]));
    refusal.and_then(|answer| answer.json()["error"].as_str().map(str::to_owned)).unwrap_or_default()
}

fn explain(stop: Stop, scope: &str) -> Stop {
    if !REFUSALS.contains(&error_code(&stop).as_str()) {
        return stop.because(&format!("that was the client-credentials grant of [scope.{scope}]"));
    }
    let detail = format!("the client_id, client_secret or oauth_scope of [scope.{scope}] is refused: {}", stop.detail);
    Stop { detail, ..stop.caused_by(Cause::OwnInput) }
}
