//! `clients detect`, `plan`, `install` and `remove`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::drive::{DriveCommand, drive};
use super::views::{Format, pretty};
use super::{EXIT_FAILED, EXIT_USAGE, console};
use crate::base::UsageError;
use crate::config::env::Env;
use crate::report::FORMAT;
use crate::setup::install::change::{Action, Change, Wish, carry_out};
use crate::setup::install::entry::Connection;
use crate::setup::install::machine::Machine;
use crate::setup::install::view;

#[derive(Subcommand)]
pub(super) enum ClientsCommand {
    /// Show which clients are on this machine, and their servers
    Detect {
        /// Names, or all
        #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "all")]
        client: Vec<String>,
        /// What to print
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
    /// Show what install would change, and write nothing
    Plan(ServerArgs),
    /// Put a server into clients' configuration
    Install {
        #[command(flatten)]
        server: ServerArgs,
        /// Write the change; without this it is only shown
        #[arg(long)]
        yes: bool,
    },
    /// Take out a server that install put in
    Remove {
        #[command(flatten)]
        entry: EntryArgs,
        /// Write the change; without this it is only shown
        #[arg(long)]
        yes: bool,
    },
    #[command(flatten)]
    Drive(Box<DriveCommand>),
}

#[derive(Args)]
pub(super) struct EntryArgs {
    /// claude-desktop, codex, claude-code, gemini, cursor, vscode; or all that are detected
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    client: Vec<String>,
    /// The server's name in the clients
    #[arg(long, value_parser = entry_name)]
    name: String,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Args)]
pub(super) struct ServerArgs {
    /// The MCP endpoint
    url: Option<String>,
    /// The command that starts a local server
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    entry: EntryArgs,
    /// Have the client send the token in this environment variable
    #[arg(long, value_name = "VARIABLE")]
    bearer_env: Option<String>,
    /// Have the client pass this environment variable on to the command; may be repeated
    #[arg(long, value_name = "VARIABLE")]
    env: Vec<String>,
}

fn entry_name(name: &str) -> Result<String, &'static str> {
    let portable =
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    // Claude Code keeps the first for itself, and in JavaScript the second is no ordinary key.
    if ["workspace", "__proto__"].contains(&name) {
        return Err("a client would ignore a server of this name");
    }
    if !portable {
        return Err("use up to 64 letters, digits, _ and -, which every client takes");
    }
    Ok(name.to_owned())
}

/// Whether a change is written.
#[derive(Clone, Copy)]
enum Mode {
    Apply,
    /// It is only shown, with what the user must run or add to apply it.
    Preview {
        to_apply: &'static str,
    },
}

impl Mode {
    fn from_yes(yes: bool) -> Self {
        if yes { Self::Apply } else { Self::Preview { to_apply: "--yes" } }
    }
}

pub(super) async fn clients(command: ClientsCommand, env: &Env) -> Result<u8, UsageError> {
    match command {
        ClientsCommand::Drive(command) => drive(*command, env).await,
        ClientsCommand::Detect { client, format } => detect(&client, format, env).await,
        ClientsCommand::Plan(server) => {
            install(server, Mode::Preview { to_apply: "`clients install` with --yes" }, env).await
        }
        ClientsCommand::Install { server, yes } => install(server, Mode::from_yes(yes), env).await,
        ClientsCommand::Remove { entry, yes } => {
            change(&entry, Wish::Remove(&entry.name), Mode::from_yes(yes), env).await
        }
    }
}

async fn detect(clients: &[String], format: Format, env: &Env) -> Result<u8, UsageError> {
    let found = carry_out(clients, &Wish::Look, false, &Machine::this(env)).await?;
    let text = match format {
        Format::Text => view::detection(&found, console::layout(0, env)),
        Format::Json => {
            let clients: Vec<Value> = found.iter().map(detection_json).collect();
            pretty(&json!({"format": FORMAT, "kind": "clients", "clients": clients}))?
        }
    };
    console::print(&text).map(|()| 0)
}

fn detection_json(client: &Change) -> Value {
    json!({
        "client": client.client,
        "title": client.title,
        "detected": client.detected,
        "detected_by": client.detected_by.as_ref().map(|path| path.to_string_lossy()),
        "path": client.path.to_string_lossy(),
        "exists": client.exists,
        "servers": client.servers,
        "managed": client.managed,
        "problem": client.reason,
    })
}

async fn install(args: ServerArgs, mode: Mode, env: &Env) -> Result<u8, UsageError> {
    let connection = Connection::given(args.url.as_deref(), &args.command, args.bearer_env, args.env)?;
    change(&args.entry, Wish::Install(&args.entry.name, &connection), mode, env).await
}

async fn change(args: &EntryArgs, wish: Wish<'_>, mode: Mode, env: &Env) -> Result<u8, UsageError> {
    let to_apply = match mode {
        Mode::Apply => None,
        Mode::Preview { to_apply } => Some(to_apply),
    };
    let apply = to_apply.is_none();
    let changes = carry_out(&args.client, &wish, apply, &Machine::this(env)).await?;
    let any = |action: Action| changes.iter().any(|change| change.action == action);
    let went_nowhere =
        apply && matches!(wish, Wish::Install(..)) && changes.iter().all(|change| change.action == Action::Skip);
    let code = if any(Action::Conflict) || went_nowhere {
        EXIT_FAILED
    } else if any(Action::Error) {
        EXIT_USAGE
    } else {
        0
    };
    let text = match args.format {
        Format::Text => view::changes(&changes, &args.name, to_apply, console::layout(0, env)),
        Format::Json => {
            let clients = serde_json::to_value(&changes).map_err(|error| UsageError(error.to_string()))?;
            pretty(&json!({
                "format": FORMAT,
                "kind": "changes",
                "name": args.name,
                "applied": apply,
                "success": code == 0,
                "clients": clients,
            }))?
        }
    };
    console::print(&text).map(|()| code)
}
