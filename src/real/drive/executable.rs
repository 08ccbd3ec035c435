//! The real clients that can be driven: what each can do, where it is, and its version.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;

use super::{DriveError, Sandbox};
use crate::base::{UsageError, text};
use crate::config::env::Env;
use crate::config::server::find_program;
use crate::wire::{Settings, Wire};

const START_TIME_LIMIT: Duration = Duration::from_secs(30);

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

    /// The client that a program seems to be, by its file name.
    fn of_program(program: &str) -> Option<Self> {
        let stem = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
        Self::value_variants().iter().copied().find(|kind| stem.starts_with(kind.names().1))
    }

    /// The others show a tool's result only as they have rewritten it for their model.
    pub fn shows_results_as_sent(self) -> bool {
        matches!(self, Self::Codex | Self::Inspector)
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

/// A client that is installed on this machine.
#[derive(Clone, Debug)]
pub struct Executable {
    pub kind: Kind,
    pub path: PathBuf,
}

impl Executable {
    /// Finds a client by its kind or its program. Either one implies the other.
    pub fn find(kind: Option<Kind>, program: Option<&str>, env: &Env) -> Result<Self, UsageError> {
        if cfg!(not(unix)) {
            return Err(UsageError(
                "real clients can be driven only on Linux and macOS; on Windows, use WSL".to_owned(),
            ));
        }
        let name = program.or(kind.map(|kind| kind.names().1)).unwrap_or_default();
        let path = find_program(name, env.path(), None)
            .map_err(|error| UsageError(format!("{error}; install the client, or give its path")))?;
        let Some(kind) = kind.or_else(|| Kind::of_program(name)) else {
            return Err(UsageError(format!("cannot tell which client `{name}` is; say so with --client")));
        };
        Ok(Self { kind, path })
    }

    /// Also shows that the executable runs at all.
    pub async fn version(&self, wire: &Arc<Wire>, env: &Env) -> Result<String, UsageError> {
        // A short --timeout is meant for the server, and some clients take seconds to start.
        let settings = Settings { timeout: wire.settings.timeout.max(START_TIME_LIMIT), ..wire.settings.clone() };
        let patient = Wire::new(settings, wire.secrets.clone()).map_err(UsageError)?;
        let why = match wire.clock.within(false, self.ask_version(&patient, env)).await {
            Ok(Ok(version)) => return Ok(version),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        Err(UsageError(wire.secrets.redact(&format!("cannot get the version of {}: {why}", self.path.display()))))
    }

    async fn ask_version(&self, wire: &Arc<Wire>, env: &Env) -> Result<String, DriveError> {
        let arguments: &[&str] = if self.kind == Kind::Inspector { &["--cli", "--version"] } else { &["--version"] };
        let sandbox = Sandbox::new(wire, &self.path, env)?;
        let stdout = sandbox.start(arguments)?.finish().await?;
        version_in(&stdout).ok_or_else(|| DriveError::Failed("it printed none".to_owned()))
    }
}

/// The first word that looks like a version number.
pub fn version_in(text: &str) -> Option<String> {
    let mut words = text.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')).map(text::excerpt)
}
