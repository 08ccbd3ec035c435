//! `login` and `logout`.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use clap::Args;
use url::Url;

use super::{EXIT_FAILED, console};
use crate::base::UsageError;
use crate::config::Plan;
use crate::config::args::{NetworkArgs, RunArgs};
use crate::config::env::Env;
use crate::config::server::Server;
use crate::protocol::store::{Store, resource_key};
use crate::run::{self, Context};
use crate::setup;

#[derive(Args)]
pub(super) struct AccountArgs {
    /// The MCP endpoint, or a bare origin [default: `url` in smoke.toml]
    url: Option<String>,
    /// Where [client.spec] names a pre-registered client [default: ./smoke.toml, if present]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    network: NetworkArgs,
}

#[derive(Args)]
pub(super) struct LoginArgs {
    /// The OAuth scopes to ask for, or the name of a scope in smoke.toml [default: those that the server names]
    #[arg(long)]
    scope: Option<String>,
    /// Print the URL, and open no browser
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    account: AccountArgs,
}

pub(super) async fn login(args: LoginArgs, env: &Env) -> Result<u8, UsageError> {
    let opens_browser = !args.no_browser;
    let own_env = env.clone();
    let show = move |url: &Url| {
        console::say_whole(&format!("Sign in at this URL:\n{url}"));
        if opens_browser && let Err(error) = open_browser(url, &own_env) {
            console::say(&format!("No browser could be opened ({error}); open the URL yourself, on this machine."));
        }
    };
    with_context(&args.account, env, async |context, store| {
        let path = setup::login::login(context, store, args.scope.as_deref(), Arc::new(show)).await?;
        Ok(format!("signed in, and saved in {}; runs use it wherever a login needs a person", path.display()))
    })
    .await
}

pub(super) async fn logout(args: AccountArgs, env: &Env) -> Result<u8, UsageError> {
    with_context(&args, env, async |context, store| {
        let slots = store.sign_ins(&resource_key(&context.endpoint));
        if slots.is_empty() {
            return Ok("there is no saved sign-in for this server".to_owned());
        }
        match setup::login::logout(context, slots).await? {
            None => Ok("signed out".to_owned()),
            Some(why) => Ok(format!("the saved sign-in is deleted, but its tokens were not revoked: {why}")),
        }
    })
    .await
}

/// Does `work` for the server, cleans up after it, and prints what it returns.
async fn with_context(
    args: &AccountArgs,
    env: &Env,
    work: impl AsyncFnOnce(&Context<'_>, &Store) -> Result<String, String>,
) -> Result<u8, UsageError> {
    let plan = Plan::load(
        Server::given(args.url.as_deref(), &[], env)?,
        &RunArgs { config: args.config.clone(), network: args.network.clone(), ..RunArgs::default() },
        env,
    )?;
    let store = plan
        .store
        .as_ref()
        .ok_or_else(|| UsageError("sign-ins need a folder: set HOME or MCP_SMOKE_STATE_DIR".to_owned()))?;
    let wire = plan.wire()?;
    let mut notices = plan.notices.clone();
    let session = async {
        let context = Context::new(&plan, &wire, &|_, _| {}, &mut notices).await;
        let outcome = work(&context, store).await;
        (outcome, context.cleanup.tidy(&wire).await)
    };
    let (outcome, left) = run::until_interrupted(&wire, console::interrupted(), session).await;
    notices.extend(left.iter().map(|effect| format!("left on the server: a {} ({})", effect.kind, effect.reason)));
    notices.dedup();
    for notice in &notices {
        console::say(&wire.secrets.redact(notice));
    }
    match outcome {
        Ok(done) => console::print_wrapped(&wire.secrets.redact(&done), env).map(|()| 0),
        Err(problem) => {
            console::error(&wire.secrets.redact(&problem));
            Ok(EXIT_FAILED)
        }
    }
}

/// No shell is involved, since the URL comes from the server.
fn open_browser(url: &Url, env: &Env) -> std::io::Result<()> {
    let system = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let line = env.get("BROWSER").unwrap_or(system);
    let words: Vec<&str> = if std::path::Path::new(line).exists() {
        vec![line]
    } else {
        line.split_whitespace().filter(|word| *word != "%s").collect()
    };
    let (program, arguments) = words.split_first().ok_or(std::io::ErrorKind::NotFound)?;
    Command::new(program)
        .args(arguments)
        .arg(url.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}
