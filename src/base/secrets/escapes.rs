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
    if !text.contains(['%', '\\', '&']) {
        return None;
    }
    let mut inner = String::new();
    let mut offsets = Vec::new();
    let mut at = 0;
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
    match text.as_bytes() {
        [b'%', ..] => percent_escape(text),
        [b'\\', b'u', ..] => unicode_escape(text),
        [b'\\', quoted @ (b'\\' | b'/' | b'"' | b'\''), ..] => Some((char::from(*quoted), 2)),
        [b'&', b'#', ..] => numeric_entity(text),
        [b'&', ..] => {
            ENTITIES.iter().find(|(name, _)| text.starts_with(name)).map(|(name, meant)| (*meant, name.len()))
        }
        _ => None,
    }
}

/// `%C3%A9`: an escape for each of up to four bytes of UTF-8. `percent_decoded` would not tell the length.
fn percent_escape(text: &str) -> Option<(char, usize)> {
    let bytes: Vec<u8> =
        (0..4).map_while(|index| u8::try_from(hex_after(text.get(3 * index..)?, "%", 2)?).ok()).collect();
    let meant = bytes.utf8_chunks().next()?.valid().chars().next()?;
    Some((meant, 3 * meant.len_utf8()))
}

/// `\u00e9`, or two such escapes for a surrogate pair.
fn unicode_escape(text: &str) -> Option<(char, usize)> {
    let units = (0..2).map_while(|index| hex_after(text.get(6 * index..)?, "\\u", 4));
    let meant = char::decode_utf16(units).next()?.ok()?;
    Some((meant, 6 * meant.len_utf16()))
}

/// `&#233;` or `&#xE9;`.
fn numeric_entity(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix("&#")?;
    let digits = &rest[..rest.bytes().take(9).position(|byte| byte == b';')?];
    let number = match digits.strip_prefix(['x', 'X']) {
        Some(hex) => u32::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some((char::from_u32(number.ok()?)?, digits.len() + 3))
}

/// The number that so many hexadecimal digits make, if the text begins with `prefix` and then those.
fn hex_after(text: &str, prefix: &str, digits: usize) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix(prefix)?.get(..digits)?, 16).ok()
}
