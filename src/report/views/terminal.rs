//! The report for a person at a terminal.

use std::collections::BTreeMap;

use colored::{ColoredString, Colorize};

use super::cause::Cause;
use crate::base::text;
use crate::model::stage::Stage;
use crate::report::traffic::Exchanged;
use crate::report::{CheckResult, ClientResult, Mark, Outcome, Report};

const MESSAGES_SHOWN: usize = 6;
const TABLE_ROWS: usize = 12;

pub fn render(report: &Report, verbosity: u8) -> String {
    let traffic = report.traffic.iter().filter(|_| verbosity > 1).flat_map(Exchanged::lines).collect();
    let mut blocks = vec![traffic, heading(report), grid(report), scope_table(report, verbosity)];
    blocks.extend((verbosity > 0).then(|| every_check(report)));
    blocks.extend(report.causes().iter().map(|one| cause(one, verbosity.max((!report.tallies.is_empty()).into()))));
    blocks.extend([differences(report), closing(report), gate(report), report.baseline_notes.clone()]);
    joined(blocks)
}

pub fn symbol(mark: Mark) -> ColoredString {
    let sign = mark.sign();
    match mark {
        Mark::Pass => sign.green(),
        Mark::Warn => sign.yellow().bold(),
        Mark::Fail => sign.red().bold(),
        Mark::Incomplete => sign.cyan().bold(),
        Mark::Skip => sign.dimmed(),
    }
}

fn heading(report: &Report) -> Vec<String> {
    let title = format!(
        "{}{}",
        report.base_url.bold(),
        report.server.title().map(|server| format!(" · {server}")).unwrap_or_default()
    );
    [title].into_iter().chain(report.notices.iter().map(|notice| format!("note: {notice}"))).collect()
}

fn grid(report: &Report) -> Vec<String> {
    if !report.tallies.is_empty() {
        return report.tallies.clone();
    }
    let width = report
        .clients
        .iter()
        .map(|client| client.label().chars().count())
        .max()
        .unwrap_or_default()
        .max("server".len())
        + 2;
    let column = |stage: Stage| {
        report.clients.iter().map(|client| client.detail(stage).len() + 2).fold(stage.name().len(), usize::max) + 2
    };
    let mut lines = vec![format!(
        "{:width$}{}",
        "",
        Stage::JOURNEY.map(|stage| format!("{stage:<0$}", column(stage))).concat().trim_end().dimmed()
    )];
    for client in &report.clients {
        let cell =
            |stage: Stage| format!("{} {:<2$}", symbol(client.mark(stage)), client.detail(stage), column(stage) - 2);
        lines.push(format!("{:width$}{}", client.label(), Stage::JOURNEY.map(cell).concat()));
    }
    if report.stages.values().any(|mark| *mark != Mark::Skip) {
        lines.push(format!(
            "{:width$}{}",
            "server",
            report.stages.iter().map(|(stage, mark)| format!("{} {stage}  ", symbol(*mark))).collect::<String>()
        ));
    }
    lines
}

/// Tools by scope. In a long table, tools that the same scopes see share a row.
fn scope_table(report: &Report, verbosity: u8) -> Vec<String> {
    let mut seen_by: BTreeMap<&str, Vec<bool>> = BTreeMap::new();
    for (index, scope) in report.scopes.iter().enumerate() {
        scope
            .tools
            .iter()
            .flatten()
            .for_each(|tool| seen_by.entry(tool).or_insert_with(|| vec![false; report.scopes.len()])[index] = true);
    }
    if seen_by.is_empty() {
        return Vec::new();
    }
    let folded = seen_by.len() > TABLE_ROWS && verbosity == 0;
    let mut groups: BTreeMap<Vec<bool>, Vec<&str>> = BTreeMap::new();
    seen_by.into_iter().for_each(|(tool, scopes)| groups.entry(scopes).or_default().push(tool));
    let names = |tools: &[&str]| match tools {
        [first, _, ..] if folded => vec![format!("{} and {} more", text::clip(first, 40), tools.len() - 1)],
        _ => tools.iter().map(|tool| text::clip(tool, 64)).collect(),
    };
    let rows: Vec<(String, &Vec<bool>)> = groups
        .iter()
        .rev()
        .flat_map(|(scopes, tools)| names(tools).into_iter().map(move |name| (name, scopes)))
        .collect();
    let width = rows.iter().map(|(name, _)| name.chars().count()).fold("tools by scope".len(), usize::max) + 2;
    let header = format!(
        "{:width$}{}",
        "tools by scope",
        report.scopes.iter().map(|scope| scope.scope.as_str()).collect::<Vec<_>>().join("  ")
    );
    let row = |(name, seen): &(String, &Vec<bool>)| {
        let mark = |listed: bool, seen: bool| {
            if seen {
                Mark::Pass
            } else if listed {
                Mark::Skip
            } else {
                Mark::Incomplete
            }
        };
        let cells = report.scopes.iter().zip(*seen).map(|(scope, seen)| {
            format!("{}{}", symbol(mark(scope.tools.is_some(), *seen)), " ".repeat(scope.scope.chars().count() + 1))
        });
        format!("{name:width$}{}", cells.collect::<String>())
    };
    [header.dimmed().to_string()].into_iter().chain(rows.iter().map(row)).collect()
}

fn differences(report: &Report) -> Vec<String> {
    let differing = report.clients.iter().filter(|client| !client.differences.is_empty());
    let block = |client: &ClientResult| {
        let lines = client.differences.iter().map(|difference| format!("    {difference}"));
        [format!("{} differs from its profile", client.client).bold().to_string()]
            .into_iter()
            .chain(lines)
            .collect::<Vec<_>>()
    };
    differing.flat_map(block).collect()
}

fn every_check(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|a, b| a.client == b.client) {
        let client = report.clients.iter().find(|client| checks.iter().any(|check| check.client == client.client));
        lines.push(client.map_or_else(|| "server".to_owned(), ClientResult::label).bold().to_string());
        lines.extend(
            checks
                .iter()
                .map(|check| format!("  {} {:<31}{}", symbol(check.mark()), check.id, CheckResult::told(check))),
        );
    }
    lines
}

pub fn cause(cause: &Cause<'_>, verbosity: u8) -> Vec<String> {
    let fault = cause.party().map(|party| format!(" · fault: {}", party.to_string().bold())).unwrap_or_default();
    let mut lines = vec![format!("{} {}{fault} · {}", symbol(cause.mark), cause.headline.bold(), cause.id)];
    let shown = if verbosity > 0 { cause.messages.len() } else { MESSAGES_SHOWN };
    lines.extend(cause.messages.iter().take(shown).map(|message| format!("    {message}")));
    lines.extend(
        (cause.messages.len() > shown)
            .then(|| format!("    and {} more (-v lists them)", cause.messages.len() - shown)),
    );
    lines.extend(cause.spared.iter().map(|spared| field("warning", spared)));
    lines.extend(cause.advice.evidence.controls.iter().map(|control| field("control", control)));
    lines.push(field("fix", &cause.advice.fix));
    if cause.mark == Mark::Fail || verbosity > 0 {
        lines.push(field("see", cause.advice.reference));
        lines.extend(cause.advice.evidence.curl.iter().map(|curl| field("repeat", curl)));
    }
    lines
}

pub fn field(name: &str, value: &str) -> String {
    format!("    {}{value}", format!("{name:<9}").dimmed())
}

fn gate(report: &Report) -> Vec<String> {
    let Some(gate) = &report.regression_gate else { return Vec::new() };
    let headline = format!("{} {}", symbol(gate.outcome().into()), gate.headline().bold());
    [headline].into_iter().chain(gate.details().iter().map(|(name, value)| field(name, value))).collect()
}

pub fn last_line(report: &Report, outcome: Outcome, tally: &str, duration: &str) -> String {
    let tally = match outcome {
        Outcome::Pass => tally.green(),
        Outcome::Fail => tally.red(),
        Outcome::Incomplete => tally.cyan(),
    };
    let appended = report.appended_to.as_ref().map(|path| format!(" · appended to {}", path.display()));
    format!("{} · {duration}{}", tally.bold(), appended.unwrap_or_default())
}

/// Lines in blocks, with a blank line between those that have any.
pub fn joined(blocks: Vec<Vec<String>>) -> String {
    let lines = |block: &Vec<String>| block.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n");
    blocks.iter().filter(|block| !block.is_empty()).map(lines).collect::<Vec<_>>().join("\n\n")
}

fn closing(report: &Report) -> Vec<String> {
    let last = last_line(report, report.outcome, &report.tally(), &report.duration());
    let leftovers = report.leftovers().map(|left| left.dimmed().to_string());
    leftovers.into_iter().chain(report.how_to_test()).chain([last]).collect()
}
