//! What one sign-in has done with the password, and what follows from that for the run's other sign-ins.

use super::route::{Callback, error_in};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::login::{Login, Trial};

#[derive(Default)]
pub struct Attempt<'a> {
    /// Held while this sign-in may make the run's first try of the password.
    trial: Option<Trial<'a>>,
    pub gave_password: bool,
    /// Whether the password led on to a consent form. Whoever is asked for consent has signed in.
    pub was_asked_for_consent: bool,
    /// Whether it got as far as a login page, which every client would meet in the same way.
    pub met_the_login: bool,
    /// The stop for a page whose words, and nothing else, said that the password was wrong.
    pub doubt: Option<Stop>,
}

impl<'a> Attempt<'a> {
    /// Waits until the password may be sent.
    pub async fn wait_for_turn(&mut self, login: &'a Login) -> Result<(), Stop> {
        if self.trial.is_none() {
            self.trial = login.permit().await?;
        }
        Ok(())
    }

    /// Whether nothing has shown yet that the password is right.
    pub fn is_first(&self) -> bool {
        self.trial.is_some()
    }

    /// Tells the other sign-ins whether they may go on.
    pub fn conclude(mut self, mut outcome: Result<Callback, Stop>) -> Result<Callback, Stop> {
        // What goes wrong after a doubtful login may come of the password, so nobody is blamed for it.
        if let (Err(stop), Some(doubt)) = (&outcome, &self.doubt)
            && (stop.is(Cause::Answer) || stop.is(Cause::Denied) || stop.is_unfinished())
        {
            let screenshot = stop.screenshot.clone();
            outcome = Err(Stop { screenshot, ..doubt.clone().because(&format!("then {}", stop.detail)) });
        }
        let Some(trial) = self.trial.take() else { return outcome };
        if self.gave_password {
            match self.against_the_password(&outcome) {
                Some(stop) => trial.stopped(&stop),
                None => trial.accepted(),
            }
        } else if let Err(stop) = &outcome
            && self.met_the_login
            && (stop.needs_person() || stop.is(Cause::LoginRefused))
        {
            // To give the address again might send another mail.
            trial.stopped(stop);
        }
        outcome
    }

    /// Why the other clients must not send the password, if anything speaks against it.
    fn against_the_password(&self, outcome: &Result<Callback, Stop>) -> Option<Stop> {
        let signed_in = self.was_asked_for_consent && self.doubt.is_none();
        match outcome {
            Ok(Callback { url, exchange }) => match error_in(url) {
                Some(error) if error == "access_denied" && !signed_in => {
                    let refused = Stop::new(Stage::Authorize, Cause::LoginRefused, "the login ended in access_denied");
                    Some(Stop { exchange: exchange.clone(), ..refused })
                }
                Some(_) => self.doubt.clone(),
                None => None,
            },
            // These two come of a redirect to the client, so the password was taken.
            Err(stop) if stop.is(Cause::FormAction) || stop.is(Cause::Repost) => None,
            Err(stop) if signed_in && !stop.is(Cause::LoginRefused) && !stop.needs_person() => None,
            Err(stop) => Some(stop.clone()),
        }
    }
}
