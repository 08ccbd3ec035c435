//! Detection and changes, for a person at a terminal.
//!
//! Prose is wrapped. Paths, commands and diffs stay whole, so that they can be copied.

use colored::Colorize;

use super::change::{Action, Change};
use crate::base::columns;
use crate::base::text::{self, count, printable};
use crate::report::Mark;
use crate::report::views::terminal::{Layout, field, symbol};
use crate::report::views::words::label;

/// Which clients are on this machine, and which servers each has.
pub fn detection(clients: &[Change], layout: Layout) -> String {
    let mut lines = Vec::new();
    for client in clients {
        let mark = if client.detected { Mark::Pass } else { Mark::Skip };
        lines.extend(opening(client, mark, "", layout));
        if let Some(reason) = &client.reason {
            lines.push(layout.fit(&printable_field("problem", reason)));
        }
    }
    let detected = clients.iter().filter(|client| client.detected).count();
    let tally = format!("{detected} of {} detected", count(clients.len(), "client"));
    Layout::default().joined(vec![lines, vec![tally.bold().to_string()]])
}

/// `again` is how to make the changes, if they were only planned.
pub fn changes(changes: &[Change], name: &str, again: Option<&str>, layout: Layout) -> String {
    let mut blocks = Vec::new();
    let mut skipped = Vec::new();
    for change in changes {
        if change.action == Action::Skip {
            skipped.push(change.client);
        } else {
            blocks.push(block(change, name, layout));
        }
    }
    let mut closing = Vec::new();
    if !skipped.is_empty() {
        closing.push(format!("not detected, so left alone: {}", text::list(skipped)).dimmed().to_string());
    }
    closing.push(tally(changes, again).bold().to_string());
    blocks.push(vec![layout.fit(&closing.join("\n"))]);
    Layout::default().joined(blocks)
}

fn tally(changes: &[Change], again: Option<&str>) -> String {
    let due = changes.iter().filter(|change| change.diff.is_some()).count();
    let refused = changes.iter().filter(|change| matches!(change.action, Action::Conflict | Action::Error)).count();
    let mut tally = if due == 0 {
        "nothing was written".to_owned()
    } else if let Some(again) = again {
        format!("nothing was written; {again} changes {}", count(due, "file"))
    } else {
        format!("changed {}", count(due, "file"))
    };
    if refused > 0 {
        tally += &format!(" · {refused} refused");
    }
    tally
}

fn block(change: &Change, name: &str, layout: Layout) -> Vec<String> {
    let (mark, what) = outcome(change, name);
    let mut lines = opening(change, mark, &what, layout);
    let prose = |label: &str, value: &str| layout.fit(&printable_field(label, value));
    if let Some(reason) = &change.reason {
        lines.push(prose("why", reason));
    }
    if change.diff.is_some() && change.exists {
        let servers = count(change.kept.servers.len(), "other server");
        let settings = count(change.kept.settings.len(), "setting");
        lines.push(prose("keeps", &format!("{servers}, {settings} and every other byte")));
    }
    if let Some(backup) = &change.backup {
        lines.push(printable_field("backup", &backup.display().to_string()));
    } else if change.diff.is_some() {
        lines.push(prose("backup", "none, since the file is new"));
    }
    if let Some(diff) = &change.diff {
        lines.extend(diff.lines().map(diff_line));
    }
    if change.changed
        && let Some(restore) = &change.restore
    {
        lines.push(instruction("restore", restore, layout));
    }
    if let Some(todo) = &change.todo {
        lines.push(instruction("to do", todo, layout));
    }
    if let Some(restart) = &change.restart {
        lines.push(prose("next", restart));
    }
    lines
}

/// The mark, and what follows the client's name in the heading.
fn outcome(change: &Change, name: &str) -> (Mark, String) {
    let (planned, done) = match change.action {
        Action::Add => ("would add", "added"),
        Action::Update => ("would update", "updated"),
        Action::Remove => ("would remove", "removed"),
        Action::None | Action::Skip => return (Mark::Skip, ": no change".to_owned()),
        Action::Conflict => return (Mark::Fail, ": conflict".to_owned()),
        Action::Error => return (Mark::Fail, ": refused".to_owned()),
    };
    let verb = if change.changed { done } else { planned };
    (Mark::Pass, format!(": {verb} `{name}`"))
}

/// The heading, the file and its servers.
fn opening(change: &Change, mark: Mark, what: &str, layout: Layout) -> Vec<String> {
    let heading = format!("{} {}{what}", symbol(mark), label(change.client, &change.title).bold());
    let mut lines = vec![match &change.detected_by {
        Some(path) => followed_by(&format!("{heading} · detected at"), &path.display().to_string(), layout),
        None => layout.fit(&format!("{heading} · not detected")),
    }];

    let absent = if change.exists {
        ""
    } else if change.changed {
        " (new)"
    } else {
        " (does not exist)"
    };
    lines.push(printable_field("file", &format!("{}{absent}", change.path.display())));

    let marked = |name: &String| if change.managed.contains(name) { format!("{name} (ours)") } else { name.clone() };
    let servers = text::list(change.servers.iter().map(marked));
    if !servers.is_empty() {
        lines.push(layout.fit(&printable_field(if change.changed { "had" } else { "servers" }, &servers)));
    }
    lines
}

/// A sentence that ends in a colon and a command.
fn instruction(name: &str, text: &str, layout: Layout) -> String {
    match text.split_once(": ") {
        Some((sentence, command)) => followed_by(&printable_field(name, &format!("{sentence}:")), command, layout),
        None => printable_field(name, text),
    }
}

/// Prose, and after it a path or a command. That gets a line of its own if the two do not fit on one.
fn followed_by(prose: &str, whole: &str, layout: Layout) -> String {
    let whole = printable(whole);
    let line = format!("{prose} {whole}");
    if layout.width.is_none_or(|limit| columns::width(&line) <= limit) {
        return line;
    }
    format!("{}\n    {whole}", layout.fit(prose))
}

fn printable_field(name: &str, value: &str) -> String {
    field(name, &printable(value))
}

fn diff_line(line: &str) -> String {
    let line = printable(&line.replace('\t', "    "));
    let colored = match line.chars().next() {
        Some('+') => line.green(),
        Some('-') => line.red(),
        _ => line.dimmed(),
    };
    format!("    {colored}")
}
