//! Faults of the challenge, and of the two metadata documents that it leads to.

use serde_json::{Value, json};

use super::edge::refuse_httpx;
use super::{Fault, fails, only, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{ISSUER_METADATA, RESOURCE_METADATA, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{AuthServer, Proxy, Server, ServerOrProxy};

const PKCE_METHODS: &str = "code_challenge_methods_supported";

pub const FAULTS: &[Fault] = &[
    fails("bare-401", "discovery.metadata", Server, "a 401 with no challenge, and no metadata anywhere")
        .intercept(|_, request| Some(Response::empty(if request.path == "/mcp" { 401 } else { 404 }))),
    fails(
        "web-app-answers-well-known",
        "discovery.catch-all",
        ServerOrProxy,
        "a single-page app answers every other path",
    )
    .intercept(catch_all),
    fails("challenge-on-post-only", "discovery.metadata", Server, "only POST is told where the metadata is")
        .intercept(challenge_on_post_only),
    warns("challenge-missing", "discovery.challenge", Server, "the 401 has no challenge, but the metadata is in place")
        .shows(&[Quirk::ChallengeMissing])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| site.on_status(request, 401, |refusal| refusal.without("www-authenticate"))),
    warns("challenge-malformed", "discovery.challenge", Server, "the URL in the challenge is not quoted")
        .shows(&[Quirk::ChallengeMalformed])
        .flags(|args| only(args, "gemini"))
        .intercept(challenge_malformed),
    warns("no-resource-metadata", "discovery.well-known", Server, "only the authorization server's metadata is served")
        .shows(&[Quirk::NoResourceMetadata])
        .intercept(|_, request| request.path.starts_with(RESOURCE_METADATA).then(|| Response::empty(404))),
    warns("no-issuer-metadata", "discovery.well-known", AuthServer, "only the resource metadata is served")
        .shows(&[Quirk::NoIssuerMetadata])
        .flags(|args| only(args, "claude-code"))
        .intercept(|_, request| (request.path == ISSUER_METADATA).then(|| Response::empty(404))),
    warns("pointer-dead", "discovery.well-known", Server, "the challenge names a URL that serves nothing")
        .shows(&[Quirk::PointerDead])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| point_to(site, request, "/oauth/resource")),
    warns("metadata-is-html", "discovery.well-known", ServerOrProxy, "a web app answers the first URL for metadata")
        .shows(&[Quirk::MetadataIsHtml])
        .flags(|args| only(args, "gemini"))
        .intercept(metadata_is_html),
    warns("metadata-blocked", "discovery.well-known", Proxy, "a firewall keeps the resource metadata from one client")
        .shows(&[Quirk::MetadataBlocked])
        .flags(|args| only(args, "claude"))
        .intercept(|_, request| refuse_httpx(request, RESOURCE_METADATA)),
    fails("resource-mismatch", "discovery.resource", Server, "the metadata names the server's inner URL")
        .shows(&[Quirk::ResourceOtherOrigin])
        .intercept(|site, request| name_resource(site, request, "http://localhost:8000/mcp")),
    fails("resource-is-root", "discovery.resource", Server, "the only resource metadata is that of the whole site")
        .shows(&[Quirk::ResourceIsRoot])
        .flags(|args| only(args, "gemini"))
        .intercept(resource_is_root),
    fails("resource-is-parent", "discovery.resource", Server, "the endpoint's metadata names the site, without /mcp")
        .shows(&[Quirk::ResourceIsParent])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| name_resource(site, request, &site.origin)),
    fails("resource-other-path", "discovery.resource", Server, "the metadata names the endpoint with a trailing slash")
        .shows(&[Quirk::ResourceOtherPath])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| name_resource(site, request, &site.url("/mcp/"))),
    fails("issuer-mismatch", "discovery.issuer", AuthServer, "the two documents name different issuers")
        .shows(&[Quirk::IssuerMismatch])
        .flags(|args| only(args, "gemini,codex"))
        .intercept(|site, request| set_server_field(site, request, "issuer", json!(site.url("/realm")))),
    warns("issuer-slash", "discovery.issuer", AuthServer, "only one document ends the issuer with a slash")
        .shows(&[Quirk::IssuerSlash])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| list_issuer(site, request, "/")),
    fails("s256-not-advertised", "discovery.pkce", AuthServer, "the metadata does not mention PKCE")
        .shows(&[Quirk::PkceUnlisted])
        .intercept(|site, request| remove_server_field(site, request, PKCE_METHODS)),
    fails("pkce-without-s256", "discovery.pkce", AuthServer, "the metadata lists only plain for PKCE")
        .shows(&[Quirk::PkceWithoutS256])
        .flags(|args| only(args, "codex"))
        .intercept(|site, request| set_server_field(site, request, PKCE_METHODS, json!(["plain"]))),
    warns(
        "metadata-nulls",
        "discovery.fields",
        AuthServer,
        "unset fields of the authorization server's metadata are null",
    )
    .shows(&[Quirk::MetadataNull])
    .intercept(|site, request| set_server_field(site, request, "revocation_endpoint", Value::Null)),
    warns(
        "resource-metadata-nulls",
        "discovery.fields",
        Server,
        "unset fields of the resource metadata are null, and a token needs its `resource`",
    )
    .shows(&[Quirk::ResourceMetadataNull])
    .intercept(resource_metadata_nulls),
    warns("response-types-missing", "discovery.fields", AuthServer, "the metadata has no response_types_supported")
        .shows(&[Quirk::ResponseTypesUnlisted])
        .intercept(|site, request| remove_server_field(site, request, "response_types_supported")),
];

/// Sets a field of the authorization server's metadata.
pub(super) fn set_server_field(site: &Site, request: &Request, field: &str, value: Value) -> Option<Response> {
    site.edit(request, ISSUER_METADATA, |metadata| metadata[field] = value)
}

/// Leaves a field out of the authorization server's metadata.
pub(super) fn remove_server_field(site: &Site, request: &Request, field: &str) -> Option<Response> {
    site.edit(request, ISSUER_METADATA, |metadata| remove(metadata, field))
}

/// Makes the resource metadata list an issuer at this path of the site.
pub(super) fn list_issuer(site: &Site, request: &Request, path: &str) -> Option<Response> {
    site.edit(request, RESOURCE_METADATA, |metadata| metadata["authorization_servers"] = json!([site.url(path)]))
}

fn name_resource(site: &Site, request: &Request, resource: &str) -> Option<Response> {
    site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource"] = json!(resource))
}

/// Makes the challenge name this path of the site as the place of the resource metadata.
fn point_to(site: &Site, request: &Request, path: &str) -> Option<Response> {
    let challenge = format!("Bearer resource_metadata=\"{}\"", site.url(path));
    site.on_status(request, 401, |refusal| refusal.header("www-authenticate", &challenge))
}

/// A single-page app answers every path but the endpoint's.
pub(super) fn catch_all(_: &Site, request: &Request) -> Option<Response> {
    (request.path != "/mcp").then(web_app)
}

fn web_app() -> Response {
    Response::html(200, "<div id=app></div>")
}

/// The right answer at `ISSUER_METADATA`, wherever it was asked for.
fn server_metadata(site: &Site, request: &Request) -> Response {
    site.handle(&Request { path: ISSUER_METADATA.to_owned(), ..request.clone() })
}

/// Neither document is where a client would look unless it is told: the resource metadata needs the challenge's
/// query, and the issuer is a tenant.
fn challenge_on_post_only(site: &Site, request: &Request) -> Option<Response> {
    let path = request.path.as_str();
    if path == "/mcp" && request.bearer().is_empty() {
        if request.method != "POST" {
            return Some(Response::empty(405));
        }
        let challenge = format!("Bearer resource_metadata=\"{}?own\"", site.url(RESOURCE_METADATA));
        return Some(Response::empty(401).header("www-authenticate", &challenge));
    }
    if path == ISSUER_METADATA || (path.starts_with(RESOURCE_METADATA) && request.fields.is_empty()) {
        return Some(Response::empty(404));
    }
    if path == RESOURCE_METADATA {
        return list_issuer(site, request, "/tenant");
    }
    if path.starts_with(ISSUER_METADATA) && path.ends_with("/tenant") {
        return Some(tenant_metadata(site, request));
    }
    if path == "/authorize" {
        return authorize_without_iss(site, request);
    }
    None
}

fn tenant_metadata(site: &Site, request: &Request) -> Response {
    let mut response = server_metadata(site, request);
    if response.status < 300
        && let Some(metadata) = response.document()
    {
        metadata["issuer"] = json!(site.url("/tenant"));
        remove(metadata, "authorization_response_iss_parameter_supported");
    }
    response
}

/// The site's `iss` would not be the tenant's.
fn authorize_without_iss(site: &Site, request: &Request) -> Option<Response> {
    let response = site.handle(request);
    let location = response.headers.get("location")?.to_str().ok()?;
    let without_iss = location.split("&iss=").next()?.to_owned();
    Some(response.header("location", &without_iss))
}

fn challenge_malformed(site: &Site, request: &Request) -> Option<Response> {
    let challenge = format!("Bearer resource_metadata={}/mcp", site.url(RESOURCE_METADATA));
    site.on_status(request, 401, |refusal| refusal.header("www-authenticate", &challenge))
}

/// The metadata is at OpenID's URL, which clients try second.
fn metadata_is_html(site: &Site, request: &Request) -> Option<Response> {
    match request.path.as_str() {
        ISSUER_METADATA => Some(web_app()),
        "/.well-known/openid-configuration" => Some(server_metadata(site, request)),
        _ => None,
    }
}

fn resource_is_root(site: &Site, request: &Request) -> Option<Response> {
    if request.path == RESOURCE_METADATA {
        name_resource(site, request, &site.origin)
    } else if request.path.starts_with(RESOURCE_METADATA) {
        Some(Response::empty(404))
    } else {
        point_to(site, request, RESOURCE_METADATA)
    }
}

fn resource_metadata_nulls(site: &Site, request: &Request) -> Option<Response> {
    if request.field("grant_type") == "authorization_code" && request.field("resource").is_empty() {
        return Some(Response::oauth_error(400, "invalid_target"));
    }
    site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource_name"] = Value::Null)
}
