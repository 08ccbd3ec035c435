//! Where and why a client's walk ends.

use std::sync::Arc;

use crate::base::text;
use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// All that was asked for is done: the rest is skipped, or is no part of a control.
    Done,
    Failed(Cause),
    /// The client could not finish, with nothing seen to be wrong.
    Unfinished(Reason),
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The exchange did not give what the step needs.
    Answer,
    RpcError(i64),
    /// The answer is past one of the tester's limits.
    Limit,
    Quirk(Quirk),
    NoMetadata,
    BadMetadata,
    InsecureUrl,
    NoRegistration,
    /// The authorization request ended without a code.
    Denied,
    State,
    Iss,
    LoginRefused,
    /// A page's Content-Security-Policy keeps the browser from the client.
    FormAction,
    /// A redirect would make the browser post the login form elsewhere.
    Repost,
    Version,
    CursorLoop,
    /// A tool's result asks the client to sign in.
    ChallengeInResult,
    /// A call erred or was slow. That stops no client, but is worth a repeat.
    TroubledCall,
    /// Something that the user gave, or saved, cannot be used.
    OwnInput,
    /// A real client did not go on after a right answer.
    ClientStopped,
    /// A real client failed, and nothing shows why.
    Unknown,
    /// A probe failed on the way to the request that it is about.
    Unprepared,
}

/// What kept the client from finishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    NeedsPerson(Obstacle),
    /// Only the vendor could go on.
    VendorOnly,
    RateLimited,
    /// The deadline or a signal came before the answer.
    RunEnded,
    /// What a real client did next could not be seen.
    OutOfSight,
    /// Time ran out while a real client was under way.
    ClientCutShort,
}

/// What stands in the way of an unattended sign-in. Each has its own next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// A login page, and no `[login]`.
    NoLogin,
    /// A consent form, and no `[login]`.
    Consent,
    /// The page needs JavaScript, and no browser is installed.
    NoBrowser,
    /// The same, where `[login] browser` is false.
    BrowserOff,
    /// The browser did not start, or ended.
    BrowserBroken,
    /// A page or its form is on an origin that may not be given the fields.
    Origin,
    /// A field for which `[login]` has no value.
    Field,
    SecondFactor,
    /// A CAPTCHA or another check for bots.
    BotCheck,
    /// The browser's own prompt, for HTTP authentication.
    Prompt,
    /// Only the page's words say that the login went wrong.
    Doubt,
    /// Nothing on the page leads on.
    DeadEnd,
    /// Another client's login went wrong after the password.
    HeldUp,
    /// The program of `--login-command` gave no callback.
    Command,
}

impl From<Obstacle> for Ending {
    fn from(obstacle: Obstacle) -> Self {
        Self::Unfinished(Reason::NeedsPerson(obstacle))
    }
}

impl From<Cause> for Ending {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause)
    }
}

impl From<Reason> for Ending {
    fn from(reason: Reason) -> Self {
        Self::Unfinished(reason)
    }
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub stage: Stage,
    pub ending: Ending,
    pub detail: String,
    pub exchange: Option<ExchangeRef>,
    /// What the browser showed, with its fields masked: a PNG in base64.
    pub screenshot: Option<Arc<str>>,
}

impl Stop {
    pub fn new(stage: Stage, ending: impl Into<Ending>, detail: impl Into<String>) -> Self {
        Self { stage, ending: ending.into(), detail: detail.into(), exchange: None, screenshot: None }
    }

    /// With its evidence. A rate limit, or the end of the run, is no answer that anybody could be blamed for.
    pub fn at(mut self, exchange: &ExchangeRef) -> Self {
        if self.needs_attribution() && exchange.is_rate_limit() {
            self.ending = Reason::RateLimited.into();
        } else if self.needs_attribution() && exchange.cut_short() {
            self.ending = Reason::RunEnded.into();
        }
        self.exchange = Some(exchange.clone());
        self
    }

    /// For an exchange that did not give what the step needs.
    pub fn answer(stage: Stage, exchange: &ExchangeRef) -> Self {
        Self::new(stage, Cause::Answer, describe::exchange(exchange)).at(exchange)
    }

    pub fn at_quirk(stage: Stage, sighting: &Sighting) -> Self {
        Self { exchange: sighting.exchange.clone(), ..Self::new(stage, Cause::Quirk(sighting.quirk), &sighting.detail) }
    }

    /// For a reply that holds no result.
    pub fn reply(stage: Stage, reply: &Reply) -> Self {
        let exchange = &reply.exchange;
        match &reply.answer {
            Answer::Error { code, message, .. } => {
                let method = exchange.request.rpc_method().unwrap_or_default();
                let status = match exchange.status() {
                    Some(status) if !exchange.succeeded() => format!("{status}, "),
                    _ => String::new(),
                };
                let detail = format!("{method} → {status}JSON-RPC error {code}: {}", text::excerpt(message));
                Self::new(stage, Cause::RpcError(*code), detail).at(exchange)
            }
            Answer::Unreadable(reason) => Self::answer(stage, exchange).because(reason),
            Answer::OverLimit(error) => {
                Self::answer(stage, exchange).because(&error.to_string()).caused_by(Cause::Limit)
            }
            Answer::Result(_) | Answer::Missing => Self::answer(stage, exchange),
        }
    }

    /// With more words at the end of its detail.
    pub fn because(mut self, reason: &str) -> Self {
        self.detail = format!("{}; {reason}", self.detail);
        self
    }

    /// The same stop, as a failure of another kind.
    pub fn caused_by(mut self, cause: Cause) -> Self {
        self.ending = cause.into();
        self
    }

    /// What went wrong, if the stop is a failure.
    pub fn cause(&self) -> Option<Cause> {
        match self.ending {
            Ending::Failed(cause) => Some(cause),
            Ending::Done | Ending::Unfinished(_) => None,
        }
    }

    /// Whether this is its cause, or its reason.
    pub fn is(&self, ending: impl Into<Ending>) -> bool {
        self.ending == ending.into()
    }

    pub fn is_done(&self) -> bool {
        self.ending == Ending::Done
    }

    pub fn needs_person(&self) -> bool {
        matches!(self.ending, Ending::Unfinished(Reason::NeedsPerson(_)))
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.ending, Ending::Unfinished(_))
    }

    /// Whether the answer itself is what went wrong, so that its sender is still to be found.
    pub fn needs_attribution(&self) -> bool {
        matches!(
            self.cause(),
            Some(Cause::Answer | Cause::RpcError(_) | Cause::NoMetadata | Cause::Denied | Cause::ChallengeInResult)
        )
    }

    /// Whether there was no answer to go by: a gateway's error, a rate limit, silence or a broken connection.
    pub fn is_transient(&self) -> bool {
        self.exchange.as_ref().is_some_and(|exchange| exchange.is_transient())
    }
}
