//! Whether the authorization server keeps its promises.

use super::{Check, Finding, Presence, Rule, SECURITY, Verdict, attribution, rfc};
use crate::base::text;
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Kind};
use crate::model::record::{Cause, Record, Redemption, Stop};
use crate::model::stage::{Party, Stage};

/// The OAuth errors that say nothing about the request.
const NO_VERDICT: [&str; 3] = ["server_error", "temporarily_unavailable", "slow_down"];

pub const PKCE: Check = Check {
    id: "guards.pkce",
    stage: Some(Stage::Guards),
    holds: "a code is redeemed only with its PKCE verifier",
    fix: "require code_challenge, and compare code_verifier with it at the token endpoint",
    reference: rfc!("7636#section-4.6"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![pkce(record)]),
};

pub const CODE_REPLAY: Check = Check {
    id: "guards.code-replay",
    stage: Some(Stage::Guards),
    holds: "a code is redeemed only once",
    fix: "delete a code when it is redeemed",
    reference: rfc!("6749#section-4.1.2"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![code_replay(record)]),
};

pub const REDIRECT_URI: Check = Check {
    id: "guards.redirect-uri",
    stage: Some(Stage::Guards),
    holds: "the browser is sent only to a registered redirect URI",
    fix: "compare redirect_uri with the registered ones, and show an error page when it differs",
    reference: SECURITY,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![redirect_uri(record)]),
};

pub const REFRESH: Check = Check {
    id: "guards.refresh",
    stage: Some(Stage::Guards),
    holds: "clients get a refresh token, and it works",
    fix: "accept the refresh_token grant, with `resource`, from every client that was given a refresh token",
    reference: rfc!("6749#section-6"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![refresh(record)]),
};

pub const ROTATION: Check = Check {
    id: "guards.refresh-race",
    stage: Some(Stage::Guards),
    holds: "two refreshes at one moment do not end the grant",
    fix: "allow a few seconds in which a spent refresh token does not revoke its successor",
    // RFC 9700 has a reused token end the grant, and leaves open what counts as reuse. This is what clients meet.
    reference: "https://github.com/comet-ml/opik/pull/8287",
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![refresh_race(record)]),
};

pub const CHECKS: &[Check] = &[PKCE, CODE_REPLAY, REDIRECT_URI, REFRESH, ROTATION];

/// For a probe that had no client to use.
fn without_grant(record: &Record) -> Finding {
    if record.journeys.iter().any(|journey| journey.sign_in.grant.is_some()) {
        return Finding::untested("it needs a client that this tester registered, since another's may be in use")
            .excused();
    }
    Finding::skip("no client that this tester registered could sign in")
}

/// Only the server's own no counts: a crash, a rate limit, silence or a firewall's page proves nothing.
pub(super) fn is_refusal(stop: &Stop) -> bool {
    let Some(answer) = &stop.exchange else { return stop.is(Cause::Denied) };
    if stop.is(Cause::Unprepared)
        || answer.is_transient()
        || signatures::proxy_page(answer)
        || answer.bot_check().is_some()
    {
        return false;
    }
    let body = answer.json();
    let error = body["error"].as_str();
    if error.is_some_and(|code| NO_VERDICT.contains(&code)) {
        return false;
    }
    // A page may say by 404 that it has no such client. An endpoint's 404 is its router's.
    stop.is(Cause::Denied)
        || answer.status_in(&[400, 401, 403, 422])
        || (answer.status_in(&[404]) && answer.request.kind == Kind::Browser)
        || ((answer.succeeded() || answer.status_in(&[404])) && error.is_some_and(|code| code != "not_found"))
}

/// With the stop's exchange, if it has one, as the evidence.
fn at_stop(finding: Finding, stop: &Stop) -> Finding {
    Finding { exchange: stop.exchange.clone(), ..finding }
}

pub(super) fn inconclusive(stop: &Stop) -> Finding {
    match &stop.exchange {
        Some(answer) if answer.is_transient() => Finding::unanswered(answer),
        _ => Finding::untested(format!("inconclusive: {}", stop.detail)).excused(),
    }
}

/// `otherwise` is the message if a token was given.
fn must_be_refused(record: &Record, redemption: &Option<Redemption>, otherwise: &str) -> Finding {
    match redemption {
        None => without_grant(record),
        Some(Ok(grant)) => Finding::fail(Party::AuthServer, otherwise).at(&grant.exchange),
        Some(Err(stop)) if is_refusal(stop) => Finding::pass("refused"),
        Some(Err(stop)) => inconclusive(stop),
    }
}

fn pkce(record: &Record) -> Finding {
    let grants = &record.grants;
    let mut findings = vec![
        must_be_refused(record, &grants.no_verifier, "PKCE is not enforced: a code is redeemed with no verifier"),
        must_be_refused(
            record,
            &grants.wrong_verifier,
            "PKCE is not enforced: a code is redeemed with a wrong verifier",
        ),
    ];
    match &grants.no_challenge {
        // Every MCP client sends a challenge, so its being optional endangers none of them by itself.
        Some(Ok(grant)) => {
            let message = "PKCE is optional: a public client gets a token with no challenge and no verifier";
            findings.push(Finding::warn(Party::AuthServer, message).at(&grant.exchange));
        }
        Some(Err(stop)) if stop.is_transient() => findings.push(inconclusive(stop)),
        _ => {}
    }
    // Anything outranks a pass, even a skip: both verifiers must be seen to be refused.
    let worst = findings.into_iter().max_by_key(|finding| (finding.verdict != Verdict::Pass, finding.verdict));
    worst.unwrap_or_else(|| without_grant(record))
}

fn code_replay(record: &Record) -> Finding {
    must_be_refused(record, &record.grants.replayed_code, "an authorization code can be redeemed twice")
}

fn redirect_uri(record: &Record) -> Finding {
    match &record.grants.foreign_redirect {
        None => without_grant(record),
        Some(Ok((true, exchange))) => {
            let message = "a code is sent to a redirect URI that the client never registered";
            Finding { exchange: exchange.clone(), ..Finding::fail(Party::AuthServer, message) }
        }
        Some(Ok((false, exchange))) => {
            let message = "an error is sent to a redirect URI that the client never registered: an open redirect";
            Finding { exchange: exchange.clone(), ..Finding::warn(Party::AuthServer, message) }
        }
        Some(Err(stop)) if is_refusal(stop) => Finding::pass("refused"),
        Some(Err(stop)) => inconclusive(stop),
    }
}

fn refresh(record: &Record) -> Finding {
    let refreshes = &record.grants.refreshes;
    if let Some(finding) = failed_refreshes(record) {
        return finding;
    }
    let uses: Vec<&ExchangeRef> = refreshes.iter().filter_map(|refresh| refresh.used.as_ref()).collect();
    if let Some(answer) = uses.iter().find(|answer| challenge::faults_the_token(answer)) {
        let message = format!("the server refuses a token that came from a refresh: {}", describe::exchange(answer));
        return Finding::fail(Party::AuthServer, message)
            .fix("give refreshed tokens the audience and scope of the first")
            .at(answer);
    }
    if let Some(stop) = refreshes.iter().find_map(|refresh| refresh.outcome.as_ref().err()) {
        return inconclusive(stop);
    }
    if let Some(answer) = uses.iter().find(|answer| !answer.succeeded() || answer.is_transient()) {
        return Finding::no_verdict(answer);
    }
    if let Some(finding) = missing_refresh_tokens(record) {
        return finding;
    }
    if refreshes.is_empty() {
        return Finding::skip("no client signed in");
    }
    Finding::pass(format!("refreshed for {}", text::count(refreshes.len(), "client")))
}

/// The finding on the refreshes that failed with an answer to go by, if any did.
fn failed_refreshes(record: &Record) -> Option<Finding> {
    let mut failed = Vec::new();
    for refresh in &record.grants.refreshes {
        if let Err(stop) = &refresh.outcome
            && !stop.is_transient()
        {
            failed.push((&refresh.client, stop));
        }
    }
    let (_, stop) = *failed.first()?;
    let clients = text::list(failed.iter().map(|(client, _)| client));
    let party = stop.exchange.as_deref().map_or(Party::AuthServer, attribution::sender);
    let message = format!("the refresh token of {clients} does not work: {}", stop.detail);
    Some(at_stop(Finding::fail(party, message), stop))
}

/// The warning on the clients that signed in and got no refresh token, if there are any.
fn missing_refresh_tokens(record: &Record) -> Option<Finding> {
    let mut lacking = Vec::new();
    for journey in &record.journeys {
        if let Some(grant) = &journey.sign_in.grant
            && grant.refresh.is_none()
        {
            lacking.push((&journey.profile.name, grant));
        }
    }
    let (_, grant) = *lacking.first()?;
    let clients = text::list(lacking.iter().map(|(client, _)| client));
    let when = grant.expires_in.map(|seconds| format!(" after {seconds} s")).unwrap_or_default();
    let message =
        format!("no refresh token for {clients}: users must sign in again when the access token expires{when}");
    let fix = "issue refresh tokens to clients that register the refresh_token grant";
    Some(Finding::warn(Party::AuthServer, message).fix(fix))
}

fn refresh_race(record: &Record) -> Finding {
    match &record.grants.after_reuse {
        None => Finding::skip("no refresh token of our own client was rotated").excused(),
        Some(Ok(_)) => Finding::pass("the grant survives"),
        Some(Err(stop)) if is_refusal(stop) => {
            let message = "a spent refresh token, sent again at once, revokes its successor: \
                           a client that refreshes twice is signed out";
            at_stop(Finding::warn(Party::AuthServer, message), stop)
        }
        Some(Err(stop)) => inconclusive(stop),
    }
}
