//! The respects in which clients differ, and which of them can matter at each stage.

use serde_json::{Value, json};

use crate::base::json;
use crate::model::exchange::{Exchange, Kind};
use crate::model::mcp::LEGACY;
use crate::model::profile::{Key, Profile};
use crate::model::record::Difference;
use crate::model::stage::Stage;
use crate::protocol::agent::{BROWSER_AGENT, user_agent};

/// The facts of a profile that make up one difference.
pub struct Axis {
    pub difference: Difference,
    pub keys: &'static [Key],
    /// Values to try when no other client has better. Each is an array, with an item for each key.
    pub neutral: Vec<Value>,
}

impl Axis {
    /// A profile's values for the keys, as an array, in a request of this kind.
    pub fn values_of(&self, profile: &Profile, kind: Kind) -> Value {
        if self.difference == Difference::UserAgent {
            return json!([user_agent(profile, kind)]);
        }
        self.keys.iter().map(|key| profile.fact(*key).clone()).collect()
    }

    fn applies(&self, stage: Stage, exchange: &Exchange) -> bool {
        match self.difference {
            Difference::ApplicationType => is_native_without_saying_so(exchange),
            Difference::ListParams => stage == Stage::Tools,
            Difference::Capabilities | Difference::ClientInfo | Difference::ProtocolVersion => true,
            _ => !exchange.request.is_stdio(),
        }
    }
}

/// Whether a registration has a redirect URI that only a native client may have, but no `application_type`.
fn is_native_without_saying_so(registration: &Exchange) -> bool {
    let sent = json::object(&registration.request.body).unwrap_or_default();
    let is_native = sent["redirect_uris"][0].as_str().is_some_and(|uri| !uri.starts_with("https:"));
    is_native && sent["application_type"].is_null()
}

/// The axes that could explain the failure of an exchange, likeliest first.
pub fn axes(stage: Stage, exchange: &Exchange) -> Vec<Axis> {
    let mut axes = match stage {
        Stage::Discovery => vec![
            agent(&[Key::HttpDiscoveryUserAgent]),
            headers(),
            discovery_version_header(),
            challenge_request(),
            metadata_urls(),
        ],
        Stage::Register => vec![
            application_type(),
            redirect_uri(),
            agent(&[Key::HttpOAuthUserAgent]),
            registered_auth_method(),
            scope(),
            grant_types(),
            registration_fields(),
            headers(),
        ],
        Stage::Authorize => vec![scope(), resource()],
        Stage::Token => vec![secret_placement(), agent(&[Key::HttpOAuthUserAgent]), resource(), scope(), headers()],
        Stage::Connect | Stage::Initialize | Stage::Tools | Stage::Calls => mcp_axes(exchange),
        Stage::Transport | Stage::Guards | Stage::Scopes | Stage::Writes | Stage::Documents => Vec::new(),
        Stage::Resources | Stage::Prompts | Stage::Apps | Stage::Directory => Vec::new(),
    };
    axes.retain(|axis| axis.applies(stage, exchange));
    axes
}

fn mcp_axes(exchange: &Exchange) -> Vec<Axis> {
    let agent = agent(&[Key::HttpUserAgent]);
    if exchange.status_in(&[401]) {
        return vec![resource(), scope(), agent];
    }
    if exchange.error.is_some() {
        return vec![agent, accept_encoding()];
    }
    vec![
        agent,
        headers(),
        mcp_version_header(),
        transport(),
        protocol_version(),
        accept(),
        capabilities(),
        client_info(),
        list_params(),
        accept_encoding(),
    ]
}

fn agent(keys: &'static [Key]) -> Axis {
    Axis { difference: Difference::UserAgent, keys, neutral: vec![json!([BROWSER_AGENT])] }
}

fn headers() -> Axis {
    let keys = &[Key::HttpHeaders];
    Axis { difference: Difference::Headers, keys, neutral: vec![json!([{}])] }
}

fn accept_encoding() -> Axis {
    let keys = &[Key::HttpAcceptEncoding];
    Axis { difference: Difference::AcceptEncoding, keys, neutral: vec![json!(["identity"])] }
}

fn discovery_version_header() -> Axis {
    let keys = &[Key::DiscoveryVersionHeader];
    Axis { difference: Difference::VersionHeader, keys, neutral: vec![json!([""])] }
}

fn challenge_request() -> Axis {
    let keys = &[Key::DiscoveryChallengeFrom];
    Axis { difference: Difference::ChallengeRequest, keys, neutral: vec![json!(["post"])] }
}

fn metadata_urls() -> Axis {
    let keys = &[
        Key::DiscoveryResourceUrls,
        Key::DiscoveryIssuerUrls,
        Key::DiscoveryOriginUrls,
        Key::DiscoveryForeignPointer,
        Key::DiscoveryEveryIssuer,
        Key::DiscoveryFirstAnswerFinal,
    ];
    Axis { difference: Difference::MetadataUrls, keys, neutral: Vec::new() }
}

fn redirect_uri() -> Axis {
    let keys =
        &[Key::RegistrationRedirectUri, Key::RegistrationRedirectUriWithoutIss, Key::RegistrationOtherRedirectUris];
    Axis {
        difference: Difference::RedirectUri,
        keys,
        neutral: vec![json!(["http://127.0.0.1:{port}/callback", "", []])],
    }
}

fn registered_auth_method() -> Axis {
    let keys = &[Key::RegistrationAuthMethod];
    Axis {
        difference: Difference::ClientAuthentication,
        keys,
        neutral: vec![json!(["none"]), json!(["client_secret_basic"])],
    }
}

fn grant_types() -> Axis {
    let keys = &[Key::RegistrationGrantTypes, Key::RegistrationListedGrantTypes];
    Axis { difference: Difference::GrantTypes, keys, neutral: vec![json!([["authorization_code"], []])] }
}

/// It comes before the redirect URI, since a server that refuses a native URI from a web client would yield to both.
fn application_type() -> Axis {
    let keys = &[Key::RegistrationFields];
    Axis { difference: Difference::ApplicationType, keys, neutral: vec![json!([{"application_type": "native"}])] }
}

fn registration_fields() -> Axis {
    let keys = &[Key::RegistrationFields];
    Axis {
        difference: Difference::RegistrationFields,
        keys,
        neutral: vec![json!([{"application_type": "auto"}]), json!([{}])],
    }
}

fn scope() -> Axis {
    let keys = &[Key::OAuthScopeFrom, Key::OAuthAddsScopes];
    Axis { difference: Difference::Scope, keys, neutral: vec![json!([["challenge"], []]), json!([[], []])] }
}

fn resource() -> Axis {
    let keys = &[Key::OAuthResource, Key::OAuthResourceWithoutMetadata];
    Axis { difference: Difference::Resource, keys, neutral: vec![json!(["never", false]), json!(["metadata", true])] }
}

fn secret_placement() -> Axis {
    let keys = &[Key::OAuthSecretIn];
    Axis { difference: Difference::ClientAuthentication, keys, neutral: vec![json!(["body"]), json!(["basic"])] }
}

fn mcp_version_header() -> Axis {
    let keys = &[Key::McpVersionHeader];
    Axis { difference: Difference::VersionHeader, keys, neutral: vec![json!([true])] }
}

fn transport() -> Axis {
    let keys = &[Key::McpSseFallback];
    Axis { difference: Difference::Transport, keys, neutral: vec![json!([true])] }
}

fn accept() -> Axis {
    let keys = &[Key::HttpAccept];
    Axis { difference: Difference::Accept, keys, neutral: vec![json!(["application/json, text/event-stream"])] }
}

fn capabilities() -> Axis {
    let keys = &[Key::McpCapabilities];
    Axis { difference: Difference::Capabilities, keys, neutral: vec![json!([{}])] }
}

fn client_info() -> Axis {
    let keys = &[Key::McpClientInfo];
    Axis { difference: Difference::ClientInfo, keys, neutral: Vec::new() }
}

fn list_params() -> Axis {
    let keys = &[Key::McpListParams];
    Axis { difference: Difference::ListParams, keys, neutral: vec![json!([{}])] }
}

fn protocol_version() -> Axis {
    let keys = &[Key::McpEra, Key::McpVersion];
    let neutral = LEGACY.iter().map(|version| json!(["legacy", version])).collect();
    Axis { difference: Difference::ProtocolVersion, keys, neutral }
}
