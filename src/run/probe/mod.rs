//! Extra requests, made once the journeys are over: guards, scopes, dry runs and documents.

mod documents;
mod grants;
mod load;
mod local;
mod scopes;
pub(super) mod session;
mod writes;

use std::sync::Arc;

use futures_util::future::join_all;

use super::journey::Walk;
use super::{Context, control};
use crate::model::contract::Credential;
use crate::model::profile::Key;
use crate::model::profile::{ANY, Profile};
use crate::model::record::{Documents, GrantProbes, Journey, Record, SessionProbes};
use crate::model::side_effect::Resource;
use crate::model::stage::Stage;

/// Needs no session, so it is done while the clients sign in.
pub async fn documents(context: &Context<'_>, scheduler: &control::Scheduler) -> Documents {
    if context.plan.is_stdio() {
        return Documents::default();
    }
    scheduler
        .beside(context, async |model| {
            documents::fetch(context, &tester(context, model.as_deref()), model.is_some()).await
        })
        .await
}

/// Is shown the record before each further step, so that a run that is killed has told what it knew.
pub type SoFar<'a> = &'a (dyn Fn(&Record) + Sync);

/// Runs every probe that applies, and completes the record.
pub async fn examine(context: &Context<'_>, walks: Vec<Walk>, documents: Documents, so_far: SoFar<'_>) -> Record {
    (context.progress)(ANY, Stage::Guards);
    let mut record = Record {
        journeys: walks.iter().map(|walk| Arc::new(walk.journey.clone())).collect(),
        documents,
        has_token_header: context.plan.has_token_header(),
        ..Record::default()
    };
    if context.plan.is_stdio() {
        local::examine(context, &mut record).await
    } else {
        so_far(&record);
        Box::pin(over_http(context, walks, &mut record, so_far)).await
    }
    record.steadiness = context.wire.steadiness();
    record.cut_short = context.wire.clock.remaining().is_zero();
    (record.certificates, record.now) = (context.wire.certificates(), jiff::Timestamp::now());
    record
}

async fn over_http(context: &Context<'_>, mut walks: Vec<Walk>, record: &mut Record, so_far: SoFar<'_>) {
    // A session is what most transport probes need. Of equals the last is taken: its session is the newest.
    let working = walks.iter().enumerate().filter(|(_, walk)| {
        walk.session.is_some() && walk.journey.passed(Stage::Tools) && walk.journey.failure().is_none()
    });
    let lead = working
        .max_by_key(|(_, walk)| {
            walk.journey.handshake.as_ref().map(|handshake| (handshake.session, handshake.exchange.started))
        })
        .map(|(index, _)| index);
    let tester = tester(
        context,
        lead.map(|index| &walks[index])
            .or(walks.iter().find(|walk| walk.journey.contact.is_some()))
            .map(|walk| &*walk.journey.profile),
    );
    let mut probed = None;
    if let Some(Walk { journey, session: Some(session), .. }) = lead.map(|index| &walks[index]) {
        record.fails_under_overlap = load::fails_under_overlap(context, session).await;
        // A burst would spoil what runs beside it, and its rate limit might hide the guards.
        if context.plan.burst.is_some() {
            let probes = Box::pin(session::probe(context, journey, &record.journeys, session)).await;
            probed = Some(SessionProbes { burst: load::burst(context, session).await, ..probes });
        }
    }
    let tasks = grants::share_out(context, &record.journeys, lead);
    let lanes = walks.iter_mut().zip(&tasks).enumerate().map(|(index, (walk, tasks))| {
        lane(context, walk, &record.journeys, tasks, Some(index) == lead && probed.is_none())
    });
    let done = join_all(lanes).await;
    for (((session, mut grants), walk), tasks) in done.into_iter().zip(&walks).zip(&tasks) {
        probed = probed.or(session);
        if grants.has_refresh_trouble() && grants::has_own_client(context, &walk.journey) {
            Box::pin(grants::second_look(context, walk, tasks, &mut grants)).await;
        }
        record.grants.absorb(grants);
    }
    record.session = probed.unwrap_or_default();
    if let Some(challenge) = &record.session.without_header {
        record.made_up_code = grants::made_up_code(context, &tester, challenge).await;
    }
    Box::pin(scopes::visit_all(context, &tester, record, so_far)).await;
}

/// One client's share, in order: a new grant may revoke the token that the steps before it need.
async fn lane(
    context: &Context<'_>,
    walk: &mut Walk,
    journeys: &[Arc<Journey>],
    tasks: &[grants::Task],
    leads: bool,
) -> (Option<SessionProbes>, GrantProbes) {
    let session = walk.session.take();
    let journey = &walk.journey;
    let probes = match session.as_ref().filter(|_| leads) {
        Some(session) => Some(Box::pin(session::probe(context, journey, journeys, session)).await),
        None => None,
    };
    drop(session);
    context.cleanup.remove_own(&context.wire, &journey.profile.name, Resource::Session).await;
    let (mut grants, name) = (Box::pin(grants::probe(context, walk, tasks)).await, &journey.profile.name);
    (grants.foreign_redirect, ()) = tokio::join!(
        grants::foreign_redirect(context, walk, tasks),
        context.cleanup.remove_own(&context.wire, name, Resource::Token)
    );
    // A scope that signs in borrows a client's registration, and so does a second look.
    if !grants.has_refresh_trouble()
        && !context.plan.policy.contract.scopes.iter().any(|scope| matches!(scope.credential, Credential::OAuth(_)))
    {
        context.cleanup.remove_own(&context.wire, name, Resource::Registration).await;
    }
    (probes, grants)
}

/// The tester, with the headers of a client that got through: an edge may let in only those that it knows.
fn tester(context: &Context<'_>, model: Option<&Profile>) -> Arc<Profile> {
    let keys = [Key::HttpUserAgent, Key::HttpDiscoveryUserAgent, Key::HttpOAuthUserAgent];
    let dressed = model.and_then(|model| context.plan.tester.with(keys.map(|key| (key, model.fact(key).clone()))).ok());
    dressed.map_or_else(|| context.plan.tester.clone(), Arc::new)
}
