//! `login` and `logout`, and the sign-ins that they save.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;
use url::Url;

use crate::{BINARY, Home, Ran, Server};

/// One request as a browser would send it; returns the answer's headers.
fn browse(url: &Url, cookie: &str, form: &str) -> impl Fn(&str) -> String + use<> {
    let mut stream = TcpStream::connect(&*url.socket_addrs(|| None).unwrap()).unwrap();
    let (method, target) = (if form.is_empty() { "GET" } else { "POST" }, &url[url::Position::BeforePath..]);
    let headers = format!(
        "Host: {}\r\nConnection: close\r\nCookie: {cookie}\r\n\
         Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}",
        url.authority(),
        form.len()
    );
    write!(stream, "{method} {target} HTTP/1.1\r\n{headers}\r\n\r\n{form}").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok();
    move |name| answer.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

fn log_in(home: &Home, server: &Server, answer: &str) -> Ran {
    log_in_with(home, server, answer, &[])
}

fn log_in_with(home: &Home, server: &Server, answer: &str, flags: &[&str]) -> Ran {
    let mut child = home
        .command(BINARY)
        .args(["login", &server.url, "--no-browser"])
        .args(flags)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let start: Url =
        BufReader::new(child.stderr.as_mut().unwrap()).lines().find_map(|line| line.unwrap().parse().ok()).unwrap();
    let cookie = browse(&start, "", "")("set-cookie:").split(';').next().unwrap().to_owned();
    let _ = browse(&start.join("/login").unwrap(), &cookie, "password=demo+%26+h0rse%3D%C3%A9");
    let callback: Url = browse(&start.join("/consent").unwrap(), &cookie, answer)("location:").parse().unwrap();
    assert_eq!(browse(&callback.join("?code=planted&state=other").unwrap(), "", "")("HTTP/1.1"), "404 Not Found");
    let _ = browse(&callback, "", "");
    child.wait_with_output().unwrap().into()
}

fn saved(home: &Home) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(home.0.path().join(".local/state/mcp-smoke")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "json").collect()
}

fn expire(path: &PathBuf) -> Value {
    let mut sign_in: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    sign_in["tokens"]["expires_at"] = 0.into();
    std::fs::write(path, sign_in.to_string()).unwrap();
    sign_in
}

#[test]
fn a_saved_sign_in_is_used_refreshed_under_a_lock_and_revoked() {
    let (server, home) = (Server::start(&["--fault", "login-needs-a-person"]), Home::new());
    home.run(&["run", &server.url]).exits(3, "mcp-smoke login");
    log_in(&home, &server, "answer=no").exits(1, "access_denied");
    log_in(&home, &server, "answer=yes").exits(0, "signed in");
    let [path] = &saved(&home)[..] else { panic!() };
    home.run(&["run", &server.url]).exits(0, "went on with the saved sign-in");

    // The demo rotates refresh tokens, so without the lock only one of these would get through.
    let before = expire(path);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| home.run(&["run", &server.url]).exits(0, "4 of 4").code)))
    });
    let after = expire(path);
    assert_ne!(before["tokens"]["refresh_token"], after["tokens"]["refresh_token"]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    home.run(&["logout", &server.url]).exits(0, "signed out");
    assert!(saved(&home).is_empty());
    std::fs::write(path, after.to_string()).unwrap();
    home.run(&["run", &server.url]).exits(1, "fault: config").exits(1, "run `mcp-smoke login` again");
}

#[test]
fn the_baseline_of_the_run_that_registered_holds_for_one_that_reuses() {
    let (server, home) = (Server::start(&[]), Home::new());
    let run = |flag: &str| home.run(&["run", &server.url, "--reuse-registration", flag, "b.json"]);
    run("--write-baseline").exits(0, "");
    run("--baseline-report").exits(0, "the baseline gate holds");
}

#[test]
fn a_kept_registration_is_reused_and_its_loss_is_reported_once() {
    let (server, home) = (Server::start(&[]), Home::new());
    let (url, port) = (server.url.clone(), server.origin().rsplit(':').next().unwrap().to_owned());
    let run = || home.run(&["run", &url, "--reuse-registration", "-v"]);
    run().exits(0, "registered dynamically");
    assert!(!run().exits(0, "reused the registration").stdout.contains("registered dynamically"));
    drop(server);
    let _redeployed = Server::start(&["--port", &port]);
    run().exits(1, "fault: auth_server · register.kept");
    run().exits(0, "reused the registration");
}

#[cfg(unix)]
#[test]
fn a_refresh_token_is_not_spent_on_a_full_disk() {
    let (server, home) = (Server::start(&["--fault", "login-needs-a-person"]), Home::new());
    log_in(&home, &server, "answer=yes").exits(0, "signed in");
    expire(&saved(&home)[0]);
    home.run_on_a_full_disk(&["run", &server.url, "--no-result-file"]).exits(1, "was not refreshed, and is kept");
    home.run(&["run", &server.url]).exits(0, "went on with the saved sign-in");
}

#[test]
fn each_scope_has_a_saved_sign_in_of_its_own() {
    let (server, home) = (Server::start(&["--fault", "login-needs-a-person"]), Home::new());
    home.write(
        "smoke.toml",
        "[scope.read]\noauth_scope = 'read'\nforbidden = ['create_*']\n\
         [scope.editor]\noauth_scope = 'read write'\ntools = ['create_page']",
    );
    log_in_with(&home, &server, "answer=yes", &["--scope", "read"]).exits(0, "signed in");
    home.run(&["run", &server.url]).exits(3, "mcp-smoke login --scope 'read write'");
    log_in_with(&home, &server, "answer=yes", &["--scope", "editor"]).exits(0, "signed in");
    log_in_with(&home, &server, "answer=yes", &["--scope", "write read"]).exits(0, "signed in");
    assert_eq!(saved(&home).len(), 2);
    home.run(&["run", &server.url]).exits(0, "went on with the saved sign-in for \"read\"");
    home.run(&["logout", &server.url]).exits(0, "signed out");
    assert!(saved(&home).is_empty());
}

#[test]
fn a_saved_token_that_is_refused_before_its_time_is_refreshed() {
    let (server, home) = (Server::start(&["--fault", "login-needs-a-person"]), Home::new());
    log_in(&home, &server, "answer=yes").exits(0, "signed in");
    let path = &saved(&home)[0];
    let mut sign_in: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    sign_in["tokens"]["access_token"] = "lost-in-a-deploy".into();
    std::fs::write(path, sign_in.to_string()).unwrap();
    home.run(&["run", &server.url]).exits(0, "4 of 4");
}
