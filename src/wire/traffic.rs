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
    pub fn add(&mut self, mut exchange: Exchange, keep: bool) -> ExchangeRef {
        self.count += 1;
        exchange.serial = self.count;
        let exchange = Arc::new(exchange);
        if keep && self.count <= MAX_EXCHANGES {
            let of_redirects = exchange.hops.iter().flat_map(|hop| hop.headers.iter());
            let headers = exchange.headers().chain(exchange.request.headers.iter()).chain(of_redirects);
            self.body_bytes += exchange.body().len()
                + exchange.request.body.len()
                + headers.map(|(_, value)| value.len()).sum::<usize>();
            self.kept.push(if self.body_bytes > MAX_BODY_BYTES { exchange.lightened() } else { exchange.clone() });
        }
        exchange
    }

    pub fn in_order(&self) -> Vec<ExchangeRef> {
        let mut kept = self.kept.clone();
        kept.sort_by_key(|exchange| exchange.started);
        kept
    }
}
