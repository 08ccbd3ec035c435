//! Reads the resource metadata (RFC 9728) and the authorization server's metadata (RFC 8414).

use std::sync::Arc;

use url::Url;

use super::document;
use super::shapes::Reader;
use crate::base::json::{self, JsonError};
use crate::base::text::{self, excerpt};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Fetched, Kind};
use crate::model::oauth::{Endpoints, Metadata};
use crate::model::profile::Profile;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

const MAX_METADATA: usize = 2 << 20;

/// The document in an answer. `None` is a miss, after which a client tries its next URL.
pub fn read(fetched: &Fetched) -> Result<Option<Metadata>, Stop> {
    let exchange = &fetched.exchange;
    let telling_fields: &[&str] = if exchange.request.kind == Kind::ResourceMetadata {
        &["resource", "authorization_servers"]
    } else {
        &["issuer", "authorization_endpoint", "token_endpoint"]
    };
    match json::parse_within(&fetched.body, MAX_METADATA) {
        Ok(document) if exchange.succeeded() && telling_fields.iter().any(|field| document.get(field).is_some()) => {
            return Ok(Some(Metadata { document: Arc::new(document), exchange: exchange.clone() }));
        }
        Ok(_) | Err(JsonError::Syntax(_)) => {}
        Err(error) => {
            let detail = format!("{} holds {error}", exchange.request.url.path());
            return Err(Stop::new(Stage::Discovery, Cause::Limit, detail).at(exchange));
        }
    }
    if exchange.error.is_some() || exchange.is_rate_limit() {
        return Err(Stop::answer(Stage::Discovery, exchange));
    }
    Ok(None)
}

/// How either document deviates from its shape.
pub fn deviations(found: &Metadata, profile: &Profile) -> Vec<Sighting> {
    document::sightings(reader(&found.exchange, profile), &found.document, &found.exchange)
}

/// The same for a successful answer that does not even hold an object.
pub fn deviations_of_a_miss(fetched: &Fetched, profile: &Profile) -> Vec<Sighting> {
    let exchange = &fetched.exchange;
    if !exchange.succeeded() {
        return Vec::new();
    }
    let reader = reader(exchange, profile);
    match json::parse_within(&fetched.body, MAX_METADATA) {
        Ok(other) if !other.is_object() => document::sightings(reader, &other, exchange),
        Err(JsonError::Syntax(_)) => {
            // A form is the sample of a body that is not JSON.
            let detail = format!("{} is not JSON: {}", reader.title(), describe::exchange(exchange));
            let Some(mut sighting) = reader.aspect("body", "form", detail) else { return Vec::new() };
            if exchange.is_html() {
                sighting.quirk = Quirk::MetadataIsHtml;
            }
            vec![sighting.at(exchange)]
        }
        Ok(_) | Err(_) => Vec::new(),
    }
}

fn reader<'a>(exchange: &ExchangeRef, profile: &'a Profile) -> Reader<'a> {
    let request = &exchange.request;
    let message = if request.kind == Kind::ResourceMetadata { "resource-metadata" } else { "server-metadata" };
    let mut reader = Reader::new(profile, message);
    reader.comparison.is_openid = request.url.path().contains("/.well-known/openid-configuration");
    reader
}

/// A URL from metadata, which must be absolute and no less secure than the endpoint.
pub fn url(text: &str, field: &str, source: Option<&Metadata>, endpoint: &Url) -> Result<Url, Stop> {
    let Some(url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(stop(
            Cause::BadMetadata,
            format!("{field} is not an absolute HTTP URL: {}", excerpt(text)),
            source,
        ));
    };
    if endpoint.scheme() == "https" && url.scheme() == "http" {
        let detail = format!("{field} is {}, with http://, though the endpoint is behind TLS", excerpt(text));
        return Err(stop(Cause::InsecureUrl, detail, source));
    }
    Ok(url)
}

/// The quirks of the resource metadata, for a client that was given `endpoint`.
pub fn resource_quirks(found: &Metadata, endpoint: &Url) -> Result<Vec<Sighting>, Stop> {
    let Some(resource) = json::text(&found.document["resource"]) else {
        return Err(stop(Cause::BadMetadata, "the resource metadata has no `resource`".to_owned(), Some(found)));
    };
    if endpoint.scheme() == "https" && resource.starts_with("http://") {
        url(resource, "resource", Some(found), endpoint)?;
    }
    let mut sightings = Vec::new();
    let at_root = found.exchange.request.url.path().trim_end_matches('/').ends_with("/oauth-protected-resource");
    if let Some(quirk) = resource_quirk(resource, endpoint, at_root) {
        let detail =
            format!("the metadata's resource is {}, but the client was given {}", excerpt(resource), place(endpoint));
        sightings.push(quirk.seen(detail).at(&found.exchange));
    }
    Ok(sightings)
}

/// How `resource` differs from the endpoint. `at_root`: it stands in the document for the whole origin.
pub fn resource_quirk(resource: &str, endpoint: &Url, at_root: bool) -> Option<Quirk> {
    let Some(resource) = Url::parse(resource).ok().filter(|resource| resource.origin() == endpoint.origin()) else {
        return Some(Quirk::ResourceOtherOrigin);
    };
    let (named, given) = (resource.path(), endpoint.path());
    match given.strip_prefix(named) {
        Some("") => None,
        Some(_) if named == "/" && at_root => Some(Quirk::ResourceIsRoot),
        Some(rest) if named.ends_with('/') || rest.starts_with('/') => Some(Quirk::ResourceIsParent),
        _ => Some(Quirk::ResourceOtherPath),
    }
}

/// How the server's own name for itself differs from the one that the resource metadata lists.
pub fn issuer_quirk(server: &Metadata, listed: &str) -> Option<Sighting> {
    // One that has none deviates from its shape.
    let named = json::text(&server.document["issuer"])?;
    if named == listed {
        return None;
    }
    let differs_by_a_slash = named.trim_end_matches('/') == listed.trim_end_matches('/');
    let quirk = if differs_by_a_slash { Quirk::IssuerSlash } else { Quirk::IssuerMismatch };
    let detail =
        format!("the metadata's issuer is {}, but the resource metadata lists {}", excerpt(named), excerpt(listed));
    Some(quirk.seen(detail).at(&server.exchange))
}

/// The endpoints that the authorization server's metadata names, and its quirks.
pub fn server(server: &Metadata, endpoint: &Url, profile: &Profile) -> Result<(Endpoints, Vec<Sighting>), Stop> {
    let optional = |field: &str| match json::text(&server.document[field]) {
        Some(text) => url(text, field, Some(server), endpoint).map(Some),
        None => Ok(None),
    };
    let required = |field: &str| optional(field)?.ok_or_else(|| lacks(field, Some(server)));
    // RFC 8414 lets a server do without an authorization endpoint, and a client that has no user never goes there.
    let has_no_user = profile.behaviour.registration.grant_types == ["client_credentials"];
    let endpoints = Endpoints {
        authorization: required(if has_no_user { "token_endpoint" } else { "authorization_endpoint" })?,
        token: required("token_endpoint")?,
        registration: optional("registration_endpoint")?,
        // No client needs this one to get in.
        revocation: optional("revocation_endpoint").unwrap_or_default(),
    };
    let mut sightings = Vec::from_iter(pkce_quirk(server));
    sightings.extend(authorizes_elsewhere(server, &endpoints));
    sightings.extend(deviations(server, profile));
    Ok((endpoints, sightings))
}

/// Nothing then ties the sign-in page to the server that is given the code.
fn authorizes_elsewhere(server: &Metadata, endpoints: &Endpoints) -> Option<Sighting> {
    let origin = endpoints.authorization.origin();
    let issuer = Url::parse(server.document["issuer"].as_str()?).ok()?;
    let names_itself = server.document["authorization_response_iss_parameter_supported"] == true;
    if names_itself || origin == issuer.origin() || origin == endpoints.token.origin() {
        return None;
    }
    let detail = "the authorization endpoint is on an origin of its own, and its redirects do not name the issuer";
    Some(Quirk::AuthorizeElsewhere.seen(detail).at(&server.exchange))
}

/// The endpoints that 2025-03-26 has a client try where there is no metadata.
pub fn guessed_endpoints(issuer: &str) -> Result<Endpoints, Stop> {
    let guess = |path: &str| Url::parse(issuer).and_then(|base| base.join(path)).ok();
    Ok(Endpoints {
        authorization: guess("/authorize").ok_or_else(|| lacks("authorization_endpoint", None))?,
        token: guess("/token").ok_or_else(|| lacks("token_endpoint", None))?,
        registration: guess("/register"),
        revocation: None,
    })
}

fn pkce_quirk(server: &Metadata) -> Option<Sighting> {
    let methods = &server.document["code_challenge_methods_supported"];
    let sighting = if methods.is_null() {
        Quirk::PkceUnlisted.seen("the metadata does not advertise PKCE with S256")
    } else if json::strings(methods).contains(&"S256") {
        return None;
    } else {
        Quirk::PkceWithoutS256
            .seen(format!("the metadata lists {} for PKCE, without S256", text::json_excerpt(methods)))
    };
    Some(sighting.at(&server.exchange))
}

fn lacks(field: &str, source: Option<&Metadata>) -> Stop {
    stop(Cause::BadMetadata, format!("the authorization server's metadata has no {field}"), source)
}

fn stop(cause: Cause, detail: String, source: Option<&Metadata>) -> Stop {
    Stop { exchange: source.map(|metadata| metadata.exchange.clone()), ..Stop::new(Stage::Discovery, cause, detail) }
}

/// One client's search for the two documents, so far.
#[derive(Default)]
pub struct Search {
    /// Where the challenge says that the resource metadata is.
    pub pointer: Option<Url>,
    /// The answers that held no document.
    pub misses: Vec<ExchangeRef>,
    pub has_resource: bool,
    pub has_server: bool,
}

impl Search {
    /// What the misses show, for a client that goes on.
    pub fn quirks(&self) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        let mut note = |quirk: Quirk, what: &str, miss: Option<&ExchangeRef>| {
            if let Some(miss) = miss {
                sightings.push(quirk.seen(format!("{what}: {}", describe::exchange(miss))).at(miss));
            }
        };
        let page = self.misses.iter().find(|miss| miss.succeeded() && miss.is_html());
        note(Quirk::MetadataIsHtml, "an HTML page came in place of metadata", page);
        let pointed_at = self.misses.iter().find(|miss| Some(&miss.request.url) == self.pointer.as_ref());
        note(Quirk::PointerDead, "resource_metadata leads nowhere", pointed_at);
        if !self.has_resource {
            note(Quirk::NoResourceMetadata, "there is no resource metadata", self.misses.first());
        }
        if !self.has_server {
            let miss = self.misses.iter().find(|miss| miss.request.kind == Kind::IssuerMetadata);
            note(Quirk::NoIssuerMetadata, "the endpoints are guessed, for want of metadata", miss);
        }
        sightings
    }

    /// Why a client stops that has found no authorization server.
    pub fn nothing_found(&self) -> Stop {
        let counts = |miss: &&ExchangeRef| {
            let is_an_issuers = miss.request.kind == Kind::IssuerMetadata;
            // With no issuer named, a URL below the endpoint reaches the MCP server's own route.
            let is_below_the_endpoint = is_an_issuers && !miss.request.url.path().starts_with("/.well-known/");
            if self.has_resource { is_an_issuers } else { !is_below_the_endpoint }
        };
        let misses: Vec<&ExchangeRef> = self.misses.iter().filter(counts).collect();
        let what = if self.has_resource {
            "no authorization server metadata"
        } else {
            "no resource metadata, and no authorization server metadata"
        };
        if let Some(odd) = misses.iter().find(|miss| !miss.status_in(&[404])) {
            return Stop::new(Stage::Discovery, Cause::NoMetadata, format!("{what}: {}", describe::exchange(odd)))
                .at(odd);
        }
        let paths = text::list(misses.iter().map(|miss| miss.request.url.path()));
        let stop = Stop::new(Stage::Discovery, Cause::NoMetadata, format!("{what}: 404 at {paths}"));
        Stop { exchange: misses.first().copied().cloned(), ..stop }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_compared_by_origin_and_path_segments() {
        let quirk = |resource: &str| resource_quirk(resource, &"https://h.test/api/mcp?x=1".parse().unwrap(), false);
        assert_eq!(quirk("https://H.test:443/api/mcp"), None);
        assert_eq!(quirk("https://h.test/api"), Some(Quirk::ResourceIsParent));
        assert_eq!(quirk("https://h.test/api/m"), Some(Quirk::ResourceOtherPath));
        assert_eq!(quirk("https://h.test/api/mcp/"), Some(Quirk::ResourceOtherPath));
        assert_eq!(quirk("urn:api"), Some(Quirk::ResourceOtherOrigin));
    }
}
