//! The codes and the sentences for the changes of a schema.

use serde_json::Value;

use super::Side;
use super::gap::{Excess, Gap, Path};
use super::kind;
use crate::base::text::{clip, json_excerpt};
use crate::check::changes::words;
use crate::model::change::{Change, Class};

const VALUES_NAMED: usize = 5;

impl Side {
    fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
        }
    }

    pub(super) fn change(self, class: Class, code: &str, path: &Path, predicate: &str) -> Change {
        let sentence = format!("{} {predicate}", self.place(path));
        Change::new(class, format!("{}.{code}", self.name()), &self.path(path), sentence)
    }

    fn path(self, path: &Path) -> String {
        format!("{}{path}", self.name())
    }

    /// "the argument `filter.year`"
    fn place(self, path: &Path) -> String {
        let name = path.to_string();
        let name = name.strip_prefix('.').unwrap_or(&name);
        match (self, name.is_empty()) {
            (Self::Input, true) => "the input".to_owned(),
            (Self::Output, true) => "the result".to_owned(),
            (Self::Input, false) => format!("the argument `{name}`"),
            (Self::Output, false) => format!("the field `{name}`"),
        }
    }

    /// A gap as a change. `is_lost`: the old schema accepts what makes the gap, and the new one does not.
    pub(super) fn of_gap(self, class: Class, gap: &Gap, is_lost: bool) -> Change {
        let verb = match (self, is_lost, class == Class::Review) {
            (Self::Input, true, false) => "no longer accepts",
            (Self::Input, true, true) => "may no longer accept",
            (Self::Input, false, _) => "now accepts",
            (Self::Output, true, _) => "can no longer be",
            (Self::Output, false, false) => "can now be",
            (Self::Output, false, true) => "might now be",
        };
        let predicate = match &gap.excess {
            Excess::Kinds { kinds, instead } if is_lost => {
                format!("{verb} {}, only {}", kind::words(kinds), kind::words(instead))
            }
            Excess::Kinds { kinds, instead } if self == Self::Output => {
                format!("{verb} {}, and was {}", kind::words(kinds), kind::words(instead))
            }
            Excess::Kinds { kinds, instead } => {
                format!("{verb} {}, not only {}", kind::words(kinds), kind::words(instead))
            }
            Excess::Values(values) => format!("{verb} {}", some_of(values)),
            Excess::Unlisted if is_lost => "is now limited to a list of values".to_owned(),
            Excess::Unlisted => "is no longer limited to its list of values".to_owned(),
            Excess::OutOfBounds(words) => format!("{verb} {words}"),
            Excess::Irregular(words) if is_lost => format!("is now limited to {words}"),
            Excess::Irregular(words) => format!("is no longer limited to {words}"),
            Excess::Absence if is_lost => "is now required".to_owned(),
            Excess::Absence => "is no longer required".to_owned(),
            Excess::OtherMembers => format!("{verb} an object with members that it does not name"),
            Excess::Form if is_lost => "has lost one of its forms".to_owned(),
            Excess::Form => "has gained another form".to_owned(),
            Excess::Opaque(keyword) if class == Class::Review => {
                format!("has a changed `{keyword}`, whose effect cannot be decided")
            }
            Excess::Opaque(keyword) if is_lost => format!("allows less than it did, by its `{keyword}`"),
            Excess::Opaque(keyword) => format!("allows more than it did, by its `{keyword}`"),
            Excess::Undeclared => "is new, and optional".to_owned(),
        };
        self.change(class, code(&gap.excess), &gap.path, &predicate)
    }

    pub(super) fn of_annotation(self, keyword: &str, path: &Path, old: &[&Value], new: &[&Value]) -> Option<Change> {
        if keyword == "description" || keyword == "title" {
            let text = |values: &[&Value]| values.iter().filter_map(|one| one.as_str()).collect::<Vec<_>>().join(" ");
            let what = format!("the {keyword} of {}", self.place(path));
            return words::change(&format!("{keyword}.changed"), &self.path(path), &what, &text(old), &text(new));
        }
        // Servers enforce a format, though validators need not. So it counts where it would if it were a rule.
        let limits_values = if self == Self::Input { !new.is_empty() } else { !old.is_empty() };
        let (class, code) = match keyword {
            "default" if self == Self::Input => (Class::Review, "default"),
            "default" => (Class::Safe, "default"),
            "format" if limits_values => (Class::Review, "format"),
            "format" => (Class::Safe, "format"),
            "deprecated" | "examples" => (Class::Safe, "annotation"),
            _ => (Class::Review, "annotation"),
        };
        let shown = |values: &[&Value]| some_of(&values.iter().map(|value| json_excerpt(value)).collect::<Vec<_>>());
        let predicate = match (old, new) {
            ([], _) => format!("now has the {keyword} {}", shown(new)),
            (_, []) => format!("no longer has the {keyword} {}", shown(old)),
            _ => format!("has the {keyword} {} in place of {}", shown(new), shown(old)),
        };
        Some(self.change(class, code, path, &predicate))
    }
}

pub(super) fn code(excess: &Excess) -> &'static str {
    match excess {
        Excess::Kinds { .. } => "type",
        Excess::Values(_) | Excess::Unlisted => "values",
        Excess::OutOfBounds(_) => "bound",
        Excess::Irregular(_) | Excess::Opaque(_) => "rule",
        Excess::Absence => "required",
        Excess::OtherMembers => "other-members",
        Excess::Form => "form",
        Excess::Undeclared => "added",
    }
}

fn some_of(values: &[String]) -> String {
    let named: Vec<String> = values.iter().take(VALUES_NAMED).map(|value| clip(value, 60)).collect();
    match values.len() - named.len() {
        0 => named.join(" or "),
        more => format!("{} or {more} more", named.join(", ")),
    }
}
