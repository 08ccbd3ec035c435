//! `run` and `init`.

use std::path::Path;
use std::time::Instant;

use super::EXIT_FAILED;
use super::console::{self, Progress};
use super::views::{ViewArgs, exit_code};
use crate::base::secrets::{MASK, public_url};
use crate::base::{UsageError, disk, text};
use crate::config::args::{NetworkArgs, RunArgs};
use crate::config::env::Env;
use crate::config::file::{DEFAULT_NAME, File};
use crate::config::fleet::{Fleet, FleetArgs};
use crate::config::network::parse_target;
use crate::config::server::Server;
use crate::config::{Plan, WRITE_SWITCHES};
use crate::report::views::terminal;
use crate::report::{Mark, Outcome, fleet};
use crate::run::{self, Finished};
use crate::setup::init;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The MCP endpoint, or a bare origin; or several [default: `url` in smoke.toml]
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// The command that starts a local server, to test over stdio
    #[arg(last = true, conflicts_with_all = ["urls", "targets", "shard"])]
    command: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    view: ViewArgs,
}

pub(super) async fn command(args: Args, env: &Env) -> Result<u8, UsageError> {
    let mut files = args.view.files(&args.run, env)?;
    files.reads("the file of --targets", args.fleet.targets.as_deref());
    for word in &args.command {
        files.reads("part of the server's command", Some(Path::new(word)));
    }
    files.check()?;
    if args.fleet.applies(&args.urls) {
        let servers = Fleet::load(&args.urls, &args.fleet, &args.run, env)?;
        for launch in servers.plans.iter().filter_map(|(_, plan)| plan.network.command.as_ref()) {
            let folder = launch.folder.clone().unwrap_or_default();
            for word in launch.arguments.iter().map(Path::new).chain([launch.program.as_path()]) {
                files.reads("part of a server's command", Some(&folder.join(word)));
            }
        }
        files.check()?;
        return survey(servers, &args.view, env).await;
    }
    let server = Server::given(args.urls.first().map(String::as_str), &args.command, env)?;
    run(Plan::load(server, &args.run, env)?, &args.view, env).await
}

async fn survey(mut servers: Fleet, view: &ViewArgs, env: &Env) -> Result<u8, UsageError> {
    if view.needs_every_check() {
        servers.keep_every_check()?;
    }
    for notice in &servers.notices {
        console::say(&format!("note: {notice}"));
    }
    for (_, plan) in &mut servers.plans {
        plan.network.keep_traffic = view.needs_traffic();
    }
    let total = text::count(servers.plans.len(), "server");
    let began = Instant::now();
    let progress = Progress::start(&format!("testing {total}"));
    let done =
        run::fleet::survey(servers, |done| progress.show(&format!("{done} of {total} done")), console::interrupted())
            .await?;
    drop(progress);
    let report = fleet::FleetReport::new(&done.reports, &done.packed, began.elapsed());
    let shown = view.show(&done.reports, &report, || report.render(view.verbose), env);
    done.written.and(shown).map(|()| exit_code(report.outcome))
}

async fn execute(plan: &Plan) -> Result<Finished, UsageError> {
    let verb = if plan.wait.is_zero() { "testing" } else { "waiting for, then testing" };
    let progress = Progress::start(&format!(
        "{verb} {} as {}",
        public_url(&plan.network.target),
        text::list(plan.policy.profiles.iter().map(|profile| &profile.name))
    ));
    run::execute(plan, &|client, stage| progress.reached(client, stage), console::interrupted()).await
}

pub(super) async fn run(mut plan: Plan, view: &ViewArgs, env: &Env) -> Result<u8, UsageError> {
    plan.network.keep_traffic = view.needs_traffic();
    let Finished { report, written, .. } = execute(&plan).await?;
    view.conclude(&report, written, env)
}

pub(super) async fn init(url: &str, path: &Path, network: NetworkArgs, env: &Env) -> Result<u8, UsageError> {
    if path.symlink_metadata().is_ok() {
        return Err(UsageError(format!(
            "{} exists, and init overwrites nothing; name another file with --config",
            path.display()
        )));
    }
    let target = parse_target(url)?;
    // Looking around is no occasion for a dry run, whatever the environment says.
    let env = env.only(|name| !WRITE_SWITCHES.contains(&name));
    let has_login = !target.username().is_empty() || target.password().is_some();
    let plan = Plan::new(Some(target.into()), &RunArgs { network, ..RunArgs::unrecorded() }, &env, &File::none())?;
    let Finished { report, record, secrets, .. } = execute(&plan).await?;
    if report.outcome != Outcome::Pass {
        console::print(&format!("{}\n", terminal::render(&report, 0)))?;
    }
    let url_is_secret = has_login || report.base_url.contains(MASK);
    let Some(draft) = init::draft(&plan, &secrets, &report, &record, url_is_secret) else {
        console::error(&format!("no client works, so {} was not written", path.display()));
        return Ok(exit_code(report.outcome).max(EXIT_FAILED));
    };
    disk::create(path, draft.as_bytes()).map_err(|error| disk::unwritable(path, &error))?;
    let flag = if path == Path::new(DEFAULT_NAME) { String::new() } else { format!(" --config {}", path.display()) };
    let caveat = if report.stages.values().any(|mark| *mark == Mark::Fail) {
        "; it will fail until the server's faults above are mended"
    } else {
        ""
    };
    let variable = if url_is_secret { "set MCP_URL to the URL with its credential, and " } else { "" };
    console::print(&format!("wrote {}; {variable}run it with `mcp-smoke run{flag}`{caveat}", path.display()))
        .map(|()| 0)
}
