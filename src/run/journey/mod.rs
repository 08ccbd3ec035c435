//! Walks one client's path as its profile says, and records where and why it stops.

mod calls;
mod catalogue;
mod extras;
mod features;
mod handshake;
mod inventory;
mod lists;
mod purpose;
mod reach;
mod recheck;
mod sign_in;
mod slash;
mod stdio;
mod widgets;

use std::sync::Arc;
use std::time::SystemTime;

pub use self::calls::PlannedCall;
pub use self::extras::listen;
pub use self::purpose::{Pace, Purpose};
pub use self::stdio::revisit;
use super::Context;
use crate::inspect::result;
use crate::model::contract::Credential;
use crate::model::profile::Profile;
use crate::model::quirk::Quirk;
use crate::model::record::{Ending, Journey, Stop};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::protocol::oauth::Browser;

/// Where a walk starts. It does only the steps that the journey does not hold yet.
#[derive(Clone)]
pub struct Checkpoint {
    pub journey: Journey,
    pub browser: Browser,
}

impl Checkpoint {
    /// Before the first request.
    pub fn new(context: &Context<'_>, profile: &Arc<Profile>) -> Self {
        let skip = &context.plan.policy.skip;
        let waived = Quirk::ALL.iter().copied().filter(|quirk| skip.has(quirk.check())).collect();
        Self { journey: Journey::new(profile, waived), browser: Browser::unattended(context.login.as_ref()) }
    }
}

/// A walk that is over.
pub struct Walk {
    pub journey: Journey,
    /// Still signed in, so that a further grant needs no password.
    pub browser: Browser,
    /// Still open, for the probes.
    pub session: Option<Session>,
}

impl Walk {
    /// The checkpoint from which a stage is walked again.
    pub fn before(&self, stage: Stage) -> Checkpoint {
        Checkpoint { journey: self.journey.before(stage), browser: self.browser.clone() }
    }
}

struct Walker<'a> {
    context: &'a Context<'a>,
    purpose: Purpose<'a>,
    pace: Pace,
    agent: Agent,
    journey: Journey,
    browser: Browser,
    session: Option<Session>,
    renewals: sign_in::Renewals,
    /// What the client has asked for beside `tools/list`.
    lists: Vec<extras::Answered>,
    /// Over stdio: the process, before any handshake.
    started: Option<Session>,
}

/// Walks from a checkpoint until the client stops, or the purpose is served.
pub async fn walk(context: &Context<'_>, start: Checkpoint, purpose: Purpose<'_>, pace: Pace) -> Walk {
    let mut walker = Walker::new(context, start, purpose, pace);
    let stop = Box::pin(walker.travel()).await.err();
    walker.journey.stop = stop.map(|stop| walker.journey.quirks.blame_a_fallback(stop));
    if let Err(stop) = walker.note_key() {
        walker.journey.stop = Some(stop);
    }
    walker.leave_process().await;
    walker.journey.ended = Some(SystemTime::now());
    Walk { journey: walker.journey, browser: walker.browser, session: walker.session }
}

impl<'a> Walker<'a> {
    fn new(context: &'a Context<'a>, start: Checkpoint, purpose: Purpose<'a>, pace: Pace) -> Self {
        let Checkpoint { journey, browser } = start;
        let agent = Agent { time_limit: pace.time_limit, ..Agent::new(&context.wire, &journey.profile) };
        let renewals = sign_in::Renewals::default();
        Self {
            context,
            purpose,
            pace,
            agent,
            journey,
            browser,
            session: None,
            renewals,
            lists: Vec::new(),
            started: None,
        }
    }

    async fn travel(&mut self) -> Result<(), Stop> {
        if self.journey.contact.is_none() {
            self.enter(Stage::Connect)?;
            self.reach().await?;
        }
        if self.journey.sign_in.challenge.is_some() && !self.journey.has_credential() {
            self.sign_in().await?;
        }
        // After signing in, a client connects anew.
        loop {
            if let Err(stop) = self.run_session().await {
                self.answer_challenge(stop).await?;
            } else if !self.purpose.imitates_a_client() && self.signs_in() && !self.journey.has_credential() {
                // A scope's own token is needed even where the server lets anyone in.
                self.sign_in().await?;
            } else if !self.takes_key_for_calls() {
                return self.note_renewal();
            }
        }
    }

    async fn run_session(&mut self) -> Result<(), Stop> {
        self.journey.forget_session();
        if self.journey.contact.is_some() {
            self.enter(Stage::Initialize)?;
        }
        let session = self.handshake().await?;
        self.enter(Stage::Initialize)?;
        Box::pin(self.try_without_slash(&session)).await?;
        let session = self.list_tools(session).await?;
        let called = self.call_tools(&session).await;
        if called.as_ref().err().is_none_or(Stop::is_done) {
            Box::pin(self.use_features(&session)).await;
        }
        called
    }

    /// Goes on to a stage, unless it was not asked for.
    fn enter(&self, stage: Stage) -> Result<(), Stop> {
        // The tester needs its own sessions whatever the clients skip, but never signs in against `--skip`.
        let may_be_skipped = self.purpose.imitates_a_client() || stage.is_sign_in();
        if (may_be_skipped && self.context.plan.policy.skip.stage(stage)) || self.purpose.ends_at(stage) {
            return Err(Stop::new(stage, Ending::Done, format!("--skip {stage}")));
        }
        if let Purpose::Client = self.purpose {
            (self.context.progress)(&self.journey.profile.name, stage);
            if stage == Stage::Register || stage == Stage::Tools {
                self.context.first_served.send_modify(|first| {
                    first.get_or_insert_with(|| self.journey.profile.clone());
                });
            }
        }
        Ok(())
    }

    /// Records the quirks of a result.
    fn inspect(&mut self, stage: Stage, session: &Session, method: &str, reply: &Reply) -> Result<(), Stop> {
        self.context.deploys.note_version(reply);
        let mut sightings = Vec::new();
        if let Some(line) = session.process.as_ref().and_then(|process| process.noise.get()) {
            let detail = format!("stdout has a line that is no JSON-RPC message: {line}");
            sightings.push(Quirk::StdoutNoise.seen(detail).at(&reply.exchange));
        }
        sightings.extend(result::quirks(session.reader(method), reply));
        self.journey.quirks.record_all_or_stop(stage, sightings)
    }

    fn new_session(&self) -> Session {
        if let Some(started) = &self.started {
            return started.clone();
        }
        let is_anonymous = self.purpose.credential() == Some(&Credential::Anonymous);
        Session::new(&self.agent, &self.context.endpoint, self.journey.access(), is_anonymous)
    }
}
