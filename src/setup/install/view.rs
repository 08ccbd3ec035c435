//! Detection and changes, for a person at a terminal.

use colored::Colorize;

use super::change::{Action, Change};
use crate::base::text::{self, count, printable};
use crate::report::Mark;
use crate::report::views::terminal::{field, joined, symbol};

fn presence(change: &Change) -> String {
    change.detected_by.as_ref().map_or("not detected".to_owned(), |path| format!("detected at {}", path.display()))
}

/// The heading, the file and its servers.
fn opening(change: &Change, mark: Mark, what: &str) -> Vec<String> {
    let marked = |name: &String| if change.managed.contains(name) { format!("{name} (ours)") } else { name.clone() };
    let servers = Some(text::list(change.servers.iter().map(marked))).filter(|names| !names.is_empty());
    let absent = if change.exists {
        ""
    } else if change.changed {
        " (new)"
    } else {
        " (does not exist)"
    };
    let heading = format!(
        "{} {}{what} · {}",
        symbol(mark),
        crate::report::views::words::label(change.client, &change.title).bold(),
        printable(&presence(change))
    );
    let fields = [
        ("file", Some(format!("{}{absent}", change.path.display()))),
        (if change.changed { "had" } else { "servers" }, servers),
    ];
    [heading].into_iter().chain(lines(fields)).collect()
}

fn lines<const N: usize>(fields: [(&str, Option<String>); N]) -> impl Iterator<Item = String> {
    fields.into_iter().filter_map(|(name, value)| Some(field(name, &printable(&value?))))
}

pub fn detection(clients: &[Change]) -> String {
    let block = |client: &Change| {
        let opening = opening(client, if client.detected { Mark::Pass } else { Mark::Skip }, "");
        opening.into_iter().chain(lines([("problem", client.reason.clone())])).collect::<Vec<_>>()
    };
    let tally = format!(
        "{} of {} detected",
        clients.iter().filter(|client| client.detected).count(),
        count(clients.len(), "client")
    );
    joined(vec![clients.iter().flat_map(block).collect(), vec![tally.bold().to_string()]])
}

/// `again` is how to make the changes, if they were only planned.
pub fn changes(changes: &[Change], name: &str, again: Option<&str>) -> String {
    let mut blocks: Vec<Vec<String>> =
        changes.iter().filter(|change| change.action != Action::Skip).map(|change| block(change, name)).collect();
    let with = |test: fn(&Change) -> bool| changes.iter().filter(|change| test(change)).count();
    let skipped = text::list(changes.iter().filter(|change| change.action == Action::Skip).map(|change| change.client));
    let (due, refused) = (
        with(|change| change.diff.is_some()),
        with(|change| matches!(change.action, Action::Conflict | Action::Error)),
    );
    let tally = match again {
        Some(again) if due > 0 => format!("nothing was written; {again} changes {}", count(due, "file")),
        _ if due == 0 => "nothing was written".to_owned(),
        _ => format!("changed {}", count(due, "file")),
    };
    let tally = format!("{tally}{}", if refused > 0 { format!(" · {refused} refused") } else { String::new() });
    let skipped = (!skipped.is_empty()).then(|| format!("not detected, so left alone: {skipped}").dimmed().to_string());
    blocks.push(skipped.into_iter().chain([tally.bold().to_string()]).collect());
    joined(blocks)
}

fn block(change: &Change, name: &str) -> Vec<String> {
    let verb = |planned: &str, done: &str| {
        (Mark::Pass, if change.changed { format!(": {done} `{name}`") } else { format!(": would {planned} `{name}`") })
    };
    let (mark, what) = match change.action {
        Action::Add => verb("add", "added"),
        Action::Update => verb("update", "updated"),
        Action::Remove => verb("remove", "removed"),
        Action::None | Action::Skip => (Mark::Skip, ": no change".to_owned()),
        Action::Conflict => (Mark::Fail, ": conflict".to_owned()),
        Action::Error => (Mark::Fail, ": refused".to_owned()),
    };
    let kept = change.diff.as_ref().filter(|_| change.exists).map(|_| {
        format!(
            "{}, {} and every other byte",
            count(change.kept.servers.len(), "other server"),
            count(change.kept.settings.len(), "setting")
        )
    });
    let backup = change
        .backup
        .as_ref()
        .map(|path| path.display().to_string())
        .or(change.diff.as_ref().map(|_| "none, since the file is new".to_owned()));
    let diff = change.diff.iter().flat_map(|diff| diff.lines()).map(|line| {
        let line = printable(&line.replace('\t', "    "));
        format!(
            "    {}",
            match line.chars().next() {
                Some('+') => line.green(),
                Some('-') => line.red(),
                _ => line.dimmed(),
            }
        )
    });
    let before = lines([("why", change.reason.clone()), ("keeps", kept), ("backup", backup)]);
    let after =
        lines([("restore", change.restore.clone().filter(|_| change.changed)), ("next", change.restart.clone())]);
    opening(change, mark, &what).into_iter().chain(before).chain(diff).chain(after).collect()
}
