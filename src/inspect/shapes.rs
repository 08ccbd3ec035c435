//! Reads one message against its shape, as one client takes it.

use serde_json::Value;

use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Sighting;
use crate::model::shape::{self, Comparison, Found, Message, form};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub profile: &'a Profile,
    /// `None` for a message that has no shape, such as the answer to a ping.
    message: Option<&'static Message>,
    pub comparison: Comparison,
}

impl<'a> Reader<'a> {
    /// For a message of the sign-in, or one that only the eras before 2026-07-28 have.
    pub fn new(profile: &'a Profile, message: &str) -> Self {
        Self::in_era(profile, message, false)
    }

    /// For the answer to a JSON-RPC method.
    pub fn in_era(profile: &'a Profile, method: &str, is_modern: bool) -> Self {
        Self { profile, message: shape::message(method), comparison: Comparison { is_modern, ..Comparison::default() } }
    }

    pub fn name(&self) -> &'static str {
        self.message.map_or("", |message| &message.name)
    }

    pub fn title(&self) -> &'static str {
        self.message.map_or("the answer", |message| &message.title)
    }

    pub fn is_modern(&self) -> bool {
        self.comparison.is_modern
    }

    /// The same, for an object from which a member has been taken.
    pub fn without(mut self, member: Option<&'static str>) -> Self {
        self.comparison.apart = member;
        self
    }

    /// The deviations of the value at a key, and of all within it.
    pub fn deviations<'v>(&self, key: &str, value: &'v Value) -> Vec<Found<'v>> {
        match self.message.and_then(|message| message.field(key)) {
            Some(field) => self.comparison.run(field, value),
            None => Vec::new(),
        }
    }

    /// Those of them that are worth a sighting.
    pub fn fields(&self, key: &str, value: &Value) -> Vec<Sighting> {
        let noticed = self.deviations(key, value).into_iter().filter(|found| self.profile.notices(found.deviation));
        noticed.map(|found| Sighting::of(found.deviation, found.words(self.title()))).collect()
    }

    /// The sighting of an aspect that has this form, if it is worth one.
    pub fn aspect(&self, key: &str, form: &str, detail: impl Into<String>) -> Option<Sighting> {
        let deviation = self.message?.aspect(key, form, self.is_modern())?;
        if self.profile.notices(deviation) { Some(Sighting::of(deviation, detail.into())) } else { None }
    }

    /// What the client is known to do when an aspect has this form, if that is known.
    pub fn reaction_to_aspect(&self, key: &str, form: &str) -> Option<Reaction> {
        let (reaction, grade) =
            self.profile.reaction_to_deviation(self.message?.aspect(key, form, self.is_modern())?);
        if grade.is_firm() { Some(reaction) } else { None }
    }

    pub fn tolerates_aspect(&self, key: &str, form: &str) -> bool {
        self.reaction_to_aspect(key, form) == Some(Reaction::Accepts)
    }

    /// Whether the client is known to go on when the field at a key has this wrong value, or none.
    pub fn tolerates(&self, key: &str, value: Option<&Value>) -> bool {
        let Some(field) = self.message.and_then(|message| message.field(key)) else { return false };
        let deviation = match value {
            None => self.comparison.deviation(field, form::ABSENT, true),
            Some(value) => match self.comparison.run(field, value).first() {
                Some(found) if found.path.is_empty() => found.deviation,
                _ => return false,
            },
        };
        self.profile.tolerates(deviation)
    }

    /// The text that the client takes a member of the body for: the string, or what a lenient one makes of a number.
    pub fn text(&self, body: &Value, member: &str) -> Option<String> {
        match body.get(member)? {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::String(_) | Value::Null => None,
            other if self.tolerates(&format!("/{member}"), Some(other)) => match other {
                // JavaScript writes a list of one string as that string.
                Value::Array(items) if items.len() == 1 && items[0].is_string() => items[0].as_str().map(str::to_owned),
                _ => Some(other.to_string()),
            },
            _ => None,
        }
    }
}
