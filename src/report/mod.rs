//! The report of a run, and its views. Nothing here ever sees a secret: `build` has taken them out.

pub(crate) mod baseline;
pub(crate) mod build;
pub(crate) mod catalogue;
pub(crate) mod comparison;
pub(crate) mod diff;
pub(crate) mod fleet;
pub(crate) mod matrix;
pub(crate) mod results;
pub(crate) mod traffic;
pub(crate) mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::baseline::{Coverage, Gate};
use self::catalogue::Seen;
use self::traffic::Exchanged;
use crate::model::side_effect::SideEffect;
use crate::model::stage::{Party, Stage};

pub(crate) const FORMAT: u32 = 1;

/// How a run, or one client in it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    pub(crate) format: u32,
    pub(crate) run_id: String,
    pub(crate) timestamp: String,
    pub(crate) tester_version: &'static str,
    pub(crate) base_url: String,
    pub(crate) outcome: Outcome,
    pub(crate) success: bool,
    /// Whether everything that was asked for could be finished. A run can fail and be incomplete too.
    pub(crate) complete: bool,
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
    /// What was really run: the clients, protocol versions and transports.
    pub(crate) coverage: Coverage,
    /// Only with a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) regression_gate: Option<Gate>,
    /// Only for one server, and imitated clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::model::snapshot::Stored<crate::base::json::Canonical>>"))]
    pub(crate) catalogue: Option<Seen>,
    /// Kept only for the views that show it.
    #[serde(skip)]
    pub(crate) traffic: Vec<Exchanged>,
    /// Only the HTML page shows them.
    #[serde(skip)]
    pub(crate) screenshots: Vec<Screenshot>,
    #[serde(skip)]
    pub(crate) widget_pictures: Vec<Screenshot>,
    /// How to get past the login that the clients were carried round.
    #[serde(skip)]
    pub(crate) next_step_at_login: Option<&'static str>,
    /// What became of `--write-baseline`.
    #[serde(skip)]
    pub(crate) baseline_notes: Vec<String>,
    /// For a client under its suites, in place of the grid of stages.
    #[serde(skip)]
    pub(crate) tallies: Vec<String>,
    #[serde(skip)]
    pub(crate) appended_to: Option<PathBuf>,
    /// Its name in a list of servers.
    #[serde(skip)]
    pub(crate) listed_as: Option<String>,
}

impl Report {
    /// How the server did, whatever a baseline knows of its failures.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// What the command's exit code says: the gate's outcome with a baseline, else the server's.
    pub fn verdict(&self) -> Outcome {
        self.regression_gate.as_ref().map_or(self.outcome, Gate::outcome)
    }
}

impl From<Outcome> for Mark {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Fail => Self::Fail,
            Outcome::Incomplete => Self::Incomplete,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Server {
    pub name: Option<String>,
    pub version: Option<String>,
}

/// What the browser showed, with fields and secrets masked.
#[derive(Clone, Debug)]
pub(crate) struct Screenshot {
    pub caption: String,
    /// In base64.
    pub png: Arc<str>,
}

/// The outcome of a check, or of a stage. Only a stage can be incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mark {
    Skip,
    Pass,
    Warn,
    Incomplete,
    Fail,
}

/// Whether a profile stood in for the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    #[default]
    Imitated,
    Real,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ClientResult {
    pub client: String,
    pub title: String,
    pub client_runtime_version: String,
    pub source: Source,
    pub outcome: Outcome,
    pub stopped_at: Option<Stage>,
    pub protocol_version: Option<String>,
    pub transport: Option<&'static str>,
    pub tool_count: Option<usize>,
    pub call_count: usize,
    /// Stands for the tool definitions that the client was given, in whatever order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalogue_digest: Option<String>,
    /// The stages that apply but were not exercised, such as sign-in where a bearer bypassed it.
    #[cfg_attr(test, schemars(skip_serializing_if = "Vec::is_empty"))]
    pub untested: Vec<Stage>,
    /// Where a real client did otherwise than its profile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    pub stages: BTreeMap<Stage, Mark>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ScopeResult {
    pub scope: String,
    /// `None` when they could not be listed.
    pub tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct CheckResult {
    pub client: String,
    pub id: &'static str,
    pub subject: Option<String>,
    pub stage: Stage,
    pub outcome: Mark,
    /// On a skip: it is what makes the run incomplete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// On a skip: the check applies, but the answer did not show whether it holds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untested: bool,
    /// A baseline may have a pass here that had no evidence, and a gate takes a skip or a warning for it.
    #[serde(skip)]
    pub excused: bool,
    pub message: String,
    /// The message without the control that ends it, for views that give the control a line of its own.
    #[serde(skip)]
    pub summary: Option<String>,
    /// The parts that fail, where one check covers many.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub particulars: BTreeSet<String>,
    #[serde(flatten)]
    pub advice: Option<Advice>,
}

impl CheckResult {
    pub fn mark(&self) -> Mark {
        if self.incomplete { Mark::Incomplete } else { self.outcome }
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Advice {
    pub failure_attribution: Party,
    pub fix: String,
    pub reference: &'static str,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Evidence {
    pub request: Option<String>,
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    pub controls: Vec<String>,
    pub curl: Option<String>,
    /// The exchange's serial number in the traffic.
    #[serde(skip)]
    pub exchange: Option<usize>,
}
