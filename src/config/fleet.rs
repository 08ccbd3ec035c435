//! Several servers into a plan each. No server gets a credential that could be another's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use url::Url;

use super::args::RunArgs;
use super::contract::is_bearer_variable;
use super::env::Env;
use super::file::{DEFAULT_NAME, File, ScopeEntry, own_url};
use super::targets::{self, Entry};
use super::{Plan, WRITE_SWITCHES, capacity, skip};
use crate::base::secrets::public_url;
use crate::base::source::Source;
use crate::base::{UsageError, text};
use crate::protocol::store::resource_key;
use crate::wire::Hosts;

const DEFAULT_JOBS: usize = 16;
/// The reports of so many servers fit into the memory that a run may take.
const MAX_SERVERS: usize = 10_000;
/// The same for the views that list every check.
const MAX_SERVERS_IN_FULL: usize = 1_000;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Several servers")]
pub struct FleetArgs {
    /// Test the servers in this file: a URL a line, a client's mcpServers JSON, or a server.json
    #[arg(long, value_name = "FILE")]
    pub targets: Option<PathBuf>,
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
    /// Whether the run is one of several servers.
    pub fn applies(&self, urls: &[String]) -> bool {
        urls.len() > 1 || self.targets.is_some() || self.shard.is_some()
    }
}

/// The plans for several servers, and how they are run together.
pub struct Fleet {
    /// Each with its name in the list, if it has one.
    pub plans: Vec<(Option<String>, Plan)>,
    pub jobs: usize,
    /// For all of them together.
    pub deadline: Option<Duration>,
    /// Whether a view needs the passed and skipped checks. The JSON always has them.
    pub keeps_every_check: bool,
    pub notices: Vec<String>,
}

/// Whether a variable speaks of one server's credentials.
fn is_for_one_server(name: &str) -> bool {
    is_bearer_variable(name) || is_an_expectation(name) || WRITE_SWITCHES.contains(&name)
}

fn is_an_expectation(name: &str) -> bool {
    (name.starts_with("EXPECTED_") && name.ends_with("_TOOLS_JSON"))
        || (name.starts_with("EXPECT_") && name.ends_with("_TOOLS_MIN"))
}

impl Fleet {
    pub fn load(urls: &[String], fleet: &FleetArgs, args: &RunArgs, env: &Env) -> Result<Self, UsageError> {
        refuse_what_is_for_one(args)?;
        let listed = entries(urls, fleet)?;
        let mut notices = Vec::new();
        let (file, owner) = contract(args, env, &listed, &mut notices)?;
        if owner.is_none() {
            refuse_what_needs_an_owner(args, env)?;
        }
        let neutral_env = env.only(|name| !is_for_one_server(name));
        let no_file = File::none();
        let hosts = Arc::<Hosts>::default();
        let namesakes = count_by_public_url(&listed, env);
        let mut plans = Vec::new();
        for entry in share(listed, fleet)? {
            let located = |error: UsageError| UsageError(format!("{}: {error}", entry.place));
            let (server, header) = entry.resolve(env).map_err(located)?;
            let owns = owner.as_ref() == Some(&server.url);
            let mut args = RunArgs { enable_writes: args.enable_writes && owns, ..args.clone() };
            args.network.header = header;
            args.login_command.take_if(|_| !owns);
            let file = if owns || owner.is_none() { &file } else { &no_file };
            let env = if owns { env } else { &neutral_env };
            let has_twin = namesakes.get(&public_url(&server.url)).is_some_and(|count| *count > 1);
            let mut plan = Plan::new(Some(server), &args, env, file).map_err(located)?;
            plan.shared_hosts = Some(hosts.clone());
            plan.results.target.name.clone_from(&entry.name);
            plan.results.target.has_twin = has_twin;
            plans.push((entry.name, plan));
        }
        if let Some(owner) = owner {
            notices.push(format!("{} applies only to {}", file.source.name, public_url(&owner)));
        } else {
            let unused = variables(env, is_for_one_server);
            if !unused.is_empty() {
                notices.push(format!("not used, since it is not said which server they are for: {unused}"));
            }
        }
        let wanted = fleet.jobs.map_or(DEFAULT_JOBS, usize::from).min(plans.len());
        let clients = plans.iter().map(|(_, plan)| plan.policy.profiles.len()).max().unwrap_or_default();
        let jobs = capacity::jobs_within_open_files(wanted, clients);
        if jobs < wanted {
            notices
                .push(format!("the limit of open files (ulimit -n) allows only {} at once", text::count(jobs, "job")));
        }
        Ok(Self { plans, jobs, deadline: args.network.deadline, keeps_every_check: false, notices })
    }

    /// For the views that list passed and skipped checks too.
    pub fn keep_every_check(&mut self) -> Result<(), UsageError> {
        if self.plans.len() > MAX_SERVERS_IN_FULL {
            return Err(UsageError(format!(
                "-v, --html, --junit and --har have a limit of {MAX_SERVERS_IN_FULL} servers, and these are {}; \
                 use --report, or split the list with --shard",
                self.plans.len()
            )));
        }
        self.keeps_every_check = true;
        Ok(())
    }
}

/// How many servers of the whole list are shown under each URL or command.
fn count_by_public_url(listed: &[Entry], env: &Env) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    // Another shard's entry may need a variable that is not set here.
    for (server, _) in listed.iter().filter_map(|entry| entry.resolve(env).ok()) {
        *counts.entry(public_url(&server.url)).or_default() += 1;
    }
    counts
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

/// Writes, a login and expected tools make sense for one server only, so the file must say which.
fn refuse_what_needs_an_owner(args: &RunArgs, env: &Env) -> Result<(), UsageError> {
    let given = if args.enable_writes {
        "--enable-writes".to_owned()
    } else if args.login_command.is_some() {
        "--login-command".to_owned()
    } else {
        variables(env, is_an_expectation)
    };
    if given.is_empty() {
        return Ok(());
    }
    Err(UsageError(format!("{given} needs a smoke.toml whose `url` says which of the servers it is for")))
}

/// The names of the variables that are set and pass the test, as a sorted list.
fn variables(env: &Env, test: fn(&str) -> bool) -> String {
    text::list(env.names().filter(|name| test(name)).collect::<BTreeSet<_>>())
}

/// The `smoke.toml`, and the listed server that it is for if it is not for all.
fn contract(
    args: &RunArgs,
    env: &Env,
    listed: &[Entry],
    notices: &mut Vec<String>,
) -> Result<(File, Option<Url>), UsageError> {
    let path = args.config.as_deref().unwrap_or(Path::new(DEFAULT_NAME));
    if args.config.is_none() && !path.exists() {
        return Ok((File::none(), None));
    }
    let named = own_url(&Source::read(path)?, env)?;
    let owner = named.as_ref().and_then(|named| meant_by(named, listed, env));
    if owner.is_none()
        && let Some(named) = named
    {
        let problem = format!("{} is for {}, which is not one of these servers", path.display(), public_url(&named));
        if args.config.is_some() {
            return Err(UsageError(problem));
        }
        notices.push(format!("{problem}, so it is ignored"));
        return Ok((File::none(), None));
    }
    let file =
        File::find(args.config.as_deref(), None, env, &skip::unused_tables(&skip::read(&args.skip)?), &mut Vec::new())?;
    let entries = &file.entries;
    let holds_credentials = entries.login.is_some()
        || !entries.client.is_empty()
        || entries.guards.foreign_token.is_some()
        || entries.scope.values().any(ScopeEntry::holds_a_secret);
    if owner.is_none() && holds_credentials {
        return Err(UsageError(format!(
            "{} holds credentials, which would go to every server; set its `url` to the one that they are for",
            file.source.name
        )));
    }
    Ok((file, owner))
}

/// The listed URL itself; or, where either is a bare origin, the only one on that origin.
fn meant_by(named: &Url, listed: &[Entry], env: &Env) -> Option<Url> {
    let urls = listed.iter().filter_map(|entry| entry.address(env)?.ok());
    let near: Vec<Url> = urls.filter(|url| url.origin() == named.origin()).collect();
    if let Some(exact) = near.iter().find(|url| resource_key(url) == resource_key(named)) {
        return Some(exact.clone());
    }
    match near.as_slice() {
        [only] if only.path() == "/" || named.path() == "/" => Some(only.clone()),
        _ => None,
    }
}

/// The whole list, without repeats.
fn entries(urls: &[String], fleet: &FleetArgs) -> Result<Vec<Entry>, UsageError> {
    let mut entries: Vec<Entry> =
        urls.iter().enumerate().map(|(index, url)| Entry::url(format!("URL number {}", index + 1), url)).collect();
    if let Some(path) = &fleet.targets {
        entries.extend(targets::read(path)?);
    }
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.fields.to_string()));
    Ok(entries)
}

/// This shard's part of the list.
fn share(entries: Vec<Entry>, fleet: &FleetArgs) -> Result<Vec<Entry>, UsageError> {
    let (index, of) = fleet.shard.unwrap_or((1, 1));
    let total = entries.len();
    if index > total {
        return Err(UsageError(format!("shard {index} has no server to test, since the list has {total}")));
    }
    let own: Vec<Entry> = entries.into_iter().skip(index - 1).step_by(of).collect();
    if own.len() > MAX_SERVERS {
        return Err(UsageError(format!(
            "one run has a limit of {MAX_SERVERS} servers, and these are {}; split the list with --shard",
            own.len()
        )));
    }
    Ok(own)
}
