//! Whether one schema accepts only what another does, and where not.
//!
//! No gap means that it does. A gap may be a false lead, so the caller has the validator try its candidates.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::document::{CutOff, Document, MAX_DEPTH, Visit};
use super::form::{Form, forms};
use super::gap::{Excess, Gap, Path, Step};
use super::kind::Kind;
use super::{limits, sample};
use crate::base::text::json_excerpt;

/// What the name of a member always is.
static A_STRING: LazyLock<Value> = LazyLock::new(|| json!({"type": "string"}));

pub struct Inclusion<'a> {
    inner: &'a Document<'a>,
    outer: &'a Document<'a>,
    /// Whether the values are a caller's arguments, which have only the members that their schema names.
    are_arguments: bool,
    levels: usize,
    /// The places that are being compared. A recursive schema comes back to one, and has nothing new to show there.
    under_way: HashSet<Visit>,
}

/// What `inner` accepts and `outer` may refuse, in the first `levels` of a value.
pub fn gaps<'a>(
    inner: &'a Document<'a>,
    outer: &'a Document<'a>,
    are_arguments: bool,
    levels: usize,
) -> Result<Vec<Gap>, CutOff> {
    let mut inclusion = Inclusion { inner, outer, are_arguments, levels, under_way: HashSet::new() };
    inclusion.of_schemas(&[inner.root], &[outer.root], &Path::default())
}

impl<'a> Inclusion<'a> {
    fn of_schemas(&mut self, inner: &[&'a Value], outer: &[&'a Value], path: &Path) -> Result<Vec<Gap>, CutOff> {
        if outer.is_empty() || path.0.len() > self.levels || self.inner.are_the_same(inner, self.outer, outer)? {
            return Ok(Vec::new());
        }
        if path.0.len() > MAX_DEPTH {
            return Err(CutOff);
        }
        let inner_forms = forms(self.inner, inner)?;
        let outer_forms = forms(self.outer, outer)?;
        let place = [self.inner.place(inner), self.outer.place(outer)];
        if !self.under_way.insert(place.clone()) {
            return Ok(Vec::new());
        }
        let mut gaps: Vec<Gap> = Vec::new();
        for kind in Kind::ALL {
            let rivals: Vec<&Form<'a>> = outer_forms.iter().filter(|form| form.has(kind)).collect();
            let own: Vec<&Form<'a>> = inner_forms.iter().filter(|form| form.has(kind)).collect();
            for form in &own {
                let mut found = if rivals.is_empty() {
                    missing_kind(form, kind, &outer_forms, path)?
                } else {
                    self.of_form(form, kind, &rivals, own.len() > 1 || rivals.len() > 1, path)?
                };
                // A rule that we do not understand may keep out the very values that make the gap.
                if form.opaque(kind).next().is_some() {
                    doubt(&mut found);
                }
                self.merge(&mut gaps, found, path)?;
            }
        }
        self.under_way.remove(&place);
        Ok(gaps)
    }

    /// Gaps at the place itself come from many forms and kinds, and are told once.
    fn merge(&self, gaps: &mut Vec<Gap>, found: Vec<Gap>, path: &Path) -> Result<(), CutOff> {
        for gap in found {
            self.inner.budget.spend(1)?;
            let is_here = gap.path == *path;
            let mut left = Some(gap);
            for known in gaps.iter_mut().take_while(|known| is_here && known.path == *path) {
                left = left.and_then(|gap| known.absorb(gap));
            }
            match left {
                Some(gap) if is_here => gaps.insert(0, gap),
                Some(gap) => gaps.push(gap),
                None => {}
            }
        }
        Ok(())
    }

    /// `rivals` are the other schema's forms for this kind of value.
    fn of_form(
        &mut self,
        form: &Form<'a>,
        kind: Kind,
        rivals: &[&Form<'a>],
        is_a_choice: bool,
        path: &Path,
    ) -> Result<Vec<Gap>, CutOff> {
        if let Some(values) = form.values(kind) {
            return self.of_values(form, kind, values, rivals, path);
        }
        if rivals.iter().all(|rival| rival.is_listed()) {
            let gap = Gap::certain(path, Excess::Unlisted, unlisted(form, kind, rivals)?);
            return Ok(vec![Gap { is_certain: form.all("pattern").is_empty(), ..gap }]);
        }
        let mut overlapping = Vec::new();
        for rival in rivals {
            if !is_a_choice || form.may_overlap_in(rival, kind)? {
                overlapping.push(*rival);
            }
        }
        // The gaps are told against the rival that is most like the form.
        overlapping.sort_by_cached_key(|rival| form.distance(rival));
        let mut nearest: Option<Vec<Gap>> = None;
        for rival in overlapping.iter().filter(|rival| !rival.is_listed()) {
            let mut gaps = self.of_pair(form, rival, kind, path)?;
            if harmful(&gaps) == 0 {
                return Ok(gaps);
            }
            if is_a_choice && form.is_a_stranger_to(rival) {
                let candidates = gaps.into_iter().flat_map(|gap| gap.candidates).collect();
                gaps = vec![Gap::possible(path, Excess::Form, candidates)];
            }
            nearest.get_or_insert(gaps);
        }
        let mut gaps = match nearest {
            Some(gaps) => gaps,
            None => vec![Gap::certain(path, Excess::Form, sample::of(form, kind)?)],
        };
        // What one rival refuses, another may accept.
        if overlapping.len() > 1 {
            doubt(&mut gaps);
        }
        Ok(gaps)
    }

    /// For a form whose values can be tried one by one.
    fn of_values(
        &mut self,
        form: &Form<'a>,
        kind: Kind,
        values: Vec<Value>,
        rivals: &[&Form<'a>],
        path: &Path,
    ) -> Result<Vec<Gap>, CutOff> {
        let mut gaps = Vec::new();
        for value in values {
            self.inner.budget.spend(rivals.len())?;
            let mut is_accepted = false;
            let mut unclear = None;
            for rival in rivals {
                match rival.admits(&value) {
                    Some(false) => continue,
                    Some(true) => {}
                    None if form.all("pattern") == rival.all("pattern") && kind == Kind::String => {}
                    None => {
                        unclear = Some("pattern");
                        continue;
                    }
                }
                if let Some(keyword) = unshared_rules(form, rival, kind)?.first() {
                    unclear = Some(keyword);
                } else if kind.is_container() && harmful(&self.of_members(form, rival, kind, path)?) > 0 {
                    unclear = Some("enum");
                } else {
                    is_accepted = true;
                }
            }
            match unclear {
                _ if is_accepted => {}
                Some(keyword) => gaps.push(Gap::possible(path, Excess::Opaque(keyword), vec![value])),
                None => gaps.push(Gap::certain(path, Excess::Values(vec![json_excerpt(&value)]), vec![value])),
            }
        }
        // Integers that are only counted out are told by the bound that they pass.
        if let ([rival], false, Kind::Integer) = (rivals, form.is_listed() || gaps.is_empty(), kind)
            && !rival.is_listed()
            && let told @ [_, ..] = limits::gaps(form, rival, kind, path)?.as_slice()
        {
            gaps.retain(|gap| !gap.is_certain);
            gaps.extend_from_slice(told);
        }
        Ok(gaps)
    }

    fn of_pair(&mut self, form: &Form<'a>, rival: &Form<'a>, kind: Kind, path: &Path) -> Result<Vec<Gap>, CutOff> {
        let mut gaps = limits::gaps(form, rival, kind, path)?;
        gaps.extend(self.of_members(form, rival, kind, path)?);
        for keyword in unshared_rules(form, rival, kind)? {
            gaps.push(Gap::possible(path, Excess::Opaque(keyword), varied(form, kind)?));
        }
        Ok(gaps)
    }

    fn of_members(&mut self, form: &Form<'a>, rival: &Form<'a>, kind: Kind, path: &Path) -> Result<Vec<Gap>, CutOff> {
        match kind {
            Kind::Object => self.of_objects(form, rival, path),
            Kind::Array => self.of_lists(form, rival, path),
            _ => Ok(Vec::new()),
        }
    }

    fn of_objects(&mut self, form: &Form<'a>, rival: &Form<'a>, path: &Path) -> Result<Vec<Gap>, CutOff> {
        let required = form.required();
        let declared = form.declared();
        let rival_declared = rival.declared();
        // An object that names no member at all is a map, into which a caller may put anything.
        let has_only_named_members = self.are_arguments
            && (path.0.is_empty() || !declared.is_empty())
            && form.opaque(Kind::Object).all(|rule| rule.keyword != "patternProperties")
            && form.member(None).iter().all(|schema| **schema == true || **schema == json!({}));

        let mut gaps = Vec::new();
        // Each gap within a member, after that member's name.
        let mut within: Vec<(String, Gap)> = Vec::new();
        for name in declared.union(&rival_declared) {
            self.inner.budget.spend(1)?;
            if has_only_named_members && !declared.contains(name) && !required.contains(name) {
                gaps.push(Gap::certain(&path.member(name), Excess::Undeclared, Vec::new()));
                continue;
            }
            for gap in self.of_schemas(&form.member(Some(name)), &rival.member(Some(name)), &path.member(name))? {
                within.push(((*name).to_owned(), gap));
            }
        }
        let is_free = |name: &String| !declared.contains(&**name) && !rival_declared.contains(&**name);
        let other = (1..).map(|number| format!("other{number}")).find(is_free).unwrap_or_default();
        let takes_no_others = rival.member(None).contains(&&Value::Bool(false));
        for mut gap in self.of_schemas(&form.member(None), &rival.member(None), &path.then(Step::Other))? {
            if takes_no_others {
                gap = Gap { path: path.clone(), excess: Excess::OtherMembers, ..gap };
            }
            within.push((other.clone(), gap));
        }
        let names = [vec![&*A_STRING], form.all("propertyNames")].concat();
        let refused_names = self.of_schemas(&names, &rival.all("propertyNames"), &path.then(Step::Other))?;
        let absent: Vec<&str> = rival.required().difference(&required).copied().collect();
        if within.is_empty() && absent.is_empty() && refused_names.is_empty() {
            return Ok(gaps);
        }

        let least = form.range(Kind::Object).low.at as usize;
        let plain = Value::Object(sample::object(form, least, 0)?.unwrap_or_default());
        let with = |name: &str, member: Value| -> Result<Value, CutOff> {
            let mut object = self.inner.budget.copy(&plain)?;
            object[name] = member;
            Ok(object)
        };
        for (name, mut gap) in within {
            gap.candidates = gap.candidates.into_iter().map(|member| with(&name, member)).collect::<Result<_, _>>()?;
            gaps.push(gap);
        }
        for name in absent {
            gaps.push(Gap::certain(&path.member(name), Excess::Absence, vec![self.inner.budget.copy(&plain)?]));
        }
        if let Some(gap) = refused_names.first() {
            let member = sample::any(self.inner, &form.member(None), 0)?.unwrap_or_default();
            let names = gap.candidates.iter().filter_map(Value::as_str);
            let candidates = names.map(|name| with(name, member.clone())).collect::<Result<_, _>>()?;
            gaps.push(Gap::possible(path, Excess::Opaque("propertyNames"), candidates));
        }
        Ok(gaps)
    }

    fn of_lists(&mut self, form: &Form<'a>, rival: &Form<'a>, path: &Path) -> Result<Vec<Gap>, CutOff> {
        let lengths = form.range(Kind::Array);
        let tuple_length = form.tuple_length().max(rival.tuple_length());
        let mut gaps = Vec::new();
        for index in (0..=tuple_length).take_while(|index| (*index as f64) < lengths.high.at) {
            self.inner.budget.spend(1)?;
            let step = Step::Item(if index < tuple_length { Some(index) } else { None });
            for mut gap in self.of_schemas(&form.item(index), &rival.item(index), &path.then(step))? {
                let plain = sample::list(form, (lengths.low.at as usize).max(index + 1), 0)?.unwrap_or_default();
                let plain = Value::Array(plain);
                for candidate in &mut gap.candidates {
                    let mut items = self.inner.budget.copy(&plain)?;
                    if let Some(item) = items.get_mut(index) {
                        *item = candidate.take();
                    }
                    *candidate = items;
                }
                gaps.push(gap);
            }
        }
        Ok(gaps)
    }
}

fn harmful(gaps: &[Gap]) -> usize {
    gaps.iter().filter(|gap| !gap.is_harmless()).count()
}

fn doubt(gaps: &mut [Gap]) {
    for gap in gaps {
        gap.is_certain = false;
    }
}

fn missing_kind(form: &Form<'_>, kind: Kind, others: &[Form<'_>], path: &Path) -> Result<Vec<Gap>, CutOff> {
    if form.values(kind).is_some_and(|values| values.is_empty()) {
        return Ok(Vec::new());
    }
    let instead = Kind::ALL.into_iter().filter(|kind| others.iter().any(|other| other.has(*kind))).collect();
    let mut candidates = sample::of(form, kind)?;
    // A number that must be a multiple of a whole one is no fraction.
    let is_certain = !candidates.is_empty() || kind != Kind::Fraction;
    candidates.truncate(2);
    Ok(vec![Gap { is_certain, ..Gap::certain(path, Excess::Kinds { kinds: vec![kind], instead }, candidates) }])
}

/// The keywords of the rival's opaque rules that the form does not have too.
fn unshared_rules<'a>(form: &Form<'a>, rival: &Form<'a>, kind: Kind) -> Result<Vec<&'static str>, CutOff> {
    let mut keywords = Vec::new();
    for rule in rival.opaque(kind) {
        if !form.shares(rival, rule)? {
            keywords.push(rule.keyword);
        }
    }
    Ok(keywords)
}

fn unlisted(form: &Form<'_>, kind: Kind, rivals: &[&Form<'_>]) -> Result<Vec<Value>, CutOff> {
    let mut values = varied(form, kind)?;
    values.retain(|value| rivals.iter().all(|rival| !rival.lists(value)));
    Ok(values)
}

/// Values to try against a rule that we do not understand. An object comes with each optional member in turn.
fn varied(form: &Form<'_>, kind: Kind) -> Result<Vec<Value>, CutOff> {
    let mut values = sample::of(form, kind)?;
    if kind == Kind::Array {
        values.extend(sample::list(form, 1, 0)?.map(Value::Array));
    }
    if let Some(Value::Object(plain)) = values.first().cloned() {
        for name in form.declared().into_iter().filter(|name| !plain.contains_key(*name)).take(10) {
            let mut object = plain.clone();
            object.extend(sample::any(form.document, &form.member(Some(name)), 0)?.map(|one| (name.to_owned(), one)));
            values.push(Value::Object(object));
        }
    }
    Ok(values)
}
