//! The bounds that a schema sets on numbers and on sizes.

use serde_json::Value;

use super::kind::Kind;

/// Libraries add this bound to every integer. Beyond it, JSON numbers do not survive JavaScript anyway.
const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub at: f64,
    pub is_exclusive: bool,
}

/// An open end is infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: Bound,
    pub high: Bound,
}

impl Range {
    const OPEN: Self = Self {
        low: Bound { at: f64::NEG_INFINITY, is_exclusive: false },
        high: Bound { at: f64::INFINITY, is_exclusive: false },
    };

    /// Of a number's value, a string's length, or the size of a list or an object.
    pub fn of(schemas: &[&Value], kind: Kind) -> Self {
        let (least, most) = match kind {
            Kind::Integer | Kind::Fraction => ("minimum", "maximum"),
            Kind::String => ("minLength", "maxLength"),
            Kind::Array => ("minItems", "maxItems"),
            Kind::Object => ("minProperties", "maxProperties"),
            Kind::Boolean | Kind::Null => return Self::OPEN,
        };
        let mut range = Self::OPEN;
        if !kind.is_number() {
            range.low.at = 0.0;
        }
        for schema in schemas {
            // In draft 4, the exclusive keywords are switches for the inclusive ones.
            range.raise(&schema[least], kind.is_number() && schema["exclusiveMinimum"] == true);
            range.lower(&schema[most], kind.is_number() && schema["exclusiveMaximum"] == true);
            if kind.is_number() {
                range.raise(&schema["exclusiveMinimum"], true);
                range.lower(&schema["exclusiveMaximum"], true);
            }
        }
        range
    }

    fn raise(&mut self, stated: &Value, is_exclusive: bool) {
        let Some(at) = stated.as_f64().filter(|at| *at > -LARGEST_SAFE_INTEGER) else { return };
        if at > self.low.at || (at == self.low.at && is_exclusive) {
            self.low = Bound { at, is_exclusive };
        }
    }

    fn lower(&mut self, stated: &Value, is_exclusive: bool) {
        let Some(at) = stated.as_f64().filter(|at| *at < LARGEST_SAFE_INTEGER) else { return };
        if at < self.high.at || (at == self.high.at && is_exclusive) {
            self.high = Bound { at, is_exclusive };
        }
    }

    /// From the first whole number within it to the last.
    pub fn whole(self) -> Self {
        let low = if self.low.is_exclusive { self.low.at.floor() + 1.0 } else { self.low.at.ceil() };
        let high = if self.high.is_exclusive { self.high.at.ceil() - 1.0 } else { self.high.at.floor() };
        Self { low: Bound { at: low, is_exclusive: false }, high: Bound { at: high, is_exclusive: false } }
    }

    pub fn contains(self, number: f64) -> bool {
        let is_above = number > self.low.at || (number == self.low.at && !self.low.is_exclusive);
        let is_below = number < self.high.at || (number == self.high.at && !self.high.is_exclusive);
        is_above && is_below
    }

    pub fn is_empty(self) -> bool {
        self.low.at > self.high.at || (self.low.at == self.high.at && !self.contains(self.low.at))
    }

    /// Its part below the other's start, if it has one.
    pub fn below(self, other: Self) -> Option<Self> {
        let edge = Bound { at: other.low.at, is_exclusive: !other.low.is_exclusive };
        let high = if self.high.at < edge.at { self.high } else { edge };
        let part = Self { low: self.low, high };
        if other.low.at.is_finite() && !part.is_empty() { Some(part) } else { None }
    }

    /// Its part above the other's end, if it has one.
    pub fn above(self, other: Self) -> Option<Self> {
        let edge = Bound { at: other.high.at, is_exclusive: !other.high.is_exclusive };
        let low = if self.low.at > edge.at { self.low } else { edge };
        let part = Self { low, high: self.high };
        if other.high.at.is_finite() && !part.is_empty() { Some(part) } else { None }
    }
}

/// What a range measures of a value.
pub fn measure(value: &Value) -> f64 {
    match value {
        Value::Number(number) => number.as_f64().unwrap_or_default(),
        Value::String(text) => text.chars().count() as f64,
        Value::Array(items) => items.len() as f64,
        Value::Object(members) => members.len() as f64,
        Value::Null | Value::Bool(_) => 0.0,
    }
}
