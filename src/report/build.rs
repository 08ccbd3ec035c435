//! From findings to the report. All text from the server or the user is redacted here, once.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use url::Url;

use super::baseline::Coverage;
use super::{
    Advice, CheckResult, ClientResult, Evidence, FORMAT, Mark, Outcome, Report, ScopeResult, Screenshot, Server,
    Source, traffic,
};
use crate::base::secrets::Secrets;
use crate::base::{clock, text};
use crate::check::{self, Finding, Judged, Rule, Verdict};
use crate::model::exchange::{Exchange, ExchangeRef, Headers, WireError};
use crate::model::policy::Policy;
use crate::model::profile::ANY;
use crate::model::record::{ClientRun, Ending, Journey, Reason, Record, Rendering, ScopeVisit, Transport};
use crate::model::side_effect::SideEffect;
use crate::model::stage::{Party, Stage};
use crate::model::{describe, tool};

/// The headers of an answer that go into a finding's evidence.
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

const MAX_HEADER_CHARS: usize = 400;

/// When a run began.
#[derive(Clone)]
pub struct Start {
    pub instant: Instant,
    timestamp: String,
}

impl Start {
    pub fn now() -> Self {
        Self { instant: Instant::now(), timestamp: clock::now() }
    }
}

/// What a report takes from the run, besides its findings.
pub struct Facts<'a> {
    pub clients: &'a [ClientRun],
    pub record: &'a Record,
    pub traffic: &'a [ExchangeRef],
    pub side_effects: Vec<SideEffect>,
    pub notices: Vec<String>,
}

pub struct Builder<'a> {
    pub policy: &'a Policy,
    pub secrets: &'a Secrets,
    pub run_id: String,
    pub base_url: String,
    pub start: Start,
    /// In place of each client's own version.
    pub runtime_version: Option<&'a str>,
    /// A `curl` line needs these three: the URL that the user gave, the headers for it, and `--ca-cert`.
    pub target: &'a Url,
    pub user_headers: &'a Headers,
    pub ca_file: Option<&'a Path>,
}

impl Builder<'_> {
    fn clean(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    fn clean_optional(&self, text: &Option<String>) -> Option<String> {
        text.as_deref().map(|text| self.clean(text))
    }

    /// A client's version, or without one the tester's.
    pub fn runtime_version(&self, client: Option<&ClientRun>) -> String {
        let own = match client {
            Some(ClientRun::Imitated(journey)) => &journey.profile.version,
            Some(ClientRun::Real(_, observed)) => &observed.version,
            None => env!("CARGO_PKG_VERSION"),
        };
        self.clean(self.runtime_version.unwrap_or(own))
    }

    /// Redacts the findings of a client, or without one those of the server.
    pub fn checks(&self, client: Option<&ClientRun>, judged: Vec<Judged>) -> Vec<CheckResult> {
        let name = client.map_or(ANY, |client| &client.journey().profile.name);
        judged.into_iter().map(|judged| self.check(name, judged)).collect()
    }

    fn check(&self, client: &str, Judged { check, stage, finding }: Judged) -> CheckResult {
        let outcome = match finding.verdict {
            Verdict::Pass => Mark::Pass,
            Verdict::Warn => Mark::Warn,
            Verdict::Fail => Mark::Fail,
            Verdict::Skip | Verdict::Unfinished => Mark::Skip,
        };
        let mut advice = None;
        if finding.verdict >= Verdict::Warn {
            advice = Some(Advice {
                failure_attribution: finding.party,
                // A fix is our own text, and never quotes the server.
                fix: text::printable(finding.fix.as_deref().unwrap_or(check.fix)),
                reference: finding.reference.unwrap_or(check.reference),
                evidence: self.evidence(&finding),
            });
        }
        CheckResult {
            client: client.to_owned(),
            id: check.id,
            subject: finding.subject.as_ref().map(|subject| self.secrets.redact_name(subject)),
            stage,
            outcome,
            incomplete: finding.verdict == Verdict::Unfinished,
            untested: finding.untested,
            excused: finding.excused,
            message: self.clean(&finding.full_message()),
            summary: finding.decided_by.map(|_| self.clean(&finding.message)),
            particulars: finding.particulars.iter().map(|part| self.secrets.redact_name(part)).collect(),
            advice,
        }
    }

    fn evidence(&self, finding: &Finding) -> Evidence {
        let mut evidence = Evidence::default();
        evidence.controls.extend(finding.controls.iter().map(|line| self.clean(line)));
        let Some(exchange) = &finding.exchange else { return evidence };
        let request = &exchange.request;
        evidence.exchange = Some(exchange.serial);
        if request.is_stdio() {
            evidence.request = request.rpc_method();
            return evidence;
        }
        let mut line = format!("{} {}", request.method, describe::place(&request.url));
        if let Some(method) = request.rpc_method() {
            line += &format!(" ({method})");
        }
        evidence.request = Some(self.clean(&line));
        evidence.status = exchange.status();
        for (name, value) in exchange.headers() {
            if TELLING_HEADERS.contains(&name) {
                evidence.headers.insert(name.to_owned(), self.clean(&text::clip(value, MAX_HEADER_CHARS)));
            }
        }
        evidence.curl = self.curl(exchange);
        evidence
    }

    fn curl(&self, exchange: &Exchange) -> Option<String> {
        // No command that leads inward, or to a vendor, is suggested.
        if matches!(exchange.error, Some(WireError::Forbidden(_))) {
            return None;
        }
        // The command names these headers, and leaves their values to shell variables.
        let user_headers = exchange.request.user_headers(self.user_headers, self.target);
        Some(describe::curl(&exchange.request, &user_headers, self.ca_file, |text| self.clean(text)))
    }

    pub fn report(&self, facts: Facts<'_>, checks: Vec<CheckResult>) -> Report {
        let Facts { clients: runs, record, traffic, mut side_effects, mut notices } = facts;
        let is_every_check_finished = checks.iter().all(|check| !check.incomplete);
        let mut outcome = outcome_of(checks.iter());
        if record.cut_short && outcome == Outcome::Pass {
            outcome = Outcome::Incomplete;
        }
        if record.cut_short && is_every_check_finished {
            notices.push("the run was cut short before its probes were done".to_owned());
        }
        for effect in &mut side_effects {
            effect.id = self.clean_optional(&effect.id);
            effect.reason = self.clean(&effect.reason);
        }
        let clients: Vec<ClientResult> = runs.iter().map(|run| self.client(record, run, &checks)).collect();
        let journeys: Vec<_> = runs.iter().map(|run| run.journey().clone()).collect();
        Report {
            format: FORMAT,
            run_id: self.run_id.clone(),
            timestamp: self.start.timestamp.clone(),
            tester_version: env!("CARGO_PKG_VERSION"),
            base_url: self.base_url.clone(),
            outcome,
            success: outcome == Outcome::Pass,
            complete: !record.cut_short && is_every_check_finished,
            failure_attribution: party_at_fault(outcome, &checks),
            partial: check::shortens_journey(&self.policy.skip),
            skipped: self.policy.skip.0.clone(),
            duration_ms: self.start.instant.elapsed().as_millis() as u64,
            server: self.server(runs),
            coverage: coverage(&clients),
            clients,
            stages: server_stages(&checks),
            scopes: record.scopes.iter().map(|visit| self.scope(visit)).collect(),
            checks,
            side_effects,
            notices: notices.iter().map(|notice| self.clean(notice)).collect(),
            traffic: traffic::redacted(traffic, &journeys, self.secrets),
            screenshots: self.screenshots(&journeys, record),
            widget_pictures: self.widget_pictures(&journeys),
            next_step_at_login: journeys.iter().find_map(|journey| next_step_at_login(journey)),
            regression_gate: None,
            catalogue: None,
            baseline_notes: Vec::new(),
            tallies: Vec::new(),
            appended_to: None,
            listed_as: None,
        }
    }

    /// One for each way in which the browser was stuck.
    fn screenshots(&self, clients: &[Arc<Journey>], record: &Record) -> Vec<Screenshot> {
        let mut screenshots: Vec<Screenshot> = Vec::new();
        for journey in clients.iter().map(Arc::as_ref).chain(record.scopes.iter().map(|visit| &visit.journey)) {
            for stop in journey.stop.iter().chain(&journey.sign_in.bypassed_at) {
                let caption = self.clean(&stop.detail);
                if let Some(png) = &stop.screenshot
                    && screenshots.iter().all(|earlier| earlier.caption != caption)
                {
                    screenshots.push(Screenshot { caption, png: png.clone() });
                }
            }
        }
        screenshots
    }

    /// One for each widget in each host.
    fn widget_pictures(&self, journeys: &[Arc<Journey>]) -> Vec<Screenshot> {
        let mut pictures = Vec::new();
        for journey in journeys {
            for widget in &journey.features.widgets {
                if let Some(Ok(Rendering { screenshot: Some(png), .. })) = &widget.rendering {
                    let caption = self.clean(&format!("{} in {}", widget.uri, journey.profile.title));
                    pictures.push(Screenshot { caption, png: png.clone() });
                }
            }
        }
        pictures
    }

    /// As the last client that was given a name knows the server.
    fn server(&self, runs: &[ClientRun]) -> Server {
        let mut server = Server::default();
        for run in runs {
            let (name, version) = match run {
                ClientRun::Real(_, observed) => (&observed.server_name, &observed.server_version),
                ClientRun::Imitated(journey) => {
                    let Some(handshake) = &journey.handshake else { continue };
                    (&handshake.server_name, &handshake.server_version)
                }
            };
            if name.is_some() || server.name.is_none() {
                server = Server { name: self.clean_optional(name), version: self.clean_optional(version) };
            }
        }
        server
    }

    fn scope(&self, visit: &ScopeVisit) -> ScopeResult {
        let tools = visit.tool_names().map(|names| names.into_iter().map(|name| self.clean(name)).collect());
        ScopeResult { scope: self.clean(&visit.name), tools }
    }

    fn client(&self, record: &Record, run: &ClientRun, checks: &[CheckResult]) -> ClientResult {
        let journey = run.journey();
        let name = &journey.profile.name;
        let stopped_at = journey.stop.as_ref().filter(|stop| !stop.is_done()).map(|stop| stop.stage);
        let mut client = ClientResult {
            client: name.clone(),
            title: text::printable(&journey.profile.title),
            client_runtime_version: self.runtime_version(Some(run)),
            source: source(Some(run)),
            outcome: outcome_of(checks.iter().filter(|check| check.client == *name)),
            stopped_at,
            protocol_version: None,
            transport: None,
            // A client that stopped has none.
            tool_count: stopped_at.map(|_| 0),
            call_count: 0,
            catalogue_digest: journey.catalogue.as_ref().map(|catalogue| tool::digest(&catalogue.listed)),
            untested: Vec::new(),
            differences: Vec::new(),
            stages: stages(&[&Stage::JOURNEY[..], &offered(&Stage::FEATURES, checks)].concat(), name, checks),
        };
        match run {
            ClientRun::Imitated(journey) => {
                if let Some(handshake) = &journey.handshake {
                    client.protocol_version = Some(handshake.version.clone());
                    client.transport = Some(handshake.transport.name());
                }
                if journey.catalogue.is_some() {
                    client.tool_count = Some(journey.tools().len());
                }
                client.call_count = journey.calls.iter().flatten().filter(|call| call.sent().is_some()).count();
                client.untested = untested(record, journey);
            }
            ClientRun::Real(_, observed) => {
                client.protocol_version = self.clean_optional(&observed.protocol_version);
                client.transport = observed.transport.map(Transport::name);
                client.tool_count = observed.tool_count.or(client.tool_count);
                client.call_count = observed.call_count;
                client.differences = observed.differences.iter().map(|difference| self.clean(difference)).collect();
            }
        }
        client
    }
}

fn next_step_at_login(journey: &Journey) -> Option<&'static str> {
    match journey.sign_in.bypassed_at.as_ref()?.ending {
        Ending::Unfinished(Reason::NeedsPerson(obstacle)) => Some(obstacle.next_step()),
        _ => None,
    }
}

/// The stages that apply to an imitated client, but were not exercised.
fn untested(record: &Record, journey: &Journey) -> Vec<Stage> {
    // Unless the server was seen to need no token, one from `--header` has bypassed its sign-in.
    let needs_none = record.session.without_header.as_ref().is_some_and(|answer| answer.succeeded());
    let bypassed = record.has_token_header && journey.passed(Stage::Initialize) && !needs_none;
    // A server may ask for its token only at the first call.
    let mut copies = record.documents.root_metadata.iter().chain(&record.documents.path_metadata);
    let offers_sign_in = copies.any(|page| page.exchange.succeeded() && page.exchange.json()["resource"].is_string());
    let was_never_asked = journey.sign_in.challenge.is_none() && journey.untested().contains(&Stage::Calls);
    let mut stages = Vec::new();
    if bypassed || (offers_sign_in && was_never_asked) {
        stages.extend(Stage::JOURNEY.into_iter().filter(|stage| stage.is_sign_in()));
    }
    stages.extend(journey.untested());
    stages
}

pub fn source(client: Option<&ClientRun>) -> Source {
    match client {
        Some(ClientRun::Real(..)) => Source::Real,
        Some(ClientRun::Imitated(_)) | None => Source::Imitated,
    }
}

/// What was really run, for a gate to compare.
pub fn coverage(clients: &[ClientResult]) -> Coverage {
    let mut coverage = Coverage::new();
    let mut add = |kind: &str, item: Option<String>| coverage.entry(kind.to_owned()).or_default().extend(item);
    for client in clients {
        let name = match client.source {
            Source::Real => format!("{} (real)", client.client),
            Source::Imitated => client.client.clone(),
        };
        let agreed = client.protocol_version.as_ref().zip(client.transport);
        add("handshakes", agreed.map(|(version, transport)| format!("{name} {version} {transport}")));
        add("clients", Some(name));
        add("protocol_versions", client.protocol_version.clone());
        add("transports", client.transport.map(str::to_owned));
    }
    coverage
}

/// The party of the failure at the earliest stage.
fn party_at_fault(outcome: Outcome, checks: &[CheckResult]) -> Party {
    let earliest = checks.iter().filter(|check| check.outcome == Mark::Fail).min_by_key(|check| check.stage);
    match earliest.and_then(|check| check.advice.as_ref()) {
        Some(advice) => advice.failure_attribution,
        None if outcome == Outcome::Pass => Party::ServerVerified,
        None => Party::Unknown,
    }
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
    let own = [&Stage::SERVER[..], &offered(&[Stage::Directory], checks)].concat();
    stages(&own, ANY, checks).into_iter().chain(calls).collect()
}

/// Those of the stages that have any check. The others do not apply to this server or this run.
fn offered(stages: &[Stage], checks: &[CheckResult]) -> Vec<Stage> {
    stages.iter().copied().filter(|stage| checks.iter().any(|check| check.stage == *stage)).collect()
}

fn stages(which: &[Stage], client: &str, checks: &[CheckResult]) -> BTreeMap<Stage, Mark> {
    let is_gate = |id: &str| check::all().any(|check| check.id == id && matches!(check.rule, Rule::Stage(_)));
    let mark = |stage: Stage| {
        let own = || checks.iter().filter(move |check| check.client == client && check.stage == stage);
        let worst = own().map(CheckResult::mark).max().unwrap_or(Mark::Skip);
        // A stage that the client never got through is no pass, whatever was seen on the way. Nor is one whose items
        // could not be had. The handshake alone is not expected without a browser.
        let was_cut_off = own().any(|check| check.outcome == Mark::Skip && is_gate(check.id));
        let lacks_items = Stage::FEATURES.contains(&stage)
            && own().any(|check| check.untested && check.id != check::apps::HANDSHAKE.id);
        if worst == Mark::Pass && (was_cut_off || lacks_items) { Mark::Skip } else { worst }
    };
    which.iter().map(|stage| (*stage, mark(*stage))).collect()
}
