//! Looks under a text's escapes, since a server may echo a secret inside JSON, a URL or HTML.

/// JSON inside JSON, or a URL inside a URL.
const LAYERS: usize = 2;
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// The start and the end of a part of a text, in bytes.
pub type Span = (usize, usize);

/// Forms cannot tell `+` from a space, so secrets and texts are compared without the difference.
pub fn folded(text: &str) -> String {
    text.replace('+', " ")
}

/// What `find` finds in the folded text and under each layer of its escapes, as places in the text itself.
pub fn places(text: &str, find: impl Fn(&str) -> Vec<Span>) -> Vec<Span> {
    let mut view = folded(text);
    let mut found = find(&view);
    let mut origins: Option<Vec<usize>> = None;
    for _ in 0..LAYERS {
        let Some((inner, mut offsets)) = unescaped(&view) else { break };
        if let Some(origins) = &origins {
            for offset in &mut offsets {
                *offset = origins[*offset];
            }
        }
        view = folded(&inner);
        for (start, end) in find(&view) {
            found.push((offsets[start], offsets[end]));
        }
        origins = Some(offsets);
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
