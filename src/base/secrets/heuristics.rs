//! What looks like a credential, in a URL, a command or a variable.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::LEARNT_MIN;
use super::plain::{is_file_name, is_reference, name_words};
use crate::base::text::percent_decoded;

/// `name=value` and `name: value`, quoted or not; and the start of `--name value`.
static NAMED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?-u)([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*["']?(?:(?i:bearer|basic|token) )?"#).ok()
});
static EMBEDDED_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)[a-z][a-z0-9+]*://[!#-&(-~]+"#).ok());
/// How the keys of well-known services begin.
const KEY_PREFIXES: [&str; 12] =
    ["sk-", "sk_", "rk_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AIza", "eyJ"];

/// Whether a query's parameter is named as credentials are.
pub fn is_named_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["key", "token", "secret", "auth", "pass", "sig", "code", "credential", "bearer"]
        .iter()
        .any(|known| name.contains(known))
}

/// The same for a flag or a variable, by whole words: `--auth-mode`, `--token-file` and `KEYBOARD` hold none.
pub fn names_a_secret(name: &str) -> bool {
    const ABOUT_ONE: &str =
        "file path dir url uri endpoint type mode method name id env var header limit count ttl store";
    let words = name_words(name);
    let Some((last, earlier)) = words.split_last() else { return false };
    // `PWD` is the working folder.
    if words[0] == "no" || name.eq_ignore_ascii_case("pwd") {
        return false;
    }
    if is_secret_word(last) {
        return true;
    }
    earlier.iter().any(|word| is_strong_word(word)) && !ABOUT_ONE.split(' ').any(|word| word == last)
}

/// Whether a name that ends in this lower-case word holds a credential.
pub fn is_secret_word(word: &str) -> bool {
    const WHOLE: &str = "auth authorization pass pat pw pwd pin otp cookie jwt creds credential credentials \
        secrets passwords passcode mnemonic";
    is_strong_word(word) || word.ends_with("key") || word.ends_with("bearer") || WHOLE.split(' ').any(|own| own == word)
}

fn is_strong_word(word: &str) -> bool {
    ["token", "secret", "password", "passwd", "passphrase", "apikey"].iter().any(|strong| word.ends_with(strong))
}

/// The parts of a command's arguments that look like credentials.
pub fn credentials_among(arguments: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    // An argument may be a command line of its own, as for `sh -c`.
    let words: Vec<&str> = arguments.iter().flat_map(|argument| argument.split_whitespace()).collect();
    let whole: Vec<&str> = arguments.iter().map(String::as_str).collect();
    for pair in words.windows(2).chain(whole.windows(2)) {
        let takes_one = pair[0].starts_with('-') && !pair[0].contains(['=', ' ']) && names_a_secret(pair[0]);
        // `--auth` names a method as often as a credential.
        let is_a_method = pair[0].ends_with("auth") && pair[1].chars().all(|c| c.is_ascii_lowercase() || c == '-');
        if takes_one && !is_a_method && !pair[1].starts_with('-') {
            found.push(pair[1].trim_matches(['"', '\'']).to_owned());
        }
    }
    found.retain(|part| is_a_value(part));
    found.extend(arguments.iter().flat_map(|argument| credentials_within(argument)));
    found
}

/// The parts of a setting that look like credentials: in JSON, a connection string, a URL or a header.
pub fn credentials_within(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for named in NAMED.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let rest = &text[named.get_match().end()..];
        let value = rest.split([' ', '\t', '\n', '"', '\'', ';', '&', ',']).next().unwrap_or_default();
        let is_named = names_a_secret(&named[1]) || &named[1] == "Pwd";
        if is_named && !value.starts_with("//") {
            found.push(value.to_owned());
        }
    }
    for embedded in EMBEDDED_URL.iter().flat_map(|pattern| pattern.find_iter(text)) {
        let Ok(url) = Url::parse(embedded.as_str()) else { continue };
        found.extend(credentials_in(&url));
        // With no password, a web URL's user is a token.
        if url.password().is_none() && url.scheme().contains("http") {
            found.push(url.username().to_owned());
        }
    }
    found.extend(well_known_keys(text).map(str::to_owned));
    found.retain(|part| is_a_value(part));
    found
}

/// The words of a text that are the keys of well-known services.
pub fn well_known_keys(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).filter(|word| is_a_well_known_key(word))
}

fn is_a_well_known_key(word: &str) -> bool {
    word.len() >= 20
        && word.contains(|c: char| c.is_ascii_digit())
        && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// A reference to a variable is no secret, nor is a switch or the path of a file.
fn is_a_value(part: &str) -> bool {
    let is_a_path = part.starts_with(['/', '~']) && part.contains('.') || part.starts_with("./");
    part.len() >= LEARNT_MIN && !is_reference(part) && !is_a_path && !is_file_name(part)
}

/// Whether a word is long and mixed enough to be a token, wherever it stands.
pub fn looks_random(part: &str) -> bool {
    part.len() >= 24
        && !["http:", "https:", "http%3A", "https%3A"].iter().any(|scheme| part.starts_with(scheme))
        && part.bytes().filter(u8::is_ascii_digit).count() >= 2
        && part.split(['-', '_', '.']).any(|run| run.len() > 12)
}

/// The parts of a URL that look like credentials, as they are written and decoded.
pub fn credentials_in(url: &Url) -> Vec<String> {
    let mut parts: Vec<&str> = url.path().split('/').filter(|segment| looks_random(segment)).collect();
    for pair in url.query().unwrap_or_default().split('&') {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        if !value.is_empty() && (is_named_secret(name) || looks_random(value)) {
            parts.push(value);
        }
    }
    if let Some(password) = url.password() {
        parts.push(password);
    }
    let written = parts.iter().copied().map(str::to_owned);
    written.chain(parts.iter().copied().map(percent_decoded)).collect()
}
