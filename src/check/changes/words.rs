//! A changed text, as a diff of words.

use similar::DiffTag;

use crate::base::diff::operations;
use crate::base::text::{ELLIPSIS, clip};
use crate::model::change::{Change, Class, Words};

/// The unchanged words that are shown on each side of a change.
const CONTEXT: usize = 6;
/// The time of a diff grows with the square of the words, so more than this are told as one replacement.
const MAX_COMPARED: usize = 4000;
const MAX_STRETCHES: usize = 100;
const MAX_STRETCH_CHARS: usize = 2000;

/// `what` is the text in words, such as "its description". An empty text is none.
pub fn change(code: &str, path: &str, what: &str, old: &str, new: &str) -> Option<Change> {
    if old == new {
        return None;
    }
    let old: Vec<&str> = old.split_whitespace().collect();
    let new: Vec<&str> = new.split_whitespace().collect();
    if old == new {
        return Some(Change::new(Class::Safe, code, path, format!("only the spacing of {what} changed")));
    }
    Some(Change { words: diff(&old, &new), ..Change::new(Class::Review, code, path, format!("{what} changed")) })
}

fn diff(old: &[&str], new: &[&str]) -> Vec<Words> {
    let before = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(|(a, b)| a == b).count();
    let removed = &old[before..old.len() - after];
    let added = &new[before..new.len() - after];

    let mut stretches = Vec::new();
    push(&mut stretches, Words::Same, &leading(&old[..before]));
    if removed.len() + added.len() > MAX_COMPARED {
        push(&mut stretches, Words::Removed, &removed.join(" "));
        push(&mut stretches, Words::Added, &added.join(" "));
    } else {
        for operation in operations(removed, added) {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                push(&mut stretches, Words::Same, &between(&removed[old_range]));
            } else {
                push(&mut stretches, Words::Removed, &removed[old_range].join(" "));
                push(&mut stretches, Words::Added, &added[new_range].join(" "));
            }
        }
    }
    push(&mut stretches, Words::Same, &trailing(&old[old.len() - after..]));
    if stretches.len() > MAX_STRETCHES {
        stretches.truncate(MAX_STRETCHES);
        stretches.push(Words::Same("(and more changes)".to_owned()));
    }
    stretches
}

fn push(stretches: &mut Vec<Words>, kind: fn(String) -> Words, text: &str) {
    if !text.is_empty() {
        stretches.push(kind(clip(text, MAX_STRETCH_CHARS)));
    }
}

fn leading(words: &[&str]) -> String {
    if words.len() <= CONTEXT {
        return words.join(" ");
    }
    format!("{ELLIPSIS} {}", words[words.len() - CONTEXT..].join(" "))
}

fn trailing(words: &[&str]) -> String {
    if words.len() <= CONTEXT {
        return words.join(" ");
    }
    format!("{} {ELLIPSIS}", words[..CONTEXT].join(" "))
}

fn between(words: &[&str]) -> String {
    if words.len() <= 2 * CONTEXT {
        return words.join(" ");
    }
    format!("{} {}", words[..CONTEXT].join(" "), leading(&words[CONTEXT..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(old: &str, new: &str) -> Change {
        change("description.changed", "description", "its description", old, new).unwrap()
    }

    #[test]
    fn only_the_changed_words_and_their_neighbours_are_kept() {
        let changed = of("a b c d e f g h one ticket", "a b c d e f g h every ticket");
        let expected = [
            Words::Same("… c d e f g h".to_owned()),
            Words::Removed("one".to_owned()),
            Words::Added("every".to_owned()),
            Words::Same("ticket".to_owned()),
        ];
        assert_eq!((changed.class, changed.words.as_slice()), (Class::Review, expected.as_slice()));
    }

    #[test]
    fn a_text_that_is_only_indented_anew_is_safe() {
        assert_eq!(of("Read\n    one.", "Read\none.").class, Class::Safe);
    }

    #[test]
    fn a_huge_rewrite_is_one_replacement() {
        assert_eq!(of(&"a ".repeat(50_000), &"b ".repeat(50_000)).words.len(), 2);
    }
}
