//! The changes of a server's capabilities and instructions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::words;
use crate::base::json;
use crate::model::change::{Change, Class};
use crate::model::snapshot::INSTRUCTIONS;

/// `name` is that of the entry.
pub fn compare(name: &str, old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    if name == INSTRUCTIONS {
        let (old, new) = (old.as_str().unwrap_or_default(), new.as_str().unwrap_or_default());
        changes.extend(words::change("instructions.changed", name, "the server's instructions", old, new));
    } else {
        of_capability(name, old, new, &mut changes);
    }
    changes
}

fn of_capability(path: &str, old: &Value, new: &Value, changes: &mut Vec<Change>) {
    let is_off = |value: &Value| match value {
        Value::Null | Value::Bool(false) => true,
        // Some SDKs write these two groups even when they are empty.
        Value::Object(members) => {
            members.is_empty() && [".experimental", ".extensions"].iter().any(|end| path.ends_with(end))
        }
        _ => false,
    };
    let name = path.split_once('.').map_or(path, |(_, name)| name);
    let mut tell = |class: Class, code: &str, what: &str| {
        changes.push(Change::new(class, format!("capability.{code}"), path, format!("the capability `{name}` {what}")));
    };
    match (old.as_object(), new.as_object()) {
        _ if is_off(old) && is_off(new) => {}
        (Some(before), Some(after)) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                of_capability(&format!("{path}.{key}"), &old[key], &new[key], changes);
            }
        }
        _ if is_off(old) => tell(Class::Safe, "added", "is new"),
        _ if is_off(new) => tell(Class::Breaking, "removed", "is gone"),
        _ if !json::same(old, new) => tell(Class::Review, "changed", "changed"),
        _ => {}
    }
}
