//! A fix names a stack's setting only where the stack shows. The real ones are in `scripts/interop.sh`.

use serde_json::json;

use super::{PLAIN, Played, play};
use crate::demo::faults::remove;
use crate::demo::http::Response;
use crate::demo::site::ISSUER_METADATA;
use crate::report::{Mark, Outcome};

fn fix<'a>(played: &'a Played, client: &str, id: &str) -> &'a str {
    &played.check(client, id).advice.as_ref().unwrap().fix
}

#[tokio::test]
async fn one_fault_gets_the_setting_of_the_stack_that_shows_and_else_the_usual_fix() {
    let marked = PLAIN.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| {
            remove(metadata, "registration_endpoint");
            metadata["token_endpoint"] = json!(site.url("/o/token/"));
            metadata["revocation_endpoint"] = json!(site.url("/o/revoke_token/"));
        })
    });
    assert!(fix(&play(marked).await, "claude", "register.client").contains("DCR_ENABLED"));
    let unmarked = PLAIN
        .intercept(|site, request| site.edit(request, ISSUER_METADATA, |doc| remove(doc, "registration_endpoint")));
    assert!(fix(&play(unmarked).await, "claude", "register.client").starts_with("allow dynamic registration"));
}

#[tokio::test]
async fn a_loopback_callback_that_needs_an_application_type_is_not_put_down_to_the_uri() {
    let played = play(PLAIN.intercept(|_, request| {
        let is_loopback = request.json["redirect_uris"][0].as_str()?.starts_with("http:");
        let is_refused = is_loopback && request.json["application_type"] != "native";
        is_refused.then(|| Response::oauth_error(400, "invalid_redirect_uri"))
    }))
    .await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    let verdict = "the application_type decides: it fails with none and passes with \"native\"";
    played.assert_says("gemini", "register.client", Mark::Fail, verdict);
}

#[tokio::test]
async fn a_metadata_document_that_the_server_does_not_take_is_no_registration() {
    let played = play(PLAIN.intercept(|site, request| {
        site.edit(request, ISSUER_METADATA, |metadata| {
            remove(metadata, "registration_endpoint");
            metadata["client_id_metadata_document_supported"] = json!(true);
        })
    }))
    .await;
    played.assert_says("claude", "register.client", Mark::Skip, "nothing shows");
    assert!(fix(&played, "claude", "authorize.code").contains("fetch"));
}
