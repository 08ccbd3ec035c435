//! Flags, environment and `smoke.toml` into one validated plan. A flag beats the environment, which beats the file.

pub mod args;
mod browser;
pub mod capacity;
pub mod contract;
mod credential;
pub mod env;
pub mod file;
pub mod fleet;
mod login;
pub mod network;
mod profiles;
pub mod results;
mod scopes;
pub mod server;
mod skip;
pub mod targets;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::args::RunArgs;
use self::env::Env;
use self::file::File;
use self::network::parse_target;
pub use self::profiles::find_profile;
use self::results::Results;
use self::server::Server;
use crate::base::secrets::Secrets;
use crate::base::{UsageError, text};
use crate::check::Check;
use crate::model::contract::{Contract, Credential};
use crate::model::directory;
use crate::model::oauth::StaticClients;
use crate::model::policy::Policy;
use crate::model::profile::{Library, Profile};
use crate::model::stage::Stage;
use crate::protocol::oauth::LoginSettings;
use crate::protocol::store::Store;
use crate::report::results::Target;
use crate::wire::child::Launch;
use crate::wire::{self, Hosts, Wire};

/// The variables that do what `--enable-writes` does.
pub const WRITE_SWITCHES: [&str; 2] = ["SMOKE_ENABLE_WRITES", "MCP_SMOKE_ENABLE_WRITES"];

/// Everything that a run will do, checked before any request is sent.
///
/// A run does not change it, so one plan can be carried out any number of times.
pub struct Plan {
    pub(crate) policy: Policy,
    pub(crate) network: wire::Settings,
    /// In a fleet, the queues that all its runs share, so that together they do not overload a host.
    pub(crate) shared_hosts: Option<Arc<Hosts>>,
    /// Those that the user gave. Each run takes a copy, and adds what it learns to that.
    pub(crate) secrets: Secrets,
    /// The client that the tester is when it imitates nobody.
    pub(crate) tester: Arc<Profile>,
    pub(crate) login: Option<Arc<LoginSettings>>,
    /// With `--render`: the browser.
    pub(crate) render: Option<Launch>,
    pub(crate) static_clients: StaticClients,
    /// How long to wait for the server to come up.
    pub(crate) wait: Duration,
    pub(crate) burst: Option<u32>,
    pub(crate) reuse_registration: bool,
    pub(crate) store: Option<Store>,
    pub(crate) results: Results,
    pub(crate) notices: Vec<String>,
}

#[derive(clap::Parser)]
#[command(no_binary_name = true)]
struct Arguments {
    url: Option<String>,
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

impl Plan {
    /// From the arguments of `mcp-smoke run`, less those that choose a view, and as that command
    /// reads the environment and `smoke.toml`.
    pub fn from_args(arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> Result<Self, UsageError> {
        let arguments = <Arguments as clap::Parser>::try_parse_from(arguments.into_iter().map(Into::into))
            .map_err(|error| UsageError(error.to_string()))?;
        let env = Env::of_process();
        Self::load(Server::given(arguments.url.as_deref(), &arguments.command, &env)?, &arguments.run, &env)
    }

    /// A wire for one run. What it learns, of secrets and of the server's limits, ends with it.
    pub(crate) fn wire(&self) -> Result<Arc<Wire>, UsageError> {
        let secrets = Secrets::default();
        secrets.absorb(&self.secrets);
        let settings = wire::Settings { hosts: self.shared_hosts.clone().unwrap_or_default(), ..self.network.clone() };
        Wire::new(settings, Arc::new(secrets)).map_err(UsageError)
    }

    pub(crate) fn is_stdio(&self) -> bool {
        self.policy.is_stdio
    }

    /// Whether a check is to be made, and so the requests that it needs.
    pub(crate) fn wants(&self, check: &Check) -> bool {
        check.is_wanted(&self.policy.skip)
    }

    /// Whether `--header` gives every request a token, so that no client signs in.
    pub(crate) fn has_token_header(&self) -> bool {
        self.network.headers.get("authorization").is_some_and(|value| !value.starts_with("Basic "))
    }

    /// For a command that walks no path of its own: it has no contract, credential or forward proxy.
    pub(crate) fn for_results(subject: Url, args: &RunArgs, env: &Env) -> Result<Self, UsageError> {
        let env = env.only(|name| results::VARIABLES.contains(&name));
        let mut plan = Self::new(Some(subject.into()), args, &env, &File::none())?;
        plan.policy.profiles.clear();
        Ok(plan)
    }

    /// Reads the named or the found `smoke.toml`.
    pub(crate) fn load(target: Option<Server>, args: &RunArgs, env: &Env) -> Result<Self, UsageError> {
        let mut notices = Vec::new();
        let file = File::find(
            args.config.as_deref(),
            target.as_ref().map(|target| &target.url),
            env,
            &skip::unused_tables(&skip::read(&args.skip)?),
            &mut notices,
        )?;
        Ok(Self { notices, ..Self::new(target, args, env, &file)? })
    }

    /// `target` is the server that a flag or a variable names; without one, the file must name it.
    pub(crate) fn new(target: Option<Server>, args: &RunArgs, env: &Env, file: &File) -> Result<Self, UsageError> {
        let written = server_in(file)?;
        let Some(target) = target.or(written) else {
            return Err(UsageError(
                "no server to test: give its URL or `-- COMMAND`, or set `url` in smoke.toml".to_owned(),
            ));
        };
        let library = Library::load()?;
        let secrets = Secrets::default();
        let is_stdio = target.command.is_some();
        target.hide_from(&secrets);
        for secret in &file.secrets {
            secrets.learn(secret);
        }
        let results = Results { target: Target::new(&target.private_parts()), ..Results::new(&args.results, env)? };
        let profiles = profiles::select(&library, args, env, file, is_stdio)?;
        let enable_writes = args.enable_writes || env.flag(WRITE_SWITCHES[0])? || env.flag(WRITE_SWITCHES[1])?;
        let skip = skip::read(&args.skip)?;
        let options = contract::Options {
            enable_writes: enable_writes && !skip.stage(Stage::Writes),
            assert_scopes: !skip.stage(Stage::Scopes),
            is_stdio,
        };
        let contract = contract::read(file, env, options)?;
        hide_contract(&contract, &target.url, &secrets);
        let wait = args.wait.unwrap_or_default();
        let store = env.state_folder().map(Store);
        if args.reuse_registration && store.is_none() {
            return Err(UsageError("--reuse-registration needs a folder: set HOME or MCP_SMOKE_STATE_DIR".to_owned()));
        }
        Ok(Self {
            network: network::settings(target, &args.network, wait, env, &profiles, &secrets)?,
            tester: library.tester()?,
            login: login::settings(file, args.login_command.as_deref(), env, &secrets)?,
            render: if args.render { Some(browser::for_widgets(file, env)?) } else { None },
            static_clients: login::static_clients(file, &library, &profiles, &secrets)?,
            shared_hosts: None,
            burst: args.burst,
            reuse_registration: args.reuse_registration,
            results,
            notices: Vec::new(),
            secrets,
            policy: Policy {
                contract,
                directories: directory::select(&args.directory)?,
                skip,
                strict: args.strict,
                is_stdio,
                profiles,
                library,
            },
            wait,
            store,
        })
    }
}

/// The server that `url` in the file names.
fn server_in(file: &File) -> Result<Option<Server>, UsageError> {
    let Some(written) = &file.entries.url else { return Ok(None) };
    let url = parse_target(written.get_ref()).map_err(|error| file.error(written, error))?;
    Ok(Some(url.into()))
}

/// Remembers the contract's credentials, and what may be secret in the URLs of its documents.
fn hide_contract(contract: &Contract, target: &Url, secrets: &Secrets) {
    for scope in &contract.scopes {
        match &scope.credential {
            Credential::Bearer(bearer) => secrets.add(&bearer.token),
            Credential::Machine(client) => secrets.add(&client.secret),
            Credential::Key(key) => {
                for (name, value) in key.headers.iter() {
                    network::hide_header(name, value, secrets);
                }
            }
            Credential::Anonymous | Credential::OAuth(_) => {}
        }
    }
    if let Some(token) = &contract.foreign_token {
        secrets.add(token);
    }
    let hide = |written: &str| {
        if let Ok(url) = target.join(written) {
            secrets.add_url(&url);
        }
    };
    for (_, document) in &contract.documents {
        hide(&document.url);
        if let Some(other) = &document.same_as {
            hide(&other.url);
        }
    }
}
