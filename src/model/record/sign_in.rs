//! How far a client has come in signing in. A walk can be taken up again from here.

use super::{Redemption, Stop, UnseenToken};
use crate::model::contract::{ApiKey, Bearer, Credential};
use crate::model::exchange::{Access, ExchangeRef};
use crate::model::oauth::{Client, Discovery, Grant};
use crate::model::stage::Stage;

/// The fields fill in their order, and a walk does only the steps whose fields are empty.
#[derive(Clone, Debug, Default)]
pub struct SignIn {
    /// The request that was told to sign in.
    pub challenge: Option<ExchangeRef>,
    pub discovery: Option<Discovery>,
    /// The scope that was last asked for.
    pub scope: Option<String>,
    pub client: Option<Client>,
    /// Whether the authorization request ended in a code.
    pub authorized: bool,
    pub grant: Option<Grant>,
    /// These two are used in place of a grant.
    pub bearer: Option<Bearer>,
    pub key: Option<ApiKey>,
    /// The refusal that made the client take the key, on a server that offers no OAuth.
    pub refused_without_key: Option<ExchangeRef>,
    /// Where sign-in was left, when a bearer or a key carried the client on.
    pub bypassed_at: Option<Stop>,
    /// The token endpoint's answer to a made-up code, when no real one could be had.
    pub made_up_code: Option<Redemption>,
    /// For a real client, which signs in by itself.
    pub unseen_token: Option<UnseenToken>,
}

impl SignIn {
    /// The access token that the client sends.
    pub fn token(&self) -> Option<&str> {
        match (&self.grant, &self.bearer) {
            (Some(grant), _) => Some(&grant.access),
            (None, Some(bearer)) => Some(&bearer.token),
            (None, None) => None,
        }
    }

    /// What the token's answer said of its scope.
    pub fn granted_scope(&self) -> Option<&str> {
        match &self.grant {
            Some(grant) => grant.granted_scope.as_deref(),
            None => self.bearer.as_ref()?.granted_scope.as_deref(),
        }
    }

    /// Takes up a credential that can be sent as it is.
    pub fn hold(&mut self, credential: &Credential) {
        match credential {
            Credential::Bearer(bearer) => self.bearer = Some(bearer.clone()),
            Credential::Key(key) => self.key = Some(key.clone()),
            Credential::Anonymous | Credential::Machine(_) | Credential::OAuth(_) => {}
        }
    }

    pub fn access(&self) -> Access {
        match (self.token(), &self.key) {
            (Some(token), _) => Access::Token(token.to_owned()),
            (None, Some(key)) => Access::Key(key.headers.clone()),
            (None, None) => Access::None,
        }
    }

    /// In words, the credential that is used in place of a grant.
    pub fn stand_in(&self) -> Option<String> {
        match (&self.bearer, &self.key) {
            (Some(bearer), _) => Some(bearer.source.to_string()),
            (None, Some(key)) => Some(key.source.clone()),
            (None, None) => None,
        }
    }

    /// Forgets what `stage` and the later ones gave, so that they are walked again.
    pub fn rewind(&mut self, stage: Stage) {
        // A code is spent by the token request, so that cannot be repeated without a new one.
        if stage <= Stage::Token {
            self.authorized = false;
            self.grant = None;
        }
        if stage <= Stage::Register {
            self.client = None;
        }
    }

    /// Begins anew at another authorization server.
    pub fn move_to(&mut self, discovery: Discovery) {
        self.discovery = Some(discovery);
        self.scope = None;
        self.client = None;
        self.grant = None;
    }

    /// What another walk can take over: where to sign in, but no client and no token.
    pub fn discovered(&self) -> Self {
        Self { challenge: self.challenge.clone(), discovery: self.discovery.clone(), ..Self::default() }
    }
}
