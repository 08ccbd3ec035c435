//! A schema as a choice between plain forms, with `$ref`, `allOf`, `anyOf` and `oneOf` written out.
//!
//! A value fits the schema if it fits one form. It fits a form if it fits the plain keywords of each of the form's
//! parts, and each of its opaque rules.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::document::{CutOff, Document, MAX_DEPTH};
use super::kind::Kind;
use super::range::{self, Range};
use crate::base::json;
use crate::model::tool::schema::{Draft, Fit};

const MAX_FORMS: usize = 1000;
/// A range with more integers than this is not taken as a list of them.
const MAX_COUNTED: f64 = 64.0;

/// The keywords that are only compared for being the same, each with the one kind of value that it concerns.
const OPAQUE: [(&str, Option<Kind>); 9] = [
    ("not", None),
    ("if", None),
    ("contains", Some(Kind::Array)),
    ("unevaluatedItems", Some(Kind::Array)),
    ("patternProperties", Some(Kind::Object)),
    ("dependencies", Some(Kind::Object)),
    ("dependentRequired", Some(Kind::Object)),
    ("dependentSchemas", Some(Kind::Object)),
    ("unevaluatedProperties", Some(Kind::Object)),
];

#[derive(Clone, Copy)]
pub struct Opaque<'a> {
    pub keyword: &'static str,
    /// The schema that has it.
    pub owner: &'a Value,
    only_for: Option<Kind>,
}

/// The values of an `enum` or a `const`.
struct Listed<'a> {
    values: Vec<&'a Value>,
    keys: HashSet<String>,
}

#[derive(Clone)]
pub struct Form<'a> {
    pub document: &'a Document<'a>,
    pub parts: Vec<&'a Value>,
    /// The parts, and the schemas whose keywords the draft ignores but whose words a model still reads.
    pub annotated: Vec<&'a Value>,
    opaque: Vec<Opaque<'a>>,
    listed: Option<Rc<Listed<'a>>>,
}

/// The forms of the values that fit all of `schemas`.
pub fn forms<'a>(document: &'a Document<'a>, schemas: &[&'a Value]) -> Result<Vec<Form<'a>>, CutOff> {
    let mut forms = vec![Form { document, parts: Vec::new(), annotated: Vec::new(), opaque: Vec::new(), listed: None }];
    for schema in schemas {
        forms = narrowed(document, forms, schema, 0)?;
    }
    Ok(forms)
}

fn narrowed<'a>(
    document: &'a Document<'a>,
    mut forms: Vec<Form<'a>>,
    schema: &'a Value,
    depth: usize,
) -> Result<Vec<Form<'a>>, CutOff> {
    document.budget.spend(1 + forms.iter().map(|form| form.parts.len()).sum::<usize>())?;
    if depth > MAX_DEPTH || forms.len() > MAX_FORMS {
        return Err(CutOff);
    }
    if *schema == false {
        return Ok(Vec::new());
    }
    let reference = schema["$ref"].as_str();
    let counts = reference.is_none() || !document.ignores_siblings_of_references();
    for form in &mut forms {
        form.annotated.push(schema);
        if counts {
            form.add(schema)?;
        }
    }
    match reference.map(|reference| document.resolve(reference)) {
        Some(Some(target)) => forms = narrowed(document, forms, target, depth + 1)?,
        Some(None) => add_opaque(&mut forms, "$ref", schema),
        None => {}
    }
    if counts {
        for member in json::items(&schema["allOf"]) {
            forms = narrowed(document, forms, member, depth + 1)?;
        }
        for keyword in ["anyOf", "oneOf"] {
            if schema[keyword].is_array() {
                forms = branched(document, &forms, schema, keyword, depth)?;
            }
        }
    }
    forms.retain(|form| Kind::ALL.iter().any(|kind| form.has(*kind)));
    Ok(forms)
}

fn branched<'a>(
    document: &'a Document<'a>,
    forms: &[Form<'a>],
    schema: &'a Value,
    keyword: &'static str,
    depth: usize,
) -> Result<Vec<Form<'a>>, CutOff> {
    let mut all: Vec<Form<'a>> = Vec::new();
    // A `oneOf` is a plain choice only if no value can fit two of its branches.
    let mut may_overlap = false;
    for branch in json::items(&schema[keyword]) {
        let own = narrowed(document, forms.to_vec(), branch, depth + 1)?;
        if keyword == "oneOf" {
            for form in &own {
                for earlier in &all {
                    may_overlap = may_overlap || form.may_overlap(earlier)?;
                }
            }
        }
        all.extend(own);
        if all.len() > MAX_FORMS {
            return Err(CutOff);
        }
    }
    if may_overlap {
        add_opaque(&mut all, keyword, schema);
    }
    Ok(all)
}

fn add_opaque<'a>(forms: &mut [Form<'a>], keyword: &'static str, owner: &'a Value) {
    for form in forms {
        form.opaque.push(Opaque { keyword, owner, only_for: None });
    }
}

/// Equal for equal values, however they are written.
pub fn key(value: &Value) -> String {
    match value {
        Value::Number(number) if number.is_f64() => format!("{}", number.as_f64().unwrap_or_default() + 0.0),
        Value::Array(items) => format!("[{}]", items.iter().map(key).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let sorted: BTreeSet<String> = members.iter().map(|(name, one)| format!("{name:?}:{}", key(one))).collect();
            format!("{{{}}}", Vec::from_iter(sorted).join(","))
        }
        other => other.to_string(),
    }
}

impl<'a> Form<'a> {
    fn add(&mut self, schema: &'a Value) -> Result<(), CutOff> {
        self.parts.push(schema);
        for (keyword, only_for) in OPAQUE {
            if schema.get(keyword).is_some() {
                self.opaque.push(Opaque { keyword, owner: schema, only_for });
            }
        }
        if let Some(values) = schema["enum"].as_array() {
            self.keep_only(values)?;
        }
        if let Some(value) = schema.get("const") {
            self.keep_only(std::slice::from_ref(value))?;
        }
        Ok(())
    }

    fn keep_only(&mut self, values: &'a [Value]) -> Result<(), CutOff> {
        self.document.budget.spend(values.len())?;
        let values: Vec<&Value> = values.iter().filter(|value| self.lists(value)).collect();
        self.listed = Some(Rc::new(Listed { keys: values.iter().map(|value| key(value)).collect(), values }));
        Ok(())
    }

    /// Whether the value is among the listed ones, or there is no list.
    pub fn lists(&self, value: &Value) -> bool {
        self.listed.as_ref().is_none_or(|listed| listed.keys.contains(&key(value)))
    }

    pub fn is_listed(&self) -> bool {
        self.listed.is_some()
    }

    pub fn has(&self, kind: Kind) -> bool {
        let is_listed = |listed: &Rc<Listed<'_>>| listed.values.iter().any(|value| Kind::of(value) == kind);
        self.parts.iter().all(|part| kind.is_allowed_by(&part["type"]))
            && self.listed.as_ref().is_none_or(is_listed)
            && !self.range(kind).is_empty()
    }

    pub fn range(&self, kind: Kind) -> Range {
        let range = Range::of(&self.parts, kind);
        if kind == Kind::Fraction { range } else { range.whole() }
    }

    /// The values of a keyword in all parts.
    pub fn all(&self, keyword: &str) -> Vec<&'a Value> {
        self.parts.iter().filter_map(|part| part.get(keyword)).collect()
    }

    pub fn opaque(&self, kind: Kind) -> impl Iterator<Item = &Opaque<'a>> {
        self.opaque.iter().filter(move |rule| rule.only_for.is_none_or(|only| only == kind))
    }

    /// Its values of one kind, if they are few enough to be listed.
    pub fn values(&self, kind: Kind) -> Option<Vec<Value>> {
        let range = self.range(kind);
        let mut values = match (&self.listed, kind) {
            (Some(listed), _) => listed.values.iter().map(|value| (*value).clone()).collect(),
            (None, Kind::Null) => vec![Value::Null],
            (None, Kind::Boolean) => vec![json!(true), json!(false)],
            (None, Kind::Integer) if range.high.at - range.low.at < MAX_COUNTED => {
                (range.low.at as i64..=range.high.at as i64).map(Value::from).collect()
            }
            (None, _) => return None,
        };
        values.retain(|value| Kind::of(value) == kind && self.admits(value) != Some(false));
        Some(values)
    }

    /// Whether a value fits, leaving aside its members and the opaque rules. `None` if the validator cannot tell.
    pub fn admits(&self, value: &Value) -> Option<bool> {
        let kind = Kind::of(value);
        let has_the_type = self.parts.iter().all(|part| kind.is_allowed_by(&part["type"]));
        if !has_the_type || !self.lists(value) || !self.range(kind).contains(range::measure(value)) {
            return Some(false);
        }
        for keyword in ["pattern", "multipleOf"] {
            for argument in self.all(keyword) {
                match self.document.fit_to_keyword(keyword, argument, value) {
                    Fit::Fits => {}
                    Fit::Breaks(_) => return Some(false),
                    Fit::Unknown(_) => return None,
                }
            }
        }
        Some(true)
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").into_iter().flat_map(json::strings).collect()
    }

    /// The names under `properties`.
    pub fn declared(&self) -> BTreeSet<&'a str> {
        self.all("properties").into_iter().filter_map(Value::as_object).flatten().map(|(name, _)| &**name).collect()
    }

    /// How many members only one of the two names.
    pub fn distance(&self, other: &Self) -> usize {
        self.declared().symmetric_difference(&other.declared()).count()
    }

    /// Whether both name members, and none in common.
    pub fn is_a_stranger_to(&self, other: &Self) -> bool {
        let (own, theirs) = (self.declared(), other.declared());
        !own.is_empty() && !theirs.is_empty() && own.is_disjoint(&theirs)
    }

    /// The schemas for a member of an object; without a name, for one that is not declared.
    pub fn member(&self, name: Option<&str>) -> Vec<&'a Value> {
        let mut schemas = Vec::new();
        for part in &self.parts {
            if let Some(declared) = name.and_then(|name| part["properties"].get(name)) {
                schemas.push(declared);
            } else if part.get("patternProperties").is_none() {
                // Beside patterns, `additionalProperties` belongs to that opaque rule.
                schemas.extend(part.get("additionalProperties"));
            }
        }
        schemas
    }

    /// The keywords of this draft for the first items of a list, and for those after them.
    fn item_keywords(&self, part: &Value) -> (&'static str, &'static str) {
        if part["items"].is_array() {
            ("items", "additionalItems")
        } else if self.document.draft == Draft::Draft202012 {
            ("prefixItems", "items")
        } else {
            ("", "items")
        }
    }

    /// How many of a list's first items have a schema of their own.
    pub fn tuple_length(&self) -> usize {
        self.parts.iter().map(|part| json::items(&part[self.item_keywords(part).0]).len()).max().unwrap_or(0)
    }

    pub fn item(&self, index: usize) -> Vec<&'a Value> {
        let mut schemas = Vec::new();
        for part in &self.parts {
            let (first, later) = self.item_keywords(part);
            schemas.extend(part[first].get(index).or(part.get(later)));
        }
        schemas
    }

    /// False only if no value can fit both.
    pub fn may_overlap(&self, other: &Self) -> Result<bool, CutOff> {
        for kind in Kind::ALL {
            if self.has(kind) && other.has(kind) && self.may_overlap_in(other, kind)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn may_overlap_in(&self, other: &Self, kind: Kind) -> Result<bool, CutOff> {
        self.document.budget.spend(1)?;
        for (listing, judge) in [(self, other), (other, self)] {
            if let Some(values) = listing.values(kind) {
                self.document.budget.spend(values.len())?;
                return Ok(values.iter().any(|value| judge.admits(value) != Some(false)));
            }
        }
        if kind != Kind::Object {
            return Ok(true);
        }
        for name in self.required().union(&other.required()) {
            self.document.budget.spend(1)?;
            let are_apart = match (self.constants(name), other.constants(name)) {
                (Some(own), Some(theirs)) => own.is_disjoint(&theirs),
                (Some(only), None) | (None, Some(only)) => only.is_empty(),
                (None, None) => false,
            };
            if are_apart {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The keys of the only values that a member may have, where a `const` or an `enum` plainly says so.
    fn constants(&self, name: &str) -> Option<HashSet<String>> {
        for schema in self.member(Some(name)) {
            let schema = match schema["$ref"].as_str() {
                Some(reference) => self.document.resolve(reference)?,
                None => schema,
            };
            if *schema == false {
                return Some(HashSet::new());
            } else if schema["$ref"].is_string() {
                return None;
            } else if let Some(value) = schema.get("const") {
                return Some(HashSet::from([key(value)]));
            } else if let Some(values) = schema["enum"].as_array() {
                return Some(values.iter().map(key).collect());
            }
        }
        None
    }

    /// Whether it has a rule that says the same as one of the other form's.
    pub fn shares(&self, other: &Self, rule: &Opaque<'a>) -> Result<bool, CutOff> {
        let declared = |owner: &'a Value| -> BTreeSet<&String> {
            owner["properties"].as_object().into_iter().flat_map(|members| members.keys()).collect()
        };
        let is_one_draft = self.document.draft == other.document.draft;
        let terms = rule.terms(is_one_draft);
        for own in self.opaque.iter().filter(|own| own.keyword == rule.keyword) {
            let has_the_same_reach = rule.keyword != "patternProperties" || declared(own.owner) == declared(rule.owner);
            if has_the_same_reach && self.document.are_the_same(&own.terms(is_one_draft), other.document, &terms)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<'a> Opaque<'a> {
    /// All that its meaning depends on.
    fn terms(&self, is_one_draft: bool) -> Vec<&'a Value> {
        let keywords = match self.keyword {
            "if" => vec!["if", "then", "else"],
            "contains" => vec!["contains", "minContains", "maxContains"],
            "patternProperties" => vec!["patternProperties", "additionalProperties"],
            "not" | "oneOf" => vec![self.keyword],
            "dependencies" | "dependentRequired" | "dependentSchemas" if is_one_draft => vec![self.keyword],
            _ => return vec![self.owner],
        };
        keywords.into_iter().map(|keyword| &self.owner[keyword]).collect()
    }
}
