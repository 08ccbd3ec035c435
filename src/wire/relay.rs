//! A reverse proxy that passes every byte on as it comes, and shows each exchange to a tap.
//!
//! It uses hyper directly: reqwest would add an `Accept` header, and normalize the path.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use bytes::Bytes;
use http::header::{CONNECTION, HOST};
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::net::TcpListener;

use super::Wire;
use super::tap::{Capture, MAX_REQUEST, Tap};
use crate::base::lock;
use crate::model::exchange::WireError;

/// They describe one connection, and do not cross a proxy (RFC 9110, 7.6.1).
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

struct Relay {
    wire: Arc<Wire>,
    client: Client<HttpsConnector<HttpConnector>, Body>,
    own: SocketAddr,
    tap: Arc<Tap>,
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
    let client = Client::builder(hyper_util::rt::TokioExecutor::new())
        .pool_max_idle_per_host(0)
        .build(HttpsConnector::from((tcp, tls)));
    let relay =
        Relay { wire: wire.clone(), client, own: listener.local_addr().map_err(|error| error.to_string())?, tap };
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    Ok(async { drop(axum::serve(listener, axum::Router::new().fallback(pass_on).with_state(Arc::new(relay))).await) })
}

async fn pass_on(State(relay): State<Arc<Relay>>, request: Request<Body>) -> Response<Body> {
    let (mut head, body) = request.into_parts();
    let target = &relay.wire.settings.target;
    let capture = Arc::new(CaptureGuard(relay.tap.begin(&head)));
    strip_hop_by_hop(&mut head.headers);
    // A public name is passed on, since the server builds its URLs from it. Our own address means nothing to it.
    let port = relay.own.port();
    let own = [relay.own.to_string(), format!("localhost:{port}"), format!("127.0.0.1:{port}")];
    if head.headers.get(HOST).is_some_and(|host| own.iter().any(|own| host == own)) {
        head.headers.remove(HOST);
    }
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let Ok(uri) = Uri::try_from(format!("{}{path}", target.origin().ascii_serialization())) else {
        return refusal(&capture.0, WireError::Unsendable("its target is not a path".to_owned()));
    };
    (head.uri, head.version) = (uri, http::Version::HTTP_11);
    let sent = Tee { inner: Arc::new(body.into()), capture: capture.0.clone(), landing: None };
    match relay.client.request(Request::from_parts(head, Body::new(sent.clone()))).await {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            capture.0.answered(&head, body.is_end_stream());
            strip_hop_by_hop(&mut head.headers);
            head.version = http::Version::HTTP_11;
            Response::from_parts(
                head,
                Body::new(Tee {
                    inner: Arc::new(Body::new(body).into()),
                    capture: capture.0.clone(),
                    landing: Some(capture),
                }),
            )
        }
        Err(error) => {
            // What the server never took still says whose request it was.
            tokio::time::timeout(Duration::from_secs(1), axum::body::to_bytes(Body::new(sent), MAX_REQUEST)).await.ok();
            refusal(&capture.0, relay.wire.classify_cause(&error, error.is_connect(), target))
        }
    }
}

fn refusal(capture: &Capture, error: WireError) -> Response<Body> {
    capture.end(Some(error));
    let mut response = Response::new(Body::from("mcp-smoke observe: the server gave no answer\n"));
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named =
        headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','));
    let named: Vec<String> = named.map(|name| name.trim().to_ascii_lowercase()).collect();
    named.iter().map(String::as_str).chain(HOP_BY_HOP).for_each(|name| drop(headers.remove(name)));
}

/// Dropped when the client has its whole answer, or has gone.
struct CaptureGuard(Arc<Capture>);

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

/// A body on its way through: the answer's if it has the landing, else the request's.
#[derive(Clone)]
struct Tee {
    inner: Arc<Mutex<Body>>,
    capture: Arc<Capture>,
    landing: Option<Arc<CaptureGuard>>,
}

impl HttpBody for Tee {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut *lock(&self.inner)).poll_frame(context));
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        if self.landing.is_none() {
            data.inspect(|data| self.capture.sent(data));
            return Poll::Ready(frame);
        }
        data.inspect(|data| self.capture.received(data));
        match &frame {
            Some(Err(error)) => self.capture.end(Some(WireError::Broken(error.to_string()))),
            _ if frame.is_none() || lock(&self.inner).is_end_stream() => self.capture.end(None),
            _ => {}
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
