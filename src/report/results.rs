//! The result file: JSON lines, each appended by one write.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::build::{Builder, now};
use super::{CheckResult, FORMAT, Mark, Report};
use crate::{UsageError, lock};

const SCENARIO: &str = "agent-interop-smoke";

pub struct ResultFile {
    path: PathBuf,
    /// The first write that fails ends the writing, and is reported when the run is over.
    file: Mutex<io::Result<File>>,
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
        Ok(Self { path: path.to_owned(), file: Mutex::new(Ok(file)) })
    }

    pub fn failures(&self, run: &Builder<'_>, checks: &[CheckResult]) {
        for (check, advice) in checks
            .iter()
            .filter(|check| check.outcome == Mark::Fail)
            .filter_map(|check| Some((check, check.advice.as_ref()?)))
        {
            self.append(&json!({
                "format": FORMAT,
                "kind": "failure",
                "run_id": run.run_id,
                "timestamp": now(),
                "scenario": SCENARIO,
                "base_url": run.base_url,
                "client": check.client,
                "client_runtime_version": run.runtime_version(&check.client),
                "dimension": check.id,
                "subject": check.subject,
                "stage": check.stage,
                "outcome": check.outcome,
                "failure_attribution": advice.failure_attribution,
                "message": check.message,
                "fix": advice.fix,
            }));
        }
    }

    /// Appends the summary, and says whether every line of the run was written.
    pub fn finish(self, report: &Report, runtime_version: Option<&str>) -> Result<(), UsageError> {
        let versions =
            report.clients.iter().map(|client| format!("{}={}", client.client, client.client_runtime_version));
        self.append(&json!({
            "format": FORMAT,
            "kind": "summary",
            "run_id": report.run_id,
            "timestamp": now(),
            "scenario": SCENARIO,
            "base_url": report.base_url,
            "client": "all",
            "client_runtime_version": runtime_version.map_or_else(|| versions.collect::<Vec<_>>().join(","), str::to_owned),
            "dimension": if report.partial { "partial" } else { "release_gate" },
            "outcome": report.outcome,
            "success": report.success,
            "failure_attribution": report.failure_attribution,
            "skipped": report.skipped,
            "tester_version": report.tester_version,
            "duration_ms": report.duration_ms,
            "server": report.server,
            "clients": report.clients,
            "stages": report.stages,
            "scopes": report.scopes.iter().map(|scope| json!({"scope": scope.scope, "tool_count": scope.tools.as_ref().map(Vec::len)})).collect::<Vec<_>>(),
        }));
        lock(&self.file).as_ref().map(drop).map_err(|error| unwritable(&self.path, error))
    }

    fn append(&self, line: &Value) {
        let mut state = lock(&self.file);
        let Ok(file) = state.as_mut() else { return };
        // The lock keeps two runs from both mending one torn line; where there is none, appending still works.
        file.lock().ok();
        let torn = file.metadata().is_ok_and(|about| about.is_file()) && ends_mid_line(&self.path).unwrap_or(false);
        let written = file.write_all(format!("{}{line}\n", if torn { "\n" } else { "" }).as_bytes());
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
