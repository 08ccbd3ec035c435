//! Visits each scope in a fresh session.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{SoFar, writes};
use crate::check;
use crate::config::Plan;
use crate::model::contract::{Credential, Scope};
use crate::model::profile::{ANY, Key, Profile};
use crate::model::record::{Journey, Record, ScopeVisit, TokenSwap};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::control::repeat::Repeats;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};

/// Visits the scopes together, and then runs the probes that need their sessions: the token swap and the dry runs.
pub async fn visit_all(context: &Context<'_>, tester: &Arc<Profile>, record: &mut Record, so_far: SoFar<'_>) {
    let plan = context.plan;
    // Where every client fails before its first session, a scope would only repeat the finding.
    if record.journeys.iter().all(|journey| fails_before_a_session(journey)) {
        return;
    }
    let scopes: Vec<&Scope> = plan.policy.contract.scopes.iter().filter(|scope| is_needed(plan, scope)).collect();
    if scopes.is_empty() {
        return;
    }
    so_far(record);
    (context.progress)(ANY, Stage::Scopes);
    let walks = walk_all(context, tester, &scopes, &record.journeys).await;
    let visits: Vec<(&str, Walk)> = scopes.iter().map(|scope| scope.name.as_str()).zip(walks).collect();
    if plan.wants(&check::scopes::SESSION_BINDING) {
        record.swaps.extend(swap(&visits).await);
    }
    record.scopes = visits
        .iter()
        .map(|(name, walk)| ScopeVisit { name: (*name).to_owned(), journey: walk.journey.clone() })
        .collect();
    if probes_writes(plan) {
        so_far(record);
        (context.progress)(ANY, Stage::Writes);
        record.writes = writes::probe_all(context, &visits).await;
    }
}

/// Whether the client fails before its first session, and not in signing in.
fn fails_before_a_session(journey: &Journey) -> bool {
    !journey.passed(Stage::Initialize) && journey.failure().is_some_and(|stop| !stop.stage.is_sign_in())
}

fn probes_writes(plan: &Plan) -> bool {
    !plan.policy.skip.stage(Stage::Writes) && !plan.policy.contract.writes.is_empty()
}

/// Whether a scope is visited, for its own sake or for that of a dry run or a call.
fn is_needed(plan: &Plan, scope: &Scope) -> bool {
    let policy = &plan.policy;
    let has_calls = policy.contract.calls.iter().any(|call| call.entry.scope.as_ref() == Some(&scope.name));
    !policy.skip.stage(Stage::Scopes) || probes_writes(plan) || (has_calls && !policy.skip.stage(Stage::Calls))
}

/// One walk for each scope, in their order.
async fn walk_all(
    context: &Context<'_>,
    tester: &Arc<Profile>,
    scopes: &[&Scope],
    journeys: &[Arc<Journey>],
) -> Vec<Walk> {
    let mut spare: Vec<&Journey> =
        journeys.iter().map(Arc::as_ref).filter(|journey| journey.sign_in.client.is_some()).collect();
    let mut visits = Vec::new();
    for scope in scopes {
        let start = start(context, tester, scope, journeys, &mut spare);
        visits.push(walk(context, start, Purpose::Scope(scope), Pace::default()));
    }
    let first = join_all(visits).await;

    // The visits overlap, which is our doing, so one that failed gets a turn alone.
    let repeats = Repeats::default();
    let mut walks = Vec::new();
    for (scope, visit) in scopes.iter().zip(first) {
        // Without a token, to be turned away is an answer like any other.
        let refusal = visit.journey.stop.as_ref().and_then(|stop| stop.exchange.as_ref());
        if scope.credential == Credential::Anonymous && refusal.is_some_and(|refusal| refusal.status_in(&[401])) {
            walks.push(visit);
        } else {
            walks.push(Box::pin(repeats.settle(context, visit, Purpose::Scope(scope))).await);
        }
    }
    walks
}

/// A scope's journey begins with its credential, or with a client that is registered already.
/// `spare` holds the journeys whose OAuth client no scope has taken yet.
fn start(
    context: &Context<'_>,
    tester: &Arc<Profile>,
    scope: &Scope,
    journeys: &[Arc<Journey>],
    spare: &mut Vec<&Journey>,
) -> Checkpoint {
    let mut start = Checkpoint::new(context, tester);
    match &scope.credential {
        Credential::Anonymous | Credential::Bearer(_) | Credential::Key(_) => {
            start.journey.sign_in.hold(&scope.credential);
        }
        Credential::Machine(_) => {
            if let Ok(machine) = tester.with([(Key::RegistrationGrantTypes, json!(["client_credentials"]))]) {
                start = Checkpoint::new(context, &Arc::new(machine));
            }
            if let Some(lender) = furthest_in_sign_in(journeys) {
                start.journey.contact.clone_from(&lender.contact);
                start.journey.sign_in = lender.sign_in.discovered();
            }
        }
        Credential::OAuth(wanted) => borrow_sign_in(&mut start.journey, wanted, journeys, spare),
    }
    start
}

/// Gives a visit what another journey has discovered, and its OAuth client if that suits or no other can be had.
fn borrow_sign_in(visit: &mut Journey, wanted: &str, journeys: &[Arc<Journey>], spare: &mut Vec<&Journey>) {
    // Each scope takes a client of its own, since a new grant may revoke that client's last one.
    let suitable = take_narrowest(spare, wanted);
    let Some(lender) = suitable.or_else(|| furthest_in_sign_in(journeys)) else { return };
    let can_register =
        lender.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.endpoints.registration.is_some());
    visit.contact.clone_from(&lender.contact);
    visit.sign_in = lender.sign_in.discovered();
    if suitable.is_some() || !can_register {
        visit.sign_in.client.clone_from(&lender.sign_in.client);
    }
}

/// Takes out the journey with the narrowest registration that allows the `wanted` scopes.
fn take_narrowest<'a>(spare: &mut Vec<&'a Journey>, wanted: &str) -> Option<&'a Journey> {
    let (_, index) =
        spare.iter().enumerate().filter_map(|(index, other)| Some((breadth(other, wanted)?, index))).min()?;
    Some(spare.swap_remove(index))
}

/// How wide the registration of a journey's OAuth client is. `None` if it cannot be used for the `wanted` scopes.
fn breadth(journey: &Journey, wanted: &str) -> Option<usize> {
    let client = journey.sign_in.client.as_ref()?;
    if !client.is_ours() || !journey.passed(Stage::Register) {
        return None;
    }
    let Some(registered) = &client.scope else { return Some(usize::MAX) };
    let asked_for_them = journey.profile.behaviour.registration.sends_scope
        && journey.sign_in.scope.as_deref().is_some_and(|asked| covers(asked, wanted));
    if covers(registered, wanted) || asked_for_them { Some(registered.len()) } else { None }
}

fn covers(scopes: &str, wanted: &str) -> bool {
    wanted.split_whitespace().all(|one| scopes.split_whitespace().any(|other| other == one))
}

/// A journey that found the authorization server, and if possible one that has an OAuth client too.
fn furthest_in_sign_in(journeys: &[Arc<Journey>]) -> Option<&Journey> {
    let discovered = journeys.iter().map(Arc::as_ref).filter(|journey| journey.sign_in.discovery.is_some());
    discovered.max_by_key(|journey| journey.sign_in.client.is_some())
}

/// Sends the token of a scope that sees less into the session of one that sees more.
async fn swap(visits: &[(&str, Walk)]) -> Option<TokenSwap> {
    let signed_in =
        || visits.iter().filter(|(_, walk)| walk.journey.has_credential() && walk.journey.passed(Stage::Tools));
    let (wide, wide_walk) = signed_in().max_by_key(|(_, walk)| walk.journey.tools().len())?;
    let sees_less = |walk: &Walk| {
        let own: HashSet<&str> = walk.journey.tools().iter().map(|tool| tool.name.as_str()).collect();
        wide_walk.journey.tools().iter().any(|tool| !own.contains(tool.name.as_str()))
    };
    let (narrow, narrow_walk) = signed_in().find(|(_, walk)| sees_less(walk))?;
    let session = wide_walk.session.as_ref().filter(|session| session.id.is_some() || session.is_http_sse())?;
    let request = session.prepare("tools/list", Value::Null).access(&narrow_walk.journey.access());
    let swapped = session.send(request.with(|options| options.persistent = true)).await;
    Some(TokenSwap { session_of: (*wide).to_owned(), token_of: (*narrow).to_owned(), swapped })
}
