//! The demo's tools. Each answers in the same envelope.

use serde_json::{Value, json};

use super::site::Site;

fn tool(name: &str, description: &str, read_only: bool, properties: Value, required: &[&str]) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "outputSchema": {"type": "object", "properties": {"success": {"type": "boolean"}}, "required": ["success"]},
        "annotations": {"readOnlyHint": read_only, "destructiveHint": !read_only, "openWorldHint": false},
    })
}

pub fn catalogue() -> Vec<(&'static str, Value)> {
    let (text, mode) = (json!({"type": "string"}), json!({"type": "string", "enum": ["standard", "compact"]}));
    vec![
        ("read", tool("get_site_information", "The site's name and size.", true, json!({"response_mode": mode}), &[])),
        ("read", tool("list_pages", "The slugs of all pages.", true, json!({}), &[])),
        (
            "read",
            tool("get_page", "One page.", true, json!({"slug": {"type": "string", "examples": ["home"]}}), &["slug"]),
        ),
        (
            "write",
            tool(
                "create_page",
                "Adds a page.",
                false,
                json!({"slug": text, "title": text, "body": text, "dry_run": {"type": "boolean"}}),
                &["slug"],
            ),
        ),
        ("admin", tool("delete_page", "Removes a page.", false, json!({"slug": text}), &["slug"])),
    ]
}

/// One of many, each with schemas of its own.
pub fn filler(number: usize) -> (&'static str, Value) {
    let properties = json!({format!("id_{number}"): {"type": "string", "description": "The record's id."}, "limit": {"type": "integer", "minimum": 1}});
    ("read", tool(&format!("export_{number}"), "Exports one kind of record.", false, properties, &[]))
}

impl Site {
    pub(super) fn call(&self, name: &str, arguments: &Value) -> Value {
        let pages = &mut self.state().pages;
        let slug = arguments["slug"].as_str().unwrap_or_default();
        let outcome = match (name, arguments["response_mode"].as_str().unwrap_or("standard")) {
            ("get_site_information", "standard") => Ok(json!({"name": "Demo site", "page_count": pages.len()})),
            ("get_site_information", "compact") => Ok(json!({"name": "Demo site"})),
            ("get_site_information", _) => Err("invalid_params"),
            ("list_pages", _) => Ok(json!({"pages": pages})),
            ("create_page", _) => {
                pages.extend((arguments["dry_run"] != true).then(|| slug.to_owned()));
                Ok(json!({"slug": slug, "dry_run": arguments["dry_run"] == true}))
            }
            _ if !pages.iter().any(|page| page == slug) => Err("not_found"),
            ("delete_page", _) => {
                pages.retain(|page| page != slug);
                Ok(json!({"slug": slug}))
            }
            _ => Ok(json!({"slug": slug, "body": "Welcome."})),
        };
        let provenance = if matches!(name, "list_pages" | "get_page") {
            "site_source_untrusted"
        } else {
            "server_generated_trusted"
        };
        let envelope = json!({
            "success": outcome.is_ok(),
            "data": outcome.as_ref().ok(),
            "errors": outcome.as_ref().err().map(|code| json!({"code": code})).into_iter().collect::<Vec<_>>(),
            "warnings": [],
            "meta": {"schema_version": "v1", "content_provenance": provenance},
        });
        json!({"content": [{"type": "text", "text": envelope.to_string()}], "structuredContent": envelope, "isError": outcome.is_err()})
    }
}
