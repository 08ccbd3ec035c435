//! The gaps between two forms that their bounds, patterns and steps make.

use serde_json::{Value, json};

use super::document::CutOff;
use super::form::Form;
use super::gap::{Excess, Gap, Path};
use super::kind::Kind;
use super::range::{Bound, Range};
use super::sample;
use crate::base::text::{clip, count, json_excerpt};

const PATTERN_CHARS: usize = 60;

pub fn gaps(form: &Form<'_>, rival: &Form<'_>, kind: Kind, path: &Path) -> Result<Vec<Gap>, CutOff> {
    let mut gaps = out_of_bounds(form, rival, kind, path)?;
    if kind == Kind::String {
        for pattern in rival.all("pattern").into_iter().filter(|pattern| !form.all("pattern").contains(pattern)) {
            let words = format!("texts that match `{}`", clip(pattern.as_str().unwrap_or_default(), PATTERN_CHARS));
            gaps.push(Gap::possible(path, Excess::Irregular(words), sample::of(form, kind)?));
        }
    }
    if kind.is_number() {
        for step in rival.all("multipleOf").into_iter().filter(|step| !keeps_step(form, kind, step)) {
            let words = format!("multiples of {}", json_excerpt(step));
            gaps.push(Gap::possible(path, Excess::Irregular(words), sample::of(form, kind)?));
        }
    }
    let is_a_set = |form: &Form<'_>| form.all("uniqueItems").contains(&&json!(true));
    let lengths = form.range(kind);
    if kind == Kind::Array && is_a_set(rival) && !is_a_set(form) && lengths.high.at > 1.0 {
        let twice = sample::list(form, (lengths.low.at as usize).max(2), 0)?.map(Value::Array);
        let words = "lists without repeats".to_owned();
        gaps.push(Gap::possible(path, Excess::Irregular(words), twice.into_iter().collect()));
    }
    Ok(gaps)
}

/// Whether each of the form's numbers is a multiple of `step`. Only whole steps divide exactly.
fn keeps_step(form: &Form<'_>, kind: Kind, step: &Value) -> bool {
    let own = form.all("multipleOf");
    let divides = |own: &&Value| own.as_u64().zip(step.as_u64()).is_some_and(|(own, step)| own.is_multiple_of(step));
    own.contains(&step) || own.iter().any(divides) || (kind == Kind::Integer && step.as_f64() == Some(1.0))
}

fn out_of_bounds(form: &Form<'_>, rival: &Form<'_>, kind: Kind, path: &Path) -> Result<Vec<Gap>, CutOff> {
    let own = form.range(kind);
    // As it is written, so that integers and fractions are told in the same words.
    let stated = Range::of(&rival.parts, kind);
    let sides = [(own.below(stated), stated.low, true), (own.above(stated), stated.high, false)];
    let mut gaps = Vec::new();
    for (part, bound, is_low) in sides {
        let Some(part) = part.filter(|part| kind == Kind::Fraction || !part.whole().is_empty()) else { continue };
        let excess = Excess::OutOfBounds(words(kind, bound, is_low));
        let gap = Gap::certain(path, excess, sample::within(form, kind, part, 0)?);
        // A pattern, a step or the members may bound the values too.
        let is_bound_otherwise = match kind {
            Kind::String => !form.all("pattern").is_empty(),
            Kind::Array => form.tuple_length() > 0 || !form.all("uniqueItems").is_empty(),
            Kind::Object => true,
            _ => gap.candidates.is_empty(),
        };
        gaps.push(Gap { is_certain: !is_bound_otherwise, ..gap });
    }
    Ok(gaps)
}

fn words(kind: Kind, Bound { at, is_exclusive }: Bound, is_low: bool) -> String {
    let size = at as usize;
    let more = if is_low { "fewer" } else { "more" };
    match kind {
        Kind::String if is_low && size == 1 => "an empty text".to_owned(),
        Kind::Array if is_low && size == 1 => "an empty list".to_owned(),
        Kind::String => format!("a text of {more} than {}", count(size, "character")),
        Kind::Array => format!("a list of {more} than {}", count(size, "item")),
        Kind::Object => format!("an object of {more} than {}", count(size, "member")),
        _ if is_exclusive => format!("a number of {at} or {}", if is_low { "less" } else { "more" }),
        _ => format!("a number {} {at}", if is_low { "below" } else { "above" }),
    }
}
