//! Shapes: what the specifications say each answer holds, how an answer deviates from that, and what each client
//! makes of a deviation. `profiles/shapes/` has the data, and `docs/shapes.md` the words.

mod compare;
pub mod form;
mod kind;
pub mod naming;
mod quirk;
mod spec;
pub mod table;
#[cfg(test)]
mod tests;
mod words;

pub use self::compare::{Comparison, Found, Step};
pub use self::kind::is_base64;
pub use self::quirk::TOOL;
pub use self::spec::{Field, Message, Protocol, message};

/// One way in which an answer differs from the plainest that a server could give. It may well be legal.
#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    pub field: &'static Field,
    /// One of those in `form`, or for an aspect the name of its sample.
    pub form: &'static str,
    /// Whether the field's shape rules the form out.
    pub breaks_shape: bool,
    /// Whether it was seen under 2026-07-28.
    pub is_modern: bool,
    /// Whether it was seen in a document at an OpenID URL.
    pub is_openid: bool,
}

impl Deviation {
    /// Whether the specification of its era allows it.
    pub fn is_legal(self) -> bool {
        // JSON Schema's own rules take any string as a pattern, but they also name the dialect.
        let is_a_foreign_pattern = self.field.kind == kind::Kind::Pattern && self.form == form::MALFORMED;
        !self.breaks_shape || (self.field.is_free(self.is_modern) && !is_a_foreign_pattern)
    }

    /// That a pattern be read by JavaScript, in its strictest mode, is only a SHOULD.
    pub fn breaks_a_must(self) -> bool {
        self.breaks_shape && !self.field.is_free(self.is_modern)
    }

    /// Whether it lies at or below a key.
    pub fn is_within(self, key: &str) -> bool {
        self.field.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl PartialEq for Deviation {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.field, other.field) && self.form == other.form && self.is_modern == other.is_modern
    }
}
