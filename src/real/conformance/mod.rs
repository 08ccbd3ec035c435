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
use crate::model::record::{ClientRun, Journey, Observed, Record};
use crate::report::Report;
use crate::report::build::{Facts, Start};
use crate::run;
use crate::run::publish::Publisher;
use crate::wire::Wire;

pub const MODES: [&str; 3] = ["2025-06-18", "2025-11-25", crate::model::mcp::MODERN];
const MAX_AT_ONCE: usize = 4;

pub struct Suites {
    pub executable: Executable,
    /// This program, which is the suite's adapter and the fixtures' process.
    pub own_program: PathBuf,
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
    let findings = cases.iter().flat_map(|case| {
        case.findings.iter().map(|finding| {
            let subject = finding.subject.as_ref().map_or(case.title(), |part| format!("{}: {part}", case.title()));
            (case.check, finding.clone().about(&subject))
        })
    });
    let judged = check::suite(&plan.policy, findings.collect());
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

    let ran = || cases.iter().filter(|case| !matches!(case.verdict(), Verdict::Skip | Verdict::Unfinished));
    report.coverage.retain(|_, items| !items.is_empty());
    report.coverage.extend([
        (
            "suite".to_owned(),
            suite_version.iter().map(|version| format!("@modelcontextprotocol/conformance {version}")).collect(),
        ),
        ("modes".to_owned(), ran().map(|case| case.mode.to_owned()).collect()),
        ("transports".to_owned(), ran().map(|case| case.transport.to_owned()).collect()),
        ("scenarios".to_owned(), ran().map(|case| format!("{} {}", case.suite(), case.title())).collect()),
    ]);
    report.partial = suites.official.is_none() || suites.modes.len() < MODES.len();
    report.tallies = tallies(&cases);
    let written = publisher.conclude(&mut report);
    Ok((report, written))
}

/// The cases of each suite, mode and transport, by their worst outcome.
fn tallies(cases: &[Case]) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<Verdict>> = BTreeMap::new();
    cases
        .iter()
        .for_each(|case| groups.entry((case.suite(), case.mode, case.transport)).or_default().push(case.verdict()));
    let row = |((suite, mode, transport), verdicts): (&(&str, &str, &str), &Vec<Verdict>)| {
        let kinds: [&[Verdict]; 4] =
            [&[Verdict::Pass], &[Verdict::Warn], &[Verdict::Fail], &[Verdict::Skip, Verdict::Unfinished]];
        let counts =
            kinds.map(|kind| format!("{:>6}", verdicts.iter().filter(|verdict| kind.contains(verdict)).count()));
        format!("{suite:<10}{mode:<12}{transport:<9}{}", counts.concat())
    };
    ["suite     mode        transport  pass  warn  fail  skip".to_owned()]
        .into_iter()
        .chain(groups.iter().map(row))
        .collect()
}

fn cut_short() -> Finding {
    Finding::unfinished("the run ended first").fix("run again, with a longer --deadline if it ran out")
}

fn cannot_be_driven() -> Finding {
    Finding::skip("the client cannot be made to do this without a model")
}
