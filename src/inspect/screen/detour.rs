//! The pages that stand between the steps of a sign-in: a choice of accounts or of methods, an offer, a sign-up form.

use std::collections::BTreeMap;

use super::{Control, Progress, Screen, names_the_user};
use crate::inspect::button_labels;

impl Screen {
    /// On a page that does not plainly lead on: the button that a person would take. `lacking` are its empty fields.
    pub(super) fn detour(
        &self,
        values: &BTreeMap<String, String>,
        progress: &Progress,
        lacking: &[usize],
    ) -> Option<usize> {
        let is_a_sign_up = lacking.iter().any(|index| button_labels::signs_up(&self.controls[*index].heading, ""));
        let has_begun = !progress.sent.is_empty();
        let leads_there = |Control { label, .. }: &Control| {
            if progress.gave_password {
                return button_labels::postpones(label) || (lacking.is_empty() && names_the_account(label, values));
            }
            (is_a_sign_up && button_labels::signs_in(label) && !button_labels::offers_another_way(label))
                || (has_begun && button_labels::offers_the_password(label))
                || (lacking.is_empty() && names_the_account(label, values))
        };
        for (index, button) in self.controls.iter().enumerate() {
            let is_new = !progress.pressed.contains(&self.identity(index));
            if button.is_button() && !button.disabled && is_new && leads_there(button) {
                return Some(index);
            }
        }
        None
    }
}

fn names_the_account(label: &str, values: &BTreeMap<String, String>) -> bool {
    let is_named = |name: &str| label.split_whitespace().any(|word| word.eq_ignore_ascii_case(name));
    let is_removal = button_labels::refuses(label) || button_labels::says(label, "remove");
    !is_removal && values.iter().any(|(key, value)| names_the_user(key) && is_named(value))
}
