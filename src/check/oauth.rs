//! Sign-in, from the challenge to the token.

use super::Presence;
use super::{AUTHORIZATION, Check, Finding, Rule, SECURITY, rfc, spec};
use crate::base::text;
use crate::inspect::{challenge, token};
use crate::model::contract::BearerSource;
use crate::model::describe::{self, place};
use crate::model::exchange::Kind;
use crate::model::oauth::Origin;
use crate::model::record::{Cause, Journey, Stop};
use crate::model::stage::{Party, Stage};

const DISCOVERY: &str = spec!("2026-07-28/basic/authorization/authorization-server-discovery");
const REGISTRATION: &str = spec!("2026-07-28/basic/authorization/client-registration");

pub const REGISTRATION_ANSWER: &str = "register.answer";

pub const CHECKS: &[Check] = &[
    Check {
        id: "discovery.metadata",
        stage: Some(Stage::Discovery),
        holds: "the client finds the authorization server's endpoints",
        fix: "serve resource metadata (RFC 9728) that lists the authorization server, and that server's own metadata (RFC 8414); a server that only takes a fixed token is tested with --header 'Authorization: Bearer …'",
        reference: DISCOVERY,
        presence: Presence::Always,
        rule: Rule::Stage(|journey| {
            match journey.sign_in.discovery.as_ref().and_then(|discovery| discovery.server.as_ref()) {
                Some(server) => format!("found {}", place(&server.exchange.request.url)),
                None => "the guessed endpoints answer".to_owned(),
            }
        }),
    },
    Check {
        id: "discovery.challenge",
        stage: Some(Stage::Discovery),
        holds: "the 401 carries a well-formed Bearer challenge",
        fix: "send WWW-Authenticate: Bearer with resource_metadata",
        reference: rfc!("9728#section-5.1"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Discovery)),
    },
    Check {
        id: "discovery.well-known",
        stage: Some(Stage::Discovery),
        holds: "both metadata documents are where they should be",
        fix: "serve each document at its well-known URL",
        reference: DISCOVERY,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| journey.passed(Stage::Discovery)),
    },
    Check {
        id: "discovery.resource",
        stage: Some(Stage::Discovery),
        holds: "the metadata's resource is the endpoint's URL",
        fix: "set `resource` to the endpoint's URL exactly as users type it",
        reference: rfc!("9728#section-3.3"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_resource_metadata),
    },
    Check {
        id: "discovery.issuer",
        stage: Some(Stage::Discovery),
        holds: "both documents name the same issuer",
        fix: "make `issuer` identical to the entry in `authorization_servers`",
        reference: rfc!("8414#section-3.3"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| has_resource_metadata(journey) && has_server_metadata(journey)),
    },
    Check {
        id: "discovery.pkce",
        stage: Some(Stage::Discovery),
        holds: "the metadata advertises PKCE with S256",
        fix: "list S256 in code_challenge_methods_supported",
        reference: SECURITY,
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_server_metadata),
    },
    Check {
        id: "discovery.fields",
        stage: Some(Stage::Discovery),
        holds: "the metadata has its required fields, and no null",
        fix: "follow RFC 8414 and RFC 9728 in the metadata",
        reference: rfc!("8414#section-2"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(has_server_metadata),
    },
    Check {
        id: "discovery.catch-all",
        stage: Some(Stage::Discovery),
        holds: "the well-known URLs do not fall through to a web app",
        fix: "route /.well-known/oauth-* to the MCP server, ahead of the web app's catch-all",
        reference: rfc!("9728#section-3.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| {
            let exchange = stop
                .exchange
                .as_ref()
                .filter(|exchange| stop.is(Cause::NoMetadata) && exchange.succeeded() && exchange.is_html())?;
            let party =
                if exchange.request.kind == Kind::IssuerMetadata { Party::AuthServer } else { Party::ServerOrProxy };
            Some(Finding::fail(
                party,
                format!("an HTML page came in place of metadata: {}", describe::exchange(exchange)),
            ))
        }),
    },
    Check {
        id: "discovery.https",
        stage: Some(Stage::Discovery),
        holds: "behind TLS, the challenge and the metadata hold only https:// URLs",
        fix: "tell the server its public URL, or have it trust the proxy's X-Forwarded-Proto and X-Forwarded-Host",
        reference: SECURITY,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| {
            let party = if stop.exchange.as_ref().is_some_and(|exchange| exchange.request.kind == Kind::IssuerMetadata)
            {
                Party::AuthServer
            } else {
                Party::ServerOrProxy
            };
            because(stop, Cause::InsecureUrl, party)
        }),
    },
    Check {
        id: "register.client",
        stage: Some(Stage::Register),
        holds: "the client gets a client id",
        fix: "allow dynamic registration (RFC 7591) with this client's redirect URI, or support metadata documents; or give a pre-registered client under [client.NAME]",
        reference: REGISTRATION,
        presence: Presence::Always,
        rule: Rule::Stage(registered),
    },
    Check {
        id: REGISTRATION_ANSWER,
        stage: Some(Stage::Register),
        holds: "the registration's answer is well formed",
        fix: "answer 201 with all registered metadata, and leave unset fields out",
        reference: rfc!("7591#section-3.2.1"),
        presence: Presence::ForEachFault,
        rule: Rule::Quirks(|journey| {
            journey
                .sign_in
                .client
                .as_ref()
                .is_some_and(|client| matches!(client.origin, Origin::Registered | Origin::Shared))
        }),
    },
    Check {
        id: "register.kept",
        stage: None,
        holds: "a registration from an earlier run still works",
        fix: "keep registrations in storage that outlives a deploy; users who connected before must now connect again",
        reference: REGISTRATION,
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|journey, stop| {
            journey.controls.new_registration_passed.then(|| Finding::fail(Party::AuthServer, format!("the server has lost the client that an earlier run registered, and a new registration works: {}", stop.detail)))
        }),
    },
    Check {
        id: "authorize.code",
        stage: Some(Stage::Authorize),
        holds: "the authorization request ends in a redirect with a code",
        fix: "look up this error in the authorization server's log; check the client's redirect URI, scopes and resource",
        reference: rfc!("6749#section-4.1.2"),
        presence: Presence::Always,
        rule: Rule::Stage(|journey| {
            format!("got a code for the scope \"{}\"", journey.sign_in.scope.as_deref().unwrap_or_default())
        }),
    },
    Check {
        id: "authorize.state",
        stage: Some(Stage::Authorize),
        holds: "the redirect returns the client's state",
        fix: "carry `state` through the login, and return it unchanged",
        reference: rfc!("6749#section-4.1.2"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| because(stop, Cause::State, Party::AuthServer)),
    },
    Check {
        id: "authorize.iss",
        stage: Some(Stage::Authorize),
        holds: "the redirect's iss is the issuer, and is there if promised",
        fix: "send `iss`, identical to the metadata's issuer, with every redirect",
        reference: rfc!("9207#section-2.4"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| because(stop, Cause::Iss, Party::AuthServer)),
    },
    Check {
        id: "authorize.login",
        stage: Some(Stage::Authorize),
        holds: "the login form accepts the fields of [login]",
        fix: "check the names and values under [login] fields; the password was tried at most once",
        reference: rfc!("6749#section-3.1"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| because(stop, Cause::LoginRefused, Party::Config)),
    },
    Check {
        id: "authorize.form-action",
        stage: Some(Stage::Authorize),
        holds: "the consent page's Content-Security-Policy lets the browser go back to the client",
        fix: "add the client's redirect origin to form-action, or drop that directive on the login and consent pages",
        reference: "https://www.w3.org/TR/CSP3/#directive-form-action",
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| because(stop, Cause::FormAction, Party::AuthServer)),
    },
    Check {
        id: "authorize.repost",
        stage: Some(Stage::Authorize),
        holds: "a form is answered with 302 or 303, so that the browser does not post it on",
        fix: "answer the form with 303, not 307 or 308",
        reference: rfc!("9700#section-4.12"),
        presence: Presence::InPlaceOfStage,
        rule: Rule::Cause(|_, stop| because(stop, Cause::Repost, Party::AuthServer)),
    },
    Check {
        id: "token.issued",
        stage: Some(Stage::Token),
        holds: "the code is exchanged for an access token",
        fix: "look up this error in the authorization server's log; check client authentication, PKCE and the resource",
        reference: rfc!("6749#section-5.1"),
        presence: Presence::Always,
        rule: Rule::Stage(|journey| {
            format!(
                "got an access token{}",
                if journey.sign_in.grant.as_ref().is_some_and(|grant| grant.refresh.is_some()) {
                    " and a refresh token"
                } else {
                    ""
                }
            )
        }),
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

fn because(stop: &Stop, why: Cause, party: Party) -> Option<Finding> {
    (stop.is(why)).then(|| Finding::fail(party, &stop.detail))
}

fn has_resource_metadata(journey: &Journey) -> bool {
    journey.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.resource.is_some())
}

fn has_server_metadata(journey: &Journey) -> bool {
    journey.sign_in.discovery.as_ref().is_some_and(|discovery| discovery.server.is_some())
}

fn registered(journey: &Journey) -> String {
    let Some(client) = &journey.sign_in.client else { return String::new() };
    let how = match client.origin {
        Origin::Registered => "registered dynamically",
        Origin::Shared => "was handed a client that existed already",
        Origin::Kept => "reused the registration of an earlier run",
        Origin::Static => "used the pre-registered client",
        Origin::Document => "used its client ID metadata document",
    };
    format!(
        "{how}, with {}{}",
        client.redirect_uri,
        client.note.as_ref().map(|note| format!("; {note}")).unwrap_or_default()
    )
}

/// The audiences of a JWT that was not issued for this server.
pub(super) fn wrong_audience(journey: &Journey) -> Option<Vec<String>> {
    let endpoint = place(&journey.sign_in.challenge.as_ref()?.request.url);
    token::audiences(&journey.sign_in.grant.as_ref()?.access).filter(|audiences| {
        !audiences.iter().any(|audience| audience.trim_end_matches('/') == endpoint.trim_end_matches('/'))
    })
}

fn token_refused(journey: &Journey, stop: &Stop) -> Option<Finding> {
    let exchange =
        stop.exchange.as_ref().filter(|exchange| exchange.request.kind == Kind::Mcp && stop.needs_attribution())?;
    let too_narrow = exchange.status_in(&[403]) && challenge::read(exchange).wants_more_scope();
    let refusal = Some(describe::exchange(exchange)).filter(|_| exchange.status_in(&[401]) || too_narrow)?;
    let given = |source: &BearerSource| {
        let mut fix = if *source == BearerSource::Saved {
            "run `mcp-smoke login` again".to_owned()
        } else {
            format!("renew {source}: the token has expired, lacks a scope, or is for another server")
        };
        if journey
            .controls
            .no_token
            .as_ref()
            .is_some_and(|without| crate::inspect::signatures::alike(exchange, without))
        {
            fix += "; if it is good, check that the proxy passes the Authorization header on";
        }
        Finding::fail(Party::Config, format!("the server refuses {source}: {refusal}")).fix(fix)
    };
    Some(match (&journey.sign_in.grant, &journey.sign_in.bearer, journey.controls.culprit(), wrong_audience(journey)) {
        _ if journey.controls.shows_unshared_tokens() => Finding::fail(
            Party::Server,
            format!(
                "one token is taken on some connections and refused on others, as by replicas that differ: {refusal}"
            ),
        )
        .fix("give all replicas one token store, or the same signing keys"),
        (None, None, ..)
            if journey.sign_in.unseen_token.is_some() && exchange.request.headers.get("authorization").is_none() =>
        {
            return None;
        }
        (None, None, ..) if let Some(token) = journey.sign_in.unseen_token => Finding::fail(
            if token.was_issued { Party::ServerOrProxy } else { Party::Unknown },
            format!("the server refuses the client's token, and no other followed: {refusal}"),
        ),
        (None, Some(bearer), ..) => given(&bearer.source),
        (None, None, ..) => given(&BearerSource::Given("the Authorization of --header".to_owned())),
        _ if too_narrow && !journey.profile.behaviour.oauth.steps_up_in_handshake && journey.handshake.is_none() => {
            let message =
                "the scope that the server names is too narrow for the handshake, and this client asks for no more";
            Finding::fail(Party::Server, format!("{message}: {refusal}"))
                .fix("name in the first challenge all the scopes that the handshake needs")
        }
        (_, _, None, _) if too_narrow => Finding::fail(
            Party::Server,
            format!("the token's scope is never enough: {refusal}"),
        )
        .fix(
            "name in the challenge all the scopes that the request needs, and have the authorization server grant them",
        ),
        (_, _, Some(culprit), _) => {
            Finding::fail(Party::AuthServer, format!("the server refuses the new token: {refusal}"))
                .decided_by(culprit)
                .fix(culprit.difference.fix())
        }
        (.., Some(audiences)) => Finding::fail(
            Party::AuthServer,
            format!(
                "the server refuses the new token, whose audience is [{}], not this endpoint: {refusal}",
                text::list(audiences)
            ),
        )
        .fix("have the authorization server honour `resource` (RFC 8707), and put the endpoint's URL in `aud`"),
        _ => Finding::fail(
            Party::Server,
            format!(
                "the server refuses the token that its own authorization server has just issued, perhaps for its audience: {refusal}"
            ),
        ),
    })
}
