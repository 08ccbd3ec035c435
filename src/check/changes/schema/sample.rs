//! Small values that are likely to fit a schema. Only the validator says whether they do.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use super::document::{CutOff, Document};
use super::form::{Form, forms};
use super::kind::Kind;
use super::range::Range;

/// No sample has more characters, items or members.
const MAX_SIZE: f64 = 5000.0;
/// A parsed value takes far more memory than a step of comparing takes time.
const STEPS_FOR_A_VALUE: usize = 8;
/// A recursive schema that needs more levels than this has no small value.
const MAX_LEVELS: usize = 8;

/// Texts for the common formats. A format often comes with a pattern that is too intricate to be spelt out.
const FORMATS: [(&str, &str); 8] = [
    ("date-time", "2026-01-01T00:00:00Z"),
    ("date", "2026-01-01"),
    ("time", "00:00:00Z"),
    ("email", "a@example.com"),
    ("uri", "https://example.com/"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
    ("ipv4", "192.0.2.1"),
    ("duration", "P1D"),
];

/// One value for all of `schemas`.
pub fn any<'a>(document: &'a Document<'a>, schemas: &[&'a Value], level: usize) -> Result<Option<Value>, CutOff> {
    if level > MAX_LEVELS {
        return Ok(None);
    }
    let forms = forms(document, schemas)?;
    // Plain values come first, since they end a recursion.
    for kind in [Kind::String, Kind::Integer, Kind::Fraction, Kind::Boolean, Kind::Null, Kind::Array, Kind::Object] {
        for form in forms.iter().filter(|form| form.has(kind)) {
            if let Some(value) = within(form, kind, form.range(kind), level)?.into_iter().next() {
                return Ok(Some(value));
            }
        }
    }
    Ok(None)
}

/// Some values of one kind, the plainest first.
pub fn of(form: &Form<'_>, kind: Kind) -> Result<Vec<Value>, CutOff> {
    within(form, kind, form.range(kind), 0)
}

/// The same, with their value or size in a part of the form's range.
pub fn within(form: &Form<'_>, kind: Kind, range: Range, level: usize) -> Result<Vec<Value>, CutOff> {
    form.document.budget.spend(STEPS_FOR_A_VALUE)?;
    let size = range.whole().low.at;
    if kind == Kind::String {
        form.document.budget.spend(size.min(MAX_SIZE) as usize / 8)?;
    }
    let mut values = match (form.values(kind), kind) {
        (Some(values), _) => values,
        (None, Kind::Integer | Kind::Fraction) => numbers(form, range),
        (None, _) if size > MAX_SIZE => Vec::new(),
        (None, Kind::String) => texts(form, size as usize),
        (None, Kind::Array) => list(form, size as usize, level)?.into_iter().map(Value::Array).collect(),
        (None, _) => object(form, size as usize, level)?.into_iter().map(Value::Object).collect(),
    };
    values.retain(|value| {
        Kind::of(value) == kind && range.contains(super::range::measure(value)) && form.admits(value) != Some(false)
    });
    Ok(values)
}

fn numbers(form: &Form<'_>, range: Range) -> Vec<Value> {
    let (low, high) = (range.low.at, range.high.at);
    let near = 0f64.max(low).min(high);
    let mut numbers = vec![near, near.ceil(), near.floor(), near + 1.0, near - 1.0, near + 0.5, near - 0.5];
    numbers.extend([f64::midpoint(low, high), near + 0.1, near - 0.1, near + 0.001, near.ceil() + 7.0]);
    for step in form.all("multipleOf").into_iter().filter_map(Value::as_f64) {
        let multiple = (near / step).round();
        numbers.extend([0.0, 1.0, -1.0, 2.0].map(|more| (multiple + more) * step));
    }
    let written = |number: f64| if number.fract() == 0.0 { json!(number as i64) } else { json!(number) };
    numbers.into_iter().filter(|number| number.is_finite()).map(written).collect()
}

fn texts(form: &Form<'_>, least: usize) -> Vec<Value> {
    let mut texts = Vec::new();
    for (format, text) in FORMATS {
        if form.all("format").contains(&&json!(format)) {
            texts.push(text.to_owned());
        }
    }
    for pattern in form.all("pattern").into_iter().filter_map(Value::as_str) {
        let Ok(syntax) = regex_syntax::parse(pattern) else { continue };
        for extra in [0, 1, least] {
            let mut text = String::new();
            spell(&syntax, &mut { extra }, &mut text);
            texts.push(format!("{text:a<least$}"));
        }
    }
    for letter in ["a", "A", "0", "!", " "] {
        texts.push(letter.repeat(least.max(1)));
    }
    texts.extend(["a".repeat(least), "a".repeat(least + 100)]);
    let stated = form.all("examples").into_iter().filter_map(|list| list.get(0)).chain(form.all("default"));
    texts.into_iter().map(Value::String).chain(stated.cloned()).collect()
}

/// Appends a short text that the expression matches, with up to `extra` optional repeats.
fn spell(syntax: &Hir, extra: &mut usize, text: &mut String) {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            text.extend(['a', '0', 'A'].into_iter().find(has).or(class.ranges().first().map(|range| range.start())));
        }
        HirKind::Class(Class::Bytes(class)) => text.extend(class.ranges().first().map(|range| range.start() as char)),
        HirKind::Repetition(repetition) => {
            let least = repetition.min as usize;
            let more = repetition.max.map_or(*extra, |most| (*extra).min((most as usize).saturating_sub(least)));
            *extra -= more;
            let mut once = String::new();
            spell(&repetition.sub, &mut 0, &mut once);
            if (once.len().saturating_mul(least + more) + text.len()) as f64 <= 2.0 * MAX_SIZE {
                text.push_str(&once.repeat(least + more));
            }
        }
        HirKind::Capture(group) => spell(&group.sub, extra, text),
        HirKind::Concat(parts) => {
            for part in parts {
                spell(part, extra, text);
            }
        }
        HirKind::Alternation(choices) => {
            if let Some(first) = choices.first() {
                spell(first, extra, text);
            }
        }
    }
}

/// A list of so many items.
pub fn list(form: &Form<'_>, length: usize, level: usize) -> Result<Option<Vec<Value>>, CutOff> {
    if length as f64 > MAX_SIZE {
        return Ok(None);
    }
    let is_a_set = form.all("uniqueItems").contains(&&json!(true));
    let mut items: Vec<Value> = Vec::new();
    for index in 0..length {
        let Some(item) = any(form.document, &form.item(index), level + 1)? else { return Ok(None) };
        items.push(if is_a_set && index > 0 { varied(item, index) } else { item });
    }
    Ok(Some(items))
}

fn varied(item: Value, index: usize) -> Value {
    match item {
        Value::String(text) => json!(format!("{text}{index}")),
        Value::Number(number) => json!(number.as_i64().unwrap_or(0).saturating_add(index as i64)),
        other => other,
    }
}

/// An object with its required members, and with others until it has `least`.
pub fn object(form: &Form<'_>, least: usize, level: usize) -> Result<Option<Map<String, Value>>, CutOff> {
    let mut members = Map::new();
    for name in form.required() {
        let Some(member) = any(form.document, &form.member(Some(name)), level + 1)? else { return Ok(None) };
        members.insert(name.to_owned(), member);
    }
    let made_up = (1..=least.min(MAX_SIZE as usize)).map(|number| format!("other{number}"));
    for name in form.declared().into_iter().map(str::to_owned).chain(made_up) {
        if members.len() >= least {
            break;
        }
        if let Some(member) = any(form.document, &form.member(Some(&name)), level + 1)? {
            members.insert(name, member);
        }
    }
    Ok(Some(members))
}
