//! `clients verify`, with stand-ins for the real clients.

use serde_json::json;

use crate::{Home, Server};

/// A stand-in for Codex's app server, which reports `status` whatever the server does.
fn scripted_codex(home: &Home, status: serde_json::Value) {
    let (status, home_folder) = (json!({"data": [status]}), home.0.path().display());
    home.program(
        "codex",
        &format!(
            r#"[ "$1" = --version ] && echo codex-cli 9.8.7 && exit
echo "$HOME ${{READ_BEARER:-}}" >'{home_folder}/seen'
echo "$XDG_DATA_DIRS" >'{home_folder}/applications'
echo "${{SMOKE_SERVER_HEADER_0:-}}" >'{home_folder}/header'
/bin/cat "$HOME/.codex/config.toml" >'{home_folder}/config'
/bin/sleep 600 &
echo $! >'{home_folder}/pid'
while read -r line; do
  id=${{line#*:}}
  case $line in
    *mcpServerStatus*) echo "{{\"id\":${{id%%,*}},\"result\":"'{status}}}' ;;
    *tool/call*) echo "{{\"id\":${{id%%,*}},"'"result":{{"structuredContent":{{"success":true}}}}}}' ;;
    *'"id"'*) echo "{{\"id\":${{id%%,*}},\"result\":{{}}}}" ;;
  esac
done"#
        ),
    );
}

fn connected() -> serde_json::Value {
    json!({"runtimeStatus": "connected", "tools": {"list_pages": {"name": "list_pages"}}})
}

#[test]
fn a_missing_executable_is_a_usage_error() {
    let home = Home::new();
    home.clients(&["verify", "http://127.0.0.1:1/mcp", "--client", "gemini"])
        .exits(2, "`gemini` is not found; install the client");
    home.program("agent", "");
    home.clients(&["conformance", "agent"]).exits(2, "say so with --client");
    home.clients(&["conformance", "agent", "--client", "codex"]).exits(2, "cannot get the version");
}

#[test]
fn a_real_client_is_recorded_as_real_and_leaves_nothing_running() {
    let (home, server) = (Home::new(), Server::start(&[]));
    scripted_codex(&home, connected());
    home.clients(&["verify", &server.url, "--client", "codex"]).exits(0, "codex 9.8.7, real");
    let client = &home.lines("results/interop.jsonl")[0]["clients"][0];
    assert_eq!(
        (&client["source"], &client["call_count"], &client["stages"]["token"]),
        (&json!("real"), &json!(1), &json!("skip"))
    );
    assert!(!std::path::Path::new(home.read("seen").trim()).exists());
    assert!(home.read("applications").starts_with(home.read("seen").trim()), "the user's browser must not be found");
    #[cfg(target_os = "linux")]
    crate::eventually(|| crate::is_gone(home.read("pid").trim()));
}

#[test]
fn the_control_decides_whose_fault_a_real_clients_failure_is() {
    let home = Home::new();
    scripted_codex(
        &home,
        json!({"runtimeStatus": "failed", "toolsError": "it broke on 0123456789abcdef0123456789abcdef"}),
    );
    for (flags, verdict) in [(&[][..], "fault: unknown"), (&["--fault", "gateway-502"], "fault: proxy · edge.gateway")]
    {
        home.clients(&["verify", &Server::start(flags).url, "--client", "codex"])
            .exits(1, verdict)
            .exits(1, "the client says: it broke on REDACTED");
    }
}

#[test]
fn a_client_is_blamed_only_when_it_stops_without_a_complaint() {
    let (home, server) = (Home::new(), Server::start(&[]));
    scripted_codex(&home, json!({"runtimeStatus": "connected", "tools": {}}));
    home.clients(&["verify", &server.url, "--client", "codex"]).exits(1, "fault: client · client.went-on");
}

#[test]
fn a_complaint_that_names_a_wrong_field_blames_the_server() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "is-error-null"]));
    scripted_codex(&home, json!({"runtimeStatus": "failed", "toolsError": "isError: expected boolean"}));
    home.clients(&["verify", &server.url, "--client", "codex"]).exits(1, "null for isError").exits(1, "fault: server");
}

#[test]
fn a_header_reaches_the_client_by_a_variable_and_no_output() {
    let (home, server) = (Home::new(), Server::start(&[]));
    scripted_codex(&home, connected());
    let ran = home.clients(&["verify", &server.url, "--client", "codex", "--header", "X-Key: s3cret-of-ours", "-vv"]);
    assert!(!ran.exits(0, "codex 9.8.7, real").stdout.contains("s3cret-of-ours"));
    assert!(home.read("config").contains("\"SMOKE_SERVER_HEADER_0\"") && !home.read("config").contains("s3cret"));
    assert_eq!(home.read("header").trim(), "s3cret-of-ours");
}

#[test]
fn a_command_is_given_to_the_client_and_to_its_control() {
    let home = Home::new();
    scripted_codex(&home, connected());
    let program = env!("CARGO_BIN_EXE_mcp-smoke");
    home.clients(&["verify", "--client", "codex", "--", program, "demo", "--serve", "--stdio"]).exits(0, "9.8.7, real");
    assert_eq!(home.lines("results/interop.jsonl")[0]["clients"][0]["call_count"], 1);
    assert!(home.read("config").contains("server.sh"));
}

#[test]
fn a_clients_failures_stay_failures_and_its_baseline_pins_what_was_run() {
    let home = Home::new();
    scripted_codex(&home, connected());
    let suite = |version: &str, status: &str| {
        let checks =
            json!([{"id": "good", "status": status}, {"id": "bad", "status": "FAILURE", "errorMessage": "it did not"}]);
        let script = format!(
            "case $1 in --version) echo {version} ;; list) echo '  - one [2025-06-18,2025-11-25]' ;;\n\
             *) for last; do :; done; /bin/mkdir -p \"$last/run\"; echo '{checks}' \
                 >\"$last/run/checks.json\"; exit 1 ;; esac"
        );
        home.program("suite", &script);
    };
    let run = |mode: &str, more: &[&str]| {
        home.clients(&[&["conformance", "codex", "--conformance-cli", "suite", "--mode", mode], more].concat())
    };
    let gate = |mode: &str| run(mode, &["--baseline-report", "baseline.json"]);
    suite("1.0", "SUCCESS");
    run("2025-06-18", &["--report", "report.json"])
        .exits(1, "\"2025-06-18 http one: bad\": it did not")
        .exits(1, "fault: client · client.conformance")
        .exits(1, "\"2025-06-18 stdio catalogue-empty\": it lists 1 tool of 0")
        .exits(1, "fault: client · client.fixture");
    home.run(&["baseline", "extract", "report.json", "--output", "baseline.json"]).exits(0, "known failures");
    gate("2025-06-18").exits(0, "the baseline gate holds").exits(0, "it did not");
    gate("2025-11-25").exits(1, "modes: 2025-06-18");
    suite("1.1", "FAILURE");
    gate("2025-06-18")
        .exits(1, "conformance 1.0")
        .exits(1, "new      codex client.conformance \"2025-06-18 http one: good\"");
}
