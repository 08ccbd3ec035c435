//! The phrases that every view for people shares.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::base::text::{self, count};
use crate::model::profile::ANY;
use crate::model::side_effect::Resource;
use crate::model::stage::Stage;
use crate::report::{CheckResult, ClientResult, Mark, Report, Server, Source};

impl Mark {
    /// The one character that stands for it in a table.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Warn => "!",
            Self::Fail => "✗",
            Self::Incomplete => "?",
            Self::Skip => "·",
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Server {
    /// The server's name and version, as far as it gave them.
    pub fn title(&self) -> Option<String> {
        let parts: Vec<&str> = [&self.name, &self.version].into_iter().flatten().map(String::as_str).collect();
        let title = parts.join(" ");
        if title.is_empty() { None } else { Some(title) }
    }
}

/// A client's name, with its title where that says more.
pub fn label(name: &str, title: &str) -> String {
    let letters = |text: &str| text.to_lowercase().replace([' ', '-'], "");
    if title.is_empty() || letters(name) == letters(title) { name.to_owned() } else { format!("{name} ({title})") }
}

impl ClientResult {
    pub fn label(&self) -> String {
        let label = label(&self.client, &self.title);
        if self.source == Source::Real { format!("{label} {}, real", self.client_runtime_version) } else { label }
    }

    pub fn mark(&self, stage: Stage) -> Mark {
        self.stages.get(&stage).copied().unwrap_or(Mark::Skip)
    }

    /// What stands beside a stage's sign: the version, or a count.
    pub fn detail(&self, stage: Stage) -> String {
        if self.mark(stage) == Mark::Skip || self.stopped_at == Some(stage) {
            return String::new();
        }
        let detail = match stage {
            Stage::Initialize => self.protocol_version.clone(),
            Stage::Tools => self.tool_count.map(|count| count.to_string()),
            Stage::Calls => (self.call_count > 0).then(|| self.call_count.to_string()),
            Stage::Connect | Stage::Discovery | Stage::Register | Stage::Authorize | Stage::Token => None,
            Stage::Transport | Stage::Guards | Stage::Scopes | Stage::Writes | Stage::Documents => None,
            Stage::Resources | Stage::Prompts | Stage::Apps | Stage::Directory => None,
        };
        detail.unwrap_or_default()
    }
}

impl CheckResult {
    /// The message, with the subject if it lacks that.
    pub fn told(&self) -> String {
        let message = self.summary.as_ref().unwrap_or(&self.message);
        match &self.subject {
            Some(subject) if !message.contains(subject) || self.stage == Stage::Tools => {
                format!("\"{}\": {message}", text::clip(subject, 120))
            }
            _ => message.to_owned(),
        }
    }

    /// Its client, for people.
    pub fn owner(&self) -> &str {
        if self.client == ANY { "server" } else { &self.client }
    }
}

impl Report {
    /// The columns of the grid.
    pub(crate) fn client_stages(&self) -> Vec<Stage> {
        let is_offered = |stage: &Stage| self.clients.iter().any(|client| client.stages.contains_key(stage));
        Stage::JOURNEY.into_iter().chain(Stage::FEATURES.into_iter().filter(is_offered)).collect()
    }

    pub(crate) fn duration(&self) -> String {
        format!("{:.1} s", self.duration_ms as f64 / 1000.0)
    }

    /// The stages that ran once for the server, if any did.
    pub(crate) fn server_stages(&self) -> Vec<(Stage, Mark)> {
        if self.stages.values().all(|mark| *mark == Mark::Skip) {
            return Vec::new();
        }
        self.stages.iter().map(|(stage, mark)| (*stage, *mark)).collect()
    }

    /// What the run left on the server, counted by kind and reason.
    pub(crate) fn leftovers(&self) -> Option<String> {
        if self.side_effects.is_empty() {
            return None;
        }
        let mut left: BTreeMap<(Resource, &str), usize> = BTreeMap::new();
        for effect in &self.side_effects {
            *left.entry((effect.kind, &effect.reason)).or_default() += 1;
        }
        let mut described = Vec::new();
        for ((kind, reason), number) in left {
            described.push(format!("{} ({reason})", count(number, &kind.to_string())));
        }
        Some(format!("left on the server: {}", described.join(", ")))
    }
}
