//! Resources and prompts. A server that declares neither has none of these checks.

use super::{Check, Finding, Presence, Rule, Verdict, attribution, contracts, protocol, quirks, spec};
use crate::base::text::{self, count};
use crate::inspect::{challenge, items};
use crate::model::contract::{ItemContract, expect};
use crate::model::describe;
use crate::model::feature::Feature;
use crate::model::policy::Policy;
use crate::model::record::{Journey, Offer};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::{Party, Stage};

const RESOURCES: &str = spec!("2026-07-28/server/resources");
const PROMPTS: &str = spec!("2026-07-28/server/prompts");
const COMPLETION: &str = spec!("2026-07-28/server/utilities/completion");

pub const CHECKS: &[Check] = &[
    Check {
        id: "resources.listed",
        stage: Some(Stage::Resources),
        holds: "the resources that the server declares can be listed to the end",
        fix: "answer resources/list, if only with an empty list, or stop declaring the capability",
        reference: RESOURCES,
        presence: Presence::Always,
        rule: Rule::Client(|policy, journey| of_list(policy, journey, Feature::Resources)),
    },
    READ,
    RESOURCE_CONTRACT,
    UNKNOWN_RESOURCE,
    RESOURCE_COMPLETION,
    Check {
        id: "prompts.listed",
        stage: Some(Stage::Prompts),
        holds: "the prompts that the server declares can be listed to the end",
        fix: "answer prompts/list, if only with an empty list, or stop declaring the capability",
        reference: PROMPTS,
        presence: Presence::Always,
        rule: Rule::Client(|policy, journey| of_list(policy, journey, Feature::Prompts)),
    },
    GET,
    PROMPT_CONTRACT,
    UNKNOWN_PROMPT,
    PROMPT_COMPLETION,
];

const READ: Check = Check {
    id: "resources.read",
    stage: Some(Stage::Resources),
    holds: "up to three listed resources can be read",
    fix: "serve each URI exactly as it is listed, with `uri` and a string `text` or a base64 `blob` in each item",
    reference: RESOURCES,
    presence: Presence::Always,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Resources, samples)),
};

const RESOURCE_CONTRACT: Check = Check {
    id: "resources.contract",
    stage: Some(Stage::Resources),
    holds: "each [[resource]] gives what it expects",
    fix: "mend the resource, or the [[resource]] if the change is meant",
    reference: RESOURCES,
    presence: Presence::Always,
    rule: Rule::Client(|policy, journey| of_contract(policy, journey, Feature::Resources)),
};

const UNKNOWN_RESOURCE: Check = Check {
    id: "resources.unknown",
    stage: Some(Stage::Resources),
    holds: "reading a resource that does not exist draws a JSON-RPC answer",
    fix: "answer an unknown URI with the JSON-RPC error -32602",
    reference: RESOURCES,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Resources, unknown)),
};

const GET: Check = Check {
    id: "prompts.get",
    stage: Some(Stage::Prompts),
    holds: "up to three listed prompts that need no argument can be had",
    fix: "return messages, each with the role user or assistant and one content block; mark needed arguments required",
    reference: PROMPTS,
    presence: Presence::Always,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Prompts, samples)),
};

const PROMPT_CONTRACT: Check = Check {
    id: "prompts.contract",
    stage: Some(Stage::Prompts),
    holds: "each [[prompt]] gives what it expects",
    fix: "mend the prompt, or the [[prompt]] if the change is meant",
    reference: PROMPTS,
    presence: Presence::Always,
    rule: Rule::Client(|policy, journey| of_contract(policy, journey, Feature::Prompts)),
};

const UNKNOWN_PROMPT: Check = Check {
    id: "prompts.unknown",
    stage: Some(Stage::Prompts),
    holds: "asking for a prompt that does not exist draws a JSON-RPC answer",
    fix: "answer an unknown name with the JSON-RPC error -32602",
    reference: PROMPTS,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Prompts, unknown)),
};

const RESOURCE_COMPLETION: Check = Check {
    id: "resources.completion",
    stage: Some(Stage::Resources),
    holds: "a server that declares completions answers for a template's variable",
    fix: "answer completion/complete for each template as it is listed, if only with no values",
    reference: COMPLETION,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Resources, completion)),
};

const PROMPT_COMPLETION: Check = Check {
    id: "prompts.completion",
    stage: Some(Stage::Prompts),
    holds: "a server that declares completions answers for a prompt's argument",
    fix: "answer completion/complete for each argument of each prompt, if only with no values",
    reference: COMPLETION,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| with_offer(journey, Feature::Prompts, completion)),
};

/// The checks of a feature that need requests of their own.
pub struct Checks {
    pub samples: &'static Check,
    pub contract: &'static Check,
    pub unknown: &'static Check,
    pub completion: &'static Check,
}

pub fn of(feature: Feature) -> Checks {
    match feature {
        Feature::Resources => Checks {
            samples: &READ,
            contract: &RESOURCE_CONTRACT,
            unknown: &UNKNOWN_RESOURCE,
            completion: &RESOURCE_COMPLETION,
        },
        Feature::Prompts => Checks {
            samples: &GET,
            contract: &PROMPT_CONTRACT,
            unknown: &UNKNOWN_PROMPT,
            completion: &PROMPT_COMPLETION,
        },
    }
}

/// A failure counts against a client only if it is known to use the feature.
fn with_offer(journey: &Journey, feature: Feature, judge: fn(Feature, &Offer) -> Option<Finding>) -> Vec<Finding> {
    let Some(mut finding) = journey.features.of(feature).and_then(|offer| judge(feature, offer)) else {
        return Vec::new();
    };
    if !feature.is_surely_used_by(&journey.profile) {
        finding.verdict = finding.verdict.min(Verdict::Warn);
    }
    vec![finding]
}

fn of_list(policy: &Policy, journey: &Journey, feature: Feature) -> Vec<Finding> {
    let is_told = || {
        let findings = quirks::findings(policy, journey, &protocol::CAPABILITIES, true);
        findings.iter().any(|finding| finding.verdict >= Verdict::Warn)
    };
    if journey.features.of(feature).is_some_and(|offer| offer.failed_beside_tools) && is_told() {
        return vec![Finding::skip("see protocol.capabilities")];
    }
    with_offer(journey, feature, listed)
}

fn listed(feature: Feature, offer: &Offer) -> Option<Finding> {
    Some(match offer.listed.as_ref()? {
        Ok(number) => match &offer.entry_flaw {
            Some(flaw) => Finding::warn(Party::Server, flaw).fix("give each entry the fields that are required"),
            None => Finding::pass(count(*number, feature.noun())),
        },
        Err(stop) if stop.is_unfinished() || stop.is_transient() => {
            Finding::untested(format!("inconclusive: {}", stop.detail))
        }
        Err(stop) if stop.exchange.as_ref().is_some_and(|answer| answer.status_in(&[401, 403])) => {
            Finding::untested(format!("the list is kept from this credential: {}", stop.detail))
        }
        Err(stop) => Finding { exchange: stop.exchange.clone(), ..Finding::warn(Party::Server, &stop.detail) },
    })
}

/// Whether a reply says nothing of the item: it is kept from this user, needs a person, or did not come in time.
pub(super) fn shows_nothing(reply: &Reply) -> bool {
    let exchange = &reply.exchange;
    exchange.is_transient()
        || exchange.status_in(&[401])
        || challenge::read(exchange).wants_more_scope()
        || reply.abridged
        || matches!(reply.answer, Answer::OverLimit(_))
        || reply.result().is_some_and(|result| result["resultType"] == "input_required")
}

/// Who has answered wrongly.
pub(super) fn party(reply: &Reply) -> Party {
    if matches!(reply.answer, Answer::Missing) { attribution::sender(&reply.exchange) } else { Party::Server }
}

/// One item may be gone, or be kept from this user. So errors fail only if there are several, and nothing works.
fn samples(feature: Feature, offer: &Offer) -> Option<Finding> {
    offer.listed.as_ref()?;
    let mut answered = Vec::new();
    let mut problems = Vec::new();
    let mut is_malformed = false;
    let mut has_proof = offer.asked.iter().any(Reply::is_served);
    for (id, reply) in offer.samples.iter().filter(|(_, reply)| !shows_nothing(reply)) {
        let flaw = reply.result().and_then(|result| items::flaw(feature, result));
        is_malformed |= flaw.is_some();
        let is_empty = reply.result().is_some_and(|result| result["contents"].as_array().is_some_and(Vec::is_empty));
        has_proof |= is_empty;
        match flaw.or_else(|| reply.complaint()) {
            None if is_empty => problems.push((format!("{} → `contents` is empty", text::excerpt(id)), reply)),
            Some(problem) => problems.push((format!("{} → {problem}", text::excerpt(id)), reply)),
            None => answered.push(text::excerpt(id)),
        }
    }
    let Some((_, first)) = problems.first() else {
        return Some(match offer.samples.first() {
            None => Finding::skip(format!("no listed {} is safe to ask for", feature.noun())).excused(),
            Some((_, reply)) if answered.is_empty() => {
                Finding::untested(format!("inconclusive: {}", describe::exchange(&reply.exchange)))
            }
            Some(_) => Finding::pass(format!("got {}", text::list(answered))),
        });
    };
    has_proof |= !answered.is_empty();
    let verdict = if is_malformed || (problems.len() > 1 && !has_proof) { Verdict::Fail } else { Verdict::Warn };
    let told: Vec<&str> = problems.iter().map(|(problem, _)| problem.as_str()).collect();
    Some(Finding::new(verdict, party(first), format!("{}: {}", feature.method(), told.join("; "))).at(&first.exchange))
}

/// An answer of any kind breaks no client. What the specification asks beyond that is for the `spec` profile.
fn unknown(feature: Feature, offer: &Offer) -> Option<Finding> {
    let reply = offer.unknown.as_ref()?;
    let exchange = &reply.exchange;
    if shows_nothing(reply) || exchange.status_in(&[403]) {
        return None;
    }
    if reply.has_rpc_answer() {
        return Some(Finding::pass("answered"));
    }
    let message = format!("an unknown {} draws no JSON-RPC answer: {}", feature.noun(), describe::exchange(exchange));
    Some(Finding::warn(party(reply), message).at(exchange))
}

/// Only the suggestions are lost, so this never fails.
fn completion(_: Feature, offer: &Offer) -> Option<Finding> {
    let (name, reply) = offer.completion.as_ref().filter(|(_, reply)| !shows_nothing(reply))?;
    let problem = match reply.result() {
        Some(result) if result["completion"]["values"].is_array() => return Some(Finding::pass("answered")),
        Some(_) => "the result has no completion.values array".to_owned(),
        None => reply.complaint().unwrap_or_default(),
    };
    let message = format!("completion/complete for {} → {problem}", text::excerpt(name));
    Some(Finding::warn(party(reply), message).at(&reply.exchange).excused())
}

fn of_contract(policy: &Policy, journey: &Journey, feature: Feature) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, entry) in policy.contract.items(feature).iter().enumerate() {
        let finding = match journey.features.of(feature).and_then(|offer| offer.asked.get(index)) {
            Some(reply) => of_entry(feature, entry, reply),
            None => Finding::skip("this client did not ask for it"),
        };
        findings.push(finding.about(&entry.subject));
    }
    findings
}

fn of_entry(feature: Feature, entry: &ItemContract, reply: &Reply) -> Finding {
    let exchange = &reply.exchange;
    if exchange.is_transient() {
        return Finding::unanswered(exchange);
    }
    if reply.abridged {
        return contracts::too_large(&entry.subject);
    }
    let problem = reply.complaint().or_else(|| items::flaw(feature, reply.result()?));
    let (None, Some(result)) = (&problem, reply.result()) else {
        return Finding::fail(party(reply), format!("{} → {}", entry.subject, problem.unwrap_or_default()))
            .at(exchange);
    };
    let unmet = expect::unmet(&entry.expect, &items::payload(feature, result));
    if unmet.is_empty() {
        return Finding::pass(format!("holds, with {}", count(entry.expect.len(), "expectation")));
    }
    Finding::of_parts(Party::Server, &entry.subject, unmet).at(exchange)
}
