//! What a line says about which server it means.

use std::sync::Arc;

use url::Url;

use crate::base::secrets::{Public, public_command, public_parts};
use crate::base::text::printable;
use crate::report::results::Target;

/// Lines with the same key speak of the same server.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub base_url: Arc<str>,
    pub name: Option<String>,
    pub id: Option<String>,
    pub credential_id: Option<String>,
}

impl Key {
    /// A stored line may show what is hidden today. It is hidden now, and tells which server the line means.
    pub fn of_written(base_url: &str) -> Self {
        let Public { text, private } = public(base_url);
        let target = Target::new(&private);
        Self { base_url: text.into(), name: None, id: target.id, credential_id: target.credential_id }
    }

    /// What tells it from other keys with its URL.
    pub fn marks(&self) -> [Option<&str>; 3] {
        [self.id.as_deref(), self.credential_id.as_deref(), self.name.as_deref()]
    }

    /// Whether the other key says all that this one says, and more.
    pub fn is_vaguer_than(&self, other: &Self) -> bool {
        self != other && self.marks().into_iter().zip(other.marks()).all(|(own, more)| own.is_none() || own == more)
    }
}

fn public(written: &str) -> Public {
    if let Some(line) = written.strip_prefix("stdio:") {
        // Only a word with a space or a quote in it is quoted, so a backslash elsewhere is no escape.
        let unquoted = if line.contains(['\'', '"']) { shlex::split(line) } else { None };
        return public_command(&unquoted.unwrap_or_else(|| line.split(' ').map(str::to_owned).collect()));
    }
    match Url::parse(written.trim()) {
        Ok(url) if url.scheme().starts_with("http") => public_parts(&url),
        _ => Public { text: printable(written), private: Vec::new() },
    }
}
