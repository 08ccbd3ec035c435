//! Every secret that a run is given or meets, and the one function that takes them out of text.

mod definition;
mod escapes;
mod fields;
mod fingerprint;
mod heuristics;
mod plain;
mod position;
mod search;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use regex::Regex;
use url::{Url, form_urlencoded};

use self::escapes::Span;
pub use self::fields::is_a_credential_field;
pub use self::fingerprint::fingerprint;
use self::heuristics::looks_random;
pub use self::heuristics::{credentials_among, credentials_in, is_named_secret, names_a_secret};
pub use self::plain::{is_plain, name_words};
pub use self::position::{Private, Public, public_command, public_parts, public_url};
use self::search::Search;
use super::lock;
use super::text::{percent_decoded, printable};

pub const MASK: &str = "REDACTED";
/// A value that the server chose is a secret from this length on: cookies also hold `1` and `en`.
const LEARNT_MIN: usize = 6;
/// A flood of cookies must not fill memory. What the run itself uses as a credential is not counted.
const LEARNT_BYTES: usize = 1 << 20;
const LEARNT_OVERHEAD: usize = 512;

/// OAuth's secret fields in JSON or a form. A pattern finds them in broken documents too. It is for text in lower
/// case, since one that ignores case takes several times as long to compile.
static SECRET_FIELD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let names = "(?:access|refresh|id)_?token|client_?secret|code_?verifier";
    Regex::new(&format!(r#"(?-u)(?:{names})\\?["']?[ \t]*[:=][ \t]*\\?["']?([!#-%(-+\--9:-;=?-\[\]-z|~]+)"#)).ok()
});

#[derive(Debug, Default)]
pub struct Secrets {
    /// Known to be credentials.
    known: Mutex<Search>,
    /// Secret only by where they stand: in a URL, a command or a variable.
    presumed: Mutex<Search>,
    /// The bytes spent on tokens, codes and session ids. Cookies are counted apart, and cannot crowd them out.
    credential_bytes: AtomicUsize,
    cookie_bytes: AtomicUsize,
    /// A value could not be remembered, so whatever looks like a key is hidden from now on.
    overflowed: AtomicBool,
}

impl Secrets {
    /// Remembers a credential.
    pub fn add(&self, secret: &str) {
        lock(&self.known).add(secret);
    }

    /// Remembers a value that the user gave, and that is not known to be plain.
    pub fn add_private(&self, private: &Private) {
        let value = private.value.trim();
        if plain::is_trivial(value) {
            return;
        }
        if !plain::is_key_like(value) {
            lock(&self.presumed).add_word(value);
        } else if private.is_credential {
            self.add(value);
        } else {
            lock(&self.presumed).add(value);
        }
    }

    /// Remembers what is not known to be plain in a variable of a child process.
    pub fn add_variable(&self, name: &str, value: &str) {
        for private in position::in_variable(name, value) {
            self.add_private(&private);
        }
    }

    /// Remembers a value that the server chose, unless it is too short to be a secret.
    pub fn learn(&self, value: &str) {
        self.learn_within(&self.credential_bytes, value);
    }

    fn learn_within(&self, spent: &AtomicUsize, value: &str) {
        if value.len() < LEARNT_MIN || lock(&self.known).contains(value) {
            return;
        }
        let cost = 4 * value.len() + LEARNT_OVERHEAD;
        if spent.load(Relaxed) + cost > LEARNT_BYTES {
            self.overflowed.store(true, Relaxed);
            return;
        }
        spent.fetch_add(cost, Relaxed);
        self.add(value);
    }

    /// Remembers the values of OAuth's secret fields in a body.
    pub fn learn_fields(&self, text: &str) {
        let Some(pattern) = &*SECRET_FIELD else { return };
        for value in pattern.captures_iter(&text.to_ascii_lowercase()).take(32).filter_map(|found| found.get(1)) {
            self.learn(&text[value.range()]);
        }
    }

    /// Remembers the credentials of an OAuth redirect, in its query or its fragment.
    pub fn learn_redirect(&self, url: &Url) {
        let fragment = form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes());
        for (name, value) in url.query_pairs().chain(fragment) {
            if name.ends_with("code") || name.ends_with("token") || name.ends_with("secret") {
                self.learn(&value);
            }
        }
    }

    /// Remembers the value of a `name=value` pair.
    pub fn learn_cookie(&self, pair: &str) {
        let value = pair.split_once('=').map_or(pair, |(_, value)| value);
        self.learn_doubtful(value.trim_matches('"'));
    }

    /// Remembers a value that may or may not be a secret. Such values cannot crowd out tokens.
    pub fn learn_doubtful(&self, value: &str) {
        self.learn_within(&self.cookie_bytes, value);
    }

    /// From a text that may quote a token which we never saw.
    pub fn learn_likely(&self, text: &str) {
        for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.~+".contains(c)) {
            if looks_random(word) {
                self.learn(word);
            }
        }
    }

    /// Remembers all that `other` does.
    pub fn absorb(&self, other: &Self) {
        lock(&self.known).absorb(&lock(&other.known));
        lock(&self.presumed).absorb(&lock(&other.presumed));
        self.overflowed.fetch_or(other.overflowed.load(Relaxed), Relaxed);
    }

    /// Remembers the parts of a user's URL that are not known to be plain.
    pub fn add_url(&self, url: &Url) {
        for private in public_parts(url).private {
            self.add_private(&private);
        }
        if let Some(password) = url.password() {
            self.add(&percent_decoded(password));
        }
    }

    /// The text without secrets, and safe to print.
    pub fn redact(&self, text: &str) -> String {
        printable(&self.masked(text))
    }

    /// The same for a body, whose line breaks stay.
    pub fn redact_lines(&self, text: &str) -> String {
        self.masked(text).split('\n').map(|line| printable(line.trim_end_matches('\r'))).collect::<Vec<_>>().join("\n")
    }

    /// The same for the name of a tool, a scope or a document. Only known credentials are taken out, because a
    /// baseline finds a check by this name, whatever the variables of the day happen to hold.
    pub fn redact_name(&self, name: &str) -> String {
        let known = lock(&self.known).finder();
        printable(&with_masks(name, escapes::places(name, |view| known.find(view))))
    }

    fn masked(&self, text: &str) -> String {
        let known = lock(&self.known).finder();
        let presumed = lock(&self.presumed).finder();
        let mut hidden = escapes::places(text, |view| [known.find(view), presumed.find(view)].concat());
        hidden.extend(fields::credentials(text));
        if self.overflowed.load(Relaxed) {
            hidden.extend(plain::keys_in(text));
        }
        with_masks(text, hidden)
    }
}

/// The text with a mask for each of the spans, which may overlap.
fn with_masks(text: &str, mut hidden: Vec<Span>) -> String {
    hidden.sort_unstable();
    let mut clean = String::new();
    let mut copied = 0;
    for (start, end) in hidden {
        if start >= copied {
            clean.push_str(&text[copied..start]);
            clean.push_str(MASK);
        }
        copied = copied.max(end);
    }
    clean.push_str(&text[copied..]);
    clean
}
