//! Getting a client id.

use crate::check::{Check, Finding, Presence, Rule, rfc, spec};
use crate::model::oauth::Origin;
use crate::model::record::{Difference, Journey, Stop};
use crate::model::stage::{Party, Stage};

const REGISTRATION: &str = spec!("2026-07-28/basic/authorization/client-registration");

pub const ANSWER_ID: &str = "register.answer";

pub const CHECKS: &[Check] = &[
    Check {
        id: "register.client",
        stage: Some(Stage::Register),
        holds: "the client gets a client id",
        fix: "allow dynamic registration (RFC 7591) with this client's redirect URI, or support metadata documents; \
              or give a pre-registered client under [client.NAME]",
        reference: REGISTRATION,
        presence: Presence::Always,
        rule: Rule::Stage(registered),
    },
    Check {
        id: ANSWER_ID,
        stage: Some(Stage::Register),
        holds: "the registration's answer is well formed",
        fix: "answer 201 with all registered metadata, and leave unset fields out",
        reference: rfc!("7591#section-3.2.1"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(registered_in_this_run),
    },
    Check {
        id: "register.kept",
        stage: None,
        holds: "a registration from an earlier run still works",
        fix: "keep registrations in storage that outlives a deploy; users who connected before must now connect again",
        reference: REGISTRATION,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(lost_registration),
    },
];

fn registered(journey: &Journey) -> String {
    let Some(client) = &journey.sign_in.client else { return String::new() };
    let how = match client.origin {
        Origin::Registered => "registered dynamically",
        Origin::Shared => "was handed a client that existed already",
        Origin::Kept => "reused the registration of an earlier run",
        Origin::Static => "used the pre-registered client",
        Origin::Document => "used its client ID metadata document",
    };
    match &client.note {
        Some(note) => format!("{how}, with {}; {note}", client.redirect_uri),
        None => format!("{how}, with {}", client.redirect_uri),
    }
}

/// Whether the authorization endpoint turned a client that goes by its document away, before any login.
pub fn document_was_refused(journey: &Journey) -> bool {
    let sign_in = &journey.sign_in;
    let (Some(client), Some(discovery), Some(stop)) = (&sign_in.client, &sign_in.discovery, journey.failure()) else {
        return false;
    };
    if client.origin != Origin::Document || stop.stage != Stage::Authorize {
        return false;
    }
    if let Some(culprit) = journey.controls.culprit() {
        return culprit.difference == Difference::ClientIdentity;
    }
    let Some(answer) = &stop.exchange else { return false };
    let is_its_own = answer.request.url.path() == discovery.endpoints.authorization.path();
    let error = answer.json()["error"].as_str().map(str::to_owned);
    is_its_own && answer.status_in(&[400, 401, 404]) && error.is_none_or(|error| error.contains("client"))
}

fn registered_in_this_run(journey: &Journey) -> bool {
    journey.sign_in.client.as_ref().is_some_and(|client| matches!(client.origin, Origin::Registered | Origin::Shared))
}

fn lost_registration(journey: &Journey, stop: &Stop) -> Option<Finding> {
    if !journey.controls.new_registration_passed {
        return None;
    }
    let message = format!(
        "the server has lost the client that an earlier run registered, and a new registration works: {}",
        stop.detail
    );
    Some(Finding::fail(Party::AuthServer, message))
}
