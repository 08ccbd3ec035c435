//! Shows splices as a unified diff that gives away nothing of the rest of the file.

use similar::DiffOp;
use similar::udiff::UnifiedHunkHeader;

use super::{Splice, line_start};
use crate::base::diff::operations;

/// The splices are in order. Only the lines from the first to the last are compared, since the file may be huge.
pub fn unified(text: &str, splices: &[Splice]) -> Option<String> {
    let start = line_start(text, splices.first()?.0.start);
    let mut old = String::new();
    let mut new = String::new();
    let mut copied = start;
    for (range, replacement) in splices {
        let between = elided(text.get(copied..range.start)?);
        old += &between;
        old += text.get(range.clone())?;
        new += &between;
        new += replacement;
        copied = range.end;
    }
    let end_of_line = elided(text.get(copied..)?.split_inclusive('\n').next().unwrap_or_default());
    let [old, new] = [old, new].map(|lines| (lines + &end_of_line).replace('\r', ""));

    let lines_before = text[..start].matches('\n').count();
    Some(hunks(&old, &new, lines_before))
}

/// The changed lines without context, numbered as if `lines_before` lines came first.
fn hunks(old: &str, new: &str, lines_before: usize) -> String {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let mut diff = String::new();
    for op in operations(&old, &new) {
        if matches!(op, DiffOp::Equal { .. }) {
            continue;
        }
        let in_the_file = DiffOp::Replace {
            old_index: lines_before + op.old_range().start,
            old_len: op.old_range().len(),
            new_index: lines_before + op.new_range().start,
            new_len: op.new_range().len(),
        };
        diff += &format!("{}\n", UnifiedHunkHeader::new(&[in_the_file]));
        for (sign, lines) in [('-', &old[op.old_range()]), ('+', &new[op.new_range()])] {
            for line in lines {
                diff += &format!("{sign}{}\n", line.trim_end_matches('\n'));
            }
        }
    }
    diff
}

/// Only the punctuation at each line's ends: what is not ours may be another server's secret.
fn elided(text: &str) -> String {
    text.split_inclusive('\n').map(elided_line).collect()
}

fn elided_line(line: &str) -> String {
    let is_punctuation = |c: char| c.is_whitespace() || "{}[],".contains(c);
    let rest = line.trim_start_matches(is_punctuation);
    if rest.is_empty() {
        return line.to_owned();
    }
    let leading = &line[..line.len() - rest.len()];
    let trailing = &rest[rest.trim_end_matches(is_punctuation).len()..];
    format!("{leading}…{trailing}")
}
