//! `diff`: two catalogues, each from a file or from a live server.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::run::execute;
use super::views::{exit_code, write_json};
use super::{EXIT_INCOMPLETE, console};
use crate::base::UsageError;
use crate::base::text::{self, printable};
use crate::config::args::{NetworkArgs, RunArgs};
use crate::config::env::Env;
use crate::config::fleet::{Fleet, FleetArgs};
use crate::config::server::Server;
use crate::config::{Plan, WRITE_SWITCHES};
use crate::model::profile::Library;
use crate::model::snapshot::{self, Address, Snapshot};
use crate::model::stage::Stage;
use crate::report::Mark;
use crate::report::baseline::read_catalogue;
use crate::report::catalogue::Seen;
use crate::report::comparison::Comparison;
use crate::report::diff::Diff;
use crate::run::Finished;

/// These show nothing of the catalogue.
const SKIPPED: [Stage; 4] = [Stage::Transport, Stage::Guards, Stage::Writes, Stage::Documents];

#[derive(clap::Args)]
pub(super) struct Args {
    /// What clients have now: a baseline, a JSON report, or a URL that begins with https:// or http://
    old: String,
    /// What they will get: the same kinds
    new: String,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Count changes to review as breaking
    #[arg(long)]
    strict: bool,
    /// List every change
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Clients to look at a live server as [default: those of the other side's file, else the usual four]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    profile: Vec<String>,
    /// How to sign in to a live server, and its scopes [default: ./smoke.toml, if present]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A program that signs in: it is given the authorization URL, and prints the callback URL
    #[arg(long, value_name = "PROGRAM ARG…")]
    login_command: Option<String>,
    #[command(flatten)]
    network: NetworkArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// One of the two catalogues.
struct Side {
    name: String,
    seen: Seen,
    /// Only a live server has one.
    address: Option<Address>,
    is_complete: bool,
}

pub(super) async fn command(args: Args, env: &Env) -> Result<u8, UsageError> {
    let old_file = read_if_a_file(&args.old)?;
    let new_file = read_if_a_file(&args.new)?;
    let library = Library::load()?;
    let mut plans = plans(&args, old_file.as_ref().or(new_file.as_ref()), &library, env)?;
    let mut profiles = plans.first().map(|plan| plan.policy.profiles.clone()).unwrap_or_default();
    profiles.extend_from_slice(library.all());

    let old = side(old_file, plans.first_mut(), None).await?;
    let Some(mut old) = old else { return Ok(EXIT_INCOMPLETE) };
    let new = side(new_file, plans.last_mut(), Some(&old.seen.snapshot)).await?;
    let Some(mut new) = new else { return Ok(EXIT_INCOMPLETE) };
    for address in old.address.iter().chain(&new.address) {
        old.seen.snapshot = old.seen.snapshot.without(address);
        new.seen.snapshot = new.seen.snapshot.without(address);
    }
    require_a_common_view(&old, &new)?;

    let comparison = Comparison::new(&old.seen.snapshot, &new.seen, &profiles, args.strict).await;
    let diff = Diff::new(old.name, new.name, comparison, new.address.is_some(), old.is_complete && new.is_complete);
    match args.format {
        Format::Text => console::print(&diff.text(console::layout(args.verbose, env)))?,
        Format::Markdown => console::print(&diff.markdown())?,
        Format::Json => console::stream(|out| write_json(&diff, out))?,
    }
    Ok(exit_code(diff.outcome))
}

fn is_a_url(word: &str) -> bool {
    word.contains("://")
}

fn read_if_a_file(word: &str) -> Result<Option<Side>, UsageError> {
    if is_a_url(word) {
        return Ok(None);
    }
    let path = Path::new(word);
    if !path.exists() {
        return Err(UsageError(format!("there is no file {word}; a live server's URL must begin with https://")));
    }
    let seen = Seen { snapshot: read_catalogue(path)?, ..Seen::default() };
    Ok(Some(Side { name: printable(word), seen, address: None, is_complete: true }))
}

/// One for each live server. Two are planned as a fleet, so that neither gets the other's credentials.
fn plans(args: &Args, file: Option<&Side>, library: &Library, env: &Env) -> Result<Vec<Plan>, UsageError> {
    let env = env.only(|name| !WRITE_SWITCHES.contains(&name));
    let mut flags = RunArgs {
        profile: args.profile.clone(),
        config: args.config.clone(),
        login_command: args.login_command.clone(),
        network: args.network.clone(),
        skip: SKIPPED.map(|stage| stage.name().to_owned()).into(),
        ..RunArgs::unrecorded()
    };
    if let Some(file) = file.filter(|_| flags.profile.is_empty()) {
        (flags.profile, _) = snapshot::names(file.seen.snapshot.views.keys());
        flags.profile.retain(|name| library.all().iter().any(|profile| profile.name == *name));
    }
    let urls: Vec<String> = [&args.old, &args.new].into_iter().filter(|word| is_a_url(word)).cloned().collect();
    match urls.as_slice() {
        [] => Ok(Vec::new()),
        [url] => Ok(vec![Plan::load(Server::given(Some(url), &[], &env)?, &flags, &env)?]),
        _ => {
            let fleet = Fleet::load(&urls, &FleetArgs::default(), &flags, &env).map_err(|error| {
                UsageError(format!("{error}\nor write a baseline of one server, and compare that with the other"))
            })?;
            for notice in &fleet.notices {
                console::say(&format!("note: {notice}"));
            }
            Ok(fleet.plans.into_iter().map(|(_, plan)| plan).collect())
        }
    }
}

/// The file's catalogue, or else the live one. `None` if no client gets the tools; the reason is then shown.
async fn side(
    file: Option<Side>,
    plan: Option<&mut Plan>,
    earlier: Option<&Snapshot>,
) -> Result<Option<Side>, UsageError> {
    let (None, Some(plan)) = (&file, plan) else { return Ok(file) };
    plan.results.earlier = earlier.cloned();
    let Finished { mut report, endpoint, record, .. } = execute(plan).await?;
    let seen = report.catalogue.take().unwrap_or_default();
    let mut lines = report.notices.iter().map(|notice| format!("note: {notice}")).collect::<Vec<_>>();
    let has_every_view = seen.snapshot.views.len() == record.journeys.len() + record.scopes.len();
    if !has_every_view {
        for cause in report.causes().iter().filter(|cause| cause.mark > Mark::Warn) {
            lines.push(cause.title());
            lines.extend(cause.messages.iter().take(1).map(|message| format!("    {message}")));
            lines.push(format!("    fix: {}", cause.advice.fix));
        }
    }
    console::say(&lines.join("\n"));
    if seen.snapshot.views.is_empty() {
        console::error(&format!("no client got the tools of {}, so nothing was compared", report.base_url));
        return Ok(None);
    }
    Ok(Some(Side {
        name: report.base_url,
        seen,
        address: Some(Address::of(&endpoint)),
        is_complete: !record.cut_short,
    }))
}

fn require_a_common_view(old: &Side, new: &Side) -> Result<(), UsageError> {
    let (before, after) = (&old.seen.snapshot.views, &new.seen.snapshot.views);
    if before.keys().any(|viewer| after.contains_key(viewer)) {
        return Ok(());
    }
    let [before, after] = [before, after].map(|views| text::list(views.keys().map(ToString::to_string)));
    Err(UsageError(format!("nothing can be compared: {} was seen as {before}, and {} as {after}", old.name, new.name)))
}
