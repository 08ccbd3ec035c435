//! Codex, through `codex mcp login` and `codex app-server`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::talk::{POLL, step};
use super::{Listing, SERVER, Sandbox, Setup, Status, Talk};
use crate::wire::Wire;

pub struct Codex {
    wire: Arc<Wire>,
    /// The app server, and its thread.
    running: Option<(Talk, Value)>,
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
        if let Some(client) = &setup.client {
            more["oauth"] = json!({"client_id": client.client_id});
            // It has no way to name a variable for this.
            client.client_secret.iter().for_each(|secret| more["oauth"]["client_secret"] = json!(secret));
            client.redirect_uri.iter().for_each(|uri| more["oauth"]["callback_url"] = json!(uri));
            setup.callback_port().iter().for_each(|port| more["oauth"]["callback_port"] = json!(port));
        }
        sandbox.write(
            ".codex/config.toml",
            &toml::to_string(&setup.settings("codex", settings, more)?).map_err(|error| error.to_string())?,
        )?;
        Ok(Self { wire: sandbox.wire.clone(), running: None, next_id: 0, questions: Vec::new() })
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, String> {
        self.close().await;
        self.running = Some((sandbox.start(&["app-server"])?, Value::Null));
        step(&sandbox.wire, async {
            self.ask(
                "initialize",
                json!({"clientInfo": {"name": "mcp-smoke", "version": env!("CARGO_PKG_VERSION")}}),
                None,
            )
            .await?;
            let thread = self.ask("thread/start", json!({"ephemeral": true}), None).await?["thread"]["id"].take();
            self.running.iter_mut().for_each(|(_, own)| *own = thread.clone());
            loop {
                let mut server = self
                    .ask(
                        "mcpServerStatus/list",
                        json!({"threadId": thread, "serverName": SERVER, "detail": "toolsAndAuthOnly"}),
                        None,
                    )
                    .await?;
                let server = server
                    .pointer_mut("/data/0")
                    .filter(|server| server.is_object())
                    .ok_or("it does not list the server")?;
                return Ok(match (server["runtimeStatus"].as_str(), server["toolsError"].as_str()) {
                    (Some("notStarted" | "starting"), None) => {
                        tokio::time::sleep(POLL).await;
                        continue;
                    }
                    (Some("authenticationRequired"), _) => Status::NeedsSignIn,
                    // It sees no need to sign in when a 401 has no challenge, but its user would.
                    (_, Some(error)) if error.contains("HTTP 401") => Status::NeedsSignIn,
                    (_, Some(error)) => Status::Failed(readable(error)),
                    (Some("connected") | None, None) => {
                        let tools =
                            server["tools"].as_object().into_iter().flat_map(|tools| tools.values().cloned()).collect();
                        Status::Ready(Listing { tools, server: server["serverInfo"].take() })
                    }
                    (Some(other), None) => Status::Failed(other.to_owned()),
                });
            }
        })
        .await
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), String> {
        self.close().await;
        sandbox.start(&["mcp", "login", SERVER])?.finish().await.map(drop)
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value, answer: Option<&Value>) -> Result<Value, String> {
        let thread = self.running.as_ref().map(|(_, thread)| thread.clone());
        let params = json!({"threadId": thread, "server": SERVER, "tool": tool, "arguments": arguments});
        step(&self.wire.clone(), self.ask("mcpServer/tool/call", params, answer)).await
    }

    async fn ask(&mut self, method: &str, params: Value, answer: Option<&Value>) -> Result<Value, String> {
        const KEPT_QUESTIONS: usize = 8;
        let (talk, _) = self.running.as_mut().ok_or("it is not running")?;
        self.next_id += 1;
        talk.send(&json!({"id": self.next_id, "method": method, "params": params})).await;
        loop {
            let mut message = talk.receive().await?;
            if message["method"] == "mcpServer/elicitation/request" {
                let result = answer
                    .map_or(json!({"action": "cancel"}), |content| json!({"action": "accept", "content": content}));
                talk.send(&json!({"id": message["id"], "result": result})).await;
                self.questions.extend((self.questions.len() < KEPT_QUESTIONS).then(|| message["params"].take()));
            } else if message["id"] == self.next_id && message["method"].is_null() {
                if method == "initialize" {
                    talk.send(&json!({"method": "initialized"})).await;
                }
                return message["error"]["message"]
                    .as_str()
                    .map(readable)
                    .map_or_else(|| Ok(message["result"].take()), Err);
            }
        }
    }

    pub async fn close(&mut self) {
        if let Some((talk, _)) = self.running.take() {
            talk.close().await;
        }
    }
}

/// Its errors wrap their cause in the names of types, and say it twice.
fn readable(error: &str) -> String {
    error.rsplit_once(">] error: ").map_or(error, |(_, cause)| cause).to_owned()
}
