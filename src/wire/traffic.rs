//! The exchanges of a run, numbered, and kept within a budget for the views that show them.

use std::sync::Arc;

use crate::model::exchange::{Exchange, ExchangeRef};

const MAX_EXCHANGES: usize = 10_000;
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Traffic {
    kept: Vec<ExchangeRef>,
    count: usize,
    body_bytes: usize,
}

impl Traffic {
    /// Numbers an exchange, and with `keep` stores it too: whole while the budget lasts, and lightened after that.
    pub fn add(&mut self, mut exchange: Exchange, keep: bool) -> ExchangeRef {
        self.count += 1;
        exchange.serial = self.count;
        let exchange = Arc::new(exchange);
        if keep && self.count <= MAX_EXCHANGES {
            self.body_bytes += recorded_bytes(&exchange);
            self.kept.push(if self.body_bytes > MAX_BODY_BYTES { exchange.lightened() } else { exchange.clone() });
        }
        exchange
    }

    /// The stored exchanges, by when they began.
    pub fn in_order(&self) -> Vec<ExchangeRef> {
        let mut kept = self.kept.clone();
        kept.sort_by_key(|exchange| exchange.started);
        kept
    }
}

/// The size of the bodies and the header values, those of redirects included.
fn recorded_bytes(exchange: &Exchange) -> usize {
    let of_redirects = exchange.hops.iter().flat_map(|hop| hop.headers.iter());
    let headers = exchange.headers().chain(exchange.request.headers.iter()).chain(of_redirects);
    let header_bytes: usize = headers.map(|(_, value)| value.len()).sum();
    exchange.body().len() + exchange.request.body.len() + header_bytes
}
