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
