//! Where a run's results go, and what they are held to.

use std::path::PathBuf;

use super::args::ResultArgs;
use super::env::Env;
use crate::base::UsageError;
use crate::model::snapshot::Snapshot;
use crate::report::baseline::{Baseline, Baselines, Destination};
use crate::report::results::{ResultFile, Target};

const DEFAULT_RESULT_FILE: &str = "results/interop.jsonl";
pub const VARIABLES: [&str; 3] = ["INTEROP_RESULT_FILE", "CLIENT_RUNTIME_VERSION", "DEPLOY_ID"];

pub struct Results {
    pub file: Option<PathBuf>,
    /// In place of each client's own version.
    pub runtime_version: Option<String>,
    pub deploy_id: Option<String>,
    pub target: Target,
    pub baselines: Baselines,
    /// Whether the report is to hold the catalogue. That takes further requests, so a run that shows none says no.
    pub reports_catalogue: bool,
    /// For `diff`: the catalogue whose widgets and schemas are tried, in place of a baseline's.
    pub earlier: Option<Snapshot>,
}

impl Results {
    pub fn new(args: &ResultArgs, env: &Env) -> Result<Self, UsageError> {
        let file = args
            .result_file
            .clone()
            .unwrap_or_else(|| env.get("INTEROP_RESULT_FILE").unwrap_or(DEFAULT_RESULT_FILE).into());
        // A pipeline passes an unset variable as an empty flag.
        let flagged = args.deploy_id.as_deref().map(str::trim).filter(|id| !id.is_empty());
        Ok(Self {
            file: if args.no_result_file { None } else { Some(file) },
            runtime_version: env.get("CLIENT_RUNTIME_VERSION").map(str::to_owned),
            deploy_id: flagged.or(env.get("DEPLOY_ID")).map(str::to_owned),
            target: Target::default(),
            baselines: Baselines {
                gate: args.baseline_report.as_deref().map(Baseline::read).transpose()?,
                destination: args.write_baseline.as_deref().map(Destination::new).transpose()?,
            },
            reports_catalogue: true,
            earlier: None,
        })
    }

    pub fn keeps_catalogue(&self) -> bool {
        self.reports_catalogue || self.baselines.gate.is_some() || self.baselines.destination.is_some()
    }

    pub fn earlier_catalogue(&self) -> Option<&Snapshot> {
        self.earlier.as_ref().or_else(|| self.baselines.gate.as_ref()?.catalogue.as_ref())
    }

    pub fn open(&self) -> Result<Option<ResultFile>, UsageError> {
        self.file.as_deref().map(|path| ResultFile::open(path, &self.target)).transpose()
    }
}
