//! What the overheard steps of a sign-in say.

use serde_json::Value;
use url::Url;

use super::reading::{Next, Step, right, wrong};
use crate::base::json;
use crate::base::text::excerpt;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, Fetched, Kind, Request};
use crate::model::oauth::Metadata;
use crate::model::quirk::Sighting;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::{discovery, register, token};

/// A field of the query, or of a form.
pub fn field(request: &Request, name: &str) -> Option<String> {
    let is_form = request.headers.get("content-type").is_some_and(|media| media.contains("x-www-form-urlencoded"));
    let mut fields =
        request.url.query_pairs().chain(url::form_urlencoded::parse(if is_form { &request.body } else { &[] }));
    fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Where a redirect sends the browser back to the client, with a code or an error.
pub fn callback(exchange: &Exchange) -> Option<Url> {
    exchange.location().filter(|to| to.query_pairs().any(|(name, _)| name == "code" || name == "error"))
}

/// The hosts by which the client may know the server. Behind a tunnel, only these headers tell.
fn hosts(exchange: &Exchange) -> impl Iterator<Item = &str> {
    ["x-forwarded-host", "host"].into_iter().filter_map(|name| exchange.request.headers.get(name))
}

pub fn elsewhere(exchange: &Exchange, url: &str, stage: Stage) -> Option<Next> {
    let url =
        Url::parse(url).ok().filter(|url| hosts(exchange).all(|host| !host.eq_ignore_ascii_case(url.authority())))?;
    Some(Next::OutOfSight(
        stage,
        format!("sign-in goes on at {}, which does not pass through the observer", url.origin().ascii_serialization()),
    ))
}

/// What the metadata has told the client, which later answers must agree with.
#[derive(Default)]
pub struct SeenMetadata {
    issuers: Vec<String>,
    issuer: Option<String>,
    promises_iss: bool,
}

pub fn read(exchange: &ExchangeRef, answer: Option<Vec<u8>>, endpoint: &Url, told: &mut SeenMetadata) -> Step {
    let kind = exchange.request.kind;
    let stage = match kind {
        Kind::Browser => return browser(exchange, told),
        Kind::OAuth if field(&exchange.request, "grant_type").is_some() => Stage::Token,
        Kind::OAuth => Stage::Register,
        _ => Stage::Discovery,
    };
    let Some(body) = answer else {
        return right(
            None,
            describe::exchange(exchange),
            Next::OutOfSight(stage, "its answer could not be seen".to_owned()),
        );
    };
    let fetched = Fetched { exchange: exchange.clone(), body };
    let judged = crate::inspect::document::read(stage, &fetched).and_then(|document| match stage {
        Stage::Token => {
            flawless(stage, token::quirks(&token::grant_in(fetched)?))?;
            Ok(right(stage, "200 and an access token", Next::Expected(Stage::Initialize, "request with the token")))
        }
        Stage::Register if json::text(&document["client_id"]).is_none() => {
            Err(Stop::answer(stage, exchange).because("the answer has no client_id"))
        }
        Stage::Register => {
            flawless(stage, register::quirks(&document, exchange))?;
            Ok(right(
                stage,
                "201 and a client id",
                Next::OutOfSight(Stage::Authorize, "no browser came to sign in".to_owned()),
            ))
        }
        _ if kind == Kind::ResourceMetadata => {
            told.issuers =
                json::strings(&document["authorization_servers"]).into_iter().take(8).map(str::to_owned).collect();
            Ok(resource_metadata(exchange, &document, endpoint))
        }
        _ => {
            told.issuer = json::text(&document["issuer"]).map(str::to_owned);
            told.promises_iss = document["authorization_response_iss_parameter_supported"] == true;
            Ok(issuer_metadata(exchange, document, told))
        }
    });
    judged.unwrap_or_else(Step::Failed)
}

pub fn flawless(stage: Stage, quirks: Vec<Sighting>) -> Result<(), Stop> {
    quirks.into_iter().next().map_or(Ok(()), |sighting| {
        Err(Stop { exchange: sighting.exchange, ..Stop::new(stage, Cause::Quirk(sighting.quirk), sighting.detail) })
    })
}

fn resource_metadata(exchange: &ExchangeRef, document: &Value, endpoint: &Url) -> Step {
    let Some(resource) = json::text(&document["resource"]) else {
        return wrong(Stage::Discovery, Cause::BadMetadata, "the resource metadata has no `resource`", exchange);
    };
    let scheme = exchange.request.headers.get("x-forwarded-proto").or(resource.split(':').next()).unwrap_or_default();
    let path = if endpoint.path() == "/" {
        Url::parse(resource).map(|url| url.path().to_owned()).unwrap_or_default()
    } else {
        endpoint.path().to_owned()
    };
    let given: Vec<Url> =
        hosts(exchange).filter_map(|host| Url::parse(&format!("{scheme}://{host}{path}")).ok()).collect();
    if let Some((url, quirk)) = given
        .iter()
        .map(|url| (url, discovery::resource_quirk(resource, url, false)))
        .min_by_key(|(_, quirk)| *quirk)
        .and_then(|(url, quirk)| Some((url, quirk?)))
    {
        // Pointed straight at the observer, a client is right to refuse metadata for the server's own address.
        let why = if Url::parse(resource).is_ok_and(|resource| resource == *endpoint) {
            Cause::OwnInput
        } else {
            Cause::Quirk(quirk)
        };
        let hint = if why == Cause::OwnInput {
            "; with OAuth, the observer must stand behind the server's public URL"
        } else {
            ""
        };
        return wrong(
            Stage::Discovery,
            why,
            format!("the metadata's resource is {}, but the client was given {url}{hint}", excerpt(resource)),
            exchange,
        );
    }
    let Some(issuer) = json::text(&document["authorization_servers"][0]) else {
        return wrong(
            Stage::Discovery,
            Cause::BadMetadata,
            "the resource metadata lists no authorization server",
            exchange,
        );
    };
    let next = elsewhere(exchange, issuer, Stage::Discovery)
        .unwrap_or(Next::Expected(Stage::Discovery, "request for the authorization server's metadata"));
    right(None, "200 and valid resource metadata", next)
}

fn issuer_metadata(exchange: &ExchangeRef, document: Value, told: &SeenMetadata) -> Step {
    let server = Metadata { document: document.into(), exchange: exchange.clone() };
    let document = &*server.document;
    if let Some(field) = ["issuer", "authorization_endpoint", "token_endpoint"]
        .into_iter()
        .find(|field| json::text(&document[*field]).is_none())
    {
        return wrong(
            Stage::Discovery,
            Cause::BadMetadata,
            format!("the authorization server's metadata has no {field}"),
            exchange,
        );
    }
    let listed = told.issuers.iter().find(|listed| told.issuer.as_ref() == Some(listed)).or(told.issuers.first());
    let mismatch = listed.and_then(|listed| discovery::issuer_quirk(&server, listed));
    if let Err(stop) =
        flawless(Stage::Discovery, mismatch.into_iter().chain(discovery::server_quirks(&server)).collect())
    {
        return Step::Failed(stop);
    }
    let next = match json::text(&document["registration_endpoint"]) {
        _ if document["client_id_metadata_document_supported"] == true => {
            Next::OutOfSight(Stage::Authorize, "no browser came to sign in".to_owned())
        }
        Some(url) => {
            let moved = [document["issuer"].as_str().unwrap_or_default(), url]
                .into_iter()
                .find_map(|url| elsewhere(exchange, url, Stage::Register));
            moved.unwrap_or(Next::Expected(Stage::Register, "registration or authorization request"))
        }
        None => {
            return wrong(
                Stage::Register,
                Cause::NoRegistration,
                "there is no way to register: the metadata has no registration_endpoint, and metadata documents are not supported",
                exchange,
            );
        }
    };
    right(Stage::Discovery, "200 and valid authorization server metadata", next)
}

fn browser(exchange: &ExchangeRef, told: &SeenMetadata) -> Step {
    let stage = Stage::Authorize;
    let Some(back) = callback(exchange) else {
        let at_login = Next::OutOfSight(stage, "the login was not completed".to_owned());
        return if matches!(exchange.status(), Some(200..=399 | 401)) {
            right(None, "a login page", at_login)
        } else {
            Step::Failed(Stop::answer(stage, exchange))
        };
    };
    let returned = |name: &str| back.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    match (returned("error"), field(&exchange.request, "state")) {
        (Some(error), _) => {
            wrong(stage, Cause::Denied, format!("the redirect carries error={}", excerpt(&error)), exchange)
        }
        (_, Some(sent)) if returned("state").as_ref() != Some(&sent) => {
            wrong(stage, Cause::State, "the redirect lacks the client's state", exchange)
        }
        _ if told.promises_iss && returned("iss").is_none() => {
            wrong(stage, Cause::Iss, "the metadata promises iss (RFC 9207), but the redirect has none", exchange)
        }
        _ if returned("iss").zip(told.issuer.as_ref()).is_some_and(|(iss, issuer)| iss != *issuer) => {
            wrong(stage, Cause::Iss, "the redirect's iss is not the metadata's issuer", exchange)
        }
        _ => right(stage, "a redirect with a code", Next::Expected(Stage::Token, "token request")),
    }
}
