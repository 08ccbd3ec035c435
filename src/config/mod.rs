//! Flags, environment and `smoke.toml` into one validated plan. A flag beats the environment, which beats the file.

pub mod args;
pub mod capacity;
pub mod contract;
pub mod env;
pub mod file;
pub mod fleet;
pub mod network;
pub mod results;
pub mod server;
mod skip;
pub mod targets;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::args::RunArgs;
use self::env::Env;
use self::file::File;
use self::network::parse_target;
use self::results::Results;
use self::server::Server;
use crate::base::source::Source;
use crate::check::Check;
use crate::model::policy::Policy;
use crate::model::profile::Key;
use crate::wire::{Hosts, Wire};

use crate::base::secrets::Secrets;
use crate::base::{UsageError, text};
use crate::model::contract::Credential;
use crate::model::oauth::StaticClients;
use crate::model::profile::{BASE, DEFAULTS, Library, Profile};
use crate::model::stage::Stage;
use crate::protocol::oauth::LoginFields;
use crate::protocol::store::Store;
use crate::report::results::Target;
use crate::wire;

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
    pub(crate) login: Option<Arc<LoginFields>>,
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

    pub(crate) fn new(target: Option<Server>, args: &RunArgs, env: &Env, file: &File) -> Result<Self, UsageError> {
        let written = file
            .entries
            .url
            .as_ref()
            .map(|url| parse_target(url.get_ref()).map_err(|error| file.error(url, error)))
            .transpose()?;
        let target = target.or(written.map(Server::from)).ok_or_else(|| {
            UsageError("no server to test: give its URL or `-- COMMAND`, or set `url` in smoke.toml".to_owned())
        })?;
        let library = Library::load()?;
        let secrets = Secrets::default();
        let local = target.command.is_some();
        target.hide_from(&secrets);
        for secret in &file.secrets {
            secrets.learn(secret);
        }
        let results = Results { target: Target::new(&target.private_parts()), ..Results::new(&args.results, env)? };
        let profiles = profiles(&library, args, env, file, local)?;
        let enable_writes = args.enable_writes || env.flag(WRITE_SWITCHES[0])? || env.flag(WRITE_SWITCHES[1])?;
        let skip = skip::read(&args.skip)?;
        let contract =
            contract::read(file, env, enable_writes && !skip.stage(Stage::Writes), !skip.stage(Stage::Scopes), local)?;
        for scope in &contract.scopes {
            if let Credential::Bearer(bearer) = &scope.credential {
                secrets.add(&bearer.token);
            }
        }
        let documents = contract.documents.iter().flat_map(|(_, document)| {
            [&document.url].into_iter().chain(document.same_as.as_ref().map(|other| &other.url))
        });
        documents.filter_map(|url| target.url.join(url).ok()).for_each(|url| secrets.add_url(&url));
        let wait = args.wait.unwrap_or_default();
        let store = env.state_folder().map(Store);
        if args.reuse_registration && store.is_none() {
            return Err(UsageError("--reuse-registration needs a folder: set HOME or MCP_SMOKE_STATE_DIR".to_owned()));
        }
        Ok(Self {
            network: network::settings(
                target,
                &args.network,
                wait,
                env,
                library.all().iter().chain(&profiles).map(Arc::as_ref),
                &secrets,
            )?,
            tester: library.tester()?,
            login: login(file, &secrets)?,
            static_clients: static_clients(file, &library, &profiles, &secrets)?,
            shared_hosts: None,
            burst: args.burst,
            reuse_registration: args.reuse_registration,
            results,
            notices: Vec::new(),
            secrets,
            policy: Policy { contract, skip, strict: args.strict, is_stdio: local, profiles, library },
            wait,
            store,
        })
    }
}

fn profiles(
    library: &Library,
    args: &RunArgs,
    env: &Env,
    file: &File,
    local: bool,
) -> Result<Vec<Arc<Profile>>, UsageError> {
    let able = || library.all().iter().filter(|profile| !local || profile.behaviour.stdio.starts);
    let usual = || able().map(|profile| profile.name.clone()).filter(|name| name != BASE);
    let named = |names: &[String], folder: &Path| -> Result<Vec<Arc<Profile>>, UsageError> {
        let mut chosen: Vec<Arc<Profile>> = Vec::new();
        for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
            for profile in
                if name == "all" { able().cloned().collect() } else { vec![find_profile(library, name, folder)?] }
            {
                match chosen.iter().find(|other| other.name == profile.name) {
                    _ if local && !profile.behaviour.stdio.starts => {
                        return Err(UsageError(format!(
                            "`{}` cannot start a local server; these can: {}",
                            profile.name,
                            text::list(usual())
                        )));
                    }
                    Some(other) if Arc::ptr_eq(other, &profile) => {}
                    Some(_) => {
                        return Err(UsageError(format!(
                            "two profiles are named `{}`; set `name` in one of them",
                            profile.name
                        )));
                    }
                    None => chosen.push(profile),
                }
            }
        }
        Some(chosen).filter(|chosen| !chosen.is_empty()).ok_or_else(|| UsageError("no profile is selected".to_owned()))
    };
    let chosen = match &file.entries.profiles {
        _ if !args.profile.is_empty() => named(&args.profile, Path::new(""))?,
        Some(written) => named(written.get_ref(), &file.folder).map_err(|error| file.error(written, error))?,
        None if local => named(&usual().collect::<Vec<_>>(), Path::new(""))?,
        None => named(&DEFAULTS.map(str::to_owned), Path::new(""))?,
    };
    chosen.into_iter().map(|profile| with_redirect_from(env, profile)).collect()
}

/// `CLAUDE_REDIRECT_URI` and its like replace the profile's redirect URI.
fn with_redirect_from(env: &Env, profile: Arc<Profile>) -> Result<Arc<Profile>, UsageError> {
    let variable = format!("{}_REDIRECT_URI", profile.name.to_uppercase().replace('-', "_"));
    let Some(uri) = env.get(&variable) else { return Ok(profile) };
    Url::parse(uri).map_err(|error| UsageError(format!("{variable} is not a URL: {error}")))?;
    // The vendor's metadata document would not list this URI, so the client registers.
    let changes = [
        (Key::RegistrationRedirectUri, uri.into()),
        (Key::RegistrationRedirectUriWithoutIss, "".into()),
        (Key::RegistrationPrefersDocument, false.into()),
    ];
    profile.with(changes).map(Arc::new).map_err(|error| UsageError(error.to_string()))
}

fn login(file: &File, secrets: &Secrets) -> Result<Option<Arc<LoginFields>>, UsageError> {
    let Some(entry) = &file.entries.login else { return Ok(None) };
    const WHO: [&str; 6] = ["user", "username", "login", "email", "name", "identifier"];
    for (name, value) in &entry.fields {
        // What goes into a password field is hidden as well, whatever its name.
        if !WHO.iter().any(|who| name.to_lowercase().ends_with(who)) {
            secrets.add(value);
        }
    }
    let origins = entry
        .origins
        .iter()
        .map(|origin| parse_target(origin.get_ref()).map_err(|error| file.error(origin, error)))
        .collect::<Result<_, _>>()?;
    Ok(Some(Arc::new(LoginFields { values: entry.fields.clone(), origins })))
}

fn static_clients(
    file: &File,
    library: &Library,
    profiles: &[Arc<Profile>],
    secrets: &Secrets,
) -> Result<StaticClients, UsageError> {
    let known = || library.names().chain(profiles.iter().map(|profile| profile.name.as_str()));
    let mut clients = StaticClients::new();
    for (key, client) in &file.entries.client {
        let name = key.get_ref();
        if !known().any(|known| known == name) {
            return Err(file.error(key, format!("there is no profile `{name}`{}", text::suggestion(name, known()))));
        }
        if client.client_id.is_empty() || client.redirect_uri.as_ref().is_some_and(|uri| Url::parse(uri).is_err()) {
            return Err(file.error(key, "a client needs a client_id, and its redirect_uri must be a URL"));
        }
        let mut client = client.clone();
        client.client_secret.take_if(|secret| secret.is_empty());
        client.client_secret.iter().for_each(|secret| secrets.add(secret));
        clients.insert(name.clone(), client);
    }
    Ok(clients)
}

/// A built-in profile by its name, or a file by its path from `folder`.
pub fn find_profile(library: &Library, name_or_path: &str, folder: &Path) -> Result<Arc<Profile>, UsageError> {
    if !name_or_path.contains(['/', '\\', '.']) {
        return library.named(name_or_path);
    }
    let path = folder.join(name_or_path);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    library.read(&Source::read(&path)?, &stem).map(Arc::new)
}
