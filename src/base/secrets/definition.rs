//! Takes secrets out of a definition that is to be stored, and leaves it a definition.

use serde_json::Value;

use super::heuristics::well_known_keys;
use super::{MASK, Secrets, is_a_credential_field};

impl Secrets {
    /// Unlike `redact`, this keeps every other character, so that what is stored can be compared.
    pub fn redact_exactly(&self, text: &str) -> String {
        let mut clean = self.masked(text);
        for key in well_known_keys(text) {
            clean = clean.replace(key, MASK);
        }
        clean
    }

    /// `name` is that of the member which holds the value.
    pub fn redact_definition(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(_) if is_a_credential_field(name, value) => *value = MASK.into(),
            Value::String(text) => *text = self.redact_exactly(text),
            Value::Array(items) => {
                for item in items {
                    self.redact_definition(name, item);
                }
            }
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    // The default of an argument named `api_key` is a key.
                    let is_its_value = key == "default" || key == "examples";
                    self.redact_definition(if is_its_value { name } else { &key }, &mut member);
                    members.insert(self.redact_name(&key), member);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_definition_loses_its_secrets_and_nothing_else() {
        let secrets = Secrets::default();
        secrets.add("tok-4f1c9a7e");
        let definition = |token: &str, key: &str, password: &str| {
            json!({
                "description": format!("Signed in with {token}.\n\tUse {key} to test."),
                "_meta": {"session_token": password},
                "properties": {
                    "password": {"type": "string", "description": "Yours.", "default": password},
                    "token": {"enum": ["ETH", "USDC"], "pattern": "^0x[a-f0-9]{40}$"},
                },
                "required": ["password", "token"],
            })
        };
        let mut value = definition("tok-4f1c9a7e", "sk_live_51Hq8ZxK2mN4pR7tV9wY", "hunter22");
        secrets.redact_definition("", &mut value);
        assert_eq!(value, definition(MASK, MASK, MASK));
    }
}
