//! What a server of 2026-07-28 may ask of a client during a call, and how.

use serde_json::{Map, Value};

use super::{Check, Finding, Presence, Rule, spec};
use crate::base::text::excerpt;
use crate::inspect::transcript;
use crate::model::exchange::ExchangeRef;
use crate::model::record::Journey;
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[Check {
    id: "calls.server-requests",
    stage: Some(Stage::Calls),
    holds: "in 2026-07-28, a call asks the client only through inputRequests, and only for what it has declared",
    fix: "put the request into an input_required result; if the client lacks the capability, answer with -32021",
    reference: spec!("2026-07-28/basic/patterns/mrtr"),
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| judge(journey).into_iter().collect()),
}];

/// `None` unless a call asked something of the client.
fn judge(journey: &Journey) -> Option<Finding> {
    if !journey.is_modern() {
        return None;
    }
    let declared = &journey.profile.behaviour.mcp.capabilities;
    let warn = |exchange: &ExchangeRef, message: String| Some(Finding::warn(Party::Server, message).at(exchange));
    let mut was_asked = false;
    for (_, reply) in journey.calls.iter().flatten().filter_map(|call| call.sent()) {
        for exchange in reply.earlier_rounds.iter().chain([&reply.exchange]) {
            // Most answers ask nothing, and need not be parsed again.
            let text = exchange.text();
            if !text.contains("\"method\"") {
                continue;
            }
            if let Some(request) = transcript::aside(exchange).into_iter().find(transcript::is_request) {
                let name = excerpt(request["method"].as_str().unwrap_or_default());
                return warn(exchange, format!("the request {name} comes on a stream, where no client answers it"));
            }
            let result = &transcript::response(exchange)["result"];
            for request in result["inputRequests"].as_object().into_iter().flat_map(Map::values) {
                was_asked = true;
                if let Some(problem) = undeclared(request, declared) {
                    return warn(exchange, problem);
                }
            }
        }
    }
    was_asked.then(|| Finding::pass("it asks only for what the client has declared"))
}

/// What is wrong with asking this of a client that has `declared` these capabilities, if anything.
pub fn undeclared(request: &Value, declared: &Map<String, Value>) -> Option<String> {
    let method = request["method"].as_str()?;
    let params = &request["params"];
    let name = match method {
        "roots/list" => "roots",
        "sampling/createMessage" => "sampling",
        "elicitation/create" => "elicitation",
        _ => return None,
    };
    let lacks = |what: &str| Some(format!("the server asks for {method}, though the client has not declared {what}"));
    let Some(capability) = declared.get(name) else { return lacks(name) };
    let has = |part: &str| capability.get(part).is_some();
    if name == "sampling" && params.get("tools").is_some() && !has("tools") {
        return lacks("sampling.tools");
    }
    if name == "elicitation" && params["mode"] == "url" && !has("url") {
        return lacks("elicitation.url");
    }
    // A capability that names no mode stands for forms.
    if name == "elicitation" && params["mode"] != "url" && has("url") && !has("form") {
        return lacks("elicitation.form");
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mode_or_tools_must_be_declared_too() {
        let is_allowed = |method: &str, params: Value, declared: Value| {
            undeclared(&json!({"method": method, "params": params}), declared.as_object().unwrap()).is_none()
        };
        assert!(is_allowed("ping", json!({}), json!({})));
        assert!(is_allowed("elicitation/create", json!({}), json!({"elicitation": {}})));
        assert!(!is_allowed("elicitation/create", json!({"mode": "url"}), json!({"elicitation": {}})));
        assert!(!is_allowed("elicitation/create", json!({}), json!({"elicitation": {"url": {}}})));
        assert!(!is_allowed("sampling/createMessage", json!({"tools": []}), json!({"sampling": {}})));
    }
}
