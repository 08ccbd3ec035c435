//! How far one client got.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Call, Catalogue, Controls, Difference, Features, Handshake, QuirkLog, SignIn, Stop};
use crate::model::exchange::{Access, ExchangeRef};
use crate::model::mcp::MODERN;
use crate::model::profile::{Key, Profile};
use crate::model::quirk::Quirk;
use crate::model::stage::Stage;
use crate::model::tool::Tool;

/// Why the rules of hosted clients for a server's address do not apply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AddressWaiver {
    LocalProcess,
    Unresolved,
    Loopback,
    AllowPrivate,
}

impl AddressWaiver {
    pub fn words(self) -> &'static str {
        match self {
            Self::LocalProcess => "the server is a local process",
            Self::Unresolved => "the name has no address here",
            Self::Loopback => "the target is on loopback",
            Self::AllowPrivate => "--allow-private",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Journey {
    pub profile: Arc<Profile>,
    pub quirks: QuirkLog,
    pub address_waiver: Option<AddressWaiver>,
    /// The first answer from the endpoint that a client can work with.
    pub contact: Option<ExchangeRef>,
    pub sign_in: SignIn,
    /// The refusal of the client's web origin by a server on loopback, after which it went on without the header.
    pub origin_refused: Option<Stop>,
    /// Whether it posted to the URL that an HTTP+SSE stream named.
    pub followed_endpoint_event: bool,
    pub handshake: Option<Handshake>,
    pub catalogue: Option<Catalogue>,
    pub calls: Option<Vec<Call>>,
    pub features: Features,
    /// `None`: it walked the whole path.
    pub stop: Option<Stop>,
    pub controls: Controls,
    /// A failure that came with overlapping requests, twice, and went away alone, twice.
    pub failed_only_concurrently: Option<Stop>,
    /// When the walk was over. What the client sent later were controls, probes and tidying.
    pub ended: Option<SystemTime>,
}

impl Journey {
    /// Whether it has had a handshake of 2026-07-28.
    pub fn is_modern(&self) -> bool {
        self.handshake.as_ref().is_some_and(|handshake| handshake.version == MODERN)
    }

    /// One that has not begun. The `waived` quirks do not stop it.
    pub fn new(profile: &Arc<Profile>, waived: Vec<Quirk>) -> Self {
        Self {
            profile: profile.clone(),
            quirks: QuirkLog::new(profile, waived),
            address_waiver: None,
            contact: None,
            sign_in: SignIn::default(),
            origin_refused: None,
            followed_endpoint_event: false,
            handshake: None,
            catalogue: None,
            calls: None,
            features: Features::default(),
            stop: None,
            controls: Controls::default(),
            failed_only_concurrently: None,
            ended: None,
        }
    }

    /// The journey as it was before a stage. A session is never taken up again, so that is always forgotten.
    pub fn before(&self, stage: Stage) -> Self {
        let mut earlier = Self { stop: None, controls: Controls::default(), ..self.clone() };
        earlier.forget_session();
        earlier.sign_in.rewind(stage);
        earlier
    }

    pub fn forget_session(&mut self) {
        self.handshake = None;
        self.catalogue = None;
        self.calls = None;
        self.features = Features::default();
    }

    pub fn token(&self) -> Option<&str> {
        self.sign_in.token()
    }

    pub fn access(&self) -> Access {
        self.sign_in.access()
    }

    pub fn has_credential(&self) -> bool {
        self.token().is_some() || self.sign_in.key.is_some()
    }

    /// A call of a read-only tool that has worked, and the tool.
    pub fn answered_call(&self) -> Option<(&Call, &Tool)> {
        for call in self.calls.iter().flatten() {
            if let Some((tool, reply)) = call.sent()
                && tool.read_only
                && reply.complaint().is_none()
            {
                return Some((call, tool));
            }
        }
        None
    }

    /// Whether the client got through a stage.
    pub fn passed(&self, stage: Stage) -> bool {
        let reached = match stage {
            Stage::Connect => self.contact.is_some(),
            Stage::Discovery => self.sign_in.discovery.is_some(),
            Stage::Register => self.sign_in.client.is_some(),
            Stage::Authorize => self.sign_in.authorized,
            Stage::Token => self.sign_in.grant.is_some(),
            Stage::Initialize => self.handshake.is_some(),
            Stage::Tools => self.catalogue.is_some(),
            Stage::Calls => self.calls.is_some(),
            Stage::Resources => self.features.resources.is_some(),
            Stage::Prompts => self.features.prompts.is_some(),
            Stage::Apps => !self.features.widgets.is_empty(),
            // These are no client's.
            Stage::Transport | Stage::Guards | Stage::Scopes | Stage::Writes | Stage::Documents | Stage::Directory => {
                false
            }
        };
        reached && self.stop.as_ref().is_none_or(|stop| stop.stage != stage || stop.is_done())
    }

    /// The stop, if something went wrong there.
    pub fn failure(&self) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| stop.cause().is_some())
    }

    /// The client's web origin, if a control has shown that the server refuses it.
    pub fn refused_origin(&self) -> Option<&str> {
        let refusal = self.failure()?.exchange.as_ref()?;
        if self.controls.culprit()?.difference != Difference::Headers || !refusal.status_in(&[400, 403]) {
            return None;
        }
        refusal.request.headers.get("origin")
    }

    /// Whether any tool was called, and gave its own answer.
    pub fn called_a_tool(&self) -> bool {
        self.calls.iter().flatten().filter_map(Call::sent).any(|(_, reply)| !reply.needed_person)
    }

    /// Only the operator's word allows such a call, and that word is for one call, not for repeats of it.
    pub fn called_a_destructive_tool(&self) -> bool {
        self.calls.iter().flatten().filter_map(Call::sent).any(|(tool, _)| tool.is_destructive())
    }

    /// Whether the client went on by guessing the endpoints, though nothing shows that the real one would.
    pub fn guessed_without_evidence(&self) -> bool {
        let guessed = self.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.server.is_none());
        guessed && !self.profile.grade(Key::DiscoveryGuessesEndpoints).is_firm()
    }

    /// The stages that apply, but that the client got past without their being exercised.
    pub fn untested(&self) -> Vec<Stage> {
        let mut stages = Vec::new();
        if self.guessed_without_evidence() {
            stages.push(Stage::Discovery);
        }
        if self.sign_in.bypassed_at.is_some() {
            stages.extend(Stage::JOURNEY.into_iter().filter(|stage| stage.is_sign_in() && !self.passed(*stage)));
        }
        let has_tools = self.catalogue.as_ref().is_some_and(|catalogue| !catalogue.listed.is_empty());
        if has_tools && self.passed(Stage::Calls) && !self.called_a_tool() {
            stages.push(Stage::Calls);
        }
        stages
    }

    /// The tools that the client ends up offering.
    pub fn tools(&self) -> &[Arc<Tool>] {
        match &self.catalogue {
            Some(catalogue) if self.passed(Stage::Tools) => &catalogue.offered,
            _ => &[],
        }
    }
}
