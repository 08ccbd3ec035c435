//! A temporary folder for a child process, which does not outlive this one however it ends.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

/// No destructor runs if we are killed, so another process waits for our end, as a child's reaper does. It then gives
/// that reaper a moment to kill whatever still writes to the folder, which is `$0`.
const SWEEPER_SCRIPT: &str = r#"trap '' HUP INT TERM; read -r _; sleep 1; rm -rf "$0""#;
const MAX_TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(25);

/// Dropping it removes the folder.
pub struct Scratch {
    folder: TempDir,
    /// Absent where there is no shell.
    sweeper: Option<Child>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("mcp-smoke-").tempdir()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SWEEPER_SCRIPT]).arg(folder.path()).env_clear().env("PATH", "/usr/bin:/bin");
        shell.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Ok(Self { folder, sweeper: shell.spawn().ok() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A process that has just been killed may still finish a write.
        for _ in 0..MAX_TRIES {
            if std::fs::remove_dir_all(self.folder.path()).is_ok() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.kill().ok();
            sweeper.wait().ok();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_folder_goes_when_we_end_without_a_destructor() {
        let mut scratch = Scratch::new().unwrap();
        std::fs::write(scratch.path().join("cookies"), "secret").unwrap();
        // Waiting closes the pipe, as our death would.
        scratch.sweeper.take().unwrap().wait().unwrap();
        assert!(!scratch.path().exists());
    }
}
