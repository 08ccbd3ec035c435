//! The JSON Schemas under `schemas/` are made from the types, and real files fit them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::config::file::Entries;
use crate::model::tool::schema::{Fit, Schema};
use crate::report::Report;
use crate::report::results::Line;

/// Compares a generated file with the one in the repository; `UPDATE_DOCS=1` writes it.
pub fn assert_current(path: &str, text: &str) {
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n") == text, "run UPDATE_DOCS=1 cargo test");
}

fn schema<T: JsonSchema>(settings: SchemaSettings, title: &str) -> Value {
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = json!(title);
    schema
}

pub fn report() -> Value {
    schema::<Report>(SchemaSettings::draft2020_12().for_serialize(), "The JSON report of mcp-smoke")
}

fn result_line() -> Value {
    schema::<Line<'_>>(SchemaSettings::draft2020_12().for_serialize(), "A result line of mcp-smoke")
}

/// In the draft that editors of TOML know.
fn configuration() -> Value {
    schema::<Entries>(SchemaSettings::draft07(), "smoke.toml")
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in [("report", report()), ("result-line", result_line()), ("smoke", configuration())] {
        assert_current(&format!("schemas/{name}.schema.json"), &format!("{schema:#}\n"));
    }
}

#[test]
fn stored_files_fit_their_schemas_and_broken_ones_do_not() {
    let lines = include_str!("../../tests/formats/results-1.jsonl")
        .lines()
        .chain(include_str!("../../tests/formats/results-1-change.jsonl").lines())
        .map(|line| (result_line(), serde_json::from_str(line).unwrap(), "outcome"));
    let files = [include_str!("../../examples/smoke.toml"), include_str!("../../tests/formats/smoke-1.toml")];
    let files = files.map(|text| (configuration(), toml::from_str::<Value>(text).unwrap(), "profile"));
    let reports =
        [(report(), serde_json::from_str(include_str!("../../tests/formats/report-1.json")).unwrap(), "checks")];
    for (schema, mut document, field) in lines.chain(files).chain(reports) {
        let schema = Schema::new(&schema);
        assert_eq!(schema.check(&document), Fit::Fits);
        document[field] = json!("wrong");
        assert!(matches!(schema.check(&document), Fit::Breaks(_)), "{field}");
    }
}
