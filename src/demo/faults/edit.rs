//! What faults are made with: ways to change the site's tools, and the answers that it would give.

use serde_json::{Value, json};

use crate::demo::http::{Request, Response};
use crate::demo::site::{Site, State};

impl Site {
    /// Edits the successful JSON answers below a path.
    pub fn edit(&self, request: &Request, path: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
        if !request.path.starts_with(path) {
            return None;
        }
        let mut response = self.handle(request);
        if response.status < 300
            && let Some(document) = response.document()
        {
            change(document);
        }
        Some(response)
    }

    /// Edits the result of a JSON-RPC method.
    pub fn edit_result(&self, request: &Request, method: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
        let mut response = self.handle_method(request, method)?;
        if let Some(result) = response.result() {
            change(result);
        }
        Some(response)
    }

    /// Answers otherwise wherever the site would give a result to a JSON-RPC method.
    pub fn replace_result(&self, request: &Request, method: &str, with: impl FnOnce() -> Response) -> Option<Response> {
        let mut response = self.handle_method(request, method)?;
        Some(if response.result().is_some() { with() } else { response })
    }

    /// Changes the endpoint's answers that have one status.
    pub fn on_status(
        &self,
        request: &Request,
        status: u16,
        change: impl FnOnce(Response) -> Response,
    ) -> Option<Response> {
        let response = self.handle(request);
        Some(if response.status == status && request.path == "/mcp" { change(response) } else { response })
    }

    /// The right answer, if the request is for this JSON-RPC method.
    pub fn handle_method(&self, request: &Request, method: &str) -> Option<Response> {
        if request.rpc() == method { Some(self.handle(request)) } else { None }
    }

    /// The answer that the request would get with another token.
    pub(super) fn handle_with_bearer(&self, request: &Request, token: &str) -> Option<Response> {
        let mut request = request.clone();
        request.headers.insert("authorization", format!("Bearer {token}").parse().ok()?);
        Some(self.handle(&request))
    }
}

/// Removes a field, and keeps the order of the others.
pub fn remove(document: &mut Value, field: &str) {
    if let Some(fields) = document.as_object_mut() {
        fields.shift_remove(field);
    }
}

/// Adds a tool that no run calls unasked.
pub fn add_tool(state: &mut State, name: &str, input_schema: Value) {
    state.tools.push(("read", json!({"name": name, "inputSchema": input_schema})));
}
