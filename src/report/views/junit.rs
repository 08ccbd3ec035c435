//! The report as JUnit XML: a suite for each client, and a test case for each check.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::base::UsageError;
use crate::report::{CheckResult, Mark, Report};

pub fn render(reports: &[Report]) -> Result<String, UsageError> {
    let mut document = quick_junit::Report::new("mcp-smoke");
    document.set_time(Duration::from_millis(reports.iter().map(|report| report.duration_ms).max().unwrap_or_default()));
    for report in reports {
        let mut add = |name: &str, cases: Vec<TestCase>| {
            let name = if reports.len() > 1 { format!("{} {name}", report.base_url) } else { name.to_owned() };
            let mut suite = TestSuite::new(&name);
            suite.add_property(("base_url", report.base_url.as_str()));
            for mut case in cases {
                case.set_classname(&name);
                suite.add_test_case(case);
            }
            document.add_test_suite(suite);
        };
        for checks in report.checks.chunk_by(|a, b| a.client == b.client) {
            let cases = checks.iter().map(|check| case(check, report.is_known_failure(check)));
            add(checks.first().map_or("", CheckResult::owner), cases.collect());
        }
        add("run", of_the_run(report));
    }
    document.to_string().map_err(|error| UsageError(format!("cannot make the JUnit report: {error}")))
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

fn case(check: &CheckResult, is_known: bool) -> TestCase {
    let mut lines = vec![check.told()];
    if let Some(advice) = &check.advice {
        lines.push(format!("fault: {}", advice.failure_attribution));
        lines.extend(advice.evidence.controls.iter().map(|control| format!("control: {control}")));
        lines.extend([format!("fix: {}", advice.fix), format!("see: {}", advice.reference)]);
        lines.extend(advice.evidence.curl.iter().map(|curl| format!("repeat: {curl}")));
    }
    let name = check.subject.as_ref().map_or(check.id.to_owned(), |subject| format!("{} [{subject}]", check.id));
    // JUnit has no expected failure. By custom one is skipped, so that it shows but does not count.
    let (mark, prefix) = if is_known { (Mark::Skip, "known failure: ") } else { (check.mark(), "") };
    let mut case = TestCase::new(name, status(mark, &format!("{prefix}{}", check.message), &lines.join("\n")));
    if let Some(advice) = &check.advice {
        case.status.set_type(advice.failure_attribution.to_string());
    }
    if check.outcome == Mark::Warn {
        case.set_system_out(format!("warning: {}", lines.join("\n")));
    }
    case
}

/// What no single check says: whether the run was finished, and whether the gate holds.
fn of_the_run(report: &Report) -> Vec<TestCase> {
    let finished = if report.complete { Mark::Pass } else { Mark::Incomplete };
    let gate = report.regression_gate.iter().map(|gate| {
        let details: Vec<String> = gate.details().iter().map(|(name, value)| format!("{name}: {value}")).collect();
        TestCase::new("regression_gate", status(gate.outcome().into(), &gate.headline(), &details.join("\n")))
    });
    [TestCase::new("complete", status(finished, "the run could not be finished", &report.notices.join("\n")))]
        .into_iter()
        .chain(gate)
        .collect()
}
