//! Scopes, calls, dry runs and documents, held to a `smoke.toml`.

use serde_json::json;

use super::{PLAIN, named, play};
use crate::demo::faults::{Fault, HEALTHY};
use crate::demo::http::Response;
use crate::report::{Mark, Outcome};

fn with(config: &'static str) -> Fault {
    HEALTHY.config(config)
}

#[tokio::test]
async fn the_example_holds_against_the_demo() {
    let played = play(HEALTHY.flags(|args| {
        (args.config, args.enable_writes) =
            (Some(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/smoke.toml").into()), true)
    }))
    .await;
    played.assert_clean();
    let passed =
        |id: &str| played.report.checks.iter().filter(|check| check.id == id && check.outcome == Mark::Pass).count();
    assert_eq!(
        ["calls.contract", "scopes.tools", "writes.dry-run", "writes.read-refused", "documents.contract"].map(passed),
        [13, 3, 1, 1, 2]
    );
    played.assert_says("any", "calls.provenance", Mark::Pass, "site_source_untrusted");
}

#[tokio::test]
async fn a_scope_lists_what_is_missing_and_what_is_unexpected() {
    let played =
        play(with("[scope.write]\ntools = ['list_pages', 'get_page', 'gone']\nexact = true\nmin_tools = 9")).await;
    played.assert_says(
        "any",
        "scopes.tools",
        Mark::Fail,
        "missing: gone; unexpected: create_page, get_site_information; 4 tools listed, expected at least 9",
    );
    assert_eq!((played.report.outcome, played.with(Outcome::Pass).len()), (Outcome::Fail, 4));
}

#[tokio::test]
async fn turned_away_the_anonymous_scope_sees_nothing() {
    play(with("[scope.anonymous]\nforbidden = ['*']")).await.assert_clean();
    play(with("[scope.anonymous]\ntools = ['list_pages']")).await.assert_says(
        "any",
        "scopes.tools",
        Mark::Fail,
        "missing: list_pages",
    );
    assert_eq!(play(with("[[call]]\ntool = 'list_pages'\nscope = 'anonymous'")).await.report.outcome, Outcome::Fail);
}

#[tokio::test]
async fn scopes_by_oauth_reuse_the_registrations() {
    let config = "[scope.read]\noauth_scope = 'read'\nmin_tools = 3\n[scope.write]\n\
        oauth_scope = 'write'\nmin_tools = 4\n[scope.admin]\noauth_scope = 'admin'\nmin_tools = 5";
    let played = play(Fault { config, ..PLAIN }).await;
    played.assert_clean();
    assert_eq!(played.requests(|request| request.path == "/register").len(), 4);
}

#[tokio::test]
async fn a_scope_that_needs_a_person_leaves_the_run_incomplete() {
    let played =
        play(with("[scope.editor]\noauth_scope = 'write'\nmin_tools = 1").setup(|state| state.login = true)).await;
    assert_eq!((played.report.outcome, played.with(Outcome::Pass).len()), (Outcome::Incomplete, 4));
}

#[tokio::test]
async fn a_stale_bearer_that_nothing_needs_is_only_a_warning() {
    let played = play(named("bearer-is-stale").config("")).await;
    assert!(played.report.success);
    played.assert_says("any", "token.accepted", Mark::Warn, "READ_BEARER");
}

#[tokio::test]
async fn each_way_in_which_a_call_can_fail_is_named() {
    for (config, words, party) in [
        ("[[call]]\ntool = 'list_page'", "did you mean `list_pages`", "server"),
        ("[[call]]\ntool = 'get_page'\narguments = { slug = 1 }", "do not fit its inputSchema at /slug", "config"),
        ("[[call]]\ntool = 'get_page'\narguments = { slug = 'gone' }", "isError", "tool"),
        ("[[call]]\ntool = 'list_pages'\nis_error = true", "an error was expected", "tool"),
        ("[[call]]\ntool = 'list_pages'\nexpect = [{ path = '$.dat' }]", "$.dat matches nothing", "tool"),
        ("[[call]]\ntool = 'list_pages'\nmax_ms = 0", "over max_ms", "tool"),
    ] {
        let played = play(with(config)).await;
        played.assert_says("claude", "calls.contract", Mark::Fail, words);
        assert_eq!(played.json()["failure_attribution"], party, "{config}");
        assert!(played.requests(|request| request.json["params"]["arguments"]["slug"] == 1).is_empty());
    }
}

#[tokio::test]
async fn an_unmarked_tool_is_called_only_on_the_operators_word() {
    let unmarked = |config| with(config).setup(|state| state.tools[1].1["annotations"] = json!({}));
    let refused = play(unmarked("[[call]]\ntool = 'list_pages'")).await;
    assert!(!refused.report.success && refused.requests(|request| request.tool() == "list_pages").is_empty());
    let vouched = play(unmarked("[[call]]\ntool = 'list_pages'\nread_only = true")).await;
    assert!(vouched.report.success && vouched.requests(|request| request.tool() == "list_pages").len() == 4);
}

#[tokio::test]
async fn structured_content_is_held_to_the_output_schema() {
    let played = play(PLAIN.intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| result["structuredContent"]["success"] = json!("private"))
    }))
    .await;
    played.assert_says("claude", "calls.result", Mark::Fail, "at /success");
    assert!(!played.json().to_string().contains("\\\"private"));
}

#[tokio::test]
async fn no_dry_run_is_sent_without_its_proof_or_a_steady_witness() {
    for fault in [named("dry-run-undeclared"), named("witness-unsteady"), named("dry-run-writes").flags(|_| {})] {
        assert!(play(fault).await.requests(|request| request.tool() == "create_page").is_empty(), "{}", fault.name);
    }
}

#[tokio::test]
async fn a_dry_run_is_never_sent_twice() {
    let limited = named("dry-run-writes").intercept(|_, request| {
        (request.tool() == "create_page").then(|| Response::empty(429).header("retry-after", "0"))
    });
    for (fault, outcome) in [(limited, Outcome::Incomplete), (named("dry-run-writes"), Outcome::Fail)] {
        let played = play(fault).await;
        assert_eq!(
            (played.requests(|request| request.tool() == "create_page").len(), played.report.outcome),
            (1, outcome)
        );
    }
}

#[tokio::test]
async fn a_path_narrows_an_unsteady_witness() {
    let config = "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'probe' }\n\
        witness = { tool = 'list_pages', path = '$.data' }";
    play(named("witness-unsteady").config(config)).await.assert_says(
        "any",
        "writes.dry-run",
        Mark::Pass,
        "list_pages did not change",
    );
}

#[tokio::test]
async fn drifting_copies_are_caught() {
    let config = "[[document]]\nurl = '/.well-known/oauth-protected-resource'\n\
        same_as = { url = '/.well-known/oauth-protected-resource/mcp', paths = ['$.resource', \
        '$.scopes_supported', '$.typo'] }";
    let played = play(named("metadata-copies-differ").config(config)).await;
    played.assert_says(
        "any",
        "documents.contract",
        Mark::Fail,
        "$.scopes_supported is [\"mcp\"] here, but [\"read\",\"write\",\"admin\"] in",
    );
    played.assert_says("any", "documents.contract", Mark::Fail, "$.typo matches nothing");
    play(with("[[document]]\nurl = '/gone.md'")).await.assert_says("any", "documents.contract", Mark::Fail, "404");
}

#[tokio::test]
async fn the_readers_dry_run_passes_only_on_a_refusal() {
    use crate::demo::faults::Interceptor;
    use crate::demo::http::{Request, Response};
    fn to_the_reader(request: &Request, result: serde_json::Value) -> Option<Response> {
        let answer = || Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result}));
        (request.tool() == "create_page" && request.bearer() == crate::demo::BEARERS[0].1).then(answer)
    }
    const PROBE: &str = "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'a' }\n\
        expect = [{ path = '$.data.dry_run', equals = true }]";
    let cases: [(Interceptor, _, _); 5] = [
        (|_, request| to_the_reader(request, json!({"structuredContent": {"created": "a"}})), Mark::Warn, "neither"),
        (
            |_, request| to_the_reader(request, json!({"content": [{"type": "text", "text": "Permission denied"}]})),
            Mark::Warn,
            "neither",
        ),
        (
            |_, request| {
                to_the_reader(request, json!({"isError": true, "content": [{"type": "text", "text": "nein"}]}))
            },
            Mark::Pass,
            "nein",
        ),
        (
            |_, request| {
                to_the_reader(request, json!({"structuredContent": {"data": {"dry_run": true}, "scope": "denied"}}))
            },
            Mark::Fail,
            "may call",
        ),
        (
            |_, request| {
                to_the_reader(request, json!({})).map(|_| Response::rpc_error(request, 200, -32603, "nil pointer"))
            },
            Mark::Skip,
            "nil pointer",
        ),
    ];
    for (intercept, mark, words) in cases {
        play(named("reader-may-write").config(PROBE).intercept(intercept)).await.assert_says(
            "any",
            "writes.read-refused",
            mark,
            words,
        );
    }
}

#[tokio::test]
async fn an_envelope_that_says_no_is_no_witness() {
    let played = play(named("dry-run-writes").intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| result["structuredContent"] = json!({"success": false}))
            .filter(|_| request.tool() == "list_pages")
    }))
    .await;
    played.assert_says("any", "writes.dry-run", Mark::Fail, "success: false");
    assert!(played.requests(|request| request.tool() == "create_page").is_empty());
}
