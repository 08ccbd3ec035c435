//! Visits that are over, as a record, a report and result lines.

use std::sync::Arc;

use super::visit::Visit;
use crate::base::UsageError;
use crate::base::secrets::Secrets;
use crate::check;
use crate::config::Plan;
use crate::model::exchange::Exchange;
use crate::model::profile::Profile;
use crate::model::record::{ClientRun, Journey, Observed, Record};
use crate::model::stage::Stage;
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run::publish::Publisher;
use crate::wire::Wire;

pub struct Verdict {
    pub report: Report,
    pub written: Result<(), UsageError>,
    /// The profile of the client that got furthest, with the last stage that it got through.
    pub draft: Option<(Option<Stage>, String)>,
}

pub fn give(plan: &Plan, wire: &Wire, mut visits: Vec<Visit>, excuse: Option<&str>) -> Verdict {
    // An observer runs for days, so each verdict has only the secrets that it could hold.
    let secrets = Secrets::default();
    visits.iter().map(|visit| &visit.secrets).chain([&*wire.secrets]).for_each(|known| secrets.absorb(known));
    let start = visits.first().map_or_else(Start::now, |first| first.began.clone());
    let mut clients = Vec::new();
    let mut exchanges = Vec::new();
    for visit in &mut visits {
        let client = journey(plan, visit, &clients, excuse, &secrets);
        exchanges.extend(visit.traffic.iter().map(|exchange| {
            let mut exchange = Exchange::clone(exchange);
            exchange.request.client.clone_from(&client.journey().profile.name);
            Arc::new(exchange)
        }));
        clients.push(client);
    }
    exchanges.sort_by_key(|exchange| exchange.started);
    let publisher = Publisher::new(plan, &secrets, &plan.network.target, start);
    let checks = clients
        .iter()
        .flat_map(|client| publisher.findings(Some(client), check::client(&plan.policy, client)))
        .collect();
    let facts = Facts {
        clients: &clients,
        record: &Record::default(),
        traffic: &exchanges,
        side_effects: Vec::new(),
        notices: Vec::new(),
    };
    let mut report = publisher.report(facts, checks);
    let written = publisher.conclude(&mut report);
    let reached = |client: &ClientRun| match client {
        ClientRun::Real(_, observed) => observed.passed.keys().max().copied(),
        ClientRun::Imitated(_) => None,
    };
    let furthest = clients.iter().zip(&visits).max_by_key(|(journey, _)| reached(journey));
    let draft = furthest.map(|(journey, visit)| {
        let text =
            visit.profile.draft(&visit.profile.identity(&plan.policy.library), &plan.tester, &report.timestamp[..10]);
        (reached(journey), secrets.redact_lines(&text))
    });
    Verdict { report, written, draft }
}

fn journey(
    plan: &Plan,
    visit: &mut Visit,
    earlier: &[ClientRun],
    excuse: Option<&str>,
    secrets: &Secrets,
) -> ClientRun {
    let (identity, stop) = (visit.profile.identity(&plan.policy.library), visit.conclude(excuse));
    let own = secrets.redact(&identity.name);
    let is_free = |name: &String| earlier.iter().all(|client| client.journey().profile.name != *name);
    let name = [own.clone()]
        .into_iter()
        .chain((2..).map(|number| format!("{own}-{number}")))
        .find(is_free)
        .unwrap_or_default();
    let title = identity.profile.as_ref().map_or_else(|| name.clone(), |profile| profile.title.clone());
    // What it makes of a tool cannot be seen from here, so no quirk is taken to stop it.
    let profile = Arc::new(Profile { name, title, ..Profile::clone(&plan.tester) });
    let mut journey = Journey::new(&profile, Vec::new());
    let differences = identity.profile.map(|profile| visit.profile.differences(&profile)).unwrap_or_default();
    if let Some(catalogue) = visit.catalogue.take() {
        journey
            .take_in(catalogue, Vec::new(), visit.real.protocol_version.as_deref() == Some(crate::model::mcp::MODERN))
            .ok();
    }
    journey.stop = stop;
    ClientRun::real(journey, Observed { version: identity.version, differences, ..std::mem::take(&mut visit.real) })
}
