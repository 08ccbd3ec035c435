//! Whether a visitor with a doubtful credential was let in.

use super::{Finding, guards};
use crate::inspect::challenge;
use crate::model::exchange::ExchangeRef;
use crate::model::mcp::INTERNAL_ERROR;
use crate::model::record::{Cause, Sight, Stop};

pub enum Reception {
    /// The tools were listed, and the call, if there was one to make, was answered.
    Served,
    Refused,
    /// Neither was seen, as this finding says.
    Unclear(Box<Finding>),
}

impl Sight {
    pub(super) fn reception(&self) -> Reception {
        match (&self.tools, &self.call) {
            (Err(stop), _) if is_refusal(stop) => Reception::Refused,
            (Err(Stop { exchange: Some(answer), .. }), _) => Reception::Unclear(Finding::no_verdict(answer).into()),
            (Err(stop), _) => Reception::Unclear(Finding::untested(format!("inconclusive: {}", stop.detail)).into()),
            (Ok(_), Some(call)) if guards::is_refused(call) => Reception::Refused,
            (Ok(_), Some(call)) if !call.is_served() => Reception::Unclear(Finding::no_verdict(&call.exchange).into()),
            (Ok(_), _) => Reception::Served,
        }
    }

    /// The evidence that it was served.
    pub(super) fn answer(&self) -> Option<ExchangeRef> {
        self.call.as_ref().map(|call| call.exchange.clone())
    }
}

/// A crash, a bot check and silence do not show that the credential was looked at.
fn is_refusal(stop: &Stop) -> bool {
    let Some(answer) = &stop.exchange else { return false };
    if answer.is_transient() || answer.bot_check().is_some() || answer.status() >= Some(500) {
        return false;
    }
    answer.status_in(&[400, 401, 403])
        || challenge::read(answer).bearer
        || matches!(stop.cause(), Some(Cause::RpcError(code)) if code != INTERNAL_ERROR)
}
