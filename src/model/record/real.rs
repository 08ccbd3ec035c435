//! What is known of a real client, which was watched or driven and not imitated.

use std::collections::BTreeMap;

use super::Transport;
use crate::model::stage::{Party, Stage};

#[derive(Clone, Debug, Default)]
pub struct Real {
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
    /// The tools that we had it call, each with its error if it had one.
    pub calls: Vec<(String, Option<String>)>,
    /// Where it did otherwise than its profile.
    pub differences: Vec<String>,
    /// What the same walk by its profile showed.
    pub control: Option<String>,
}
