//! `--directory`: a vendor's listing rules, as far as they can be seen from outside.

mod tools;

use std::collections::BTreeMap;

use super::{Check, Finding, Presence, Rule, Verdict, calls};
use crate::base::{json, text};
use crate::model::directory::{self, Directory};
use crate::model::policy::Policy;
use crate::model::record::{AddressWaiver, Journey, Record};
use crate::model::stage::{Party, Stage};

const MAX_NAMED: usize = 8;

pub const CHECKS: &[Check] = &[Check {
    id: "directory.rules",
    stage: Some(Stage::Directory),
    holds: "with --directory, each listing rule that can be seen from outside is kept",
    fix: "follow the rule that the finding cites",
    reference: "https://claude.com/docs/connectors/building/review-criteria",
    presence: Presence::Always,
    rule: Rule::Server(findings),
}];

/// What a test has found.
enum Outcome {
    Kept,
    Broken(Party, String),
    Unseen(&'static str),
}

fn findings(policy: &Policy, record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for directory in &policy.directories {
        let by_test = offenders(record, directory);
        for rule in &directory.rules {
            let outcome = match (of_server(&rule.test, directory, record), &by_test) {
                (Some(outcome), _) => outcome,
                (None, Some(by_test)) => of_tools(rule, by_test),
                (None, None) => Outcome::Unseen("no tools were listed"),
            };
            findings.push(finding(rule, directory, outcome).about(&format!("{}:{}", directory.name, rule.test)));
        }
    }
    findings
}

fn finding(rule: &'static directory::Rule, directory: &Directory, outcome: Outcome) -> Finding {
    match outcome {
        Outcome::Kept => Finding::pass("kept"),
        Outcome::Unseen(why) => Finding::untested(why),
        Outcome::Broken(party, problem) => {
            let (verdict, how) = if rule.stated { (Verdict::Fail, "is") } else { (Verdict::Warn, "may be") };
            let message =
                format!("{problem}, which {how} against the rules of {} (as of {})", directory.title, rule.date);
            Finding { reference: Some(&rule.source), ..Finding::new(verdict, party, message).fix(&rule.fix) }
        }
    }
}

/// For each test of tools, the names of those that fail it. A tool counts if any client or scope has seen it.
fn offenders<'a>(record: &'a Record, directory: &'a Directory) -> Option<BTreeMap<&'a str, Vec<&'a str>>> {
    let mut catalogues = calls::all_journeys(record).filter_map(|journey| journey.catalogue.as_ref()).peekable();
    catalogues.peek()?;
    let by_name: BTreeMap<&str, _> =
        catalogues.flat_map(|catalogue| &catalogue.listed).map(|tool| (tool.name.as_str(), tool)).collect();
    let mut by_test: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, tool) in by_name {
        let definition = tool.parse();
        for rule in &directory.rules {
            if tools::named(&rule.test).is_some_and(|test| (test.finds)(&definition)) {
                by_test.entry(&rule.test).or_default().push(name);
            }
        }
    }
    Some(by_test)
}

fn of_tools(rule: &directory::Rule, by_test: &BTreeMap<&str, Vec<&str>>) -> Outcome {
    let (Some(test), Some(names)) = (tools::named(&rule.test), by_test.get(rule.test.as_str())) else {
        return Outcome::Kept;
    };
    let mut named = text::list(names.iter().take(MAX_NAMED).map(|name| text::clip(name, 80)));
    if names.len() > MAX_NAMED {
        named += &format!(" and {} more", names.len() - MAX_NAMED);
    }
    Outcome::Broken(Party::Tool, format!("{named}: {}", test.problem))
}

/// `None` if the test is one of tools.
fn of_server(test: &str, directory: &Directory, record: &Record) -> Option<Outcome> {
    let served = record.journeys.iter().find(|journey| journey.handshake.is_some());
    match test {
        "https" => Some(served.map_or(Outcome::Unseen("no client was served"), |journey| https(journey))),
        "oauth-or-open" if record.has_token_header => Some(Outcome::Unseen("--header has bypassed the sign-in")),
        "oauth-or-open" if record.journeys.iter().any(|journey| journey.sign_in.refused_without_key.is_some()) => {
            Some(Outcome::Broken(Party::Server, "the server needs a fixed key".to_owned()))
        }
        "oauth-or-open" => Some(served.map_or(Outcome::Unseen("no client was served"), |_| Outcome::Kept)),
        "widget-domain" => Some(widget_domain(directory, record)),
        _ => None,
    }
}

fn https(journey: &Journey) -> Outcome {
    let is_secure = journey.contact.as_ref().is_some_and(|contact| contact.request.url.scheme() == "https");
    match journey.address_waiver {
        Some(AddressWaiver::LocalProcess) => Outcome::Broken(Party::Server, "the server is a local process".to_owned()),
        Some(AddressWaiver::Loopback | AddressWaiver::AllowPrivate) => Outcome::Unseen("this is not the public URL"),
        _ if is_secure => Outcome::Kept,
        _ => Outcome::Broken(Party::Tls, "the endpoint is served without TLS".to_owned()),
    }
}

/// A server may choose the domain by the client, so only the directory's own can tell.
fn widget_domain(directory: &Directory, record: &Record) -> Outcome {
    let Some(own) = record.journeys.iter().find(|journey| journey.profile.name == directory.name) else {
        return Outcome::Unseen("the directory's own client is not among the profiles");
    };
    for widget in &own.features.widgets {
        if let Ok(page) = &widget.page
            && json::text(&page.meta["ui"]["domain"]).or(json::text(&page.meta["openai/widgetDomain"])).is_none()
        {
            return Outcome::Broken(Party::Server, format!("{} has no domain", text::excerpt(&widget.uri)));
        }
    }
    if own.catalogue.is_some() { Outcome::Kept } else { Outcome::Unseen("no tools were listed") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_names_a_test_and_every_test_has_a_rule() {
        let directories = directory::select(&["claude".to_owned(), "chatgpt".to_owned()]).unwrap();
        let rules = || directories.iter().flat_map(|directory| &directory.rules);
        for rule in rules() {
            let is_of_the_server = of_server(&rule.test, directories[0], &Record::default()).is_some();
            assert!(is_of_the_server != tools::named(&rule.test).is_some(), "{}", rule.test);
        }
        assert!(tools::TESTS.iter().all(|test| rules().any(|rule| rule.test == test.name)));
    }
}
