//! The demo's tools. Each answers in the same envelope.

use serde_json::{Value, json};

use super::site::Site;

/// What a tool's annotations say that it does.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Reads,
    Writes,
}

fn tool(name: &str, description: &str, access: Access, properties: Value, required: &[&str]) -> Value {
    let read_only = access == Access::Reads;
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "outputSchema": {"type": "object", "properties": {"success": {"type": "boolean"}}, "required": ["success"]},
        "annotations": {"readOnlyHint": read_only, "destructiveHint": !read_only, "openWorldHint": false},
    })
}

/// The site's tools, each after the scope that it needs.
pub fn catalogue() -> Vec<(&'static str, Value)> {
    let text = json!({"type": "string"});
    let mode = json!({"response_mode": {"type": "string", "enum": ["standard", "compact"]}});
    let known_slug = json!({"slug": {"type": "string", "examples": ["home"]}});
    let new_page = json!({"slug": text, "title": text, "body": text, "dry_run": {"type": "boolean"}});
    vec![
        ("read", tool("get_site_information", "The site's name and size.", Access::Reads, mode, &[])),
        ("read", tool("list_pages", "The slugs of all pages.", Access::Reads, json!({}), &[])),
        ("read", tool("get_page", "One page.", Access::Reads, known_slug, &["slug"])),
        ("write", tool("create_page", "Adds a page.", Access::Writes, new_page, &["slug"])),
        ("admin", tool("delete_page", "Removes a page.", Access::Writes, json!({"slug": text}), &["slug"])),
    ]
}

/// One of many, each with schemas of its own.
pub fn filler(number: usize) -> (&'static str, Value) {
    let properties = json!({
        format!("id_{number}"): {"type": "string", "description": "The record's id."},
        "limit": {"type": "integer", "minimum": 1},
    });
    ("read", tool(&format!("export_{number}"), "Exports one kind of record.", Access::Writes, properties, &[]))
}

impl Site {
    /// The result of `tools/call`.
    pub(super) fn call(&self, name: &str, arguments: &Value) -> Value {
        let (data, errors) = match run_tool(&mut self.state().pages, name, arguments) {
            Ok(data) => (data, Vec::new()),
            Err(code) => (Value::Null, vec![json!({"code": code})]),
        };
        let provenance = match name {
            "list_pages" | "get_page" => "site_source_untrusted",
            _ => "server_generated_trusted",
        };
        let envelope = json!({
            "success": errors.is_empty(),
            "data": data,
            "errors": errors,
            "warnings": [],
            "meta": {"schema_version": "v1", "content_provenance": provenance},
        });
        json!({
            "content": [{"type": "text", "text": envelope.to_string()}],
            "structuredContent": envelope,
            "isError": !errors.is_empty(),
        })
    }
}

/// The tool's data, or the code of its error. A tool that a fault has added acts as `get_page`.
fn run_tool(pages: &mut Vec<String>, name: &str, arguments: &Value) -> Result<Value, &'static str> {
    let slug = arguments["slug"].as_str().unwrap_or_default();
    match name {
        "get_site_information" => match arguments["response_mode"].as_str().unwrap_or("standard") {
            "standard" => Ok(json!({"name": "Demo site", "page_count": pages.len()})),
            "compact" => Ok(json!({"name": "Demo site"})),
            _ => Err("invalid_params"),
        },
        "list_pages" => Ok(json!({"pages": pages})),
        "create_page" => {
            let dry_run = arguments["dry_run"] == true;
            if !dry_run {
                pages.push(slug.to_owned());
            }
            Ok(json!({"slug": slug, "dry_run": dry_run}))
        }
        "delete_page" => {
            require_page(pages, slug)?;
            pages.retain(|page| page != slug);
            Ok(json!({"slug": slug}))
        }
        _ => {
            require_page(pages, slug)?;
            Ok(json!({"slug": slug, "body": "Welcome."}))
        }
    }
}

fn require_page(pages: &[String], slug: &str) -> Result<(), &'static str> {
    if pages.iter().any(|page| page == slug) { Ok(()) } else { Err("not_found") }
}
