//! From the URL that the user gave to the endpoint: waits for the deploy, and resolves a bare origin.

use std::time::Duration;

use tokio::time::Instant;
use url::Url;

use crate::base::json;
use crate::base::secrets::public_url;
use crate::inspect::{challenge, server_card};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Kind};
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;

const POLL: Duration = Duration::from_millis(500);
const POLL_TIME_LIMIT: Duration = Duration::from_secs(5);

pub async fn find(agent: &Agent, wait: Duration, notices: &mut Vec<String>) -> Url {
    let (given, began) = (&agent.wire.settings.target, Instant::now());
    if agent.wire.settings.command.is_some() {
        return given.clone();
    }
    let polling = Agent { time_limit: (!wait.is_zero()).then_some(POLL_TIME_LIMIT.min(wait)), ..agent.clone() };
    let (endpoint, how) = loop {
        let (endpoint, how) = resolve(&polling, given).await;
        if wait.is_zero() {
            break (endpoint, how);
        }
        let answer = knock(&polling, &endpoint).await;
        if is_up(&answer) {
            agent.wire.forget_failures();
            break (endpoint, how);
        }
        if began.elapsed() >= wait || answer.cut_short() {
            notices.push(format!(
                "still not up after {:.0} s: {}",
                began.elapsed().as_secs_f64(),
                describe::exchange(&answer)
            ));
            break (endpoint, how);
        }
        agent.wire.rest(POLL.min(wait.saturating_sub(began.elapsed()))).await;
    };
    notices.extend(how.map(|how| {
        format!(
            "{} is a bare origin, so the endpoint is {} ({how})",
            given.origin().ascii_serialization(),
            public_url(&endpoint)
        )
    }));
    endpoint
}

/// A request that any MCP server answers, and that creates nothing.
async fn knock(agent: &Agent, url: &Url) -> ExchangeRef {
    let session = Session::new(agent, url, None, false);
    let is_polling = agent.time_limit.is_some();
    session.send(session.prepare_ping().with(|options| options.provoking = is_polling)).await.exchange
}

/// A router that has no backend yet answers 404 or 5xx.
fn is_up(answer: &ExchangeRef) -> bool {
    let from_a_server = answer.json()["jsonrpc"].is_string();
    answer.status().is_some_and(|status| status < 500 && (status != 404 || from_a_server))
}

async fn resolve(agent: &Agent, given: &Url) -> (Url, Option<&'static str>) {
    let same = (given.clone(), None);
    if given.path() != "/" {
        return same;
    }
    let answer = knock(agent, given).await;
    if answer.status().is_none()
        || answer.json()["jsonrpc"].is_string()
        || (answer.succeeded() && answer.is_event_stream())
    {
        return same;
    }
    let own = |url: &Url| url.origin() == given.origin();
    let challenged = answer.status_in(&[401]);
    // A guard on the whole origin challenges everywhere; its metadata says where the endpoint is.
    if let Some(pointer) = challenge::read(&answer)
        .get("resource_metadata")
        .and_then(|pointer| given.join(pointer).ok())
        .filter(|_| challenged)
    {
        let resource = agent.get(Kind::ResourceMetadata, &pointer).await.exchange.json()["resource"]
            .as_str()
            .and_then(|resource| Url::parse(resource).ok());
        if let Some(resource) = resource.filter(|resource| own(resource) && resource.path() != "/") {
            return (resource, Some("named by its resource metadata"));
        }
    }
    for url in server_card::PATHS.iter().filter_map(|path| given.join(path).ok()) {
        let card = json::object(&agent.get(Kind::Document, &url).await.body).unwrap_or_default();
        // Credentials are for the origin that the user named, so a card cannot move the run elsewhere.
        if let Some(endpoint) = server_card::endpoints(&card, given).into_iter().find(own) {
            return (endpoint, Some("named by its server card"));
        }
    }
    if challenged {
        return same;
    }
    let mut usual = given.clone();
    usual.set_path("/mcp");
    (usual, Some("the usual path"))
}
