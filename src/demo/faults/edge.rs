//! Faults of the network, of TLS, and of what stands in front of a server.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;

use super::{Certificate, FOR_EVER, Fault, fails, impatient, only, warns};
use crate::demo::http::{Body, Response};
use crate::demo::site::RESOURCE_METADATA;
use crate::model::stage::Party::{Config, Network, Proxy, Server, ServerOrProxy, Tls};

/// From the ranges for documentation. The demo connects to loopback whatever a name seems to be.
const PUBLIC: &str = "203.0.113.7";

pub const FAULTS: &[Fault] = &[
    Fault { closed: true, ..fails("closed-port", "network.connection", Network, "nothing listens on the port") },
    fails("unknown-host", "network.dns", Network, "the name does not resolve").hosts(&[("gone.test", "")]),
    fails("private-dns", "connect.public", Network, "the name resolves only to a private address")
        .hosts(&[("intranet.test", "10.0.0.8")])
        .flags(|args| only(args, "claude")),
    fails("ipv6-only", "connect.public", Network, "the name has no A record")
        .hosts(&[("six.test", "2001:db8::7")])
        .flags(|args| only(args, "claude")),
    fails(
        "metadata-leads-inward",
        "network.private-address",
        Server,
        "a public server names an authorization server on a private address",
    )
    .hosts(&[("public.test", PUBLIC), ("inside.test", "10.0.0.8")])
    .flags(|args| only(args, "gemini,mcpjam"))
    .intercept(|site, request| {
        site.edit(request, RESOURCE_METADATA, |metadata| {
            metadata["authorization_servers"] = json!([site.origin.replace("public.test", "inside.test")])
        })
    }),
    fails("certificate-expired", "tls.handshake", Tls, "the certificate expired yesterday").tls(Certificate::Expired),
    fails("certificate-misnamed", "tls.handshake", Tls, "the certificate is for another name")
        .tls(Certificate::Misnamed),
    fails("certificate-without-chain", "tls.handshake", Tls, "the intermediate certificate is not sent")
        .tls(Certificate::WithoutChain),
    warns("certificate-near-expiry", "tls.expiry", Tls, "the certificate has five days left")
        .tls(Certificate::NearExpiry),
    fails("http-in-metadata", "discovery.https", ServerOrProxy, "behind TLS, the metadata holds http:// URLs")
        .tls(Certificate::Good)
        .intercept(|site, request| {
            site.edit(request, RESOURCE_METADATA, |metadata| {
                metadata["resource"] = json!(site.origin.replace("https:", "http:") + "/mcp")
            })
        }),
    fails("redirect-leaves-tls", "http.redirect", ServerOrProxy, "the endpoint redirects to http://")
        .tls(Certificate::Good)
        .intercept(|site, _| Some(Response::redirect(307, &(site.origin.replace("https:", "http:") + "/mcp/")))),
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
    .intercept(|site, request| {
        (request.path == "/mcp" && request.header("host").starts_with("old."))
            .then(|| Response::redirect(307, &(site.origin.replace("old.", "new.") + "/mcp")))
    }),
    fails("redirect-loop", "http.redirect", ServerOrProxy, "the endpoint redirects to itself")
        .intercept(|_, request| Some(Response::redirect(307, &request.path))),
    fails("gateway-502", "edge.gateway", Proxy, "nginx cannot reach the server")
        .intercept(|_, _| Some(Response::html(502, "<h1>502 Bad Gateway</h1><hr>nginx").header("server", "nginx"))),
    fails("waf-blocks-claude", "edge.blocked", Proxy, "a CDN's AI-bot rule refuses one User-Agent").intercept(
        |_, request| {
            request
                .header("user-agent")
                .contains("Claude-User")
                .then(|| Response::text(403, "text/plain", "Your request was blocked.").header("server", "cloudflare"))
        },
    ),
    fails("waf-blocks-discovery", "edge.blocked", Proxy, "a firewall refuses the User-Agent of one client's discovery")
        .intercept(|_, request| {
            let is_refused =
                request.path.starts_with("/.well-known/") && request.header("user-agent").contains("httpx");
            is_refused.then(|| Response::text(403, "text/plain", "Forbidden"))
        }),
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
        .intercept(|_, request| {
            (request.header("host") != "localhost:8931")
                .then(|| Response::text(403, "text/plain", "Go to localhost:8931"))
        }),
    warns("one-bad-gateway", "http.flaky", Proxy, "one request draws a 502, and its repeat is answered").intercept(
        |site, request| {
            let is_the_one = request.rpc() == "tools/list" && site.tally("lists") == 0;
            is_the_one.then(|| Response::html(502, "<h1>502 Bad Gateway</h1><hr>nginx").header("server", "nginx"))
        },
    ),
    fails("idle-call-cut", "network.connection", ServerOrProxy, "a slow call's connection is cut, and all else works")
        .intercept(|_, request| {
            (request.tool() == "list_pages").then(|| Response::reset().after(Duration::from_millis(1100)))
        }),
    fails(
        "authorization-dropped",
        "edge.authorization-dropped",
        ServerOrProxy,
        "a proxy strips the Authorization header",
    )
    .intercept(|site, request| (request.path == "/mcp").then(|| site.handle(&request.without("authorization")))),
    fails("mirrored-header-dropped", "edge.header-dropped", ServerOrProxy, "a proxy strips Mcp-Method")
        .intercept(|site, request| Some(site.handle(&request.without("mcp-method")))),
    fails("basic-auth-wall", "edge.basic-auth", Proxy, "a staging password is still on the whole site").intercept(
        |_, _| {
            Some(
                Response::html(401, "<h1>401 Authorization Required</h1><hr>nginx")
                    .header("www-authenticate", "Basic realm=\"staging\""),
            )
        },
    ),
    warns("challenge-renamed", "discovery.challenge", Proxy, "a gateway renames WWW-Authenticate").intercept(
        |site, request| {
            site.on_status(request, 401, |response| {
                response.without("www-authenticate").header("x-amzn-remapped-www-authenticate", "Bearer")
            })
        },
    ),
    fails("stale-metadata", "edge.stale-metadata", Proxy, "a CDN serves the resource metadata from before a move")
        .intercept(|site, request| {
            let stale =
                site.edit(request, RESOURCE_METADATA, |metadata| metadata["resource"] = json!("https://old.test/mcp"));
            Some(
                stale
                    .filter(|_| request.fields.is_empty())?
                    .header("x-cache", "Hit from cloudfront")
                    .header("age", "80000"),
            )
        }),
    fails("session-header-dropped", "session.kept", ServerOrProxy, "a proxy strips Mcp-Session-Id from answers")
        .legacy()
        .intercept(|site, request| Some(site.handle(request).without("mcp-session-id"))),
    fails("session-header-not-forwarded", "session.kept", ServerOrProxy, "a proxy strips Mcp-Session-Id from requests")
        .legacy()
        .intercept(|site, request| Some(site.handle(&request.without("mcp-session-id")))),
    fails(
        "replicas-without-affinity",
        "session.affinity",
        ServerOrProxy,
        "every second request reaches a replica that lacks the session",
    )
    .legacy()
    .intercept(|site, request| {
        let session = request.header("mcp-session-id");
        (!session.is_empty() && site.tally(session) % 2 == 1)
            .then(|| Response::rpc_error(request, 404, -32600, "session not found"))
    }),
    fails(
        "affinity-wears-off",
        "transport.fresh-connections",
        ServerOrProxy,
        "the session holds at first, then new connections reach other replicas",
    )
    .legacy()
    .intercept(|site, request| {
        (request.rpc() == "ping"
            && request.header("origin").is_empty()
            && !request.header("mcp-session-id").is_empty()
            && site.tally(request.header("mcp-session-id")) % 2 == 1)
            .then(|| Response::rpc_error(request, 404, -32600, "session not found"))
    }),
    Fault {
        path: "/docs",
        ..fails("url-is-a-web-page", "connect.endpoint", Config, "the URL is the product's documentation")
            .intercept(|_, _| Some(Response::html(200, "<h1>Documentation</h1>")))
    },
    fails("crashes-at-once", "connect.answered", Server, "every request draws a 500")
        .intercept(|_, _| Some(Response::json(500, json!({"detail": "the settings are not loaded"})))),
    fails("never-answers", "http.timeout", ServerOrProxy, "the server accepts connections and says nothing")
        .flags(impatient)
        .intercept(|_, _| Some(Response::empty(504).after(FOR_EVER))),
    fails("stream-buffered", "http.buffered", ServerOrProxy, "a proxy holds back the bytes of an event stream")
        .flags(impatient)
        .intercept(|site, request| site.replace_result(request, "tools/list", Response::silence)),
    fails("stream-gzipped", "http.buffered", Proxy, "a proxy compresses event streams, and never flushes")
        .flags(impatient)
        .intercept(|site, request| {
            site.replace_result(request, "tools/list", || Response::silence().header("content-encoding", "gzip"))
                .filter(|_| request.header("accept-encoding").contains("gzip"))
        }),
    warns("idle-stream-held", "protocol.stream", ServerOrProxy, "the GET stream's headers never come").intercept(
        |_, request| (request.header("accept") == "text/event-stream").then(|| Response::empty(502).after(FOR_EVER)),
    ),
    warns("compressed-unasked", "http.encoding", ServerOrProxy, "answers are compressed whatever the request accepts")
        .intercept(|site, request| {
            let mut response = (request.rpc() == "tools/list").then(|| site.handle(request))?;
            let packed = zstd::encode_all(response.document()?.to_string().as_bytes(), 1).ok()?;
            let response = Response { body: Body::Bytes(packed), ..response };
            Some(response.header("content-type", "application/json").header("content-encoding", "zstd"))
        }),
    fails(
        "encoding-mislabelled",
        "http.undecodable",
        ServerOrProxy,
        "a proxy decompresses the body but keeps the header",
    )
    .intercept(|site, request| {
        (request.rpc() == "tools/list").then(|| site.handle(request).header("content-encoding", "gzip"))
    }),
    fails("answer-too-large", "http.limit", Server, "tools/list never stops sending").intercept(|site, request| {
        site.replace_result(request, "tools/list", || {
            Response::events(futures_util::stream::repeat(vec![b' '; 1 << 20]))
                .header("content-type", "application/json")
        })
    }),
    warns(
        "one-request-at-a-time",
        "http.concurrency",
        ServerOrProxy,
        "tools/list fails while another is being answered",
    )
    .intercept(|site, request| {
        let busy = || Response::rpc_error(request, 200, -32603, "database is locked");
        (request.rpc() == "tools/list").then(|| {
            if site.waiting.load(Relaxed) > 0 { busy() } else { site.handle(request).after(Duration::from_millis(300)) }
        })
    }),
];
