//! The kinds of JSON value. Unlike the types of JSON Schema, no two of them overlap.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    String,
    Integer,
    Fraction,
    Boolean,
    Object,
    Array,
    Null,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::String, Self::Integer, Self::Fraction, Self::Boolean, Self::Object, Self::Array, Self::Null];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() != 0.0) => Self::Fraction,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// Whether the keyword `type` allows it.
    pub fn is_allowed_by(self, types: &Value) -> bool {
        let names: &[&str] = match self {
            Self::String => &["string"],
            Self::Integer => &["integer", "number"],
            Self::Fraction => &["number"],
            Self::Boolean => &["boolean"],
            Self::Object => &["object"],
            Self::Array => &["array"],
            Self::Null => &["null"],
        };
        match types {
            Value::String(name) => names.contains(&name.as_str()),
            Value::Array(list) => list.iter().any(|name| self.is_allowed_by(name)),
            _ => true,
        }
    }

    pub fn is_number(self) -> bool {
        self == Self::Integer || self == Self::Fraction
    }

    pub fn is_container(self) -> bool {
        self == Self::Object || self == Self::Array
    }
}

/// "a string or null"
pub fn words(kinds: &[Kind]) -> String {
    if Kind::ALL.iter().all(|kind| kinds.contains(kind)) {
        return "any value".to_owned();
    }
    let is_any_number = kinds.contains(&Kind::Integer) && kinds.contains(&Kind::Fraction);
    let mut names = Vec::new();
    for kind in Kind::ALL.into_iter().filter(|kind| kinds.contains(kind)) {
        names.push(match kind {
            Kind::String => "a string",
            Kind::Integer if is_any_number => "a number",
            Kind::Integer => "an integer",
            Kind::Fraction if is_any_number => continue,
            Kind::Fraction => "a fraction",
            Kind::Boolean => "a boolean",
            Kind::Object => "an object",
            Kind::Array => "a list",
            Kind::Null => "null",
        });
    }
    match names.split_last() {
        None => "nothing".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}
