//! What a client with nobody at the keyboard answers when the server asks something of it.

use serde_json::{Map, Value, json};

use crate::model::mcp::METHOD_NOT_FOUND;

/// The result that a client with nobody at the keyboard gives to a server's request.
fn unattended(request: &Value) -> Option<Value> {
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

/// The parameters with which a call goes on after an `input_required` result. `None` if we cannot give all it asks.
pub(super) fn continuation(result: &Value) -> Option<Map<String, Value>> {
    let mut responses = Map::new();
    if let Some(requests) = result["inputRequests"].as_object() {
        for (key, request) in requests {
            responses.insert(key.clone(), unattended(request)?);
        }
    }
    let mut params = Map::new();
    if let Some(state) = result.get("requestState") {
        params.insert("requestState".to_owned(), state.clone());
    }
    if !responses.is_empty() {
        params.insert("inputResponses".to_owned(), responses.into());
    }
    Some(params)
}

/// Whether an `input_required` result asks anything of a person.
pub(super) fn any_needs_person(result: &Value) -> bool {
    result["inputRequests"].as_object().is_some_and(|requests| requests.values().any(needs_person))
}

pub(super) fn needs_person(request: &Value) -> bool {
    request["method"] == "elicitation/create" || request["method"] == "sampling/createMessage"
}
