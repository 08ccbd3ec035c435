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

/// Fetches them all at once. The well-known ones are left out unless the server is `reachable`.
pub async fn fetch(context: &Context<'_>, tester: &Arc<Profile>, reachable: bool) -> Documents {
    let agent = Agent { persistent: true, ..Agent::new(&context.wire, tester) };
    let resolve = |url: &str| context.endpoint.join(url).unwrap_or_else(|_| context.endpoint.clone());
    let mut asked = Vec::new();
    if context.plan.wants(&checks::CONTRACT) {
        for (_, document) in &context.plan.policy.contract.documents {
            let twin = document.same_as.as_ref().map(|twin| resolve(&twin.url));
            asked.push(page_and_twin(&agent, resolve(&document.url), twin));
        }
    }
    let well_known = |check: &Check, templates: [&str; 2]| {
        if reachable && context.plan.wants(check) { expand(&templates, &context.endpoint) } else { Vec::new() }
    };
    let (asked, cards, mut metadata) = tokio::join!(
        join_all(asked),
        unasked_pages(&agent, well_known(&checks::SERVER_CARD, server_card::PATHS)),
        unasked_pages(&agent, well_known(&checks::METADATA_COPIES, RESOURCE_METADATA))
    );
    let path_metadata = metadata.pop();
    let root_metadata = metadata.pop();
    Documents { ran: reachable, asked, cards, path_metadata, root_metadata }
}

/// A document, and the one that it must be the same as.
async fn page_and_twin(agent: &Agent, url: Url, twin: Option<Url>) -> (Page, Option<Page>) {
    let twin = OptionFuture::from(twin.map(|twin| page(agent, twin, MAX_MESSAGE)));
    tokio::join!(page(agent, url, MAX_MESSAGE), twin)
}

async fn unasked_pages(agent: &Agent, urls: Vec<Url>) -> Vec<Page> {
    let agent = Agent { time_limit: Some(UNASKED_TIME_LIMIT), ..agent.clone() };
    join_all(urls.into_iter().map(|url| page(&agent, url, UNASKED_BYTES))).await
}

async fn page(agent: &Agent, url: Url, kept: usize) -> Page {
    let fetched = agent.get(Kind::Document, &url).await;
    Page {
        text: String::from_utf8_lossy(&fetched.body[..fetched.body.len().min(kept)]).into_owned(),
        exchange: fetched.exchange,
    }
}
