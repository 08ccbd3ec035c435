//! Extra requests, made once the journeys are over: guards, scopes, dry runs and documents.

mod audience;
mod cache_scope;
mod documents;
mod grants;
mod keys;
mod load;
mod local;
pub(super) mod made_up;
mod musts;
mod scopes;
pub(super) mod session;
mod sight;
mod subscription;
mod writes;

use std::sync::Arc;

use futures_util::future::join_all;

pub(super) use self::documents::UNASKED_TIME_LIMIT;
use super::journey::Walk;
use super::{Context, control};
use crate::model::profile::ANY;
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
            documents::fetch(context, &context.tester_like(model.as_deref()), model.is_some()).await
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
        local::examine(context, &mut record).await;
        record.musts = Box::pin(musts::probe(context, &record.journeys)).await;
    } else {
        so_far(&record);
        Box::pin(over_http(context, walks, &mut record, so_far)).await;
    }
    record.steadiness = context.wire.steadiness();
    record.cut_short = context.wire.clock.remaining().is_zero();
    record.certificates = context.wire.certificates();
    record.now = jiff::Timestamp::now();
    record
}

async fn over_http(context: &Context<'_>, mut walks: Vec<Walk>, record: &mut Record, so_far: SoFar<'_>) {
    let lead = lead(&walks);
    let reached = walks.iter().position(|walk| walk.journey.contact.is_some());
    let tester = context.tester_like(lead.or(reached).map(|index| &*walks[index].journey.profile));
    let mut probed = None;
    if let Some(Walk { journey, session: Some(session), .. }) = lead.map(|index| &walks[index]) {
        record.fails_under_overlap = load::fails_under_overlap(context, session).await;
        // A burst would spoil what runs beside it, and its rate limit might hide the guards. The probes of the MUSTs
        // open sessions, which may displace this one.
        if context.plan.burst.is_some() || musts::asked_by(&record.journeys).is_some() {
            let probes = Box::pin(session::probe(context, journey, &record.journeys, session)).await;
            probed = Some(SessionProbes { burst: load::burst(context, session).await, ..probes });
        }
    }
    // These need the clients' tokens, which the lanes revoke.
    let journeys = &record.journeys;
    (record.shared_lists, record.subscription) =
        tokio::join!(Box::pin(cache_scope::probe(context, journeys)), Box::pin(subscription::probe(context, journeys)));
    record.musts = Box::pin(musts::probe(context, &record.journeys)).await;
    let tasks = grants::share_out(context, &record.journeys, lead);
    let mut lanes = Vec::new();
    for (index, walk) in walks.iter_mut().enumerate() {
        let probes_the_session = Some(index) == lead && probed.is_none();
        lanes.push(lane(context, walk, &record.journeys, &tasks[index], probes_the_session));
    }
    for (index, (session, mut grants)) in join_all(lanes).await.into_iter().enumerate() {
        let walk = &walks[index];
        probed = probed.or(session);
        if grants.has_refresh_trouble() && grants::has_own_client(context, &walk.journey) {
            Box::pin(grants::second_look(context, walk, &tasks[index], &mut grants)).await;
        }
        record.grants.absorb(grants);
    }
    record.session = probed.unwrap_or_default();
    if let Some(challenge) = &record.session.without_header {
        record.made_up_code = grants::made_up_code(context, &tester, challenge).await;
    }
    Box::pin(scopes::visit_all(context, &tester, record, so_far)).await;
    let lead = lead.map(|index| &walks[index].journey);
    record.keys = Box::pin(keys::probe(context, record, lead)).await;
    Box::pin(audience::probe(context, record, lead)).await;
    record.musts.sign_in = Box::pin(musts::sign_in::probe(context, &walks)).await;
}

/// The walk whose session is probed. The guards need a credential, most transport probes need a session id, and the
/// newest session is the likeliest to be alive still.
fn lead(walks: &[Walk]) -> Option<usize> {
    let works =
        |walk: &Walk| walk.session.is_some() && walk.journey.passed(Stage::Tools) && walk.journey.failure().is_none();
    let rank = |walk: &Walk| {
        let handshake = walk.journey.handshake.as_ref()?;
        Some((walk.journey.has_credential(), handshake.session, handshake.exchange.started))
    };
    (0..walks.len()).filter(|index| works(&walks[*index])).max_by_key(|index| rank(&walks[*index]))
}

/// One client's share, in order: a new grant may revoke the token that the steps before it need.
/// Its registration stays until the run tidies up, because later probes may borrow it.
async fn lane(
    context: &Context<'_>,
    walk: &mut Walk,
    journeys: &[Arc<Journey>],
    tasks: &[grants::Task],
    probes_the_session: bool,
) -> (Option<SessionProbes>, GrantProbes) {
    let mut probes = None;
    if let Some(session) = walk.session.take()
        && probes_the_session
    {
        probes = Some(Box::pin(session::probe(context, &walk.journey, journeys, &session)).await);
    }
    let remove = |kind: Resource| context.cleanup.remove_own(&context.wire, &walk.journey.profile.name, kind);
    // Few requests are in flight now. Later, the revocations of all lanes would crowd out their last probes.
    let redirecting = grants::foreign_redirect(context, walk, tasks);
    let (foreign_redirect, ()) = tokio::join!(redirecting, remove(Resource::Session));
    let grants = GrantProbes { foreign_redirect, ..Box::pin(grants::probe(context, walk, tasks)).await };
    remove(Resource::Token).await;
    (probes, grants)
}
