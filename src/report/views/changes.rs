//! The changes of a catalogue, for people: the phrases that all views share, and the terminal's and Markdown's lists.

use colored::Colorize;

use super::markdown::{self, escape};
use super::terminal::{field, symbol};
use crate::base::text::{self, clip, count};
use crate::model::change::{Age, Class, Words};
use crate::report::Mark;
use crate::report::comparison::{Comparison, Keeper, SeenChange};

pub const HOW_TO_ACCEPT: &str =
    "keep the old form working beside the new one; or, if the change is meant, write the baseline again";
const CLASSES: [Class; 3] = [Class::Breaking, Class::Review, Class::Safe];
/// Of each class.
const SHOWN_IN_A_TERMINAL: usize = 20;
/// A comment on a pull request may have 65,536 characters.
const SHOWN_IN_MARKDOWN: usize = 40;
const EXAMPLE_CHARS: usize = 200;

impl Class {
    /// "2 breaking changes"
    pub fn tally(self, number: usize) -> String {
        match self {
            Self::Breaking => count(number, "breaking change"),
            Self::Review => format!("{} to review", count(number, "change")),
            Self::Safe => count(number, "safe change"),
        }
    }
}

/// The changes of one class.
pub struct Group<'a> {
    pub mark: Mark,
    pub tally: String,
    pub changes: Vec<&'a SeenChange>,
}

impl Comparison {
    /// Those that have any, the gravest first.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = Vec::new();
        for class in CLASSES {
            let changes: Vec<&SeenChange> = self.with(class).collect();
            if let Some(first) = changes.first() {
                groups.push(Group { mark: self.mark(first), tally: class.tally(changes.len()), changes });
            }
        }
        groups
    }

    pub fn tallies(&self) -> Vec<String> {
        self.groups().into_iter().map(|group| group.tally).collect()
    }

    pub fn mark(&self, seen: &SeenChange) -> Mark {
        match seen.change.class {
            _ if self.fails(seen) => Mark::Fail,
            Class::Breaking | Class::Review => Mark::Warn,
            Class::Safe => Mark::Pass,
        }
    }
}

impl Keeper {
    pub fn sentence(&self) -> String {
        format!("{} keeps {} ({})", self.client, self.keeps, self.evidence)
    }
}

impl SeenChange {
    /// "search: the argument `sort` is now required"
    pub fn sentence(&self) -> String {
        format!("{}: {}", self.change.subject, self.change.message)
    }

    /// Who sees it, unless all do.
    pub fn viewers(&self) -> Option<String> {
        let scopes = self.scopes.iter().map(|scope| format!("scope {scope}"));
        (!self.is_seen_by_all).then(|| text::list(self.clients.iter().cloned().chain(scopes)))
    }

    /// Which schema accepts the example, and the example.
    pub fn example(&self) -> Option<(&'static str, String)> {
        let example = self.change.example.as_ref()?;
        let lead = match example.accepted_by {
            Age::Old => "only the old schema accepts",
            Age::New => "only the new schema accepts",
        };
        Some((lead, clip(example.value.text(), EXAMPLE_CHARS)))
    }

    /// The diff of words, with each stretch as `show` writes it.
    fn words(&self, show: fn(&Words) -> String) -> Option<String> {
        let words = &self.change.words;
        (!words.is_empty()).then(|| words.iter().map(show).collect::<Vec<_>>().join(" "))
    }

    /// Labelled lines that say more than its sentence.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        self.details_with(plain_words)
    }

    fn details_with(&self, show: fn(&Words) -> String) -> Vec<(&'static str, String)> {
        let lines = [
            ("words", self.words(show)),
            ("example", self.example().map(|(lead, value)| format!("{lead} {value}"))),
            ("affects", self.viewers()),
        ];
        lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

/// As `git diff --word-diff` writes them.
fn plain_words(words: &Words) -> String {
    match words {
        Words::Same(text) => text.clone(),
        Words::Removed(text) => format!("[-{text}-]"),
        Words::Added(text) => format!("{{+{text}+}}"),
    }
}

fn coloured_words(words: &Words) -> String {
    let plain = plain_words(words);
    match words {
        Words::Same(_) => plain,
        Words::Removed(_) => plain.red().to_string(),
        Words::Added(_) => plain.green().to_string(),
    }
}

fn markdown_words(words: &Words) -> String {
    match words {
        Words::Same(text) => escape(text),
        Words::Removed(text) => format!("<del>{}</del>", escape(text)),
        Words::Added(text) => format!("<ins>{}</ins>", escape(text)),
    }
}

/// A block of lines for each class.
pub fn terminal(comparison: &Comparison, verbosity: u8) -> Vec<Vec<String>> {
    let shown = if verbosity > 0 { usize::MAX } else { SHOWN_IN_A_TERMINAL };
    let mut blocks = Vec::new();
    for (index, group) in comparison.groups().iter().enumerate() {
        let mut lines = vec![format!("{} {}", symbol(group.mark), group.tally.bold())];
        for seen in group.changes.iter().take(shown) {
            lines.push(format!("  - {} {}", seen.sentence(), format!("· {}", seen.change.code).dimmed()));
            lines.extend(seen.details_with(coloured_words).iter().map(|(label, text)| field(label, text)));
        }
        if group.changes.len() > shown {
            lines.push(format!("  - and {} more (-v lists them)", group.changes.len() - shown));
        }
        if index == 0 {
            lines.extend(comparison.keep_old_definitions.iter().map(|keeper| format!("  {}", keeper.sentence())));
        }
        blocks.push(lines);
    }
    blocks
}

/// A heading and a list for each class.
pub fn markdown(comparison: &Comparison) -> Vec<String> {
    let mut blocks = Vec::new();
    for (index, group) in comparison.groups().iter().enumerate() {
        blocks.push(format!("### {} {}", markdown::sign(group.mark), group.tally));
        let mut lines: Vec<String> =
            group.changes.iter().take(SHOWN_IN_MARKDOWN).map(|one| markdown_item(one)).collect();
        if group.changes.len() > SHOWN_IN_MARKDOWN {
            lines.push(format!("- and {} more, which the JSON has", group.changes.len() - SHOWN_IN_MARKDOWN));
        }
        blocks.push(lines.join("\n"));
        if index == 0 {
            blocks.extend(comparison.keep_old_definitions.iter().map(|keeper| escape(&keeper.sentence())));
        }
    }
    blocks
}

fn markdown_item(seen: &SeenChange) -> String {
    let change = &seen.change;
    let mut item = format!("- <b>{}</b>: {} (`{}`)", escape(&change.subject), with_code(&change.message), change.code);
    if let Some(words) = seen.words(markdown_words) {
        item += &format!("\n  - Words: {words}");
    }
    if let Some((lead, value)) = seen.example() {
        item += &format!("\n  - Example: {lead} <code>{}</code>", escape(&value));
    }
    if let Some(viewers) = seen.viewers() {
        item += &format!("\n  - Affects: {}", escape(&viewers));
    }
    item
}

/// A sentence whose names in backticks are set as code. The names stay text.
fn with_code(sentence: &str) -> String {
    if !sentence.matches('`').count().is_multiple_of(2) {
        return escape(sentence);
    }
    let piece = |(index, text): (usize, &str)| {
        if index.is_multiple_of(2) { escape(text) } else { format!("<code>{}</code>", escape(text)) }
    };
    sentence.split('`').enumerate().map(piece).collect()
}
