//! Secrets stay out of what a run writes, and plain words stay in.

use crate::{BINARY, Home, Server};

const KEY: &str = "Zz9fK2mQ7x";

#[test]
fn an_unnamed_key_in_the_url_is_in_no_file() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "tools-list-errors"]));
    let url = format!("{}?profile=reader&x={KEY}", server.url);
    let ran = home.run(&["run", &url, "-vv", "--har", "t.har", "--html", "t.html"]);
    ran.exits(1, "/mcp?profile=reader&x=REDACTED");
    let files = ["t.har", "t.html", "results/interop.jsonl"].map(|name| home.read(name));
    assert!(![ran.stdout, ran.stderr, files.concat()].concat().contains(KEY));
}

#[test]
fn a_usage_error_repeats_no_secret_of_the_command_line() {
    let home = Home::new();
    for (line, words) in [
        ("run --targets http://127.0.0.1:1/mcp?x=KEY", "cannot read http://127.0.0.1:1/mcp?x=REDACTED"),
        ("run --config=http://ann:KEY@127.0.0.1:1/mcp", "cannot read http://127.0.0.1:1/mcp"),
        ("report http://127.0.0.1:1/mcp?token=KEY", "token=REDACTED"),
        ("run --format http://127.0.0.1:1/mcp?key=KEY", "key=REDACTED"),
        ("init http://127.0.0.1:1/mcp KEY", "unexpected argument 'REDACTED'"),
        ("init http://127.0.0.1:1/mcp --api-key=KEY", "unexpected argument '--api-key'"),
        ("init http://127.0.0.1:1/mcp now", "unexpected argument 'now'"),
    ] {
        let ran = home.run(&line.replace("KEY", KEY).split(' ').collect::<Vec<_>>());
        assert!(!ran.exits(2, words).stderr.contains(KEY), "{}", ran.stderr);
    }
}

#[cfg(unix)]
#[test]
fn a_child_is_quoted_without_its_arguments_and_variables() {
    let script = "echo \"cannot initialize $STAGE with $THING or $1\" >&2; exit 1";
    let env = [("STAGE", "production"), ("THING", KEY)];
    let ran = Home::new().run_with(&env, &["run", "--profile", "gemini", "--", "sh", "-c", script, "sh", "hunter2"]);
    ran.exits(1, "stderr: cannot initialize production with REDACTED or REDACTED");
}

#[test]
fn a_variable_changes_no_identity_in_a_baseline() {
    let home = Home::new();
    home.write("smoke.toml", "[[call]]\ntool = 'get_site_information'");
    let run = |env: &[(&str, &str)], flag: &str| {
        home.run_with(env, &["run", "--profile", "gemini", flag, "b.json", "--", BINARY, "demo", "--serve", "--stdio"])
    };
    run(&[("PASSWORD", "site")], "--write-baseline").exits(0, "wrote the baseline");
    assert!(home.read("b.json").contains("get_site_information"));
    // A stored baseline may have a mask in a subject.
    home.write("b.json", &home.read("b.json").replace("get_site_", "get_REDACTED_"));
    run(&[], "--baseline-report").exits(0, "the baseline gate holds");
}

#[test]
fn init_writes_its_own_syntax_whole() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let headers = ["--header", "X-Debug: true", "--header", "X-Api-Key: tools", "--header", "X-Tenant: site"];
    home.run(&[&["init", &server.url][..], &headers].concat()).exits(0, "wrote smoke.toml");
    assert!(!home.read("smoke.toml").contains("REDACTED"));
    home.run(&[&["run"][..], &headers].concat()).exits(0, "4 of 4 clients work");
}
