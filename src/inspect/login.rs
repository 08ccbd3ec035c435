//! Whether the answer to a login form refuses it. The status and the forms decide; words only raise a doubt.

use super::form::Page;
use super::{button_labels, signatures};
use crate::base::text;
use crate::model::describe;
use crate::model::exchange::ExchangeRef;
use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::stage::Stage;

/// `None` if nothing shows that the login was refused. `asked_again`: the page asks for what was just given.
/// `had_captcha`: the form was sent without solving the CAPTCHA beside it.
pub fn of_login(answer: &ExchangeRef, page: &Page, asked_again: bool, had_captcha: bool) -> Option<Stop> {
    let refused = answer.status_in(&[400, 401, 403, 422]);
    if !refused && !asked_again {
        return None;
    }
    let stop = |why: Ending, what: &str| {
        Some(Stop::new(Stage::Authorize, why, format!("{what}: {}", describe::exchange(answer))).at(answer))
    };
    if had_captcha || signatures::bot_check(answer).is_some() {
        return stop(Reason::NeedsPerson.into(), "sign-in needs a real browser");
    }
    let words = page.words();
    if refused && button_labels::wants_a_captcha(words) && !button_labels::faults_the_credentials(words) {
        return Some(doubt(answer, page));
    }
    // Only 401 says by itself that it is about the credentials.
    if !asked_again && !answer.status_in(&[401]) && button_labels::faults_the_request(words) {
        return Some(doubt(answer, page));
    }
    stop(Cause::LoginRefused.into(), "the login was refused")
}

/// For a page that only a person could judge.
pub fn doubt(answer: &ExchangeRef, page: &Page) -> Stop {
    let detail = format!(
        "sign-in needs a person: the login was answered with {} at {}, and only the page's words say why: \"{}\"",
        answer.status().unwrap_or_default(),
        describe::place(&answer.request.url),
        text::excerpt(page.words())
    );
    Stop::new(Stage::Authorize, Reason::NeedsPerson, detail).at(answer)
}
