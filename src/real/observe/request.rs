//! What an overheard request is, by its looks alone.

use url::Url;

use crate::base::json;
use crate::model::exchange::{Exchange, Kind, Request};

const ISSUER_METADATA_PATHS: [&str; 2] =
    ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"];

/// What a request is for. `None`: nothing to do with MCP, or a page of a login.
pub fn kind(exchange: &Exchange, endpoint: &Url) -> Option<Kind> {
    let request = &exchange.request;
    let path = request.url.path();
    let body = json::object(&request.body).unwrap_or_default();
    if path.contains("/.well-known/oauth-protected-resource") {
        Some(Kind::ResourceMetadata)
    } else if ISSUER_METADATA_PATHS.iter().any(|known| path.contains(known)) {
        Some(Kind::IssuerMetadata)
    } else if body.get("jsonrpc").is_some() {
        Some(Kind::Mcp)
    } else if body.get("redirect_uris").is_some() || field(request, "grant_type").is_some() {
        Some(Kind::OAuth)
    } else if field(request, "response_type").is_some() || callback(exchange).is_some() {
        Some(Kind::Browser)
    } else if path.trim_end_matches('/') == endpoint.path().trim_end_matches('/') {
        Some(Kind::Mcp)
    } else {
        None
    }
}

/// A field of the query, or of a form.
pub fn field(request: &Request, name: &str) -> Option<String> {
    let is_form = request.headers.get("content-type").is_some_and(|media| media.contains("x-www-form-urlencoded"));
    let mut fields =
        request.url.query_pairs().chain(url::form_urlencoded::parse(if is_form { &request.body } else { &[] }));
    fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Where a redirect sends the browser back to the client, with a code or an error.
pub fn callback(exchange: &Exchange) -> Option<Url> {
    exchange.location().filter(|to| to.query_pairs().any(|(name, _)| name == "code" || name == "error"))
}

/// The hosts by which the client may know the server. Behind a tunnel, only these headers tell.
pub fn hosts(exchange: &Exchange) -> impl Iterator<Item = &str> {
    ["x-forwarded-host", "host"].into_iter().filter_map(|name| exchange.request.headers.get(name))
}

/// The origin of a URL that leads away from the observer.
pub fn foreign_origin(exchange: &Exchange, url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    if hosts(exchange).any(|host| host.eq_ignore_ascii_case(url.authority())) {
        return None;
    }
    Some(url.origin().ascii_serialization())
}
