//! The report of a run, and its views. Nothing here ever sees a secret: `build` has taken them out.

pub(crate) mod build;
pub(crate) mod results;
pub(crate) mod terminal;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ledger::SideEffect;
use crate::stage::{Party, Stage};

const FORMAT: u32 = 1;

/// How a run, or one client in it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// Every client works and every expectation holds.
    Pass,
    /// Something failed.
    Fail,
    /// Nothing failed, but something could not be finished.
    Incomplete,
}

/// What a run found. It serializes to the JSON report that `docs/results.md` describes.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub(crate) format: u32,
    pub(crate) run_id: String,
    pub(crate) timestamp: String,
    pub(crate) tester_version: &'static str,
    pub(crate) base_url: String,
    pub(crate) outcome: Outcome,
    pub(crate) success: bool,
    pub(crate) failure_attribution: Party,
    /// Whether `--skip` left out part of the journey.
    pub(crate) partial: bool,
    pub(crate) skipped: Vec<String>,
    pub(crate) duration_ms: u64,
    pub(crate) server: Server,
    pub(crate) clients: Vec<ClientResult>,
    /// The stages that run once for the server.
    pub(crate) stages: BTreeMap<Stage, Mark>,
    pub(crate) scopes: Vec<ScopeResult>,
    pub(crate) checks: Vec<CheckResult>,
    pub(crate) side_effects: Vec<SideEffect>,
    pub(crate) notices: Vec<String>,
    /// Lines, kept only for `-vv`.
    #[serde(skip)]
    pub(crate) traffic: Vec<String>,
}

impl Report {
    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Server {
    pub name: Option<String>,
    pub version: Option<String>,
}

/// The outcome of a check, or of a stage. Only a stage can be incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mark {
    Skip,
    Pass,
    Warn,
    Incomplete,
    Fail,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ClientResult {
    pub client: String,
    pub title: String,
    pub client_runtime_version: String,
    /// `imitated`; a real client would be `real`.
    pub source: &'static str,
    pub outcome: Outcome,
    pub stopped_at: Option<Stage>,
    pub protocol_version: Option<String>,
    pub transport: Option<&'static str>,
    pub tool_count: Option<usize>,
    pub call_count: usize,
    pub stages: BTreeMap<Stage, Mark>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ScopeResult {
    pub scope: String,
    /// `None` when they could not be listed.
    pub tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CheckResult {
    pub client: String,
    pub id: &'static str,
    pub subject: Option<String>,
    pub stage: Stage,
    pub outcome: Mark,
    /// On a skip: it is what makes the run incomplete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    pub message: String,
    #[serde(flatten)]
    pub advice: Option<Advice>,
}

impl CheckResult {
    pub fn mark(&self) -> Mark {
        if self.incomplete { Mark::Incomplete } else { self.outcome }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Advice {
    pub failure_attribution: Party,
    pub fix: String,
    pub reference: &'static str,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Evidence {
    pub request: Option<String>,
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    pub controls: Vec<String>,
    pub curl: Option<String>,
}
