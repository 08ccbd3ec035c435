//! A client's process, spoken to in lines. No wait is longer than `--timeout`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::DriveError;
use crate::base::json;
use crate::model::exchange::{MAX_MESSAGE, WireError};
use crate::wire::Wire;
use crate::wire::child::Launch;
use crate::wire::stdio::{Lines, Process};

/// The pause between two looks at something that gives no signal when it changes.
pub const POLL: Duration = Duration::from_millis(50);

pub struct ClientProcess {
    wire: Arc<Wire>,
    process: Process,
    lines: Lines,
}

/// What a process that has exited wrote.
pub struct Output {
    pub stdout: String,
    /// `None` if it succeeded. Else its stderr, or if that is blank, how it ended.
    pub complaint: Option<String>,
}

/// Does one step within the limits of a request and of the run.
pub async fn step<T>(wire: &Wire, work: impl Future<Output = Result<T, String>>) -> Result<T, DriveError> {
    let limit = wire.settings.timeout;
    let timed = wire.clock.within(false, timeout(limit, work)).await.map_err(|error| error.to_string())?;
    match timed {
        Ok(outcome) => outcome.map_err(DriveError::Failed),
        Err(_) => Err(DriveError::NoAnswer(format!("it did not finish within {:.0} s", limit.as_secs_f64()))),
    }
}

impl ClientProcess {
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
            if let Some(message) = json::object(&line) {
                return Ok(message);
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Waits for it to exit.
    pub async fn output(mut self) -> Result<Output, DriveError> {
        let wire = self.wire.clone();
        step(&wire, self.read_to_exit()).await
    }

    async fn read_to_exit(&mut self) -> Result<Output, String> {
        let mut stdout = String::new();
        loop {
            let line = match self.lines.next(&self.wire, &self.process).await {
                Ok(line) => line,
                Err(WireError::Exited(how)) => return Ok(Output { stdout, complaint: self.complaint(how).await }),
                Err(other) => return Err(other.to_string()),
            };
            if stdout.len() > MAX_MESSAGE {
                return Err(WireError::TooLarge.to_string());
            }
            stdout.push_str(&String::from_utf8_lossy(&line));
            stdout.push('\n');
            tokio::task::consume_budget().await;
        }
    }

    async fn complaint(&self, how_it_ended: String) -> Option<String> {
        if self.process.exit().await.success() {
            return None;
        }
        let stderr = self.process.stderr.text();
        if stderr.trim().is_empty() { Some(how_it_ended) } else { Some(stderr) }
    }

    /// Its stdout, if it succeeds.
    pub async fn finish(self) -> Result<String, DriveError> {
        let Output { stdout, complaint } = self.output().await?;
        let Some(complaint) = complaint else { return Ok(stdout) };
        let lines: Vec<&str> = complaint.lines().filter(|line| !line.starts_with("WARNING")).collect();
        Err(DriveError::Failed(lines.join(" ")))
    }

    pub async fn close(&self) {
        self.process.end().await;
    }
}
