//! JSON Schema, confined to one module. No `$ref` is ever fetched.

use std::collections::HashMap;
use std::sync::OnceLock;

pub use jsonschema::Draft;
use jsonschema::{PatternOptions, ValidationError};
use serde_json::Value;

use crate::base::json;
use crate::base::text::{clip, excerpt, percent_decoded};

/// How many subschemas may apply to one value, with every `$ref` written out.
const MAX_EXPANSION: u64 = 100_000;
/// For the compiled patterns of one schema together.
const PATTERN_BYTES: usize = 8 << 20;

/// Ajv lacks these, or takes more for them than the standard does.
const UNASSERTED_FORMATS: [&str; 8] =
    ["idn-email", "idn-hostname", "iri", "iri-reference", "uri-reference", "hostname", "duration", "regex"];

/// The keywords whose value is one schema, a list of schemas, and a map of schemas.
const ONE: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
];
const LISTS: [&str; 5] = ["allOf", "anyOf", "oneOf", "prefixItems", "items"];
const MAPS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// Visits a schema and each schema inside it, with its JSON pointer.
pub fn walk<'a>(schema: &'a Value, visit: &mut impl FnMut(&str, &'a Value)) {
    descend(schema, &mut String::new(), visit);
}

fn descend<'a>(schema: &'a Value, path: &mut String, visit: &mut impl FnMut(&str, &'a Value)) {
    let Some(keywords) = schema.as_object() else { return };
    visit(path, schema);
    let length = path.len();
    for (keyword, value) in keywords {
        let mut enter = |name: Option<&str>, inner: &'a Value| {
            path.extend(["/", keyword]);
            if let Some(name) = name {
                path.push('/');
                path.push_str(&clip(name, 128));
            }
            descend(inner, path, visit);
            path.truncate(length);
        };
        match value {
            Value::Object(_) if ONE.contains(&keyword.as_str()) => enter(None, value),
            Value::Object(map) if MAPS.contains(&keyword.as_str()) => {
                for (name, inner) in map {
                    enter(Some(name), inner);
                }
            }
            Value::Array(list) if LISTS.contains(&keyword.as_str()) => {
                for (index, inner) in list.iter().enumerate() {
                    enter(Some(&index.to_string()), inner);
                }
            }
            _ => {}
        }
    }
}

/// The schema that a local `$ref` points to.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&percent_decoded(reference.strip_prefix('#')?))
}

/// The draft that `$schema` declares, else 2020-12.
pub fn draft(schema: &Value) -> Draft {
    let declared = schema["$schema"].as_str().unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
    ];
    drafts.into_iter().find(|(name, _)| declared.contains(name)).map_or(Draft::Draft202012, |(_, draft)| draft)
}

pub fn is_draft_07(schema: &Value) -> bool {
    draft(schema) == Draft::Draft7
}

/// Why a schema is not a schema.
pub fn defect(schema: &Value) -> Option<String> {
    let meta = match draft(schema) {
        Draft::Draft4 => jsonschema::draft4::meta::validator(),
        Draft::Draft6 => jsonschema::draft6::meta::validator(),
        Draft::Draft7 => jsonschema::draft7::meta::validator(),
        Draft::Draft201909 => jsonschema::draft201909::meta::validator(),
        _ => jsonschema::draft202012::meta::validator(),
    };
    let mut verdict = meta.validate(schema);
    // Regular expressions differ between languages, so a pattern is never called invalid. Nor may it hide a defect.
    let plain;
    if verdict.as_ref().is_err_and(|error| error.kind().keyword() == "format") {
        plain = without_patterns(schema);
        verdict = meta.validate(&plain);
    }
    if let Err(error) = verdict
        && error.kind().keyword() != "format"
    {
        return Some(format!("{} cannot be {}", place(&error), excerpt(&error.instance().to_string())));
    }
    dangling_reference(schema)
}

/// A copy in which each `pattern` is empty.
fn without_patterns(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let plain = |(name, member): (&String, &Value)| {
                let is_a_pattern = name == "pattern" && member.is_string();
                (name.clone(), if is_a_pattern { Value::from("") } else { without_patterns(member) })
            };
            Value::Object(members.iter().map(plain).collect())
        }
        Value::Array(items) => items.iter().map(without_patterns).collect(),
        other => other.clone(),
    }
}

/// The first local `$ref` that points to nothing, in words.
fn dangling_reference(schema: &Value) -> Option<String> {
    let mut dangling = None;
    let mut has_inner_id = false;
    walk(schema, &mut |path, node| {
        has_inner_id |= !path.is_empty() && node.get("$id").is_some();
        if dangling.is_none()
            && let Some(reference) = node["$ref"].as_str()
            && reference.starts_with("#/")
            && resolve(schema, reference).is_none()
        {
            dangling = Some(format!("{path}/$ref points to nothing: {}", excerpt(reference)));
        }
    });
    // Under an inner `$id`, pointers start from there.
    if has_inner_id { None } else { dangling }
}

fn place(error: &ValidationError<'_>) -> String {
    let path = clip(&error.instance_path().to_string(), 200);
    if path.is_empty() { "the root".to_owned() } else { path }
}

/// Whether a value fits a schema; if not, where it breaks it, or why that cannot be told.
#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    Fits,
    Breaks(String),
    Unknown(String),
}

/// A schema, compiled when it is first needed.
///
/// A hostile one can take without end to compile or to apply, so a run goes through `run::validate`.
#[derive(Debug)]
pub struct Schema {
    document: Value,
    /// Whether `format` is a rule, as some clients take it, or only a note, as JSON Schema does.
    asserts_formats: bool,
    /// Or why it could not be compiled.
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl Schema {
    pub fn new(document: &Value) -> Self {
        Self { document: document.clone(), asserts_formats: false, validator: OnceLock::new() }
    }

    /// The same schema with its `format` keywords as rules, if it has any.
    pub fn asserting_formats(document: &Value) -> Option<Self> {
        let mut has_formats = false;
        walk(document, &mut |_, node| has_formats |= node["format"].is_string());
        if has_formats { Some(Self { asserts_formats: true, ..Self::new(document) }) } else { None }
    }

    /// Why it cannot be applied, if it cannot.
    pub fn problem(&self) -> Option<&str> {
        self.validator().as_ref().err().map(String::as_str)
    }

    pub fn check(&self, value: &Value) -> Fit {
        let validator = match self.validator() {
            Ok(validator) => validator,
            Err(why) => return Fit::Unknown(why.clone()),
        };
        // This is the quick way, since it builds no error.
        if validator.is_valid(value) {
            return Fit::Fits;
        }
        match validator.validate(value) {
            Ok(()) => Fit::Fits,
            // Masked, because the value may be production data.
            Err(error) => Fit::Breaks(format!("at {}: {}", place(&error), excerpt(&error.masked().to_string()))),
        }
    }

    fn validator(&self) -> &Result<jsonschema::Validator, String> {
        self.validator.get_or_init(|| compile(self.document.clone(), self.asserts_formats))
    }
}

fn compile(mut schema: Value, asserts_formats: bool) -> Result<jsonschema::Validator, String> {
    let draft = draft(&schema);
    // An unknown dialect would be looked up.
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("$schema");
    }
    let mut patterns = 0;
    let mut largest = 0;
    let mut sizes = HashMap::new();
    walk(&schema, &mut |_, node| {
        patterns += usize::from(node.get("pattern").is_some());
        patterns += node["patternProperties"].as_object().map_or(0, |map| map.len());
        largest = largest.max(expansion(&schema, node, &mut sizes, 0));
    });
    if largest > MAX_EXPANSION {
        return Err(format!(
            "validation was cut off, since its $refs expand past the limit of {MAX_EXPANSION} subschemas"
        ));
    }
    // Formats are taken no more strictly than by Ajv, which the clients that mind them use.
    let mut options = jsonschema::options()
        .with_format("date-time", |text: &str| text.parse::<jiff::Timestamp>().is_ok())
        .with_format("time", |text: &str| format!("2000-01-01T{text}").parse::<jiff::Timestamp>().is_ok());
    for format in UNASSERTED_FORMATS {
        options = options.with_format(format, |_: &str| true);
    }
    options
        .with_pattern_options(PatternOptions::fancy_regex().size_limit(PATTERN_BYTES / patterns.max(1)))
        .offline()
        .with_draft(draft)
        .should_validate_formats(asserts_formats)
        .build(&schema)
        .map_err(|error| excerpt(&error.to_string()))
}

/// How many subschemas apply to the same value as `node`. A cycle counts as beyond the limit.
fn expansion(root: &Value, node: &Value, known: &mut HashMap<*const Value, u64>, depth: usize) -> u64 {
    const BEYOND: u64 = MAX_EXPANSION + 1;
    if let Some(&size) = known.get(&std::ptr::from_ref(node)) {
        return size;
    }
    if depth > 4 * json::MAX_DEPTH {
        return BEYOND;
    }
    known.insert(node, BEYOND);
    let referred = node["$ref"].as_str().and_then(|reference| resolve(root, reference));
    let listed = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| json::items(&node[keyword]));
    let single = ["not", "if", "then", "else"].into_iter().filter_map(|keyword| node.get(keyword));
    let inner: u64 = listed.chain(single).chain(referred).map(|inner| expansion(root, inner, known, depth + 1)).sum();
    let size = BEYOND.min(inner + 1);
    known.insert(node, size);
    size
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_format_is_asserted_only_as_strictly_as_clients_do() {
        let fits = |format: &str, text: &str| {
            Schema::asserting_formats(&json!({"format": format})).unwrap().check(&json!(text)) == Fit::Fits
        };
        assert!(fits("date-time", "2026-01-02 03:04:05.123456+00") && fits("time", "03:04:05+0100"));
        assert!(fits("iri", "not one") && fits("made-up", "anything"));
        assert!(!fits("date-time", "2026-01-02T03:04:05") && !fits("time", "03:04:05") && !fits("uri", "a/b"));
        assert_eq!(Schema::new(&json!({"format": "uri"})).check(&json!("a/b")), Fit::Fits);
    }

    #[test]
    fn defects_name_their_place() {
        assert_eq!(
            defect(&json!({"properties": {"a": {"type": "strnig"}}})).unwrap(),
            "/properties/a/type cannot be \"strnig\""
        );
        assert!(defect(&json!({"properties": {"a": {"$ref": "#/$defs/gone"}}})).unwrap().contains("points to nothing"));
    }

    #[test]
    fn each_dialect_is_held_to_its_own_rules() {
        let tuple =
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{}], "pattern": "(?P<x>a)\\Z"});
        assert_eq!(defect(&tuple), None);
        assert!(defect(&json!({"items": [{}]})).is_some());
        assert_eq!(
            Schema::new(&json!({"$schema": "https://dialect.test/own", "type": "string"})).check(&json!("a")),
            Fit::Fits
        );
    }

    #[test]
    fn a_property_named_like_a_keyword_is_no_keyword() {
        let mut paths = Vec::new();
        walk(&json!({"properties": {"items": {"default": {"items": {}}}}}), &mut |path, _| paths.push(path.to_owned()));
        assert_eq!(paths, ["", "/properties/items"]);
    }

    #[test]
    fn a_file_reference_is_not_read() {
        let file = format!("file://{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
        assert!(matches!(Schema::new(&json!({"$ref": file})).check(&json!(1)), Fit::Unknown(_)));
    }

    #[test]
    fn a_mismatch_does_not_quote_the_data() {
        let Fit::Breaks(problem) = Schema::new(&json!({"type": "number"})).check(&json!("private")) else { panic!() };
        assert!(problem.contains("number") && !problem.contains("private"), "{problem}");
    }

    #[test]
    fn references_that_explode_or_loop_are_refused_and_recursion_is_not() {
        let step = |level: usize| json!({"$ref": format!("#/$defs/{}", level + 1)});
        let mut doubling = json!({"$ref": "#/$defs/0", "$defs": {"60": {}}});
        for level in 0..60 {
            doubling["$defs"][level.to_string()] = json!({"allOf": [step(level), step(level)]});
        }
        for schema in [doubling, json!({"anyOf": [{"$ref": "#"}]})] {
            assert!(
                matches!(Schema::new(&schema).check(&json!({})), Fit::Unknown(why) if why.contains("limit of 100000"))
            );
        }
        let tree = Schema::new(&json!({"type": "array", "items": {"$ref": "#"}}));
        assert!(tree.check(&json!([[]])) == Fit::Fits && matches!(tree.check(&json!([1])), Fit::Breaks(_)));
    }
}
