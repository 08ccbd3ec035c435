//! Chooses the tools that are safe to call unasked, and their arguments. No value is invented.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Tool, schema};
use crate::base::json;

/// Validation compiles a schema, so only the best candidates are tried.
const MAX_CANDIDATES: usize = 12;

/// How risky a tool is to call unasked. The fields are compared in this order, and the lowest rank is best.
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
    if contradicts_itself || needs_a_task(tool) || may_return_secrets(name) {
        return None;
    }
    let input = &tool["inputSchema"];
    Some(Rank {
        open_world: tool["annotations"]["openWorldHint"] == true,
        needs_arguments: !supplied_arguments(input)?.is_empty(),
        has_parameters: input["properties"].as_object().is_some_and(|properties| !properties.is_empty()),
    })
}

pub(super) fn needs_a_task(tool: &Value) -> bool {
    tool["execution"]["taskSupport"] == "required"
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
    let spaced = spaced_words(name);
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

/// A name in lower case, with spaces at `_`, `-` and `.`, and where camelCase begins a word.
fn spaced_words(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.to_lowercase()
}

/// The required arguments. `None` unless the schema itself supplies a value for each.
fn supplied_arguments(input: &Value) -> Option<Map<String, Value>> {
    let mut arguments = Map::new();
    for name in json::strings(&input["required"]) {
        let property = &input["properties"][name];
        let referred = property["$ref"].as_str().and_then(|reference| schema::resolve(input, reference));
        let value = supplied_value(property)
            .or_else(|| supplied_value(referred?))
            .or_else(|| input["examples"][0].get(name))?;
        arguments.insert(name.to_owned(), value.clone());
    }
    Some(arguments)
}

fn supplied_value(schema: &Value) -> Option<&Value> {
    schema.get("const").or(schema.get("default")).or(schema["examples"].get(0)).or(schema["enum"].get(0))
}

/// The calls that may be made among the tools of one client, the best first.
pub fn candidates(tools: &[Arc<Tool>]) -> Vec<(Arc<Tool>, Value)> {
    // Of two tools with one name, the server may run the one that writes.
    let mut barred: HashSet<&str> =
        tools.iter().filter(|tool| !tool.read_only).map(|tool| tool.name.as_str()).collect();
    let mut candidates: Vec<&Arc<Tool>> = Vec::new();
    for tool in tools {
        if tool.rank.is_some() && barred.insert(&tool.name) {
            candidates.push(tool);
        }
    }
    candidates.sort_by_key(|tool| tool.rank);
    let with_arguments = |tool: &Arc<Tool>| {
        let arguments = Value::Object(supplied_arguments(&tool.definition()["inputSchema"])?);
        Some((tool.clone(), arguments))
    };
    candidates.into_iter().take(MAX_CANDIDATES).filter_map(with_arguments).collect()
}
