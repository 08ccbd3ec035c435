//! An answer whose body is still arriving.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};

use super::decode::Decoder;
use super::pace::Turn;
use super::{Wire, grace};
use crate::model::exchange::{Exchange, ExchangeRef, Fetched, MAX_MESSAGE, Request, WireError};

/// How long a stream is given to close after its answer, so that the connection can be reused.
const LINGER: Duration = Duration::from_millis(250);

/// An exchange that is under way. It enters the record when it is finished.
pub struct Open {
    pub exchange: Exchange,
    wire: Arc<Wire>,
    pub(super) source: Option<reqwest::Response>,
    pub(super) decoder: Option<Decoder>,
    pub(super) turn: Option<Turn>,
    pub(super) began: Instant,
    /// `None` for a listening stream.
    time_limit: Option<Duration>,
    /// Held while the reader holds much of the body.
    memory_permit: Option<OwnedSemaphorePermit>,
}

impl Open {
    pub fn new(wire: &Arc<Wire>, request: Request) -> Self {
        let time_limit = Some(wire.time_limit(&request));
        let exchange = Exchange::begin(request, SystemTime::now());
        Self {
            exchange,
            wire: wire.clone(),
            source: None,
            decoder: None,
            turn: None,
            began: Instant::now(),
            time_limit,
            memory_permit: None,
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
        let next = async {
            self.wire.memory.update_permit(&mut self.memory_permit, held).await;
            let chunk = source.chunk().await;
            // A small chunk may decode to a whole message.
            if self.decoder.is_some() {
                self.wire.memory.update_permit(&mut self.memory_permit, usize::MAX).await;
            }
            chunk
        };
        let next = within_time_limit(self.began, self.time_limit, next);
        let chunk = self.wire.clock.with_grace(grace(&self.exchange.request), next).await??;
        let chunk = chunk.map_err(|error| self.wire.classify(&error, self.exchange.final_url()))?;
        let Some(chunk) = chunk else { return Ok(None) };
        match &mut self.decoder {
            Some(decoder) => decoder.push(&chunk).map(Some),
            None => Ok(Some(chunk.to_vec())),
        }
    }

    /// Stops reading, and notes why in the exchange.
    pub fn fail(&mut self, error: WireError) {
        self.source = None;
        self.exchange.error = Some(error);
    }

    /// Stops counting this request as in flight, so that another may start.
    pub fn release(&mut self) {
        if let Some(turn) = self.turn.take() {
            self.exchange.overlapped |= turn.overlapped();
        }
    }

    /// Turns a request into a listening stream: it no longer counts as in flight, or times out.
    pub fn keep_listening(&mut self) -> ExchangeRef {
        self.time_limit = None;
        self.record()
    }

    /// Reads the rest of the body, up to the message limit, and records the exchange.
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

    /// Records the exchange without waiting for the rest of the body.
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

/// Runs `work` until `time_limit` after `began`.
async fn within_time_limit<T>(
    began: Instant,
    time_limit: Option<Duration>,
    work: impl Future<Output = T>,
) -> Result<T, WireError> {
    let Some(time_limit) = time_limit else { return Ok(work.await) };
    // A timeout polls its work first, so a body that never pauses must be stopped here.
    if began.elapsed() >= time_limit {
        return Err(WireError::Timeout(time_limit));
    }
    timeout_at(began + time_limit, work).await.map_err(|_| WireError::Timeout(time_limit))
}
