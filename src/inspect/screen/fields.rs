//! Which key of `[login] fields` belongs in which field of a page.

use std::collections::BTreeMap;

use super::Control;
use crate::inspect::button_labels::says;

/// A key that ends in one of these says who signs in.
const USER_ENDINGS: [&str; 6] = ["user", "username", "login", "email", "name", "identifier"];
const USER_WORDS: &str = "user|username|userid|login|loginid|email|mail|identifier|account|benutzername";

/// How a key can fit a field, from the surest way on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Name,
    Label,
    /// By `autocomplete` or `type`.
    Attribute,
    /// Both are for the user's name, or both for the password.
    Role,
    WordOfTheLabel,
}

/// Whether a key says who signs in. The value of any other is a secret.
pub fn names_the_user(key: &str) -> bool {
    let key = key.to_lowercase();
    USER_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

fn names_the_password(key: &str) -> bool {
    let key = plain(key);
    ["pw", "pwd", "pass"].iter().any(|ending| key.ends_with(ending)) || key.contains("passw") || key == "passphrase"
}

/// Without case, spaces and punctuation, so that `Work e-mail:` is `work_email`.
fn plain(text: &str) -> String {
    text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The key for each field among `members` that has one, in the order of the page. No key is used twice.
pub fn keys_for(controls: &[Control], members: &[usize], values: &BTreeMap<String, String>) -> Vec<(usize, String)> {
    let mut fits = Vec::new();
    for &index in members {
        for key in values.keys() {
            if controls[index].is_field()
                && !controls[index].disabled
                && let Some(fit) = fit(key, &controls[index])
            {
                fits.push((fit, index, key));
            }
        }
    }
    fits.sort();
    let mut chosen: Vec<(usize, String)> = Vec::new();
    for (_, index, key) in fits {
        if chosen.iter().all(|(field, used)| *field != index && used != key) {
            chosen.push((index, key.clone()));
        }
    }
    chosen.sort();
    // Whatever it is called, the one field before the password is for the user's name.
    if let [(password, _)] = chosen[..]
        && controls[password].is_password()
        && let Some(key) = values.keys().find(|key| names_the_user(key))
    {
        let is_for_a_name =
            |index: &usize| matches!(controls[*index].kind.as_str(), "text" | "tel") && *index < password;
        let before: Vec<usize> = members.iter().copied().filter(is_for_a_name).collect();
        if let [only] = before[..]
            && !controls[only].is_second_factor()
            && !controls[only].disabled
        {
            chosen.insert(0, (only, key.clone()));
        }
    }
    chosen
}

fn fit(key: &str, field: &Control) -> Option<Fit> {
    let is = |text: &str| !text.is_empty() && plain(text) == plain(key);
    if is(&field.name) || is(&field.id) {
        return Some(Fit::Name);
    }
    if is(&field.label) || is(&field.placeholder) {
        return Some(Fit::Label);
    }
    if is(&field.kind) || field.autocomplete.split_whitespace().any(is) {
        return Some(Fit::Attribute);
    }
    // On a mere likeness, a password goes into no field that shows it, and nothing else into one that does not.
    if names_the_password(key) || field.is_password() {
        let both = names_the_password(key) && field.is_password() && !field.is_second_factor();
        return both.then_some(Fit::Role);
    }
    let words = format!("{} {} {} {} {}", field.name, field.id, field.label, field.placeholder, field.autocomplete);
    // "The code that we sent to your email" asks for no address.
    let asks_for_the_user = field.kind == "email" || (says(&words, USER_WORDS) && !field.is_second_factor());
    if names_the_user(key) {
        return (asks_for_the_user && says(key, USER_WORDS)).then_some(Fit::Role);
    }
    says(&words, &key.to_lowercase().replace(['_', '-', '|'], " ")).then_some(Fit::WordOfTheLabel)
}
