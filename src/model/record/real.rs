//! A client's part in a run, and what is known of a real one, which was watched or driven and not imitated.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Journey, Transport};
use crate::model::exchange::ExchangeRef;
use crate::model::stage::{Party, Stage};
use crate::model::tool::Tool;
use crate::model::tool::schema::Fit;

#[derive(Clone, Debug)]
pub enum ClientRun {
    /// The tester walked the client's path by its profile.
    Imitated(Arc<Journey>),
    /// The client itself ran. The journey holds its stop and what may explain that; how far it got is in `Observed`.
    Real(Arc<Journey>, Box<Observed>),
}

impl ClientRun {
    pub fn real(mut journey: Journey, observed: Observed) -> Self {
        journey.sign_in.unseen_token = Some(UnseenToken { was_issued: observed.passed.contains_key(&Stage::Token) });
        Self::Real(Arc::new(journey), Box::new(observed))
    }

    pub fn journey(&self) -> &Arc<Journey> {
        match self {
            Self::Imitated(journey) | Self::Real(journey, _) => journey,
        }
    }
}

/// Stands for whatever token a real client holds.
#[derive(Clone, Copy, Debug)]
pub struct UnseenToken {
    /// Whether the client was seen to get one.
    pub was_issued: bool,
}

/// What a real client was seen to do.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub version: String,
    /// The stages that it was seen to get through, each with the evidence.
    pub passed: BTreeMap<Stage, String>,
    /// What went wrong at a stage that it also got through, and whose doing that was.
    pub doubts: BTreeMap<Stage, (Party, String)>,
    pub protocol_version: Option<String>,
    pub transport: Option<Transport>,
    pub server_name: Option<String>,
    pub server_version: Option<String>,
    pub tool_count: Option<usize>,
    pub call_count: usize,
    /// The calls that we had it make.
    pub calls: Vec<CallOutcome>,
    /// How the results of its calls measure up.
    pub results: Vec<ResultFit>,
    /// Where it did otherwise than its profile.
    pub differences: Vec<String>,
    /// What the same walk by its profile showed.
    pub control: Option<String>,
}

/// How a call that was answered ended, whoever made it.
#[derive(Clone, Debug)]
pub struct CallOutcome {
    pub tool: Arc<Tool>,
    pub arguments: Value,
    /// The error that it met, in a few words.
    pub complaint: Option<String>,
    /// These two are unknown where only the client saw the answer.
    pub error_code: Option<i64>,
    pub exchange: Option<ExchangeRef>,
}

/// How one result measures up to the protocol and to the tool's own schema.
#[derive(Clone, Debug)]
pub struct ResultFit {
    pub tool: String,
    pub fit: Fit,
    pub exchange: Option<ExchangeRef>,
}
