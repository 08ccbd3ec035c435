//! The user's browser: whatever takes an authorization request to the redirect back to the client.

mod attempt;
mod command;
mod forms;
mod headless;
mod route;

use std::sync::Arc;

use cookie_store::CookieStore;
use url::Url;

use self::attempt::Attempt;
use self::forms::{FormFiller, Halt};
pub use self::route::Callback;
use self::route::Route;
use super::Login;
use crate::model::record::{Cause, Obstacle, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::wire::callback::CallbackListener;

/// Gives a person the URL to open.
pub type Show = Arc<dyn Fn(&Url) + Send + Sync>;

/// A copy has the same cookies, and goes its own way from there.
#[derive(Clone)]
pub enum Browser {
    /// Our own, which fills in plain forms, and leaves the other pages to a headless one.
    Unattended { login: Option<Login>, jar: CookieStore },
    /// The program of `--login-command`.
    Command { login: Login, has_signed_in: bool },
    /// A person's, which comes back to a port on loopback.
    System { listener: Arc<CallbackListener>, show: Show },
}

impl Browser {
    /// Without a `login`, it gets only as far as redirects take it.
    pub fn unattended(login: Option<&Login>) -> Self {
        match login {
            Some(login) if login.settings.command.is_some() => {
                Self::Command { login: login.clone(), has_signed_in: false }
            }
            _ => Self::Unattended { login: login.cloned(), jar: CookieStore::default() },
        }
    }

    /// Goes from `start` to the client's `redirect_uri`. A vendor's is read, and never requested.
    pub async fn visit(&mut self, agent: &Agent, start: &Url, redirect_uri: &Url) -> Result<Callback, Stop> {
        let route = Route { agent, login: None, start, callback: redirect_uri };
        match self {
            Self::Unattended { login, jar } => Box::pin(fill_in(Route { login: login.as_ref(), ..route }, jar)).await,
            Self::Command { login, has_signed_in } => {
                let callback = Box::pin(command::sign_in(route, login, *has_signed_in)).await?;
                *has_signed_in = true;
                Ok(callback)
            }
            Self::System { listener, show } => {
                vet(route).await?;
                let callback = listener.expect(start, redirect_uri);
                show(start);
                let detail = match agent.wire.clock.within(false, callback).await {
                    Ok(Ok(url)) => return Ok(Callback { url, exchange: None }),
                    Ok(Err(_)) => "the browser did not come back".to_owned(),
                    Err(error) => format!("the browser did not come back: {error}"),
                };
                Err(Stop::new(Stage::Authorize, Obstacle::DeadEnd, detail))
            }
        }
    }
}

/// By forms as far as they go, and from there in the headless browser.
async fn fill_in(route: Route<'_>, jar: &mut CookieStore) -> Result<Callback, Stop> {
    let mut attempt = Attempt::default();
    let outcome = match FormFiller::new(route, &mut attempt, jar).follow().await {
        Ok(callback) => Ok(callback),
        Err(Halt::Stop(stop)) => Err(stop),
        Err(Halt::NeedsScript(handover)) => Box::pin(headless::sign_in(route, &mut attempt, jar, *handover)).await,
    };
    attempt.conclude(outcome)
}

/// Another program is not sent where the tester itself would not go.
async fn vet(route: Route<'_>) -> Result<(), Stop> {
    let vetted = route.agent.wire.vet(route.start).await;
    vetted.map_err(|error| Stop::new(Stage::Authorize, Cause::BadMetadata, error.to_string()))
}
