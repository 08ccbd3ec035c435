//! Many servers in one run.

use serde_json::{Value, json};

use crate::{BINARY, Home, READ_BEARER, Server};

fn outcomes(report: &Value) -> Vec<&str> {
    report["servers"].as_array().unwrap().iter().map(|server| server["outcome"].as_str().unwrap()).collect()
}

#[test]
fn each_server_has_a_row_and_a_summary_and_a_silent_one_holds_up_none() {
    let (home, silent) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (good, bad) = (Server::start(&[]), Server::start(&["--fault", "gateway-502"]));
    let child = home.spawn(&[
        "run",
        &format!("http://{}/mcp", silent.local_addr().unwrap()),
        &good.url,
        &bad.url,
        "--jobs",
        "2",
    ]);
    let summaries = || {
        std::fs::read_to_string(home.0.path().join("results/interop.jsonl"))
            .unwrap_or_default()
            .matches("\"summary\"")
            .count()
    };
    crate::eventually(|| summaries() == 2);
    drop(silent);
    let ran = crate::Ran::from(child.wait_with_output().unwrap());
    ran.exits(1, "1 of 3 servers pass").exits(1, &format!("✓ {}", good.url)).exits(1, "fault: proxy · edge.gateway");
    assert_eq!(summaries(), 3);
}

#[test]
fn no_server_gets_anothers_credentials() {
    let (home, [a, b]) = (Home::new(), [(); 2].map(|()| Server::start(&["--fault", "login-needs-a-person"])));
    let run =
        |more: &[&str]| home.run_with(&[("READ_BEARER", READ_BEARER)], &[&["run", "--format", "json"], more].concat());
    assert_eq!(
        outcomes(&run(&[&a.url, &b.url]).exits(3, "which server they are for: READ_BEARER").json()),
        ["incomplete"; 2]
    );
    run(&[&a.url, &b.url, "--header", "X-Key: abcd"]).exits(2, "every server");
    let list = json!({"mcpServers": {
        "a": {"url": a.url, "headers": {"Authorization": "Bearer ${READ_BEARER}"}},
        "b": {"url": b.url},
        "local": {"command": BINARY, "args": ["demo", "--serve", "--stdio"]},
        "gone": {"command": "no-such-server"},
    }});
    home.write("mcp.json", &list.to_string());
    let ran = run(&["--targets", "mcp.json"]);
    assert!(
        outcomes(&ran.json()) == ["pass", "incomplete", "pass", "fail"] && !ran.stdout.contains(READ_BEARER),
        "{}",
        ran.stdout
    );
    home.write("smoke.toml", "[scope.read]\ntoken = '${READ_BEARER}'");
    run(&[&a.url, &b.url]).exits(2, "holds credentials");
    for secret in [
        "[scope.read]\nheaders = { Key = 'k' }",
        "[scope.read]\nclient_id = 'a'\nclient_secret = 'b'",
        "[guards]\nforeign_token = 't'",
    ] {
        home.write("other.toml", secret);
        run(&[&a.url, &b.url, "--config", "other.toml"]).exits(2, "holds credentials");
    }
    home.write("smoke.toml", &format!("url = '{}'\n{}", b.url, home.read("smoke.toml")));
    assert_eq!(outcomes(&run(&[&a.url, &b.url]).json()), ["incomplete", "pass"]);
}

#[test]
fn shards_split_the_list_and_report_merges_them() {
    let (home, servers) = (Home::new(), [(); 3].map(|()| Server::start(&[])));
    home.write("list", &servers.iter().chain(&servers).map(|server| format!("{}\r\n", server.url)).collect::<String>());
    let run = |shard: &str, file: &str| {
        home.run(&["run", "--targets", "list", "--profile", "gemini", "--shard", shard, "--result-file", file])
    };
    run("1/2", "one").exits(0, "2 of 2 servers");
    run("2/2", "two").exits(0, "1 of 1 server");
    run("0/2", "none").exits(2, "from 1 to N");
    run("4/4", "none").exits(2, "no server to test");
    assert_eq!(home.run(&["report", "one", "two", "--format", "json"]).json()["servers"].as_array().unwrap().len(), 3);
}

#[test]
fn the_deadline_is_for_the_whole_fleet() {
    let silent = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let [a, b, c] = silent.each_ref().map(|listener| format!("http://{}/mcp", listener.local_addr().unwrap()));
    Home::new().run(&["run", &a, &b, &c, "--jobs", "1", "--deadline", "0.5"]).exits(3, "3 could not finish");
    silent[2].set_nonblocking(true).unwrap();
    assert!(silent[2].accept().is_err());
}

#[test]
fn the_pages_of_a_fleet_begin_with_a_row_for_each_server() {
    let (home, good, bad) = (Home::new(), Server::start(&[]), Server::start(&["--fault", "gateway-502"]));
    home.write("list.json", &json!({"mcpServers": {"<up>": {"url": good.url}, "down": {"url": bad.url}}}).to_string());
    home.run(&["run", "--targets", "list.json", "--profile", "claude", "--html", "a.html", "--markdown", "a.md"]);
    let rows = "# ❌ 1 of 2 servers pass\n\n| server | claude | cause |\n|---|---|---|\n\
        | ✅ &lt;up&gt; | ✅ |  |\n| ❌ down | ❌ | fault: proxy · edge.gateway |\n";
    assert!(home.read("a.md").starts_with(rows), "{}", home.read("a.md"));
    let page = home.read("a.html");
    assert!(
        page.contains(r##"<a href="#server-1">down</a>"##)
            && page.contains(r#"id="server-1""#)
            && !page.contains("<up>")
    );
}

#[test]
fn an_expectation_is_never_dropped_for_want_of_a_server() {
    let (home, one, other) = (Home::new(), Server::start(&[]), Server::start(&[]));
    let (both, expecting) =
        (["run", &one.url, &other.url], [("EXPECT_READ_TOOLS_MIN", "9"), ("READ_BEARER", crate::READ_BEARER)]);
    home.run_with(&expecting, &both).exits(2, "EXPECT_READ_TOOLS_MIN needs a smoke.toml");
    home.write("smoke.toml", &format!("url = '{}'", one.origin()));
    home.run_with(&expecting, &both).exits(1, "expected at least 9");
    home.write("smoke.toml", "url = 'https://elsewhere.test/mcp'\n[scope.read]\ntoken = '${UNSET}'");
    home.run(&both).exits(0, "so it is ignored");
    home.run(&[&both[..], &["--config", "smoke.toml"]].concat()).exits(2, "not one of these servers");
}

#[cfg(unix)]
#[test]
fn a_low_limit_of_open_files_fails_no_server() {
    let (home, mut servers) = (Home::new(), json!({}));
    for number in 0..6 {
        servers[format!("s{number}")] =
            json!({"command": BINARY, "args": ["demo", "--serve", "--stdio"], "env": {"N": number}});
    }
    home.write("list", &json!({"mcpServers": servers}).to_string());
    for (limit, is_noted) in [("-Sn 64", false), ("-n 128", true)] {
        let script = format!("ulimit {limit} && exec \"$0\" run --targets list");
        let ran = crate::Ran::from(home.command("sh").args(["-c", &script, BINARY]).output().unwrap());
        ran.exits(0, "6 of 6 servers pass");
        assert_eq!(ran.stderr.contains("allows only 1 job at once"), is_noted);
    }
}

#[test]
fn a_list_that_would_not_fit_into_memory_is_refused() {
    let home = Home::new();
    home.write("list", &(0..10_001).map(|number| format!("http://127.0.0.1:9/{number}\n")).collect::<String>());
    home.run(&["run", "--targets", "list"]).exits(2, "limit of 10000 servers");
    home.run(&["run", "--targets", "list", "--shard", "1/9", "--junit", "a.xml"]).exits(2, "limit of 1000 servers");
}

#[test]
fn report_keeps_the_entries_of_a_list_apart() {
    let (home, server) = (Home::new(), Server::start(&[]));
    let entry = |tenant: &str| json!({"url": server.url, "headers": {"X-Tenant": tenant}});
    home.write("list", &json!({"mcpServers": {"a": entry("a"), "b": entry("b")}}).to_string());
    let fleet = home.run(&["run", "--targets", "list", "--profile", "gemini", "--format", "json"]).json();
    assert!(fleet["servers"][0]["checks"].as_array().unwrap().iter().any(|check| check["outcome"] == "pass"));
    let matrix = home.run(&["report", "--format", "json"]).json();
    let names: Vec<&Value> = matrix["servers"].as_array().unwrap().iter().map(|server| &server["listed_as"]).collect();
    assert_eq!(names, ["a", "b"]);
}
