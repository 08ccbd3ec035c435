//! The report for a person at a terminal.

use std::collections::BTreeMap;
use std::path::Path;

use colored::{ColoredString, Colorize};

use super::{Advice, CheckResult, ClientResult, Mark, Outcome, Report};
use crate::ledger::Thing;
use crate::profile::ANY;
use crate::stage::Stage;
use crate::text::{self, count};

const MESSAGES_SHOWN: usize = 6;
const TABLE_ROWS: usize = 12;

pub fn render(report: &Report, verbosity: u8, result_file: Option<&Path>) -> String {
    let mut blocks = vec![report.traffic.clone(), heading(report), grid(report), scope_table(report, verbosity)];
    blocks.extend((verbosity > 0).then(|| every_check(report)));
    blocks.extend(causes(report).iter().map(|cause| cause.lines(report, verbosity)));
    blocks.push(notes(report).into_iter().chain([closing(report, result_file)]).collect());
    blocks
        .into_iter()
        .filter(|block| !block.is_empty())
        .map(|block| block.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn symbol(mark: Mark) -> ColoredString {
    match mark {
        Mark::Pass => "✓".green(),
        Mark::Warn => "!".yellow().bold(),
        Mark::Fail => "✗".red().bold(),
        Mark::Incomplete => "?".cyan().bold(),
        Mark::Skip => "·".dimmed(),
    }
}

/// The client's name, with its title where that says more.
fn label(client: &ClientResult) -> String {
    let letters = |text: &str| text.to_lowercase().replace([' ', '-'], "");
    if letters(&client.client) == letters(&client.title) {
        client.client.clone()
    } else {
        format!("{} ({})", client.client, client.title)
    }
}

fn heading(report: &Report) -> Vec<String> {
    let server = [&report.server.name, &report.server.version]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" ");
    let title =
        format!("{}{}", report.base_url.bold(), if server.is_empty() { server } else { format!(" · {server}") });
    [title].into_iter().chain(report.notices.iter().map(|notice| format!("note: {notice}"))).collect()
}

fn grid(report: &Report) -> Vec<String> {
    let width =
        report.clients.iter().map(|client| label(client).chars().count()).max().unwrap_or_default().max("server".len())
            + 2;
    let detail = |client: &ClientResult, stage: Stage| match (stage, client.stages.get(&stage)) {
        (_, None | Some(Mark::Skip)) => String::new(),
        _ if client.stopped_at == Some(stage) => String::new(),
        (Stage::Initialize, _) => client.protocol_version.clone().unwrap_or_default(),
        (Stage::Tools, _) => client.tool_count.unwrap_or_default().to_string(),
        (Stage::Calls, _) => client.call_count.to_string(),
        _ => String::new(),
    };
    let column = |stage: Stage| {
        report.clients.iter().map(|client| detail(client, stage).len() + 2).fold(stage.name().len(), usize::max) + 2
    };
    let mut lines = vec![format!(
        "{:width$}{}",
        "",
        Stage::JOURNEY.map(|stage| format!("{stage:<0$}", column(stage))).concat().trim_end().dimmed()
    )];
    for client in &report.clients {
        let cell = |stage: Stage| {
            format!(
                "{} {:<2$}",
                symbol(client.stages.get(&stage).copied().unwrap_or(Mark::Skip)),
                detail(client, stage),
                column(stage) - 2
            )
        };
        lines.push(format!("{:width$}{}", label(client), Stage::JOURNEY.map(cell).concat()));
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

fn every_check(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|a, b| a.client == b.client) {
        let client = report.clients.iter().find(|client| checks.iter().any(|check| check.client == client.client));
        lines.push(client.map_or_else(|| "server".to_owned(), label).bold().to_string());
        lines.extend(
            checks.iter().map(|check| format!("  {} {:<31}{}", symbol(check.mark()), check.id, with_subject(check))),
        );
    }
    lines
}

fn with_subject(check: &CheckResult) -> String {
    // The deciding control ends the message, and gets a line of its own here.
    let control = check.advice.as_ref().and_then(|advice| advice.evidence.controls.first());
    let message =
        control.and_then(|control| check.message.strip_suffix(control)?.strip_suffix("; ")).unwrap_or(&check.message);
    match &check.subject {
        Some(subject) if !message.contains(subject) || check.stage == Stage::Tools => {
            format!("\"{}\": {message}", text::clip(subject, 80))
        }
        _ => message.to_owned(),
    }
}

/// Findings with one cause and one fix, however many clients they touch.
struct Cause<'a> {
    first: &'a CheckResult,
    advice: &'a Advice,
    checks: Vec<&'a CheckResult>,
}

fn causes(report: &Report) -> Vec<Cause<'_>> {
    let mut findings: Vec<(&CheckResult, &Advice)> =
        report.checks.iter().filter_map(|check| Some((check, check.advice.as_ref()?))).collect();
    findings.sort_by_key(|(check, _)| (std::cmp::Reverse(check.mark()), check.stage));
    let mut causes: Vec<Cause<'_>> = Vec::new();
    for (check, advice) in findings {
        match causes.iter_mut().find(|cause| {
            cause.first.id == check.id
                && cause.advice.fix == advice.fix
                && cause.advice.failure_attribution == advice.failure_attribution
        }) {
            Some(cause) => cause.checks.push(check),
            None => causes.push(Cause { first: check, advice, checks: vec![check] }),
        }
    }
    causes
}

fn clients_of(checks: &[&CheckResult]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in checks.iter().map(|check| if check.client == ANY { "server" } else { &check.client }) {
        names.extend(Some(name.to_owned()).filter(|name| !names.contains(name)));
    }
    names
}

impl Cause<'_> {
    fn lines(&self, report: &Report, verbosity: u8) -> Vec<String> {
        let mark = self.first.mark();
        let (worst, milder): (Vec<&CheckResult>, Vec<&CheckResult>) =
            self.checks.iter().partition(|check| check.mark() == mark);
        let mut lines = vec![self.headline(report, &worst)];
        let mut messages: Vec<(String, Vec<&CheckResult>)> = Vec::new();
        for check in worst.iter().copied() {
            match messages.iter_mut().find(|(message, _)| *message == with_subject(check)) {
                Some((_, checks)) => checks.push(check),
                None => messages.push((with_subject(check), vec![check])),
            }
        }
        let shown = if verbosity > 0 { messages.len() } else { MESSAGES_SHOWN };
        for (message, checks) in messages.iter().take(shown) {
            let own = clients_of(checks);
            lines.push(if own == clients_of(&worst) {
                format!("    {message}")
            } else {
                format!("    {}: {message}", own.join(", "))
            });
        }
        lines.extend(
            (messages.len() > shown).then(|| format!("    and {} more (-v lists them)", messages.len() - shown)),
        );
        let field = |name: &str, value: &str| format!("    {}{value}", format!("{name:<9}").dimmed());
        let spared: Vec<String> =
            clients_of(&milder).into_iter().filter(|name| !clients_of(&worst).contains(name)).collect();
        lines.extend(
            (!spared.is_empty()).then(|| field("warning", &format!("{} may go on in spite of it", spared.join(", ")))),
        );
        lines.extend(self.advice.evidence.controls.iter().map(|control| field("control", control)));
        lines.push(field("fix", &self.advice.fix));
        if mark == Mark::Fail || verbosity > 0 {
            lines.push(field("see", self.advice.reference));
            lines.extend(self.advice.evidence.curl.iter().map(|curl| field("repeat", curl)));
        }
        lines
    }

    fn headline(&self, report: &Report, checks: &[&CheckResult]) -> String {
        let (mark, stage, names) = (self.first.mark(), self.first.stage, clients_of(checks));
        let stopped = checks.iter().all(|check| {
            report.clients.iter().any(|client| client.client == check.client && client.stopped_at == Some(check.stage))
        });
        let plural = if names.len() == 1 { "s" } else { "" };
        let what = match mark {
            Mark::Fail if stopped => format!(" stop{plural} at {stage}"),
            Mark::Fail => format!(" fail{plural} at {stage}"),
            Mark::Incomplete => format!(" could not finish {stage}"),
            _ => format!(": warning at {stage}"),
        };
        let fault = if mark == Mark::Incomplete {
            String::new()
        } else {
            format!(" · fault: {}", self.advice.failure_attribution.to_string().bold())
        };
        format!("{} {}{fault} · {}", symbol(mark), format!("{}{what}", names.join(", ")).bold(), self.first.id)
    }
}

/// What is left on the server.
fn notes(report: &Report) -> Vec<String> {
    let mut left: BTreeMap<(Thing, &str), usize> = BTreeMap::new();
    report.side_effects.iter().for_each(|effect| *left.entry((effect.kind, &effect.reason)).or_default() += 1);
    let described =
        left.iter().map(|((kind, reason), number)| format!("{} ({reason})", count(*number, &kind.to_string())));
    (!left.is_empty())
        .then(|| format!("left on the server: {}", described.collect::<Vec<_>>().join(", ")).dimmed().to_string())
        .into_iter()
        .collect()
}

fn closing(report: &Report, result_file: Option<&Path>) -> String {
    let with = |outcome: Outcome| report.clients.iter().filter(|client| client.outcome == outcome).count();
    let verb = match (report.partial, report.clients.len()) {
        (true, _) => "got through the stages asked for",
        (_, 1) => "works",
        _ => "work",
    };
    let tally = format!("{} of {} {verb}", with(Outcome::Pass), count(report.clients.len(), "client"));
    let server_failures =
        report.checks.iter().filter(|check| check.client == ANY && check.outcome == Mark::Fail).count();
    let parts = [
        Some(match report.outcome {
            Outcome::Pass => tally.green().bold().to_string(),
            Outcome::Fail => tally.red().bold().to_string(),
            Outcome::Incomplete => format!("{}: {tally}", "incomplete".cyan().bold()),
        }),
        (with(Outcome::Incomplete) > 0).then(|| format!("{} could not finish", with(Outcome::Incomplete))),
        (server_failures > 0)
            .then(|| format!("{} failed", count(server_failures, "server check")).red().bold().to_string()),
        Some(format!("{:.1} s", report.duration_ms as f64 / 1000.0)),
        result_file.map(|path| format!("appended to {}", path.display())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
