//! Where the evidence identifies a stack, a fix names that stack's own setting. No verdict and no party changes.

use serde_json::Value;
use wildmatch::WildMatch;

use super::{Judged, Verdict};
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::record::Journey;
use crate::model::stack::{Mark, Remedy, STACKS};

/// What a stack may be known by.
struct Evidence<'a> {
    /// The authorization server's.
    metadata: &'a Value,
    refusals: Vec<&'a ExchangeRef>,
}

/// `refusals` are those that the probes have drawn.
pub fn name_settings(judged: &mut [Judged], journey: &Journey, refusals: &[&ExchangeRef]) {
    let server = journey.sign_in.discovery.as_ref().and_then(|discovery| discovery.server.as_ref());
    let metadata = server.map_or(&Value::Null, |server| &server.document);
    for judged in judged.iter_mut().filter(|judged| judged.finding.verdict >= Verdict::Warn) {
        let own = judged.finding.exchange.iter().filter(|answer| answer.status() >= Some(400));
        let refusals = own.chain(&journey.sign_in.challenge).chain(refusals.iter().copied()).collect();
        if let Some(fix) = fix_for(judged, &Evidence { metadata, refusals }) {
            judged.finding.fix = Some(fix);
        }
    }
}

fn fix_for(judged: &Judged, evidence: &Evidence<'_>) -> Option<String> {
    for stack in STACKS.iter() {
        if let Some(remedy) = stack.remedies.iter().find(|remedy| fits(remedy, judged, evidence.metadata))
            && stack.marks.iter().any(|mark| shows(mark, evidence))
        {
            return Some(format!("in {}, {}", stack.title, remedy.fix));
        }
    }
    None
}

fn fits(remedy: &Remedy, Judged { check, finding, .. }: &Judged, metadata: &Value) -> bool {
    let answer = finding.exchange.as_deref();
    remedy.check == check.id
        && remedy.party.as_ref().is_none_or(|party| *party == finding.party.to_string())
        && remedy.status.is_none_or(|status| answer.is_some_and(|answer| answer.status_in(&[status])))
        && remedy.answer.as_ref().is_none_or(|pattern| answer.is_some_and(|answer| says(answer, pattern)))
        && remedy.unlisted.as_ref().is_none_or(|field| metadata.is_object() && metadata[field].is_null())
}

fn shows(mark: &Mark, Evidence { metadata, refusals }: &Evidence<'_>) -> bool {
    let has =
        |field: &str, pattern: &str| metadata[field].as_str().is_some_and(|url| WildMatch::new(pattern).matches(url));
    mark.metadata.iter().all(|(field, pattern)| has(field, pattern))
        && mark.same.as_ref().is_none_or(|[one, other]| metadata[one].is_string() && metadata[one] == metadata[other])
        && mark.answer.as_ref().is_none_or(|pattern| refusals.iter().any(|refusal| says(refusal, pattern)))
}

fn says(answer: &Exchange, pattern: &str) -> bool {
    let pattern = WildMatch::new(&format!("*{pattern}*"));
    pattern.matches(answer.header("www-authenticate").unwrap_or_default()) || pattern.matches(&answer.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_remedy_is_for_a_check_that_exists() {
        for remedy in STACKS.iter().flat_map(|stack| &stack.remedies) {
            assert!(crate::check::by_id(&remedy.check).is_some(), "{}", remedy.check);
        }
    }
}
