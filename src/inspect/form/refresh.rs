//! `<meta http-equiv="refresh">` and the `Refresh` header, read by HTML's shared declarative refresh steps.

use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct Refresh {
    pub seconds: u64,
    /// `None`: the same page again.
    pub to: Option<Url>,
    /// It stands in `<noscript>`, so a browser that runs scripts never sees it.
    pub is_fallback: bool,
}

impl Refresh {
    /// `None` if a browser would ignore it.
    pub fn parse(content: &str, base: &Url) -> Option<Self> {
        let content = content.trim_ascii_start();
        let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let time = &content[..content.len() - rest.len()];
        let is_separated =
            rest.is_empty() || rest.starts_with(|c: char| c == ';' || c == ',' || c.is_ascii_whitespace());
        if time.is_empty() || !is_separated {
            return None;
        }
        let seconds = match time.split('.').next() {
            None | Some("") => 0,
            Some(digits) => digits.parse().unwrap_or(u64::MAX),
        };
        let rest = rest.trim_ascii_start();
        let rest = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
        if rest.is_empty() {
            return Some(Self { seconds, to: None, is_fallback: false });
        }
        let to = base.join(unquoted(without_label(rest))).ok()?;
        if to.scheme() == "javascript" {
            return None;
        }
        Some(Self { seconds, to: Some(to), is_fallback: false })
    }
}

/// `url=` is optional.
fn without_label(text: &str) -> &str {
    match text.split_once('=') {
        Some((label, rest)) if label.trim_ascii_end().eq_ignore_ascii_case("url") => rest.trim_ascii_start(),
        _ => text,
    }
}

/// The closing quote is optional too.
fn unquoted(text: &str) -> &str {
    for quote in ['\'', '"'] {
        if let Some(inside) = text.strip_prefix(quote) {
            return inside.split(quote).next().unwrap_or(inside);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(content: &str) -> Option<(u64, String)> {
        let refresh = Refresh::parse(content, &"https://as.test/a/".parse().unwrap())?;
        Some((refresh.seconds, refresh.to.map(String::from).unwrap_or_default()))
    }

    #[test]
    fn the_steps_are_followed() {
        for (content, seconds, to) in [
            ("0; https://c.test/cb?code=1", 0, "https://c.test/cb?code=1"),
            (" 3.9 , URL = '/x?a=1' junk", 3, "https://as.test/x?a=1"),
            (".5 url=\"b", 0, "https://as.test/a/b"),
            ("1;urls?x=1", 1, "https://as.test/a/urls?x=1"),
            ("1;url=it's", 1, "https://as.test/a/it's"),
            ("99999999999999999999;", u64::MAX, ""),
            ("5", 5, ""),
        ] {
            assert_eq!(read(content), Some((seconds, to.to_owned())), "{content}");
        }
        for ignored in ["", "url=/x", "; url=/x", "-1; url=/x", "0x; url=/x", "0; url=javascript:go()"] {
            assert_eq!(read(ignored), None, "{ignored}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn every_spelling_leads_to_the_same_url(
            lead in " ?0(\\.[0-9.]{0,2})?( |;|,| ; )((url|URL|uRl) ?= ?)?",
            quote in "['\"]?",
            query in "[a-z=;,&]{0,9}",
        ) {
            let to = format!("https://c.test/cb?{query}");
            prop_assert_eq!(read(&format!("{lead}{quote}{to}{quote}")), Some((0, to)));
        }

        #[test]
        fn any_text_can_be_read(content in "[0-9.;, uUrl='\"é/]{0,12}") {
            read(&content);
        }
    }
}
