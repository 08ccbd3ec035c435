//! A port on loopback that a real client takes for its model's API. Whoever holds it answers each request.

use std::io;
use std::net::Ipv4Addr;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::base::json;
use crate::base::text::random_id;
use crate::model::exchange::MAX_MESSAGE;

/// Listens until it is dropped.
pub struct ModelStub {
    /// Its path is random, so that no other process on the machine can take part.
    pub base_url: String,
    turns: mpsc::Receiver<Turn>,
    server: JoinHandle<io::Result<()>>,
}

/// A request of the client's, which waits for its answer. One that is dropped is refused.
pub struct Turn {
    pub request: Value,
    answer: oneshot::Sender<Value>,
}

impl Turn {
    /// The answer goes out as an event stream of one event.
    pub fn answer(self, event: Value) {
        self.answer.send(event).ok();
    }
}

impl ModelStub {
    pub async fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let key = random_id();
        let base_url = format!("http://{}/{key}", listener.local_addr()?);
        let (sender, turns) = mpsc::channel(1);
        let router = Router::new()
            .route(&format!("/{key}/{{*rest}}"), post(move |body: Bytes| take_turn(sender.clone(), body)))
            .layer(DefaultBodyLimit::max(MAX_MESSAGE));
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { base_url, turns, server })
    }

    /// The caller limits the wait.
    pub async fn next_turn(&mut self) -> Option<Turn> {
        self.turns.recv().await
    }
}

impl Drop for ModelStub {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn take_turn(turns: mpsc::Sender<Turn>, body: Bytes) -> Response {
    let Some(request) = json::object(&body) else { return StatusCode::BAD_REQUEST.into_response() };
    let (answer, answered) = oneshot::channel();
    turns.send(Turn { request, answer }).await.ok();
    match answered.await {
        Ok(event) => ([(header::CONTENT_TYPE, "text/event-stream")], format!("data: {event}\n\n")).into_response(),
        Err(_) => StatusCode::BAD_REQUEST.into_response(),
    }
}
