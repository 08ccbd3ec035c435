use serde_json::{Value, json};

use crate::Home;

const SAMPLE_RUN: [&str; 7] =
    ["demo", "--fault", "waf-blocks-claude", "--profile", "claude,gemini", "--format", "json"];

/// Whether everything in `sample` is still in `current`, with the same type.
fn still_has(current: &Value, sample: &Value, path: &str) {
    match sample {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            still_has(
                current.get(name).unwrap_or_else(|| panic!("{path}.{name} is gone")),
                value,
                &format!("{path}.{name}"),
            )
        }),
        Value::Array(items) => {
            let identity = |item: &Value| (item.get("client").cloned(), item.get("id").cloned());
            items.iter().for_each(|item| {
                still_has(
                    current.as_array().unwrap().iter().find(|other| identity(other) == identity(item)).unwrap(),
                    item,
                    path,
                )
            });
        }
        _ => assert_eq!(std::mem::discriminant(current), std::mem::discriminant(sample), "{path}"),
    }
}

#[test]
fn format_1_keeps_every_field() {
    let home = Home::new();
    let report = home.run(&SAMPLE_RUN).json();
    still_has(&report, &serde_json::from_str(include_str!("../formats/report-1.json")).unwrap(), "report");
    let (lines, samples) = (home.lines("results/interop.jsonl"), include_str!("../formats/results-1.jsonl"));
    assert_eq!(lines.len(), samples.lines().count());
    lines
        .iter()
        .zip(samples.lines())
        .for_each(|(line, sample)| still_has(line, &serde_json::from_str(sample).unwrap(), "line"));
}

#[test]
fn every_run_appends_its_failures_and_then_a_summary() {
    let home = Home::new();
    let env = [("INTEROP_RESULT_FILE", "deep/er/out.jsonl"), ("CLIENT_RUNTIME_VERSION", "nightly")];
    for arguments in [
        &SAMPLE_RUN[..],
        &["demo", "--skip", "calls"],
        &["demo", "--fault", "login-needs-a-person"],
        &["demo", "--no-result-file"],
    ] {
        home.run_with(&env, arguments);
    }
    let told: Vec<Value> = home
        .lines("deep/er/out.jsonl")
        .iter()
        .map(|line| {
            ["kind", "client", "dimension", "outcome", "failure_attribution", "client_runtime_version"]
                .iter()
                .map(|field| line[field].clone())
                .collect()
        })
        .collect();
    assert_eq!(
        told,
        [
            json!(["failure", "claude", "edge.blocked", "fail", "proxy", "nightly"]),
            json!(["summary", "all", "release_gate", "fail", "proxy", "nightly"]),
            json!(["summary", "all", "partial", "pass", "server_verified", "nightly"]),
            json!(["summary", "all", "release_gate", "incomplete", "unknown", "nightly"]),
        ]
    );
}

#[test]
fn a_torn_last_line_is_closed_first() {
    let home = Home::new();
    home.write("out.jsonl", "{\"torn\":");
    home.run(&["demo", "--result-file", "out.jsonl"]).exits(0, "appended to out.jsonl");
    assert!(home.read("out.jsonl").starts_with("{\"torn\":\n{\"format\":1,"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_the_report_is_still_shown() {
    Home::new().run(&["demo", "--result-file", "/dev/full"]).exits(2, "No space left").exits(2, "4 of 4 clients work");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_run_as_incomplete() {
    let (silent, home) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Home::new());
    let url = format!("http://{}/mcp", silent.local_addr().unwrap());
    let child = home
        .command(crate::BINARY)
        .args(["run", &url])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let _under_way = silent.accept().unwrap();
    home.command("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
    crate::Ran::from(child.wait_with_output().unwrap()).exits(3, "interrupted");
    assert_eq!(home.lines("results/interop.jsonl")[0]["outcome"], "incomplete");
}
