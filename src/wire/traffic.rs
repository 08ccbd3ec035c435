//! The exchanges of a run, numbered, and kept within a budget for the views that show them.

use std::sync::Arc;

use super::{Exchange, Shared};
use crate::base::text::ELLIPSIS;

const MAX_EXCHANGES: usize = 10_000;
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Traffic {
    kept: Vec<Shared>,
    count: usize,
    body_bytes: usize,
}

impl Traffic {
    pub fn add(&mut self, mut exchange: Exchange, keep: bool) -> Shared {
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

    pub fn in_order(&self) -> Vec<Shared> {
        let mut kept = self.kept.clone();
        kept.sort_by_key(|exchange| exchange.started);
        kept
    }
}

impl Exchange {
    /// A copy without what is bulky, for when many are kept.
    pub fn lightened(&self) -> Shared {
        const SMALL: usize = 1024;
        let mut light = self.clone();
        light.request.headers.clip(SMALL);
        for hop in &mut light.hops {
            hop.headers.clip(SMALL);
        }
        if light.request.body.len() > SMALL {
            light.request.body = ELLIPSIS.to_string().into();
        }
        if let Some(response) = &mut light.response {
            response.headers.clip(SMALL);
            if response.body.len() > SMALL {
                response.body = ELLIPSIS.to_string().into();
            }
        }
        Arc::new(light)
    }
}
