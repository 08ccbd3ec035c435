//! Writing a baseline, and gating on one.

use crate::Home;

const BLOCKED: [&str; 3] = ["demo", "--fault", "waf-blocks-claude"];

#[test]
fn the_gate_decides_the_exit_code_and_the_summary_carries_both_verdicts() {
    let home = Home::new();
    let blocked = |more: &[&str]| home.run(&[&BLOCKED, more].concat());
    blocked(&["--write-baseline", "b.json", "--report", "full.json"]).exits(1, "1 known failure");
    assert_eq!(home.run(&["baseline", "extract", "full.json"]).stdout, home.read("b.json"));
    for file in ["b.json", "full.json"] {
        blocked(&["--baseline-report", file]).exits(0, "the baseline gate holds").exits(0, "claude stops at connect");
    }
    let summary = home.lines("results/interop.jsonl").pop().unwrap();
    assert!(
        summary["success"] == false && summary["outcome"] == "fail" && summary["regression_gate"]["success"] == true
    );

    blocked(&["--baseline-report", "b.json", "--profile", "claude,gemini"]).exits(1, "clients: chatgpt");
    blocked(&["--baseline-report", "b.json", "--skip", "guards.pkce"]).exits(1, "any guards.pkce");
    home.run(&["demo", "--baseline-report", "b.json"]).exits(0, "fixed    claude edge.blocked");
    home.run(&["demo", "--write-baseline", "b.json"]).exits(0, "- claude edge.blocked: was failing");
    home.run(&["demo", "--write-baseline", "b.json"]).exits(0, "unchanged");
    blocked(&["--baseline-report", "b.json"]).exits(1, "new      claude edge.blocked");
}

#[test]
fn no_baseline_comes_from_an_incomplete_run_or_replaces_another_file() {
    let home = Home::new();
    home.run(&["demo", "--fault", "login-needs-a-person", "--write-baseline", "b.json", "--report", "full.json"])
        .exits(3, "no baseline was written");
    assert!(!home.0.path().join("b.json").exists());
    home.run(&["baseline", "extract", "full.json"]).exits(2, "the run is incomplete");
    home.run(&["demo", "--baseline-report", "b.json"]).exits(2, "cannot read b.json");
    home.write("notes.txt", "mine");
    home.run(&["demo", "--write-baseline", "notes.txt"]).exits(2, "will not be overwritten");
    assert_eq!((home.read("notes.txt").as_str(), home.lines("results/interop.jsonl").len()), ("mine", 1));
}

#[test]
fn a_gate_that_trips_keeps_its_baseline() {
    let home = Home::new();
    home.run(&["demo", "--fault", "no-origin-check", "--write-baseline", "b.json"]).exits(0, "wrote the baseline");
    let (before, both) = (home.read("b.json"), ["--baseline-report", "b.json", "--write-baseline", "b.json"]);
    home.run(&[&["demo", "--fault", "pkce-not-enforced"], &both[..]].concat()).exits(1, "no baseline was written");
    assert_eq!(home.read("b.json"), before);
}

#[cfg(unix)]
#[test]
fn a_baseline_can_go_to_a_pipe() {
    Home::new().run(&["demo", "--write-baseline", "/dev/stdout"]).exits(0, r#""kind": "baseline""#);
}

#[test]
fn the_ci_views_agree_with_the_exit_code() {
    let (home, env) = (Home::new(), [("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary.md")]);
    home.run(&[&BLOCKED[..], &["--write-baseline", "b.json"]].concat());
    let gated = |fault: &str| {
        home.write("summary.md", "");
        home.run_with(&env, &["demo", "--fault", fault, "--baseline-report", "b.json", "--junit", "j.xml"])
    };
    let holds = gated("waf-blocks-claude");
    holds.exits(0, "::warning title=known failure%3A claude stops at connect");
    let (junit, summary) = (home.read("j.xml"), home.read("summary.md"));
    assert!(!holds.stdout.contains("::error") && !junit.contains("<failure") && !junit.contains("<error"), "{junit}");
    assert!(junit.contains("<skipped message=\"known failure: "), "{junit}");
    assert!(summary.starts_with("## ✅ the baseline gate holds · 1 known failure"), "{summary}");
    assert!(summary.contains("known failure: claude stops") && !summary.contains('❌'), "{summary}");

    gated("pkce-not-enforced").exits(1, "::error title=the baseline gate trips");
    assert!(home.read("j.xml").contains("<failure") && home.read("summary.md").starts_with("## ❌"));
}
