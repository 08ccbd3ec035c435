//! The user's browser: whatever takes an authorization request to the redirect back to the client.

mod forms;

use std::sync::Arc;

use cookie_store::CookieStore;
use url::Url;

use self::forms::FormFiller;
use super::Login;
use crate::model::exchange::ExchangeRef;
use crate::model::record::{Cause, Reason, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::wire::callback::CallbackListener;

/// Gives a person the URL to open.
pub type Show = Arc<dyn Fn(&Url) + Send + Sync>;

/// A copy has the same cookies, and goes its own way from there.
#[derive(Clone)]
pub enum Browser {
    /// Our own, which fills in plain forms from `[login]`.
    Forms { login: Option<Login>, jar: CookieStore },
    /// A person's, which comes back to a port on loopback.
    System { listener: Arc<CallbackListener>, show: Show },
}

/// The redirect back to the client.
pub struct Callback {
    pub url: Url,
    /// The answer that sent the browser there, unless only a person's browser saw it.
    pub exchange: Option<ExchangeRef>,
}

impl Browser {
    /// Without a `login`, it gets only as far as redirects take it.
    pub fn forms(login: Option<&Login>) -> Self {
        Self::Forms { login: login.cloned(), jar: CookieStore::default() }
    }

    /// Goes from `start` to the client's `redirect_uri`. A vendor's is read, and never requested.
    pub async fn visit(&mut self, agent: &Agent, start: &Url, redirect_uri: &Url) -> Result<Callback, Stop> {
        match self {
            Self::Forms { login, jar } => {
                let (url, exchange) = FormFiller::new(agent, login.as_ref(), jar, start, redirect_uri).follow().await?;
                Ok(Callback { url, exchange: Some(exchange) })
            }
            Self::System { listener, show } => {
                let wire = &agent.wire;
                wire.vet(start)
                    .await
                    .map_err(|error| Stop::new(Stage::Authorize, Cause::BadMetadata, error.to_string()))?;
                let callback = listener.expect(start, redirect_uri);
                show(start);
                let detail = match wire.clock.within(false, callback).await {
                    Ok(Ok(url)) => return Ok(Callback { url, exchange: None }),
                    Ok(Err(_)) => "the browser did not come back".to_owned(),
                    Err(error) => format!("the browser did not come back: {error}"),
                };
                Err(Stop::new(Stage::Authorize, Reason::NeedsPerson, detail))
            }
        }
    }
}
