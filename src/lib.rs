//! Walks the path that Claude, ChatGPT, MCPJam and Gemini take to an MCP server, and names who is at
//! fault when one stops.
//!
//! A [`Plan`] goes in, and a [`Report`] comes out:
//!
//! ```no_run
//! # async fn gate() -> Result<(), Box<dyn std::error::Error>> {
//! let plan = mcp_smoke::Plan::from_args(["https://mcp.example.com/mcp", "--profile", "claude"])?;
//! let report = mcp_smoke::run(&plan).await?;
//! println!("{}", serde_json::to_string(&report)?);
//! assert_eq!(report.outcome(), mcp_smoke::Outcome::Pass);
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

mod agent;
mod attribution;
mod baseline;
mod check;
mod cli;
mod clients;
mod config;
mod demo;
mod describe;
mod disk;
mod edge;
mod expect;
mod fleet;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod init;
mod journey;
mod json;
mod ledger;
mod limited;
mod login;
mod markup;
mod matrix;
mod mcp;
mod oauth;
mod observe;
mod probe;
mod profile;
mod quirk;
mod record;
mod report;
mod runner;
mod saved;
#[cfg(test)]
mod scenarios;
#[cfg(test)]
mod schemas;
mod secrets;
mod source;
mod stage;
mod store;
mod target;
mod text;
mod tool;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::config::Plan;
pub use crate::report::{Outcome, Report};

/// Bad usage or configuration, or a result that could not be written. The command exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

/// Carries out a plan on the current Tokio runtime, and appends to its result file.
///
/// A server that fails is no error: that is what the report is for.
pub async fn run(plan: &Plan) -> Result<Report, UsageError> {
    let finished = runner::execute(plan, &|_, _| {}, std::future::pending()).await?;
    finished.written.map(|()| finished.report)
}

/// The `mcp-smoke` command, on this process's arguments.
#[doc(hidden)]
pub fn command_line() -> std::process::ExitCode {
    cli::main()
}

/// No invariant spans a lock here, so a poisoned one is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(9728);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
