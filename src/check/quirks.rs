//! Turns the quirks that a client met into findings, by how it and other clients take them.

use std::collections::BTreeMap;

use super::{Check, Finding, Verdict, causes};
use crate::base::text;
use crate::inspect::signatures;
use crate::model::policy::Policy;
use crate::model::profile::Grade;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting, Standing, Subject};
use crate::model::record::{Cause, Journey};
use crate::model::stage::Party;

/// More tools than this under one check are counted, not named.
const MAX_SUBJECTS: usize = 50;

/// What a quirk means for one client.
#[derive(Clone)]
struct Effect {
    verdict: Verdict,
    /// The words that follow the sighting's own.
    consequence: String,
}

/// The findings of a check of quirks: one for each subject that has any, else a pass or a skip.
pub fn findings(policy: &Policy, journey: &Journey, check: &Check, had_occasion: bool) -> Vec<Finding> {
    let own = check.quirks();
    let mut is_explained_otherwise = false;
    let mut by_subject: BTreeMap<Option<&str>, Vec<(&Sighting, Effect)>> = BTreeMap::new();
    for &quirk in &own {
        if has_another_cause(journey, check, quirk) {
            is_explained_otherwise = true;
            continue;
        }
        let mut sightings = journey.quirks.sightings.iter().filter(|sighting| sighting.quirk == quirk).peekable();
        if sightings.peek().is_none() {
            continue;
        }
        let Some(effect) = effect(policy, journey, quirk) else { continue };
        for sighting in sightings {
            let seen = by_subject.entry(sighting.subject.as_deref()).or_default();
            if seen.iter().all(|(earlier, _)| earlier.quirk != quirk) {
                seen.push((sighting, effect.clone()));
            }
        }
    }
    let findings = capped(by_subject.values().filter_map(|seen| merge(journey, seen)).collect());
    if !findings.is_empty() {
        return findings;
    }
    if had_occasion && !is_explained_otherwise {
        return vec![Finding::pass(check.holds)];
    }
    match journey.address_waiver {
        Some(waiver) if own.contains(&Quirk::PlainHttp) => vec![Finding::skip(waiver.words())],
        _ => vec![Finding::skip("the client had no occasion to see this")],
    }
}

/// Stale metadata is one finding, not also one for each thing that is wrong in it.
fn has_another_cause(journey: &Journey, check: &Check, quirk: Quirk) -> bool {
    let Some(stop) = journey.stop.as_ref().filter(|stop| stop.is(Cause::Quirk(quirk))) else { return false };
    causes::first(journey, stop).is_some_and(|(cause, _)| cause.id != check.id)
}

/// One finding for all the quirks of one subject. The worst decides, and of equals the first.
fn merge(journey: &Journey, seen: &[(&Sighting, Effect)]) -> Option<Finding> {
    let (worst, effect) = seen.iter().rev().max_by_key(|(_, effect)| effect.verdict)?;
    let details: Vec<&str> = seen.iter().map(|(sighting, _)| sighting.detail.as_str()).collect();
    let mut fixes: Vec<&str> = seen.iter().map(|(sighting, _)| sighting.quirk.fix()).collect();
    fixes.dedup();
    let is_a_proxys = worst.exchange.as_deref().is_some_and(signatures::proxy_page);
    let party = if is_a_proxys { Party::Proxy } else { worst.quirk.party() };
    let message = format!("{}{}", details.join("; "), effect.consequence);
    let mut finding = Finding::new(effect.verdict, party, message).fix(fixes.join("; "));
    finding.subject.clone_from(&worst.subject);
    finding.exchange.clone_from(&worst.exchange);
    if let Some(stop) = &journey.stop
        && stop.is(Cause::Quirk(worst.quirk))
    {
        finding.stage = Some(stop.stage);
    }
    Some(finding)
}

/// The worst findings, and one that counts the rest.
pub fn capped(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let total = findings.len();
    findings.truncate(MAX_SUBJECTS + 1);
    if let Some(next) = findings.get_mut(MAX_SUBJECTS) {
        let at_least = if total < MAX_SIGHTINGS { "" } else { "at least " };
        next.subject = Some("(further tools)".to_owned());
        next.message = format!("{at_least}{} more like these", total - MAX_SUBJECTS);
    }
    findings
}

/// `None` for a quirk that is allowed, and that breaks nobody.
fn effect(policy: &Policy, journey: &Journey, quirk: Quirk) -> Option<Effect> {
    let (reaction, grade) = journey.profile.expected_reaction(quirk);
    let is_known = grade.is_firm() && !policy.skip.has(quirk.check());
    let is_of_a_tool = quirk.subject() == Subject::EachTool;
    let others = others_broken(policy, quirk);
    let (verdict, consequence) = match reaction {
        Reaction::Stops if is_known && is_of_a_tool => (Verdict::Fail, "; the client loses every tool".to_owned()),
        Reaction::Stops if is_known => (Verdict::Fail, String::new()),
        Reaction::DropsTool if is_known && is_of_a_tool => {
            (Verdict::Warn, format!("; the client drops this tool{others}"))
        }
        Reaction::Stops | Reaction::DropsTool => (Verdict::Warn, format!("; the client may refuse this{others}")),
        Reaction::Accepts if quirk.standing() == Standing::Legal && others.is_empty() => return None,
        Reaction::Accepts => (Verdict::Warn, others),
    };
    Some(Effect { verdict, consequence })
}

/// The words for the clients outside this run that a quirk is known to break, if there are any.
fn others_broken(policy: &Policy, quirk: Quirk) -> String {
    let mut names = Vec::new();
    for profile in policy.library.all() {
        let is_broken =
            profile.reaction(quirk) != Reaction::Accepts && profile.expected_reaction(quirk).1 != Grade::Specified;
        if is_broken && policy.profiles.iter().all(|chosen| chosen.name != profile.name) {
            names.push(&profile.name);
        }
    }
    if names.is_empty() { String::new() } else { format!("; known to break {}", text::list(names)) }
}
