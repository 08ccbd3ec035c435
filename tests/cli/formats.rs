//! What each version of each JSON document had, it still has.

use serde_json::Value;

use crate::results::SAMPLE_RUN;
use crate::{Home, Server};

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
fn the_report_and_the_result_lines_keep_every_field_of_format_1() {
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
fn the_fleet_report_and_the_matrix_keep_every_field_of_format_1() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "waf-blocks-claude"]));
    home.write("list.json", &serde_json::json!({"mcpServers": {"site": {"url": server.url}}}).to_string());
    let fleet = home.run(&["run", "--targets", "list.json", "--profile", "claude", "--format", "json"]).json();
    still_has(&fleet, &serde_json::from_str(include_str!("../formats/fleet-1.json")).unwrap(), "fleet");
    home.write("old.jsonl", include_str!("../formats/results-1.jsonl"));
    let matrix = home.run(&["report", "old.jsonl", "--format", "json"]).json();
    still_has(&matrix, &serde_json::from_str(include_str!("../formats/matrix-1.json")).unwrap(), "matrix");
}

#[test]
fn the_line_of_a_change_keeps_every_field_and_is_read() {
    let home = Home::new();
    let sample = include_str!("../formats/results-1-change.jsonl");
    let (before, after) = (Server::start(&["--more-tools", "1"]), Server::start(&[]));
    home.run(&["run", &before.url, "--write-baseline", "b.json", "--no-result-file"]);
    home.run(&["run", &after.url, "--baseline-report", "b.json"]);
    still_has(&home.lines("results/interop.jsonl")[0], &serde_json::from_str(sample).unwrap(), "line");
    home.write("old.jsonl", &format!("{}{sample}", include_str!("../formats/results-1.jsonl")));
    assert_eq!(home.run(&["report", "old.jsonl", "--format", "json"]).json()["skipped_lines"], 0);
}

#[test]
fn stored_digests_still_mean_their_server() {
    let home = Home::new();
    home.write("r.jsonl", include_str!("../formats/results-1-target.jsonl"));
    let url = "http://127.0.0.1:9/3f6c1a9e-52d4-4b7a-9c08-7e1d2b6f4a35/mcp?key=hunter2";
    home.write("list", &serde_json::json!({"mcpServers": {"site": {"url": url}}}).to_string());
    home.run(&["run", "--targets", "list", "--profile", "gemini", "--deploy-id", "v1", "--result-file", "r.jsonl"]);
    let lines = home.lines("r.jsonl");
    let (stored, current) = (&lines[1], lines.last().unwrap());
    assert_eq!((&current["target"], &current["deploy_id"]), (&stored["target"], &stored["deploy_id"]));
    let matrix = home.run(&["report", "r.jsonl", "--format", "json"]).json();
    assert_eq!((matrix["servers"].as_array().unwrap().len(), matrix["skipped_lines"].as_u64()), (1, Some(0)));
}

#[cfg(unix)]
#[test]
fn the_documents_of_clients_keep_every_field_of_format_1() {
    let home = Home::new();
    home.program("claude", "");
    home.write(".claude.json", r#"{"theme": "dark", "mcpServers": {"other": {}}}"#);
    let flags = ["--client", "claude-code", "--format", "json"];
    let changes =
        home.clients(&[&["install", "https://mcp.example.test/mcp", "--name", "site", "--yes"], &flags[..]].concat());
    still_has(&changes.json(), &serde_json::from_str(include_str!("../formats/changes-1.json")).unwrap(), "changes");
    let found = home.clients(&[&["detect"], &flags[..]].concat());
    still_has(&found.json(), &serde_json::from_str(include_str!("../formats/clients-1.json")).unwrap(), "clients");
}
