//! What the matrix makes of result lines.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::base::secrets::public_parts;
use crate::report::results::Target;
use crate::testing::seeded;

fn matrix_of(bytes: &[u8]) -> (Result<Matrix, UsageError>, Vec<String>) {
    let (file, mut notes) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, bytes).unwrap();
    (
        read(&[file.path().to_owned()], &mut |note| {
            notes.push(note.split_once(", ").map_or(note, |(_, rest)| rest).to_owned())
        }),
        notes,
    )
}

fn matrix(lines: &[Value]) -> Matrix {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    matrix_of(text.as_bytes()).0.unwrap()
}

fn rows(lines: &[Value]) -> Value {
    json!(matrix(lines))["servers"][0]["clients"].clone()
}

fn shown(view: fn(&Matrix, &mut dyn std::io::Write) -> std::io::Result<()>, matrix: &Matrix) -> String {
    let mut out = Vec::new();
    view(matrix, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

pub(super) fn old(day: u8, client: &str, dimension: &str, outcome: &str) -> Value {
    json!({
        "scenario": "gate",
        "client": client,
        "dimension": dimension,
        "outcome": outcome,
        "client_runtime_version": "1",
        "failure_attribution": "proxy",
        "base_url": "https://a.test/mcp",
        "timestamp": format!("2026-11-{day:02}T10:00:00Z"),
    })
}

fn run(day: u8, outcome: &str, version: &str) -> Value {
    let tools = if outcome == "pass" { "pass" } else { "skip" };
    let stages = json!({"connect": "pass", "discovery": "pass", "initialize": outcome, "tools": tools});
    let mut line = old(day, "all", "release_gate", outcome);
    line["kind"] = json!("summary");
    line["run_id"] = json!(day.to_string());
    line["server"] = json!({"name": "site", "version": version});
    line["failure_attribution"] = json!("unknown");
    line["clients"] = json!([{"client": "claude", "outcome": outcome, "tool_count": 7, "stages": stages}]);
    line
}

fn days(row: &Value) -> [&str; 2] {
    ["last_pass", "first_failure"]
        .map(|event| row["history"][event]["timestamp"].as_str().map_or("", |time| &time[8..10]))
}

#[test]
fn history_tells_a_deploy_from_a_change_elsewhere() {
    for (version, changed, words) in [("2", true, "from 1 to 2, so suspect the deploy"), ("1", false, "stayed at 1")] {
        let lines = [
            run(1, "fail", "0"),
            run(2, "pass", "1"),
            run(3, "pass", "1"),
            run(4, "fail", version),
            run(5, "fail", "9"),
        ];
        let row = &rows(&lines)[0];
        assert_eq!(
            (days(row), &row["history"]["server_version_changed"], &row["outcome"]),
            (["03", "04"], &json!(changed), &json!("fail"))
        );
        assert_eq!((&row["stages"]["handshake"]["outcome"], &row["stages"]["tools"]), (&json!("fail"), &Value::Null));
        assert!(shown(|matrix, out| view::text(matrix, Default::default(), out), &matrix(&lines)).contains(words));
    }
}

#[test]
fn a_partial_or_incomplete_run_clears_no_failure_that_it_did_not_test() {
    let mut partial = run(2, "pass", "1");
    partial["dimension"] = json!("partial");
    partial["clients"][0]["stages"] = json!({"discovery": "pass"});
    assert_eq!(rows(&[partial.clone()])[0]["outcome"], "partial");
    assert_eq!(rows(&[run(1, "fail", "1"), partial, run(3, "incomplete", "1")])[0]["outcome"], "fail");
    assert_eq!(rows(&[run(1, "pass", "1"), run(3, "incomplete", "1")])[0]["outcome"], "incomplete");
}

#[test]
fn real_and_imitated_evidence_are_kept_apart() {
    let mut real = run(2, "fail", "1");
    real["clients"][0]["source"] = json!("real");
    let rows = rows(&[run(1, "pass", "1"), real]);
    assert_eq!(
        [0, 1].map(|row| format!("{} {}", rows[row]["source"], rows[row]["outcome"])),
        [r#""imitated" "pass""#, r#""real" "fail""#]
    );
}

#[test]
fn an_older_gates_lines_fill_the_columns_that_they_name() {
    let mut lines = vec![
        old(1, "Claude", "oauth_dcr", "pass"),
        old(2, "claude", "oauth_dcr", "FAIL"),
        old(2, "claude", "tools_list", "pass"),
    ];
    let row = &rows(&lines)[0];
    assert_eq!(
        (days(row), &row["outcome"], &row["stages"]["oauth"]["outcome"], &row["stages"]["tools"]["outcome"]),
        (["01", "02"], &json!("fail"), &json!("fail"), &json!("pass"))
    );
    assert_eq!((&row["stages"]["calls"], &row["history"]["server_version_changed"]), (&Value::Null, &Value::Null));
    lines.push(old(3, "all", "release_gate", "pass"));
    assert_eq!((days(&rows(&lines)[0]), &rows(&lines)[0]["outcome"]), (["03", ""], &json!("pass")));
}

#[test]
fn a_client_with_no_evidence_for_a_server_is_not_tested() {
    let mut elsewhere = old(1, "chatgpt", "release_gate", "pass");
    elsewhere["base_url"] = json!("https://user:hunter2@b.test/mcp?key=hunter3");
    let text = format!("{}\n{elsewhere}", run(1, "pass", "1"));
    let matrix = json!(matrix_of(text.as_bytes()).0.unwrap());
    assert_eq!(matrix["servers"][0]["clients"][0]["outcome"], "not_tested");
    assert_eq!(matrix["servers"][1]["base_url"], "https://b.test/mcp?key=REDACTED");
}

#[test]
fn bad_lines_are_skipped_by_number_and_encodings_do_no_harm() {
    let good = run(1, "pass", "1");
    let text = format!(
        "\u{feff}{good}\r\n\r\n{{\"kind\":\"sum\n{{\"level\":3}}\nhello\n{{\"format\":2}}\n{}\n\u{feff}{}",
        "x".repeat(5 << 20),
        run(2, "fail", "1")
    );
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide] {
        let (matrix, notes) = matrix_of(bytes);
        assert_eq!(days(&json!(matrix.unwrap())["servers"][0]["clients"][0]), ["01", "02"]);
        let reasons = [
            "3: skipped, since it is torn",
            "4: skipped, since it is no result line",
            "5: skipped, since it is not a JSON",
            "6: skipped, since its format",
            "7: skipped, since it is longer",
        ];
        assert!(notes.len() == 5 && notes.iter().zip(reasons).all(|(note, reason)| note.contains(reason)), "{notes:?}");
    }
    assert!(matrix_of(b"\n").0.is_err_and(|error| error.0.contains("no result line")));
}

#[test]
fn format_1_opens_whole() {
    let (matrix, notes) = matrix_of(include_bytes!("../../../tests/formats/results-1.jsonl"));
    let rows = &json!(matrix.unwrap())["servers"][0]["clients"];
    let failure = &rows[0]["history"]["first_failure"];
    assert_eq!(
        (&failure["dimension"], &failure["server_version"], notes.len()),
        (&json!("edge.blocked"), &json!("0.1.0"), 0)
    );
    assert_eq!((&rows[1]["title"], &rows[1]["stages"]["tools"]["detail"]), (&json!("Gemini CLI"), &json!("5")));
}

#[test]
fn a_lines_text_stays_text() {
    let hostile = "<script>\u{1b}[2J|x";
    let matrix =
        matrix_of(format!("{}\n{}", run(1, "pass", hostile), old(2, hostile, hostile, "fail")).as_bytes()).0.unwrap();
    assert!(!shown(|matrix, out| view::text(matrix, Default::default(), out), &matrix).contains("\u{1b}[2"));
    for page in [shown(view::markdown, &matrix), shown(view::html, &matrix)] {
        assert!(page.contains("script") && !page.contains("<script") && !page.contains('\u{1b}'));
    }
}

#[test]
fn wide_characters_in_a_clients_name_keep_the_columns_in_line() {
    let text = shown(
        |matrix, out| view::text(matrix, Default::default(), out),
        &matrix(&[old(1, "天気予報", "dns", "pass"), old(1, "claude", "dns", "pass")]),
    );
    for start in ["client    ", "claude    ", "天気予報  "] {
        let rest = text.lines().find_map(|line| line.strip_prefix(start));
        assert!(rest.is_some_and(|rest| !rest.starts_with(' ')), "{text}");
    }
}

#[test]
fn the_suspect_follows_the_deploy_but_never_against_the_attribution() {
    for (deploy, digest, party, suspect, words) in [
        (
            "b",
            "x",
            "server",
            "deploy",
            "the deploy id went from a to b, the tools stayed the same, so suspect the deploy",
        ),
        ("a", "y", "tool", "deploy", "the tools changed, so suspect the deploy"),
        ("a", "x", "unknown", "vendor", "so suspect the vendor"),
        ("b", "y", "client", "vendor", "the failure is the client's"),
        ("a", "x", "server", "attributed", "look at the server's settings"),
        ("b", "y", "tls", "attributed", "look at the certificate"),
    ] {
        let (mut pass, mut summary) = (run(1, "pass", "1"), run(2, "fail", "1"));
        pass["deploy_id"] = json!("a");
        pass["clients"][0]["catalogue_digest"] = json!("x");
        summary["deploy_id"] = json!(deploy);
        summary["clients"][0]["catalogue_digest"] = json!(digest);
        let mut failure = old(2, "claude", "initialize.answered", "fail");
        failure["kind"] = json!("failure");
        failure["run_id"] = json!("2");
        failure["stage"] = json!("initialize");
        failure["failure_attribution"] = json!(party);
        for lines in [[pass.clone(), failure.clone(), summary.clone()], [summary, failure, pass]] {
            assert_eq!(rows(&lines)[0]["history"]["suspect"], suspect, "{party}");
            assert!(
                shown(|matrix, out| view::text(matrix, Default::default(), out), &matrix(&lines)).contains(words),
                "{words}"
            );
        }
    }
}

#[test]
fn an_untested_stage_is_not_shown_as_passed() {
    let mut line = run(1, "pass", "1");
    line["clients"][0]["stages"] = json!({"register": "pass", "authorize": "skip", "tools": "pass", "calls": "pass"});
    line["clients"][0]["untested"] = json!(["authorize", "token", "calls"]);
    let stages = &rows(&[line])[0]["stages"];
    assert_eq!([&stages["oauth"], &stages["calls"]], [&Value::Null; 2]);
    assert_eq!(stages["tools"]["outcome"], "pass");
}

/// A run's line, with its `target`.
fn at(day: u8, outcome: &str, path: &str, name: Option<&str>) -> Value {
    let public = public_parts(&format!("https://a.test{path}").parse().unwrap());
    let mut line = stored(day, outcome, &public.text);
    line["target"] = json!(Target { name: name.map(str::to_owned), ..Target::new(&public.private) });
    line
}

fn stored(day: u8, outcome: &str, base_url: &str) -> Value {
    let mut line = run(day, outcome, "1");
    line["base_url"] = json!(base_url);
    if outcome == "fail" {
        line["server"] = json!({});
    }
    line
}

fn twin(mut line: Value) -> Value {
    line["target"]["has_twin"] = json!(true);
    line
}

/// For each server, the days of its last pass and its first failure.
fn histories(lines: &[Value]) -> Vec<String> {
    let matrix = json!(matrix(lines));
    let servers = matrix["servers"].as_array().unwrap();
    let mut histories: Vec<String> = servers.iter().map(|server| days(&server["clients"][0]).join("-")).collect();
    histories.sort();
    histories
}

#[test]
fn servers_that_are_shown_alike_stay_apart() {
    let (one, other) = ("/s/A1b2c3d4e5f6a7b8c9d0e1f2/mcp", "/s/65f1c0ffee12ab34cd56ef78/mcp");
    assert_eq!(histories(&[at(1, "fail", one, None), at(2, "pass", other, None)]), ["-01", "02-"]);
    assert_eq!(histories(&[at(1, "pass", one, None), at(2, "pass", other, None)]), ["01-", "02-"]);
    assert_eq!(histories(&[at(1, "fail", "/mcp", Some("a")), at(2, "pass", "/mcp", Some("b"))]), ["-01", "02-"]);
    let (one, other) = ("/mcp?key=first", "/mcp?key=second");
    assert_eq!(histories(&[at(1, "fail", one, None), at(2, "pass", other, None)]), ["-01", "02-"]);
    assert_eq!(histories(&[twin(at(1, "pass", one, None)), twin(at(2, "pass", other, None))]), ["01-", "02-"]);
}

#[test]
fn a_rotated_credential_keeps_its_history() {
    let (old, new) = ("/mcp?key=first", "/mcp?key=second");
    assert_eq!(histories(&[at(1, "pass", old, None), at(2, "fail", old, None), at(3, "pass", new, None)]), ["03-"]);
    assert_eq!(histories(&[at(1, "pass", old, Some("a")), at(2, "fail", new, Some("a"))]), ["01-02"]);
}

#[test]
fn stored_lines_merge_with_their_servers_later_ones() {
    let (one, other) = ("/3f6c1a9e-52d4-4b7a-9c08-7e1d2b6f4a35/mcp", "/0b5a3f0e-7c1d-4b8e-9a55-3f2f6f6f1c11/mcp");
    let shown_whole = stored(1, "pass", &format!("https://a.test{one}"));
    assert_eq!(histories(&[shown_whole, at(2, "pass", other, None), at(3, "fail", one, Some("a"))]), ["01-03", "02-"]);
    let masked = stored(1, "pass", "https://a.test/REDACTED/mcp");
    assert_eq!(histories(&[masked.clone(), at(2, "fail", one, None)]), ["01-02"]);
    let twins = [masked, twin(at(2, "fail", one, None)), twin(at(3, "fail", other, None))];
    assert_eq!(histories(&twins), ["-02", "-03", "01-"]);
}

#[test]
fn an_older_gates_origin_is_its_endpoint() {
    let mut gate = old(1, "claude", "release_gate", "pass");
    gate["base_url"] = json!("https://a.test");
    assert_eq!(histories(&[gate.clone(), at(2, "fail", "/api/v1", None)]), ["01-02"]);
    assert_eq!(histories(&[gate, at(2, "fail", "/mcp", None), at(3, "pass", "/admin", None)]), ["01-02", "03-"]);
    assert_eq!(histories(&[at(1, "pass", "/", None), at(2, "fail", "/mcp", None)]), ["-02", "01-"]);
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn the_order_of_lines_makes_no_difference(
        passes in prop::collection::vec(any::<bool>(), 8),
        order in Just((0..8usize).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let line = |index: usize| run(index as u8 + 1, if passes[index] { "pass" } else { "fail" }, &index.to_string());
        let shuffled = rows(&order.into_iter().map(line).collect::<Vec<_>>());
        let last_pass = passes.iter().rposition(|passed| *passed).map_or(0, |index| index + 1);
        let day = |day: usize| if (1..=8).contains(&day) { format!("{day:02}") } else { String::new() };
        prop_assert_eq!(days(&shuffled[0]), [day(last_pass), day(last_pass + 1)]);
        prop_assert_eq!(shuffled, rows(&(0..8).map(line).collect::<Vec<_>>()));
    }

    #[test]
    fn a_damaged_line_is_read_or_skipped(at in 0..300usize, noise in prop::collection::vec(any::<u8>(), 0..4)) {
        let mut line = run(1, "pass", "1").to_string().into_bytes();
        line.splice(at..=at, noise);
        let (matrix, notes) = matrix_of(&line);
        prop_assert!(matrix.is_ok() || !notes.is_empty());
    }
}
