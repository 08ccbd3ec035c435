//! The demo's authorization server.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::http::{Request, Response};
use super::site::{ISSUER_METADATA, MACHINE, PASSWORD, RESOURCE_METADATA, SCOPES, Site};
use crate::base::json::strings;
use crate::base::text::random_id;

const LOGIN_FORM: &str = concat!(
    r#"<h1>Sign in</h1><form method="post" action="/login">"#,
    r#"<input name="username"><input name="password" type="password"><button>Sign in</button></form>"#,
);
const CONSENT_FORM: &str = concat!(
    r#"<h1>Allow access?</h1><form method="post">"#,
    r#"<button name="answer" value="no">Deny</button><button name="answer" value="yes">Allow</button></form>"#,
);

impl Site {
    pub(super) fn oauth(&self, request: &Request) -> Response {
        if self.state().open {
            return Response::oauth_error(404, "not_found");
        }
        let path = request.path.as_str();
        if path.strip_suffix("/mcp").unwrap_or(path) == RESOURCE_METADATA {
            return Response::json(200, self.resource_metadata());
        }
        match path {
            ISSUER_METADATA => Response::json(200, self.issuer_metadata()),
            "/register" => self.register(request),
            "/registration" if request.method == Method::DELETE => self.unregister(request),
            "/authorize" => self.authorize(request),
            "/login" | "/consent" => self.login(request),
            "/token" => self.token(request),
            "/revoke" => self.revoke(request),
            _ => Response::oauth_error(404, "not_found"),
        }
    }

    fn resource_metadata(&self) -> Value {
        json!({"resource": self.url("/mcp"), "authorization_servers": [self.origin], "scopes_supported": SCOPES})
    }

    fn issuer_metadata(&self) -> Value {
        json!({
            "issuer": self.origin,
            "authorization_endpoint": self.url("/authorize"),
            "token_endpoint": self.url("/token"),
            "registration_endpoint": self.url("/register"),
            "revocation_endpoint": self.url("/revoke"),
            "scopes_supported": SCOPES,
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post", "client_secret_basic"],
            "authorization_response_iss_parameter_supported": true,
        })
    }

    fn register(&self, request: &Request) -> Response {
        if request.json["redirect_uris"].as_array().is_none_or(Vec::is_empty) {
            return Response::oauth_error(400, "invalid_redirect_uri");
        }
        let id = format!("client-{}", &random_id()[..12]);
        let mut client = request.json.clone();
        client["client_id"] = json!(id);
        client["registration_client_uri"] = json!(format!("{}/registration?client_id={id}", self.origin));
        client["registration_access_token"] = json!(self.secret());
        if client["token_endpoint_auth_method"] != "none" {
            client["client_secret"] = json!(self.secret());
            client["client_secret_expires_at"] = json!(0);
        }
        self.state().clients.insert(id, client.clone());
        Response::json(201, client)
    }

    fn unregister(&self, request: &Request) -> Response {
        let id = request.field("client_id");
        let mut state = self.state();
        let entitled =
            state.clients.get(id).is_some_and(|client| client["registration_access_token"] == request.bearer());
        if !entitled {
            return Response::empty(401);
        }
        state.clients.remove(id);
        Response::empty(204)
    }

    fn authorize(&self, request: &Request) -> Response {
        let client = self.state().clients.get(request.field("client_id")).cloned();
        let Some(client) = client else { return Response::oauth_error(400, "invalid_client") };
        if !has_redirect_uri(&client, request.field("redirect_uri")) {
            let error = json!({"error": "invalid_request", "error_description": "redirect_uri is not registered"});
            return Response::json(400, error);
        }
        if request.field("code_challenge_method") != "S256" || request.field("code_challenge").is_empty() {
            return self.send_back(request, "error", "invalid_request");
        }
        if !self.state().login {
            return self.approve(request);
        }
        let cookie = self.secret();
        self.state().logins.insert(cookie.clone(), request.clone());
        Response::html(200, LOGIN_FORM).header("set-cookie", &format!("login={cookie}; Path=/; HttpOnly"))
    }

    fn login(&self, request: &Request) -> Response {
        let cookie = request.header("cookie").strip_prefix("login=").unwrap_or_default();
        let Some(asked) = self.state().logins.get(cookie).cloned() else {
            return Response::html(400, "<h1>The login has expired</h1>");
        };
        if request.path == "/login" {
            if request.field("password") != PASSWORD {
                return Response::html(401, LOGIN_FORM);
            }
            self.state().logins.insert(cookie.to_owned(), asked.with_field("signed_in", cookie));
            return Response::redirect(303, "/consent");
        }
        if asked.field("signed_in") != cookie {
            return Response::html(401, LOGIN_FORM);
        }
        match request.field("answer") {
            "" => Response::html(200, CONSENT_FORM),
            "yes" => self.approve(&asked),
            _ => self.send_back(&asked, "error", "access_denied"),
        }
    }

    /// Answers an authorization request with a code.
    pub fn approve(&self, request: &Request) -> Response {
        let code = self.secret();
        self.state().codes.insert(code.clone(), request.clone());
        self.send_back(request, "code", &code)
    }

    /// Redirects to an authorization request's `redirect_uri` with one parameter, then `state` and `iss`.
    pub fn send_back(&self, request: &Request, name: &str, value: &str) -> Response {
        let Ok(mut to) = Url::parse(request.field("redirect_uri")) else {
            return Response::oauth_error(400, "invalid_request");
        };
        to.query_pairs_mut().append_pair(name, value);
        let state = request.field("state");
        if !state.is_empty() {
            to.query_pairs_mut().append_pair("state", state);
        }
        to.query_pairs_mut().append_pair("iss", &self.origin);
        Response::redirect(302, to.as_str())
    }

    /// The id of the client, if it has proved who it is.
    fn authenticated(&self, request: &Request) -> Option<String> {
        let (id, secret) = match basic_credentials(request) {
            Some(credentials) => credentials,
            None => (request.field("client_id").to_owned(), request.field("client_secret").to_owned()),
        };
        if (id.as_str(), secret.as_str()) == MACHINE {
            return Some(id);
        }
        let is_right = self.state().clients.get(&id)?["client_secret"].as_str().unwrap_or_default() == secret;
        is_right.then_some(id)
    }

    fn token(&self, request: &Request) -> Response {
        let Some(client) = self.authenticated(request) else { return Response::oauth_error(401, "invalid_client") };
        let scope = match request.field("grant_type") {
            "refresh_token" => self.state().refresh_tokens.remove(request.field("refresh_token")),
            "client_credentials" if client == MACHINE.0 => Some(request.field("scope").to_owned()),
            _ => self.redeem(request, &client),
        };
        match scope.as_deref() {
            None => Response::oauth_error(400, "invalid_grant"),
            Some("") => self.issue("read"),
            Some(scope) => self.issue(scope),
        }
    }

    /// Spends a code, and gives the known scopes that were asked for with it, if the request proves its right to it.
    fn redeem(&self, request: &Request, client: &str) -> Option<String> {
        let asked = self.state().codes.remove(request.field("code"))?;
        let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(request.field("code_verifier")));
        let proved = asked.field("code_challenge") == challenge
            && asked.field("client_id") == client
            && asked.field("redirect_uri") == request.field("redirect_uri");
        if !proved {
            return None;
        }
        let scopes: Vec<&str> = asked.field("scope").split(' ').filter(|scope| SCOPES.contains(scope)).collect();
        Some(scopes.join(" "))
    }

    /// Answers a token request with new tokens.
    pub fn issue(&self, scope: &str) -> Response {
        let access = self.secret();
        let refresh = self.secret();
        let mut state = self.state();
        state.access_tokens.insert(access.clone(), scope.to_owned());
        state.refresh_tokens.insert(refresh.clone(), scope.to_owned());
        let answer = json!({
            "access_token": access,
            "token_type": "Bearer",
            "expires_in": 3600,
            "refresh_token": refresh,
            "scope": scope,
        });
        Response::json(200, answer).header("cache-control", "no-store")
    }

    fn revoke(&self, request: &Request) -> Response {
        if self.authenticated(request).is_none() {
            return Response::oauth_error(401, "invalid_client");
        }
        let mut state = self.state();
        state.access_tokens.remove(request.field("token"));
        state.refresh_tokens.remove(request.field("token"));
        Response::empty(200)
    }
}

fn has_redirect_uri(client: &Value, uri: &str) -> bool {
    let Some(wanted) = without_loopback_port(uri) else { return false };
    strings(&client["redirect_uris"]).into_iter().filter_map(without_loopback_port).any(|known| known == wanted)
}

/// On loopback any port will do (RFC 8252).
fn without_loopback_port(uri: &str) -> Option<Url> {
    let mut url = Url::parse(uri).ok()?;
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1")) {
        url.set_port(None).ok();
    }
    Some(url)
}

/// The client's id and secret from an `Authorization: Basic` header.
fn basic_credentials(request: &Request) -> Option<(String, String)> {
    let encoded = request.header("authorization").strip_prefix("Basic ")?;
    let pair = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let (id, secret) = pair.split_once(':')?;
    Some((id.to_owned(), secret.to_owned()))
}
