//! A reverse proxy that passes every byte on as it comes, and shows each exchange to a tap.
//!
//! It uses hyper directly: reqwest would add an `Accept` header, and normalize the path.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::serve::ListenerExt;
use bytes::Bytes;
use http::header::{CONNECTION, HOST};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Uri};
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::Wire;
use super::tap::{Capture, MAX_REQUEST, Tap};
use crate::base::lock;
use crate::model::exchange::WireError;

/// They describe one connection, and do not cross a proxy (RFC 9110, 7.6.1).
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

/// How long the body of a request that reached no server is still read.
const DRAIN_TIME_LIMIT: Duration = Duration::from_secs(1);

struct Relay {
    wire: Arc<Wire>,
    client: Client<HttpsConnector<HttpConnector>, Body>,
    address: SocketAddr,
    tap: Arc<Tap>,
}

impl Relay {
    /// Whether a `Host` header names the relay itself.
    fn is_own_host(&self, host: &HeaderValue) -> bool {
        let port = self.address.port();
        let own = [self.address.to_string(), format!("localhost:{port}"), format!("127.0.0.1:{port}")];
        own.iter().any(|own| host == own)
    }
}

/// Serves until the future is dropped.
pub fn serve(
    wire: &Arc<Wire>,
    listener: TcpListener,
    tap: Arc<Tap>,
) -> Result<impl Future<Output = ()> + use<>, String> {
    let mut tls = wire.tls.client_config().map_err(|error| error.to_string())?;
    tls.alpn_protocols.clear();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(wire.settings.timeout));
    // A kept connection that the server closes just then would be a failure of our making.
    let client =
        Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(HttpsConnector::from((tcp, tls)));
    let address = listener.local_addr().map_err(|error| error.to_string())?;
    let relay = Relay { wire: wire.clone(), client, address, tap };
    let router = Router::new().fallback(forward).with_state(Arc::new(relay));
    let listener = listener.tap_io(|stream| {
        stream.set_nodelay(true).ok();
    });
    Ok(async {
        axum::serve(listener, router).await.ok();
    })
}

async fn forward(State(relay): State<Arc<Relay>>, request: Request<Body>) -> Response<Body> {
    let (mut head, body) = request.into_parts();
    let target = &relay.wire.settings.target;
    let capture = relay.tap.begin(&head);
    let guard = CaptureGuard(capture.clone());
    strip_hop_by_hop(&mut head.headers);
    // A public name is passed on, since the server builds its URLs from it. Our own address means nothing to it.
    if head.headers.get(HOST).is_some_and(|host| relay.is_own_host(host)) {
        head.headers.remove(HOST);
    }
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let Ok(uri) = Uri::try_from(format!("{}{path}", target.origin().ascii_serialization())) else {
        return bad_gateway(&capture, WireError::Unsendable("its target is not a path".to_owned()));
    };
    head.uri = uri;
    head.version = http::Version::HTTP_11;
    let sent = Tee::new(body, Direction::Request(capture.clone()));
    match relay.client.request(Request::from_parts(head, Body::new(sent.clone()))).await {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            capture.answered(&head, body.is_end_stream());
            strip_hop_by_hop(&mut head.headers);
            head.version = http::Version::HTTP_11;
            let received = Tee::new(Body::new(body), Direction::Response(Arc::new(guard)));
            Response::from_parts(head, Body::new(received))
        }
        Err(error) => {
            // What the server never took still says whose request it was.
            timeout(DRAIN_TIME_LIMIT, axum::body::to_bytes(Body::new(sent), MAX_REQUEST)).await.ok();
            bad_gateway(&capture, relay.wire.classify_cause(&error, error.is_connect(), target))
        }
    }
}

fn bad_gateway(capture: &Capture, error: WireError) -> Response<Body> {
    capture.end(Some(error));
    let mut response = Response::new(Body::from("mcp-smoke observe: the server gave no answer\n"));
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response
}

/// Removes the standard ones, and those that `Connection` names.
fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<String> =
        lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Dropped when the client has its whole answer, or has gone.
struct CaptureGuard(Arc<Capture>);

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

#[derive(Clone)]
enum Direction {
    Request(Arc<Capture>),
    /// The response's body holds the guard, since it lives for as long as the client reads.
    Response(Arc<CaptureGuard>),
}

/// A body on its way through, which is copied to a capture.
#[derive(Clone)]
struct Tee {
    inner: Arc<Mutex<Body>>,
    direction: Direction,
}

impl Tee {
    fn new(body: Body, direction: Direction) -> Self {
        Self { inner: Arc::new(Mutex::new(body)), direction }
    }
}

impl HttpBody for Tee {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut *lock(&self.inner)).poll_frame(context));
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        match &self.direction {
            Direction::Request(capture) => {
                if let Some(data) = data {
                    capture.sent(data);
                }
            }
            Direction::Response(guard) => {
                let capture = &guard.0;
                if let Some(data) = data {
                    capture.received(data);
                }
                if let Some(Err(error)) = &frame {
                    capture.end(Some(WireError::Broken(error.to_string())));
                } else if frame.is_none() || self.is_end_stream() {
                    capture.end(None);
                }
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        lock(&self.inner).is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        lock(&self.inner).size_hint()
    }
}
