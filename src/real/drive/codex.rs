//! Codex, through `codex mcp login` and `codex app-server`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::talk::{POLL, step};
use super::{ClientProcess, DriveError, Listing, SERVER, Sandbox, Setup, Status};
use crate::wire::Wire;

const KEPT_QUESTIONS: usize = 8;

pub struct Codex {
    wire: Arc<Wire>,
    app_server: Option<ClientProcess>,
    /// The id of the app server's thread; null if it has none.
    thread: Value,
    next_id: u64,
    pub questions: Vec<Value>,
}

impl Codex {
    pub fn new(sandbox: &Sandbox, setup: &Setup) -> Result<Self, String> {
        let settings = json!({
            "check_for_update_on_startup": false,
            "mcp_oauth_credentials_store": "file",
            "analytics": {"enabled": false},
            "feedback": {"enabled": false},
            "features": {"plugins": false, "apps": false, "mcp_2026_07_28": setup.modern},
        });
        let mut more = json!({});
        for (name, variable) in setup.header_variables() {
            more["env_http_headers"][name] = json!(variable);
        }
        if let Some(client) = &setup.client {
            more["oauth"] = json!({"client_id": client.client_id});
            // It has no way to name a variable for this.
            if let Some(secret) = &client.client_secret {
                more["oauth"]["client_secret"] = json!(secret);
            }
            if let Some(uri) = &client.redirect_uri {
                more["oauth"]["callback_url"] = json!(uri);
            }
            if let Some(port) = setup.callback_port() {
                more["oauth"]["callback_port"] = json!(port);
            }
        }
        let settings = setup.settings("codex", settings, more)?;
        let config = toml::to_string(&settings).map_err(|error| error.to_string())?;
        sandbox.write(".codex/config.toml", &config)?;
        Ok(Self {
            wire: sandbox.wire.clone(),
            app_server: None,
            thread: Value::Null,
            next_id: 0,
            questions: Vec::new(),
        })
    }

    /// Starts the app server afresh, and waits for it to connect.
    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, DriveError> {
        self.close().await;
        self.app_server = Some(sandbox.start(&["app-server"])?);
        step(&sandbox.wire, async {
            self.start_thread().await?;
            self.wait_for_status().await
        })
        .await
    }

    async fn start_thread(&mut self) -> Result<(), String> {
        let client_info = json!({"name": "mcp-smoke", "version": env!("CARGO_PKG_VERSION")});
        self.ask("initialize", json!({"clientInfo": client_info}), None).await?;
        let started = self.ask("thread/start", json!({"ephemeral": true}), None).await?;
        self.thread = started["thread"]["id"].clone();
        Ok(())
    }

    async fn wait_for_status(&mut self) -> Result<Status, String> {
        loop {
            let params = json!({"threadId": self.thread, "serverName": SERVER, "detail": "toolsAndAuthOnly"});
            let answer = self.ask("mcpServerStatus/list", params, None).await?;
            let server = answer.pointer("/data/0").filter(|server| server.is_object());
            if let Some(status) = read_status(server.ok_or("it does not list the server")?) {
                return Ok(status);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), DriveError> {
        self.close().await;
        sandbox.start(&["mcp", "login", SERVER])?.finish().await?;
        Ok(())
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value, answer: Option<&Value>) -> Result<Value, DriveError> {
        let params = json!({"threadId": self.thread, "server": SERVER, "tool": tool, "arguments": arguments});
        step(&self.wire.clone(), self.ask("mcpServer/tool/call", params, answer)).await
    }

    /// Sends a request, and waits for its result. A server's question in the meantime gets `answer`, or is cancelled.
    async fn ask(&mut self, method: &str, params: Value, answer: Option<&Value>) -> Result<Value, String> {
        let process = self.app_server.as_mut().ok_or("it is not running")?;
        self.next_id += 1;
        process.send(&json!({"id": self.next_id, "method": method, "params": params})).await;
        loop {
            let mut message = process.receive().await?;
            if message["method"] == "mcpServer/elicitation/request" {
                let result = match answer {
                    Some(content) => json!({"action": "accept", "content": content}),
                    None => json!({"action": "cancel"}),
                };
                process.send(&json!({"id": message["id"], "result": result})).await;
                if self.questions.len() < KEPT_QUESTIONS {
                    self.questions.push(message["params"].take());
                }
            } else if message["id"] == self.next_id && message["method"].is_null() {
                if method == "initialize" {
                    process.send(&json!({"method": "initialized"})).await;
                }
                if let Some(error) = message["error"]["message"].as_str() {
                    return Err(readable(error));
                }
                return Ok(message["result"].take());
            }
        }
    }

    pub async fn close(&mut self) {
        self.thread = Value::Null;
        if let Some(process) = self.app_server.take() {
            process.close().await;
        }
    }
}

/// From an entry of `mcpServerStatus/list`; `None` while it is still connecting.
fn read_status(server: &Value) -> Option<Status> {
    let status = match (server["runtimeStatus"].as_str(), server["toolsError"].as_str()) {
        (Some("notStarted" | "starting"), None) => return None,
        (Some("authenticationRequired"), _) => Status::NeedsSignIn,
        // It sees no need to sign in when a 401 has no challenge, but its user would.
        (_, Some(error)) if error.contains("HTTP 401") => Status::NeedsSignIn,
        (_, Some(error)) => Status::Failed(readable(error)),
        (Some("connected") | None, None) => {
            let tools = server["tools"].as_object().map(|tools| tools.values().cloned().collect());
            Status::Ready(Listing { tools: tools.unwrap_or_default(), server: server["serverInfo"].clone() })
        }
        (Some(other), None) => Status::Failed(other.to_owned()),
    };
    Some(status)
}

/// Its errors wrap their cause in the names of types, and say it twice.
fn readable(error: &str) -> String {
    error.rsplit_once(">] error: ").map_or(error, |(_, cause)| cause).to_owned()
}
