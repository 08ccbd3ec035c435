//! A form's controls: which belong to it, and what each adds to HTML's entry list.

use std::collections::BTreeMap;

use dom_query::{NodeRef, Selection};

use super::attr;
use super::submission::{Entry, Submission};

/// The `type`, with the defaults filled in; for other elements, the tag.
pub fn kind(control: &NodeRef<'_>) -> String {
    let kind = attr(control, "type").to_ascii_lowercase();
    if control.has_name("input") || (control.has_name("button") && (kind == "button" || kind == "reset")) {
        kind
    } else if control.has_name("button") {
        "submit".to_owned()
    } else {
        control.node_name().map(String::from).unwrap_or_default()
    }
}

pub fn submits(control: &NodeRef<'_>) -> bool {
    matches!(kind(control).as_str(), "submit" | "image")
}

pub fn belongs_to(control: &NodeRef<'_>, form: &NodeRef<'_>) -> bool {
    if let Some(id) = control.attr("form") {
        return Some(id) == form.attr("id");
    }
    if let Some(owner) = enclosing(control, "form") {
        return owner.id == form.id;
    }
    // The parser leaves a form between a table's rows empty, yet the controls in those rows are that form's.
    let is_between_rows =
        form.parent().is_some_and(|parent| ["table", "tbody", "tr"].iter().any(|tag| parent.has_name(tag)));
    is_between_rows && enclosing(form, "table").is_some_and(|table| is_inside(control, &table))
}

fn enclosing<'a>(node: &NodeRef<'a>, tag: &str) -> Option<NodeRef<'a>> {
    node.ancestors_it(None).find(|ancestor| ancestor.has_name(tag))
}

fn is_inside(node: &NodeRef<'_>, outer: &NodeRef<'_>) -> bool {
    node.ancestors_it(None).any(|ancestor| ancestor.id == outer.id)
}

pub fn is_enabled(control: &NodeRef<'_>) -> bool {
    for ancestor in control.ancestors_it(None) {
        if ancestor.has_name("datalist") {
            return false;
        }
        if ancestor.has_name("fieldset") && ancestor.has_attr("disabled") {
            // A disabled fieldset spares its first legend.
            let legend = ancestor.children_it(false).find(|child| child.has_name("legend"));
            if !legend.is_some_and(|legend| is_inside(control, &legend)) {
                return false;
            }
        }
    }
    !control.has_attr("disabled")
}

/// Adds what the button that is pressed sends.
pub fn press(button: &NodeRef<'_>, form: &mut Submission) {
    let name = attr(button, "name");
    if kind(button) == "image" {
        // The place of the click.
        let prefix = if name.is_empty() { name } else { name + "." };
        form.add(&format!("{prefix}x"), "0");
        form.add(&format!("{prefix}y"), "0");
    } else if !name.is_empty() {
        let has_default_label = button.has_name("input") && !button.has_attr("value");
        form.add(&name, &if has_default_label { "Submit".to_owned() } else { attr(button, "value") });
    }
}

/// Adds what any other control sends, with the value that `[login]` gives for it.
pub fn enter(control: &NodeRef<'_>, values: &BTreeMap<String, String>, form: &mut Submission) {
    let name = attr(control, "name");
    let kind = kind(control);
    let preset = attr(control, "value");
    if name.is_empty() {
        return;
    }
    let given = values.get(&name);
    match kind.as_str() {
        "submit" | "image" | "button" | "reset" => {}
        "file" => form.entries.push(Entry { name, value: String::new(), is_file: true }),
        "hidden" if name.eq_ignore_ascii_case("_charset_") => form.add(&name, form.charset.name()),
        "hidden" => form.add(&name, &preset),
        "password" if is_hidden(control) => form.add(&name, &preset),
        "checkbox" | "radio" => tick(control, given, form),
        "select" => match given {
            Some(given) => form.add(&name, given),
            None => {
                for value in selected(control) {
                    form.add(&name, &value);
                }
            }
        },
        _ => type_in(control, given, form),
    }
}

/// A password field that nobody can see is there for password managers.
pub fn is_hidden(input: &NodeRef<'_>) -> bool {
    input.has_attr("hidden")
        || attr(input, "aria-hidden") == "true"
        || attr(input, "style").replace(' ', "").contains("display:none")
}

fn tick(input: &NodeRef<'_>, given: Option<&String>, form: &mut Submission) {
    let name = attr(input, "name");
    let value = input.attr("value").map_or("on".to_owned(), String::from);
    let is_radio = kind(input) == "radio";
    // To consent is to tick the scopes that were asked for, and the boxes without which the form is not sent.
    let is_consent = !is_radio && (name.to_lowercase().contains("scope") || input.has_attr("required"));
    let ticked = match given {
        Some(given) => *given == value,
        None => input.has_attr("checked") || is_consent,
    };
    if ticked {
        if is_radio {
            // Of a group, the last one that is checked stays so.
            form.entries.retain(|entry| entry.name != name);
        }
        form.add(&name, &value);
    }
}

fn type_in(control: &NodeRef<'_>, given: Option<&String>, form: &mut Submission) {
    let name = attr(control, "name");
    let kind = kind(control);
    let preset = match kind.as_str() {
        "textarea" => control.text().to_string(),
        _ => attr(control, "value").replace(['\r', '\n'], ""),
    };
    if kind == "password" {
        form.passwords.push(name.clone());
    }
    if given.is_some() {
        form.filled.push(name.clone());
    } else if preset.is_empty() && !control.has_attr("readonly") {
        // A textarea on a consent page is for remarks, unless it says otherwise.
        if kind != "textarea" || control.has_attr("required") {
            form.lacking.push(name.clone());
        }
    }
    form.add(&name, given.unwrap_or(&preset));
    let direction_field = attr(control, "dirname");
    if !direction_field.is_empty() {
        form.add(&direction_field, "ltr");
    }
}

/// The values of the options that are selected and not disabled.
fn selected(select: &NodeRef<'_>) -> Vec<String> {
    let options = Selection::from(*select).select("option");
    let is_disabled = |option: &NodeRef<'_>| {
        option.has_attr("disabled") || enclosing(option, "optgroup").is_some_and(|group| group.has_attr("disabled"))
    };
    let mut chosen: Vec<&NodeRef<'_>> = options.nodes().iter().filter(|option| option.has_attr("selected")).collect();
    if !select.has_attr("multiple") {
        let mut only = chosen.pop();
        let is_drop_down = attr(select, "size").trim().parse().unwrap_or(1_u32) <= 1;
        if only.is_none() && is_drop_down {
            only = options.nodes().iter().find(|option| !is_disabled(option));
        }
        chosen = only.into_iter().collect();
    }
    let mut values = Vec::new();
    for option in chosen {
        if !is_disabled(option) {
            let label = option.text().split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            values.push(option.attr("value").map_or(label, String::from));
        }
    }
    values
}
