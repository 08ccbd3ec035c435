//! A child process on a pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::child::{Launch, ProcessGroup};
use crate::base::lock;

const KEPT_BYTES: usize = 4 << 20;

static ESCAPES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\r").ok());

/// A program that is typed to and read from as a person would.
pub struct Terminal {
    group: ProcessGroup,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

/// Our end, and the child's.
#[cfg(unix)]
fn open() -> io::Result<(File, File)> {
    use rustix::fs::{Mode, OFlags};
    use rustix::{io::FdFlags, pty, termios};
    let ours = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = rustix::fs::open(
        pty::ptsname(&ours, Vec::new())?,
        OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    termios::tcsetwinsize(&theirs, termios::Winsize { ws_row: 60, ws_col: 400, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((ours.into(), theirs.into()))
}

#[cfg(not(unix))]
fn open() -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Copies until the child's end is closed. Past `KEPT_BYTES`, the older half is dropped.
fn copy_output(mut output: File, screen: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 8192];
    while let Ok(read @ 1..) = output.read(&mut buffer) {
        let mut screen = lock(screen);
        screen.extend_from_slice(&buffer[..read]);
        if screen.len() > KEPT_BYTES {
            screen.drain(..KEPT_BYTES / 2);
        }
    }
}

impl Terminal {
    pub fn start(launch: &Launch) -> io::Result<Self> {
        let (keyboard, theirs) = open()?;
        let group = launch.spawn(theirs.try_clone()?.into(), theirs.try_clone()?.into(), theirs.into())?;
        let output = keyboard.try_clone()?;
        let screen: Arc<Mutex<Vec<u8>>> = Arc::default();
        let shared = screen.clone();
        std::thread::Builder::new().spawn(move || copy_output(output, &shared))?;
        Ok(Self { group, keyboard, screen })
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).ok();
    }

    /// All that it has written since `clear`, without escape sequences.
    pub fn shown(&self) -> String {
        let text = String::from_utf8_lossy(&lock(&self.screen)).into_owned();
        match &*ESCAPES {
            Some(escapes) => escapes.replace_all(&text, "").into_owned(),
            None => text,
        }
    }

    pub fn clear(&self) {
        lock(&self.screen).clear();
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.group.child.try_wait(), Ok(None))
    }
}
