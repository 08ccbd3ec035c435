//! The body fields that 2026-07-28 mirrors into headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::model::exchange::Headers;

/// A value as it goes in a header: as it is where that is safe and unambiguous, or else in Base64.
pub fn encode(value: &str) -> String {
    let plain = value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') && value.trim() == value;
    if plain && !(value.starts_with("=?base64?") && value.ends_with("?=")) {
        value.to_owned()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(value))
    }
}

/// Adds a header for each argument that the schema marks with `x-mcp-header`.
pub fn parameters(schema: &Value, arguments: &Value, headers: &mut Headers) {
    let Some(properties) = schema["properties"].as_object() else { return };
    for (name, property) in properties {
        let header = property["x-mcp-header"]
            .as_str()
            .map(|header| format!("mcp-param-{header}"))
            .filter(|header| header.parse::<http::HeaderName>().is_ok());
        match (header, &arguments[name]) {
            (_, inner @ Value::Object(_)) => parameters(property, inner, headers),
            (Some(header), Value::String(text)) => headers.set(&header, &encode(text)),
            (Some(header), value @ (Value::Bool(_) | Value::Number(_))) => headers.set(&header, &value.to_string()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marked_arguments_become_headers() {
        let mark = |header: &str| json!({"x-mcp-header": header});
        let inner = json!({"properties": {"b": mark("B"), "c": mark("C")}});
        let schema = json!({"properties": {"a": mark("A"), "none": mark("None"), "in": inner}});
        let mut headers = Headers::default();
        parameters(&schema, &json!({"a": "eu west", "in": {"b": 7, "c": "é"}}), &mut headers);
        assert_eq!(
            headers.iter().collect::<Vec<_>>(),
            [("mcp-param-a", "eu west"), ("mcp-param-b", "7"), ("mcp-param-c", "=?base64?w6k=?=")]
        );
    }
}
