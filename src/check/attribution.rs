//! Whose fault an answer is, and what the controls showed, in words.

use crate::base::text;
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::exchange::{Exchange, Kind, WireError};
use crate::model::record::{Controls, Difference, Variation};
use crate::model::stage::Party;

/// The party whose endpoint was asked.
pub fn addressee(exchange: &Exchange) -> Party {
    match exchange.request.kind {
        Kind::IssuerMetadata | Kind::OAuth | Kind::Browser => Party::AuthServer,
        Kind::Mcp | Kind::ResourceMetadata | Kind::Document => Party::Server,
    }
}

/// Whether a connection that carried a request in an open session was cut after a silence. A network that
/// fails does not wait for that; an idle time-out does.
pub fn was_cut_while_idle(exchange: &Exchange) -> bool {
    const SILENCE: std::time::Duration = std::time::Duration::from_secs(1);
    matches!(exchange.error, Some(WireError::Broken(_)))
        && exchange.elapsed >= SILENCE
        && matches!(exchange.request.rpc_method().as_deref(), Some("tools/call" | "tools/list"))
}

/// The party that an exchange, by itself, points to.
pub fn sender(exchange: &Exchange) -> Party {
    let in_its_own_voice = exchange.error.is_none()
        && ((exchange.succeeded() && !exchange.is_html())
            || exchange.json().is_object()
            || (exchange.request.kind != Kind::Mcp && exchange.status_in(&[404])));
    match (&exchange.error, addressee(exchange)) {
        (Some(WireError::Broken(_)), party) if was_cut_while_idle(exchange) => {
            if party == Party::Server {
                Party::ServerOrProxy
            } else {
                party
            }
        }
        (
            Some(WireError::UnknownHost(_) | WireError::Connect(_) | WireError::ForwardProxy(_) | WireError::Broken(_)),
            _,
        ) => Party::Network,
        (Some(WireError::Tls(_)), _) => Party::Tls,
        (Some(WireError::Start(_)), _) => Party::Config,
        _ if exchange.request.is_stdio() => Party::Server,
        _ if signatures::proxy_page(exchange) || signatures::bot_check(exchange).is_some() => Party::Proxy,
        (_, Party::Server) if !in_its_own_voice => Party::ServerOrProxy,
        (_, party) => party,
    }
}

impl Difference {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn fix(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::UserAgent => (
                "User-Agent",
                "exempt the MCP and OAuth paths from the rule that refuses this User-Agent, often a CDN's AI-bot rule",
            ),
            Self::Headers => (
                "set of headers",
                "allow the headers that this client sends; if Origin is among them, add it to the allowed origins",
            ),
            Self::Accept => ("Accept header", "parse the Accept header instead of comparing it as text"),
            Self::AcceptEncoding => {
                ("Accept-Encoding", "turn off compression for text/event-stream: it holds events back")
            }
            Self::RedirectUri => ("redirect URI", "allow this client's redirect URI; on loopback, allow any port"),
            Self::ClientAuthentication => {
                ("client authentication", "accept public clients, and a client secret both in the body and by Basic")
            }
            Self::ClientIdentity => (
                "client id",
                "accept this client id and its redirect URI; for a metadata document, check that the server can fetch it and ignores grant types that it lacks",
            ),
            Self::GrantTypes => {
                ("grant types", "ignore grant types that you do not support instead of refusing the client")
            }
            Self::RegistrationFields => (
                "registration fields",
                "accept the registration with or without application_type and other optional fields",
            ),
            Self::Scope => (
                "scope",
                "grant the scopes that the metadata advertises, or stop advertising those that clients cannot have",
            ),
            Self::Resource => (
                "resource parameter",
                "register the endpoint's URL as a resource (RFC 8707), and make it the default audience",
            ),
            Self::ChallengeRequest => (
                "challenged request",
                "answer GET and HEAD with the same 401 as POST, or serve the resource metadata at its well-known URL",
            ),
            Self::MetadataUrls => ("metadata URLs", "serve the metadata at the well-known URLs that this client tries"),
            Self::ProtocolVersion => (
                "protocol version",
                "negotiate: answer a version that you lack with one that you have, and stop offering one that does not work",
            ),
            Self::VersionHeader => {
                ("MCP-Protocol-Version header", "accept requests with and without MCP-Protocol-Version")
            }
            Self::Capabilities => ("capabilities", "ignore client capabilities that you do not know"),
            Self::ClientInfo => ("clientInfo", "do not decide by clientInfo: it changes without notice"),
            Self::ListParams => ("tools/list params", "accept tools/list with params absent, empty, or holding _meta"),
            Self::Transport => (
                "fallback to HTTP+SSE",
                "serve Streamable HTTP: this client does not fall back to the deprecated HTTP+SSE transport",
            ),
        }
    }
}

impl Variation {
    /// "the User-Agent decides: it fails with A and passes with B"
    pub fn verdict(&self) -> String {
        let shown =
            |words: &str| if words.is_empty() { "none".to_owned() } else { format!("\"{}\"", text::clip(words, 120)) };
        let caveat = if self.own_is_known { "" } else { " (which the profile only assumes)" };
        if self.difference == Difference::Transport {
            return "the server speaks only the HTTP+SSE transport".to_owned();
        }
        format!(
            "the {} decides: it fails with {}{caveat} and passes with {}",
            self.difference.name(),
            shown(&self.own),
            shown(&self.tried)
        )
    }
}

/// What the controls showed, a line each.
pub fn control_lines(controls: &Controls) -> Vec<String> {
    let mut in_vain: Vec<&str> = Vec::new();
    for variation in controls
        .variations
        .iter()
        .filter(|variation| controls.culprit().is_none_or(|culprit| culprit.difference != variation.difference))
    {
        in_vain.extend(Some(variation.difference.name()).filter(|name| !in_vain.contains(name)));
    }
    let (answered, _) = controls.session_counts;
    let taken = controls.same_token.iter().filter(|answer| answer.succeeded()).count();
    [
        controls.culprit().map(Variation::verdict),
        controls.repeat_passed.filter(|_| controls.culprit().is_none()).map(|passed| {
            if passed { "the failure comes and goes when the step is repeated" } else { "it fails again when repeated" }
                .to_owned()
        }),
        (!in_vain.is_empty()).then(|| format!("it still fails with another {}", in_vain.join(", "))),
        controls.garbage_token.as_ref().map(|answer| format!("with a garbage token: {}", describe::outcome(answer))),
        controls.no_token.as_ref().map(|answer| format!("with no token: {}", describe::outcome(answer))),
        (taken > 0)
            .then(|| format!("over {} fresh connections, the token was taken on {taken}", controls.same_token.len())),
        controls.accepted_host.as_ref().map(|host| format!("with the header Host: {host}, the same request is served")),
        (!controls.fresh_connections.is_empty()).then(|| {
            format!("over {} fresh connections, the session was known on {answered}", controls.fresh_connections.len())
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}
