//! What is examined once for a server over stdio, in one more process of it.

use super::session::{replay, unknown_call};
use super::writes;
use crate::check;
use crate::model::record::{Record, ScopeVisit};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, revisit, walk};

/// Visits the scopes, sends the dry runs and calls an unknown tool, all in one session.
pub async fn examine(context: &Context<'_>, record: &mut Record) {
    let plan = context.plan;
    let reached = |stage: Stage| record.journeys.iter().any(|journey| journey.passed(stage));
    let calls_unknown = reached(Stage::Calls) && plan.wants(&check::calls::UNKNOWN_TOOL);
    if !reached(Stage::Initialize) || (plan.policy.contract.scopes.is_empty() && !calls_unknown) {
        return;
    }
    let first = walk(context, Checkpoint::new(context, &plan.tester), Purpose::LocalSession, Pace::default()).await;
    let mut visits: Vec<(&str, Walk)> = Vec::new();
    for scope in &plan.policy.contract.scopes {
        visits.push((&scope.name, revisit(context, &first, scope).await));
    }
    record.writes = writes::probe_all(context, &visits).await;
    record.scopes =
        visits.into_iter().map(|(name, walk)| ScopeVisit { name: name.to_owned(), journey: walk.journey }).collect();
    let Some(session) = &first.session else { return };
    // Last, since it may be the end of the process.
    if let Some(request) = unknown_call(&first.journey, session)
        && calls_unknown
    {
        record.session.unknown_tool = Some(replay(context, session, request).await);
    }
    if let Some(process) = &session.process {
        process.end().await;
    }
}
