//! The changes of a prompt, a template or a resource, and of the fields that any definition may have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::words;
use crate::base::json;
use crate::base::text::json_excerpt;
use crate::inspect::widget::plain_type;
use crate::model::change::{Change, Class};
use crate::model::snapshot::Section;

/// What names an entry, or is compared by `texts`.
const TOLD_ELSEWHERE: [&str; 5] = ["name", "uri", "uriTemplate", "title", "description"];

/// The title and the description of `whose`, which stands at `path`.
pub fn texts(path: &str, whose: &str, old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    for field in ["title", "description"] {
        let (before, after) = (old[field].as_str().unwrap_or_default(), new[field].as_str().unwrap_or_default());
        let path = if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") };
        changes.extend(words::change(
            &format!("{field}.changed"),
            &path,
            &format!("the {field} of {whose}"),
            before,
            after,
        ));
    }
    changes
}

/// The fields that nothing else has `judged`. We do not know what a client makes of them.
pub fn other_fields(section: Section, prefix: &str, judged: &[&str], old: &Value, new: &Value) -> Vec<Change> {
    let names: BTreeSet<&String> =
        [old, new].into_iter().filter_map(Value::as_object).flatten().map(|(name, _)| name).collect();
    let mut changes = Vec::new();
    for name in names {
        let path = format!("{prefix}{name}");
        let (before, after) = (&old[name], &new[name]);
        if judged.contains(&&*path) || TOLD_ELSEWHERE.contains(&&*path) || json::same(before, after) {
            continue;
        }
        if [before, after].iter().all(|value| value.is_object() || value.is_null()) {
            changes.extend(other_fields(section, &format!("{path}."), judged, before, after));
            continue;
        }
        let message = match (before, after) {
            (Value::Null, _) => format!("`{path}` is new: {}", json_excerpt(after)),
            (_, Value::Null) => format!("`{path}` is gone"),
            _ => format!("`{path}` is now {}, and was {}", json_excerpt(after), json_excerpt(before)),
        };
        let is_only_for_show = path == "icons" || (section != Section::Tools && path.starts_with("annotations."));
        let class = if is_only_for_show { Class::Safe } else { Class::Review };
        changes.push(Change::new(class, format!("{}.field", section.noun()), &path, message));
    }
    changes
}

pub fn of_resource(section: Section, old: &Value, new: &Value) -> Vec<Change> {
    let noun = section.noun();
    let mut changes = texts("", &format!("the {noun}"), old, new);
    let (before, after) = (old["mimeType"].as_str().unwrap_or_default(), new["mimeType"].as_str().unwrap_or_default());
    if plain_type(before) != plain_type(after) {
        let (class, message) = match (before, after) {
            ("", _) => (Class::Safe, format!("the {noun} now names its type, {after}")),
            (_, "") => (Class::Review, format!("the {noun} no longer names its type, which was {before}")),
            _ => (Class::Breaking, format!("the {noun}'s type is now {after}, and was {before}")),
        };
        changes.push(Change::new(class, format!("{noun}.type"), "mimeType", message));
    }
    changes.extend(other_fields(section, "", &["mimeType"], old, new));
    changes
}

pub fn of_prompt(old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = texts("", "the prompt", old, new);
    let (before, after) = (arguments(old), arguments(new));
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let path = format!("arguments.{name}");
        let whose = format!("the argument `{name}`");
        if let (Some(old), Some(new)) = (before.get(name), after.get(name)) {
            changes.extend(texts(&path, &whose, old, new));
        }
        let is_required = |arguments: &BTreeMap<&str, &Value>| arguments.get(name).map(|one| one["required"] == true);
        let (class, code, predicate) = match (is_required(&before), is_required(&after)) {
            (None, Some(true)) => (Class::Breaking, "added", "is new, and required"),
            (None, Some(false)) => (Class::Safe, "added", "is new, and optional"),
            (Some(false), Some(true)) => (Class::Breaking, "required", "is now required"),
            (Some(true), Some(false)) => (Class::Safe, "required", "is no longer required"),
            (Some(_), None) => (Class::Review, "removed", "is gone, so the server may ignore or refuse it"),
            _ => continue,
        };
        changes.push(Change::new(class, format!("argument.{code}"), &path, format!("{whose} {predicate}")));
    }
    changes.extend(other_fields(Section::Prompts, "", &["arguments"], old, new));
    changes
}

fn arguments(prompt: &Value) -> BTreeMap<&str, &Value> {
    json::items(&prompt["arguments"]).iter().filter_map(|one| Some((one["name"].as_str()?, one))).collect()
}
