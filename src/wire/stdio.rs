//! A server as a local process: lines to its stdin, lines from its stdout, and the end of its stderr.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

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
/// How long after one sign of its end, the exit or a closed pipe, we wait for the others.
const SETTLING: Duration = Duration::from_millis(200);
const EXIT_POLL: Duration = Duration::from_millis(50);

/// The last output on a pipe, which is drained so that the writer never blocks.
pub struct Tail(Arc<Mutex<Vec<u8>>>, JoinHandle<()>);

impl Tail {
    pub fn of(mut pipe: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let kept: Arc<Mutex<Vec<u8>>> = Arc::default();
        let shared = kept.clone();
        let task = tokio::spawn(async move {
            let mut buffer = vec![0; STDERR_BYTES];
            while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
                let mut kept = lock(&shared);
                kept.extend_from_slice(&buffer[..read]);
                // Cut at a space, so that no half of a secret is left that redaction would miss.
                if let Some(excess) = kept.len().checked_sub(STDERR_BYTES) {
                    let cut =
                        kept[excess..].iter().position(u8::is_ascii_whitespace).map_or(kept.len(), |at| excess + at);
                    kept.drain(..cut);
                }
            }
        });
        Self(kept, task)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.0)).into_owned()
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

    async fn settle(&self) {
        timeout(SETTLING, async {
            while !self.1.is_finished() {
                sleep(Duration::from_millis(2)).await
            }
        })
        .await
        .ok();
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        self.1.abort();
    }
}

pub struct Process {
    family: Mutex<Option<(ProcessGroup, Turn)>>,
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    pub stderr: Tail,
    /// Why no more answers will come.
    pub ended: OnceLock<WireError>,
    /// The first line on stdout that was no message.
    pub noise: OnceLock<String>,
}

pub struct Lines(BufReader<ChildStdout>);

impl Wire {
    pub fn start_process(&self) -> Result<(Process, Lines), WireError> {
        self.start(self.settings.command.as_ref().ok_or_else(|| WireError::Start("there is none".to_owned()))?)
    }

    pub fn start(&self, launch: &Launch) -> Result<(Process, Lines), WireError> {
        let failed = |why: &dyn std::fmt::Display| WireError::Start(why.to_string());
        let mut family = launch.piped().map_err(|error| failed(&error))?;
        let (stdout, stderr) =
            family.child.stdout.take().zip(family.child.stderr.take()).ok_or_else(|| failed(&"it has no pipes"))?;
        let process = Process {
            stdin: family.child.stdin.take().into(),
            family: Mutex::new(Some((family, self.processes.join()))),
            stderr: Tail::of(stderr),
            ended: OnceLock::new(),
            noise: OnceLock::new(),
        };
        Ok((process, Lines(BufReader::with_capacity(64 << 10, stdout))))
    }
}

impl Process {
    /// A process that has gone takes no input; its reader is the one to say why.
    pub async fn write(&self, line: &[u8]) {
        if let Some(stdin) = &mut *self.stdin.lock().await {
            stdin.write_all(&[line, b"\n"].concat()).await.ok();
        }
    }

    /// Whether another process of the server has run beside this one.
    pub fn overlapped(&self) -> bool {
        lock(&self.family).as_ref().is_some_and(|(_, turn)| turn.overlapped())
    }

    fn status(&self) -> Option<std::process::ExitStatus> {
        lock(&self.family).as_mut()?.0.child.try_wait().ok()?
    }

    pub async fn exit(&self) -> std::process::ExitStatus {
        loop {
            match self.status() {
                Some(status) => return status,
                None => sleep(EXIT_POLL).await,
            }
        }
    }

    async fn exit_reason(&self) -> WireError {
        self.stderr.settle().await;
        let how = timeout(SETTLING, self.exit())
            .await
            .map_or("closed its stdout".to_owned(), |status| format!("ended ({status})"));
        let said = Some(self.stderr.words()).filter(|words| !words.is_empty());
        WireError::Exited(format!(
            "{how}{}",
            said.map_or(", with nothing on stderr".to_owned(), |said| format!("; stderr: {said}"))
        ))
    }

    pub async fn end(&self) {
        // Unless a write is stuck, and holds the pipe.
        self.stdin.try_lock().map(|mut stdin| stdin.take()).ok();
        let family = lock(&self.family).take();
        if let Some((family, _turn)) = family {
            family.end().await;
        }
    }
}

impl Lines {
    /// The next line, or why there is none.
    pub async fn next(&mut self, wire: &Wire, process: &Process) -> Result<Vec<u8>, WireError> {
        let (mut line, mut place) = (Vec::new(), None);
        loop {
            wire.memory.make_room(&mut place, line.len()).await;
            // What the process has started may keep the pipe open after it.
            let bytes = tokio::select! {
                biased;
                bytes = self.0.fill_buf() => bytes.unwrap_or_default(),
                () = async { process.exit().await; sleep(SETTLING).await } => &[],
            };
            let end = bytes.iter().position(|byte| *byte == b'\n');
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            match (bytes.is_empty(), line.len() + piece.len() > MAX_MESSAGE) {
                (true, _) if !line.is_empty() => return Ok(line),
                (true, _) => return Err(process.exit_reason().await),
                (_, true) => return Err(WireError::TooLarge),
                _ => line.extend_from_slice(piece),
            }
            let taken = piece.len() + usize::from(end.is_some());
            self.0.consume(taken);
            if end.is_some() {
                return Ok(line);
            }
        }
    }
}
