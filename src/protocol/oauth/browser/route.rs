//! Where a sign-in begins and ends, and where the fields of `[login]` may go on the way.

use url::Url;

use crate::model::describe::place;
use crate::model::exchange::ExchangeRef;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::Login;

#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub agent: &'a Agent,
    pub login: Option<&'a Login>,
    /// The authorization request.
    pub start: &'a Url,
    /// The client's redirect URI.
    pub callback: &'a Url,
}

/// The redirect back to the client.
pub struct Callback {
    pub url: Url,
    /// The answer that sent the browser there, if we saw it.
    pub exchange: Option<ExchangeRef>,
}

/// The OAuth error that a URL carries.
pub fn error_in(url: &Url) -> Option<String> {
    url.query_pairs().find(|(name, value)| name == "error" && !value.is_empty()).map(|(_, value)| value.into_owned())
}

impl Route<'_> {
    /// Anything on the callback's origin counts, so that no vendor is ever contacted.
    pub fn is_callback(&self, url: &Url) -> bool {
        let shares_origin = self.callback.origin() == self.start.origin() || !self.callback.origin().is_tuple();
        if shares_origin { place(url) == place(self.callback) } else { url.origin() == self.callback.origin() }
    }

    pub fn may_receive_fields(&self, url: &Url) -> bool {
        let is_listed = |login: &Login| login.settings.origins.iter().any(|allowed| allowed.origin() == url.origin());
        url.origin() == self.start.origin() || self.login.is_some_and(is_listed)
    }

    /// Ends the sign-in at a URL of the client's, which is never requested. `exchange` led there.
    pub fn come_back(&self, url: Url, exchange: Option<&ExchangeRef>) -> Result<Callback, Stop> {
        self.agent.wire.secrets.learn_redirect(&url);
        if url.path() != self.callback.path() {
            let detail = format!("the redirect goes to {}, not to the client's redirect URI", place(&url));
            return Err(Stop { exchange: exchange.cloned(), ..Stop::new(Stage::Authorize, Cause::Denied, detail) });
        }
        Ok(Callback { url, exchange: exchange.cloned() })
    }
}
