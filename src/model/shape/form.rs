//! The forms that a field's value can have, by the names that the tables use.

use serde_json::Value;

pub const ABSENT: &str = "absent";
pub const NULL: &str = "null";
pub const TRUE: &str = "true";
pub const FALSE: &str = "false";
pub const NUMBER: &str = "number";
pub const STRING: &str = "string";
pub const NUMERIC_STRING: &str = "numeric-string";
pub const LIST: &str = "list";
pub const OBJECT: &str = "object";
pub const EMPTY_STRING: &str = "empty-string";
pub const EMPTY_LIST: &str = "empty-list";
pub const EMPTY_OBJECT: &str = "empty-object";
pub const MALFORMED: &str = "malformed";
pub const OTHER_SCHEME: &str = "other-scheme";
pub const NO_OFFSET: &str = "no-offset";
pub const OTHER_CASE: &str = "other-case";
pub const FRACTION: &str = "fraction";
pub const NEGATIVE: &str = "negative";
pub const ZERO: &str = "zero";
pub const WHOLE_FRACTION: &str = "whole-fraction";
pub const EXTRA_MEMBER: &str = "extra-member";
/// Followed by one of the strings that a field may be.
pub const VALUE: &str = "value:";

/// The form of a value whose type is not the one that belongs there.
pub fn of_another_type(value: &Value) -> &'static str {
    match value {
        Value::Null => NULL,
        Value::Bool(true) => TRUE,
        Value::Bool(false) => FALSE,
        Value::Number(_) => NUMBER,
        Value::String(text) if text.is_empty() => EMPTY_STRING,
        Value::String(text) if text.parse::<f64>().is_ok_and(f64::is_finite) => NUMERIC_STRING,
        Value::String(_) => STRING,
        Value::Array(items) if items.is_empty() => EMPTY_LIST,
        Value::Array(_) => LIST,
        Value::Object(members) if members.is_empty() => EMPTY_OBJECT,
        Value::Object(_) => OBJECT,
    }
}
