//! The result file: JSON lines, each appended by one write.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::build::now;
use super::{CheckResult, ClientResult, FORMAT, Mark, Outcome, Report, Server, Source};
use crate::baseline::Gate;
use crate::stage::{Party, Stage};
use crate::{UsageError, lock};

const SCENARIO: &str = "agent-interop-smoke";
/// Another program may hold the lock for good.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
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
        skipped: &'a [String],
        tester_version: &'a str,
        duration_ms: u64,
        server: &'a Server,
        clients: &'a [ClientResult],
        stages: &'a BTreeMap<Stage, Mark>,
        scopes: Vec<ScopeCount>,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScopeCount {
    pub scope: String,
    pub tool_count: Option<usize>,
}

pub struct ResultFile {
    path: PathBuf,
    /// The first write that fails ends the writing, and is reported when the run is over.
    file: Mutex<io::Result<File>>,
    /// The failures that have their line, by client, id and subject.
    told: Mutex<HashSet<(String, &'static str, Option<String>)>>,
}

fn unwritable(path: &Path, error: &io::Error) -> UsageError {
    UsageError(format!(
        "cannot write the result file {}: {error}\nname another with --result-file, or pass --no-result-file",
        path.display()
    ))
}

impl ResultFile {
    pub fn open(path: &Path) -> Result<Self, UsageError> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        let file = folder
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| File::options().create(true).append(true).open(path))
            .map_err(|error| unwritable(path, &error))?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(Ok(file)), told: Mutex::default() })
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
        let is_new =
            |check: &CheckResult| lock(&self.told).insert((check.client.clone(), check.id, check.subject.clone()));
        let failed = checks.iter().filter(|check| check.outcome == Mark::Fail && is_new(check));
        for (check, advice) in failed.filter_map(|check| Some((check, check.advice.as_ref()?))) {
            self.append(&Line {
                format: FORMAT,
                run_id,
                timestamp: now(),
                scenario: SCENARIO,
                base_url,
                client: &check.client,
                client_runtime_version: runtime_version,
                dimension: check.id,
                outcome: Outcome::Fail,
                failure_attribution: advice.failure_attribution,
                details: Details::Failure {
                    subject: check.subject.as_deref(),
                    source: Some(source).filter(|source| *source == Source::Real),
                    stage: check.stage,
                    message: &check.message,
                    fix: &advice.fix,
                },
            });
        }
    }

    /// Appends the summary, and says whether every line of the run was written.
    pub fn finish(self, report: &Report, runtime_version: Option<&str>) -> Result<(), UsageError> {
        let versions =
            report.clients.iter().map(|client| format!("{}={}", client.client, client.client_runtime_version));
        self.append(&Line {
            format: FORMAT,
            run_id: &report.run_id,
            timestamp: now(),
            scenario: SCENARIO,
            base_url: &report.base_url,
            client: ALL,
            client_runtime_version: runtime_version.unwrap_or(&versions.collect::<Vec<_>>().join(",")),
            dimension: if report.partial { PARTIAL } else { RELEASE_GATE },
            outcome: report.outcome,
            failure_attribution: report.failure_attribution,
            details: Details::Summary {
                success: report.success,
                complete: report.complete,
                regression_gate: report.regression_gate.as_ref(),
                skipped: &report.skipped,
                tester_version: report.tester_version,
                duration_ms: report.duration_ms,
                server: &report.server,
                clients: &report.clients,
                stages: &report.stages,
                scopes: report
                    .scopes
                    .iter()
                    .map(|scope| ScopeCount {
                        scope: scope.scope.clone(),
                        tool_count: scope.tools.as_ref().map(Vec::len),
                    })
                    .collect(),
            },
        });
        lock(&self.file).as_ref().map(drop).map_err(|error| unwritable(&self.path, error))
    }

    fn append(&self, line: &Line<'_>) {
        let mut state = lock(&self.file);
        let Ok(file) = state.as_mut() else { return };
        // The lock keeps two runs from both mending one torn line; where there is none, appending still works.
        let began = Instant::now();
        while matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) && began.elapsed() < LOCK_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        let torn = file.metadata().is_ok_and(|about| about.is_file()) && ends_mid_line(&self.path).unwrap_or(false);
        let written = serde_json::to_string(line)
            .map_err(io::Error::from)
            .and_then(|line| file.write_all(format!("{}{line}\n", if torn { "\n" } else { "" }).as_bytes()));
        file.unlock().ok();
        if let Err(error) = written {
            *state = Err(error);
        }
    }
}

fn ends_mid_line(path: &Path) -> io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}
