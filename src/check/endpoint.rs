//! A URL at which there is no MCP server.

use super::attribution::unattributed_answer;
use super::{Check, Finding, HTTP, Presence, Rule};
use crate::inspect::challenge;
use crate::model::describe;
use crate::model::exchange::Exchange;
use crate::model::record::{Cause, Journey, Stop};
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[Check {
    id: "connect.endpoint",
    stage: None,
    holds: "the URL is an MCP endpoint",
    fix: "give the URL of the MCP endpoint itself, often ending in /mcp; if this is it, check the proxy's route",
    reference: HTTP,
    presence: Presence::InPlaceOfStage,
    rule: Rule::Cause(not_an_endpoint),
}];

fn not_an_endpoint(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = unattributed_answer(stop)?;
    let is_first_request = [Stage::Connect, Stage::Initialize].contains(&stop.stage) && journey.handshake.is_none();
    if !is_first_request || !stop.is(Cause::Answer) || challenge::read(exchange).bearer {
        return None;
    }
    let is_nowhere = exchange.status_in(&[404, 405, 410]) || (exchange.is_html() && exchange.succeeded());
    if !is_nowhere || journey.controls.culprit().is_some() {
        return None;
    }
    // With HTTP+SSE, the server itself says where to post.
    if journey.followed_endpoint_event {
        let message =
            format!("the endpoint event names a path that takes no messages: {}", describe::exchange(exchange));
        return Some(Finding::fail(Party::ServerOrProxy, message).fix(
            "put the public path in the endpoint event, with any prefix that the proxy strips; or route that path",
        ));
    }
    if url_is_right(journey, exchange) {
        return None;
    }
    Some(Finding::fail(Party::Config, format!("the URL is not an MCP endpoint: {}", describe::exchange(exchange))))
}

/// Metadata for this very URL, or an answer in JSON-RPC, shows that the URL is right.
fn url_is_right(journey: &Journey, exchange: &Exchange) -> bool {
    let resource =
        journey.sign_in.discovery.as_ref().and_then(|discovery| discovery.resource_says("resource").as_str());
    resource == Some(exchange.request.url.as_str())
        || exchange.json()["jsonrpc"].is_string()
        || journey.controls.others_passed
        || journey.controls.found_http_sse
}
