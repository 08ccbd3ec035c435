//! The finished matrix, which serializes to its JSON.

use std::sync::Arc;

use serde::Serialize;

use super::cells::Cells;
use super::event::Moment;
use super::history::History;
use crate::report::Source;
use crate::report::results::ScopeCount;

#[derive(Serialize)]
pub struct Matrix {
    pub format: u32,
    pub kind: &'static str,
    pub servers: Vec<Server>,
    pub skipped_lines: usize,
}

#[derive(Serialize)]
pub struct Server {
    pub base_url: Arc<str>,
    /// Its name in a list of servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_as: Option<String>,
    /// Only where another server is shown alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub name: Option<Arc<str>>,
    pub version: Option<Arc<str>>,
    /// From the latest run that visited any.
    pub scopes: Vec<ScopeCount>,
    pub clients: Vec<Row>,
}

/// One client on one server.
#[derive(Serialize)]
pub struct Row {
    pub client: String,
    pub title: String,
    pub source: Option<Source>,
    pub client_runtime_version: Option<Arc<str>>,
    /// Of the latest evidence.
    pub timestamp: Option<Moment>,
    pub outcome: Standing,
    pub stages: Cells,
    pub history: History,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pass,
    /// What was tested passed, but no run has walked the whole path.
    Partial,
    Incomplete,
    Fail,
    NotTested,
}
