//! The changes of a tool's definition.

use serde_json::{Value, json};

use super::definition::{other_fields, texts};
use super::schema::{self, Side};
use crate::base::json;
use crate::inspect::widget::{LINKS, link};
use crate::model::change::{Change, Class};
use crate::model::snapshot::Section;

/// The fields that have a rule here.
const JUDGED: [&str; 12] = [
    "inputSchema",
    "outputSchema",
    "annotations.title",
    "annotations.readOnlyHint",
    "annotations.destructiveHint",
    "annotations.idempotentHint",
    "annotations.openWorldHint",
    "execution.taskSupport",
    "_meta.ui.visibility",
    "_meta.ui.resourceUri",
    "_meta.ui/resourceUri",
    "_meta.openai/outputTemplate",
];

pub fn compare(old: &Value, new: &Value) -> Vec<Change> {
    // The specification has a client show the second title only where the first is absent.
    let shown = |tool: &Value| {
        let title = json::text(&tool["title"]).or(tool["annotations"]["title"].as_str());
        json!({"title": title, "description": tool["description"]})
    };
    let mut changes = texts("", "the tool", &shown(old), &shown(new));
    let input = |tool: &Value| if tool["inputSchema"].is_null() { json!({}) } else { tool["inputSchema"].clone() };
    changes.extend(schema::compare(Side::Input, &input(old), &input(new)));
    changes.extend(of_output(&old["outputSchema"], &new["outputSchema"]));
    changes.extend(of_hints(&old["annotations"], &new["annotations"]));
    changes.extend(of_tasks(&old["execution"]["taskSupport"], &new["execution"]["taskSupport"]));
    changes.extend(of_visibility(&old["_meta"]["ui"]["visibility"], &new["_meta"]["ui"]["visibility"]));
    changes.extend(of_link(&old["_meta"], &new["_meta"]));
    changes.extend(other_fields(Section::Tools, "", &JUDGED, old, new));
    changes
}

fn of_output(old: &Value, new: &Value) -> Vec<Change> {
    let change = |class: Class, message: &str| vec![Change::new(class, "output.schema", "output", message)];
    match (old.is_null(), new.is_null()) {
        (true, true) => Vec::new(),
        (true, false) => change(Class::Safe, "the tool now has an outputSchema"),
        (false, true) => change(Class::Breaking, "the outputSchema is gone, so nothing promises a structured result"),
        (false, false) => schema::compare(Side::Output, old, new),
    }
}

/// What a tool may do, with the specification's defaults for the hints that it leaves out.
struct Risks {
    writes: bool,
    destroys: bool,
    adds_up: bool,
    reaches_out: bool,
}

impl Risks {
    fn of(hints: &Value) -> Self {
        let writes = hints["readOnlyHint"] != true;
        Self {
            writes,
            destroys: hints["destructiveHint"].as_bool().unwrap_or(writes),
            adds_up: writes && hints["idempotentHint"] != true,
            reaches_out: hints["openWorldHint"] != false,
        }
    }
}

fn of_hints(old: &Value, new: &Value) -> Vec<Change> {
    let (old, new) = (Risks::of(old), Risks::of(new));
    let mut changes = Vec::new();
    let mut compare = |hint: &str, before: bool, after: bool, riskier: &str, safer: &str| {
        let path = format!("annotations.{hint}");
        if after && !before {
            changes.push(Change::new(Class::Breaking, "hint.riskier", &path, format!("the tool {riskier}")));
        } else if before && !after {
            changes.push(Change::new(Class::Safe, "hint.safer", &path, format!("the tool {safer}")));
        }
    };
    let now_writes = if new.destroys { "was read-only, and may now destroy data" } else { "is no longer read-only" };
    compare("readOnlyHint", old.writes, new.writes, now_writes, "is now read-only");
    // These two only qualify a tool that writes.
    if old.writes == new.writes {
        compare("destructiveHint", old.destroys, new.destroys, "may now destroy data", "is no longer destructive");
        compare("idempotentHint", old.adds_up, new.adds_up, "is no longer safe to repeat", "is now safe to repeat");
    }
    let now_open = "may now reach outside the server's own world";
    compare("openWorldHint", old.reaches_out, new.reaches_out, now_open, "now stays in the server's own world");
    changes
}

fn of_tasks(old: &Value, new: &Value) -> Option<Change> {
    let (old, new) = (old.as_str().unwrap_or("forbidden"), new.as_str().unwrap_or("forbidden"));
    let (class, message) = match new {
        _ if old == new => return None,
        "optional" => (Class::Safe, "the tool can now be called both plainly and as a task"),
        "required" => (Class::Breaking, "the tool can now be called only as a task"),
        _ => (Class::Breaking, "the tool can no longer be called as a task"),
    };
    Some(Change::new(class, "tool.tasks", "execution.taskSupport", message))
}

/// Who may call a tool that has a widget.
fn of_visibility(old: &Value, new: &Value) -> Vec<Change> {
    let allows =
        |visibility: &Value, caller: &str| !visibility.is_array() || json::strings(visibility).contains(&caller);
    let mut changes = Vec::new();
    for caller in ["model", "app"] {
        let (class, verb) = match (allows(old, caller), allows(new, caller)) {
            (true, false) => (Class::Breaking, "no longer"),
            (false, true) => (Class::Review, "now"),
            _ => continue,
        };
        let message = format!("the {caller} may {verb} call the tool");
        changes.push(Change::new(class, "tool.visibility", "_meta.ui.visibility", message));
    }
    changes
}

/// Whether the old widget still reads is a change of that widget.
fn of_link(old: &Value, new: &Value) -> Option<Change> {
    let links = |meta| LINKS.map(|key| link(meta, key));
    let (old, new) = (links(old), links(new));
    let (class, message) = match (old.into_iter().flatten().next(), new.into_iter().flatten().next()) {
        _ if old == new => return None,
        (_, None) => (Class::Breaking, "the tool no longer has a widget".to_owned()),
        (Some(before), Some(after)) if before == after => {
            (Class::Safe, "the tool names its widget under other keys".to_owned())
        }
        (_, Some(after)) => (Class::Safe, format!("the tool's widget is now {after}")),
    };
    Some(Change::new(class, "tool.widget", "_meta", message))
}
