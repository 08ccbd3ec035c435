//! Runs `@modelcontextprotocol/conformance` a scenario at a time, and reads the checks that it writes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Bench, Case, adapter, cannot_be_driven, cut_short};
use crate::base::{UsageError, disk, json, text};
use crate::check::{Finding, Verdict, real};
use crate::model::stage::Party;
use crate::real::drive::{Sandbox, version_in};
use crate::wire::{Settings, Wire};

/// These measure time, so nothing runs beside them.
const TIMED: [&str; 1] = ["sse-retry"];
/// A scenario is several steps of the client's.
const STEPS: u32 = 4;

/// Plays the suite's scenarios for the chosen modes. Returns the suite's version too.
pub async fn run(bench: &Bench<'_>, program: &Path) -> Result<(String, Vec<Case>), UsageError> {
    let unusable = |why: &str| {
        let why = text::excerpt(why);
        UsageError(format!("--conformance-cli: {} is not the conformance suite: {why}", program.display()))
    };
    let printed = ask(bench, program, &["--version"]).await.map_err(|why| unusable(&why))?;
    let version = version_in(&printed).ok_or_else(|| unusable("it prints no version"))?;
    let listing = ask(bench, program, &["list", "--client"]).await.map_err(|why| unusable(&why))?;
    let due = scenarios(&listing, &bench.suites.modes);
    if due.is_empty() {
        return Err(unusable("it lists no scenario for these modes"));
    }
    let settings = Settings { timeout: bench.wire.settings.timeout * (STEPS + 1), ..bench.wire.settings.clone() };
    let patient = Wire::new(settings, bench.wire.secrets.clone()).map_err(UsageError)?;
    let (timed, others): (Vec<_>, Vec<_>) = due.into_iter().partition(|(name, _)| TIMED.contains(&name.as_str()));
    let run_one = async |(name, mode)| vec![run_scenario(bench, &patient, program, name, mode).await];
    let mut cases = bench.each(others, &run_one).await;
    for (name, mode) in timed {
        cases.push(run_scenario(bench, &patient, program, name, mode).await);
    }
    Ok((version, cases))
}

/// What the suite prints for these arguments.
async fn ask(bench: &Bench<'_>, program: &Path, arguments: &[&str]) -> Result<String, String> {
    let sandbox = Sandbox::new(bench.wire, program, bench.env)?;
    Ok(sandbox.start(arguments)?.finish().await?)
}

async fn run_scenario(bench: &Bench<'_>, wire: &Arc<Wire>, program: &Path, name: String, mode: &'static str) -> Case {
    (bench.progress)(&format!("official {mode} {name}"));
    let findings = match bench.wire.clock.within(false, play(bench, wire, program, &name, mode)).await {
        Ok(Ok(findings)) => findings,
        Ok(Err(why)) => {
            let unfinished = Finding::unfinished(format!("the suite gave no result: {}", text::excerpt(&why)));
            vec![unfinished.fix("run the scenario by hand, and check --conformance-cli")]
        }
        Err(_) => vec![cut_short()],
    };
    let transport = if name.starts_with("auth/") { "oauth" } else { "http" };
    Case { check: &real::OFFICIAL, mode, transport, name, findings }
}

/// From lines such as `  - tools_call [2025-06-18,2025-11-25]`.
fn scenarios(listing: &str, modes: &[&'static str]) -> Vec<(String, &'static str)> {
    let mut due = Vec::new();
    for line in listing.lines() {
        let Some(entry) = line.trim().strip_prefix("- ") else { continue };
        let Some((name, versions)) = entry.split_once(" [") else { continue };
        for mode in modes {
            if versions.contains(mode) {
                due.push((name.to_owned(), *mode));
            }
        }
    }
    due
}

async fn play(
    bench: &Bench<'_>,
    wire: &Arc<Wire>,
    program: &Path,
    name: &str,
    mode: &str,
) -> Result<Vec<Finding>, String> {
    let executable = &bench.suites.executable;
    let step = bench.wire.settings.timeout;
    if !executable.kind.can(adapter::needs(name)) {
        return Ok(vec![cannot_be_driven()]);
    }
    let mut sandbox = Sandbox::new(wire, program, bench.env)?;
    // The suite splits its command at spaces, and hands it to a shell.
    sandbox.set([("SMOKE_ADAPTER", &bench.suites.own_program), ("SMOKE_CLIENT", &executable.path)]);
    let command = format!(
        "exec \"$SMOKE_ADAPTER\" clients adapter {} \"$SMOKE_CLIENT\" {}",
        executable.kind.names().0,
        step.as_secs_f64()
    );
    let folder = sandbox.path("results");
    let limit = (step * STEPS).as_millis().to_string();
    let flags = [
        "client",
        "--scenario",
        name,
        "--spec-version",
        mode,
        "--command",
        &command,
        "--timeout",
        &limit,
        "--output-dir",
        &folder.to_string_lossy(),
    ];
    let output = sandbox.start(&flags)?.output().await?;
    read_results(&folder, output.complaint)
}

/// Reads what the suite wrote for one scenario. `complaint` is its error output, if it did not pass.
fn read_results(folder: &Path, complaint: Option<String>) -> Result<Vec<Finding>, String> {
    let Some(path) = disk::files_under(folder).into_iter().find(|path| path.ends_with("checks.json")) else {
        return Err(complaint.unwrap_or_else(|| "it wrote no checks.json".to_owned()));
    };
    let bytes = std::fs::read(&path).map_err(|error| error.to_string())?;
    let checks = json::parse(&bytes).map_err(|error| error.to_string())?;
    let adapter_said = std::fs::read_to_string(path.with_file_name("stderr.txt")).unwrap_or_default();
    Ok(findings(&checks, complaint.is_none(), &adapter_said))
}

/// The worst of each check id, and one finding for the scenario itself. Some scenarios want the client to fail.
fn findings(checks: &Value, suite_passed: bool, adapter_said: &str) -> Vec<Finding> {
    let mut worst: BTreeMap<&str, Finding> = BTreeMap::new();
    for check in json::items(checks) {
        let words = text::excerpt(check["errorMessage"].as_str().or(check["description"].as_str()).unwrap_or_default());
        let finding = match check["status"].as_str() {
            Some("SUCCESS") => Finding::pass(words),
            Some("WARNING") => Finding::warn(Party::Client, words),
            Some("FAILURE") => Finding::fail(Party::Client, words),
            Some("SKIPPED") => Finding::skip(words),
            _ => continue,
        };
        let id = check["id"].as_str().unwrap_or_default();
        if worst.get(id).is_none_or(|known| known.verdict < finding.verdict) {
            worst.insert(id, finding.about(id));
        }
    }
    let is_explained = worst.values().any(|finding| finding.verdict >= Verdict::Warn);
    let adapter_said = adapter_said.trim();
    let whole = if !suite_passed && !adapter_said.is_empty() {
        Finding::fail(Party::Client, text::excerpt(adapter_said))
    } else if !suite_passed && !is_explained {
        Finding::fail(Party::Client, "the client did not finish the scenario")
    } else if worst.is_empty() {
        Finding::skip("the suite checked nothing")
    } else {
        Finding::pass("played to its end")
    };
    [whole].into_iter().chain(worst.into_values()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::check::Verdict::{Fail, Pass, Skip};

    #[test]
    fn only_the_scenarios_of_the_modes_are_due() {
        let listing = "Client scenarios:\n  - a [2025-06-18,2025-11-25]\n  - auth/b [2026-07-28]\n  - c [extension]";
        assert_eq!(
            scenarios(listing, &["2025-11-25", "2026-07-28"]),
            [("a".to_owned(), "2025-11-25"), ("auth/b".to_owned(), "2026-07-28")]
        );
    }

    #[test]
    fn the_suite_decides_whether_a_clients_error_is_a_failure() {
        let verdicts = |statuses: &[&str], passed: bool, said: &str| {
            let checks = statuses.iter().map(|status| json!({"id": "a", "status": status})).collect();
            findings(&checks, passed, said).iter().map(|finding| finding.verdict).collect::<Vec<_>>()
        };
        assert_eq!(verdicts(&["SUCCESS", "INFO"], true, "refused the issuer"), [Pass, Pass]);
        assert_eq!(verdicts(&["SUCCESS"], false, "crashed"), [Fail, Pass]);
        assert_eq!(verdicts(&["SUCCESS", "FAILURE", "SUCCESS"], false, ""), [Pass, Fail]);
        assert_eq!(verdicts(&["INFO"], true, ""), [Skip]);
    }
}
