//! Drives a real client, with no account or real model. Each has its own way to be asked, and so its own file.

mod browser;
mod claude_code;
mod codex;
mod error;
mod executable;
mod gemini;
mod gemini_model;
mod inspector;
mod launcher;
mod sandbox;
mod talk;

use std::sync::Arc;

use serde_json::Value;

pub use self::browser::Browsed;
pub use self::error::DriveError;
pub use self::executable::{Ability, Executable, Kind, version_in};
pub use self::sandbox::{Sandbox, Setup};
use self::talk::ClientProcess;
use crate::config::env::Env;
use crate::protocol::oauth::Login;
use crate::wire::Wire;
use crate::wire::child::Marker;

/// The server's name in the client.
const SERVER: &str = "smoke";

/// What the client says of the server.
pub enum Status {
    Ready(Listing),
    NeedsSignIn,
    Failed(String),
}

/// What a client that has connected shows of the server.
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

impl Client {
    async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, DriveError> {
        match self {
            Self::Codex(client) => client.status(sandbox).await,
            Self::ClaudeCode(client) => client.status(sandbox).await,
            Self::Gemini(client) => client.status(sandbox).await,
            Self::Inspector(client) => client.status(sandbox).await,
        }
    }

    async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), DriveError> {
        match self {
            Self::Codex(client) => client.sign_in(sandbox).await,
            Self::ClaudeCode(client) => client.sign_in(sandbox).await,
            Self::Gemini(client) => client.sign_in(sandbox).await,
            Self::Inspector(client) => client.sign_in(sandbox).await,
        }
    }

    async fn close(&mut self) {
        match self {
            Self::Codex(client) => client.close().await,
            Self::ClaudeCode(client) => client.close().await,
            Self::Gemini(client) => client.close().await,
            Self::Inspector(_) => {}
        }
    }
}

/// One real client in a scratch home, set up for one server.
pub struct Driver {
    // Before the sandbox, so that its processes are gone when the folder is removed.
    client: Client,
    /// Ends the user's server, which the client may not.
    _marker: Option<Marker>,
    sandbox: Sandbox,
    pub browsed: Browsed,
    /// Whether it has said that it needs to sign in, and that it has.
    pub was_challenged: bool,
    pub signed_in: bool,
}

impl Driver {
    pub async fn new(executable: &Executable, setup: &Setup, wire: &Arc<Wire>, env: &Env) -> Result<Self, String> {
        let mut sandbox = Sandbox::new(wire, &executable.path, env)?;
        let mut setup = setup.clone();
        let mut marker = None;
        if let Some(command) = &setup.command {
            setup.connection = launcher::write(&sandbox, command, marker.insert(Marker::start()))?;
        }
        let setup = &setup;
        sandbox.pass_on(setup);
        let client = match executable.kind {
            Kind::Codex => Client::Codex(codex::Codex::new(&sandbox, setup)?),
            Kind::ClaudeCode => Client::ClaudeCode(claude_code::ClaudeCode::new(&mut sandbox, setup).await?),
            Kind::Gemini => Client::Gemini(gemini::Gemini::new(&mut sandbox, setup)?),
            Kind::Inspector => Client::Inspector(inspector::Inspector::new(&mut sandbox, setup)?),
        };
        Ok(Self {
            client,
            _marker: marker,
            sandbox,
            browsed: Browsed::default(),
            was_challenged: false,
            signed_in: false,
        })
    }

    /// Connects, signing in once if the client says that it must. The error is in the client's words.
    pub async fn connect(&mut self, login: Option<&Login>) -> Result<Listing, DriveError> {
        let Self { client, sandbox, browsed, was_challenged, signed_in, .. } = self;
        let work = async {
            let mut status = client.status(sandbox).await?;
            if matches!(status, Status::NeedsSignIn) {
                *was_challenged = true;
                client.sign_in(sandbox).await?;
                *signed_in = true;
                status = client.status(sandbox).await?;
            }
            match status {
                Status::Ready(listing) => Ok(listing),
                Status::NeedsSignIn => Err(DriveError::Failed("it still needs to sign in".to_owned())),
                Status::Failed(message) => Err(DriveError::Failed(message)),
            }
        };
        with_browser(sandbox, login, browsed, work).await
    }

    /// The tool's result. A server's question is answered with `answer`, or without one cancelled.
    pub async fn call(&mut self, tool: &str, arguments: &Value, answer: Option<&Value>) -> Result<Value, DriveError> {
        let Self { client, sandbox, browsed, .. } = self;
        let work = async {
            match client {
                Client::Codex(client) => client.call(tool, arguments, answer).await,
                Client::ClaudeCode(client) => client.call(tool, arguments).await,
                Client::Inspector(client) => client.call(sandbox, tool, arguments).await,
                Client::Gemini(client) => client.call(sandbox, tool, arguments).await,
            }
        };
        with_browser(sandbox, None, browsed, work).await
    }

    /// The server's questions, as the client passed them on.
    pub fn questions(&self) -> &[Value] {
        if let Client::Codex(client) = &self.client { &client.questions } else { &[] }
    }

    /// Lets it end its sessions.
    pub async fn close(mut self) {
        self.sandbox.learn_secrets();
        self.client.close().await;
    }
}

/// Does `work` while the browser follows what the client opens. A browser that is stuck is a failure.
async fn with_browser<T>(
    sandbox: &Sandbox,
    login: Option<&Login>,
    browsed: &mut Browsed,
    work: impl Future<Output = Result<T, DriveError>>,
) -> Result<T, DriveError> {
    match browser::beside(sandbox, login, browsed, async { Ok(work.await) }).await {
        Ok(outcome) => outcome,
        Err(stuck) => Err(DriveError::Failed(stuck)),
    }
}
