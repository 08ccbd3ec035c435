//! The built-in files against each other, and values against their fields.

use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::kind::Kind;
use super::spec::messages;
use super::table::TABLES;
use super::*;

/// The words for each illegal deviation of a value.
fn wrong(name: &str, key: &str, value: &Value, is_modern: bool) -> Vec<String> {
    let field = message(name).unwrap().field(key).unwrap();
    let found = Comparison { is_modern, ..Comparison::default() }.run(field, value);
    found.iter().filter(|found| !found.deviation.is_legal()).map(|found| found.words("it")).collect()
}

#[test]
fn every_shape_and_aspect_that_the_specification_names_is_defined() {
    assert!(messages().len() > 15, "spec.toml does not parse");
    for message in messages() {
        assert!(message.aspects.iter().all(|aspect| !aspect.samples.is_empty()), "{}", message.name);
        for field in message.all_fields().into_iter().filter(|field| !field.shape.is_empty()) {
            assert!(field.recurs || !field.members.is_empty(), "there is no shape {}", field.shape);
        }
    }
}

/// A key that the engine spells otherwise than the learner would be accepted by everyone.
#[test]
fn every_row_of_every_table_is_about_a_known_field() {
    for table in &TABLES {
        let file = table.file();
        assert!(!file.messages.is_empty(), "{} does not parse", table.name);
        for (name, rows) in &file.messages {
            let fields = message(name.split('@').next().unwrap()).expect(name).all_fields();
            let keys: HashSet<&str> = fields.iter().map(|field| field.key.as_str()).collect();
            for key in rows.keys() {
                assert!(keys.contains(key), "{}: {name} {key}", table.name);
            }
        }
    }
}

#[test]
fn a_measured_profile_has_the_table_of_its_own_version() {
    let library = crate::model::profile::Library::load().unwrap();
    for name in ["gemini", "claude-code", "codex", "inspector"] {
        assert_eq!(table::named(name).unwrap().file().version, library.named(name).unwrap().version, "{name}");
    }
}

#[test]
fn words_name_the_field_what_was_sent_and_what_belongs() {
    let token = json!({"access_token": "a", "token_type": "mac", "expires_in": "3600"});
    assert_eq!(
        wrong("token", "/", &token, false),
        [
            "it has \"3600\" for expires_in, where a whole number from 0 up belongs",
            "it has \"mac\" for token_type, where \"Bearer\" or \"bearer\" belongs"
        ]
    );
    let tool = json!({"name": "a", "inputSchema": {}, "icons": [{"src": "data:,"}, {"src": "logo.png"}]});
    assert_eq!(
        wrong("tools/list", TOOL, &tool, false),
        [
            "it has \"logo.png\" for icons[1].src, where an absolute URI belongs",
            "it has no inputSchema.type, where \"object\" belongs"
        ]
    );
}

#[test]
fn a_secret_and_a_tools_data_are_named_only_by_their_type() {
    let token = json!({"access_token": "a", "token_type": "BEARER", "refresh_token": 123_456_789});
    assert_eq!(wrong("token", "/", &token, false), ["it has a number for refresh_token, where a string belongs"]);
    let result = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "data:private"}]});
    assert_eq!(
        wrong("tools/call", "/result", &result, false),
        ["it has a malformed string for content[0].data, where plain base64 belongs"]
    );
}

#[test]
fn an_envelope_has_an_id_and_nothing_unknown() {
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": []}});
    assert_eq!(wrong("tools/call", "/", &answer, false), [""; 0]);
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": []}, "took": 3});
    assert!(wrong("tools/call", "/", &answer, false)[0].contains("took"));
}

#[test]
fn a_resource_needs_only_one_of_text_and_blob() {
    let problems = |text: Value, blob: Value| {
        let block = json!({"type": "resource", "resource": {"uri": "a://b", "text": text, "blob": blob}});
        wrong("tools/call", "/result", &json!({"content": [block]}), false).len()
    };
    assert_eq!(problems(Value::Null, json!("AAAA")), 0);
    assert_eq!(problems(json!("words"), Value::Null), 0);
    assert_eq!(problems(Value::Null, Value::Null), 2);
}

#[test]
fn each_era_has_its_own_rules() {
    let result = json!({"content": [], "structuredContent": [1]});
    assert_eq!(
        wrong("tools/call", "/result", &result, false),
        ["it has a list for structuredContent, where an object belongs"]
    );
    assert!(wrong("tools/call", "/result", &result, true)[0].starts_with("it has no resultType"));
    assert_eq!(wrong("tools/call", "/result", &result, true).len(), 1);
}

#[test]
fn a_schema_within_a_schema_has_the_keys_of_the_outermost() {
    let deep = json!({"type": "array", "items": {"anyOf": [{"properties": {"b": {"required": true}}}]}});
    let tool = json!({"name": "a", "inputSchema": {"type": "object", "properties": {"a": deep}}});
    let field = message("tools/list").unwrap().field(TOOL).unwrap();
    let found = Comparison::default().run(field, &tool);
    let odd = found.iter().find(|found| found.deviation.breaks_shape).unwrap();
    assert_eq!(odd.deviation.field.key, "/result/tools/*/inputSchema/properties/*/required");
    assert!(odd.words("it").contains("inputSchema.properties.a.items.anyOf[0].properties.b.required"));
}

#[test]
fn strings_and_numbers_have_their_forms() {
    let of_text = |kind: Kind, text: &str| kind.oddity_of_string(text).map(|(form, _)| form);
    assert_eq!(of_text(Kind::DateTime, "2026-01-02T03:04:05.5+01:00"), None);
    assert_eq!(of_text(Kind::DateTime, "2026-01-02T03:04:05"), Some(form::NO_OFFSET));
    assert_eq!(of_text(Kind::DateTime, "2026-01-02"), Some(form::MALFORMED));
    assert_eq!(of_text(Kind::Base64, "AAAA\r\nAA=="), None);
    assert_eq!(of_text(Kind::Url, "urn:a"), Some(form::OTHER_SCHEME));
    assert_eq!(of_text(Kind::Pattern, r"^[\w\-]+(?=\.)"), None);
    assert_eq!(of_text(Kind::Pattern, "^(?P<id>a)$"), Some(form::MALFORMED));
    let of_number = |value: Value| Kind::Integer.oddity_of_number(value.as_number().unwrap());
    assert_eq!(of_number(json!(3600)), None);
    assert_eq!(of_number(json!(3600.0)), Some((form::WHOLE_FRACTION, false)));
    assert_eq!(of_number(json!(0.5)), Some((form::FRACTION, true)));
    assert_eq!(of_number(json!(-1)), Some((form::NEGATIVE, true)));
}

/// Any JSON, with the names of real members, so that it reaches into the shapes.
fn any_json() -> impl Strategy<Value = Value> {
    let names: Vec<String> = messages().iter().flat_map(Message::all_fields).map(|field| field.name.clone()).collect();
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(text|image|[(\\[a-z:/é=]{0,8})".prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 64, 6, move |inner| {
        let member = (prop::sample::select(names.clone()), inner.clone());
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            prop::collection::vec(member, 0..6).prop_map(|members| members.into_iter().collect::<Value>()),
        ]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_value_shows_each_deviation_once_and_has_words_for_it(value in any_json()) {
        for field in messages().iter().flat_map(Message::all_fields).filter(|field| !field.members.is_empty()) {
            let found = Comparison::default().run(field, &value);
            prop_assert!(value.is_object() || found.len() == 1);
            for (index, one) in found.iter().enumerate() {
                prop_assert!(found[..index].iter().all(|earlier| earlier.deviation != one.deviation));
                prop_assert!(one.words("it").starts_with("it "));
            }
        }
    }
}
