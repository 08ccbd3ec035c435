//! Compares two schemas by what they accept, not by their text.
//!
//! An input must accept all that it did, and an output may allow nothing new. `inclusion` looks for gaps in that
//! direction, and the validator confirms them. Gaps in the other direction are safe, and are only listed.

mod document;
mod form;
mod gap;
mod inclusion;
mod kind;
mod limits;
mod outline;
mod range;
mod sample;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::BTreeSet;

use serde_json::Value;

use self::document::{Budget, CutOff, Document};
use self::gap::{Gap, Path};
use self::outline::Note;
pub use self::outline::letters;
use crate::base::json::{self, Canonical};
use crate::model::change::{Age, Change, Class, Example};
use crate::model::tool::schema::Fit;

/// The steps of a comparison grow with the size of its schemas, so that a whole catalogue takes linear time.
const STEPS_FOR_ANY: usize = 30_000;
const STEPS_PER_BYTE: usize = 50;
const MAX_STEPS: usize = 2_000_000;
const SHALLOW_LEVELS: usize = 2;
const MAX_EXAMPLE_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Input,
    Output,
}

/// A gap, and what the validator made of it.
struct Tried {
    gap: Gap,
    /// Whether the schemas surely differ there.
    is_real: bool,
    example: Option<Example>,
}

pub fn compare(side: Side, old: &Value, new: &Value) -> Vec<Change> {
    if json::same(old, new) {
        return Vec::new();
    }
    let bytes = old.to_string().len() + new.to_string().len();
    let steps = MAX_STEPS.min(STEPS_FOR_ANY + STEPS_PER_BYTE * bytes);
    let budget = Budget::new(steps);
    let (old, new) = (Document::new(old, &budget), Document::new(new, &budget));
    let undecided = |why: &str| side.change(Class::Review, "undecided", &Path::default(), why);
    let mut changes = Vec::new();
    if changes_between(side, &old, &new, usize::MAX, &mut changes).is_err() {
        // What is intricate deep down must not hide what is plain at the top.
        budget.refill(steps);
        changes_between(side, &old, &new, SHALLOW_LEVELS, &mut changes).ok();
        changes.retain(|change| change.class != Class::Safe);
        changes.push(undecided("changed, and its schema is too intricate to be compared to the end"));
    } else if old.has_unclear_references || new.has_unclear_references {
        changes.push(undecided("changed, and its schema has references that cannot be followed"));
    }
    changes.sort();
    changes.dedup();
    changes
}

/// What is found before the comparison is cut off stays in `changes`.
fn changes_between<'a>(
    side: Side,
    old: &'a Document<'a>,
    new: &'a Document<'a>,
    levels: usize,
    changes: &mut Vec<Change>,
) -> Result<(), CutOff> {
    let (inner, outer, accepter) = match side {
        Side::Input => (old, new, Age::Old),
        Side::Output => (new, old, Age::New),
    };
    let is_input = side == Side::Input;
    let mut harmful = tried(inclusion::gaps(inner, outer, is_input, levels)?, inner, outer, accepter);
    let listing = outline::notes(old, new).and_then(|notes| Ok((notes, inclusion::gaps(outer, inner, false, levels)?)));
    let is_whole = listing.is_ok();
    let (notes, reverse) = listing.unwrap_or_default();
    let mut harmless = tried(reverse, outer, inner, if is_input { Age::New } else { Age::Old });

    for (path, note) in &notes {
        changes.extend(of_note(side, path, note, &mut harmful, &mut harmless));
    }
    let mut told = BTreeSet::new();
    for Tried { gap, is_real, example } in harmful {
        let class = match (gap.is_harmless(), is_real) {
            (true, _) => Class::Safe,
            (false, true) => Class::Breaking,
            (false, false) => Class::Review,
        };
        changes.push(Change { example, ..side.of_gap(class, &gap, is_input) });
        told.insert((wording::code(&gap.excess), gap.path));
    }
    for Tried { gap, is_real, .. } in harmless {
        if is_real && !told.contains(&(wording::code(&gap.excess), gap.path.clone())) {
            changes.push(side.of_gap(Class::Safe, &gap, !is_input));
        }
    }
    if is_whole { Ok(()) } else { Err(CutOff) }
}

/// Has the validator try each gap's candidates.
fn tried(gaps: Vec<Gap>, inner: &Document<'_>, outer: &Document<'_>, accepted_by: Age) -> Vec<Tried> {
    let mut all = Vec::new();
    for gap in gaps {
        let mut shown = None;
        let mut is_refuted = false;
        for candidate in gap.candidates.iter().filter(|candidate| inner.fit(candidate) == Fit::Fits) {
            match outer.fit(candidate) {
                Fit::Breaks(_) => {
                    shown = Some(Canonical::new(candidate.clone()));
                    break;
                }
                Fit::Fits => is_refuted = true,
                Fit::Unknown(_) => {}
            }
        }
        let is_real = shown.is_some() || (gap.is_certain && !is_refuted);
        let small = shown.filter(|value| value.text().len() <= MAX_EXAMPLE_BYTES);
        all.push(Tried { gap, is_real, example: small.map(|value| Example { value, accepted_by }) });
    }
    // If even a plain value is refused for a certain reason, its refusal shows nothing of the doubtful ones.
    let is_plainly_refused = |one: &Tried| one.is_real && one.gap.is_certain && one.gap.excess == gap::Excess::Absence;
    if all.iter().any(is_plainly_refused) {
        for doubtful in all.iter_mut().filter(|one| matches!(one.gap.excess, gap::Excess::Opaque(_))) {
            doubtful.is_real = false;
            doubtful.example = None;
        }
    }
    all
}

/// A member that came or went is one change, however many gaps it makes. Those are taken out of the lists.
fn of_note(
    side: Side,
    path: &Path,
    note: &Note<'_>,
    harmful: &mut Vec<Tried>,
    harmless: &mut Vec<Tried>,
) -> Option<Change> {
    let mut places = vec![path.clone()];
    match note {
        Note::Annotated { keyword, old, new } => return side.of_annotation(keyword, path, old, new),
        Note::Renamed(heir) => places.push(path.beside(heir)),
        Note::Added { .. } | Note::Removed => {}
    }
    let is_its_own = |one: &mut Tried| places.iter().any(|place| one.gap.path.is_within(place));
    let mut own: Vec<Tried> = harmful.extract_if(.., is_its_own).collect();
    own.retain(|one| !one.gap.is_harmless());
    let reverse: Vec<Tried> = harmless.extract_if(.., is_its_own).collect();
    let by_its_gaps = if own.iter().any(|one| one.is_real) {
        Class::Breaking
    } else if own.is_empty() {
        Class::Safe
    } else {
        Class::Review
    };

    let (class, code, predicate) = match (note, side, by_its_gaps) {
        (Note::Renamed(heir), ..) => (Class::Breaking, "renamed", format!("seems to be renamed to `{heir}`")),
        (Note::Removed, Side::Input, Class::Safe | Class::Review) => {
            (Class::Review, "removed", "is gone, so the server may ignore or refuse it".to_owned())
        }
        (Note::Removed, ..) => (Class::Breaking, "removed", "is gone".to_owned()),
        (Note::Added { is_required: true }, Side::Input, class) => (class, "added", "is new, and required".to_owned()),
        (_, Side::Input, Class::Safe) => (Class::Safe, "added", "is new, and optional".to_owned()),
        (_, Side::Output, Class::Safe) => (Class::Safe, "added", "is new".to_owned()),
        (_, Side::Input, class) => (class, "added", "is new, and limits a name that was free".to_owned()),
        (_, Side::Output, class) => (class, "added", "is new, and the old schema has no room for it".to_owned()),
    };
    let example = own.into_iter().chain(reverse).find_map(|one| one.example).filter(|_| class == Class::Breaking);
    Some(Change { example, ..side.change(class, code, path, &predicate) })
}
