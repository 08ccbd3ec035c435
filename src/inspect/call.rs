//! Reads the answer to a tool's call.

use serde_json::Value;

use super::shapes::Reader;
use crate::model::exchange::Exchange;
use crate::model::mcp::INVALID_PARAMS;
use crate::model::profile::behaviour::Reaction;
use crate::model::reply::{Answer, Reply};
use crate::model::shape::{Deviation, form};
use crate::model::tool::Tool;

const CONTENT: &str = "/result/content";

/// The result of a call, unless it is an error, a question, or too large to have been kept whole.
pub fn whole_result(reply: &Reply) -> Option<&Value> {
    if reply.is_tool_error() || reply.needed_person || reply.abridged {
        return None;
    }
    reply.result()
}

/// Whether a result is the method's own, and neither a task's handle nor a question back to the client.
pub fn is_final(result: &Value) -> bool {
    result["task"]["taskId"].is_null() && !["input_required", "task"].iter().any(|kind| result["resultType"] == *kind)
}

/// What is wrong with the form of a result, short of applying the tool's schema.
pub fn result_flaw(reader: Reader<'_>, tool: &Tool, result: &Value) -> Option<String> {
    for &deviation in &tool.deviations {
        let deviation = Deviation { is_modern: reader.is_modern(), ..deviation };
        let (reaction, grade) = reader.profile.reaction_to_deviation(deviation);
        if reaction == Reaction::CannotCall && grade.is_firm() {
            return Some(format!("the client cannot call it, since {}", tool.sightings(&[deviation]).first()?.detail));
        }
    }
    for found in reader.deviations("/result", result) {
        if is_flaw(reader, found.deviation, result) {
            return Some(found.words("its result"));
        }
    }
    if tool.output_schema().is_some() && result.get("structuredContent").is_none() {
        return Some("it has an outputSchema, but its result has no structuredContent".to_owned());
    }
    None
}

/// Whether a deviation in a result's content leaves the client without the tool's answer.
pub fn is_flaw(reader: Reader<'_>, deviation: Deviation, result: &Value) -> bool {
    if !deviation.is_within(CONTENT) {
        return false;
    }
    let (reaction, grade) = reader.profile.reaction_to_deviation(deviation);
    if grade.is_firm() {
        return reaction == Reaction::Stops;
    }
    // Of a client that has not been measured, only this is certain: it cannot read what is not there.
    let field = deviation.field;
    if field.key == CONTENT && result["content"].is_null() {
        return result.get("structuredContent").is_none();
    }
    let is_a_block = field.key.strip_prefix(CONTENT) == Some("/*");
    let is_essential = is_a_block || (field.is_required() && !field.key.contains("/icons/"));
    let is_only_misspelt = field.values.is_empty() && [form::MALFORMED, form::EMPTY_STRING].contains(&deviation.form);
    !deviation.is_legal() && is_essential && (is_a_block || !is_only_misspelt)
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
