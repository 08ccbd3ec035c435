//! The report as GitHub-flavoured Markdown.

use super::cause::Cause;
use super::overview::Overview;
use crate::model::profile::ANY;
use crate::model::stage::Stage;
use crate::report::{Mark, Report};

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
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '@' => safe.push_str("@&#8203;"),
            '_' if in_a_word => safe.push(c),
            _ if "\\`*_[]|~#$".contains(c) || starts_a_link || starts_a_block => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

/// The cells are escaped already.
pub fn table(head: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
    [line(head), format!("{}|", "|---".repeat(head.len()))]
        .into_iter()
        .chain(rows.into_iter().map(|row| line(&row)))
        .collect::<Vec<_>>()
        .join("\n")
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
    let all = Overview::of_several(reports).into_iter().flat_map(overview).chain(reports.iter().flat_map(blocks));
    all.filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn overview(overview: Overview) -> [String; 2] {
    let clients = overview.clients.iter().map(|client| escape(client));
    let head: Vec<String> = ["server".to_owned()].into_iter().chain(clients).chain(["cause".to_owned()]).collect();
    let rows = overview.rows.iter().map(|row| {
        let marks = row.marks.iter().map(|mark| sign(*mark).to_owned());
        [format!("{} {}", sign(row.mark), escape(&row.label))]
            .into_iter()
            .chain(marks)
            .chain([escape(&row.remark)])
            .collect()
    });
    [format!("# {} {}", sign(overview.mark()), overview.tally), table(&head, rows)]
}

fn blocks(report: &Report) -> Vec<String> {
    let about =
        [Some(report.base_url.clone()), report.server.title(), Some(report.timestamp.clone()), Some(report.duration())];
    // The first sign is the exit code's.
    let mut blocks = match &report.regression_gate {
        None => vec![format!("## {} {}", sign(report.outcome.into()), report.tally())],
        Some(gate) => vec![
            format!("## {} {}", sign(gate.outcome().into()), gate.headline()),
            list(gate.details().iter().map(|(name, value)| format!("**{name}:** {}", escape(value)))),
            format!("**{}**", report.tally()),
        ],
    };
    blocks.push(escape(&about.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
    blocks.extend(report.notices.iter().map(|notice| format!("Note: {}", escape(notice))));
    let head: Vec<String> = ["client"].into_iter().chain(Stage::JOURNEY.map(Stage::name)).map(str::to_owned).collect();
    blocks.push(table(
        &head,
        report.clients.iter().map(|client| {
            let cells = Stage::JOURNEY.map(|stage| {
                let sign = stage_sign(report, &client.client, stage, client.mark(stage));
                format!("{sign} {}", escape(&client.detail(stage))).trim_end().to_owned()
            });
            [escape(&client.label())].into_iter().chain(cells).collect()
        }),
    ));
    let mut server = Vec::new();
    for (stage, mark) in report.server_stages() {
        server.push(format!("{} {stage}", stage_sign(report, ANY, stage, mark)));
    }
    blocks.extend((!server.is_empty()).then(|| format!("Server: {}", server.join(", "))));
    blocks.push(list(report.scopes.iter().map(|scope| {
        let tools = scope.tools.as_ref().map_or("its tools could not be listed".to_owned(), crate::base::text::list);
        format!("**Scope {}:** {}", escape(&scope.scope), escape(if tools.is_empty() { "no tools" } else { &tools }))
    })));
    blocks.extend(report.causes().iter().flat_map(|each| cause(report, each)));
    for client in &report.clients {
        blocks.push(list(client.differences.iter().map(|difference| {
            format!("**{} differs from its profile:** {}", escape(&client.client), escape(difference))
        })));
    }
    blocks.extend(report.leftovers().map(|left| escape(&left)));
    blocks.extend(report.how_to_test().map(|ways| escape(&ways)));
    blocks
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

fn cause(report: &Report, cause: &Cause<'_>) -> [String; 3] {
    let (mark, title) = heading(report, cause);
    let more = cause
        .messages
        .len()
        .checked_sub(MESSAGES_SHOWN)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let seen =
        cause.messages.iter().take(MESSAGES_SHOWN).chain(&more).chain(&cause.spared).map(|message| escape(message));
    let controls = cause.advice.evidence.controls.iter().map(|control| format!("**Control:** {}", escape(control)));
    let fix = format!("**Fix:** {} ([reference]({}))", escape(&cause.advice.fix), cause.advice.reference);
    // No text can close an element the way that it can close a fence.
    let curl = cause.advice.evidence.curl.as_ref().filter(|_| cause.mark == Mark::Fail).map(|curl| {
        format!(
            "<pre>{}</pre>",
            curl.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('[', "&#91;")
        )
    });
    [
        format!("### {} {}", sign(mark), escape(&title)),
        list(seen.chain(controls).chain([fix])),
        curl.unwrap_or_default(),
    ]
}
