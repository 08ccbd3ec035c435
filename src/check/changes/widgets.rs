//! A host that has cached a tool goes on asking for its old widget, and a cached widget for its old scripts.

use crate::inspect::widget::plain_type;
use crate::model::change::{Change, Class, Held, Recheck, Rechecks};
use crate::model::snapshot::{self, Entries, Section, View, WidgetEntry};

/// Without `rechecks`, two files are compared.
pub fn compare(before: &Entries, after: &Entries, view: &View, rechecks: Option<&Rechecks>) -> Vec<Change> {
    let held = |what: Recheck| rechecks.and_then(|rechecks| rechecks.get(&what));
    let mut templates = view.sections.get(&Section::Templates).into_iter().flatten();
    let has_a_template = templates.any(|(template, _)| template.starts_with("ui://"));
    let mut changes = Vec::new();
    for (uri, definition) in before {
        let old = WidgetEntry::read(definition);
        // No host asks for a page that no tool has named.
        if !old.linked {
            continue;
        }
        let new = after.get(uri).map(WidgetEntry::read);
        let page = of_page(&old, new.as_ref(), held(Recheck::Widget(uri.to_string())), has_a_template);
        let is_broken = page.as_ref().is_some_and(|change| change.class == Class::Breaking);
        changes.extend(page.map(|change| change.about(uri)));
        for asset in old.assets.iter().filter(|asset| new.as_ref().is_none_or(|new| !new.assets.contains(asset))) {
            let change = of_asset(&asset.url, held(Recheck::Asset(asset.url.clone())));
            if !is_broken || change.class == Class::Breaking {
                changes.push(change.about(uri));
            }
        }
    }
    for (uri, definition) in after {
        if !before.contains_key(uri) && WidgetEntry::read(definition).linked {
            changes.push(Change::new(Class::Safe, "widget.added", "", "the widget is new").about(uri));
        }
    }
    changes
}

fn of_page(old: &WidgetEntry, new: Option<&WidgetEntry>, held: Option<&Held>, has_a_template: bool) -> Option<Change> {
    if let (Some(old), Some(new)) = (&old.mime_type, new.and_then(|new| new.mime_type.as_ref()))
        && plain_type(old) != plain_type(new)
    {
        let message = format!("the widget's type is now {new}, and was {old}");
        return Some(Change::new(Class::Breaking, "widget.type", "mimeType", message));
    }
    let (class, code, message) = match (held, new) {
        (Some(Held::Broken(why)), _) => (Class::Breaking, "removed", format!("the old widget no longer reads: {why}")),
        (Some(Held::Unknown(why)), _) => {
            (Class::Review, "undecided", format!("it is not known whether the old widget still reads: {why}"))
        }
        (_, Some(new)) if new.linked => return None,
        (Some(Held::Holds), _) => {
            (Class::Safe, "retired", "no tool names the widget now, but it still reads".to_owned())
        }
        (None, Some(_)) => (Class::Safe, "retired", "no tool names the widget now, but it is still listed".to_owned()),
        (None, None) if has_a_template => {
            (Class::Review, "undecided", "only a live run can tell whether a template serves the old widget".to_owned())
        }
        (None, None) => (Class::Breaking, "removed", "the widget is gone".to_owned()),
    };
    Some(Change::new(class, format!("widget.{code}"), "", message))
}

fn of_asset(url: &str, held: Option<&Held>) -> Change {
    let url = url.strip_prefix(snapshot::ORIGIN).unwrap_or(url);
    let (class, code, message) = match held {
        Some(Held::Broken(why)) => (Class::Breaking, "removed", format!("a cached copy of the widget breaks: {why}")),
        Some(Held::Unknown(why)) => {
            (Class::Review, "undecided", format!("a cached copy of the widget may break: {why}"))
        }
        Some(Held::Holds) => (Class::Safe, "retired", format!("the page no longer loads {url}, which is still served")),
        None => {
            let message = format!("a cached copy loads {url}, and only a live run can tell whether that is served");
            (Class::Review, "undecided", message)
        }
    };
    Change::new(class, format!("asset.{code}"), "assets", message)
}
