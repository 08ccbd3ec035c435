//! The terminal output of representative faults, word for word. `UPDATE_DOCS=1 cargo test` rewrites the files.

use std::path::Path;

use regex::Regex;

use crate::Home;

/// Together they show each stage, each party, and each way that a run can end.
const FAULTS: [&str; 16] = [
    "closed-port",
    "waf-blocks-claude",
    "bare-401",
    "issuer-mismatch",
    "callback-not-allowed",
    "login-needs-a-person",
    "code-refused",
    "token-lacks-audience",
    "error-beside-result",
    "session-header-dropped",
    "input-schema-untyped",
    "structured-content-missing",
    "any-token-accepted",
    "scope-leaks-a-tool",
    "dry-run-undeclared",
    "stdio-logs-on-stdout",
];

/// What differs from one run to the next, and what stands for it.
const VARYING: [(&str, &str); 5] = [
    (r"(127\.0\.0\.1|localhost)(:|%3A)\d+", "$1${2}PORT"),
    (r"\d+\.\d s\b", "N s"),
    (r"(client_id|state|code_challenge)=[\w-]+", "$1=ID"),
    (r#""id":\d+"#, r#""id":N"#),
    (r"\b\d+ (registration|token|session)s? \(", "N ${1}s ("),
];

fn output(arguments: &[&str]) -> String {
    let ran = Home::new().run(&[&["demo", "--no-result-file"], arguments].concat());
    let mut text = format!("{}exit {}\n", ran.stdout, ran.code);
    for (pattern, replacement) in VARYING {
        text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
    }
    text
}

fn assert_golden(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.txt"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let difference = similar::TextDiff::from_lines(expected.as_str(), actual).unified_diff().to_string();
    assert!(
        expected == actual,
        "{name} reads otherwise; if that is meant, run `UPDATE_DOCS=1 cargo test`\n{difference}"
    );
}

#[test]
fn a_healthy_run_reads_as_its_golden_file() {
    assert_golden("healthy", &output(&[]));
}

#[test]
fn each_fault_reads_as_its_golden_file() {
    for fault in FAULTS {
        assert_golden(fault, &output(&["--fault", fault]));
    }
}
