//! The result file: JSON lines, each appended by one write.

mod ending;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::ending::Ending;
use super::baseline::Gate;
use super::comparison::{Comparison, SeenChange};
use super::views::changes::HOW_TO_ACCEPT;
use super::{CheckResult, ClientResult, FORMAT, Mark, Outcome, Report, ScopeResult, Server, Source};
use crate::base::clock::now;
use crate::base::secrets::{Private, fingerprint};
use crate::base::{UsageError, lock};
use crate::check::changes::NOT_COMPARED;
use crate::model::change::Class;
use crate::model::profile::ANY;
use crate::model::stage::{Party, Stage};

const SCENARIO: &str = "agent-interop-smoke";
/// Another program may hold the lock for good.
const LOCK_TIME_LIMIT: Duration = Duration::from_secs(1);
/// A line must stay short enough to be read again. The report has every change, whole.
const CHANGES_IN_A_SUMMARY: usize = 100;
/// The client and the dimensions of a summary.
pub const ALL: &str = "all";
pub const RELEASE_GATE: &str = "release_gate";
pub const PARTIAL: &str = "partial";

/// One line of a result file.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Line<'a> {
    format: u32,
    run_id: &'a str,
    timestamp: String,
    scenario: &'a str,
    base_url: &'a str,
    /// Absent where `base_url` says it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a Target>,
    /// A client, `any` for the server's own checks, or `all` in a summary.
    client: &'a str,
    client_runtime_version: &'a str,
    /// A check id; in a summary, `release_gate` or `partial`.
    dimension: &'a str,
    outcome: Outcome,
    failure_attribution: Party,
    #[serde(flatten)]
    details: Details<'a>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Details<'a> {
    Failure {
        subject: Option<&'a str>,
        /// Absent for an imitated client.
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Source>,
        /// Only for a change of the catalogue, whose code is then the dimension.
        #[serde(flatten)]
        change: Option<ChangeDetails<'a>>,
        stage: Stage,
        message: &'a str,
        fix: &'a str,
    },
    Summary {
        success: bool,
        /// A run can fail and be incomplete too. Not every stored line says so.
        #[cfg_attr(test, schemars(skip_serializing_if = "std::ops::Not::not"))]
        complete: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        regression_gate: Option<&'a Gate>,
        /// From `--deploy-id` or `DEPLOY_ID`.
        #[serde(skip_serializing_if = "Option::is_none")]
        deploy_id: Option<&'a str>,
        skipped: &'a [String],
        tester_version: &'a str,
        duration_ms: u64,
        server: &'a Server,
        clients: &'a [ClientResult],
        stages: &'a BTreeMap<Stage, Mark>,
        scopes: Vec<ScopeCount>,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ChangeDetails<'a> {
    class: Class,
    path: &'a str,
    // A summary has `clients` and `scopes` of another type, and one reader takes both kinds of line.
    affected_clients: &'a [String],
    affected_scopes: &'a [String],
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScopeCount {
    pub scope: String,
    pub tool_count: Option<usize>,
}

impl ScopeCount {
    fn of(scope: &ScopeResult) -> Self {
        Self { scope: scope.scope.clone(), tool_count: scope.tools.as_ref().map(Vec::len) }
    }
}

/// What tells a server from others with the same `base_url`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Target {
    /// Its name in a list of servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Stands for the redacted parts that are not named as credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Stands for those that are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_id: Option<String>,
    /// Whether its list holds another server with the same `base_url`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_twin: bool,
}

impl Target {
    pub fn new(private: &[Private]) -> Self {
        Self { id: fingerprint(private, false), credential_id: fingerprint(private, true), ..Self::default() }
    }
}

/// One run's handle on the file.
pub struct ResultFile {
    path: PathBuf,
    target: Option<Target>,
    /// The first write that fails ends the writing, and is reported when the run is over.
    file: Mutex<io::Result<File>>,
    /// The failures that have their line, by client, id and subject.
    written: Mutex<HashSet<(String, &'static str, Option<String>)>>,
}

fn unwritable(path: &Path, error: &io::Error) -> UsageError {
    UsageError(format!(
        "cannot write the result file {}: {error}\nname another with --result-file, or pass --no-result-file",
        path.display()
    ))
}

fn open_to_append(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent()
        && !folder.as_os_str().is_empty()
        && !folder.exists()
    {
        fs::create_dir_all(folder)?;
    }
    File::options().create(true).append(true).open(path)
}

/// The lock keeps two runs from both mending one torn line; where there is none, appending still works.
fn wait_for_lock(file: &File) {
    // There a lock makes every other read fail, even our own look at the file's ending.
    if cfg!(windows) {
        return;
    }
    let began = Instant::now();
    while matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) && began.elapsed() < LOCK_TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl ResultFile {
    pub fn open(path: &Path, target: &Target) -> Result<Self, UsageError> {
        let file = open_to_append(path).map_err(|error| unwritable(path, &error))?;
        let target = if *target == Target::default() { None } else { Some(target.clone()) };
        Ok(Self { path: path.to_owned(), target, file: Mutex::new(Ok(file)), written: Mutex::default() })
    }

    /// Appends a line for each of one client's failures that has none yet.
    pub fn failures(
        &self,
        run_id: &str,
        base_url: &str,
        runtime_version: &str,
        source: Source,
        checks: &[CheckResult],
    ) {
        for check in checks.iter().filter(|check| check.outcome == Mark::Fail) {
            let is_new = lock(&self.written).insert((check.client.clone(), check.id, check.subject.clone()));
            if !is_new {
                continue;
            }
            let Some(advice) = &check.advice else { continue };
            self.append(&Line {
                format: FORMAT,
                run_id,
                timestamp: now(),
                scenario: SCENARIO,
                base_url,
                target: self.target.as_ref(),
                client: &check.client,
                client_runtime_version: runtime_version,
                dimension: check.id,
                outcome: Outcome::Fail,
                failure_attribution: advice.failure_attribution,
                details: Details::Failure {
                    subject: check.subject.as_deref(),
                    source: (source == Source::Real).then_some(source),
                    change: None,
                    stage: check.stage,
                    message: &check.message,
                    fix: &advice.fix,
                },
            });
        }
    }

    /// Appends a line for each change that trips the gate.
    fn changes(&self, report: &Report, comparison: &Comparison, runtime_version: Option<&str>) {
        for SeenChange { change, clients, scopes, .. } in comparison.failing() {
            self.append(&Line {
                format: FORMAT,
                run_id: &report.run_id,
                timestamp: now(),
                scenario: SCENARIO,
                base_url: &report.base_url,
                target: self.target.as_ref(),
                client: ANY,
                client_runtime_version: runtime_version.unwrap_or(report.tester_version),
                dimension: &change.code,
                outcome: Outcome::Fail,
                failure_attribution: if change.code == NOT_COMPARED { Party::Unknown } else { Party::Server },
                details: Details::Failure {
                    subject: Some(&change.subject),
                    source: None,
                    change: Some(ChangeDetails {
                        class: change.class,
                        path: &change.path,
                        affected_clients: clients,
                        affected_scopes: scopes,
                    }),
                    stage: change.stage(),
                    message: &change.message,
                    fix: HOW_TO_ACCEPT,
                },
            });
        }
    }

    /// Appends the summary, and says whether every line of the run was written.
    pub fn finish(
        self,
        report: &Report,
        runtime_version: Option<&str>,
        deploy_id: Option<&str>,
    ) -> Result<(), UsageError> {
        let mut gate = report.regression_gate.clone();
        if let Some(gate) = &mut gate {
            self.changes(report, &gate.comparison, runtime_version);
            gate.comparison.changes.truncate(CHANGES_IN_A_SUMMARY);
            for seen in &mut gate.comparison.changes {
                seen.change.example = None;
                seen.change.words.clear();
            }
        }
        let versions =
            report.clients.iter().map(|client| format!("{}={}", client.client, client.client_runtime_version));
        self.append(&Line {
            format: FORMAT,
            run_id: &report.run_id,
            timestamp: now(),
            scenario: SCENARIO,
            base_url: &report.base_url,
            target: self.target.as_ref(),
            client: ALL,
            client_runtime_version: runtime_version.unwrap_or(&versions.collect::<Vec<_>>().join(",")),
            dimension: if report.partial { PARTIAL } else { RELEASE_GATE },
            outcome: report.outcome,
            failure_attribution: report.failure_attribution,
            details: Details::Summary {
                success: report.success,
                complete: report.complete,
                regression_gate: gate.as_ref(),
                deploy_id,
                skipped: &report.skipped,
                tester_version: report.tester_version,
                duration_ms: report.duration_ms,
                server: &report.server,
                clients: &report.clients,
                stages: &report.stages,
                scopes: report.scopes.iter().map(ScopeCount::of).collect(),
            },
        });
        match &*lock(&self.file) {
            Ok(_) => Ok(()),
            Err(error) => Err(unwritable(&self.path, error)),
        }
    }

    fn append(&self, line: &Line<'_>) {
        let mut state = lock(&self.file);
        let Ok(file) = state.as_mut() else { return };
        wait_for_lock(file);
        let is_a_file = file.metadata().is_ok_and(|about| about.is_file());
        let ending = if is_a_file { Ending::of(&self.path).unwrap_or_default() } else { Ending::default() };
        let written = serde_json::to_string(line)
            .map_err(io::Error::from)
            .and_then(|line| file.write_all(&ending.followed_by(&line)));
        file.unlock().ok();
        if let Err(error) = written {
            *state = Err(error);
        }
    }
}
