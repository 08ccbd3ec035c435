//! Finds the quirks in a tool's definition that no shape covers, whoever the client is.

use std::collections::HashSet;

use serde_json::Value;
use url::Url;

use super::schema;
use crate::base::json;
use crate::base::text::{excerpt, json_excerpt};
use crate::model::quirk::Quirk;

const PORTABLE_NAME_LENGTH: usize = 64;

/// The first place at which each quirk shows.
#[derive(Default)]
struct Found(Vec<(Quirk, String)>);

impl Found {
    /// `detail` is a closure because a large schema can show one quirk very many times.
    fn add(&mut self, quirk: Quirk, detail: impl FnOnce() -> String) {
        if self.0.iter().all(|(known, _)| *known != quirk) {
            self.0.push((quirk, detail()));
        }
    }
}

pub fn quirks(tool: &Value) -> Vec<(Quirk, String)> {
    let mut found = Found::default();
    check_name(&mut found, tool["name"].as_str().unwrap_or_default());
    let input = &tool["inputSchema"];
    let output = &tool["outputSchema"];
    check_roots(&mut found, input, output);
    check_arguments(&mut found, input);
    tuples(&mut found, Quirk::TupleInput, "inputSchema", input);
    tuples(&mut found, Quirk::TupleOutput, "outputSchema", output);
    remote_references(&mut found, input);
    remote_references(&mut found, output);
    found.0
}

fn check_name(found: &mut Found, name: &str) {
    let length = name.chars().count();
    if !is_made_of(name, "_-") {
        found.add(Quirk::NameCharacters, || "its name has characters outside a-z, A-Z, 0-9, _ and -".to_owned());
    }
    if length > PORTABLE_NAME_LENGTH {
        found.add(Quirk::NameLong, || format!("its name has {length} characters, more than {PORTABLE_NAME_LENGTH}"));
    }
}

fn check_roots(found: &mut Found, input: &Value, output: &Value) {
    if schema::is_draft_07(output) {
        found.add(Quirk::OutputSchemaDraft07, || "outputSchema declares draft-07".to_owned());
    }
    for keyword in ["anyOf", "oneOf", "allOf"] {
        if input.get(keyword).is_some() {
            found.add(Quirk::RootCombinator, || format!("inputSchema has {keyword} at its root"));
        }
    }
}

fn check_arguments(found: &mut Found, input: &Value) {
    for property in input["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
        let portable = is_made_of(property, "_.-") && (1..=PORTABLE_NAME_LENGTH).contains(&property.len());
        if !portable {
            found.add(Quirk::PropertyName, || format!("an argument is named \"{}\"", excerpt(property)));
        }
    }
    let mut headers = HashSet::new();
    schema::walk(input, &mut |path, node| {
        shapes(found, path, node);
        if let Some(header) = node.get("x-mcp-header")
            && !may_mirror(path, node, &mut headers)
        {
            found.add(Quirk::HeaderAnnotation, || {
                format!("{path} has an invalid x-mcp-header, {}", json_excerpt(header))
            });
        }
    });
}

/// In 2020-12 a list for `items` is no tuple, but a deviation from the schema's shape.
fn tuples(found: &mut Found, quirk: Quirk, member: &str, root: &Value) {
    if schema::draft(root) == schema::Draft::Draft202012 {
        return;
    }
    schema::walk(root, &mut |path, node| {
        if node["items"].is_array() {
            found.add(quirk, || format!("{member}{path} is a tuple, with a list for items"));
        }
    });
}

fn is_made_of(name: &str, punctuation: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn shapes(found: &mut Found, path: &str, node: &Value) {
    let is_array = node["type"] == "array" || json::strings(&node["type"]).contains(&"array");
    if is_array && node.get("items").is_none() {
        found.add(Quirk::ArrayWithoutItems, || format!("{path} is an array without items"));
    }
    if node["pattern"].as_str().is_some_and(|pattern| pattern.contains("\\p{") || pattern.contains("\\P{")) {
        found.add(Quirk::UnicodePattern, || format!("{path}/pattern has a Unicode property escape"));
    }
    if node["type"].is_array() {
        found.add(Quirk::TypeList, || format!("{path}/type is a list"));
    }
    if node.get("$ref").is_some() && !path.is_empty() && node.as_object().is_some_and(|keywords| keywords.len() > 1) {
        found.add(Quirk::RefWithSiblings, || format!("{path} has other keywords beside $ref"));
    }
    for bound in ["exclusiveMinimum", "exclusiveMaximum"] {
        if node.get(bound).is_some() {
            found.add(Quirk::ExclusiveBound, || format!("{path} uses {bound}"));
        }
    }
    for (index, value) in json::items(&node["enum"]).iter().enumerate() {
        let what = if value.is_string() { "an empty string" } else { "not a string" };
        if json::text(value).is_none() {
            found.add(Quirk::EnumValue, || format!("{path}/enum/{index} is {what}"));
        }
    }
}

/// Whether `x-mcp-header` may copy this argument into a header. If so, the header's name is added to `taken`.
fn may_mirror(path: &str, node: &Value, taken: &mut HashSet<String>) -> bool {
    let through_properties =
        !path.is_empty() && path.split('/').skip(1).step_by(2).all(|keyword| keyword == "properties");
    let types = node["type"].as_str().map_or_else(|| json::strings(&node["type"]), |one| vec![one]);
    let primitive = types.iter().any(|kind| *kind != "null")
        && types.iter().all(|kind| ["string", "integer", "boolean", "null"].contains(kind));
    let header = json::text(&node["x-mcp-header"]).filter(|name| is_made_of(name, "!#$%&'*+-.^_`|~"));
    through_properties && primitive && header.is_some_and(|name| taken.insert(name.to_ascii_lowercase()))
}

fn remote_references(found: &mut Found, root: &Value) {
    // Stands for wherever a schema without an `$id` is, so that relative names can be compared.
    let Ok(unnamed) = Url::parse("https://schema.invalid/") else { return };
    let document = |base: &Url, name: &str| base.join(name.split('#').next().unwrap_or_default()).ok();
    // The schemas with an `$id` that enclose the one being visited, outermost first.
    let mut enclosing: Vec<(String, Url)> = Vec::new();
    let mut own = HashSet::new();
    let mut references = Vec::new();
    schema::walk(root, &mut |path, node| {
        if node.get("$id").is_none() && node["$ref"].as_str().is_none_or(|reference| reference.starts_with('#')) {
            return;
        }
        enclosing.retain(|(outer, _)| path.strip_prefix(outer.as_str()).is_some_and(|rest| rest.starts_with('/')));
        let mut base = enclosing.last().map_or(&unnamed, |(_, base)| base).clone();
        if let Some(id) = node["$id"].as_str().and_then(|id| document(&base, id)) {
            own.insert(id.clone());
            enclosing.push((path.to_owned(), id.clone()));
            base = id;
        }
        if let Some(reference) = node["$ref"].as_str().filter(|reference| !reference.starts_with('#')) {
            references.push((path.to_owned(), reference, document(&base, reference)));
        }
    });
    for (path, reference, target) in references {
        if !target.is_some_and(|target| own.contains(&target)) {
            found.add(Quirk::RemoteRef, || format!("{path} has a $ref to another document, {}", excerpt(reference)));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_property(property: Value) -> Vec<Quirk> {
        quirks(&json!({"name": "t", "inputSchema": {"type": "object", "properties": {"a": property}}}))
            .into_iter()
            .map(|(quirk, _)| quirk)
            .collect()
    }

    #[test]
    fn shapes_are_found_at_any_depth() {
        assert_eq!(of_property(json!({"type": "string", "enum": ["a"], "x-mcp-header": "A"})), []);
        assert_eq!(of_property(json!({"anyOf": [{"type": "array"}]})), [Quirk::ArrayWithoutItems]);
        assert_eq!(
            of_property(json!({"type": ["integer", "null"], "enum": [1], "exclusiveMinimum": 0})),
            [Quirk::TypeList, Quirk::ExclusiveBound, Quirk::EnumValue]
        );
        assert_eq!(
            of_property(json!({"$ref": "https://x.test/a.json", "title": "a"})),
            [Quirk::RefWithSiblings, Quirk::RemoteRef]
        );
        assert_eq!(
            of_property(json!({"type": "array", "items": {"type": "string", "x-mcp-header": "A"}})),
            [Quirk::HeaderAnnotation]
        );
    }

    #[test]
    fn a_reference_is_resolved_against_the_nearest_id() {
        let bundle = |id: &str| {
            let inner = json!({"a": {"$id": id, "type": "string"}});
            of_property(json!({"$id": "https://x.test/v1/root.json", "items": {"$ref": "a.json#"}, "$defs": inner}))
        };
        assert_eq!(bundle("https://x.test/v1/a.json"), []);
        assert_eq!(bundle("a.json"), []);
        assert_eq!(bundle("https://x.test/v2/a.json"), [Quirk::RemoteRef]);
    }

    #[test]
    fn anything_may_stand_where_a_tool_should() {
        for odd in [json!(null), json!(3), json!([]), json!({"name": 1, "inputSchema": "x"})] {
            assert_eq!(quirks(&odd), []);
        }
    }
}
