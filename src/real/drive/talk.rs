//! A client's process, spoken to in lines. No wait is longer than `--timeout`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::model::exchange::{MAX_MESSAGE, WireError};
use crate::wire::Wire;
use crate::wire::child::Launch;
use crate::wire::stdio::{Lines, Process};

pub const NO_ANSWER: &str = "it did not finish within";
pub const POLL: Duration = Duration::from_millis(50);

pub struct Talk {
    wire: Arc<Wire>,
    process: Process,
    lines: Lines,
}

/// Does one step within the limits of a request and of the run.
pub async fn step<T>(wire: &Wire, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let limit = wire.settings.timeout;
    let timed = wire.clock.within(false, tokio::time::timeout(limit, work)).await.map_err(|error| error.to_string())?;
    timed.map_err(|_| format!("{NO_ANSWER} {:.0} s", limit.as_secs_f64()))?
}

impl Talk {
    pub fn start(wire: &Arc<Wire>, launch: &Launch) -> Result<Self, String> {
        let (process, lines) = wire.start(launch).map_err(|error| error.to_string())?;
        Ok(Self { wire: wire.clone(), process, lines })
    }

    pub async fn send(&self, message: &Value) {
        self.process.write(message.to_string().as_bytes()).await;
    }

    /// The next line that is a JSON object. The caller limits the wait.
    pub async fn receive(&mut self) -> Result<Value, String> {
        loop {
            let line = self.lines.next(&self.wire, &self.process).await.map_err(|error| error.to_string())?;
            if let Some(message) = crate::base::json::object(&line) {
                return Ok(message);
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Waits for it to exit, and returns its stdout and, unless it succeeded, its last words.
    pub async fn output(mut self) -> Result<(String, Option<String>), String> {
        let (wire, mut stdout) = (self.wire.clone(), String::new());
        let work = async {
            loop {
                match self.lines.next(&self.wire, &self.process).await {
                    Ok(_) if stdout.len() > MAX_MESSAGE => return Err(WireError::TooLarge.to_string()),
                    Ok(line) => stdout.extend([&String::from_utf8_lossy(&line), "\n"]),
                    Err(WireError::Exited(_)) if self.process.exit().await.success() => return Ok(None),
                    Err(WireError::Exited(how)) => {
                        return Ok(Some(
                            Some(self.process.stderr.text()).filter(|said| !said.trim().is_empty()).unwrap_or(how),
                        ));
                    }
                    Err(other) => return Err(other.to_string()),
                }
                tokio::task::consume_budget().await;
            }
        };
        step(&wire, work).await.map(|complaint| (stdout, complaint))
    }

    /// Its stdout, if it succeeds.
    pub async fn finish(self) -> Result<String, String> {
        let (stdout, complaint) = self.output().await?;
        complaint.map_or(Ok(stdout), |said| {
            Err(said.lines().filter(|line| !line.starts_with("WARNING")).collect::<Vec<_>>().join(" "))
        })
    }

    pub async fn close(&self) {
        self.process.end().await;
    }
}
