//! The vocabulary of a verdict: stages and parties.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Connect,
    Discovery,
    Register,
    Authorize,
    Token,
    Initialize,
    Tools,
    Calls,
    Resources,
    Prompts,
    Apps,
    Transport,
    Guards,
    Scopes,
    Writes,
    Documents,
    Directory,
}

impl Stage {
    /// The stages that each client walks, in order.
    pub const JOURNEY: [Stage; 8] = [
        Self::Connect,
        Self::Discovery,
        Self::Register,
        Self::Authorize,
        Self::Token,
        Self::Initialize,
        Self::Tools,
        Self::Calls,
    ];
    /// A client's further stages, where the server offers them. It stops at none of these.
    pub const FEATURES: [Stage; 3] = [Self::Resources, Self::Prompts, Self::Apps];
    /// The stages that always run once for the server.
    pub const SERVER: [Stage; 5] = [Self::Transport, Self::Guards, Self::Scopes, Self::Writes, Self::Documents];

    pub fn all() -> impl Iterator<Item = Stage> {
        Self::JOURNEY.into_iter().chain(Self::FEATURES).chain(Self::SERVER).chain([Self::Directory])
    }

    pub fn is_sign_in(self) -> bool {
        (Self::Discovery..=Self::Token).contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Discovery => "discovery",
            Self::Register => "register",
            Self::Authorize => "authorize",
            Self::Token => "token",
            Self::Initialize => "initialize",
            Self::Tools => "tools",
            Self::Calls => "calls",
            Self::Resources => "resources",
            Self::Prompts => "prompts",
            Self::Apps => "apps",
            Self::Transport => "transport",
            Self::Guards => "guards",
            Self::Scopes => "scopes",
            Self::Writes => "writes",
            Self::Documents => "documents",
            Self::Directory => "directory",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Whom to call: the `failure_attribution` of reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Network,
    Tls,
    Proxy,
    ServerOrProxy,
    Server,
    AuthServer,
    Tool,
    Client,
    Config,
    Unknown,
    ServerVerified,
}

impl Party {
    /// Whom the name stands for.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Network => "DNS or the network",
            Self::Tls => "the certificate, or the TLS set-up",
            Self::Proxy => "a CDN, firewall, gateway or load balancer in front of the server",
            Self::ServerOrProxy => "the MCP server or what stands in front of it; the evidence cannot tell which",
            Self::Server => "the MCP server",
            Self::AuthServer => "the authorization server",
            Self::Tool => "one tool's definition or result",
            Self::Client => "the real client",
            Self::Config => "what the tester was given",
            Self::Unknown => "there is no evidence for any party",
            Self::ServerVerified => "nobody",
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
