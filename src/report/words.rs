//! The phrases that every view for people shares.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{CheckResult, ClientResult, Mark, Outcome, Report, Server, Source};
use crate::ledger::Thing;
use crate::profile::ANY;
use crate::stage::Stage;
use crate::text::{self, count};

impl Mark {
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
    pub fn title(&self) -> Option<String> {
        let parts: Vec<&str> = [&self.name, &self.version].into_iter().flatten().map(String::as_str).collect();
        Some(parts.join(" ")).filter(|title| !title.is_empty())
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
        match stage {
            _ if self.mark(stage) == Mark::Skip || self.stopped_at == Some(stage) => None,
            Stage::Initialize => self.protocol_version.clone(),
            Stage::Tools => self.tool_count.map(|count| count.to_string()),
            Stage::Calls => {
                Some(self.call_count.to_string()).filter(|_| self.call_count > 0 || self.source == Source::Imitated)
            }
            _ => None,
        }
        .unwrap_or_default()
    }
}

impl CheckResult {
    /// The message, with the subject if it lacks that.
    pub fn told(&self) -> String {
        // The deciding control ends the message, and gets a line of its own in the views.
        let control = self.advice.as_ref().and_then(|advice| advice.evidence.controls.first());
        let message =
            control.and_then(|control| self.message.strip_suffix(control)?.strip_suffix("; ")).unwrap_or(&self.message);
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
    /// For a run that ends with discovery, where little else can be said of the clients.
    fn discovery_tally(&self) -> Option<String> {
        let made = || {
            self.checks.iter().filter(|check| {
                check.outcome != Mark::Skip
                    && matches!(check.stage, Stage::Connect | Stage::Discovery | Stage::Documents)
            })
        };
        let ends_there = [Stage::Register, Stage::Initialize]
            .iter()
            .all(|stage| self.skipped.iter().any(|name| name == stage.name()));
        ends_there.then(|| {
            format!(
                "{} of {} discovery checks hold",
                made().filter(|check| check.outcome == Mark::Pass).count(),
                made().count()
            )
        })
    }

    /// "3 of 4 clients work"
    pub(crate) fn tally(&self) -> String {
        let prefix = if self.outcome == Outcome::Incomplete { "incomplete: " } else { "" };
        if !self.tallies.is_empty() {
            let with = |mark: Mark| self.checks.iter().filter(|check| check.mark() == mark).count();
            return format!(
                "{prefix}{}: {} pass, {} warn, {} fail",
                text::list(self.clients.iter().map(ClientResult::label)),
                count(with(Mark::Pass), "check"),
                with(Mark::Warn),
                with(Mark::Fail)
            );
        }
        let with = |outcome: Outcome| self.clients.iter().filter(|client| client.outcome == outcome).count();
        let verb = match (self.partial, self.clients.len()) {
            (true, _) => "got through the stages asked for",
            (_, 1) => "works",
            _ => "work",
        };
        let server_failures =
            self.checks.iter().filter(|check| check.client == ANY && check.outcome == Mark::Fail).count();

        let parts = [
            Some(format!("{prefix}{} of {} {verb}", with(Outcome::Pass), count(self.clients.len(), "client"))),
            self.discovery_tally(),
            (with(Outcome::Incomplete) > 0).then(|| format!("{} could not finish", with(Outcome::Incomplete))),
            (server_failures > 0).then(|| format!("{} failed", count(server_failures, "server check"))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    pub(crate) fn duration(&self) -> String {
        format!("{:.1} s", self.duration_ms as f64 / 1000.0)
    }

    /// The stages that ran once for the server, if any did.
    pub(crate) fn server_stages(&self) -> Vec<(Stage, Mark)> {
        let any_ran = self.stages.values().any(|mark| *mark != Mark::Skip);
        self.stages.iter().filter(|_| any_ran).map(|(stage, mark)| (*stage, *mark)).collect()
    }

    pub(crate) fn leftovers(&self) -> Option<String> {
        let mut left: BTreeMap<(Thing, &str), usize> = BTreeMap::new();
        self.side_effects.iter().for_each(|effect| *left.entry((effect.kind, &effect.reason)).or_default() += 1);
        let described =
            left.iter().map(|((kind, reason), number)| format!("{} ({reason})", count(*number, &kind.to_string())));
        (!left.is_empty()).then(|| format!("left on the server: {}", described.collect::<Vec<_>>().join(", ")))
    }
}
