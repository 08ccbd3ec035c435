//! The authorization request, from the login page to the redirect with a code.

use crate::check::attribution::blame_for;
use crate::check::{Check, Presence, Rule, rfc};
use crate::model::record::{Cause, Journey};
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[
    Check {
        id: "authorize.code",
        stage: Some(Stage::Authorize),
        holds: "the authorization request ends in a redirect with a code",
        fix: "look up this error in the authorization server's log; check the client's redirect URI, \
              scopes and resource",
        reference: rfc!("6749#section-4.1.2"),
        presence: Presence::Always,
        rule: Rule::Stage(got_a_code),
    },
    Check {
        id: "authorize.state",
        stage: Some(Stage::Authorize),
        holds: "the redirect returns the client's state",
        fix: "carry `state` through the login, and return it unchanged",
        reference: rfc!("6749#section-4.1.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::State, Party::AuthServer)),
    },
    Check {
        id: "authorize.iss",
        stage: Some(Stage::Authorize),
        holds: "the redirect's iss is the issuer, and is there if promised",
        fix: "send `iss`, identical to the metadata's issuer, with every redirect",
        reference: rfc!("9207#section-2.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::Iss, Party::AuthServer)),
    },
    Check {
        id: "authorize.login",
        stage: Some(Stage::Authorize),
        holds: "the login form accepts the fields of [login]",
        fix: "check the names and values under [login] fields; the password was tried at most once",
        reference: rfc!("6749#section-3.1"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::LoginRefused, Party::Config)),
    },
    Check {
        id: "authorize.form-action",
        stage: Some(Stage::Authorize),
        holds: "the consent page's Content-Security-Policy lets the browser go back to the client",
        fix: "add the client's redirect origin to form-action, or drop that directive on the login and consent pages",
        reference: "https://www.w3.org/TR/CSP3/#directive-form-action",
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::FormAction, Party::AuthServer)),
    },
    Check {
        id: "authorize.repost",
        stage: Some(Stage::Authorize),
        holds: "a form is answered with 302 or 303, so that the browser does not post it on",
        fix: "answer the form with 303, not 307 or 308",
        reference: rfc!("9700#section-4.12"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| blame_for(stop, Cause::Repost, Party::AuthServer)),
    },
];

fn got_a_code(journey: &Journey) -> String {
    format!("got a code for the scope \"{}\"", journey.sign_in.scope.as_deref().unwrap_or_default())
}
