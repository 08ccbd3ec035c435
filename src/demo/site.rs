//! The demo's state and routes: a small content site that does everything right.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::faults::{Fault, Interceptor};
use super::http::{Request, Response};
use super::tools;
use crate::base::lock;
use crate::base::text::random_id;

/// From the narrowest to the widest. Each implies those before it.
pub const SCOPES: [&str; 3] = ["read", "write", "admin"];
pub const READ_BEARER: &str = "demo-read-4f1c9a7e";
pub const WRITE_BEARER: &str = "demo-write-8b3d20c5";
pub const ADMIN_BEARER: &str = "demo-admin-61e7d94b";
/// The tokens that work without a sign-in, each after its scope.
pub const BEARERS: [(&str, &str); 3] = [("read", READ_BEARER), ("write", WRITE_BEARER), ("admin", ADMIN_BEARER)];
/// A client of the client-credentials grant, and its secret.
pub const MACHINE: (&str, &str) = ("ci", "demo-ci-5d27e1b9");
pub const PASSWORD: &str = "demo & h0rse=é";
pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";

const AUTH_GUIDE: &str =
    "# Signing in\n\nRegister at the registration_endpoint, then redeem a code at the token_endpoint.\n";

/// How the site is set up, and all that it remembers.
#[derive(Default)]
pub struct State {
    /// Whether the endpoint needs no token.
    pub open: bool,
    /// Whether it speaks 2026-07-28.
    pub modern: bool,
    /// Whether it speaks the revisions that begin with `initialize`.
    pub legacy: bool,
    /// What `initialize` answers, whatever is asked for.
    pub only_version: Option<String>,
    /// Whether an authorization request leads to a login form and a consent form.
    pub login: bool,
    /// Added to every answer.
    pub latency: Duration,
    /// Each with the scope that it needs.
    pub tools: Vec<(&'static str, Value)>,
    /// Each as `resources/read` gives it. Without any, the site offers only tools.
    pub resources: Vec<Value>,
    pub pages: Vec<String>,
    pub clients: HashMap<String, Value>,
    /// Authorization requests: by their code, or by the cookie of a login under way.
    pub codes: HashMap<String, Request>,
    pub logins: HashMap<String, Request>,
    /// Each with its scope.
    pub access_tokens: HashMap<String, String>,
    pub refresh_tokens: HashMap<String, String>,
    pub sessions: HashSet<String>,
    /// The event streams that are open.
    pub streams: HashMap<String, UnboundedSender<Vec<u8>>>,
    /// A fault's own memory.
    pub notes: HashMap<String, Value>,
    #[cfg(test)]
    pub log: Vec<Request>,
    /// Every secret that was made, so that tests can look for leaks.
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
            tools: tools::catalogue(),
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

    /// The absolute URL of a path on the site.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// A new token, code, cookie or session id.
    pub fn secret(&self) -> String {
        let secret = random_id();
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

    /// The fault's answer, or else the right one.
    pub fn answer(&self, request: &Request) -> Response {
        #[cfg(test)]
        self.state().log.push(request.clone());
        (self.intercept)(self, request).unwrap_or_else(|| self.handle(request))
    }

    /// The right answer.
    pub fn handle(&self, request: &Request) -> Response {
        match request.path.as_str() {
            "/mcp" => self.mcp(request),
            "/.well-known/mcp/server-card.json" => Response::json(200, server_card()),
            "/auth.md" => Response::text(200, "text/markdown", AUTH_GUIDE),
            _ => self.oauth(request),
        }
    }
}

fn server_card() -> Value {
    json!({"serverInfo": {"name": "demo-site"}, "transport": {"type": "streamable-http", "endpoint": "/mcp"}})
}
