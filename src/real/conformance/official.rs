//! Runs `@modelcontextprotocol/conformance` a scenario at a time, and reads the checks that it writes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Bench, Case, adapter, cannot_be_driven, cut_short};
use crate::base::{UsageError, json, text};
use crate::check::{self, Finding, real};
use crate::model::stage::Party;
use crate::real::drive::{Sandbox, version_in};
use crate::wire::{Settings, Wire};

/// These measure time, so nothing runs beside them.
const TIMED: [&str; 1] = ["sse-retry"];
/// A scenario is several steps of the client's.
const STEPS: u32 = 4;

/// Returns the suite's version too.
pub async fn run(bench: &Bench<'_>, program: &Path) -> Result<(String, Vec<Case>), UsageError> {
    let unusable = |why: String| {
        UsageError(format!(
            "--conformance-cli: {} is not the conformance suite: {}",
            program.display(),
            text::excerpt(&why)
        ))
    };
    let ask = async |arguments: &[&str]| Sandbox::new(bench.wire, program, bench.env)?.start(arguments)?.finish().await;
    let version = version_in(&ask(&["--version"]).await.map_err(unusable)?)
        .ok_or_else(|| unusable("it prints no version".to_owned()))?;
    let due = scenarios(&ask(&["list", "--client"]).await.map_err(unusable)?, &bench.suites.modes);
    if due.is_empty() {
        return Err(unusable("it lists no scenario for these modes".to_owned()));
    }
    let settings = Settings { timeout: bench.wire.settings.timeout * (STEPS + 1), ..bench.wire.settings.clone() };
    let patient = Wire::new(settings, bench.wire.secrets.clone()).map_err(UsageError)?;
    let one = async |(name, mode): (String, &'static str)| {
        (bench.progress)(&format!("official {mode} {name}"));
        let findings = match bench.wire.clock.within(false, play(bench, &patient, program, &name, mode)).await {
            Ok(Ok(findings)) => findings,
            Ok(Err(why)) => vec![
                Finding::unfinished(format!("the suite gave no result: {}", text::excerpt(&why)))
                    .fix("run the scenario by hand, and check --conformance-cli"),
            ],
            Err(_) => vec![cut_short()],
        };
        vec![Case {
            check: &real::OFFICIAL,
            mode,
            transport: if name.starts_with("auth/") { "oauth" } else { "http" },
            name,
            findings,
        }]
    };
    let (timed, others): (Vec<_>, Vec<_>) = due.into_iter().partition(|(name, _)| TIMED.contains(&name.as_str()));
    let mut cases = bench.each(others, &one).await;
    for scenario in timed {
        cases.extend(one(scenario).await);
    }
    Ok((version, cases))
}

/// From lines such as `  - tools_call [2025-06-18,2025-11-25]`.
fn scenarios(listing: &str, modes: &[&'static str]) -> Vec<(String, &'static str)> {
    let entries = listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(" ["));
    entries
        .flat_map(|(name, versions)| {
            modes.iter().filter(|mode| versions.contains(**mode)).map(|mode| (name.to_owned(), *mode))
        })
        .collect()
}

async fn play(
    bench: &Bench<'_>,
    wire: &Arc<Wire>,
    program: &Path,
    name: &str,
    mode: &str,
) -> Result<Vec<Finding>, String> {
    let (executable, step) = (&bench.suites.executable, bench.wire.settings.timeout);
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
    let (folder, limit) = (sandbox.path("results"), (step * STEPS).as_millis().to_string());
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
    let (_, complaint) = sandbox.start(&flags)?.output().await?;
    let written = crate::base::disk::files_under(&folder)
        .into_iter()
        .find(|path| path.ends_with("checks.json"))
        .ok_or_else(|| complaint.clone().unwrap_or_else(|| "it wrote no checks.json".to_owned()))?;
    let checks =
        json::parse(&std::fs::read(&written).map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
    let said = std::fs::read_to_string(written.with_file_name("stderr.txt")).unwrap_or_default();
    Ok(findings(&checks, complaint.is_none(), &said))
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
    let is_explained = worst.values().any(|finding| finding.verdict >= check::Verdict::Warn);
    let whole = match adapter_said.trim() {
        "" if !suite_passed && !is_explained => Finding::fail(Party::Client, "the client did not finish the scenario"),
        said if !suite_passed && !said.is_empty() => Finding::fail(Party::Client, text::excerpt(said)),
        _ if worst.is_empty() => Finding::skip("the suite checked nothing"),
        _ => Finding::pass("played to its end"),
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
