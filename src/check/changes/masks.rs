//! What counts as a secret depends on the run, so one side may have a mask where the other has a word.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::base::secrets::MASK;

/// Makes two texts the same wherever they differ only by masks.
pub fn reconcile(old: &mut Value, new: &mut Value) {
    match (old, new) {
        (Value::String(old), Value::String(new)) if differ_only_by_masks(old, new) => old.clone_from(new),
        (Value::Array(old), Value::Array(new)) => {
            for (old, new) in old.iter_mut().zip(new) {
                reconcile(old, new);
            }
        }
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                if let Some(new) = new.get_mut(name) {
                    reconcile(old, new);
                }
            }
        }
        _ => {}
    }
}

/// Word by word, so that no mask swallows a sentence that was added after it.
pub fn differ_only_by_masks(old: &str, new: &str) -> bool {
    if !old.contains(MASK) && !new.contains(MASK) {
        return false;
    }
    let covers =
        |masked: &str, word: &str| masked.contains(MASK) && WildMatch::new(&masked.replace(MASK, "*")).matches(word);
    let old: Vec<&str> = old.split_whitespace().collect();
    let new: Vec<&str> = new.split_whitespace().collect();
    old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| old == new || covers(old, new) || covers(new, old))
}
