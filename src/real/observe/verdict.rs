//! Visits that are over, as a record, a report and result lines.

use std::sync::Arc;
use std::time::Instant;

use super::visit::Visit;
use crate::base::UsageError;
use crate::base::clock::now;
use crate::base::secrets::Secrets;
use crate::config::Plan;
use crate::model::exchange::Exchange;
use crate::model::profile::Profile;
use crate::model::record::{Journey, QuirkLog, Real, Record};
use crate::model::stage::Stage;
use crate::report::build::Builder;
use crate::report::{Report, traffic};
use crate::wire::Wire;
use crate::{check, run};

pub struct Verdict {
    pub report: Report,
    pub written: Result<(), UsageError>,
    /// The profile of the client that got furthest, with the last stage that it got through.
    pub draft: Option<(Option<Stage>, String)>,
}

pub fn give(plan: &Plan, wire: &Wire, mut visits: Vec<Visit>, excuse: Option<&str>) -> Verdict {
    // An observer runs for days, so each verdict has only the secrets that it could hold.
    let secrets = Secrets::default();
    visits.iter().map(|visit| &visit.secrets).chain([&*plan.secrets]).for_each(|known| secrets.absorb(known));
    let began = visits.first().map_or_else(|| (Instant::now(), now()), |first| first.began.clone());
    let builder = Builder::new(plan, wire, &plan.network.target, began).redacting(&secrets);
    let (mut record, mut exchanges) = (Record::default(), Vec::new());
    for visit in &mut visits {
        let journey = journey(plan, visit, &record.journeys, excuse, &secrets);
        exchanges.extend(visit.traffic.iter().map(|exchange| {
            let mut exchange = Exchange::clone(exchange);
            exchange.request.client.clone_from(&journey.profile.name);
            Arc::new(exchange)
        }));
        record.journeys.push(Arc::new(journey));
    }
    exchanges.sort_by_key(|exchange| exchange.started);
    let judged = record.journeys.iter().map(|journey| check::client(plan, journey)).collect();
    let (mut report, written) = run::conclude_real(builder, &record, judged, Vec::new(), Vec::new(), |_| {});
    report.traffic = traffic::redacted(&exchanges, &record.journeys, &secrets);
    let reached = |journey: &Journey| journey.real.as_ref()?.passed.keys().max().copied();
    let furthest = record.journeys.iter().zip(&visits).max_by_key(|(journey, _)| reached(journey));
    let draft = furthest.map(|(journey, visit)| {
        let text = visit.profile.draft(&visit.profile.identity(&plan.library), &plan.tester, &report.timestamp[..10]);
        (reached(journey), secrets.redact_lines(&text))
    });
    Verdict { report, written, draft }
}

fn journey(
    plan: &Plan,
    visit: &mut Visit,
    earlier: &[Arc<Journey>],
    excuse: Option<&str>,
    secrets: &Secrets,
) -> Journey {
    let (identity, stop) = (visit.profile.identity(&plan.library), visit.conclude(excuse));
    let own = secrets.redact(&identity.name);
    let is_free = |name: &String| earlier.iter().all(|journey| journey.profile.name != *name);
    let name = [own.clone()]
        .into_iter()
        .chain((2..).map(|number| format!("{own}-{number}")))
        .find(is_free)
        .unwrap_or_default();
    let title = identity.profile.as_ref().map_or_else(|| name.clone(), |profile| profile.title.clone());
    // What it makes of a tool cannot be seen from here, so no quirk is taken to stop it.
    let profile = Arc::new(Profile { name, title, ..Profile::clone(&plan.tester) });
    let mut journey = Journey::new(QuirkLog { profile, waived: Vec::new(), sightings: Vec::new() });
    let differences = identity.profile.map(|profile| visit.profile.differences(&profile)).unwrap_or_default();
    if let Some(catalogue) = visit.catalogue.take() {
        journey
            .take_in(catalogue, Vec::new(), visit.real.protocol_version.as_deref() == Some(crate::model::mcp::MODERN))
            .ok();
    }
    journey.real = Some(Real { version: identity.version, differences, ..std::mem::take(&mut visit.real) });
    journey.stop = stop;
    journey
}
