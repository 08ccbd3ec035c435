//! What the server does with a credential that is missing, made up, or meant for another server.

use std::collections::BTreeSet;

use super::Stop;
use crate::model::reply::Reply;

/// What a visitor gets, in a session of its own.
#[derive(Debug)]
pub struct Sight {
    /// The names of the tools, or what kept the visitor from them.
    pub tools: Result<BTreeSet<String>, Stop>,
    /// The answer to a read-only call that is known to work.
    pub call: Option<Reply>,
}

/// Fixed headers, and what the server shows without them.
#[derive(Debug)]
pub struct KeyProbe {
    /// The name of their scope, or `--header`.
    pub subject: String,
    pub source: String,
    /// The names of the tools that they are shown.
    pub tools: BTreeSet<String>,
    /// Whether calls were made and none worked, so that the key itself may be what is wrong.
    pub calls_fail: bool,
    pub without: Sight,
    pub made_up: Sight,
}

/// A token for another audience.
#[derive(Debug)]
pub enum ForeignToken {
    /// The authorization server gave none.
    NotIssued(Stop),
    /// It gave one, whose `aud` does not show that it is foreign.
    NotForeign,
    Presented {
        /// Empty if the token does not say.
        audiences: Vec<String>,
        sight: Box<Sight>,
        /// Whether it takes a call to see what the token is worth, since the server lists its tools to anybody.
        needs_a_call: bool,
    },
}
