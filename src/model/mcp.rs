//! The names and numbers that the MCP specification fixes.

/// The revision without a handshake or sessions.
pub const MODERN: &str = "2026-07-28";
pub const OLDEST: &str = "2024-11-05";
/// The revisions that begin with `initialize`, newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", OLDEST];
/// A revision that never existed, for a probe.
pub const UNKNOWN_VERSION: &str = "1999-01-01";
/// The prefix of the specification's own keys in `_meta`.
pub const META: &str = "io.modelcontextprotocol/";
pub const SESSION_HEADER: &str = "mcp-session-id";

pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
