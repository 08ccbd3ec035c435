//! A real client against the user's server.
//!
//! Its traffic cannot be seen, so its profile walks first as a control: that names the party when both stop, and
//! knows which tools are safe to call.

use std::sync::Arc;
use std::time::Instant;

use super::drive::{Ability, Driver, Executable, Listing, NO_ANSWER, Setup};
use crate::base::UsageError;
use crate::base::clock::now;
use crate::base::text::{self, count};
use crate::config::Plan;
use crate::config::env::Env;
use crate::model::record::{Journey, Real, Record, Stop, Why};
use crate::model::side_effect::{Resource, SideEffect};
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;
use crate::model::tool::{Tool, ToolCache, pick};
use crate::report::Report;
use crate::report::build::Builder;
use crate::run::control::Scheduler;
use crate::run::journey::Context;
use crate::setup::install::entry::Connection;
use crate::wire::Wire;
use crate::{check, run};

const WORDS_SHOWN: usize = 400;

pub async fn verify(
    plan: &Plan,
    executable: &Executable,
    env: &Env,
    interrupt: impl Future<Output = ()>,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    plan.results.open()?;
    let wire = Wire::new(plan.network.clone(), plan.secrets.clone()).map_err(UsageError)?;
    let work = async {
        let (began, mut notices) = ((Instant::now(), now()), plan.notices.clone());
        let version = executable.version(&wire, env).await?;
        let context = run::context(plan, &wire, &|_, _| {}, &mut notices).await;
        let control = Scheduler::new(1).walk(&context, &plan.library.named(executable.kind.names().0)?).await.journey;
        let mut side_effects = context.cleanup.tidy(&wire).await;
        let mut setup = Setup::new(Connection::Url { url: context.endpoint.clone(), bearer: None });
        setup.client = plan.static_clients.get(&control.profile.name).cloned();
        setup.bearer = control.bearer.as_ref().map(|bearer| bearer.token.clone());
        notices.extend(
            control
                .bearer
                .iter()
                .map(|bearer| format!("sign-in needs a person, so the client was given {}", bearer.source)),
        );
        let mut driver = Driver::new(executable, &setup, &wire, env).await.map_err(UsageError)?;
        let (real, failure) = drive(&context, &mut driver, executable, &control).await;
        side_effects.extend(left_by(&driver, &control, setup.client.is_some()));
        let stuck = driver.browsed.stop.take();
        driver.close().await;
        failure
            .iter()
            .map(|(_, words)| words)
            .chain(real.calls.iter().flat_map(|(_, words)| words))
            .for_each(|words| wire.secrets.learn_likely(words));
        let journey = judge(control, Real { version, ..real }, failure, stuck, wire.clock.remaining().is_zero());
        let judged = vec![check::client(plan, &journey)];
        let record = Record { journeys: vec![Arc::new(journey)], ..Record::default() };
        Ok(run::conclude_real(
            Builder::new(plan, &wire, &context.endpoint, began),
            &record,
            judged,
            side_effects,
            notices,
            |_| {},
        ))
    };
    run::until_interrupted(&wire, interrupt, work).await
}

/// What the client got through; and where it failed, in its own words.
async fn drive(
    context: &Context<'_>,
    driver: &mut Driver,
    executable: &Executable,
    control: &Journey,
) -> (Real, Option<(Stage, String)>) {
    let outcome = driver.connect(context.plan.login.as_ref()).await;
    let (browsed, mut real) = (&driver.browsed, Real::default());
    let evidence = [
        (
            Stage::Connect,
            driver.was_challenged || browsed.begun > 0 || outcome.is_ok(),
            "the client reached the server",
        ),
        (Stage::Discovery, browsed.begun > 0, "the client opened the authorization endpoint"),
        (Stage::Register, browsed.begun > 0, "the client has a client id"),
        (Stage::Authorize, browsed.got_code, "the browser brought the client a code"),
        (
            Stage::Token,
            browsed.got_code && (driver.signed_in || outcome.is_ok()),
            "the client says that it is signed in",
        ),
        (Stage::Initialize, outcome.is_ok(), "the client says that it is connected"),
    ];
    real.passed
        .extend(evidence.iter().filter(|(_, seen, _)| *seen).map(|(stage, _, words)| (*stage, (*words).to_owned())));
    let listing = match outcome {
        Ok(listing) => listing,
        Err(words) => {
            let stage = evidence.iter().find(|(_, seen, _)| !seen).map_or(Stage::Initialize, |(stage, ..)| *stage);
            return (real, Some((stage, words)));
        }
    };
    [real.server_name, real.server_version] =
        ["name", "version"].map(|field| listing.server[field].as_str().map(text::excerpt));
    real.tool_count = Some(listing.tools.len());
    // Some clients say that all is well, and show nothing.
    if listing.tools.is_empty()
        && (control.failure().is_some_and(|stop| stop.stage <= Stage::Tools) || !control.tools().is_empty())
    {
        return (real, Some((Stage::Tools, "it is connected, but has no tools".to_owned())));
    }
    real.passed.insert(Stage::Tools, format!("the client lists {}", count(listing.tools.len(), "tool")));
    let mut unanswered = None;
    for (definition, arguments) in
        safe_calls(&listing, control).into_iter().filter(|_| executable.kind.can(Ability::Call))
    {
        let tool = definition.name.clone();
        let outcome = driver.call(&tool, &arguments, None).await;
        let complaint = match &outcome {
            Ok(result) if result["isError"] == true => {
                Some(format!("isError: {}", result["content"][0]["text"].as_str().unwrap_or_default()))
            }
            Ok(result) => {
                if let Fit::Breaks(problem) = check::calls::structured_fit(&definition, result) {
                    Some(problem)
                } else {
                    None
                }
            }
            Err(words) => Some(words.clone()),
        };
        // A client does not say whether the tool erred or the call was lost. The control knows which it is likely to be.
        let control_met = |call: &crate::model::record::Call| {
            call.tool == tool
                && call.sent().is_some_and(|(tool, reply)| {
                    reply.complaint().is_some()
                        || reply.needed_person
                        || matches!(check::calls::fit(tool, reply), Some(Fit::Breaks(_)))
                })
        };
        let is_the_tools = control.passed(Stage::Calls) && control.calls.iter().flatten().any(control_met);
        unanswered = unanswered
            .or(outcome.err().filter(|_| !is_the_tools).map(|words| (Stage::Calls, format!("{tool}: {words}"))));
        real.calls.push((tool, complaint.map(|words| text::excerpt(&words))));
    }
    real.call_count = real.calls.len();
    match unanswered {
        Some(_) => real.calls.clear(),
        None if real.call_count > 0 => {
            drop(real.passed.insert(Stage::Calls, format!("{} answered", count(real.call_count, "call"))))
        }
        None => {}
    }
    (real, unanswered)
}

/// By the rule for unasked calls: from the definitions that the control saw, else from those that the client shows.
fn safe_calls(listing: &Listing, control: &Journey) -> Vec<(Arc<Tool>, serde_json::Value)> {
    let tool_cache = ToolCache::default();
    let shown: Vec<_> = listing
        .tools
        .iter()
        .filter(|tool| tool["inputSchema"].is_object())
        .filter_map(|tool| tool_cache.tool(&tool.to_string()).ok())
        .collect();
    let calls = pick::unasked_calls(if control.tools().is_empty() { &shown } else { control.tools() });
    calls.into_iter().filter(|(tool, _)| listing.names().contains(&tool.name.as_str())).collect()
}

/// The control's journey, with the real client's ending. `stuck` is where the real client's browser stopped.
fn judge(
    mut journey: Journey,
    mut real: Real,
    failure: Option<(Stage, String)>,
    stuck: Option<Stop>,
    cut_short: bool,
) -> Journey {
    let predicted = journey.stop.take();
    real.server_name =
        real.server_name.or(journey.handshake.as_ref().and_then(|handshake| handshake.server_name.clone()));
    real.server_version =
        real.server_version.or(journey.handshake.as_ref().and_then(|handshake| handshake.server_version.clone()));
    journey.stop = failure.map(|(stage, words)| {
        let said = format!(
            "the client says: {}",
            text::clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), WORDS_SHOWN)
        );
        // A client that shows no tools may have failed at the handshake without saying so.
        let explains = |stop: &&Stop| {
            !real.passed.contains_key(&stop.stage) || (stage == Stage::Tools && stop.stage == Stage::Initialize)
        };
        let on_the_way = predicted.as_ref().filter(|stop| stop.stage != Stage::Calls || stage == Stage::Calls);
        match (on_the_way.filter(explains), stuck) {
            _ if cut_short => Stop::new(stage, Why::CutShort, said),
            (Some(stop), _) => {
                real.control = Some(said);
                stop.clone()
            }
            (None, Some(stuck)) => stuck,
            // A slow machine looks the same as a client that hangs.
            (None, None) if words.contains(NO_ANSWER) => Stop::new(stage, Why::CutShort, words),
            (None, None) if on_the_way.is_none() => {
                real.control = Some("the same path works when the client's profile walks it".to_owned());
                Stop::new(stage, Why::ClientStopped, said)
            }
            (None, None) => Stop::new(stage, Why::Unexplained, said),
        }
    });
    let stage = |stop: &Option<Stop>| stop.as_ref().map(|stop| stop.stage);
    let was_put_to_the_test = journey.stop.as_ref().is_none_or(|stop| stop.why != Why::CutShort)
        && (real.call_count > 0 || stage(&predicted) != Some(Stage::Calls));
    if stage(&predicted) != stage(&journey.stop) && was_put_to_the_test {
        let ending =
            predicted.map_or("gets through".to_owned(), |stop| format!("stops at {}: {}", stop.stage, stop.detail));
        real.differences.push(format!("the profile {ending}"));
        journey.controls = Default::default();
    }
    real.passed.retain(|passed, _| journey.stop.as_ref().is_none_or(|stop| *passed < stop.stage));
    Journey { real: Some(real), catalogue: None, ..journey }
}

/// Their credentials were in the scratch home, and are gone with it.
fn left_by(driver: &Driver, control: &Journey, is_static: bool) -> Vec<SideEffect> {
    let id = driver.browsed.client_id.clone().filter(|id| !is_static && !id.starts_with("https://"));
    let effect = |kind: Resource, id: Option<String>| SideEffect {
        kind,
        client: control.profile.name.clone(),
        id,
        reason: "the real client's".to_owned(),
    };
    let token = driver.browsed.got_code.then(|| effect(Resource::Token, None));
    token.into_iter().chain(id.map(|id| effect(Resource::Registration, Some(id)))).collect()
}
