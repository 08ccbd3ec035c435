//! Child processes that do not outlive this one, however it ends.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};

/// How long a process is given to go once its input is closed, and then once it is told to.
const GRACE: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(700)];
const WARDEN_TIME_LIMIT: Duration = Duration::from_secs(1);
const MARKER_PREFIX: &str = "MCP_SMOKE_CHILD_";

/// Leads the child's process group. When its input closes, which even SIGKILL on us brings about, it kills those
/// that have left the group but inherited the marker, and then the group.
#[cfg(unix)]
const WARDEN: &str = r#"trap '' HUP INT TERM; read -r _
for _ in 1 2; do for file in $(grep -ls "$0=" /proc/[0-9]*/environ); do file=${file%/*}; kill -9 "${file##*/}"; done; done
kill -9 0"#;

/// A program, and all that it is started with.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<OsString, OsString>,
    pub folder: Option<PathBuf>,
}

/// A child and all that it starts. Dropping it kills them.
pub struct ProcessGroup {
    pub child: Child,
    /// Absent on Windows, and where there is no shell.
    reaper: Option<std::process::Child>,
    leader: u32,
}

impl Launch {
    pub fn spawn(&self, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<ProcessGroup> {
        let marker = format!("{MARKER_PREFIX}{}", crate::base::text::random_id());
        let mut command = Command::new(&self.program);
        // The markers of a tester above us are passed on too.
        let markers = std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(MARKER_PREFIX));
        command.args(&self.arguments).env_clear().envs(&self.env).envs(markers).env(&marker, "1");
        command.stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(true);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let mut reaper = reaper(&marker);
        let group = reaper.as_ref().map(std::process::Child::id);
        #[cfg(unix)]
        command.process_group(group.unwrap_or(0).cast_signed());
        let child = command.spawn().inspect_err(|_| dismiss(&mut reaper))?;
        Ok(ProcessGroup { leader: group.or(child.id()).unwrap_or_default(), child, reaper })
    }

    pub fn piped(&self) -> io::Result<ProcessGroup> {
        self.spawn([Stdio::piped(), Stdio::piped(), Stdio::piped()])
    }
}

#[cfg(unix)]
fn reaper(marker: &str) -> Option<std::process::Child> {
    use std::os::unix::process::CommandExt;
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", WARDEN, marker]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn reaper(_: &str) -> Option<std::process::Child> {
    None
}

/// Has the reaper do its work, and waits for it.
fn dismiss(reaper: &mut Option<std::process::Child>) {
    let Some(mut reaper) = reaper.take() else { return };
    drop(reaper.stdin.take());
    let began = Instant::now();
    while matches!(reaper.try_wait(), Ok(None)) {
        if began.elapsed() > WARDEN_TIME_LIMIT {
            signal(reaper.id(), true);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(unix)]
fn signal(leader: u32, kill: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        kill_process_group(group, if kill { Signal::KILL } else { Signal::TERM }).ok();
    }
}

#[cfg(not(unix))]
fn signal(leader: u32, _: bool) {
    std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output().ok();
}

impl ProcessGroup {
    /// Ends it in the protocol's way. The caller has closed its input.
    pub async fn end(mut self) {
        if tokio::time::timeout(GRACE[0], self.child.wait()).await.is_err() {
            signal(self.leader, false);
            tokio::time::timeout(GRACE[1], self.child.wait()).await.ok();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // A group whose leader has been reaped may have lost its number to another.
        if self.reaper.is_none() && self.child.id().is_some() {
            signal(self.leader, true);
        }
        dismiss(&mut self.reaper);
    }
}
