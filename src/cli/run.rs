//! `run`, against one server or several.

use std::path::Path;
use std::time::Instant;

use super::arguments::QUOTE_HEADERS;
use super::console::{self, Progress};
use super::views::{ViewArgs, exit_code};
use crate::base::secrets::public_url;
use crate::base::{UsageError, text};
use crate::config::Plan;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::config::fleet::{Fleet, FleetArgs};
use crate::config::network::parse_target;
use crate::config::server::Server;
use crate::report::fleet;
use crate::run::{self, Finished};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The MCP endpoint, or a bare origin; or several [default: `url` in smoke.toml]
    #[arg(value_name = "URL")]
    pub urls: Vec<String>,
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
    explain_stray_words(&args)?;
    run::warm_up::start();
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

/// Two usual slips leave a word where a URL belongs. It is not repeated, since it may be a header's secret.
fn explain_stray_words(args: &Args) -> Result<(), UsageError> {
    let Some(word) = args.urls.iter().find(|word| parse_target(word).is_err()) else { return Ok(()) };
    let is_unquoted = |header: &String| header.ends_with(':') || (!header.contains(' ') && args.urls.len() > 1);
    if args.run.network.header.iter().any(is_unquoted) {
        return Err(UsageError(format!("a word that is no URL stands where one belongs; {QUOTE_HEADERS}")));
    }
    if Path::new(word).is_file() {
        return Err(UsageError(
            "a file stands where a URL belongs; put `--` before a local server's command, --targets before a list \
             of servers, or --config before a configuration"
                .to_owned(),
        ));
    }
    Ok(())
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
    let shown = view.show(&done.reports, &report, || report.render(console::layout(view.verbose, env)), env);
    done.written.and(shown).map(|()| exit_code(report.outcome))
}

pub(super) async fn execute(plan: &Plan) -> Result<Finished, UsageError> {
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
    plan.results.reports_catalogue = view.has_json();
    let Finished { report, written, .. } = execute(&plan).await?;
    view.conclude(&report, written, env)
}
