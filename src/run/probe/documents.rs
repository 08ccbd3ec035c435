//! Fetches the documents that the operator names, and the well-known ones that must not contradict the server.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use url::Url;

use crate::check::{Check, documents as checks};
use crate::inspect::server_card;
use crate::model::exchange::{Kind, MAX_MESSAGE};
use crate::model::profile::Profile;
use crate::model::record::{Documents, Page};
use crate::protocol::agent::Agent;
use crate::protocol::oauth::discovery::expand;
use crate::run::Context;

/// For what need not exist at all.
pub const UNASKED_TIME_LIMIT: Duration = Duration::from_secs(5);
const UNASKED_BYTES: usize = 1 << 20;

const RESOURCE_METADATA: [&str; 2] =
    ["/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource{path}"];

pub async fn fetch(context: &Context<'_>, tester: &Arc<Profile>, reachable: bool) -> Documents {
    let agent = &Agent { persistent: true, ..Agent::new(&context.wire, tester) };
    let brisk = &Agent { time_limit: Some(UNASKED_TIME_LIMIT), ..agent.clone() };
    let wants = |check: &Check| context.plan.wants(check);
    let at = |url: &str| context.endpoint.join(url).unwrap_or_else(|_| context.endpoint.clone());
    let asked = context.plan.policy.contract.documents.iter().filter(|_| wants(&checks::CONTRACT)).map(
        |(_, document)| async move {
            let (own, other) = (at(&document.url), document.same_as.as_ref().map(|other| at(&other.url)));
            tokio::join!(
                page(agent, own, MAX_MESSAGE),
                OptionFuture::from(other.map(|url| page(agent, url, MAX_MESSAGE)))
            )
        },
    );
    let unasked = |check: &Check, templates: [&str; 2]| {
        join_all(
            expand(&templates, &context.endpoint)
                .into_iter()
                .filter(|_| reachable && wants(check))
                .map(|url| page(brisk, url, UNASKED_BYTES))
                .collect::<Vec<_>>(),
        )
    };
    let (asked, cards, mut metadata) = tokio::join!(
        join_all(asked),
        unasked(&checks::SERVER_CARD, server_card::PATHS),
        unasked(&checks::METADATA_COPIES, RESOURCE_METADATA)
    );
    Documents { ran: reachable, asked, cards, path_metadata: metadata.pop(), root_metadata: metadata.pop() }
}

async fn page(agent: &Agent, url: Url, kept: usize) -> Page {
    let fetched = agent.get(Kind::Document, &url).await;
    Page {
        text: String::from_utf8_lossy(&fetched.body[..fetched.body.len().min(kept)]).into_owned(),
        exchange: fetched.exchange,
    }
}
