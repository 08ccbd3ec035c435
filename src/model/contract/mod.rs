//! What the operator says the server must do: the tools of each scope, calls, write probes and documents.

mod credential;
mod entries;
pub mod expect;

use std::sync::Arc;

use serde_json::Value;

pub use self::credential::{ApiKey, Bearer, BearerSource, Credential, MachineClient, login_command};
pub use self::entries::{CallEntry, DocumentEntry, PromptEntry, ResourceEntry, SameAs, Witness};
use self::expect::Expectation;
use super::feature::Feature;
use super::tool::schema::Schema;

pub const ANONYMOUS: &str = "anonymous";

pub const READ: &str = "read";

pub const WRITE: &str = "write";

/// From narrowest to widest.
pub const LADDER: [&str; 4] = [ANONYMOUS, READ, WRITE, "admin"];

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
    /// One of which nothing is expected.
    pub fn new(name: &str, credential: Credential) -> Self {
        let name = name.to_owned();
        Self { name, credential, tools: Vec::new(), forbidden: Vec::new(), exact: false, min_tools: None }
    }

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

/// A `[[resource]]` or a `[[prompt]]`.
pub struct ItemContract {
    /// Its URI or name, numbered from its second use on.
    pub subject: String,
    pub params: Value,
    pub expect: Vec<Expectation>,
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
    pub resources: Vec<ItemContract>,
    pub prompts: Vec<ItemContract>,
    /// Empty without `--enable-writes`.
    pub writes: Vec<WriteProbe>,
    pub documents: Vec<(String, DocumentEntry)>,
    /// A valid token for another audience, which the server must refuse.
    pub foreign_token: Option<String>,
}

impl Contract {
    pub fn scope(&self, name: &str) -> Option<&Scope> {
        self.scopes.iter().find(|scope| scope.name == name)
    }

    pub fn items(&self, feature: Feature) -> &[ItemContract] {
        match feature {
            Feature::Resources => &self.resources,
            Feature::Prompts => &self.prompts,
        }
    }

    /// Whether a call or a probe is to run in the scope.
    pub fn uses(&self, scope: &str) -> bool {
        self.calls.iter().any(|call| call.entry.scope.as_deref() == Some(scope))
            || self.writes.iter().any(|probe| probe.scope == scope)
    }

    /// The scope whose credential carries a client past a login: `read`, else the narrowest that needs no login.
    pub fn stand_in(&self) -> Option<&Scope> {
        self.scopes.iter().find(|scope| !matches!(scope.credential, Credential::Anonymous | Credential::OAuth(_)))
    }
}
