//! The port on loopback to which a person's browser brings the answer to an authorization request.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use url::Url;

use crate::base::lock;

/// Listens until it is dropped.
pub struct CallbackListener {
    pub address: SocketAddr,
    expected: Arc<Mutex<Option<Expected>>>,
    server: JoinHandle<io::Result<()>>,
}

/// The sign-in that is under way.
struct Expected {
    redirect_uri: Url,
    state: Option<String>,
    /// Gone once the answer has come. A browser may still ask for the page again.
    answer: Option<oneshot::Sender<Url>>,
}

impl CallbackListener {
    /// On any free port, if `port` is 0.
    pub async fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let address = listener.local_addr()?;
        let expected = Arc::new(Mutex::new(None));
        let shared = expected.clone();
        let handler = move |uri: Uri| async move { respond(lock(&shared).as_mut(), &uri) };
        let server = tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Ok(Self { address, expected, server })
    }

    /// Gives the URL with which the browser comes back from this authorization `request`.
    pub fn expect(&self, request: &Url, redirect_uri: &Url) -> oneshot::Receiver<Url> {
        let (sender, receiver) = oneshot::channel();
        *lock(&self.expected) =
            Some(Expected { redirect_uri: redirect_uri.clone(), state: state_in(request), answer: Some(sender) });
        receiver
    }
}

impl Drop for CallbackListener {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn state_in(url: &Url) -> Option<String> {
    url.query_pairs().find(|(name, _)| name == "state").map(|(_, state)| state.into_owned())
}

fn respond(expected: Option<&mut Expected>, uri: &Uri) -> (StatusCode, &'static str) {
    // Any page can make the browser call a loopback port, so only our own state ends the wait.
    if let Some(expected) = expected
        && let Ok(url) = expected.redirect_uri.join(&uri.to_string())
        && expected.state.is_some()
        && state_in(&url) == expected.state
    {
        if let Some(answer) = expected.answer.take() {
            answer.send(url).ok();
        }
        return (StatusCode::OK, "mcp-smoke has the answer. You can close this tab.");
    }
    (StatusCode::NOT_FOUND, "This is not the sign-in that mcp-smoke is waiting for.")
}
