use crate::{BINARY, Home, READ_BEARER, Ran, Server, WRITE_BEARER};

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
