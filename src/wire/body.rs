//! An answer whose body is still arriving.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};

use super::Wire;
use super::decode::Decoder;
use super::pace::Turn;
use crate::model::exchange::{Exchange, ExchangeRef, Fetched, MAX_MESSAGE, Request, WireError};

/// How long a stream is given to close after its answer, so that the connection can be reused.
const LINGER: Duration = Duration::from_millis(250);

pub struct Open {
    pub exchange: Exchange,
    wire: Arc<Wire>,
    pub(super) source: Option<reqwest::Response>,
    pub(super) decoder: Option<Decoder>,
    pub(super) turn: Option<Turn>,
    pub(super) began: Instant,
    time_limit: Option<Duration>,
    /// Held while the reader holds much of the body.
    place: Option<OwnedSemaphorePermit>,
}

impl Open {
    pub fn new(wire: &Arc<Wire>, request: Request) -> Self {
        let time_limit = Some(wire.time_limit(&request));
        let exchange = Exchange::begin(request, std::time::SystemTime::now());
        Self {
            exchange,
            wire: wire.clone(),
            source: None,
            decoder: None,
            turn: None,
            began: Instant::now(),
            time_limit,
            place: None,
        }
    }

    /// The next decoded bytes; `None` at the end, or after an error that the exchange then holds.
    /// `held` is how much of the body the caller still holds.
    pub async fn chunk(&mut self, held: usize) -> Option<Vec<u8>> {
        match self.read(held).await {
            Ok(Some(bytes)) => {
                self.keep(&bytes);
                return Some(bytes);
            }
            Ok(None) => self.source = None,
            Err(error) => self.fail(error),
        }
        None
    }

    /// Keeps the start of the body for the record.
    pub fn keep(&mut self, bytes: &[u8]) {
        if let Some(response) = &mut self.exchange.response {
            response.keep(bytes);
        }
    }

    async fn read(&mut self, held: usize) -> Result<Option<Vec<u8>>, WireError> {
        let Some(source) = &mut self.source else { return Ok(None) };
        let (began, time_limit) = (self.began, self.time_limit);
        let work = async {
            self.wire.memory.make_room(&mut self.place, held).await;
            let chunk = source.chunk().await;
            // A small chunk may decode to a whole message.
            if self.decoder.is_some() {
                self.wire.memory.make_room(&mut self.place, usize::MAX).await;
            }
            chunk
        };
        let next = async {
            match time_limit {
                // A timeout polls its work first, so a body that never pauses must be stopped here.
                Some(time_limit) if began.elapsed() >= time_limit => Err(WireError::Timeout(time_limit)),
                Some(time_limit) => {
                    timeout_at(began + time_limit, work).await.map_err(|_| WireError::Timeout(time_limit))
                }
                None => Ok(work.await),
            }
        };
        let chunk = self.wire.clock.with_grace(super::grace(&self.exchange.request), next).await??;
        let chunk = chunk.map_err(|error| self.wire.classify(&error, self.exchange.final_url()))?;
        chunk
            .map(|chunk| self.decoder.as_mut().map_or_else(|| Ok(chunk.to_vec()), |decoder| decoder.push(&chunk)))
            .transpose()
    }

    pub fn fail(&mut self, error: WireError) {
        self.source = None;
        self.exchange.error = Some(error);
    }

    /// Gives up this request's place among those in flight.
    pub fn release(&mut self) {
        self.exchange.overlapped |= self.turn.take().is_some_and(|turn| turn.overlapped());
    }

    /// Turns a request into a listening stream: it no longer counts as in flight, or times out.
    pub fn keep_listening(&mut self) -> ExchangeRef {
        self.time_limit = None;
        self.record()
    }

    pub async fn read_all(mut self) -> Fetched {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(body.len()).await {
            if body.len() + chunk.len() > MAX_MESSAGE {
                self.fail(WireError::TooLarge);
                body = Vec::new();
            } else {
                body.extend_from_slice(&chunk);
            }
        }
        Fetched { exchange: self.finish(), body }
    }

    pub fn finish(mut self) -> ExchangeRef {
        if let Some(mut source) = self.source.take() {
            tokio::spawn(timeout(LINGER, async move { while let Ok(Some(_)) = source.chunk().await {} }));
        }
        self.record()
    }

    fn record(&mut self) -> ExchangeRef {
        self.exchange.elapsed = self.began.elapsed();
        self.release();
        self.wire.record(self.exchange.clone())
    }
}
