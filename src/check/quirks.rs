//! Turns the quirks that a client met into findings, by how it and other clients take them.

use std::collections::BTreeMap;

use super::{Check, Finding, Verdict, causes};
use crate::base::text;
use crate::inspect::signatures;
use crate::model::mcp::{TOOL_CALL, TOOL_LIST};
use crate::model::policy::Policy;
use crate::model::profile::Grade;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting, Standing, Subject};
use crate::model::record::{Cause, Journey};
use crate::model::stage::{Party, Stage};

/// More tools than this under one check are counted, not named.
const MAX_SUBJECTS: usize = 50;
/// The same for the sightings in one finding.
const MAX_DETAILS: usize = 8;
const FIX_OF_THE_ALLOWED: &str = "the specification allows this, but for that client you must do without it";

/// What a quirk means for one client.
struct Effect {
    verdict: Verdict,
    reaction: Reaction,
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
        for sighting in journey.quirks.sightings.iter().filter(|sighting| sighting.quirk == quirk) {
            let Some(effect) = effect(policy, journey, sighting) else { continue };
            let seen = by_subject.entry(sighting.subject.as_deref()).or_default();
            if !seen.iter().any(|(earlier, known)| earlier.is_like(sighting) && known.verdict >= effect.verdict) {
                seen.push((sighting, effect));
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
    let (worst, effect) = seen.iter().rev().max_by_key(|(_, effect)| (effect.verdict, effect.reaction))?;
    // The consequence comes last, and is that of the worst.
    let others = seen.iter().map(|(sighting, _)| *sighting).filter(|sighting| !std::ptr::eq(*sighting, *worst));
    let told: Vec<&Sighting> = others.take(MAX_DETAILS - 1).chain([*worst]).collect();
    let mut details: Vec<String> = told.iter().map(|sighting| sighting.detail.clone()).collect();
    if seen.len() > told.len() {
        details.insert(told.len() - 1, format!("{} more", seen.len() - told.len()));
    }
    let mut fixes: Vec<&str> = Vec::new();
    for sighting in told {
        let is_allowed = sighting.deviation.is_some_and(|deviation| !deviation.breaks_shape);
        let fix = if is_allowed { FIX_OF_THE_ALLOWED } else { sighting.quirk.fix() };
        if !fixes.contains(&fix) {
            fixes.push(fix);
        }
    }
    let is_a_proxys = worst.exchange.as_deref().is_some_and(signatures::proxy_page);
    let party = if is_a_proxys { Party::Proxy } else { worst.quirk.party() };
    let message = format!("{}{}", details.join("; "), effect.consequence);
    let mut finding = Finding::new(effect.verdict, party, message).fix(fixes.join("; "));
    finding.subject.clone_from(&worst.subject);
    finding.stage = stage_of(worst);
    finding.excused = effect.verdict == Verdict::Warn && seen.iter().all(|(sighting, _)| is_excused(sighting));
    finding.exchange.clone_from(&worst.exchange);
    if let Some(stop) = &journey.stop
        && stop.is(Cause::Quirk(worst.quirk))
    {
        finding.stage = Some(stop.stage);
    }
    Some(finding)
}

/// For a check that reads the answers of several stages.
fn stage_of(sighting: &Sighting) -> Option<Stage> {
    match sighting.deviation?.field.message.as_str() {
        TOOL_CALL => Some(Stage::Calls),
        message if message.ends_with("/list") => Some(Stage::Tools),
        _ => None,
    }
}

/// What a client makes of something legal changes with its releases, and ours. A warning about that is no regression
/// of the server's, so it trips no gate.
fn is_excused(sighting: &Sighting) -> bool {
    const MEASURED: [Quirk; 8] = [
        Quirk::UnicodePattern,
        Quirk::NameCollides,
        Quirk::OutputFormat,
        Quirk::TupleInput,
        Quirk::TupleOutput,
        Quirk::CallChallengeHttp,
        Quirk::DiscoverDisowns,
        Quirk::AuthorizeElsewhere,
    ];
    MEASURED.contains(&sighting.quirk) || sighting.deviation.is_some_and(|deviation| !deviation.breaks_a_must())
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

/// `None` for a sighting that need not be reported, since it breaks nobody.
fn effect(policy: &Policy, journey: &Journey, sighting: &Sighting) -> Option<Effect> {
    let quirk = sighting.quirk;
    let (reaction, grade) = journey.profile.expected_reaction(sighting);
    let is_known = grade.is_firm() && !policy.skip.has(quirk.check());
    let is_of_a_tool = quirk.subject() == Subject::EachTool;
    let has_stopped = journey.stop.as_ref().is_some_and(|stop| stop.is(Cause::Quirk(quirk)));
    let is_enforced = sighting.deviation.is_some_and(|deviation| {
        deviation.breaks_a_must() && journey.profile.enforces_shapes(deviation.field.protocol)
    });
    let others = others_broken(policy, sighting);
    let (verdict, consequence) = match reaction {
        Reaction::Stops if is_known && costs_every_tool(sighting) => {
            (Verdict::Fail, "; the client loses every tool".to_owned())
        }
        Reaction::Stops if is_known => (Verdict::Fail, String::new()),
        Reaction::DropsTool if is_known && is_of_a_tool => {
            (Verdict::Warn, format!("; the client drops this tool{others}"))
        }
        Reaction::DropsTool if is_known && sighting.deviation.is_some() => {
            (Verdict::Warn, format!("; the client drops this item{others}"))
        }
        Reaction::CannotCall if is_known => (Verdict::Warn, format!("; the client cannot call this tool{others}")),
        Reaction::FallsBack if is_known && has_stopped => {
            (Verdict::Fail, "; the client sets this answer aside, and finds no other way".to_owned())
        }
        Reaction::FallsBack if is_known => (Verdict::Warn, format!("; the client goes on without it{others}")),
        Reaction::Stops | Reaction::DropsTool | Reaction::CannotCall | Reaction::FallsBack => {
            (Verdict::Warn, format!("; the client may refuse this{others}"))
        }
        Reaction::Accepts if is_enforced => (Verdict::Fail, others),
        Reaction::Accepts if matches!(quirk.standing(), Standing::Legal | Standing::Shape) && others.is_empty() => {
            return None;
        }
        Reaction::Accepts => (Verdict::Warn, others),
    };
    Some(Effect { verdict, reaction, consequence })
}

/// Whether a client that stops at this has connected, so that its user sees a server without tools.
fn costs_every_tool(sighting: &Sighting) -> bool {
    let is_of_another_list = sighting.deviation.is_some_and(|deviation| {
        let message = &deviation.field.message;
        message.ends_with("/list") && message != TOOL_LIST.method
    });
    is_of_another_list || sighting.quirk.subject() == Subject::EachTool
}

/// The words for the clients outside this run that a sighting is known to break, if there are any.
fn others_broken(policy: &Policy, sighting: &Sighting) -> String {
    let mut names = Vec::new();
    for profile in policy.library.all() {
        let (reaction, grade) = profile.expected_reaction(sighting);
        let is_broken = reaction > Reaction::FallsBack && grade.is_firm() && grade != Grade::Specified;
        if is_broken && policy.profiles.iter().all(|chosen| chosen.name != profile.name) {
            names.push(&profile.name);
        }
    }
    if names.is_empty() { String::new() } else { format!("; known to break {}", text::list(names)) }
}
