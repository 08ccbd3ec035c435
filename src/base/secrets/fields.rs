//! Finds credentials that we were never told of, by the names of their fields: in a tool's result, say.
//!
//! The text is scanned, not parsed. It may be cut off, framed as an event, or JSON inside a JSON string.

use serde_json::{Value, json};

use super::escapes::Span;
use super::heuristics::is_secret_word;
use super::plain::{is_key_like, is_plain, is_trivial, keys_in, name_words};
use crate::base::text::ELLIPSIS;

const LONGEST_NAME: usize = 64;
const LONGEST_LOGIN: usize = 256;

/// How sure a field's name makes us.
#[derive(PartialEq)]
enum Named {
    Credential,
    /// `key` is as often the key of a map, so the value must look like one too.
    Perhaps,
}

/// What stands before a value.
struct Field {
    named: Named,
    /// Whether its name stands in quotes, as in JSON.
    is_quoted: bool,
    has_equals_sign: bool,
}

impl Field {
    fn is_credential(&self, value: &str) -> bool {
        // In prose a colon comes before an explanation, as in "bad token: malformed".
        let is_assigned = self.has_equals_sign || value.contains(|c: char| c.is_ascii_digit());
        let is_a_plain_word = is_plain("", value.trim_end_matches([':', '.', ')']));
        let is_sure = self.named == Named::Credential && (self.is_quoted || (is_assigned && !is_a_plain_word));
        !is_trivial(value) && (is_sure || is_key_like(value))
    }
}

/// Whether a field's text would be hidden if it were shown with its name.
pub fn is_a_credential_field(name: &str, value: &Value) -> bool {
    value.is_string() && !credentials(&json!({name: value}).to_string()).is_empty()
}

/// The places of the values of credential-named fields, and of the passwords in URLs.
pub fn credentials(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    // Each byte is looked at once as part of a value, and once as part of a list or an object.
    let mut value_end = 0;
    let mut container_end = 0;
    let mut label: Option<&str> = None;
    for (at, _) in text.match_indices([':', '=']) {
        if at < value_end {
            continue;
        }
        if text[at..].starts_with("://") {
            if let Some(password) = password_of_url(text, at + 3) {
                found.push(password);
            }
            continue;
        }
        let Some((name, is_quoted)) = name_before(&text[..at]) else { continue };
        let rest = text[at + 1..].trim_start();
        // Variables and headers often come as `{"name": "API_KEY", "value": "…"}`.
        let meant_name = match label.take() {
            Some(announced) if name.eq_ignore_ascii_case("value") => announced,
            _ => name,
        };
        if is_quoted && ["name", "key"].iter().any(|known| name.eq_ignore_ascii_case(known)) {
            let near = &rest[..rest.floor_char_boundary(LONGEST_NAME)];
            label = quoted(near).map(|(from, to)| &near[from..to]);
        }
        let Some(named) = judge(meant_name) else { continue };
        let start = text.len() - rest.len();
        if rest.starts_with(['[', '{']) {
            if start >= container_end {
                container_end = start + container_length(rest);
                found.extend(keys_between(text, start, container_end));
            }
            continue;
        }
        let Some((from, to)) = value_at_start(rest, is_quoted) else { continue };
        let field = Field { named, is_quoted, has_equals_sign: text[at..].starts_with('=') };
        if field.is_credential(&rest[from..to]) {
            found.push((start + from, start + to));
        }
        value_end = start + to;
    }
    found
}

/// The value that the text begins with, if it could be a secret.
fn value_at_start(text: &str, follows_quoted_name: bool) -> Option<Span> {
    if let Some(inside) = quoted(text) {
        return Some(inside);
    }
    // A bare value in JSON is a number or a switch.
    if follows_quoted_name {
        return None;
    }
    let end = text.find(|c: char| c.is_whitespace() || "\"'\\,;&…".contains(c));
    Some((0, end.unwrap_or(text.len())))
}

/// The name that the text ends in, and whether it stands in quotes.
fn name_before(text: &str) -> Option<(&str, bool)> {
    let near = text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_NAME))..].trim_end_matches(' ');
    let bare = near.trim_end_matches(['"', '\'', '\\']);
    let before = bare.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let mut name = &bare[before.len()..];
    if before.ends_with('\\') {
        name = name.strip_prefix('n').unwrap_or(name);
    }
    (name.len() > 1).then_some((name, bare.len() < near.len()))
}

/// `None` for a name that holds no credential.
fn judge(name: &str) -> Option<Named> {
    let words = name_words(name);
    let (last, earlier) = words.split_last()?;
    let follows = |known: &[&str]| earlier.last().is_some_and(|word| known.contains(&word.as_str()));
    if follows(&["page", "next", "progress", "continuation", "public", "idempotency"]) {
        return None;
    }
    match last.as_str() {
        "key" | "keys" if follows(&["api", "access", "secret", "private", "signing", "encryption", "master"]) => {
            Some(Named::Credential)
        }
        "key" | "keys" | "tokens" | "auth" | "pass" | "pin" | "pwd" => Some(Named::Perhaps),
        "value" if follows(&["token", "secret", "key", "password"]) => Some(Named::Credential),
        word if is_secret_word(word) => Some(Named::Credential),
        _ => None,
    }
}

/// The inside of the string that the text begins with. Each layer of JSON around it adds backslashes to its quotes.
fn quoted(text: &str) -> Option<Span> {
    let depth = text.len() - text.trim_start_matches('\\').len();
    let quote = text[depth..].chars().next().filter(|c| ['"', '\''].contains(c))?;
    let start = depth + 1;
    let mut backslashes = 0;
    for (offset, c) in text[start..].char_indices() {
        if c == ELLIPSIS || c == '\n' {
            return Some((start, start + offset));
        }
        if c == quote && (backslashes < depth || backslashes % (2 * depth + 2) == depth) {
            return Some((start, start + offset - backslashes.min(depth)));
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    Some((start, text.len()))
}

/// The length of the list or object that the text begins with.
fn container_length(text: &str) -> usize {
    let mut depth = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return offset,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Only keys are hidden in a list or an object, which may just as well be the schema of a parameter.
fn keys_between(text: &str, start: usize, end: usize) -> Vec<Span> {
    let mut found = Vec::new();
    for (from, to) in keys_in(&text[start..end]) {
        let is_a_number = text[start + from..start + to].parse::<f64>().is_ok();
        if !is_a_number {
            found.push((start + from, start + to));
        }
    }
    found
}

/// The password in `user:password@host`, which begins at `start`.
fn password_of_url(text: &str, start: usize) -> Option<Span> {
    let near = &text[start..text.floor_char_boundary(start + LONGEST_LOGIN)];
    let authority = near.split(|c: char| c.is_whitespace() || "/?#\"'\\<>".contains(c)).next()?;
    let (login, _) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    (!password.is_empty()).then_some((start + user.len() + 1, start + login.len()))
}
