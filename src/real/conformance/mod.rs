//! Tests a client instead of a server: with the official suite, and with our fixtures.

pub mod adapter;
mod fixtures;
mod official;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::drive::Executable;
use crate::base::UsageError;
use crate::check::{self, Check, Finding, Verdict, real};
use crate::config::Plan;
use crate::config::env::Env;
use crate::model::mcp::MODERN;
use crate::model::record::{ClientRun, Journey, Observed, Record};
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run;
use crate::run::publish::Publisher;
use crate::wire::Wire;

/// The protocol versions in which a client is tested.
pub const MODES: [&str; 3] = ["2025-06-18", "2025-11-25", MODERN];
const MAX_AT_ONCE: usize = 4;

/// The client to test, and what it is tested with.
pub struct Suites {
    pub executable: Executable,
    /// This program, which is the suite's adapter and the fixtures' process.
    pub own_program: PathBuf,
    /// The official suite's executable.
    pub official: Option<PathBuf>,
    pub modes: Vec<&'static str>,
}

/// One scenario or fixture, in one mode, over one transport.
struct Case {
    check: &'static Check,
    mode: &'static str,
    transport: &'static str,
    name: String,
    /// Each about a part of the case, or about all of it.
    findings: Vec<Finding>,
}

impl Case {
    fn suite(&self) -> &'static str {
        if self.check.id == real::OFFICIAL.id { "official" } else { "fixtures" }
    }

    fn title(&self) -> String {
        format!("{} {} {}", self.mode, self.transport, self.name)
    }

    fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Skip)
    }
}

/// What every case needs.
struct Bench<'a> {
    suites: &'a Suites,
    wire: &'a Arc<Wire>,
    env: &'a Env,
    progress: &'a dyn Fn(&str),
}

impl Bench<'_> {
    fn is_over(&self) -> bool {
        self.wire.clock.remaining().is_zero()
    }

    /// As many at once as there are cores.
    async fn each<T, F: Future<Output = Vec<Case>>>(&self, items: Vec<T>, run: impl Fn(T) -> F) -> Vec<Case> {
        let at_once = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_AT_ONCE);
        stream::iter(items).map(run).buffer_unordered(at_once).concat().await
    }
}

/// Returns the report, and whether its results could be written.
pub async fn test_client(
    plan: &Plan,
    suites: &Suites,
    env: &Env,
    progress: &dyn Fn(&str),
    interrupt: impl Future<Output = ()>,
) -> Result<(Report, Result<(), UsageError>), UsageError> {
    plan.results.open()?;
    let start = Start::now();
    let wire = plan.wire()?;
    let bench = Bench { suites, wire: &wire, env, progress };
    let work = async {
        let version = suites.executable.version(&wire, env).await?;
        let (suite_version, mut cases) = match &suites.official {
            Some(program) => official::run(&bench, program).await.map(|(version, cases)| (Some(version), cases))?,
            None => (None, Vec::new()),
        };
        cases.extend(fixtures::run(&bench).await);
        Ok::<_, UsageError>((version, suite_version, cases))
    };
    let (version, suite_version, mut cases) = run::until_interrupted(&wire, interrupt, work).await?;
    cases.sort_by_key(|case| (case.suite(), case.title()));
    let judged = check::suite(&plan.policy, findings(&cases));
    let profile = plan.policy.library.named(suites.executable.kind.names().0)?;
    let client = ClientRun::real(Journey::new(&profile, Vec::new()), Observed { version, ..Observed::default() });
    let record = Record { cut_short: bench.is_over(), ..Record::default() };
    let mut notices = Vec::new();
    if suites.official.is_none() {
        notices.push("the official suite was not run: give --conformance-cli".to_owned());
    }
    let publisher = Publisher::new(plan, &wire.secrets, &plan.network.target, start);
    let checks = publisher.findings(Some(&client), judged);
    let facts =
        Facts { clients: &[client], record: &record, traffic: &wire.traffic(), side_effects: Vec::new(), notices };
    let mut report = publisher.report(facts, checks);

    add_coverage(&mut report, &cases, suite_version.as_deref());
    report.partial = suites.official.is_none() || suites.modes.len() < MODES.len();
    report.tallies = tallies(&cases);
    let written = publisher.conclude(&mut report, None);
    Ok((report, written))
}

/// Every finding, with its case in its subject.
fn findings(cases: &[Case]) -> Vec<(&'static Check, Finding)> {
    let mut findings = Vec::new();
    for case in cases {
        for finding in &case.findings {
            let subject = match &finding.subject {
                Some(part) => format!("{}: {part}", case.title()),
                None => case.title(),
            };
            findings.push((case.check, finding.clone().about(&subject)));
        }
    }
    findings
}

/// Says in the report what was run to a verdict.
fn add_coverage(report: &mut Report, cases: &[Case], suite_version: Option<&str>) {
    let ran = || cases.iter().filter(|case| !matches!(case.verdict(), Verdict::Skip | Verdict::Unfinished));
    let suite = suite_version.map(|version| format!("@modelcontextprotocol/conformance {version}"));
    report.coverage.retain(|_, items| !items.is_empty());
    report.coverage.extend([
        ("suite".to_owned(), suite.into_iter().collect()),
        ("modes".to_owned(), ran().map(|case| case.mode.to_owned()).collect()),
        ("transports".to_owned(), ran().map(|case| case.transport.to_owned()).collect()),
        ("scenarios".to_owned(), ran().map(|case| format!("{} {}", case.suite(), case.title())).collect()),
    ]);
}

/// The cases of each suite, mode and transport, by their worst outcome.
fn tallies(cases: &[Case]) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<Verdict>> = BTreeMap::new();
    for case in cases {
        groups.entry((case.suite(), case.mode, case.transport)).or_default().push(case.verdict());
    }
    let columns: [&[Verdict]; 4] =
        [&[Verdict::Pass], &[Verdict::Warn], &[Verdict::Fail], &[Verdict::Skip, Verdict::Unfinished]];
    let mut rows = vec!["suite     mode        transport  pass  warn  fail  skip".to_owned()];
    for ((suite, mode, transport), verdicts) in groups {
        let mut row = format!("{suite:<10}{mode:<12}{transport:<9}");
        for column in columns {
            let count = verdicts.iter().filter(|verdict| column.contains(verdict)).count();
            row += &format!("{count:>6}");
        }
        rows.push(row);
    }
    rows
}

fn cut_short() -> Finding {
    Finding::unfinished("the run ended first").fix("run again, with a longer --deadline if it ran out")
}

fn cannot_be_driven() -> Finding {
    Finding::skip("the client cannot be made to do this without a model")
}
