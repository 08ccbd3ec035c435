//! The ways in which one client can be made like another, one at a time.

use std::sync::Arc;

use serde_json::Value;

use super::axis::{Axis, axes};
use crate::base::{json, text};
use crate::model::exchange::Kind;
use crate::model::mcp::MODERN;
use crate::model::oauth::Client;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Era;
use crate::model::record::{Difference, Journey, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::{authorize, register};
use crate::run::Context;

const MAX_CHANGES_PER_AXIS: usize = 2;

/// A journey's profile, or its client, with one thing changed.
pub struct Change {
    pub difference: Difference,
    pub profile: Profile,
    /// Another journey's registration, so that no new one is needed.
    pub client: Option<Client>,
    /// The client's own value, and the one that takes its place, in the words of the report.
    pub own: String,
    pub tried: String,
    /// Whether the client's own value rests on firm evidence.
    pub own_is_known: bool,
}

impl Change {
    /// Whether the change shows only in a token that is granted anew.
    pub fn needs_new_grant(&self) -> bool {
        matches!(self.difference, Difference::Scope | Difference::Resource)
    }
}

/// The changes worth trying, likeliest first: the best of each axis, then another's OAuth client, then the rest.
/// Their values come from the `peers`, which got through the step, and if `tries_neutral` from the axes too.
pub fn changes(
    context: &Context<'_>,
    journey: &Journey,
    stop: &Stop,
    peers: &[Arc<Journey>],
    tries_neutral: bool,
) -> Vec<Change> {
    let Some(exchange) = &stop.exchange else { return Vec::new() };
    let kind = exchange.request.kind;
    let mut changes = Vec::new();
    let mut rest = Vec::new();
    for axis in axes(stop.stage, exchange) {
        let mut candidates: Vec<Value> = peers.iter().map(|peer| axis.values_of(&peer.profile, kind)).collect();
        // Another client's fields differ in more than this one.
        if axis.difference == Difference::ApplicationType {
            candidates.clear();
        }
        if tries_neutral {
            candidates.extend_from_slice(&axis.neutral);
        }
        let mut found = changes_along(context, journey, &axis, kind, &candidates).into_iter();
        changes.extend(found.next());
        rest.extend(found);
    }
    changes.extend(other_client(journey, stop, peers, kind));
    changes.extend(rest);
    changes
}

/// A change for each of the first candidates that differ, for this server, from the client and from each other.
fn changes_along(
    context: &Context<'_>,
    journey: &Journey,
    axis: &Axis,
    kind: Kind,
    candidates: &[Value],
) -> Vec<Change> {
    let difference = axis.difference;
    let words = |journey: &Journey| {
        on_the_wire(context, difference, journey).unwrap_or_else(|| in_words(&axis.values_of(&journey.profile, kind)))
    };
    let own = words(journey);
    let own_is_known = axis.keys.first().is_some_and(|key| journey.profile.grade(*key).is_firm());
    let mut changes: Vec<Change> = Vec::new();
    for candidate in candidates {
        // There are only a few protocol versions, and a server may take just one of them.
        if changes.len() == MAX_CHANGES_PER_AXIS && difference != Difference::ProtocolVersion {
            break;
        }
        let facts = axis.keys.iter().copied().zip(json::items(candidate).iter().cloned());
        let Ok(profile) = journey.profile.with(facts) else { continue };
        let tried = words(&Journey { profile: Arc::new(profile.clone()), ..journey.clone() });
        if tried != own && changes.iter().all(|change| change.tried != tried) {
            changes.push(Change { difference, profile, client: None, own: own.clone(), tried, own_is_known });
        }
    }
    changes
}

/// After registration, the redirect URI and the kind of client can be varied only together.
fn other_client(journey: &Journey, stop: &Stop, peers: &[Arc<Journey>], kind: Kind) -> Option<Change> {
    // At the token endpoint this would start a grant, which could revoke the peer's own.
    if !matches!(stop.stage, Stage::Authorize | Stage::Token) || kind != Kind::Browser {
        return None;
    }
    let own = journey.sign_in.client.as_ref()?;
    let other = peers
        .iter()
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

/// What a difference comes to for this server, where the profile's own words would not say.
fn on_the_wire(context: &Context<'_>, difference: Difference, journey: &Journey) -> Option<String> {
    let profile = &journey.profile;
    if difference == Difference::ProtocolVersion {
        let version = &profile.behaviour.mcp.version;
        return Some(match profile.behaviour.mcp.era {
            Era::Legacy => version.clone(),
            Era::LegacyFirst => format!("{version}, else {MODERN}"),
            Era::ModernFirst => format!("{MODERN}, else {version}"),
        });
    }
    let discovery = journey.sign_in.discovery.as_ref()?;
    let words = match difference {
        Difference::Scope => authorize::scope(profile, discovery),
        Difference::Resource => authorize::resource(profile, discovery, &context.endpoint),
        Difference::RedirectUri => {
            let mut uris = vec![register::redirect_uri(profile, discovery, &context.endpoint)];
            uris.extend_from_slice(&profile.behaviour.registration.other_redirect_uris);
            Some(text::list(&uris))
        }
        Difference::ApplicationType | Difference::RegistrationFields => {
            let redirect_uri = register::redirect_uri(profile, discovery, &context.endpoint);
            let sent = register::body(profile, discovery, &redirect_uri, None);
            if difference == Difference::ApplicationType {
                return Some(sent["application_type"].as_str().unwrap_or_default().to_owned());
            }
            let names = profile.behaviour.registration.fields.keys();
            return Some(text::list(names.map(|name| format!("{name}: {}", in_words(&sent[name])))));
        }
        Difference::ClientAuthentication if journey.sign_in.client.is_some() => {
            context.flow(journey).map(|flow| flow.authentication().to_owned())
        }
        _ => return None,
    };
    Some(words.unwrap_or_default())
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
