//! Child processes that do not outlive this one, however it ends.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::base::text;

/// How long a process is given to exit once its input is closed.
const GRACE_AFTER_EOF: Duration = Duration::from_millis(300);
/// How long it is then given to exit after SIGTERM.
const GRACE_AFTER_TERMINATE: Duration = Duration::from_millis(700);
const REAPER_TIME_LIMIT: Duration = Duration::from_secs(1);
/// With a random suffix, the name of the environment variable that marks one child and its descendants.
const MARKER_PREFIX: &str = "MCP_SMOKE_CHILD_";

/// A shell script that kills a child and all its descendants when we end.
///
/// No destructor runs if we are killed with SIGKILL, so the cleanup must be the work of another process. One reaper is
/// started before each child, as the leader of a new process group, which the child joins. As long as the reaper
/// lives, the group's id cannot pass to an unrelated process. `$0` is the name of the child's marker variable.
///
/// 1. `trap` makes it ignore the signals that ask the group to stop, our own SIGTERM among them.
/// 2. `read` blocks on a pipe that we hold and never write to. It returns when we close the pipe, or when the kernel
///    does so because we have died.
/// 3. The loop kills the descendants that have left the group, as daemons do. They have still inherited the marker,
///    which shows in `/proc/PID/environ`. The second pass catches what was forked during the first. Where there is no
///    `/proc`, as on macOS, it finds nothing.
/// 4. `kill -9 0` kills the whole group. That includes the reaper, so it comes last.
#[cfg(unix)]
const REAPER_SCRIPT: &str = concat!(
    "trap '' HUP INT TERM; read -r _\n",
    "for _ in 1 2; do ",
    r#"for file in $(grep -ls "$0=" /proc/[0-9]*/environ); do file=${file%/*}; kill -9 "${file##*/}"; done; "#,
    "done\n",
    "kill -9 0",
);

/// A program, and all that it is started with.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<OsString, OsString>,
    pub folder: Option<PathBuf>,
}

impl Launch {
    pub fn spawn(&self, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> io::Result<ProcessGroup> {
        let marker = format!("{MARKER_PREFIX}{}", text::random_id());
        let mut command = Command::new(&self.program);
        // The markers of a tester above us are passed on too.
        let markers = std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(MARKER_PREFIX));
        command.args(&self.arguments).env_clear().envs(&self.env).envs(markers).env(&marker, "1");
        command.stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(true);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let reaper = Reaper::start(&marker);
        let group = reaper.as_ref().map(Reaper::id);
        // Without a reaper, the child leads a group of its own.
        #[cfg(unix)]
        command.process_group(group.unwrap_or(0).cast_signed());
        let child = command.spawn()?;
        Ok(ProcessGroup { leader: group.or(child.id()).unwrap_or_default(), child, reaper })
    }

    /// Starts it with a pipe for each of its standard streams.
    pub fn piped(&self) -> io::Result<ProcessGroup> {
        self.spawn(Stdio::piped(), Stdio::piped(), Stdio::piped())
    }
}

/// A child and all that it starts. Dropping it kills them.
pub struct ProcessGroup {
    /// Absent on Windows, and where there is no shell. It comes first, so that it is dropped before the child.
    reaper: Option<Reaper>,
    pub child: Child,
    leader: u32,
}

impl ProcessGroup {
    /// Ends it in the protocol's way. The caller has closed its input.
    pub async fn end(mut self) {
        if timeout(GRACE_AFTER_EOF, self.child.wait()).await.is_err() {
            signal_group(self.leader, Signal::Terminate);
            timeout(GRACE_AFTER_TERMINATE, self.child.wait()).await.ok();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // A group whose leader has been reaped may have lost its number to another.
        if self.reaper.is_none() && self.child.id().is_some() {
            signal_group(self.leader, Signal::Kill);
        }
    }
}

/// For a process that another program will start for us, perhaps in a group of its own and with few of our variables.
/// Once this is dropped, or we end, every process that has the variable is killed.
pub struct Marker {
    pub variable: String,
    _reaper: Option<Reaper>,
}

impl Marker {
    pub fn start() -> Self {
        let variable = format!("{MARKER_PREFIX}{}", text::random_id());
        Self { _reaper: Reaper::start(&variable), variable }
    }
}

/// The shell that runs `REAPER_SCRIPT`. Dropping it has it do its work, and waits for that.
struct Reaper(std::process::Child);

impl Reaper {
    #[cfg(unix)]
    fn start(marker: &str) -> Option<Self> {
        use std::os::unix::process::CommandExt;
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", REAPER_SCRIPT, marker]).env_clear().env("PATH", "/usr/bin:/bin");
        shell.current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok().map(Self)
    }

    #[cfg(not(unix))]
    fn start(_: &str) -> Option<Self> {
        None
    }

    fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // This closes the pipe that the script waits on.
        self.0.stdin = None;
        let began = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) {
            if began.elapsed() > REAPER_TIME_LIMIT {
                signal_group(self.id(), Signal::Kill);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

enum Signal {
    Terminate,
    Kill,
}

#[cfg(unix)]
fn signal_group(leader: u32, signal: Signal) {
    use rustix::process::{self, Pid};
    let signal = match signal {
        Signal::Terminate => process::Signal::TERM,
        Signal::Kill => process::Signal::KILL,
    };
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        process::kill_process_group(group, signal).ok();
    }
}

#[cfg(not(unix))]
fn signal_group(leader: u32, _: Signal) {
    std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output().ok();
}
