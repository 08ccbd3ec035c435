//! The MUSTs of sign-in: MCP's own, and those of the RFCs that it makes binding.

use url::{Host, Url};

use super::Must;
use super::answers::{broken, holds};
use crate::base::json;
use crate::base::text::excerpt;
use crate::check::{Finding, grants};
use crate::inspect::redirect::parameter;
use crate::inspect::{challenge, signatures};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, Kind};
use crate::model::oauth::{Discovery, Grant, Metadata};
use crate::model::record::{Journey, Record, Redemption, Redirect};
use crate::model::stage::Party;

pub const RULES: &[Must] = &[
    Must {
        name: "bad-token-challenge",
        fix: "send WWW-Authenticate: Bearer with the 401 for a bad token too",
        judge: bad_token_challenge,
    },
    Must {
        name: "token-in-query",
        fix: "take a token only from the Authorization header, never from the URL",
        judge: token_in_query,
    },
    Must {
        name: "metadata",
        fix: "give the issuer no query or fragment, leave empty lists out, and list the algorithms of a JWT method",
        judge: metadata,
    },
    Must { name: "https", fix: "serve every endpoint of the authorization server over HTTPS", judge: https },
    Must {
        name: "secret-expiry",
        fix: "send client_secret_expires_at with every client_secret; 0 means never",
        judge: secret_expiry,
    },
    Must {
        name: "iss-advertised",
        fix: "add \"authorization_response_iss_parameter_supported\": true to the metadata",
        judge: |record| each_redirect(record, iss_advertised),
    },
    Must {
        name: "error-redirect",
        fix: "send `state`, and `iss` if the metadata promises it, with an error as with a code",
        judge: |record| each_redirect(record, error_redirect),
    },
    Must {
        name: "code-binding",
        fix: "redeem a code only for the client and the redirect URI that it was issued to",
        judge: code_binding,
    },
    Must {
        name: "client-secret",
        fix: "check the secret of every client that has one",
        judge: |record| refused(&record.musts.sign_in.wrong_secret, "a code is redeemed with a wrong client secret"),
    },
    Must { name: "token-no-store", fix: "send Cache-Control: no-store with every token", judge: token_no_store },
    Must {
        name: "token-errors",
        fix: "refuse a bad code or verifier with 400 and a JSON object that has `error`",
        judge: token_errors,
    },
    Must {
        name: "refresh-rotation",
        fix: "give a public client a new refresh token with each refresh",
        judge: refresh_rotation,
    },
];

fn journey(record: &Record) -> Option<&Journey> {
    record.musts.journey.as_deref()
}

fn discovery(record: &Record) -> Option<&Discovery> {
    journey(record)?.sign_in.discovery.as_ref()
}

/// A pass if the rule `is_kept`, else the authorization server's fault.
fn kept(is_kept: bool, exchange: &ExchangeRef, otherwise: impl Into<String>) -> Finding {
    if is_kept { holds() } else { Finding::warn(Party::AuthServer, otherwise).at(exchange) }
}

fn bad_token_challenge(record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for reply in record.session.garbage_tokens.iter().filter(|reply| reply.exchange.status_in(&[401])) {
        if challenge::read(&reply.exchange).bearer {
            findings.push(holds());
        } else {
            findings.push(broken(&reply.exchange, "the 401 for a bad token has no Bearer challenge"));
        }
    }
    findings
}

fn token_in_query(record: &Record) -> Vec<Finding> {
    let Some(reply) = &record.musts.token_in_query else { return Vec::new() };
    let exchange = &reply.exchange;
    if reply.is_served() {
        return vec![broken(exchange, "a token is accepted as access_token in the URL")];
    }
    vec![if exchange.status_in(&[400, 401, 403]) { holds() } else { Finding::no_verdict(exchange) }]
}

fn metadata(record: &Record) -> Vec<Finding> {
    let Some(discovery) = discovery(record) else { return Vec::new() };
    let mut findings = Vec::new();
    if let Some(resource) = &discovery.resource {
        findings.push(empty_list(resource).map_or_else(holds, |problem| broken(&resource.exchange, problem)));
    }
    if let Some(server) = &discovery.server {
        let problem = issuer_problem(discovery).or_else(|| empty_list(server));
        findings.push(kept(problem.is_none(), &server.exchange, problem.unwrap_or_default()));
    }
    findings
}

fn empty_list(metadata: &Metadata) -> Option<String> {
    for (name, value) in metadata.document.as_object()? {
        // RFC 9728 gives an empty list of these a meaning.
        if value.as_array().is_some_and(Vec::is_empty) && name != "bearer_methods_supported" {
            return Some(format!("the metadata has an empty list for {}", excerpt(name)));
        }
    }
    None
}

fn issuer_problem(discovery: &Discovery) -> Option<String> {
    if discovery.says("issuer").as_str().is_some_and(|issuer| issuer.contains(['?', '#'])) {
        return Some("the issuer has a query or a fragment".to_owned());
    }
    let takes = |method: &str| discovery.lists("token_endpoint_auth_methods_supported", method);
    let algorithms = json::strings(discovery.says("token_endpoint_auth_signing_alg_values_supported"));
    if (takes("private_key_jwt") || takes("client_secret_jwt")) && algorithms.is_empty() {
        return Some("the metadata offers a JWT method at the token endpoint, but no algorithm for it".to_owned());
    }
    algorithms.contains(&"none").then(|| "the metadata offers `none` as an algorithm for signing".to_owned())
}

fn https(record: &Record) -> Vec<Finding> {
    let Some(server) = discovery(record).and_then(|discovery| discovery.server.as_ref()) else { return Vec::new() };
    let mut findings = Vec::new();
    for (name, value) in server.document.as_object().into_iter().flatten() {
        let is_an_endpoint = name.ends_with("_endpoint") || name == "issuer" || name == "jwks_uri";
        if let Some(url) = value.as_str().and_then(|text| Url::parse(text).ok())
            && is_an_endpoint
            && !is_loopback(&url)
        {
            findings.push(kept(url.scheme() == "https", &server.exchange, format!("{} is not HTTPS", excerpt(name))));
        }
    }
    findings
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn secret_expiry(record: &Record) -> Vec<Finding> {
    let Some(exchange) = &record.musts.sign_in.confidential else { return Vec::new() };
    if exchange.is_transient() {
        return vec![Finding::inconclusive(exchange)];
    }
    let answer = exchange.json();
    if json::text(&answer["client_secret"]).is_none() {
        return Vec::new();
    }
    let is_dated = answer["client_secret_expires_at"].is_number();
    vec![kept(is_dated, exchange, "a client_secret comes without client_secret_expires_at")]
}

/// For the rules that need a grant of their own, where the profile signed in or tried to and none could be had.
fn without_own_grant(record: &Record) -> Vec<Finding> {
    if journey(record).is_some_and(|journey| journey.sign_in.client.is_some()) {
        return vec![Finding::untested("it needs a sign-in with a client that this tester registered")];
    }
    Vec::new()
}

fn each_redirect(record: &Record, judge: fn(&Discovery, &Redirect) -> Option<Finding>) -> Vec<Finding> {
    let redirects = &record.musts.sign_in.redirects;
    let Some(discovery) = discovery(record).filter(|_| !redirects.is_empty()) else { return without_own_grant(record) };
    let mut findings = Vec::new();
    for outcome in redirects {
        match outcome {
            Ok(redirect) => findings.extend(judge(discovery, redirect)),
            Err(stop) if stop.is_transient() => findings.push(grants::inconclusive(stop)),
            // An error page in place of a redirect shows neither rule.
            Err(_) => {}
        }
    }
    findings
}

fn bad_redirect(redirect: &Redirect, message: &str) -> Finding {
    Finding { exchange: redirect.exchange.clone(), ..Finding::warn(Party::AuthServer, message) }
}

fn iss_advertised(discovery: &Discovery, redirect: &Redirect) -> Option<Finding> {
    parameter(&redirect.back, "iss")?;
    if discovery.promises_iss() {
        return Some(holds());
    }
    Some(bad_redirect(redirect, "the redirect has `iss`, but the metadata does not say that it will"))
}

fn error_redirect(discovery: &Discovery, redirect: &Redirect) -> Option<Finding> {
    parameter(&redirect.back, "error")?;
    if parameter(&redirect.back, "state") != parameter(&redirect.asked, "state") {
        return Some(bad_redirect(redirect, "a redirect with an error does not return the client's state"));
    }
    let issuer = parameter(&redirect.back, "iss");
    if discovery.promises_iss() && issuer.as_deref() != discovery.says("issuer").as_str() {
        return Some(bad_redirect(redirect, "a redirect with an error does not have the issuer as `iss`"));
    }
    Some(holds())
}

fn code_binding(record: &Record) -> Vec<Finding> {
    let probes = &record.musts.sign_in;
    let mut findings = refused(&probes.other_client, "a code is redeemed by another client than it was issued to");
    findings.extend(refused(&probes.other_redirect_uri, "a code is redeemed with another redirect URI than its own"));
    if findings.is_empty() { without_own_grant(record) } else { findings }
}

fn refused(redemption: &Option<Redemption>, otherwise: &str) -> Vec<Finding> {
    match redemption {
        None => Vec::new(),
        Some(Ok(grant)) => vec![kept(false, &grant.exchange, otherwise)],
        Some(Err(stop)) if grants::is_refusal(stop) => vec![holds()],
        Some(Err(stop)) => vec![grants::inconclusive(stop)],
    }
}

fn token_no_store(record: &Record) -> Vec<Finding> {
    let first = journey(record).and_then(|journey| journey.sign_in.grant.as_ref());
    let refreshed = record.grants.refreshes.iter().filter_map(|refresh| refresh.outcome.as_ref().ok());
    let mut findings = Vec::new();
    for Grant { exchange, .. } in first.into_iter().chain(refreshed) {
        let mut values = exchange.headers().filter(|(name, _)| *name == "cache-control");
        let forbids_storing = values.any(|(_, value)| value.to_ascii_lowercase().contains("no-store"));
        findings.push(kept(forbids_storing, exchange, "a token comes without Cache-Control: no-store"));
    }
    findings
}

fn token_errors(record: &Record) -> Vec<Finding> {
    let probes = &record.grants;
    let mut findings = Vec::new();
    for redemption in [&probes.wrong_verifier, &probes.no_verifier, &probes.replayed_code] {
        let Some(Err(stop)) = redemption else { continue };
        let Some(exchange) = &stop.exchange else { continue };
        if exchange.request.kind != Kind::OAuth || exchange.is_transient() || signatures::proxy_page(exchange) {
            continue;
        }
        let error = &exchange.json()["error"];
        let has_its_status = exchange.status_in(&[400]) || (exchange.status_in(&[401]) && error == "invalid_client");
        let message = format!("a bad code draws {}, not 400 with an OAuth error", describe::outcome(exchange));
        findings.push(kept(has_its_status && error.is_string(), exchange, message));
    }
    findings
}

fn refresh_rotation(record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for refresh in &record.grants.refreshes {
        let owner = record.journeys.iter().find(|journey| journey.profile.name == refresh.client);
        let client = owner.and_then(|journey| journey.sign_in.client.as_ref());
        let Ok(grant) = &refresh.outcome else { continue };
        if client.is_none_or(|client| client.secret.is_some()) {
            continue;
        }
        let mut form = url::form_urlencoded::parse(&grant.exchange.request.body);
        let spent = form.find(|(name, _)| name == "refresh_token").map(|(_, token)| token);
        let is_rotated = grant.refresh.is_some() && grant.refresh.as_deref() != spent.as_deref();
        findings.push(kept(is_rotated, &grant.exchange, "a public client keeps its refresh token after a refresh"));
    }
    findings
}
