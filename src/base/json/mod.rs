//! JSON from a server: parsed within limits, and read without trusting its shape.

mod allowance;
mod bounded;
mod canonical;
pub mod commented;

use serde_json::Value;

pub use self::allowance::{Allowance, Share};
pub use self::bounded::Message;
pub use self::canonical::{Canonical, inert};
use super::text::size;

pub const MAX_DEPTH: usize = 128;
/// A parsed value is many times the size of its text, so the byte limit alone does not bound memory.
pub const MAX_WEIGHT: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JsonError {
    #[error("JSON nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("JSON that is larger, once parsed, than the limit of {}", size(*.0))]
    TooHeavy(usize),
    #[error("invalid JSON ({0})")]
    Syntax(String),
}

pub fn parse(bytes: &[u8]) -> Result<Value, JsonError> {
    parse_within(bytes, MAX_WEIGHT)
}

/// The whole document, if it takes no more than `limit` bytes of memory.
pub fn parse_within(bytes: &[u8], limit: usize) -> Result<Value, JsonError> {
    let parsed = bounded::read(bytes, limit, None)?;
    if parsed.abridged { Err(JsonError::TooHeavy(limit)) } else { Ok(parsed.value) }
}

/// A JSON-RPC message, abridged to about `limit` bytes of memory.
/// The list under `list_key` in its result is left as text.
pub fn message(bytes: &[u8], limit: usize, list_key: Option<&str>) -> Result<Message, JsonError> {
    bounded::read(bytes, limit, list_key)
}

/// The document, if it is a JSON object.
pub fn object(bytes: &[u8]) -> Option<Value> {
    parse(bytes).ok().filter(Value::is_object)
}

/// The items of an array, each as text; at most one more than `limit` of them.
pub fn raw_items(array: &str, limit: usize) -> Option<Vec<&str>> {
    bounded::raw_items(array, limit)
}

/// The strings of an array; nothing for any other value.
pub fn strings(value: &Value) -> Vec<&str> {
    items(value).iter().filter_map(Value::as_str).collect()
}

/// The items of an array; nothing for any other value.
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
        let flood = format!("[{}0]", "0,".repeat(1_000_000));
        assert_eq!(parse(flood.as_bytes()), Err(JsonError::TooHeavy(MAX_WEIGHT)));
    }

    #[test]
    fn an_abridged_message_keeps_its_envelope() {
        let text = json!({"result": {"rows": vec![json!({"a": "b"}); 5000], "isError": true}, "id": 7}).to_string();
        let read = message(text.as_bytes(), 10_000, None).unwrap();
        assert!(read.abridged && read.weight < 12_000 && items(&read.value["result"]["rows"]).len() < 100);
        assert_eq!((&read.value["id"], &read.value["result"]["isError"]), (&json!(7), &json!(true)));
    }

    #[test]
    fn a_listing_stays_text() {
        let read =
            message(br#"{"result": {"tools": [ {"name": "a"}, 2, 3 ], "nextCursor": "n"}}"#, 10_000, Some("tools"))
                .unwrap();
        assert_eq!(read.value, json!({"result": {"nextCursor": "n"}}));
        assert_eq!(raw_items(read.items.as_deref().unwrap(), 1), Some(vec![r#"{"name": "a"}"#, "2"]));
        assert_eq!(raw_items("{}", 1), None);
    }

    #[test]
    fn numbers_compare_by_value() {
        assert!(same(&json!({"a": [1]}), &json!({"a": [1.0]})));
        assert!(!same(&json!(9007199254740993u64), &json!(9007199254740992u64)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn brackets_in_strings_are_not_nesting(text in r#"[\[\{"\\a]{0,400}"#) {
            let value = json!([text]);
            prop_assert_eq!(parse(value.to_string().as_bytes()), Ok(value));
        }

        #[test]
        fn it_reads_what_serde_json_reads(text in r#"([\[\]{},:]|"a"|"b"|-?[0-9]{1,21}|1e3|null|true){1,9}"#) {
            prop_assert_eq!(parse(text.as_bytes()).ok(), serde_json::from_str(&text).ok());
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_read_as_the_replacement_character() {
        assert_eq!(
            parse(br#"["\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#).unwrap(),
            serde_json::json!(["\u{fffd}", "\u{fffd}😀", "\\ud83d"])
        );
        assert!(!message(br#"["\ud83d\ude00"]"#, MAX_WEIGHT, None).unwrap().mended);
    }
}
