//! Gemini CLI, through its interactive interface: only there does it sign in to a server, and list its tools.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::talk::{POLL, step};
use super::{Listing, SERVER, Sandbox, Setup, Status};
use crate::wire::terminal::Terminal;

/// It takes a key that follows a burst of input for part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(400);

pub struct Gemini {
    terminal: Terminal,
    has_prompt: bool,
}

impl Gemini {
    pub fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        // The key only selects a way of signing in to the model, which is never asked.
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
        // Keys that come before it is ready are lost.
        loop {
            self.terminal.clear();
            self.terminal.press(&format!("\u{15}{line} "));
            if let Ok(typed) = tokio::time::timeout(KEY_PAUSE * 8, self.until(&[line])).await {
                break typed.map(drop)?;
            }
        }
        self.confirm(phrases).await
    }

    async fn confirm(&mut self, phrases: &[&str]) -> Result<String, String> {
        sleep(KEY_PAUSE).await;
        self.terminal.clear();
        self.terminal.press("\r");
        self.until(phrases).await?;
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
            let mut shown = self.command(&format!("/mcp auth {SERVER}"), &["Do you want to continue", FAILED]).await?;
            if !shown.contains(FAILED) {
                shown = self.confirm(&["Successfully authenticated and re", "Successfully re", FAILED]).await?;
            }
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
