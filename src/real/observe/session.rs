//! Follows an overheard MCP session. The answers are read by `inspect`, as those of an imitated client are.

use std::sync::Arc;

use http::Method;
use serde_json::Value;

use super::step::{Next, Step};
use crate::base::text::excerpt;
use crate::inspect::extra;
use crate::inspect::listing::{self, Pager, Paging};
use crate::inspect::shapes::Reader;
use crate::inspect::{call, handshake, result, stream, tools};
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::Extra;
use crate::model::mcp::{META, METHOD_NOT_FOUND, MODERN, SESSION_HEADER, TOOL_LIST};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Sighting;
use crate::model::record::{Catalogue, Cause, Handshake, Stop, Transport};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::model::tool::{Tool, ToolCache};

/// The client shows for itself whether it asks for more, so the pager only has to tell where there is more.
const PAGING: Paging = Paging { follows_cursor: true, follows_empty_cursor: false, ends_cursor_loop: true };
/// A visit may last for days, so only the first small result of a few tools is kept, to be held to their schemas.
const MAX_SAMPLES: usize = 8;
const MAX_SAMPLE_BYTES: usize = 64 << 10;

/// An MCP request that was overheard, and its answer.
pub struct Heard<'a> {
    pub exchange: &'a ExchangeRef,
    /// The request's body.
    pub message: &'a Value,
    /// Absent if the answer could not be seen.
    pub reply: Option<&'a Reply>,
    /// The profile that the client is taken to have.
    pub profile: &'a Profile,
}

impl Heard<'_> {
    fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// Other methods, such as `prompts/list`, come between the handshake and the calls too.
    pub fn stage(&self) -> Stage {
        match self.method() {
            "initialize" | "server/discover" | "notifications/initialized" => Stage::Initialize,
            "tools/call" => Stage::Calls,
            _ => Stage::Tools,
        }
    }

    fn valid_result(&self) -> String {
        format!("{} and a valid `{}` result", self.exchange.status().unwrap_or_default(), self.method())
    }

    fn reader(&self) -> Reader<'_> {
        reader(self.message, self.profile)
    }

    fn quirks(&self, reply: &Reply) -> Vec<Sighting> {
        result::quirks(self.reader(), reply)
    }
}

/// For the answer to a request.
pub fn reader<'a>(request: &Value, profile: &'a Profile) -> Reader<'a> {
    let method = request["method"].as_str().unwrap_or_default();
    let version = &request["params"]["_meta"][format!("{META}protocolVersion")];
    Reader::in_era(profile, method, version == MODERN || method == "server/discover")
}

/// What the client's session has shown so far.
#[derive(Default)]
pub struct SeenSession {
    pub handshake: Option<Handshake>,
    pub catalogue: Option<Catalogue>,
    /// Whether the tools were listed under 2026-07-28.
    pub is_modern: bool,
    /// Whether the last page that it asked for names a next one.
    pub has_unread_pages: bool,
    pub calls: usize,
    pub failed_calls: usize,
    pub samples: Vec<(Arc<Tool>, Reply)>,
    /// The quirks that belong to no one step.
    pub sightings: Vec<Sighting>,
    pager: Option<Pager>,
    /// A crash at `server/discover`, which counts once `initialize` has worked.
    crash: Option<Sighting>,
}

impl SeenSession {
    pub fn read(&mut self, heard: &Heard<'_>, cache: &ToolCache) -> Step {
        let exchange = heard.exchange;
        let method = heard.method();
        if method.is_empty() {
            return self.without_a_message(exchange, heard.profile);
        }
        if method == "notifications/initialized" {
            return self.notified(exchange, heard.profile).unwrap_or_else(Step::Failed);
        }
        if method == "tools/call"
            && let Some(reply) = heard.reply
        {
            self.calls += 1;
            self.failed_calls += usize::from(reply.complaint().is_some());
        }
        // A tool may take its time, and a user may cancel it.
        if method == "tools/call" && matches!(exchange.error, Some(WireError::Timeout(_))) {
            return Step::Doubtful(
                Stop::answer(Stage::Calls, exchange).because("that was a call, which is slow, or was cancelled"),
            );
        }
        if method == "ping" || heard.message["id"].is_null() {
            return Step::Ignored;
        }
        let Some(reply) = heard.reply else {
            return Step::unseen(
                heard.stage(),
                format!("{method} was passed on"),
                format!("the answer to {method} could not be seen"),
            );
        };
        let step = match method {
            "initialize" => self.initialized(heard, reply),
            "server/discover" => self.discovered(heard, reply),
            "tools/list" => self.listed(heard, reply, cache),
            "tools/call" => self.called(heard, reply),
            _ => self.asked_beside(heard, reply),
        };
        step.unwrap_or_else(Step::Failed)
    }

    /// The GET stream, the end of a session, or a knock at the door.
    fn without_a_message(&mut self, exchange: &ExchangeRef, profile: &Profile) -> Step {
        let request = &exchange.request;
        if request.method == Method::GET && request.headers.get(SESSION_HEADER).is_some() {
            if exchange.is_rate_limit() || (exchange.status().is_none() && stream::quirk(exchange, profile).is_none()) {
                return Step::Failed(
                    Stop::answer(Stage::Tools, exchange).because("that was the stream for the server's own messages"),
                );
            }
            let Some(sighting) = stream::quirk(exchange, profile) else { return Step::Ignored };
            let stop = Stop::at_quirk(Stage::Tools, &sighting);
            self.sightings.push(sighting);
            return Step::Failed(stop);
        }
        if exchange.status() >= Some(500) || (exchange.status().is_none() && exchange.error.is_some()) {
            return Step::Failed(Stop::answer(Stage::Connect, exchange));
        }
        Step::Ignored
    }

    fn declares_tools(&self) -> bool {
        self.handshake.as_ref().is_none_or(|handshake| handshake.declares_tools)
    }

    fn after_the_handshake(&self) -> Next {
        if self.declares_tools() { Next::Expected(Stage::Tools, "tools/list") } else { Next::Nothing }
    }

    fn discovered(&mut self, heard: &Heard<'_>, reply: &Reply) -> Result<Step, Stop> {
        let Some(agreed) = handshake::discovered(reply, Transport::StreamableHttp) else {
            self.crash = handshake::discover_quirk(heard.exchange);
            return Err(Stop::reply(Stage::Initialize, reply));
        };
        self.handshake = Some(agreed);
        let sightings = heard.quirks(reply);
        Ok(Step::completes(Stage::Initialize, heard.valid_result(), self.after_the_handshake(), sightings))
    }

    fn initialized(&mut self, heard: &Heard<'_>, reply: &Reply) -> Result<Step, Stop> {
        let asked = heard.message["params"]["protocolVersion"].as_str().unwrap_or_default();
        let agreed =
            handshake::initialized(heard.reader(), reply, asked, Transport::StreamableHttp, Stage::Initialize)?;
        let mut sightings = heard.quirks(reply);
        sightings.extend(handshake::version_quirk(&agreed));
        self.sightings.extend(self.crash.take());
        let answered = &self.handshake.insert(agreed).version;
        // Which other versions a real client takes shows only in whether it goes on.
        let is_refused = sightings.iter().any(|sighting| heard.profile.reaction(sighting) == Reaction::Stops);
        if answered != asked && !is_refused {
            let detail = format!("the client asked for {}, and the server answered {answered}", excerpt(asked));
            self.sightings.extend(sightings);
            return Err(Stop::new(Stage::Initialize, Cause::Version, detail).at(heard.exchange));
        }
        let next = Next::Expected(Stage::Initialize, "`notifications/initialized`");
        Ok(Step::within(Stage::Initialize, heard.valid_result(), next, sightings))
    }

    fn notified(&self, exchange: &ExchangeRef, profile: &Profile) -> Result<Step, Stop> {
        let sightings = handshake::notified(exchange, Transport::StreamableHttp, profile)?.into_iter().collect();
        let words = format!("{} to notifications/initialized", exchange.status().unwrap_or_default());
        Ok(Step::completes(Stage::Initialize, words, self.after_the_handshake(), sightings))
    }

    fn listed(&mut self, heard: &Heard<'_>, reply: &Reply, cache: &ToolCache) -> Result<Step, Stop> {
        if !self.declares_tools() && listing::says_it_has_none(reply) {
            return Ok(Step::Ignored);
        }
        let cursor = heard.message["params"]["cursor"].as_str();
        if cursor.is_none() && reply.result().is_some() {
            self.pager = None;
            self.catalogue = None;
        }
        let pager = self.pager.get_or_insert_with(|| Pager::new(&TOOL_LIST, PAGING));
        let page = pager.read(cursor, reply)?;
        let mut sightings = heard.quirks(reply);
        sightings.append(&mut pager.sightings);
        let catalogue = self.catalogue.get_or_insert_default();
        tools::add_page(catalogue, &page, heard.exchange, cache)?;
        catalogue.pages = pager.pages;
        if self.handshake.as_ref().is_some_and(|handshake| !handshake.declares_tools) {
            sightings.extend(tools::undeclared(catalogue));
        }
        self.has_unread_pages = page.next.is_some();
        self.is_modern = heard.reader().is_modern();
        Ok(Step::completes(Stage::Tools, heard.valid_result(), Next::Nothing, sightings))
    }

    /// Any other method. One that has a shape is read as in a run, and may be what stops the client.
    fn asked_beside(&mut self, heard: &Heard<'_>, reply: &Reply) -> Result<Step, Stop> {
        let is_invited = self.handshake.as_ref().is_some_and(|handshake| {
            let invites = |extra: &Extra| handshake.declared.invites(*extra, heard.reader().is_modern());
            Extra::ALL.into_iter().filter(invites).any(|extra| extra.method() == heard.method())
        });
        // A subscription's stream ends without an answer.
        if heard.method() == Extra::Listen.method() && heard.exchange.is_event_stream() {
            return Ok(Step::Ignored);
        }
        if is_invited {
            let sightings = extra::read(heard.reader(), reply)?;
            let stopping = sightings.iter().find(|sighting| heard.profile.reaction(sighting) == Reaction::Stops);
            let stop = stopping.map(|sighting| Stop::at_quirk(Stage::Tools, sighting));
            self.sightings.extend(sightings);
            if let Some(stop) = stop {
                return Err(stop);
            }
        }
        if reply.result().is_some() || reply.error_code() == Some(METHOD_NOT_FOUND) {
            return Ok(Step::Ignored);
        }
        Err(Stop::reply(heard.stage(), reply))
    }

    fn called(&mut self, heard: &Heard<'_>, reply: &Reply) -> Result<Step, Stop> {
        if call::is_forbidden(heard.exchange) {
            return Ok(Step::Ignored);
        }
        if !call::is_answered(reply) || heard.exchange.is_rate_limit() {
            return Err(Stop::reply(Stage::Calls, reply));
        }
        self.keep_sample(&heard.message["params"]["name"], reply);
        Ok(Step::completes(Stage::Calls, "a call was answered", Next::Nothing, heard.quirks(reply)))
    }

    fn keep_sample(&mut self, name: &Value, reply: &Reply) {
        let is_small = reply.exchange.response.as_ref().is_some_and(|response| response.size <= MAX_SAMPLE_BYTES);
        let is_new = self.samples.iter().all(|(tool, _)| *name != tool.name);
        if !call::whole_result(reply).is_some_and(call::is_final)
            || !is_small
            || !is_new
            || self.samples.len() == MAX_SAMPLES
        {
            return;
        }
        let mut listed = self.catalogue.iter().flat_map(|catalogue| &catalogue.listed);
        if let Some(tool) = listed.find(|tool| *name == tool.name) {
            self.samples.push((tool.clone(), reply.clone()));
        }
    }
}
