//! The token endpoint. The oauth2 crate writes the requests; the answers are read here, because its
//! parser would hide the very details that clients differ on.

use std::convert::Infallible;
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use oauth2::basic::BasicClient;
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse,
    PkceCodeVerifier, RefreshToken, TokenUrl,
};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::authorize::{Code, Flow};
use crate::base::text::random_id;
use crate::base::{json, lock};
use crate::model::exchange::{Fetched, Kind, Request};
use crate::model::oauth::Grant;
use crate::model::profile::behaviour::SecretPlace;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::Stop;
use crate::model::stage::Stage;

type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// Catches the request that oauth2 writes, so that the wire can send and record it.
#[derive(Default)]
struct Outbox(Mutex<HttpRequest>);

impl oauth2::SyncHttpClient for Outbox {
    type Error = Infallible;

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, Infallible> {
        *lock(&self.0) = request;
        Ok(HttpResponse::default())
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
            .set_token_uri(TokenUrl::from_url(self.discovery.token_endpoint.clone()));
        match self.secret() {
            Some((secret, basic)) => client
                .set_client_secret(ClientSecret::new(secret.to_owned()))
                .set_auth_type(if basic { AuthType::BasicAuth } else { AuthType::RequestBody }),
            None => client,
        }
    }

    pub async fn redeem(&self, code: &Code) -> Result<Grant, Stop> {
        self.send(self.redemption(code)?, true).await
    }

    /// Asks with a code that was never issued. That spends nothing, so the request may be repeated.
    pub async fn redeem_made_up(&self) -> Result<Grant, Stop> {
        let code =
            Code { code: format!("mcp-smoke-made-up-{}", random_id()), verifier: Some(random_id() + &random_id()) };
        self.send(self.redemption(&code)?, false).await
    }

    fn redemption(&self, code: &Code) -> Result<Outbox, Stop> {
        let (client, outbox) =
            (self.token_client().set_redirect_uri(self.redirect_url(Stage::Token)?), Outbox::default());
        let mut request = client.exchange_code(AuthorizationCode::new(code.code.clone()));
        if let Some(verifier) = &code.verifier {
            request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.clone()));
        }
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        request.request(&outbox).ok();
        Ok(outbox)
    }

    pub async fn refresh(&self, token: &str) -> Result<Grant, Stop> {
        let (client, token, outbox) = (self.token_client(), RefreshToken::new(token.to_owned()), Outbox::default());
        let mut request = client.exchange_refresh_token(&token);
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
        }
        request.request(&outbox).ok();
        self.send(outbox, true).await
    }

    async fn send(&self, outbox: Outbox, spends: bool) -> Result<Grant, Stop> {
        let written = std::mem::take(&mut *lock(&outbox.0));
        let mut request = self.agent.request(Kind::OAuth, Method::POST, &self.discovery.token_endpoint);
        for (name, value) in written.headers() {
            request = request.header(name.as_str(), value.to_str().unwrap_or_default());
        }
        request
            .headers
            .get("authorization")
            .inspect(|basic| self.agent.wire.secrets.add(basic.trim_start_matches("Basic ")));
        request.body = written.into_body().into();
        request.options.creates = spends;
        request.options.idempotent = !spends;
        let grant = grant_in(self.agent.wire.send(request).await)?;
        [Some(&grant.access), grant.refresh.as_ref()]
            .into_iter()
            .flatten()
            .for_each(|token| self.agent.wire.secrets.add(token));
        Ok(grant)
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

pub fn grant_in(fetched: Fetched) -> Result<Grant, Stop> {
    let answer = Stop::json_in(Stage::Token, &fetched)?;
    let Some(access) =
        json::text(&answer["access_token"]).filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()))
    else {
        return Err(Stop::answer(Stage::Token, &fetched.exchange).because("the answer has no usable access_token"));
    };
    let field = |name: &str| json::text(&answer[name]).map(str::to_owned);
    let expires_in = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    Ok(Grant {
        access: access.to_owned(),
        refresh: field("refresh_token"),
        expires_in,
        granted_scope: field("scope"),
        exchange: fetched.exchange,
    })
}

pub fn quirks(grant: &Grant) -> Vec<Sighting> {
    let Some(answer) = json::object(grant.exchange.body()) else { return Vec::new() };
    let null = ["refresh_token", "scope", "expires_in", "id_token"]
        .into_iter()
        .find(|field| answer.get(field).is_some_and(Value::is_null));
    [
        json::text(&answer["token_type"])
            .is_none()
            .then(|| Quirk::TokenTypeMissing.seen("the token answer has no token_type")),
        (!answer["expires_in"].is_null() && !answer["expires_in"].is_u64()).then(|| {
            Quirk::TokenExpiryText.seen(format!(
                "expires_in is {}, not a whole number",
                crate::base::text::json_excerpt(&answer["expires_in"])
            ))
        }),
        null.map(|field| Quirk::TokenNull.seen(format!("the token answer has null for {field}"))),
        answer["scope"].is_array().then(|| Quirk::TokenScopeList.seen("the token answer's scope is a list")),
    ]
    .into_iter()
    .flatten()
    .map(|sighting| sighting.at(&grant.exchange))
    .collect()
}
