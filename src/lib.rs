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

mod base;
mod check;
mod cli;
mod config;
mod demo;
mod inspect;
mod model;
mod protocol;
mod real;
mod report;
mod run;
mod setup;
#[cfg(any(fuzzing, test))]
mod testing;
mod wire;

pub use crate::base::UsageError;
pub use crate::config::Plan;
pub use crate::report::{Outcome, Report};
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub use crate::testing::fuzzing;

/// Carries out a plan on the current Tokio runtime, and appends to its result file.
///
/// A server that fails is no error: that is what the report is for.
pub async fn run(plan: &Plan) -> Result<Report, UsageError> {
    let finished = run::execute(plan, &|_, _| {}, std::future::pending()).await?;
    finished.written.map(|()| finished.report)
}

/// The `mcp-smoke` command, on this process's arguments.
#[doc(hidden)]
pub fn command_line() -> std::process::ExitCode {
    // The main thread has 8 MiB of stack on Linux and macOS, but 1 MiB on Windows.
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(8 << 20).spawn(cli::main)
    {
        return thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    cli::main()
}
