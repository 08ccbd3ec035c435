//! Drives a real client, with no account or model. Each has its own way to be asked, and so its own file.

mod browser;
mod claude_code;
mod codex;
mod gemini;
mod inspector;
mod sandbox;
mod talk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use serde_json::Value;

pub use self::browser::Browsed;
pub use self::sandbox::{Sandbox, Setup};
pub use self::talk::NO_ANSWER;
use self::talk::Talk;
use crate::base::UsageError;
use crate::config::env::Env;
use crate::config::server::find_program;
use crate::wire::{Settings, Wire};

/// The server's name in the client.
const SERVER: &str = "smoke";
const START_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Kind {
    Codex,
    ClaudeCode,
    Gemini,
    Inspector,
}

impl Kind {
    /// Its profile, and its executable.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Codex => ("codex", "codex"),
            Self::ClaudeCode => ("claude-code", "claude"),
            Self::Gemini => ("gemini", "gemini"),
            Self::Inspector => ("inspector", "mcp-inspector"),
        }
    }

    pub fn can(self, ability: Ability) -> bool {
        match ability {
            Ability::List => true,
            Ability::Call => self != Self::Gemini,
            Ability::ShowSchemas => matches!(self, Self::Codex | Self::Inspector),
            Ability::Elicit => self == Self::Codex,
        }
    }
}

/// What a client can be made to do without a model.
#[derive(Clone, Copy, Debug)]
pub enum Ability {
    List,
    Call,
    ShowSchemas,
    Elicit,
}

#[derive(Clone, Debug)]
pub struct Executable {
    pub kind: Kind,
    pub path: PathBuf,
}

impl Executable {
    /// Either one implies the other.
    pub fn find(kind: Option<Kind>, program: Option<&str>, env: &Env) -> Result<Self, UsageError> {
        if cfg!(not(unix)) {
            return Err(UsageError(
                "real clients can be driven only on Linux and macOS; on Windows, use WSL".to_owned(),
            ));
        }
        let name = program.or(kind.map(|kind| kind.names().1)).unwrap_or_default();
        let path = find_program(name, env.path(), None)
            .map_err(|error| UsageError(format!("{error}; install the client, or give its path")))?;
        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        let kind =
            kind.or_else(|| Kind::value_variants().iter().copied().find(|kind| stem.starts_with(kind.names().1)));
        let kind =
            kind.ok_or_else(|| UsageError(format!("cannot tell which client `{name}` is; say so with --client")))?;
        Ok(Self { kind, path })
    }

    /// Also shows that the executable runs at all.
    pub async fn version(&self, wire: &Arc<Wire>, env: &Env) -> Result<String, UsageError> {
        let arguments: &[&str] = if self.kind == Kind::Inspector { &["--cli", "--version"] } else { &["--version"] };
        // A short --timeout is meant for the server, and some clients take seconds to start.
        let settings = Settings { timeout: wire.settings.timeout.max(START_TIME_LIMIT), ..wire.settings.clone() };
        let patient = Wire::new(settings, wire.secrets.clone()).map_err(UsageError)?;
        let said = async { Sandbox::new(&patient, &self.path, env)?.start(arguments)?.finish().await };
        let said = wire.clock.within(false, said).await.map_err(|error| error.to_string()).flatten();
        let version = said.and_then(|said| version_in(&said).ok_or_else(|| "it printed none".to_owned()));
        version.map_err(|why| {
            UsageError(wire.secrets.redact(&format!("cannot get the version of {}: {why}", self.path.display())))
        })
    }
}

pub fn version_in(text: &str) -> Option<String> {
    let mut words = text.split_whitespace().map(|word| word.trim_start_matches('v'));
    words
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'))
        .map(crate::base::text::excerpt)
}

/// What the client says of the server.
pub enum Status {
    Ready(Listing),
    NeedsSignIn,
    Failed(String),
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Each with its name, and as much of its definition as the client shows.
    pub tools: Vec<Value>,
    pub server: Value,
}

impl Listing {
    pub fn names(&self) -> Vec<&str> {
        self.tools.iter().filter_map(|tool| tool["name"].as_str()).collect()
    }
}

enum Client {
    Codex(codex::Codex),
    ClaudeCode(claude_code::ClaudeCode),
    Gemini(gemini::Gemini),
    Inspector(inspector::Inspector),
}

macro_rules! each {
    ($value:expr, $client:ident => $work:expr) => {
        match $value {
            Client::Codex($client) => $work,
            Client::ClaudeCode($client) => $work,
            Client::Gemini($client) => $work,
            Client::Inspector($client) => $work,
        }
    };
}

pub struct Driver {
    // Before the sandbox, so that its processes are gone when the folder is removed.
    client: Client,
    sandbox: Sandbox,
    pub browsed: Browsed,
    /// Whether it has said that it needs to sign in, and that it has.
    pub was_challenged: bool,
    pub signed_in: bool,
}

impl Driver {
    pub async fn new(executable: &Executable, setup: &Setup, wire: &Arc<Wire>, env: &Env) -> Result<Self, String> {
        let mut sandbox = Sandbox::new(wire, &executable.path, env)?;
        sandbox.pass_on(setup);
        let client = match executable.kind {
            Kind::Codex => Client::Codex(codex::Codex::new(&sandbox, setup)?),
            Kind::ClaudeCode => Client::ClaudeCode(claude_code::ClaudeCode::new(&mut sandbox, setup).await?),
            Kind::Gemini => Client::Gemini(gemini::Gemini::new(&mut sandbox, setup)?),
            Kind::Inspector => Client::Inspector(inspector::Inspector::new(&mut sandbox, setup)?),
        };
        Ok(Self { client, sandbox, browsed: Browsed::default(), was_challenged: false, signed_in: false })
    }

    /// Connects, signing in once if the client says that it must. The error is in the client's words.
    pub async fn connect(&mut self, login: Option<&crate::protocol::oauth::Login>) -> Result<Listing, String> {
        let Self { client, sandbox, browsed, was_challenged, signed_in } = self;
        let work = async {
            let mut status = each!(client, client => client.status(sandbox).await)?;
            if matches!(status, Status::NeedsSignIn) {
                *was_challenged = true;
                each!(client, client => client.sign_in(sandbox).await)?;
                *signed_in = true;
                status = each!(client, client => client.status(sandbox).await)?;
            }
            match status {
                Status::Ready(listing) => Ok(listing),
                Status::NeedsSignIn => Err("it still needs to sign in".to_owned()),
                Status::Failed(words) => Err(words),
            }
        };
        browser::beside(sandbox, login, browsed, work).await
    }

    /// The tool's result. A server's question is answered with `answer`, or without one cancelled.
    pub async fn call(&mut self, tool: &str, arguments: &Value, answer: Option<&Value>) -> Result<Value, String> {
        let Self { client, sandbox, browsed, .. } = self;
        let work = async {
            match client {
                Client::Codex(client) => client.call(tool, arguments, answer).await,
                Client::ClaudeCode(client) => client.call(tool, arguments).await,
                Client::Inspector(client) => client.call(sandbox, tool, arguments).await,
                Client::Gemini(_) => Err("it calls tools only for a model".to_owned()),
            }
        };
        browser::beside(sandbox, None, browsed, work).await
    }

    /// The server's questions, as the client passed them on.
    pub fn questions(&self) -> &[Value] {
        if let Client::Codex(client) = &self.client { &client.questions } else { &[] }
    }

    /// Lets it end its sessions.
    pub async fn close(mut self) {
        self.sandbox.learn_secrets();
        each!(&mut self.client, client => client.close().await);
    }
}
