//! A server as a local process: lines to its stdin, lines from its stdout, and the end of its stderr.

use std::process::ExitStatus;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::Wire;
use super::child::{Launch, ProcessGroup};
use super::pace::Turn;
use crate::base::{lock, text};
use crate::model::exchange::{MAX_MESSAGE, WireError};

const STDERR_BYTES: usize = 16 << 10;
const STDERR_LINES: usize = 12;
/// How many messages that answer no request are kept, and up to what size.
const ASIDE_MESSAGES: usize = 64;
const ASIDE_BYTES: usize = 4 << 10;
/// How long after one sign of its end, the exit or a closed pipe, we wait for the others.
const SETTLING: Duration = Duration::from_millis(200);
const EXIT_POLL: Duration = Duration::from_millis(50);

/// The last output on a pipe, which is drained so that the writer never blocks.
pub struct Tail {
    kept: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Tail {
    pub fn of(mut pipe: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let kept: Arc<Mutex<Vec<u8>>> = Arc::default();
        let shared = kept.clone();
        let reader = tokio::spawn(async move {
            let mut buffer = vec![0; STDERR_BYTES];
            while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
                let mut kept = lock(&shared);
                kept.extend_from_slice(&buffer[..read]);
                trim_front(&mut kept);
            }
        });
        Self { kept, reader }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.kept)).into_owned()
    }

    /// Its last lines, on one line. The frames of a stack trace would crowd out its message.
    pub fn words(&self) -> String {
        let kept = self.text();
        let telling = kept
            .lines()
            .map(text::excerpt)
            .filter(|line| line.contains(char::is_alphanumeric) && !line.starts_with("at "));
        let lines: Vec<String> = telling.collect();
        lines[lines.len().saturating_sub(STDERR_LINES)..].join(" | ")
    }

    /// Waits a moment for the pipe to close, so that the last output is in.
    async fn settle(&self) {
        let closed = async {
            while !self.reader.is_finished() {
                sleep(Duration::from_millis(2)).await;
            }
        };
        timeout(SETTLING, closed).await.ok();
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

/// Drops all but the last `STDERR_BYTES`. It cuts at a space, so that no half of a secret is left that redaction would
/// miss.
fn trim_front(kept: &mut Vec<u8>) {
    let Some(excess) = kept.len().checked_sub(STDERR_BYTES) else { return };
    let space = kept[excess..].iter().position(u8::is_ascii_whitespace);
    let cut = space.map_or(kept.len(), |at| excess + at);
    kept.drain(..cut);
}

struct Running {
    group: ProcessGroup,
    turn: Turn,
}

/// A process that has been started. Its stdout is read through `Lines`.
pub struct Process {
    /// `None` once we have ended it.
    running: Mutex<Option<Running>>,
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    pub stderr: Tail,
    /// Why no more answers will come.
    pub ended: OnceLock<WireError>,
    /// The first line on stdout that was no message.
    pub noise: OnceLock<String>,
    aside: Mutex<Vec<Value>>,
}

/// The stdout of a `Process`.
pub struct Lines(BufReader<ChildStdout>);

impl Wire {
    /// Starts the server under test.
    pub fn start_process(&self) -> Result<(Process, Lines), WireError> {
        let launch = self.settings.command.as_ref().ok_or_else(|| WireError::Start("there is none".to_owned()))?;
        self.start(launch)
    }

    /// Starts any program.
    pub fn start(&self, launch: &Launch) -> Result<(Process, Lines), WireError> {
        let mut group = launch.piped().map_err(|error| WireError::Start(error.to_string()))?;
        let (Some(stdout), Some(stderr)) = (group.child.stdout.take(), group.child.stderr.take()) else {
            return Err(WireError::Start("it has no pipes".to_owned()));
        };
        let process = Process {
            stdin: group.child.stdin.take().into(),
            running: Mutex::new(Some(Running { group, turn: self.processes.join() })),
            stderr: Tail::of(stderr),
            ended: OnceLock::new(),
            noise: OnceLock::new(),
            aside: Mutex::default(),
        };
        Ok((process, Lines(BufReader::with_capacity(64 << 10, stdout))))
    }
}

impl Process {
    /// Keeps a request, a notification or a response without an id, unless it has too many `bytes`.
    pub fn note_if_aside(&self, message: &Value, bytes: usize) {
        let is_aside = message["jsonrpc"] == "2.0" && (message.get("method").is_some() || message["id"].is_null());
        let mut aside = lock(&self.aside);
        if is_aside && bytes <= ASIDE_BYTES && aside.len() < ASIDE_MESSAGES {
            aside.push(message.clone());
        }
    }

    /// The messages that have been kept since the last time.
    pub fn take_aside(&self) -> Vec<Value> {
        std::mem::take(&mut *lock(&self.aside))
    }

    /// A process that has gone takes no input; its reader is the one to say why.
    pub async fn write(&self, line: &[u8]) {
        if let Some(stdin) = &mut *self.stdin.lock().await {
            stdin.write_all(&[line, b"\n"].concat()).await.ok();
        }
    }

    /// Whether another process of the server has run beside this one.
    pub fn overlapped(&self) -> bool {
        lock(&self.running).as_ref().is_some_and(|running| running.turn.overlapped())
    }

    fn status(&self) -> Option<ExitStatus> {
        lock(&self.running).as_mut()?.group.child.try_wait().ok()?
    }

    /// Waits for it to exit.
    pub async fn exit(&self) -> ExitStatus {
        loop {
            match self.status() {
                Some(status) => return status,
                None => sleep(EXIT_POLL).await,
            }
        }
    }

    async fn exit_reason(&self) -> WireError {
        self.stderr.settle().await;
        let how = match timeout(SETTLING, self.exit()).await {
            Ok(status) => format!("ended ({status})"),
            Err(_) => "closed its stdout".to_owned(),
        };
        let stderr = self.stderr.words();
        if stderr.is_empty() {
            WireError::Exited(format!("{how}, with nothing on stderr"))
        } else {
            WireError::Exited(format!("{how}; stderr: {stderr}"))
        }
    }

    /// Closes its stdin, and then ends it and all that it has started.
    pub async fn end(&self) {
        // A write that is stuck holds the pipe, which then stays open.
        if let Ok(mut stdin) = self.stdin.try_lock() {
            *stdin = None;
        }
        let running = lock(&self.running).take();
        // It counts as under way until it has gone.
        if let Some(Running { group, turn: _turn }) = running {
            group.end().await;
        }
    }
}

impl Lines {
    /// The next line, or why there is none.
    pub async fn next(&mut self, wire: &Wire, process: &Process) -> Result<Vec<u8>, WireError> {
        let mut line = Vec::new();
        let mut memory_permit = None;
        loop {
            wire.memory.update_permit(&mut memory_permit, line.len()).await;
            // What the process has started may keep the pipe open after it.
            let bytes = tokio::select! {
                biased;
                bytes = self.0.fill_buf() => bytes.unwrap_or_default(),
                () = async { process.exit().await; sleep(SETTLING).await } => &[],
            };
            if bytes.is_empty() {
                return if line.is_empty() { Err(process.exit_reason().await) } else { Ok(line) };
            }
            let end = bytes.iter().position(|byte| *byte == b'\n');
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            if line.len() + piece.len() > MAX_MESSAGE {
                return Err(WireError::TooLarge);
            }
            line.extend_from_slice(piece);
            let taken = piece.len() + usize::from(end.is_some());
            self.0.consume(taken);
            if end.is_some() {
                return Ok(line);
            }
        }
    }
}
