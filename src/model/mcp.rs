//! The names and numbers that the MCP specification fixes.

use serde::Deserialize;
use serde_json::Value;

use super::stage::Stage;
use super::tool::MAX_TOOLS;

/// The revision without a handshake or sessions.
pub const MODERN: &str = "2026-07-28";
pub const OLDEST: &str = "2024-11-05";
/// The revisions that begin with `initialize`, newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", OLDEST];
/// A revision that never existed, for a probe.
pub const UNKNOWN_VERSION: &str = "1999-01-01";
/// The prefix of the specification's own keys in `_meta`.
pub const META: &str = "io.modelcontextprotocol/";
pub const TOOL_CALL: &str = "tools/call";
pub const SESSION_HEADER: &str = "mcp-session-id";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const URL_ELICITATION_REQUIRED: i64 = -32042;

/// One of the lists that a server gives page by page.
#[derive(Debug)]
pub struct List {
    pub method: &'static str,
    /// The member of the result that holds the items, and the word for them.
    pub key: &'static str,
    pub stage: Stage,
    /// More than this many are not read.
    pub max_items: usize,
}

pub const TOOL_LIST: List = List { method: "tools/list", key: "tools", stage: Stage::Tools, max_items: MAX_TOOLS };

impl List {
    /// The list that a method asks for, if it is one that the tester reads.
    pub fn of(method: &str) -> Option<&'static Self> {
        [&TOOL_LIST].into_iter().find(|list| list.method == method)
    }
}

/// The member of a method's result that is kept as text, since it may be huge.
pub fn list_key(method: &Value) -> Option<&'static str> {
    Some(List::of(method.as_str()?)?.key)
}

/// A request that some clients send beside `tools/list`, if the server declares its capability.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Extra {
    #[serde(rename = "logging/setLevel")]
    LogLevel,
    #[serde(rename = "subscriptions/listen")]
    Listen,
    #[serde(rename = "prompts/list")]
    Prompts,
    #[serde(rename = "resources/list")]
    Resources,
    #[serde(rename = "resources/templates/list")]
    Templates,
}

impl Extra {
    pub const ALL: [Self; 5] = [Self::LogLevel, Self::Listen, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        match self {
            Self::LogLevel => "logging/setLevel",
            Self::Listen => "subscriptions/listen",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }
}

/// What a server's capabilities declare.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub completions: bool,
    pub logging: bool,
    pub prompts: bool,
    pub resources: bool,
    /// The lists of whose changes it tells, such as "tools".
    pub changing: Vec<&'static str>,
}

impl Declared {
    pub fn invites(&self, extra: Extra, is_modern: bool) -> bool {
        match extra {
            Extra::LogLevel => self.logging && !is_modern,
            Extra::Listen => !self.changing.is_empty() && is_modern,
            Extra::Prompts => self.prompts,
            Extra::Resources | Extra::Templates => self.resources,
        }
    }
}
