//! The probes that put load on the server on purpose: `--burst`, and the test for failures that come with overlap.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::base::json;
use crate::check;
use crate::model::exchange::{ExchangeRef, Kind, Request};
use crate::model::mcp::LEGACY;
use crate::model::record::Burst;
use crate::model::reply::{Answer, Reply};
use crate::protocol::mcp::Session;
use crate::run::Context;
use crate::wire::is_a_failure;

/// The wait after a refusal that names none.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
const COPIES: usize = 4;

/// Lists the tools many times at once, and once more after the longest wait that a refusal asks for.
pub async fn burst(context: &Context<'_>, session: &Session) -> Option<Burst> {
    let size = context.plan.burst?;
    if !context.plan.wants(&check::transport::BURST) {
        return None;
    }
    let listing = || async {
        let reply = session.send(provoking(session.prepare("tools/list", Value::Null))).await;
        // Of thousands of answers, only whether each was a result is worth keeping.
        let answer = if reply.result().is_some() { Answer::Result(json!({}).into()) } else { Answer::Missing };
        Reply::new(reply.exchange.lightened(), answer)
    };
    let replies = join_all((0..size).map(|_| listing())).await;
    let refused = replies.iter().filter(|reply| reply.result().is_none());
    let wait = refused.map(|reply| reply.exchange.retry_after().unwrap_or(DEFAULT_WAIT)).max().unwrap_or_default();
    if !context.wire.can_wait(wait) {
        return Some(Burst { replies, afterwards: None });
    }
    context.wire.rest(wait).await;
    Some(Burst { replies, afterwards: Some(session.ask("tools/list", Value::Null).await) })
}

fn provoking(request: Request) -> Request {
    request.with(|options| options.provoking = true)
}

/// Of the requests that were answered only on a repeat, one that fails when copies of it overlap and never when
/// they follow each other, in each of two rounds.
pub async fn fails_under_overlap(context: &Context<'_>, session: &Session) -> Option<ExchangeRef> {
    let recovered = context.wire.steadiness().recovered;
    if session.is_http_sse() || recovered.iter().any(|failure| !failure.overlapped) {
        return None;
    }
    let can_be_copied = |failure: &&ExchangeRef| {
        let request = &failure.request;
        request.kind == Kind::Mcp && request.options.idempotent && failure.elapsed < DEFAULT_WAIT
    };
    let failure = recovered.iter().rev().find(can_be_copied)?;
    for round in 0..2 {
        let first = 2 * COPIES * round;
        let together =
            join_all((first..first + COPIES).map(|number| copy_fails(context, session, &failure.request, number)))
                .await;
        if together.into_iter().filter(|failed| *failed).count() < 2 {
            return None;
        }
        for number in first + COPIES..first + 2 * COPIES {
            if copy_fails(context, session, &failure.request, number).await {
                return None;
            }
        }
    }
    Some(failure.clone())
}

/// Sends a numbered copy of a request, and returns whether it failed.
async fn copy_fails(context: &Context<'_>, session: &Session, original: &Request, number: usize) -> bool {
    let mut request = provoking(original.clone());
    // Within a session, each request needs an id of its own.
    if let Some(mut message) = json::object(&request.body)
        && message.get("id").is_some()
    {
        message["id"] = json!(1_000_000 + number);
        request = request.json(&message);
    }
    let answer = session.send(request).await.exchange;
    context.cleanup.session(&answer, LEGACY[0]);
    is_a_failure(&answer)
}
