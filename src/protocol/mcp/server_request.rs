//! What a client with nobody at the keyboard answers when the server asks something of it.

use serde_json::{Value, json};

use crate::model::mcp::METHOD_NOT_FOUND;

/// The result that a client with nobody at the keyboard gives to a server's request.
pub(super) fn unattended(request: &Value) -> Option<Value> {
    match request["method"].as_str()? {
        "ping" => Some(json!({})),
        "roots/list" => Some(json!({"roots": []})),
        "elicitation/create" => Some(json!({"action": "cancel"})),
        _ => None,
    }
}

/// The response to a server's request; `None` for a notification.
pub(super) fn response_to(request: &Value) -> Option<Value> {
    let id = request.get("id")?;
    Some(match unattended(request) {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
        }
    })
}

pub(super) fn needs_person(request: &Value) -> bool {
    request["method"] == "elicitation/create" || request["method"] == "sampling/createMessage"
}
