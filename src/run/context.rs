//! What the journeys, controls and probes of one run share.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use url::Url;

use super::deploys::Deploys;
use super::validate::Validator;
use super::{Progress, machine, saved, target};
use crate::config::Plan;
use crate::model::contract::Credential;
use crate::model::profile::{Key, Profile};
use crate::model::record::Journey;
use crate::model::tool::{Tool, ToolCache};
use crate::protocol::agent::Agent;
use crate::protocol::cleanup::Cleanup;
use crate::protocol::mcp::Session;
use crate::protocol::oauth::Login;
use crate::protocol::oauth::authorize::{self, Flow};
use crate::protocol::render::Renderer;
use crate::wire::Wire;

/// Fewer than the wire lets through at once, so that calls and probes leave a place for a client that is on its way.
const CALL_PERMITS: usize = 5;

/// All the state of a run. The plan has none.
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub wire: Arc<Wire>,
    pub endpoint: Url,
    pub cleanup: Cleanup,
    pub login: Option<Login>,
    pub renderer: Renderer,
    pub validator: Validator,
    pub tool_cache: ToolCache,
    pub deploys: Deploys,
    /// The first client that the server has served something.
    pub first_served: watch::Sender<Option<Arc<Profile>>>,
    pub saved: saved::Cache,
    pub(super) machines: machine::Cache,
    pub progress: Progress<'a>,
    /// For the calls and probes of all clients together.
    call_permits: Semaphore,
}

impl<'a> Context<'a> {
    /// Finds the endpoint, and waits for it if the plan says so.
    pub async fn new(plan: &'a Plan, wire: &Arc<Wire>, progress: Progress<'a>, notices: &mut Vec<String>) -> Self {
        let endpoint = target::find(&Agent::new(wire, &plan.tester), plan.wait, notices).await;
        let cleanup = Cleanup::default();
        for scope in &plan.policy.contract.scopes {
            if let Credential::Bearer(bearer) = &scope.credential {
                cleanup.spare(&bearer.token);
            }
        }
        Self {
            plan,
            wire: wire.clone(),
            endpoint,
            cleanup,
            login: plan.login.as_ref().map(Login::new),
            renderer: Renderer::default(),
            validator: Validator::default(),
            tool_cache: ToolCache::default(),
            deploys: Deploys::default(),
            first_served: watch::Sender::default(),
            saved: saved::Cache::default(),
            machines: machine::Cache::default(),
            progress,
            call_permits: Semaphore::new(CALL_PERMITS),
        }
    }

    /// The tester, with the headers of a client that got through: an edge may let in only those that it knows.
    pub fn tester_like(&self, model: Option<&Profile>) -> Arc<Profile> {
        let tester = &self.plan.tester;
        let Some(model) = model else { return tester.clone() };
        let keys = [Key::HttpUserAgent, Key::HttpDiscoveryUserAgent, Key::HttpOAuthUserAgent];
        match tester.with(keys.map(|key| (key, model.fact(key).clone()))) {
            Ok(dressed) => Arc::new(dressed),
            Err(_) => tester.clone(),
        }
    }

    /// Sends a call or a probe once it has a permit.
    pub async fn with_call_permit<T>(&self, work: impl Future<Output = T>) -> T {
        let _permit = self.call_permits.acquire().await;
        work.await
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
        let discovery = journey.sign_in.discovery.clone()?;
        Some(Flow {
            agent: Agent::new(&self.wire, &journey.profile),
            client: journey.sign_in.client.clone()?,
            scope: journey.sign_in.scope.clone(),
            resource: authorize::resource(&journey.profile, &discovery, &self.endpoint),
            discovery,
        })
    }
}
