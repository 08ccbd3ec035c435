//! Login forms, other kinds of client, and step-up.

use serde_json::json;

use super::{PLAIN, named, play};
use crate::demo::faults::{Fault, HEALTHY, only, remove};
use crate::demo::http::{Request, Response};
use crate::demo::site::ISSUER_METADATA;
use crate::report::{Mark, Outcome};

#[tokio::test]
async fn login_and_consent_forms_are_filled() {
    let played = play(named("csp-blocks-callback").intercept(|site, request| {
        Some(site.handle(request).header("content-security-policy", "form-action 'self' https: http://localhost:*"))
    }))
    .await;
    played.assert_clean();
    played.assert_says("any", "guards.code-replay", Mark::Pass, "refused");
}

#[tokio::test]
async fn a_wrong_password_is_tried_once() {
    let by_redirect = named("login-wrong-password").intercept(|_, request| match request.path.as_str() {
        "/login" => Some(Response::redirect(302, "/again")),
        "/again" => Some(Response::html(
            200,
            "<form method=post action=/login><input name=username><input name=password type=password></form>",
        )),
        _ => None,
    });
    let wrong = named("login-wrong-password");
    // Its button says yes, but leads back to the form.
    let by_detour = wrong.intercept(|site, request| match request.path.as_str() {
        "/login" => Some(Response::html(200, "Hmm.<form action=/consent><button>Continue</button></form>")),
        _ => Some(site.handle(request)),
    });
    let by_status =
        wrong.intercept(|_, request| (request.path == "/login").then(|| Response::html(401, "No such client")));
    let by_first_step = wrong.intercept(|_, request| {
        (request.path == "/login")
            .then(|| Response::html(200, "<form method=post action=/authorize><input name=username></form>"))
    });
    for fault in [wrong, by_redirect, by_detour, by_status, by_first_step] {
        let played = play(fault).await;
        assert_eq!(
            (played.requests(|request| request.path == "/login").len(), played.with(Outcome::Fail).len()),
            (1, 4)
        );
        assert_eq!(played.json()["failure_attribution"], "config");
    }
}

#[tokio::test]
async fn a_bearer_carries_the_clients_past_a_login_page() {
    let played = play(Fault { bearers: true, ..named("login-needs-a-person") }).await;
    played.assert_clean();
    played.assert_says("claude", "authorize.code", Mark::Skip, "went on with READ_BEARER");
    assert_eq!(played.json()["clients"][3]["tool_count"], 3);
}

#[tokio::test]
async fn a_static_client_registers_nothing_and_starts_no_probe_grant() {
    let fixed = PLAIN
        .config("[client.claude]\nclient_id = 'fixed'\nclient_secret = 's3cret-of-ours'")
        .flags(|args| only(args, "claude"));
    let played = play(fixed.setup(|state| {
        drop(state.clients.insert(
            "fixed".into(),
            json!({"client_secret": "s3cret-of-ours", "redirect_uris": ["https://claude.ai/api/mcp/auth_callback"]}),
        ))
    }))
    .await;
    played.assert_clean();
    assert_eq!(["/register", "/authorize"].map(|path| played.requests(|request| request.path == path).len()), [0, 1]);
    assert!(played.site.state().clients.contains_key("fixed") && !format!("{:?}", played.report).contains("s3cret-of"));
}

#[tokio::test]
async fn a_metadata_document_is_used_where_the_client_prefers_it() {
    let documents = PLAIN.intercept(|site, request| {
        if request.path == "/authorize" && request.field("client_id").starts_with("https://") {
            site.state()
                .clients
                .entry(request.field("client_id").to_owned())
                .or_insert(json!({"redirect_uris": [request.field("redirect_uri")]}));
        }
        site.edit(request, ISSUER_METADATA, |metadata| {
            (metadata["client_id_metadata_document_supported"], metadata["token_endpoint_auth_methods_supported"]) =
                (json!(true), json!(["none", "private_key_jwt"]))
        })
    });
    let played = play(documents).await;
    played.assert_clean();
    played.assert_says("claude", "register.client", Mark::Pass, "metadata document");
    played.assert_says("chatgpt", "register.client", Mark::Pass, "needs the vendor's private key");
    assert_eq!(played.requests(|request| request.path == "/register").len(), 2);
    assert!(played.report.notices[0].contains("dynamic registration was tested instead"));
}

#[tokio::test]
async fn insufficient_scope_leads_to_one_wider_sign_in() {
    let narrow = PLAIN.flags(|args| (args.profile, args.skip) = (vec!["claude".into()], vec!["guards".into()]));
    let played = play(narrow.intercept(|site, request| {
        (request.tool() == "get_page" && !site.state().access_tokens[request.bearer()].contains("write"))
            .then(|| site.challenge(403, "error=\"insufficient_scope\", scope=\"write\""))
    }))
    .await;
    played.assert_clean();
    assert_eq!(
        played
            .requests(|request| request.path == "/authorize")
            .iter()
            .map(|request| request.field("scope"))
            .collect::<Vec<_>>(),
        ["read", "read write"]
    );
    let insatiable = play(narrow.intercept(|site, request| {
        (request.rpc() == "tools/list").then(|| site.challenge(403, "error=\"insufficient_scope\", scope=\"write\""))
    }))
    .await;
    insatiable.assert_says("claude", "token.accepted", Mark::Fail, "never enough");
}

#[tokio::test]
async fn guessed_endpoints_serve_only_the_clients_that_guess() {
    let played =
        play(PLAIN.intercept(|_, request| request.path.starts_with("/.well-known/").then(|| Response::empty(404))))
            .await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    played.assert_says("claude", "discovery.well-known", Mark::Warn, "guessed");
}

#[tokio::test]
async fn chatgpt_changes_its_callback_without_rfc_9207() {
    let played = play(PLAIN.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| {
            remove(metadata, "authorization_response_iss_parameter_supported")
        })
    }))
    .await;
    played.assert_says("chatgpt", "register.client", Mark::Pass, "https://chatgpt.com/connector/oauth/");
}

#[tokio::test]
async fn a_password_that_may_be_wrong_is_not_sent_again_and_fails_no_other_client() {
    let crashes = named("csp-blocks-callback")
        .intercept(|_, request| (request.path == "/login").then(|| Response::html(500, "Something broke")));
    let played = play(crashes).await;
    assert_eq!(played.requests(|request| request.path == "/login").len(), 1);
    assert_eq!([Outcome::Fail, Outcome::Incomplete].map(|outcome| played.with(outcome).len()), [1, 3]);
    assert_eq!(played.json()["failure_attribution"], "auth_server");
}

#[tokio::test]
async fn words_alone_blame_nobody_and_are_quoted() {
    let login = named("login-wrong-password");
    let dead_end =
        login.intercept(|_, request| (request.path == "/login").then(|| Response::html(200, "Wrong password")));
    let leads_astray = login.intercept(|_, request| {
        (request.path == "/login")
            .then(|| Response::html(200, "Wrong password<form action=/authorize><button>Continue</button></form>"))
    });
    let about_the_client = login
        .intercept(|_, request| (request.path == "/login").then(|| Response::html(400, "redirect_uri is not allowed")));
    for (fault, words) in
        [(dead_end, "Wrong password"), (leads_astray, "Wrong password"), (about_the_client, "redirect_uri is not")]
    {
        let played = play(fault).await;
        assert_eq!(played.requests(|request| request.path == "/login").len(), 1);
        assert_eq!(played.with(Outcome::Incomplete).len(), 4, "{}", played.text());
        played.assert_says("claude", "authorize.code", Mark::Incomplete, words);
    }
    let error_code = PLAIN
        .intercept(|_, request| (request.path == "/authorize").then(|| Response::html(200, "Error: invalid_client")));
    play(error_code).await.assert_says("claude", "authorize.code", Mark::Incomplete, "\"Error: invalid_client\"");
}

#[tokio::test]
async fn stray_words_on_a_consent_page_stop_nobody() {
    const CONSENT: &str = "Last failed login: yesterday.\
        <form method=post action=/consent><button name=answer value=yes>Allow</button></form>";
    let played = play(named("csp-blocks-callback").intercept(|site, request| {
        if request.path == "/consent" && request.field("answer").is_empty() {
            return Some(Response::html(200, CONSENT));
        }
        Some(site.handle(request))
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn a_form_with_a_captcha_does_not_show_that_the_password_is_wrong() {
    const FORM: &str = "<form method=post action=/login><input name=username><input name=password type=password>\
        <div data-sitekey=k></div></form>";
    let played = play(named("login-wrong-password").intercept(|_, request| {
        (request.path == "/authorize" || request.path == "/login").then(|| Response::html(200, FORM))
    }))
    .await;
    played.assert_says("claude", "authorize.code", Mark::Incomplete, "for a CAPTCHA");
    assert_eq!(played.requests(|request| request.path == "/login").len(), 1);
}

#[tokio::test]
async fn a_password_never_goes_into_a_url() {
    let form = |_: &_, request: &Request| {
        (request.path == "/authorize")
            .then(|| Response::html(200, "<form><input name=username><input name=password type=password></form>"))
    };
    let played = play(named("csp-blocks-callback").intercept(form)).await;
    played.assert_says("claude", "authorize.code", Mark::Incomplete, "password in a URL");
    assert!(played.requests(|request| !request.field("password").is_empty()).is_empty());
}

#[tokio::test]
async fn an_error_page_is_no_login_page_for_a_bearer_to_carry_a_client_past() {
    let by_url = HEALTHY.intercept(|_, request| match request.path.as_str() {
        "/authorize" => Some(Response::redirect(302, "/oops?error=redirect_mismatch")),
        "/oops" => Some(Response::html(200, "Something went wrong")),
        _ => None,
    });
    play(by_url).await.assert_says("claude", "authorize.code", Mark::Fail, "ends on an error page");
}

#[tokio::test]
async fn a_refresh_header_leads_back_to_the_client() {
    let played = play(PLAIN.intercept(|site, request| {
        let response = site.handle(request);
        let Some(to) = response.headers.get("location") else { return Some(response) };
        Some(Response::html(200, "One moment").header("refresh", &format!("0;url={}", to.to_str().ok()?)))
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn a_get_form_may_lead_back_to_the_client() {
    let played = play(PLAIN.config("[login]").intercept(|site, request| {
        let response = site.handle(request);
        let Some(to) = response.headers.get("location") else { return Some(response) };
        let to: url::Url = to.to_str().ok()?.parse().ok()?;
        let mut page = format!("<form action='{to}'><input type=image alt=Allow>");
        for (name, value) in to.query_pairs() {
            page += &format!("<input type=hidden name='{name}' value='{value}'>");
        }
        Some(Response::html(200, &page))
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn a_refresh_without_delay_comes_before_the_pages_form() {
    let played = play(PLAIN.intercept(|site, request| {
        if request.path != "/authorize" || !request.field("moved").is_empty() {
            return Some(site.handle(request));
        }
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&request.fields).finish();
        let page = Response::html(200, "<form action=/search><input name=q></form>");
        Some(page.header("refresh", &format!("0, '?moved=1&{query}'")))
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn without_a_browser_a_page_built_by_script_names_the_alternatives() {
    let scripted = PLAIN.intercept(|_, request| {
        (request.path == "/authorize").then(|| Response::html(200, "<div id=app></div><script src=app.js></script>"))
    });
    for (config, words, next_step) in [
        ("", "JavaScript", "[login] fields"),
        ("[login]", "no Chrome, Chromium or Edge is installed", "--login-command"),
        ("[login]\nbrowser = false", "browser is false", "take `browser = false` out"),
        ("[login]\nbrowser = 'no-such-browser'", "which is no program", "install Chrome"),
    ] {
        let played = play(crate::demo::faults::Fault { config, ..scripted }).await;
        played.assert_says("claude", "authorize.code", Mark::Incomplete, words);
        assert!(played.text().contains(next_step), "{}", played.text());
    }
}
