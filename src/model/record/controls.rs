//! What was tried after a stop, to find its cause.

use crate::model::exchange::ExchangeRef;

#[derive(Clone, Debug, Default)]
pub struct Controls {
    /// The step again, with one difference each. The search ends at the first that passes.
    pub variations: Vec<Variation>,
    /// Whether the step, when repeated, was seen to pass by chance.
    pub repeat_passed: Option<bool>,
    /// Whether some other client got through the step.
    pub others_passed: bool,
    /// Whether a control was told by the URL where to post over HTTP+SSE.
    pub found_http_sse: bool,
    pub garbage_token: Option<ExchangeRef>,
    pub no_token: Option<ExchangeRef>,
    /// The refused request again, unchanged, over fresh connections.
    pub same_token: Vec<ExchangeRef>,
    /// The session, asked for again over fresh connections.
    pub fresh_connections: Vec<ExchangeRef>,
    /// How many of those knew the session, and how many showed that they do not.
    pub session_counts: (usize, usize),
    pub no_session: Option<ExchangeRef>,

    /// A `Host` header with which the refused request was served.
    pub accepted_host: Option<String>,
    /// Metadata fetched again, past any cache.
    pub uncached: Option<ExchangeRef>,
    /// Whether a new registration worked where the kept one did not.
    pub new_registration_passed: bool,
}

impl Controls {
    /// The variation with which the step passed.
    pub fn culprit(&self) -> Option<&Variation> {
        self.variations.iter().find(|variation| variation.passed)
    }

    /// Whether one token is taken on some connections, and refused on too many others for a hiccup.
    pub fn shows_unshared_tokens(&self) -> bool {
        let refused = self.same_token.iter().filter(|answer| answer.status_in(&[401])).count();
        refused > 1 && self.same_token.iter().any(|answer| answer.succeeded())
    }

    /// Whether the cause is known, so that no repeat and no variation is needed.
    pub fn are_conclusive(&self) -> bool {
        self.shows_replicas() || self.shows_unshared_tokens() || self.accepted_host.is_some()
    }

    /// Whether the session is known on some connections and unknown on others.
    pub fn shows_replicas(&self) -> bool {
        matches!(self.session_counts, (1.., 1..))
    }
}

/// The failed step, tried with one thing changed.
#[derive(Clone, Debug)]
pub struct Variation {
    pub difference: Difference,
    pub own: String,
    pub tried: String,
    /// Whether the client's own value rests on firm evidence.
    pub own_is_known: bool,
    pub passed: bool,
}

/// The things in which one client differs from another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    UserAgent,
    Headers,
    Accept,
    AcceptEncoding,
    RedirectUri,
    ClientAuthentication,
    ClientIdentity,
    GrantTypes,
    ApplicationType,
    RegistrationFields,
    Scope,
    Resource,
    ChallengeRequest,
    MetadataUrls,
    ProtocolVersion,
    VersionHeader,
    Capabilities,
    ClientInfo,
    ListParams,
    Transport,
}
