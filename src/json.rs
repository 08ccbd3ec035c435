//! JSON from a server: parsed within limits, and read without trusting its shape.

use serde::Deserialize;
use serde_json::Value;

pub const MAX_DEPTH: usize = 128;
/// A parsed value is many times the size of its text, so the byte limit alone does not bound memory.
pub const MAX_VALUES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JsonError {
    #[error("JSON nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("JSON with more values than the limit of {MAX_VALUES}")]
    TooManyValues,
    #[error("invalid JSON ({0})")]
    Syntax(String),
}

pub fn parse(bytes: &[u8]) -> Result<Value, JsonError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    measure(bytes)?;
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    Value::deserialize(&mut reader)
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| JsonError::Syntax(error.to_string()))
}

/// The document, if it is a JSON object.
pub fn object(bytes: &[u8]) -> Option<Value> {
    parse(bytes).ok().filter(Value::is_object)
}

fn measure(bytes: &[u8]) -> Result<(), JsonError> {
    let (mut depth, mut values, mut in_string, mut escaped) = (0usize, 0usize, false, false);
    for &byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
    }
    if values > MAX_VALUES { Err(JsonError::TooManyValues) } else { Ok(()) }
}

/// The strings of an array; nothing for any other value.
pub fn strings(value: &Value) -> Vec<&str> {
    items(value).iter().filter_map(Value::as_str).collect()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value, if it is a string with something in it.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Equality in which `1` and `1.0` are the same number.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same(x, y)),
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| same(x, y)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn nested(depth: usize) -> Vec<u8> {
        ["[".repeat(depth), "]".repeat(depth)].concat().into_bytes()
    }

    #[test]
    fn the_depth_limit_is_exact() {
        assert!(parse(&nested(128)).is_ok());
        assert_eq!(parse(&nested(129)), Err(JsonError::TooDeep));
    }

    #[test]
    fn a_flood_of_small_values_is_refused() {
        let flood = format!("[{}0]", "0,".repeat(MAX_VALUES));
        assert_eq!(parse(flood.as_bytes()), Err(JsonError::TooManyValues));
    }

    #[test]
    fn numbers_compare_by_value() {
        assert!(same(&json!({"a": [1]}), &json!({"a": [1.0]})));
        assert!(!same(&json!(9007199254740993u64), &json!(9007199254740992u64)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn brackets_in_strings_are_not_nesting(text in r#"[\[\{"\\a]{0,400}"#) {
            let value = json!([text]);
            prop_assert_eq!(parse(value.to_string().as_bytes()), Ok(value));
        }
    }
}
