//! A real client against the user's server.
//!
//! Its traffic cannot be seen, so its profile walks first as a control: that names the party when both stop, and
//! knows which tools are safe to call.

use std::sync::Arc;

use super::drive::{Ability, Driver, Executable, Listing, NO_ANSWER, Setup};
use crate::base::UsageError;
use crate::base::text::{self, count};
use crate::check;
use crate::config::Plan;
use crate::config::env::Env;
use crate::model::record::{Call, CallOutcome, Cause, ClientRun, Journey, Observed, Reason, Record, ResultFit, Stop};
use crate::model::side_effect::{Resource, SideEffect};
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;
use crate::model::tool::{Tool, ToolCache};
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run::control::Scheduler;
use crate::run::publish::Publisher;
use crate::run::{self, Context};
use crate::setup::install::entry::Connection;

const WORDS_SHOWN: usize = 400;

pub async fn verify(
    plan: &Plan,
    executable: &Executable,
    env: &Env,
    interrupt: impl Future<Output = ()>,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    plan.results.open()?;
    let wire = plan.wire()?;
    let work = async {
        let start = Start::now();
        let mut notices = plan.notices.clone();
        let version = executable.version(&wire, env).await?;
        let context = Context::new(plan, &wire, &|_, _| {}, &mut notices).await;
        let control =
            Scheduler::new(1).walk(&context, &plan.policy.library.named(executable.kind.names().0)?).await.journey;
        let mut side_effects = context.cleanup.tidy(&wire).await;
        let mut setup = Setup::new(Connection::Url { url: context.endpoint.clone(), bearer: None });
        setup.client = plan.static_clients.get(&control.profile.name).cloned();
        setup.bearer = control.sign_in.bearer.as_ref().map(|bearer| bearer.token.clone());
        notices.extend(
            control
                .sign_in
                .bearer
                .iter()
                .map(|bearer| format!("sign-in needs a person, so the client was given {}", bearer.source)),
        );
        let mut driver = Driver::new(executable, &setup, &wire, env).await.map_err(UsageError)?;
        let (real, failure) = drive(&context, &mut driver, executable, &control).await;
        side_effects.extend(left_by(&driver, &control, setup.client.is_some()));
        let stuck = driver.browsed.stop.take();
        driver.close().await;
        // The client's words may quote a token that we never saw.
        if let Some((_, words)) = &failure {
            wire.secrets.learn_likely(words);
        }
        for call in &real.calls {
            wire.secrets.learn_likely(call.complaint.as_deref().unwrap_or_default());
        }
        let client = judge(control, Observed { version, ..real }, failure, stuck, wire.clock.remaining().is_zero());
        let publisher = Publisher::new(plan, &wire.secrets, &context.endpoint, start);
        let checks = publisher.findings(Some(&client), check::client(&plan.policy, &client));
        let facts =
            Facts { clients: &[client], record: &Record::default(), traffic: &wire.traffic(), side_effects, notices };
        let mut report = publisher.report(facts, checks);
        let written = publisher.conclude(&mut report);
        Ok((report, written))
    };
    run::until_interrupted(&wire, interrupt, work).await
}

/// What the client got through; and where it failed, in its own words.
async fn drive(
    context: &Context<'_>,
    driver: &mut Driver,
    executable: &Executable,
    control: &Journey,
) -> (Observed, Option<(Stage, String)>) {
    let outcome = driver.connect(context.login.as_ref()).await;
    let (browsed, mut real) = (&driver.browsed, Observed::default());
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
        safe_calls(context, &listing, control).await.into_iter().filter(|_| executable.kind.can(Ability::Call))
    {
        let tool = definition.name.clone();
        let outcome = driver.call(&tool, &arguments, None).await;
        let controls_call = control.calls.iter().flatten().find(|call| call.tool == tool && call.sent().is_some());
        let mut call =
            CallOutcome { tool: definition.clone(), arguments, complaint: None, error_code: None, exchange: None };
        match outcome {
            Ok(result) if result["isError"] == true => {
                let words = result["content"][0]["text"].as_str().unwrap_or_default();
                call.complaint = Some(text::excerpt(&format!("isError: {words}")));
            }
            Ok(result) => {
                let fit = context.validator.result_fit(&definition, &result).await;
                real.results.push(ResultFit { tool, fit, exchange: None });
            }
            // A client does not say whether the tool erred or the call was lost. The control knows which is likely.
            Err(words) => {
                call.complaint = Some(text::excerpt(&words));
                match controls_call.filter(|own| control.passed(Stage::Calls) && went_wrong(own)) {
                    Some(own) => {
                        real.results.extend(own.result());
                        if let Some(seen) = own.outcome() {
                            call.error_code = seen.error_code;
                            call.exchange = seen.exchange;
                        }
                    }
                    None => {
                        unanswered.get_or_insert((Stage::Calls, format!("{tool}: {words}")));
                    }
                }
            }
        }
        real.calls.push(call);
    }
    real.call_count = real.calls.len();
    match unanswered {
        Some(_) => {
            real.calls.clear();
            real.results.clear();
        }
        None if real.call_count > 0 => {
            drop(real.passed.insert(Stage::Calls, format!("{} answered", count(real.call_count, "call"))))
        }
        None => {}
    }
    (real, unanswered)
}

/// Whether the tool's own answer was an error, a question, or a result that a client may refuse.
fn went_wrong(call: &Call) -> bool {
    let is_no_result = call.sent().is_some_and(|(_, reply)| reply.complaint().is_some() || reply.needed_person);
    is_no_result || matches!(call.result_fit, Some(Fit::Breaks(_)))
}

/// By the rule for unasked calls: from the definitions that the control saw, else from those that the client shows.
async fn safe_calls(
    context: &Context<'_>,
    listing: &Listing,
    control: &Journey,
) -> Vec<(Arc<Tool>, serde_json::Value)> {
    let tool_cache = ToolCache::default();
    let shown: Vec<_> = listing
        .tools
        .iter()
        .filter(|tool| tool["inputSchema"].is_object())
        .filter_map(|tool| tool_cache.tool(&tool.to_string()).ok())
        .collect();
    let calls =
        context.validator.unasked_calls(if control.tools().is_empty() { &shown } else { control.tools() }).await;
    calls.into_iter().filter(|(tool, _)| listing.names().contains(&tool.name.as_str())).collect()
}

/// The control's journey, with the real client's ending. `stuck` is where the real client's browser stopped.
fn judge(
    mut journey: Journey,
    mut real: Observed,
    failure: Option<(Stage, String)>,
    stuck: Option<Stop>,
    cut_short: bool,
) -> ClientRun {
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
            _ if cut_short => Stop::new(stage, Reason::ClientCutShort, said),
            (Some(stop), _) => {
                real.control = Some(said);
                stop.clone()
            }
            (None, Some(stuck)) => stuck,
            // A slow machine looks the same as a client that hangs.
            (None, None) if words.contains(NO_ANSWER) => Stop::new(stage, Reason::ClientCutShort, words),
            (None, None) if on_the_way.is_none() => {
                real.control = Some("the same path works when the client's profile walks it".to_owned());
                Stop::new(stage, Cause::ClientStopped, said)
            }
            (None, None) => Stop::new(stage, Cause::Unknown, said),
        }
    });
    let stage = |stop: &Option<Stop>| stop.as_ref().map(|stop| stop.stage);
    let was_put_to_the_test = journey.stop.as_ref().is_none_or(|stop| !stop.is(Reason::ClientCutShort))
        && (real.call_count > 0 || stage(&predicted) != Some(Stage::Calls));
    if stage(&predicted) != stage(&journey.stop) && was_put_to_the_test {
        let ending =
            predicted.map_or("gets through".to_owned(), |stop| format!("stops at {}: {}", stop.stage, stop.detail));
        real.differences.push(format!("the profile {ending}"));
        journey.controls = Default::default();
    }
    real.passed.retain(|passed, _| journey.stop.as_ref().is_none_or(|stop| *passed < stop.stage));
    // What the control met is no evidence about the real client.
    journey.catalogue = None;
    journey.quirks.sightings.clear();
    ClientRun::real(journey, real)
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
