//! Signals, at awkward moments.

use std::io::Read;
use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::{BINARY, Home, Ran, eventually};

fn send(home: &Home, signal: &str, child: &Child) {
    home.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
}

const SIGHUP_BIT: u128 = 1;
const SIGTERM_BIT: u128 = 1 << 14;

fn signal_mask(pid: u32, name: &str) -> u128 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    u128::from_str_radix(status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim(), 16).unwrap()
}

fn ignores_hangup(pid: u32) -> bool {
    signal_mask(pid, "SigIgn:") & SIGHUP_BIT != 0
}

#[test]
fn a_hangup_gives_a_summary_without_a_terminal_too() {
    // Under nohup, children inherit that the signal is ignored.
    if ignores_hangup(std::process::id()) {
        return;
    }
    let (home, silent) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let child = home.spawn(&["run", &format!("http://{}/mcp", silent.local_addr().unwrap())]);
    let _under_way = silent.accept().unwrap();
    home.signal("HUP", child).exits(3, "interrupted");
    assert_eq!(home.lines("results/interop.jsonl").pop().unwrap()["outcome"], "incomplete");
}

#[test]
fn under_nohup_the_run_goes_on() {
    let (home, silent) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/mcp", silent.local_addr().unwrap());
    let mut command = home.command("sh");
    command.args(["-c", r#"trap '' HUP; exec "$@""#, "sh", BINARY, "run", &url]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let under_way = silent.accept().unwrap();
    assert!(ignores_hangup(child.id()));
    send(&home, "HUP", &child);
    drop((under_way, silent));
    Ran::from(child.wait_with_output().unwrap()).exits(1, "0 of 4");
}

#[test]
fn a_signal_ends_output_that_nobody_reads() {
    let home = Home::new();
    let mut child = home.spawn(&["demo", "--more-tools", "300", "--har", "/dev/stdout"]);
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    send(&home, "TERM", &child);
    eventually(|| child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(home.lines("results/interop.jsonl").pop().unwrap()["kind"], "summary");
}

#[test]
fn a_second_signal_does_not_wait_for_the_run_to_wind_up() {
    let (home, silent) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    // Opening a pipe that has no reader holds the run up for good, after the first signal as well.
    home.command("mkfifo").arg("pipe").status().unwrap();
    let url = format!("http://{}/mcp", silent.local_addr().unwrap());
    let mut child = home.spawn(&["run", &url, "--result-file", "pipe"]);
    eventually(|| signal_mask(child.id(), "SigCgt:") & SIGTERM_BIT != 0);
    eventually(|| {
        send(&home, "TERM", &child);
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(3));
}
