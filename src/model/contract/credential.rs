//! The kinds of credential that a scope can have.

use std::fmt;

use crate::model::exchange::Headers;

#[derive(Clone, Debug, PartialEq)]
pub enum Credential {
    Anonymous,
    Bearer(Bearer),
    Key(ApiKey),
    Machine(MachineClient),
    /// Sign in, and ask for this OAuth scope.
    OAuth(String),
}

/// A token that did not come of a client's own sign-in.
#[derive(Clone, Debug, PartialEq)]
pub struct Bearer {
    pub token: String,
    pub source: BearerSource,
    /// Whether it was issued in this run, so that it cannot have expired or been mistyped.
    pub is_fresh: bool,
    /// What a client-credentials grant says of its scope.
    pub granted_scope: Option<String>,
}

/// Where a token came from, for the user to renew it there.
#[derive(Clone, Debug, PartialEq)]
pub enum BearerSource {
    /// The variable or the table that holds it.
    Given(String),
    /// `mcp-smoke login` saved it, with this `--scope`.
    Saved(Option<String>),
    /// The client-credentials grant of the scope with this name.
    Machine(String),
}

/// Fixed headers.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiKey {
    pub headers: Headers,
    /// Where they were given.
    pub source: String,
}

/// A client of the client-credentials grant.
#[derive(Clone, Debug, PartialEq)]
pub struct MachineClient {
    pub id: String,
    pub secret: String,
    pub oauth_scope: Option<String>,
}

impl Credential {
    /// The OAuth scope that is asked for.
    pub fn oauth_scope(&self) -> Option<&str> {
        match self {
            Self::OAuth(scope) => Some(scope),
            Self::Machine(client) => client.oauth_scope.as_deref(),
            Self::Anonymous | Self::Bearer(_) | Self::Key(_) => None,
        }
    }
}

impl Bearer {
    pub fn new(token: &str, source: BearerSource) -> Self {
        Self { token: token.to_owned(), source, is_fresh: false, granted_scope: None }
    }

    /// `place` is the variable or the table that holds it.
    pub fn given(token: &str, place: &str) -> Self {
        Self::new(token, BearerSource::Given(place.to_owned()))
    }
}

impl fmt::Display for BearerSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(place) => f.write_str(place),
            Self::Saved(None) => f.write_str("the saved sign-in"),
            Self::Saved(Some(scope)) => write!(f, "the saved sign-in for \"{scope}\""),
            Self::Machine(name) => write!(f, "the client-credentials token of [scope.{name}]"),
        }
    }
}

/// The command that saves a sign-in for this OAuth scope.
pub fn login_command(scope: Option<&str>) -> String {
    match scope {
        Some(scope) => format!("mcp-smoke login --scope '{scope}'"),
        None => "mcp-smoke login".to_owned(),
    }
}
