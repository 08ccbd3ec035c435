//! No output overwrites another file of the same command, and a full disk loses nothing.

use std::fs;
use std::os::unix::fs::symlink;

use crate::{BINARY, Home, Ran, Server};

impl Home {
    /// Runs with no room for a single byte in any file.
    pub fn run_on_a_full_disk(&self, arguments: &[&str]) -> Ran {
        let script = r#"trap '' XFSZ; ulimit -f 0; exec "$@""#;
        self.command("sh").args(["-c", script, "sh", BINARY]).args(arguments).output().unwrap().into()
    }

    fn refuses(&self, line: &str, words: &str) {
        self.run(&line.split(' ').collect::<Vec<_>>()).exits(2, words).exits(2, "would be overwritten");
    }
}

#[test]
fn no_output_may_name_the_script_of_a_listed_server() {
    let home = Home::new();
    home.write("server.sh", "kept");
    home.write("mcp.json", r#"{"mcpServers": {"own": {"command": "sh", "args": ["server.sh"]}}}"#);
    home.refuses("run --targets mcp.json --html server.sh", "is part of a server's command");
    assert_eq!(home.read("server.sh"), "kept");
}

#[test]
fn no_output_may_name_an_input() {
    let home = Home::new();
    fs::create_dir(home.0.path().join("conf")).unwrap();
    home.write("conf/a.toml", "profiles = ['mine.toml']\n[[call]]\ntool = 'x'\nschema = '${NAME:-s}.json'");
    let inputs = ["b.json", "smoke.toml", "own.toml", "ca.pem", "list", "conf/mine.toml", "conf/s.json", "server.sh"];
    for name in inputs {
        home.write(name, "kept");
    }
    for output in ["--report", "--html", "--markdown", "--junit", "--har", "--result-file", "--write-baseline"] {
        home.refuses(&format!("demo {output} smoke.toml"), "is the configuration");
    }
    for (line, words) in [
        ("demo --baseline-report b.json --report b.json", "is the file of --baseline-report"),
        ("demo --baseline-report b.json --result-file b.json", "give the result file another name"),
        ("demo --profile claude,own.toml --junit own.toml", "is a profile"),
        ("demo --config conf/a.toml --har conf/a.toml", "is the configuration"),
        ("demo --config conf/a.toml --har conf/mine.toml", "is a profile"),
        ("demo --config conf/a.toml --skip calls --har conf/s.json", "is the schema of a [[call]]"),
        ("run --targets list --html list", "is the file of --targets"),
        ("run --html server.sh -- sh server.sh", "is part of the server's command"),
        ("observe http://127.0.0.1:1/mcp --ca-cert ca.pem --har ca.pem", "is the file of --ca-cert"),
        ("clients verify --client codex --executable /bin/sh --report smoke.toml", "is the configuration"),
        ("baseline extract b.json -o b.json", "is the report that is read"),
    ] {
        home.refuses(line, words);
    }
    for name in inputs {
        assert_eq!(home.read(name), "kept");
    }
    assert!(!home.0.path().join("results").exists());
}

#[test]
fn another_spelling_is_the_same_file() {
    let home = Home::new();
    let path = |name: &str| home.0.path().join(name);
    home.write("b.json", "kept");
    fs::hard_link(path("b.json"), path("hard")).unwrap();
    symlink("b.json", path("soft")).unwrap();
    symlink(".", path("here")).unwrap();
    symlink("out/new.json", path("dangling")).unwrap();
    for alias in ["hard", "soft", "./b.json", "here/b.json", "missing/../b.json", "missing/../hard"] {
        home.refuses(&format!("demo --baseline-report b.json --report {alias}"), "(b.json)");
    }
    for alias in ["out/new.json", "dangling", "here/out/./new.json", "out/deep/../new.json"] {
        home.refuses(&format!("demo --report out/new.json --junit {alias}"), "is the file of --report");
    }
    home.refuses("demo --write-baseline x --report x", "is the file of --write-baseline");
    home.refuses("observe http://127.0.0.1:1/mcp --html x --write-profile x", "is the file of --html");
}

#[test]
fn streams_and_devices_may_be_shared() {
    let arguments = "demo --report /dev/stdout --junit /dev/stdout --html /dev/null --result-file /dev/null";
    Home::new().run(&arguments.split(' ').collect::<Vec<_>>()).exits(0, "<testsuites");
}

#[test]
fn init_on_a_full_disk_leaves_no_file() {
    let (server, home) = (Server::start(&[]), Home::new());
    home.run_on_a_full_disk(&["init", &server.url]).exits(2, "cannot write smoke.toml");
    assert_eq!(fs::read_dir(home.0.path()).unwrap().count(), 0);
}
