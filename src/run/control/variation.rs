//! The ways in which one client can be made like another, one at a time.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::exchange::{Exchange, Kind};
use crate::model::mcp::LEGACY;
use crate::model::oauth::Client;
use crate::model::profile::Key;
use crate::model::profile::Profile;
use crate::model::record::{Difference, Journey, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::{BROWSER_AGENT, user_agent};

/// A journey's profile, or its client, with one thing changed.
pub struct Change {
    pub difference: Difference,
    pub profile: Profile,
    /// Another journey's registration, so that no new one is needed.
    pub client: Option<Client>,
    pub own: String,
    pub tried: String,
    pub own_is_known: bool,
}

/// The facts that make up one difference, and plain values to try when no other client has better.
struct Axis {
    difference: Difference,
    keys: &'static [Key],
    plain: Vec<Value>,
}

fn axes(stop: &Stop, exchange: &Exchange) -> Vec<Axis> {
    use Difference as D;
    let axis = |difference: Difference, keys: &'static [Key], plain: Value| Axis {
        difference,
        keys,
        plain: crate::base::json::items(&plain).to_vec(),
    };
    let agent = |key: &'static [Key]| axis(D::UserAgent, key, json!([[BROWSER_AGENT]]));
    let headers = || axis(D::Headers, &[Key::HttpHeaders], json!([[{}]]));
    let encoding = || axis(D::AcceptEncoding, &[Key::HttpAcceptEncoding], json!([["identity"]]));
    let scope = || axis(D::Scope, &[Key::OAuthScopeFrom, Key::OAuthAddsScopes], json!([[["challenge"], []], [[], []]]));
    let resource = || {
        axis(
            D::Resource,
            &[Key::OAuthResource, Key::OAuthResourceWithoutMetadata],
            json!([["never", false], ["metadata", true]]),
        )
    };
    let redirect = || {
        axis(
            D::RedirectUri,
            &[Key::RegistrationRedirectUri, Key::RegistrationRedirectUriWithoutIss, Key::RegistrationOtherRedirectUris],
            json!([["http://127.0.0.1:{port}/callback", "", []]]),
        )
    };
    match stop.stage {
        Stage::Discovery => vec![
            agent(&[Key::HttpDiscoveryUserAgent]),
            headers(),
            axis(D::VersionHeader, &[Key::DiscoveryVersionHeader], json!([[""]])),
            axis(D::ChallengeRequest, &[Key::DiscoveryChallengeFrom], json!([["post"]])),
            axis(
                D::MetadataUrls,
                &[
                    Key::DiscoveryResourceUrls,
                    Key::DiscoveryIssuerUrls,
                    Key::DiscoveryOriginUrls,
                    Key::DiscoveryForeignPointer,
                    Key::DiscoveryEveryIssuer,
                    Key::DiscoveryFirstAnswerFinal,
                ],
                json!([]),
            ),
        ],
        Stage::Register => vec![
            redirect(),
            agent(&[Key::HttpOAuthUserAgent]),
            axis(D::ClientAuthentication, &[Key::RegistrationAuthMethod], json!([["none"], ["client_secret_basic"]])),
            scope(),
            axis(
                D::GrantTypes,
                &[Key::RegistrationGrantTypes, Key::RegistrationListedGrantTypes],
                json!([[["authorization_code"], []]]),
            ),
            axis(D::RegistrationFields, &[Key::RegistrationFields], json!([[{"application_type": "auto"}], [{}]])),
            headers(),
        ],
        Stage::Authorize => vec![scope(), resource()],
        Stage::Token => vec![
            axis(D::ClientAuthentication, &[Key::OAuthSecretIn], json!([["body"], ["basic"]])),
            agent(&[Key::HttpOAuthUserAgent]),
            resource(),
            scope(),
            headers(),
        ],
        Stage::Connect | Stage::Initialize | Stage::Tools | Stage::Calls if exchange.status_in(&[401]) => {
            vec![resource(), scope(), agent(&[Key::HttpUserAgent])]
        }
        Stage::Connect | Stage::Initialize | Stage::Tools | Stage::Calls if exchange.error.is_some() => {
            vec![agent(&[Key::HttpUserAgent]), encoding()]
        }
        Stage::Transport | Stage::Guards | Stage::Scopes | Stage::Writes | Stage::Documents => Vec::new(),
        Stage::Connect | Stage::Initialize | Stage::Tools | Stage::Calls => vec![
            agent(&[Key::HttpUserAgent]),
            headers(),
            axis(D::VersionHeader, &[Key::McpVersionHeader], json!([[true]])),
            axis(D::Transport, &[Key::McpSseFallback], json!([[true]])),
            axis(
                D::ProtocolVersion,
                &[Key::McpEra, Key::McpVersion],
                LEGACY.iter().map(|version| json!(["legacy", version])).collect(),
            ),
            axis(D::Accept, &[Key::HttpAccept], json!([["application/json, text/event-stream"]])),
            axis(D::Capabilities, &[Key::McpCapabilities], json!([[{}]])),
            axis(D::ClientInfo, &[Key::McpClientInfo], json!([])),
            axis(D::ListParams, &[Key::McpListParams], json!([[{}]])),
            encoding(),
        ],
    }
}

/// The changes worth trying, likeliest first. `peers` got through the step; `plain` also tries neutral values.
pub fn changes(
    journey: &Journey,
    stop: &Stop,
    peers: &[Arc<Journey>],
    plain: bool,
    shown: impl Fn(Difference, &Journey) -> Option<String>,
) -> Vec<Change> {
    let Some(exchange) = &stop.exchange else { return Vec::new() };
    let kind = exchange.request.kind;
    let mut rounds: [Vec<Change>; 2] = Default::default();
    let applies = |axis: &Axis| match axis.difference {
        Difference::ListParams => stop.stage == Stage::Tools,
        Difference::Capabilities | Difference::ClientInfo | Difference::ProtocolVersion => true,
        _ => !exchange.request.is_stdio(),
    };
    for axis in axes(stop, exchange).into_iter().filter(applies) {
        let values = |profile: &Profile| match axis.difference {
            Difference::UserAgent => json!([user_agent(profile, kind)]),
            _ => axis.keys.iter().map(|key| profile.fact(*key).clone()).collect(),
        };
        let words =
            |journey: &Journey| shown(axis.difference, journey).unwrap_or_else(|| in_words(&values(&journey.profile)));
        let own = words(journey);
        let mut seen = vec![own.clone()];
        for candidate in
            peers.iter().map(|peer| values(&peer.profile)).chain(axis.plain.iter().filter(|_| plain).cloned())
        {
            let Ok(profile) = journey
                .profile
                .with(axis.keys.iter().copied().zip(crate::base::json::items(&candidate).iter().cloned()))
            else {
                continue;
            };
            let tried = words(&Journey { profile: Arc::new(profile.clone()), ..journey.clone() });
            // There are only a few protocol versions, and a server may take just one of them.
            let tries_all = axis.difference == Difference::ProtocolVersion;
            if !seen.contains(&tried) && (seen.len() <= rounds.len() || tries_all) {
                let own_is_known = axis.keys.first().is_some_and(|key| journey.profile.grade(*key).is_firm());
                rounds[usize::from(seen.len() > 1)].push(Change {
                    difference: axis.difference,
                    profile,
                    client: None,
                    own: own.clone(),
                    tried: tried.clone(),
                    own_is_known,
                });
                seen.push(tried);
            }
        }
    }
    let [first, second] = rounds;
    first.into_iter().chain(other_client(journey, stop, peers, kind)).chain(second).collect()
}

/// After registration, the redirect URI and the kind of client can be varied only together.
fn other_client(journey: &Journey, stop: &Stop, peers: &[Arc<Journey>], kind: Kind) -> Option<Change> {
    let own = journey.sign_in.client.as_ref().filter(|_| matches!(stop.stage, Stage::Authorize | Stage::Token))?;
    // At the token endpoint this would start a grant, which could revoke the peer's own.
    let other = peers
        .iter()
        .filter(|_| kind == Kind::Browser)
        .filter_map(|peer| peer.sign_in.client.as_ref())
        .filter(|other| other.is_ours())
        .min_by_key(|other| other.auth_method != own.auth_method)?;
    let (difference, own_words, tried) = if own.is_ours() {
        (Difference::RedirectUri, own.redirect_uri.clone(), other.redirect_uri.clone())
    } else {
        (Difference::ClientIdentity, own.id.clone(), "a dynamically registered client".to_owned())
    };
    Some(Change {
        difference,
        profile: (*journey.profile).clone(),
        client: Some(other.clone()),
        own: own_words,
        tried,
        own_is_known: true,
    })
}

fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            items.iter().map(in_words).filter(|words| !words.is_empty()).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}
