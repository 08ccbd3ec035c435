//! What the probes saw: the part of the record that belongs to the server, not to one client.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Attempt, ForeignToken, Journey, KeyProbe, Musts, SharedList, Stop};
use crate::model::contract::ANONYMOUS;
use crate::model::exchange::ExchangeRef;
use crate::model::oauth::Grant;
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::model::tool::schema::Fit;

#[derive(Debug, Default)]
pub struct Record {
    pub now: Timestamp,
    pub journeys: Vec<Arc<Journey>>,
    pub certificates: BTreeMap<String, Certificate>,
    pub session: SessionProbes,
    pub grants: GrantProbes,
    pub scopes: Vec<ScopeVisit>,
    pub swaps: Vec<TokenSwap>,
    pub keys: Vec<KeyProbe>,
    /// That of `[guards]`.
    pub foreign_token: Option<ForeignToken>,
    pub writes: Vec<WriteAttempt>,
    pub documents: Documents,
    pub musts: Musts,
    pub shared_lists: Vec<SharedList>,
    /// Where the server promises notices of changes, and no client subscribes: the refusal of `subscriptions/listen`,
    /// or `None` if that opened a stream.
    pub subscription: Option<Option<Reply>>,
    /// With a token from `--header`: the token endpoint's answer to a made-up code.
    pub made_up_code: Option<Redemption>,
    pub steadiness: Steadiness,
    /// A request that failed when sent several times at once, twice, and passed alone, twice.
    pub fails_under_overlap: Option<ExchangeRef>,
    /// Whether the run ended while probes were under way.
    pub cut_short: bool,
    /// Whether `--header` gave every request a token, so that no client signed in.
    pub has_token_header: bool,
}

/// Single changes to the requests of a working session. `None`: not applicable, or not asked for.
#[derive(Debug, Default)]
pub struct SessionProbes {
    pub ran: bool,
    /// With a token from `--header`: the answer to the handshake without it.
    pub without_header: Option<ExchangeRef>,
    pub unknown_tool: Option<Reply>,
    pub unknown_version: Option<Reply>,
    /// Where that `initialize` was refused: the answer to the one that had worked, sent again.
    pub second_handshake: Option<Reply>,
    pub stale_session: Option<Reply>,
    pub fresh_connections: Vec<ExchangeRef>,
    pub anonymous_get: Option<ExchangeRef>,
    pub burst: Option<Burst>,
    /// Less those that were served only because the request needs no token at all.
    pub garbage_tokens: Vec<Reply>,
    pub foreign_origin: Option<Reply>,
    /// `tools/list` with the client's token, and then without it.
    pub listing: Option<ExchangeRef>,
    pub listing_without_token: Option<Reply>,
    /// A read-only call that had worked.
    pub call_without_token: Option<Reply>,
    /// `tools/list` in 2026-07-28, if it is served although `initialize` needs a token.
    pub modern_without_token: Option<Reply>,
}

#[derive(Debug)]
pub struct Burst {
    pub replies: Vec<Reply>,
    /// One more request, once any `Retry-After` has passed; `None` if that is too long to wait.
    pub afterwards: Option<Reply>,
}

pub type Redemption = Result<Grant, Stop>;

#[derive(Debug, Default)]
pub struct GrantProbes {
    pub refreshes: Vec<Refresh>,
    pub wrong_verifier: Option<Redemption>,
    pub no_verifier: Option<Redemption>,
    /// A whole grant by a public client with no PKCE at all.
    pub no_challenge: Option<Redemption>,
    pub replayed_code: Option<Redemption>,
    /// Where the browser was sent for an unregistered redirect URI: whether with a code, and by what.
    pub foreign_redirect: Option<Result<(bool, Option<ExchangeRef>), Stop>>,
    /// After a spent refresh token was sent again: whether the one that replaced it still works.
    pub after_reuse: Option<Redemption>,
    /// The refusal of that spent token.
    pub spent_refusal: Option<ExchangeRef>,
    /// A token that was asked for with another `resource`.
    pub other_audience: Option<ForeignToken>,
}

#[derive(Debug)]
pub struct Refresh {
    pub client: String,
    pub outcome: Redemption,
    /// The server's answer to the refreshed access token.
    pub used: Option<ExchangeRef>,
}

/// A fresh session with one scope's credential.
#[derive(Debug)]
pub struct ScopeVisit {
    pub name: String,
    pub journey: Journey,
}

impl ScopeVisit {
    /// The names that the scope sees. Turned away without a token, it sees none.
    pub fn tool_names(&self) -> Option<Vec<&str>> {
        let stopped_at = self.journey.stop.as_ref().and_then(|stop| stop.exchange.as_ref());
        let turned_away = !self.journey.has_credential()
            && self.name == ANONYMOUS
            && stopped_at.is_some_and(|exchange| exchange.status_in(&[401]));
        if !turned_away && !self.journey.passed(Stage::Tools) {
            return None;
        }
        Some(self.journey.tools().iter().map(|tool| tool.name.as_str()).collect())
    }
}

/// One scope's session, sent another scope's token.
#[derive(Debug)]
pub struct TokenSwap {
    pub session_of: String,
    pub token_of: String,
    pub swapped: Reply,
}

#[derive(Debug)]
pub struct WriteAttempt {
    /// Its place among the plan's write probes.
    pub index: usize,
    pub outcome: DryRun,
}

#[derive(Debug)]
pub enum DryRun {
    NoSession,
    /// The tool is missing, or the arguments do not fit it.
    Refused(Box<Attempt>),
    Unproved,
    /// The witness could not be read beforehand.
    WitnessFailed(Box<Attempt>),
    WitnessPathEmpty,
    WitnessUnsteady,
    /// The run has seen more than one version of the server, by this sign.
    MixedDeploy(String),
    /// The server could not be asked whether it is one version throughout.
    Unconfirmed(ExchangeRef),
    Sent(Box<SentDryRun>),
}

#[derive(Debug)]
pub struct SentDryRun {
    pub attempt: Attempt,
    /// How its result measures up to the protocol and to the tool's own schema.
    pub result_fit: Option<Fit>,
    /// What the witness showed before, and after (`None` if it could not be read).
    pub witness: Option<(Value, Option<Value>)>,
    /// The same dry run with the read credential.
    pub as_reader: Option<Reply>,
    /// What showed a second version of the server only after the dry run.
    pub mixed_deploy: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Page {
    pub exchange: ExchangeRef,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Documents {
    pub ran: bool,
    /// Each `[[document]]`, with the copy that it must agree with.
    pub asked: Vec<(Page, Option<Page>)>,
    pub cards: Vec<Page>,
    pub root_metadata: Option<Page>,
    pub path_metadata: Option<Page>,
}

#[derive(Clone, Debug)]
pub struct Certificate {
    pub issuer: String,
    pub names: Vec<String>,
    pub expires: Timestamp,
    pub self_signed: bool,
    pub intermediates: usize,
    pub trusted: bool,
}

/// What a run's repeats showed.
#[derive(Clone, Debug, Default)]
pub struct Steadiness {
    pub requests: usize,
    /// The failures that went away when they were repeated.
    pub recovered: Vec<ExchangeRef>,
    /// The time between two requests to which the run had to slow down, if it did.
    pub gap: Duration,
}
