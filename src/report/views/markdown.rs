//! The report as GitHub-flavoured Markdown.

use super::cause::Cause;
use super::changes;
use super::overview::{Overview, Row};
use crate::base::text;
use crate::model::profile::ANY;
use crate::model::stage::Stage;
use crate::report::{ClientResult, Mark, Report, ScopeResult};

const MESSAGES_SHOWN: usize = 20;

/// Text that can form no tag, link, emphasis, table cell, formula or mention.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = text.split_at(at);
        let in_a_word =
            before.ends_with(char::is_alphanumeric) && after[c.len_utf8()..].starts_with(char::is_alphanumeric);
        let starts_a_link = after.starts_with("://")
            || (c == '.' && before.get(at.saturating_sub(3)..).is_some_and(|word| word.eq_ignore_ascii_case("www")));
        let starts_a_block =
            "-+=.)".contains(c) && !in_a_word && before.trim_start().bytes().all(|byte| byte.is_ascii_digit());
        let is_markup = "\\`*[]|~#$".contains(c) || (c == '_' && !in_a_word);
        if is_markup || starts_a_link || starts_a_block {
            safe.push('\\');
        }
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '@' => safe.push_str("@&#8203;"),
            _ => safe.push(c),
        }
    }
    safe
}

/// A table whose cells are escaped already.
pub fn table(head: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
    let mut lines = vec![line(head), format!("{}|", "|---".repeat(head.len()))];
    lines.extend(rows.into_iter().map(|row| line(&row)));
    lines.join("\n")
}

pub fn sign(mark: Mark) -> &'static str {
    match mark {
        Mark::Pass => "✅",
        Mark::Warn => "⚠️",
        Mark::Fail => "❌",
        Mark::Incomplete => "❔",
        Mark::Skip => "·",
    }
}

pub fn render(reports: &[Report]) -> String {
    let mut blocks = Vec::new();
    if let Some(overview) = Overview::of_several(reports) {
        blocks.push(format!("# {} {}", sign(overview.mark()), overview.tally));
        blocks.push(overview_table(&overview));
    }
    blocks.extend(reports.iter().flat_map(report_blocks));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn overview_table(overview: &Overview) -> String {
    let mut head = vec!["server".to_owned()];
    head.extend(overview.clients.iter().map(|client| escape(client)));
    head.push("cause".to_owned());
    table(&head, overview.rows.iter().map(overview_row))
}

fn overview_row(row: &Row) -> Vec<String> {
    let mut cells = vec![format!("{} {}", sign(row.mark), escape(&row.label))];
    cells.extend(row.marks.iter().map(|mark| sign(*mark).to_owned()));
    cells.push(escape(&row.remark));
    cells
}

/// One server's headings, paragraphs, lists and tables. Some may be empty.
fn report_blocks(report: &Report) -> Vec<String> {
    let mut blocks = verdict_blocks(report);
    blocks.push(about(report));
    blocks.extend(report.notices.iter().map(|notice| format!("Note: {}", escape(notice))));
    blocks.push(grid(report));
    let mut server = Vec::new();
    for (stage, mark) in report.server_stages() {
        server.push(format!("{} {stage}", stage_sign(report, ANY, stage, mark)));
    }
    if !server.is_empty() {
        blocks.push(format!("Server: {}", server.join(", ")));
    }
    blocks.push(list(report.scopes.iter().map(scope_item)));
    for cause in report.causes() {
        blocks.extend(cause_blocks(report, &cause));
    }
    for client in &report.clients {
        let label = format!("**{} differs from its profile:**", escape(&client.client));
        blocks.push(list(client.differences.iter().map(|difference| format!("{label} {}", escape(difference)))));
    }
    if let Some(leftovers) = report.leftovers() {
        blocks.push(escape(&leftovers));
    }
    if let Some(ways) = report.how_to_test() {
        blocks.push(escape(&ways));
    }
    blocks
}

/// The first sign is the exit code's.
fn verdict_blocks(report: &Report) -> Vec<String> {
    match &report.regression_gate {
        None => vec![format!("## {} {}", sign(report.outcome.into()), report.tally())],
        Some(gate) => {
            let mut blocks = vec![
                format!("## {} {}", sign(gate.outcome().into()), gate.headline()),
                list(gate.details().iter().map(|(name, value)| format!("**{name}:** {}", escape(value)))),
            ];
            blocks.extend(changes::markdown(&gate.comparison));
            blocks.push(format!("**{}**", report.tally()));
            blocks
        }
    }
}

/// Which server was tested, when, and for how long.
fn about(report: &Report) -> String {
    let mut parts = vec![report.base_url.clone()];
    if let Some(title) = report.server.title() {
        parts.push(title);
    }
    parts.push(report.timestamp.clone());
    parts.push(report.duration());
    escape(&parts.join(" · "))
}

/// Clients by stages.
fn grid(report: &Report) -> String {
    let mut head = vec!["client".to_owned()];
    head.extend(report.client_stages().into_iter().map(|stage| stage.name().to_owned()));
    table(&head, report.clients.iter().map(|client| grid_row(report, client)))
}

fn grid_row(report: &Report, client: &ClientResult) -> Vec<String> {
    let mut cells = vec![escape(&client.label())];
    for stage in report.client_stages() {
        let sign = stage_sign(report, &client.client, stage, client.mark(stage));
        cells.push(format!("{sign} {}", escape(&client.detail(stage))).trim_end().to_owned());
    }
    cells
}

fn scope_item(scope: &ScopeResult) -> String {
    let tools = match &scope.tools {
        Some(tools) => text::list(tools),
        None => "its tools could not be listed".to_owned(),
    };
    let tools = if tools.is_empty() { "no tools" } else { &tools };
    format!("**Scope {}:** {}", escape(&scope.scope), escape(tools))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn stage_sign(report: &Report, client: &str, stage: Stage, mark: Mark) -> &'static str {
    if mark == Mark::Fail && report.fails_only_as_known(|check| check.client == client && check.stage == stage) {
        return "⚠️ (known failure)";
    }
    sign(mark)
}

/// A cause's mark and title. What the baseline knows does not fail the run, so it is shown as a warning.
pub(super) fn heading(report: &Report, cause: &Cause<'_>) -> (Mark, String) {
    let is_known = report.fails_only_as_known(|check| {
        check.id == cause.id && check.advice.as_ref().is_some_and(|advice| advice.fix == cause.advice.fix)
    });
    if is_known && cause.mark == Mark::Fail {
        (Mark::Warn, format!("known failure: {}", cause.title()))
    } else {
        (cause.mark, cause.title())
    }
}

fn cause_blocks(report: &Report, cause: &Cause<'_>) -> Vec<String> {
    let advice = cause.advice;
    let mut items: Vec<String> = cause.messages.iter().take(MESSAGES_SHOWN).map(|message| escape(message)).collect();
    if cause.messages.len() > MESSAGES_SHOWN {
        items.push(format!("and {} more", cause.messages.len() - MESSAGES_SHOWN));
    }
    if let Some(spared) = &cause.spared {
        items.push(escape(spared));
    }
    items.extend(advice.evidence.controls.iter().map(|control| format!("**Control:** {}", escape(control))));
    items.push(format!("**Fix:** {} ([reference]({}))", escape(&advice.fix), advice.reference));

    let (mark, title) = heading(report, cause);
    let mut blocks = vec![format!("### {} {}", sign(mark), escape(&title)), list(items.into_iter())];
    if cause.mark == Mark::Fail
        && let Some(curl) = &advice.evidence.curl
    {
        blocks.push(preformatted(curl));
    }
    blocks
}

/// No text can close an element the way that it can close a fence.
fn preformatted(text: &str) -> String {
    let safe = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('[', "&#91;");
    format!("<pre>{safe}</pre>")
}
