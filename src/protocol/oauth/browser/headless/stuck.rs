//! Why the browser gets no further. As with forms, statuses and fields decide, and a page's words only raise a doubt.

use url::Url;

use super::relay::Seen;
use crate::base::text;
use crate::inspect::screen::{Progress, Screen, Step};
use crate::inspect::{button_labels, login, signatures};
use crate::model::describe::{self, place};
use crate::model::exchange::ExchangeRef;
use crate::model::record::{Cause, Ending, Obstacle, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::browser::route::error_in;

pub struct Stuck<'a> {
    pub screen: &'a Screen,
    /// What the screen calls for.
    pub step: &'a Step,
    /// Whether its origin may be given the fields.
    pub is_allowed: bool,
    /// The form that was last sent, as it looked then, unless a button has been pressed since.
    pub submitted: Option<&'a Screen>,
    pub progress: &'a Progress,
    pub seen: Seen,
}

fn has_failed(answer: &ExchangeRef) -> bool {
    answer.error.is_some() || answer.status() >= Some(400)
}

impl Stuck<'_> {
    /// Whether something shows that waiting longer will not help.
    pub fn has_evidence(&self) -> bool {
        // Any other request that failed may have been only a tracker's.
        let may_be_incidental = self.seen.answer.as_ref().is_some_and(has_failed) && !self.seen.answer_had_password;
        (self.is_at_an_error() && !may_be_incidental) || self.obstacle().is_some()
    }

    /// Whether the last request failed, or the page is an error page.
    pub fn is_at_an_error(&self) -> bool {
        // A host of static files serves an application's own routes with 404.
        let is_an_error_page = |page: &ExchangeRef| has_failed(page) && !page.status_in(&[404]);
        let is_refused = self.seen.answer.as_ref().is_some_and(has_failed) && !self.offers_consent();
        is_refused || self.seen.page.as_ref().is_some_and(is_an_error_page) || self.error_in_url().is_some()
    }

    /// A page that asks for consent is no error page, whatever else it has posted in vain.
    fn offers_consent(&self) -> bool {
        matches!(self.step, Step::Press(button) if self.screen.grants(*button))
    }

    pub fn stop(&self) -> Stop {
        let stop =
            self.obstacle().or_else(|| self.refusal()).or_else(|| self.error()).unwrap_or_else(|| self.dead_end());
        let url = Url::parse(&self.screen.url).map_or_else(|_| "no page".to_owned(), |url| place(&url));
        let title = &self.screen.title;
        let title = if title.is_empty() { String::new() } else { format!(" (\"{}\")", text::excerpt(title)) };
        stop.because(&format!("the browser is at {url}{title}, and sees {}", self.screen.contents()))
    }

    fn at_page(&self, why: impl Into<Ending>, detail: String) -> Stop {
        Stop { exchange: self.seen.page.clone(), ..Stop::new(Stage::Authorize, why, detail) }
    }

    /// What we could do, but may not or have no value for.
    fn obstacle(&self) -> Option<Stop> {
        // Once the login has had the password, what was kept from another site was only a tracker's copy.
        if let Some(withheld) = &self.seen.withheld
            && !(withheld.is(Obstacle::Origin) && self.seen.has_sent_password)
        {
            return Some(self.at_page(withheld.ending, withheld.detail.clone()));
        }
        if !self.is_allowed && *self.step != Step::Nothing {
            let detail = format!("{} is not in [login] origins", text::excerpt(&self.screen.origin));
            return Some(self.at_page(Obstacle::Origin, detail));
        }
        let Step::Lacking(lacking) = self.step else { return None };
        let fields: Vec<_> = lacking.iter().map(|index| &self.screen.controls[*index]).collect();
        let names = text::list(fields.iter().map(|field| field.title()));
        let has_begun = self.progress.gave_password || !self.progress.sent.is_empty();
        let why: Ending = if has_begun && fields.iter().any(|field| field.is_second_factor()) {
            Obstacle::SecondFactor.into()
        } else if self.is_at_an_error() {
            return None;
        } else if self.screen.has_captcha {
            Obstacle::BotCheck.into()
        } else {
            Obstacle::Field.into()
        };
        Some(self.at_page(why, format!("the page asks for {names}, which [login] fields lacks")))
    }

    /// The verdict on the fields that were last sent, if anything shows that they were refused.
    fn refusal(&self) -> Option<Stop> {
        let submitted = self.submitted?;
        let answer = self.seen.answer.as_ref().filter(|_| self.seen.answers_the_password())?;
        let had_captcha = submitted.has_captcha || self.screen.has_captcha;
        if has_failed(answer) {
            // A script leaves its form standing whatever went wrong, so only the answer counts.
            return login::of_login(answer, &describe::outcome(answer), false, had_captcha);
        }
        // A page that shows no change has not said no: its script may have broken, or be waiting still.
        let has_reacted = self.screen.text != submitted.text
            || self.screen.controls != submitted.controls
            || self.seen.dialog.is_some();
        let is_broken = self.seen.failure.is_some() || self.seen.script_error.is_some();
        let asked_again = *self.step == Step::AskedAgain && has_reacted && !is_broken;
        login::of_login(answer, &self.screen.text, asked_again, had_captcha)
    }

    fn error(&self) -> Option<Stop> {
        if let Some(answer) = self.seen.answer.iter().chain(&self.seen.page).find(|answer| has_failed(answer)) {
            if signatures::bot_check(answer).is_some() {
                let detail = format!("sign-in needs a person's browser: {}", describe::exchange(answer));
                return Some(Stop::new(Stage::Authorize, Obstacle::BotCheck, detail).at(answer));
            }
            return Some(Stop::answer(Stage::Authorize, answer));
        }
        let detail = format!("sign-in ends on an error page: {}", text::excerpt(&self.error_in_url()?));
        Some(self.at_page(Cause::Denied, detail))
    }

    fn error_in_url(&self) -> Option<String> {
        error_in(&Url::parse(&self.screen.url).ok()?).filter(|error| !error.ends_with("_required"))
    }

    fn dead_end(&self) -> Stop {
        let words = &self.screen.text;
        let has_come_round = *self.step == Step::AskedAgain && self.submitted.is_none();
        let is_doubtful = has_come_round || button_labels::faults_the_credentials(words);
        let obstacle = if self.screen.has_captcha || self.submitted.is_some_and(|form| form.has_captcha) {
            Obstacle::BotCheck
        } else if self.progress.gave_password && is_doubtful {
            Obstacle::Doubt
        } else {
            Obstacle::DeadEnd
        };
        let mut stop = self.at_page(obstacle, "sign-in needs a person: the page does not lead on".to_owned());
        if !words.is_empty() {
            stop = stop.because(&format!("it says \"{}\"", text::excerpt(words)));
        }
        if let Some(message) = &self.seen.dialog {
            stop = stop.because(&format!("a dialog said \"{message}\""));
        }
        if let Some(error) = &self.seen.script_error {
            stop = stop.because(&format!("its script threw \"{error}\""));
        }
        if let Some(failure) = &self.seen.failure {
            stop = stop.because(&format!("a request of it failed: {}", describe::exchange(failure)));
        }
        stop
    }
}
