//! The result file, also when a run is cut short.

use serde_json::{Value, json};

use crate::{Home, Server};

pub const SAMPLE_RUN: [&str; 7] =
    ["demo", "--fault", "waf-blocks-claude", "--profile", "claude,gemini", "--format", "json"];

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
    for signal in ["TERM", "INT"] {
        let (silent, home) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Home::new());
        let child = home.spawn(&["run", &format!("http://{}/mcp", silent.local_addr().unwrap())]);
        let _under_way = silent.accept().unwrap();
        home.signal(signal, child).exits(3, "interrupted");
        assert_eq!(home.lines("results/interop.jsonl")[0]["outcome"], "incomplete");
    }
}

#[test]
fn after_a_kill_the_failures_so_far_are_there() {
    let home = Home::new();
    let mut child =
        home.spawn(&["demo", "--fault", "waf-blocks-claude", "--latency", "300", "--result-file", "out.jsonl"]);
    crate::eventually(|| home.has_a_line("out.jsonl"));
    child.kill().unwrap();
    child.wait().unwrap();
    home.run(&["demo", "--result-file", "out.jsonl"]).exits(0, "appended");
    let lines = home.lines("out.jsonl");
    assert_eq!((&lines[0]["dimension"], &lines.last().unwrap()["outcome"]), (&json!("edge.blocked"), &json!("pass")));
}

#[test]
fn thirty_two_runs_append_only_whole_lines() {
    let home = Home::new();
    let runs: Vec<_> =
        (0..32).map(|_| home.spawn(&["demo", "--fault", "closed-port", "--result-file", "out.jsonl"])).collect();
    runs.into_iter().for_each(|run| assert_eq!(run.wait_with_output().unwrap().status.code(), Some(1)));
    let lines = home.lines("out.jsonl");
    assert_eq!((lines.len(), lines.iter().filter(|line| line["kind"] == "summary").count()), (32 * 5, 32));
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_the_results() {
    let (home, (reader, writer)) = (Home::new(), std::io::pipe().unwrap());
    drop(reader);
    let status =
        home.command(crate::BINARY).args(["demo", "-vv"]).stdout(writer.try_clone().unwrap()).stderr(writer).status();
    assert_eq!((status.unwrap().code(), home.lines("results/interop.jsonl").len()), (Some(0), 1));
}

#[test]
fn a_view_never_overwrites_the_result_file() {
    let home = Home::new();
    home.write("r.jsonl", "{}\n");
    home.run(&["demo", "--result-file", "r.jsonl", "--report", "./r.jsonl"]).exits(2, "is the result file");
    assert_eq!(home.read("r.jsonl"), "{}\n");
}

// On Windows, a lock forbids writing.
#[cfg(unix)]
#[test]
fn a_lock_that_is_never_given_back_holds_up_no_run() {
    let home = Home::new();
    let file = std::fs::File::create(home.0.path().join("r.jsonl")).unwrap();
    file.lock_shared().unwrap();
    home.run(&["demo", "--result-file", "r.jsonl"]).exits(0, "4 of 4");
    assert_eq!(home.lines("r.jsonl")[0]["complete"], true);
}

#[test]
fn the_servers_own_failure_is_written_before_the_run_is_over() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "document-outdated", "--latency", "200"]));
    home.write("smoke.toml", "[[document]]\nurl = '/auth.md'\ncontains = ['token_endpoint']");
    let mut run =
        home.spawn(&["run", &server.url, "--result-file", "r.jsonl", "--profile", "claude", "--burst", "10000"]);
    crate::eventually(|| home.has_a_line("r.jsonl"));
    run.kill().unwrap();
    run.wait().unwrap();
    let lines = home.lines("r.jsonl");
    assert_eq!((lines.len(), lines[0]["dimension"].as_str()), (1, Some("documents.contract")));
}

#[test]
fn an_older_gates_own_fields_do_no_harm() {
    let home = Home::new();
    home.write(
        "r.jsonl",
        concat!(
            r#"{"timestamp":"2026-01-02T03:04:05Z","base_url":"https://a.test/mcp","client":"claude","#,
            r#""dimension":"oauth","outcome":"pass","run_id":7,"server":"eu-1"}"#
        ),
    );
    assert_eq!(home.run(&["report", "r.jsonl"]).exits(0, "claude").stderr, "");
}

#[test]
fn a_file_in_utf16_is_continued_in_it() {
    let home = Home::new();
    let stored = format!("\u{feff}{}{{\"torn", include_str!("../formats/results-1.jsonl"));
    for (bytes_of, cut) in [(u16::to_le_bytes as fn(u16) -> [u8; 2], 0), (u16::to_be_bytes, 1)] {
        let bytes: Vec<u8> = stored.encode_utf16().flat_map(bytes_of).collect();
        std::fs::write(home.0.path().join("r.jsonl"), &bytes[..bytes.len() - cut]).unwrap();
        home.run(&["demo", "--fault", "closed-port", "--result-file", "r.jsonl"]).exits(1, "appended");
        let matrix = home.run(&["report", "r.jsonl", "--format", "json"]).json();
        assert_eq!((matrix["servers"].as_array().unwrap().len(), &matrix["skipped_lines"]), (2, &json!(1)));
    }
}

#[test]
fn the_deploy_id_is_in_the_summary() {
    let (home, run) = (Home::new(), ["demo", "--profile", "gemini"]);
    home.run(&run);
    home.run_with(&[("DEPLOY_ID", "v1")], &run);
    home.run_with(&[("DEPLOY_ID", "v1")], &[&run[..], &["--deploy-id", "v2"]].concat());
    let ids: Vec<_> = home.lines("results/interop.jsonl").iter().map(|line| line.get("deploy_id").cloned()).collect();
    assert_eq!(ids, [None, Some(json!("v1")), Some(json!("v2"))]);
}
