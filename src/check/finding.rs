//! What a rule concludes.

use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::record::Variation;
use crate::model::stage::{Party, Stage};

/// From the mildest to the worst.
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
    /// The control that shows what matters, in words. In the JSON it ends the message.
    pub decided_by: Option<String>,
    /// The tool, scope or document that it is about, where a check has a finding for each.
    pub subject: Option<String>,
    /// These two are in place of the check's.
    pub fix: Option<String>,
    pub reference: Option<&'static str>,
    pub stage: Option<Stage>,
    pub exchange: Option<ExchangeRef>,
    pub controls: Vec<String>,
    /// The parts that fail, where one check covers many. They are as stable as an identity.
    pub particulars: Vec<String>,
    /// On a skip: the check applies, but nothing showed whether it holds.
    pub untested: bool,
    /// A baseline may have a pass here that had no evidence, and a gate takes a skip or a warning for it.
    pub excused: bool,
}

impl Finding {
    pub fn new(verdict: Verdict, party: Party, message: impl Into<String>) -> Self {
        Self {
            verdict,
            party,
            message: message.into(),
            decided_by: None,
            subject: None,
            fix: None,
            reference: None,
            stage: None,
            exchange: None,
            controls: Vec::new(),
            particulars: Vec::new(),
            untested: false,
            excused: false,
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

    /// A skip of a check that applies.
    pub fn untested(message: impl Into<String>) -> Self {
        Self { untested: true, ..Self::skip(message) }
    }

    /// For a probe whose answer shows neither that a thing holds nor that it does not.
    pub fn inconclusive(exchange: &ExchangeRef) -> Self {
        if exchange.is_rate_limit() {
            return Self::unanswered(exchange);
        }
        Self::untested(format!("inconclusive: {}", describe::exchange(exchange)))
    }

    /// For a probe that a run must not pass without, and that got no answer in its repeats.
    pub fn unanswered(exchange: &ExchangeRef) -> Self {
        let (what, fix) = if exchange.is_rate_limit() {
            ("a rate limit hides the answer", "run again later, or with a --deadline that outlasts the rate limit")
        } else {
            ("the probe got no answer", "look for this request in the server's log, and run again")
        };
        Self::unfinished(format!("{what}: {}", describe::exchange(exchange))).fix(fix).at(exchange)
    }

    /// For a guard whose probe was neither served nor refused.
    pub fn no_verdict(exchange: &ExchangeRef) -> Self {
        if exchange.is_transient() { Self::unanswered(exchange) } else { Self::inconclusive(exchange).excused() }
    }

    pub fn decided_by(mut self, culprit: &Variation) -> Self {
        self.decided_by = Some(culprit.verdict());
        self
    }

    /// The message, with the control that decides it at its end.
    pub fn full_message(&self) -> String {
        match &self.decided_by {
            Some(control) => format!("{}; {control}", self.message),
            None => self.message.clone(),
        }
    }

    pub fn excused(mut self) -> Self {
        self.excused = true;
        self
    }

    /// With its subject.
    pub fn about(mut self, subject: &str) -> Self {
        self.subject = Some(subject.to_owned());
        self
    }

    /// With the parts that fail.
    pub fn in_particular(mut self, parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.particulars = parts.into_iter().map(Into::into).collect();
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// With its evidence.
    pub fn at(mut self, exchange: &ExchangeRef) -> Self {
        self.exchange = Some(exchange.clone());
        self
    }
}
