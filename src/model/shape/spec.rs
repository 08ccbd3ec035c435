//! Reads `profiles/shapes/spec.toml` into a tree of fields for each message.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::kind::Kind;
use super::{Deviation, form};

/// As `build.rs` has turned it into JSON.
const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/spec.json"));
/// JSON-RPC names all the members of an answer. Every other object may have more.
const ENVELOPE: &str = "envelope";

/// A test shows that the file parses.
static MESSAGES: LazyLock<Vec<Message>> =
    LazyLock::new(|| serde_json::from_str::<File>(TEXT).unwrap_or_default().messages());

/// The message of a name, which for a JSON-RPC answer is the method.
pub fn message(name: &str) -> Option<&'static Message> {
    MESSAGES.iter().find(|message| message.name == name)
}

#[cfg(test)]
pub fn messages() -> &'static [Message] {
    &MESSAGES
}

/// A client may have its sign-in from one library and its session from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    OAuth,
    #[default]
    Mcp,
}

#[derive(Debug)]
pub struct Message {
    pub name: String,
    /// As in "the token answer".
    pub title: String,
    /// The whole body, if it has a shape.
    pub body: Option<Field>,
    pub aspects: Vec<Field>,
}

impl Message {
    /// The deviation of an aspect that has one of its forms.
    pub fn aspect(&'static self, key: &str, form: &str, is_modern: bool) -> Option<Deviation> {
        let field = self.aspects.iter().find(|aspect| aspect.key == key)?;
        let (form, is_legal) = field.samples.iter().find(|(name, _)| name == form)?;
        Some(Deviation { field, form, breaks_shape: !is_legal, is_modern, is_openid: false })
    }

    /// Its aspects, and the fields of its body at any depth.
    pub fn all_fields(&self) -> Vec<&Field> {
        let mut fields = Vec::new();
        let mut pending: Vec<&Field> = self.body.iter().chain(&self.aspects).collect();
        while let Some(field) = pending.pop() {
            let of_variants = field.variants.iter().flat_map(|(_, members)| members);
            pending.extend(field.members.iter().chain(of_variants).chain(field.item.as_deref()));
            fields.push(field);
        }
        fields
    }

    /// The field of a key, but for those of one type of block.
    pub fn field(&self, key: &str) -> Option<&Field> {
        let mut field = self.body.as_ref()?;
        for name in key.split('/').filter(|name| !name.is_empty()) {
            field = if name == "*" { field.item.as_deref()? } else { field.member(name)? };
        }
        Some(field)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Need {
    #[default]
    Optional,
    /// It may be left out, but so few servers do that a client may count on it.
    Usual,
    Required,
}

/// Where a rule holds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    Legacy,
    Modern,
    Both,
    /// A document at an OpenID URL.
    OpenId,
}

/// A place in a message, or one of its aspects.
#[derive(Debug, Default)]
pub struct Field {
    /// The name of its message.
    pub message: String,
    pub protocol: Protocol,
    /// As the tables write it.
    pub key: String,
    /// Its name in the object that holds it.
    pub name: String,
    pub kind: Kind,
    pub need: Need,
    pub required_in: Option<Setting>,
    free_in: Option<Setting>,
    /// Whether it may not be empty.
    pub is_filled: bool,
    /// The strings that it may be, each as its form.
    pub values: Vec<String>,
    /// Whether those strings may be written in any case.
    pub ignores_case: bool,
    /// Whether other strings are legal too.
    pub is_open: bool,
    /// Whether an unknown member is against the specification.
    pub is_closed: bool,
    /// A member that may stand in its place.
    pub unless: Option<String>,
    /// The name of its shape, if it is an object with known members.
    pub shape: String,
    /// Whether it lies within a field of the same shape, whose members and keys it then shares.
    pub recurs: bool,
    pub members: Vec<Field>,
    /// Further members, by the object's `type`.
    pub variants: Vec<(String, Vec<Field>)>,
    /// Each item of a list, or value of a map.
    pub item: Option<Box<Field>>,
    /// The forms of an aspect, and whether each is legal.
    pub samples: Vec<(String, bool)>,
}

impl Field {
    pub fn member(&self, name: &str) -> Option<&Self> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn is_required(&self) -> bool {
        self.need == Need::Required
    }

    /// Whether the specification of an era allows anything here.
    pub fn is_free(&self, is_modern: bool) -> bool {
        match self.free_in {
            Some(Setting::Both) => true,
            Some(Setting::Modern) => is_modern,
            Some(Setting::Legacy) => !is_modern,
            Some(Setting::OpenId) | None => false,
        }
    }

    /// The strings that it may be.
    pub fn allowed(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(|value| value.strip_prefix(form::VALUE))
    }
}

#[derive(Default, Deserialize)]
struct File {
    messages: BTreeMap<String, MessageEntry>,
    aspects: BTreeMap<String, BTreeMap<String, Sample>>,
    shapes: BTreeMap<String, BTreeMap<String, MemberEntry>>,
}

#[derive(Deserialize)]
struct MessageEntry {
    title: String,
    #[serde(default)]
    protocol: Protocol,
    shape: Option<String>,
    result: Option<String>,
    aspects: BTreeMap<String, String>,
}

/// The rest of a sample is for the learner.
#[derive(Deserialize)]
struct Sample {
    #[serde(default)]
    legal: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum MemberEntry {
    Short(String),
    Long(Rules),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Rules {
    is: String,
    one_of: Vec<String>,
    any_case: bool,
    open: bool,
    required_in: Option<Setting>,
    free_in: Option<Setting>,
    unless: Option<String>,
}

impl Rules {
    fn plain(is: &str) -> Self {
        Self { is: is.to_owned(), ..Self::default() }
    }
}

impl File {
    fn messages(&self) -> Vec<Message> {
        let mut messages = Vec::new();
        for (name, entry) in &self.messages {
            let mut builder = Builder { file: self, name, entry, open_shapes: Vec::new() };
            let root = if entry.result.is_some() { Some(ENVELOPE) } else { entry.shape.as_deref() };
            let body = root.map(|shape| builder.field("/".to_owned(), &Rules::plain(shape), None));
            let aspects = entry.aspects.iter().map(|(key, aspect)| builder.aspect(key, aspect)).collect();
            messages.push(Message { name: name.clone(), title: entry.title.clone(), body, aspects });
        }
        messages
    }
}

/// Writes out the shapes of one message.
struct Builder<'a> {
    file: &'a File,
    name: &'a str,
    entry: &'a MessageEntry,
    /// Those of the objects that enclose the field being built.
    open_shapes: Vec<String>,
}

impl Builder<'_> {
    fn blank(&self, key: String) -> Field {
        Field { message: self.name.to_owned(), protocol: self.entry.protocol, key, ..Field::default() }
    }

    fn aspect(&self, key: &str, aspect: &str) -> Field {
        let samples = self.file.aspects.get(aspect).into_iter().flatten();
        let samples = samples.map(|(name, sample)| (name.clone(), sample.legal)).collect();
        Field { samples, ..self.blank(key.to_owned()) }
    }

    /// `free_in` is that of the enclosing field, which holds for all within it.
    fn field(&mut self, key: String, rules: &Rules, free_in: Option<Setting>) -> Field {
        let mut field = self.blank(key);
        field.required_in = rules.required_in;
        field.unless.clone_from(&rules.unless);
        field.ignores_case = rules.any_case;
        field.is_open = rules.open;
        field.free_in = match (free_in, rules.free_in) {
            (Some(outer), Some(own)) if outer != own => Some(Setting::Both),
            (outer, own) => outer.or(own),
        };
        let mut words = rules.is.as_str();
        for (prefix, need) in [("required ", Need::Required), ("usual ", Need::Usual)] {
            if let Some(rest) = words.strip_prefix(prefix) {
                field.need = need;
                words = rest;
            }
        }
        if let Some(rest) = words.strip_prefix("filled ") {
            field.is_filled = true;
            words = rest;
        }
        if let Some((collection, item)) = words.split_once(" of ") {
            field.kind = if collection == "map" { Kind::Map } else { Kind::List };
            let item = Rules { one_of: rules.one_of.clone(), ..Rules::plain(item) };
            field.item = Some(Box::new(self.field(below(&field.key, "*"), &item, field.free_in)));
        } else if let Some(kind) = Kind::named(words) {
            field.kind = kind;
            field.values = rules.one_of.iter().map(|value| format!("{}{value}", form::VALUE)).collect();
        } else {
            self.fill_object(&mut field, words);
        }
        field
    }

    fn fill_object(&mut self, field: &mut Field, shape: &str) {
        field.kind = Kind::Object;
        field.shape = shape.to_owned();
        field.is_closed = shape == ENVELOPE;
        if self.open_shapes.contains(&field.shape) {
            field.recurs = true;
            return;
        }
        self.open_shapes.push(shape.to_owned());
        field.members = self.members(&field.key, shape, field.free_in);
        if shape == "result"
            && let Some(own) = self.entry.result.as_deref().filter(|own| *own != shape)
        {
            field.members.extend(self.members(&field.key, own, field.free_in));
        }
        for name in self.file.shapes.keys() {
            if let Some(variant) = name.strip_prefix(shape).and_then(|rest| rest.strip_prefix('.')) {
                let members = self.members(&below(&field.key, &format!("[{variant}]")), name, field.free_in);
                field.variants.push((variant.to_owned(), members));
            }
        }
        self.open_shapes.pop();
    }

    fn members(&mut self, key: &str, shape: &str, free_in: Option<Setting>) -> Vec<Field> {
        let mut members = Vec::new();
        for (name, entry) in self.file.shapes.get(shape).into_iter().flatten() {
            let rules = match entry {
                MemberEntry::Short(is) => Rules::plain(is),
                MemberEntry::Long(rules) => rules.clone(),
            };
            let field = self.field(below(key, &name.replace('/', "~1")), &rules, free_in);
            members.push(Field { name: name.clone(), ..field });
        }
        members
    }
}

fn below(key: &str, name: &str) -> String {
    format!("{}/{name}", key.trim_end_matches('/'))
}
