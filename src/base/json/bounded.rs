//! Builds values while it counts their memory, and leaves out what does not fit.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{JsonError, MAX_DEPTH};
use crate::base::text::clip;

/// Bytes of memory for a value, and further for a member of an object, with the slack of growing collections.
const VALUE_WEIGHT: usize = 96;
const MEMBER_WEIGHT: usize = 128;
/// Past the limit, the two outer objects still keep this many members, and strings this many bytes.
const ENVELOPE_MEMBERS: usize = 32;
const SHORT_STRING: usize = 1024;

pub struct Message {
    pub value: Value,
    /// The list in the result, taken out of the value.
    pub items: Option<Box<str>>,
    pub abridged: bool,
    /// Whether half a surrogate pair was read as U+FFFD.
    pub mended: bool,
    pub weight: usize,
    /// The start of its text, where no HTTP answer has recorded that.
    pub start: Vec<u8>,
}

#[derive(Default)]
struct Budget {
    limit: usize,
    weight: Cell<usize>,
    abridged: Cell<bool>,
    items: Cell<Option<Box<str>>>,
}

impl Budget {
    fn add(&self, weight: usize) {
        self.weight.set(self.weight.get() + weight);
    }

    fn is_full(&self) -> bool {
        self.weight.get() > self.limit
    }

    fn string(&self, text: &str) -> String {
        let fits = text.len() <= SHORT_STRING || self.weight.get() + text.len() <= self.limit;
        self.abridged.set(self.abridged.get() || !fits);
        let kept = if fits { text.to_owned() } else { clip(text, SHORT_STRING / 4) };
        self.add(kept.len());
        kept
    }
}

pub fn read(bytes: &[u8], limit: usize, list_key: Option<&str>) -> Result<Message, JsonError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    check_depth(bytes)?;
    let mended = without_lone_surrogates(bytes);
    let bytes = mended.as_deref().unwrap_or(bytes);
    let budget = Budget { limit, ..Budget::default() };
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    let value = Node { budget: &budget, depth: 0, list_key }
        .deserialize(&mut reader)
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| JsonError::Syntax(error.to_string()))?;
    Ok(Message {
        value,
        items: budget.items.take(),
        abridged: budget.abridged.get(),
        mended: mended.is_some(),
        weight: budget.weight.get(),
        start: Vec::new(),
    })
}

/// JSON allows them and JavaScript reads them, but a Rust string cannot hold one. `None`: there are none.
fn without_lone_surrogates(bytes: &[u8]) -> Option<Vec<u8>> {
    let unit =
        |at: usize| u16::from_str_radix(str::from_utf8(bytes.get(at..at + 6)?.strip_prefix(br"\u")?).ok()?, 16).ok();
    let mut copy: Option<Vec<u8>> = None;
    let mut at = 0;
    while let Some(skipped) = bytes.get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        at += skipped;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                copy.get_or_insert_with(|| bytes.to_vec())[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
    copy
}

fn check_depth(bytes: &[u8]) -> Result<(), JsonError> {
    let mut depth = 0usize;
    let mut in_string = false;
    let mut escaped = false;
    for &byte in bytes {
        if escaped {
            escaped = false;
        } else if in_string {
            escaped = byte == b'\\';
            in_string = byte != b'"';
        } else {
            match byte {
                b'"' => in_string = true,
                b'[' | b'{' if depth == MAX_DEPTH => return Err(JsonError::TooDeep),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Node<'a> {
    budget: &'a Budget,
    depth: usize,
    /// The key of the list in the result, while the way to it leads through here.
    list_key: Option<&'a str>,
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        self.budget.add(VALUE_WEIGHT);
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.budget.string(text).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = Node { depth: self.depth + 1, list_key: None, ..self };
        let mut items = Vec::new();
        while !self.budget.is_full() {
            let Some(item) = source.next_element_seed(inner)? else { break };
            items.push(item);
        }
        while self.budget.is_full() && source.next_element::<IgnoredAny>()?.is_some() {
            self.budget.abridged.set(true);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = source.next_key::<String>()? {
            let in_envelope = self.depth < 2 && members.len() < ENVELOPE_MEMBERS && key.len() <= SHORT_STRING;
            if self.depth == 1 && self.list_key == Some(key.as_str()) {
                self.budget.items.set(Some(source.next_value::<Box<RawValue>>()?.into()));
            } else if in_envelope || self.budget.weight.get() + key.len() <= self.budget.limit {
                self.budget.add(MEMBER_WEIGHT + key.len());
                let list_key = if self.depth == 0 && key == "result" { self.list_key } else { None };
                members.push((key, source.next_value_seed(Node { depth: self.depth + 1, list_key, ..self })?));
            } else {
                source.next_value::<IgnoredAny>()?;
                self.budget.abridged.set(true);
            }
        }
        Ok(Map::from_iter(members).into())
    }
}

struct RawItems(usize);

impl<'de> Visitor<'de> for RawItems {
    type Value = Vec<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element::<&RawValue>()? {
            if items.len() <= self.0 {
                items.push(item.get());
            }
        }
        Ok(items)
    }
}

pub fn raw_items(array: &str, limit: usize) -> Option<Vec<&str>> {
    serde_json::Deserializer::from_str(array).deserialize_seq(RawItems(limit)).ok()
}
