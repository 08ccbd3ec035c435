//! What the probes of the specification's MUSTs saw.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::{Journey, Redemption, Stop};
use crate::model::exchange::ExchangeRef;
use crate::model::reply::Reply;

/// Empty unless a profile that checks the MUSTs is selected.
#[derive(Debug, Default)]
pub struct Musts {
    /// The journey of that profile.
    pub journey: Option<Arc<Journey>>,
    /// One for each protocol era that the server speaks.
    pub sessions: Vec<ProbedSession>,
    /// The handshakes that left it open whether the server speaks their era.
    pub unopened: Vec<ExchangeRef>,
    /// Where `server/discover` was refused: the answer to a `tools/list` of 2026-07-28.
    pub without_discover: Option<Reply>,
    /// A request whose token was in its URL alone.
    pub token_in_query: Option<Reply>,
    pub sign_in: SignInProbes,
}

#[derive(Debug)]
pub struct ProbedSession {
    pub is_modern: bool,
    /// The server's, as the handshake declares them.
    pub capabilities: Value,
    pub answers: Vec<Probed>,
    /// In 2026-07-28: those that the server declares.
    pub lists: Vec<ProbedList>,
}

#[derive(Debug)]
pub struct ProbedList {
    /// "tools", "prompts" or "resources".
    pub key: &'static str,
    pub pages: Vec<ListPage>,
    /// The first page again, after the other probes and over new connections.
    pub relisted: Vec<ListPage>,
}

#[derive(Debug)]
pub struct Probed {
    pub probe: Probe,
    pub reply: Reply,
    /// What the server sent meanwhile, apart from the answer.
    pub aside: Vec<Value>,
}

/// A page of a list, without its bulk.
#[derive(Debug)]
pub struct ListPage {
    pub exchange: ExchangeRef,
    pub cache_scope: Option<String>,
    /// A digest of the items' names, whatever their order. `None` if the answer is no list.
    pub names: Option<String>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    Handshake,
    Initialized,
    KnownVersion,
    UnknownVersion,
    Ping,
    StringId,
    UnknownMethod,
    UnknownNotification,
    NoCapabilities,
    NoVersion,
    /// One that the profile made on its journey.
    ClientCall,
    CallWithProgress,
    CallWithoutArguments,
    CallAsTask,
    ListPrompts,
    GetPrompt,
    Complete,
    ListResources,
    ReadResource,
    MissingResource,
    UnknownTask,
    UnknownTaskCursor,
    Listen,
    Stream,
    BrokenJson,
    BrokenRequest,
    ForeignOrigin,
    UnknownVersionHeader,
    EndedSession,
    /// The header has another value than the body.
    HeaderDiffers(&'static str),
    HeaderMissing(&'static str),
    EncodedName,
}

impl Probe {
    /// The request, as the subject of a sentence.
    pub fn words(self) -> String {
        let words = match self {
            Self::Handshake => "the handshake",
            Self::Initialized => "notifications/initialized",
            Self::KnownVersion => "initialize at a version that the server has named",
            Self::UnknownVersion => "an unknown protocol version",
            Self::Ping => "ping",
            Self::StringId => "a request whose id is a string",
            Self::UnknownMethod => "an unknown method",
            Self::UnknownNotification => "an unknown notification",
            Self::NoCapabilities => "a request without clientCapabilities in _meta",
            Self::NoVersion => "a request without protocolVersion in _meta",
            Self::ClientCall | Self::CallWithProgress => "tools/call",
            Self::CallWithoutArguments => "a call without its required arguments",
            Self::CallAsTask => "a call with `task`, which the server has not declared,",
            Self::ListPrompts => "prompts/list",
            Self::GetPrompt => "prompts/get",
            Self::Complete => "completion/complete",
            Self::ListResources => "resources/list",
            Self::ReadResource => "resources/read",
            Self::MissingResource => "a resource that does not exist",
            Self::UnknownTask => "a task that does not exist",
            Self::UnknownTaskCursor => "tasks/list with a made-up cursor",
            Self::Listen => "subscriptions/listen",
            Self::Stream => "GET",
            Self::BrokenJson => "a body that is not JSON",
            Self::BrokenRequest => "a request whose method is a number",
            Self::ForeignOrigin => "a foreign Origin",
            Self::UnknownVersionHeader => "an unknown version in MCP-Protocol-Version",
            Self::EndedSession => "a session that DELETE has ended",
            Self::HeaderDiffers(name) => return format!("a request whose {name} differs from its body"),
            Self::HeaderMissing(name) => return format!("a request without {name}"),
            Self::EncodedName => "an Mcp-Name in Base64",
        };
        words.to_owned()
    }
}

/// `None`: not applicable, or there was no client of our own to do it with.
#[derive(Debug, Default)]
pub struct SignInProbes {
    /// The ends of a sound authorization request and of one without PKCE.
    pub redirects: Vec<Result<Redirect, Stop>>,
    /// A code, redeemed with another redirect URI than it was sent to.
    pub other_redirect_uri: Option<Redemption>,
    /// A code, redeemed by another client than it was issued to.
    pub other_client: Option<Redemption>,
    /// The answer to the registration of a client that asked for a secret.
    pub confidential: Option<ExchangeRef>,
    pub wrong_secret: Option<Redemption>,
}

/// Where an authorization request sent the browser.
#[derive(Debug)]
pub struct Redirect {
    pub asked: Url,
    pub back: Url,
    pub exchange: Option<ExchangeRef>,
}

/// One request for a list that is marked public, sent with one token and then with others.
#[derive(Debug)]
pub struct SharedList {
    /// The key of its items, such as "tools".
    pub key: &'static str,
    pub own: ListPage,
    pub others: Vec<ListPage>,
}

impl ProbedSession {
    /// Over stdio, the probe that its process did not answer. No probe is sent after that.
    pub fn process_lost_at(&self) -> Option<&ExchangeRef> {
        // The journey's calls were made to another process.
        let own = self.answers.iter().filter(|probed| probed.probe != Probe::ClientCall);
        own.map(|probed| &probed.reply.exchange)
            .find(|exchange| exchange.request.is_stdio() && exchange.error.is_some())
    }
}
