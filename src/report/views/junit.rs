//! The report as JUnit XML: a suite for each client, and a test case for each check.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::base::UsageError;
use crate::report::comparison::{Comparison, SeenChange};
use crate::report::{CheckResult, Mark, Report};

pub fn render(reports: &[Report]) -> Result<String, UsageError> {
    let mut document = quick_junit::Report::new("mcp-smoke");
    document.set_time(Duration::from_millis(reports.iter().map(|report| report.duration_ms).max().unwrap_or_default()));
    for report in reports {
        let prefix = if reports.len() > 1 { format!("{} ", report.base_url) } else { String::new() };
        for checks in report.checks.chunk_by(|a, b| a.client == b.client) {
            let owner = checks.first().map_or("", CheckResult::owner);
            let cases = checks.iter().map(|check| case(report, check)).collect();
            document.add_test_suite(suite(report, &format!("{prefix}{owner}"), cases));
        }
        document.add_test_suite(suite(report, &format!("{prefix}run"), cases_of_the_run(report)));
        if let Some(gate) = report.regression_gate.as_ref().filter(|gate| !gate.comparison.changes.is_empty()) {
            let cases = gate.comparison.changes.iter().map(|seen| case_of_change(&gate.comparison, seen)).collect();
            document.add_test_suite(suite(report, &format!("{prefix}changes"), cases));
        }
    }
    document.to_string().map_err(|error| UsageError(format!("cannot make the JUnit report: {error}")))
}

fn suite(report: &Report, name: &str, cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    suite.add_property(("base_url", report.base_url.as_str()));
    for mut case in cases {
        case.set_classname(name);
        suite.add_test_case(case);
    }
    suite
}

fn status(mark: Mark, message: &str, description: &str) -> TestCaseStatus {
    let mut status = match mark {
        Mark::Pass | Mark::Warn => TestCaseStatus::success(),
        Mark::Skip => TestCaseStatus::skipped(),
        Mark::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Mark::Incomplete => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(message).set_description(description);
    status
}

fn case(report: &Report, check: &CheckResult) -> TestCase {
    let name = match &check.subject {
        Some(subject) => format!("{} [{subject}]", check.id),
        None => check.id.to_owned(),
    };
    let description = description(check);
    // JUnit has no expected failure. By custom one is skipped, so that it shows but does not count.
    let status = if report.is_known_failure(check) {
        status(Mark::Skip, &format!("known failure: {}", check.message), &description)
    } else {
        status(check.mark(), &check.message, &description)
    };
    let mut case = TestCase::new(name, status);
    if let Some(advice) = &check.advice {
        case.status.set_type(advice.failure_attribution.to_string());
    }
    if check.outcome == Mark::Warn {
        case.set_system_out(format!("warning: {description}"));
    }
    case
}

fn case_of_change(comparison: &Comparison, seen: &SeenChange) -> TestCase {
    let change = &seen.change;
    let mut lines = vec![seen.sentence()];
    lines.extend(seen.details().iter().map(|(label, text)| format!("{label}: {text}")));
    let description = lines.join("\n");
    let place = format!("{} {}", change.subject, change.path);
    let mark = comparison.mark(seen);
    let mut case =
        TestCase::new(format!("{} [{}]", change.code, place.trim_end()), status(mark, &change.message, &description));
    if mark != Mark::Fail {
        let prefix = if mark == Mark::Warn { "warning: " } else { "" };
        case.set_system_out(format!("{prefix}{description}"));
    }
    case
}

fn description(check: &CheckResult) -> String {
    let mut lines = vec![check.told()];
    if let Some(advice) = &check.advice {
        lines.push(format!("fault: {}", advice.failure_attribution));
        lines.extend(advice.evidence.controls.iter().map(|control| format!("control: {control}")));
        lines.push(format!("fix: {}", advice.fix));
        lines.push(format!("see: {}", advice.reference));
        if let Some(curl) = &advice.evidence.curl {
            lines.push(format!("repeat: {curl}"));
        }
    }
    lines.join("\n")
}

/// What no single check says: whether the run was finished, and whether the gate holds.
fn cases_of_the_run(report: &Report) -> Vec<TestCase> {
    let finished = if report.complete { Mark::Pass } else { Mark::Incomplete };
    let complete = status(finished, "the run could not be finished", &report.notices.join("\n"));
    let mut cases = vec![TestCase::new("complete", complete)];
    if let Some(gate) = &report.regression_gate {
        let details: Vec<String> = gate.details().iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let holds = status(gate.outcome().into(), &gate.headline(), &details.join("\n"));
        cases.push(TestCase::new("regression_gate", holds));
    }
    cases
}
