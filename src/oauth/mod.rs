//! OAuth as MCP clients use it. Each step returns what it got, or why the client stops.

pub mod authorize;
mod browser;
pub mod challenge;
pub mod csp;
pub mod discovery;
pub mod form;
mod login;
mod refusal;
pub mod register;
pub mod token;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

pub use self::browser::{Browser, Jar};
use self::challenge::Challenge;
pub use self::login::Login;
use crate::base::json;
use crate::model::exchange::Shared;
use crate::record::Stop;

/// A metadata document and the request that fetched it.
#[derive(Clone, Debug)]
pub struct Metadata {
    pub document: Arc<Value>,
    pub exchange: Shared,
}

#[derive(Clone, Debug)]
pub struct Discovery {
    pub challenge: Challenge,
    pub resource: Option<Metadata>,
    /// `None` when the endpoints are guessed.
    pub server: Option<Metadata>,
    /// As the resource metadata spells it.
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    /// With guessed endpoints: why the client stops, unless the guess proves right.
    pub unconfirmed: Option<Stop>,
}

impl Discovery {
    /// A field of the authorization server's metadata.
    pub fn says(&self, field: &str) -> &Value {
        self.server.as_ref().map_or(&Value::Null, |metadata| &metadata.document[field])
    }

    pub fn lists(&self, field: &str, item: &str) -> bool {
        json::strings(self.says(field)).contains(&item)
    }

    pub fn resource_says(&self, field: &str) -> &Value {
        self.resource.as_ref().map_or(&Value::Null, |metadata| &metadata.document[field])
    }

    pub fn promises_iss(&self) -> bool {
        self.says("authorization_response_iss_parameter_supported") == true
    }
}

/// How a client came by its id.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    Registered,
    /// A registration was answered with a client that was there before.
    Shared,
    /// Registered by an earlier run.
    #[default]
    Kept,
    Static,
    Document,
}

/// An OAuth client. Saved sign-ins hold it, so its fields are a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    pub auth_method: String,
    pub redirect_uri: String,
    /// The scope that it was registered with.
    pub scope: Option<String>,
    /// The URL and token with which RFC 7592 deletes it.
    pub management: Option<(String, String)>,
    #[serde(skip)]
    pub origin: Origin,
    /// Why it registered although the real client would not.
    #[serde(skip)]
    pub note: Option<String>,
}

impl Client {
    /// Probes may start grants only with a client of our own: another's may be in real use.
    pub fn is_ours(&self) -> bool {
        matches!(self.origin, Origin::Registered | Origin::Kept)
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub access: String,
    pub refresh: Option<String>,
    pub expires_in: Option<u64>,
    pub granted_scope: Option<String>,
    pub exchange: Shared,
}

/// Pre-registered clients, by profile.
pub type StaticClients = BTreeMap<String, StaticClient>;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct StaticClient {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect_uri: Option<String>,
}
