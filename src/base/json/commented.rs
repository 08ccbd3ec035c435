//! JSON as clients keep their settings: perhaps with comments and trailing commas, and no further liberties.

use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult};

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    Strict,
    Comments,
    CommentsAndTrailingCommas,
}

/// The error has the line's number, and never quotes the file.
pub fn parse(text: &str, dialect: Dialect) -> Result<ParseResult<'_>, (usize, String)> {
    let options = ParseOptions {
        allow_comments: dialect != Dialect::Strict,
        allow_trailing_commas: dialect == Dialect::CommentsAndTrailingCommas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let collect = CollectOptions { comments: CommentCollectionStrategy::Off, tokens: true };
    jsonc_parser::parse_to_ast(text, &collect, &options)
        .map_err(|error| (error.line_display(), error.kind().to_string()))
}

/// The text with `\ufffd` for each escaped surrogate that lacks its other half, so that no offset changes.
/// JavaScript writes and reads these, for a string that was cut inside an emoji; a Rust string cannot hold one.
pub fn mend_surrogates(text: &str) -> String {
    const ESCAPE: usize = r"\u0000".len();
    let unit_at = |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let mut mended = text.to_owned();
    let mut next = 0;
    for (at, _) in text.match_indices('\\') {
        if at < next {
            continue;
        }
        // The character after a backslash begins no escape of its own.
        next = at + 2;
        match (unit_at(at), unit_at(at + ESCAPE)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 2 * ESCAPE,
            (Some(0xd800..=0xdfff), _) => mended.replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn half_an_emoji_reads_as_the_replacement_character(
            units in prop::collection::vec(prop::sample::select(vec![0xd83d_u16, 0xde00, 0xe9]), 0..6),
        ) {
            let escaped: String = units.iter().map(|unit| format!(r"\u{unit:04x}")).collect();
            let text = format!(r#""\\ud83d é{escaped}""#);
            let mended = mend_surrogates(&text);
            prop_assert_eq!(mended.len(), text.len());
            let expected = format!(r"\ud83d é{}", String::from_utf16_lossy(&units));
            prop_assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), expected);
        }
    }
}
