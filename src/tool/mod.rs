//! A tool as a server defines it, examined once however many clients list it.

mod lint;
pub mod pick;
pub mod schema;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use self::schema::{Fit, Schema};
use crate::quirk::Quirk;
use crate::{json, lock};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub read_only: bool,
    pub quirks: Vec<(Quirk, String)>,
    /// Why one of its schemas is not a schema.
    pub defect: Option<String>,
    /// How it ranks for an unasked call, lowest first; `None` if it must not be called.
    rank: Option<pick::Rank>,
    /// Kept as text, which is far smaller; few tools are ever parsed again.
    text: Arc<str>,
    definition: OnceLock<Value>,
    input: OnceLock<Schema>,
    output: OnceLock<Schema>,
}

impl Tool {
    fn new(definition: &Value, text: Arc<str>) -> Self {
        let defect = ["inputSchema", "outputSchema"]
            .into_iter()
            .filter(|field| !definition[*field].is_null())
            .find_map(|field| Some(format!("{field}: {}", schema::defect(&definition[field])?)));
        let read_only = definition["annotations"]["readOnlyHint"] == true;
        Self {
            name: definition["name"].as_str().unwrap_or_default().to_owned(),
            read_only,
            quirks: lint::quirks(definition),
            rank: if read_only && defect.is_none() { pick::rank(definition) } else { None },
            defect,
            text,
            definition: OnceLock::new(),
            input: OnceLock::new(),
            output: OnceLock::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn definition(&self) -> &Value {
        self.definition.get_or_init(|| json::parse(self.text.as_bytes()).unwrap_or_default())
    }

    pub fn accepts(&self, arguments: &Value) -> Fit {
        self.input.get_or_init(|| Schema::compile(&self.definition()["inputSchema"])).check(arguments)
    }

    pub fn output_schema(&self) -> Option<&Schema> {
        let schema = self.definition().get("outputSchema").filter(|schema| !schema.is_null())?;
        Some(self.output.get_or_init(|| Schema::compile(schema)))
    }

    /// Whether `inputSchema` declares the argument as a boolean, optional or not.
    pub fn takes_boolean(&self, argument: &str) -> bool {
        let input = &self.definition()["inputSchema"];
        let declared = &input["properties"][argument];
        let declared =
            declared["$ref"].as_str().and_then(|reference| schema::resolve(input, reference)).unwrap_or(declared);
        let choices =
            [declared].into_iter().chain(json::items(&declared["anyOf"])).chain(json::items(&declared["oneOf"]));
        let types: Vec<&str> = choices
            .flat_map(|choice| json::strings(&choice["type"]).into_iter().chain(choice["type"].as_str()))
            .collect();
        types.contains(&"boolean") && types.iter().all(|kind| ["boolean", "null"].contains(kind))
    }
}

/// Every distinct definition that the run has seen.
#[derive(Debug, Default)]
pub struct Shelf(Mutex<HashMap<Arc<str>, Arc<Tool>>>);

impl Shelf {
    pub fn tool(&self, definition: &Value) -> Arc<Tool> {
        let text: Arc<str> = definition.to_string().into();
        lock(&self.0).entry(text.clone()).or_insert_with(|| Arc::new(Tool::new(definition, text))).clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_declared_boolean_proves_a_dry_run() {
        let takes = |declared: Value| {
            Shelf::default()
                .tool(&json!({"inputSchema": {"properties": {"dry_run": declared}}}))
                .takes_boolean("dry_run")
        };
        assert!(takes(json!({"type": "boolean"})));
        assert!(takes(json!({"type": ["null", "boolean"]})));
        assert!(takes(json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]})));
        for not_proof in [
            json!({"type": "string"}),
            json!({}),
            json!(true),
            json!({"default": false}),
            json!({"type": ["boolean", "string"]}),
        ] {
            assert!(!takes(not_proof));
        }
    }
}
