//! MCP Inspector's CLI, which signs in by itself whenever it must.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{DriveError, Listing, SERVER, Sandbox, Setup, Status};
use crate::base::json;
use crate::setup::install::entry::Connection;

pub struct Inspector {
    /// Those that every invocation has.
    arguments: Vec<String>,
}

impl Inspector {
    pub fn new(sandbox: &mut Sandbox, setup: &Setup) -> Result<Self, String> {
        sandbox.set([("MCP_AUTO_OPEN_ENABLED", "true"), ("MCP_INSPECTOR_SECRET_STORE", "file")]);
        sandbox.write("servers.json", &json!({"mcpServers": {SERVER: server_entry(setup)}}).to_string())?;
        let config = sandbox.path("servers.json").display().to_string();
        let callback = callback_url(setup)?;
        let mut arguments = vec!["--cli", "--config", &config, "--server", SERVER, "--format", "json"];
        arguments.extend(["--callback-url", &callback]);
        if setup.modern {
            arguments.extend(["--protocol-era", "auto"]);
        }
        if let Some(url) = &setup.document {
            arguments.extend(["--client-metadata-url", url]);
        }
        Ok(Self { arguments: arguments.into_iter().map(str::to_owned).collect() })
    }

    async fn invoke(&self, sandbox: &Sandbox, more: &[&str]) -> Result<Value, DriveError> {
        let mut arguments: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        arguments.extend(more);
        let output = sandbox.start(&arguments)?.output().await?;
        if let Some(result) = last_field(&output.stdout, "result") {
            return Ok(result);
        }
        let complaint = output.complaint.unwrap_or_default();
        let error = last_field(&complaint, "error").unwrap_or_default();
        Err(DriveError::Failed(error["message"].as_str().unwrap_or(&complaint).to_owned()))
    }

    pub async fn status(&mut self, sandbox: &Sandbox) -> Result<Status, DriveError> {
        let result = self.invoke(sandbox, &["--method", "tools/list"]).await?;
        Ok(Status::Ready(Listing { tools: json::items(&result["tools"]).to_vec(), ..Listing::default() }))
    }

    pub async fn sign_in(&mut self, sandbox: &Sandbox) -> Result<(), DriveError> {
        self.status(sandbox).await?;
        Ok(())
    }

    pub async fn call(&mut self, sandbox: &Sandbox, tool: &str, arguments: &Value) -> Result<Value, DriveError> {
        let tool = format!("--tool-name={tool}");
        self.invoke(sandbox, &["--method", "tools/call", &tool, "--tool-args-json", &arguments.to_string()]).await
    }
}

fn server_entry(setup: &Setup) -> Value {
    let mut entry = match &setup.connection {
        Connection::Url { url, .. } => {
            let transport = if url.path().ends_with("/sse") { "sse" } else { "streamable-http" };
            json!({"type": transport, "url": url.as_str()})
        }
        Connection::Command { program, arguments, .. } => {
            json!({"type": "stdio", "command": program, "args": arguments})
        }
    };
    // It has no way to name a variable, and an argument would show in the list of processes.
    for (name, value) in setup.headers.iter() {
        entry["headers"][name] = json!(value);
    }
    if let Some(token) = &setup.bearer {
        entry["headers"]["Authorization"] = json!(format!("Bearer {token}"));
    }
    if let Some(client) = &setup.client {
        entry["oauth"] = json!({"clientId": client.client_id});
        if let Some(secret) = &client.client_secret {
            entry["oauth"]["clientSecret"] = json!(secret);
        }
    }
    entry
}

fn callback_url(setup: &Setup) -> Result<String, String> {
    if let Some(client) = &setup.client
        && let Some(uri) = &client.redirect_uri
    {
        return Ok(uri.clone());
    }
    // Its usual port may be taken, by the user's Inspector or by another of ours.
    let free =
        TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).map_err(|error| error.to_string())?;
    Ok(format!("http://127.0.0.1:{}/oauth/callback", free.port()))
}

/// The field `name` of the last line that is a JSON object with such a field.
fn last_field(text: &str, name: &str) -> Option<Value> {
    text.lines().rev().find_map(|line| json::object(line.as_bytes())?.get_mut(name).map(Value::take))
}
