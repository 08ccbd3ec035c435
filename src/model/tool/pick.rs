//! Chooses the tools that are safe to call unasked, and their arguments. No value is invented.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::Tool;
use super::schema::{self, Fit};
use crate::base::json;

const MAX_UNASKED_CALLS: usize = 3;
/// Validation compiles a schema, so only the best candidates are tried.
const MAX_CANDIDATES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    open_world: bool,
    needs_arguments: bool,
    has_parameters: bool,
}

/// For a tool that is marked read-only.
pub(super) fn rank(tool: &Value) -> Option<Rank> {
    let contradicts_itself = tool["annotations"]["destructiveHint"] == true;
    let name = json::text(&tool["name"])?;
    if contradicts_itself || tool["execution"]["taskSupport"] == "required" || may_return_secrets(name) {
        return None;
    }
    let input = &tool["inputSchema"];
    Some(Rank {
        open_world: tool["annotations"]["openWorldHint"] == true,
        needs_arguments: !supplied_arguments(input)?.is_empty(),
        has_parameters: input["properties"].as_object().is_some_and(|properties| !properties.is_empty()),
    })
}

/// Whether a tool is named for configuration, the environment or credentials. It only reads, but what it returns
/// must not end up in a report.
pub fn may_return_secrets(name: &str) -> bool {
    const STEMS: [&str; 8] = ["config", "environ", "secret", "credential", "password", "passwd", "apikey", "keychain"];
    const WORDS: &str =
        "env envs envvars getenv printenv dotenv conf cfg setting settings creds vault cookie cookies dsn";
    // Before another noun, as in `token_price` and `key_metrics`, these name something else.
    const LAST_WORDS: [&str; 4] = ["token", "tokens", "key", "keys"];
    const QUALIFIERS: [&str; 8] = ["api", "access", "auth", "bearer", "refresh", "private", "ssh", "signing"];
    const FILLERS: [&str; 10] = ["get", "list", "read", "show", "info", "details", "value", "by", "for", "status"];
    // At `_`, `-` and `.`, and where camelCase begins a word.
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    let spaced = spaced.to_lowercase();
    let words: Vec<&str> = spaced.split_whitespace().collect();
    for (index, word) in words.iter().enumerate() {
        let is_last = words.get(index + 1).is_none_or(|next| FILLERS.contains(next));
        let is_qualified = index > 0 && QUALIFIERS.contains(&words[index - 1]);
        if WORDS.split(' ').any(|known| known == *word) || (LAST_WORDS.contains(word) && (is_last || is_qualified)) {
            return true;
        }
    }
    STEMS.iter().any(|stem| spaced.contains(stem))
}

fn supplied_arguments(input: &Value) -> Option<Map<String, Value>> {
    let supplied = |name: &str| {
        let property = &input["properties"][name];
        let referred = property["$ref"].as_str().and_then(|reference| schema::resolve(input, reference));
        let value = [property].into_iter().chain(referred).find_map(|node| {
            node.get("const").or(node.get("default")).or(node["examples"].get(0)).or(node["enum"].get(0))
        });
        let value = value.or_else(|| input["examples"][0].get(name))?;
        Some((name.to_owned(), value.clone()))
    };
    json::strings(&input["required"]).into_iter().map(supplied).collect()
}

/// The calls to make, among the tools of one client.
pub fn unasked_calls(tools: &[Arc<Tool>]) -> Vec<(Arc<Tool>, Value)> {
    // Of two tools with one name, the server may run the one that writes.
    let mut barred: HashSet<&str> =
        tools.iter().filter(|tool| !tool.read_only).map(|tool| tool.name.as_str()).collect();
    let mut candidates: Vec<&Arc<Tool>> =
        tools.iter().filter(|tool| tool.rank.is_some() && barred.insert(&tool.name)).collect();
    candidates.sort_by_key(|tool| tool.rank);
    let with_arguments = |tool: &Arc<Tool>| {
        let arguments = Value::Object(supplied_arguments(&tool.definition()["inputSchema"])?);
        (!matches!(tool.accepts(&arguments), Fit::Breaks(_))).then(|| (tool.clone(), arguments))
    };
    candidates.into_iter().take(MAX_CANDIDATES).filter_map(with_arguments).take(MAX_UNASKED_CALLS).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::tool::ToolCache;

    fn picked(tools: &[Value]) -> Vec<(String, Value)> {
        let tools: Vec<_> = tools.iter().map(|tool| ToolCache::default().tool(&tool.to_string()).unwrap()).collect();
        unasked_calls(&tools).into_iter().map(|(tool, arguments)| (tool.name.clone(), arguments)).collect()
    }

    fn tool(name: &str, annotations: Value, required: Option<Value>) -> Value {
        let input = required.map_or(
            json!({"type": "object"}),
            |a| json!({"type": "object", "properties": {"a": a}, "required": ["a"]}),
        );
        json!({"name": name, "annotations": annotations, "inputSchema": input})
    }

    #[test]
    fn nothing_that_might_write_is_picked() {
        let tools = [
            tool("unmarked", json!({}), None),
            tool("string_hint", json!({"readOnlyHint": "true"}), None),
            tool("both", json!({"readOnlyHint": true, "destructiveHint": true}), None),
            tool("unmarked", json!({"readOnlyHint": true}), None),
            tool("needs_a_value", json!({"readOnlyHint": true}), Some(json!({"type": "string"}))),
            tool("bad_default", json!({"readOnlyHint": true}), Some(json!({"type": "string", "default": null}))),
        ];
        assert_eq!(picked(&tools), []);
    }

    #[test]
    fn a_tool_that_may_return_secrets_is_not_picked() {
        let named = |name: &str| picked(&[tool(name, json!({"readOnlyHint": true}), None)]).len();
        for name in [
            "get_config",
            "getServerConfiguration",
            "get-env",
            "printEnv",
            "list_secrets",
            "listAPIKeys",
            "tokens_list",
            "api_key_usage",
        ] {
            assert_eq!(named(name), 0, "{name}");
        }
        for name in ["get_envelope", "list_keywords", "tokenize", "list_conferences", "get_token_price", "key_metrics"]
        {
            assert_eq!(named(name), 1, "{name}");
        }
    }

    #[test]
    fn three_are_picked_and_the_plainest_come_first() {
        let read = || json!({"readOnlyHint": true});
        let tools = [
            tool("web", json!({"readOnlyHint": true, "openWorldHint": true}), None),
            tool("by_enum", read(), Some(json!({"enum": ["x", "y"]}))),
            tool("by_example", read(), Some(json!({"examples": [7]}))),
            tool("plain", read(), None),
        ];
        assert_eq!(
            picked(&tools),
            [
                ("plain".into(), json!({})),
                ("by_enum".into(), json!({"a": "x"})),
                ("by_example".into(), json!({"a": 7}))
            ]
        );
    }
}
