//! What happened in a run. Journeys and probes write it; checks only read it.

mod real;
mod server;
mod stop;

use std::sync::Arc;

use serde_json::Value;

pub use self::real::{CallOutcome, ClientRun, Observed, ResultFit, UnseenToken};
pub use self::server::*;
pub use self::stop::{QuirkLog, Stop, Why};
use super::contract::Bearer;
use super::exchange::ExchangeRef;
use super::oauth::{Client, Discovery, Grant};
use super::profile::Profile;
use super::reply::Reply;
use super::stage::Stage;
use super::tool::Tool;
use crate::model::tool::schema::Fit;
use crate::protocol::oauth::Jar;

/// Why a client's address rules are waived for a server on this machine.
pub const ON_LOOPBACK: &str = "the target is on loopback";

/// How far one client got.
#[derive(Clone, Debug)]
pub struct Journey {
    pub profile: Arc<Profile>,
    pub quirks: QuirkLog,
    /// Why hosted clients' address rules were not applied, if they were not.
    pub reach_waived: Option<&'static str>,
    /// The first answer from the endpoint that a client can work with.
    pub contact: Option<ExchangeRef>,
    /// The request that was told to sign in.
    pub challenge: Option<ExchangeRef>,
    pub discovery: Option<Discovery>,
    pub client: Option<Client>,
    /// The scope that was last asked for.
    pub scope: Option<String>,
    pub authorized: bool,
    pub jar: Jar,
    pub grant: Option<Grant>,
    /// A token that the user gave, used in place of a grant.
    pub bearer: Option<Bearer>,
    /// Where sign-in was left, when the bearer carried the client on.
    pub sign_in_bypassed_at: Option<Stop>,
    /// The token endpoint's answer to a made-up code, when no real one could be had.
    pub made_up_code: Option<Redemption>,
    /// The refusal of the client's web origin by a server on loopback, after which it went on without the header.
    pub origin_refused: Option<Stop>,
    /// Whether it posted to the URL that an HTTP+SSE stream named.
    pub followed_endpoint_event: bool,
    pub handshake: Option<Handshake>,
    pub catalogue: Option<Catalogue>,
    pub calls: Option<Vec<Call>>,
    pub stop: Option<Stop>,
    pub controls: Controls,
    /// A failure that came with overlapping requests, twice, and went away alone, twice.
    pub failed_only_concurrently: Option<Stop>,
    /// When the walk was over. What the client sent later were controls, probes and tidying.
    pub ended: Option<std::time::SystemTime>,
    /// For a real client, which signs in by itself.
    pub unseen_token: Option<UnseenToken>,
}

impl Journey {
    pub fn new(quirks: QuirkLog) -> Self {
        Self {
            profile: quirks.profile.clone(),
            quirks,
            reach_waived: None,
            contact: None,
            challenge: None,
            discovery: None,
            client: None,
            scope: None,
            authorized: false,
            jar: Jar::default(),
            grant: None,
            bearer: None,
            sign_in_bypassed_at: None,
            made_up_code: None,
            origin_refused: None,
            followed_endpoint_event: false,
            handshake: None,
            catalogue: None,
            calls: None,
            stop: None,
            controls: Controls::default(),
            failed_only_concurrently: None,
            ended: None,
            unseen_token: None,
        }
    }

    pub fn token(&self) -> Option<&str> {
        self.grant
            .as_ref()
            .map(|grant| grant.access.as_str())
            .or(self.bearer.as_ref().map(|bearer| bearer.token.as_str()))
    }

    /// Whether the client got through a stage.
    pub fn passed(&self, stage: Stage) -> bool {
        let reached = match stage {
            Stage::Connect => self.contact.is_some(),
            Stage::Discovery => self.discovery.is_some(),
            Stage::Register => self.client.is_some(),
            Stage::Authorize => self.authorized,
            Stage::Token => self.grant.is_some(),
            Stage::Initialize => self.handshake.is_some(),
            Stage::Tools => self.catalogue.is_some(),
            Stage::Calls => self.calls.is_some(),
            Stage::Transport | Stage::Guards | Stage::Scopes | Stage::Writes | Stage::Documents => false,
        };
        reached && self.stop.as_ref().is_none_or(|stop| stop.stage != stage || stop.why == Why::NotAsked)
    }

    /// The stop, if it is the server's or the user's doing and not just the end of what was asked.
    pub fn failure(&self) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| stop.why != Why::NotAsked && !stop.is_unfinished())
    }

    /// The client's web origin, if a control has shown that the server refuses it.
    pub fn refused_origin(&self) -> Option<&str> {
        let refusal = self.failure()?.exchange.as_ref()?;
        let by_headers = self.controls.culprit()?.difference == Difference::Headers;
        refusal.request.headers.get("origin").filter(|_| by_headers && refusal.status_in(&[400, 403]))
    }

    /// Whether any tool was called, and gave its own answer.
    pub fn called_a_tool(&self) -> bool {
        self.calls.iter().flatten().filter_map(Call::sent).any(|(_, reply)| !reply.needed_person)
    }

    /// Only the operator's word allows such a call, and that word is for one call, not for repeats of it.
    pub fn called_a_destructive_tool(&self) -> bool {
        self.calls.iter().flatten().filter_map(Call::sent).any(|(tool, _)| tool.is_destructive())
    }

    /// Whether the client went on by guessing the endpoints, though nothing shows that the real one would.
    pub fn guessed_without_evidence(&self) -> bool {
        let guessed = self.discovery.as_ref().is_some_and(|discovery| discovery.server.is_none());
        guessed && !self.profile.grade("discovery.guesses_endpoints").is_firm()
    }

    /// The stages that apply, but that the client got past without their being exercised.
    pub fn untested(&self) -> Vec<Stage> {
        let mut stages = Vec::new();
        if self.guessed_without_evidence() {
            stages.push(Stage::Discovery);
        }
        if self.sign_in_bypassed_at.is_some() {
            stages.extend(Stage::JOURNEY.into_iter().filter(|stage| stage.is_sign_in() && !self.passed(*stage)));
        }
        let has_tools = self.catalogue.as_ref().is_some_and(|catalogue| !catalogue.listed.is_empty());
        if has_tools && self.passed(Stage::Calls) && !self.called_a_tool() {
            stages.push(Stage::Calls);
        }
        stages
    }

    /// The tools that the client ends up offering.
    pub fn tools(&self) -> &[Arc<Tool>] {
        self.catalogue.as_ref().filter(|_| self.passed(Stage::Tools)).map_or(&[], |catalogue| &catalogue.offered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    StreamableHttp,
    HttpSse,
    Stdio,
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::StreamableHttp => "streamable-http",
            Self::HttpSse => "http+sse",
            Self::Stdio => "stdio",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Handshake {
    pub version: String,
    pub transport: Transport,
    pub server_name: Option<String>,
    pub server_version: Option<String>,
    pub declares_tools: bool,
    pub session: bool,
    pub exchange: ExchangeRef,
    /// Whether `notifications/initialized` was answered.
    pub notified: bool,
    /// The answer to the GET stream.
    pub stream: Option<ExchangeRef>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub listed: Vec<Arc<Tool>>,
    /// Without those that this client drops.
    pub offered: Vec<Arc<Tool>>,
    pub pages: usize,
    pub first_page: Option<ExchangeRef>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    /// Its place among the `[[call]]`s; `None` for an unasked call.
    pub asked: Option<usize>,
    pub attempt: Attempt,
    /// How its result measures up to the protocol and to the tool's own schema, if there is one to judge.
    pub result_fit: Option<Fit>,
    /// How its payload measures up to the `schema` of its `[[call]]`.
    pub contract_fit: Option<Fit>,
}

#[derive(Clone, Debug)]
pub enum Attempt {
    NotListed,
    NotReadOnly,
    BadArguments(String),
    Sent(Arc<Tool>, Reply),
}

impl Call {
    /// One that has not been attempted.
    pub fn new(tool: &str, arguments: Value, asked: Option<usize>) -> Self {
        Self {
            tool: tool.to_owned(),
            arguments,
            asked,
            attempt: Attempt::NotListed,
            result_fit: None,
            contract_fit: None,
        }
    }

    /// How it ended, if it was sent.
    pub fn outcome(&self) -> Option<CallOutcome> {
        let Attempt::Sent(tool, reply) = &self.attempt else { return None };
        Some(CallOutcome {
            tool: tool.clone(),
            arguments: self.arguments.clone(),
            complaint: reply.complaint(),
            error_code: reply.error_code(),
            exchange: Some(reply.exchange.clone()),
        })
    }

    /// How its result measures up, if it has one to judge.
    pub fn result(&self) -> Option<ResultFit> {
        let (tool, reply) = self.sent()?;
        Some(ResultFit {
            tool: tool.name.clone(),
            fit: self.result_fit.clone()?,
            exchange: Some(reply.exchange.clone()),
        })
    }

    pub fn sent(&self) -> Option<(&Tool, &Reply)> {
        if let Attempt::Sent(tool, reply) = &self.attempt { Some((tool, reply)) } else { None }
    }
}

/// What was tried after a stop, to find its cause.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    /// The step again, with one difference each. The search ends at the first that passes.
    pub variations: Vec<Variation>,
    /// Whether the step, when repeated, was seen to pass by chance.
    pub repeat_passed: Option<bool>,
    /// Whether some other client got through the step.
    pub others_passed: bool,
    /// Whether a control was told by the URL where to post over HTTP+SSE.
    pub found_http_sse: bool,
    pub garbage_token: Option<ExchangeRef>,
    pub no_token: Option<ExchangeRef>,
    /// The refused request again, unchanged, over fresh connections.
    pub same_token: Vec<ExchangeRef>,
    /// The session, asked for again over fresh connections.
    pub fresh_connections: Vec<ExchangeRef>,
    /// How many of those knew the session, and how many showed that they do not.
    pub session_counts: (usize, usize),
    pub no_session: Option<ExchangeRef>,

    /// A `Host` header with which the refused request was served.
    pub accepted_host: Option<String>,
    /// Metadata fetched again, past any cache.
    pub uncached: Option<ExchangeRef>,
    /// Whether a new registration worked where the kept one did not.
    pub new_registration_passed: bool,
}

impl Controls {
    pub fn culprit(&self) -> Option<&Variation> {
        self.variations.iter().find(|variation| variation.passed)
    }

    /// Whether one token is taken on some connections, and refused on too many others for a hiccup.
    pub fn shows_unshared_tokens(&self) -> bool {
        let refused = self.same_token.iter().filter(|answer| answer.status_in(&[401])).count();
        refused > 1 && self.same_token.iter().any(|answer| answer.succeeded())
    }

    /// Whether the cause is known, so that no repeat and no variation is needed.
    pub fn are_conclusive(&self) -> bool {
        self.shows_replicas() || self.shows_unshared_tokens() || self.accepted_host.is_some()
    }

    /// Whether the session is known on some connections and unknown on others.
    pub fn shows_replicas(&self) -> bool {
        matches!(self.session_counts, (1.., 1..))
    }
}

#[derive(Clone, Debug)]
pub struct Variation {
    pub difference: Difference,
    pub own: String,
    pub tried: String,
    /// Whether the client's own value rests on firm evidence.
    pub own_is_known: bool,
    pub passed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    UserAgent,
    Headers,
    Accept,
    AcceptEncoding,
    RedirectUri,
    ClientAuthentication,
    ClientIdentity,
    GrantTypes,
    RegistrationFields,
    Scope,
    Resource,
    ChallengeRequest,
    MetadataUrls,
    ProtocolVersion,
    VersionHeader,
    Capabilities,
    ClientInfo,
    ListParams,
    Transport,
}
