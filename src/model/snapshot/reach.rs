//! What is known of the credential with which a catalogue was seen.

use std::collections::BTreeSet;

use crate::model::contract::LADDER;

/// Some clients add these to every sign-in. They open no tool.
const IDENTITY_SCOPES: [&str; 4] = ["openid", "email", "profile", "offline_access"];

/// With neither field, there was no credential.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reach {
    /// The scope of `smoke.toml` whose credential it was.
    pub credential: Option<String>,
    /// The OAuth scopes of its token.
    pub oauth_scopes: Option<BTreeSet<String>>,
}

impl Reach {
    /// From the space-separated scopes of a token.
    pub fn scopes_in(text: &str) -> BTreeSet<String> {
        text.split_whitespace().filter(|scope| !IDENTITY_SCOPES.contains(scope)).map(str::to_owned).collect()
    }

    pub fn is_anonymous(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it is known to allow nothing that the other does not.
    pub fn is_within(&self, other: &Self) -> bool {
        if self.is_anonymous() {
            return true;
        }
        if let (Some(own), Some(theirs)) = (&self.credential, &other.credential) {
            let rung = |name: &str| LADDER.iter().position(|known| *known == name);
            if let (Some(own), Some(theirs)) = (rung(own), rung(theirs)) {
                return own <= theirs;
            }
            if own == theirs {
                return true;
            }
        }
        matches!((&self.oauth_scopes, &other.oauth_scopes), (Some(own), Some(theirs)) if own.is_subset(theirs))
    }
}
