//! What this run created on the server, and the tidying of it.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use http::Method;
use url::Url;

use super::agent::Agent;
use super::oauth::authorize::Flow;
use crate::base::lock;
use crate::base::text::random_id;
use crate::model::describe;
use crate::model::exchange::{Exchange, Kind, Request, SendOptions};
use crate::model::mcp::{LEGACY, SESSION_HEADER};
use crate::model::oauth::{Client, Grant, Origin};
use crate::model::side_effect::{Resource, SideEffect};
use crate::wire::Wire;

const NOT_OURS: &str = "the server handed out one that may be in use by others";

/// Something to remove at the end.
struct Due {
    effect: SideEffect,
    /// The id or the token by which the server knows it.
    name: String,
    /// The request that removes it, or the reason why there is none.
    removal: Result<Request, &'static str>,
}

/// The sessions, tokens and registrations of a run, each with the request that removes it.
#[derive(Default)]
pub struct Cleanup {
    /// What is still to be removed.
    open: Mutex<Vec<Due>>,
    /// What stays on the server, and why.
    left: Mutex<Vec<SideEffect>>,
    /// Whom each id or token was handed to.
    holders: Mutex<HashMap<(Resource, String), String>>,
    /// What was handed out twice, or was the user's before the run. Others may depend on it, so it is not removed.
    not_ours: Mutex<HashSet<(Resource, String)>>,
    /// The refresh tokens that have a successor.
    replaced: Mutex<HashSet<String>>,
    /// Whether the server was seen to refuse such a token, so that they need no revoking.
    pub refuses_replaced: AtomicBool,
}

fn effect(kind: Resource, client: &str, id: Option<&str>, reason: &str) -> SideEffect {
    SideEffect { kind, client: client.to_owned(), id: id.map(str::to_owned), reason: reason.to_owned() }
}

/// The request that deletes a registration (RFC 7592), if there is a safe one.
fn deletion(agent: &Agent, client: &Client, registration_endpoint: Option<&Url>) -> Option<Request> {
    let (url, token) = client.management.as_ref()?;
    let url = Url::parse(url).ok()?;
    // The token is the registration endpoint's, and goes to no other origin.
    if url.origin() != registration_endpoint?.origin() {
        return None;
    }
    Some(agent.request(Kind::OAuth, Method::DELETE, &url).bearer(Some(token)))
}

impl Cleanup {
    /// Never revokes this token of the user's, even if the server hands it out as if it were new.
    pub fn spare(&self, token: &str) {
        lock(&self.not_ours).insert((Resource::Token, token.to_owned()));
    }

    /// Notes whom a thing was handed to. Returns whether that holder had it already.
    fn hand_out(&self, kind: Resource, name: &str, holder: String) -> bool {
        let earlier = lock(&self.holders).insert((kind, name.to_owned()), holder.clone());
        if earlier.as_ref().is_some_and(|earlier| *earlier != holder) {
            lock(&self.not_ours).insert((kind, name.to_owned()));
        }
        earlier == Some(holder)
    }

    /// Notes the request that removes a thing, or the reason why there is none.
    fn add(&self, effect: SideEffect, name: &str, mut removal: Result<Request, &'static str>) {
        if let Ok(request) = &mut removal {
            request.options = SendOptions {
                tidying: true,
                idempotent: true,
                anonymous: request.options.anonymous,
                ..SendOptions::default()
            };
        }
        lock(&self.open).push(Due { effect, name: name.to_owned(), removal });
    }

    /// Notes the session that an answer to `initialize` opened, if any.
    pub fn session(&self, exchange: &Exchange, version: &str) {
        let Some(id) = exchange.header(SESSION_HEADER) else { return };
        let opened_it =
            matches!(exchange.status(), Some(200..300)) && exchange.request.headers.get(SESSION_HEADER).is_none();
        if !opened_it || self.hand_out(Resource::Session, id, exchange.serial.to_string()) {
            return;
        }
        let request = Request { method: Method::DELETE, body: Default::default(), ..exchange.request.clone() };
        let request =
            request.header("content-type", "").header(SESSION_HEADER, id).header("mcp-protocol-version", version);
        self.add(effect(Resource::Session, &exchange.request.client, None, ""), id, Ok(request));
    }

    pub fn grant(&self, flow: &Flow, grant: &Grant) {
        self.tokens(flow, &grant.access, grant.refresh.as_deref());
    }

    /// Notes tokens to be revoked.
    pub fn tokens(&self, flow: &Flow, access: &str, refresh: Option<&str>) {
        if let Some(refresh) = refresh {
            self.token(flow, refresh, "refresh_token");
        }
        self.token(flow, access, "access_token");
    }

    fn token(&self, flow: &Flow, token: &str, hint: &'static str) {
        let client = &flow.agent.profile.name;
        self.hand_out(Resource::Token, token, format!("{client} {}", flow.client.id));
        // A server that does not rotate may send the same refresh token with each new access token.
        if lock(&self.open).iter().any(|due| due.name == token && due.effect.client == *client) {
            return;
        }
        let removal = match &flow.discovery.endpoints.revocation {
            Some(endpoint) => Ok(flow.revocation(endpoint, token, hint)),
            None => Err("no revocation endpoint"),
        };
        self.add(effect(Resource::Token, client, None, ""), token, removal);
    }

    /// Notes that a refresh token has a successor, so that it may need no revoking.
    pub fn replaced(&self, token: &str) {
        lock(&self.replaced).insert(token.to_owned());
    }

    /// Notes a registration to be deleted.
    pub fn registration(&self, agent: &Agent, client: &Client, registration_endpoint: Option<&Url>) {
        self.hand_out(Resource::Registration, &client.id, random_id());
        let removal = deletion(agent, client, registration_endpoint);
        let why_not = if client.origin == Origin::Shared { NOT_OURS } else { "no way to delete one (RFC 7592)" };
        let effect = effect(Resource::Registration, &agent.profile.name, Some(&client.id), "");
        self.add(effect, &client.id, removal.ok_or(why_not));
    }

    /// Whether the server gave this client id to more than one registration.
    pub fn is_shared(&self, client: &Client) -> bool {
        lock(&self.not_ours).contains(&(Resource::Registration, client.id.clone()))
    }

    /// Ends one session ahead of the others. Returns whether it is gone; one that others may share is never ended.
    pub async fn end_session(&self, wire: &Arc<Wire>, id: &str) -> bool {
        let is_it = |due: &mut Due| due.effect.kind == Resource::Session && due.name == id;
        let due = lock(&self.open).extract_if(.., is_it).next();
        let Some(due) = due else { return false };
        let Some(left) = self.remove_one(wire, due).await else { return true };
        lock(&self.left).push(left);
        false
    }

    /// Lists a registration that stays on purpose.
    pub fn kept_registration(&self, profile: &str, client: &Client) {
        self.hand_out(Resource::Registration, &client.id, random_id());
        lock(&self.left).push(effect(
            Resource::Registration,
            profile,
            Some(&client.id),
            "kept for --reuse-registration",
        ));
    }

    /// Lists what a request may have created without our learning its name.
    pub fn unconfirmed(&self, kind: Resource, exchange: &Exchange) {
        let reason = format!("perhaps created: {}", describe::exchange(exchange));
        lock(&self.left).push(effect(kind, &exchange.request.client, None, &reason));
    }

    /// Removes one client's things of a kind, as soon as it is done with them. What cannot be removed waits for the
    /// end, when it may be known to be spent.
    pub async fn remove_own(&self, wire: &Arc<Wire>, client: &str, kind: Resource) {
        self.remove(wire, |due| due.effect.kind == kind && due.effect.client == client && due.removal.is_ok()).await;
    }

    /// Removes everything, each kind while the next still authorizes it, and returns what is left.
    pub async fn tidy(&self, wire: &Arc<Wire>) -> Vec<SideEffect> {
        self.take_in_unconfirmed(wire);
        for kind in [Resource::Session, Resource::Token, Resource::Registration] {
            self.remove(wire, |due| due.effect.kind == kind).await;
        }
        let mut left = mem::take(&mut *lock(&self.left));
        left.sort_by(|a, b| (a.kind, &a.client).cmp(&(b.kind, &b.client)));
        left
    }

    fn take_in_unconfirmed(&self, wire: &Wire) {
        let has_sessions = lock(&self.holders).keys().any(|(kind, _)| *kind == Resource::Session);
        // A 503 that slowing down put an end to was a rate limit's, which lets nothing through. Among other
        // failures, it is one more of those.
        let steadiness = wire.steadiness();
        let was_throttled =
            !steadiness.gap.is_zero() && steadiness.recovered.iter().all(|failure| failure.status_in(&[503]));
        for exchange in wire.take_unconfirmed() {
            let request = &exchange.request;
            if was_throttled && exchange.status_in(&[503]) {
                continue;
            }
            if request.kind == Kind::OAuth {
                let registers = request.headers.get("content-type") == Some("application/json");
                self.unconfirmed(if registers { Resource::Registration } else { Resource::Token }, &exchange);
            } else if exchange.header(SESSION_HEADER).is_some() {
                self.session(&exchange, LEGACY[0]);
            } else if has_sessions {
                self.unconfirmed(Resource::Session, &exchange);
            }
        }
    }

    async fn remove(&self, wire: &Arc<Wire>, chosen: impl Fn(&Due) -> bool) {
        let due: Vec<Due> = lock(&self.open).extract_if(.., |due| chosen(due)).collect();
        let left = join_all(due.into_iter().map(|due| self.remove_one(wire, due))).await;
        lock(&self.left).extend(left.into_iter().flatten());
    }

    fn is_spent(&self, token: &str) -> bool {
        self.refuses_replaced.load(Relaxed) && lock(&self.replaced).contains(token)
    }

    /// Returns the thing if it is still there.
    async fn remove_one(&self, wire: &Arc<Wire>, Due { effect, name, removal }: Due) -> Option<SideEffect> {
        let is_ours = !lock(&self.not_ours).contains(&(effect.kind, name.clone()));
        if is_ours && effect.kind == Resource::Token && self.is_spent(&name) {
            return None;
        }
        let request = match removal {
            Ok(request) if is_ours => request,
            Ok(_) => return Some(SideEffect { reason: NOT_OURS.to_owned(), ..effect }),
            Err(reason) => return Some(SideEffect { reason: reason.to_owned(), ..effect }),
        };
        let answer = wire.send(request).await.exchange;
        let already_gone = match effect.kind {
            Resource::Session => answer.status_in(&[404]),
            // It went with another token of its grant.
            Resource::Token => answer.status_in(&[200, 400]) && answer.json()["error"] == "invalid_token",
            Resource::Registration => false,
        };
        // A sign-in page and an error may come with 200 too.
        let is_a_page = answer.is_html() && answer.body().trim_ascii_start().starts_with(b"<");
        let was_removed = answer.succeeded() && !is_a_page && answer.json()["error"].is_null();
        if was_removed || already_gone {
            return None;
        }
        Some(SideEffect { reason: format!("{} → {}", answer.request.method, describe::outcome(&answer)), ..effect })
    }
}
