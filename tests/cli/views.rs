//! The files that a run writes beside its report.

use crate::Home;

#[test]
fn every_view_is_written_even_when_one_cannot_be() {
    let home = Home::new();
    home.write("file", "");
    home.run(&["demo", "--html", "file/a.html", "--junit", "out/a.xml", "--markdown", "a.md", "--har", "a.har"])
        .exits(2, "cannot write file/a.html")
        .exits(2, "4 of 4");
    assert!(
        home.read("out/a.xml").contains("<testsuites")
            && home.read("a.md").contains("4 of 4")
            && home.read("a.har").contains("tools/list")
    );
}

#[test]
fn github_actions_gets_a_summary_and_annotations_unasked() {
    let (home, env) = (Home::new(), [("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary.md")]);
    home.write("summary.md", "earlier\n");
    home.run_with(&env, &["demo", "--fault", "gateway-502"]).exits(1, "\n::error title=claude%2C chatgpt");
    assert!(home.read("summary.md").starts_with("earlier\n## ❌ 0 of 4"));
    let as_json = home.run_with(&env, &["demo", "--fault", "no-origin-check", "--format", "json"]);
    assert!(as_json.json()["success"] == true && as_json.stderr.contains("::warning title="));
    home.run_with(&[env[0], ("GITHUB_STEP_SUMMARY", "no/where")], &["demo"]).exits(0, "cannot write the job summary");
}

#[test]
fn report_reads_what_runs_append() {
    let home = Home::new();
    home.run(&["report"]).exits(2, "cannot read results/interop.jsonl");
    home.run(&["demo"]);
    home.run(&["demo", "--fault", "waf-blocks-claude", "--result-file", "other.jsonl"]);
    home.run(&["report"]).exits(0, "tools by scope: read 3, write 4, admin 5").exits(0, "gemini (Gemini CLI)");
    for format in ["text", "markdown", "html", "json"] {
        home.run(&["report", "results/interop.jsonl", "other.jsonl", "--format", format]).exits(0, "edge.blocked");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Home::new().run(&["completions", shell]).exits(0, "baseline-report");
    }
}

#[test]
fn text_fits_the_columns_that_are_stated() {
    let home = Home::new();
    for command in ["demo", "report", "explain", "profiles"] {
        let ran = home.run_with(&[("COLUMNS", "72")], &[command]);
        assert!(ran.exits(0, "").stdout.lines().all(|line| line.chars().count() <= 72), "{}", ran.stdout);
    }
}

#[test]
fn errors_fit_the_columns_too() {
    for arguments in [&["--format", "a-format-that-nobody-has-ever-heard-of"][..], &["--strict"], &["rnu"]] {
        let ran = Home::new().run_with(&[("COLUMNS", "40")], arguments);
        let lines: Vec<&str> = ran.exits(2, "error: ").stderr.lines().collect();
        assert!(lines.len() > 1 && lines.iter().all(|line| line.chars().count() <= 40), "{}", ran.stderr);
    }
}
