//! What the operator says the server must do: the tools of each scope, calls, write probes and documents.

mod entries;
pub mod expect;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::entries::{CallEntry, DocumentEntry, SameAs, Witness};
use self::expect::Expectation;
use super::tool::schema::Schema;

pub const ANONYMOUS: &str = "anonymous";

pub const READ: &str = "read";

pub const WRITE: &str = "write";

/// From narrowest to widest.
pub const LADDER: [&str; 4] = [ANONYMOUS, READ, WRITE, "admin"];

/// A token that was not obtained in this run.
#[derive(Clone, Debug, PartialEq)]
pub struct Bearer {
    pub token: String,
    pub source: BearerSource,
}

/// Where a token came from, for the user to renew it there.
#[derive(Clone, Debug, PartialEq)]
pub enum BearerSource {
    /// The variable or the table that holds it.
    Given(String),
    /// `mcp-smoke login` saved it.
    Saved,
}

impl fmt::Display for BearerSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(place) => f.write_str(place),
            Self::Saved => f.write_str("the saved sign-in"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Credential {
    Anonymous,
    Bearer(Bearer),
    /// Sign in, and ask for this OAuth scope.
    OAuth(String),
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub name: String,
    pub credential: Credential,
    pub tools: Vec<String>,
    pub forbidden: Vec<String>,
    pub exact: bool,
    pub min_tools: Option<usize>,
}

impl Scope {
    pub fn expects_tools(&self) -> bool {
        !self.tools.is_empty() || !self.forbidden.is_empty() || self.exact || self.min_tools.is_some()
    }
}

/// A `[[call]]`, with its schema loaded.
pub struct CallContract {
    /// The tool's name, numbered from its second use on.
    pub subject: String,
    pub entry: CallEntry,
    pub schema: Option<Arc<Schema>>,
}

/// A dry run of a tool that writes.
pub struct WriteProbe {
    pub subject: String,
    pub tool: String,
    pub scope: String,
    /// With the dry-run argument set.
    pub arguments: Value,
    pub dry_run_argument: String,
    /// Whether nobody wrote it for this server, so that its arguments may lack what the tool requires.
    pub is_default: bool,
    pub expect: Vec<Expectation>,
    pub witness: Option<Witness>,
}

impl WriteProbe {
    /// Whether anything can show that its dry run wrote nothing.
    pub fn has_evidence(&self) -> bool {
        !self.expect.is_empty() || self.witness.is_some()
    }
}

#[derive(Default)]
pub struct Contract {
    pub scopes: Vec<Scope>,
    pub calls: Vec<CallContract>,
    /// Empty without `--enable-writes`.
    pub writes: Vec<WriteProbe>,
    pub documents: Vec<(String, DocumentEntry)>,
}

impl Contract {
    pub fn scope(&self, name: &str) -> Option<&Scope> {
        self.scopes.iter().find(|scope| scope.name == name)
    }

    /// Whether a call or a probe is to run in the scope.
    pub fn uses(&self, scope: &str) -> bool {
        self.calls.iter().any(|call| call.entry.scope.as_deref() == Some(scope))
            || self.writes.iter().any(|probe| probe.scope == scope)
    }

    /// The token that carries a client past a login page: the `read` scope's, else any.
    pub fn bearer_at_hand(&self) -> Option<&Bearer> {
        self.scopes
            .iter()
            .find_map(|scope| if let Credential::Bearer(bearer) = &scope.credential { Some(bearer) } else { None })
    }
}
