//! One client's way so far, and where it stands when it falls silent.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::profile::ObservedProfile;
use super::session::{self, Heard, SeenSession};
use super::sign_in::SeenMetadata;
use super::step::{Next, Progress, Step};
use crate::base::json;
use crate::base::secrets::Secrets;
use crate::base::text::count;
use crate::check::attribution;
use crate::config::Plan;
use crate::inspect::{challenge, handshake, rpc};
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, Kind};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Sighting;
use crate::model::record::Transport;
use crate::model::record::{Cause, Observed, Reason, Stop};
use crate::model::reply::Reply;
use crate::model::stage::{Party, Stage};
use crate::model::tool::ToolCache;
use crate::report::Mark;
use crate::report::build::Start;
use crate::wire::{Wire, harvest};

/// So many of a client's exchanges are kept for the views.
const KEPT_EXCHANGES: usize = 100;

pub struct Visit {
    pub profile: ObservedProfile,
    pub began: Start,
    pub last_heard: Instant,
    pub observed: Observed,
    pub sign_in: SeenMetadata,
    pub session: SeenSession,
    /// The first of each quirk.
    pub sightings: Vec<Sighting>,
    pub traffic: Vec<ExchangeRef>,
    pub secrets: Secrets,
    /// Whether exchanges came faster than they could be read.
    pub lost_track: bool,
    furthest: Option<Furthest>,
    /// The latest wrong answer that the client has not gone on from.
    wrong: Option<Stop>,
    /// Where a connection stands that began after the client had its tools: it may be another user's.
    later: Option<Stop>,
}

/// The furthest answer that the client could go on from.
struct Furthest {
    words: String,
    next: Next,
    exchange: ExchangeRef,
    /// The stop at one of its quirks, which would explain a silence.
    suspect: Option<Stop>,
}

impl Visit {
    pub fn new(profile: ObservedProfile) -> Self {
        Self {
            profile,
            began: Start::now(),
            last_heard: Instant::now(),
            observed: Observed::default(),
            sign_in: SeenMetadata::default(),
            session: SeenSession::default(),
            sightings: Vec::new(),
            traffic: Vec::new(),
            secrets: Secrets::default(),
            lost_track: false,
            furthest: None,
            wrong: None,
            later: None,
        }
    }

    /// Whether there is anything to give a verdict on. A ping is not.
    pub fn has_begun(&self) -> bool {
        self.profile.is_mcp_client && (self.furthest.is_some() || self.wrong.is_some())
    }

    pub fn is_signing_in(&self) -> bool {
        !self.observed.passed.contains_key(&Stage::Initialize)
            && self.traffic.iter().any(|exchange| exchange.status_in(&[401]))
    }

    /// Takes in one exchange. If it is a step, returns its mark and its words.
    pub fn take(
        &mut self,
        plan: &Plan,
        wire: &Wire,
        cache: &ToolCache,
        exchange: Exchange,
        answer: Option<Vec<u8>>,
    ) -> Option<(Mark, String)> {
        self.last_heard = Instant::now();
        let message = json::object(&exchange.request.body).unwrap_or_default();
        self.profile.note(&exchange.request, &message);
        harvest::learn_exchange(&self.secrets, &exchange);
        let exchange = Arc::new(without_arguments(exchange, &message));
        if self.traffic.len() < KEPT_EXCHANGES {
            self.traffic.push(exchange.lightened());
        }
        let profile = self.profile.identity(&plan.policy.library).profile.unwrap_or_else(|| plan.tester.clone());
        let step = if exchange.request.kind == Kind::Mcp {
            let reply = reply_in(wire, &profile, &exchange, &message, answer.as_deref());
            self.read_mcp(
                &Heard { exchange: &exchange, message: &message, reply: reply.as_ref(), profile: &profile },
                cache,
            )
        } else {
            self.sign_in.read(&exchange, answer, &wire.settings.target, &profile)
        };
        match step {
            Step::Ok(progress) => self.advance(progress, exchange, &profile),
            Step::Failed(stop) => Some((Mark::Warn, self.fail(stop, &exchange))),
            Step::Doubtful(stop) => {
                self.observed.doubts.insert(stop.stage, (Party::Unknown, stop.detail.clone()));
                Some((Mark::Warn, stop.detail))
            }
            Step::Ignored => None,
        }
    }

    fn read_mcp(&mut self, heard: &Heard<'_>, cache: &ToolCache) -> Step {
        let exchange = heard.exchange;
        if exchange.status_in(&[401]) || heard.reply.is_some_and(handshake::is_contact) {
            self.observed.passed.entry(Stage::Connect).or_insert_with(|| describe::exchange(exchange));
        }
        let has_no_token = exchange.request.headers.get("authorization").is_none();
        if exchange.status_in(&[401]) && has_no_token {
            return self.sign_in.challenged(exchange, heard.profile);
        }
        // Some clients take a challenge with another status too.
        if exchange.status_in(&[400, 403]) && has_no_token {
            self.record(challenge::read_as(exchange, heard.profile).1);
        }
        if exchange.location().is_some() {
            return Step::unseen(heard.stage(), describe::exchange(exchange), "the redirect was not followed here");
        }
        let step = self.session.read(heard, cache);
        let apart = std::mem::take(&mut self.session.sightings);
        self.record(apart);
        step
    }

    fn record(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            if self.sightings.iter().all(|known| !known.is_like(&sighting)) {
                self.sightings.push(sighting);
            }
        }
    }

    /// The stage that the client is due to send a request of.
    fn reached(&self) -> Option<Stage> {
        self.furthest.as_ref().map(|furthest| furthest.next.stage())
    }

    fn fail(&mut self, mut stop: Stop, exchange: &Exchange) -> String {
        if stop.stage == Stage::Initialize && !self.observed.passed.contains_key(&Stage::Connect) {
            stop.stage = Stage::Connect;
        }
        let words = stop.detail.clone();
        // Once a client has its tools, only a failing list or call is held against the server.
        let is_of_tools = matches!(exchange.request.rpc_method().as_deref(), Some("tools/list" | "tools/call"));
        if self.reached() != Some(Stage::Calls) || is_of_tools {
            self.wrong = Some(stop);
        } else if stop.stage <= Stage::Initialize {
            self.later = Some(stop);
        }
        words
    }

    fn advance(&mut self, progress: Progress, exchange: ExchangeRef, profile: &Profile) -> Option<(Mark, String)> {
        let reached = self.reached();
        let is_challenged_again = exchange.status_in(&[401]) && reached < Some(Stage::Tools);
        let is_progress = reached <= Some(progress.next.stage()) || is_challenged_again;
        if self.wrong.as_ref().is_some_and(|wrong| goes_on_from(wrong, &progress, &exchange, reached)) {
            self.wrong = None;
        }
        let Progress { stage, completes, words, next, sightings } = progress;
        if completes {
            self.observed.passed.insert(stage, words.clone());
        }
        if completes && stage.is_sign_in() {
            self.record(self.sign_in.quirks_of_misses());
        }
        let is_a_call = completes && stage == Stage::Calls;
        if let Next::Expected(due, what) = next
            && !is_progress
            && due < Stage::Tools
        {
            self.later = Some(Stop::new(due, Cause::ClientStopped, format!("{words}; no {what} followed")));
        } else if !is_a_call {
            self.later = None;
        }

        let stopping = sightings.iter().find(|sighting| profile.reaction(sighting) == Reaction::Stops);
        let suspect = stopping.or(sightings.first()).map(|sighting| Stop::at_quirk(stage, sighting));
        self.record(sightings);
        let line = match &suspect {
            Some(stop) => (Mark::Warn, stop.detail.clone()),
            None => (Mark::Pass, words.clone()),
        };
        if is_progress {
            self.furthest = Some(Furthest { words, next, exchange, suspect });
        }
        let is_a_further_call = is_a_call && reached == Some(Stage::Calls) && self.session.calls > 1;
        if is_a_further_call { None } else { Some(line) }
    }

    /// Where the client stands after its silence. `excuse` is why that silence may not be its own.
    pub fn conclude(&mut self, mut excuse: Option<&str>) -> Option<Stop> {
        if self.lost_track {
            excuse = excuse.or(Some("the traffic was too heavy to follow"));
        }
        self.summarize_the_session();
        if excuse.is_none()
            && let Some(later) = self.later.take()
        {
            let party = later.exchange.as_deref().map_or(Party::Client, attribution::sender);
            let doubt = format!("a later connection got no further than this: {}", later.detail);
            self.observed.doubts.insert(later.stage, (party, doubt));
        }
        let stop = match self.wrong.take() {
            Some(wrong) => wrong,
            None => self.furthest.take()?.stop(excuse)?,
        };
        self.observed.passed.remove(&stop.stage);
        Some(stop)
    }

    fn summarize_the_session(&mut self) {
        let session = &self.session;
        let observed = &mut self.observed;
        if let Some(handshake) = &session.handshake {
            observed.protocol_version = Some(handshake.version.clone());
            observed.server_name.clone_from(&handshake.server_name);
            observed.server_version.clone_from(&handshake.server_version);
        }
        if session.handshake.is_some() || session.catalogue.is_some() || session.calls > session.failed_calls {
            observed.transport = Some(Transport::StreamableHttp);
        }
        if let Some(catalogue) = &session.catalogue {
            observed.tool_count = Some(catalogue.listed.len());
            if let Some(words) = observed.passed.get_mut(&Stage::Tools) {
                *words += &format!(", with {}", count(catalogue.listed.len(), "tool"));
            }
        }
        if session.has_unread_pages {
            let doubt = "the client did not ask for the next page of tools".to_owned();
            observed.doubts.insert(Stage::Tools, (Party::Unknown, doubt));
        }
        observed.call_count = session.calls;
        if session.failed_calls > 0 && session.failed_calls == session.calls {
            observed.doubts.entry(Stage::Calls).or_insert((Party::Tool, "every call ended in an error".to_owned()));
        }
    }
}

impl Furthest {
    /// What a silence after it means. `None`: the client needed nothing more.
    fn stop(self, excuse: Option<&str>) -> Option<Stop> {
        let words = self.words;
        let stop = match (self.next, self.suspect, excuse) {
            (Next::Nothing, ..) => return None,
            (_, Some(suspect), None) => return Some(suspect),
            (Next::Expected(stage, what), None, None) => {
                Stop::new(stage, Cause::ClientStopped, format!("{words}; no {what} followed"))
            }
            (Next::Expected(stage, _), _, Some(why)) => {
                Stop::new(stage, Reason::OutOfSight, format!("{words}; then {why}"))
            }
            (Next::OutOfSight(stage, why), ..) => Stop::new(stage, Reason::OutOfSight, format!("{words}; {why}")),
        };
        Some(stop.at(&self.exchange))
    }
}

/// Whether a step shows that the client got over a wrong answer. Trying again from the start does not.
fn goes_on_from(wrong: &Stop, progress: &Progress, exchange: &Exchange, reached: Option<Stage>) -> bool {
    let due = progress.next.stage();
    let is_further = progress.completes || reached != Some(due) || wrong.stage == Stage::Discovery;
    let came_after = wrong.exchange.as_ref().is_none_or(|wrong| wrong.started + wrong.elapsed <= exchange.started);
    wrong.stage <= due && is_further && (came_after || progress.next == Next::Nothing)
}

/// The reply, unless it was not seen or comes on another stream, as with HTTP+SSE.
fn reply_in(
    wire: &Wire,
    profile: &Profile,
    exchange: &ExchangeRef,
    message: &Value,
    answer: Option<&[u8]>,
) -> Option<Reply> {
    let url = &exchange.request.url;
    if exchange.status_in(&[202]) && (url.query().is_some() || url.path() != wire.settings.target.path()) {
        return None;
    }
    Some(rpc::overheard(session::reader(message, profile), &wire.allowance, exchange, message, answer?))
}

/// A call's arguments are a user's own words, so they are kept nowhere.
fn without_arguments(mut exchange: Exchange, message: &Value) -> Exchange {
    let request = &mut exchange.request;
    let is_handshake = matches!(message["method"].as_str(), Some("initialize" | "server/discover" | "tools/list"));
    if request.kind != Kind::Mcp || is_handshake || request.body.is_empty() {
        return exchange;
    }
    let mut kept = json!({});
    for field in ["jsonrpc", "id", "method"] {
        if let Some(value) = message.get(field) {
            kept[field] = value.clone();
        }
    }
    if let Some(name) = message["params"].get("name") {
        kept["params"] = json!({"name": name});
    }
    request.body = kept.to_string().into();
    for (name, _) in request.headers.clone().iter() {
        if name.starts_with("mcp-param-") {
            request.headers.remove(name);
        }
    }
    exchange
}
