//! Gemini CLI, through its interactive interface: only there does it sign in to a server, and list its tools.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::talk::{POLL, step};
use super::{Listing, SERVER, Sandbox, Setup, Status};
use crate::wire::terminal::Terminal;

/// It takes a key that follows a burst of input for part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(400);
/// What it shows when it has taken a line for a prompt.
const PROMPTED: [&str; 3] = ["Thinking", "Trying to reach", "API Error"];

pub struct Gemini {
    terminal: Terminal,
    has_prompt: bool,
}

impl Gemini {
    pub fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        // The key only selects a way of signing in to the model. Should a command be taken for a prompt, nothing listens.
        sandbox.set([("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:0")]);
        sandbox.set([
            ("GEMINI_API_KEY", "placeholder"),
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ("GEMINI_FORCE_FILE_STORAGE", "true"),
        ]);
        sandbox.write(
            ".gemini/trustedFolders.json",
            &json!({sandbox.path("project").display().to_string(): "TRUST_FOLDER"}).to_string(),
        )?;
        let settings = json!({
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "tools": {"useRipgrep": false},
        });
        let mut more = json!({});
        if let Some(client) = &setup.client {
            more["oauth"] = json!({"clientId": client.client_id});
            client.redirect_uri.iter().for_each(|uri| more["oauth"]["redirectUri"] = json!(uri));
            client.client_secret.iter().for_each(|_| {
                more["oauth"]["clientSecret"] = json!(format!("${{{}}}", super::sandbox::SECRET_VARIABLE))
            });
        }
        sandbox.write(".gemini/settings.json", &setup.settings("gemini", settings, more)?.to_string())?;
        Ok(Self {
            terminal: Terminal::start(&sandbox.launch(&[])).map_err(|error| error.to_string())?,
            has_prompt: false,
        })
    }

    /// Waits for any of the phrases, and returns all that has been shown since the last command.
    async fn until(&mut self, phrases: &[&str]) -> Result<String, String> {
        loop {
            let shown = self.terminal.shown();
            if phrases.iter().any(|phrase| shown.contains(phrase)) {
                return Ok(shown);
            }
            if self.terminal.has_ended() {
                return Err(format!(
                    "it ended: {}",
                    shown.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default()
                ));
            }
            sleep(POLL).await;
        }
    }

    async fn command(&mut self, line: &str, phrases: &[&str]) -> Result<String, String> {
        if !std::mem::replace(&mut self.has_prompt, true) {
            self.until(&["Type your message"]).await?;
        }
        loop {
            self.type_in(line).await?;
            let shown = self.enter(&[phrases, &PROMPTED].concat()).await?;
            if phrases.iter().any(|phrase| shown.contains(phrase)) {
                return Ok(shown);
            }
            // Its commands load in the background. Until they have, a command is a prompt, which Escape cancels.
            self.terminal.press("\u{1b}");
            sleep(KEY_PAUSE * 2).await;
        }
    }

    /// Keys that come before it is ready are lost.
    async fn type_in(&mut self, line: &str) -> Result<(), String> {
        loop {
            self.terminal.clear();
            self.terminal.press(&format!("\u{15}{line} "));
            if let Ok(typed) = tokio::time::timeout(KEY_PAUSE * 8, self.until(&[line])).await {
                return typed.map(drop);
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
                break shown.map(drop)?;
            }
        }
        sleep(KEY_PAUSE).await;
        Ok(self.terminal.shown())
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, String> {
        step(&sandbox.wire, async {
            let heading = format!("{SERVER} - ");
            loop {
                let shown = self.command("/mcp list", &[&heading, "Unknown command"]).await?;
                if let Some(status) = shown.rsplit_once(&heading).and_then(|(_, listing)| read(listing)) {
                    return Ok(status);
                }
            }
        })
        .await
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), String> {
        const FAILED: &str = "Failed to auth";
        step(&sandbox.wire, async {
            let shown = self
                .command(
                    &format!("/mcp auth {SERVER}"),
                    &["Successfully authenticated and re", "Successfully re", FAILED],
                )
                .await?;
            shown.lines().find(|line| line.contains(FAILED)).map_or(Ok(()), |line| Err(line.trim().to_owned()))
        })
        .await
    }

    pub async fn close(&mut self) {}
}

/// What follows the server's name in `/mcp list`; `None` while it is still connecting.
fn read(listing: &str) -> Option<Status> {
    let mut lines = listing.lines().map(str::trim);
    let state = lines.next()?;
    let error = lines.clone().take(4).find(|line| line.starts_with("Error"));
    let tools = lines.skip_while(|line| *line != "Tools:").skip(1).map_while(|line| line.strip_prefix("- "));
    let prefix = format!("mcp_{SERVER}_");
    Some(match state.split_whitespace().next()? {
        "Ready" => Status::Ready(Listing {
            tools: tools.map(|name| json!({"name": name.strip_prefix(&prefix).unwrap_or(name)})).collect(),
            ..Listing::default()
        }),
        "Disconnected"
            if state.contains("OAuth")
                || error.is_some_and(|error| error.contains("401") || error.contains("auth")) =>
        {
            Status::NeedsSignIn
        }
        "Disconnected" => Status::Failed(error.unwrap_or(state).to_owned()),
        _ => return None,
    })
}
