//! Runs against a server that is a local process.

use serde_json::json;

use crate::{BINARY, Home};
#[cfg(target_os = "linux")]
use crate::{eventually, is_gone};

const SERVE: [&str; 5] = ["--", BINARY, "demo", "--serve", "--stdio"];

/// The faults of a process that show a quirk, each with words that only that quirk's fix has.
const QUIRK_FIXES: [(&str, &str); 3] = [
    ("stdio-logs-on-stdout", "stdout is for JSON-RPC messages alone"),
    ("stdio-dies-on-discover", "with a JSON-RPC error, and keep running"),
    ("stdio-ignores-discover", "clients wait seconds for it at every start"),
];

#[test]
fn the_clients_that_start_servers_walk_both_eras() {
    let report = Home::new().run(&["demo", "--stdio", "--strict", "--format", "json"]).exits(0, "").json();
    let coverage = &report["coverage"];
    assert_eq!(
        coverage["clients"],
        json!(["claude-code", "codex", "cursor", "gemini", "inspector", "mcpjam", "vscode"])
    );
    assert_eq!(
        (&coverage["protocol_versions"], &coverage["transports"]),
        (&json!(["2025-11-25", "2026-07-28"]), &json!(["stdio"]))
    );
}

#[test]
fn every_fault_of_a_process_fires_its_check() {
    let home = Home::new();
    let listing = home.run(&["demo", "--list-faults"]).stdout;
    let faults: Vec<Vec<&str>> = listing
        .lines()
        .filter(|line| line.starts_with("stdio-"))
        .map(|line| line.split_whitespace().collect())
        .collect();
    for (name, _) in QUIRK_FIXES {
        assert!(faults.iter().any(|fault| fault[0] == name), "{name} is not listed");
    }
    for fault in faults {
        let [name, check, verdict, party, ..] = fault[..] else { panic!("too few columns: {fault:?}") };
        let ran = home.run(&["demo", "--fault", name, "--profile", "claude-code,gemini"]);
        let code = i32::from(verdict == "fail:");
        ran.exits(code, &format!("fault: {party} · {check}"));
        assert_eq!(ran.stdout.matches("fault: ").count(), 1, "{}", ran.stdout);
        if let Some((_, fix)) = QUIRK_FIXES.iter().find(|(fault, _)| *fault == name) {
            ran.exits(code, fix);
        }
    }
}

#[test]
fn contracts_and_baselines_work_as_over_http() {
    let home = Home::new();
    let contract = "profiles = ['codex']\n[scope.read]\ntools = ['list_pages']\n\
                    [[call]]\ntool = 'list_pages'\nexpect = [{ path = '$.success', equals = true }]";
    home.write("smoke.toml", contract);
    let run = |flags: &[&str]| home.run(&[&["run", "-v"], flags, &SERVE].concat());
    run(&["--write-baseline", "b.json", "--enable-writes"]).exits(0, "✓ writes.dry-run").exits(0, "✓ scopes.tools");
    run(&["--baseline-report", "b.json", "--enable-writes"]).exits(0, "the baseline gate holds");
    home.write("smoke.toml", &contract.replace("true", "false"));
    run(&["--baseline-report", "b.json"]).exits(1, "new      codex calls.contract");
}

#[test]
fn what_cannot_work_is_a_usage_error() {
    let home = Home::new();
    home.run(&["run", "--", "no-such-server"]).exits(2, "`no-such-server` is not found");
    home.run(&[&["run", "--profile", "claude"][..], &SERVE].concat()).exits(2, "`claude` cannot start a local server");
}

#[cfg(unix)]
#[test]
fn an_early_exit_shows_its_stderr_and_no_secret() {
    let script = "echo \"cannot sign in with $API_KEY$READ_BEARER\" >&2; exit 7";
    let env = [("API_KEY", "s3cret-key"), ("READ_BEARER", "not-for-it")];
    Home::new()
        .run_with(&env, &["run", "--", "sh", "-c", script])
        .exits(1, "(exit status: 7); stderr: cannot sign in with REDACTED\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_that_holds_a_lock_is_never_started_twice_at_once() {
    let home = Home::new();
    home.write("refusals", "");
    let script = "flock -n -E 75 lock \"$0\" demo --serve --stdio; [ $? != 75 ] || echo refused >> refusals";
    home.run(&["run", "--strict", "--", "sh", "-c", script, BINARY]).exits(0, "7 of 7 clients work");
    assert_eq!(home.read("refusals"), "");
}

#[cfg(unix)]
#[test]
fn a_server_that_fails_only_its_first_start_is_flaky() {
    let script = "[ -e started ] || { touch started; exit 1; }; exec \"$0\" demo --serve --stdio";
    Home::new().run(&["run", "--profile", "gemini", "--", "sh", "-c", script, BINARY]).exits(0, "http.flaky");
}

#[cfg(unix)]
#[test]
fn the_limits_hold_on_stdout() {
    let run = |script: &str, seconds: &str| {
        Home::new().run(&["run", "--profile", "gemini", "--timeout", seconds, "--", "sh", "-c", script])
    };
    run("cat /dev/zero", "30").exits(1, "limit of 16 MiB");
    run("read x; printf '%0200d\\n' 0 | tr 0 '['; cat >/dev/null", "30").exits(1, "limit of 128 levels");
    run("yes", "1").exits(1, "timed out after 1.0 s; stdout had a line that is no JSON-RPC message: y");
}

#[cfg(target_os = "linux")]
#[test]
fn no_child_outlives_the_run_however_it_ends() {
    let stubborn = "trap '' TERM HUP; setsid sleep 600 & a=$!; env -i sleep 600 & echo $$ $a $! >pids; wait";
    for signal in [None, Some("INT"), Some("KILL")] {
        let home = Home::new();
        let timeout = if signal.is_some() { "60" } else { "1" };
        let child = home.spawn(&["run", "--profile", "gemini", "--timeout", timeout, "--", "sh", "-c", stubborn]);
        eventually(|| home.has_a_line("pids"));
        match signal {
            Some(signal) => home.signal(signal, child),
            None => child.wait_with_output().unwrap().into(),
        };
        eventually(|| home.read("pids").split_whitespace().all(is_gone));
    }
}

#[test]
fn the_spec_profile_probes_a_process_in_both_eras() {
    let home = Home::new();
    let report =
        home.run(&["demo", "--stdio", "--profile", "spec", "--strict", "--format", "json"]).exits(0, "").json();
    for rule in ["ping", "unknown-version", "notification"] {
        let found = report["checks"].as_array().unwrap().iter().find(|check| check["subject"] == rule);
        assert_eq!(found.unwrap()["outcome"], "pass", "{rule}");
    }
    home.run(&["demo", "--stdio", "--fault", "ping-refused"]).exits(0, "ping draws the error -32601");
}
