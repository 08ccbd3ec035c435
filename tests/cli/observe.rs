//! `observe`, between a client and the demo server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use serde_json::{Value, json};

use crate::{Home, READ_BEARER, Ran, Server};

struct Observer {
    process: Child,
    address: String,
    log: BufReader<std::process::ChildStderr>,
}

impl Observer {
    fn start(home: &Home, url: &str, more: &[&str]) -> Self {
        let mut process =
            home.spawn(&[&["observe", url, "--listen", "127.0.0.1:0", "--idle", "3", "--once"], more].concat());
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        Self { process, address: line.split('/').nth(2).unwrap().to_owned(), log }
    }

    fn send(&self, head: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream
    }

    /// As a scripted client. Returns the whole answer.
    fn post(&self, agent: &str, headers: &str, message: Value) -> String {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: mcp.example.test\r\nuser-agent: {agent}\r\n\
                authorization: Bearer {READ_BEARER}{headers}"
        );
        std::io::read_to_string(self.send(&head, &message.to_string())).unwrap()
    }

    /// Returns the session's header.
    fn initialize(&self, agent: &str) -> String {
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": agent, "version": "4.2"},
        });
        let answer = self.post(agent, "", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}));
        answer
            .lines()
            .find(|line| line.starts_with("mcp-session-id"))
            .map(|line| format!("\r\n{line}"))
            .unwrap_or_default()
    }

    fn list_tools(&self, agent: &str) -> String {
        let session = self.initialize(agent);
        self.post(agent, &session, json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self.post(agent, &session, json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
        session
    }

    fn verdict(mut self) -> Ran {
        crate::eventually(|| self.process.try_wait().unwrap().is_some());
        let ran = Ran { stderr: String::new(), ..self.process.wait_with_output().unwrap().into() };
        Ran { stderr: std::io::read_to_string(self.log).unwrap(), ..ran }
    }
}

#[test]
fn a_client_that_stops_after_a_right_answer_is_blamed_and_another_is_not() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let observer = Observer::start(&home, &server.url, &["--write-profile", "seen.toml", "--html", "run.html"]);
    observer.initialize("Claude-User");
    let session = observer.list_tools("in-house");
    observer.post(
        "in-house",
        &session,
        json!({
            "jsonrpc": "2.0",
            "id": 2,
            "method": "tools/call",
            "params": {"name": "get_page", "arguments": {"slug": "my-diary"}},
        }),
    );
    let ran = observer.verdict();
    ran.exits(1, "claude stops at initialize · fault: client · client.went-on")
        .exits(1, "200 and a valid `initialize` result; no `notifications/initialized` followed")
        .exits(1, "mcp.era is \"legacy\"; the profile has \"modern-first\"")
        .exits(1, "1 of 2 clients work");
    let lines = home.lines("results/interop.jsonl");
    assert_eq!(
        ["failure_attribution", "source", "client_runtime_version"].map(|field| lines[0][field].clone()),
        ["client", "real", "4.2"]
    );
    let everything = [ran.stdout, ran.stderr, home.read("run.html"), home.read("seen.toml")].concat();
    assert!(
        [READ_BEARER, "my-diary", session.rsplit(' ').next().unwrap()]
            .iter()
            .all(|private| !everything.contains(private))
    );
    assert!(home.read("seen.toml").contains("user_agent = { value = \"in-house\""));
    home.run(&["run", &server.url, "--profile", "./seen.toml"]).exits(0, "1 of 1 client works");
}

#[test]
fn a_wrong_answer_is_the_servers_fault() {
    let blamed = |fault: &str, whole_way: bool| {
        let (home, server) = (Home::new(), Server::start(&["--fault", fault]));
        let observer = Observer::start(&home, &server.url, &["--format", "json", "--timeout", "2"]);
        let _unanswered = match (fault, whole_way) {
            ("never-answers", _) => Some(
                observer.send("POST /mcp HTTP/1.1\r\nhost: a", r#"{"jsonrpc":"2.0","id":0,"method":"initialize"}"#),
            ),
            (_, true) => {
                observer.list_tools("scripted");
                None
            }
            _ => {
                observer.initialize("scripted");
                None
            }
        };
        let report = observer.verdict().exits(1, "").json();
        format!(
            "{} {}",
            report["failure_attribution"].as_str().unwrap(),
            report["clients"][0]["stopped_at"].as_str().unwrap_or("-")
        )
    };
    std::thread::scope(|scope| {
        for (fault, whole_way, expected) in [
            ("wrong-content-type", false, "server connect"),
            ("modern-only", false, "server initialize"),
            ("gateway-502", false, "proxy connect"),
            ("closed-port", false, "network connect"),
            ("never-answers", false, "server_or_proxy connect"),
            ("tools-list-errors", true, "server tools"),
            ("schema-is-not-a-schema", true, "tool -"),
        ] {
            scope.spawn(move || assert_eq!(blamed(fault, whole_way), expected, "{fault}"));
        }
    });
}

#[test]
fn bytes_pass_unchanged_and_before_the_stream_ends() {
    let (home, upstream) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let observer = Observer::start(&home, &format!("http://{}/mcp", upstream.local_addr().unwrap()), &[]);
    let body = r#"{ "jsonrpc":"2.0", "id":1,"method":"tools/call"}"#;
    let mut client = observer.send("POST /a/../mcp?x=%7e HTTP/1.1\r\nhost: public.test\r\nx-own: 1", body);
    let read_until = |stream: &mut TcpStream, end: &str| {
        let mut text = Vec::new();
        while !text.ends_with(end.as_bytes()) {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            text.extend(byte);
        }
        String::from_utf8(text).unwrap()
    };
    let mut server = upstream.accept().unwrap().0;
    let mut received: Vec<String> = read_until(&mut server, body).lines().map(str::to_owned).collect();
    received[1..4].sort();
    assert_eq!(
        received,
        ["POST /a/../mcp?x=%7e HTTP/1.1", "content-length: 48", "host: public.test", "x-own: 1", "", body]
    );
    write!(server, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: first\n\n").unwrap();
    read_until(&mut client, ": first\n\n");
    write!(server, "data: {{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{{}}}}\n\n").unwrap();
    observer.verdict().exits(0, "a call was answered");
}

#[test]
fn a_sign_in_that_goes_on_elsewhere_blames_nobody() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let observer = Observer::start(&home, &server.url, &[]);
    std::io::read_to_string(
        observer.send("POST /mcp HTTP/1.1\r\nhost: public.test", r#"{"jsonrpc":"2.0","id":0,"method":"initialize"}"#),
    )
    .unwrap();
    observer.verdict().exits(3, "which does not pass through the observer");
}

#[test]
fn whole_sign_ins_are_followed_across_user_agents() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let observer = Observer::start(&home, &server.url, &["--format", "json", "--har", "seen.har"]);
    // As a forward proxy, the observer stands behind the server's own URL.
    let proxy = format!("http://{}", observer.address);
    for profile in ["claude", "codex", "gemini"] {
        let flags =
            ["run", &server.url, "--profile", profile, "--skip", "guards,transport,documents", "--no-result-file"];
        home.run_with(&[("HTTP_PROXY", &proxy)], &flags).exits(0, "works");
    }
    let report = observer.verdict().exits(0, "").json();
    let seen = |client: &Value| {
        json!([client["client"], client["stages"]["token"], client["tool_count"], client["differences"]])
    };
    assert_eq!(
        report["clients"].as_array().unwrap().iter().map(seen).collect::<Value>(),
        json!([["claude", "pass", 3, null], ["codex", "pass", 3, null], ["gemini", "pass", 5, null]])
    );
    // Every code, token and session of the demo's is 32 hexadecimal digits.
    assert!(home.read("seen.har").split(|c: char| !c.is_ascii_hexdigit()).all(|word| word.len() != 32));
}

#[test]
fn an_earlier_success_hides_no_later_trouble() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "every-call-errs"]));
    let observer = Observer::start(&home, &server.url, &[]);
    let session = observer.list_tools("scripted");
    observer.initialize("scripted");
    observer.post(
        "scripted",
        &session,
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "list_pages"}}),
    );
    observer.verdict().exits(0, "a later connection got no further").exits(0, "every call ended in an error");
}

#[test]
fn a_client_that_refuses_another_issuer_is_not_blamed() {
    let (home, server) = (Home::new(), Server::start(&["--fault", "issuer-mismatch"]));
    let observer = Observer::start(&home, &server.url, &[]);
    let head = |line: &str| {
        format!("{line} HTTP/1.1\r\nhost: {}\r\nuser-agent: scripted", server.origin().trim_start_matches("http://"))
    };
    for (line, body) in [
        ("POST /mcp", r#"{"jsonrpc":"2.0","id":0,"method":"initialize"}"#),
        ("GET /.well-known/oauth-protected-resource/mcp", ""),
        ("GET /.well-known/oauth-authorization-server", ""),
    ] {
        std::io::read_to_string(observer.send(&head(line), body)).unwrap();
    }
    observer.verdict().exits(1, "fault: auth_server · discovery.issuer");
}
