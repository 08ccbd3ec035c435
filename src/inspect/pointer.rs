//! How the pointer to the resource metadata is written in a challenge. Clients differ in the spellings that they find.

use crate::model::oauth::Challenge;

pub const NAME: &str = "resource_metadata";

/// The header, cut at the parameter's name.
pub struct Pointer<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Pointer<'a> {
    pub fn find(header: &'a str) -> Option<Self> {
        let (before, after) = header.split_once(NAME)?;
        if after.trim_start().starts_with('=') { Some(Self { before, after }) } else { None }
    }

    /// From the first character of its value to the end of the header.
    fn value(&self) -> &'a str {
        self.after.trim_start_matches([' ', '='])
    }

    pub fn url(&self) -> &'a str {
        self.value().trim_start_matches(['"', '\'']).split(['"', '\'', ',', ' ']).next().unwrap_or_default()
    }

    /// The forms of the aspect `header` that it has, each with its words. `challenge` is the same header, parsed.
    pub fn forms(&self, challenge: &Challenge) -> Vec<(&'static str, &'static str)> {
        let mut forms = Vec::new();
        let scheme = self.before.split_whitespace().next().unwrap_or_default();
        if challenge.get(NAME).is_none() && (scheme.is_empty() || scheme.contains('=')) {
            forms.push(("no-scheme", "resource_metadata has no scheme before it"));
        } else if challenge.get(NAME).is_none() {
            forms.push(("other-scheme", "resource_metadata belongs to another scheme than Bearer"));
        } else if !scheme.eq_ignore_ascii_case("bearer") {
            forms.push(("second-scheme", "another scheme comes before Bearer"));
        } else if scheme != "Bearer" {
            forms.push(("lower-case", "the scheme is not spelt \"Bearer\""));
        }
        if self.before.trim_end().ends_with('"') {
            forms.push(("no-commas", "no comma comes before resource_metadata"));
        }
        if !self.after.starts_with('=') || self.after.starts_with("= ") {
            forms.push(("spaced", "resource_metadata has a space beside its ="));
        }
        if self.value().starts_with('\'') {
            forms.push(("single-quotes", "resource_metadata is in single quotes"));
        } else if !self.value().starts_with('"') {
            forms.push(("unquoted", "resource_metadata is not quoted"));
        }
        if self.url().starts_with('/') {
            forms.push(("relative", "resource_metadata is a path, where an absolute URL belongs"));
        }
        forms
    }
}
