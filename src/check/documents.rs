//! Documents beside the endpoint, and whether they agree with it and each other.

use serde_json::Value;

use super::Presence;
use super::{Check, Finding, Rule, attribution, rfc};
use crate::base::json;
use crate::base::text::{self, json_excerpt};
use crate::inspect::server_card;
use crate::model::contract::{DocumentEntry, SameAs};
use crate::model::describe::{self, place};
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

fn document(page: &Page) -> Option<Value> {
    json::object(page.text.as_bytes()).filter(|_| page.exchange.succeeded())
}

/// The page as JSON, else as text.
fn payload(page: &Page) -> Value {
    json::parse(page.text.as_bytes()).unwrap_or_else(|_| page.text.as_str().into())
}

fn contracts(policy: &Policy, record: &Record) -> Vec<Finding> {
    let documents = policy.contract.documents.iter().enumerate();
    documents
        .map(|(index, (subject, entry))| {
            record
                .documents
                .asked
                .get(index)
                .map_or_else(|| Finding::skip("not fetched"), |(page, other)| contract(entry, page, other.as_ref()))
                .about(subject)
        })
        .collect()
}

fn contract(entry: &DocumentEntry, page: &Page, other: Option<&Page>) -> Finding {
    if let Some(unserved) =
        [page].into_iter().chain(other).map(|page| &page.exchange).find(|exchange| !exchange.succeeded())
    {
        let message = format!("{} → {}", place(&unserved.request.url), describe::outcome(unserved));
        return if unserved.cut_short() || unserved.is_rate_limit() {
            Finding::unfinished(message).fix("run again")
        } else {
            Finding::fail(attribution::sender(unserved), message).at(unserved)
        };
    }
    let own = payload(page);
    let lacking = entry.contains.iter().filter(|phrase| !page.text.contains(*phrase));
    let mut problems: Vec<_> =
        lacking.map(|phrase| (format!("contains {phrase}"), format!("it lacks \"{phrase}\""))).collect();
    problems.extend(crate::model::contract::expect::unmet(&entry.expect, &own));
    problems.extend(entry.same_as.iter().zip(other).flat_map(|(same_as, other)| drift(same_as, &own, &payload(other))));
    if problems.is_empty() {
        Finding::pass("served, and as expected")
    } else {
        Finding::of_parts(Party::Server, &entry.url, problems).at(&page.exchange)
    }
}

fn drift(same_as: &SameAs, own: &Value, other: &Value) -> Vec<(String, String)> {
    if same_as.paths.is_empty() {
        return (!json::same(own, other))
            .then(|| ("same_as".to_owned(), format!("it differs from {}", same_as.url)))
            .into_iter()
            .collect();
    }
    let shown = |values: &[&Value]| {
        if values.is_empty() {
            "nothing".to_owned()
        } else {
            text::list(values.iter().map(|value| json_excerpt(value)))
        }
    };
    let difference = |path: &crate::model::contract::expect::JsonPath| match (path.select(own), path.select(other)) {
        (here, there) if here.is_empty() && there.is_empty() => {
            Some(format!("{path} matches nothing in either document"))
        }
        (here, there) if here.len() == there.len() && here.iter().zip(&there).all(|(a, b)| json::same(a, b)) => None,
        (here, there) => Some(format!("{path} is {} here, but {} in {}", shown(&here), shown(&there), same_as.url)),
    };
    same_as.paths.iter().filter_map(|path| Some((format!("same_as {path}"), difference(path)?))).collect()
}

fn server_cards(record: &Record) -> Vec<Finding> {
    let endpoint = record.journeys.iter().find_map(|journey| Some(&journey.contact.as_ref()?.request.url));
    let judge = |page: &Page| {
        let (card, endpoint, url) = (document(page)?, endpoint?, &page.exchange.request.url);
        let named = server_card::endpoints(&card, url);
        let finding = match text::list(named.iter().map(place)) {
            _ if named
                .iter()
                .any(|named| place(named).trim_end_matches('/') == place(endpoint).trim_end_matches('/')) =>
            {
                Finding::pass("names this endpoint")
            }
            none if none.is_empty() => {
                Finding::warn(Party::Server, format!("the server card names no endpoint, so not {}", place(endpoint)))
            }
            others => Finding::warn(Party::Server, format!("the server card names {others}, not {}", place(endpoint))),
        };
        Some(finding.at(&page.exchange).about(url.path()))
    };
    let mut findings: Vec<Finding> = record.documents.cards.iter().filter_map(judge).collect();
    if findings.is_empty() {
        findings.push(match unanswered(&record.documents.cards) {
            Some(finding) => finding,
            None if record.documents.ran => Finding::skip("there is no server card"),
            None => Finding::skip("blocked: no client reached the server"),
        });
    }
    findings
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
    let open = record.journeys.iter().all(|journey| journey.sign_in.challenge.is_none());
    if let Some(page) =
        [path_page, root_page].into_iter().find(|page| open && page.exchange.succeeded() && page.exchange.is_html())
    {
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
    let set = |value: &Value| {
        json::strings(value)
            .into_iter()
            .chain(value.as_str())
            .map(str::to_owned)
            .collect::<std::collections::BTreeSet<_>>()
    };
    // By RFC 9728 the root form describes the origin itself, which may differ in every field.
    let describes_origin = root["resource"].as_str().is_some_and(|resource| {
        resource.trim_end_matches('/') == root_page.exchange.request.url.origin().ascii_serialization()
    });
    if describes_origin && root["resource"] != path["resource"] {
        return Finding::pass("the root form describes the origin, which is a resource of its own");
    }
    let fields = ["resource", "authorization_servers", "scopes_supported"];
    let differing = fields.into_iter().filter(|field| set(&root[*field]) != set(&path[*field]));
    match differing
        .map(|field| {
            format!(
                "{field} is {} at the root, but {} under the path",
                json_excerpt(&root[field]),
                json_excerpt(&path[field])
            )
        })
        .collect::<Vec<_>>()
    {
        none if none.is_empty() => Finding::pass("the two forms agree"),
        differences => Finding::warn(
            Party::Server,
            format!("the root and path forms of the resource metadata disagree: {}", differences.join("; ")),
        )
        .at(&root_page.exchange),
    }
}
