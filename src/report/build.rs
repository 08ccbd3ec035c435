//! From findings to the report. All text from the server or the user is redacted here, once.

use std::collections::BTreeMap;
use std::time::Instant;

use url::Url;

use super::baseline::Coverage;
use super::results::ResultFile;
use super::{
    Advice, CheckResult, ClientResult, Evidence, FORMAT, Mark, Outcome, Report, ScopeResult, Server, Source, traffic,
};
use crate::base::secrets::{Secrets, public_url};
use crate::base::text;
use crate::check::{self, Judged, Rule, Verdict};
use crate::config::Plan;
use crate::model::describe;
use crate::model::exchange::{Exchange, Headers};
use crate::model::profile::ANY;
use crate::model::record::{Journey, Record, Transport, Why};
use crate::model::side_effect::SideEffect;
use crate::model::stage::{Party, Stage};
use crate::wire::Wire;

const TELLING_HEADERS: [&str; 11] = [
    "content-type",
    "content-encoding",
    "www-authenticate",
    "server",
    "via",
    "retry-after",
    "cache-control",
    "age",
    "x-cache",
    "cf-ray",
    "x-request-id",
];

pub struct Builder<'a> {
    pub plan: &'a Plan,
    pub wire: &'a Wire,
    pub run_id: String,
    pub base_url: String,
    began: (Instant, String),
    secrets: &'a Secrets,
}

impl<'a> Builder<'a> {
    pub fn new(plan: &'a Plan, wire: &'a Wire, endpoint: &Url, began: (Instant, String)) -> Self {
        Self { plan, wire, run_id: text::random_id(), base_url: public_url(endpoint), began, secrets: &plan.secrets }
    }

    /// With other secrets than the plan's.
    pub fn redacting(self, secrets: &'a Secrets) -> Self {
        Self { secrets, ..self }
    }

    fn clean(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    /// A client's, or without one the tester's.
    fn runtime_version(&self, journey: Option<&Journey>) -> String {
        let own = journey.map_or(env!("CARGO_PKG_VERSION"), |journey| {
            journey.real.as_ref().map_or(&journey.profile.version, |real| &real.version)
        });
        self.clean(self.plan.results.runtime_version.as_deref().unwrap_or(own))
    }

    /// Redacts the findings of a client, or of the server, and appends the failures among them.
    pub fn publish(
        &self,
        results: Option<&ResultFile>,
        journey: Option<&Journey>,
        judged: Vec<Judged>,
    ) -> Vec<CheckResult> {
        let checks = self.checks(journey.map_or(ANY, |journey| &journey.profile.name), judged);
        results.inspect(|results| {
            results.failures(&self.run_id, &self.base_url, &self.runtime_version(journey), source(journey), &checks)
        });
        checks
    }

    fn checks(&self, client: &str, judged: Vec<Judged>) -> Vec<CheckResult> {
        let result = |Judged { check, stage, finding }: Judged| {
            let outcome = match finding.verdict {
                Verdict::Pass => Mark::Pass,
                Verdict::Warn => Mark::Warn,
                Verdict::Fail => Mark::Fail,
                Verdict::Skip | Verdict::Unfinished => Mark::Skip,
            };
            let advice = (finding.verdict >= Verdict::Warn).then(|| Advice {
                failure_attribution: finding.party,
                // A fix is our own text, and never quotes the server.
                fix: text::printable(finding.fix.as_deref().unwrap_or(check.fix)),
                reference: check.reference,
                evidence: Evidence {
                    controls: finding.controls.iter().map(|line| self.clean(line)).collect(),
                    ..finding.exchange.as_deref().map(|exchange| self.evidence(exchange)).unwrap_or_default()
                },
            });
            let (subject, message) =
                (finding.subject.map(|subject| self.secrets.redact_name(&subject)), self.clean(&finding.message));
            CheckResult {
                client: client.to_owned(),
                id: check.id,
                subject,
                stage,
                outcome,
                incomplete: finding.verdict == Verdict::Unfinished,
                untested: finding.untested,
                excused: finding.excused,
                message,
                particulars: finding.particulars.iter().map(|part| self.secrets.redact_name(part)).collect(),
                advice,
            }
        };
        judged.into_iter().map(result).collect()
    }

    fn evidence(&self, exchange: &Exchange) -> Evidence {
        let request = &exchange.request;
        if request.is_stdio() {
            return Evidence { request: request.rpc_method(), exchange: Some(exchange.serial), ..Evidence::default() };
        }
        let mut user_headers = Headers::default();
        self.wire.user_headers(request).for_each(|(name, _)| user_headers.set(name, ""));
        let rpc_method = request.rpc_method().map(|method| format!(" ({method})")).unwrap_or_default();
        Evidence {
            request: Some(self.clean(&format!("{} {}{rpc_method}", request.method, describe::place(&request.url)))),
            status: exchange.status(),
            headers: exchange
                .headers()
                .filter(|(name, _)| TELLING_HEADERS.contains(name))
                .map(|(name, value)| (name.to_owned(), self.clean(&text::clip(value, 400))))
                .collect(),
            controls: Vec::new(),
            exchange: Some(exchange.serial),
            // No command that leads inward, or to a vendor, is suggested.
            curl: (!matches!(exchange.error, Some(crate::model::exchange::WireError::Forbidden(_)))).then(|| {
                describe::curl(request, &user_headers, self.wire.settings.ca_file.as_deref(), |text| self.clean(text))
            }),
        }
    }

    pub fn report(
        self,
        record: &Record,
        checks: Vec<CheckResult>,
        side_effects: Vec<SideEffect>,
        notices: Vec<String>,
    ) -> Report {
        let earliest = checks
            .iter()
            .filter(|check| check.outcome == Mark::Fail)
            .min_by_key(|check| check.stage)
            .and_then(|check| check.advice.as_ref());
        let outcome = Some(outcome_of(checks.iter()))
            .filter(|outcome| *outcome != Outcome::Pass || !record.cut_short)
            .unwrap_or(Outcome::Incomplete);
        let named = record.journeys.iter().filter_map(|journey| match (&journey.real, &journey.handshake) {
            (Some(real), _) => Some((&real.server_name, &real.server_version)),
            (_, handshake) => handshake.as_ref().map(|handshake| (&handshake.server_name, &handshake.server_version)),
        });
        let server = named.max_by_key(|(name, _)| name.is_some());
        let clean = |text: &Option<String>| text.as_deref().map(|text| self.clean(text));
        let cut = (record.cut_short && checks.iter().all(|check| !check.incomplete))
            .then(|| "the run was cut short before its probes were done".to_owned());
        let clients: Vec<ClientResult> =
            record.journeys.iter().map(|journey| self.client(record, journey, &checks)).collect();
        Report {
            format: FORMAT,
            timestamp: self.began.1.clone(),
            tester_version: env!("CARGO_PKG_VERSION"),
            outcome,
            success: outcome == Outcome::Pass,
            complete: !record.cut_short && checks.iter().all(|check| !check.incomplete),
            failure_attribution: earliest
                .map_or(if outcome == Outcome::Pass { Party::ServerVerified } else { Party::Unknown }, |advice| {
                    advice.failure_attribution
                }),
            partial: self.plan.skip.shortens_journey(),
            skipped: self.plan.skip.0.clone(),
            duration_ms: self.began.0.elapsed().as_millis() as u64,
            server: server
                .map(|(name, version)| Server { name: clean(name), version: clean(version) })
                .unwrap_or_default(),
            coverage: coverage(&clients),
            clients,
            stages: server_stages(&checks),
            scopes: record
                .scopes
                .iter()
                .map(|visit| ScopeResult {
                    scope: self.clean(&visit.name),
                    tools: visit.tool_names().map(|names| names.into_iter().map(|name| self.clean(name)).collect()),
                })
                .collect(),
            side_effects: side_effects
                .into_iter()
                .map(|effect| SideEffect { id: clean(&effect.id), reason: self.clean(&effect.reason), ..effect })
                .collect(),
            notices: notices.iter().chain(&cut).map(|notice| self.clean(notice)).collect(),
            traffic: traffic::redacted(&self.wire.traffic(), &record.journeys, self.secrets),
            regression_gate: None,
            baseline_notes: Vec::new(),
            tallies: Vec::new(),
            appended_to: None,
            listed_as: None,
            checks,
            run_id: self.run_id,
            base_url: self.base_url,
        }
    }

    fn client(&self, record: &Record, journey: &Journey, checks: &[CheckResult]) -> ClientResult {
        let name = &journey.profile.name;
        let stopped_at = journey.stop.as_ref().filter(|stop| stop.why != Why::NotAsked).map(|stop| stop.stage);
        let imitated = ClientResult {
            client: name.clone(),
            title: text::printable(&journey.profile.title),
            client_runtime_version: self.runtime_version(Some(journey)),
            source: source(Some(journey)),
            untested: self.untested(record, journey),
            differences: Vec::new(),
            outcome: outcome_of(checks.iter().filter(|check| check.client == *name)),
            stopped_at,
            protocol_version: journey.handshake.as_ref().map(|handshake| handshake.version.clone()),
            transport: journey.handshake.as_ref().map(|handshake| handshake.transport.name()),
            tool_count: (stopped_at.is_some() || journey.catalogue.is_some()).then(|| journey.tools().len()),
            call_count: journey.calls.iter().flatten().filter(|call| call.sent().is_some()).count(),
            catalogue_digest: journey.catalogue.as_ref().map(|catalogue| crate::model::tool::digest(&catalogue.listed)),
            stages: stages(&Stage::JOURNEY, name, checks),
        };
        let Some(real) = &journey.real else { return imitated };
        ClientResult {
            protocol_version: real.protocol_version.as_deref().map(|version| self.clean(version)),
            transport: real.transport.map(Transport::name),
            tool_count: real.tool_count.or(stopped_at.map(|_| 0)),
            call_count: real.call_count,
            differences: real.differences.iter().map(|difference| self.clean(difference)).collect(),
            ..imitated
        }
    }

    fn untested(&self, record: &Record, journey: &Journey) -> Vec<Stage> {
        if journey.real.is_some() {
            return Vec::new();
        }
        // Unless the server was seen to need no token, one from `--header` has bypassed its sign-in.
        let needs_none = record.session.without_header.as_ref().is_some_and(|answer| answer.succeeded());
        let bypassed = self.plan.has_token_header() && journey.passed(Stage::Initialize) && !needs_none;
        // A server may ask for its token only at the first call.
        let documents = &record.documents;
        let mut copies = documents.root_metadata.iter().chain(&documents.path_metadata);
        let offers_sign_in =
            copies.any(|page| page.exchange.succeeded() && page.exchange.json()["resource"].is_string());
        let was_never_asked = journey.challenge.is_none() && journey.untested().contains(&Stage::Calls);
        let is_untested = bypassed || (offers_sign_in && was_never_asked);
        let sign_in = Stage::JOURNEY.into_iter().filter(|stage| is_untested && stage.is_sign_in());
        sign_in.chain(journey.untested()).collect()
    }
}

fn source(journey: Option<&Journey>) -> Source {
    if journey.is_some_and(|journey| journey.real.is_some()) { Source::Real } else { Source::Imitated }
}

pub fn coverage(clients: &[ClientResult]) -> Coverage {
    let mut coverage = Coverage::new();
    for client in clients {
        let name =
            if client.source == Source::Real { format!("{} (real)", client.client) } else { client.client.clone() };
        let agreed = client.protocol_version.as_ref().zip(client.transport);
        let handshake = agreed.map(|(version, transport)| format!("{name} {version} {transport}"));
        let items = [
            ("clients", Some(name)),
            ("handshakes", handshake),
            ("protocol_versions", client.protocol_version.clone()),
            ("transports", client.transport.map(str::to_owned)),
        ];
        items.into_iter().for_each(|(kind, item)| coverage.entry(kind.to_owned()).or_default().extend(item));
    }
    coverage
}

fn outcome_of<'a>(checks: impl Iterator<Item = &'a CheckResult>) -> Outcome {
    match checks.map(CheckResult::mark).max() {
        Some(Mark::Fail) => Outcome::Fail,
        Some(Mark::Incomplete) => Outcome::Incomplete,
        _ => Outcome::Pass,
    }
}

/// `calls` is among them only when a call that runs once went wrong, which no client's row would show.
fn server_stages(checks: &[CheckResult]) -> BTreeMap<Stage, Mark> {
    let calls = stages(&[Stage::Calls], ANY, checks).into_iter().filter(|(_, mark)| *mark > Mark::Pass);
    stages(&Stage::SERVER, ANY, checks).into_iter().chain(calls).collect()
}

fn stages(which: &[Stage], client: &str, checks: &[CheckResult]) -> BTreeMap<Stage, Mark> {
    let is_gate = |id: &str| check::all().any(|check| check.id == id && matches!(check.rule, Rule::Stage(_)));
    let mark = |stage: Stage| {
        let own = || checks.iter().filter(move |check| check.client == client && check.stage == stage);
        let worst = own().map(CheckResult::mark).max().unwrap_or(Mark::Skip);
        // A stage that the client never got through is no pass, whatever was seen on the way.
        if worst == Mark::Pass && own().any(|check| check.outcome == Mark::Skip && is_gate(check.id)) {
            Mark::Skip
        } else {
            worst
        }
    };
    which.iter().map(|stage| (*stage, mark(*stage))).collect()
}
