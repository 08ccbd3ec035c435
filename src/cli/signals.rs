//! Signals. The first asks the command to wind up and report; a second ends the process at once.
//!
//! They are heard on a thread of their own, since the main thread may be stuck writing to a pipe that nobody reads.

use std::io;
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::EXIT_INCOMPLETE;
use crate::base::lock;

/// After a signal, output that its reader leaves waiting for this long is given up.
const WRITE_TIME_LIMIT: Duration = Duration::from_secs(2);
/// `timeout` signals its child and then the whole group, which is meant as one signal.
const SAME_SIGNAL_WITHIN: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(100);

static HEARD: LazyLock<watch::Receiver<bool>> = LazyLock::new(start_listening);
static WRITING_SINCE: Mutex<Option<Instant>> = Mutex::new(None);

/// Resolves on Ctrl-C, SIGTERM or SIGHUP. It listens from this call on, not only once it is awaited.
pub fn interrupted() -> impl Future<Output = ()> {
    let mut heard = HEARD.clone();
    async move {
        if heard.wait_for(|heard| *heard).await.is_err() {
            // Nothing listens, so signals end the process as they do by default.
            std::future::pending().await
        }
    }
}

/// Does a write that may block for ever, so that a signal can still end it.
pub fn while_writing<T>(write: impl FnOnce() -> T) -> T {
    *lock(&WRITING_SINCE) = Some(Instant::now());
    let outcome = write();
    *lock(&WRITING_SINCE) = None;
    outcome
}

fn is_write_stuck() -> bool {
    lock(&WRITING_SINCE).is_some_and(|since| since.elapsed() > WRITE_TIME_LIMIT)
}

fn start_listening() -> watch::Receiver<bool> {
    let (notify, heard) = watch::channel(false);
    let (starting, started) = mpsc::channel::<()>();
    let listen = move || -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let signals = Signals::new()?;
            drop(starting);
            handle_signals(signals, notify).await
        })
    };
    std::thread::Builder::new().spawn(listen).ok();
    // Returns once the sender is gone: the handlers are in place, or never will be.
    started.recv().ok();
    heard
}

async fn handle_signals(mut signals: Signals, notify: watch::Sender<bool>) -> ! {
    signals.next().await;
    let first = Instant::now();
    notify.send_replace(true);
    loop {
        let give_up = tokio::select! {
            signal = signals.next() => signal == Signal::Stop && first.elapsed() > SAME_SIGNAL_WITHIN,
            () = tokio::time::sleep(POLL) => is_write_stuck(),
        };
        if give_up {
            std::process::exit(EXIT_INCOMPLETE.into());
        }
    }
}

#[derive(PartialEq)]
enum Signal {
    Stop,
    /// A terminal that closes may say so more than once, which is nobody's impatience.
    Hangup,
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    hangup: Option<tokio::signal::unix::Signal>,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        // Listening would undo nohup's ignoring of the signal.
        let hangup = if is_under_nohup() { None } else { Some(signal(SignalKind::hangup())?) };
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())?, hangup })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Stop,
            _ = self.terminate.recv() => Signal::Stop,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Signal::Hangup,
        }
    }
}

#[cfg(unix)]
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    match status.lines().find_map(|line| line.strip_prefix("SigIgn:")) {
        // A mask in hexadecimal, whose lowest bit is SIGHUP's.
        Some(mask) => u128::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1),
        // Only Linux tells. Elsewhere the sign is that nohup takes the terminal away.
        None => !io::IsTerminal::is_terminal(&io::stderr()),
    }
}

#[cfg(windows)]
struct Signals {
    ctrl_c: tokio::signal::windows::CtrlC,
    ctrl_break: tokio::signal::windows::CtrlBreak,
    close: tokio::signal::windows::CtrlClose,
}

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        Ok(Self { ctrl_c: ctrl_c()?, ctrl_break: ctrl_break()?, close: ctrl_close()? })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.ctrl_c.recv() => Signal::Stop,
            _ = self.ctrl_break.recv() => Signal::Stop,
            _ = self.close.recv() => Signal::Hangup,
        }
    }
}
