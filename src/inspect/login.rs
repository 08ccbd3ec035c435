//! Whether the answer to a login form refuses it. The status and the forms decide; words only raise a doubt.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::{button_labels, signatures};
use crate::base::text;
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Request};
use crate::model::record::{Cause, Ending, Obstacle, Stop};
use crate::model::stage::Stage;

/// `None` if nothing shows that the login was refused. `asked_again`: the page asks for what was just given.
/// `had_captcha`: the form was sent without solving the CAPTCHA beside it.
pub fn of_login(answer: &ExchangeRef, words: &str, asked_again: bool, had_captcha: bool) -> Option<Stop> {
    let refused = answer.status_in(&[400, 401, 403, 422]);
    if !refused && !asked_again {
        return None;
    }
    let stop = |why: Ending, what: &str| {
        Some(Stop::new(Stage::Authorize, why, format!("{what}: {}", describe::exchange(answer))).at(answer))
    };
    if had_captcha || signatures::bot_check(answer).is_some() {
        return stop(Obstacle::BotCheck.into(), "sign-in needs a person, for a CAPTCHA or a check for bots");
    }
    if refused && button_labels::wants_a_captcha(words) && !button_labels::faults_the_credentials(words) {
        return Some(doubt(answer, words));
    }
    // Only 401 says by itself that it is about the credentials.
    if !asked_again && !answer.status_in(&[401]) && button_labels::faults_the_request(words) {
        return Some(doubt(answer, words));
    }
    stop(Cause::LoginRefused.into(), "the login was refused")
}

/// For a page that only a person could judge.
pub fn doubt(answer: &ExchangeRef, words: &str) -> Stop {
    let detail = format!(
        "sign-in needs a person: the login was answered with {} at {}, and only the page's words say why: \"{}\"",
        answer.status().unwrap_or_default(),
        describe::place(&answer.request.url),
        text::excerpt(words)
    );
    let obstacle = if button_labels::wants_a_captcha(words) { Obstacle::BotCheck } else { Obstacle::Doubt };
    Stop::new(Stage::Authorize, obstacle, detail).at(answer)
}

/// Whether a field's name says that it takes a code which is valid once.
pub fn is_second_factor(name: &str) -> bool {
    button_labels::says(name, "otp|totp|mfa|2fa|one time code|verification|authenticator|code|passcode")
}

/// Whether a request holds a password, and where.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carried {
    No,
    InUrl,
    InBodyOrHeader,
}

/// Looks for the `passwords` as a page's script would plainly write them. One that means to hide them can.
pub fn carried(request: &Request, passwords: &[String]) -> Carried {
    // In a URL only a whole value counts, since a password such as `admin` may well be in a path.
    if request.url.query_pairs().any(|(_, value)| passwords.iter().any(|password| *password == value)) {
        return Carried::InUrl;
    }
    let body = String::from_utf8_lossy(&request.body);
    let mut texts = vec![text::percent_decoded(&body.replace('+', " ")), text::percent_decoded(&body), body.into()];
    let basic =
        request.headers.get("authorization").and_then(|value| STANDARD.decode(value.strip_prefix("Basic ")?).ok());
    texts.extend(basic.map(|pair| String::from_utf8_lossy(&pair).into_owned()));
    for password in passwords {
        let quoted = Value::from(password.as_str()).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_a_header = request.headers.iter().any(|(_, value)| value == password);
        if in_a_header || texts.iter().any(|text| text.contains(password) || text.contains(in_json)) {
            return Carried::InBodyOrHeader;
        }
    }
    Carried::No
}

#[cfg(test)]
mod tests {
    use http::Method;
    use serde_json::json;

    use super::*;
    use crate::model::exchange::Kind;

    #[test]
    fn a_password_is_found_however_a_script_writes_it() {
        const PASSWORD: &str = "a \"b\"+é&";
        let post = || Request::new("c", Kind::Browser, Method::POST, &"https://as.test/in".parse().unwrap());
        let found = |request: &Request| carried(request, &[PASSWORD.to_owned()]);
        let basic = format!("Basic {}", STANDARD.encode(format!("me:{PASSWORD}")));
        for request in
            [post().json(&json!([PASSWORD])), post().form(&[("p", PASSWORD)]), post().header("authorization", &basic)]
        {
            assert_eq!(found(&request), Carried::InBodyOrHeader, "{request:?}");
        }
        let mut request = post().json(&json!("other"));
        assert_eq!(found(&request), Carried::No);
        request.url.query_pairs_mut().append_pair("p", PASSWORD);
        assert_eq!(found(&request), Carried::InUrl);
    }
}
