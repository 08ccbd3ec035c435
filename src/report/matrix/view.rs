//! The matrix as text, Markdown and HTML, written a server at a time: the whole can be larger than the matrix.

use std::io::{self, Write};

use askama::Template;
use colored::Colorize;

use super::{Matrix, Row, Server, Standing};
use crate::model::profile::ANY;
use crate::report::views::markdown::{self, escape};
use crate::report::views::{terminal, words};
use crate::report::{Mark, Source};

const HEAD: [&str; 10] =
    ["client", "result", "connect", "discovery", "OAuth", "handshake", "tools", "calls", "evidence", "date"];
const NOT_TESTED: &str = "not tested";

/// One cell of a table.
struct Entry {
    mark: Option<Mark>,
    words: String,
}

impl Entry {
    fn plain(words: impl Into<String>) -> Self {
        Self { mark: None, words: words.into() }
    }

    fn with(&self, sign: impl Fn(Mark) -> String, words: impl Fn(&str) -> String) -> String {
        format!("{}{}", self.mark.map(|mark| sign(mark) + " ").unwrap_or_default(), words(&self.words))
    }
}

fn day(timestamp: &str) -> &str {
    timestamp.split('T').next().unwrap_or_default()
}

impl Row {
    fn label(&self) -> String {
        match self.client.as_str() {
            ANY => "server checks".to_owned(),

            name => words::label(name, &self.title),
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let timestamp = self.timestamp.map(|when| when.to_string()).unwrap_or_default();
        let date = day(&timestamp);
        let (mark, result) = match self.outcome {
            Standing::Pass => (Some(Mark::Pass), "pass"),
            Standing::Partial => (Some(Mark::Incomplete), "partial"),
            Standing::Incomplete => (Some(Mark::Incomplete), "incomplete"),
            Standing::Fail => (Some(Mark::Fail), "fail"),
            Standing::NotTested => (None, NOT_TESTED),
        };
        let stages = self.stages.0.each_ref().map(|cell| match cell {
            None => Entry::plain(if self.client == ANY || self.source.is_none() { "" } else { NOT_TESTED }),
            Some(cell) => {
                let older = Some(day(&cell.when.to_string()).to_owned())
                    .filter(|own| own != date)
                    .map(|own| format!("({own})"));
                Entry {
                    mark: Some(cell.outcome),
                    words: cell.detail.iter().map(ToString::to_string).chain(older).collect::<Vec<_>>().join(" "),
                }
            }
        });
        let source = self.source.filter(|_| self.client != ANY).map(|source| source.to_string());
        let version = self.client_runtime_version.as_deref().map(str::to_owned);
        let evidence = source.into_iter().chain(version).collect::<Vec<_>>().join(" ");
        let first = [Entry::plain(self.label()), Entry { mark, words: result.to_owned() }];
        first.into_iter().chain(stages).chain([Entry::plain(evidence), Entry::plain(date)]).collect()
    }

    fn story(&self) -> Option<String> {
        let history = &self.history;
        let passed = history.last_pass.as_ref().map(|pass| format!("last pass {}", pass.when));
        let Some(failure) = &history.first_failure else { return passed };
        let cause = crate::base::text::list(failure.dimension.iter().chain(&failure.failure_attribution));
        let cause = if cause.is_empty() { cause } else { format!(" ({cause})") };
        let reading = history.last_pass.as_ref().map(|pass| format!("; {}", history.changes.words(pass, failure)));
        Some(format!(
            "{}, first failure {}{cause}{}",
            passed.as_deref().unwrap_or("no pass on record"),
            failure.when,
            reading.unwrap_or_default()
        ))
    }
}

impl Server {
    fn title(&self) -> String {
        let about: Vec<&str> = [&self.name, &self.version].into_iter().flatten().map(AsRef::as_ref).collect();
        let mut title = self.base_url.to_string();
        if let Some(name) = &self.listed_as {
            title = format!("{name}: {title}");
        }
        if let Some(id) = &self.id {
            title += &format!(" (id {id})");
        }
        if !about.is_empty() {
            title += &format!(" · {}", about.join(" "));
        }
        title
    }

    fn by_scope(&self) -> String {
        let counts = self.scopes.iter().map(|scope| {
            format!("{} {}", scope.scope, scope.tool_count.map_or("not listed".to_owned(), |count| count.to_string()))
        });
        format!(
            "tools by scope: {}",
            if self.scopes.is_empty() { NOT_TESTED.to_owned() } else { crate::base::text::list(counts) }
        )
    }

    /// Clients with the same history share a line.
    fn history(&self) -> Vec<String> {
        let mut stories: Vec<(String, Vec<String>)> = Vec::new();
        for (row, story) in self.clients.iter().filter_map(|row| Some((row, row.story()?))) {
            let name = if row.source == Some(Source::Real) { format!("{}, real", row.label()) } else { row.label() };
            match stories.iter_mut().find(|(known, _)| *known == story) {
                Some((_, names)) => names.push(name),
                None => stories.push((story, vec![name])),
            }
        }
        stories.into_iter().map(|(story, names)| format!("{}: {story}", names.join(", "))).collect()
    }
}

pub fn text(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let block = |server: &Server| {
        let rows: Vec<Vec<Entry>> =
            [HEAD.map(Entry::plain).into()].into_iter().chain(server.clients.iter().map(Row::entries)).collect();
        let length = |entry: &Entry| entry.with(|mark| mark.sign().to_owned(), str::to_owned).chars().count();
        let width = |column: usize| rows.iter().map(|row| length(&row[column])).max().unwrap_or_default() + 2;
        let cell = |(column, entry): (usize, &Entry)| {
            let faint = |words: &str| if words == NOT_TESTED { words.dimmed().to_string() } else { words.to_owned() };
            entry.with(|mark| terminal::symbol(mark).to_string(), faint) + &" ".repeat(width(column) - length(entry))
        };
        let table: Vec<String> =
            rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>().trim_end().to_owned()).collect();
        let below: Vec<String> = [server.by_scope()].into_iter().chain(server.history()).collect();
        format!("{}\n\n{}\n\n{}", server.title().bold(), table.join("\n"), below.join("\n"))
    };
    for (index, server) in matrix.servers.iter().enumerate() {
        writeln!(out, "{}{}", if index == 0 { "" } else { "\n\n" }, block(server))?;
    }
    Ok(())
}

pub fn markdown(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let block = |server: &Server| {
        let cell = |entry: &Entry| entry.with(|mark| markdown::sign(mark).to_owned(), escape).trim_end().to_owned();
        let table = markdown::table(
            &HEAD.map(str::to_owned),
            server.clients.iter().map(|row| row.entries().iter().map(cell).collect()),
        );
        let below: String = [server.by_scope()]
            .into_iter()
            .chain(server.history())
            .map(|line| format!("- {}\n", escape(&line)))
            .collect();
        format!("\n## {}\n\n{table}\n\n{below}", escape(&server.title()))
    };
    writeln!(out, "# Compatibility matrix")?;
    for server in &matrix.servers {
        write!(out, "{}", block(server))?;
    }
    Ok(())
}

#[derive(Template)]
#[template(path = "matrix.html")]
struct Page<'a> {
    servers: &'a [Server],
}

pub fn html(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    Page { servers: &matrix.servers }.write_into(out)?;
    writeln!(out)
}
