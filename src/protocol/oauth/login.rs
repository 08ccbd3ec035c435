//! What gets a run past a login page, and the rule that a password is sent again only once it is known to be right.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, OnceCell};
use url::Url;

use crate::model::record::{Cause, Obstacle, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::BROWSER_AGENT;
use crate::wire::Wire;
use crate::wire::child::Launch;
use crate::wire::chromium::Chromium;

/// A browser's first start on a busy machine takes longer than a short `--timeout`.
const LEAST_START_TIME: Duration = Duration::from_secs(30);

/// What `[login]` and `--login-command` give.
#[derive(Debug)]
pub struct LoginSettings {
    /// By the names of the form's fields.
    pub values: BTreeMap<String, String>,
    /// Where they may be sent, besides the authorization endpoint's own origin.
    pub origins: Vec<Url>,
    /// The installed browser, or why there is none.
    pub browser: Result<Launch, NoBrowser>,
    /// A program of the operator's that signs in, in place of all the above.
    pub command: Option<Launch>,
}

#[derive(Clone, Debug)]
pub struct NoBrowser {
    pub obstacle: Obstacle,
    pub why: String,
}

/// The login of one run. Its copies share the browser, and what the first try of the password showed.
#[derive(Clone)]
pub struct Login {
    pub settings: Arc<LoginSettings>,
    pub(super) shared: Arc<Shared>,
}

#[derive(Default)]
pub(super) struct Shared {
    /// Whoever makes the first try holds the lock meanwhile.
    verdict: Mutex<Option<Result<(), Stop>>>,
    chromium: OnceCell<Result<Chromium, NoBrowser>>,
    /// The longest that a page has kept the browser waiting, before it went on. `None` until a visit is over.
    pub longest_pause: std::sync::Mutex<Option<Duration>>,
    /// Held while the program of `--login-command` runs.
    pub command: Mutex<()>,
}

/// The first try of the password. If it is dropped, the next to ask gets it.
pub struct Trial<'a>(MutexGuard<'a, Option<Result<(), Stop>>>);

impl Login {
    pub fn new(settings: &Arc<LoginSettings>) -> Self {
        Self { settings: settings.clone(), shared: Arc::default() }
    }

    /// Waits until the password may be sent. The first to ask gets the trial.
    pub async fn permit(&self) -> Result<Option<Trial<'_>>, Stop> {
        let verdict = self.shared.verdict.lock().await;
        match &*verdict {
            Some(Ok(())) => Ok(None),
            Some(Err(stop)) => Err(stop.clone()),
            None => Ok(Some(Trial(verdict))),
        }
    }

    /// Whether nobody can sign in again in this run.
    pub async fn is_spent(&self) -> bool {
        matches!(*self.shared.verdict.lock().await, Some(Err(_)))
    }

    /// The run's browser, which is started when it is first asked for.
    pub async fn chromium(&self, wire: &Wire) -> Result<&Chromium, NoBrowser> {
        let start = async || {
            let launch = self.settings.browser.as_ref().map_err(NoBrowser::clone)?;
            let starting = Chromium::start(launch, BROWSER_AGENT, wire.settings.timeout.max(LEAST_START_TIME));
            let started = wire.clock.within(false, starting).await.map_err(|error| error.to_string()).flatten();
            started.map_err(|problem| NoBrowser {
                obstacle: Obstacle::BrowserBroken,
                why: format!("{} did not start: {problem}", launch.program.display()),
            })
        };
        Box::pin(self.shared.chromium.get_or_init(start)).await.as_ref().map_err(NoBrowser::clone)
    }
}

impl Trial<'_> {
    pub fn accepted(mut self) {
        *self.0 = Some(Ok(()));
    }

    /// A refusal holds for every client. Any other stop may be this client's alone, so the others are only held up.
    pub fn stopped(mut self, stop: &Stop) {
        let detail = "the password was not sent again, since another client's login went wrong after it";
        let holds_for_all = stop.is(Cause::LoginRefused) || stop.needs_person();
        let shared = if holds_for_all { stop.clone() } else { Stop::new(Stage::Authorize, Obstacle::HeldUp, detail) };
        *self.0 = Some(Err(shared));
    }
}
