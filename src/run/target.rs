//! From the URL that the user gave to the endpoint: waits for the deploy, and resolves a bare origin.

use std::time::Duration;

use tokio::time::Instant;
use url::Url;

use crate::base::json;
use crate::base::secrets::public_url;
use crate::inspect::{challenge, server_card};
use crate::model::describe;
use crate::model::exchange::{Access, ExchangeRef, Kind};
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;

const POLL: Duration = Duration::from_millis(500);
const POLL_TIME_LIMIT: Duration = Duration::from_secs(5);

/// The endpoint. Unless `wait` is zero, the server is polled for that long, or until it is up.
pub async fn find(agent: &Agent, wait: Duration, notices: &mut Vec<String>) -> Url {
    let given = &agent.wire.settings.target;
    let began = Instant::now();
    if agent.wire.settings.command.is_some() {
        return given.clone();
    }
    let time_limit = if wait.is_zero() { None } else { Some(POLL_TIME_LIMIT.min(wait)) };
    let polling = Agent { time_limit, ..agent.clone() };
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
    if let Some(how) = how {
        let origin = given.origin().ascii_serialization();
        notices.push(format!("{origin} is a bare origin, so the endpoint is {} ({how})", public_url(&endpoint)));
    }
    endpoint
}

/// A request that any MCP server answers, and that creates nothing.
async fn knock(agent: &Agent, url: &Url) -> ExchangeRef {
    let session = Session::new(agent, url, Access::None, false);
    let is_polling = agent.time_limit.is_some();
    session.send(session.prepare_ping().with(|options| options.provoking = is_polling)).await.exchange
}

/// A router that has no backend yet answers 404 or 5xx.
fn is_up(answer: &ExchangeRef) -> bool {
    let from_a_server = answer.json()["jsonrpc"].is_string();
    answer.status().is_some_and(|status| status < 500 && (status != 404 || from_a_server))
}

/// The endpoint for a URL, and how it was found if it is another.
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
    let challenged = answer.status_in(&[401]);
    if challenged && let Some(endpoint) = named_by_metadata(agent, given, &answer).await {
        return (endpoint, Some("named by its resource metadata"));
    }
    if let Some(endpoint) = named_by_card(agent, given).await {
        return (endpoint, Some("named by its server card"));
    }
    if challenged {
        return same;
    }
    let mut usual = given.clone();
    usual.set_path("/mcp");
    (usual, Some("the usual path"))
}

/// A guard on the whole origin challenges everywhere; its metadata says where the endpoint is.
async fn named_by_metadata(agent: &Agent, given: &Url, refusal: &ExchangeRef) -> Option<Url> {
    let pointer = given.join(challenge::read(refusal).get("resource_metadata")?).ok()?;
    let metadata = agent.get(Kind::ResourceMetadata, &pointer).await.exchange.json();
    let resource = Url::parse(metadata["resource"].as_str()?).ok()?;
    if resource.origin() == given.origin() && resource.path() != "/" { Some(resource) } else { None }
}

async fn named_by_card(agent: &Agent, given: &Url) -> Option<Url> {
    for path in server_card::PATHS {
        let Ok(url) = given.join(path) else { continue };
        let card = json::object(&agent.get(Kind::Document, &url).await.body).unwrap_or_default();
        for endpoint in server_card::endpoints(&card, given) {
            // Credentials are for the origin that the user named, so a card cannot move the run elsewhere.
            if endpoint.origin() == given.origin() {
                return Some(endpoint);
            }
        }
    }
    None
}
