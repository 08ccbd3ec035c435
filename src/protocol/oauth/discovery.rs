//! Finds the authorization server, by the URLs and in the order that the profile gives.

use url::Url;

use crate::base::json;
use crate::base::text::excerpt;
use crate::inspect::metadata::{self, Search};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Fetched, Kind};
use crate::model::oauth::{Challenge, Discovery, Metadata};
use crate::model::profile::behaviour::{Guessing, Reaction};
use crate::model::profile::{Grade, Key};
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, QuirkLog, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::{Agent, BROWSER_AGENT};

const MAX_ISSUERS: usize = 5;
const MAX_CONTROLS: usize = 3;

struct Finder<'a> {
    agent: &'a Agent,
    endpoint: &'a Url,
    quirks: &'a mut QuirkLog,
    search: Search,
    /// Whether an authorization server's document was found, and refused.
    has_set_one_aside: bool,
}

/// From a challenge to the endpoints of the authorization server.
pub async fn discover(
    agent: &Agent,
    endpoint: &Url,
    challenge: Challenge,
    quirks: &mut QuirkLog,
) -> Result<Discovery, Stop> {
    let pointer = challenge.get("resource_metadata").and_then(|pointer| endpoint.join(pointer).ok());
    let search = Search { pointer, ..Search::default() };
    let mut finder = Finder { agent, endpoint, quirks, search, has_set_one_aside: false };
    let resource = finder.resource_metadata().await?;
    finder.search.has_resource = resource.is_some();
    let (issuer, server) = finder.server_metadata(resource.as_ref()).await?;
    finder.search.has_server = server.is_some();

    let mut unconfirmed = None;
    if server.is_none() {
        let guesses = match agent.profile.behaviour.discovery.guesses_endpoints {
            // Such a client guesses where there is no metadata, but not where it has refused some.
            Guessing::Always => !finder.has_set_one_aside,
            Guessing::WithoutResourceMetadata => resource.is_none(),
            Guessing::Never => false,
        };
        if !guesses {
            return Err(finder.search.nothing_found());
        }
        unconfirmed = Some(finder.search.nothing_found());
    }
    finder.record_misses().await?;

    let (endpoints, sightings) = match &server {
        Some(server) => metadata::server(server, endpoint, &agent.profile)?,
        None => (metadata::guessed_endpoints(&issuer)?, Vec::new()),
    };
    finder.quirks.record_all_or_stop(Stage::Discovery, sightings)?;
    Ok(Discovery { challenge, resource, server, issuer, endpoints, unconfirmed })
}

impl Finder<'_> {
    async fn resource_metadata(&mut self) -> Result<Option<Metadata>, Stop> {
        let rules = &self.agent.profile.behaviour.discovery;
        let mut urls = Vec::new();
        if let Some(pointer) = &self.search.pointer {
            let pointer = metadata::url(pointer.as_str(), "resource_metadata", None, self.endpoint)?;
            if rules.foreign_pointer || pointer.origin() == self.endpoint.origin() {
                urls.push(pointer);
            }
        }
        if urls.is_empty() || !rules.pointer_final {
            urls.extend(expand(&rules.resource_urls, self.endpoint));
        }
        let Some(found) = self.first(Kind::ResourceMetadata, urls).await? else { return Ok(None) };
        let deviations = metadata::deviations(&found, &self.agent.profile);
        if self.quirks.falls_back(&deviations) {
            self.quirks.record_all_or_stop(Stage::Discovery, deviations)?;
            return Ok(None);
        }
        let mut sightings = metadata::resource_quirks(&found, self.endpoint)?;
        sightings.extend(deviations);
        self.quirks.record_all_or_stop(Stage::Discovery, sightings)?;
        Ok(Some(found))
    }

    /// The issuer, and its metadata if there is any.
    async fn server_metadata(&mut self, resource: Option<&Metadata>) -> Result<(String, Option<Metadata>), Stop> {
        let rules = &self.agent.profile.behaviour.discovery;
        let issuers = resource.map(|found| json::strings(&found.document["authorization_servers"])).unwrap_or_default();
        let tried = if rules.every_issuer { MAX_ISSUERS } else { 1 };
        for listed in issuers.iter().take(tried) {
            let url = metadata::url(listed, "authorization_servers", resource, self.endpoint)?;
            if let Some(found) = self.first(Kind::IssuerMetadata, expand(&rules.issuer_urls, &url)).await? {
                self.quirks.record_all_or_stop(Stage::Discovery, metadata::issuer_quirk(&found, listed))?;
                return Ok(((*listed).to_owned(), Some(found)));
            }
        }
        let mut server = None;
        if issuers.is_empty() || rules.origin_after_issuer {
            server = self.first(Kind::IssuerMetadata, expand(&rules.origin_urls, self.endpoint)).await?;
        }
        let issuer = match issuers.first() {
            Some(first) => (*first).to_owned(),
            None => self.endpoint.origin().ascii_serialization(),
        };
        Ok((issuer, server))
    }

    /// The first of `urls` that serves a document of the right kind.
    async fn first(&mut self, kind: Kind, urls: Vec<Url>) -> Result<Option<Metadata>, Stop> {
        for url in urls {
            if self.search.misses.iter().any(|miss| miss.request.url == url) {
                continue;
            }
            let fetched = self.agent.get(kind, &url).await;
            if let Some(found) = metadata::read(&fetched)?
                && !self.sets_aside(&found)?
            {
                return Ok(Some(found));
            }
            self.stop_at_a_miss(&fetched)?;
            self.search.misses.push(fetched.exchange);
            if kind == Kind::IssuerMetadata && self.agent.profile.behaviour.discovery.first_answer_final {
                break;
            }
        }
        Ok(None)
    }

    /// Most clients pass over an answer that is no document, but some stop there.
    fn stop_at_a_miss(&mut self, fetched: &Fetched) -> Result<(), Stop> {
        let mut sightings = metadata::deviations_of_a_miss(fetched, &self.agent.profile);
        sightings.retain(|sighting| self.quirks.reaction(sighting) == Reaction::Stops);
        self.quirks.record_all_or_stop(Stage::Discovery, sightings)
    }

    /// Whether the client takes an authorization server's document for none, and tries its next URL.
    fn sets_aside(&mut self, found: &Metadata) -> Result<bool, Stop> {
        if found.exchange.request.kind != Kind::IssuerMetadata {
            return Ok(false);
        }
        let deviations = metadata::deviations(found, &self.agent.profile);
        if !self.quirks.falls_back(&deviations) {
            return Ok(false);
        }
        self.quirks.record_all_or_stop(Stage::Discovery, deviations)?;
        self.has_set_one_aside = true;
        Ok(true)
    }

    /// Records why documents were not where the client looked first.
    async fn record_misses(&mut self) -> Result<(), Stop> {
        let has_both = self.search.has_resource && self.search.has_server;
        let blocked = if has_both { None } else { self.blocked().await };
        let Some(refusal) = blocked else {
            for sighting in self.search.quirks() {
                self.quirks.record_or_stop(Stage::Discovery, sighting)?;
            }
            return Ok(());
        };
        // That a client guesses where there is no metadata does not show that it guesses where it is turned away.
        if !self.search.has_server && self.agent.profile.grade(Key::DiscoveryGuessesEndpoints) != Grade::Measured {
            let detail = format!("the metadata is refused: {}", describe::exchange(&refusal));
            return Err(Stop::new(Stage::Discovery, Cause::NoMetadata, detail).at(&refusal));
        }
        let detail = format!(
            "the metadata is refused to the User-Agent \"{}\", and served to a browser: {}",
            excerpt(refusal.request.headers.get("user-agent").unwrap_or_default()),
            describe::exchange(&refusal)
        );
        self.quirks.record_or_stop(Stage::Discovery, Quirk::MetadataBlocked.seen(detail).at(&refusal))
    }

    /// A control: the first refusal of a document that is served to another User-Agent.
    async fn blocked(&self) -> Option<ExchangeRef> {
        let refusals = self.search.misses.iter().filter(|miss| miss.status_in(&[401, 403, 406, 451, 503]));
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
}

/// Fills `{path}` in each template with the path of `base`.
pub fn expand(templates: &[impl AsRef<str>], base: &Url) -> Vec<Url> {
    let (origin, path) = (base.origin().ascii_serialization(), base.path().trim_end_matches('/'));
    templates
        .iter()
        .filter_map(|template| Url::parse(&format!("{origin}{}", template.as_ref().replace("{path}", path))).ok())
        .collect()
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
}
