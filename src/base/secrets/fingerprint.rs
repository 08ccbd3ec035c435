//! Tells apart URLs and commands that are shown alike, without giving away what was taken out of them.

use sha2::{Digest, Sha256};

use super::plain::is_unguessable;
use super::{MASK, Private};
use crate::base::text::short_digest;

/// Stands for the private values that are credentials, or for the others.
/// `None` if there are none, or if one of them is only a mask.
///
/// Anyone can try guesses against a digest. So the values that could be guessed give it only ten bits between
/// them: enough to tell two servers apart, while one wrong guess in a thousand fits as well as the right one.
pub fn fingerprint(private: &[Private], credentials: bool) -> Option<String> {
    let mut unguessable = String::new();
    let mut guessable = String::new();
    for part in private.iter().filter(|part| part.is_credential == credentials) {
        if part.value.contains(MASK) {
            return None;
        }
        let kind = if is_unguessable(&part.value) { &mut unguessable } else { &mut guessable };
        kind.push_str(&part.value);
        kind.push('\n');
    }
    if unguessable.is_empty() && guessable.is_empty() {
        return None;
    }
    let digest = Sha256::digest(guessable);
    let ten_bits = u16::from_be_bytes([digest[0], digest[1]]) >> 6;
    Some(short_digest(&format!("{unguessable}{ten_bits}")))
}
