//! What two schemas say beside what they accept: which members they name, and their words, defaults and formats.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::document::{CutOff, Document, MAX_DEPTH, Visit};
use super::form::{Form, forms};
use super::gap::{Path, Step};
use super::kind::Kind;

/// The keywords that refuse no value, but that a model, a client or a server acts on.
pub const ANNOTATIONS: [&str; 8] =
    ["description", "title", "default", "format", "nullable", "x-mcp-header", "deprecated", "examples"];

pub enum Note<'a> {
    Added {
        is_required: bool,
    },
    Removed,
    Renamed(&'a str),
    /// The distinct values of the keyword, on each side.
    Annotated {
        keyword: &'static str,
        old: Vec<&'a Value>,
        new: Vec<&'a Value>,
    },
}

struct Outline<'a> {
    old: &'a Document<'a>,
    new: &'a Document<'a>,
    /// A definition that is used in many places is told at the first.
    visited: HashSet<Visit>,
    notes: Vec<(Path, Note<'a>)>,
}

pub fn notes<'a>(old: &'a Document<'a>, new: &'a Document<'a>) -> Result<Vec<(Path, Note<'a>)>, CutOff> {
    let mut outline = Outline { old, new, visited: HashSet::new(), notes: Vec::new() };
    outline.of_schemas(&[old.root], &[new.root], &Path::default())?;
    Ok(outline.notes)
}

impl<'a> Outline<'a> {
    fn of_schemas(&mut self, old: &[&'a Value], new: &[&'a Value], path: &Path) -> Result<(), CutOff> {
        if self.old.are_the_same(old, self.new, new)?
            || !self.visited.insert([self.old.place(old), self.new.place(new)])
        {
            return Ok(());
        }
        if path.0.len() > MAX_DEPTH {
            return Err(CutOff);
        }
        let old_forms = forms(self.old, old)?;
        let new_forms = forms(self.new, new)?;
        let pairs = paired(&old_forms, &new_forms)?;
        // A form that comes or goes takes its words with it, which is no change of words.
        let (kept_old, kept_new): (Vec<&Form<'a>>, Vec<&Form<'a>>) = pairs.iter().copied().unzip();
        for keyword in ANNOTATIONS {
            let (mut old, mut new) = if pairs.is_empty() {
                (distinct(old.iter().copied(), keyword), distinct(new.iter().copied(), keyword))
            } else {
                (annotations(&kept_old, keyword), annotations(&kept_new, keyword))
            };
            // Some libraries make a title of each member's name, which tells nobody anything.
            if let ("title", Some(Step::Member(name))) = (keyword, path.0.last()) {
                for titles in [&mut old, &mut new] {
                    titles.retain(|title| title.as_str().is_none_or(|title| letters(title) != letters(name)));
                }
            }
            if old != new {
                self.notes.push((path.clone(), Note::Annotated { keyword, old, new }));
            }
        }
        for (old, new) in pairs {
            if old.has(Kind::Object) && new.has(Kind::Object) {
                self.of_objects(old, new, path)?;
            }
            if old.has(Kind::Array) && new.has(Kind::Array) {
                let tuple_length = old.tuple_length().min(new.tuple_length());
                for index in 0..tuple_length {
                    self.of_schemas(&old.item(index), &new.item(index), &path.then(Step::Item(Some(index))))?;
                }
                self.of_schemas(&old.item(usize::MAX), &new.item(usize::MAX), &path.then(Step::Item(None)))?;
            }
        }
        Ok(())
    }

    fn of_objects(&mut self, old: &Form<'a>, new: &Form<'a>, path: &Path) -> Result<(), CutOff> {
        let old_names = old.declared();
        let new_names = new.declared();
        for name in old_names.intersection(&new_names) {
            self.of_schemas(&old.member(Some(name)), &new.member(Some(name)), &path.member(name))?;
        }
        self.of_schemas(&old.member(None), &new.member(None), &path.then(Step::Other))?;

        let removed: Vec<&str> = old_names.difference(&new_names).copied().collect();
        let mut added: Vec<&str> = new_names.difference(&old_names).copied().collect();
        let is_the_only_pair = removed.len() == 1 && added.len() == 1;
        for name in removed {
            self.old.budget.spend(added.len())?;
            let is_its_heir =
                |heir: &&str| letters(name) == letters(heir) || (is_the_only_pair && is_alike(old, name, new, heir));
            let note = match added.iter().position(is_its_heir) {
                Some(index) => Note::Renamed(added.remove(index)),
                None => Note::Removed,
            };
            self.notes.push((path.member(name), note));
        }
        let required = new.required();
        for name in added {
            self.notes.push((path.member(name), Note::Added { is_required: required.contains(name) }));
        }
        Ok(())
    }
}

/// A name without its case and its punctuation.
pub fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether two members differ in little but their name, of which some libraries make a title.
fn is_alike(old: &Form<'_>, name: &str, new: &Form<'_>, heir: &str) -> bool {
    let untitled = |schemas: Vec<&Value>| -> Vec<Value> {
        let mut copies: Vec<Value> = schemas.into_iter().cloned().collect();
        for keywords in copies.iter_mut().filter_map(Value::as_object_mut) {
            keywords.shift_remove("title");
        }
        copies
    };
    old.required().contains(name) == new.required().contains(heir)
        && untitled(old.member(Some(name))) == untitled(new.member(Some(heir)))
}

fn annotations<'a>(forms: &[&Form<'a>], keyword: &str) -> Vec<&'a Value> {
    distinct(forms.iter().flat_map(|form| form.annotated.iter().copied()), keyword)
}

fn distinct<'a>(schemas: impl Iterator<Item = &'a Value>, keyword: &str) -> Vec<&'a Value> {
    // To have the default null is to have none.
    let mut values: Vec<&Value> = schemas.map(|schema| &schema[keyword]).filter(|value| !value.is_null()).collect();
    values.sort_by_cached_key(|value| value.to_string());
    values.dedup();
    values
}

/// Each form with those on the other side that stand for it.
fn paired<'f, 'a>(old: &'f [Form<'a>], new: &'f [Form<'a>]) -> Result<Vec<(&'f Form<'a>, &'f Form<'a>)>, CutOff> {
    if let ([old], [new]) = (old, new) {
        return Ok(vec![(old, new)]);
    }
    let objects = |forms: &[Form<'_>]| forms.iter().filter(|form| form.has(Kind::Object)).count();
    let is_a_choice = objects(old) > 1 || objects(new) > 1;
    // Each pair's distance, and the places of its two forms.
    let mut distances = Vec::new();
    for (old_index, old_form) in old.iter().enumerate() {
        for (new_index, new_form) in new.iter().enumerate() {
            if old_form.may_overlap(new_form)? && !(is_a_choice && old_form.is_a_stranger_to(new_form)) {
                distances.push((old_form.distance(new_form), old_index, new_index));
            }
        }
    }
    distances.sort_unstable();
    let mut old_taken = BTreeSet::new();
    let mut new_taken = BTreeSet::new();
    let mut pairs = Vec::new();
    for (distance, old_index, new_index) in distances {
        let is_old_free = !old_taken.contains(&old_index);
        let is_new_free = !new_taken.contains(&new_index);
        // A list of types stands for several branches.
        if (is_old_free && is_new_free) || (distance == 0 && (is_old_free || is_new_free)) {
            old_taken.insert(old_index);
            new_taken.insert(new_index);
            pairs.push((&old[old_index], &new[new_index]));
        }
    }
    Ok(pairs)
}
