//! Several servers into a plan each. No server gets a credential that could be another's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::args::RunArgs;
use super::contract::is_bearer_variable;
use super::env::Env;
use super::file::{DEFAULT_NAME, File, own_url};
use super::skip::Skips;
use super::targets::{self, Entry};
use super::{Plan, WRITE_SWITCHES};
use crate::source::Source;
use crate::wire::Hosts;
use crate::{UsageError, text};

const DEFAULT_JOBS: usize = 16;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Several servers")]
pub struct FleetArgs {
    /// Test the servers in this file: a URL a line, or a client's mcpServers JSON
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    /// How many servers to test at once [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Test only the Ith of N parts of the list, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(index, of)| index.trim().parse().ok().zip(of.trim().parse().ok()));
    numbers
        .filter(|(index, of)| (1..=*of).contains(index))
        .ok_or_else(|| "give I/N with I from 1 to N, such as 2/4".to_owned())
}

impl FleetArgs {
    pub fn applies(&self, urls: &[String]) -> bool {
        urls.len() > 1 || self.targets.is_some() || self.shard.is_some()
    }
}

pub struct Fleet {
    /// Each with its name in the list, if it has one.
    pub plans: Vec<(Option<String>, Plan)>,
    pub jobs: usize,
    /// For all of them together.
    pub deadline: Option<Duration>,
    pub notices: Vec<String>,
}

/// Whether a variable speaks of one server's credentials.
fn is_for_one_server(name: &str) -> bool {
    let expects = (name.starts_with("EXPECTED_") && name.ends_with("_TOOLS_JSON"))
        || (name.starts_with("EXPECT_") && name.ends_with("_TOOLS_MIN"));
    is_bearer_variable(name) || expects || WRITE_SWITCHES.contains(&name)
}

impl Fleet {
    pub fn load(urls: &[String], fleet: &FleetArgs, args: &RunArgs, env: &Env) -> Result<Self, UsageError> {
        refuse_what_is_for_one(args)?;
        let (file, owner) = contract(args, env)?;
        let (neutral, none, hosts) = (env.only(|name| !is_for_one_server(name)), File::none(), Arc::<Hosts>::default());
        let (mut plans, mut owner_is_listed) = (Vec::new(), false);
        for entry in entries(urls, fleet)? {
            let located = |error: UsageError| UsageError(format!("{}: {error}", entry.place));
            let (server, header) = entry.resolve(env).map_err(located)?;
            let owns = owner.as_ref().is_some_and(|owner| crate::saved::key(owner) == crate::saved::key(&server.url));
            owner_is_listed |= owns;
            let mut args = RunArgs { enable_writes: args.enable_writes && owns, ..args.clone() };
            args.network.header = header;
            let (file, env) = (if owns || owner.is_none() { &file } else { &none }, if owns { env } else { &neutral });
            let mut plan = Plan::new(Some(server), &args, env, file).map_err(located)?;
            plan.network.hosts = hosts.clone();
            plans.push((entry.name, plan));
        }
        if args.enable_writes && owner.is_none() {
            return Err(UsageError(
                "--enable-writes needs a smoke.toml whose `url` says which of the servers it is for".to_owned(),
            ));
        }
        let mut unused: Vec<&str> = env.names().filter(|name| is_for_one_server(name) && !owner_is_listed).collect();
        unused.sort_unstable();
        let notices = [
            owner.map(|owner| format!("{} applies only to {}", file.source.name, crate::secrets::public_url(&owner))),
            (!unused.is_empty())
                .then(|| format!("not used, since it is not said which server they are for: {}", text::list(unused))),
        ];
        Ok(Self {
            plans,
            jobs: fleet.jobs.map_or(DEFAULT_JOBS, usize::from),
            deadline: args.network.deadline,
            notices: notices.into_iter().flatten().collect(),
        })
    }
}

fn refuse_what_is_for_one(args: &RunArgs) -> Result<(), UsageError> {
    if !args.network.header.is_empty() {
        return Err(UsageError(
            "--header would go to every server; give each its own `headers` in a --targets JSON file".to_owned(),
        ));
    }
    if args.results.baseline_report.is_some() || args.results.write_baseline.is_some() {
        return Err(UsageError("a baseline is for one server; run that server by itself".to_owned()));
    }
    Ok(())
}

/// The `smoke.toml`, and the server that it is for if it is not for all.
fn contract(args: &RunArgs, env: &Env) -> Result<(File, Option<url::Url>), UsageError> {
    let path = args.config.as_deref().unwrap_or(Path::new(DEFAULT_NAME));
    if args.config.is_none() && !path.exists() {
        return Ok((File::none(), None));
    }
    let owner = own_url(&Source::read(path)?, env)?;
    let file = File::find(Some(path), None, env, &Skips::new(&args.skip)?.unused_tables(), &mut Vec::new())?;
    let entries = &file.entries;
    if owner.is_none()
        && (entries.login.is_some()
            || !entries.client.is_empty()
            || entries.scope.values().any(|scope| scope.token.is_some()))
    {
        return Err(UsageError(format!(
            "{} holds credentials, which would go to every server; set its `url` to the one that they are for",
            file.source.name
        )));
    }
    Ok((file, owner))
}

/// This shard's part of the list, without repeats.
fn entries(urls: &[String], fleet: &FleetArgs) -> Result<Vec<Entry>, UsageError> {
    let mut entries: Vec<Entry> =
        urls.iter().enumerate().map(|(index, url)| Entry::url(format!("URL number {}", index + 1), url)).collect();
    entries.extend(fleet.targets.as_deref().map(targets::read).transpose()?.into_iter().flatten());
    let mut seen = std::collections::HashSet::new();
    entries.retain(|entry| seen.insert(entry.fields.to_string()));
    let ((index, of), total) = (fleet.shard.unwrap_or((1, 1)), entries.len());
    if index > total {
        return Err(UsageError(format!("shard {index} has no server to test, since the list has {total}")));
    }
    Ok(entries.into_iter().skip(index - 1).step_by(of).collect())
}
