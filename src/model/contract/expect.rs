//! An operator's expectation of a payload: an RFC 9535 path, and what must hold of all that it matches.

use std::fmt;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::base::json;
use crate::base::secrets::{self, MASK};
use crate::base::text::{self, json_excerpt};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
#[cfg_attr(test, schemars(with = "String"))]
pub struct JsonPath {
    written: String,
    parsed: serde_json_path::JsonPath,
}

impl TryFrom<String> for JsonPath {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let parsed = serde_json_path::JsonPath::parse(&written)
            .map_err(|error| format!("`{written}` is not a JSONPath such as $.data[0].id: {error}"))?;
        Ok(Self { written, parsed })
    }
}

impl JsonPath {
    pub fn select<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        self.parsed.query(value).all()
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
#[cfg_attr(test, schemars(with = "String"))]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        Regex::new(&written).map(Self).map_err(|error| {
            format!("`matches` is not a regular expression: {}", error.to_string().lines().last().unwrap_or_default())
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Type {
    String,
    Number,
    Integer,
    Boolean,
    Array,
    Object,
    Null,
}

impl Type {
    fn fits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Number => value.is_number(),
            Self::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
            Self::Null => value.is_null(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    path: JsonPath,
    equals: Option<Value>,
    r#type: Option<Type>,
    contains: Option<Value>,
    not_contains: Option<Value>,
    matches: Option<Pattern>,
    exists: Option<bool>,
    one_of: Option<Vec<Value>>,
}

/// The path of each expectation that does not hold, and what is wrong.
pub fn unmet(expectations: &[Expectation], payload: &Value) -> Vec<(String, String)> {
    expectations
        .iter()
        .filter_map(|expectation| Some((expectation.path.to_string(), expectation.unmet(payload)?)))
        .collect()
}

/// Whether this very node stands within `parent` as a field, or an item of a field, that is named as a credential.
fn is_a_credential(parent: &Value, node: &Value) -> bool {
    let is_the_node = |value: &Value| std::ptr::eq(value, node);
    match parent {
        Value::Array(items) => items.iter().any(|item| is_a_credential(item, node)),
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            let holds_it = is_the_node(value) || value.as_array().is_some_and(|items| items.iter().any(is_the_node));
            (holds_it && secrets::is_a_credential_field(name, node)) || is_a_credential(value, node)
        }),
        _ => false,
    }
}

impl Expectation {
    /// What is wrong, if the expectation does not hold.
    pub fn unmet(&self, payload: &Value) -> Option<String> {
        let path = &self.path;
        let matched = path.select(payload);
        if self.exists == Some(false) {
            return if matched.is_empty() { None } else { Some(format!("{path} exists, and should not")) };
        }
        if matched.is_empty() {
            return Some(format!("{path} matches nothing in {}", outline(payload)));
        }
        for value in matched {
            if let Some(wanted) = self.wanted_of(value) {
                // Quoted without its field's name, a credential would get past redaction.
                let shown = if is_a_credential(payload, value) { MASK.to_owned() } else { json_excerpt(value) };
                return Some(format!("{path} is {shown}, expected {wanted}"));
            }
        }
        None
    }

    /// What the first matcher that the value fails would have it be.
    fn wanted_of(&self, value: &Value) -> Option<String> {
        if let Some(wanted) = &self.equals
            && !json::same(value, wanted)
        {
            return Some(json_excerpt(wanted));
        }
        if let Some(wanted) = self.r#type
            && !wanted.fits(value)
        {
            return Some(format!("the type {}", format!("{wanted:?}").to_lowercase()));
        }
        if let Some(part) = &self.contains
            && contains(value, part) != Some(true)
        {
            return Some(format!("it to contain {}", json_excerpt(part)));
        }
        if let Some(part) = &self.not_contains
            && contains(value, part) != Some(false)
        {
            return Some(format!("a string, array or object without {}", json_excerpt(part)));
        }
        if let Some(Pattern(pattern)) = &self.matches
            && !value.as_str().is_some_and(|text| pattern.is_match(text))
        {
            return Some(format!("a string that matches /{pattern}/"));
        }
        if let Some(choices) = &self.one_of
            && !choices.iter().any(|choice| json::same(value, choice))
        {
            return Some(format!("one of {}", text::list(choices.iter().map(json_excerpt))));
        }
        None
    }
}

/// A substring, an element or a key; `None` where the question makes no sense.
fn contains(value: &Value, part: &Value) -> Option<bool> {
    match (value, part) {
        (Value::String(text), Value::String(part)) => Some(text.contains(part)),
        (Value::Array(items), _) => Some(items.iter().any(|item| json::same(item, part))),
        (Value::Object(fields), Value::String(key)) => Some(fields.contains_key(key)),
        _ => None,
    }
}

/// A payload's shape, without its data.
fn outline(payload: &Value) -> String {
    match payload {
        Value::Object(fields) => format!("an object with the keys {}", text::list(fields.keys())),
        Value::Array(items) => format!("an array of {}", text::count(items.len(), "item")),
        Value::String(_) => "plain text".to_owned(),
        _ => "a payload that is no object".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn unmet(expectation: &str) -> Option<String> {
        let payload =
            json!({"n": 2.0, "s": "hello", "tags": ["a", "b"], "none": null, "items": [{"id": 1}, {"id": "2"}]});
        toml::from_str::<Expectation>(&expectation.replace("; ", "\n")).unwrap().unmet(&payload)
    }

    #[test]
    fn each_matcher_holds_and_trips() {
        for (path, holds, trips) in [
            ("$.n", "equals = 2", "equals = '2'"),
            ("$.n", "type = 'integer'", "type = 'string'"),
            ("$.none", "type = 'null'", "not_contains = 'x'"),
            ("$.s", "contains = 'ell'", "contains = 'x'"),
            ("$.tags", "not_contains = 'c'", "not_contains = 'a'"),
            ("$", "contains = 'tags'", "contains = 'hello'"),
            ("$.s", "matches = '^h.*o$'", "matches = '^e'"),
            ("$.none", "exists = true", "exists = false"),
            ("$.tags[*]", "one_of = ['a', 'b']", "one_of = ['a']"),
            ("$.items[?@.id == 1].id", "equals = 1", "equals = 2"),
            ("$.gone", "exists = false", "not_contains = 'x'"),
        ] {
            assert_eq!(unmet(&format!("path = '{path}'; {holds}")), None, "{path} {holds}");
            assert!(unmet(&format!("path = '{path}'; {trips}")).is_some(), "{path} {trips}");
        }
    }

    #[test]
    fn messages_give_the_actual_and_the_expected() {
        assert_eq!(
            unmet("path = '$.items[*].id'; type = 'number'").unwrap(),
            "$.items[*].id is \"2\", expected the type number"
        );
        assert_eq!(
            unmet("path = '$.tag'").unwrap(),
            "$.tag matches nothing in an object with the keys n, s, tags, none, items"
        );
    }
}
