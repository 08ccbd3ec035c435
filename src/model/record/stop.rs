//! Where and why a client stops.

use std::sync::Arc;

use serde_json::Value;

use crate::base::{json, text};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Fetched};
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Why {
    /// The exchange did not give what the step needs.
    Answer,
    RpcError(i64),
    Limit,
    Quirk(Quirk),
    NoMetadata,
    BadMetadata,
    InsecureUrl,
    NoRegistration,
    Denied,
    State,
    Iss,
    LoginRefused,
    FormAction,
    Repost,
    Version,
    CursorLoop,
    /// Something that the user gave, or saved, cannot be used.
    OwnInput,
    NeedsPerson,
    /// Only the vendor could go on.
    VendorOnly,
    /// A real client did not go on after a right answer.
    ClientStopped,
    /// What a real client did next could not be seen.
    OutOfSight,
    /// A real client failed, and nothing shows why.
    Unexplained,
    /// The run ended while a real client was under way.
    CutShort,
    /// A probe failed on the way to the request that it is about.
    Unprepared,
    /// `--skip`, or the end of a control.
    NotAsked,
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub stage: Stage,
    pub why: Why,
    pub detail: String,
    pub exchange: Option<ExchangeRef>,
}

impl Stop {
    pub fn new(stage: Stage, why: Why, detail: impl Into<String>) -> Self {
        Self { stage, why, detail: detail.into(), exchange: None }
    }

    pub fn at(mut self, exchange: &ExchangeRef) -> Self {
        self.exchange = Some(exchange.clone());
        self
    }

    pub fn answer(stage: Stage, exchange: &ExchangeRef) -> Self {
        Self::new(stage, Why::Answer, describe::exchange(exchange)).at(exchange)
    }

    pub fn because(mut self, reason: &str) -> Self {
        self.detail = format!("{}; {reason}", self.detail);
        self
    }

    /// For a reply that holds no result.
    pub fn reply(stage: Stage, reply: &Reply) -> Self {
        let stop = Self::answer(stage, &reply.exchange);
        match &reply.answer {
            Answer::Error { code, message, .. } => {
                let status = reply
                    .exchange
                    .status()
                    .filter(|_| !reply.exchange.succeeded())
                    .map(|status| format!("{status}, "))
                    .unwrap_or_default();
                let method = reply.exchange.request.rpc_method().unwrap_or_default();
                Self {
                    why: Why::RpcError(*code),
                    detail: format!("{method} → {status}JSON-RPC error {code}: {}", text::excerpt(message)),
                    ..stop
                }
            }
            Answer::Unreadable(reason) => stop.because(reason),
            Answer::OverLimit(error) => Self { why: Why::Limit, ..stop.because(&error.to_string()) },
            Answer::Result(_) | Answer::Missing => stop,
        }
    }

    /// The JSON object in a successful answer.
    pub fn json_in(stage: Stage, fetched: &Fetched) -> Result<Value, Self> {
        let stop = || Self::answer(stage, &fetched.exchange);
        // What these answers hold is kept in many spellings, for redaction.
        const MAX_WEIGHT: usize = 256 << 10;
        match json::parse_within(&fetched.body, MAX_WEIGHT) {
            _ if !fetched.exchange.succeeded() => Err(stop()),
            Ok(document) if document.is_object() => Ok(document),
            Ok(_) | Err(json::JsonError::Syntax(_)) => Err(stop().because(if fetched.exchange.is_html() {
                "an HTML page came in place of JSON"
            } else {
                "the answer is not a JSON object"
            })),
            Err(error) => Err(Self { why: Why::Limit, ..stop().because(&error.to_string()) }),
        }
    }

    /// Whether the answer itself is what went wrong, so that its sender is still to be found.
    pub fn needs_attribution(&self) -> bool {
        matches!(self.why, Why::Answer | Why::RpcError(_) | Why::NoMetadata | Why::Denied)
    }

    /// Whether there was no answer to go by: a gateway's error, a rate limit, silence or a broken connection.
    pub fn is_transient(&self) -> bool {
        self.exchange.as_ref().is_some_and(|exchange| exchange.is_transient())
    }

    /// Whether the client could not finish, with nothing seen to be wrong.
    pub fn is_unfinished(&self) -> bool {
        let held_up = self.needs_attribution()
            && self.exchange.as_ref().is_some_and(|exchange| exchange.cut_short() || exchange.is_rate_limit());
        held_up || matches!(self.why, Why::NeedsPerson | Why::VendorOnly | Why::OutOfSight | Why::CutShort)
    }
}

/// The quirks that a client met.
#[derive(Clone, Debug)]
pub struct QuirkLog {
    pub profile: Arc<Profile>,
    /// Those of skipped checks, which stop nobody.
    pub waived: Vec<Quirk>,
    pub sightings: Vec<Sighting>,
}

impl QuirkLog {
    pub fn reaction(&self, quirk: Quirk) -> Reaction {
        if self.waived.contains(&quirk) { Reaction::Accepts } else { self.profile.reaction(quirk) }
    }

    /// Records a quirk, and stops if the client is known to.
    pub fn record_or_stop(&mut self, stage: Stage, sighting: Sighting) -> Result<(), Stop> {
        let stop = (self.reaction(sighting.quirk) == Reaction::Stops).then(|| Stop {
            stage,
            why: Why::Quirk(sighting.quirk),
            detail: sighting.detail.clone(),
            exchange: sighting.exchange.clone(),
        });
        // What every result shows is noted once.
        let repeats = sighting.tool.is_none()
            && self.sightings.iter().any(|known| (known.quirk, &known.tool) == (sighting.quirk, &None));
        self.sightings.extend((!repeats).then_some(sighting));
        stop.map_or(Ok(()), Err)
    }

    /// Records them all, so that one run shows all that needs mending, and stops at the first that the client would.
    pub fn record_all_or_stop(
        &mut self,
        stage: Stage,
        sightings: impl IntoIterator<Item = Sighting>,
    ) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for sighting in sightings {
            outcome = outcome.and(self.record_or_stop(stage, sighting));
        }
        outcome
    }
}
