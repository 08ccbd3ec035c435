//! Signs in once through the user's browser, for logins that need JavaScript or SSO; and signs out.

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use crate::model::oauth::{Client, Discovery};
use crate::model::profile::Key;
use crate::protocol::oauth::{Browser, Show};
use crate::wire::callback::CallbackListener;

use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::oauth::register;
use crate::protocol::store::{Saved, Slot, Store};
use crate::run::journey::{Checkpoint, Pace, Purpose, walk};
use crate::run::{Context, saved};

/// The profile whose `[client.NAME]` signs in where there is no dynamic registration.
const STATIC_CLIENT: &str = "spec";

async fn discover(context: &Context<'_>) -> Result<Discovery, String> {
    let start = Checkpoint::new(context, &context.plan.tester);
    let journey = walk(context, start, Purpose::DiscoveryOnly, Pace::default()).await.journey;
    match (journey.sign_in.discovery, journey.stop) {
        (Some(discovery), _) => Ok(discovery),
        _ if journey.handshake.is_some() && journey.sign_in.challenge.is_none() => {
            Err("the server asks for no sign-in".to_owned())
        }
        (None, stop) => Err(stop
            .filter(|stop| !stop.is_done())
            .map_or_else(|| "the server names no authorization server".to_owned(), |stop| stop.detail)),
    }
}

/// `show` is given the URL that the person must open. Returns where the sign-in is saved.
pub async fn login(context: &Context<'_>, store: &Store, scope: Option<&str>, show: Show) -> Result<PathBuf, String> {
    let (discovery, tester) = (discover(context).await?, &context.plan.tester);
    let scope = authorize::union(scope).or_else(|| authorize::scope(tester, &discovery));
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
    flow.agent.profile =
        tester.with([(Key::OAuthPromptsConsent, true.into())]).map_or_else(|_| tester.clone(), Arc::new);
    let slot = store.sign_in(&discovery.issuer, &crate::protocol::store::resource_key(&context.endpoint));
    let mut browser = Browser::System { listener: Arc::new(listener), show };
    let outcome = async {
        let code = flow.authorize(&mut browser).await.map_err(|stop| stop.detail)?;
        let grant = flow.redeem(&code).await.map_err(|stop| stop.detail)?;
        let _lock = slot.lock().await?;
        let earlier = slot.load().ok().flatten();
        slot.save(&flow.client, Some(saved::tokens(&grant, None)))
            .inspect_err(|_| context.cleanup.grant(&flow, &grant))?;
        // With the same client, revoking the earlier tokens could end the new grant too.
        earlier
            .into_iter()
            .filter(|earlier| earlier.client.id != flow.client.id)
            .for_each(|earlier| retire(context, &discovery, earlier));
        Ok(slot.path.clone())
    };
    outcome.await.inspect_err(|_| retire_client(context, &discovery, &flow.client))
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

fn retire(context: &Context<'_>, discovery: &Discovery, held: Saved) {
    let flow = saved::flow(context, discovery, held.client);
    if let Some(tokens) = held.tokens {
        tokens.hide_from(&context.wire.secrets);
        context.cleanup.tokens(&flow, &tokens.access_token, tokens.refresh_token.as_deref());
    }
    retire_client(context, discovery, &flow.client);
}

fn retire_client(context: &Context<'_>, discovery: &Discovery, client: &Client) {
    if context.plan.static_clients.values().all(|given| given.client_id != client.id) {
        context.cleanup.registration(
            &Agent::new(&context.wire, &context.plan.tester),
            client,
            discovery.endpoints.registration.as_ref(),
        );
    }
}
