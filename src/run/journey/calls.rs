//! Tool calls: the few that are safe unasked, and those that the operator states.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::Walker;
use crate::check;
use crate::inspect::call;
use crate::inspect::challenge;
use crate::model::mcp::TOOL_CALL;
use crate::model::record::{Attempt, Call, Cause, Stop};
use crate::model::stage::Stage;
use crate::model::tool::Tool;
use crate::model::tool::schema::Fit;
use crate::protocol::mcp::Session;
use crate::run::Context;

const CALLS_AT_ONCE: usize = 4;

/// A call of a tool by its name, which is made only if it is safe.
pub struct PlannedCall<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// Whether the operator says that the tool only reads.
    pub is_vouched_for: bool,
    /// Whether an error is expected, so that the arguments need not fit the tool's schema.
    pub is_meant_to_err: bool,
}

impl PlannedCall<'_> {
    pub async fn attempt(&self, context: &Context<'_>, session: &Session, tools: &[Arc<Tool>]) -> Attempt {
        let Some(tool) = tools.iter().find(|tool| tool.name == self.tool) else { return Attempt::NotListed };
        // Of two tools with one name, the server may run the one that writes.
        let may_write = tools.iter().any(|tool| tool.name == self.tool && !tool.read_only);
        if may_write && !self.is_vouched_for {
            return Attempt::NotReadOnly;
        }
        if !self.is_meant_to_err
            && let Some(problem) = context.validator.refusal(tool, self.arguments).await
        {
            return Attempt::BadArguments(problem);
        }
        Attempt::Sent(tool.clone(), session.call(tool, self.arguments).await)
    }
}

/// Makes the call, and holds its result to the schemas that apply.
async fn make(context: &Context<'_>, session: &Session, tools: &[Arc<Tool>], mut call: Call) -> Call {
    let contract = call.asked.map(|index| &context.plan.policy.contract.calls[index]);
    let planned = PlannedCall {
        tool: &call.tool,
        arguments: &call.arguments,
        is_vouched_for: contract.is_some_and(|contract| contract.entry.read_only),
        is_meant_to_err: contract.is_some_and(|contract| contract.entry.is_error),
    };
    call.attempt = context.with_call_permit(planned.attempt(context, session, tools)).await;
    if let Attempt::Sent(tool, reply) = &call.attempt {
        call.result_fit = context.validator.reply_fit(session.reader(TOOL_CALL), tool, reply).await;
        let minds_formats = session.is_modern() || session.agent.profile.behaviour.mcp.checks_legacy_formats;
        if call.result_fit == Some(Fit::Fits) && minds_formats {
            call.format_misfit = context.validator.format_misfit(tool, reply).await;
        }
        if let Some(schema) = contract.and_then(|contract| contract.schema.as_ref()) {
            call.contract_fit = Some(context.validator.fit(schema, &reply.payload()).await);
        }
    }
    call
}

impl Walker<'_> {
    pub(super) async fn call_tools(&mut self, session: &Session) -> Result<(), Stop> {
        self.enter(Stage::Calls)?;
        let context = self.context;
        let tools = self.journey.tools();
        // A process may well take one call at a time, and the others' wait would be charged to it.
        let at_once = if self.pace.serial || context.plan.is_stdio() { 1 } else { CALLS_AT_ONCE };
        let planned = stream::iter(self.calls_to_make().await);
        let calls: Vec<Call> =
            planned.map(|call| make(context, session, tools, call)).buffered(at_once).collect().await;
        let outcome = calls.iter().try_for_each(|call| self.read_call(session, call));
        // Calls that only asked for a sign-in are not the tools' errors.
        if outcome.as_ref().err().is_none_or(|stop| stop.stage == Stage::Calls) {
            self.journey.calls = Some(calls);
        }
        outcome
    }

    /// Those that are safe unasked, and then the operator's. None is attempted yet.
    async fn calls_to_make(&self) -> Vec<Call> {
        let plan = self.context.plan;
        let scope = self.purpose.scope().map(|scope| &scope.name);
        if scope.is_none() && !self.purpose.imitates_a_client() {
            return Vec::new();
        }
        let mut calls = Vec::new();
        if scope.is_none() && plan.wants(&check::calls::UNASKED) {
            for (tool, arguments) in self.context.validator.unasked_calls(self.journey.tools()).await {
                calls.push(Call::new(&tool.name, arguments, None));
            }
        }
        if plan.wants(&check::calls::CONTRACT) {
            for (index, call) in plan.policy.contract.calls.iter().enumerate() {
                if call.entry.scope.as_ref() == scope {
                    calls.push(Call::new(&call.entry.tool, call.entry.arguments.clone().into(), Some(index)));
                }
            }
        }
        calls
    }

    /// Stops at what is no tool's doing. A tool's own errors are left to the checks.
    fn read_call(&mut self, session: &Session, made: &Call) -> Result<(), Stop> {
        let Some((tool, reply)) = made.sent() else { return Ok(()) };
        let stop = || Stop::reply(Stage::Calls, reply).because(&format!("that was a call of {}", made.tool));
        let exchange = &reply.exchange;
        if exchange.is_rate_limit() {
            return Err(stop());
        }
        if self.is_challenge(reply) {
            if reply.result().is_none() {
                return Err(stop());
            }
            let undeclared = challenge::undeclared(tool.definition(), exchange);
            self.journey.quirks.record_all_or_stop(Stage::Discovery, undeclared)?;
            return Err(stop().caused_by(Cause::ChallengeInResult));
        }
        self.journey.quirks.record_all_or_stop(Stage::Calls, made.format_misfit.clone())?;
        if reply.result().is_some() {
            return self.inspect(Stage::Calls, session, TOOL_CALL, reply);
        }
        let wants_more_scope = exchange.status_in(&[403]) && challenge::read(exchange).wants_more_scope();
        // The server may keep this user from a tool that we chose.
        let was_ill_chosen = made.asked.is_none() && call::is_forbidden(exchange);
        // A scope's own call may be expected to be turned away.
        let may_be_expected = exchange.status_in(&[401, 403]) && !self.purpose.imitates_a_client();
        if call::is_answered(reply) || wants_more_scope || was_ill_chosen || may_be_expected {
            Ok(())
        } else {
            Err(stop())
        }
    }
}
