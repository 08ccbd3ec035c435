//! Where a list is marked public, asks for it with other tokens.

use std::sync::Arc;

use super::session::replay;
use crate::check;
use crate::inspect::transcript;
use crate::model::contract::Credential;
use crate::model::exchange::{Access, ExchangeRef};
use crate::model::feature::Feature;
use crate::model::record::{Journey, SharedList};
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;

const MAX_OTHER_TOKENS: usize = 3;

pub async fn probe(context: &Context<'_>, journeys: &[Arc<Journey>]) -> Vec<SharedList> {
    let mut lists = Vec::new();
    if context.plan.wants(&check::cache_scope::CHECK) {
        for feature in [None, Some(Feature::Resources), Some(Feature::Prompts)] {
            lists.extend(compare(context, journeys, feature).await);
        }
    }
    lists
}

/// Two clients may see different lists for their capabilities or their era. So one request is sent with each token.
/// Without a feature, the list is that of the tools.
async fn compare(context: &Context<'_>, journeys: &[Arc<Journey>], feature: Option<Feature>) -> Option<SharedList> {
    let key = feature.map_or("tools", |feature| feature.stage().name());
    let (journey, listing) = journeys.iter().find_map(|journey| Some((journey, public_listing(journey, feature)?)))?;
    let tokens = other_tokens(context, journey, journeys);
    if tokens.is_empty() {
        return None;
    }
    let session = Session::new(&Agent::new(&context.wire, &journey.profile), &context.endpoint, Access::None, false);
    let ask = async |access: &Access| {
        let request = listing.request.clone().access(access).with(|options| options.persistent = true);
        transcript::list_page(&replay(context, &session, request).await, key)
    };
    let own = ask(&journey.access()).await;
    let mut others = Vec::new();
    for access in &tokens {
        others.push(ask(access).await);
    }
    // Replicas may order a list differently, and then its first page varies by chance. Resources come and go.
    if (own.next_cursor.is_some() || feature.is_some()) && ask(&journey.access()).await.names != own.names {
        return None;
    }
    Some(SharedList { key, own, others })
}

/// The client's first page, if it needed a token and is marked for sharing.
fn public_listing(journey: &Journey, feature: Option<Feature>) -> Option<&ExchangeRef> {
    let page = match feature {
        Some(feature) => &journey.features.of(feature)?.public_page,
        None => &journey.catalogue.as_ref().filter(|catalogue| catalogue.is_public)?.first_page,
    };
    if journey.is_modern() && journey.has_credential() { page.as_ref() } else { None }
}

/// Those of the clients that saw other tools, and those that the user gave for scopes.
fn other_tokens(context: &Context<'_>, own: &Journey, journeys: &[Arc<Journey>]) -> Vec<Access> {
    let mut tokens = Vec::new();
    for other in journeys {
        if other.catalogue.is_some() && names(other) != names(own) {
            tokens.push(other.access());
        }
    }
    for scope in &context.plan.policy.contract.scopes {
        match &scope.credential {
            Credential::Bearer(bearer) => tokens.push(Access::Token(bearer.token.clone())),
            Credential::Key(key) => tokens.push(Access::Key(key.headers.clone())),
            Credential::Anonymous | Credential::Machine(_) | Credential::OAuth(_) => {}
        }
    }
    tokens.retain(|access| *access != Access::None && *access != own.access());
    tokens.truncate(MAX_OTHER_TOKENS);
    tokens
}

fn names(journey: &Journey) -> Vec<&str> {
    journey.catalogue.iter().flat_map(|catalogue| &catalogue.listed).map(|tool| tool.name.as_str()).collect()
}
