//! Signs in once through the user's browser, for logins that need JavaScript or SSO; and signs out.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::model::contract::Credential;
use crate::model::oauth::{Client, Discovery, Grant};
use crate::model::record::Why;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::oauth::register;
use crate::protocol::store::{Saved, Slot, Store};
use crate::run::journey::{Brief, Context, walk};
use crate::run::saved;

/// The profile whose `[client.NAME]` signs in where there is no dynamic registration.
const STATIC_CLIENT: &str = "spec";

async fn discover(context: &Context<'_>) -> Result<Discovery, String> {
    let brief = Brief {
        scope: Some((String::new(), Credential::OAuth(String::new()))),
        discovery_only: true,
        ..Brief::default()
    };
    let journey = walk(context, context.new_journey(&context.plan.tester), brief).await.journey;
    match (journey.discovery, journey.stop) {
        (Some(discovery), _) => Ok(discovery),
        _ if journey.handshake.is_some() && journey.challenge.is_none() => {
            Err("the server asks for no sign-in".to_owned())
        }
        (None, stop) => Err(stop
            .filter(|stop| stop.why != Why::NotAsked)
            .map_or_else(|| "the server names no authorization server".to_owned(), |stop| stop.detail)),
    }
}

/// `show` is given the URL that the person must open. Returns where the sign-in is saved.
pub async fn login(
    context: &Context<'_>,
    store: &Store,
    scope: Option<&str>,
    show: impl FnOnce(&Url),
) -> Result<PathBuf, String> {
    let (discovery, tester) = (discover(context).await?, &context.plan.tester);
    let scope = authorize::union(scope).or_else(|| authorize::scope(tester, &discovery));
    let given = context.plan.static_clients.get(STATIC_CLIENT);
    let port = given.and_then(|client| Url::parse(client.redirect_uri.as_ref()?).ok()?.port()).unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| format!("cannot listen for the browser: {error}"))?;
    let redirect_uri = format!("http://{}/callback", listener.local_addr().map_err(|error| error.to_string())?);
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
        tester.with([("oauth.prompts_consent", true.into())]).map_or_else(|_| tester.clone(), Arc::new);
    let slot = store.sign_in(&discovery.issuer, &crate::protocol::store::resource_key(&context.endpoint));
    let outcome = async {
        let grant = through_browser(context, &flow, listener, show).await?;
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

async fn through_browser(
    context: &Context<'_>,
    flow: &Flow,
    listener: TcpListener,
    show: impl FnOnce(&Url),
) -> Result<Grant, String> {
    let pending = flow.begin(true).map_err(|stop| stop.detail)?;
    context.wire.vet(&pending.url).await.map_err(|error| error.to_string())?;
    let base = flow.redirect_url(Stage::Authorize).map_err(|stop| stop.detail)?.url().clone();
    let (sender, mut callbacks) = mpsc::channel(1);
    let state = pending.url.query_pairs().find(|(name, _)| name == "state").map(|(_, state)| state.into_owned());
    let handler = move |uri: Uri| async move {
        // Any page can make the browser call a loopback port, so only our own state ends the wait.
        let ours = base
            .join(&uri.to_string())
            .ok()
            .filter(|url| url.query_pairs().any(|(name, value)| name == "state" && Some(&*value) == state.as_deref()));
        match ours.map(|url| sender.try_send(url)) {
            Some(_) => (StatusCode::OK, "mcp-smoke has the answer. You can close this tab."),
            None => (StatusCode::NOT_FOUND, "This is not the sign-in that mcp-smoke is waiting for."),
        }
    };
    let server = tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    show(&pending.url);
    let callback = context
        .wire
        .clock
        .within(false, callbacks.recv())
        .await
        .map_err(|error| format!("the browser did not come back: {error}"));
    let grant = async {
        let code =
            flow.finish(pending, &callback?.ok_or("the browser did not come back")?).map_err(|stop| stop.detail)?;
        flow.redeem(&code).await.map_err(|stop| stop.detail)
    };
    let grant = grant.await;
    server.abort();
    grant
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
            discovery.registration_endpoint.as_ref(),
        );
    }
}
