//! The two tables of the terminal view: clients by stages, and tools by scopes.

use std::collections::BTreeMap;

use colored::Colorize;

use super::{symbol, symbol_under};
use crate::base::columns::{pad, width};
use crate::base::text;
use crate::model::stage::Stage;
use crate::report::{ClientResult, Mark, Report};

/// The cells between two columns.
const GAP: usize = 2;
/// A sign and the space after it.
const SIGN_WIDTH: usize = 2;
/// With more tools than this, the table of scopes is folded.
const UNFOLDED_TOOLS: usize = 12;
const SERVER: &str = "server";
const SCOPES_TITLE: &str = "tools by scope";

/// A row for each client and a column for each stage, and below them the server's own stages.
pub fn grid(report: &Report) -> Vec<String> {
    let label_width = report.clients.iter().map(|client| width(&client.label())).fold(SERVER.len(), usize::max) + GAP;
    let stages = report.client_stages();
    // More columns stand closer together, so that they still fit a terminal.
    let gap = if stages.len() > Stage::JOURNEY.len() { 1 } else { GAP };
    let columns: Vec<(Stage, usize)> =
        stages.into_iter().map(|stage| (stage, stage_width(&report.clients, stage) + gap)).collect();

    let head: String = columns.iter().map(|(stage, cells)| pad(stage.name(), *cells)).collect();
    let mut lines = vec![format!("{}{}", pad("", label_width), head.trim_end().dimmed())];
    for client in &report.clients {
        let mut line = pad(&client.label(), label_width);
        for &(stage, cells) in &columns {
            line += &format!("{} {}", symbol(client.mark(stage)), pad(&client.detail(stage), cells - SIGN_WIDTH));
        }
        lines.push(line);
    }
    let server: String =
        report.server_stages().into_iter().map(|(stage, mark)| format!("{} {stage}  ", symbol(mark))).collect();
    if !server.is_empty() {
        lines.push(pad(SERVER, label_width) + &server);
    }
    lines
}

fn stage_width(clients: &[ClientResult], stage: Stage) -> usize {
    let cells = clients.iter().map(|client| SIGN_WIDTH + width(&client.detail(stage)));
    cells.fold(stage.name().len(), usize::max)
}

/// Tools by scope. In a long table, tools that the same scopes see share a row.
pub fn scopes(report: &Report, verbosity: u8) -> Vec<String> {
    let groups = tools_by_visibility(report);
    if groups.is_empty() {
        return Vec::new();
    }
    let is_folded = groups.values().map(Vec::len).sum::<usize>() > UNFOLDED_TOOLS && verbosity == 0;
    let mut rows: Vec<(String, &[bool])> = Vec::new();
    for (visibility, tools) in groups.iter().rev() {
        if is_folded && let [first, _, ..] = tools.as_slice() {
            rows.push((format!("{} and {} more", text::clip(first, 40), tools.len() - 1), visibility));
        } else {
            for tool in tools {
                rows.push((text::clip(tool, 64), visibility));
            }
        }
    }

    let label_width = rows.iter().map(|(label, _)| width(label)).fold(SCOPES_TITLE.len(), usize::max) + GAP;
    let names: Vec<&str> = report.scopes.iter().map(|scope| scope.scope.as_str()).collect();
    let head = pad(SCOPES_TITLE, label_width) + &names.join("  ");
    let mut lines = vec![head.dimmed().to_string()];
    for (label, visibility) in rows {
        let mut line = pad(&label, label_width);
        for (scope, &is_visible) in report.scopes.iter().zip(visibility) {
            let mark = if is_visible {
                Mark::Pass
            } else if scope.tools.is_some() {
                Mark::Skip
            } else {
                Mark::Incomplete
            };
            line += &symbol_under(&scope.scope, mark);
        }
        lines.push(line);
    }
    lines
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
