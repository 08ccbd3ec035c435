//! Servers that keep to the standards in unusual ways draw no warning.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::{PLAIN, play};
use crate::demo::faults::only;
use crate::demo::http::{Body, Request, Response, event};
use crate::demo::site::{RESOURCE_METADATA, Site};
use crate::report::Mark;

#[tokio::test]
async fn an_unknown_coding_passes_through_and_any_is_right_without_accept_encoding() {
    play(PLAIN.intercept(|site, request| Some(site.handle(request).header("content-encoding", "none"))))
        .await
        .assert_clean();
    let gzipped = PLAIN.flags(|args| only(args, "claude")).intercept(|site, request| {
        let mut response = (request.rpc() == "tools/list").then(|| site.handle(request))?;
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(response.document()?.to_string().as_bytes()).ok()?;
        Some(Response { body: Body::Bytes(encoder.finish().ok()?), ..response }.header("content-encoding", "gzip"))
    });
    play(gzipped).await.assert_clean();
}

/// Answers `tools/list` only at the `polls`th GET.
fn polled(site: &Site, request: &Request, polls: u64) -> Option<Response> {
    let nothing_yet =
        |number: u64| Response::text(200, "text/event-stream", format!("id: {number}\nretry: 1\n\nid: cut\n"));
    if request.rpc() == "tools/list" && site.tally("lists") == 0 {
        let answer = site.handle(request).document()?.clone();
        site.state().notes.insert("answer".into(), answer);
        return Some(nothing_yet(1));
    }
    let number: u64 = request.header("last-event-id").parse().ok()?;
    let answer = event(&site.state().notes["answer"]);
    Some(if number < polls { nothing_yet(number + 1) } else { Response::text(200, "text/event-stream", answer) })
}

#[tokio::test]
async fn a_stream_is_resumed_for_as_long_as_the_timeout_allows() {
    let one = PLAIN.legacy().flags(|args| only(args, "claude"));
    play(one.intercept(|site, request| polled(site, request, 12))).await.assert_clean();
    let endless = one.intercept(|site, request| polled(site, request, u64::MAX)).flags(|args| {
        only(args, "claude");
        args.network.timeout = Some(Duration::from_secs(1));
    });
    play(endless).await.assert_says("any", "http.flaky", Mark::Warn, "timed out after 1.0 s");
}

#[tokio::test]
async fn a_tool_may_need_a_capability_that_the_client_lacks() {
    let played = play(PLAIN.intercept(|_, request| {
        (request.tool() == "list_pages").then(|| Response::rpc_error(request, 400, -32021, "needs elicitation"))
    }))
    .await;
    played.assert_clean();
}

#[tokio::test]
async fn the_root_metadata_may_describe_the_origin() {
    let played = play(PLAIN.intercept(|site, request| {
        let origin = json!({"resource": site.origin, "authorization_servers": ["https://other.test"]});
        (request.path == RESOURCE_METADATA).then(|| Response::json(200, origin))
    }))
    .await;
    played.assert_clean();
    played.assert_says("any", "documents.resource-metadata", Mark::Pass, "of its own");
}

#[tokio::test]
async fn behind_a_cache_an_authenticated_answer_needs_no_header() {
    let played = play(
        PLAIN.intercept(|site, request| Some(site.handle(request).without("cache-control").header("x-cache", "MISS"))),
    )
    .await;
    played.assert_clean();
    played.assert_says("any", "guards.cache-headers", Mark::Pass, "nothing allows");
}

#[tokio::test]
async fn retry_after_on_a_standard_refusal_is_no_rate_limit() {
    let played = play(PLAIN.intercept(|site, request| {
        (request.path == "/token").then(|| site.handle(request).header("retry-after", "3600"))
    }))
    .await;
    played.assert_clean();
    assert_eq!(played.check("any", "guards.pkce").outcome, Mark::Pass);
}
