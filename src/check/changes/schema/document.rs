//! One side of a comparison: a schema's root, its references, and the work that may be spent on it.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ptr;

use serde_json::{Value, json};

use crate::base::json;
use crate::model::tool::schema::{self, Draft, Fit, Schema};

/// How deep schemas may nest, with their references written out.
pub const MAX_DEPTH: usize = 64;

/// These mean something in one draft, and something else or nothing in another.
const DRAFT_DEPENDENT: [&str; 9] = [
    "prefixItems",
    "additionalItems",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
    "minContains",
    "maxContains",
];

/// The comparison has used up its steps, or has gone too deep.
#[derive(Debug)]
pub struct CutOff;

/// The steps that are left. Counting them, and not time, gives every machine the same answer.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    pub fn spend(&self, steps: usize) -> Result<(), CutOff> {
        self.0.set(self.0.get().checked_sub(steps).ok_or(CutOff)?);
        Ok(())
    }

    /// A copy, paid for by its size, so that the steps bound memory too.
    pub fn copy(&self, value: &Value) -> Result<Value, CutOff> {
        self.spend(1 + value.to_string().len())?;
        Ok(value.clone())
    }

    pub fn refill(&self, steps: usize) {
        self.0.set(steps);
    }
}

pub struct Document<'a> {
    pub root: &'a Value,
    pub draft: Draft,
    pub budget: &'a Budget,
    /// Whether a reference may lead to another place in it than `resolve` finds.
    pub has_unclear_references: bool,
    anchors: HashMap<&'a str, &'a Value>,
    whole: Schema,
    /// Validators for single keywords, by the keyword's value.
    keywords: RefCell<HashMap<*const Value, Schema>>,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Value, budget: &'a Budget) -> Self {
        let mut anchors = HashMap::new();
        let mut references = Vec::new();
        let mut has_inner_id = false;
        let mut is_dynamic = false;
        schema::walk(root, &mut |path, node| {
            if let Some(anchor) = node["$anchor"].as_str() {
                anchors.insert(anchor, node);
            }
            references.extend(node["$ref"].as_str());
            has_inner_id |= !path.is_empty() && node["$id"].is_string();
            is_dynamic |= ["$dynamicRef", "$dynamicAnchor", "$recursiveRef"].iter().any(|key| node.get(key).is_some());
        });
        let mut document = Self {
            root,
            draft: schema::draft(root),
            budget,
            has_unclear_references: false,
            anchors,
            whole: Schema::new(root),
            keywords: RefCell::default(),
        };
        let may_name_itself =
            root["$id"].is_string() && references.iter().any(|reference| document.resolve(reference).is_none());
        document.has_unclear_references = is_dynamic || may_name_itself || (has_inner_id && !references.is_empty());
        document
    }

    /// `None` for a reference to another document, or to nothing.
    pub fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let anchored = reference.strip_prefix('#').and_then(|name| self.anchors.get(name));
        anchored.copied().or_else(|| schema::resolve(self.root, reference))
    }

    /// Stands for some schemas. Bare references to one definition are one place.
    pub fn place(&self, schemas: &[&'a Value]) -> Vec<*const Value> {
        let mut addresses = Vec::new();
        for schema in schemas {
            let is_bare = schema.as_object().is_some_and(|keywords| keywords.len() == 1);
            let target = schema["$ref"].as_str().filter(|_| is_bare).and_then(|reference| self.resolve(reference));
            addresses.push(ptr::from_ref(target.unwrap_or(schema)));
        }
        addresses
    }

    /// Up to draft 7, a `$ref` stands for its whole object.
    pub fn ignores_siblings_of_references(&self) -> bool {
        matches!(self.draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7)
    }

    /// What the validator says of a value.
    pub fn fit(&self, value: &Value) -> Fit {
        self.whole.check(value)
    }

    /// What it says of a value under one keyword, such as a `pattern` of this document.
    pub fn fit_to_keyword(&self, keyword: &str, argument: &'a Value, value: &Value) -> Fit {
        let mut keywords = self.keywords.borrow_mut();
        keywords.entry(argument).or_insert_with(|| Schema::new(&json!({keyword: argument}))).check(value)
    }

    /// Whether one of its parts is written as a part of the other document is, and so is all that it refers to.
    pub fn is_the_same(&self, own: &'a Value, other: &Self, theirs: &'a Value) -> Result<bool, CutOff> {
        let mut followed = HashSet::new();
        let mut pending = vec![(own, theirs)];
        while let Some((own, theirs)) = pending.pop() {
            self.budget.spend(1)?;
            match (own, theirs) {
                (Value::Array(own), Value::Array(theirs)) if own.len() == theirs.len() => {
                    pending.extend(own.iter().zip(theirs));
                }
                (Value::Object(members), Value::Object(other_members)) if members.len() == other_members.len() => {
                    if self.draft != other.draft && depends_on_the_draft(own) {
                        return Ok(false);
                    }
                    for (name, member) in members {
                        let Some(other_member) = other_members.get(name) else { return Ok(false) };
                        pending.push((member, other_member));
                    }
                    let Some(reference) = own["$ref"].as_str() else { continue };
                    match (self.resolve(reference), other.resolve(reference)) {
                        (Some(target), Some(other_target)) => {
                            if followed.insert(ptr::from_ref(target)) {
                                pending.push((target, other_target));
                            }
                        }
                        (None, None) => {}
                        _ => return Ok(false),
                    }
                }
                _ if own.is_array() || own.is_object() || !json::same(own, theirs) => return Ok(false),
                _ => {}
            }
        }
        Ok(true)
    }

    /// The same for lists of schemas.
    pub fn are_the_same(&self, own: &[&'a Value], other: &Self, theirs: &[&'a Value]) -> Result<bool, CutOff> {
        if own.len() != theirs.len() {
            return Ok(false);
        }
        for (own, theirs) in own.iter().zip(theirs) {
            if !self.is_the_same(own, other, theirs)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn depends_on_the_draft(schema: &Value) -> bool {
    let has_siblings = schema["$ref"].is_string() && schema.as_object().is_some_and(|keywords| keywords.len() > 1);
    has_siblings || DRAFT_DEPENDENT.iter().any(|keyword| schema.get(keyword).is_some())
}

/// Stands for a pair of places, one in each document.
pub type Visit = [Vec<*const Value>; 2];
