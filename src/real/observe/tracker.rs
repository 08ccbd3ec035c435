//! Tells whose each request is. One client may come with several User-Agents, and its browser with another.

use std::collections::VecDeque;
use std::time::Duration;

use super::profile::{self, ObservedProfile};
use super::request;
use super::visit::Visit;
use crate::base::json;
use crate::base::text::{clip, short_digest};
use crate::config::Plan;
use crate::model::exchange::{Exchange, Kind};
use crate::model::mcp::SESSION_HEADER;
use crate::model::tool::ToolCache;
use crate::wire::Wire;
use crate::wire::tap::CapturedExchange;

const MAX_CLIENTS: usize = 64;
const MAX_MARKS: usize = 256;

struct Client {
    agents: VecDeque<String>,
    /// Digests of its sessions, tokens and client ids.
    marks: VecDeque<String>,
    visit: Visit,
}

impl Client {
    fn new() -> Self {
        Self { agents: VecDeque::new(), marks: VecDeque::new(), visit: Visit::new(ObservedProfile::default()) }
    }
}

/// The clients that the observer has heard, each with its current visit.
#[derive(Default)]
pub struct ClientTracker {
    /// The one heard last is last.
    clients: Vec<Client>,
    tool_cache: ToolCache,
}

/// Puts an item first, and forgets the oldest beyond the limit.
fn remember(list: &mut VecDeque<String>, item: String) {
    list.retain(|known| *known != item);
    list.push_front(item);
    list.truncate(MAX_MARKS);
}

/// Digests of what a request shows that only one client has, the most telling first.
fn marks_in_request(exchange: &Exchange) -> Vec<String> {
    let request = &exchange.request;
    let mut marks = Vec::new();
    if let Some(session) = request.headers.get(SESSION_HEADER) {
        marks.push(short_digest(session));
    }
    if let Some(token) = request.headers.get("authorization").and_then(|value| value.rsplit(' ').next()) {
        marks.push(short_digest(token));
    }
    for name in ["code", "client_id"] {
        if let Some(value) = request::field(request, name) {
            marks.push(short_digest(&value));
        }
    }
    marks
}

/// Digests of what an answer gives to that client alone.
fn marks_in_answer(exchange: &Exchange) -> Vec<String> {
    let mut marks = Vec::new();
    if exchange.request.kind == Kind::OAuth {
        let answer = exchange.json();
        for name in ["client_id", "access_token"] {
            if let Some(value) = answer[name].as_str() {
                marks.push(short_digest(value));
            }
        }
    }
    if let Some(session) = exchange.header(SESSION_HEADER) {
        marks.push(short_digest(session));
    }
    if let Some(callback) = request::callback(exchange)
        && let Some((_, code)) = callback.query_pairs().find(|(name, _)| name == "code")
    {
        marks.push(short_digest(&code));
    }
    marks
}

impl ClientTracker {
    /// Returns a line of progress, if the exchange was a step.
    pub fn take(
        &mut self,
        plan: &Plan,
        wire: &Wire,
        CapturedExchange { mut exchange, answer, .. }: CapturedExchange,
    ) -> Option<String> {
        let is_pointed_to = self.clients.iter().any(|client| client.visit.sign_in.points_to(&exchange.request.url));
        exchange.request.kind = match request::kind(&exchange, &plan.network.target) {
            Some(kind) => kind,
            None if is_pointed_to => Kind::ResourceMetadata,
            None => return None,
        };
        let agent = clip(exchange.request.headers.get("user-agent").unwrap_or_default(), 300);
        let mut client = match self.whose(&exchange, &agent) {
            Some(index) => self.clients.remove(index),
            None => Client::new(),
        };
        if exchange.request.kind != Kind::Browser {
            remember(&mut client.agents, agent);
        }
        for mark in marks_in_request(&exchange).into_iter().chain(marks_in_answer(&exchange)) {
            remember(&mut client.marks, mark);
        }
        let step = client.visit.take(plan, wire, &self.tool_cache, exchange, answer);
        let line = step.map(|(mark, words)| {
            let name = client.visit.profile.identity(&plan.policy.library).name;
            wire.secrets.redact(&client.visit.secrets.redact(&format!("{name:<12} {} {words}", mark.sign())))
        });
        self.clients.push(client);
        if self.clients.len() > MAX_CLIENTS {
            let evicted = self.clients.iter().position(|client| !client.visit.has_begun()).unwrap_or(0);
            self.clients.remove(evicted);
        }
        line
    }

    /// The index of the client that made a request: by a mark if it shows one, else by ever weaker signs.
    fn whose(&self, exchange: &Exchange, agent: &String) -> Option<usize> {
        let message = json::object(&exchange.request.body).unwrap_or_default();
        let name = profile::client_info(&message).map(|info| &info["name"]);
        let has_other_name = |client: &Client| match (name, client.visit.profile.name()) {
            (Some(name), Some(known)) => name != known,
            _ => false,
        };
        let latest = |test: &dyn Fn(&Client) -> bool| {
            self.clients.iter().rposition(|client| !has_other_name(client) && test(client))
        };
        for mark in marks_in_request(exchange) {
            if let Some(index) = latest(&|client| client.marks.contains(&mark)) {
                return Some(index);
            }
        }
        let is_mcp = exchange.request.kind == Kind::Mcp;
        let has_agent = |client: &Client| client.agents.contains(agent);
        let is_signing_in = |client: &Client| !is_mcp && client.visit.is_signing_in();
        latest(&|client| has_agent(client) && is_signing_in(client))
            .or_else(|| latest(&|client| has_agent(client) && (is_mcp || client.visit.has_begun())))
            .or_else(|| latest(&is_signing_in))
            .or_else(|| latest(&has_agent))
    }

    /// Takes the visits that are over. `waiting` has the User-Agents of requests that are still under way.
    /// With `everyone`, none is taken until all are over.
    pub fn silent(&mut self, idle: Duration, waiting: &[String], everyone: bool) -> Vec<Visit> {
        let is_silent = |client: &Client| {
            client.visit.last_heard.elapsed() >= idle && !waiting.iter().any(|agent| client.agents.contains(agent))
        };
        if everyone {
            let is_anyone_active = self.clients.iter().any(|client| client.visit.has_begun() && !is_silent(client));
            if is_anyone_active || !waiting.is_empty() {
                return Vec::new();
            }
        }
        let mut visits = Vec::new();
        for client in &mut self.clients {
            if client.visit.has_begun() && is_silent(client) {
                let next = Visit::new(client.visit.profile.clone());
                visits.push(std::mem::replace(&mut client.visit, next));
            }
        }
        visits.sort_by_key(|visit| visit.began.instant);
        if !visits.is_empty() {
            self.tool_cache = ToolCache::default();
        }
        visits
    }

    /// Notes in every visit that exchanges were missed.
    pub fn lose_track(&mut self) {
        for client in &mut self.clients {
            client.visit.lost_track = true;
        }
    }
}
