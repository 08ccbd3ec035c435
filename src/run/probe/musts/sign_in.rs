//! Probes of the authorization server's MUSTs, with clients that this tester registered.

use std::sync::Arc;

use crate::base::text::random_id;
use crate::check::musts::AUTHORIZATION;
use crate::model::oauth::{Client, Origin};
use crate::model::profile::Key;
use crate::model::record::{Cause, Redemption, Redirect, SignInProbes, Stop};
use crate::protocol::agent::Agent;
use crate::protocol::oauth::authorize::{Code, Flow};
use crate::protocol::oauth::{Browser, register};
use crate::run::Context;
use crate::run::journey::Walk;
use crate::run::probe::grants::has_own_client;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
/// How often a probe is begun, each time with a new code, while it gets no answer.
const MAX_TRIES: usize = 2;

struct Prober<'a> {
    context: &'a Context<'a>,
    browser: Browser,
    seen: SignInProbes,
}

/// Comes after all else, since a new grant may revoke the tokens before it.
pub async fn probe(context: &Context<'_>, walks: &[Walk]) -> SignInProbes {
    let walk = walks.iter().find(|walk| walk.journey.profile.checks_musts());
    let Some(Walk { journey, browser, .. }) = walk else { return SignInProbes::default() };
    let is_possible = journey.sign_in.grant.is_some() && has_own_client(context, journey);
    let Some(mut flow) = context.flow(journey).filter(|_| is_possible && context.plan.wants(&AUTHORIZATION)) else {
        return SignInProbes::default();
    };
    flow.agent.persistent = true;
    let mut prober = Prober { context, browser: browser.clone(), seen: SignInProbes::default() };
    for with_pkce in [true, false] {
        let redirect = prober.authorize(&flow, with_pkce).await;
        prober.seen.redirects.push(redirect);
    }

    let mut elsewhere = flow.clone();
    elsewhere.client.redirect_uri += "-other";
    prober.seen.other_redirect_uri = Some(prober.redeem_as(&flow, &elsewhere).await);

    let confidential = prober.register_with_a_secret(&flow).await;
    let nobody = Client::public("mcp-smoke-made-up", Origin::Static, flow.client.redirect_uri.clone());
    let other = confidential.clone().unwrap_or(Flow { client: nobody, ..flow.clone() });
    prober.seen.other_client = Some(prober.redeem_as(&flow, &other).await);

    if let Some(confidential) = confidential {
        let mut impostor = confidential.clone();
        impostor.client.secret = Some(random_id());
        prober.seen.wrong_secret = Some(prober.redeem_as(&confidential, &impostor).await);
    }
    prober.seen
}

impl Prober<'_> {
    async fn authorize(&mut self, flow: &Flow, with_pkce: bool) -> Result<Redirect, Stop> {
        let pending = flow.begin(with_pkce)?;
        let asked = pending.url.clone();
        let back = flow.browse(&pending, &mut self.browser).await?;
        // Only so that a code in it is known as a secret.
        flow.finish(pending, &back.url).ok();
        Ok(Redirect { asked, back: back.url, exchange: back.exchange })
    }

    /// Takes a code as one client, and redeems it as another.
    async fn redeem_as(&mut self, owner: &Flow, redeemer: &Flow) -> Redemption {
        let mut tries = 0;
        loop {
            tries += 1;
            let outcome = match owner.authorize(&mut self.browser).await {
                Ok(code) => self.redeem(owner, redeemer, &code).await,
                Err(stop) => Err(stop.caused_by(Cause::Unprepared)),
            };
            if tries == MAX_TRIES || !outcome.as_ref().is_err_and(Stop::is_transient) {
                return outcome;
            }
        }
    }

    async fn redeem(&self, owner: &Flow, redeemer: &Flow, code: &Code) -> Redemption {
        let grant = redeemer.redeem(code).await?;
        // The redeemer's credentials may be made up, and would revoke nothing.
        self.context.cleanup.grant(owner, &grant);
        Ok(grant)
    }

    /// A second client, if the run may register one and the server gives it a secret.
    async fn register_with_a_secret(&mut self, flow: &Flow) -> Option<Flow> {
        if self.context.plan.reuse_registration || flow.client.origin != Origin::Registered {
            return None;
        }
        let discovery = &flow.discovery;
        let url = discovery.endpoints.registration.as_ref()?;
        let is_offered =
            |method: &&str| discovery.says(AUTH_METHODS).is_null() || discovery.lists(AUTH_METHODS, method);
        let method = ["client_secret_basic", "client_secret_post"].into_iter().find(is_offered)?;
        let changes =
            [(Key::RegistrationAuthMethod, method.into()), (Key::RegistrationClientName, "mcp-smoke (secret)".into())];
        let agent = Agent { profile: Arc::new(flow.agent.profile.with(changes).ok()?), ..flow.agent.clone() };
        let sent = register::body(&agent.profile, discovery, &flow.client.redirect_uri, flow.scope.as_deref());
        let answer = register::send(&agent, url, &sent).await;
        self.seen.confidential = Some(answer.exchange.clone());

        let (client, _) = register::client_in(&agent, &sent, &answer).ok()?;
        let cleanup = &self.context.cleanup;
        cleanup.registration(&agent, &client, Some(url));
        let is_usable = client.is_ours() && !cleanup.is_shared(&client) && client.auth_method != "none";
        if is_usable && client.secret.is_some() { Some(Flow { agent, client, ..flow.clone() }) } else { None }
    }
}
