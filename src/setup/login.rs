//! Signs in once through the user's browser, for logins that need JavaScript or SSO; and signs out.

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use crate::model::contract::{Bearer, Credential, Scope};
use crate::model::oauth::{Client, Discovery};
use crate::model::profile::Key;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::oauth::register;
use crate::protocol::oauth::{Browser, Show};
use crate::protocol::store::{Saved, Slot, Store, resource_key};
use crate::run::journey::{Checkpoint, Pace, Purpose, walk};
use crate::run::{Context, saved};
use crate::wire::callback::CallbackListener;

/// The profile whose `[client.NAME]` signs in where there is no dynamic registration.
const STATIC_CLIENT: &str = "spec";

async fn discover(context: &Context<'_>) -> Result<Discovery, String> {
    let start = Checkpoint::new(context, &context.plan.tester);
    let journey = walk(context, start, Purpose::DiscoveryOnly, Pace::default()).await.journey;
    if let Some(discovery) = journey.sign_in.discovery {
        return Ok(discovery);
    }
    if journey.handshake.is_some() && journey.sign_in.challenge.is_none() {
        return Err("the server asks for no sign-in".to_owned());
    }
    match journey.stop {
        Some(stop) if !stop.is_done() => Err(stop.detail),
        _ => Err("the server names no authorization server".to_owned()),
    }
}

/// `show` is given the URL that the person must open. Returns where the sign-in is saved.
pub async fn login(context: &Context<'_>, store: &Store, scope: Option<&str>, show: Show) -> Result<PathBuf, String> {
    let discovery = discover(context).await?;
    let tester = &context.plan.tester;
    // The name of a scope in smoke.toml stands for its oauth_scope.
    let of_table = scope.and_then(|name| context.plan.policy.contract.scope(name)?.credential.oauth_scope());
    let named = authorize::union(of_table.or(scope));
    let scope = named.clone().or_else(|| authorize::scope(tester, &discovery));
    let given = context.plan.static_clients.get(STATIC_CLIENT);
    let port = given.and_then(|client| Url::parse(client.redirect_uri.as_ref()?).ok()?.port()).unwrap_or(0);
    let listener =
        CallbackListener::bind(port).await.map_err(|error| format!("cannot listen for the browser: {error}"))?;
    let redirect_uri = format!("http://{}/callback", listener.address);
    let agent = Agent::new(&context.wire, tester);
    let client = match given {
        Some(given) => register::given(given, &discovery, redirect_uri),
        None => {
            register::register(&agent, &discovery, redirect_uri, scope.as_deref()).await.map_err(|stop| stop.detail)?.0
        }
    };
    let mut flow = Flow { scope, ..saved::flow(context, &discovery, client) };
    // Without a prompt for consent, OpenID providers issue no refresh token.
    flow.agent.profile = match tester.with([(Key::OAuthPromptsConsent, true.into())]) {
        Ok(prompting) => Arc::new(prompting),
        Err(_) => tester.clone(),
    };
    let slot = store.sign_in(&discovery.issuer, &resource_key(&context.endpoint), named.as_deref());
    let mut browser = Browser::System { listener: Arc::new(listener), show };
    let sign_in = async {
        let code = flow.authorize(&mut browser).await.map_err(|stop| stop.detail)?;
        let grant = flow.redeem(&code).await.map_err(|stop| stop.detail)?;
        let _lock = slot.lock().await?;
        let earlier = slot.load().ok().flatten();
        if let Err(problem) = slot.save(&flow.client, Some(saved::tokens(&grant, None))) {
            context.cleanup.grant(&flow, &grant);
            return Err(problem);
        }
        // With the same client, revoking the earlier tokens could end the new grant too.
        if let Some(earlier) = earlier
            && earlier.client.id != flow.client.id
        {
            retire(context, &discovery, earlier);
        }
        Ok(grant.access)
    };
    let token = sign_in.await.inspect_err(|_| retire_client(context, &discovery, &flow.client))?;
    match refusal_of(context, &token).await {
        Some(refusal) => Err(format!(
            "the sign-in is saved, but the server refuses the token that its own authorization server has just \
             issued, so signing in again will not help; check the issuer and audience that it expects: {refusal}"
        )),
        None => Ok(slot.path),
    }
}

/// The 401 that a token draws, if it does.
async fn refusal_of(context: &Context<'_>, token: &str) -> Option<String> {
    let scope = Scope::new("", Credential::Bearer(Bearer::given(token, "")));
    let mut start = Checkpoint::new(context, &context.plan.tester);
    start.journey.sign_in.hold(&scope.credential);
    let purpose = Purpose::Control { until: Stage::Tools, scope: Some(&scope) };
    let stop = walk(context, start, purpose, Pace::default()).await.journey.stop?;
    stop.exchange?.status_in(&[401]).then_some(stop.detail)
}

/// Deletes the saved sign-ins, and queues their tokens and clients for tidying. Returns what could not be queued.
pub async fn logout(context: &Context<'_>, slots: Vec<Slot>) -> Result<Option<String>, String> {
    let discovery = discover(context).await;
    let mut unrevoked = None;
    for slot in slots {
        let _lock = slot.lock().await?;
        let Some(held) = slot.load()? else { continue };
        match &discovery {
            // Tokens go back only to the server that issued them.
            Ok(discovery) if discovery.issuer == held.issuer => retire(context, discovery, held),
            Ok(_) => unrevoked = Some("the server now names another issuer".to_owned()),
            Err(why) => unrevoked = Some(why.clone()),
        }
        slot.delete()?;
    }
    Ok(unrevoked)
}

/// Queues the tokens and the client of a saved sign-in for cleanup.
fn retire(context: &Context<'_>, discovery: &Discovery, held: Saved) {
    let flow = saved::flow(context, discovery, held.client);
    if let Some(tokens) = held.tokens {
        tokens.hide_from(&context.wire.secrets);
        context.cleanup.tokens(&flow, &tokens.access_token, tokens.refresh_token.as_deref());
    }
    retire_client(context, discovery, &flow.client);
}

/// Queues a registration for cleanup, unless the client is one that the user registered.
fn retire_client(context: &Context<'_>, discovery: &Discovery, client: &Client) {
    if context.plan.static_clients.values().all(|given| given.client_id != client.id) {
        context.cleanup.registration(
            &Agent::new(&context.wire, &context.plan.tester),
            client,
            discovery.endpoints.registration.as_ref(),
        );
    }
}
