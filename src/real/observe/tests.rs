//! The demo's faults, seen at once by an imitated client and by an observer between it and the server.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::net::TcpListener;

use super::{Observer, verdict};
use crate::config::Plan;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::Demo;
use crate::demo::faults::{self, Fault};
use crate::model::quirk::Quirk;
use crate::model::record::{Call, Cause, ClientRun, Journey, Stop};
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, walk};

/// These take a control, a second request, a wait, or a knowledge of the client that an observer does not have.
const UNSEEN: [Quirk; 6] = [
    Quirk::NameCollides,
    Quirk::MetadataBlocked,
    Quirk::TokenFirstUseRefused,
    Quirk::LaterPagesUnread,
    Quirk::LegacyTransport,
    Quirk::StreamHeld,
];

/// The journey of one client, and what the observer made of the same bytes.
async fn both(fault: &Fault, client: &str) -> (Journey, ClientRun) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let public = format!("http://{}", listener.local_addr().unwrap());
    let demo = Demo::start_behind(fault, &public).await.unwrap();
    let mut args = RunArgs::unrecorded();
    args.profile = vec![client.to_owned()];
    let endpoint: url::Url = format!("{public}{}", fault.path).parse().unwrap();
    let plan = demo.plan_for(endpoint.into(), args, &Env::default()).unwrap();
    let observers_plan = Plan::for_results(demo.url.clone(), &RunArgs::unrecorded(), &Env::default()).unwrap();
    let mut observer = Observer::start(&observers_plan, listener).unwrap();

    let wire = plan.wire().unwrap();
    let context = Context::new(&plan, &wire, &|_, _| {}, &mut Vec::new()).await;
    let start = Checkpoint::new(&context, &plan.policy.profiles[0]);
    let journey = walk(&context, start, Purpose::Client, Pace::default()).await.journey;
    let silence = observer.until_silence(Duration::from_millis(50), true, &|_| {});
    let mut visits = tokio::time::timeout(Duration::from_secs(30), silence).await.expect(fault.name);
    assert_eq!(visits.len(), 1, "{}", fault.name);
    (journey, verdict::client_run(&observers_plan, &mut visits[0], client.to_owned(), None).await)
}

fn quirks(journey: &Journey) -> BTreeSet<(Quirk, Option<&str>)> {
    journey.quirks.sightings.iter().map(|sighting| (sighting.quirk, sighting.subject.as_deref())).collect()
}

/// How the two differ, if they do.
fn difference(imitated: &Journey, overheard: &ClientRun) -> Option<String> {
    let ClientRun::Real(real, observed) = overheard else { panic!("an observed client is real") };
    if imitated.quirks.sightings.iter().any(|sighting| UNSEEN.contains(&sighting.quirk)) {
        return None;
    }
    let Some(stop) = &imitated.stop else {
        let broken = |fits: Vec<Fit>| fits.iter().any(|fit| matches!(fit, Fit::Breaks(_)));
        let by_the_journey =
            broken(imitated.calls.iter().flatten().filter_map(Call::result).map(|one| one.fit).collect());
        let by_the_observer = broken(observed.results.iter().map(|one| one.fit.clone()).collect());
        if real.stop.is_some() || by_the_journey != by_the_observer || quirks(imitated) != quirks(real) {
            return Some(format!(
                "{:?}\n{:?}\n{:?}",
                quirks(imitated),
                quirks(real),
                real.stop.as_ref().map(|stop| &stop.detail)
            ));
        }
        return None;
    };
    let agrees = match stop.cause() {
        // Only the client knows why it left a page, and the observer must not blame the server for that.
        None | Some(Cause::LoginRefused | Cause::FormAction | Cause::Repost) => true,
        // Nothing follows a list of tools, so there the observer can only report what it saw, and give no pass.
        Some(Cause::Quirk(quirk)) if stop.stage >= Stage::Tools => {
            let is_of_a_tools_shape = [Quirk::ToolNull, Quirk::ToolShape].contains(&quirk);
            quirks(real).iter().any(|(seen, _)| *seen == quirk) && (real.stop.is_some() || !is_of_a_tools_shape)
        }
        // Nor does it know whether a client has a metadata document.
        Some(Cause::NoRegistration) if real.stop.as_ref().is_some_and(Stop::is_unfinished) => true,
        Some(Cause::CursorLoop) => quirks(real).contains(&(Quirk::CursorRepeats, None)),
        Some(_) => real.stop.as_ref().is_some_and(|seen| (seen.stage, seen.ending) == (stop.stage, stop.ending)),
    };
    if agrees {
        return None;
    }
    let words = |journey: &Journey| journey.stop.as_ref().map(|stop| (stop.stage, stop.ending, stop.detail.clone()));
    Some(format!("{:?}\n{:?}", words(imitated), words(real)))
}

/// Those that show in the bytes of one client's path over plain HTTP, and without a wait.
fn can_be_overheard(fault: &Fault) -> bool {
    let topics = ["discovery.", "register.", "authorize.", "token.", "initialize.", "protocol.", "tools.", "calls."];
    let mut args = RunArgs::default();
    (fault.flags)(&mut args);
    topics.iter().any(|topic| fault.fires.starts_with(topic))
        && fault.tls.is_none()
        && fault.hosts.is_empty()
        && fault.habit.is_none()
        && !fault.forgotten_client
        // It takes a second walk to see that a key is what the server wants, and a profile to act on a result.
        && !fault.shows.contains(&Quirk::FixedKey)
        && !fault.shows.contains(&Quirk::SchemesMissing)
        // A guest who then signs in is two visits.
        && !fault.shows.contains(&Quirk::CallChallengeHttp)
        // The name of its other origin does not resolve here.
        && !fault.shows.contains(&Quirk::AuthorizeElsewhere)
        && args.network.timeout.is_none()
}

#[tokio::test]
async fn the_observer_judges_each_fault_as_the_journey_does() {
    let mut cases = Vec::new();
    for fault in faults::all().filter(|fault| can_be_overheard(fault)).chain([&faults::HEALTHY]) {
        // One of each era.
        cases.extend([(fault, "claude"), (fault, "gemini")]);
    }
    assert!(cases.len() > 100);
    let compare = async |(fault, client): (&Fault, &str)| {
        let (imitated, overheard) = Box::pin(both(fault, client)).await;
        Some(format!("== {} as {client}\n{}", fault.name, difference(&imitated, &overheard)?))
    };
    let differences: Vec<Option<String>> = stream::iter(cases).map(&compare).buffered(4).collect().await;
    let differences: Vec<String> = differences.into_iter().flatten().collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
