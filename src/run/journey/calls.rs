//! Tool calls: the few that are safe unasked, and those that the operator states.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::Walker;
use crate::inspect::challenge;
use crate::model::record::{Attempt, Call, Stop, Why};
use crate::model::reply::Answer;
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;
use crate::model::tool::{Tool, pick};
use crate::protocol::mcp::Session;

const CALLS_AT_ONCE: usize = 4;

/// The calls and probes of all clients together leave room for a client that is still on its way.
pub struct CallPermits(Semaphore);

impl CallPermits {
    /// Does `work` once there is a place for it.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> T {
        let _place = self.0.acquire().await;
        work.await
    }
}

impl Default for CallPermits {
    fn default() -> Self {
        Self(Semaphore::new(5))
    }
}

/// Calls a tool by name, if that is safe. `vouched`: the operator says that it is read-only.
pub async fn attempt(
    session: &Session,
    tools: &[Arc<Tool>],
    name: &str,
    arguments: &Value,
    vouched: bool,
    validate: bool,
) -> Attempt {
    let mut named = tools.iter().filter(|tool| tool.name == name);
    let Some(tool) = named.clone().next() else { return Attempt::NotListed };
    if !vouched && !named.all(|tool| tool.read_only) {
        return Attempt::NotReadOnly;
    }
    match validate.then(|| tool.accepts(arguments)) {
        Some(Fit::Breaks(problem)) => Attempt::BadArguments(problem),
        _ => Attempt::Sent(tool.clone(), session.call(tool, arguments).await),
    }
}

impl Walker<'_> {
    pub(super) async fn call_tools(&mut self, session: &Session) -> Result<(), Stop> {
        self.enter(Stage::Calls)?;
        let (plan, tools) = (self.context.plan, self.journey.tools());
        let scope = self.brief.scope.as_ref().map(|(name, _)| name);
        let asked =
            plan.contract.calls.iter().enumerate().filter(|(_, call)| {
                call.entry.scope.as_ref() == scope && plan.skip.wants(&crate::check::calls::CONTRACT)
            });
        let unasked = if scope.is_none() && plan.skip.wants(&crate::check::calls::UNASKED) {
            pick::unasked_calls(tools)
        } else {
            Vec::new()
        };
        let mut planned: Vec<(String, Value, Option<usize>)> =
            unasked.into_iter().map(|(tool, arguments)| (tool.name.clone(), arguments, None)).collect();
        planned.extend(
            asked.map(|(index, call)| (call.entry.tool.clone(), call.entry.arguments.clone().into(), Some(index))),
        );
        let call_permits = &self.context.call_permits;
        let calls = stream::iter(planned).map(|(tool, arguments, asked)| async move {
            let entry = asked.map(|index| &plan.contract.calls[index].entry);
            let attempt = attempt(
                session,
                tools,
                &tool,
                &arguments,
                entry.is_some_and(|entry| entry.read_only),
                entry.is_some_and(|entry| !entry.is_error),
            );
            let attempt = call_permits.within(attempt).await;
            Call { tool, arguments, asked, attempt }
        });
        // A process may well take one call at a time, and the others' wait would be charged to it.
        let at_once = if self.brief.serial || plan.is_stdio() { 1 } else { CALLS_AT_ONCE };
        let calls: Vec<Call> = calls.buffered(at_once).collect().await;
        let outcome = calls.iter().try_for_each(|call| self.weigh(session, call));
        self.journey.calls = Some(calls);
        outcome
    }

    /// Stops at what is no tool's doing. A tool's own errors are left to the checks.
    fn weigh(&mut self, session: &Session, call: &Call) -> Result<(), Stop> {
        let Some((_, reply)) = call.sent() else { return Ok(()) };
        let stop = || Stop::reply(Stage::Calls, reply).because(&format!("that was a call of {}", call.tool));
        let exchange = &reply.exchange;
        match reply.answer {
            _ if exchange.is_rate_limit() => Err(stop()),
            Answer::Result(_) if self.is_challenge(reply) => Err(Stop { why: Why::Denied, ..stop() }),
            _ if self.is_challenge(reply) => Err(stop()),
            Answer::Result(_) => self.inspect(Stage::Calls, session, reply),
            _ if exchange.status_in(&[403]) && challenge::read(exchange).wants_more_scope() => Ok(()),
            // The server may keep this user from a tool that we chose.
            _ if exchange.status_in(&[403]) && call.asked.is_none() && exchange.json().get("error").is_some() => Ok(()),
            // A scope's own call may be expected to be turned away.
            _ if exchange.status_in(&[401, 403]) && self.brief.scope.is_some() => Ok(()),
            Answer::Error { code, .. } if exchange.succeeded() || code == crate::model::mcp::INVALID_PARAMS => Ok(()),
            _ if reply.needed_person => Ok(()),
            _ => Err(stop()),
        }
    }
}
