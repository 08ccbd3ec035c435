//! One client's way so far.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use serde_json::Value;

use super::profile::ObservedProfile;
use super::reading::{self, Next, Step};
use super::sign_in;
use crate::base::secrets::Secrets;
use crate::base::text::{count, excerpt};
use crate::model::exchange::{Exchange, ExchangeRef, Kind};
use crate::model::mcp::{META, MODERN};
use crate::model::record::{Catalogue, Cause, Observed, Reason, Stop, Transport};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};
use crate::model::tool::{MAX_TOOLS, ToolCache};
use crate::wire::Wire;

/// So many of a client's exchanges are kept for the views.
const KEPT_EXCHANGES: usize = 100;

pub struct Visit {
    pub profile: ObservedProfile,
    pub began: crate::report::build::Start,
    pub last_heard: Instant,
    pub real: Observed,
    pub catalogue: Option<Catalogue>,
    pub traffic: Vec<ExchangeRef>,
    pub secrets: Secrets,
    /// The furthest right answer, and what should follow it.
    furthest: Option<(String, Next, ExchangeRef)>,
    /// The latest wrong answer that the client has not gone on from.
    wrong: Option<Stop>,
    /// Where a connection stands that began after the client had its tools: it may be another user's.
    later: Option<Stop>,
    told: sign_in::SeenMetadata,
    declares_tools: bool,
    failed_calls: usize,
    pub lost_track: bool,
}

fn ended(exchange: &Exchange) -> SystemTime {
    exchange.started + exchange.elapsed
}

impl Next {
    fn stage(&self) -> Stage {
        match self {
            Self::Expected(stage, _) | Self::OutOfSight(stage, _) => *stage,
            Self::Nothing => Stage::Calls,
        }
    }
}

impl Visit {
    pub fn new(profile: ObservedProfile) -> Self {
        Self {
            profile,
            began: crate::report::build::Start::now(),
            last_heard: Instant::now(),
            real: Observed::default(),
            catalogue: None,
            traffic: Vec::new(),
            secrets: Secrets::default(),
            furthest: None,
            wrong: None,
            later: None,
            told: sign_in::SeenMetadata::default(),
            declares_tools: true,
            failed_calls: 0,
            lost_track: false,
        }
    }

    /// Whether there is anything to give a verdict on. A ping is not.
    pub fn has_begun(&self) -> bool {
        self.profile.is_mcp_client && (self.furthest.is_some() || self.wrong.is_some())
    }

    pub fn is_signing_in(&self) -> bool {
        !self.real.passed.contains_key(&Stage::Initialize)
            && self.traffic.iter().any(|exchange| exchange.status_in(&[401]))
    }

    /// Returns the step in words, if it is one.
    pub fn take(
        &mut self,
        wire: &Wire,
        tool_cache: &ToolCache,
        exchange: ExchangeRef,
        answer: Option<Vec<u8>>,
    ) -> Option<(bool, String)> {
        self.last_heard = Instant::now();
        let message = crate::base::json::object(&exchange.request.body).unwrap_or_default();
        self.profile.note(&exchange.request, &message);
        crate::wire::harvest::learn_exchange(&self.secrets, &exchange);
        let exchange = without_arguments(exchange, &message);
        if self.traffic.len() < KEPT_EXCHANGES {
            self.traffic.push(exchange.lightened());
        }
        let reading = if exchange.request.kind == Kind::Mcp {
            let reply = reading::reply(wire, &exchange, &message, answer.as_deref());
            if exchange.status_in(&[401])
                || reply.as_ref().is_some_and(|reply| reply.result().is_some() || reply.error_code().is_some())
            {
                self.real.passed.entry(Stage::Connect).or_insert_with(|| crate::model::describe::exchange(&exchange));
            }
            reply.iter().for_each(|reply| self.learn(tool_cache, &message, reply));
            reading::mcp(&exchange, &message, reply.as_ref(), self.declares_tools)
        } else {
            sign_in::read(&exchange, answer, &wire.settings.target, &mut self.told)
        };
        self.advance(reading, exchange)
    }

    fn advance(&mut self, reading: Step, exchange: ExchangeRef) -> Option<(bool, String)> {
        let reached = self.furthest.as_ref().map(|(_, next, _)| next.stage());
        match reading {
            Step::Ignored => None,
            Step::Doubtful(stop) => {
                self.real.doubts.insert(stop.stage, (Party::Unknown, stop.detail.clone()));
                Some((false, stop.detail))
            }
            Step::Failed(mut stop) => {
                if stop.stage == Stage::Initialize && !self.real.passed.contains_key(&Stage::Connect) {
                    stop.stage = Stage::Connect;
                }
                let words = stop.detail.clone();
                // Once a client has its tools, only a failing list or call is held against the server.
                let of_tools = matches!(exchange.request.rpc_method().as_deref(), Some("tools/list" | "tools/call"));
                if reached != Some(Stage::Calls) || of_tools {
                    self.wrong = Some(stop);
                } else if stop.stage <= Stage::Initialize {
                    self.later = Some(stop);
                }
                Some((false, words))
            }
            Step::Ok { passes, words, next } => {
                let is_progress =
                    reached <= Some(next.stage()) || exchange.status_in(&[401]) && reached < Some(Stage::Tools);
                let went_on = |stop: &mut Stop| {
                    stop.exchange.as_ref().is_none_or(|wrong| ended(wrong) <= exchange.started) || next == Next::Nothing
                };
                // Trying again from the start is not going on.
                self.wrong.take_if(|stop| {
                    stop.stage <= next.stage()
                        && (passes.is_some() || reached != Some(next.stage()) || stop.stage == Stage::Discovery)
                        && went_on(stop)
                });
                self.real.passed.extend(passes.map(|stage| (stage, words.clone())));
                self.later = match &next {
                    Next::Expected(stage, what) if !is_progress && *stage < Stage::Tools => {
                        Some(Stop::new(*stage, Cause::ClientStopped, format!("{words}; no {what} followed")))
                    }
                    _ if passes == Some(Stage::Calls) => self.later.take(),
                    _ => None,
                };
                let is_repeat =
                    reached == Some(Stage::Calls) && passes == Some(Stage::Calls) && self.real.call_count > 1;
                if is_progress {
                    self.furthest = Some((words.clone(), next, exchange));
                }
                (!is_repeat).then_some((true, words))
            }
        }
    }

    fn learn(&mut self, tool_cache: &ToolCache, message: &Value, reply: &Reply) {
        let method = message["method"].as_str().unwrap_or_default();
        if method == "tools/call" {
            self.real.call_count += 1;
            self.failed_calls += usize::from(reply.complaint().is_some());
        }
        let Some(result) = reply.result() else { return };
        self.real.transport = Some(Transport::StreamableHttp);
        if matches!(method, "initialize" | "server/discover") {
            let info = result.get("serverInfo").unwrap_or(&result["_meta"][format!("{META}serverInfo")]);
            [self.real.server_name, self.real.server_version] =
                ["name", "version"].map(|field| info[field].as_str().map(excerpt));
            self.real.protocol_version = Some(excerpt(result["protocolVersion"].as_str().unwrap_or(MODERN)));
            self.declares_tools = !result["capabilities"]["tools"].is_null();
        }
        if let Some(listed) = reply.listed(MAX_TOOLS) {
            let earlier = self.catalogue.take().filter(|_| message["params"]["cursor"].is_string());
            let catalogue = self.catalogue.insert(earlier.unwrap_or_default());
            let tools = listed.iter().filter_map(|tool| tool_cache.tool(tool).ok());
            catalogue.listed.extend(tools.take(MAX_TOOLS - catalogue.listed.len()));
            self.real.tool_count =
                Some(listed.len() + self.real.tool_count.filter(|_| catalogue.pages > 0).unwrap_or(0));
            catalogue.pages += 1;
            match crate::base::json::text(&result["nextCursor"]) {
                Some(_) => self.real.doubts.insert(
                    Stage::Tools,
                    (Party::Unknown, "the client did not ask for the next page of tools".to_owned()),
                ),
                None => self.real.doubts.remove(&Stage::Tools),
            };
        }
    }

    /// Where the client stands after its silence. `excuse` is why that silence may not be its own.
    pub fn conclude(&mut self, excuse: Option<&str>) -> Option<Stop> {
        if let Some((words, tools)) = self.real.passed.get_mut(&Stage::Tools).zip(self.real.tool_count) {
            *words = format!("{words}, with {}", count(tools, "tool"));
        }
        let excuse = excuse.or(self.lost_track.then_some("the traffic was too heavy to follow"));
        if self.failed_calls > 0 && self.failed_calls == self.real.call_count {
            self.real.doubts.entry(Stage::Calls).or_insert((Party::Tool, "every call ended in an error".to_owned()));
        }
        if let Some(later) = self.later.take().filter(|_| excuse.is_none()) {
            let party = later.exchange.as_deref().map_or(Party::Client, crate::check::attribution::sender);
            self.real
                .doubts
                .insert(later.stage, (party, format!("a later connection got no further than this: {}", later.detail)));
        }
        let stop = self.wrong.take().or_else(|| {
            let (words, next, exchange) = self.furthest.take()?;
            let stop = match (next, excuse) {
                (Next::Nothing, _) => return None,
                (Next::Expected(stage, what), None) => {
                    Stop::new(stage, Cause::ClientStopped, format!("{words}; no {what} followed"))
                }
                (Next::Expected(stage, _), Some(why)) => {
                    Stop::new(stage, Reason::OutOfSight, format!("{words}; then {why}"))
                }
                (Next::OutOfSight(stage, why), _) => Stop::new(stage, Reason::OutOfSight, format!("{words}; {why}")),
            };
            Some(stop.at(&exchange))
        });
        stop.inspect(|stop| drop(self.real.passed.remove(&stop.stage)))
    }
}

/// A call's arguments are a user's own words, and a login's form is a user's password.
fn without_arguments(exchange: ExchangeRef, message: &Value) -> ExchangeRef {
    let mut exchange = Arc::unwrap_or_clone(exchange);
    let is_handshake = matches!(message["method"].as_str(), Some("initialize" | "server/discover" | "tools/list"));
    if exchange.request.kind == Kind::Mcp && !is_handshake && !exchange.request.body.is_empty() {
        let name = message["params"].get("name").map(|name| ("params", serde_json::json!({"name": name})));
        let kept =
            ["jsonrpc", "id", "method"].into_iter().filter_map(|field| Some((field, message.get(field)?.clone())));
        exchange.request.body = Value::from_iter(kept.chain(name)).to_string().into();
        let mirrored: Vec<String> = exchange
            .request
            .headers
            .iter()
            .map(|(name, _)| name.to_owned())
            .filter(|name| name.starts_with("mcp-param-"))
            .collect();
        mirrored.iter().for_each(|name| exchange.request.headers.remove(name));
    }
    Arc::new(exchange)
}
