//! A server's HTML, parsed so that its tree stays in proportion to its text.

use std::sync::LazyLock;

use dom_query::{Document, NodeRef};
use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use super::text::excerpt;

const MAX_TAGS: usize = 20_000;
/// HTML has a page declare its charset this early.
const DECLARATION_BYTES: usize = 1024;

/// The parser copies open formatting elements into every later block, so their number would be squared.
static FORMATTING: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)(</?)(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)([\s/>])").ok());

/// The start of a page, without its scripts and styles.
pub fn parse(html: &str) -> Document {
    let page = parse_with_code(html);
    remove_code(&page);
    page
}

/// The start of a page, as it is.
pub fn parse_with_code(html: &str) -> Document {
    let start = match html.match_indices('<').nth(MAX_TAGS) {
        Some((end, _)) => &html[..end],
        None => html,
    };
    match FORMATTING.as_ref() {
        Some(tags) => Document::from(&*tags.replace_all(start, "${1}span$2")),
        None => Document::from(start),
    }
}

pub fn remove_code(page: &Document) {
    page.select("script, style").remove();
}

/// The charset that the `Content-Type` header declares, else a `<meta>`; without either, UTF-8.
pub fn declared_charset(page: &[u8], content_type: &str) -> &'static Encoding {
    if let Some(charset) = charset_in(content_type) {
        return charset;
    }
    let start = parse(&String::from_utf8_lossy(&page[..page.len().min(DECLARATION_BYTES)]));
    for meta in start.select("meta[charset], meta[http-equiv='content-type' i]").nodes() {
        let declared = match meta.attr("charset") {
            Some(label) => Encoding::for_label(label.as_bytes()),
            None => charset_in(&meta.attr("content").unwrap_or_default()),
        };
        if let Some(charset) = declared {
            // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
            return charset.output_encoding();
        }
    }
    UTF_8
}

fn charset_in(content_type: &str) -> Option<&'static Encoding> {
    let media: mime::Mime = content_type.parse().ok()?;
    Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes())
}

/// The first of these elements that has any text.
pub fn heading(page: &Document, tags: &[&str]) -> String {
    tags.iter().map(|tag| excerpt(&page.select_single(tag).text())).find(|text| !text.is_empty()).unwrap_or_default()
}

/// What a person reads on the page, with a space wherever an element begins or ends.
pub fn text(document: &Document) -> String {
    let parts: Vec<_> = document.root().descendants_it().filter(is_visible_text).map(|node| node.text()).collect();
    parts.iter().flat_map(|part| part.split_whitespace()).collect::<Vec<_>>().join(" ")
}

fn is_visible_text(node: &NodeRef<'_>) -> bool {
    if !node.is_text() {
        return false;
    }
    let parent = node.parent().and_then(|parent| parent.node_name());
    !matches!(parent.as_deref(), Some("script" | "style"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_elements_are_not_multiplied() {
        let open: String = (0..200).map(|number| format!("<b id={number}>")).collect();
        let page = parse(&format!("<h1>A <B>title</B></h1><p>{open}{}", "<p>x".repeat(200)));
        assert!(page.select("*").length() < 500);
        assert_eq!(heading(&page, &["title", "h1"]), "A title");
    }
}
