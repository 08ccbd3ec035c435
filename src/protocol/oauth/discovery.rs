//! Finds the authorization server, by the URLs and in the order that the profile gives.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use crate::base::json;
use crate::base::text::{self, excerpt};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Kind};
use crate::model::oauth::{Challenge, Discovery, Metadata};
use crate::model::profile::Grade;
use crate::model::profile::Key;
use crate::model::profile::behaviour::Guessing;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, QuirkLog, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::{Agent, BROWSER_AGENT};

const MAX_ISSUERS: usize = 5;
const MAX_CONTROLS: usize = 3;
const MAX_METADATA: usize = 2 << 20;
/// The optional fields that clients parse.
const RESOURCE_FIELDS: [&str; 5] =
    ["scopes_supported", "bearer_methods_supported", "resource_name", "resource_documentation", "jwks_uri"];
const SERVER_FIELDS: [&str; 7] = [
    "registration_endpoint",
    "revocation_endpoint",
    "introspection_endpoint",
    "scopes_supported",
    "grant_types_supported",
    "token_endpoint_auth_methods_supported",
    "service_documentation",
];

struct Search<'a> {
    agent: &'a Agent,
    endpoint: &'a Url,
    misses: Vec<ExchangeRef>,
}

pub async fn discover(
    agent: &Agent,
    endpoint: &Url,
    challenge: Challenge,
    quirks: &mut QuirkLog,
) -> Result<Discovery, Stop> {
    let rules = &agent.profile.behaviour.discovery;
    let mut search = Search { agent, endpoint, misses: Vec::new() };
    let resource = search.resource_metadata(&challenge, quirks).await?;
    let origin = endpoint.origin().ascii_serialization();
    let issuers = match &resource {
        Some(resource) => json::strings(&resource.document["authorization_servers"]),
        None => Vec::new(),
    };
    let (mut issuer, mut server) = (issuers.first().map_or(origin.clone(), |first| (*first).to_owned()), None);
    for listed in issuers.iter().take(if rules.every_issuer { MAX_ISSUERS } else { 1 }) {
        let url = search.url(listed, "authorization_servers", resource.as_ref())?;
        server = search.first(Kind::IssuerMetadata, expand(&rules.issuer_urls, &url)).await?;
        if let Some(found) = &server {
            issuer = (*listed).to_owned();
            quirks.record_all_or_stop(Stage::Discovery, issuer_quirk(found, listed))?;
            break;
        }
    }
    if server.is_none() && (issuers.is_empty() || rules.origin_after_issuer) {
        server = search.first(Kind::IssuerMetadata, expand(&rules.origin_urls, endpoint)).await?;
    }
    let guesses = rules.guesses_endpoints == Guessing::Always
        || (rules.guesses_endpoints == Guessing::WithoutResourceMetadata && resource.is_none());
    let unconfirmed = server.is_none().then(|| search.nothing_found(resource.is_some()));
    if let Some(stop) = unconfirmed.clone().filter(|_| !guesses) {
        return Err(stop);
    }
    let blocked = if resource.is_none() || server.is_none() { search.blocked().await } else { None };
    match (blocked, &unconfirmed) {
        // That a client guesses where there is no metadata does not show that it guesses where it is turned away.
        (Some(refusal), Some(_)) if agent.profile.grade(Key::DiscoveryGuessesEndpoints) != Grade::Measured => {
            let detail = format!("the metadata is refused: {}", describe::exchange(&refusal));
            return Err(Stop::new(Stage::Discovery, Cause::NoMetadata, detail).at(&refusal));
        }
        (Some(refusal), _) => {
            let detail = format!(
                "the metadata is refused to the User-Agent \"{}\", and served to a browser: {}",
                excerpt(refusal.request.headers.get("user-agent").unwrap_or_default()),
                describe::exchange(&refusal)
            );
            quirks.record_or_stop(Stage::Discovery, Quirk::MetadataBlocked.seen(detail).at(&refusal))?;
        }
        (None, _) => search.note_misses(&challenge, resource.is_some(), server.is_some(), quirks)?,
    }
    let named = |field: &str, guess: &str| match &server {
        Some(server) => {
            json::text(&server.document[field]).map(|text| search.url(text, field, Some(server))).transpose()
        }
        None => Ok(Url::parse(&issuer).and_then(|base| base.join(guess)).ok()),
    };
    let required = |field: &str, guess: &str| {
        named(field, guess)?.ok_or_else(|| {
            stop(Cause::BadMetadata, format!("the authorization server's metadata has no {field}"), server.as_ref())
        })
    };
    let (authorization_endpoint, token_endpoint) =
        (required("authorization_endpoint", "/authorize")?, required("token_endpoint", "/token")?);
    let registration_endpoint = named("registration_endpoint", "/register")?;
    let revocation_endpoint = server.as_ref().and_then(|_| named("revocation_endpoint", "").ok().flatten());
    if let Some(server) = &server {
        quirks.record_all_or_stop(Stage::Discovery, server_quirks(server))?;
    }
    Ok(Discovery {
        challenge,
        resource,
        server,
        issuer,
        authorization_endpoint,
        token_endpoint,
        registration_endpoint,
        revocation_endpoint,
        unconfirmed,
    })
}

impl Search<'_> {
    async fn resource_metadata(
        &mut self,
        challenge: &Challenge,
        quirks: &mut QuirkLog,
    ) -> Result<Option<Metadata>, Stop> {
        let rules = &self.agent.profile.behaviour.discovery;
        let pointer = challenge.get("resource_metadata").filter(|pointer| self.endpoint.join(pointer).is_ok());
        let pointer = pointer
            .map(|pointer| {
                self.url(self.endpoint.join(pointer).as_ref().map_or(pointer, Url::as_str), "resource_metadata", None)
            })
            .transpose()?;
        let pointer = pointer.filter(|pointer| rules.foreign_pointer || pointer.origin() == self.endpoint.origin());
        let urls = pointer.into_iter().chain(expand(&rules.resource_urls, self.endpoint)).collect();
        let Some(found) = self.first(Kind::ResourceMetadata, urls).await? else { return Ok(None) };
        let Some(resource) = json::text(&found.document["resource"]) else {
            return Err(stop(Cause::BadMetadata, "the resource metadata has no `resource`".to_owned(), Some(&found)));
        };
        if self.endpoint.scheme() == "https" && resource.starts_with("http://") {
            self.url(resource, "resource", Some(&found))?;
        }
        let at_root = found.exchange.request.url.path().trim_end_matches('/').ends_with("/oauth-protected-resource");
        if let Some(quirk) = resource_quirk(resource, self.endpoint, at_root) {
            quirks.record_or_stop(
                Stage::Discovery,
                quirk
                    .seen(format!(
                        "the metadata's resource is {}, but the client was given {}",
                        excerpt(resource),
                        place(self.endpoint)
                    ))
                    .at(&found.exchange),
            )?;
        }
        let mut flaw = nulls(&found, &RESOURCE_FIELDS, Quirk::ResourceMetadataNull);
        let dropped = flaw.as_mut().filter(|_| rules.drops_invalid_resource_metadata);
        let is_read = dropped.map(|flaw| flaw.detail.push_str(", so the client goes on without it")).is_none();
        quirks.record_all_or_stop(Stage::Discovery, flaw)?;
        Ok(is_read.then_some(found))
    }

    /// The first of `urls` that serves a JSON object of the right kind.
    async fn first(&mut self, kind: Kind, urls: Vec<Url>) -> Result<Option<Metadata>, Stop> {
        let fields: &[&str] = if kind == Kind::ResourceMetadata {
            &["resource", "authorization_servers"]
        } else {
            &["issuer", "authorization_endpoint", "token_endpoint"]
        };
        for url in urls {
            if self.misses.iter().any(|miss| miss.request.url == url) {
                continue;
            }
            let fetched = self.agent.get(kind, &url).await;
            match json::parse_within(&fetched.body, MAX_METADATA) {
                Ok(document)
                    if fetched.exchange.succeeded() && fields.iter().any(|field| document.get(field).is_some()) =>
                {
                    return Ok(Some(Metadata { document: Arc::new(document), exchange: fetched.exchange }));
                }
                Err(error) if !matches!(error, json::JsonError::Syntax(_)) => {
                    return Err(Stop::new(Stage::Discovery, Cause::Limit, format!("{} holds {error}", url.path()))
                        .at(&fetched.exchange));
                }
                _ if fetched.exchange.error.is_some() || fetched.exchange.is_rate_limit() => {
                    return Err(Stop::answer(Stage::Discovery, &fetched.exchange));
                }
                _ => self.misses.push(fetched.exchange),
            }
            if kind == Kind::IssuerMetadata && self.agent.profile.behaviour.discovery.first_answer_final {
                break;
            }
        }
        Ok(None)
    }

    /// A control: the first refusal of a document that is served to another User-Agent.
    async fn blocked(&self) -> Option<ExchangeRef> {
        let refusals = self.misses.iter().filter(|miss| miss.status_in(&[401, 403, 406, 451, 503]));
        for refusal in refusals.take(MAX_CONTROLS) {
            let as_a_browser = refusal.request.clone().header("user-agent", BROWSER_AGENT);
            let answer = self.agent.wire.send(as_a_browser).await.exchange;
            if !answer.succeeded() || !answer.json().is_object() {
                continue;
            }
            // A refusal that does not come again was chance.
            if !self.agent.wire.send(refusal.request.clone()).await.exchange.succeeded() {
                return Some(refusal.clone());
            }
        }
        None
    }

    /// A URL from metadata, which must be absolute and no less secure than the endpoint.
    fn url(&self, text: &str, field: &str, source: Option<&Metadata>) -> Result<Url, Stop> {
        match Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            Some(url) if self.endpoint.scheme() == "https" && url.scheme() == "http" => Err(stop(
                Cause::InsecureUrl,
                format!("{field} is {}, with http://, though the endpoint is behind TLS", excerpt(text)),
                source,
            )),
            Some(url) => Ok(url),
            None => {
                Err(stop(Cause::BadMetadata, format!("{field} is not an absolute HTTP URL: {}", excerpt(text)), source))
            }
        }
    }

    fn note_misses(
        &self,
        challenge: &Challenge,
        has_resource: bool,
        has_server: bool,
        quirks: &mut QuirkLog,
    ) -> Result<(), Stop> {
        let miss = |test: &dyn Fn(&ExchangeRef) -> bool| self.misses.iter().find(|miss| test(miss));
        let pointer = challenge.get("resource_metadata");
        let sightings = [
            (
                Quirk::MetadataIsHtml,
                "an HTML page came in place of metadata",
                miss(&|miss| miss.succeeded() && miss.is_html()),
            ),
            (
                Quirk::PointerDead,
                "resource_metadata leads nowhere",
                miss(&|miss| Some(miss.request.url.as_str()) == pointer),
            ),
            (Quirk::NoResourceMetadata, "there is no resource metadata", miss(&|_| !has_resource)),
            (
                Quirk::NoIssuerMetadata,
                "the endpoints are guessed, for want of metadata",
                miss(&|miss| !has_server && miss.request.kind == Kind::IssuerMetadata),
            ),
        ];
        sightings
            .into_iter()
            .filter_map(|(quirk, what, miss)| {
                Some(quirk.seen(format!("{what}: {}", describe::exchange(miss?))).at(miss?))
            })
            .try_for_each(|sighting| quirks.record_or_stop(Stage::Discovery, sighting))
    }

    fn nothing_found(&self, has_resource: bool) -> Stop {
        let counts = |miss: &&ExchangeRef| {
            let is_an_issuers = miss.request.kind == Kind::IssuerMetadata;
            // With no issuer named, a URL below the endpoint reaches the MCP server's own route.
            let is_below_the_endpoint = is_an_issuers && !miss.request.url.path().starts_with("/.well-known/");
            if has_resource { is_an_issuers } else { !is_below_the_endpoint }
        };
        let misses: Vec<&ExchangeRef> = self.misses.iter().filter(counts).collect();
        let what = if has_resource {
            "no authorization server metadata"
        } else {
            "no resource metadata, and no authorization server metadata"
        };
        let stop = match misses.iter().find(|miss| !miss.status_in(&[404])) {
            Some(odd) => {
                Stop::new(Stage::Discovery, Cause::NoMetadata, format!("{what}: {}", describe::exchange(odd))).at(odd)
            }
            None => Stop::new(
                Stage::Discovery,
                Cause::NoMetadata,
                format!("{what}: 404 at {}", text::list(misses.iter().map(|miss| miss.request.url.path()))),
            ),
        };
        Stop { exchange: stop.exchange.or(misses.first().copied().cloned()), ..stop }
    }
}

fn stop(why: Cause, detail: String, source: Option<&Metadata>) -> Stop {
    Stop { exchange: source.map(|metadata| metadata.exchange.clone()), ..Stop::new(Stage::Discovery, why, detail) }
}

/// Fills `{path}` in each template with the path of `base`.
pub fn expand(templates: &[impl AsRef<str>], base: &Url) -> Vec<Url> {
    let (origin, path) = (base.origin().ascii_serialization(), base.path().trim_end_matches('/'));
    templates
        .iter()
        .filter_map(|template| Url::parse(&format!("{origin}{}", template.as_ref().replace("{path}", path))).ok())
        .collect()
}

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

pub fn issuer_quirk(server: &Metadata, listed: &str) -> Option<Sighting> {
    let named = Some(server.document["issuer"].as_str().unwrap_or("missing")).filter(|named| *named != listed)?;
    let quirk = if named.trim_end_matches('/') == listed.trim_end_matches('/') {
        Quirk::IssuerSlash
    } else {
        Quirk::IssuerMismatch
    };
    let detail =
        format!("the metadata's issuer is {}, but the resource metadata lists {}", excerpt(named), excerpt(listed));
    Some(quirk.seen(detail).at(&server.exchange))
}

pub fn server_quirks(server: &Metadata) -> Vec<Sighting> {
    let pkce = match &server.document["code_challenge_methods_supported"] {
        methods if json::strings(methods).contains(&"S256") => None,
        Value::Null => Some(Quirk::PkceUnlisted.seen("the metadata does not advertise PKCE with S256")),
        methods => Some(
            Quirk::PkceWithoutS256
                .seen(format!("the metadata lists {} for PKCE, without S256", text::json_excerpt(methods))),
        ),
    };
    let response_types = (!server.document["response_types_supported"].is_array())
        .then(|| Quirk::ResponseTypesUnlisted.seen("the metadata has no list of response_types_supported"));
    [pkce, response_types, nulls(server, &SERVER_FIELDS, Quirk::MetadataNull)]
        .into_iter()
        .flatten()
        .map(|sighting| sighting.at(&server.exchange))
        .collect()
}

fn nulls(metadata: &Metadata, fields: &[&str], quirk: Quirk) -> Option<Sighting> {
    json::nulls(&metadata.document, fields)
        .map(|names| quirk.seen(format!("the metadata has null for {names}")).at(&metadata.exchange))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuers_path_is_inserted_or_appended() {
        let urls = expand(&["/.well-known/a{path}", "{path}/.well-known/b"], &"https://h.test/t1/".parse().unwrap());
        assert_eq!(
            urls.iter().map(Url::as_str).collect::<Vec<_>>(),
            ["https://h.test/.well-known/a/t1", "https://h.test/t1/.well-known/b"]
        );
    }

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
