//! `diff`, and the changes that a gate finds.

use crate::{Home, Server};

/// A server with one tool fewer than `larger`.
fn servers() -> (Server, Server) {
    (Server::start(&[]), Server::start(&["--more-tools", "1"]))
}

#[test]
fn files_and_live_servers_are_compared_alike() {
    let (home, (smaller, larger)) = (Home::new(), servers());
    home.run(&["run", &smaller.url, "--write-baseline", "small.json"]).exits(0, "wrote the baseline");
    home.run(&["run", &larger.url, "--report", "large.json"]).exits(0, "4 of 4");
    for large in ["large.json", &larger.url] {
        for small in ["small.json", &smaller.url] {
            home.run(&["diff", large, small]).exits(1, "export_0: the tool is gone");
            home.run(&["diff", small, large]).exits(0, "1 safe change");
        }
    }
    home.run(&["diff", "small.json", &smaller.url]).exits(0, "no change");
    home.run(&["diff", "large.json", "small.json", "--format", "markdown"]).exits(1, "## ❌ 1 breaking change");
    let json = home.run(&["diff", "large.json", "small.json", "--format", "json"]).json();
    assert_eq!(json, serde_json::from_str::<serde_json::Value>(include_str!("../formats/diff-1.json")).unwrap());
    assert_eq!(home.lines("results/interop.jsonl").len(), 2);
}

#[test]
fn what_cannot_be_compared_is_never_called_unchanged() {
    let (home, server) = (Home::new(), Server::start(&["--tools-only"]));
    home.write("1.json", include_str!("../formats/baseline-1.json"));
    home.run(&["run", &server.url, "--profile", "claude", "--write-baseline", "claude.json"]);
    home.run(&["run", &server.url, "--profile", "gemini", "--write-baseline", "gemini.json"]);
    home.run(&["diff", "1.json", "claude.json"]).exits(2, "it has no catalogue");
    home.run(&["diff", "claude.json", "gemini.json"]).exits(2, "nothing can be compared");
    home.run(&["diff", "claude.json", "mcp.example.test/mcp"]).exits(2, "must begin with https://");
    let blocked = Server::start(&["--fault", "waf-blocks-claude"]);
    home.run(&["diff", "claude.json", &blocked.url]).exits(3, "claude stops at connect");
    home.run(&["diff", &server.url, &blocked.url]).exits(3, "catalogue.not-compared");
    let ran = home.run_with(&[("READ_BEARER", "for-only-one")], &["diff", &server.url, &blocked.url]);
    ran.exits(3, "not used, since it is not said which server they are for: READ_BEARER");
}

#[test]
fn a_breaking_change_is_a_failure_line_until_the_baseline_is_written_again() {
    let (home, (smaller, larger)) = (Home::new(), servers());
    home.run(&["run", &larger.url, "--write-baseline", "b.json", "--no-result-file"]);
    home.run(&["run", &smaller.url, "--baseline-report", "b.json"])
        .exits(1, "the baseline gate trips · 1 breaking change");
    let lines = home.lines("results/interop.jsonl");
    let fields = ["kind", "dimension", "subject", "class", "failure_attribution"].map(|field| &lines[0][field]);
    assert_eq!(fields, ["failure", "tool.removed", "export_0", "breaking", "server"]);
    assert_eq!((lines.len(), &lines[1]["regression_gate"]["changes"][0]["code"]), (2, &"tool.removed".into()));
    assert!(!home.run(&["report"]).stdout.contains("tool.removed"));
    assert_eq!(home.run(&["report", "--format", "json"]).json()["skipped_lines"], 0);

    home.run(&["run", &smaller.url, "--write-baseline", "b.json"]).exits(0, "- tool export_0");
    home.run(&["run", &smaller.url, "--baseline-report", "b.json"]).exits(0, "the baseline gate holds");
}
