//! Visits that are over, as a report and result lines.

use std::sync::Arc;

use super::visit::Visit;
use crate::base::UsageError;
use crate::base::secrets::Secrets;
use crate::check;
use crate::config::Plan;
use crate::inspect::shapes::Reader;
use crate::inspect::tools;
use crate::model::exchange::Exchange;
use crate::model::mcp::TOOL_CALL;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Sighting;
use crate::model::record::{Catalogue, ClientRun, Journey, Observed, Reason, Record, ResultFit, Stop};
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run::publish::Publisher;
use crate::run::validate::Validator;
use crate::wire::Wire;

pub struct Verdict {
    pub report: Report,
    pub written: Result<(), UsageError>,
    /// The profile of the client that got furthest, with the last stage that it got through.
    pub draft: Option<(Option<Stage>, String)>,
}

/// `excuse` is why the clients' silence may not be their own.
pub async fn give(plan: &Plan, wire: &Wire, mut visits: Vec<Visit>, excuse: Option<&str>) -> Verdict {
    // An observer runs for days, so each verdict has only the secrets that it could hold.
    let secrets = Secrets::default();
    for visit in &visits {
        secrets.absorb(&visit.secrets);
    }
    secrets.absorb(&wire.secrets);

    let mut clients: Vec<ClientRun> = Vec::new();
    let mut traffic = Vec::new();
    for visit in &mut visits {
        let name = free_name(secrets.redact(&visit.profile.identity(&plan.policy.library).name), &clients);
        for exchange in &visit.traffic {
            let mut exchange = Exchange::clone(exchange);
            exchange.request.client.clone_from(&name);
            traffic.push(Arc::new(exchange));
        }
        clients.push(client_run(plan, visit, name, excuse).await);
    }
    traffic.sort_by_key(|exchange| exchange.started);

    let start = visits.first().map_or_else(Start::now, |first| first.began.clone());
    let publisher = Publisher::new(plan, &secrets, &plan.network.target, start);
    let mut checks = Vec::new();
    for client in &clients {
        checks.extend(publisher.findings(Some(client), check::client(&plan.policy, client)));
    }
    let record = Record::default();
    let facts =
        Facts { clients: &clients, record: &record, traffic: &traffic, side_effects: Vec::new(), notices: Vec::new() };
    let mut report = publisher.report(facts, checks);
    let written = publisher.conclude(&mut report, None);

    let mut draft = None;
    if let Some(visit) = visits.iter().max_by_key(|visit| last_passed(visit)) {
        let identity = visit.profile.identity(&plan.policy.library);
        let date = report.timestamp.split('T').next().unwrap_or_default();
        let text = visit.profile.draft(&identity, &plan.tester, date);
        draft = Some((last_passed(visit), secrets.redact_lines(&text)));
    }
    Verdict { report, written, draft }
}

fn last_passed(visit: &Visit) -> Option<Stage> {
    visit.observed.passed.keys().max().copied()
}

/// The name, numbered if an earlier client has it.
fn free_name(own: String, earlier: &[ClientRun]) -> String {
    let mut name = own.clone();
    let mut number = 1;
    while earlier.iter().any(|client| client.journey().profile.name == name) {
        number += 1;
        name = format!("{own}-{number}");
    }
    name
}

/// A client that refuses a list says so to nobody, so without a call nothing shows that it has any tool.
fn suspected_loss(profile: &Profile, sightings: &[Sighting]) -> Option<Stop> {
    let is_of_a_list =
        |sighting: &&Sighting| sighting.deviation.is_some_and(|seen| seen.field.message.ends_with("/list"));
    let fatal = sightings.iter().filter(is_of_a_list).find(|seen| profile.reaction(seen) == Reaction::Stops)?;
    let detail = format!("{}; the client is known to lose every tool at that, and has called none", fatal.detail);
    Some(Stop { exchange: fatal.exchange.clone(), ..Stop::new(Stage::Tools, Reason::OutOfSight, detail) })
}

/// What the visit has shown, for the checks.
pub(super) async fn client_run(plan: &Plan, visit: &mut Visit, name: String, excuse: Option<&str>) -> ClientRun {
    let identity = visit.profile.identity(&plan.policy.library);
    let title = identity.profile.as_ref().map_or(&name, |profile| &profile.title).clone();
    // What it makes of a quirk shows only in what it does next, so none is taken to stop it.
    let mut journey = Journey::new(&Arc::new(Profile { name, title, ..Profile::clone(&plan.tester) }), Vec::new());
    journey.stop = visit.conclude(excuse);
    journey.sign_in.challenge = visit.sign_in.challenge.take();
    journey.quirks.sightings = std::mem::take(&mut visit.sightings);
    if let Some(catalogue) = visit.session.catalogue.take() {
        let (offered, sightings) = tools::offered(&catalogue.listed, visit.session.is_modern, &journey);
        journey.quirks.sightings.extend(sightings);
        journey.catalogue = Some(Catalogue { offered, ..catalogue });
    }

    let mut observed = Observed { version: identity.version, ..visit.observed.clone() };
    if let Some(profile) = &identity.profile {
        observed.differences = visit.profile.differences(profile);
        if journey.stop.is_none() && observed.call_count == 0 {
            journey.stop = suspected_loss(profile, &journey.quirks.sightings);
            observed.passed.retain(|stage, _| journey.stop.as_ref().is_none_or(|stop| *stage < stop.stage));
        }
    }
    let validator = Validator::default();
    let reader = Reader::in_era(identity.profile.as_ref().unwrap_or(&plan.tester), TOOL_CALL, visit.session.is_modern);
    for (tool, reply) in &visit.session.samples {
        if let Some(fit) = validator.reply_fit(reader, tool, reply).await {
            if fit == Fit::Fits {
                journey.quirks.sightings.extend(validator.format_misfit(tool, reply).await);
            }
            observed.results.push(ResultFit { tool: tool.name.clone(), fit, exchange: Some(reply.exchange.clone()) });
        }
    }
    ClientRun::real(journey, observed)
}
