//! Finds a secret in a text, however the text has escaped or shortened it.

use crate::text::ELLIPSIS;

/// So much of a secret's start or end is hidden wherever it stands: servers echo shortened tokens.
const TELLING: usize = 12;
/// A shorter secret is hidden only as a whole word, or it would eat ordinary text.
const SHORT: usize = 5;
const LONG: usize = 256;
/// JSON inside JSON, or a URL inside a URL.
const LAYERS: usize = 2;
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

pub type Span = (usize, usize);

/// Forms cannot tell `+` from a space, so secrets and texts are compared without the difference.
pub fn folded(text: &str) -> String {
    text.replace('+', " ")
}

/// The places of `secrets`, which are folded, in the text and under each layer of its escapes.
pub fn places<'a>(text: &str, secrets: impl Iterator<Item = &'a String> + Clone) -> Vec<Span> {
    let (mut view, mut origins, mut found) = (folded(text), None::<Vec<usize>>, Vec::new());
    for layer in 0..=LAYERS {
        let original = |at: usize| origins.as_ref().map_or(at, |origins| origins[at]);
        let spans = secrets.clone().flat_map(|secret| starts(&view, secret).into_iter().chain(ends(&view, secret)));
        found.extend(spans.map(|(start, end)| (original(start), original(end))));
        let Some((inner, offsets)) = (layer < LAYERS).then(|| unescaped(&view)).flatten() else { break };
        (view, origins) = (folded(&inner), Some(offsets.into_iter().map(original).collect()));
    }
    found
}

/// The text with one layer of escapes undone, and where each of its bytes, and its end, came from.
fn unescaped(text: &str) -> Option<(String, Vec<usize>)> {
    text.find(['%', '\\', '&'])?;
    let (mut inner, mut offsets, mut at) = (String::new(), Vec::new(), 0);
    while let Some(plain) = text[at..].chars().next() {
        let (meant, length) = escape(&text[at..]).unwrap_or((plain, plain.len_utf8()));
        inner.push(meant);
        offsets.resize(inner.len(), at);
        at += length;
    }
    offsets.push(at);
    (inner != text).then_some((inner, offsets))
}

/// The character for which the text begins with an escape of URLs, JSON or HTML, and that escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let hex = |from: usize, digits: usize| u16::from_str_radix(text.get(from..from + digits)?, 16).ok();
    match text.as_bytes() {
        [b'%', ..] => {
            let byte = |index: usize| hex(3 * index + 1, 2).filter(|_| text.as_bytes()[3 * index] == b'%');
            let bytes: Vec<u8> = (0..4).map_while(|index| u8::try_from(byte(index)?).ok()).collect();
            let meant = bytes.utf8_chunks().next()?.valid().chars().next()?;
            Some((meant, 3 * meant.len_utf8()))
        }
        [b'\\', b'u', ..] => {
            let low = hex(8, 4).filter(|_| text.get(6..8) == Some("\\u"));
            let meant = char::decode_utf16([hex(2, 4)?].into_iter().chain(low)).next()?.ok()?;
            Some((meant, 6 * meant.len_utf16()))
        }
        [b'\\', quoted @ (b'\\' | b'/' | b'"' | b'\''), ..] => Some((char::from(*quoted), 2)),
        [b'&', b'#', rest @ ..] => {
            let digits = &text[2..2 + rest.iter().take(9).position(|byte| *byte == b';')?];
            let number =
                digits.strip_prefix(['x', 'X']).map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
            Some((char::from_u32(number.ok()?)?, digits.len() + 3))
        }
        [b'&', ..] => {
            ENTITIES.iter().find(|(name, _)| text.starts_with(name)).map(|(name, meant)| (*meant, name.len()))
        }
        _ => None,
    }
}

fn common(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// Where the secret stands, whole or cut off.
fn starts(text: &str, secret: &str) -> Vec<Span> {
    let head = &secret[..secret.ceil_char_boundary(4)];
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    // The cut may fall inside an escape.
    let is_cut = |after: &str| {
        after.starts_with(ELLIPSIS)
            || (after.starts_with(['%', '\\', '&']) && after.chars().take(12).any(|c| c == ELLIPSIS))
    };
    // `contains` is far quicker than `find`, and most texts hold no secret.
    if !text.contains(head) {
        return Vec::new();
    }
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find(head).map(|at| from + at) {
        let length = common(text[start..].chars(), secret.chars());
        let (before, after) = (&text[..start], &text[start + length..]);
        let hide = if length < secret.len() {
            length >= TELLING || is_cut(after)
        } else {
            length >= SHORT || !(is_word(before.chars().next_back()) || is_word(after.chars().next()))
        };
        if hide {
            found.push((start, start + length));
        }
        // Looking again at every place inside a long match would take quadratic time.
        from = if length > LONG { start + length } else { text.ceil_char_boundary(start + 1) };
    }
    found
}

/// Where the end of the secret stands.
fn ends(text: &str, secret: &str) -> Vec<Span> {
    // What a URL ends in is no secret.
    let Some(cut) = secret.len().checked_sub(TELLING + 1).filter(|_| !secret.contains("://")) else {
        return Vec::new();
    };
    let (tail, mut from) = (&secret[secret.floor_char_boundary(cut + 1)..], 0);
    let span = |(at, _): (usize, &str)| {
        let end = at + tail.len();
        (end - common(text[std::mem::replace(&mut from, end)..end].chars().rev(), secret.chars().rev()), end)
    };
    if text.contains(tail) { text.match_indices(tail).map(span).collect() } else { Vec::new() }
}
