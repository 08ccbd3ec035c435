//! Faults of client registration.

use serde_json::{Value, json};

use super::discovery::remove_server_field;
use super::{Fault, fails, holds_up, only, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ISSUER_METADATA, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::AuthServer;

pub const FAULTS: &[Fault] = &[
    fails("no-registration", "register.client", AuthServer, "there is no way for a client to register")
        .intercept(|site, request| remove_server_field(site, request, "registration_endpoint")),
    fails("callback-not-allowed", "register.client", AuthServer, "an allowlist of redirect URIs lacks ChatGPT's")
        .intercept(callback_not_allowed),
    fails("registration-policy", "register.client", AuthServer, "a Trusted Hosts policy refuses every registration")
        .intercept(registration_policy),
    fails("registration-nulls", "register.answer", AuthServer, "unset fields come back as null")
        .shows(&[Quirk::RegistrationNull])
        .flags(|args| only(args, "claude-code,gemini"))
        .intercept(|site, request| site.edit(request, "/register", |client| client["logo_uri"] = Value::Null)),
    fails("registration-empty", "register.answer", AuthServer, "unset fields come back as empty strings")
        .shows(&[Quirk::RegistrationEmpty])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| site.edit(request, "/register", |client| client["client_secret"] = json!(""))),
    fails("registration-bare", "register.answer", AuthServer, "the answer does not repeat the redirect URIs")
        .shows(&[Quirk::RegistrationBare])
        .flags(|args| only(args, "codex"))
        .intercept(|site, request| site.edit(request, "/register", |client| remove(client, "redirect_uris"))),
    warns("registration-status", "register.answer", AuthServer, "a registration is answered with 200")
        .shows(&[Quirk::RegistrationStatus])
        .flags(|args| only(args, "gemini"))
        .intercept(registration_status),
    holds_up("registration-rate-limited", "register.client", "registration is closed for an hour")
        .intercept(registration_rate_limited),
    holds_up("vendor-key-needed", "register.client", "only metadata documents, and ChatGPT's needs its private key")
        .flags(|args| only(args, "chatgpt"))
        .intercept(vendor_key_needed),
    Fault {
        forgotten_client: true,
        ..fails("registrations-lost", "register.kept", AuthServer, "a deploy lost the clients that had registered")
            .flags(|args| args.reuse_registration = true)
    },
];

fn callback_not_allowed(_: &Site, request: &Request) -> Option<Response> {
    let is_chatgpt = request.json["redirect_uris"].to_string().contains("chatgpt.com");
    is_chatgpt.then(|| Response::oauth_error(400, "invalid_redirect_uri"))
}

fn registration_policy(_: &Site, request: &Request) -> Option<Response> {
    if request.path != "/register" {
        return None;
    }
    let description = "the Trusted Hosts policy rejected the request";
    Some(Response::json(403, json!({"error": "insufficient_scope", "error_description": description})))
}

fn registration_status(site: &Site, request: &Request) -> Option<Response> {
    let mut response = site.handle(request);
    if response.status == 201 {
        response.status = 200;
    }
    Some(response)
}

fn registration_rate_limited(_: &Site, request: &Request) -> Option<Response> {
    (request.path == "/register").then(|| Response::oauth_error(429, "too_many_requests").header("retry-after", "3600"))
}

fn vendor_key_needed(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, ISSUER_METADATA, |metadata| {
        remove(metadata, "registration_endpoint");
        metadata["client_id_metadata_document_supported"] = json!(true);
        metadata["token_endpoint_auth_methods_supported"] = json!(["private_key_jwt"]);
    })
}
