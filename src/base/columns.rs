//! Text that lines up at a terminal and fits into it. A character may take two cells, or none as in a colour code.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

/// The cells between two columns.
pub const GAP: usize = 2;
/// A line's last column is taken for its text only if it begins within this part of the width.
const HANGS_WITHIN: f64 = 0.6;

/// The cells that the text takes.
pub fn width(text: &str) -> usize {
    textwrap::core::display_width(text)
}

/// The text, with spaces after it to fill so many cells. Wider text stays whole.
pub fn pad(text: &str, cells: usize) -> String {
    format!("{text}{}", " ".repeat(cells.saturating_sub(width(text))))
}

/// The lines of a table. One that is wider than `limit` goes on below, with its first column repeated.
pub fn table(rows: &[Vec<String>], limit: Option<usize>) -> Vec<String> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| width(cell)).max();
    let widths: Vec<usize> = (0..count).map(|column| widest(column).unwrap_or(0)).collect();
    let Some(&label_width) = widths.first() else { return Vec::new() };

    let mut bands: Vec<Vec<usize>> = vec![vec![0]];
    let mut taken = label_width;
    for (column, cells) in widths.iter().enumerate().skip(1) {
        if taken > label_width && limit.is_some_and(|limit| taken + GAP + cells > limit) {
            bands.push(vec![0]);
            taken = label_width;
        }
        taken += GAP + cells;
        if let Some(band) = bands.last_mut() {
            band.push(column);
        }
    }
    let mut lines = Vec::new();
    for band in &bands {
        if !lines.is_empty() {
            lines.push(String::new());
        }
        for row in rows {
            let cell = |column: &usize| pad(row.get(*column).map_or("", String::as_str), widths[*column] + GAP);
            lines.push(band.iter().map(cell).collect::<String>().trim_end().to_owned());
        }
    }
    lines
}

/// Breaks a line between words, and within one that fits on no line. Its further lines hang under its last column, or
/// else under its start.
pub fn wrap(line: &str, limit: usize) -> Vec<String> {
    if width(line) <= limit {
        return vec![line.to_owned()];
    }
    let indent = " ".repeat(hang(line, limit));
    let is_too_long = |word: &str| width(word) + GAP > limit;
    // A link or a path that is broken cannot be clicked or copied.
    let has_a_long_link = line.split(' ').any(|word| word.contains('/') && width(word) + indent.len() > limit);
    let options = Options::new(limit)
        .subsequent_indent(&indent)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(words(line).any(|word| is_too_long(word.word)) && !has_a_long_link);
    let mut lines = Vec::new();
    for piece in textwrap::wrap(line, options) {
        let mut piece = piece.into_owned();
        // A CI runner takes such a line for a command to itself.
        if piece.trim_start().starts_with("::") {
            piece = piece.replacen("::", "\\::", 1);
        }
        // A long word may fit where it does not hang.
        while width(&piece) > limit && piece.starts_with("   ") {
            piece.remove(0);
        }
        lines.push(piece);
    }
    lines.retain(|piece| !piece.trim().is_empty());
    lines
}

/// Chinese and Japanese have no spaces, so a line may also break between two wide letters, except in a link or a path.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut words = Vec::new();
    for found in WordSeparator::AsciiSpace.find_words(line) {
        let word = found.word;
        let is_a_link = word.contains('/');
        let mut start = 0;
        let mut follows_a_wide_one = false;
        for (at, c) in word.char_indices() {
            let is_wide = width(c.encode_utf8(&mut [0; 4])) > 1;
            if follows_a_wide_one && is_wide && c.is_alphabetic() && !is_a_link {
                words.push(Word::from(&word[start..at]));
                start = at;
            }
            follows_a_wide_one = is_wide;
        }
        let mut last = Word::from(&word[start..]);
        last.whitespace = found.whitespace;
        words.push(last);
    }
    Box::new(words.into_iter())
}

fn hang(line: &str, limit: usize) -> usize {
    let mut hang = 0;
    for (at, _) in line.match_indices("  ") {
        let column = width(&line[..line.len() - line[at..].trim_start_matches(' ').len()]);
        if column as f64 > limit as f64 * HANGS_WITHIN {
            break;
        }
        hang = column;
    }
    let is_an_item = line.trim_start().starts_with("- ");
    if hang == 0 || is_an_item { hang + GAP } else { hang }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_counts_cells_and_not_characters() {
        assert_eq!(pad("天気", 6), "天気  ");
        assert_eq!(pad("e\u{301}", 3), "e\u{301}  ");
        assert_eq!(pad("天気", 3), "天気");
        assert_eq!(pad("\x1b[1ma\x1b[0m", 2), "\x1b[1ma\x1b[0m ");
    }

    #[test]
    fn a_wide_table_goes_on_below() {
        let rows = [["", "one", "two"], ["天気", "✓", "✗"]].map(|row| row.map(str::to_owned).to_vec());
        assert_eq!(table(&rows, None), ["      one  two", "天気  ✓    ✗"]);
        assert_eq!(table(&rows, Some(13)), ["      one", "天気  ✓", "", "      two", "天気  ✗"]);
    }

    #[test]
    fn a_long_line_hangs_under_its_last_column_and_starts_no_command() {
        assert_eq!(wrap("  fix   mend the server ::now", 22), ["  fix   mend the", "        server ::now"]);
        assert_eq!(wrap("a server says ::error::x", 14), ["a server says", "  \\::error::x"]);
        assert_eq!(wrap("  see   at http://a.test/long", 22), ["  see   at", "    http://a.test/long"]);
    }

    #[test]
    fn only_a_word_that_fits_on_no_line_is_broken() {
        assert_eq!(wrap("  got abcdefghijklmnopq", 12), ["  got", "  abcdefghij", "  klmnopq"]);
        assert_eq!(wrap("  fix  set abcdefghij", 12), ["  fix  set", "  abcdefghij"]);
        assert_eq!(wrap("  abcdefghij::error", 12).last().unwrap(), "  \\::error");
        assert_eq!(wrap("    abcdefgh::error!", 12), ["    abcdefgh", "   \\::error!"]);
    }

    #[test]
    fn text_without_spaces_is_wrapped_but_a_link_is_not() {
        assert_eq!(wrap("  500 服务器错误，请重试", 14), ["  500 服务器错", "  误，请重试"]);
        assert_eq!(wrap("  at http://a.test/天気予報", 14), ["  at", "  http://a.test/天気予報"]);
    }
}
