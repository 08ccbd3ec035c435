//! A profile's facts as types. `profiles/spec.toml` explains each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::BASE;
use crate::base::text;
use crate::model::mcp::Extra;
use crate::model::shape::table::{self, Table};

#[derive(Clone, Debug, Deserialize)]
pub struct Behaviour {
    pub http: Http,
    pub mcp: Mcp,
    pub stdio: Stdio,
    pub discovery: Discovery,
    pub registration: Registration,
    pub oauth: OAuth,
    pub features: Features,
    pub apps: Apps,
    pub limits: Limits,
    pub shapes: Shapes,
    pub reacts: BTreeMap<String, Reaction>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Http {
    pub user_agent: String,
    pub discovery_user_agent: String,
    pub oauth_user_agent: String,
    pub accept: String,
    pub stream_accept: String,
    pub accept_encoding: String,
    pub offers_http2: bool,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Mcp {
    pub era: Era,
    pub version: String,
    pub client_info: Map<String, Value>,
    pub capabilities: Map<String, Value>,
    pub discover_id: String,
    pub always_falls_back: bool,
    pub version_header: bool,
    pub opens_stream: bool,
    pub sse_fallback: bool,
    pub sse_by_url: bool,
    pub sse_setting: String,
    /// A table, or `false` for no `params` at all.
    pub list_params: Value,
    pub also_asks: Vec<Extra>,
    pub follows_cursor: bool,
    pub follows_empty_cursor: bool,
    pub ends_cursor_loop: bool,
    pub drops_invalid_schemas: bool,
    pub checks_legacy_formats: bool,
    pub checks_musts: bool,
}

impl Mcp {
    /// The params of an `initialize` that asks for this version.
    pub fn initialize_params(&self, version: &str) -> Value {
        json!({"protocolVersion": version, "capabilities": self.capabilities, "clientInfo": self.client_info})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Era {
    Legacy,
    LegacyFirst,
    ModernFirst,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Stdio {
    pub starts: bool,
    pub probes: bool,
    pub probe_seconds: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Discovery {
    pub challenge_from: ChallengeFrom,
    pub version_header: String,
    pub foreign_pointer: bool,
    pub pointer_final: bool,
    pub drops_invalid_resource_metadata: bool,
    pub resource_urls: Vec<String>,
    pub issuer_urls: Vec<String>,
    pub origin_urls: Vec<String>,
    pub every_issuer: bool,
    pub first_answer_final: bool,
    pub origin_after_issuer: bool,
    pub guesses_endpoints: Guessing,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChallengeFrom {
    Post,
    Get,
    Head,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guessing {
    Never,
    WithoutResourceMetadata,
    Always,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Registration {
    pub client_name: String,
    pub redirect_uri: String,
    pub redirect_uri_without_iss: String,
    pub other_redirect_uris: Vec<String>,
    pub auth_method: String,
    pub grant_types: Vec<String>,
    pub listed_grant_types: Vec<String>,
    pub sends_scope: bool,
    pub fields: Map<String, Value>,
    pub document: String,
    pub document_without_iss: String,
    pub document_auth: Vec<String>,
    pub prefers_document: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OAuth {
    pub scope_from: Vec<ScopeSource>,
    pub adds_scopes: Vec<String>,
    pub adds_to_no_scope: bool,
    pub prompts_consent: bool,
    pub state_length: u16,
    pub requires_state: bool,
    pub iss_ignores_slash: bool,
    pub resource: ResourceChoice,
    pub resource_without_metadata: bool,
    pub secret_in: SecretPlace,
    pub refreshes_on_401: bool,
    pub steps_up: bool,
    pub steps_up_in_handshake: bool,
    pub tool_challenge: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScopeSource {
    Challenge,
    Resource,
    Issuer,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceChoice {
    Metadata,
    Url,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SecretPlace {
    Registered,
    Body,
    Basic,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Features {
    pub resources: bool,
    pub prompts: bool,
    pub embedded_files: bool,
    pub image_types: Vec<String>,
    pub model_gets: ModelGets,
    pub keeps_definitions: String,
}

/// Which part of a tool's result a client passes on.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelGets {
    Both,
    Text,
    /// `structuredContent`, and the text only if there is none.
    Structure,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Apps {
    pub mime_types: Vec<String>,
    pub links: Vec<String>,
    pub openai: bool,
    pub needs_handshake: bool,
    pub frames: bool,
    pub domain: DomainRule,
    pub sandbox: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DomainRule {
    Any,
    Origin,
    UrlHash,
}

/// Zero stands for no known limit.
#[derive(Clone, Debug, Deserialize)]
pub struct Limits {
    pub oauth_seconds: u32,
    pub call_seconds: u32,
    pub tools: usize,
    pub name_length: usize,
    pub catalogue_tokens: usize,
    pub result_characters: usize,
}

/// Whose shapes the client has.
#[derive(Clone, Debug, Deserialize)]
pub struct Shapes {
    pub sign_in: ShapesOf,
    pub session: ShapesOf,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum ShapesOf {
    Nobody,
    Specification,
    Client(&'static Table),
}

impl TryFrom<String> for ShapesOf {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match (name.as_str(), table::named(&name)) {
            ("", _) => Ok(Self::Nobody),
            (BASE, _) => Ok(Self::Specification),
            (_, Some(table)) => Ok(Self::Client(table)),
            (_, None) => {
                let known = text::list(table::TABLES.iter().map(|table| table.name));
                Err(format!("there are no shapes of `{name}`; there are those of {known} and {BASE}"))
            }
        }
    }
}

/// From the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaction {
    Accepts,
    /// It ignores the answer, and goes on as if there had been none. Only a table of shapes can say this.
    #[serde(skip)]
    FallsBack,
    /// It offers the tool, but each call of it fails.
    CannotCall,
    DropsTool,
    /// For a fault in one tool, this means losing them all.
    Stops,
}
