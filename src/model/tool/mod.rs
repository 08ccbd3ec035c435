//! A tool as a server defines it, examined once however many clients list it.

mod lint;
pub mod pick;
pub mod schema;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use self::schema::{Draft, Schema};
use super::mcp::TOOL_LIST;
use super::quirk::{Quirk, Sighting};
use super::shape::{self, Comparison, Deviation, Found, Step};
use crate::base::json::{self, JsonError};
use crate::base::lock;
use crate::base::text::{self, short_digest};

pub const MAX_TOOLS: usize = 50_000;
/// For all definitions of a run together.
const MAX_CACHE_BYTES: usize = 64 << 20;
/// A tool that is called stays parsed and compiled, so a heavier one is not called unasked.
const MAX_CALLED_WEIGHT: usize = 1 << 20;

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub read_only: bool,
    /// Whether its `_meta` has a key of MCP Apps, or of ChatGPT's.
    pub has_ui_keys: bool,
    pub quirks: Vec<(Quirk, String)>,
    /// As seen before 2026-07-28. Their words are made only when needed, since every tool has some.
    pub deviations: Box<[Deviation]>,
    /// Why one of its schemas is not a schema.
    pub defect: Option<String>,
    /// Whether that schema is its `inputSchema`.
    pub has_an_invalid_input: bool,
    /// How it ranks for an unasked call, lowest first; `None` if it must not be called.
    rank: Option<pick::Rank>,
    /// Kept as text, which is far smaller; few tools are ever parsed again.
    text: Arc<str>,
    /// Stands for the text.
    digest: String,
    /// Of the parts that a client passes on to its model, in bytes.
    size: usize,
    definition: OnceLock<Value>,
    input: OnceLock<Arc<Schema>>,
    output: OnceLock<Arc<Schema>>,
    output_with_formats: OnceLock<Option<Arc<Schema>>>,
}

fn is_ui_key(key: &str) -> bool {
    key == "ui" || key.starts_with("ui/") || key.starts_with("openai/")
}

impl Tool {
    fn new(text: Arc<str>) -> Result<Self, JsonError> {
        let light = json::parse_within(text.as_bytes(), MAX_CALLED_WEIGHT);
        let callable = light.is_ok();
        let definition = &light.or_else(|_| json::parse(text.as_bytes()))?;
        let input_defect = defect_in(definition, "inputSchema");
        let has_an_invalid_input = input_defect.is_some();
        let defect = input_defect.or_else(|| defect_in(definition, "outputSchema"));
        let read_only = definition["annotations"]["readOnlyHint"] == true;
        Ok(Self {
            size: ["name", "description", "inputSchema"].iter().map(|part| definition[part].to_string().len()).sum(),
            name: definition["name"].as_str().unwrap_or_default().to_owned(),
            read_only,
            has_ui_keys: definition["_meta"].as_object().is_some_and(|meta| meta.keys().any(|key| is_ui_key(key))),
            quirks: lint::quirks(definition),
            deviations: compare(definition, false).iter().map(|found| found.deviation).collect(),
            rank: if read_only && callable && defect.is_none() { pick::rank(definition) } else { None },
            defect,
            has_an_invalid_input,
            digest: short_digest(&text),
            text,
            definition: OnceLock::new(),
            input: OnceLock::new(),
            output: OnceLock::new(),
            output_with_formats: OnceLock::new(),
        })
    }

    /// Whether it can be called only as a task.
    pub fn needs_a_task(&self) -> bool {
        pick::needs_a_task(self.definition())
    }

    /// The bytes that a client passes on to its model.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The sightings of some of its deviations.
    pub fn sightings(&self, wanted: &[Deviation]) -> Vec<Sighting> {
        let Some(first) = wanted.first() else { return Vec::new() };
        let definition = self.parse();
        let found = compare(&definition, first.is_modern).into_iter().filter(|found| wanted.contains(&found.deviation));
        found.map(|found| Sighting::of(found.deviation, found.words("it"))).collect()
    }

    /// About how much memory it takes.
    fn weight(&self) -> usize {
        size_of::<Self>()
            + self.text.len()
            + self.name.len()
            + size_of_val(&*self.deviations)
            + self.quirks.iter().map(|(_, detail)| detail.len() + 64).sum::<usize>()
    }

    pub fn definition(&self) -> &Value {
        self.definition.get_or_init(|| self.parse())
    }

    /// The definition, which is not kept. For going through all the tools.
    pub fn parse(&self) -> Value {
        json::parse(self.text.as_bytes()).unwrap_or_default()
    }

    pub fn input_schema(&self) -> &Arc<Schema> {
        self.input.get_or_init(|| Arc::new(Schema::new(&self.definition()["inputSchema"])))
    }

    pub fn output_schema(&self) -> Option<&Arc<Schema>> {
        let schema = self.definition().get("outputSchema").filter(|schema| !schema.is_null())?;
        Some(self.output.get_or_init(|| Arc::new(Schema::new(schema))))
    }

    /// The same with its formats as rules, if it names any.
    pub fn output_schema_with_formats(&self) -> Option<&Arc<Schema>> {
        let schema = || Schema::asserting_formats(&self.definition()["outputSchema"]).map(Arc::new);
        self.output_with_formats.get_or_init(schema).as_ref()
    }

    /// The types that `inputSchema` allows an argument.
    pub fn types_of(&self, argument: &str) -> Vec<&str> {
        let input = &self.definition()["inputSchema"];
        let declared = &input["properties"][argument];
        let declared =
            declared["$ref"].as_str().and_then(|reference| schema::resolve(input, reference)).unwrap_or(declared);
        let choices =
            [declared].into_iter().chain(json::items(&declared["anyOf"])).chain(json::items(&declared["oneOf"]));
        choices.flat_map(|choice| json::strings(&choice["type"]).into_iter().chain(choice["type"].as_str())).collect()
    }

    /// Whether `inputSchema` declares the argument as a boolean, optional or not.
    pub fn takes_boolean(&self, argument: &str) -> bool {
        let types = self.types_of(argument);
        types.contains(&"boolean") && types.iter().all(|kind| ["boolean", "null"].contains(kind))
    }

    pub fn has_parameters(&self) -> bool {
        self.definition()["inputSchema"]["properties"].as_object().is_some_and(|properties| !properties.is_empty())
    }

    /// Whether the server says that it may destroy something.
    pub fn is_destructive(&self) -> bool {
        !self.read_only && self.definition()["annotations"]["destructiveHint"] == true
    }
}

fn defect_in(definition: &Value, member: &str) -> Option<String> {
    let schema = definition.get(member).filter(|schema| !schema.is_null())?;
    Some(format!("{member}: {}", schema::defect(schema)?))
}

fn compare(definition: &Value, is_modern: bool) -> Vec<Found<'_>> {
    let Some(field) = shape::message(TOOL_LIST.method).and_then(|message| message.field(shape::TOOL)) else {
        return Vec::new();
    };
    let mut found = Comparison { is_modern, ..Comparison::default() }.run(field, definition);
    found.retain(|found| !is_of_an_older_dialect(found, definition));
    found
}

/// The shapes are those of JSON Schema 2020-12. An earlier draft writes two keywords otherwise.
fn is_of_an_older_dialect(found: &Found<'_>, definition: &Value) -> bool {
    let Some(Step::Member(member)) = found.path.first() else { return false };
    let draft = schema::draft(&definition[*member]);
    match (found.deviation.field.name.as_str(), found.value) {
        ("items", Some(Value::Array(_))) => draft != Draft::Draft202012,
        ("exclusiveMinimum", Some(Value::Bool(_))) => draft == Draft::Draft4,
        _ => false,
    }
}

/// Stands for a list of definitions, in whatever order they came.
pub fn digest(tools: &[Arc<Tool>]) -> String {
    let mut each: Vec<&str> = tools.iter().map(|tool| tool.digest.as_str()).collect();
    each.sort_unstable();
    short_digest(&each.concat())
}

/// Every distinct definition that the run has seen.
#[derive(Debug, Default)]
pub struct ToolCache {
    tools: Mutex<HashMap<Arc<str>, Arc<Tool>>>,
    weight: AtomicUsize,
}

impl ToolCache {
    /// The error names the limit that the definition runs into.
    pub fn tool(&self, text: &str) -> Result<Arc<Tool>, String> {
        let mut tools = lock(&self.tools);
        if let Some(known) = tools.get(text) {
            return Ok(known.clone());
        }
        if self.weight.load(Relaxed) + text.len() > MAX_CACHE_BYTES {
            return Err(format!(
                "the tools' definitions come to more than the limit of {}",
                text::size(MAX_CACHE_BYTES)
            ));
        }
        let tool = Arc::new(Tool::new(text.into()).map_err(|error| format!("a tool's definition is {error}"))?);
        self.weight.fetch_add(tool.weight(), Relaxed);
        tools.insert(tool.text.clone(), tool.clone());
        Ok(tool)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_declared_boolean_proves_a_dry_run() {
        let takes = |declared: Value| {
            ToolCache::default()
                .tool(&json!({"inputSchema": {"properties": {"dry_run": declared}}}).to_string())
                .unwrap()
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
