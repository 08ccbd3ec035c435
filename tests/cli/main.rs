//! The real binary, as an operator or a pipeline uses it.

mod baselines;
#[cfg(unix)]
mod clients;
mod commands;
mod diff;
#[cfg(unix)]
mod drive;
#[cfg(unix)]
mod files;
mod fleets;
mod formats;
mod golden;
mod init;
mod login;
#[cfg(unix)]
mod login_command;
mod observe;
mod results;
mod rmcp_server;
#[cfg(unix)]
mod scripts;
mod secrets;
#[cfg(target_os = "linux")]
mod signals;
mod stdio;
#[cfg(unix)]
mod tutorial;
mod views;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_mcp-smoke");
const READ_BEARER: &str = "demo-read-4f1c9a7e";
const WRITE_BEARER: &str = "demo-write-8b3d20c5";

/// `mcp-smoke demo --serve`, until dropped.
struct Server {
    url: String,
    process: Child,
}

impl Server {
    fn start(arguments: &[&str]) -> Self {
        let mut process = Command::new(BINARY)
            .args(["demo", "--serve"])
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, process }
    }

    fn origin(&self) -> &str {
        self.url.trim_end_matches("/mcp")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// A scratch folder that is both the home and the working directory.
struct Home(TempDir);

#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let needed =
            std::env::vars().filter(|(name, _)| ["PATH", "SYSTEMROOT"].contains(&name.to_uppercase().as_str()));
        command.env_clear().envs(needed).env("HOME", self.0.path()).current_dir(self.0.path());
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(&[], arguments)
    }

    fn run_with(&self, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        self.command(BINARY).envs(env.iter().copied()).args(arguments).output().unwrap().into()
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(BINARY).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn has_a_line(&self, name: &str) -> bool {
        std::fs::read_to_string(self.0.path().join(name)).is_ok_and(|text| text.ends_with('\n'))
    }

    #[cfg(unix)]
    fn signal(&self, name: &str, child: Child) -> Ran {
        self.command("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
        child.wait_with_output().unwrap().into()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

#[cfg(target_os = "linux")]
fn is_gone(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|stat| stat.contains(") Z "))
}

/// Waits for something that another process does.
#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 60, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

impl Ran {
    #[track_caller]
    fn exits(&self, code: i32, words: &str) -> &Self {
        assert!(
            self.code == code && (self.stdout.contains(words) || self.stderr.contains(words)),
            "expected {code} and {words:?}, got {}:\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
