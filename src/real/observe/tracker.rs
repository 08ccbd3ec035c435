//! Tells whose each request is. One client may come with several User-Agents, and its browser with another.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::profile::{self, ObservedProfile};
use super::request;
use super::visit::Visit;
use crate::base::json;
use crate::base::text::short_digest;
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

#[derive(Default)]
pub struct ClientTracker {
    /// The one heard last is last.
    clients: Vec<Client>,
    tool_cache: ToolCache,
}

fn remember(list: &mut VecDeque<String>, item: String) {
    list.retain(|known| *known != item);
    list.push_front(item);
    list.truncate(MAX_MARKS);
}

/// What a request shows that only one client has, the most telling first.
fn shown(exchange: &Exchange) -> Vec<String> {
    let request = &exchange.request;
    let token = request.headers.get("authorization").and_then(|value| value.rsplit(' ').next());
    let fields = ["code", "client_id"].into_iter().filter_map(|name| request::field(request, name));
    request
        .headers
        .get(SESSION_HEADER)
        .into_iter()
        .chain(token)
        .map(str::to_owned)
        .chain(fields)
        .map(|mark| short_digest(&mark))
        .collect()
}

/// What an answer gives it.
fn given(exchange: &Exchange) -> Vec<String> {
    let answer = if exchange.request.kind == Kind::OAuth { exchange.json() } else { Value::Null };
    let code = request::callback(exchange)
        .and_then(|back| back.query_pairs().find(|(name, _)| name == "code").map(|(_, code)| code.into_owned()));
    let marks = ["client_id", "access_token"]
        .into_iter()
        .filter_map(|field| answer[field].as_str())
        .chain(exchange.header(SESSION_HEADER));
    marks.chain(code.as_deref()).map(short_digest).collect()
}

impl ClientTracker {
    /// Returns a line of progress, if the exchange was a step.
    pub fn take(
        &mut self,
        plan: &Plan,
        wire: &Wire,
        CapturedExchange { mut exchange, answer, .. }: CapturedExchange,
    ) -> Option<String> {
        exchange.request.kind = request::kind(&exchange, &plan.network.target)?;
        let agent = crate::base::text::clip(exchange.request.headers.get("user-agent").unwrap_or_default(), 300);
        let mut client = match self.whose(&exchange, &agent) {
            Some(index) => self.clients.remove(index),
            None => Client {
                agents: VecDeque::new(),
                marks: VecDeque::new(),
                visit: Visit::new(ObservedProfile::default()),
            },
        };
        if exchange.request.kind != Kind::Browser {
            remember(&mut client.agents, agent);
        }
        shown(&exchange).into_iter().chain(given(&exchange)).for_each(|mark| remember(&mut client.marks, mark));
        let step = client.visit.take(plan, wire, &self.tool_cache, exchange, answer);
        let line = step.map(|(mark, words)| {
            let name = client.visit.profile.identity(&plan.policy.library).name;
            wire.secrets.redact(&client.visit.secrets.redact(&format!("{name:<12} {} {words}", mark.sign())))
        });
        self.clients.push(client);
        if self.clients.len() > MAX_CLIENTS {
            self.clients.remove(self.clients.iter().position(|client| !client.visit.has_begun()).unwrap_or(0));
        }
        line
    }

    fn whose(&self, exchange: &Exchange, agent: &String) -> Option<usize> {
        let message = json::object(&exchange.request.body).unwrap_or_default();
        let named = profile::client_info(&message).map(|info| &info["name"]);
        let latest = |test: &dyn Fn(&Client) -> bool| {
            let may_be =
                |client: &Client| named.zip(client.visit.profile.name()).is_none_or(|(named, known)| named == known);
            self.clients.iter().rposition(|client| may_be(client) && test(client))
        };
        let by_mark = shown(exchange).iter().find_map(|mark| latest(&|client| client.marks.contains(mark)));
        let signing_in = |client: &Client| exchange.request.kind != Kind::Mcp && client.visit.is_signing_in();
        by_mark
            .or_else(|| latest(&|client| signing_in(client) && client.agents.contains(agent)))
            .or_else(|| {
                latest(&|client| {
                    client.agents.contains(agent) && (exchange.request.kind == Kind::Mcp || client.visit.has_begun())
                })
            })
            .or_else(|| latest(&signing_in))
            .or_else(|| latest(&|client| client.agents.contains(agent)))
    }

    /// Takes the visits that are over. `waiting` has the User-Agents of requests that are still under way.
    pub fn silent(&mut self, idle: Duration, waiting: &[String], everyone: bool) -> Vec<Visit> {
        let is_silent = |client: &Client| {
            client.visit.last_heard.elapsed() >= idle && !waiting.iter().any(|agent| client.agents.contains(agent))
        };
        if everyone
            && !(waiting.is_empty() && self.clients.iter().filter(|client| client.visit.has_begun()).all(is_silent))
        {
            return Vec::new();
        }
        let over = self.clients.iter_mut().filter(|client| client.visit.has_begun() && is_silent(client));
        let mut visits: Vec<Visit> = over
            .map(|client| {
                let next = Visit::new(client.visit.profile.clone());
                std::mem::replace(&mut client.visit, next)
            })
            .collect();
        visits.sort_by_key(|visit| visit.began.instant);
        if !visits.is_empty() {
            self.tool_cache = ToolCache::default();
        }
        visits
    }

    pub fn lose_track(&mut self) {
        self.clients.iter_mut().for_each(|client| client.visit.lost_track = true);
    }
}
