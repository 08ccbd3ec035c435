//! `init`, and the drafts that it completes.

use crate::{BINARY, Home, READ_BEARER, Server, WRITE_BEARER};

const PASSWORD: [(&str, &str); 1] = [("SMOKE_PASSWORD", "demo & h0rse=é")];

#[test]
fn init_writes_a_file_that_passes_and_overwrites_nothing() {
    let server = Server::start(&[]);
    for env in [&[][..], &[("READ_BEARER", READ_BEARER), ("WRITE_BEARER", WRITE_BEARER)]] {
        let home = Home::new();
        home.run_with(env, &["init", &server.url]).exits(0, "wrote smoke.toml");
        let written = home.read("smoke.toml");
        assert!(
            written.contains("\nformat = 1\n")
                && written.contains("\"list_pages\",")
                && written.contains("# tool = \"create_page\"")
                && !written.contains(READ_BEARER),
            "{written}"
        );
        home.run_with(env, &["run", "--strict", "-v"]).exits(0, "✓ scopes.tools").exits(0, "✓ calls.contract");
        home.run(&["init", &server.url]).exits(2, "overwrites nothing");
        assert_eq!(home.read("smoke.toml"), written);
    }
}

#[test]
fn init_keeps_a_urls_login_in_a_variable_and_sends_no_dry_run() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let url = server.url.replace("//", "//staging:open-sesame@");
    home.run_with(&[("SMOKE_ENABLE_WRITES", "1")], &["init", &url]).exits(0, "set MCP_URL");
    assert!(!home.read("smoke.toml").contains("sesame"));
    home.run_with(&[("MCP_URL", &url)], &["run"]).exits(0, "4 of 4");
}

#[test]
fn behind_a_login_init_writes_what_it_saw_and_then_completes_it() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "login-needs-a-person"]));
    home.run(&["init", &server.url]).exits(3, "unfinished draft");
    let draft = home.read("smoke.toml");
    assert!(draft.contains(&format!("# Clients sign in at {}", server.origin())), "{draft}");
    home.run(&["init", &server.url]).exits(3, "unfinished draft");
    assert_eq!(home.read("smoke.toml"), draft);

    let edited = draft.replace("# [login]\n# fields", "# Mine.\n[login]\nfields").replace('\n', "\r\n");
    home.write("smoke.toml", &format!("\u{feff}{edited}"));
    home.run_with(&PASSWORD, &["init", "http://127.0.0.1:1/mcp"]).exits(2, "a draft for another URL");
    home.run_with(&PASSWORD, &["init"]).exits(0, "wrote smoke.toml");
    let whole = home.read("smoke.toml");
    assert_eq!(whole.matches('\n').count(), whole.matches("\r\n").count());
    assert!(edited.lines().all(|line| whole.contains(line) != line.contains("Unfinished")), "{whole}");
    home.run_with(&PASSWORD, &["run", "--strict", "-v"]).exits(0, "✓ scopes.tools").exits(0, "✓ calls.contract");
    home.run_with(&PASSWORD, &["init"]).exits(2, "overwrites nothing");
}

#[test]
fn a_scope_that_the_user_adds_to_a_draft_gets_its_tools() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "key-only"]));
    home.run(&["init", &server.url]).exits(1, "unfinished draft");
    home.write("smoke.toml", &(home.read("smoke.toml") + "[scope.read]\nheaders = { X-API-Key = '${KEY}' }"));
    home.run_with(&[("KEY", READ_BEARER)], &["init", &server.url]).exits(0, "wrote smoke.toml");
    assert!(home.read("smoke.toml").contains("do not work today: chatgpt"));
    home.run_with(&[("KEY", READ_BEARER)], &["run", "-v"]).exits(0, "✓ scopes.tools");
}

#[test]
fn the_draft_of_a_failing_server_is_completed_once_it_is_mended() {
    let (home, broken) = (Home::new(), Server::start(&["--fault", "gateway-502"]));
    home.run(&["init", &broken.url]).exits(1, "mend what is shown above");
    home.run(&["run"]).exits(1, "edge.gateway");
    let port = broken.origin().rsplit(':').next().unwrap().to_owned();
    drop(broken);
    let _mended = Server::start(&["--port", &port]);
    home.run(&["init"]).exits(0, "wrote smoke.toml");
    home.run(&["run", "-v"]).exits(0, "✓ calls.contract");
}

#[test]
fn init_asks_a_local_process_and_writes_no_command() {
    let home = Home::new();
    home.run(&["init", "--", BINARY, "demo", "--serve", "--stdio"]).exits(0, "mcp-smoke run -- COMMAND");
    assert!(!home.read("smoke.toml").contains(BINARY));
    home.run(&["run", "-v", "--", BINARY, "demo", "--serve", "--stdio"])
        .exits(0, "✓ scopes.tools")
        .exits(0, "✓ calls.contract");
}
