//! Finds the quirks in a tool's definition, whoever the client is.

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
    fn when(&mut self, holds: bool, quirk: Quirk, detail: impl FnOnce() -> String) {
        if holds && self.0.iter().all(|(known, _)| *known != quirk) {
            self.0.push((quirk, detail()));
        }
    }
}

pub fn quirks(tool: &Value) -> Vec<(Quirk, String)> {
    let mut found = Found::default();
    let name = tool["name"].as_str().unwrap_or_default();
    let length = name.chars().count();
    found.when(name.is_empty(), Quirk::ToolNameless, || "it has no name".to_owned());
    found.when(!is_made_of(name, "_-"), Quirk::NameCharacters, || {
        "its name has characters outside a-z, A-Z, 0-9, _ and -".to_owned()
    });
    found.when(length > PORTABLE_NAME_LENGTH, Quirk::NameLong, || {
        format!("its name has {length} characters, more than {PORTABLE_NAME_LENGTH}")
    });
    for field in ["title", "description", "annotations", "outputSchema", "icons", "_meta"] {
        found.when(tool.get(field).is_some_and(Value::is_null), Quirk::ToolNull, || format!("{field} is null"));
    }
    let (input, output) = (&tool["inputSchema"], &tool["outputSchema"]);
    found.when(input.is_null(), Quirk::InputSchemaMissing, || "it has no inputSchema".to_owned());
    found.when(!input.is_null() && input["type"] != "object", Quirk::InputSchemaUntyped, || {
        "inputSchema does not have type \"object\"".to_owned()
    });
    found.when(!output.is_null() && output["type"] != "object", Quirk::OutputSchemaNotObject, || {
        "outputSchema does not have type \"object\"".to_owned()
    });
    found.when(schema::is_draft_07(output), Quirk::OutputSchemaDraft07, || "outputSchema declares draft-07".to_owned());
    for keyword in ["anyOf", "oneOf", "allOf"] {
        found.when(input.get(keyword).is_some(), Quirk::RootCombinator, || {
            format!("inputSchema has {keyword} at its root")
        });
    }
    for property in input["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
        let portable = is_made_of(property, "_.-") && (1..=PORTABLE_NAME_LENGTH).contains(&property.len());
        found.when(!portable, Quirk::PropertyName, || format!("an argument is named \"{}\"", excerpt(property)));
    }
    let mut headers = HashSet::new();
    schema::walk(input, &mut |path, node| {
        shapes(&mut found, path, node);
        if let Some(header) = node.get("x-mcp-header") {
            found.when(!may_mirror(path, node, &mut headers), Quirk::HeaderAnnotation, || {
                format!("{path} has an invalid x-mcp-header, {}", json_excerpt(header))
            });
        }
    });
    remote_references(&mut found, input);
    remote_references(&mut found, output);
    found.0
}

fn is_made_of(name: &str, punctuation: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn shapes(found: &mut Found, path: &str, node: &Value) {
    let is_array = node["type"] == "array" || json::strings(&node["type"]).contains(&"array");
    found.when(is_array && node.get("items").is_none(), Quirk::ArrayWithoutItems, || {
        format!("{path} is an array without items")
    });
    found.when(node["type"].is_array(), Quirk::TypeList, || format!("{path}/type is a list"));
    found.when(
        node.get("$ref").is_some() && !path.is_empty() && node.as_object().is_some_and(|keywords| keywords.len() > 1),
        Quirk::RefWithSiblings,
        || format!("{path} has other keywords beside $ref"),
    );
    for bound in ["exclusiveMinimum", "exclusiveMaximum"] {
        found.when(node.get(bound).is_some(), Quirk::ExclusiveBound, || format!("{path} uses {bound}"));
    }
    for (index, value) in json::items(&node["enum"]).iter().enumerate() {
        let what = if value.is_string() { "an empty string" } else { "not a string" };
        found.when(json::text(value).is_none(), Quirk::EnumValue, || format!("{path}/enum/{index} is {what}"));
    }
}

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
    let (mut own, mut references) = (HashSet::new(), Vec::new());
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
        found.when(!target.is_some_and(|target| own.contains(&target)), Quirk::RemoteRef, || {
            format!("{path} has a $ref to another document, {}", excerpt(reference))
        });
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
            assert_eq!(quirks(&odd)[0].0, Quirk::ToolNameless);
        }
    }
}
