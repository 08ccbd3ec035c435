//! What a client saw in its session: the handshake, the tools and its calls.

use std::sync::Arc;

use serde_json::Value;

use super::{CallOutcome, ResultFit};
use crate::base::json::Canonical;
use crate::model::exchange::ExchangeRef;
use crate::model::mcp::Declared;
use crate::model::quirk::Sighting;
use crate::model::reply::Reply;
use crate::model::tool::Tool;
use crate::model::tool::schema::Fit;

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
    pub declared: Declared,
    /// Its capabilities and its instructions, as they came; `None` if they are too large to keep.
    pub introduction: Option<[Canonical; 2]>,
    pub session: bool,
    pub exchange: ExchangeRef,
    /// Whether `notifications/initialized` was answered.
    pub notified: bool,
    /// How many of the requests beside `tools/list` were answered, well or not.
    pub extras_answered: usize,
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
    /// Whether a page is marked for any cache to share.
    pub is_public: bool,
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
    /// Where a result that fits has a value that is not of its `format`.
    pub format_misfit: Option<Sighting>,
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
            format_misfit: None,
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
