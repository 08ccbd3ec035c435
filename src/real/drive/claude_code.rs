//! Claude Code, through the control requests of its stream-json mode. No prompt is sent.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::talk::{POLL, step};
use super::{Listing, SERVER, Sandbox, Setup, Status, Talk};
use crate::base::json;
use crate::wire::Wire;

/// It says nothing when a code is refused, so a sign-in has failed once it has stayed signed out this long.
const SIGN_IN_TIME_LIMIT: Duration = Duration::from_secs(8);

pub struct ClaudeCode {
    wire: Arc<Wire>,
    talk: Talk,
    next_id: u64,
}

impl ClaudeCode {
    pub async fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        sandbox.set(
            [
                "DISABLE_TELEMETRY",
                "DISABLE_ERROR_REPORTING",
                "DISABLE_AUTOUPDATER",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            ]
            .map(|name| (name, "1")),
        );
        sandbox.set(setup.document.iter().map(|url| ("MCP_OAUTH_CLIENT_METADATA_URL", url)));
        let mut more =
            setup.client.as_ref().map_or(json!({}), |client| json!({"oauth": {"clientId": client.client_id}}));
        setup.callback_port().iter().for_each(|port| more["oauth"]["callbackPort"] = json!(port));
        let settings = setup.settings("claude-code", json!({}), more)?;
        if setup.client.as_ref().is_some_and(|client| client.client_secret.is_some()) {
            // Only this command puts a secret, from the environment, into its own store.
            let entry = settings["mcpServers"][SERVER].to_string();
            sandbox.start(&["mcp", "add-json", "--scope", "user", "--client-secret", SERVER, &entry])?.finish().await?;
        } else {
            sandbox.write(".claude.json", &settings.to_string())?;
        }
        let talk =
            sandbox.start(&["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"])?;
        Ok(Self { wire: sandbox.wire.clone(), talk, next_id: 0 })
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, String> {
        step(&sandbox.wire, async {
            loop {
                let answer = self.control(json!({"subtype": "mcp_status"})).await?;
                let server = json::items(&answer["mcpServers"])
                    .iter()
                    .find(|server| server["name"] == SERVER)
                    .unwrap_or(&Value::Null);
                match server["status"].as_str() {
                    None | Some("pending") => tokio::time::sleep(POLL * 2).await,
                    Some("connected") => {
                        return Ok(Status::Ready(Listing {
                            tools: json::items(&server["tools"]).to_vec(),
                            server: server["serverInfo"].clone(),
                        }));
                    }
                    Some("needs-auth") => return Ok(Status::NeedsSignIn),
                    Some(other) => return Ok(Status::Failed(server["error"].as_str().unwrap_or(other).to_owned())),
                }
            }
        })
        .await
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), String> {
        let answer =
            step(&sandbox.wire, self.control(json!({"subtype": "mcp_authenticate", "serverName": SERVER}))).await?;
        let opened = std::fs::read_to_string(sandbox.path("urls")).unwrap_or_default();
        answer["authUrl"].as_str().map(|url| sandbox.write("urls", &format!("{opened}{url}\n"))).transpose()?;
        let began = std::time::Instant::now();
        while matches!(self.status(sandbox).await?, Status::NeedsSignIn) {
            if began.elapsed() > SIGN_IN_TIME_LIMIT.max(sandbox.wire.settings.timeout / 3) {
                return Err("it stays signed out".to_owned());
            }
            tokio::time::sleep(POLL * 2).await;
        }
        Ok(())
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Result<Value, String> {
        let name: String = tool.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
        let request = json!({"subtype": "mcp_call", "tool": format!("mcp__{SERVER}__{name}"), "arguments": arguments});
        step(&self.wire.clone(), self.control(request)).await
    }

    async fn control(&mut self, request: Value) -> Result<Value, String> {
        self.next_id += 1;
        let id = self.next_id.to_string();
        self.talk.send(&json!({"type": "control_request", "request_id": id, "request": request})).await;
        loop {
            let mut message = self.talk.receive().await?;
            if message["type"] == "control_request" {
                let declined = json!({"subtype": "success", "request_id": message["request_id"], "response": {"action": "cancel"}});
                self.talk.send(&json!({"type": "control_response", "response": declined})).await;
            } else if message["response"]["request_id"] == id {
                let response = &mut message["response"];
                return response["error"]
                    .as_str()
                    .map(str::to_owned)
                    .map_or_else(|| Ok(response["response"].take()), Err);
            }
        }
    }

    pub async fn close(&mut self) {
        self.talk.close().await;
    }
}
