//! How a client comes by its id: given, by a metadata document, or by RFC 7591.

use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::base::json;
use crate::base::text::{self, short_digest};
use crate::model::exchange::{Exchange, ExchangeRef, Kind};
use crate::model::oauth::{Client, Discovery, Origin, StaticClient};
use crate::model::profile::Profile;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const VENDORS_ID: &str = "{callback_id}";
const OPTIONAL_FIELDS: [&str; 15] = [
    "client_secret",
    "client_secret_expires_at",
    "client_id_issued_at",
    "client_name",
    "client_uri",
    "logo_uri",
    "tos_uri",
    "policy_uri",
    "jwks_uri",
    "scope",
    "contacts",
    "grant_types",
    "response_types",
    "token_endpoint_auth_method",
    "software_id",
];

/// One of two templates, by whether the server promises a usable `iss`.
fn template<'a>(usual: &'a str, without_iss: &'a str, discovery: &Discovery) -> &'a str {
    let usable = discovery.promises_iss() && *discovery.says("issuer") == *discovery.issuer;
    if usable || without_iss.is_empty() { usual } else { without_iss }
}

fn fill(template: &str, endpoint: &Url) -> String {
    let (digest, hash) = (short_digest(endpoint.as_str()), Sha256::digest(endpoint.as_str()));
    let port = 49152 + u16::from_be_bytes([hash[0], hash[1]]) % 16000;
    template.replace("{port}", &port.to_string()).replace("{url_digest}", &digest).replace(VENDORS_ID, &digest)
}

pub fn redirect_uri(profile: &Profile, discovery: &Discovery, endpoint: &Url) -> String {
    let rules = &profile.behaviour.registration;
    fill(template(&rules.redirect_uri, &rules.redirect_uri_without_iss, discovery), endpoint)
}

fn client(id: &str, origin: Origin, redirect_uri: String) -> Client {
    Client {
        id: id.to_owned(),
        secret: None,
        auth_method: "none".to_owned(),
        redirect_uri,
        scope: None,
        management: None,
        origin,
        note: None,
    }
}

pub fn given(given: &StaticClient, discovery: &Discovery, redirect_uri: String) -> Client {
    let only_in_body =
        discovery.lists(AUTH_METHODS, "client_secret_post") && !discovery.lists(AUTH_METHODS, "client_secret_basic");
    let auth_method = if only_in_body { "client_secret_post" } else { "client_secret_basic" }.to_owned();
    Client {
        secret: given.client_secret.clone(),
        auth_method,
        ..client(&given.client_id, Origin::Static, given.redirect_uri.clone().unwrap_or(redirect_uri))
    }
}

/// The client's metadata document, if it would use one here; the error says why we cannot.
pub fn by_document(profile: &Profile, discovery: &Discovery, endpoint: &Url) -> Option<Result<Client, String>> {
    let rules = &profile.behaviour.registration;
    let wanted = rules.prefers_document || discovery.registration_endpoint.is_none();
    if rules.document.is_empty() || !wanted || discovery.says("client_id_metadata_document_supported") != true {
        return None;
    }
    let method = rules.document_auth.iter().find(|method| discovery.lists(AUTH_METHODS, method));
    if method.is_none() && !rules.document_auth.is_empty() {
        return None;
    }
    let url = template(&rules.document, &rules.document_without_iss, discovery);
    Some(match method {
        Some(method) if method != "none" => Err(format!(
            "{} would use its metadata document with {method}, which needs the vendor's private key",
            profile.title
        )),
        _ if url.contains(VENDORS_ID) => {
            Err(format!("{} would use a metadata document whose URL only the vendor knows", profile.title))
        }
        _ => Ok(client(&fill(url, endpoint), Origin::Document, redirect_uri(profile, discovery, endpoint))),
    })
}

fn body(profile: &Profile, discovery: &Discovery, redirect_uri: &str, scope: Option<&str>) -> Value {
    let rules = &profile.behaviour.registration;
    let listed = rules.listed_grant_types.iter().filter(|grant| discovery.lists("grant_types_supported", grant));
    let mut body = json!({
        "client_name": rules.client_name,
        "redirect_uris": ([redirect_uri].into_iter().chain(rules.other_redirect_uris.iter().map(String::as_str)).collect::<Vec<_>>()),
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
    if let Some(scope) = scope.filter(|_| rules.sends_scope) {
        body["scope"] = json!(scope);
    }
    body
}

pub async fn register(
    agent: &Agent,
    discovery: &Discovery,
    redirect_uri: String,
    scope: Option<&str>,
) -> Result<(Client, Vec<Sighting>), Stop> {
    let Some(url) = &discovery.registration_endpoint else {
        let documents = if discovery.says("client_id_metadata_document_supported") == true {
            "this client cannot use a metadata document here"
        } else {
            "metadata documents are not supported"
        };
        let stop = Stop::new(
            Stage::Register,
            Cause::NoRegistration,
            format!("there is no way to register: the metadata has no registration_endpoint, and {documents}"),
        );
        return Err(Stop { exchange: discovery.server.as_ref().map(|server| server.exchange.clone()), ..stop });
    };
    let sent = body(&agent.profile, discovery, &redirect_uri, scope);
    let request = agent.request(Kind::OAuth, Method::POST, url).json(&sent);
    let fetched = agent.wire.send(request.with(|options| options.creates = true)).await;
    let answer = crate::inspect::document::read(Stage::Register, &fetched)?;
    let Some(id) = json::text(&answer["client_id"]) else {
        return Err(Stop::answer(Stage::Register, &fetched.exchange).because("the answer has no client_id"));
    };
    let field = |name: &str| json::text(&answer[name]).map(str::to_owned);
    let auth_method = field("token_endpoint_auth_method").unwrap_or_else(|| {
        match agent.profile.behaviour.registration.auth_method.as_str() {
            "none" if field("client_secret").is_some() => "client_secret_basic".to_owned(),
            asked => asked.to_owned(),
        }
    });
    let mut client = Client {
        secret: field("client_secret"),
        auth_method,
        scope: field("scope").or(json::text(&sent["scope"]).map(str::to_owned)),
        management: field("registration_client_uri").zip(field("registration_access_token")),
        ..client(id, Origin::Registered, redirect_uri)
    };
    client.hide_from(&agent.wire.secrets);
    if !is_new(&sent, &answer, &fetched.exchange) {
        client.origin = Origin::Shared;
        // Without this, neither this run nor a later one that finds the client saved can delete it.
        client.management = None;
    }
    Ok((client, quirks(&answer, &fetched.exchange)))
}

/// Whether the answer shows a client that this very request created. Some servers hand out an existing one.
fn is_new(sent: &Value, answer: &Value, exchange: &Exchange) -> bool {
    // Two clocks of one site differ by less than this. Ours may differ from theirs by more.
    const SKEW_SECONDS: [u64; 2] = [10, 120];
    let asked_for = json::strings(&sent["redirect_uris"]);
    if json::strings(&answer["redirect_uris"]).len() > asked_for.len() {
        return false;
    }
    let issued_at = answer["client_id_issued_at"].as_f64().filter(|seconds| *seconds > 0.0);
    let Some(issued_at) = issued_at else { return exchange.status_in(&[201]) };
    let (now, skew) = match exchange.header("date").and_then(|date| httpdate::parse_http_date(date).ok()) {
        Some(theirs) => (theirs, SKEW_SECONDS[0]),
        None => (exchange.started, SKEW_SECONDS[1]),
    };
    let now = now.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    issued_at >= now.saturating_sub(exchange.elapsed).as_secs().saturating_sub(skew) as f64
}

pub fn quirks(answer: &Value, exchange: &ExchangeRef) -> Vec<Sighting> {
    let fields = |value: Value| {
        Some(text::list(OPTIONAL_FIELDS.into_iter().filter(|field| {
            answer.get(field) == Some(&value)
                && (value.is_null() || field.ends_with("_uri") || *field == "client_secret")
        })))
        .filter(|names| !names.is_empty())
    };
    [
        (!exchange.status_in(&[201]))
            .then(|| Quirk::RegistrationStatus.seen("the registration is answered with a status other than 201")),
        fields(Value::Null)
            .map(|names| Quirk::RegistrationNull.seen(format!("the registration's answer has null for {names}"))),
        fields(json!("")).map(|names| {
            Quirk::RegistrationEmpty.seen(format!("the registration's answer has an empty string for {names}"))
        }),
        (!answer["redirect_uris"].is_array())
            .then(|| Quirk::RegistrationBare.seen("the registration's answer has no redirect_uris")),
    ]
    .into_iter()
    .flatten()
    .map(|sighting| sighting.at(exchange))
    .collect()
}
