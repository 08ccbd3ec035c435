//! The one owner of stdout and stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};

use terminal_size::{Height, Width, terminal_size_of};

pub use super::signals::interrupted;
use super::signals::while_writing;
use crate::base::{UsageError, columns, lock, text};
use crate::config::env::Env;
use crate::model::stage::Stage;
use crate::report::views::terminal::Layout;

const CLEAR_LINE: &str = "\r\x1b[2K";
const USUAL_WIDTH: usize = 80;
/// In fewer columns, a line would hold little but its indent.
const NARROWEST: usize = 40;

/// The width to which `say` wraps.
static STDERR_WIDTH: OnceLock<Option<usize>> = OnceLock::new();

/// Chooses colour and width, before anything is printed.
pub fn set_up(env: &Env) {
    STDERR_WIDTH.get_or_init(|| width_of(terminal_size_of(io::stderr()), env));
    // The older console of Windows prints colour codes as text until it is asked not to.
    #[cfg(windows)]
    let _ = colored::control::set_virtual_terminal(true);
    colored::control::set_override(
        io::stdout().is_terminal() && env.raw("NO_COLOR").is_none() && env.get("TERM") != Some("dumb"),
    );
}

pub fn layout(verbosity: u8, env: &Env) -> Layout {
    Layout { verbosity, width: width_of(terminal_size_of(io::stdout()), env) }
}

/// `COLUMNS` says how wide the output may be, else the terminal does. A log or a pipe has no limit.
fn width_of(terminal: Option<(Width, Height)>, env: &Env) -> Option<usize> {
    let stated = env.get("COLUMNS").and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    stated.or(columns_of(terminal)).map(|width| width.max(NARROWEST))
}

fn columns_of(size: Option<(Width, Height)>) -> Option<usize> {
    size.map(|(Width(columns), _)| columns.into())
}

/// Writes a line to stdout. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<(), UsageError> {
    stream(|out| writeln!(out, "{text}"))
}

/// Like `print`, for text that is wrapped to the width of stdout.
pub fn print_wrapped(text: &str, env: &Env) -> Result<(), UsageError> {
    print(&layout(0, env).fit(text))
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

/// Writes to stderr, wrapped, and with anything that could steer a terminal or a CI runner spelt out.
pub fn say(text: &str) {
    let Some(Some(limit)) = STDERR_WIDTH.get() else { return say_whole(text) };
    for line in text.lines() {
        for piece in columns::wrap(&text::printable(line), *limit) {
            while_writing(|| writeln!(io::stderr(), "{piece}")).ok();
        }
    }
}

/// Like `say`, for lines that are copied or that a script reads: they are not wrapped.
pub fn say_whole(text: &str) {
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
        if !self.live {
            return;
        }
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
            // A line that wraps cannot be rewritten.
            let room = columns_of(terminal_size_of(io::stderr())).unwrap_or(USUAL_WIDTH).saturating_sub(2);
            while_writing(|| write!(io::stderr(), "{CLEAR_LINE}{}", text::clip(line, room))).ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
