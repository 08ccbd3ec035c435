//! MCP Inspector's CLI, which signs in by itself whenever it must.

use serde_json::{Value, json};

use super::{Listing, SERVER, Sandbox, Setup, Status};
use crate::base::json;
use crate::setup::install::entry::Connection;

pub struct Inspector {
    arguments: Vec<String>,
}

impl Inspector {
    pub fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        sandbox.set([("MCP_AUTO_OPEN_ENABLED", "true"), ("MCP_INSPECTOR_SECRET_STORE", "file")]);
        let mut entry = match &setup.connection {
            Connection::Url { url, .. } => {
                json!({"type": if url.path().ends_with("/sse") { "sse" } else { "streamable-http" }, "url": url.as_str()})
            }
            Connection::Command { program, arguments, .. } => {
                json!({"type": "stdio", "command": program, "args": arguments})
            }
        };
        // It has no way to name a variable, and an argument would show in the list of processes.
        setup.bearer.iter().for_each(|token| entry["headers"] = json!({"Authorization": format!("Bearer {token}")}));
        if let Some(client) = &setup.client {
            entry["oauth"] = json!({"clientId": client.client_id});
            client.client_secret.iter().for_each(|secret| entry["oauth"]["clientSecret"] = json!(secret));
        }
        sandbox.write("servers.json", &json!({"mcpServers": {SERVER: entry}}).to_string())?;
        // Its usual port may be taken, by the user's Inspector or by another of ours.
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .and_then(|free| free.local_addr())
            .map_err(|error| error.to_string())?
            .port();
        let callback = setup
            .client
            .as_ref()
            .and_then(|client| client.redirect_uri.clone())
            .unwrap_or(format!("http://127.0.0.1:{port}/oauth/callback"));
        let flags = [
            ("--config", Some(sandbox.path("servers.json").display().to_string())),
            ("--server", Some(SERVER.to_owned())),
            ("--format", Some("json".to_owned())),
            ("--callback-url", Some(callback)),
            ("--protocol-era", setup.modern.then(|| "auto".to_owned())),
            ("--client-metadata-url", setup.document.clone()),
        ];
        Ok(Self {
            arguments: flags
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
                .flatten()
                .collect(),
        })
    }

    async fn invoke(&self, sandbox: &Sandbox, more: &[&str]) -> Result<Value, String> {
        let arguments: Vec<&str> = ["--cli"]
            .into_iter()
            .chain(self.arguments.iter().map(String::as_str))
            .chain(more.iter().copied())
            .collect();
        let (stdout, complaint) = sandbox.start(&arguments)?.output().await?;
        let complaint = complaint.unwrap_or_default();
        let field = |text: &str, name: &str| {
            text.lines().rev().find_map(|line| json::object(line.as_bytes())?.get_mut(name).map(Value::take))
        };
        field(&stdout, "result").ok_or_else(|| {
            field(&complaint, "error")
                .and_then(|error| error["message"].as_str().map(str::to_owned))
                .unwrap_or(complaint)
        })
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, String> {
        let result = self.invoke(sandbox, &["--method", "tools/list"]).await?;
        Ok(Status::Ready(Listing { tools: json::items(&result["tools"]).to_vec(), ..Listing::default() }))
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), String> {
        self.status(sandbox).await.map(drop)
    }

    pub async fn call(&mut self, sandbox: &Sandbox, tool: &str, arguments: &Value) -> Result<Value, String> {
        self.invoke(
            sandbox,
            &["--method", "tools/call", &format!("--tool-name={tool}"), "--tool-args-json", &arguments.to_string()],
        )
        .await
    }

    pub async fn close(&mut self) {}
}
