//! Finding the authorization server: the challenge, and the two metadata documents.

use crate::check::attribution::blame_for;
use crate::check::{Check, Finding, Presence, Rule, SECURITY, rfc, spec};
use crate::model::describe::{self, place};
use crate::model::exchange::{Exchange, Kind};
use crate::model::record::{Cause, Journey, Stop};
use crate::model::stage::{Party, Stage};

const DISCOVERY: &str = spec!("2026-07-28/basic/authorization/authorization-server-discovery");

pub const CHECKS: &[Check] = &[
    Check {
        id: "discovery.metadata",
        stage: Some(Stage::Discovery),
        holds: "the client finds the authorization server's endpoints",
        fix: "serve resource metadata (RFC 9728) that lists the authorization server, and that server's own metadata \
              (RFC 8414); a server that only takes a fixed key is tested with [scope.read] headers, or --header",
        reference: DISCOVERY,
        presence: Presence::Always,
        rule: Rule::Stage(found),
    },
    Check {
        id: "discovery.challenge",
        stage: Some(Stage::Discovery),
        holds: "the 401 carries a well-formed Bearer challenge",
        fix: "send WWW-Authenticate: Bearer with resource_metadata",
        reference: rfc!("9728#section-5.1"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Discovery)),
    },
    Check {
        id: "discovery.well-known",
        stage: Some(Stage::Discovery),
        holds: "both metadata documents are where they should be",
        fix: "serve each document at its well-known URL",
        reference: DISCOVERY,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Discovery)),
    },
    Check {
        id: "discovery.resource",
        stage: Some(Stage::Discovery),
        holds: "the metadata's resource is the endpoint's URL",
        fix: "set `resource` to the endpoint's URL exactly as users type it",
        reference: rfc!("9728#section-3.3"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_resource_metadata),
    },
    Check {
        id: "discovery.issuer",
        stage: Some(Stage::Discovery),
        holds: "both documents name the same issuer",
        fix: "make `issuer` identical to the entry in `authorization_servers`",
        reference: rfc!("8414#section-3.3"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| has_resource_metadata(journey) && has_server_metadata(journey)),
    },
    Check {
        id: "discovery.pkce",
        stage: Some(Stage::Discovery),
        holds: "the metadata advertises PKCE with S256",
        fix: "list S256 in code_challenge_methods_supported",
        reference: SECURITY,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_server_metadata),
    },
    Check {
        id: "discovery.fields",
        stage: Some(Stage::Discovery),
        holds: "the metadata has its required fields, and no null",
        fix: "follow RFC 8414 and RFC 9728 in the metadata",
        reference: rfc!("8414#section-2"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_server_metadata),
    },
    Check {
        id: "discovery.catch-all",
        stage: Some(Stage::Discovery),
        holds: "the well-known URLs do not fall through to a web app",
        fix: "route /.well-known/oauth-* to the MCP server, ahead of the web app's catch-all",
        reference: rfc!("9728#section-3.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(catch_all),
    },
    Check {
        id: "discovery.https",
        stage: Some(Stage::Discovery),
        holds: "behind TLS, the challenge and the metadata hold only https:// URLs",
        fix: "tell the server its public URL, or have it trust the proxy's X-Forwarded-Proto and X-Forwarded-Host",
        reference: SECURITY,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(insecure_url),
    },
];

fn has_resource_metadata(journey: &Journey) -> bool {
    journey.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.resource.is_some())
}

fn has_server_metadata(journey: &Journey) -> bool {
    journey.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.server.is_some())
}

fn found(journey: &Journey) -> String {
    match journey.sign_in.discovery.as_ref().and_then(|discovery| discovery.server.as_ref()) {
        Some(server) => format!("found {}", place(&server.exchange.request.url)),
        None => "the guessed endpoints answer".to_owned(),
    }
}

fn catch_all(_: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    if !stop.is(Cause::NoMetadata) || !exchange.succeeded() || !exchange.is_html() {
        return None;
    }
    let message = format!("an HTML page came in place of metadata: {}", describe::exchange(exchange));
    Some(Finding::fail(publisher(exchange), message))
}

fn insecure_url(_: &Journey, stop: &Stop) -> Option<Finding> {
    let party = stop.exchange.as_deref().map_or(Party::ServerOrProxy, publisher);
    blame_for(stop, Cause::InsecureUrl, party)
}

/// Who answers for a challenge or a metadata document.
fn publisher(exchange: &Exchange) -> Party {
    if exchange.request.kind == Kind::IssuerMetadata { Party::AuthServer } else { Party::ServerOrProxy }
}
