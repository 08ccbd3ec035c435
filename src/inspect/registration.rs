//! Reads the answer to a dynamic registration (RFC 7591).

use serde_json::Value;

use super::document;
use super::shapes::Reader;
use crate::base::json;
use crate::model::exchange::{Exchange, Fetched};
use crate::model::oauth::{Client, Metadata, Origin};
use crate::model::profile::Profile;
use crate::model::quirk::Sighting;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

/// Why a client stops at a server that has no registration endpoint.
pub fn impossible(server: Option<&Metadata>) -> Stop {
    let takes_documents = server.is_some_and(|server| server.document["client_id_metadata_document_supported"] == true);
    let documents = if takes_documents {
        "this client cannot use a metadata document here"
    } else {
        "metadata documents are not supported"
    };
    let detail = format!("there is no way to register: the metadata has no registration_endpoint, and {documents}");
    Stop {
        exchange: server.map(|server| server.exchange.clone()),
        ..Stop::new(Stage::Register, Cause::NoRegistration, detail)
    }
}

/// The client that the request `sent` has been given, and the quirks of the answer.
pub fn read(sent: &Value, fetched: &Fetched, profile: &Profile) -> Result<(Client, Vec<Sighting>), Stop> {
    let exchange = &fetched.exchange;
    let reader = Reader::new(profile, "registration");
    let answer = document::read(reader, Stage::Register, fetched)?;
    let Some(id) = reader.text(&answer, "client_id") else {
        return Err(Stop::answer(Stage::Register, exchange).because("the answer has no client_id"));
    };
    let field = |name: &str| json::text(&answer[name]).map(str::to_owned);
    let origin = if is_new(sent, &answer, exchange) { Origin::Registered } else { Origin::Shared };
    let mut client = Client::public(&id, origin, sent["redirect_uris"][0].as_str().unwrap_or_default().to_owned());
    client.secret = field("client_secret");
    if let Some(expiry) = answer["client_secret_expires_at"].as_u64().filter(|at| *at > 0 && client.secret.is_some()) {
        let now = exchange.started.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        client.secret_lasts = Some(expiry.saturating_sub(now.as_secs()));
    }
    client.scope = field("scope").or(json::text(&sent["scope"]).map(str::to_owned));
    client.management = field("registration_client_uri").zip(field("registration_access_token"));
    let asked_for = sent["token_endpoint_auth_method"].as_str().unwrap_or_default();
    client.auth_method = match field("token_endpoint_auth_method") {
        Some(method) => method,
        None if asked_for == "none" && client.secret.is_some() => "client_secret_basic".to_owned(),
        None => asked_for.to_owned(),
    };
    Ok((client, document::sightings(reader, &answer, exchange)))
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

/// Whether a stop at a guessed registration endpoint leaves no sign that one is there. A 400 is such a sign.
pub fn leads_nowhere(stop: &Stop) -> bool {
    (stop.is(Cause::Answer) || stop.is_done())
        && !stop.is_transient()
        && stop.exchange.as_ref().is_none_or(|answer| !answer.status_in(&[400]))
}
