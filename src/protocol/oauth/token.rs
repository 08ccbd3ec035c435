//! The token endpoint. The oauth2 crate makes the requests, over our wire. The verdict on an answer is not left to
//! it, because its parser hides the very details that clients differ on.

use std::pin::Pin;
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RefreshToken, Scope, TokenUrl,
};
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::authorize::{Code, Flow};
use crate::base::lock;
use crate::inspect::token;
use crate::model::exchange::{Fetched, Kind, Request, WireError};
use crate::model::oauth::Grant;
use crate::model::profile::behaviour::SecretPlace;
use crate::model::record::Cause;
use crate::model::record::Stop;
use crate::model::stage::Stage;

type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
/// What oauth2 makes of a request. It matters only when there is no answer for us to read.
type Outcome = Result<BasicTokenResponse, BasicRequestTokenError<WireError>>;

/// What a client trades for a token: an "authorization grant" of RFC 6749. Another grant type is another variant.
pub enum AuthorizationGrant<'a> {
    Code(&'a Code),
    /// A code that was never issued. That spends nothing, so the request may be repeated.
    MadeUpCode,
    RefreshToken(&'a str),
    /// The client's own secret.
    ClientCredentials,
}

/// The HTTP client that oauth2 is given. It sends over the wire, and keeps the answer for `inspect` to read.
struct WireClient<'a> {
    flow: &'a Flow,
    creates: bool,
    /// Whether the request uses up what it carries, so that it must not be sent twice.
    spends: bool,
    answer: Mutex<Option<Fetched>>,
}

impl<'c> AsyncHttpClient<'c> for WireClient<'_> {
    type Error = WireError;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, WireError>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

impl WireClient<'_> {
    async fn send(&self, written: HttpRequest) -> Result<HttpResponse, WireError> {
        let agent = &self.flow.agent;
        let mut request = agent.request(Kind::OAuth, Method::POST, &self.flow.discovery.endpoints.token);
        for (name, value) in written.headers() {
            request = request.header(name.as_str(), value.to_str().unwrap_or_default());
        }
        if let Some(basic) = request.headers.get("authorization") {
            agent.wire.secrets.add(basic.trim_start_matches("Basic "));
        }
        request.body = written.into_body().into();
        request.options.creates = self.creates;
        request.options.idempotent = !self.spends;

        let fetched = agent.wire.send(request).await;
        let exchange = fetched.exchange.clone();
        *lock(&self.answer) = Some(fetched);
        if let Some(error) = &exchange.error {
            return Err(error.clone());
        }
        // Only the start of the body that the record keeps, since oauth2 parses without a limit.
        let response =
            http::Response::builder().status(exchange.status().unwrap_or_default()).body(exchange.body().to_vec());
        response.map_err(|error| WireError::Broken(error.to_string()))
    }
}

impl Flow {
    /// The secret, and whether it goes in a Basic header.
    fn secret(&self) -> Option<(&str, bool)> {
        let secret = self.client.secret.as_deref()?;
        match (self.agent.profile.behaviour.oauth.secret_in, self.client.auth_method.as_str()) {
            (SecretPlace::Registered, "none") => None,
            (SecretPlace::Body, _) | (SecretPlace::Registered, "client_secret_post") => Some((secret, false)),
            _ => Some((secret, true)),
        }
    }

    /// How the client authenticates at the token endpoint, by its RFC 7591 name.
    pub fn authentication(&self) -> &'static str {
        self.secret().map_or("none", |(_, basic)| if basic { "client_secret_basic" } else { "client_secret_post" })
    }

    fn token_client(&self) -> TokenClient {
        let client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_token_uri(TokenUrl::from_url(self.discovery.endpoints.token.clone()));
        match self.secret() {
            Some((secret, basic)) => client
                .set_client_secret(ClientSecret::new(secret.to_owned()))
                .set_auth_type(if basic { AuthType::BasicAuth } else { AuthType::RequestBody }),
            None => client,
        }
    }

    pub async fn redeem(&self, code: &Code) -> Result<Grant, Stop> {
        self.request_token(AuthorizationGrant::Code(code)).await
    }

    pub async fn refresh(&self, token: &str) -> Result<Grant, Stop> {
        self.request_token(AuthorizationGrant::RefreshToken(token)).await
    }

    /// The one way to the token endpoint.
    pub async fn request_token(&self, grant: AuthorizationGrant<'_>) -> Result<Grant, Stop> {
        let creates = !matches!(grant, AuthorizationGrant::MadeUpCode);
        let spends = matches!(grant, AuthorizationGrant::Code(_) | AuthorizationGrant::RefreshToken(_));
        let http = WireClient { flow: self, creates, spends, answer: Mutex::default() };
        let outcome = match grant {
            AuthorizationGrant::Code(code) => self.exchange_code(code, &http).await?,
            AuthorizationGrant::MadeUpCode => self.exchange_code(&Code::made_up(), &http).await?,
            AuthorizationGrant::RefreshToken(token) => self.exchange_refresh_token(token, &http).await,
            AuthorizationGrant::ClientCredentials => self.exchange_client_credentials(&http).await,
        };
        let Some(fetched) = lock(&http.answer).take() else {
            let problem = outcome.err().map(|error| error.to_string()).unwrap_or_default();
            return Err(Stop::new(
                Stage::Token,
                Cause::BadMetadata,
                format!("the token request cannot be sent: {problem}"),
            ));
        };
        let grant = token::read(&fetched, &self.agent.profile)?;
        let secrets = &self.agent.wire.secrets;
        secrets.add(&grant.access);
        if let Some(refresh) = &grant.refresh {
            secrets.add(refresh);
        }
        Ok(grant)
    }

    async fn exchange_code(&self, code: &Code, http: &WireClient<'_>) -> Result<Outcome, Stop> {
        let client = self.token_client().set_redirect_uri(self.redirect_url(Stage::Token)?);
        let mut request = client.exchange_code(AuthorizationCode::new(code.code.clone()));
        if let Some(verifier) = &code.verifier {
            request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.clone()));
        }
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        Ok(request.request_async(http).await)
    }

    async fn exchange_refresh_token(&self, token: &str, http: &WireClient<'_>) -> Outcome {
        let client = self.token_client();
        let token = RefreshToken::new(token.to_owned());
        let mut request = client.exchange_refresh_token(&token);
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        request.request_async(http).await
    }

    async fn exchange_client_credentials(&self, http: &WireClient<'_>) -> Outcome {
        let client = self.token_client();
        let scopes = self.scope.as_deref().unwrap_or_default().split_whitespace();
        let mut request = client.exchange_client_credentials().add_scopes(scopes.map(|name| Scope::new(name.into())));
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        request.request_async(http).await
    }

    /// RFC 7009. Written here because oauth2 refuses an endpoint without TLS, even on loopback.
    pub fn revocation(&self, endpoint: &Url, token: &str, hint: &str) -> Request {
        let request = self.agent.request(Kind::OAuth, Method::POST, endpoint);
        let mut fields = vec![("token", token), ("token_type_hint", hint), ("client_id", &self.client.id)];
        match self.secret() {
            Some((secret, true)) => {
                let [id, secret] =
                    [&self.client.id, secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>());
                request
                    .header("authorization", &format!("Basic {}", STANDARD.encode(format!("{id}:{secret}"))))
                    .form(&fields)
            }
            secret => {
                // The Python SDK wants the field even from a public client; RFC 6749 reads an empty one as absent.
                fields.push(("client_secret", secret.map_or("", |(secret, _)| secret)));
                request.form(&fields)
            }
        }
    }
}
