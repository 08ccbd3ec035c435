//! Follows an overheard sign-in. The answers are read by `inspect`, as those of an imitated client are.

use url::Url;

use super::request::{self, field, foreign_origin};
use super::step::{Next, Step};
use crate::base::json;
use crate::inspect::metadata::{self, Search};
use crate::inspect::{challenge, redirect, registration, token};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Fetched, Kind};
use crate::model::oauth::Metadata;
use crate::model::profile::Profile;
use crate::model::quirk::Sighting;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

const MAX_ISSUERS: usize = 8;
const MAX_MISSES: usize = 16;
const NO_BROWSER: &str = "no browser came to sign in";

/// What the metadata has told the client, which later answers must agree with.
#[derive(Default)]
pub struct SeenMetadata {
    /// The answer that asked the client to sign in.
    pub challenge: Option<ExchangeRef>,
    search: Search,
    issuers: Vec<String>,
    server: Option<Metadata>,
}

impl SeenMetadata {
    /// Reads a 401 to a request without a token.
    pub fn challenged(&mut self, exchange: &ExchangeRef, profile: &Profile) -> Step {
        self.challenge = Some(exchange.lightened());
        self.search = Search::default();
        let mut next = Next::Expected(Stage::Discovery, "request for the metadata");
        let (challenge, mut sightings) = challenge::read_as(exchange, profile);
        if let Some(pointer) = challenge.get("resource_metadata") {
            match foreign_origin(exchange, pointer) {
                Some(origin) => next = Next::elsewhere(Stage::Discovery, &origin),
                None => self.search.pointer = behind_the_observer(&exchange.request.url, pointer),
            }
        }
        sightings.extend(challenge::quirk(exchange));
        Step::within(Stage::Discovery, "401 and a Bearer challenge", next, sightings)
    }

    /// Reads any later step. `answer` is absent if it could not be seen.
    pub fn read(&mut self, exchange: &ExchangeRef, answer: Option<Vec<u8>>, target: &Url, profile: &Profile) -> Step {
        let kind = exchange.request.kind;
        let is_for_a_token = field(&exchange.request, "grant_type").is_some();
        let stage = match kind {
            Kind::Browser => return self.browser(exchange, profile),
            Kind::OAuth if is_for_a_token => Stage::Token,
            Kind::OAuth => Stage::Register,
            Kind::ResourceMetadata | Kind::IssuerMetadata | Kind::Mcp | Kind::Document => Stage::Discovery,
        };
        let Some(body) = answer else {
            return Step::unseen(stage, describe::exchange(exchange), "its answer could not be seen");
        };
        let fetched = Fetched { exchange: exchange.clone(), body };
        let step = if kind != Kind::OAuth {
            self.metadata(&fetched, target, profile)
        } else if is_for_a_token {
            issued(&fetched, profile)
        } else {
            registered(&fetched, profile).map_err(|stop| self.blame_a_guess(stop))
        };
        step.unwrap_or_else(Step::Failed)
    }

    /// A guess that leads nowhere is a failure of discovery.
    fn blame_a_guess(&self, stop: Stop) -> Stop {
        let is_a_guess = !self.search.has_server && !self.search.misses.is_empty();
        if is_a_guess && registration::leads_nowhere(&stop) { self.search.nothing_found() } else { stop }
    }

    /// Whether the challenge has named this URL as that of the resource metadata, which may be any.
    pub fn points_to(&self, url: &Url) -> bool {
        self.search.pointer.as_ref() == Some(url)
    }

    /// What the documents that were missing show, for a client that went on without them.
    pub fn quirks_of_misses(&self) -> Vec<Sighting> {
        self.search.quirks()
    }

    fn metadata(&mut self, fetched: &Fetched, target: &Url, profile: &Profile) -> Result<Step, Stop> {
        let Some(found) = metadata::read(fetched)? else {
            // A client may look for a second document of a kind, which it does not need.
            if self.search.has_server {
                return Ok(Step::Ignored);
            }
            if self.search.misses.len() < MAX_MISSES {
                self.search.misses.push(fetched.exchange.clone());
            }
            let is_all_it_lacks = self.search.has_resource && fetched.exchange.request.kind == Kind::ResourceMetadata;
            return if is_all_it_lacks { Ok(Step::Ignored) } else { Err(self.search.nothing_found()) };
        };
        if fetched.exchange.request.kind == Kind::ResourceMetadata {
            self.search.has_resource = true;
            self.resource_metadata(&found, target, profile)
        } else {
            self.search.has_server = true;
            self.server_metadata(found, target, profile)
        }
    }

    fn resource_metadata(&mut self, found: &Metadata, target: &Url, profile: &Profile) -> Result<Step, Stop> {
        let exchange = &found.exchange;
        let issuers = json::strings(&found.document["authorization_servers"]);
        self.issuers = issuers.iter().take(MAX_ISSUERS).map(|issuer| (*issuer).to_owned()).collect();
        let given = url_given_to_the_client(found, target);
        let mut sightings = metadata::resource_quirks(found, &given)?;
        // Pointed straight at the observer, a client is right to refuse metadata for the server's own address.
        let resource = found.document["resource"].as_str().and_then(|resource| Url::parse(resource).ok());
        if resource.as_ref() == Some(target)
            && given.origin() != target.origin()
            && let Some(mismatch) = sightings.first()
        {
            let stop = Stop::new(Stage::Discovery, Cause::OwnInput, &mismatch.detail).at(exchange);
            return Err(stop.because("with OAuth, the observer must stand behind the server's public URL"));
        }
        sightings.extend(metadata::deviations(found, profile));
        let Some(issuer) = issuers.first() else {
            let detail = "the resource metadata lists no authorization server";
            return Err(Stop::new(Stage::Discovery, Cause::BadMetadata, detail).at(exchange));
        };
        let next = match foreign_origin(exchange, issuer) {
            Some(origin) => Next::elsewhere(Stage::Discovery, &origin),
            None => Next::Expected(Stage::Discovery, "request for the authorization server's metadata"),
        };
        Ok(Step::within(Stage::Discovery, "200 and valid resource metadata", next, sightings))
    }

    fn server_metadata(&mut self, found: Metadata, target: &Url, profile: &Profile) -> Result<Step, Stop> {
        let server = &*self.server.insert(found);
        let issuer = server.document["issuer"].as_str().unwrap_or_default();
        let (endpoints, own_quirks) = metadata::server(server, &url_given_to_the_client(server, target), profile)?;
        let mut sightings = Vec::new();
        if let Some(listed) = self.issuers.iter().find(|listed| *listed == issuer).or(self.issuers.first()) {
            sightings.extend(metadata::issuer_quirk(server, listed));
        }
        sightings.extend(own_quirks);

        let next = if server.document["client_id_metadata_document_supported"] == true {
            Next::OutOfSight(Stage::Authorize, NO_BROWSER.to_owned())
        } else if let Some(url) = &endpoints.registration {
            match [issuer, url.as_str()].into_iter().find_map(|url| foreign_origin(&server.exchange, url)) {
                Some(origin) => Next::elsewhere(Stage::Register, &origin),
                None => Next::Expected(Stage::Register, "registration or authorization request"),
            }
        } else {
            return Err(registration::impossible(Some(server)));
        };
        Ok(Step::completes(Stage::Discovery, "200 and valid authorization server metadata", next, sightings))
    }

    fn browser(&self, exchange: &ExchangeRef, profile: &Profile) -> Step {
        let Some(callback) = request::callback(exchange) else {
            if matches!(exchange.status(), Some(200..=399 | 401)) {
                return Step::unseen(Stage::Authorize, "a login page", "the login was not completed");
            }
            return Step::Failed(Stop::answer(Stage::Authorize, exchange));
        };
        let state = field(&exchange.request, "state");
        match redirect::read(&callback, state.as_deref(), self.server.as_ref(), profile) {
            Ok(_) => {
                let next = Next::Expected(Stage::Token, "token request");
                Step::completes(Stage::Authorize, "a redirect with a code", next, Vec::new())
            }
            Err(stop) => Step::Failed(stop.at(exchange)),
        }
    }
}

fn registered(fetched: &Fetched, profile: &Profile) -> Result<Step, Stop> {
    let sent = json::object(&fetched.exchange.request.body).unwrap_or_default();
    let (_, sightings) = registration::read(&sent, fetched, profile)?;
    let next = Next::OutOfSight(Stage::Authorize, NO_BROWSER.to_owned());
    Ok(Step::completes(Stage::Register, "201 and a client id", next, sightings))
}

fn issued(fetched: &Fetched, profile: &Profile) -> Result<Step, Stop> {
    let sightings = token::read(fetched, profile)?.sightings;
    let next = Next::Expected(Stage::Initialize, "request with the token");
    Ok(Step::completes(Stage::Token, "200 and an access token", next, sightings))
}

/// A URL of the public origin, as the observer records a request for it.
fn behind_the_observer(recorded: &Url, public: &str) -> Option<Url> {
    let public = recorded.join(public).ok()?;
    let mut url = recorded.clone();
    url.set_path(public.path());
    url.set_query(public.query());
    Some(url)
}

/// The endpoint's URL as the client knows it. Where the request leaves that open, the metadata gets the benefit of
/// the doubt.
fn url_given_to_the_client(found: &Metadata, target: &Url) -> Url {
    let named = found.document["resource"].as_str().unwrap_or_default();
    let resource = Url::parse(named).ok();
    let own_scheme = resource.as_ref().map_or("http", Url::scheme);
    let scheme = found.exchange.request.headers.get("x-forwarded-proto").unwrap_or(own_scheme);
    // The observer of a bare origin passes every path on.
    let path = match &resource {
        Some(resource) if target.path() == "/" => resource.path(),
        _ => target.path(),
    };
    let candidates =
        request::hosts(&found.exchange).filter_map(|host| Url::parse(&format!("{scheme}://{host}{path}")).ok());
    let best = candidates.min_by_key(|url| metadata::resource_quirk(named, url, false));
    best.or(resource).unwrap_or_else(|| target.clone())
}
