//! The matrix as text, Markdown and HTML, written a server at a time: the whole can be larger than the matrix.

use std::io::{self, Write};

use askama::Template;
use colored::Colorize;

use super::cells::Cell;
use super::table::{Matrix, Row, Server, Standing};
use crate::base::columns;
use crate::base::text::list;
use crate::model::profile::ANY;
use crate::report::views::markdown::{self, escape};
use crate::report::views::terminal::{self, Layout};
use crate::report::views::words;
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

    /// Its words, after its mark if it has one.
    fn render(&self, sign: impl Fn(Mark) -> String, words: impl Fn(&str) -> String) -> String {
        match self.mark {
            Some(mark) => format!("{} {}", sign(mark), words(&self.words)),
            None => words(&self.words),
        }
    }

    fn for_terminal(&self) -> String {
        let faint = |words: &str| if words == NOT_TESTED { words.dimmed().to_string() } else { words.to_owned() };
        self.render(|mark| terminal::symbol(mark).to_string(), faint)
    }

    fn for_markdown(&self) -> String {
        self.render(|mark| markdown::sign(mark).to_owned(), escape).trim_end().to_owned()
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

    /// One for each column of `HEAD`.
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
        let mut entries = vec![Entry::plain(self.label()), Entry { mark, words: result.to_owned() }];
        entries.extend(self.stages.0.iter().map(|cell| self.stage_entry(cell.as_ref(), date)));
        entries.push(Entry::plain(self.evidence()));
        entries.push(Entry::plain(date));
        entries
    }

    /// A cell that is not of the row's `date` shows its own.
    fn stage_entry(&self, cell: Option<&Cell>, date: &str) -> Entry {
        let Some(cell) = cell else {
            return Entry::plain(if self.client == ANY || self.source.is_none() { "" } else { NOT_TESTED });
        };
        let mut words = Vec::new();
        if let Some(detail) = &cell.detail {
            words.push(detail.to_string());
        }
        let timestamp = cell.when.to_string();
        if day(&timestamp) != date {
            words.push(format!("({})", day(&timestamp)));
        }
        Entry { mark: Some(cell.outcome), words: words.join(" ") }
    }

    /// "real 2.1.0"
    fn evidence(&self) -> String {
        let mut words = Vec::new();
        if self.client != ANY
            && let Some(source) = self.source
        {
            words.push(source.to_string());
        }
        if let Some(version) = &self.client_runtime_version {
            words.push(version.to_string());
        }
        words.join(" ")
    }

    /// The last pass, the first failure, and what changed between them.
    fn story(&self) -> Option<String> {
        let history = &self.history;
        let passed = history.last_pass.as_ref().map(|pass| format!("last pass {}", pass.when));
        let Some(failure) = &history.first_failure else { return passed };
        let mut story = format!("{}, first failure {}", passed.as_deref().unwrap_or("no pass on record"), failure.when);
        let cause = list(failure.dimension.iter().chain(&failure.failure_attribution));
        if !cause.is_empty() {
            story += &format!(" ({cause})");
        }
        if let Some(pass) = &history.last_pass {
            story += &format!("; {}", history.changes.words(pass, failure));
        }
        Some(story)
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
        if self.scopes.is_empty() {
            return format!("tools by scope: {NOT_TESTED}");
        }
        let counts = self.scopes.iter().map(|scope| match scope.tool_count {
            Some(count) => format!("{} {count}", scope.scope),
            None => format!("{} not listed", scope.scope),
        });
        format!("tools by scope: {}", list(counts))
    }

    /// The lines below its table.
    fn notes(&self) -> Vec<String> {
        let mut notes = vec![self.by_scope()];
        notes.extend(self.history());
        notes
    }

    /// Clients with the same history share a line.
    fn history(&self) -> Vec<String> {
        let mut stories: Vec<(String, Vec<String>)> = Vec::new();
        for row in &self.clients {
            let Some(story) = row.story() else { continue };
            let name = if row.source == Some(Source::Real) { format!("{}, real", row.label()) } else { row.label() };
            match stories.iter_mut().find(|(known, _)| *known == story) {
                Some((_, names)) => names.push(name),
                None => stories.push((story, vec![name])),
            }
        }
        stories.into_iter().map(|(story, names)| format!("{}: {story}", names.join(", "))).collect()
    }
}

pub fn text(matrix: &Matrix, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    for (index, server) in matrix.servers.iter().enumerate() {
        if index > 0 {
            write!(out, "\n\n")?;
        }
        let mut rows = vec![HEAD.map(str::to_owned).to_vec()];
        rows.extend(server.clients.iter().map(|row| row.entries().iter().map(Entry::for_terminal).collect()));
        let blocks = vec![vec![server.title().bold().to_string()], columns::table(&rows, layout.width), server.notes()];
        writeln!(out, "{}", layout.joined(blocks))?;
    }
    Ok(())
}

pub fn markdown(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# Compatibility matrix")?;
    for server in &matrix.servers {
        let rows = server.clients.iter().map(|row| row.entries().iter().map(Entry::for_markdown).collect());
        let table = markdown::table(&HEAD.map(str::to_owned), rows);
        write!(out, "\n## {}\n\n{table}\n\n", escape(&server.title()))?;
        for note in server.notes() {
            writeln!(out, "- {}", escape(&note))?;
        }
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
