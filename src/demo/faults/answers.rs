//! Faults of HTTP answers as such: the wrong thing, late, badly encoded or endless.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::stream;
use serde_json::json;

use super::{FOR_EVER, Fault, fails, impatient, warns};
use crate::demo::http::{Body, Request, Response};
use crate::demo::site::Site;
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{Config, Proxy, Server, ServerOrProxy};

pub const FAULTS: &[Fault] = &[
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
        .intercept(stream_gzipped),
    warns("idle-stream-held", "protocol.stream", ServerOrProxy, "the GET stream's headers never come")
        .shows(&[Quirk::StreamHeld])
        .intercept(idle_stream_held),
    warns("compressed-unasked", "http.encoding", ServerOrProxy, "answers are compressed whatever the request accepts")
        .shows(&[Quirk::EncodingUnasked])
        .intercept(compressed_unasked),
    fails(
        "encoding-mislabelled",
        "http.undecodable",
        ServerOrProxy,
        "a proxy decompresses the body but keeps the header",
    )
    .intercept(|site, request| Some(site.handle_method(request, "tools/list")?.header("content-encoding", "gzip"))),
    fails("answer-too-large", "http.limit", Server, "tools/list never stops sending")
        .intercept(|site, request| site.replace_result(request, "tools/list", endless_json)),
    warns(
        "one-request-at-a-time",
        "http.concurrency",
        ServerOrProxy,
        "tools/list fails while another is being answered",
    )
    .intercept(one_request_at_a_time),
];

fn stream_gzipped(site: &Site, request: &Request) -> Option<Response> {
    if !request.header("accept-encoding").contains("gzip") {
        return None;
    }
    site.replace_result(request, "tools/list", || Response::silence().header("content-encoding", "gzip"))
}

fn idle_stream_held(_: &Site, request: &Request) -> Option<Response> {
    (request.header("accept") == "text/event-stream").then(|| Response::empty(502).after(FOR_EVER))
}

fn compressed_unasked(site: &Site, request: &Request) -> Option<Response> {
    let mut response = site.handle_method(request, "tools/list")?;
    let packed = zstd::encode_all(response.document()?.to_string().as_bytes(), 1).ok()?;
    response.body = Body::Bytes(packed);
    Some(response.header("content-type", "application/json").header("content-encoding", "zstd"))
}

fn endless_json() -> Response {
    Response::events(stream::repeat(vec![b' '; 1 << 20])).header("content-type", "application/json")
}

fn one_request_at_a_time(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() != "tools/list" {
        return None;
    }
    if site.waiting.load(Relaxed) > 0 {
        return Some(Response::rpc_error(request, 200, -32603, "database is locked"));
    }
    Some(site.handle(request).after(Duration::from_millis(300)))
}
