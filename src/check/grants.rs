//! Whether the authorization server keeps its promises.

use super::{Check, Finding, Rule, SECURITY, rfc};
use crate::record::{GrantProbes, Record, Redemption, Stop, Why};
use crate::stage::{Party, Stage};
use crate::{describe, text};

pub const PKCE: Check = Check {
    id: "guards.pkce",
    stage: Some(Stage::Guards),
    holds: "a code is redeemed only with its PKCE verifier",
    fix: "require code_challenge, and compare code_verifier with it at the token endpoint",
    reference: rfc!("7636#section-4.6"),
    rule: Rule::Server(|_, record| vec![pkce(&record.grants)]),
};

pub const CODE_REPLAY: Check = Check {
    id: "guards.code-replay",
    stage: Some(Stage::Guards),
    holds: "a code is redeemed only once",
    fix: "delete a code when it is redeemed",
    reference: rfc!("6749#section-4.1.2"),
    rule: Rule::Server(|_, record| {
        vec![must_be_refused(&record.grants.replayed_code, "an authorization code can be redeemed twice")]
    }),
};

pub const REDIRECT_URI: Check = Check {
    id: "guards.redirect-uri",
    stage: Some(Stage::Guards),
    holds: "the browser is sent only to a registered redirect URI",
    fix: "compare redirect_uri with the registered ones, and show an error page when it differs",
    reference: SECURITY,
    rule: Rule::Server(|_, record| vec![redirect_uri(&record.grants)]),
};

pub const REFRESH: Check = Check {
    id: "guards.refresh",
    stage: Some(Stage::Guards),
    holds: "clients get a refresh token, and it works",
    fix: "accept the refresh_token grant, with `resource`, from every client that was given a refresh token",
    reference: rfc!("6749#section-6"),
    rule: Rule::Server(|_, record| vec![refresh(record)]),
};

pub const ROTATION: Check = Check {
    id: "guards.refresh-race",
    stage: Some(Stage::Guards),
    holds: "two refreshes at one moment do not end the grant",
    fix: "allow a few seconds in which a spent refresh token does not revoke its successor",
    reference: rfc!("9700#section-4.14.2"),
    rule: Rule::Server(|_, record| {
        vec![match &record.grants.after_reuse {
            None => Finding::skip("no refresh token of our own client was rotated"),
            Some(Ok(_)) => Finding::pass("the grant survives"),
            Some(Err(stop)) if is_refusal(stop) => at(
                Finding::warn(
                    Party::AuthServer,
                    "a spent refresh token, sent again at once, revokes its successor: a client that refreshes twice is signed out",
                ),
                stop,
            ),
            Some(Err(stop)) => inconclusive(stop),
        }]
    }),
};

pub const CHECKS: &[Check] = &[PKCE, CODE_REPLAY, REDIRECT_URI, REFRESH, ROTATION];

const NO_GRANT: &str = "no client that this tester registered could sign in";

/// Only the server's own no counts: a crash, a rate limit or silence proves nothing.
fn is_refusal(stop: &Stop) -> bool {
    stop.why == Why::Denied
        || stop.exchange.as_ref().is_some_and(|answer| {
            answer.status_in(&[400, 401, 403, 404, 422]) || (answer.succeeded() && answer.json()["error"].is_string())
        })
}

fn at(finding: Finding, stop: &Stop) -> Finding {
    Finding { exchange: stop.exchange.clone(), ..finding }
}

fn inconclusive(stop: &Stop) -> Finding {
    Finding::skip(format!("inconclusive: {}", stop.detail))
}

fn must_be_refused(redemption: &Option<Redemption>, otherwise: &str) -> Finding {
    match redemption {
        None => Finding::skip(NO_GRANT),
        Some(Ok(grant)) => Finding::fail(Party::AuthServer, otherwise).at(&grant.exchange),
        Some(Err(stop)) if is_refusal(stop) => Finding::pass("refused"),
        Some(Err(stop)) => inconclusive(stop),
    }
}

fn pkce(grants: &GrantProbes) -> Finding {
    let wrong =
        must_be_refused(&grants.wrong_verifier, "PKCE is not enforced: a code is redeemed with a wrong verifier");
    let absent = must_be_refused(&grants.no_verifier, "PKCE is not enforced: a code is redeemed with no verifier");
    // Every MCP client sends a challenge, so its being optional endangers none of them by itself.
    let optional = grants.no_challenge.iter().flatten().map(|grant| {
        Finding::warn(
            Party::AuthServer,
            "PKCE is optional: a public client gets a token with no challenge and no verifier",
        )
        .at(&grant.exchange)
    });
    let worst = [absent, wrong]
        .into_iter()
        .chain(optional)
        .max_by_key(|finding| (finding.verdict != super::Verdict::Pass, finding.verdict));
    worst.unwrap_or_else(|| Finding::skip(NO_GRANT))
}

fn redirect_uri(grants: &GrantProbes) -> Finding {
    match &grants.foreign_redirect {
        None => Finding::skip(NO_GRANT),
        Some(Ok((true, exchange))) => {
            Finding::fail(Party::AuthServer, "a code is sent to a redirect URI that the client never registered")
                .at(exchange)
        }
        Some(Ok((false, exchange))) => Finding::warn(
            Party::AuthServer,
            "an error is sent to a redirect URI that the client never registered: an open redirect",
        )
        .at(exchange),
        Some(Err(stop)) if is_refusal(stop) => Finding::pass("refused"),
        Some(Err(stop)) => inconclusive(stop),
    }
}

fn refresh(record: &Record) -> Finding {
    let refreshes = &record.grants.refreshes;
    let failed: Vec<(&str, &Stop)> = refreshes
        .iter()
        .filter_map(|refresh| Some((refresh.client.as_str(), refresh.outcome.as_ref().err()?)))
        .collect();
    let broken: Vec<&(&str, &Stop)> = failed.iter().filter(|(_, stop)| !stop.is_unfinished()).collect();
    let useless = refreshes.iter().find_map(|refresh| refresh.refusal());
    let without: Vec<_> = record
        .journeys
        .iter()
        .filter_map(|journey| {
            Some((&journey.profile.name, journey.grant.as_ref().filter(|grant| grant.refresh.is_none())?))
        })
        .collect();
    if let Some((_, stop)) = broken.first() {
        let party = stop.exchange.as_deref().map_or(Party::AuthServer, crate::attribution::sender);
        return at(
            Finding::fail(
                party,
                format!(
                    "the refresh token of {} does not work: {}",
                    text::list(broken.iter().map(|(client, _)| client)),
                    stop.detail
                ),
            ),
            stop,
        );
    }
    match (useless, without.first(), failed.first()) {
        (Some(answer), ..) => Finding::fail(
            Party::AuthServer,
            format!("the server refuses a token that came from a refresh: {}", describe::exchange(answer)),
        )
        .fix("give refreshed tokens the audience and scope of the first")
        .at(answer),
        (_, Some((_, grant)), _) => {
            let when = grant.expires_in.map(|seconds| format!(" after {seconds} s")).unwrap_or_default();
            let message = format!(
                "no refresh token for {}: users must sign in again when the access token expires{when}",
                text::list(without.iter().map(|(name, _)| name))
            );
            Finding::warn(Party::AuthServer, message)
                .fix("issue refresh tokens to clients that register the refresh_token grant")
        }
        (.., Some((_, stop))) => inconclusive(stop),
        _ if refreshes.is_empty() => Finding::skip("no client signed in"),
        _ => Finding::pass(format!("refreshed for {}", text::count(refreshes.len(), "client"))),
    }
}
