//! Whose fault an answer is, and what the controls showed, in words.

use std::time::Duration;

use super::Finding;
use crate::base::text;
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, Kind, WireError};
use crate::model::record::{Cause, Controls, Difference, Stop, Variation};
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
    const SILENCE: Duration = Duration::from_secs(1);
    matches!(exchange.error, Some(WireError::Broken(_)))
        && exchange.elapsed >= SILENCE
        && matches!(exchange.request.rpc_method().as_deref(), Some("tools/call" | "tools/list"))
}

/// The party that an exchange, by itself, points to.
pub fn sender(exchange: &Exchange) -> Party {
    let asked = addressee(exchange);
    match &exchange.error {
        Some(WireError::Broken(_)) if was_cut_while_idle(exchange) => return or_its_proxy(asked),
        Some(WireError::UnknownHost(_) | WireError::Connect(_) | WireError::ForwardProxy(_) | WireError::Broken(_)) => {
            return Party::Network;
        }
        Some(WireError::Tls(_) | WireError::NoTls(_)) => return Party::Tls,
        Some(WireError::Start(_)) => return Party::Config,
        _ => {}
    }
    if exchange.request.is_stdio() {
        Party::Server
    } else if signatures::proxy_page(exchange) || signatures::bot_check(exchange).is_some() {
        Party::Proxy
    } else if looks_like_an_application(exchange) {
        asked
    } else {
        or_its_proxy(asked)
    }
}

/// Widens the blame from the server to whatever stands in front of it. Other parties stay as they are.
pub(super) fn or_its_proxy(party: Party) -> Party {
    if party == Party::Server { Party::ServerOrProxy } else { party }
}

/// Whether the answer is of a kind that an application gives, rather than a proxy.
fn looks_like_an_application(exchange: &Exchange) -> bool {
    if exchange.error.is_some() {
        return false;
    }
    (exchange.succeeded() && !exchange.is_html())
        || exchange.json().is_object()
        || (exchange.request.kind != Kind::Mcp && exchange.status_in(&[404]))
}

/// The whole answer at which the client stopped, if its sender is still to be found.
pub(super) fn unattributed_answer(stop: &Stop) -> Option<&ExchangeRef> {
    let exchange = stop.exchange.as_ref()?;
    (stop.needs_attribution() && exchange.error.is_none()).then_some(exchange)
}

/// Blames `party`, in the stop's own words, if the stop has this cause.
pub(super) fn blame_for(stop: &Stop, cause: Cause, party: Party) -> Option<Finding> {
    stop.is(cause).then(|| Finding::fail(party, &stop.detail))
}

impl Difference {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// The usual fix when this difference decides.
    pub fn fix(self) -> &'static str {
        self.words().1
    }

    /// Its name, and its fix.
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
                "accept this client id and its redirect URI; for a metadata document, check that the server can fetch \
                 it and ignores grant types that it lacks",
            ),
            Self::GrantTypes => {
                ("grant types", "ignore grant types that you do not support instead of refusing the client")
            }
            Self::ApplicationType => (
                "application_type",
                "take a client that comes back to loopback for a native one, even if it sends no application_type",
            ),
            Self::RegistrationFields => (
                "set of registration fields",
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
                "negotiate: answer a version that you lack with one that you have, and stop offering \
                 one that does not work",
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
        if self.difference == Difference::Transport {
            return "the server speaks only the HTTP+SSE transport".to_owned();
        }
        let caveat = if self.own_is_known { "" } else { " (which the profile only assumes)" };
        format!(
            "the {} decides: it fails with {}{caveat} and passes with {}",
            self.difference.name(),
            quoted(&self.own),
            quoted(&self.tried)
        )
    }
}

fn quoted(value: &str) -> String {
    if value.is_empty() || value == "{}" {
        return "none".to_owned();
    }
    let shown = text::clip(value, 120);
    // JSON brings its own quotes.
    if value.starts_with('{') { shown } else { format!("\"{shown}\"") }
}

/// What the controls showed, a line each.
pub fn control_lines(controls: &Controls) -> Vec<String> {
    let mut lines = Vec::new();
    match (controls.culprit(), controls.repeat_passed) {
        (Some(culprit), _) => lines.push(culprit.verdict()),
        (None, Some(true)) => lines.push("the failure comes and goes when the step is repeated".to_owned()),
        (None, Some(false)) => lines.push("it fails again when repeated".to_owned()),
        (None, None) => {}
    }
    let in_vain = varied_in_vain(controls);
    if !in_vain.is_empty() {
        lines.push(format!("it still fails with another {}", in_vain.join(", ")));
    }
    if let Some(answer) = &controls.garbage_token {
        lines.push(format!("with a garbage token: {}", describe::outcome(answer)));
    }
    if let Some(answer) = &controls.no_token {
        lines.push(format!("with no token: {}", describe::outcome(answer)));
    }
    let taken = controls.same_token.iter().filter(|answer| answer.succeeded()).count();
    if taken > 0 {
        lines.push(format!("over {} fresh connections, the token was taken on {taken}", controls.same_token.len()));
    }
    if let Some(host) = &controls.accepted_host {
        lines.push(format!("with the header Host: {host}, the same request is served"));
    }
    let connections = controls.fresh_connections.len();
    if connections > 0 {
        let (known, _) = controls.session_counts;
        lines.push(format!("over {connections} fresh connections, the session was known on {known}"));
    }
    lines
}

/// The names of the differences that were tried and did not decide, each once.
fn varied_in_vain(controls: &Controls) -> Vec<&'static str> {
    let decisive = controls.culprit().map(|culprit| culprit.difference);
    let mut names = Vec::new();
    for variation in &controls.variations {
        let name = variation.difference.name();
        if Some(variation.difference) != decisive && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
