//! Reads the answer to a tool's call.

use serde_json::Value;

use crate::base::{json, text};
use crate::model::exchange::Exchange;
use crate::model::mcp::INVALID_PARAMS;
use crate::model::reply::{Answer, Reply};
use crate::model::tool::Tool;

/// The result of a call, unless it is an error, a question, or too large to have been kept whole.
pub fn whole_result(reply: &Reply) -> Option<&Value> {
    if reply.is_tool_error() || reply.needed_person || reply.abridged {
        return None;
    }
    reply.result()
}

/// What is wrong with the form of a result, short of applying the tool's schema.
pub fn result_flaw(tool: &Tool, result: &Value) -> Option<String> {
    let blocks = &result["content"];
    let is_structured = result.get("structuredContent").is_some();
    if !(blocks.is_array() || (blocks.is_null() && is_structured)) {
        return Some("the result's content is not a list of typed blocks".to_owned());
    }
    if let Some(flaw) = json::items(blocks).iter().find_map(block_flaw) {
        return Some(flaw);
    }
    if tool.output_schema().is_some() && !is_structured {
        return Some("it has an outputSchema, but its result has no structuredContent".to_owned());
    }
    None
}

fn block_flaw(block: &Value) -> Option<String> {
    let kind = &block["type"];
    let required: &[&str] = match kind.as_str() {
        Some("text") => &["/text"],
        Some("image" | "audio") => &["/data", "/mimeType"],
        Some("resource_link") => &["/uri", "/name"],
        Some("resource") => &["/resource/uri"],
        _ => {
            return Some(format!(
                "a content block has the type {}, which the protocol lacks",
                text::json_excerpt(kind)
            ));
        }
    };
    let lacking = required.iter().find(|field| !block.pointer(field).is_some_and(|value| value.is_string()))?;
    Some(format!("a content block of the type {kind} has no string at {lacking}"))
}

/// Whether the tool, or the server on its behalf, has answered. Anything else is the transport's or the guard's doing.
pub fn is_answered(reply: &Reply) -> bool {
    match reply.answer {
        Answer::Result(_) => true,
        Answer::Error { code, .. } if reply.exchange.succeeded() || code == INVALID_PARAMS => true,
        _ => reply.needed_person,
    }
}

/// Whether the server keeps this caller from one tool, which does not keep it from the others.
pub fn is_forbidden(exchange: &Exchange) -> bool {
    exchange.status_in(&[403]) && exchange.json().get("error").is_some()
}
