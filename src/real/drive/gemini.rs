//! Gemini CLI, through its interactive interface: only there does it sign in to a server, and list its tools.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::gemini_model::Conversation;
use super::sandbox::SECRET_VARIABLE;
use super::talk::{POLL, step};
use super::{DriveError, Listing, SERVER, Sandbox, Setup, Status};
use crate::wire::terminal::Terminal;

/// It takes a key that follows a burst of input for part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(400);
/// What it shows when it has taken a line for a prompt.
const PROMPTED: [&str; 3] = ["Thinking", "Trying to reach", "API Error"];
const ESCAPE: &str = "\u{1b}";
/// Ctrl-U.
const CLEAR_LINE: &str = "\u{15}";

pub struct Gemini {
    terminal: Terminal,
    has_prompt: bool,
    conversation: Option<Box<Conversation>>,
}

impl Gemini {
    pub fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        // The key only selects a way of signing in to the model. Should a command be taken for a prompt, nothing
        // listens.
        sandbox.set([
            ("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:0"),
            ("GEMINI_API_KEY", "placeholder"),
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ("GEMINI_FORCE_FILE_STORAGE", "true"),
        ]);
        let project = sandbox.path("project").display().to_string();
        sandbox.write(".gemini/trustedFolders.json", &json!({project: "TRUST_FOLDER"}).to_string())?;
        let settings = json!({
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "tools": {"useRipgrep": false},
            "model": {"disableLoopDetection": true},
        });
        // It is to ask nobody before a call. The only model that it ever reaches is ours.
        let mut more = json!({"trust": true});
        for (name, variable) in setup.header_variables() {
            if setup.headers.get(name).is_some_and(|value| value.contains('$')) {
                return Err(format!("Gemini CLI cannot send the header {name}: it reads each $ in it as a variable"));
            }
            more["headers"][name] = json!(format!("${{{variable}}}"));
        }
        if let Some(client) = &setup.client {
            more["oauth"] = json!({"clientId": client.client_id});
            if let Some(uri) = &client.redirect_uri {
                more["oauth"]["redirectUri"] = json!(uri);
            }
            if client.client_secret.is_some() {
                more["oauth"]["clientSecret"] = json!(format!("${{{SECRET_VARIABLE}}}"));
            }
        }
        sandbox.write(".gemini/settings.json", &setup.settings("gemini", settings, more)?.to_string())?;
        let terminal = Terminal::start(&sandbox.launch(&[])).map_err(|error| error.to_string())?;
        Ok(Self { terminal, has_prompt: false, conversation: None })
    }

    /// Waits for any of the phrases, and returns all that has been shown since the last command.
    async fn until(&mut self, phrases: &[&str]) -> Result<String, String> {
        loop {
            let shown = self.terminal.shown();
            if phrases.iter().any(|phrase| shown.contains(phrase)) {
                return Ok(shown);
            }
            if self.terminal.has_ended() {
                let last_line = shown.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
                return Err(format!("it ended: {last_line}"));
            }
            sleep(POLL).await;
        }
    }

    /// Enters a command until it shows any of the phrases, and returns what it has shown.
    async fn command(&mut self, line: &str, phrases: &[&str]) -> Result<String, String> {
        if !self.has_prompt {
            self.has_prompt = true;
            self.until(&["Type your message"]).await?;
        }
        loop {
            self.type_in(line).await?;
            let shown = self.enter(&[phrases, &PROMPTED].concat()).await?;
            if phrases.iter().any(|phrase| shown.contains(phrase)) {
                return Ok(shown);
            }
            // Its commands load in the background. Until they have, a command is a prompt, which Escape cancels.
            self.terminal.press(ESCAPE);
            sleep(KEY_PAUSE * 2).await;
        }
    }

    /// Keys that come before it is ready are lost.
    async fn type_in(&mut self, line: &str) -> Result<(), String> {
        loop {
            self.terminal.clear();
            self.terminal.press(&format!("{CLEAR_LINE}{line} "));
            if let Ok(typed) = tokio::time::timeout(KEY_PAUSE * 8, self.until(&[line])).await {
                typed?;
                return Ok(());
            }
        }
    }

    /// Enter also says yes to the question before a sign-in. It may be lost, and does nothing on an empty line.
    async fn enter(&mut self, phrases: &[&str]) -> Result<String, String> {
        sleep(KEY_PAUSE).await;
        self.terminal.clear();
        loop {
            self.terminal.press("\r");
            if let Ok(shown) = tokio::time::timeout(KEY_PAUSE * 3, self.until(phrases)).await {
                shown?;
                break;
            }
        }
        sleep(KEY_PAUSE).await;
        Ok(self.terminal.shown())
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, DriveError> {
        step(&sandbox.wire, async {
            let heading = format!("{SERVER} - ");
            loop {
                let shown = self.command("/mcp list", &[&heading, "Unknown command"]).await?;
                if let Some((_, listing)) = shown.rsplit_once(&heading)
                    && let Some(status) = read_status(listing)
                {
                    return Ok(status);
                }
            }
        })
        .await
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), DriveError> {
        const FAILED: &str = "Failed to auth";
        step(&sandbox.wire, async {
            let endings = ["Successfully authenticated and re", "Successfully re", FAILED];
            let shown = self.command(&format!("/mcp auth {SERVER}"), &endings).await?;
            match shown.lines().find(|line| line.contains(FAILED)) {
                Some(line) => Err(line.trim().to_owned()),
                None => Ok(()),
            }
        })
        .await
    }

    pub async fn call(&mut self, sandbox: &Sandbox, tool: &str, arguments: &Value) -> Result<Value, DriveError> {
        let mut conversation = match self.conversation.take() {
            Some(conversation) => conversation,
            None => Box::new(Conversation::start(sandbox).await?),
        };
        let outcome = step(&sandbox.wire, conversation.call(&format!("mcp_{SERVER}_{tool}"), arguments)).await;
        // A late result must not be taken for that of the next call.
        if !matches!(outcome, Err(DriveError::NoAnswer(_))) {
            self.conversation = Some(conversation);
        }
        outcome
    }

    pub async fn close(&mut self) {
        if let Some(conversation) = self.conversation.take() {
            conversation.close().await;
        }
    }
}

/// What follows the server's name in `/mcp list`; `None` while it is still connecting.
fn read_status(listing: &str) -> Option<Status> {
    let mut lines = listing.lines().map(str::trim);
    let state = lines.next()?;
    let error = lines.clone().take(4).find(|line| line.starts_with("Error"));
    let tools = lines.skip_while(|line| *line != "Tools:").skip(1).map_while(|line| line.strip_prefix("- "));
    let prefix = format!("mcp_{SERVER}_");
    let needs_sign_in =
        state.contains("OAuth") || error.is_some_and(|error| error.contains("401") || error.contains("auth"));
    match state.split_whitespace().next()? {
        "Ready" => {
            let tools = tools.map(|name| json!({"name": name.strip_prefix(&prefix).unwrap_or(name)})).collect();
            Some(Status::Ready(Listing { tools, ..Listing::default() }))
        }
        "Disconnected" if needs_sign_in => Some(Status::NeedsSignIn),
        "Disconnected" => Some(Status::Failed(error.unwrap_or(state).to_owned())),
        _ => None,
    }
}
