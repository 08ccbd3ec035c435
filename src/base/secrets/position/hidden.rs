//! Finds the parts of one URL, argument or variable that are not shown, and masks them.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;

use super::Private;
use crate::base::secrets::heuristics::{
    credentials_within, is_named_secret, is_secret_word, looks_random, names_a_secret,
};
use crate::base::secrets::plain::{is_key_like, is_ordinary, is_plain, keys_in, name_words};
use crate::base::secrets::{MASK, fields, with_masks};
use crate::base::text::percent_decoded;

/// The password of `user:password@host`: where that is a whole value, in a URL, after a name, and as Oracle writes it.
static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"^(?:[a-z+:]+://)?USER+:([^/ ].*)@",
        r"://USER*:([^ ]+)@",
        r"[ =]USER+:([^/ ][^ ]*)@",
        r"(?:^|:)USER+/([^/ ]+)@",
    ];
    Regex::new(&forms.join("|").replace("USER", "[A-Za-z0-9_.%+-]")).ok()
});
static EMBEDDED_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)[a-z][a-z0-9+]*://[!#-&(-:<-~]+").ok());
/// `NAME=value`, `--name=value` and `Name: value`.
static ASSIGNMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)^(-{0,2}[A-Za-z_][\w.-]*)(?:=|: +(?:(?i:bearer|basic|token) )?)").ok());

/// The parts of one text that are not shown.
#[derive(Default)]
pub struct Hidden(Vec<Part>);

#[derive(Clone, Copy)]
struct Part {
    start: usize,
    end: usize,
    is_credential: bool,
}

impl Hidden {
    fn add(&mut self, start: usize, length: usize, is_credential: bool) {
        if length > 0 {
            self.0.push(Part { start, end: start + length, is_credential });
        }
    }

    /// The text with masks. Its private values are added to `private`, in their order.
    pub fn apply(mut self, text: &str, private: &mut Vec<Private>) -> String {
        self.0.sort_by_key(|part| (part.start, Reverse((part.end, part.is_credential))));
        let mut covered = 0;
        for &Part { start, end, is_credential } in &self.0 {
            if end <= covered {
                continue;
            }
            covered = end;
            let value = &text[start..end];
            private.push(Private { value: value.to_owned(), is_credential });
            // A server may echo it decoded, or echo only one of the keys in it.
            let decoded = percent_decoded(value);
            let mut parts: Vec<&str> = keys_in(&decoded).into_iter().map(|(from, to)| &decoded[from..to]).collect();
            parts.push(&decoded);
            parts.dedup();
            for part in parts.into_iter().filter(|part| *part != value) {
                private.push(Private { value: part.to_owned(), is_credential });
            }
        }
        with_masks(text, self.0.into_iter().map(|part| (part.start, part.end)).collect())
    }

    /// A URL's path and query, which stand at `start`.
    pub fn path_and_query(&mut self, text: &str, start: usize) {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let mut at = start;
        let mut previous = "";
        for segment in path.split('/') {
            let decoded = percent_decoded(segment);
            let is_announced = announces_a_key(previous) && !decoded.split(['-', '_', '.']).all(is_ordinary);
            let is_named = decoded.split_once('=').is_some_and(|(name, _)| names_a_secret(name));
            let is_a_key = looks_random(segment) || (decoded.len() >= 8 && is_key_like(&decoded));
            if is_announced || is_named || is_a_key || segment == MASK {
                self.add(at, segment.len(), is_named || announces_a_key(previous));
            }
            at += segment.len() + 1;
            previous = segment;
        }
        for pair in query.split('&') {
            // Base64 ends in `=`, and is no name.
            let (name, value) = match pair.split_once('=') {
                Some((name, value)) if !is_key_like(name) || !value.trim_matches('=').is_empty() => (name, value),
                _ => ("", pair),
            };
            let is_named = is_named_secret(name) || names_a_secret(name);
            if is_named || looks_random(value) || value == MASK || !is_plain(name, &percent_decoded(value)) {
                self.add(at + pair.len() - value.len(), value.len(), is_named);
            }
            at += pair.len() + 1;
        }
    }

    /// One argument or variable, or a part of one that stands at `start`.
    pub fn value(&mut self, name: &str, value: &str, start: usize) {
        if names_a_secret(name) {
            // `--auth` names a method as often as a credential.
            let is_a_method = name.ends_with("-auth") && value.split('-').all(is_ordinary);
            if value == MASK || !(is_a_method || is_plain(name, value)) {
                self.add(start, value.len(), true);
            }
            return;
        }
        if let Some(found) = ASSIGNMENT.as_ref().and_then(|pattern| pattern.captures(value))
            && !is_key_like(&found[1])
        {
            let rest = &value[found[0].len()..];
            let is_one_value = found[1].starts_with('-') || !rest.contains([' ', ';']);
            // `package==1.2` and base64 assign nothing.
            if is_one_value && !rest.is_empty() && !rest.starts_with('=') {
                return self.single(&found[1], rest, start + found[0].len());
            }
        }
        self.single(name, value, start);
    }

    /// A value that assigns nothing itself.
    fn single(&mut self, name: &str, value: &str, start: usize) {
        if names_a_secret(name) {
            return self.value(name, value, start);
        }
        let has_login = self.logins(value, start);
        // Mere words may be a passphrase, unless they are a shell's script.
        let is_a_script = name.starts_with('-') && name.len() <= 4 && name.ends_with('c');
        let is_a_phrase = !is_a_script && value.chars().all(|c| c.is_alphanumeric() || c == ' ' || c == '_');
        let is_composed = (value.contains(char::is_whitespace) && !is_a_phrase)
            || value.contains("://")
            || value.starts_with(['{', '['])
            || (value.contains('=') && value.contains([';', ',']));
        if has_login || is_composed {
            self.composed(value, start);
        } else if value == MASK || !is_plain(name, &value.replace("==", "@")) {
            self.add(start, value.len(), false);
        }
    }

    /// Hides the passwords before an `@`, and says whether there was one.
    fn logins(&mut self, text: &str, start: usize) -> bool {
        let mut any = false;
        for found in LOGIN.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let Some(password) = found.iter().skip(1).flatten().next() else { continue };
            // `owner/package@1.2` and `image:tag@sha256:…` name no host.
            let host = &text[found.get_match().end()..];
            let is_a_number = host.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            let is_a_version = (is_a_number && host.matches('.').count() < 3) || host == "latest";
            // In `https://host:8080/@name` it is a port.
            let after_digits = password.as_str().trim_start_matches(|c: char| c.is_ascii_digit());
            let is_a_port = text.contains("http") && after_digits.starts_with('/');
            if !is_a_version && !is_a_port && !host.starts_with("sha256:") {
                self.add(start + password.start(), password.len(), true);
                any = true;
            }
        }
        any
    }

    /// A script, JSON or a connection string. Its words stay, or a failing script could not be read.
    fn composed(&mut self, text: &str, start: usize) {
        let mut urls = Vec::new();
        for url in EMBEDDED_URL.iter().flat_map(|pattern| pattern.find_iter(text)) {
            let Some((scheme, rest)) = url.as_str().split_once("://") else { continue };
            let after_login = rest.rfind('@').filter(|at| rest[..*at].contains(':')).unwrap_or(0);
            let path = rest[after_login..].find(['/', '?']).map_or(rest.len(), |at| after_login + at);
            let host = rest[..path].rfind('@').map_or(0, |at| at + 1);
            let rest_start = url.end() - rest.len();
            // With no password, a web URL's user is a token.
            if host > 0 && scheme.contains("http") && !rest[..host].contains(':') {
                self.add(start + rest_start, host - 1, true);
            }
            if scheme != "file" && !scheme.starts_with("sqlite") {
                self.path_and_query(&rest[path..], start + rest_start + path);
            }
            urls.push(rest_start + host..url.end());
        }
        for (from, to) in keys_in(text) {
            let is_a_password = self.0.iter().any(|part| part.end == start + to);
            if !is_a_password && !urls.iter().any(|url| url.contains(&(to - 1))) {
                self.add(start + from, to - from, false);
            }
        }
        for (from, to) in fields::credentials(text) {
            self.add(start + from, to - from, true);
        }
        self.known_credentials(&credentials_within(text), text, start);
    }

    /// Hides the credentials wherever they stand in the text.
    pub fn known_credentials(&mut self, credentials: &[String], text: &str, start: usize) {
        for credential in credentials {
            for (at, _) in text.match_indices(credential.as_str()) {
                self.add(start + at, credential.len(), true);
            }
        }
    }
}

/// Whether the next segment of a path is a credential, as after `/token/`.
fn announces_a_key(segment: &str) -> bool {
    let words = name_words(segment);
    words.last().is_some_and(|word| word != "auth" && (is_secret_word(word) || word == "tokens" || word == "keys"))
}
