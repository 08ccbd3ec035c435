//! What a client learns and holds while it signs in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::exchange::ExchangeRef;
use super::quirk::Sighting;
use super::record::Stop;
use crate::base::json;
use crate::base::secrets::Secrets;

/// What `WWW-Authenticate` asks of a client.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    /// Whether there is a Bearer challenge at all.
    pub bearer: bool,
    pub malformed: bool,
    /// Those of the Bearer challenge, with lower-case names.
    pub params: Vec<(String, String)>,
}

impl Challenge {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn wants_more_scope(&self) -> bool {
        self.get("error") == Some("insufficient_scope")
    }
}

/// A metadata document and the request that fetched it.
#[derive(Clone, Debug)]
pub struct Metadata {
    pub document: Arc<Value>,
    pub exchange: ExchangeRef,
}

#[derive(Clone, Debug)]
pub struct Discovery {
    pub challenge: Challenge,
    pub resource: Option<Metadata>,
    /// `None` when the endpoints are guessed.
    pub server: Option<Metadata>,
    /// As the resource metadata spells it.
    pub issuer: String,
    pub endpoints: Endpoints,
    /// With guessed endpoints: why the client stops, unless the guess proves right.
    pub unconfirmed: Option<Stop>,
}

/// Those of an authorization server.
#[derive(Clone, Debug)]
pub struct Endpoints {
    pub authorization: Url,
    pub token: Url,
    pub registration: Option<Url>,
    pub revocation: Option<Url>,
}

impl Discovery {
    /// A field of the authorization server's metadata.
    pub fn says(&self, field: &str) -> &Value {
        self.server.as_ref().map_or(&Value::Null, |metadata| &metadata.document[field])
    }

    /// Whether a list in the authorization server's metadata holds the item.
    pub fn lists(&self, field: &str, item: &str) -> bool {
        json::strings(self.says(field)).contains(&item)
    }

    /// A field of the resource metadata.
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
    /// When its secret expires, in seconds from the registration.
    #[serde(skip)]
    pub secret_lasts: Option<u64>,
    /// Why it registered although the real client would not.
    #[serde(skip)]
    pub note: Option<String>,
}

impl Client {
    /// One without a secret.
    pub fn public(id: &str, origin: Origin, redirect_uri: String) -> Self {
        Self {
            id: id.to_owned(),
            secret: None,
            auth_method: "none".to_owned(),
            redirect_uri,
            scope: None,
            management: None,
            origin,
            secret_lasts: None,
            note: None,
        }
    }

    /// Probes may start grants only with a client of our own: another's may be in real use.
    pub fn is_ours(&self) -> bool {
        matches!(self.origin, Origin::Registered | Origin::Kept)
    }

    /// Has its secret and its management token redacted from now on.
    pub fn hide_from(&self, secrets: &Secrets) {
        if let Some(secret) = &self.secret {
            secrets.add(secret);
        }
        if let Some((_, token)) = &self.management {
            secrets.add(token);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub access: String,
    pub refresh: Option<String>,
    pub expires_in: Option<u64>,
    pub granted_scope: Option<String>,
    pub exchange: ExchangeRef,
    /// What is odd about the answer.
    pub sightings: Vec<Sighting>,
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
