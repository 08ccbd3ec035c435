//! Values as TOML, so that whatever a server says stays a value.

use serde_json::Value;

use crate::base::json;
use crate::base::text::printable;

/// TOML has no null.
pub fn has_null(value: &Value) -> bool {
    value.is_null()
        || json::items(value).iter().any(has_null)
        || value.as_object().is_some_and(|fields| fields.values().any(has_null))
}

/// A value as TOML on one line, safe from interpolation.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(&text.replace("${", "$${")),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if fields.is_empty() => "{}".to_owned(),
        Value::Object(fields) => {
            let pairs: Vec<String> =
                fields.iter().map(|(name, value)| format!("{} = {}", key(name), literal(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

pub fn key(name: &str) -> String {
    let may_be_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if may_be_bare { name.to_owned() } else { quoted(name) }
}

/// A TOML string, with an escape for whatever is not safe to print.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c == '"' || c == '\\' {
            escaped.push('\\');
            escaped.push(c);
        } else if printable(&c.to_string()).starts_with('\\') {
            escaped += &format!("\\u{:04X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::source::Source;
    use crate::config::env::Env;
    use crate::config::file::File;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn server_text_stays_a_value(text in "[\"\\\\$\\{\\}\n\r\u{1b}\u{7f}\u{202e}#a é]{0,12}") {
            let arguments = json!({&text: [&text]});
            let toml = format!("[[call]]\ntool = {}\narguments = {}", literal(&json!(text)), literal(&arguments));
            let file = File::parse(Source::new("f", &toml), "".as_ref(), &Env::default(), &[]).unwrap();
            let call = file.entries.call[0].get_ref();
            prop_assert_eq!((&call.tool, json!(call.arguments)), (&text, arguments));
        }
    }
}
