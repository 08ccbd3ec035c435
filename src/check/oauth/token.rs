//! Getting a token, and the server's refusal of one.

use crate::base::text;
use crate::check::{AUTHORIZATION, Check, Finding, Presence, Rule, attribution, rfc};
use crate::inspect::{challenge, signatures, token};
use crate::model::contract::{BearerSource, login_command};
use crate::model::describe::{self, place};
use crate::model::exchange::{Exchange, Kind};
use crate::model::record::{Journey, Stop};
use crate::model::stage::{Party, Stage};

pub const CHECKS: &[Check] = &[
    Check {
        id: "token.issued",
        stage: Some(Stage::Token),
        holds: "the code is exchanged for an access token",
        fix: "look up this error in the authorization server's log; check client authentication, PKCE and the resource",
        reference: rfc!("6749#section-5.1"),
        presence: Presence::Always,
        rule: Rule::Stage(issued),
    },
    Check {
        id: "token.answer",
        stage: Some(Stage::Token),
        holds: "the token answer is well formed",
        fix: "follow RFC 6749 in the token answer",
        reference: rfc!("6749#section-5.1"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.sign_in.grant.is_some()),
    },
    Check {
        id: "token.first-use",
        stage: Some(Stage::Token),
        holds: "a new token works without a refresh",
        fix: "accept a token from the moment it is issued",
        reference: AUTHORIZATION,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.sign_in.grant.is_some() && journey.passed(Stage::Calls)),
    },
    Check {
        id: "token.accepted",
        stage: None,
        holds: "the server accepts the token",
        fix: "make the server's expected issuer and audience those that the authorization server puts in its tokens",
        reference: AUTHORIZATION,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(token_refused),
    },
];

fn issued(journey: &Journey) -> String {
    if journey.sign_in.grant.as_ref().is_some_and(|grant| grant.refresh.is_some()) {
        "got an access token and a refresh token".to_owned()
    } else {
        "got an access token".to_owned()
    }
}

/// The audiences of a JWT that was not issued for this server.
pub fn wrong_audience(journey: &Journey) -> Option<Vec<String>> {
    let endpoint = place(&journey.sign_in.challenge.as_ref()?.request.url);
    let audiences = token::audiences(journey.token()?)?;
    let names_endpoint =
        audiences.iter().any(|audience| audience.trim_end_matches('/') == endpoint.trim_end_matches('/'));
    if names_endpoint { None } else { Some(audiences) }
}

fn token_refused(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange = stop.exchange.as_ref()?;
    if exchange.request.kind != Kind::Mcp || !stop.needs_attribution() {
        return None;
    }
    let refusal = describe::exchange(exchange);
    if let Some(key) = &journey.sign_in.key
        && (exchange.status_in(&[401]) || (exchange.status_in(&[403]) && journey.handshake.is_none()))
    {
        let fix = format!("check the names and values of {}: the key may be mistyped, or revoked", key.source);
        return Some(Finding::fail(Party::Config, format!("the server refuses {}: {refusal}", key.source)).fix(fix));
    }
    if !exchange.status_in(&[401]) && !wants_more_scope(exchange) {
        return new_token_forbidden(journey, exchange);
    }
    if journey.controls.shows_unshared_tokens() {
        let message = format!(
            "one token is taken on some connections and refused on others, as by replicas that differ: {refusal}"
        );
        let fix = "give all replicas one token store, or the same signing keys";
        return Some(Finding::fail(Party::Server, message).fix(fix));
    }
    let sign_in = &journey.sign_in;
    // A scope that is too narrow was the user's choice, however new the token.
    let is_fresh = sign_in.bearer.as_ref().is_some_and(|bearer| bearer.is_fresh) && !wants_more_scope(exchange);
    if sign_in.grant.is_some() || is_fresh {
        return Some(new_token_refused(journey, exchange));
    }
    if let Some(bearer) = &sign_in.bearer {
        return Some(given_token_refused(journey, exchange, &bearer.source));
    }
    if let Some(token) = sign_in.unseen_token {
        let sent_a_token = exchange.request.headers.get("authorization").is_some();
        if !sent_a_token {
            return None;
        }
        let party = if token.was_issued { Party::ServerOrProxy } else { Party::Unknown };
        let message = format!("the server refuses the client's token, and no other followed: {refusal}");
        return Some(Finding::fail(party, message));
    }
    let header = BearerSource::Given("the Authorization of --header".to_owned());
    Some(given_token_refused(journey, exchange, &header))
}

/// The handshake drew a 401 without a token, and draws a bare 403 with the new one, whatever else is changed.
fn new_token_forbidden(journey: &Journey, exchange: &Exchange) -> Option<Finding> {
    let Journey { sign_in, controls, .. } = journey;
    let was_challenged = sign_in.challenge.as_ref().is_some_and(|challenge| challenge.status_in(&[401]));
    let is_at_the_door = exchange.status_in(&[403]) && journey.handshake.is_none() && sign_in.grant.is_some();
    let is_for_all = controls.culprit().is_none() && !controls.others_passed && controls.repeat_passed == Some(false);
    if !was_challenged || !is_at_the_door || !is_for_all {
        return None;
    }
    let refusal = describe::exchange(exchange);
    let message = format!("the server asks for a token, and then forbids the one that was just issued: {refusal}");
    let fix = "check the token's audience and scopes, and that this user may use the server; else look for a rule \
               about Host or Origin that applies only after the token is checked";
    Some(Finding::fail(attribution::sender(exchange), message).fix(fix))
}

fn wants_more_scope(exchange: &Exchange) -> bool {
    exchange.status_in(&[403]) && challenge::read(exchange).wants_more_scope()
}

/// For a token that the user gave or saved.
fn given_token_refused(journey: &Journey, exchange: &Exchange, source: &BearerSource) -> Finding {
    let mut fix = match source {
        BearerSource::Saved(scope) => format!("run `{}` again", login_command(scope.as_deref())),
        BearerSource::Machine(name) if wants_more_scope(exchange) => {
            format!("give [scope.{name}] the oauth_scope that the server asks for")
        }
        BearerSource::Machine(_) => {
            "give each scope a client_id of its own: the next scope's token may have revoked this one".to_owned()
        }
        BearerSource::Given(_) => {
            format!("renew {source}: the token has expired, lacks a scope, or is for another server")
        }
    };
    if journey.controls.no_token.as_ref().is_some_and(|without| signatures::alike(exchange, without)) {
        fix += "; if it is good, check that the proxy passes the Authorization header on";
    }
    Finding::fail(Party::Config, format!("the server refuses {source}: {}", describe::exchange(exchange))).fix(fix)
}

/// For a token that the client has just been issued.
fn new_token_refused(journey: &Journey, exchange: &Exchange) -> Finding {
    let refusal = describe::exchange(exchange);
    let too_narrow = wants_more_scope(exchange);
    if too_narrow && !journey.profile.behaviour.oauth.steps_up_in_handshake && journey.handshake.is_none() {
        let message =
            "the scope that the server names is too narrow for the handshake, and this client asks for no more";
        return Finding::fail(Party::Server, format!("{message}: {refusal}"))
            .fix("name in the first challenge all the scopes that the handshake needs");
    }
    if let Some(culprit) = journey.controls.culprit() {
        return Finding::fail(Party::AuthServer, format!("the server refuses the new token: {refusal}"))
            .decided_by(culprit)
            .fix(culprit.difference.fix());
    }
    if too_narrow {
        return Finding::fail(Party::Server, format!("the token's scope is never enough: {refusal}")).fix(
            "name in the challenge all the scopes that the request needs, and have the authorization server grant them",
        );
    }
    if let Some(audiences) = wrong_audience(journey) {
        let audiences = text::list(audiences);
        let message =
            format!("the server refuses the new token, whose audience is [{audiences}], not this endpoint: {refusal}");
        return Finding::fail(Party::AuthServer, message)
            .fix("have the authorization server honour `resource` (RFC 8707), and put the endpoint's URL in `aud`");
    }
    let message = format!(
        "the server refuses the token that its own authorization server has just issued, perhaps for its audience: \
         {refusal}"
    );
    Finding::fail(Party::Server, message)
}
