//! The kinds of value that a field may hold, and the form that a value has for each.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::{Number, Value};
use url::Url;

use super::form;

/// A longer pattern is not examined, since the grammar is recursive.
const MAX_PATTERN: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Any,
    /// The member must not be there.
    Nothing,
    Boolean,
    Number,
    /// Not below zero.
    Integer,
    /// From 0 to 1.
    Proportion,
    String,
    /// With http or https.
    Url,
    Uri,
    DateTime,
    Base64,
    Pattern,
    List,
    Map,
    Object,
}

/// A form, and whether the shape rules it out.
pub type Oddity = (&'static str, bool);

impl Kind {
    /// The kind that a word of `spec.toml` names. Other words name shapes.
    pub fn named(word: &str) -> Option<Self> {
        let kind = match word {
            "any" => Self::Any,
            "nothing" => Self::Nothing,
            "boolean" => Self::Boolean,
            "number" => Self::Number,
            "integer" => Self::Integer,
            "proportion" => Self::Proportion,
            "string" => Self::String,
            "url" => Self::Url,
            "uri" => Self::Uri,
            "date-time" => Self::DateTime,
            "base64" => Self::Base64,
            "pattern" => Self::Pattern,
            "object" => Self::Object,
            _ => return None,
        };
        Some(kind)
    }

    /// What belongs in a field of this kind.
    pub fn words(self) -> &'static str {
        match self {
            Self::Any => "any value",
            Self::Nothing => "nothing",
            Self::Boolean => "true or false",
            Self::Number => "a number",
            Self::Integer => "a whole number from 0 up",
            Self::Proportion => "a number from 0 to 1",
            Self::String => "a string",
            Self::Url => "an absolute HTTP URL",
            Self::Uri => "an absolute URI",
            Self::DateTime => "a date and time with an offset",
            Self::Base64 => "plain base64",
            Self::Pattern => "a regular expression that JavaScript reads with its u flag",
            Self::List => "a list",
            Self::Map | Self::Object => "an object",
        }
    }

    /// Whether a value has the JSON type of this kind.
    pub fn has_type_of(self, value: &Value) -> bool {
        match self {
            Self::Any => true,
            Self::Nothing => false,
            Self::Boolean => value.is_boolean(),
            Self::Number | Self::Integer | Self::Proportion => value.is_number(),
            Self::String | Self::Url | Self::Uri | Self::DateTime | Self::Base64 | Self::Pattern => value.is_string(),
            Self::List => value.is_array(),
            Self::Map | Self::Object => value.is_object(),
        }
    }

    pub fn oddity_of_number(self, number: &Number) -> Option<Oddity> {
        let amount = number.as_f64().unwrap_or_default();
        if amount < 0.0 {
            return Some((form::NEGATIVE, self != Self::Number));
        }
        if self == Self::Proportion && amount > 1.0 {
            return Some((form::MALFORMED, true));
        }
        if amount.fract() != 0.0 {
            return Some((form::FRACTION, self == Self::Integer));
        }
        if number.is_f64() {
            return Some((form::WHOLE_FRACTION, false));
        }
        if amount == 0.0 { Some((form::ZERO, false)) } else { None }
    }

    /// For a string that is not empty.
    pub fn oddity_of_string(self, text: &str) -> Option<Oddity> {
        let is_well_formed = match self {
            Self::Url | Self::Uri => match Url::parse(text) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => true,
                Ok(_) => return Some((form::OTHER_SCHEME, self == Self::Url)),
                Err(_) => false,
            },
            Self::DateTime => {
                let has_time = text.contains('T');
                let has_offset = text.parse::<jiff::Timestamp>().is_ok();
                // ISO 8601, which the specification names, allows a local time.
                if has_time && !has_offset && text.parse::<jiff::civil::DateTime>().is_ok() {
                    return Some((form::NO_OFFSET, false));
                }
                has_time && has_offset
            }
            Self::Base64 => is_base64(text),
            Self::Pattern => text.len() > MAX_PATTERN || jsonschema_regex::is_valid_ecma_regex(text),
            _ => true,
        };
        if is_well_formed { None } else { Some((form::MALFORMED, true)) }
    }
}

/// Line breaks are allowed, as MIME puts them in and clients skip them.
pub fn is_base64(text: &str) -> bool {
    text.split_ascii_whitespace().all(|line| STANDARD_PAD_INDIFFERENT.decode(line).is_ok())
}
