//! `clients verify` and `clients conformance`, and the two commands that the latter starts itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};

use super::console::{self, Progress};
use super::views::ViewArgs;
use super::{EXIT_FAILED, own_program};
use crate::base::UsageError;
use crate::base::secrets::public_url;
use crate::check::calls;
use crate::config::Plan;
use crate::config::args::{NetworkArgs, ResultArgs, RunArgs, seconds};
use crate::config::env::Env;
use crate::config::network::parse_target;
use crate::config::server::{Server, find_program};
use crate::demo::site::Site;
use crate::demo::{fixtures, stdio};
use crate::real::conformance::{self, MODES, Suites, adapter};
use crate::real::drive::{Executable, Kind};
use crate::real::verify::verify;
use crate::run::until_interrupted;

const CONFORMANCE_DEADLINE: Duration = Duration::from_secs(3600);
const MODE_CHOICES: [&str; 4] = ["all", MODES[0], MODES[1], MODES[2]];

#[derive(Subcommand)]
pub(super) enum DriveCommand {
    /// Have a real client sign in to a server, list its tools and call the safe ones
    Verify(VerifyArgs),
    /// Test a client with the official conformance suite and our fixtures
    Conformance(ConformanceArgs),
    #[command(hide = true)]
    Adapter {
        client: Kind,
        executable: PathBuf,
        #[arg(value_parser = seconds)]
        timeout: Duration,
        url: String,
    },
    #[command(hide = true)]
    Fixture { name: String, mode: String },
}

#[derive(Args)]
pub(super) struct VerifyArgs {
    /// The MCP endpoint, or a bare origin [default: `url` in smoke.toml]
    url: Option<String>,
    /// The command that starts a local server, for the client to reach over stdio
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,
    /// The client to drive
    #[arg(long, value_enum)]
    client: Kind,
    /// Its executable [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    executable: Option<String>,
    /// Where [login] and [client.NAME] are [default: ./smoke.toml, if present]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A program that signs in: it is given the authorization URL, and prints the callback URL
    #[arg(long, value_name = "PROGRAM ARG…")]
    login_command: Option<String>,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    network: NetworkArgs,
    #[command(flatten)]
    view: ViewArgs,
}

#[derive(Args)]
pub(super) struct ConformanceArgs {
    /// The client's executable, by name or path
    executable: String,
    /// Which client it is [default: by the executable's name]
    #[arg(long, value_enum)]
    client: Option<Kind>,
    /// The executable of an installed @modelcontextprotocol/conformance; without it, only the fixtures run
    #[arg(long, value_name = "PATH")]
    conformance_cli: Option<String>,
    /// The protocol versions to test
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "all", value_parser = MODE_CHOICES)]
    mode: Vec<String>,
    /// The limit for one step of the client's [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The limit for the whole run [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    deadline: Option<Duration>,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    view: ViewArgs,
}

pub(super) async fn drive(command: DriveCommand, env: &Env) -> Result<u8, UsageError> {
    match command {
        DriveCommand::Verify(args) => verify_server(args, env).await,
        DriveCommand::Conformance(args) => test_client(args, env).await,
        DriveCommand::Adapter { client, executable, timeout, url } => {
            run_adapter(&Executable { kind: client, path: executable }, timeout, &url, env).await
        }
        DriveCommand::Fixture { name, mode } => serve_fixture(&name, &mode).await,
    }
}

/// What the official suite starts as its client: it drives the real one to the scenario's server.
async fn run_adapter(executable: &Executable, timeout: Duration, url: &str, env: &Env) -> Result<u8, UsageError> {
    let url = parse_target(url)?;
    let network = NetworkArgs { timeout: Some(timeout), ..NetworkArgs::default() };
    let plan = Plan::for_results(url.clone(), &RunArgs { network, ..RunArgs::unrecorded() }, env)?;
    let wire = plan.wire()?;
    match until_interrupted(&wire, console::interrupted(), adapter::play(executable, url, &wire, env)).await {
        Ok(()) => Ok(0),
        Err(problem) => {
            console::say(&wire.secrets.redact(&problem));
            Ok(EXIT_FAILED)
        }
    }
}

/// What a real client starts as its stdio server.
async fn serve_fixture(name: &str, mode: &str) -> Result<u8, UsageError> {
    let Some(fixture) = fixtures::ALL.iter().find(|fixture| fixture.name == name) else {
        return Err(UsageError(format!("there is no fixture `{name}`")));
    };
    let site = Site::new(String::new(), &fixture.server);
    fixtures::prepare(&site, mode, false);
    Ok(stdio::serve(&site, None).await.unwrap_or(EXIT_FAILED))
}

async fn verify_server(args: VerifyArgs, env: &Env) -> Result<u8, UsageError> {
    let executable = Executable::find(Some(args.client), args.executable.as_deref(), env)?;
    let name = args.client.names().0;
    // A real client makes only the calls that are safe unasked.
    let skip = ["scopes", "writes", calls::CONTRACT.id].map(str::to_owned).to_vec();
    let run = RunArgs {
        profile: vec![name.to_owned()],
        config: args.config,
        login_command: args.login_command,
        results: args.results,
        network: args.network,
        skip,
        ..RunArgs::default()
    };
    let mut files = args.view.files(&run, env)?;
    files.reads("the client's executable", Some(&executable.path));
    for word in &args.command {
        files.reads("part of the server's command", Some(Path::new(word)));
    }
    files.check()?;
    let mut plan = Plan::load(Server::given(args.url.as_deref(), &args.command, env)?, &run, env)?;
    plan.network.keep_traffic = args.view.needs_traffic();
    plan.policy.skip = Default::default();
    plan.policy.contract.calls.clear();
    let progress = Progress::start(&format!("driving the real {name} to {}", public_url(&plan.network.target)));
    let (report, written) = verify(&plan, &executable, env, console::interrupted()).await?;
    drop(progress);
    args.view.conclude(&report, written, env)
}

async fn test_client(args: ConformanceArgs, env: &Env) -> Result<u8, UsageError> {
    let suites = Suites {
        executable: Executable::find(args.client, Some(&args.executable), env)?,
        own_program: own_program()?,
        official: args
            .conformance_cli
            .map(|path| {
                find_program(&path, env.path(), None).map_err(|error| UsageError(format!("--conformance-cli: {error}")))
            })
            .transpose()?,
        modes: MODES.into_iter().filter(|mode| args.mode.iter().any(|asked| asked == mode || asked == "all")).collect(),
    };
    let name = suites.executable.kind.names().0;
    let subject = url::Url::parse(&format!("client:{name}")).map_err(|error| UsageError(error.to_string()))?;
    // Every server of the suites is on loopback, so no proxy applies and no address is too private.
    let network = NetworkArgs {
        timeout: args.timeout,
        deadline: args.deadline.or(Some(CONFORMANCE_DEADLINE)),
        allow_private: true,
        ..NetworkArgs::default()
    };
    let run = RunArgs { network, results: args.results, ..RunArgs::default() };
    let mut files = args.view.files(&run, env)?;
    files.reads("the client's executable", Some(&suites.executable.path));
    files.reads("the file of --conformance-cli", suites.official.as_deref());
    files.check()?;
    let plan = Plan::for_results(subject, &run, env)?;
    let progress = Progress::start(&format!("testing the real {name}"));
    let (report, written) =
        conformance::test_client(&plan, &suites, &env.basic(), &|case| progress.show(case), console::interrupted())
            .await?;
    drop(progress);
    args.view.conclude(&report, written, env)
}
