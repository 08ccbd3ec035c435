//! Walks one client's path as its profile says, and records where and why it stops.

mod calls;
mod catalogue;
mod deploys;
mod handshake;
mod reach;
pub mod shape;
mod sign_in;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use url::Url;

pub use self::calls::PlannedCall;
pub use self::handshake::initialized;
pub use self::stdio::revisit;
use super::saved;
use crate::check;
use crate::config::Plan;
use crate::model::contract::Credential;
use crate::model::profile::Profile;
use crate::model::record::{Journey, QuirkLog, Stop, Why};
use crate::model::stage::Stage;
use crate::model::tool::{Tool, ToolCache};
use crate::protocol::agent::Agent;
use crate::protocol::cleanup::Cleanup;
use crate::protocol::mcp::Session;
use crate::protocol::oauth::Login;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::run::validate::Validator;
use crate::wire::Wire;

/// What the journeys and probes of one run share.
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub wire: Arc<Wire>,
    pub endpoint: Url,
    pub cleanup: Cleanup,
    pub login: Option<Login>,
    pub validator: Validator,
    pub tool_cache: ToolCache,
    pub call_permits: calls::CallPermits,
    pub deploys: deploys::Deploys,
    /// The first client that the server has served something.
    pub first_served: watch::Sender<Option<Arc<Profile>>>,
    pub saved: saved::Cache,
    pub progress: &'a (dyn Fn(&str, Stage) + Sync),
}

impl Context<'_> {
    pub fn new_journey(&self, profile: &Arc<Profile>) -> Journey {
        let waived = check::all()
            .filter(|check| self.plan.policy.skip.has(check.id))
            .flat_map(|check| check.quirks())
            .copied()
            .collect();
        Journey::new(QuirkLog { profile: profile.clone(), waived, sightings: Vec::new() })
    }

    /// Notes the definitions of the tools that a write probe will call.
    pub fn note_definitions(&self, session: &Session, tools: &[Arc<Tool>]) {
        for probe in &self.plan.policy.contract.writes {
            for tool in tools.iter().filter(|tool| tool.name == probe.tool) {
                self.deploys.note_definition(session.version.as_deref().unwrap_or_default(), tool);
            }
        }
    }

    /// The journey's dealings with the authorization server, once it has a client id.
    pub fn flow(&self, journey: &Journey) -> Option<Flow> {
        let (discovery, client) = (journey.discovery.clone()?, journey.client.clone()?);
        let resource = authorize::resource(&journey.profile, &discovery, &self.endpoint);
        Some(Flow {
            agent: Agent::new(&self.wire, &journey.profile),
            discovery,
            client,
            scope: journey.scope.clone(),
            resource,
        })
    }
}

/// What a walk is for.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    /// For a control: the last stage that matters.
    pub until: Option<Stage>,
    /// The scope that the tester visits, and its credential.
    pub scope: Option<(String, Credential)>,
    /// Whether to end once the authorization server is known.
    pub discovery_only: bool,
    /// Whether to send one request at a time.
    pub serial: bool,
    pub time_limit: Option<Duration>,
}

pub struct Walk {
    pub journey: Journey,
    /// Still open, for the probes.
    pub session: Option<Session>,
}

struct Walker<'a> {
    context: &'a Context<'a>,
    brief: Brief,
    agent: Agent,
    journey: Journey,
    session: Option<Session>,
    renewals: sign_in::Renewals,
    /// Over stdio: the process, before any handshake.
    started: Option<Session>,
}

/// Takes a journey on from what it already holds: a new one starts at the first request.
pub async fn walk(context: &Context<'_>, journey: Journey, brief: Brief) -> Walk {
    let mut walker = Walker::new(context, journey, brief);
    walker.journey.stop = walker.travel().await.err();
    walker.leave_process().await;
    walker.journey.ended = Some(std::time::SystemTime::now());
    Walk { journey: walker.journey, session: walker.session }
}

impl<'a> Walker<'a> {
    fn new(context: &'a Context<'a>, journey: Journey, brief: Brief) -> Self {
        let agent = Agent { time_limit: brief.time_limit, ..Agent::new(&context.wire, &journey.profile) };
        Self { context, brief, agent, journey, session: None, renewals: sign_in::Renewals::default(), started: None }
    }

    async fn travel(&mut self) -> Result<(), Stop> {
        if self.journey.contact.is_none() {
            self.enter(Stage::Connect)?;
            self.reach().await?;
        }
        if self.journey.challenge.is_some() && self.journey.token().is_none() {
            self.sign_in().await?;
        }
        // After signing in, a client connects anew.
        loop {
            match self.run_session().await {
                Err(stop) => self.answer_challenge(stop).await?,
                // A scope's own token is needed even where the server lets anyone in.
                Ok(()) if self.brief.scope.is_some() && self.signs_in() && self.journey.token().is_none() => {
                    self.sign_in().await?
                }
                Ok(()) => return self.note_renewal(),
            }
        }
    }

    async fn run_session(&mut self) -> Result<(), Stop> {
        (self.journey.handshake, self.journey.catalogue, self.journey.calls) = (None, None, None);
        if self.journey.contact.is_some() {
            self.enter(Stage::Initialize)?;
        }
        let session = self.handshake().await?;
        self.enter(Stage::Initialize)?;
        let session = self.list_tools(session).await?;
        self.call_tools(&session).await
    }

    /// Goes on to a stage, unless it was not asked for.
    fn enter(&self, stage: Stage) -> Result<(), Stop> {
        let skipped = self.context.plan.policy.skip.stage(stage) && (self.brief.scope.is_none() || stage.is_sign_in());
        if skipped
            || (self.brief.discovery_only && stage == Stage::Register)
            || self.brief.until.is_some_and(|last| stage > last)
        {
            return Err(Stop::new(stage, Why::NotAsked, format!("--skip {stage}")));
        }
        if self.brief.until.is_none() && self.brief.scope.is_none() {
            (self.context.progress)(&self.journey.profile.name, stage);
            if matches!(stage, Stage::Register | Stage::Tools) {
                self.context
                    .first_served
                    .send_modify(|first| _ = first.get_or_insert_with(|| self.journey.profile.clone()));
            }
        }
        Ok(())
    }

    fn new_session(&self) -> Session {
        if let Some(started) = &self.started {
            return started.clone();
        }
        Session::new(
            &self.agent,
            &self.context.endpoint,
            self.journey.token(),
            self.brief.scope.as_ref().is_some_and(|(_, credential)| *credential == Credential::Anonymous),
        )
    }
}
