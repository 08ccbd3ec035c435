//! A deviation in words: the field, what was sent, and what belongs there.

use serde_json::Value;

use super::compare::{Found, Step};
use super::kind::Kind;
use super::{Field, form};
use crate::base::secrets::is_named_secret;
use crate::base::text::{clip, excerpt, json_excerpt};

const MAX_NAME_CHARS: usize = 64;

impl Found<'_> {
    /// `whole` names what was compared, as in "the token answer".
    pub fn words(&self, whole: &str) -> String {
        let deviation = self.deviation;
        let place = self.place();
        let belongs = belongs(deviation.field);
        let Some(value) = self.value else {
            let what = format!("{whole} has no {place}");
            return if deviation.breaks_shape { format!("{what}, where {belongs} belongs") } else { what };
        };
        if deviation.form == form::EXTRA_MEMBER {
            let beside = if deviation.field.is_closed { " beside its result" } else { "" };
            return format!("{whole} has the unknown member {place}{beside}");
        }
        let sent = self.sent(value);
        let what =
            if place.is_empty() { format!("{whole} is {sent}") } else { format!("{whole} has {sent} for {place}") };
        if deviation.breaks_shape { format!("{what}, where {belongs} belongs") } else { what }
    }

    /// As in `content[0].text`.
    fn place(&self) -> String {
        let mut place = String::new();
        for step in &self.path {
            match step {
                Step::Index(index) => place += &format!("[{index}]"),
                Step::Member(name) if place.is_empty() => place += &clip(name, MAX_NAME_CHARS),
                Step::Member(name) => place += &format!(".{}", clip(name, MAX_NAME_CHARS)),
            }
        }
        excerpt(&place)
    }

    /// The value, or only its type where it may be a secret or the server's data.
    fn sent(&self, value: &Value) -> String {
        let field = self.deviation.field;
        let is_data = ["tools/call", "resources/list"].contains(&field.message.as_str());
        let is_shown = !field.values.is_empty() || (!is_data && !is_named_secret(&field.name));
        let type_name = match value {
            Value::Number(_) if !is_shown => "a number",
            Value::String(text) if !is_shown && !text.is_empty() => "a string",
            Value::Array(items) if !items.is_empty() => "a list",
            Value::Object(members) if !members.is_empty() => "an object",
            _ => return json_excerpt(value),
        };
        let is_a_wrong_one = self.deviation.breaks_shape && field.kind.has_type_of(value);
        if is_a_wrong_one { type_name.replacen("a ", "a malformed ", 1) } else { type_name.to_owned() }
    }
}

fn belongs(field: &Field) -> String {
    if !field.values.is_empty() {
        let choices: Vec<String> = field.allowed().map(|allowed| format!("\"{allowed}\"")).collect();
        return choices.join(" or ");
    }
    match (field.kind, field.is_filled) {
        (Kind::String, true) => "a string that is not empty".to_owned(),
        (Kind::List, true) => "a list that is not empty".to_owned(),
        (kind, _) => kind.words().to_owned(),
    }
}
