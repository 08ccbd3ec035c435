//! What the demo offers beside its tools: a resource, a prompt and a widget.

use serde_json::{Value, json};

use super::http::Request;
use super::site::{Site, State};

pub const GUIDE: &str = "site://style-guide";
pub const WIDGET: &str = "ui://site/pages.html";
pub const PROMPT: &str = "review";
const PAGE: &str = include_str!("pages.html");

/// Turns them on.
pub fn offer(state: &mut State) {
    state.resources = vec![
        json!({"uri": GUIDE, "name": "Style guide", "mimeType": "text/markdown", "text": "# Write plainly"}),
        json!({"uri": WIDGET, "name": "Pages", "mimeType": "text/html;profile=mcp-app", "text": PAGE}),
    ];
    for (_, tool) in state.tools.iter_mut().filter(|(_, tool)| tool["name"] == "list_pages") {
        tool["_meta"] = json!({"ui": {"resourceUri": WIDGET}});
    }
}

impl Site {
    pub(super) fn capabilities(&self) -> Value {
        if self.state().resources.is_empty() {
            return json!({"tools": {}});
        }
        json!({"tools": {}, "resources": {}, "prompts": {}})
    }

    /// `None` for another method, or if they are off. `Err` for an item that does not exist.
    pub(super) fn feature(&self, request: &Request) -> Option<Result<Value, &'static str>> {
        let state = self.state();
        if state.resources.is_empty() {
            return None;
        }
        let params = &request.json["params"];
        Some(match request.rpc() {
            "resources/list" => {
                let entry = |one: &Value| json!({"uri": one["uri"], "name": one["name"], "mimeType": one["mimeType"]});
                Ok(json!({"resources": state.resources.iter().map(entry).collect::<Vec<_>>()}))
            }
            "resources/templates/list" => Ok(json!({"resourceTemplates": []})),
            "resources/read" => match state.resources.iter().find(|resource| resource["uri"] == params["uri"]) {
                Some(resource) => Ok(json!({"contents": [resource]})),
                None => Err("unknown resource"),
            },
            "prompts/list" => Ok(json!({"prompts": [{"name": PROMPT, "description": "Looks the site over."}]})),
            "prompts/get" if params["name"] == PROMPT => {
                Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": "Review each page."}}]}))
            }
            "prompts/get" => Err("unknown prompt"),
            _ => return None,
        })
    }
}
