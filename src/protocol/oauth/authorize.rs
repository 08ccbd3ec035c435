//! The authorization request, and the checks that a client makes of the answer.

use std::collections::HashSet;

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use url::Url;

use super::{Browser, Callback};
use crate::base::json;
use crate::base::text::random_id;
use crate::inspect::redirect;
use crate::model::oauth::{Client, Discovery};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::{ResourceChoice, ScopeSource};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;

/// The scope that the client asks for, unprompted.
pub fn scope(profile: &Profile, discovery: &Discovery) -> Option<String> {
    let rules = &profile.behaviour.oauth;
    let offered = |source: &ScopeSource| match source {
        ScopeSource::Challenge => discovery.challenge.get("scope").unwrap_or_default().split_whitespace().collect(),
        ScopeSource::Resource => json::strings(discovery.resource_says("scopes_supported")),
        ScopeSource::Issuer => json::strings(discovery.says("scopes_supported")),
    };
    let chosen = rules.scope_from.iter().map(offered).find(|scopes| !scopes.is_empty()).unwrap_or_default();
    let adds = rules.adds_to_no_scope || !chosen.is_empty();
    let added =
        rules.adds_scopes.iter().map(String::as_str).filter(|scope| adds && discovery.lists("scopes_supported", scope));
    union(chosen.into_iter().chain(added))
}

/// The scopes of several space-separated lists, each once and in order. `None` if there are none.
pub fn union<'a>(lists: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut seen = HashSet::new();
    let mut scopes = Vec::new();
    for scope in lists.into_iter().flat_map(str::split_whitespace) {
        if seen.insert(scope) {
            scopes.push(scope);
        }
    }
    if scopes.is_empty() { None } else { Some(scopes.join(" ")) }
}

/// The `resource` parameter (RFC 8707) that the client sends, if it sends one.
pub fn resource(profile: &Profile, discovery: &Discovery, endpoint: &Url) -> Option<String> {
    let rules = &profile.behaviour.oauth;
    let named = discovery.resource_says("resource").as_str();
    if named.is_none() && !rules.resource_without_metadata {
        return None;
    }
    let canonical = endpoint[..url::Position::AfterQuery].trim_end_matches('/');
    match rules.resource {
        ResourceChoice::Never => None,
        ResourceChoice::Metadata => Some(named.unwrap_or(canonical).to_owned()),
        ResourceChoice::Url => Some(canonical.to_owned()),
    }
}

/// One client's dealings with one authorization server.
#[derive(Clone)]
pub struct Flow {
    pub agent: Agent,
    pub discovery: Discovery,
    pub client: Client,
    pub scope: Option<String>,
    pub resource: Option<String>,
}

/// An authorization request that awaits its answer.
pub struct Pending {
    pub url: Url,
    state: CsrfToken,
    verifier: String,
}

/// An authorization code, with its PKCE verifier.
#[derive(Clone)]
pub struct Code {
    pub code: String,
    pub verifier: Option<String>,
}

impl Code {
    /// One that no server has issued.
    pub fn made_up() -> Self {
        Self { code: format!("mcp-smoke-made-up-{}", random_id()), verifier: Some(random_id() + &random_id()) }
    }
}

/// As long as the client's own, since a server may keep it in a column or a cookie that is too small.
fn random_state(length: u16) -> CsrfToken {
    // A shorter one could be guessed. Base64 makes more characters than it is given bytes.
    let length = length.max(16);
    let mut state = CsrfToken::new_random_len(length.into()).into_secret();
    state.truncate(length.into());
    CsrfToken::new(state)
}

impl Flow {
    pub fn redirect_url(&self, stage: Stage) -> Result<RedirectUrl, Stop> {
        RedirectUrl::new(self.client.redirect_uri.clone()).map_err(|error| {
            Stop::new(
                stage,
                Cause::OwnInput,
                format!("the redirect URI {} is not a URL: {error}", self.client.redirect_uri),
            )
        })
    }

    /// Builds the authorization request. Nothing is sent.
    pub fn begin(&self, with_pkce: bool) -> Result<Pending, Stop> {
        let client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(self.discovery.endpoints.authorization.clone()))
            .set_redirect_uri(self.redirect_url(Stage::Authorize)?);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        self.agent.wire.secrets.add(verifier.secret());
        let scopes: Vec<&str> = self.scope.as_deref().unwrap_or_default().split_whitespace().collect();
        let mut request = client
            .authorize_url(|| random_state(self.agent.profile.behaviour.oauth.state_length))
            .add_scopes(scopes.iter().map(|scope| Scope::new((*scope).to_owned())));
        if with_pkce {
            request = request.set_pkce_challenge(challenge);
        }
        if self.agent.profile.behaviour.oauth.prompts_consent && scopes.contains(&"offline_access") {
            request = request.add_extra_param("prompt", "consent");
        }
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        let (url, state) = request.url();
        Ok(Pending { url, state, verifier: verifier.into_secret() })
    }

    /// Has the browser walk the server's pages, up to the redirect to the client.
    pub async fn browse(&self, pending: &Pending, browser: &mut Browser) -> Result<Callback, Stop> {
        browser.visit(&self.agent, &pending.url, self.redirect_url(Stage::Authorize)?.url()).await
    }

    /// The whole of it: from the request to a code that the client accepts.
    pub async fn authorize(&self, browser: &mut Browser) -> Result<Code, Stop> {
        let pending = self.begin(true)?;
        let back = self.browse(&pending, browser).await?;
        self.finish(pending, &back.url).map_err(|stop| match &back.exchange {
            Some(exchange) => stop.at(exchange),
            None => stop,
        })
    }

    /// The code in the redirect, if the client takes it.
    pub fn finish(&self, pending: Pending, callback: &Url) -> Result<Code, Stop> {
        if let Some(code) = redirect::parameter(callback, "code") {
            self.agent.wire.secrets.add(&code);
        }
        let server = self.discovery.server.as_ref();
        let code = redirect::read(callback, Some(pending.state.secret()), server, &self.agent.profile)?;
        Ok(Code { code, verifier: Some(pending.verifier) })
    }
}
