//! The commands, their help and their exit codes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::{BINARY, Home, Server};

#[test]
fn the_four_exit_codes() {
    let home = Home::new();
    let healthy = home.run(&["demo"]);
    healthy.exits(0, "4 of 4 clients work").exits(0, "gemini (Gemini CLI)").exits(0, "tools by scope");
    assert!(!healthy.stdout.contains('\u{1b}') && healthy.stdout.lines().count() <= 24);
    home.run(&["demo", "--fault", "waf-blocks-claude"]).exits(1, "claude stops at connect · fault: proxy");
    home.run(&["demo", "--fault", "waf-blocks-claud"]).exits(2, "did you mean `waf-blocks-claude`");
    home.run(&["demo", "--fault", "login-needs-a-person"]).exits(3, "set READ_BEARER");
}

#[test]
fn bad_usage_gets_one_clear_message() {
    let home = Home::new();
    home.run(&["run"]).exits(2, "give its URL");
    home.run(&["run", "mcp.example.com"]).exits(2, "must begin with https://");
    home.run(&["demo", "--timeout", "nan"]).exits(2, "number of seconds");
    home.run(&["demo", "--config", "gone.toml"]).exits(2, "cannot read gone.toml");
    assert!(!home.0.path().join("results").exists());
    home.write("file", "");
    home.run(&["demo", "--result-file", "file/out.jsonl"]).exits(2, "cannot write the result file file/out.jsonl");
}

#[test]
fn a_word_that_is_no_url_is_traced_to_its_slip() {
    let home = Home::new();
    home.write("server.py", "");
    home.run(&["./server.py"]).exits(2, "put `--` before a local server's command");
    home.run(&["./gone.py"]).exits(2, "must begin with https://");
    for command in ["run", "init", "login"] {
        for header in ["Authorization: Bearer s3cret", "Authorization:Bearer s3cret", "X-Key s3cret"] {
            let line = format!("{command} http://127.0.0.1:1/mcp --header {header}");
            let ran = home.run(&line.split(' ').collect::<Vec<_>>());
            assert!(!ran.exits(2, "--header 'Name: value'").stderr.contains("s3cret"), "{line}");
        }
    }
}

#[test]
fn the_reference_commands_answer() {
    let home = Home::new();
    home.run(&["profiles"]).exits(0, "Gemini CLI");
    home.run(&["profiles", "claude"]).exits(0, "Claude-User").exits(0, "assumed").exits(0, "2026-02");
    home.run(&["explain"]).exits(0, "edge.blocked");
    home.run(&["explain", "register.answer"])
        .exits(0, "breaks    claude-code, codex, inspector")
        .exits(0, "--fault registration-nulls");
    home.run(&["explain", "edge.blokced"]).exits(2, "did you mean `edge.blocked`");
    home.run(&["demo", "--list-faults"]).exits(0, "gateway-502");
}

#[test]
fn a_users_own_profile_is_walked() {
    let home = Home::new();
    home.write("mine.toml", "extends = 'gemini'\n[http]\nuser_agent = 'Claude-User'");
    home.run(&["demo", "--fault", "waf-blocks-claude", "--profile", "mine.toml,gemini"])
        .exits(1, "mine stops at connect");
}

#[test]
fn a_found_file_for_another_origin_is_ignored() {
    let (server, home) = (Server::start(&[]), Home::new());
    home.write("smoke.toml", "url = 'https://production.example.com/mcp'\n[scope.read]\ntoken = '${PRODUCTION_TOKEN}'");
    home.run(&["run", &server.url]).exits(0, "smoke.toml is ignored");
    home.run(&["run", &server.url, "--config", "smoke.toml"]).exits(2, "PRODUCTION_TOKEN");
}

#[test]
fn a_credential_in_the_url_is_in_no_output() {
    let (server, home) = (Server::start(&["--fault", "tools-list-errors"]), Home::new());
    let ran = home.run(&[
        "run",
        &format!("{}?api_key=k3y-in-query", server.url.replace("//", "//me:pa55word@")),
        "-vv",
        "--report",
        "report.json",
    ]);
    ran.exits(1, "/mcp?api_key=REDACTED");
    let output = [ran.stdout, ran.stderr, home.read("report.json"), home.read("results/interop.jsonl")].concat();
    assert!(!output.contains("k3y-in") && !output.contains("pa55word"));
}

#[test]
fn https_proxy_is_used_unless_no_proxy_says_otherwise() {
    let (server, home, proxy) =
        (Server::start(&["--fault", "certificate-expired"]), Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in proxy.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            sender.send(head).ok();
            stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").ok();
        }
    });
    home.run_with(&[("HTTPS_PROXY", &address), ("NO_PROXY", "127.0.0.1")], &["run", &server.url])
        .exits(1, "tls.handshake");
    assert!(asked.try_recv().is_err());
    home.run_with(&[("HTTPS_PROXY", &address)], &["run", &server.url]).exits(1, "the forward proxy did not connect");
    assert!(asked.recv().unwrap()[0].starts_with("CONNECT 127.0.0.1:"));
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let home = Home::new();
    let mut child = home
        .command(BINARY)
        .args(["demo", "-vv"])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn https_to_a_plain_port_is_told_to_change_the_scheme() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let ran = home.run(&["run", &server.url.replace("http://", "https://")]);
    ran.exits(1, "does not speak TLS on this port").exits(1, "use http:// for a local server");
}
