//! Small helpers for text that people read.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Marks a cut. Redaction relies on it to catch a secret that was cut in two.
pub const ELLIPSIS: char = '…';
const EXCERPT_CHARS: usize = 160;
const LISTED_NAMES: usize = 20;

/// The first so many characters, and an ellipsis if there are more.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}{ELLIPSIS}", &text[..end]),
        None => text.to_owned(),
    }
}

/// One short line of a server's text.
pub fn excerpt(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().take(EXCERPT_CHARS).collect();
    clip(&words.join(" "), EXCERPT_CHARS)
}

pub fn json_excerpt(value: &Value) -> String {
    clip(&value.to_string(), EXCERPT_CHARS)
}

/// Whether a character reorders or hides text, or breaks XML. Joiners are not among them: emoji need those.
pub fn is_invisible(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let hides = matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    reorders || hides || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Spells out every character that could move a cursor, start a line, or not be seen.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || is_invisible(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    // A CI runner takes these, in a log, for commands to itself.
    if safe.contains("##") {
        safe = safe.replace("##[", "##\\[").replace("##vso[", "##vso\\[");
    }
    if safe.trim_start().starts_with("::") { format!("\\{safe}") } else { safe }
}

/// The text without the words that may differ each time that one error is met: ids, counters and times.
pub fn without_ids(text: &str) -> String {
    let is_an_id = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit()) || (word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit()))
    };
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && !is_an_id(word)).collect();
    words.join(" ")
}

/// "a, b, c", and in a long list "… and 3 more".
pub fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(LISTED_NAMES).map(|name| clip(name.as_ref(), 128)).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 tool", "2 tools"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A limit in bytes, as people name it.
pub fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{} KiB", bytes >> 10) }
}

/// The known name that is most like `word`, however unlike it is.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(word, name), name))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// "; did you mean …?" when one of `known` is close to `word`, else nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(word, known) {
        Some(name) if strsim::jaro_winkler(word, name) > 0.85 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

/// 128 random bits in hexadecimal.
pub fn random_id() -> String {
    let mut bytes = [0u8; 16];
    if getrandom::fill(&mut bytes).is_err() {
        // Ids label runs and probes; OAuth's own randomness comes from the oauth2 crate.
        bytes = jiff::Timestamp::now().as_nanosecond().to_le_bytes();
    }
    format!("{:032x}", u128::from_le_bytes(bytes))
}

/// Twelve URL-safe characters that stand for `text`.
pub fn short_digest(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(&Sha256::digest(text)[..9])
}

/// The text with its percent escapes undone.
pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The words of a command line, as a shell would split it. `None` if a quote is not closed.
pub fn command_words(line: &str) -> Option<Vec<String>> {
    if cfg!(windows) { words_with_backslashes(line) } else { shlex::split(line) }
}

/// On Windows a backslash belongs to a path, and escapes nothing. No command line holds the NUL that stands in for it.
fn words_with_backslashes(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&line.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_reordering_marks_are_spelt_out() {
        assert_eq!(printable("a\u{1b}[2J\r\n\u{202e}é"), "a\\u{1b}[2J\\r\\n\\u{202e}é");
        assert_eq!(printable(" ::add-mask::x ##[error]y"), r"\ ::add-mask::x ##\[error]y");
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clip("ééé", 2), "éé…");
        assert_eq!(clip("ééé", 3), "ééé");
    }

    #[test]
    fn the_digest_is_the_callback_id_that_codex_derives() {
        assert_eq!(short_digest("http://127.0.0.1:8931/mcp"), "c_lzIUrzCF0l");
    }

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = words_with_backslashes(r#""C:\Program Files\node.exe" .\login.mjs '\\host\a b\'"#).unwrap();
        assert_eq!(words, [r"C:\Program Files\node.exe", r".\login.mjs", r"\\host\a b\"]);
    }
}
