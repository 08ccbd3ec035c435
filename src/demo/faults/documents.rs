//! Faults of the documents that a site publishes beside its endpoint.

use serde_json::json;

use super::discovery::catch_all;
use super::{Fault, fails, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{RESOURCE_METADATA, Site};
use crate::model::stage::Party::{Server, ServerOrProxy};

pub const FAULTS: &[Fault] = &[
    fails("document-outdated", "documents.contract", Server, "auth.md no longer mentions registration")
        .config("[[document]]\nurl = '/auth.md'\ncontains = ['registration_endpoint']")
        .intercept(document_outdated),
    warns("server-card-outdated", "documents.server-card", Server, "the server card names an old endpoint")
        .intercept(server_card_outdated),
    warns(
        "metadata-copies-differ",
        "documents.resource-metadata",
        Server,
        "the root form of the resource metadata has other scopes",
    )
    .intercept(metadata_copies_differ),
    warns(
        "open-server-with-catch-all",
        "documents.resource-metadata",
        ServerOrProxy,
        "on a server without sign-in, a web app answers /.well-known/",
    )
    .setup(|state| state.open = true)
    .intercept(catch_all),
];

fn document_outdated(_: &Site, request: &Request) -> Option<Response> {
    (request.path == "/auth.md").then(|| Response::text(200, "text/markdown", "# Signing in\n"))
}

fn server_card_outdated(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, "/.well-known/mcp/", |card| card["transport"]["endpoint"] = json!("/v1/mcp"))
}

fn metadata_copies_differ(site: &Site, request: &Request) -> Option<Response> {
    if request.path != RESOURCE_METADATA {
        return None;
    }
    site.edit(request, RESOURCE_METADATA, |metadata| metadata["scopes_supported"] = json!(["mcp"]))
}
