//! Columns of text that line up at a terminal, where a character may take two cells or none.

use unicode_width::UnicodeWidthStr;

/// The cells that the text takes. It must hold no colour codes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The text, with spaces after it to fill so many cells. Wider text stays whole.
pub fn pad(text: &str, cells: usize) -> String {
    format!("{text}{}", " ".repeat(cells.saturating_sub(width(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_counts_cells_and_not_characters() {
        assert_eq!(pad("天気", 6), "天気  ");
        assert_eq!(pad("e\u{301}", 3), "e\u{301}  ");
        assert_eq!(pad("天気", 3), "天気");
    }
}
