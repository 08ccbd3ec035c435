//! Turns findings into a report, and writes the result lines as soon as they are known.

use url::Url;

use crate::base::secrets::{Secrets, public_url};
use crate::base::{UsageError, text};
use crate::check::{Judged, Verdict};
use crate::config::Plan;
use crate::config::results::Results;
use crate::model::record::ClientRun;
use crate::report::build::{self, Builder, Facts, Start};
use crate::report::comparison::Comparison;
use crate::report::results::ResultFile;
use crate::report::{CheckResult, Report};

pub struct Publisher<'a> {
    builder: Builder<'a>,
    results: &'a Results,
    /// A file that cannot be opened costs the result lines, but not the report.
    file: Result<Option<ResultFile>, UsageError>,
}

impl<'a> Publisher<'a> {
    pub fn new(plan: &'a Plan, secrets: &'a Secrets, endpoint: &Url, start: Start) -> Self {
        let builder = Builder {
            policy: &plan.policy,
            secrets,
            run_id: text::random_id(),
            base_url: public_url(endpoint),
            start,
            runtime_version: plan.results.runtime_version.as_deref(),
            target: &plan.network.target,
            user_headers: &plan.network.headers,
            ca_file: plan.network.ca_file.as_deref(),
        };
        Self { builder, results: &plan.results, file: plan.results.open() }
    }

    pub fn has_a_file(&self) -> bool {
        matches!(self.file, Ok(Some(_)))
    }

    /// Redacts the findings of a client, or without one those of the server, and appends the failures among them.
    pub fn findings(&self, client: Option<&ClientRun>, judged: Vec<Judged>) -> Vec<CheckResult> {
        let builder = &self.builder;
        let checks = builder.checks(client, judged);
        if let Ok(Some(file)) = &self.file {
            let version = builder.runtime_version(client);
            file.failures(&builder.run_id, &builder.base_url, &version, build::source(client), &checks);
        }
        checks
    }

    /// Appends the failures at once. The other findings are redacted at the end, when every secret is known.
    pub fn failures(&self, client: Option<&ClientRun>, judged: &[Judged]) {
        let failing: Vec<_> = judged.iter().filter(|judged| judged.finding.verdict == Verdict::Fail).cloned().collect();
        // Even an empty list would have the search for secrets built, which each new token undoes.
        if !failing.is_empty() {
            self.findings(client, failing);
        }
    }

    pub fn report(&self, facts: Facts<'_>, checks: Vec<CheckResult>) -> Report {
        self.builder.report(facts, checks)
    }

    /// Applies the baselines and appends the summary. The error is the first thing that could not be written.
    pub fn conclude(self, report: &mut Report, comparison: Option<Comparison>) -> Result<(), UsageError> {
        let results = self.results;
        let baseline = results.baselines.apply(report, comparison);
        if let Some(file) = self.file? {
            file.finish(report, results.runtime_version.as_deref(), results.deploy_id.as_deref())?;
            report.appended_to.clone_from(&results.file);
        }
        baseline
    }
}
