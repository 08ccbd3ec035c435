//! The axum server that carries a site's requests and responses.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, thread};

use axum::Router;
use axum::body::Body as AxumBody;
use axum::extract::{Request as AxumRequest, State};
use axum::response::Response as AxumResponse;
use axum::serve::Listener;
use futures_util::stream::{self, StreamExt};
use http::StatusCode;
use url::form_urlencoded;

use super::{Body, Request, Response, event};
use crate::demo::site::Site;

const MAX_BODY: usize = 1 << 20;

pub async fn serve<L: Listener<Addr: Debug>>(listener: L, site: Arc<Site>) {
    axum::serve(listener, Router::new().fallback(answer).with_state(site)).await.ok();
}

async fn answer(State(site): State<Arc<Site>>, request: AxumRequest) -> AxumResponse {
    let request = read(request).await;
    let response = site.answer(&request);
    let latency = site.state().latency;
    if !latency.is_zero() {
        wait_exactly(latency).await;
    }
    if !response.delay.is_zero() {
        site.waiting.fetch_add(1, Relaxed);
        tokio::time::sleep(response.delay).await;
        site.waiting.fetch_sub(1, Relaxed);
    }
    into_axum(response)
}

async fn read(request: AxumRequest) -> Request {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY).await.unwrap_or_default();
    let is_form = head
        .headers
        .get("content-type")
        .is_some_and(|media| media.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let form: &[u8] = if is_form { &body } else { &[] };
    let fields = form_urlencoded::parse(query).into_owned().chain(form_urlencoded::parse(form).into_owned()).collect();
    Request {
        method: head.method,
        path: head.uri.path().to_owned(),
        fields,
        headers: head.headers,
        json: serde_json::from_slice(&body).unwrap_or_default(),
    }
}

fn into_axum(response: Response) -> AxumResponse {
    let body = match response.body {
        Body::Json(document) => document.to_string().into(),
        Body::Event(message) => event(&message).into(),
        Body::Bytes(bytes) => bytes.into(),
        // The server drops a connection whose body fails, and has not flushed the headers by then.
        Body::Reset => AxumBody::from_stream(stream::iter([Err::<Vec<u8>, _>(io::Error::other("reset"))])),
        Body::Stream(chunks) => AxumBody::from_stream(chunks.map(Ok::<_, Infallible>)),
    };
    let mut answer = AxumResponse::new(body);
    *answer.status_mut() = StatusCode::from_u16(response.status).unwrap_or_default();
    *answer.headers_mut() = response.headers;
    answer
}

/// Tokio's timer overshoots by up to 2 ms, which a benchmark would charge to the tester.
async fn wait_exactly(pause: Duration) {
    let end = Instant::now() + pause;
    tokio::time::sleep(pause.saturating_sub(Duration::from_millis(3))).await;
    tokio::task::spawn_blocking(move || thread::sleep(end.saturating_duration_since(Instant::now()))).await.ok();
}
