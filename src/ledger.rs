//! What this run created on the server, and the tidying of it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::join_all;
use http::Method;
use serde::Serialize;
use url::Url;

use crate::agent::Agent;
use crate::mcp::SESSION_HEADER;
use crate::oauth::authorize::Flow;
use crate::oauth::{Client, Grant};
use crate::wire::{Exchange, Kind, Request, Wire};
use crate::{describe, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Thing {
    Session,
    Token,
    Registration,
}

impl std::fmt::Display for Thing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Something that could not be removed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SideEffect {
    pub kind: Thing,
    pub client: String,
    /// A registration's client id.
    pub id: Option<String>,
    pub reason: String,
}

#[derive(Default)]
pub struct Ledger {
    /// Each with the request that removes it.
    open: Mutex<Vec<(SideEffect, Request)>>,
    left: Mutex<Vec<SideEffect>>,
    /// The bodies of the requests that would revoke refresh tokens which have been replaced.
    replaced: Mutex<Vec<Bytes>>,
    /// Whether the server was seen to refuse such a token, so that they need no revoking.
    pub refuses_replaced: AtomicBool,
}

impl Ledger {
    fn add(&self, kind: Thing, client: &str, id: Option<&str>, removal: Result<Request, &str>) {
        let effect = |reason: &str| SideEffect {
            kind,
            client: client.to_owned(),
            id: id.map(str::to_owned),
            reason: reason.to_owned(),
        };
        match removal {
            Ok(request) => lock(&self.open)
                .push((effect(""), request.with(|manner| (manner.tidying, manner.once) = (true, false)))),
            Err(reason) => lock(&self.left).push(effect(reason)),
        }
    }

    /// Notes the session that an answer to `initialize` opened, if any.
    pub fn session(&self, exchange: &Exchange, version: &str) {
        let Some(id) = exchange
            .header(SESSION_HEADER)
            .filter(|_| exchange.succeeded() && exchange.request.headers.get(SESSION_HEADER).is_none())
        else {
            return;
        };
        let request = Request { method: Method::DELETE, body: Default::default(), ..exchange.request.clone() };
        self.add(
            Thing::Session,
            &exchange.request.client,
            None,
            Ok(request.header("content-type", "").header(SESSION_HEADER, id).header("mcp-protocol-version", version)),
        );
    }

    pub fn grant(&self, flow: &Flow, grant: &Grant) {
        self.tokens(flow, &grant.access, grant.refresh.as_deref());
    }

    pub fn tokens(&self, flow: &Flow, access: &str, refresh: Option<&str>) {
        for (token, hint) in refresh.map(|token| (token, "refresh_token")).into_iter().chain([(access, "access_token")])
        {
            let removal =
                flow.discovery.revocation_endpoint.as_ref().map(|endpoint| flow.revocation(endpoint, token, hint));
            self.add(Thing::Token, &flow.agent.profile.name, None, removal.ok_or("no revocation endpoint"));
        }
    }

    pub fn replaced(&self, flow: &Flow, token: &str) {
        let revocation = flow
            .discovery
            .revocation_endpoint
            .as_ref()
            .map(|endpoint| flow.revocation(endpoint, token, "refresh_token"));
        lock(&self.replaced).extend(revocation.map(|request| request.body));
    }

    pub fn registration(&self, agent: &Agent, client: &Client, registration_endpoint: Option<&Url>) {
        let removal = client.management.as_ref().and_then(|(url, token)| {
            // The token is the registration endpoint's, and goes to no other origin.
            let url = Url::parse(url)
                .ok()
                .filter(|url| registration_endpoint.is_some_and(|endpoint| endpoint.origin() == url.origin()))?;
            Some(agent.request(Kind::OAuth, Method::DELETE, &url).bearer(Some(token)))
        });
        self.add(
            Thing::Registration,
            &agent.profile.name,
            Some(&client.id),
            removal.ok_or("no way to delete one (RFC 7592)"),
        );
    }

    pub fn kept_registration(&self, profile: &str, client: &Client) {
        self.add(Thing::Registration, profile, Some(&client.id), Err("kept for --reuse-registration"));
    }

    /// Removes one client's things of a kind, as soon as it is done with them.
    pub async fn remove_own(&self, wire: &Arc<Wire>, client: &str, kind: Thing) {
        self.remove(wire, |effect| effect.kind == kind && effect.client == client).await;
    }

    /// Removes everything, each kind while the next still authorizes it, and returns what is left.
    pub async fn tidy(&self, wire: &Arc<Wire>) -> Vec<SideEffect> {
        for kind in [Thing::Session, Thing::Token, Thing::Registration] {
            self.remove(wire, |effect| effect.kind == kind).await;
        }
        let mut left = std::mem::take(&mut *lock(&self.left));
        left.sort_by(|a, b| (a.kind, &a.client).cmp(&(b.kind, &b.client)));
        left
    }

    async fn remove(&self, wire: &Arc<Wire>, chosen: impl Fn(&SideEffect) -> bool) {
        let due: Vec<(SideEffect, Request)> = lock(&self.open).extract_if(.., |(effect, _)| chosen(effect)).collect();
        let is_dead =
            |request: &Request| self.refuses_replaced.load(Relaxed) && lock(&self.replaced).contains(&request.body);
        let removals = due.into_iter().filter(|(_, request)| !is_dead(request)).map(|(effect, request)| async move {
            let answer = wire.send(request).await.exchange;
            let already_gone = effect.kind == Thing::Session && answer.status_in(&[404]);
            (!answer.succeeded() && !already_gone).then(|| SideEffect {
                reason: format!("{} → {}", answer.request.method, describe::outcome(&answer)),
                ..effect
            })
        });
        let left = join_all(removals).await;
        lock(&self.left).extend(left.into_iter().flatten());
    }
}
