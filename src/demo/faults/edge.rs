//! Faults of what stands in front of a server: gateways, firewalls and caches.

use std::time::Duration;

use serde_json::json;

use super::{Fault, fails, only, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{RESOURCE_METADATA, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{Proxy, Server, ServerOrProxy};

pub const FAULTS: &[Fault] = &[
    fails("gateway-502", "edge.gateway", Proxy, "nginx cannot reach the server").intercept(|_, _| Some(bad_gateway())),
    fails("waf-blocks-claude", "edge.blocked", Proxy, "a CDN's AI-bot rule refuses one User-Agent")
        .intercept(waf_blocks_claude),
    fails("waf-blocks-discovery", "edge.blocked", Proxy, "a firewall refuses the User-Agent of one client's discovery")
        .intercept(|_, request| refuse_httpx(request, "/.well-known/")),
    fails("origin-allowlist", "edge.blocked", Server, "a request with any Origin header is refused")
        .hosts(&[("intranet.test", "10.0.0.8")])
        .flags(|args| {
            only(args, "le-chat,claude");
            args.network.allow_private = true;
        })
        .intercept(|_, request| (!request.header("origin").is_empty()).then(|| Response::empty(403))),
    fails("bot-challenge", "edge.bot-check", Proxy, "a CDN challenges every request")
        .intercept(|_, _| Some(Response::html(403, "<h1>Just a moment</h1>").header("cf-mitigated", "challenge"))),
    fails("host-header-rejected", "edge.host-header", Server, "the server allows only its inner host name")
        .intercept(|_, _| Some(Response::text(421, "text/plain", "Invalid Host header"))),
    fails("only-localhost-allowed", "edge.host-header", Server, "the server answers only under the name that it gives")
        .intercept(only_localhost_allowed),
    warns("one-bad-gateway", "http.flaky", Proxy, "one request draws a 502, and its repeat is answered")
        .intercept(one_bad_gateway),
    fails("idle-call-cut", "network.connection", ServerOrProxy, "a slow call's connection is cut, and all else works")
        .intercept(idle_call_cut),
    fails(
        "authorization-dropped",
        "edge.authorization-dropped",
        ServerOrProxy,
        "a proxy strips the Authorization header",
    )
    .intercept(authorization_dropped),
    fails("mirrored-header-dropped", "edge.header-dropped", ServerOrProxy, "a proxy strips Mcp-Method")
        .intercept(|site, request| Some(site.handle(&request.without("mcp-method")))),
    fails("basic-auth-wall", "edge.basic-auth", Proxy, "a staging password is still on the whole site")
        .intercept(basic_auth_wall),
    warns("challenge-renamed", "discovery.challenge", Proxy, "a gateway renames WWW-Authenticate")
        .shows(&[Quirk::ChallengeRenamed])
        .intercept(challenge_renamed),
    fails("stale-metadata", "edge.stale-metadata", Proxy, "a CDN serves the resource metadata from before a move")
        .intercept(stale_metadata),
];

fn bad_gateway() -> Response {
    Response::html(502, "<h1>502 Bad Gateway</h1><hr>nginx").header("server", "nginx")
}

fn waf_blocks_claude(_: &Site, request: &Request) -> Option<Response> {
    if !request.header("user-agent").contains("Claude-User") {
        return None;
    }
    Some(Response::text(403, "text/plain", "Your request was blocked.").header("server", "cloudflare"))
}

/// Below a path, refuses the User-Agent with which Claude fetches metadata.
pub(super) fn refuse_httpx(request: &Request, path: &str) -> Option<Response> {
    let is_refused = request.path.starts_with(path) && request.header("user-agent").contains("httpx");
    is_refused.then(|| Response::text(403, "text/plain", "Forbidden"))
}

fn only_localhost_allowed(_: &Site, request: &Request) -> Option<Response> {
    (request.header("host") != "localhost:8931").then(|| Response::text(403, "text/plain", "Go to localhost:8931"))
}

fn one_bad_gateway(site: &Site, request: &Request) -> Option<Response> {
    let is_first_listing = request.rpc() == "tools/list" && site.tally("lists") == 0;
    is_first_listing.then(bad_gateway)
}

fn idle_call_cut(_: &Site, request: &Request) -> Option<Response> {
    (request.tool() == "list_pages").then(|| Response::reset().after(Duration::from_millis(1100)))
}

fn authorization_dropped(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/mcp" {
        return None;
    }
    Some(site.handle(&request.without("authorization")))
}

fn basic_auth_wall(_: &Site, _: &Request) -> Option<Response> {
    let page = Response::html(401, "<h1>401 Authorization Required</h1><hr>nginx");
    Some(page.header("www-authenticate", "Basic realm=\"staging\""))
}

fn challenge_renamed(site: &Site, request: &Request) -> Option<Response> {
    site.on_status(request, 401, |response| {
        response.without("www-authenticate").header("x-amzn-remapped-www-authenticate", "Bearer")
    })
}

fn stale_metadata(site: &Site, request: &Request) -> Option<Response> {
    // A query gets past the cache.
    if !request.fields.is_empty() {
        return None;
    }
    let stale =
        site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource"] = json!("https://old.test/mcp"))?;
    Some(stale.header("x-cache", "Hit from cloudfront").header("age", "80000"))
}
