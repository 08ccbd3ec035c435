//! The scripts that pipelines call. Each variable in the table of `docs/ci.md` is tried here.

use crate::{BINARY, Home, READ_BEARER, Ran, Server, WRITE_BEARER};

const READY: &str = "check-agent-ready.sh";
const GATE: &str = "smoke-agent-interop.sh";
const LIVE: &str = "smoke-mcp-live.sh";

fn script(home: &Home, name: &str, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
    let path = format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR"));
    home.command("bash")
        .arg(path)
        .env("MCP_SMOKE_BIN", BINARY)
        .envs(env.iter().copied())
        .args(arguments)
        .output()
        .unwrap()
        .into()
}

#[test]
fn check_agent_ready_counts_and_registers_nothing() {
    let (healthy, broken, home) = (Server::start(&[]), Server::start(&["--fault", "s256-not-advertised"]), Home::new());
    let ran = script(&home, "check-agent-ready.sh", &[], &[healthy.origin(), "-vv"]);
    ran.exits(0, "34 of 34 discovery checks hold");
    assert!(!ran.stdout.contains("/register →"));
    script(&home, "check-agent-ready.sh", &[("BASE_URL", &broken.url)], &["--profile", "gemini"])
        .exits(0, "9 of 10 discovery checks hold");
    script(&home, "check-agent-ready.sh", &[], &[&broken.url]).exits(1, "S256");
}

#[test]
fn smoke_mcp_live_passes_its_tokens_on() {
    let (server, home) = (Server::start(&[]), Home::new());
    let env = [
        ("MCP_BASE_URL", server.origin()),
        ("MCP_ACCESS_TOKEN", READ_BEARER),
        ("MCP_SMOKE_ENABLE_WRITES", "1"),
        ("MCP_WRITE_ACCESS_TOKEN", WRITE_BEARER),
    ];
    script(&home, "smoke-mcp-live.sh", &env, &["-v"]).exits(0, "✓ writes.read-refused");
    script(&home, "smoke-mcp-live.sh", &env[..3], &[]).exits(2, "WRITE_BEARER");
    script(&home, "smoke-mcp-live.sh", &[], &[]).exits(2, "MCP_BASE_URL");
}

#[test]
fn smoke_agent_interop_adds_gemini_only_with_its_redirect_uri() {
    let (server, home) = (Server::start(&[]), Home::new());
    let env = [
        ("BASE_URL", server.origin()),
        ("SMOKE_GEMINI_PROBE", "1"),
        ("GEMINI_REDIRECT_URI", "https://own.test/callback"),
    ];
    script(&home, "smoke-agent-interop.sh", &env[..1], &[]).exits(0, "2 of 2 clients work");
    script(&home, "smoke-agent-interop.sh", &env[..2], &[]).exits(2, "needs GEMINI_REDIRECT_URI");
    script(&home, "smoke-agent-interop.sh", &env, &["-v"])
        .exits(0, "3 of 3 clients work")
        .exits(0, "https://own.test/callback");
}

#[test]
fn the_action_passes_its_inputs_as_data() {
    let (server, home) = (Server::start(&["--fault", "waf-blocks-claude"]), Home::new());
    let inputs = [
        ("INPUT_URL", server.url.as_str()),
        ("INPUT_PROFILES", "claude,gemini"),
        ("INPUT_ARGS", "--header\n  X-Note: $(touch pwned) two words\r\n"),
        ("GITHUB_OUTPUT", "outputs"),
        ("MCP_SMOKE_BIN", BINARY),
    ];
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action/run.sh");
    Ran::from(home.command("bash").arg(script).envs(inputs).output().unwrap()).exits(1, "1 of 2 clients work");
    assert_eq!(home.read("outputs"), "outcome=fail\n");
    assert!(home.read("mcp-smoke-reports/junit.xml").contains("edge.blocked") && !home.0.path().join("pwned").exists());
}

/// A wrapper that is pointed at a demo server.
struct Pipeline {
    script: &'static str,
    server: Server,
    home: Home,
}

impl Pipeline {
    fn new(script: &'static str, demo: &[&str]) -> Self {
        Self { script, server: Server::start(demo), home: Home::new() }
    }

    fn run(&self, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        let url = [("BASE_URL", self.server.origin()), ("MCP_BASE_URL", self.server.origin())];
        script(&self.home, self.script, &[&url, env].concat(), arguments)
    }
}

#[test]
fn every_variable_in_the_manual_is_tried_here() {
    let (manual, tests) = (include_str!("../../docs/ci.md"), include_str!("scripts.rs"));
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let mut names: Vec<&str> = rows.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    names.retain(|name| !name.ends_with(".sh") && !name.contains(' '));
    assert_eq!(names.len(), 40, "{names:?}");
    for name in names {
        assert!(tests.contains(&format!("(\"{name}\", ")), "{name}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_before_any_request() {
    let (gate, live) = (Pipeline::new(GATE, &[]), Pipeline::new(LIVE, &[]));
    let (token, calls) = (("MCP_ACCESS_TOKEN", READ_BEARER), ("MCP_SMOKE_SESSION_CALLS", "2"));
    let catalogue = ("MCP_SMOKE_VERIFY_WRITE_CATALOGUE", "1");
    for (pipeline, env, words) in [
        (&gate, vec![("SMOKE_LIVE", "0")], "SMOKE_LIVE is off"),
        (&gate, vec![("SMOKE_GEMINI_PROBE", "2")], "must be 1 or 0"),
        (&gate, vec![("CLIENT_NAME", "mine")], "profiles = [\"NAME.toml\"] in smoke.toml"),
        (&gate, vec![("GEMINI_CLIENT_NAME", "mine")], "[registration] client_name"),
        (&gate, vec![("GEMINI_CLIENT_ID", "mine")], "smoke.toml: [client.gemini] client_id"),
        (&gate, vec![("SITE_URL", "http://127.0.0.1:1"), ("WWW_URL", "http://127.0.0.1:2")], "differs from WWW_URL"),
        (&live, vec![("MCP_SMOKE_LIVE", "0")], "MCP_SMOKE_LIVE is off"),
        (&live, vec![("MCP_SMOKE_VERIFY_DEPLOY", "1")], "say in smoke.toml"),
        (&live, vec![("MCP_SESSION_ID", "abc")], "a session of its own"),
        (&live, vec![("MCP_SMOKE_DELAY", "3")], "waits out a rate limit"),
        (&live, vec![token, calls, ("MCP_SMOKE_SESSION_DELAY", "0.5")], "waits out a rate limit"),
        (&live, vec![token, calls, ("MCP_SMOKE_SESSION_ARGS", r#"{"a":1}"#)], "smoke.toml: a [[call]]"),
        (&live, vec![calls], "needs MCP_ACCESS_TOKEN"),
        (&live, vec![("MCP_SMOKE_SESSION_CALLS", "many")], "whole number"),
        (&live, vec![catalogue], "needs MCP_WRITE_ACCESS_TOKEN"),
        (&live, vec![catalogue, ("MCP_WRITE_ACCESS_TOKEN", WRITE_BEARER)], "smoke.toml: [scope.write] tools"),
    ] {
        pipeline.run(&env, &[]).exits(2, words);
        assert!(!pipeline.home.0.path().join("results").exists());
    }
}

#[test]
fn a_smoke_toml_takes_the_place_of_the_scripts_own_contract() {
    let (gate, live) = (Pipeline::new(GATE, &[]), Pipeline::new(LIVE, &[]));
    let site = ("WWW_URL", gate.server.origin());
    gate.home.write("smoke.toml", "# ${WWW_URL}\n[[write_probe]]\ntool = 'create_page'");
    gate.run(&[site], &[]).exits(2, "[[document]] url = \"${WWW_URL}/auth.md\"");
    gate.run(&[("WRITE_TEST_SLUG", "a")], &["--enable-writes"]).exits(2, "slug = \"${WRITE_TEST_SLUG}\"");
    gate.home.write("own.toml", "[[document]]\nurl = '${WWW_URL}/auth.md'");
    gate.run(&[site], &["--config=own.toml", "-v"]).exits(0, "✓ documents.contract");

    live.home.write("smoke.toml", "[scope.read]\nmin_tools = 9");
    let token = ("MCP_ACCESS_TOKEN", READ_BEARER);
    live.run(&[token], &[]).exits(1, "expected at least 9");
    live.run(&[token, ("MCP_SMOKE_SESSION_CALLS", "2")], &[]).exits(2, "Say it in smoke.toml");
    live.run(&[("MCP_SMOKE_VERIFY_WRITE_CATALOGUE", "1")], &[]).exits(2, "exact = true");
}

#[test]
fn a_dead_token_fails_with_or_without_a_smoke_toml() {
    let (gate, live) = (Pipeline::new(GATE, &[]), Pipeline::new(LIVE, &[]));
    let dead = "expired-1234567";
    gate.run(&[("READ_BEARER", dead)], &[]).exits(1, "fault: config");
    gate.run(&[("ADMIN_BEARER", dead)], &[]).exits(1, "fault: config");
    live.run(&[("MCP_WRITE_ACCESS_TOKEN", dead)], &[]).exits(1, "fault: config");
    live.home.write("smoke.toml", "");
    live.run(&[("MCP_ACCESS_TOKEN", dead)], &[]).exits(1, "fault: config");
}

#[test]
fn the_gate_checks_the_envelope_where_the_tool_is_listed() {
    let checks = Pipeline::new(GATE, &[]).run(&[("SMOKE_LIVE", "1")], &["--format", "json"]).json()["checks"].take();
    let held = |check: &&serde_json::Value| check["id"] == "calls.contract" && check["outcome"] == "pass";
    assert_eq!(checks.as_array().unwrap().iter().filter(held).count(), 2 * 3);
    Pipeline::new(GATE, &["--fault", "envelope-changed"]).run(&[], &[]).exits(1, "calls.contract");
}

#[test]
fn the_gate_honours_its_variables() {
    let gate = Pipeline::new(GATE, &[]);
    let expecting = [
        ("READ_BEARER", READ_BEARER),
        ("ADMIN_BEARER", WRITE_BEARER),
        ("EXPECT_READ_TOOLS_MIN", "8"),
        ("EXPECT_ADMIN_TOOLS_MIN", "9"),
        ("EXPECTED_READ_TOOLS_JSON", r#"["for_readers"]"#),
        ("EXPECTED_ADMIN_TOOLS_JSON", r#"["for_admins"]"#),
    ];
    let ran = gate.run(&expecting, &[]);
    for words in ["at least 8", "at least 9", "missing: for_readers", "missing: for_admins"] {
        ran.exits(1, words);
    }
    let choosing = [
        ("SMOKE_DCR_PROBE", "1"),
        ("CLAUDE_REDIRECT_URI", "https://one.test/cb"),
        ("CHATGPT_REDIRECT_URI", "https://two.test/cb"),
        ("GEMINI_REDIRECT_URI", "https://three.test/cb"),
        ("SMOKE_ENABLE_WRITES", "1"),
        ("WRITE_BEARER", WRITE_BEARER),
        ("WRITE_TEST_SLUG", "posts/own-slug"),
        ("INTEROP_RESULT_FILE", "own.jsonl"),
        ("CLIENT_RUNTIME_VERSION", "7.7"),
    ];
    let ran = gate.run(&choosing, &["-vv"]);
    for words in ["one.test/cb", "two.test/cb", "GEMINI_REDIRECT_URI has no effect", "posts/own-slug", "/register →"]
    {
        ran.exits(0, words);
    }
    assert_eq!(gate.home.lines("own.jsonl")[0]["client_runtime_version"], "7.7");
    let unregistered = gate.run(&[("SMOKE_DCR_PROBE", "0"), ("READ_BEARER", READ_BEARER)], &["-vv"]);
    assert!(!unregistered.exits(0, "✓ calls.contract").stdout.contains("/register →"));
}

#[test]
fn the_website_is_held_to_the_server() {
    let (ready, gate) = (Pipeline::new(READY, &[]), Pipeline::new(GATE, &[]));
    let site = format!("{}/", gate.server.origin());
    ready.run(&[("WWW_URL", &site)], &[]).exits(1, &format!("lacks \"{}/mcp\"", ready.server.origin()));
    gate.run(&[("SITE_URL", &site)], &[]).exits(1, "/.well-known/ai-catalog.json");
    gate.run(&[("WWW_URL", &site)], &[]).exits(1, "/.well-known/agent-skills/index.json");
}

#[test]
fn the_post_deploy_run_honours_its_variables() {
    let live = Pipeline::new(LIVE, &[]);
    let env = [
        ("MCP_SMOKE_LIVE", "1"),
        ("MCP_ACCESS_TOKEN", READ_BEARER),
        ("MCP_WRITE_ACCESS_TOKEN", WRITE_BEARER),
        ("MCP_SMOKE_DELAY", "0"),
        ("MCP_SMOKE_BURST", "1"),
        ("MCP_SMOKE_BURST_COUNT", "13"),
        ("MCP_SMOKE_SESSION_CALLS", "3"),
        ("MCP_SMOKE_SESSION_TOOL", "list_pages"),
        ("MCP_SMOKE_SESSION_ARGS", "{ }"),
        ("MCP_SMOKE_ENABLE_WRITES", "1"),
        ("MCP_SMOKE_WRITE_SLUG", "posts/own-slug"),
    ];
    let ran = live.run(&env, &["-vv"]);
    ran.exits(0, "list_pages #3").exits(0, "posts/own-slug");
    assert!(ran.stdout.lines().any(|line| line.contains("transport.burst") && line.contains("13")), "{}", ran.stdout);
    live.run(&[("MCP_SMOKE_BURST_COUNT", "13")], &[]).exits(0, "has no effect without MCP_SMOKE_BURST=1");
}

#[test]
fn the_write_catalogue_must_be_the_manifests() {
    let live = Pipeline::new(LIVE, &[]);
    let env = [
        ("MCP_WRITE_ACCESS_TOKEN", WRITE_BEARER),
        ("MCP_SMOKE_VERIFY_WRITE_CATALOGUE", "1"),
        ("MCP_TOOL_REGISTRY_MANIFEST", "tools.json"),
    ];
    let with_tools = |names: &[&str]| {
        let tools: Vec<_> = names.iter().map(|name| serde_json::json!({"name": name})).collect();
        live.home.write("tools.json", &serde_json::to_string(&tools).unwrap());
        live.run(&env, &[])
    };
    if live.home.command("jq").arg("--version").output().is_err() {
        with_tools(&["list_pages"]).exits(2, "install jq");
        return;
    }
    with_tools(&["get_site_information", "list_pages", "get_page", "create_page"]).exits(0, "4 of 4");
    with_tools(&["get_site_information", "list_pages", "get_page", "gone"])
        .exits(1, "missing: gone; unexpected: create_page");
    with_tools(&[]).exits(2, "must be a JSON array of tools");
}
