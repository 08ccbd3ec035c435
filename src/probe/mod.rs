//! Extra requests, made once the journeys are over: guards, scopes, dry runs and documents.

pub mod control;
mod documents;
mod grants;
mod scopes;
mod session;
mod variation;
mod writes;

use std::sync::Arc;

use futures_util::future::join_all;

pub use self::session::UNKNOWN_VERSION;
use crate::journey::{Context, Walk};
use crate::profile::{ANY, Profile};
use crate::record::{GrantProbes, Record, SessionProbes};
use crate::stage::Stage;

/// Runs every probe that applies, and completes the record.
pub async fn examine(context: &Context<'_>, walks: Vec<Walk>) -> Record {
    (context.progress)(ANY, Stage::Guards);
    // A session is what most transport probes need. Of equals the last is taken: its session is the newest.
    let working = walks.iter().enumerate().filter(|(_, walk)| {
        walk.session.is_some() && walk.journey.passed(Stage::Tools) && walk.journey.failure().is_none()
    });
    let lead = working
        .max_by_key(|(_, walk)| {
            walk.journey.handshake.as_ref().map(|handshake| (handshake.session, handshake.exchange.started))
        })
        .map(|(index, _)| index);
    let tester =
        tester(context, lead.map(|index| &walks[index]).or(walks.iter().find(|walk| walk.journey.contact.is_some())));
    let mut record =
        Record { journeys: walks.iter().map(|walk| Arc::new(walk.journey.clone())).collect(), ..Record::default() };
    // A burst would spoil what runs beside it.
    let burst = match lead.and_then(|index| walks[index].session.as_ref()) {
        Some(session) => session::burst(context, session).await,
        None => None,
    };
    let tasks = grants::share_out(context, &record.journeys, lead);
    let lanes = walks
        .into_iter()
        .zip(tasks)
        .enumerate()
        .map(|(index, (walk, tasks))| lane(context, walk, tasks, Some(index) == lead));
    let reachable = record.journeys.iter().any(|journey| journey.contact.is_some());
    let (lanes, documents) = tokio::join!(join_all(lanes), documents::fetch(context, &tester, reachable));
    for (session, grants) in lanes {
        record.session = session.unwrap_or(record.session);
        record.grants.absorb(grants);
    }
    (record.documents, record.session.burst) = (documents, burst);
    scopes::visit_all(context, &tester, &mut record).await;
    record.cut_short = context.wire.clock.remaining().is_zero();
    (record.certificates, record.now) = (context.wire.certificates(), jiff::Timestamp::now());
    record
}

/// One client's share, in order: a new grant may revoke the token that the steps before it need.
async fn lane(
    context: &Context<'_>,
    walk: Walk,
    tasks: Vec<grants::Task>,
    leads: bool,
) -> (Option<SessionProbes>, GrantProbes) {
    let Walk { journey, session } = walk;
    let probes = match session.as_ref().filter(|_| leads) {
        Some(session) => Some(session::probe(context, &journey, session).await),
        None => None,
    };
    drop(session);
    context.ledger.end_sessions(&context.wire, &journey.profile.name).await;
    (probes, grants::probe(context, journey, tasks, leads).await)
}

/// The tester, with the headers of a client that got through: an edge may let in only those that it knows.
fn tester(context: &Context<'_>, model: Option<&Walk>) -> Arc<Profile> {
    let keys = ["http.user_agent", "http.discovery_user_agent", "http.oauth_user_agent"];
    let dressed = model
        .and_then(|walk| context.plan.tester.with(keys.map(|key| (key, walk.journey.profile.fact(key).clone()))).ok());
    dressed.map_or_else(|| context.plan.tester.clone(), Arc::new)
}
