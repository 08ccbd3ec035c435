//! The two tables of the terminal view: clients by stages, and tools by scopes.

use std::collections::BTreeMap;

use colored::Colorize;

use super::{Layout, symbol};
use crate::base::columns::{self, GAP, pad, width};
use crate::base::text;
use crate::report::{Mark, Report};

/// With more tools than this, the table of scopes is folded.
const UNFOLDED_TOOLS: usize = 12;
const SERVER: &str = "server";

/// A row for each client and a column for each stage, and below them the server's own stages.
pub fn grid(report: &Report, layout: Layout) -> Vec<String> {
    let stages = report.client_stages();
    let label_width = report.clients.iter().map(|client| width(&client.label())).fold(SERVER.len(), usize::max);
    let mut head = vec![pad("", label_width)];
    head.extend(stages.iter().map(|stage| stage.name().dimmed().to_string()));
    let mut rows = vec![head];
    for client in &report.clients {
        let mut row = vec![client.label()];
        for stage in &stages {
            row.push(format!("{} {}", symbol(client.mark(*stage)), client.detail(*stage)).trim_end().to_owned());
        }
        rows.push(row);
    }
    let mut lines = columns::table(&rows, layout.width);

    let server_stages = report.server_stages();
    let is_split = lines.len() > rows.len();
    if is_split && !server_stages.is_empty() {
        // Or it would seem to belong to the last stages alone.
        lines.push(String::new());
    }
    let mut line = pad(SERVER, label_width);
    for (stage, mark) in &server_stages {
        let cell = format!("{}{} {stage}", " ".repeat(GAP), symbol(*mark));
        if layout.width.is_some_and(|limit| width(&line) + width(&cell) > limit) {
            lines.push(std::mem::replace(&mut line, pad("", label_width)));
        }
        line += &cell;
    }
    if !server_stages.is_empty() {
        lines.push(line);
    }
    lines
}

/// Tools by scope. In a long table, tools that the same scopes see share a row.
pub fn scopes(report: &Report, layout: Layout) -> Vec<String> {
    let groups = tools_by_visibility(report);
    if groups.is_empty() {
        return Vec::new();
    }
    let is_folded = groups.values().map(Vec::len).sum::<usize>() > UNFOLDED_TOOLS && layout.verbosity == 0;
    let names = report.scopes.iter().map(|scope| scope.scope.as_str());
    let mut rows = vec![["tools by scope"].into_iter().chain(names).map(|name| name.dimmed().to_string()).collect()];
    for (visibility, tools) in groups.iter().rev() {
        let labels = match tools.as_slice() {
            [first, _, ..] if is_folded => vec![format!("{} and {} more", text::clip(first, 40), tools.len() - 1)],
            _ => tools.iter().map(|tool| text::clip(tool, 64)).collect(),
        };
        for label in labels {
            let mut row = vec![label];
            for (scope, &is_visible) in report.scopes.iter().zip(visibility) {
                let mark = if is_visible {
                    Mark::Pass
                } else if scope.tools.is_some() {
                    Mark::Skip
                } else {
                    Mark::Incomplete
                };
                row.push(symbol(mark).to_string());
            }
            rows.push(row);
        }
    }
    columns::table(&rows, layout.width)
}

/// The tools, grouped by whether each of the report's scopes sees them.
fn tools_by_visibility(report: &Report) -> BTreeMap<Vec<bool>, Vec<&str>> {
    let mut seen_by: BTreeMap<&str, Vec<bool>> = BTreeMap::new();
    for (index, scope) in report.scopes.iter().enumerate() {
        for tool in scope.tools.as_deref().unwrap_or_default() {
            let visibility = seen_by.entry(tool).or_insert_with(|| vec![false; report.scopes.len()]);
            visibility[index] = true;
        }
    }
    let mut groups: BTreeMap<Vec<bool>, Vec<&str>> = BTreeMap::new();
    for (tool, visibility) in seen_by {
        groups.entry(visibility).or_default().push(tool);
    }
    groups
}
