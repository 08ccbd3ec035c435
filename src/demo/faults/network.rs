//! Faults of the address, of TLS, and of redirects.

use serde_json::json;

use super::{Certificate, Fault, PUBLIC_HOST, fails, only, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{RESOURCE_METADATA, Site};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{Network, Server, ServerOrProxy, Tls};

/// From the ranges for documentation. The demo connects to loopback whatever a name seems to be.
const PUBLIC_ADDRESS: &str = "203.0.113.7";

pub const FAULTS: &[Fault] = &[
    Fault { closed: true, ..fails("closed-port", "network.connection", Network, "nothing listens on the port") },
    fails("unknown-host", "network.dns", Network, "the name does not resolve").hosts(&[("gone.test", "")]),
    fails("private-dns", "connect.public", Network, "the name resolves only to a private address")
        .shows(&[Quirk::PrivateAddress])
        .hosts(&[("intranet.test", "10.0.0.8")])
        .flags(|args| only(args, "claude")),
    fails("ipv6-only", "connect.public", Network, "the name has no A record")
        .shows(&[Quirk::NoIpv4])
        .hosts(&[("six.test", "2001:db8::7")])
        .flags(|args| only(args, "claude")),
    fails("plain-http", "connect.public", Tls, "a public server has no TLS")
        .shows(&[Quirk::PlainHttp])
        .hosts(&[(PUBLIC_HOST, PUBLIC_ADDRESS)])
        .flags(|args| only(args, "chatgpt")),
    fails("other-port", "connect.public", Network, "a public server has TLS, but not on port 443")
        .shows(&[Quirk::OtherPort])
        .hosts(&[(PUBLIC_HOST, PUBLIC_ADDRESS)])
        .tls(Certificate::Public)
        .flags(|args| only(args, "claude")),
    fails(
        "metadata-leads-inward",
        "network.private-address",
        Server,
        "a public server names an authorization server on a private address",
    )
    .hosts(&[(PUBLIC_HOST, PUBLIC_ADDRESS), ("inside.test", "10.0.0.8")])
    .flags(|args| only(args, "gemini,mcpjam"))
    .intercept(metadata_leads_inward),
    fails("certificate-expired", "tls.handshake", Tls, "the certificate expired yesterday").tls(Certificate::Expired),
    fails("certificate-misnamed", "tls.handshake", Tls, "the certificate is for another name")
        .tls(Certificate::Misnamed),
    fails("certificate-without-chain", "tls.handshake", Tls, "the intermediate certificate is not sent")
        .tls(Certificate::WithoutChain),
    warns("certificate-near-expiry", "tls.expiry", Tls, "the certificate has five days left")
        .tls(Certificate::NearExpiry),
    fails("http-in-metadata", "discovery.https", ServerOrProxy, "behind TLS, the metadata holds http:// URLs")
        .tls(Certificate::Good)
        .intercept(http_in_metadata),
    fails("redirect-leaves-tls", "http.redirect", ServerOrProxy, "the endpoint redirects to http://")
        .tls(Certificate::Good)
        .intercept(|site, _| Some(Response::redirect(307, &without_tls(site, "/mcp/")))),
    fails(
        "redirect-drops-method",
        "http.redirect",
        ServerOrProxy,
        "the endpoint redirects with 301, which turns POST into GET",
    )
    .intercept(|_, request| (request.path == "/mcp").then(|| Response::redirect(301, "/mcp/"))),
    fails(
        "redirect-drops-token",
        "http.redirect",
        ServerOrProxy,
        "the endpoint redirects to another host, where the token does not follow",
    )
    .hosts(&[("old.test", "127.0.0.1"), ("new.test", "127.0.0.1")])
    .intercept(redirect_drops_token),
    fails("redirect-loop", "http.redirect", ServerOrProxy, "the endpoint redirects to itself")
        .intercept(|_, request| Some(Response::redirect(307, &request.path))),
];

fn without_tls(site: &Site, path: &str) -> String {
    site.origin.replace("https:", "http:") + path
}

fn metadata_leads_inward(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, RESOURCE_METADATA, |metadata| {
        metadata["authorization_servers"] = json!([site.origin.replace(PUBLIC_HOST, "inside.test")]);
    })
}

fn http_in_metadata(site: &Site, request: &Request) -> Option<Response> {
    site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource"] = json!(without_tls(site, "/mcp")))
}

fn redirect_drops_token(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/mcp" || !request.header("host").starts_with("old.") {
        return None;
    }
    Some(Response::redirect(307, &(site.origin.replace("old.", "new.") + "/mcp")))
}
