//! Tests how flags, variables and `smoke.toml` become a plan.

use clap::Parser;
use std::path::Path;

use super::*;
use crate::base::source::Source;
use crate::model::contract::Bearer;
use crate::model::contract::Credential;

fn plan(flags: &str, env: &[(&str, &str)], toml: &str) -> Result<Plan, String> {
    let arguments = Arguments::parse_from(flags.split_whitespace());
    let env: Env = env.iter().copied().collect();
    let file = File::parse(
        Source::new("smoke.toml", toml),
        "".as_ref(),
        &env,
        &skip::unused_tables(&skip::read(&arguments.run.skip).map_err(|error| error.0)?),
    );
    file.and_then(|file| Plan::new(Some(parse_target("http://127.0.0.1:1/mcp")?.into()), &arguments.run, &env, &file))
        .map_err(|error| error.0)
}

#[track_caller]
fn refused(flags: &str, env: &[(&str, &str)], toml: &str, words: &str) {
    let error = plan(flags, env, toml).err().expect(toml);
    assert!(error.contains(words) && !error.contains("s3cret"), "{error}");
}

#[test]
fn mistakes_in_the_file_are_named_with_their_line() {
    for (toml, words) in [
        (
            "[scope.read]\ntokne = 's3cret'",
            "line 2: unknown key `tokne`; the nearest known key is `token`\n  2 | tokne = …",
        ),
        ("\n[scopes.read]", "line 2: unknown key `scopes`; the nearest known key is `scope`"),
        (
            "[[call]]\ntool = 'a'\nexpect = [\n{ path = '$', equal = 1 }]",
            "line 4: unknown key `equal`; the nearest known key is `equals`",
        ),
        ("[[call]]\ntool = 'a'\nexpect = [{ path = 'data' }]", "line 3: `data` is not a JSONPath"),
        ("[[call]]\ntool = 'a'\nexpect = [{ path = '$', matches = '(' }]", "not a regular expression"),
        ("[[call]]\narguments = {}", "line 1: missing field `tool`"),
        ("[[call]]\ntool = 'a'\nschema = 'gone.json'", "cannot read gone.json"),
        ("[call]\ntool = 'a'", "write [[name]]"),
        ("[scope.read]\ntools = 's3cret'", "line 2: this value must be an array"),
        ("[scope.read]\ntoken = 's3cret", "line 2"),
        ("[scope.read]\ntoken = '${GONE}'", "line 2: the environment variable GONE is not set"),
        ("[scope.anonymous]\ntoken = 's3cret'", "sends no token"),
        ("[scope.read]\nclient_id = 'ci'", "line 1: [scope.read] needs both"),
        ("[scope.read]\nclient_secret = 's3cret'\nclient_id = ' '", "needs both"),
        ("[scope.read]\ntoken = 's3cret'\nheaders = { key = 's3cret' }", "more than one credential"),
        ("[scope.read]\nheaders = { 's3cret key' = 'a' }", "not a header's"),
        ("[scope.read]\nheaders = { Key = 's3cret', key = 's3cret' }", "twice"),
        ("[scope.read]\nheaders = { key = \"s3cret\\nb\" }", "not on one line"),
        ("[guards]\nforeign_token = 's3cret s3cret'", "line 2: foreign_token does not hold one token"),
        ("[client.cluade]\nclient_id = 'a'", "did you mean `claude`"),
        ("profiles = []", "no profile"),
        ("format = 2", "newer mcp-smoke"),
        ("[[document]]\nurl = 'auth.md'", "must begin with /"),
        ("[[write_probe]]\ntool = 'a'\narguments = { dry_run = false }", "always sends dry_run = true"),
    ] {
        refused("", &[], toml, words);
    }
}

#[test]
fn an_expectation_without_a_credential_is_a_usage_error() {
    refused("", &[], "[scope.read]\ntools = ['a']", "set READ_BEARER");
    refused("", &[], "[scope.read]\ntoken = '${GONE:-}'\nmin_tools = 1", "set READ_BEARER");
    refused(
        "",
        &[("EXPECT_ADMIN_TOOLS_MIN", "3"), ("ADMIN_BEARER", "")],
        "",
        "EXPECT_ADMIN_TOOLS_MIN is set, but the scope `admin` has no credential",
    );
    refused("", &[("READ_BEARER", "t")], "[[call]]\ntool = 'a'\nscope = 'raed'", "did you mean `read`");
    refused("--enable-writes", &[], "", "WRITE_BEARER");
    refused("", &[("MCP_SMOKE_ENABLE_WRITES", "1")], "[[write_probe]]\ntool = 'a'", "WRITE_BEARER");
}

#[test]
fn a_skipped_stage_needs_no_credential() {
    let toml = "[login]\nfields = { a = '${GONE}' }\n[scope.read]\ntoken = '${GONE}'\ntools = ['a']";
    assert!(
        plan(
            "--skip authorize,initialize,calls,scopes,writes",
            &[("SMOKE_ENABLE_WRITES", "1"), ("EXPECT_READ_TOOLS_MIN", "1")],
            toml
        )
        .is_ok()
    );
}

#[test]
fn bad_flags_and_variables_are_named() {
    refused("--skip tool", &[], "", "did you mean `tools`");
    refused("--header s3cret", &[], "", "'Name: value'");
    refused("--ca-cert Cargo.toml", &[], "", "no readable PEM certificate");
    refused("", &[("READ_BEARER", "s3cret and more")], "", "READ_BEARER does not hold one token");
    refused(
        "",
        &[("READ_BEARER", "t"), ("EXPECTED_READ_TOOLS_JSON", "[a")],
        "",
        "EXPECTED_READ_TOOLS_JSON must be a JSON array",
    );
    refused("", &[("SMOKE_ENABLE_WRITES", "maybe")], "", "must be 1 or 0");
    refused("", &[("CLAUDE_REDIRECT_URI", "callback")], "", "CLAUDE_REDIRECT_URI is not a URL");
    for (url, words) in [
        ("example.com/mcp", "must begin with https://"),
        ("localhost:3000", "must begin with https://"),
        ("http://u:s3cret@h:x/", "the URL is malformed"),
    ] {
        assert!(parse_target(url).unwrap_err().0.contains(words), "{url}");
    }
}

#[test]
fn a_bearer_is_the_same_however_it_was_pasted() {
    for pasted in ["abc", "Bearer abc\n", " bearer  abc\r\n", "Authorization: Bearer abc", "\"abc\"", "\u{feff}abc"] {
        let plan = plan("", &[("T", pasted), ("WRITE_BEARER", pasted)], "\u{feff}[scope.read]\r\ntoken = \"${T}\"\r\n")
            .unwrap();
        assert!(
            plan.policy.contract.scopes.len() == 2
                && plan
                    .policy
                    .contract
                    .scopes
                    .iter()
                    .all(|scope| matches!(&scope.credential, Credential::Bearer(bearer) if bearer.token == "abc")),
            "{pasted:?}"
        );
    }
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let toml = "profiles = ['codex']\n[scope.read]\ntoken = 'file'\ntools = ['file']";
    let env = [
        ("READ_BEARER", "env"),
        ("EXPECTED_READ_TOOLS_JSON", "[\"env\"]"),
        ("INTEROP_RESULT_FILE", "env.jsonl"),
        ("GEMINI_REDIRECT_URI", "https://own.test/cb"),
    ];
    let flagged = plan("--profile gemini --result-file flag.jsonl", &env, toml).unwrap();
    assert_eq!(
        (flagged.policy.profiles[0].behaviour.registration.redirect_uri.as_str(), flagged.results.file),
        ("https://own.test/cb", Some("flag.jsonl".into()))
    );
    assert_eq!(
        (&flagged.policy.contract.stand_in().unwrap().credential, &flagged.policy.contract.scopes[0].tools[..]),
        (&Credential::Bearer(Bearer::given("env", "READ_BEARER")), &["env".to_owned()][..])
    );
    let plain = plan("", &[("INTEROP_RESULT_FILE", "")], toml).unwrap();
    assert_eq!(
        (plain.policy.profiles[0].name.as_str(), plain.results.file),
        ("codex", Some("results/interop.jsonl".into()))
    );
}

#[test]
fn files_of_format_1_open_whole() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/smoke-1.toml");
    let args = RunArgs { config: Some(sample), enable_writes: true, ..RunArgs::default() };
    let plan = Plan::load(None, &args, &Env::from_iter([("SECRET", "s3cret")])).unwrap();
    let contract = &plan.policy.contract;
    assert_eq!(
        [
            contract.scopes.len(),
            contract.calls.len(),
            contract.writes.len(),
            contract.documents.len(),
            plan.static_clients.len()
        ],
        [3, 1, 1, 1, 1]
    );
    assert_eq!(contract.writes[0].arguments, serde_json::json!({"on": "2026-01-02", "preview": true}));
    let own = &plan.policy.profiles[1];
    assert_eq!(
        (
            own.name.as_str(),
            own.behaviour.http.user_agent.as_str(),
            own.behaviour.limits.tools,
            own.behaviour.mcp.follows_cursor
        ),
        ("in-house", "in-house/2", 40, false)
    );
}

#[test]
fn an_unsupported_proxy_matters_only_where_it_would_be_used() {
    let socks = "socks5://u:s3cret@proxy.test";
    refused("", &[("ALL_PROXY", socks)], "", "ALL_PROXY must be the URL of an http:// or https:// proxy");
    for other in [("NO_PROXY", "*"), ("no_proxy", "a.test, 127.0.0.0/8"), ("http_proxy", "proxy.test:3128")] {
        assert!(plan("", &[("ALL_PROXY", socks), other], "").is_ok(), "{other:?}");
    }
    let proxies = plan("", &[("HTTPS_PROXY", socks)], "").unwrap().network.proxies;
    assert!(proxies.check(&"https://login.test/".parse().unwrap()).unwrap_err().starts_with("HTTPS_PROXY must"));
}

#[test]
fn a_plain_header_is_no_secret() {
    let plan = plan("--header X-Debug:true --header X-Tenant:site --header X-Other:letmein", &[], "").unwrap();
    assert_eq!(plan.secrets.redact("true get_site_information letmein"), "true get_site_information REDACTED");
}
