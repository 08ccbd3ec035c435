//! The demo's authorization server.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::http::{Request, Response};
use super::site::{ISSUER_METADATA, PASSWORD, RESOURCE_METADATA, SCOPES, Site};

const LOGIN_FORM: &str = r#"<h1>Sign in</h1><form method="post" action="/login"><input name="username"><input name="password" type="password"><button>Sign in</button></form>"#;
const CONSENT_FORM: &str = r#"<h1>Allow access?</h1><form method="post"><button name="answer" value="no">Deny</button><button name="answer" value="yes">Allow</button></form>"#;

impl Site {
    pub(super) fn oauth(&self, request: &Request) -> Response {
        let at = |path: &str| format!("{}{path}", self.origin);
        match request.path.as_str() {
            path if path.strip_suffix("/mcp").unwrap_or(path) == RESOURCE_METADATA => Response::json(
                200,
                json!({"resource": at("/mcp"), "authorization_servers": [self.origin], "scopes_supported": SCOPES}),
            ),
            ISSUER_METADATA => Response::json(
                200,
                json!({
                    "issuer": self.origin,
                    "authorization_endpoint": at("/authorize"),
                    "token_endpoint": at("/token"),
                    "registration_endpoint": at("/register"),
                    "revocation_endpoint": at("/revoke"),
                    "scopes_supported": SCOPES,
                    "response_types_supported": ["code"],
                    "grant_types_supported": ["authorization_code", "refresh_token"],
                    "code_challenge_methods_supported": ["S256"],
                    "token_endpoint_auth_methods_supported": ["none", "client_secret_post", "client_secret_basic"],
                    "authorization_response_iss_parameter_supported": true,
                }),
            ),
            "/register" => self.register(request),
            "/registration" if request.method == Method::DELETE => self.unregister(request),
            "/authorize" => self.authorize(request),
            "/login" | "/consent" => self.login(request),
            "/token" => self.token(request),
            "/revoke" => self.revoke(request),
            _ => Response::oauth_error(404, "not_found"),
        }
    }

    fn register(&self, request: &Request) -> Response {
        if request.json["redirect_uris"].as_array().is_none_or(Vec::is_empty) {
            return Response::oauth_error(400, "invalid_redirect_uri");
        }
        let (mut client, id) = (request.json.clone(), format!("client-{}", &crate::base::text::random_id()[..12]));
        client["client_id"] = json!(id);
        client["registration_client_uri"] = json!(format!("{}/registration?client_id={id}", self.origin));
        client["registration_access_token"] = json!(self.secret());
        if client["token_endpoint_auth_method"] != "none" {
            (client["client_secret"], client["client_secret_expires_at"]) = (json!(self.secret()), json!(0));
        }
        self.state().clients.insert(id, client.clone());
        Response::json(201, client)
    }

    fn unregister(&self, request: &Request) -> Response {
        let (mut state, id) = (self.state(), request.field("client_id"));
        let entitled =
            state.clients.get(id).is_some_and(|client| client["registration_access_token"] == request.bearer());
        Response::empty(if entitled && state.clients.remove(id).is_some() { 204 } else { 401 })
    }

    fn authorize(&self, request: &Request) -> Response {
        // On loopback any port will do (RFC 8252).
        let portless = |uri: &str| {
            let mut url = Url::parse(uri).ok()?;
            url.set_port(url.port().filter(|_| !matches!(url.host_str(), Some("localhost" | "127.0.0.1")))).ok();
            Some(url)
        };
        let registered = self
            .state()
            .clients
            .get(request.field("client_id"))
            .and_then(|client| client["redirect_uris"].as_array().cloned());
        let Some(registered) = registered else { return Response::oauth_error(400, "invalid_client") };
        if !portless(request.field("redirect_uri")).is_some_and(|wanted| {
            registered.iter().filter_map(Value::as_str).filter_map(portless).any(|uri| uri == wanted)
        }) {
            return Response::json(
                400,
                json!({"error": "invalid_request", "error_description": "redirect_uri is not registered"}),
            );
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
        match (request.path.as_str(), request.field("answer")) {
            ("/login", _) if request.field("password") == PASSWORD => {
                self.state().logins.insert(cookie.to_owned(), asked.with_field("signed_in", cookie));
                Response::redirect(303, "/consent")
            }
            ("/login", _) => Response::html(401, LOGIN_FORM),
            _ if asked.field("signed_in") != cookie => Response::html(401, LOGIN_FORM),
            (_, "") => Response::html(200, CONSENT_FORM),
            (_, "yes") => self.approve(&asked),
            _ => self.send_back(&asked, "error", "access_denied"),
        }
    }

    pub fn approve(&self, request: &Request) -> Response {
        let code = self.secret();
        self.state().codes.insert(code.clone(), request.clone());
        self.send_back(request, "code", &code)
    }

    pub fn send_back(&self, request: &Request, name: &str, value: &str) -> Response {
        let Ok(mut to) = Url::parse(request.field("redirect_uri")) else {
            return Response::oauth_error(400, "invalid_request");
        };
        let state = Some(("state", request.field("state"))).filter(|(_, state)| !state.is_empty());
        to.query_pairs_mut().append_pair(name, value).extend_pairs(state).append_pair("iss", &self.origin);
        Response::redirect(302, to.as_str())
    }

    /// The id of the client, if it has proved who it is.
    fn authenticated(&self, request: &Request) -> Option<String> {
        let basic = request
            .header("authorization")
            .strip_prefix("Basic ")
            .and_then(|pair| String::from_utf8(STANDARD.decode(pair).ok()?).ok());
        let (id, secret) = basic
            .as_deref()
            .and_then(|pair| pair.split_once(':'))
            .unwrap_or((request.field("client_id"), request.field("client_secret")));
        self.state()
            .clients
            .get(id)
            .filter(|client| client["client_secret"].as_str().unwrap_or_default() == secret)
            .map(|_| id.to_owned())
    }

    fn token(&self, request: &Request) -> Response {
        let Some(client) = self.authenticated(request) else { return Response::oauth_error(401, "invalid_client") };
        let scope = if request.field("grant_type") == "refresh_token" {
            self.state().refresh_tokens.remove(request.field("refresh_token"))
        } else {
            let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(request.field("code_verifier")));
            let asked = self.state().codes.remove(request.field("code"));
            let proved = asked.filter(|asked| {
                [asked.field("code_challenge"), asked.field("client_id"), asked.field("redirect_uri")]
                    == [&challenge, &client, request.field("redirect_uri")]
            });
            proved.map(|asked| {
                asked.field("scope").split(' ').filter(|scope| SCOPES.contains(scope)).collect::<Vec<_>>().join(" ")
            })
        };
        scope.map_or_else(
            || Response::oauth_error(400, "invalid_grant"),
            |scope| self.issue(if scope.is_empty() { "read" } else { &scope }),
        )
    }

    pub fn issue(&self, scope: &str) -> Response {
        let (access, refresh) = (self.secret(), self.secret());
        let mut state = self.state();
        state.access_tokens.insert(access.clone(), scope.to_owned());
        state.refresh_tokens.insert(refresh.clone(), scope.to_owned());
        Response::json(200, json!({"access_token": access, "token_type": "Bearer", "expires_in": 3600, "refresh_token": refresh, "scope": scope})).header("cache-control", "no-store")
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
