//! Fixed keys, the client-credentials grant, and tokens for another audience.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::{PLAIN, named, play, play_with};
use crate::config::Plan;
use crate::demo::faults::credentials::{by_key, with_audiences};
use crate::demo::faults::{Fault, only, remove};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ISSUER_METADATA, READ_BEARER, Site};
use crate::model::stage::{Party, Stage};
use crate::report::{Mark, Outcome};

const PROBE: &str =
    "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'x' }\nwitness = { tool = 'list_pages' }";
const MACHINE: &str = "[scope.read]\nclient_id = 'ci'\nclient_secret = 'demo-ci-5d27e1b9'\noauth_scope = 'read'";
const BEHIND_A_LOGIN: Fault = Fault { config: MACHINE, ..PLAIN.setup(|state| state.login = true) };

fn with_config(fault: Fault, config: String) -> Fault {
    Fault { config: config.leak(), ..fault }
}

fn keyed() -> Fault {
    named("key-only").flags(|args| only(args, "gemini,codex"))
}

fn machine_grants(request: &Request) -> bool {
    request.field("grant_type") == "client_credentials"
}

fn checks_the_audience(site: &Site, request: &Request) -> Option<Response> {
    let audience = site.state().notes.get(request.bearer()).cloned();
    if audience.is_some_and(|audience| audience != site.url("/mcp")) {
        return Some(site.challenge(401, "error=\"invalid_token\""));
    }
    with_audiences(site, request)
}

#[tokio::test]
async fn scopes_dry_runs_and_guards_work_with_keys() {
    let config = format!(
        "[scope.read]\nheaders = {{ X-API-Key = '{READ_BEARER}' }}\nforbidden = ['create_*']\n\
         [scope.write]\nheaders = {{ X-API-Key = 'demo-write-8b3d20c5' }}\ntools = ['create_page']\n{PROBE}"
    );
    let played = play(with_config(keyed(), config).flags(|args| {
        only(args, "gemini");
        args.enable_writes = true;
    }))
    .await;
    assert_eq!(played.report.outcome, Outcome::Pass, "{}", played.text());
    for id in ["scopes.tools", "writes.dry-run", "writes.read-refused", "guards.key", "guards.every-request"] {
        played.assert_says("any", id, Mark::Pass, "");
    }
    played.assert_says("any", "guards.garbage-token", Mark::Pass, "refused");
    assert!(played.report.clients[0].untested.is_empty());
    assert!(played.requests(|request| request.path != "/mcp" && !request.header("x-api-key").is_empty()).is_empty());
}

#[tokio::test]
async fn each_client_is_told_by_its_profile_whether_it_can_send_a_key() {
    let played = play(named("key-only")).await;
    assert_eq!(played.with(Outcome::Fail), ["chatgpt"]);
    played.assert_says("chatgpt", "discovery.challenge", Mark::Fail, "needs a fixed header");
    played.assert_says("claude", "discovery.challenge", Mark::Warn, "may refuse");
    played.assert_says("gemini", "token.issued", Mark::Skip, "went on with the headers of [scope.read]");
}

#[tokio::test]
async fn a_key_is_taken_however_the_server_asks_for_it() {
    let forbids = keyed().intercept(|site, request| {
        by_key(site, request).map(|answer| if answer.status == 401 { Response::empty(403) } else { answer })
    });
    let errs_in_calls = keyed().intercept(|site, request| {
        if request.header("x-api-key") == READ_BEARER || request.path != "/mcp" {
            return by_key(site, request);
        }
        let mut anybody = request.clone();
        anybody.headers.insert("x-api-key", READ_BEARER.parse().unwrap());
        let mut answer = by_key(site, &anybody)?;
        if let Some(result) = answer.result().filter(|_| !request.tool().is_empty()) {
            result["isError"] = json!(true);
        }
        Some(answer)
    });
    let hides = keyed().intercept(|site, request| {
        by_key(site, request).map(|answer| if answer.status == 401 { Response::empty(404) } else { answer })
    });
    for fault in [forbids, errs_in_calls] {
        let played = play(fault).await;
        assert_eq!(played.report.outcome, Outcome::Pass, "{}", played.text());
        played.assert_says("gemini", "discovery.challenge", Mark::Warn, "known to break chatgpt");
        played.assert_says("any", "guards.key", Mark::Pass, "");
    }
    assert_eq!(play(hides).await.with(Outcome::Pass).len(), 2);
}

#[tokio::test]
async fn a_wrong_key_is_the_operators_and_says_nothing_of_any_client() {
    let played =
        play(Fault { config: "[scope.read]\nheaders = { X-API-Key = 'mistyped-key' }", ..named("key-only") }).await;
    assert_eq!(played.report.failure_attribution, Party::Config);
    played.assert_says("chatgpt", "token.accepted", Mark::Fail, "refuses the headers of [scope.read]");
    assert!(!played.fired().contains("discovery.challenge"));
}

#[tokio::test]
async fn a_key_carries_every_client_past_a_login_but_hides_no_broken_discovery() {
    let also_by_key = |site: &Site, request: &Request| {
        if request.header("x-api-key").is_empty() { None } else { by_key(site, request) }
    };
    let played = play(named("key-only").setup(|state| state.login = true).intercept(also_by_key)).await;
    assert_eq!(played.with(Outcome::Pass).len(), 4, "{}", played.text());
    assert_eq!(played.report.clients[1].untested, [Stage::Authorize, Stage::Token]);

    let broken = keyed().intercept(|_, request| (request.path != "/mcp").then(|| Response::empty(404)));
    assert_eq!(play(broken).await.with(Outcome::Fail).len(), 2);
}

#[tokio::test]
async fn a_key_in_a_flag_is_examined_too() {
    let by_flag = |plan: &mut Plan| {
        plan.secrets.add(READ_BEARER);
        plan.network.headers.set("x-api-key", READ_BEARER);
    };
    play_with(PLAIN.intercept(by_key), by_flag).await.assert_says("any", "guards.key", Mark::Pass, "");
    let open = play_with(PLAIN.setup(|state| state.open = true), by_flag).await;
    open.assert_says("any", "guards.key", Mark::Warn, "makes no difference");
}

#[tokio::test]
async fn each_scope_asks_once_for_its_client_credentials_token_and_gives_it_back() {
    let config = format!("{MACHINE}\n{}\n{PROBE}", MACHINE.replace("read", "write"));
    let played = play(with_config(BEHIND_A_LOGIN, config).flags(|args| args.enable_writes = true)).await;
    played.assert_clean();
    played.assert_says("claude", "token.issued", Mark::Skip, "the client-credentials token of [scope.read]");
    played.assert_says("any", "writes.read-refused", Mark::Pass, "");
    assert_eq!(played.requests(machine_grants).len(), 2);
    assert_eq!(played.site.state().access_tokens.len(), crate::demo::BEARERS.len());
}

#[tokio::test]
async fn a_wrong_client_secret_is_the_operators_and_a_refused_new_token_is_not() {
    let wrong = play(with_config(BEHIND_A_LOGIN, MACHINE.replace("demo-ci", "last-year"))).await;
    assert_eq!(wrong.report.failure_attribution, Party::Config);
    // Once for each way of sending a secret.
    assert_eq!(wrong.requests(machine_grants).len(), 2);

    let refuses =
        BEHIND_A_LOGIN.intercept(|site, request| (request.path == "/mcp").then(|| site.challenge(401, "a=b")));
    assert_eq!(play(refuses).await.report.failure_attribution, Party::Server);
}

#[tokio::test]
async fn a_client_credentials_token_that_we_revoked_or_that_is_too_narrow_is_not_the_servers_fault() {
    let both = format!("{MACHINE}\n{}\ntools = ['create_page']", MACHINE.replace("read", "write"));
    let one_at_a_time = with_config(BEHIND_A_LOGIN, both.clone()).intercept(|site, request| {
        if machine_grants(request) {
            site.state().access_tokens.clear();
        }
        None
    });
    assert_eq!(play(one_at_a_time).await.report.failure_attribution, Party::Config);
    let narrow = with_config(BEHIND_A_LOGIN, both)
        .intercept(|site, request| machine_grants(request).then(|| site.issue("read")));
    assert_eq!(play(narrow).await.report.failure_attribution, Party::AuthServer);
}

#[tokio::test]
async fn a_scope_is_visited_though_the_authorization_server_has_no_grant_for_people() {
    let played = play(BEHIND_A_LOGIN.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, "authorization_endpoint"))
    }))
    .await;
    assert_eq!(played.with(Outcome::Fail).len(), 4);
    played.assert_says("any", "scopes.session", Mark::Pass, "sees 3 tools");
}

#[tokio::test]
async fn the_audience_is_probed_with_either_grant() {
    for fault in [PLAIN, BEHIND_A_LOGIN] {
        let sound = play(fault.intercept(checks_the_audience)).await;
        sound.assert_clean();
        sound.assert_says("any", "guards.audience", Mark::Pass, "refused");
        let lax = play(fault.intercept(with_audiences)).await;
        lax.assert_says("any", "guards.audience", Mark::Fail, "mcp-smoke-other-resource");
    }
}

#[tokio::test]
async fn a_token_that_is_not_foreign_by_its_own_word_is_not_held_against_the_server() {
    let ignores_the_resource =
        PLAIN.intercept(|site, request| with_audiences(site, &request.with_field("resource", &site.url("/mcp"))));
    let refuses_the_resource = PLAIN.intercept(|site, request| {
        if request.field("resource").contains("other") {
            return Some(Response::oauth_error(400, "invalid_target"));
        }
        with_audiences(site, request)
    });
    for fault in [PLAIN, ignores_the_resource, refuses_the_resource] {
        let played = play(fault).await;
        played.assert_clean();
        played.assert_says("any", "guards.audience", Mark::Skip, "give [guards] foreign_token");
    }
}

#[tokio::test]
async fn a_given_foreign_token_must_be_refused_while_it_is_valid() {
    let expired = format!("e30.{}.signature", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    for (token, mark, party) in [
        ("of-another-api", Mark::Pass, None),
        (READ_BEARER, Mark::Fail, Some(Party::Server)),
        (&expired, Mark::Warn, Some(Party::Config)),
    ] {
        let played = play(with_config(PLAIN, format!("[guards]\nforeign_token = '{token}'"))).await;
        let check =
            played.report.checks.iter().find(|check| check.subject.as_deref() == Some("foreign_token")).unwrap();
        assert_eq!((check.outcome, check.advice.as_ref().map(|advice| advice.failure_attribution)), (mark, party));
    }
}
