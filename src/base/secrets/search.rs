//! Finds any of a set of secrets, whole or shortened, in one pass over a text however many they are.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::escapes::{Span, folded};
use crate::base::text::ELLIPSIS;

/// So much of a secret's start or end is hidden wherever it stands: servers echo shortened tokens.
const FRAGMENT: usize = 12;
/// So much of its start is hidden where we ourselves cut the text.
const FRAGMENT_AT_A_CUT: usize = 4;
/// A shorter secret is hidden only as a whole word, or it would eat ordinary text.
const SHORT: usize = 5;
/// Looking again at every place inside a longer match would take quadratic time.
const LONG: usize = 64;

/// A set of secrets, in every spelling.
#[derive(Debug, Default)]
pub struct Search {
    anywhere: BTreeSet<Arc<str>>,
    /// Hidden only as whole words.
    words: BTreeSet<Arc<str>>,
    /// Built when it is first needed after a change.
    finder: Option<Arc<Finder>>,
}

impl Search {
    /// Adds a secret as it is, and as it would stand anywhere inside base64.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let mut spellings = vec![
            secret.to_owned(),
            secret.split_whitespace().collect::<Vec<_>>().join(" "),
            STANDARD_NO_PAD.encode(secret),
        ];
        if secret.len() > 8 {
            for skipped in 0..3 {
                let whole_groups = secret.as_bytes()[skipped..].as_chunks::<3>().0.as_flattened();
                spellings.extend([STANDARD_NO_PAD.encode(whole_groups), URL_SAFE_NO_PAD.encode(whole_groups)]);
            }
        }
        // Most of them are alike for a usual token.
        spellings.dedup();
        for spelling in spellings {
            if spelling.len() < SHORT {
                self.add_word(&spelling);
            } else if self.anywhere.insert(folded(&spelling).into()) {
                self.finder = None;
            }
        }
    }

    /// Adds a secret that may also be a part of ordinary words.
    pub fn add_word(&mut self, word: &str) {
        if !word.is_empty() && self.words.insert(folded(word).into()) {
            self.finder = None;
        }
    }

    pub fn contains(&self, secret: &str) -> bool {
        self.anywhere.contains(folded(secret).as_str())
    }

    /// Adds all of another set's secrets.
    pub fn absorb(&mut self, other: &Self) {
        self.anywhere.extend(other.anywhere.iter().cloned());
        self.words.extend(other.words.iter().cloned());
        self.finder = None;
    }

    pub fn finder(&mut self) -> Arc<Finder> {
        self.finder.get_or_insert_with(|| Arc::new(Finder::new(&self.anywhere, &self.words))).clone()
    }
}

/// What a pattern of the automaton is of its secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Word,
    Whole,
    Head,
    Tail,
}

/// The automaton knows only the two ends of a long secret. A sorted list then says how far the match goes.
#[derive(Debug)]
pub struct Finder {
    /// `None` if it could not be built.
    automaton: Option<AhoCorasick>,
    parts: Vec<Part>,
    by_start: Vec<Arc<str>>,
    by_end: Vec<Arc<str>>,
}

impl Finder {
    fn new(anywhere: &BTreeSet<Arc<str>>, words: &BTreeSet<Arc<str>>) -> Self {
        let mut patterns: BTreeSet<(&[u8], Part)> = words.iter().map(|word| (word.as_bytes(), Part::Word)).collect();
        let mut by_end = Vec::new();
        for secret in anywhere {
            let bytes = secret.as_bytes();
            if bytes.len() <= FRAGMENT {
                patterns.insert((bytes, Part::Whole));
                continue;
            }
            patterns.insert((&bytes[..FRAGMENT], Part::Head));
            // What a URL ends in is no secret.
            if !secret.contains("://") {
                patterns.insert((&bytes[bytes.len() - FRAGMENT..], Part::Tail));
                by_end.push(secret.clone());
            }
        }
        by_end.sort_by(|a, b| a.bytes().rev().cmp(b.bytes().rev()));
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA)).dense_depth(1);
        Self {
            automaton: builder.build(patterns.iter().map(|(bytes, _)| bytes)).ok(),
            parts: patterns.iter().map(|(_, part)| *part).collect(),
            by_start: anywhere.iter().cloned().collect(),
            by_end,
        }
    }

    /// The places of the secrets in a folded text.
    pub fn find(&self, text: &str) -> Vec<Span> {
        if self.parts.is_empty() {
            return Vec::new();
        }
        let Some(automaton) = &self.automaton else { return vec![(0, text.len())] };
        let mut found = self.cut_off(text);
        let mut long_match_end = 0;
        let mut last_tail_end = 0;
        for hit in automaton.find_overlapping_iter(text) {
            let (mut start, mut end) = (hit.start(), hit.end());
            match self.parts[hit.pattern().as_usize()] {
                Part::Word if !stands_alone(text, start, end) => continue,
                Part::Word | Part::Whole => {}
                Part::Head if end <= long_match_end => continue,
                Part::Head => {
                    end = start + self.longest_start(&text.as_bytes()[start..]);
                    if end - start > LONG {
                        long_match_end = end;
                    }
                }
                Part::Tail => {
                    start = end - self.longest_end(&text.as_bytes()[last_tail_end.min(start)..end]);
                    last_tail_end = end;
                }
            }
            found.push((text.ceil_char_boundary(start), text.floor_char_boundary(end)));
        }
        found
    }

    /// The starts of secrets that are too short for the automaton, because the text was cut there.
    fn cut_off(&self, text: &str) -> Vec<Span> {
        let mut found = Vec::new();
        for (cut, _) in text.match_indices(ELLIPSIS) {
            // The cut may fall inside an escape, which is at most as long again.
            for start in cut.saturating_sub(2 * FRAGMENT)..cut {
                let end = start + self.longest_start(&text.as_bytes()[start..cut]);
                let is_at_the_cut = end == cut || b"%\\&".contains(&text.as_bytes()[end]);
                if end - start >= FRAGMENT_AT_A_CUT && is_at_the_cut {
                    found.push((text.floor_char_boundary(start), text.ceil_char_boundary(end)));
                }
            }
        }
        found
    }

    /// How many bytes at the start of the text are the start of a secret.
    fn longest_start(&self, text: &[u8]) -> usize {
        let place = self.by_start.partition_point(|secret| secret.as_bytes() < text);
        let lengths =
            neighbours(&self.by_start, place).map(|secret| common_prefix(secret.bytes(), text.iter().copied()));
        lengths.max().unwrap_or(0)
    }

    /// How many bytes at the end of the text are the end of a secret.
    fn longest_end(&self, text: &[u8]) -> usize {
        let backwards = || text.iter().rev().copied();
        let place = self.by_end.partition_point(|secret| secret.bytes().rev().lt(backwards()));
        neighbours(&self.by_end, place)
            .map(|secret| common_prefix(secret.bytes().rev(), backwards()))
            .max()
            .unwrap_or(0)
    }
}

/// In a sorted list, whatever has most in common with a text lies beside the text's own place.
fn neighbours(sorted: &[Arc<str>], place: usize) -> impl Iterator<Item = &Arc<str>> {
    sorted[place.saturating_sub(1)..].iter().take(2)
}

fn common_prefix(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let before = &text[..start];
    // The letter of an escaped line break belongs to no word.
    let follows_a_word = before.ends_with(in_a_word) && !before.ends_with("\\n");
    !follows_a_word && !text[end..].starts_with(in_a_word)
}
