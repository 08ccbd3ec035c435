//! The outcome of `diff`, as text, as Markdown and as JSON.

use colored::Colorize;
use serde::Serialize;

use super::comparison::Comparison;
use super::views::changes;
use super::views::markdown::{self, escape};
use super::views::terminal::{self, Layout};
use super::{FORMAT, Outcome};

#[derive(Serialize)]
pub struct Diff {
    format: u32,
    kind: &'static str,
    /// The file's name, or the URL without its secrets.
    old: String,
    new: String,
    pub outcome: Outcome,
    success: bool,
    /// Whether the new side is a live server, so that the old widgets and schemas were tried on it.
    live: bool,
    #[serde(flatten)]
    comparison: Comparison,
}

impl Diff {
    /// `is_complete`: whether each live server showed all that was asked for.
    pub fn new(old: String, new: String, comparison: Comparison, live: bool, is_complete: bool) -> Self {
        let outcome = if comparison.shows_harm() {
            Outcome::Fail
        } else if !is_complete || (live && !comparison.is_whole()) {
            Outcome::Incomplete
        } else if comparison.failing().next().is_some() {
            Outcome::Fail
        } else {
            Outcome::Pass
        };
        Self { format: FORMAT, kind: "diff", old, new, outcome, success: outcome == Outcome::Pass, live, comparison }
    }

    fn headline(&self) -> String {
        let prefix = if self.outcome == Outcome::Incomplete { "incomplete: " } else { "" };
        let tallies = self.comparison.tallies();
        format!("{prefix}{}", if tallies.is_empty() { "no change".to_owned() } else { tallies.join(" · ") })
    }

    pub fn text(&self, layout: Layout) -> String {
        let mut blocks = changes::terminal(&self.comparison, layout.verbosity);
        let sign = terminal::symbol(self.outcome.into());
        blocks.push(vec![format!("{sign} {} from {} to {}", self.headline().bold(), self.old, self.new)]);
        layout.joined(blocks)
    }

    pub fn markdown(&self) -> String {
        let mut blocks = vec![
            format!("## {} {}", markdown::sign(self.outcome.into()), self.headline()),
            escape(&format!("From {} to {}", self.old, self.new)),
        ];
        blocks.extend(changes::markdown(&self.comparison));
        blocks.join("\n\n")
    }
}
