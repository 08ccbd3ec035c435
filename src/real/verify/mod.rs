//! A real client against the user's server.
//!
//! Its traffic cannot be seen, so its profile walks first as a control: that names the party when both stop, and
//! knows which tools are safe to call.

mod blame;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use self::blame::{Failure, judge};
use super::drive::{DriveError, Driver, Executable, Listing, Setup};
use crate::base::UsageError;
use crate::base::text::{self, count};
use crate::check;
use crate::config::Plan;
use crate::config::env::Env;
use crate::inspect::shapes::Reader;
use crate::model::mcp::TOOL_CALL;
use crate::model::record::{Call, CallOutcome, Journey, Observed, Record, ResultFit};
use crate::model::side_effect::{Resource, SideEffect};
use crate::model::stage::{Party, Stage};
use crate::model::tool::schema::Fit;
use crate::model::tool::{Tool, ToolCache};
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run::control::Scheduler;
use crate::run::publish::Publisher;
use crate::run::{self, Context};
use crate::setup::install::entry::Connection;
use crate::wire::Wire;

/// The second of the two is whether every result line was written.
pub async fn verify(
    plan: &Plan,
    executable: &Executable,
    env: &Env,
    interrupt: impl Future<Output = ()>,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    // A result file that cannot be opened is found before any request.
    plan.results.open()?;
    let wire = plan.wire()?;
    run::until_interrupted(&wire, interrupt, examine(plan, &wire, executable, env)).await
}

async fn examine(
    plan: &Plan,
    wire: &Arc<Wire>,
    executable: &Executable,
    env: &Env,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    let start = Start::now();
    let mut notices = plan.notices.clone();
    let version = executable.version(wire, env).await?;
    let context = Context::new(plan, wire, &|_, _| {}, &mut notices).await;
    let profile = plan.policy.library.named(executable.kind.names().0)?;
    let control = Box::pin(Scheduler::new(1).walk(&context, &profile)).await.journey;
    let mut side_effects = context.cleanup.tidy(wire).await;

    let mut setup = Setup::new(Connection::Url { url: context.endpoint.clone(), bearer: None });
    setup.command.clone_from(&plan.network.command);
    setup.headers = plan.network.headers.clone();
    setup.client = plan.static_clients.get(&profile.name).cloned();
    if let Some(bearer) = &control.sign_in.bearer
        && setup.headers.get("authorization").is_none()
    {
        setup.bearer = Some(bearer.token.clone());
        notices.push(format!("sign-in needs a person, so the client was given {}", bearer.source));
    }
    if let Some(key) = &control.sign_in.key {
        for (name, value) in key.headers.iter() {
            setup.headers.set(name, value);
        }
        notices.push(format!("the client was given {}", key.source));
    }
    let mut driver = Driver::new(executable, &setup, wire, env).await.map_err(UsageError)?;
    let mut observed = Observed { version, ..Observed::default() };
    let failure = drive(&context, &mut driver, executable, &control, &mut observed).await.err();
    side_effects.extend(left_by(&driver, &control, &setup));
    let stuck = driver.browsed.stop.take();
    driver.close().await;

    // The client's words may quote a token that we never saw.
    if let Some(failure) = &failure {
        wire.secrets.learn_likely(&failure.error.to_string());
    }
    for call in &observed.calls {
        wire.secrets.learn_likely(call.complaint.as_deref().unwrap_or_default());
    }
    let client = judge(control, observed, failure, stuck, wire.clock.remaining().is_zero());
    let publisher = Publisher::new(plan, &wire.secrets, &context.endpoint, start);
    let checks = publisher.findings(Some(&client), check::client(&plan.policy, &client));
    let facts =
        Facts { clients: &[client], record: &Record::default(), traffic: &wire.traffic(), side_effects, notices };
    let mut report = publisher.report(facts, checks);
    let written = publisher.conclude(&mut report, None);
    Ok((report, written))
}

/// Takes the client along its path, and notes in `observed` what it gets through.
async fn drive(
    context: &Context<'_>,
    driver: &mut Driver,
    executable: &Executable,
    control: &Journey,
    observed: &mut Observed,
) -> Result<(), Failure> {
    let listing = connect(context, driver, observed).await?;
    observed.server_name = listing.server["name"].as_str().map(text::excerpt);
    observed.server_version = listing.server["version"].as_str().map(text::excerpt);
    observed.tool_count = Some(listing.tools.len());
    // Some clients say that all is well, and show nothing.
    let should_have_tools =
        !control.tools().is_empty() || control.failure().is_some_and(|stop| stop.stage <= Stage::Tools);
    if listing.tools.is_empty() && should_have_tools {
        let error = DriveError::Silent("it is connected and has no tools".to_owned());
        return Err(Failure { stage: Stage::Tools, error });
    }
    observed.passed.insert(Stage::Tools, format!("the client lists {}", count(listing.tools.len(), "tool")));

    if let Some(doubt) = lost_tools(&listing, control) {
        observed.doubts.insert(Stage::Tools, (Party::Tool, doubt));
    }

    let mut lost = None;
    for (tool, arguments) in safe_calls(context, &listing, control).await {
        observed.call_count += 1;
        if let Err(error) = call(context, driver, control, &tool, arguments, observed).await {
            lost.get_or_insert(error.about(&tool.name));
        }
    }
    if let Some(error) = lost {
        observed.calls.clear();
        observed.results.clear();
        return Err(Failure { stage: Stage::Calls, error });
    }
    // Only those stay that the control saw, of calls that went wrong for both.
    if !executable.kind.shows_results_as_sent() {
        observed.results.retain(|result| result.exchange.is_some());
    }
    if observed.call_count > 0 {
        observed.passed.insert(Stage::Calls, format!("{} answered", count(observed.call_count, "call")));
    }
    Ok(())
}

/// The tools that the client does not show, and that its profile drops too.
fn lost_tools(listing: &Listing, control: &Journey) -> Option<String> {
    let mut kept: HashSet<&str> = listing.names().into_iter().collect();
    kept.extend(control.tools().iter().map(|tool| tool.name.as_str()));
    let listed = control.catalogue.as_ref()?.listed.iter().map(|tool| tool.name.as_str());
    let lost: Vec<&str> = listed.filter(|name| !kept.contains(name)).collect();
    if lost.is_empty() {
        return None;
    }
    let names = text::excerpt(&text::list(lost));
    Some(format!("the client has dropped {names}; `run --profile {}` says why", control.profile.name))
}

/// If the client does not connect, it has failed at the first stage for which there is no evidence.
async fn connect(context: &Context<'_>, driver: &mut Driver, observed: &mut Observed) -> Result<Listing, Failure> {
    let outcome = driver.connect(context.login.as_ref()).await;
    let is_connected = outcome.is_ok();
    let opened_a_browser = driver.browsed.begun > 0;
    let got_code = driver.browsed.got_code;
    let evidence = [
        (Stage::Connect, driver.was_challenged || opened_a_browser || is_connected, "the client reached the server"),
        (Stage::Discovery, opened_a_browser, "the client opened the authorization endpoint"),
        (Stage::Register, opened_a_browser, "the client has a client id"),
        (Stage::Authorize, got_code, "the browser brought the client a code"),
        (Stage::Token, got_code && (driver.signed_in || is_connected), "the client says that it is signed in"),
        (Stage::Initialize, is_connected, "the client says that it is connected"),
    ];
    let mut first_unseen = None;
    for (stage, is_seen, words) in evidence {
        if is_seen {
            observed.passed.insert(stage, words.to_owned());
        } else {
            first_unseen.get_or_insert(stage);
        }
    }
    outcome.map_err(|error| Failure { stage: first_unseen.unwrap_or(Stage::Initialize), error })
}

/// Has the client call a tool. The error is a call that was lost, and not one that the tool itself spoilt.
async fn call(
    context: &Context<'_>,
    driver: &mut Driver,
    control: &Journey,
    tool: &Arc<Tool>,
    arguments: Value,
    observed: &mut Observed,
) -> Result<(), DriveError> {
    let answer = driver.call(&tool.name, &arguments, None).await;
    let mut outcome = CallOutcome { tool: tool.clone(), arguments, complaint: None, error_code: None, exchange: None };
    match answer {
        Ok(result) if result["isError"] == true => {
            let words = result["content"][0]["text"].as_str().unwrap_or_default();
            outcome.complaint = Some(text::excerpt(&format!("isError: {words}")));
        }
        Ok(result) => {
            // The client has taken the result, and may have rewritten it, so its own shapes do not apply.
            let reader = Reader::new(&context.plan.tester, TOOL_CALL);
            let fit = context.validator.result_fit(reader, tool, &result).await;
            observed.results.push(ResultFit { tool: tool.name.clone(), fit, exchange: None });
        }
        Err(error) => {
            // A client does not say whether the tool erred or the call was lost. The control knows which is likely.
            let is_spoilt = |own: &&Call| own.tool == tool.name && went_wrong(own) && control.passed(Stage::Calls);
            let Some(own) = control.calls.iter().flatten().find(is_spoilt) else { return Err(error) };
            observed.results.extend(own.result());
            outcome = own.outcome().unwrap_or(outcome);
            // A result that does not fit is one finding, and not also an error of the tool's.
            if !matches!(own.result_fit, Some(Fit::Breaks(_))) {
                outcome.complaint = Some(text::excerpt(&error.to_string()));
            }
        }
    }
    observed.calls.push(outcome);
    Ok(())
}

/// Whether the tool's own answer was an error, a question, or a result that a client may refuse.
fn went_wrong(call: &Call) -> bool {
    let is_no_result = call.sent().is_some_and(|(_, reply)| reply.complaint().is_some() || reply.needed_person);
    is_no_result || matches!(call.result_fit, Some(Fit::Breaks(_)))
}

/// By the rule for unasked calls: from the definitions that the control saw, else from those that the client shows.
async fn safe_calls(context: &Context<'_>, listing: &Listing, control: &Journey) -> Vec<(Arc<Tool>, Value)> {
    let mut tools = control.tools().to_vec();
    if tools.is_empty() {
        let cache = ToolCache::default();
        for shown in listing.tools.iter().filter(|tool| tool["inputSchema"].is_object()) {
            tools.extend(cache.tool(&shown.to_string()).ok());
        }
    }
    let mut calls = context.validator.unasked_calls(&tools).await;
    let listed = control.catalogue.as_ref().map_or(&tools, |catalogue| &catalogue.listed);
    calls.retain(|(tool, _)| listing.names().contains(&tool.name.as_str()) && !has_a_twin(tool, listed));
    calls
}

/// A client that renames tools may call the twin in its place, and the twin may write.
fn has_a_twin(tool: &Tool, listed: &[Arc<Tool>]) -> bool {
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let own = plain(&tool.name);
    listed.iter().filter(|other| plain(&other.name) == own).count() > 1
}

/// Its credentials were in the scratch home, and are gone with it, so these cannot be removed.
fn left_by(driver: &Driver, control: &Journey, setup: &Setup) -> Vec<SideEffect> {
    let effect = |kind: Resource, id: Option<String>| SideEffect {
        kind,
        client: control.profile.name.clone(),
        id,
        reason: "the real client's".to_owned(),
    };
    let mut effects = Vec::new();
    if driver.browsed.got_code {
        effects.push(effect(Resource::Token, None));
    }
    // Neither a pre-registered client nor a metadata document is a registration.
    if let Some(id) = &driver.browsed.client_id
        && setup.client.is_none()
        && !id.starts_with("https://")
    {
        effects.push(effect(Resource::Registration, Some(id.clone())));
    }
    effects
}
