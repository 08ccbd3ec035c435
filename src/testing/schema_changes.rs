//! Holds the comparison of schemas to the validator, on schemas and values drawn at random.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::check::changes::schema::{Side, compare};
use crate::model::change::{Age, Class};
use crate::model::tool::schema::{Fit, Schema};

/// Few names and numbers, so that schemas and values often meet.
fn name() -> impl Strategy<Value = &'static str> {
    select(&["a", "b", "c"][..])
}

fn value() -> BoxedStrategy<Value> {
    let plain = json!([null, true, false, -1, 0, 1, 2, 3, 4, 100, 0.5, 2.5, "", "a", "b", "ab", "abc", "A1"]);
    let leaf = select(plain.as_array().unwrap().clone());
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(name(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
    .boxed()
}

fn keyword(name: &'static str, argument: impl Strategy<Value = Value> + 'static) -> BoxedStrategy<Value> {
    argument.prop_map(move |argument| json!({name: argument})).boxed()
}

fn plain_schema() -> BoxedStrategy<Value> {
    let kind = || select(&["string", "integer", "number", "boolean", "null", "array", "object"][..]);
    let bounds = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems \
                  minProperties maxProperties";
    prop_oneof![
        4 => keyword("type", kind().prop_map(Value::from)),
        1 => keyword("type", prop::collection::btree_set(kind(), 1..4).prop_map(Value::from_iter)),
        3 => (select(bounds.split_whitespace().collect::<Vec<_>>()), 0..4).prop_map(|(name, at)| json!({name: at})),
        1 => keyword("enum", prop::collection::vec(value(), 1..4).prop_map(Value::from)),
        1 => keyword("const", value()),
        2 => keyword("required", prop::collection::btree_set(name(), 0..3).prop_map(Value::from_iter)),
        2 => select(vec![
            json!({}),
            json!({"additionalProperties": false}),
            json!({"uniqueItems": true}),
            json!({"multipleOf": 2}),
            json!({"multipleOf": 4}),
            json!({"pattern": "^a"}),
            json!({"pattern": "b$"}),
            json!({"dependentRequired": {"a": ["b"]}}),
            json!({"unevaluatedProperties": false}),
            json!({"items": {"$ref": "#"}}),
            json!({"properties": {"c": {"$ref": "#"}}}),
        ]),
    ]
    .boxed()
}

fn schema() -> BoxedStrategy<Value> {
    plain_schema()
        .prop_recursive(4, 20, 3, |inner| {
            let list = prop::collection::vec(inner.clone(), 1..4);
            let members = prop::collection::btree_map(name(), inner.clone(), 1..3);
            let several = select(&["anyOf", "oneOf", "allOf", "prefixItems"][..]);
            let single = select(&["items", "additionalProperties", "not", "contains", "propertyNames"][..]);
            prop_oneof![
                4 => prop::collection::vec(inner.clone(), 2..4).prop_map(merged),
                3 => keyword("properties", members.prop_map(Value::from_iter)),
                3 => (several, list).prop_map(|(name, all)| json!({name: all})),
                2 => (single, inner.clone()).prop_map(|(name, one)| json!({name: one})),
                1 => (inner.clone(), inner.clone()).prop_map(|(test, then)| json!({"if": test, "then": then})),
                1 => inner.clone().prop_map(|one| json!({"patternProperties": {"^[ab]": one}})),
            ]
        })
        .boxed()
}

fn merged(schemas: Vec<Value>) -> Value {
    schemas.into_iter().flat_map(|schema| schema.as_object().unwrap().clone()).collect()
}

/// The schema with one of its subschemas replaced, or with more keywords in it.
fn edited(schema: &Value, place: Index, part: Value, replaces: bool) -> Value {
    let mut pointers = Vec::new();
    crate::model::tool::schema::walk(schema, &mut |pointer, _| pointers.push(pointer.to_owned()));
    let mut copy = schema.clone();
    let target = copy.pointer_mut(place.get::<String>(&pointers)).unwrap();
    *target = if replaces { part } else { merged(vec![target.clone(), part]) };
    copy
}

fn has_member(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_member(item, name)),
        Value::Object(members) => members.iter().any(|(own, member)| own == name || has_member(member, name)),
        _ => false,
    }
}

fn hold_to_the_validator(side: Side, old: &Value, new: &Value, values: &[Value]) -> Result<(), TestCaseError> {
    let (old_schema, new_schema) = (Schema::new(old), Schema::new(new));
    let only_accepter = |value: &Value| match (old_schema.check(value), new_schema.check(value)) {
        (Fit::Fits, Fit::Breaks(_)) => Some(Age::Old),
        (Fit::Breaks(_), Fit::Fits) => Some(Age::New),
        _ => None,
    };
    let changes = compare(side, old, new);
    for example in changes.iter().filter_map(|change| change.example.as_ref()) {
        prop_assert_eq!(only_accepter(&example.value.parse()), Some(example.accepted_by));
    }
    if changes.iter().any(|change| change.class != Class::Safe) {
        return Ok(());
    }
    // No caller sends an argument that its schema did not name.
    let added = changes.iter().filter(|change| change.code == "input.added");
    let unsent: Vec<&str> = added.filter_map(|change| change.path.rsplit('.').next()).collect();
    let harmed = if side == Side::Input { Age::Old } else { Age::New };
    for value in values.iter().filter(|value| !unsent.iter().any(|name| has_member(value, name))) {
        prop_assert!(only_accepter(value) != Some(harmed), "{side:?} {old} → {new} is called safe in spite of {value}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..crate::testing::seeded() })]
    #[test]
    fn no_safe_change_has_a_value_against_it(
        one in schema(),
        edit in (any::<Index>(), prop_oneof![plain_schema(), schema()], any::<bool>()),
        values in prop::collection::vec(value(), 80),
    ) {
        let other = edited(&one, edit.0, edit.1, edit.2);
        for side in [Side::Input, Side::Output] {
            hold_to_the_validator(side, &one, &other, &values)?;
            hold_to_the_validator(side, &other, &one, &values)?;
        }
    }
}
