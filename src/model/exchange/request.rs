//! A request, and how it is to be sent.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde_json::Value;
use url::Url;

use super::{Access, Headers};
use crate::base::json;

/// The scheme of the URL that stands for a server which is a local process.
pub const STDIO_SCHEME: &str = "stdio";

/// What a request is for. It decides the User-Agent, and who is taken to have answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mcp,
    ResourceMetadata,
    IssuerMetadata,
    OAuth,
    Browser,
    Document,
}

/// How a request is sent, beyond what it says.
#[derive(Clone, Copy, Debug, Default)]
pub struct SendOptions {
    /// Leave redirects to the caller.
    pub manual_redirects: bool,
    /// Never send it twice, not even after `Retry-After`.
    pub once: bool,
    /// A POST that does no more when it is sent twice. Other methods say so by themselves.
    pub idempotent: bool,
    /// Send it again after a long wait that ended without an answer. A client's own path is repeated as a whole.
    pub persistent: bool,
    /// Deliberate load, or a poll: it is sent once and unpaced, and its failure says nothing about the run.
    pub provoking: bool,
    /// It may create something, so after a signal its answer is still awaited for a moment.
    pub creates: bool,
    pub fresh_connection: bool,
    /// Offer HTTP/1.1 alone, as its client does.
    pub http1_only: bool,
    /// Leave out the user's own `Authorization` header.
    pub anonymous: bool,
    /// Sends none of the user's headers: a host's sandbox has none, and a widget could pass them on.
    pub from_widget: bool,
    /// Its bearer is one that we made up, and so no secret.
    pub made_up_token: bool,
    /// An answer to a server's request, which a request in flight may be waiting for.
    pub urgent: bool,
    /// Tidying up, which may run briefly past the deadline.
    pub tidying: bool,
    /// A shorter limit than `--timeout`.
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub client: String,
    pub kind: Kind,
    pub method: Method,
    pub url: Url,
    pub headers: Headers,
    /// The headers of `Access::Key`. Like those of `--header`, they go only to the target's origin.
    pub key: Headers,
    pub body: Bytes,
    pub options: SendOptions,
}

impl Request {
    pub fn new(client: &str, kind: Kind, method: Method, url: &Url) -> Self {
        Self {
            client: client.to_owned(),
            kind,
            method,
            url: url.clone(),
            headers: Headers::default(),
            key: Headers::default(),
            body: Bytes::new(),
            options: SendOptions::default(),
        }
    }

    /// Sets a header; an empty value removes it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            self.headers.remove(name)
        } else {
            self.headers.set(name, value)
        }
        self
    }

    /// Replaces its credential with a token, or with none.
    pub fn bearer(mut self, token: Option<&str>) -> Self {
        self.key = Headers::default();
        self.header("authorization", &token.map(|token| format!("Bearer {token}")).unwrap_or_default())
    }

    /// Replaces its credential.
    pub fn access(self, access: &Access) -> Self {
        match access {
            Access::None => self.bearer(None),
            Access::Token(token) => self.bearer(Some(token)),
            Access::Key(headers) => Self { key: headers.clone(), ..self.bearer(None) },
        }
    }

    /// Replaces its credential with one that we made up.
    pub fn made_up(self, access: &Access) -> Self {
        self.access(access).with(|options| options.made_up_token = true)
    }

    pub fn has_credential(&self) -> bool {
        self.headers.get("authorization").is_some() || !self.key.is_empty()
    }

    pub fn json(mut self, body: &Value) -> Self {
        self.body = body.to_string().into();
        self.header("content-type", "application/json")
    }

    pub fn form<K: AsRef<str>, V: AsRef<str>>(mut self, fields: &[(K, V)]) -> Self {
        self.body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        self.header("content-type", "application/x-www-form-urlencoded")
    }

    pub fn with(mut self, change: impl FnOnce(&mut SendOptions)) -> Self {
        change(&mut self.options);
        self
    }

    pub fn is_stdio(&self) -> bool {
        self.url.scheme() == STDIO_SCHEME
    }

    /// Whether it may be sent again although the server may have acted on it.
    pub fn is_idempotent(&self) -> bool {
        // A login at another provider ends in a GET that redeems that provider's code.
        let redeems_a_code = self.kind == Kind::Browser && self.url.query_pairs().any(|(name, _)| name == "code");
        // A page's script may mean anything by PUT or DELETE.
        let may_change = if self.kind == Kind::Browser { !self.method.is_safe() } else { self.method == Method::POST };
        (!may_change || self.options.idempotent) && !redeems_a_code
    }

    /// Which of the headers that the user gave for `target` go with this request.
    pub fn user_headers(&self, given: &Headers, target: &Url) -> Headers {
        if self.url.origin() != target.origin() || self.options.from_widget {
            return Headers::default();
        }
        let mut headers = given.clone();
        if self.options.anonymous || self.kind == Kind::OAuth || self.headers.get("authorization").is_some() {
            headers.remove("authorization");
        }
        for (name, value) in self.key.iter() {
            if value.is_empty() { headers.remove(name) } else { headers.set(name, value) }
        }
        headers
    }

    /// The JSON-RPC method that the body asks for.
    pub fn rpc_method(&self) -> Option<String> {
        json::object(&self.body)?["method"].as_str().map(str::to_owned)
    }
}
