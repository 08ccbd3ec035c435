//! The one owner of stdout and stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

pub use super::signals::interrupted;
use super::signals::while_writing;
use crate::base::{UsageError, lock, text};
use crate::config::env::Env;
use crate::model::stage::Stage;

const CLEAR_LINE: &str = "\r\x1b[2K";
const PROGRESS_WIDTH: usize = 78;

pub fn choose_colour(env: &Env) {
    colored::control::set_override(
        io::stdout().is_terminal() && env.raw("NO_COLOR").is_none() && env.get("TERM") != Some("dumb"),
    );
}

/// Writes a line to stdout. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<(), UsageError> {
    stream(|out| writeln!(out, "{text}"))
}

/// Each write is watched by itself, since a long output that is being read is not stuck.
struct WatchedStdout;

impl Write for WatchedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while_writing(|| io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        while_writing(|| io::stdout().flush())
    }
}

/// Like `print`, for output that is too large to be held at once.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), UsageError> {
    let mut out = io::BufWriter::new(WatchedStdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(UsageError(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to stderr, with anything that could steer a terminal or a CI runner spelt out.
pub fn say(text: &str) {
    for line in text.lines() {
        while_writing(|| writeln!(io::stderr(), "{}", text::printable(line))).ok();
    }
}

/// A line for the CI runner, which `say` would disarm.
pub fn command(line: &str, on_stdout: bool) {
    while_writing(|| if on_stdout { writeln!(io::stdout(), "{line}") } else { writeln!(io::stderr(), "{line}") }).ok();
}

pub fn error(text: &str) {
    say(&format!("error: {text}"));
}

/// Where each client is: one line that rewrites itself on a terminal, and a single plain line elsewhere.
pub struct Progress {
    live: bool,
    stages: Mutex<Vec<(String, Stage)>>,
}

impl Progress {
    pub fn start(opening: &str) -> Self {
        let progress = Self {
            live: io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
            stages: Mutex::default(),
        };
        if progress.live {
            progress.show(opening)
        } else {
            say(opening)
        }
        progress
    }

    pub fn reached(&self, client: &str, stage: Stage) {
        let mut stages = lock(&self.stages);
        if Stage::SERVER.contains(&stage) {
            *stages = vec![("server".to_owned(), stage)];
        } else if let Some((_, current)) = stages.iter_mut().find(|(name, _)| name == client) {
            *current = stage;
        } else {
            stages.push((client.to_owned(), stage));
        }
        self.show(&stages.iter().map(|(name, stage)| format!("{name}: {stage}")).collect::<Vec<_>>().join("  "));
    }

    pub fn show(&self, line: &str) {
        if self.live {
            while_writing(|| write!(io::stderr(), "{CLEAR_LINE}{}", text::clip(line, PROGRESS_WIDTH))).ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
