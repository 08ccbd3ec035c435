//! Claude Code, through the control requests of its stream-json mode. No prompt is sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::talk::{POLL, step};
use super::{ClientProcess, DriveError, Listing, SERVER, Sandbox, Setup, Status};
use crate::base::json;
use crate::wire::Wire;

/// It says nothing when a code is refused, so a sign-in has failed once it has stayed signed out this long.
const SIGN_IN_TIME_LIMIT: Duration = Duration::from_secs(8);

pub struct ClaudeCode {
    wire: Arc<Wire>,
    process: ClientProcess,
    next_id: u64,
}

impl ClaudeCode {
    pub async fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        sandbox.set([
            ("DISABLE_TELEMETRY", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ]);
        if let Some(url) = &setup.document {
            sandbox.set([("MCP_OAUTH_CLIENT_METADATA_URL", url)]);
        }
        let mut more = json!({});
        for (name, variable) in setup.header_variables() {
            more["headers"][name] = json!(format!("${{{variable}}}"));
        }
        if let Some(client) = &setup.client {
            more["oauth"] = json!({"clientId": client.client_id});
        }
        if let Some(port) = setup.callback_port() {
            more["oauth"]["callbackPort"] = json!(port);
        }
        let settings = setup.settings("claude-code", json!({}), more)?;
        if setup.client.as_ref().is_some_and(|client| client.client_secret.is_some()) {
            // Only this command puts a secret, from the environment, into its own store.
            let entry = settings["mcpServers"][SERVER].to_string();
            sandbox.start(&["mcp", "add-json", "--scope", "user", "--client-secret", SERVER, &entry])?.finish().await?;
        } else {
            sandbox.write(".claude.json", &settings.to_string())?;
        }
        let process =
            sandbox.start(&["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"])?;
        Ok(Self { wire: sandbox.wire.clone(), process, next_id: 0 })
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, DriveError> {
        step(&sandbox.wire, async {
            loop {
                let answer = self.control(json!({"subtype": "mcp_status"})).await?;
                if let Some(status) = read_status(&answer) {
                    return Ok(status);
                }
                tokio::time::sleep(POLL * 2).await;
            }
        })
        .await
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), DriveError> {
        let answer =
            step(&sandbox.wire, self.control(json!({"subtype": "mcp_authenticate", "serverName": SERVER}))).await?;
        // It only names the page, so that is added to the URLs that our browser follows.
        if let Some(url) = answer["authUrl"].as_str() {
            let opened = std::fs::read_to_string(sandbox.path("urls")).unwrap_or_default();
            sandbox.write("urls", &format!("{opened}{url}\n"))?;
        }
        let began = Instant::now();
        while matches!(self.status(sandbox).await?, Status::NeedsSignIn) {
            if began.elapsed() > SIGN_IN_TIME_LIMIT.max(sandbox.wire.settings.timeout / 3) {
                return Err(DriveError::Failed("it stays signed out".to_owned()));
            }
            tokio::time::sleep(POLL * 2).await;
        }
        Ok(())
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Result<Value, DriveError> {
        let name: String = tool.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
        let request = json!({"subtype": "mcp_call", "tool": format!("mcp__{SERVER}__{name}"), "arguments": arguments});
        step(&self.wire.clone(), self.control(request)).await
    }

    /// Sends a control request, and waits for its response. Its own requests in the meantime are declined.
    async fn control(&mut self, request: Value) -> Result<Value, String> {
        self.next_id += 1;
        let id = self.next_id.to_string();
        self.process.send(&json!({"type": "control_request", "request_id": id, "request": request})).await;
        loop {
            let mut message = self.process.receive().await?;
            if message["type"] == "control_request" {
                let cancel = json!({"action": "cancel"});
                let declined = json!({"subtype": "success", "request_id": message["request_id"], "response": cancel});
                self.process.send(&json!({"type": "control_response", "response": declined})).await;
            } else if message["response"]["request_id"] == id {
                let response = &mut message["response"];
                if let Some(error) = response["error"].as_str() {
                    return Err(error.to_owned());
                }
                return Ok(response["response"].take());
            }
        }
    }

    pub async fn close(&mut self) {
        self.process.close().await;
    }
}

/// From the answer to `mcp_status`; `None` while it is still connecting.
fn read_status(answer: &Value) -> Option<Status> {
    let server = json::items(&answer["mcpServers"]).iter().find(|server| server["name"] == SERVER)?;
    match server["status"].as_str()? {
        "pending" => None,
        "connected" => {
            let tools = json::items(&server["tools"]).to_vec();
            Some(Status::Ready(Listing { tools, server: server["serverInfo"].clone() }))
        }
        "needs-auth" => Some(Status::NeedsSignIn),
        other => Some(Status::Failed(server["error"].as_str().unwrap_or(other).to_owned())),
    }
}
