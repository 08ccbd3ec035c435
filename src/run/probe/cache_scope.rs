//! Where a list is marked public, asks for it with other tokens.

use std::sync::Arc;

use super::session::replay;
use crate::check;
use crate::inspect::transcript;
use crate::model::contract::Credential;
use crate::model::exchange::{Access, ExchangeRef};
use crate::model::record::{Journey, SharedList};
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::run::Context;

const MAX_OTHER_TOKENS: usize = 3;

/// Two clients may see different tools for their capabilities or their era. So one request is sent with each token.
pub async fn probe(context: &Context<'_>, journeys: &[Arc<Journey>]) -> Option<SharedList> {
    if !context.plan.wants(&check::cache_scope::CHECK) {
        return None;
    }
    let (journey, listing) = journeys.iter().find_map(|journey| Some((journey, public_listing(journey)?)))?;
    let tokens = other_tokens(context, journey, journeys);
    if tokens.is_empty() {
        return None;
    }
    let session = Session::new(&Agent::new(&context.wire, &journey.profile), &context.endpoint, Access::None, false);
    let ask = async |access: &Access| {
        let request = listing.request.clone().access(access).with(|options| options.persistent = true);
        transcript::list_page(&replay(context, &session, request).await, "tools")
    };
    let own = ask(&journey.access()).await;
    let mut others = Vec::new();
    for access in &tokens {
        others.push(ask(access).await);
    }
    // Replicas may order a list differently, and then its first page varies by chance.
    if own.next_cursor.is_some() && ask(&journey.access()).await.names != own.names {
        return None;
    }
    Some(SharedList { own, others })
}

/// The client's first page of tools, if it needed a token and is marked for sharing.
fn public_listing(journey: &Journey) -> Option<&ExchangeRef> {
    let catalogue = journey.catalogue.as_ref().filter(|catalogue| catalogue.is_public)?;
    if journey.is_modern() && journey.has_credential() { catalogue.first_page.as_ref() } else { None }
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
