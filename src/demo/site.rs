//! The demo's state and routes: a small content site that does everything right.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard};

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::faults::{Fault, Interceptor};
use super::http::{Request, Response};
use crate::base::lock;

pub const SCOPES: [&str; 3] = ["read", "write", "admin"];
pub const BEARERS: [(&str, &str); 3] =
    [("read", "demo-read-4f1c9a7e"), ("write", "demo-write-8b3d20c5"), ("admin", "demo-admin-61e7d94b")];
pub const PASSWORD: &str = "demo & h0rse=é";
pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";

#[derive(Default)]
pub struct State {
    pub open: bool,
    pub modern: bool,
    pub legacy: bool,
    /// What `initialize` answers, whatever is asked for.
    pub only_version: Option<String>,
    pub login: bool,
    /// Added to every answer.
    pub latency: std::time::Duration,
    /// Each with the scope that it needs.
    pub tools: Vec<(&'static str, Value)>,
    pub pages: Vec<String>,
    pub clients: HashMap<String, Value>,
    /// Authorization requests: by their code, or by the cookie of a login under way.
    pub codes: HashMap<String, Request>,
    pub logins: HashMap<String, Request>,
    /// Each with its scope.
    pub access_tokens: HashMap<String, String>,
    pub refresh_tokens: HashMap<String, String>,
    pub sessions: HashSet<String>,
    pub streams: HashMap<String, UnboundedSender<Vec<u8>>>,
    /// A fault's own memory.
    pub notes: HashMap<String, Value>,
    #[cfg(test)]
    pub log: Vec<Request>,
    #[cfg(test)]
    pub issued: Vec<String>,
}

pub struct Site {
    pub origin: String,
    /// How many answers are being delayed right now.
    pub waiting: AtomicUsize,
    state: Mutex<State>,
    intercept: Interceptor,
}

impl Site {
    pub fn new(origin: String, fault: &Fault) -> Self {
        let access_tokens = BEARERS.map(|(scope, token)| (token.to_owned(), scope.to_owned())).into();
        let mut state = State {
            modern: true,
            legacy: true,
            tools: super::tools::catalogue(),
            pages: vec!["home".to_owned(), "about".to_owned()],
            access_tokens,
            ..State::default()
        };
        (fault.setup)(&mut state);
        Self { origin, waiting: AtomicUsize::new(0), state: Mutex::new(state), intercept: fault.intercept }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn secret(&self) -> String {
        let secret = crate::base::text::random_id();
        #[cfg(test)]
        self.state().issued.push(secret.clone());
        secret
    }

    /// How many times this was asked before.
    pub fn tally(&self, key: &str) -> u64 {
        let mut state = self.state();
        let entry = state.notes.entry(key.to_owned()).or_default();
        let before = entry.as_u64().unwrap_or(0);
        *entry = json!(before + 1);
        before
    }

    pub fn answer(&self, request: &Request) -> Response {
        #[cfg(test)]
        self.state().log.push(request.clone());
        (self.intercept)(self, request).unwrap_or_else(|| self.handle(request))
    }

    /// The right answer.
    pub fn handle(&self, request: &Request) -> Response {
        let open = self.state().open;
        match request.path.as_str() {
            "/mcp" => self.mcp(request),
            "/.well-known/mcp/server-card.json" => Response::json(
                200,
                json!({"serverInfo": {"name": "demo-site"}, "transport": {"type": "streamable-http", "endpoint": "/mcp"}}),
            ),
            "/auth.md" => Response::text(
                200,
                "text/markdown",
                "# Signing in\n\nRegister at the registration_endpoint, then redeem a code at the token_endpoint.\n",
            ),
            _ if open => Response::oauth_error(404, "not_found"),
            _ => self.oauth(request),
        }
    }
}
