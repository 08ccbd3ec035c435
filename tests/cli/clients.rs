//! `clients install` and `clients remove`, in a scratch home.

use std::os::unix::fs::PermissionsExt;

use crate::{BINARY, Home, Ran};

const URL: &str = "https://mcp.example.test/mcp";

impl Home {
    /// Runs `clients …` with only this home's own programs to find.
    pub fn clients(&self, arguments: &[&str]) -> Ran {
        self.command(BINARY).env("PATH", self.0.path()).arg("clients").args(arguments).output().unwrap().into()
    }

    pub fn program(&self, name: &str, script: &str) {
        self.write(name, &format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(self.0.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_server_goes_into_the_detected_clients_and_out_again() {
    let home = Home::new();
    let install =
        |more: &[&str]| home.clients(&[&["install", URL, "--client", "all", "--name", "site"], more].concat());
    install(&["--yes"]).exits(1, "not detected");
    home.program("claude", "");
    home.write(".claude.json", "{\n  \"theme\": \"dark\"\n}");
    home.clients(&["detect"]).exits(0, "1 of 6 clients detected");
    install(&[]).exits(0, "nothing was written; --yes changes 1 file");
    install(&["--yes"]).exits(0, "added `site`").exits(0, "then: cp ").exits(0, "start a new Claude Code session");
    assert_eq!(install(&["--yes", "--format", "json"]).json()["clients"][2]["action"], "none");
    assert_eq!(home.clients(&["detect", "--format", "json"]).json()["clients"][2]["managed"][0], "site");
    home.clients(&["remove", "--client", "all", "--name", "site"]).exits(0, "would remove");
    home.clients(&["remove", "--client", "all", "--name", "site", "--yes"]).exits(0, "changed 1 file");
    assert_eq!(home.read(".claude.json"), "{\n  \"theme\": \"dark\"\n}");
}

#[test]
fn prose_fits_the_columns_and_what_is_copied_stays_whole() {
    let home = Home::new();
    home.write(".claude.json", "{}");
    let programs = home.0.path().join("My own programs and their tools");
    std::fs::create_dir(&programs).unwrap();
    home.program("My own programs and their tools/claude", "");
    let mut command = home.command(BINARY);
    command.env("PATH", programs).env("COLUMNS", "40");
    command.args(["clients", "install", URL, "--client", "claude-code", "--name", "site", "--yes"]);
    let ran: Ran = command.output().unwrap().into();
    let lines: Vec<&str> = ran.exits(0, "added").stdout.lines().collect();
    assert!(lines.iter().any(|line| line.starts_with("    cp ") && line.ends_with(".claude.json")), "{}", ran.stdout);
    assert!(ran.stdout.contains("/My own programs and their tools/claude\n"), "{}", ran.stdout);
    assert!(lines.iter().any(|line| line.starts_with("    +") && line.contains(URL)), "{}", ran.stdout);
    assert!(lines.iter().all(|line| line.contains('/') || line.chars().count() <= 40), "{}", ran.stdout);
}

#[test]
fn claude_desktop_gets_its_bearer_from_a_file_that_the_user_writes() {
    let home = Home::new();
    let install = || {
        let arguments = "--client claude-desktop --name site --bearer-env SITE_TOKEN --yes --format json";
        let mut command = home.command(BINARY);
        command.env("PATH", home.0.path()).env("SITE_TOKEN", "s3cret").env("MCP_SMOKE_STATE_DIR", "it's state");
        let ran: Ran = command.args(["clients", "install", URL]).args(arguments.split(' ')).output().unwrap().into();
        ran.json()["clients"][0].clone()
    };
    let change = install();
    let written = std::fs::read_to_string(change["path"].as_str().unwrap()).unwrap();
    assert!(written.contains("/it's state/SITE_TOKEN.headers") && !written.contains("s3cret"));
    let file = home.0.path().join("it's state/SITE_TOKEN.headers");
    assert!(!file.exists());

    let (_, step) = change["todo"].as_str().unwrap().split_once("in a file: ").unwrap();
    assert!(home.command("sh").args(["-c", step]).env("SITE_TOKEN", "s3cret").status().unwrap().success());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "Authorization: Bearer s3cret\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(install()["todo"].is_null());
}

#[test]
fn a_conflict_exits_with_1_and_a_refusal_with_2() {
    let home = Home::new();
    let plan = |name: &str| home.clients(&["plan", "--client", "claude-code", "--name", name, "--", "server"]);
    home.write(".claude.json", r#"{"mcpServers": {"site": {}}}"#);
    plan("site").exits(1, "conflict");
    plan("a.b").exits(2, "letters, digits");
    home.write(".claude.json", "{\n,}");
    plan("site").exits(2, "line 2");
    home.clients(&["detect", "--client", "vs-code"]).exits(2, "did you mean `vscode`");
}

#[test]
fn installs_at_one_moment_lose_nothing() {
    let home = Home::new();
    let names: Vec<String> = (0..8).map(|number| format!("s{number}")).collect();
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(|| {
                home.clients(&["install", URL, "--client", "codex", "--name", name, "--yes"]).exits(0, "added").code
            });
        }
    });
    for name in &names {
        home.clients(&["remove", "--client", "codex", "--name", name, "--yes"]).exits(0, "removed");
    }
    assert_eq!(home.read(".codex/config.toml"), "");
}

#[cfg(unix)]
#[test]
fn an_account_id_is_no_secret_and_a_new_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let (home, id) = (Home::new(), "0123456789abcdef0123456789abcdef");
    let install = |path: &str, clients: &str| {
        home.clients(&[
            "install",
            &format!("https://a.test/{path}/{id}/mcp"),
            "--client",
            clients,
            "--name",
            "site",
            "--yes",
        ])
    };
    install("hooks", "cursor").exits(2, "the URL's path seems to hold a credential");
    install("accounts", "all,curser").exits(2, "did you mean `cursor`");
    install("accounts", "all,cursor").exits(0, "");
    assert_eq!(home.0.path().join(".cursor/mcp.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_history_is_not_parsed_into_memory() {
    let home = Home::new();
    // Parsed, these 3 MB would take more than the 100 MiB that are allowed here.
    let history = format!("{{\"history\": [{}\"cut \\ud83d\"], \"mcpServers\": {{}}}}", "[1],\n".repeat(600_000));
    home.write(".claude.json", &history);
    let mut command = home.command("/bin/sh");
    command.env("PATH", home.0.path()).args(["-c", r#"ulimit -d 102400; exec "$@""#, "sh", BINARY]);
    command.args(["clients", "install", URL, "--client", "claude-code", "--name", "site", "--yes"]);
    Ran::from(command.output().unwrap()).exits(0, "added `site`");
    assert!(home.read(".claude.json").starts_with(history.trim_end_matches('}')));
}
