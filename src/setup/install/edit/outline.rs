//! A client's JSON file with all that is no concern of ours blanked out.
//!
//! Claude Code keeps its history in the same file as its servers, and a parsed tree is many times the size of its
//! text. The outline has every byte in its place, so that what is found in it can be spliced in the file.

use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use serde::de::IgnoredAny;

use super::Problem;
use crate::base::json::commented;

/// The limits on what is left to parse.
const MAX_TOKENS: usize = 200_000;
const MAX_MIB: usize = 4;

/// How much there is to parse.
#[derive(Clone, Copy, Default)]
struct Size {
    tokens: usize,
    bytes: usize,
}

/// The text, with the objects and arrays of the other settings emptied.
pub fn outline(text: &str, container: &str) -> Result<String, Problem> {
    let mended = commented::mend_surrogates(text);
    let insides = foreign_insides(&mended, container)?;
    let mut bytes = mended.into_bytes();
    for inside in insides {
        bytes[inside].fill(b' ');
    }
    String::from_utf8(bytes).map_err(|error| (0, error.to_string()))
}

/// What lies between the brackets of each outermost setting but `container`, where that is plain JSON.
/// Anything else stays, for the parser to judge by the client's dialect.
fn foreign_insides(text: &str, container: &str) -> Result<Vec<Range<usize>>, Problem> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut insides = Vec::new();
    let mut size = Size::default();
    let mut depth = 0_usize;
    let mut is_container = false;
    // Where the setting's bracket is, and the size up to there.
    let mut opened: Option<(usize, Size)> = None;
    while let Some(token) = scanner.scan().map_err(|error| (error.range().start, error.kind().to_string()))? {
        size.tokens += 1;
        size.bytes += scanner.token_end() - scanner.token_start();
        match token {
            // Before a bracket, the last string was the setting's name.
            Token::String(name) if depth == 1 => is_container = name == container,
            Token::OpenBrace | Token::OpenBracket => {
                depth += 1;
                if depth == 2 && !is_container {
                    opened = Some((scanner.token_start(), size));
                }
            }
            Token::CloseBrace | Token::CloseBracket => {
                depth = depth.saturating_sub(1);
                if depth == 1
                    && let Some((start, before)) = opened.take()
                    && serde_json::from_str::<IgnoredAny>(&text[start..scanner.token_end()]).is_ok()
                {
                    insides.push(start + 1..scanner.token_start());
                    size = before;
                }
            }
            _ => {}
        }
        if opened.is_none() {
            size.check(scanner.token_start())?;
        }
    }
    size.check(text.len())?;
    Ok(insides)
}

impl Size {
    fn check(self, at: usize) -> Result<(), Problem> {
        if self.tokens <= MAX_TOKENS && self.bytes <= MAX_MIB << 20 {
            return Ok(());
        }
        let what = "the servers, the outermost settings and whatever is not plain JSON";
        Err((at, format!("up to here, {what} pass the limit of {MAX_MIB} MiB or {MAX_TOKENS} tokens")))
    }
}
