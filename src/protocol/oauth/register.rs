//! How a client comes by its id: given, by a metadata document, or by RFC 7591.

use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::base::text::short_digest;
use crate::inspect::registration;
use crate::model::exchange::{Fetched, Kind};
use crate::model::oauth::{Client, Discovery, Origin, StaticClient};
use crate::model::profile::Profile;
use crate::model::quirk::Sighting;
use crate::model::record::Stop;
use crate::protocol::agent::Agent;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const VENDORS_ID: &str = "{callback_id}";

/// One of two templates, by whether the server promises a usable `iss`.
fn template<'a>(usual: &'a str, without_iss: &'a str, discovery: &Discovery) -> &'a str {
    let usable = discovery.promises_iss() && *discovery.says("issuer") == *discovery.issuer;
    if usable || without_iss.is_empty() { usual } else { without_iss }
}

/// Fills a template's placeholders, with values that are the same in every run for one endpoint.
fn fill(template: &str, endpoint: &Url) -> String {
    let digest = short_digest(endpoint.as_str());
    let hash = Sha256::digest(endpoint.as_str());
    let port = 49152 + u16::from_be_bytes([hash[0], hash[1]]) % 16000;
    template.replace("{port}", &port.to_string()).replace("{url_digest}", &digest).replace(VENDORS_ID, &digest)
}

pub fn redirect_uri(profile: &Profile, discovery: &Discovery, endpoint: &Url) -> String {
    let rules = &profile.behaviour.registration;
    fill(template(&rules.redirect_uri, &rules.redirect_uri_without_iss, discovery), endpoint)
}

/// The client that the user registered beforehand.
pub fn given(given: &StaticClient, discovery: &Discovery, redirect_uri: String) -> Client {
    let only_in_body =
        discovery.lists(AUTH_METHODS, "client_secret_post") && !discovery.lists(AUTH_METHODS, "client_secret_basic");
    let auth_method = if only_in_body { "client_secret_post" } else { "client_secret_basic" }.to_owned();
    Client {
        secret: given.client_secret.clone(),
        auth_method,
        ..Client::public(&given.client_id, Origin::Static, given.redirect_uri.clone().unwrap_or(redirect_uri))
    }
}

/// The client's metadata document, if it would use one here; the error says why we cannot.
pub fn by_document(profile: &Profile, discovery: &Discovery, endpoint: &Url) -> Option<Result<Client, String>> {
    let rules = &profile.behaviour.registration;
    let wanted = rules.prefers_document || discovery.endpoints.registration.is_none();
    if rules.document.is_empty() || !wanted || discovery.says("client_id_metadata_document_supported") != true {
        return None;
    }
    let method = rules.document_auth.iter().find(|method| discovery.lists(AUTH_METHODS, method));
    if method.is_none() && !rules.document_auth.is_empty() {
        return None;
    }
    let url = template(&rules.document, &rules.document_without_iss, discovery);
    let title = &profile.title;
    if let Some(method) = method
        && method != "none"
    {
        let why =
            format!("{title} would use its metadata document with {method}, which needs the vendor's private key");
        return Some(Err(why));
    }
    if url.contains(VENDORS_ID) {
        return Some(Err(format!("{title} would use a metadata document whose URL only the vendor knows")));
    }
    Some(Ok(Client::public(&fill(url, endpoint), Origin::Document, redirect_uri(profile, discovery, endpoint))))
}

/// What the client sends to register.
pub fn body(profile: &Profile, discovery: &Discovery, redirect_uri: &str, scope: Option<&str>) -> Value {
    let rules = &profile.behaviour.registration;
    let listed = rules.listed_grant_types.iter().filter(|grant| discovery.lists("grant_types_supported", grant));
    let mut redirect_uris = vec![redirect_uri];
    redirect_uris.extend(rules.other_redirect_uris.iter().map(String::as_str));
    let mut body = json!({
        "client_name": rules.client_name,
        "redirect_uris": redirect_uris,
        "grant_types": rules.grant_types.iter().chain(listed).collect::<Vec<_>>(),
        "response_types": ["code"],
        "token_endpoint_auth_method": rules.auth_method,
    });
    for (name, value) in &rules.fields {
        body[name] = value.clone();
    }
    if body["application_type"] == "auto" {
        body["application_type"] = json!(if redirect_uri.starts_with("https:") { "web" } else { "native" });
    }
    if rules.sends_scope
        && let Some(scope) = scope
    {
        body["scope"] = json!(scope);
    }
    body
}

/// Registers dynamically, and returns the client with the quirks of the answer.
pub async fn register(
    agent: &Agent,
    discovery: &Discovery,
    redirect_uri: String,
    scope: Option<&str>,
) -> Result<(Client, Vec<Sighting>), Stop> {
    let Some(url) = &discovery.endpoints.registration else {
        return Err(registration::impossible(discovery.server.as_ref()));
    };
    let sent = body(&agent.profile, discovery, &redirect_uri, scope);
    let (mut client, sightings) = client_in(agent, &sent, &send(agent, url, &sent).await)?;
    client.redirect_uri = redirect_uri;
    Ok((client, sightings))
}

pub async fn send(agent: &Agent, url: &Url, body: &Value) -> Fetched {
    let mut request = agent.request(Kind::OAuth, Method::POST, url).json(body);
    request.options.creates = true;
    agent.wire.send(request).await
}

/// The client in the answer to the registration that was `sent`. Its secrets are known as such from here on.
pub fn client_in(agent: &Agent, sent: &Value, answer: &Fetched) -> Result<(Client, Vec<Sighting>), Stop> {
    let (mut client, sightings) = registration::read(sent, answer, &agent.profile)?;
    client.hide_from(&agent.wire.secrets);
    if client.origin == Origin::Shared {
        // Without this, neither this run nor a later one that finds the client saved can delete it.
        client.management = None;
    }
    Ok((client, sightings))
}
