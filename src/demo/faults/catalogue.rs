//! Faults of `tools/list`: its pages, and the definitions on them.

use serde_json::{Value, json};

use super::{Fault, add_tool, fails, only, warns};
use crate::base::json::items;
use crate::demo::http::{Request, Response};
use crate::demo::site::{Site, State};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{Server, Tool};

pub const FAULTS: &[Fault] = &[
    fails("tools-list-errors", "tools.listed", Server, "tools/list draws a JSON-RPC error")
        .intercept(tools_list_errors),
    fails("tools-undeclared", "tools.declared", Server, "the capabilities do not mention tools")
        .shows(&[Quirk::ToolsUndeclared])
        .intercept(tools_undeclared),
    fails("cursor-repeats", "tools.cursor-loop", Server, "every page names the same next page")
        .intercept(|site, request| set_cursor(site, request, json!("again"))),
    warns("second-page", "tools.paging", Server, "the tools come on two pages, and Gemini CLI reads one")
        .shows(&[Quirk::LaterPagesUnread])
        .intercept(second_page),
    fails("cursor-null", "tools.paging", Server, "the last page has null for nextCursor")
        .shows(&[Quirk::CursorNull])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| set_cursor(site, request, Value::Null)),
    fails("cursor-empty", "tools.paging", Server, "the last page has an empty nextCursor, which Codex follows")
        .shows(&[Quirk::CursorEmpty])
        .flags(|args| only(args, "codex"))
        .intercept(|site, request| set_cursor(site, request, json!(""))),
    warns("cursor-ignored", "tools.paging", Server, "a cursor leads to the same page, and Claude Code stops paging")
        .shows(&[Quirk::CursorRepeats])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| set_cursor(site, request, json!("again"))),
    fails(
        "input-schema-untyped",
        "tools.definition",
        Tool,
        "one inputSchema has no type, and Gemini CLI loses every tool",
    )
    .shows(&[Quirk::InputSchemaUntyped])
    .setup(|state| add_tool(state, "export", json!({}))),
    fails("input-schema-missing", "tools.definition", Tool, "one tool has no inputSchema")
        .shows(&[Quirk::InputSchemaMissing])
        .flags(|args| only(args, "gemini"))
        .setup(|state| state.tools.push(("read", json!({"name": "export"})))),
    fails("tool-nameless", "tools.definition", Tool, "one tool has no name")
        .shows(&[Quirk::ToolNameless])
        .flags(|args| only(args, "gemini"))
        .setup(|state| state.tools.push(("read", json!({"inputSchema": any_object()})))),
    fails("tool-null", "tools.definition", Tool, "one tool has null for its description")
        .shows(&[Quirk::ToolNull])
        .flags(|args| only(args, "gemini"))
        .setup(|state| add_tool_with_field(state, "description", Value::Null)),
    fails("output-schema-not-object", "tools.definition", Tool, "an outputSchema is that of an array")
        .shows(&[Quirk::OutputSchemaNotObject])
        .flags(|args| only(args, "gemini"))
        .setup(|state| add_tool_with_field(state, "outputSchema", json!({"type": "array"}))),
    warns("header-annotation", "tools.definition", Tool, "x-mcp-header holds a name that no header can have")
        .shows(&[Quirk::HeaderAnnotation])
        .flags(|args| only(args, "claude"))
        .setup(|state| add_tool_with_argument(state, json!({"type": "string", "x-mcp-header": "File Format"}))),
    warns("tool-name-with-dots", "tools.names", Tool, "a tool is named pages.export")
        .shows(&[Quirk::NameCharacters])
        .setup(|state| add_tool(state, "pages.export", any_object())),
    warns("name-duplicate", "tools.names", Tool, "two tools are named export")
        .shows(&[Quirk::NameDuplicate])
        .flags(|args| only(args, "gemini"))
        .setup(name_duplicate),
    warns("name-collides", "tools.names", Tool, "two tools' names differ only in a character that clients replace")
        .shows(&[Quirk::NameCollides])
        .flags(|args| only(args, "gemini"))
        .setup(|state| {
            add_tool(state, "pages/export", any_object());
            add_tool(state, "pages_export", any_object());
        }),
    warns("name-long", "tools.names", Tool, "a tool's name has 65 characters")
        .shows(&[Quirk::NameLong])
        .flags(|args| only(args, "claude"))
        .setup(|state| add_tool(state, &format!("{:x<65}", "export_"), any_object())),
    warns("property-name", "tools.names", Tool, "an argument is named filter[slug]")
        .shows(&[Quirk::PropertyName])
        .flags(|args| only(args, "claude"))
        .setup(|state| add_tool(state, "export", object_with("filter[slug]", json!({"type": "string"})))),
    fails("schema-is-not-a-schema", "tools.schema-valid", Tool, "a property has the type \"text\"")
        .setup(|state| add_tool_with_argument(state, json!({"type": "text"}))),
    warns("empty-enum-value", "tools.schema-subset", Tool, "an enum holds an empty string")
        .shows(&[Quirk::EnumValue])
        .setup(|state| add_tool_with_argument(state, json!({"type": "string", "enum": ["pdf", ""]}))),
    warns("root-combinator", "tools.schema-subset", Tool, "an inputSchema has anyOf at its root")
        .shows(&[Quirk::RootCombinator])
        .setup(root_combinator),
    fails("array-without-items", "tools.schema-subset", Tool, "an array has no items, which VS Code refuses")
        .shows(&[Quirk::ArrayWithoutItems])
        .flags(|args| only(args, "vscode,claude"))
        .setup(|state| add_tool_with_argument(state, json!({"type": "array"}))),
    warns("unicode-pattern", "tools.schema-subset", Tool, "a pattern has a Unicode property escape")
        .shows(&[Quirk::UnicodePattern])
        .flags(|args| only(args, "chatgpt"))
        .setup(|state| add_tool_with_argument(state, json!({"type": "string", "pattern": "^\\p{L}+$"}))),
    warns("type-list", "tools.schema-subset", Tool, "a property has a list of types")
        .shows(&[Quirk::TypeList])
        .flags(|args| only(args, "gemini"))
        .setup(|state| add_tool_with_argument(state, json!({"type": ["string", "null"]}))),
    warns("ref-with-siblings", "tools.schema-subset", Tool, "a $ref has a description beside it")
        .shows(&[Quirk::RefWithSiblings])
        .flags(|args| only(args, "gemini"))
        .setup(ref_with_siblings),
    warns("remote-ref", "tools.schema-subset", Tool, "a $ref names another document")
        .shows(&[Quirk::RemoteRef])
        .flags(|args| only(args, "gemini"))
        .setup(|state| add_tool_with_argument(state, json!({"$ref": "https://schemas.test/format.json"}))),
    // An exclusive bound and draft-07 are legal, and no built-in profile minds them, so alone they fire nothing.
    warns(
        "generated-schemas",
        "tools.schema-subset",
        Tool,
        "a generator writes a list of types, an exclusive bound and draft-07",
    )
    .shows(&[Quirk::TypeList, Quirk::ExclusiveBound, Quirk::OutputSchemaDraft07])
    .flags(|args| only(args, "gemini"))
    .setup(generated_schemas),
    warns("too-many-tools", "tools.size", Server, "there are more tools than VS Code offers at once")
        .flags(|args| only(args, "vscode,claude"))
        .setup(too_many_tools),
];

fn tools_list_errors(site: &Site, request: &Request) -> Option<Response> {
    site.replace_result(request, "tools/list", || Response::rpc_error(request, 200, -32603, "the index is not loaded"))
}

fn tools_undeclared(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "initialize", |result| result["capabilities"] = json!({}))
}

/// Gives every page the same `nextCursor`.
fn set_cursor(site: &Site, request: &Request, cursor: Value) -> Option<Response> {
    site.edit_result(request, "tools/list", |result| result["nextCursor"] = cursor)
}

/// The first page has one tool, and the second has the rest.
fn second_page(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/list", |result| {
        let tools = items(&result["tools"]).iter().cloned();
        if request.json["params"]["cursor"].is_null() {
            result["tools"] = tools.take(1).collect();
            result["nextCursor"] = json!("2");
        } else {
            result["tools"] = tools.skip(1).collect();
        }
    })
}

fn any_object() -> Value {
    json!({"type": "object"})
}

fn object_with(property: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {property: schema}})
}

fn add_tool_with_argument(state: &mut State, schema: Value) {
    add_tool(state, "export", object_with("format", schema));
}

fn add_tool_with_field(state: &mut State, field: &str, value: Value) {
    state.tools.push(("read", json!({"name": "export", "inputSchema": any_object(), field: value})));
}

fn name_duplicate(state: &mut State) {
    add_tool(state, "export", any_object());
    add_tool_with_argument(state, json!({"type": "string"}));
}

fn root_combinator(state: &mut State) {
    add_tool(state, "export", json!({"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}));
}

fn ref_with_siblings(state: &mut State) {
    let mut schema = object_with("format", json!({"$ref": "#/$defs/format", "description": "The file's format."}));
    schema["$defs"] = json!({"format": {"type": "string"}});
    add_tool(state, "export", schema);
}

fn generated_schemas(state: &mut State) {
    let tool = json!({
        "name": "export",
        "inputSchema": object_with("limit", json!({"type": ["integer", "null"], "exclusiveMinimum": 0})),
        "outputSchema": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"},
    });
    state.tools.push(("read", tool));
}

fn too_many_tools(state: &mut State) {
    for number in 0..130 {
        add_tool(state, &format!("export_{number}"), any_object());
    }
}
