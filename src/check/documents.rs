//! Documents beside the endpoint, and whether they agree with it and each other.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::{Check, Finding, Presence, Rule, attribution, rfc};
use crate::base::json;
use crate::base::text::{self, json_excerpt};
use crate::inspect::server_card;
use crate::model::contract::expect::{self, JsonPath};
use crate::model::contract::{DocumentEntry, SameAs};
use crate::model::describe::{self, place};
use crate::model::exchange::ExchangeRef;
use crate::model::policy::Policy;
use crate::model::record::{Page, Record};
use crate::model::stage::{Party, Stage};

pub const CONTRACT: Check = Check {
    id: "documents.contract",
    stage: Some(Stage::Documents),
    holds: "each [[document]] is served, and says what is expected",
    fix: "publish the document anew, or mend the [[document]] if the change is meant",
    reference: rfc!("9535"),
    presence: Presence::Always,
    rule: Rule::Server(contracts),
};

pub const SERVER_CARD: Check = Check {
    id: "documents.server-card",
    stage: Some(Stage::Documents),
    holds: "a server card, if there is one, names this endpoint",
    fix: "put the endpoint's URL in the server card",
    reference: rfc!("8615"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| server_cards(record)),
};

pub const METADATA_COPIES: Check = Check {
    id: "documents.resource-metadata",
    stage: Some(Stage::Documents),
    holds: "the root and path forms of the resource metadata agree, and neither is a web page",
    fix: "serve both forms from one source",
    reference: rfc!("9728#section-3.1"),
    presence: Presence::Always,
    rule: Rule::Server(|_, record| vec![metadata_copies(record)]),
};

pub const CHECKS: &[Check] = &[CONTRACT, SERVER_CARD, METADATA_COPIES];

/// The page as a JSON object, if it was served.
fn document(page: &Page) -> Option<Value> {
    if page.exchange.succeeded() { json::object(page.text.as_bytes()) } else { None }
}

/// The page as JSON, else as text.
fn payload(page: &Page) -> Value {
    json::parse(page.text.as_bytes()).unwrap_or_else(|_| page.text.as_str().into())
}

fn contracts(policy: &Policy, record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, (subject, entry)) in policy.contract.documents.iter().enumerate() {
        let finding = match record.documents.asked.get(index) {
            Some((page, other)) => contract(entry, page, other.as_ref()),
            None => Finding::skip("not fetched"),
        };
        findings.push(finding.about(subject));
    }
    findings
}

/// `other` is the copy that `same_as` names.
fn contract(entry: &DocumentEntry, page: &Page, other: Option<&Page>) -> Finding {
    if !page.exchange.succeeded() {
        return not_served(&page.exchange);
    }
    if let Some(other) = other
        && !other.exchange.succeeded()
    {
        return not_served(&other.exchange);
    }
    let own = payload(page);
    let mut problems = Vec::new();
    for phrase in &entry.contains {
        if !page.text.contains(phrase) {
            problems.push((format!("contains {phrase}"), format!("it lacks \"{phrase}\"")));
        }
    }
    problems.extend(expect::unmet(&entry.expect, &own));
    if let (Some(same_as), Some(other)) = (&entry.same_as, other) {
        problems.extend(drift(same_as, &own, &payload(other)));
    }
    if problems.is_empty() {
        Finding::pass("served, and as expected")
    } else {
        Finding::of_parts(Party::Server, &entry.url, problems).at(&page.exchange)
    }
}

fn not_served(exchange: &ExchangeRef) -> Finding {
    let message = format!("{} → {}", place(&exchange.request.url), describe::outcome(exchange));
    if exchange.cut_short() || exchange.is_rate_limit() {
        Finding::unfinished(message).fix("run again")
    } else {
        Finding::fail(attribution::sender(exchange), message).at(exchange)
    }
}

/// Where a document differs from its copy: each part by its name, and the difference in words.
fn drift(same_as: &SameAs, own: &Value, other: &Value) -> Vec<(String, String)> {
    let mut problems = Vec::new();
    if same_as.paths.is_empty() && !json::same(own, other) {
        problems.push(("same_as".to_owned(), format!("it differs from {}", same_as.url)));
    }
    for path in &same_as.paths {
        if let Some(difference) = difference_at(path, own, other, &same_as.url) {
            problems.push((format!("same_as {path}"), difference));
        }
    }
    problems
}

fn difference_at(path: &JsonPath, own: &Value, other: &Value, other_url: &str) -> Option<String> {
    let here = path.select(own);
    let there = path.select(other);
    if here.is_empty() && there.is_empty() {
        return Some(format!("{path} matches nothing in either document"));
    }
    if here.len() == there.len() && here.iter().zip(&there).all(|(a, b)| json::same(a, b)) {
        return None;
    }
    Some(format!("{path} is {} here, but {} in {other_url}", shown(&here), shown(&there)))
}

fn shown(values: &[&Value]) -> String {
    if values.is_empty() { "nothing".to_owned() } else { text::list(values.iter().map(|value| json_excerpt(value))) }
}

fn server_cards(record: &Record) -> Vec<Finding> {
    let endpoint = record.journeys.iter().find_map(|journey| Some(&journey.contact.as_ref()?.request.url));
    let mut findings = Vec::new();
    if let Some(endpoint) = endpoint {
        findings.extend(record.documents.cards.iter().filter_map(|page| server_card(page, endpoint)));
    }
    if findings.is_empty() {
        findings.push(match unanswered(&record.documents.cards) {
            Some(finding) => finding,
            None if record.documents.ran => Finding::skip("there is no server card"),
            None => Finding::skip("blocked: no client reached the server"),
        });
    }
    findings
}

/// `None` if the page is no card.
fn server_card(page: &Page, endpoint: &Url) -> Option<Finding> {
    let url = &page.exchange.request.url;
    let named: Vec<String> = server_card::endpoints(&document(page)?, url).iter().map(place).collect();
    let endpoint = place(endpoint);
    let others = text::list(&named);
    let finding = if named.iter().any(|named| named.trim_end_matches('/') == endpoint.trim_end_matches('/')) {
        Finding::pass("names this endpoint")
    } else if others.is_empty() {
        Finding::warn(Party::Server, format!("the server card names no endpoint, so not {endpoint}"))
    } else {
        Finding::warn(Party::Server, format!("the server card names {others}, not {endpoint}"))
    };
    Some(finding.at(&page.exchange).about(url.path()))
}

/// For a document that need not exist: no answer does not show that it does not. It is not worth an incomplete run.
fn unanswered<'a>(pages: impl IntoIterator<Item = &'a Page>) -> Option<Finding> {
    let page = pages.into_iter().find(|page| page.exchange.is_transient())?;
    Some(Finding::untested(format!("inconclusive: {}", describe::exchange(&page.exchange))))
}

fn metadata_copies(record: &Record) -> Finding {
    let (Some(root_page), Some(path_page)) = (&record.documents.root_metadata, &record.documents.path_metadata) else {
        return Finding::skip("blocked: no client reached the server");
    };
    // With sign-in, discovery has met the page already.
    let needs_no_sign_in = record.journeys.iter().all(|journey| journey.sign_in.challenge.is_none());
    let web_page = [path_page, root_page].into_iter().find(|page| page.exchange.succeeded() && page.exchange.is_html());
    if needs_no_sign_in && let Some(page) = web_page {
        let message = format!(
            "a web app answers the well-known URL with HTML, which a client may take for broken OAuth metadata: {}",
            describe::exchange(&page.exchange)
        );
        return Finding::warn(Party::ServerOrProxy, message)
            .fix("answer /.well-known/oauth-* with 404 on a server without sign-in")
            .at(&page.exchange);
    }
    let metadata = |page: &Page| document(page).filter(|document| document.get("resource").is_some());
    let (Some(root), Some(path)) = (metadata(root_page), metadata(path_page)) else {
        return unanswered([root_page, path_page]).unwrap_or_else(|| Finding::skip("the two forms do not both exist"));
    };
    // By RFC 9728 the root form describes the origin itself, which may differ in every field.
    let describes_origin = root["resource"].as_str().is_some_and(|resource| {
        resource.trim_end_matches('/') == root_page.exchange.request.url.origin().ascii_serialization()
    });
    if describes_origin && root["resource"] != path["resource"] {
        return Finding::pass("the root form describes the origin, which is a resource of its own");
    }
    let differences = differing_fields(&root, &path);
    if differences.is_empty() {
        return Finding::pass("the two forms agree");
    }
    let message = format!("the root and path forms of the resource metadata disagree: {}", differences.join("; "));
    Finding::warn(Party::Server, message).at(&root_page.exchange)
}

/// The fields in which the two forms of the resource metadata differ, in words.
fn differing_fields(root: &Value, path: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    for field in ["resource", "authorization_servers", "scopes_supported"] {
        if string_set(&root[field]) != string_set(&path[field]) {
            let at_root = json_excerpt(&root[field]);
            let under_path = json_excerpt(&path[field]);
            differences.push(format!("{field} is {at_root} at the root, but {under_path} under the path"));
        }
    }
    differences
}

/// The strings of a field that holds one, or a list of them.
fn string_set(value: &Value) -> BTreeSet<&str> {
    match value.as_str() {
        Some(only) => BTreeSet::from([only]),
        None => json::strings(value).into_iter().collect(),
    }
}
