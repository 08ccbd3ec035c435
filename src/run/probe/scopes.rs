//! Visits each scope in a fresh session.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::Value;

use super::writes;
use crate::check;
use crate::model::contract::{Credential, Scope};
use crate::model::profile::{ANY, Profile};
use crate::model::record::{Journey, Record, ScopeVisit, TokenSwap};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::control::repeat::Repeats;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};

pub async fn visit_all(context: &Context<'_>, tester: &Arc<Profile>, record: &mut Record, so_far: super::SoFar<'_>) {
    let plan = context.plan;
    // Where every client fails before its first session, a scope would only repeat the finding.
    let broken = record.journeys.iter().all(|journey| {
        !journey.passed(Stage::Initialize) && journey.failure().is_some_and(|stop| !stop.stage.is_sign_in())
    });
    let needed_by_calls = |scope: &Scope| {
        !plan.policy.skip.stage(Stage::Calls)
            && plan.policy.contract.calls.iter().any(|call| call.entry.scope.as_ref() == Some(&scope.name))
    };
    let needed_by_writes = !plan.policy.skip.stage(Stage::Writes) && !plan.policy.contract.writes.is_empty();
    let scopes: Vec<&Scope> = plan
        .policy
        .contract
        .scopes
        .iter()
        .filter(|scope| {
            !broken && (!plan.policy.skip.stage(Stage::Scopes) || needed_by_writes || needed_by_calls(scope))
        })
        .collect();
    if scopes.is_empty() {
        return;
    }
    so_far(record);
    (context.progress)(ANY, Stage::Scopes);
    let mut spare: Vec<&Journey> =
        record.journeys.iter().map(Arc::as_ref).filter(|journey| journey.sign_in.client.is_some()).collect();
    let starts: Vec<Checkpoint> =
        scopes.iter().map(|scope| start(context, tester, scope, &record.journeys, &mut spare)).collect();

    let first = join_all(
        scopes.iter().zip(starts).map(|(scope, start)| walk(context, start, Purpose::Scope(scope), Pace::default())),
    )
    .await;
    // The visits overlap, which is our doing, so one that failed gets a turn alone.
    let (repeats, mut walks) = (Repeats::default(), Vec::new());
    for (scope, visit) in scopes.iter().zip(first) {
        // Without a token, to be turned away is an answer like any other.
        let refusal = visit.journey.stop.as_ref().and_then(|stop| stop.exchange.as_ref());
        if scope.credential == Credential::Anonymous && refusal.is_some_and(|refusal| refusal.status_in(&[401])) {
            walks.push(visit);
        } else {
            walks.push(Box::pin(repeats.settle(context, visit, Purpose::Scope(scope))).await);
        }
    }
    let visits: Vec<(&str, Walk)> = scopes.iter().map(|scope| scope.name.as_str()).zip(walks).collect();
    if plan.wants(&check::scopes::SESSION_BINDING) {
        record.swaps.extend(swap(&visits).await);
    }
    record.scopes = visits
        .iter()
        .map(|(name, walk)| ScopeVisit { name: (*name).to_owned(), journey: walk.journey.clone() })
        .collect();
    if needed_by_writes {
        so_far(record);
        (context.progress)(ANY, Stage::Writes);
        record.writes = writes::probe_all(context, &visits).await;
    }
}

/// A scope's journey begins with its token, or with a client that is registered already.
fn start(
    context: &Context<'_>,
    tester: &Arc<Profile>,
    scope: &Scope,
    journeys: &[Arc<Journey>],
    spare: &mut Vec<&Journey>,
) -> Checkpoint {
    let mut start = Checkpoint::new(context, tester);
    let wanted = match &scope.credential {
        Credential::OAuth(wanted) => wanted,
        Credential::Bearer(bearer) => {
            start.journey.sign_in.bearer = Some(bearer.clone());
            return start;
        }
        Credential::Anonymous => return start,
    };
    let covers =
        |scopes: &str| wanted.split_whitespace().all(|one| scopes.split_whitespace().any(|other| other == one));
    // Each scope takes a client of its own, since a new grant may revoke that client's last one.
    let breadth = |other: &Journey| {
        let client =
            other.sign_in.client.as_ref().filter(|client| client.is_ours() && other.passed(Stage::Register))?;
        let asked = other.sign_in.scope.as_deref().filter(|_| other.profile.behaviour.registration.sends_scope);
        match &client.scope {
            None => Some(usize::MAX),
            Some(registered) => (covers(registered) || asked.is_some_and(covers)).then_some(registered.len()),
        }
    };
    let narrowest = spare
        .iter()
        .enumerate()
        .filter_map(|(index, other)| Some((breadth(other)?, index)))
        .min()
        .map(|(_, index)| spare.swap_remove(index));
    let Some(model) = narrowest.or_else(|| {
        journeys
            .iter()
            .map(Arc::as_ref)
            .filter(|other| other.sign_in.discovery.is_some())
            .max_by_key(|other| other.sign_in.client.is_some())
    }) else {
        return start;
    };
    let can_register =
        model.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.endpoints.registration.is_some());
    start.journey.contact.clone_from(&model.contact);
    start.journey.sign_in = model.sign_in.discovered();
    if narrowest.is_some() || !can_register {
        start.journey.sign_in.client.clone_from(&model.sign_in.client);
    }
    start
}

/// Sends the token of a scope that sees less into the session of one that sees more.
async fn swap(visits: &[(&str, Walk)]) -> Option<TokenSwap> {
    let signed_in =
        || visits.iter().filter(|(_, walk)| walk.journey.token().is_some() && walk.journey.passed(Stage::Tools));
    let (wide, wide_walk) = signed_in().max_by_key(|(_, walk)| walk.journey.tools().len())?;
    let sees_less = |walk: &Walk| {
        let own: HashSet<&str> = walk.journey.tools().iter().map(|tool| tool.name.as_str()).collect();
        wide_walk.journey.tools().iter().any(|tool| !own.contains(tool.name.as_str()))
    };
    let (narrow, narrow_walk) = signed_in().find(|(_, walk)| sees_less(walk))?;
    let session = wide_walk.session.as_ref().filter(|session| session.id.is_some() || session.is_http_sse())?;
    let request = session.prepare("tools/list", Value::Null).bearer(narrow_walk.journey.token());
    let swapped = session.send(request.with(|options| options.persistent = true)).await;
    Some(TokenSwap { session_of: (*wide).to_owned(), token_of: (*narrow).to_owned(), swapped })
}
