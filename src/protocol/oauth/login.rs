//! What `[login]` gives, and the rule that a password is sent again only once it is known to be right.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard};
use url::Url;

use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::stage::Stage;

/// What `[login]` gives.
#[derive(Debug)]
pub struct LoginFields {
    /// By the names of the form's fields.
    pub values: BTreeMap<String, String>,
    /// Where they may be sent, besides the authorization endpoint's own origin.
    pub origins: Vec<Url>,
}

/// The login of one run. Its copies share what the first try of the password showed.
#[derive(Clone, Debug)]
pub struct Login {
    pub fields: Arc<LoginFields>,
    /// The browser that makes the first try holds the lock meanwhile.
    verdict: Arc<Mutex<Option<Result<(), Stop>>>>,
}

/// The first try of the password.
pub struct Trial<'a>(MutexGuard<'a, Option<Result<(), Stop>>>);

impl Login {
    pub fn new(fields: &Arc<LoginFields>) -> Self {
        Self { fields: fields.clone(), verdict: Arc::default() }
    }

    /// Waits until the password may be sent. The first to ask gets the trial.
    pub async fn permit(&self) -> Result<Option<Trial<'_>>, Stop> {
        let verdict = self.verdict.lock().await;
        match &*verdict {
            Some(Ok(())) => Ok(None),
            Some(Err(stop)) => Err(stop.clone()),
            None => Ok(Some(Trial(verdict))),
        }
    }

    /// Whether nobody can sign in again in this run.
    pub async fn is_spent(&self) -> bool {
        matches!(*self.verdict.lock().await, Some(Err(_)))
    }
}

impl Trial<'_> {
    pub fn accepted(mut self) {
        *self.0 = Some(Ok(()));
    }

    /// A refusal holds for every client. Any other stop may be this client's alone, so the others are only held up.
    pub fn stopped(mut self, stop: &Stop) {
        *self.0 = Some(Err(match stop.ending {
            Ending::Failed(Cause::LoginRefused) | Ending::Unfinished(Reason::NeedsPerson) => stop.clone(),
            _ => Stop::new(
                Stage::Authorize,
                Reason::NeedsPerson,
                "the password was not sent again, since another client's login went wrong after it",
            ),
        }));
    }
}
