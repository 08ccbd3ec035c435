//! What a rule concludes.

use crate::stage::{Party, Stage};
use crate::wire::Shared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skip,
    Pass,
    Warn,
    /// It could not be found out. Reported as a skip, and the run is incomplete.
    Unfinished,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub party: Party,
    pub message: String,
    pub subject: Option<String>,
    /// In place of the check's.
    pub fix: Option<String>,
    pub stage: Option<Stage>,
    pub exchange: Option<Shared>,
    pub controls: Vec<String>,
    /// The parts that fail, where one check covers many. They are as stable as an identity.
    pub particulars: Vec<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, party: Party, message: impl Into<String>) -> Self {
        Self {
            verdict,
            party,
            message: message.into(),
            subject: None,
            fix: None,
            stage: None,
            exchange: None,
            controls: Vec::new(),
            particulars: Vec::new(),
        }
    }

    pub fn pass(message: impl Into<String>) -> Self {
        Self::new(Verdict::Pass, Party::ServerVerified, message)
    }

    pub fn skip(message: impl Into<String>) -> Self {
        Self::new(Verdict::Skip, Party::Unknown, message)
    }

    pub fn unfinished(message: impl Into<String>) -> Self {
        Self::new(Verdict::Unfinished, Party::Unknown, message)
    }

    pub fn warn(party: Party, message: impl Into<String>) -> Self {
        Self::new(Verdict::Warn, party, message)
    }

    pub fn fail(party: Party, message: impl Into<String>) -> Self {
        Self::new(Verdict::Fail, party, message)
    }

    /// From problems, each with the name of the part that has it.
    pub fn of_parts(party: Party, whole: &str, problems: Vec<(String, String)>) -> Self {
        let (parts, words): (Vec<_>, Vec<_>) = problems.into_iter().unzip();
        Self::fail(party, format!("{whole}: {}", words.join("; "))).in_particular(parts)
    }

    /// For a probe whose answer shows neither that a thing holds nor that it does not.
    pub fn inconclusive(exchange: &Shared) -> Self {
        Self::skip(format!("inconclusive: {}", crate::describe::exchange(exchange)))
    }

    pub fn about(mut self, subject: &str) -> Self {
        self.subject = Some(subject.to_owned());
        self
    }

    pub fn in_particular(mut self, parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.particulars = parts.into_iter().map(Into::into).collect();
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    pub fn at(mut self, exchange: &Shared) -> Self {
        self.exchange = Some(exchange.clone());
        self
    }
}
