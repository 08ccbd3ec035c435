//! The class, the code and the path of each kind of change.

use serde_json::{Value, json};

use super::{Side, compare};
use crate::model::change::{Age, Change, Class};
use crate::model::tool::schema::{Fit, Schema};

/// "breaking input.type input.a", for each change. Every example is held to the validator.
fn told(side: Side, old: &Value, new: &Value) -> Vec<String> {
    let line = |change: &Change| {
        if let Some(example) = &change.example {
            let fits = [old, new].map(|schema| Schema::new(schema).check(&example.value.parse()) == Fit::Fits);
            assert_eq!(fits, [example.accepted_by == Age::Old, example.accepted_by == Age::New], "{change:?}");
        }
        let documented = format!("`{}`", change.code.replace("output.", "input."));
        assert!(include_str!("../../../../docs/changes.md").contains(&documented), "{documented}");
        let unshown = if change.class == Class::Breaking && change.example.is_none() { " (no example)" } else { "" };
        format!("{} {} {}{unshown}", json!(change.class).as_str().unwrap(), change.code, change.path)
    };
    compare(side, old, new).iter().map(line).collect()
}

fn with_a(schema: &Value) -> Value {
    json!({"type": "object", "properties": {"a": schema}})
}

#[test]
fn a_narrower_schema_breaks_an_input_and_a_wider_one_breaks_an_output() {
    let kind = |name: &str| json!({"type": "object", "properties": {"k": {"const": name}}, "required": ["k"]});
    for (wide, narrow, code, path) in [
        (json!({"type": "number"}), json!({"type": "integer"}), "type", ""),
        (json!({"anyOf": [{"type": "string"}, {"type": "null"}]}), json!({"type": "string"}), "type", ""),
        (json!({}), json!({"type": "boolean"}), "type", ""),
        (json!({"enum": ["x", "y"]}), json!({"enum": ["x"]}), "values", ""),
        (json!({"type": "string"}), json!({"type": "string", "enum": ["a", "A"]}), "values", ""),
        (json!({"type": "boolean"}), json!({"const": true}), "values", ""),
        (json!({"type": "integer", "maximum": 100}), json!({"type": "integer", "maximum": 50}), "bound", ""),
        (json!({"type": "number", "minimum": 0}), json!({"type": "number", "exclusiveMinimum": 0}), "bound", ""),
        (
            json!({"type": "integer", "minimum": 1, "maximum": 50}),
            json!({"type": "integer", "minimum": 1, "maximum": 20}),
            "bound",
            "",
        ),
        (json!({"type": "string"}), json!({"type": "string", "minLength": 1}), "bound", ""),
        (json!({"type": "string"}), json!({"type": "string", "maxLength": 200}), "bound", ""),
        (json!({"type": "array"}), json!({"type": "array", "maxItems": 3}), "bound", ""),
        (json!({"type": "string"}), json!({"type": "string", "pattern": "^[a-z]+$"}), "rule", ""),
        (json!({"type": "integer"}), json!({"type": "integer", "multipleOf": 5}), "rule", ""),
        (json!({"type": "array"}), json!({"type": "array", "uniqueItems": true}), "rule", ""),
        (json!({"type": "string"}), json!({"type": "string", "not": {"const": "a"}}), "rule", ""),
        (json!({"items": {"type": "number"}}), json!({"items": {"type": "integer"}}), "type", "[]"),
        (json!({"prefixItems": [{"type": "number"}]}), json!({"prefixItems": [{"type": "integer"}]}), "type", "[0]"),
        (json!({"type": "object"}), json!({"type": "object", "required": ["b"]}), "required", ".b"),
        (json!({"type": "object"}), json!({"allOf": [{"type": "object"}, {"required": ["b"]}]}), "required", ".b"),
        (json!({"type": "object"}), json!({"type": "object", "additionalProperties": false}), "other-members", ""),
        (
            json!({"additionalProperties": {"type": "number"}}),
            json!({"additionalProperties": {"type": "integer"}}),
            "type",
            ".*",
        ),
        (json!({"oneOf": [kind("x"), kind("y"), kind("z")]}), json!({"oneOf": [kind("y"), kind("x")]}), "form", ""),
    ] {
        let (wide, narrow) = (with_a(&wide), with_a(&narrow));
        for (side, old, new, class) in [
            (Side::Input, &wide, &narrow, "breaking input"),
            (Side::Input, &narrow, &wide, "safe input"),
            (Side::Output, &narrow, &wide, "breaking output"),
            (Side::Output, &wide, &narrow, "safe output"),
        ] {
            let name = class.split(' ').next_back().unwrap();
            assert_eq!(told(side, old, new), [format!("{class}.{code} {name}.a{path}")], "{old} → {new}");
        }
    }
}

#[test]
fn another_spelling_is_no_change() {
    let year = json!({"type": "integer", "description": "The year."});
    let tree = |name: &str| {
        let node = json!({"type": "object", "properties": {"kids": {"items": {"$ref": format!("#/$defs/{name}")}}}});
        json!({"$ref": format!("#/$defs/{name}"), "$defs": {name: node}})
    };
    let members = [
        (json!({"type": ["string", "null"]}), json!({"anyOf": [{"type": "null"}, {"type": "string"}]})),
        (json!({"type": ["string", "null"]}), json!({"oneOf": [{"type": "null"}, {"type": "string"}]})),
        (json!({"enum": ["x", "y"]}), json!({"type": "string", "anyOf": [{"const": "y"}, {"const": "x"}]})),
        (json!({"enum": [1, 2]}), json!({"type": "integer", "exclusiveMinimum": 0, "maximum": 2.5})),
        (json!({"const": 1}), json!({"enum": [1.0]})),
        (json!({"type": "boolean"}), json!({"enum": [false, true]})),
        (json!({"type": "integer"}), json!({"type": "integer", "maximum": 9007199254740991u64})),
        (json!({"type": "object"}), json!({"type": "object", "propertyNames": {"type": "string"}, "required": []})),
        (json!({"minimum": 1, "maximum": 2}), json!({"allOf": [{"maximum": 2}, {"minimum": 1}]})),
        (json!({}), json!(true)),
        (json!({"type": "string"}), json!({"type": "string", "title": "A"})),
    ];
    let wholes = [
        (with_a(&year), json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/y"}}, "$defs": {"y": year}})),
        (tree("node"), tree("branch")),
        (tree("node"), json!({"type": "object", "properties": {"kids": {"items": {"$ref": "#"}}}})),
        (
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": [year], "additionalItems": false}),
            json!({"prefixItems": [year], "items": false}),
        ),
    ];
    for (one, other) in members.iter().map(|(one, other)| (with_a(one), with_a(other))).chain(wholes) {
        for side in [Side::Input, Side::Output] {
            assert_eq!([told(side, &one, &other), told(side, &other, &one)].concat(), [""; 0], "{one} ↔ {other}");
        }
    }
}

#[test]
fn a_member_that_comes_or_goes_is_one_change() {
    let object = |names: &str, required: &[&str], is_open: bool| {
        let properties = Value::from_iter(names.split_whitespace().map(|name| (name, json!({"type": "string"}))));
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": is_open})
    };
    for (side, old, new, expected) in [
        (Side::Input, object("a", &[], true), object("a b", &[], true), "safe input.added input.b"),
        (Side::Input, object("", &[], true), object("b", &[], true), "safe input.added input.b"),
        (Side::Input, object("a", &[], false), object("a b", &[], false), "safe input.added input.b"),
        (Side::Input, object("a", &[], true), object("a b", &["b"], true), "breaking input.added input.b"),
        (Side::Input, object("a b", &[], true), object("a", &[], true), "review input.removed input.b"),
        (Side::Input, object("a b", &[], false), object("a", &[], false), "breaking input.removed input.b"),
        (Side::Input, object("a", &["a"], true), object("b", &["b"], true), "breaking input.renamed input.a"),
        (Side::Output, object("a", &[], true), object("a b", &["b"], true), "safe output.added output.b"),
        (Side::Output, object("a", &[], false), object("a b", &[], false), "breaking output.added output.b"),
        (Side::Output, object("a b", &[], true), object("a", &[], true), "breaking output.removed output.b"),
        (Side::Output, object("a b", &[], false), object("a", &[], false), "breaking output.removed output.b"),
        (Side::Output, object("a_b", &[], true), object("aB", &[], true), "breaking output.renamed output.a_b"),
    ] {
        assert_eq!(told(side, &old, &new), [expected], "{old} → {new}");
    }
}

#[test]
fn a_map_that_gains_a_typed_member_accepts_less() {
    let typed = with_a(&with_a(&json!({"type": "string"})));
    assert_eq!(told(Side::Input, &with_a(&json!({"type": "object"})), &typed), ["breaking input.added input.a.a"]);
}

#[test]
fn a_change_deep_in_a_recursive_schema_is_found() {
    let tree = |leaf: &str| {
        let node = json!({"properties": {"kids": {"items": {"$ref": "#/$defs/n"}}, "leaf": {"type": leaf}}});
        json!({"properties": {"root": {"$ref": "#/$defs/n"}}, "required": ["root"], "$defs": {"n": node}})
    };
    assert_eq!(told(Side::Input, &tree("number"), &tree("integer")), ["breaking input.type input.root.leaf"]);
}

#[test]
fn an_example_satisfies_the_other_required_members() {
    let schema = |kind: &str| {
        let properties = json!({
            "id": {"type": "string", "pattern": "^[A-Z]{2}-\\d+$", "minLength": 6},
            "mail": {"type": "string", "format": "email", "pattern": "^(?!\\.)[a-z]+@[a-z.]+$"},
            "tags": {"type": "array", "items": {"type": "string"}, "minItems": 2, "uniqueItems": true},
            "size": {"type": "number", "exclusiveMinimum": 10, "multipleOf": 4},
            "a": {"type": kind},
        });
        json!({"type": "object", "properties": properties, "required": ["id", "mail", "tags", "size"]})
    };
    assert_eq!(told(Side::Input, &schema("string"), &schema("integer")), ["breaking input.type input.a"]);
}

#[test]
fn what_cannot_be_decided_is_for_review() {
    for (old, new, expected) in [
        (json!({"type": "string", "pattern": "^a+$"}), json!({"type": "string", "pattern": "^a*$"}), "input.rule"),
        (json!({"not": {"const": 41}}), json!({"not": {"const": 42}}), "input.rule"),
        (json!({"$ref": "https://a.test/one"}), json!({"$ref": "https://a.test/two"}), "input.rule"),
        (json!({"type": "string"}), json!({"type": "string", "format": "uuid"}), "input.format"),
        (json!({"default": 1}), json!({"default": 2}), "input.default"),
        (json!({"description": "Open ones."}), json!({"description": "All."}), "description.changed"),
    ] {
        let changes = told(Side::Input, &with_a(&old), &with_a(&new));
        assert_eq!(changes.first(), Some(&format!("review {expected} input.a")), "{old} → {new}");
    }
}

#[test]
fn a_rule_that_is_not_understood_hides_no_change_beside_it() {
    let schema = |kind: &str| json!({"properties": {"a": {"type": kind}}, "if": {"required": ["b"]}, "then": false});
    assert_eq!(told(Side::Input, &schema("integer"), &schema("number")), ["safe input.type input.a"]);
    assert_eq!(told(Side::Input, &schema("number"), &schema("integer")), ["breaking input.type input.a"]);
}

#[test]
fn a_branch_is_compared_with_its_own_counterpart_whatever_the_order() {
    let branch =
        |name: &str, kind: &str| json!({"type": "object", "properties": {name: {"type": kind}}, "required": [name]});
    let union = |branches: &[&Value]| with_a(&json!({"anyOf": branches}));
    let (x, y, narrower) = (branch("x", "string"), branch("y", "number"), branch("y", "integer"));
    for new in [union(&[&x, &narrower]), union(&[&narrower, &x])] {
        assert_eq!(told(Side::Input, &union(&[&x, &y]), &new), ["breaking input.type input.a.y"]);
    }
    assert_eq!(told(Side::Input, &union(&[&x, &y]), &union(&[&x])), ["breaking input.form input.a"]);
}

#[test]
fn an_explosion_deep_down_hides_no_plain_change() {
    let doubling = |leaf: &str, required: &[&str]| {
        let mut schema = json!({"properties": {"a": {"$ref": "#/$defs/0"}}, "required": required});
        schema["$defs"]["40"] = json!({"type": leaf});
        for level in 0..40 {
            let step = json!({"$ref": format!("#/$defs/{}", level + 1)});
            schema["$defs"][level.to_string()] = json!({"properties": {"x": step, "y": step}, "required": ["x", "y"]});
        }
        schema
    };
    assert_eq!(
        told(Side::Input, &doubling("string", &[]), &doubling("integer", &["z"])),
        ["breaking input.required input.z", "review input.undecided input"]
    );
}

#[test]
fn a_schema_built_to_explode_is_cut_off() {
    for keyword in ["allOf", "anyOf", "prefixItems"] {
        let doubling = |leaf: &str| {
            let mut schema = json!({"$ref": "#/$defs/0", "$defs": {"60": {"type": leaf}}});
            for level in 0..60 {
                let step = json!({"$ref": format!("#/$defs/{}", level + 1)});
                schema["$defs"][level.to_string()] = json!({keyword: [step, step]});
            }
            schema
        };
        assert_eq!(told(Side::Input, &doubling("number"), &doubling("integer")), ["review input.undecided input"]);
    }
    let looping = |least: u32| json!({"allOf": [{"$ref": "#"}], "minimum": least});
    assert_eq!(told(Side::Output, &looping(1), &looping(2)), ["review output.undecided output"]);
}
