//! What a browser shows of a sign-in page, and what a person would do next on it.

mod detour;
mod fields;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub use self::fields::names_the_user;
use super::{button_labels, login};
use crate::base::text;

/// A longer link is a sentence about something else.
const MAX_LINK_WORDS: usize = 4;
const MAX_NAMED: usize = 8;

/// One frame of a page, as far as a person can see it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Screen {
    pub url: String,
    /// It may differ from the URL's, as in a frame that a script has filled.
    pub origin: String,
    pub title: String,
    /// The start of it.
    pub text: String,
    pub has_captcha: bool,
    /// In the order of the page.
    pub controls: Vec<Control>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Control {
    /// An input's type; else `select`, `textarea`, `submit`, `button` or `link`.
    pub kind: String,
    pub name: String,
    pub id: String,
    pub label: String,
    pub placeholder: String,
    pub autocomplete: String,
    /// Of a box or a button. What a field holds is never read.
    pub value: String,
    /// For a box: it is not ticked.
    pub is_empty: bool,
    pub required: bool,
    pub disabled: bool,
    /// The number of its form, or 0 outside any.
    pub form: usize,
    /// The last one above it.
    pub heading: String,
}

/// What has been done in this sign-in. Fields are known by their keys in `[login]`.
#[derive(Debug, Default)]
pub struct Progress {
    pub typed: BTreeSet<String>,
    pub sent: BTreeSet<String>,
    pub gave_password: bool,
    /// The buttons that were pressed with nothing filled in, each as `Screen::identity` gives it.
    pub pressed: Vec<String>,
}

/// Controls are known by their places in `Screen::controls`.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Types the value of each key into its field, and ticks the boxes.
    Fill {
        fields: Vec<(usize, String)>,
        boxes: Vec<usize>,
    },
    /// Sends the fields by a button, or without one by Enter.
    Submit {
        fields: Vec<(usize, String)>,
        button: Option<usize>,
    },
    Press(usize),
    /// Fields for which `[login]` has no value.
    Lacking(Vec<usize>),
    /// The page asks for what it has been given.
    AskedAgain,
    Nothing,
}

/// A form, or the controls outside any, with the key for each field that has one.
struct Group {
    members: Vec<usize>,
    fields: Vec<(usize, String)>,
}

impl Control {
    fn is_button(&self) -> bool {
        matches!(self.kind.as_str(), "submit" | "button" | "link")
    }

    fn is_box(&self) -> bool {
        matches!(self.kind.as_str(), "checkbox" | "radio")
    }

    fn is_field(&self) -> bool {
        !self.is_button() && !self.is_box()
    }

    pub fn is_password(&self) -> bool {
        self.kind == "password" || self.autocomplete.contains("current-password")
    }

    pub fn is_second_factor(&self) -> bool {
        login::is_second_factor(&format!("{} {} {} {}", self.name, self.id, self.label, self.autocomplete))
    }

    /// What to call it: a button by its label, and a field by what `[login] fields` could name it.
    pub fn title(&self) -> String {
        let names = [&self.name, &self.label, &self.placeholder, &self.id, &self.kind];
        let own = if self.is_button() { Some(&self.label) } else { names.into_iter().find(|name| !name.is_empty()) };
        text::clip(own.map_or("", String::as_str), 40)
    }
}

impl Screen {
    /// What a person who knows the `values` of `[login]` would do next.
    pub fn next_step(&self, values: &BTreeMap<String, String>, progress: &Progress) -> Step {
        let consent = self.button_to_press(values, progress);
        let grants = consent.is_some_and(|button| self.grants(button));
        if let Some(group) = self.login_form(values)
            // Beside a request for consent, another form that takes an address is no login.
            && (!grants || self.has_password(&group) || consent.is_some_and(|index| group.members.contains(&index)))
        {
            return self.log_in(group, values, progress);
        }
        let mut lacking = Vec::new();
        for (index, field) in self.controls.iter().enumerate() {
            let is_in_the_way = consent.is_none_or(|button| self.controls[button].form == field.form);
            let is_needed = field.required || (!grants && !matches!(field.kind.as_str(), "textarea" | "select"));
            if field.is_field() && field.is_empty && (field.is_password() || (is_in_the_way && is_needed)) {
                lacking.push(index);
            }
        }
        let is_stuck = !lacking.is_empty() || consent.is_none();
        if is_stuck && let Some(button) = self.detour(values, progress, &lacking) {
            return Step::Press(button);
        }
        if !lacking.is_empty() {
            return Step::Lacking(lacking);
        }
        let Some(button) = consent else { return Step::Nothing };
        let boxes = self.boxes_to_tick(&self.members(self.controls[button].form), values, Some(button));
        if !boxes.is_empty() {
            Step::Fill { fields: Vec::new(), boxes }
        } else if self.controls[button].disabled {
            Step::Nothing
        } else {
            Step::Press(button)
        }
    }

    fn log_in(&self, group: Group, values: &BTreeMap<String, String>, progress: &Progress) -> Step {
        let mut lacking = Vec::new();
        for &index in &group.members {
            let field = &self.controls[index];
            let is_needed = field.required || field.is_password() || field.is_second_factor();
            if field.is_field() && field.is_empty && is_needed && group.fields.iter().all(|(own, _)| *own != index) {
                lacking.push(index);
            }
        }
        if !lacking.is_empty() {
            return Step::Lacking(lacking);
        }
        let repeats = group.fields.iter().all(|(_, key)| progress.sent.contains(key));
        if repeats || (progress.gave_password && self.has_password(&group)) {
            return Step::AskedAgain;
        }
        let button = self.submit_button(&group);
        let boxes = self.boxes_to_tick(&group.members, values, button);
        let mut untyped = group.fields.clone();
        untyped.retain(|(index, key)| self.controls[*index].is_empty || !progress.typed.contains(key));
        if !untyped.is_empty() || !boxes.is_empty() {
            Step::Fill { fields: untyped, boxes }
        } else if button.is_some_and(|index| self.controls[index].disabled) {
            Step::Nothing
        } else {
            Step::Submit { fields: group.fields, button }
        }
    }

    fn members(&self, form: usize) -> Vec<usize> {
        (0..self.controls.len()).filter(|index| self.controls[*index].form == form).collect()
    }

    fn has_password(&self, group: &Group) -> bool {
        group.fields.iter().any(|(index, _)| self.controls[*index].is_password())
    }

    /// The form that takes most of the values. One that makes an account or changes a password is never filled.
    fn login_form(&self, values: &BTreeMap<String, String>) -> Option<Group> {
        let forms: BTreeSet<usize> = self.controls.iter().map(|control| control.form).collect();
        let mut best: Option<Group> = None;
        for form in forms {
            let members = self.members(form);
            let group = Group { fields: fields::keys_for(&self.controls, &members, values), members };
            if group.fields.is_empty() || self.is_for_something_else(&group) {
                continue;
            }
            let signs_in = |button: usize| button_labels::signs_in(&self.controls[button].label);
            let rank = |group: &Group| {
                (group.fields.len(), self.has_password(group), self.submit_button(group).is_some_and(signs_in))
            };
            if best.as_ref().is_none_or(|best| rank(&group) > rank(best)) {
                best = Some(group);
            }
        }
        best
    }

    fn is_for_something_else(&self, group: &Group) -> bool {
        let controls = || group.members.iter().map(|index| &self.controls[*index]);
        let passwords = controls().filter(|control| control.is_password() && !control.is_second_factor()).count();
        let buttons = self.buttons_after_the_fields(group);
        let refuses = |index: &usize| button_labels::refuses(&self.controls[*index].label);
        let has_refusal = buttons.iter().any(|index| self.controls[*index].kind != "link" && refuses(index));
        let button = self.submit_button(group).map(|index| self.controls[index].label.as_str());
        let heading = group.fields.first().map_or("", |(index, _)| &self.controls[*index].heading);
        passwords > 1
            || (has_refusal && button.is_none())
            || button_labels::signs_up(heading, button.unwrap_or_default())
    }

    /// Above the fields there may be tabs, and a header that says "Sign in" too.
    fn buttons_after_the_fields(&self, group: &Group) -> Vec<usize> {
        let first = group.fields.iter().map(|(index, _)| *index).min().unwrap_or_default();
        group.members.iter().copied().filter(|index| *index > first && self.controls[*index].is_button()).collect()
    }

    /// The first that says yes, else the form's own, else the only one.
    fn submit_button(&self, group: &Group) -> Option<usize> {
        let mut own = None;
        let mut others = Vec::new();
        for index in self.buttons_after_the_fields(group) {
            let Control { kind, label, form, .. } = &self.controls[index];
            let is_a_real_link = kind == "link" && !self.controls[index].value.is_empty();
            if button_labels::refuses(label) || button_labels::offers_another_way(label) || is_a_real_link {
                continue;
            }
            if button_labels::approves(label) {
                return Some(index);
            }
            if kind == "submit" && *form != 0 {
                own = Some(index);
            } else if kind != "link" && !label.is_empty() && !button_labels::says(label, "show|hide|password") {
                others.push(index);
            }
        }
        // In a form, Enter does as well as a guess.
        match others[..] {
            [only] if own.is_none() && self.controls[only].form == 0 => Some(only),
            _ => own,
        }
    }

    /// Of those that plainly lead on and have not been pressed: one that `[login]` names, else one that gives consent.
    fn button_to_press(&self, values: &BTreeMap<String, String>, progress: &Progress) -> Option<usize> {
        let is_another_way = |button: &Control| button.is_button() && button_labels::offers_another_way(&button.label);
        let other_ways = self.controls.iter().filter(|button| is_another_way(button)).count();
        let mut candidates = Vec::new();
        for (index, button) in self.controls.iter().enumerate() {
            let is_named = !button.name.is_empty() && values.get(&button.name) == Some(&button.value);
            let is_link = button.kind == "link";
            let is_wordy = is_link && button.label.split_whitespace().count() > MAX_LINK_WORDS;
            // Which of several providers the account is at cannot be known.
            let is_a_guess = is_another_way(button) && other_ways > 1;
            let leads_on = button_labels::leads_on(&button.label) && !is_wordy && !is_a_guess;
            if button.is_button() && (is_named || leads_on) && !progress.pressed.contains(&self.identity(index)) {
                let rank = (!is_named, is_link, !button_labels::grants(&button.label), is_another_way(button));
                candidates.push((rank, index));
            }
        }
        candidates.into_iter().min().map(|(_, index)| index)
    }

    /// Those that `[login]` names, that name a scope, or without which the button cannot be pressed.
    fn boxes_to_tick(&self, members: &[usize], values: &BTreeMap<String, String>, button: Option<usize>) -> Vec<usize> {
        let is_held_up = button.is_some_and(|index| self.controls[index].disabled);
        let mut boxes = Vec::new();
        for &index in members {
            let control = &self.controls[index];
            let is_consent = control.required
                || control.name.to_lowercase().contains("scope")
                || (is_held_up && button_labels::grants(&control.label));
            let is_wanted = match values.get(&control.name) {
                Some(given) => *given == control.value,
                None => control.kind == "checkbox" && is_consent,
            };
            if control.is_box() && control.is_empty && !control.disabled && is_wanted {
                boxes.push(index);
            }
        }
        let checkboxes = || members.iter().copied().filter(|index| self.controls[*index].kind == "checkbox");
        let is_consent_held_up = is_held_up && button.is_some_and(|index| self.grants(index));
        if boxes.is_empty() && is_consent_held_up && checkboxes().all(|index| self.controls[index].is_empty) {
            return checkboxes().filter(|index| !self.controls[*index].disabled).collect();
        }
        boxes
    }

    /// Whether a button gives consent, and does more than go on.
    pub fn grants(&self, button: usize) -> bool {
        button_labels::grants(&self.controls[button].label)
    }

    /// What tells a button from one with the same label at another step.
    pub fn identity(&self, button: usize) -> String {
        let labels: Vec<&str> = self.controls.iter().map(|control| control.label.as_str()).collect();
        format!("{button} {} {}", self.url, labels.join("|"))
    }

    /// "the fields email, code and the buttons "Back", "Verify""
    pub fn contents(&self) -> String {
        let mut fields = Vec::new();
        let mut buttons = Vec::new();
        for control in &self.controls {
            if !control.is_button() {
                fields.push(control.title());
            } else if control.kind != "link" && !control.label.is_empty() {
                buttons.push(format!("\"{}\"", control.title()));
            }
        }
        format!("{} and {}", named("field", &fields), named("button", &buttons))
    }
}

fn named(noun: &str, names: &[String]) -> String {
    match names.len() {
        0 => format!("no {noun}"),
        1 => format!("the {noun} {}", text::list(names)),
        2..=MAX_NAMED => format!("the {noun}s {}", text::list(names)),
        _ => format!("the {noun}s {}, …", text::list(&names[..MAX_NAMED])),
    }
}
