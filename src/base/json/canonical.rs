//! JSON as text in one spelling, so that equal values are equal bytes. It is far smaller than a parsed value.

use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::text::is_invisible;

/// Compact, with sorted keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Canonical(#[cfg_attr(test, schemars(with = "Value"))] Arc<str>);

impl Canonical {
    pub fn new(mut value: Value) -> Self {
        value.sort_all_objects();
        Self(inert(&value.to_string()).into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn parse(&self) -> Value {
        super::parse(self.0.as_bytes()).unwrap_or_default()
    }
}

impl Serialize for Canonical {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Canonical {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self::new(super::parse(text.get().as_bytes()).map_err(de::Error::custom)?))
    }
}

/// The same JSON, with an escape for each character that a reader would not see or that a terminal or a CI runner
/// would obey.
pub fn inert(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if (c.is_control() && c > ' ') || is_invisible(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(safe, "\\u{unit:04x}").ok();
            }
        } else {
            safe.push(c);
        }
    }
    if safe.contains("##") {
        safe = safe.replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b");
    }
    safe
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_sorted_and_hidden_characters_are_spelt_out() {
        let value = json!({"b": "x\u{202e}\u{e0041}\u{9b}", "a": {"d": "##[error]", "c": "é"}});
        assert_eq!(
            Canonical::new(value).text(),
            r###"{"a":{"c":"é","d":"##\u005berror]"},"b":"x\u202e\udb40\udc41\u009b"}"###
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_survives(text in r"(\PC|\pC|##\[|\\){0,20}") {
            let stored = serde_json::to_string(&Canonical::new(json!({&text: text}))).unwrap();
            prop_assert_eq!(serde_json::from_str::<Canonical>(&stored).unwrap().parse(), json!({&text: text}));
        }
    }
}
