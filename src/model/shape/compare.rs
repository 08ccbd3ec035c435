//! Holds a value to its field, and finds each deviation once.

use serde_json::{Map, Value};

use super::kind::{Kind, Oddity};
use super::spec::{Field, Need, Setting};
use super::{Deviation, form};

/// A deviation, at the first place that has it.
#[derive(Debug)]
pub struct Found<'a> {
    pub deviation: Deviation,
    /// The way there from the value that was compared.
    pub path: Vec<Step<'a>>,
    /// `None` for a member that is absent. For an unknown member, its name is the last step.
    pub value: Option<&'a Value>,
}

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Member(&'a str),
    Index(usize),
}

/// What a comparison needs to know about the answer.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    pub is_modern: bool,
    /// Whether it is a document at an OpenID URL.
    pub is_openid: bool,
    /// A member that was taken out of the outermost object, and is compared apart.
    pub apart: Option<&'static str>,
}

impl Comparison {
    pub fn run<'a>(self, field: &'static Field, value: &'a Value) -> Vec<Found<'a>> {
        let mut walk = Walk { comparison: self, path: Vec::new(), objects: Vec::new(), found: Vec::new() };
        walk.value(field, value);
        walk.found
    }

    pub fn deviation(self, field: &'static Field, form: &'static str, breaks_shape: bool) -> Deviation {
        Deviation { field, form, breaks_shape, is_modern: self.is_modern, is_openid: self.is_openid }
    }

    pub fn requires(self, field: &Field) -> bool {
        match field.required_in {
            Some(Setting::Modern) => self.is_modern,
            Some(Setting::OpenId) => self.is_openid,
            _ => field.is_required(),
        }
    }
}

struct Walk<'a> {
    comparison: Comparison,
    path: Vec<Step<'a>>,
    /// The fields of the objects that enclose the value.
    objects: Vec<&'static Field>,
    found: Vec<Found<'a>>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, field: &'static Field, (form, breaks_shape): Oddity, value: Option<&'a Value>) {
        let deviation = self.comparison.deviation(field, form, breaks_shape);
        if self.found.iter().all(|found| found.deviation != deviation) {
            self.found.push(Found { deviation, path: self.path.clone(), value });
        }
    }

    fn value(&mut self, field: &'static Field, value: &'a Value) {
        if field.kind == Kind::Any {
            return;
        }
        if let Some(oddity) = oddity(field, value) {
            self.note(field, oddity, Some(value));
        }
        match (field.kind, value, field.item.as_deref()) {
            (Kind::List, Value::Array(items), Some(item)) => {
                for (index, value) in items.iter().enumerate() {
                    self.step(Step::Index(index), item, value);
                }
            }
            (Kind::Map, Value::Object(members), Some(item)) => {
                for (name, value) in members {
                    self.step(Step::Member(name), item, value);
                }
            }
            (Kind::Object, Value::Object(members), _) if !field.shape.is_empty() => self.object(field, members),
            _ => {}
        }
    }

    fn step(&mut self, step: Step<'a>, field: &'static Field, value: &'a Value) {
        self.path.push(step);
        self.value(field, value);
        self.path.pop();
    }

    fn object(&mut self, mut field: &'static Field, members: &'a Map<String, Value>) {
        if field.recurs {
            let Some(outer) = self.objects.iter().find(|outer| outer.shape == field.shape) else { return };
            field = outer;
        }
        let type_name = members.get("type").and_then(Value::as_str);
        let variant = field.variants.iter().find(|(name, _)| Some(name.as_str()) == type_name);
        let known = || field.members.iter().chain(variant.into_iter().flat_map(|(_, members)| members));
        let apart = if self.path.is_empty() { self.comparison.apart } else { None };

        self.objects.push(field);
        for member in known().filter(|member| Some(member.name.as_str()) != apart) {
            match members.get(&member.name) {
                Some(value) if !value.is_string() && has_a_stand_in(member, field, members) => {}
                Some(value) => self.step(Step::Member(&member.name), member, value),
                None => self.absent(member, members),
            }
        }
        self.objects.pop();

        // Of an object whose type is unknown, the members are unknown too.
        if variant.is_none() && !field.variants.is_empty() {
            return;
        }
        // The envelope's id is an aspect, since only its request tells whether it is right.
        let is_known = |name: &str| known().any(|member| member.name == name) || (field.is_closed && name == "id");
        if let Some((name, value)) = members.iter().find(|(name, _)| !is_known(name)) {
            self.path.push(Step::Member(name));
            self.note(field, (form::EXTRA_MEMBER, field.is_closed), Some(value));
            self.path.pop();
        }
    }

    fn absent(&mut self, member: &'static Field, present: &Map<String, Value>) {
        let is_required = self.comparison.requires(member);
        let is_replaced = member.unless.as_ref().is_some_and(|other| present.contains_key(other));
        if !is_replaced && (is_required || member.need == Need::Usual) {
            self.path.push(Step::Member(&member.name));
            self.note(member, (form::ABSENT, is_required), None);
            self.path.pop();
        }
    }
}

/// Of two members that may stand for each other, such as `text` and `blob`, a reader needs only one.
fn has_a_stand_in(member: &Field, object: &Field, present: &Map<String, Value>) -> bool {
    let stands_in =
        |other: &&Field| member.unless.as_ref() == Some(&other.name) || other.unless.as_ref() == Some(&member.name);
    object.members.iter().filter(stands_in).any(|other| present.get(&other.name).is_some_and(Value::is_string))
}

/// What is odd about a value itself, apart from what it holds.
fn oddity(field: &'static Field, value: &Value) -> Option<Oddity> {
    if !field.kind.has_type_of(value) {
        return Some((form::of_another_type(value), true));
    }
    match value {
        Value::Number(number) => field.kind.oddity_of_number(number),
        Value::String(text) if text.is_empty() => {
            let may_be_empty = matches!(field.kind, Kind::String | Kind::Base64 | Kind::Pattern);
            Some((form::EMPTY_STRING, field.is_filled || !may_be_empty || !field.values.is_empty()))
        }
        Value::String(text) if !field.values.is_empty() => Some(oddity_of_choice(field, text)),
        Value::String(text) => field.kind.oddity_of_string(text),
        Value::Array(items) if items.is_empty() => Some((form::EMPTY_LIST, field.is_filled)),
        // Where members are required, their absence says more.
        Value::Object(members) if members.is_empty() && !field.members.iter().any(Field::is_required) => {
            Some((form::EMPTY_OBJECT, false))
        }
        _ => None,
    }
}

fn oddity_of_choice(field: &'static Field, text: &str) -> Oddity {
    if let Some(value) = field.values.iter().find(|value| value.strip_prefix(form::VALUE) == Some(text)) {
        return (value, false);
    }
    if field.allowed().any(|allowed| allowed.eq_ignore_ascii_case(text)) {
        return (form::OTHER_CASE, !field.ignores_case);
    }
    (form::MALFORMED, !field.is_open)
}
