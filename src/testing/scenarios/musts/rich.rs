//! The demo site with all that it lacks: prompts, resources, tasks, logs, progress and subscriptions. It is sound.

use serde_json::{Value, json};

use crate::demo::http::{Request, Response, event};
use crate::demo::site::Site;

pub fn is_modern(request: &Request) -> bool {
    request.meta_version().is_some()
}

pub fn notification(kind: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{kind}"), "params": params})
}

pub fn on_the_subscription(request: &Request, kind: &str) -> Value {
    notification(kind, json!({"_meta": {"io.modelcontextprotocol/subscriptionId": request.json["id"]}}))
}

pub fn stream(messages: &[Value]) -> Response {
    Response::text(200, "text/event-stream", messages.iter().flat_map(event).collect::<Vec<u8>>())
}

fn progress(request: &Request, value: u8) -> Value {
    let token = &request.json["params"]["_meta"]["progressToken"];
    notification("progress", json!({"progressToken": token, "progress": value}))
}

/// The result of a method that the demo does not have, or the code of its error.
fn feature(request: &Request) -> Option<Result<Value, i64>> {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA"});
    let mut result = match request.rpc() {
        "prompts/list" => json!({"prompts": [{"name": "greet", "arguments": [{"name": "whom"}]}]}),
        "prompts/get" => json!({"messages": [{"role": "user", "content": image}]}),
        "resources/list" => json!({"resources": [{"name": "logo", "uri": "site://logo"}]}),
        "resources/templates/list" => json!({"resourceTemplates": []}),
        "resources/read" if request.json["params"]["uri"] == "site://logo" => {
            json!({"contents": [{"uri": "site://logo", "blob": "AAAA"}]})
        }
        "logging/setLevel" => json!({}),
        "resources/read" | "tasks/get" | "tasks/result" | "tasks/list" => return Some(Err(-32602)),
        _ => return None,
    };
    if is_modern(request) {
        result["resultType"] = json!("complete");
        result["ttlMs"] = json!(0);
        result["cacheScope"] = json!("private");
    }
    Some(Ok(result))
}

pub fn answer(site: &Site, request: &Request) -> Response {
    let mut response = site.handle(request);
    if response.document().is_some_and(|message| message["error"]["code"] == -32601) {
        return match feature(request) {
            Some(Ok(result)) => {
                Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result}))
            }
            Some(Err(code)) => Response::rpc_error(request, 200, code, "no such thing"),
            None if request.rpc() == "subscriptions/listen" => {
                stream(&[on_the_subscription(request, "subscriptions/acknowledged")])
            }
            None => response,
        };
    }
    let Some(message) = response.success() else { return response };
    if let Some(capabilities) = message["result"].get_mut("capabilities") {
        *capabilities = json!({"tools": {}, "prompts": {}, "resources": {}, "logging": {}});
        if !is_modern(request) {
            capabilities["tasks"] = json!({"list": {}, "requests": {"tools": {"call": {}}}});
        }
    }
    if request.json["params"]["_meta"]["progressToken"].is_null() {
        return response;
    }
    let mut events = format!("id: {}\ndata: \n\n", request.json["id"]).into_bytes();
    if !is_modern(request) {
        events.extend(event(&notification("message", json!({"level": "info", "data": "working"}))));
    }
    events.extend([event(&progress(request, 1)), event(&progress(request, 2)), event(message)].concat());
    Response::text(200, "text/event-stream", events)
}
