//! The values that are known to be plain: switches, numbers, paths, packages and ordinary words.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::MASK;
use super::escapes::Span;
use super::heuristics::names_a_secret;

const SWITCHES: &str = "true false yes no on off none null auto enabled disabled oauth basic bearer";
/// A name that ends in one of these holds a setting.
const SETTINGS: &str = "profile mode env environment level format transport protocol region zone lang language locale \
    tenant org organization project workspace team account user username name host hostname domain port database db \
    schema namespace context cluster tool tools toolset toolsets feature features scope scopes model provider \
    type kind stage channel branch tag version package module from with image dir directory folder root path file \
    browser editor timezone tz app service repo repository owner method";
const SETTING_WORDS: &str = "production staging development testing preview sandbox default latest stable verbose \
    silent reader writer readonly public private internal localhost python docker sqlite postgres postgresql";
const FILE_ENDINGS: &str = "js mjs cjs ts py rb php sh jar dll exe json toml yaml yml db sqlite pem txt md";
/// A word of up to so many letters is too short to be a secret.
pub const SHORT_WORD: usize = 5;

/// The words of our own reports, which the reference of checks holds, and the usual values of settings.
static ORDINARY: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let words = runs(include_str!("../../../docs/checks.md")).chain(runs(SETTINGS)).chain(runs(SETTING_WORDS));
    words.map(str::to_ascii_lowercase).collect()
});

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|own| own.eq_ignore_ascii_case(word))
}

/// The stretches of letters and digits.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())
}

/// The lower-case words of `--api-key`, `API_KEY` or `apiKey`.
pub fn name_words(name: &str) -> Vec<String> {
    runs(name).flat_map(humps).map(str::to_lowercase).collect()
}

/// The parts of a word in camel case.
fn humps(run: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (index, pair) in run.as_bytes().windows(2).enumerate() {
        if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
            parts.push(&run[start..=index]);
            start = index + 1;
        }
    }
    parts.push(&run[start..]);
    parts
}

/// Whether a value may be shown. `name` is that of its parameter, flag, variable or header, and may be empty.
pub fn is_plain(name: &str, value: &str) -> bool {
    if is_trivial(value) {
        return true;
    }
    if names_a_secret(name) {
        return is_path(value) && is_file_name(value);
    }
    if is_path(value) || is_scoped_package(value) {
        return true;
    }
    let is_odd = |c: char| !c.is_alphanumeric() && !"-_.,/@:* ".contains(c);
    if value.contains(is_odd) {
        return false;
    }
    if is_file_name(value) && !value.contains([':', '@']) {
        return true;
    }
    if is_key_like(value) {
        return false;
    }
    if name_words(name).last().is_some_and(|word| is_among(word, SETTINGS)) {
        return true;
    }
    // The name of a variable, as after docker's `-e`.
    if value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') {
        return true;
    }
    // `my-secret-value` is made of ordinary words.
    if runs(value).count() > 1 && runs(value).any(|run| is_among(run, "secret password pass token key")) {
        return false;
    }
    // A host, a relative path, an image or a package.
    if value.contains(['.', '/']) || runs(value).any(|run| is_among(run, "mcp server localhost latest")) {
        return true;
    }
    // The name of a tool.
    if value.contains('_') && !value.contains(char::is_numeric) {
        return true;
    }
    !value.contains([':', '@']) && runs(value).all(is_ordinary)
}

/// What nobody could keep secret, and what would eat a report if it were hidden everywhere.
pub fn is_trivial(value: &str) -> bool {
    let is_small_number = value.len() <= 3 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_small_number || is_among(value, SWITCHES) || value == MASK || (value.starts_with("${") && is_reference(value))
}

/// `${NAME}` or `$NAME`, for a shell or a client to fill in.
pub fn is_reference(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else { return false };
    let is_a_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    name.starts_with(['{', '(']) || (is_a_name && !is_key_like(name))
}

/// Whether a stretch of letters and digits is short, a number or a word that we know.
pub fn is_ordinary(run: &str) -> bool {
    run.len() <= SHORT_WORD
        || run.bytes().all(|byte| byte.is_ascii_digit())
        || ORDINARY.contains(&run.to_ascii_lowercase())
}

/// A key in base64 may begin with a slash too, but not with a folder's name.
fn is_path(value: &str) -> bool {
    let is_on_a_drive = value.get(1..).is_some_and(|rest| rest.starts_with(":\\"));
    let is_relative = ["./", "../", "~/", ".\\", "..\\"].iter().any(|start| value.starts_with(start));
    let is_absolute = value.starts_with('/') && runs(value).next().is_none_or(is_word);
    (is_on_a_drive || is_relative || is_absolute) && !value.contains(['=', '?', '+'])
}

/// `@scope/name`, perhaps with a version.
fn is_scoped_package(value: &str) -> bool {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "@/-_.^~".contains(c);
    value.starts_with('@') && value.matches('/').count() == 1 && value.chars().all(fits)
}

pub fn is_file_name(value: &str) -> bool {
    value.rsplit_once('.').is_some_and(|(_, ending)| is_among(ending, FILE_ENDINGS))
}

/// Letters that someone could say, perhaps in camel case.
fn is_word(run: &str) -> bool {
    let is_sayable = |hump: &&str| {
        let mut consonants = hump.split(|c: char| "aeiouyAEIOUY".contains(c) || !c.is_ascii());
        hump.chars().count() <= 18 && consonants.all(|stretch| stretch.len() <= 5)
    };
    let humps = humps(run);
    let is_choppy = humps.len() > 1 && run.len() < 3 * humps.len();
    run.chars().all(char::is_alphabetic) && !is_choppy && humps.iter().all(is_sayable)
}

/// A word, a number, or what people make of the two: `tenant42`, `k8s`, `v1beta1`.
fn is_label(run: &str) -> bool {
    let letters = run.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = run.len() - letters.len();
    if letters.is_empty() {
        return digits <= 8;
    }
    let is_a_version = run.starts_with('v') && (letters.ends_with("alpha") || letters.ends_with("beta"));
    run.len() <= 4 || is_a_version || (digits <= 4 && is_word(letters)) || ORDINARY.contains(run)
}

/// Whether a machine made it up, as it does keys and ids.
pub fn is_key_like(text: &str) -> bool {
    // The groups of a UUID or a licence key are short, but they are many.
    let groups = runs(text).filter(|run| run.len() >= 4 && run.contains(|c: char| c.is_ascii_digit()));
    groups.count() >= 3 || !runs(text).all(is_label)
}

/// Whether there are too many values like it for anyone to try them all.
pub fn is_unguessable(value: &str) -> bool {
    let random: usize = runs(value).filter(|run| run.len() >= 8 && !is_label(run)).map(str::len).sum();
    random >= 20 && value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

/// The places of whatever looks like a key in a longer text.
pub fn keys_in(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let mut start = 0;
    let is_a_break = |c: char| c.is_ascii_whitespace() || "\"'`,;:=&?@|()[]{}<>\\".contains(c);
    for token in text.split(is_a_break) {
        // The letter of an escaped line break belongs to no key, nor do the slashes after a scheme.
        let mut skipped = usize::from(text[..start].ends_with('\\') && token.starts_with(['n', 'r', 't']));
        if token.starts_with("//") {
            skipped = 2;
        }
        let key = &token[skipped..];
        if key.len() > SHORT_WORD && key.is_ascii() && is_key_like(key) && !is_path(key) && !is_file_name(key) {
            found.push((start + skipped, start + token.len()));
        }
        start += token.len() + 1;
    }
    found
}
