//! MCP and OAuth as a client speaks them: this sends the requests, and leaves the reading of answers to `inspect`.

pub mod agent;
pub mod cleanup;
pub mod mcp;
pub mod oauth;
pub mod page;
pub mod render;
pub mod store;
