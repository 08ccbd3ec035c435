//! Turns the quirks that a client met into findings, by how it and other clients take them.

use std::collections::BTreeMap;

use super::{Check, Finding, Verdict};
use crate::base::text;
use crate::model::policy::Policy;
use crate::model::profile::Grade;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting, Standing};
use crate::model::record::{Journey, Why};
use crate::model::stage::Party;

/// More tools than this under one check are counted, not named.
const MAX_SUBJECTS: usize = 50;

pub fn findings(policy: &Policy, journey: &Journey, check: &Check, had_occasion: bool) -> Vec<Finding> {
    let own = check.quirks();
    // Stale metadata is one finding, not also one for each thing that is wrong in it.
    let explained_otherwise = |quirk: Quirk| {
        journey.stop.as_ref().is_some_and(|stop| {
            stop.why == Why::Quirk(quirk)
                && super::judge::explain(journey, stop).is_some_and(|(cause, _)| cause.id != check.id)
        })
    };
    let mut by_subject: BTreeMap<Option<&str>, BTreeMap<Quirk, &Sighting>> = BTreeMap::new();
    let weights: BTreeMap<Quirk, (Verdict, String)> = own
        .iter()
        .filter(|quirk| !explained_otherwise(**quirk))
        .filter_map(|quirk| Some((*quirk, weigh(policy, journey, *quirk, check)?)))
        .collect();
    for sighting in journey.quirks.sightings.iter().filter(|sighting| weights.contains_key(&sighting.quirk)) {
        by_subject.entry(sighting.tool.as_deref()).or_default().entry(sighting.quirk).or_insert(sighting);
    }
    let merge = |(subject, sightings): (&Option<&str>, &BTreeMap<Quirk, &Sighting>)| {
        let worst = sightings
            .values()
            .max_by_key(|sighting| (weights[&sighting.quirk].0, std::cmp::Reverse(sighting.quirk)))?;
        let (verdict, consequence) = &weights[&worst.quirk];
        let details: Vec<&str> = sightings.values().map(|sighting| sighting.detail.as_str()).collect();
        let mut fixes: Vec<&str> = sightings.keys().map(|quirk| quirk.fix()).collect();
        fixes.dedup();
        let party = if worst.exchange.as_deref().is_some_and(crate::inspect::signatures::proxy_page) {
            Party::Proxy
        } else {
            worst.quirk.party()
        };
        let finding =
            Finding::new(*verdict, party, format!("{}{consequence}", details.join("; "))).fix(fixes.join("; "));
        let stage = journey.stop.as_ref().filter(|stop| stop.why == Why::Quirk(worst.quirk)).map(|stop| stop.stage);
        Some(Finding { subject: subject.map(str::to_owned), exchange: worst.exchange.clone(), stage, ..finding })
    };
    let findings = capped(by_subject.iter().filter_map(merge).collect());
    if !findings.is_empty() {
        return findings;
    }
    let seen = had_occasion && !own.iter().any(|quirk| explained_otherwise(*quirk));
    vec![if seen {
        Finding::pass(check.holds)
    } else {
        Finding::skip(
            journey
                .reach_waived
                .filter(|_| own.contains(&Quirk::PlainHttp))
                .unwrap_or("the client had no occasion to see this"),
        )
    }]
}

/// The worst findings, and one that counts the rest.
pub fn capped(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let rest = findings.split_off(findings.len().min(MAX_SUBJECTS));
    findings.extend(rest.first().map(|next| Finding {
        subject: Some("(further tools)".to_owned()),
        message: format!(
            "{}{} more like these",
            if rest.len() + MAX_SUBJECTS < MAX_SIGHTINGS { "" } else { "at least " },
            rest.len()
        ),
        ..next.clone()
    }));
    findings
}

/// The verdict on a quirk for this client, and the words that say what follows from it.
fn weigh(policy: &Policy, journey: &Journey, quirk: Quirk, check: &Check) -> Option<(Verdict, String)> {
    let of_a_tool = quirk.party() == Party::Tool;
    let (reaction, grade) = journey.profile.expected_reaction(quirk);
    let breaks = |profile: &&std::sync::Arc<crate::model::profile::Profile>| {
        profile.reaction(quirk) != Reaction::Accepts && profile.expected_reaction(quirk).1 != Grade::Specified
    };
    let unselected = text::list(
        policy
            .library
            .all()
            .iter()
            .filter(breaks)
            .map(|profile| &profile.name)
            .filter(|name| policy.profiles.iter().all(|chosen| chosen.name != **name)),
    );
    let others = if unselected.is_empty() { String::new() } else { format!("; known to break {unselected}") };
    Some(match (reaction, grade.is_firm() && !policy.skip.has(check.id)) {
        (Reaction::Stops, true) => {
            (Verdict::Fail, if of_a_tool { "; the client loses every tool" } else { "" }.to_owned())
        }
        (Reaction::DropsTool, true) => (Verdict::Warn, format!("; the client drops this tool{others}")),
        (Reaction::Accepts, _) if quirk.standing() == Standing::Legal && others.is_empty() => return None,
        (Reaction::Accepts, _) => (Verdict::Warn, others),
        _ => (Verdict::Warn, format!("; the client may refuse this{others}")),
    })
}
