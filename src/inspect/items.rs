//! Reads resources and prompts: which are safe to fetch unasked, and whether a client can use what comes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::{Value, json};

use crate::base::json;
use crate::base::text::json_excerpt;
use crate::model::feature::Feature;
use crate::model::tool::pick;

/// A resource that says that it is larger is not read unasked.
const MAX_SAMPLE_BYTES: u64 = 1 << 20;

/// The URI or name of a listed item, if it may be fetched unasked. A widget has a stage of its own.
pub fn sample(feature: Feature, item: &Value) -> Option<&str> {
    let id = json::text(&item[feature.id_field()])?;
    let is_fit = match feature {
        Feature::Resources => !id.starts_with("ui://") && item["size"].as_u64().unwrap_or(0) <= MAX_SAMPLE_BYTES,
        Feature::Prompts => json::items(&item["arguments"]).iter().all(|argument| argument["required"] != true),
    };
    let is_named_for_secrets =
        pick::may_return_secrets(id) || item["name"].as_str().is_some_and(pick::may_return_secrets);
    if is_fit && !is_named_for_secrets { Some(id) } else { None }
}

/// What makes the SDKs refuse a whole list for one entry, if anything does.
pub fn entry_flaw(feature: Feature, item: &Value) -> Option<String> {
    let missing = ["name", feature.id_field()].into_iter().find(|field| !item[field].is_string())?;
    Some(format!("a listed {} has no string `{missing}`, so a strict client loses the list", feature.noun()))
}

/// The name of a listed prompt or resource template, and the params that ask what its first argument may be.
pub fn completion(feature: Feature, item: &Value) -> Option<(String, Value)> {
    let (name, reference, argument) = match feature {
        Feature::Prompts => {
            let name = json::text(&item["name"])?;
            (name, json!({"type": "ref/prompt", "name": name}), json::text(&item["arguments"][0]["name"])?)
        }
        Feature::Resources => {
            let template = json::text(&item["uriTemplate"])?;
            (template, json!({"type": "ref/resource", "uri": template}), first_variable(template)?)
        }
    };
    if pick::may_return_secrets(name) || pick::may_return_secrets(argument) {
        return None;
    }
    Some((name.to_owned(), json!({"ref": reference, "argument": {"name": argument, "value": ""}})))
}

/// Of an RFC 6570 template, without the expression's operator and modifier.
fn first_variable(template: &str) -> Option<&str> {
    let (_, rest) = template.split_once('{')?;
    let variable = rest.trim_start_matches(['+', '#', '.', '/', ';', '?', '&']).split(['}', ',', ':', '*']).next()?;
    if variable.is_empty() { None } else { Some(variable) }
}

/// What makes the SDKs refuse the result of `resources/read` or `prompts/get`, if anything does.
pub fn flaw(feature: Feature, result: &Value) -> Option<String> {
    let key = match feature {
        Feature::Resources => "contents",
        Feature::Prompts => "messages",
    };
    let Some(parts) = result[key].as_array() else { return Some(format!("the result has no {key} array")) };
    for (index, part) in parts.iter().enumerate() {
        let problem = match feature {
            Feature::Resources => contents_flaw(part),
            Feature::Prompts => message_flaw(part),
        };
        if let Some(problem) = problem {
            return Some(format!("{key}[{index}] {problem}"));
        }
    }
    None
}

fn contents_flaw(contents: &Value) -> Option<String> {
    if !contents["uri"].is_string() {
        return Some("has no uri".to_owned());
    }
    match (&contents["text"], &contents["blob"]) {
        (Value::String(_), _) => None,
        (_, Value::String(blob)) if decoded(blob).is_some() => None,
        (_, Value::String(_)) => Some("has a blob that is not base64".to_owned()),
        _ => Some("has neither a string `text` nor a `blob`".to_owned()),
    }
}

fn message_flaw(message: &Value) -> Option<String> {
    if message["role"] != "user" && message["role"] != "assistant" {
        return Some(format!("has the role {}, and only user and assistant exist", json_excerpt(&message["role"])));
    }
    let block = &message["content"];
    match block["type"].as_str() {
        None => Some("must have one content block with a type, not a list or a bare text".to_owned()),
        Some("text") if !block["text"].is_string() => Some("has a text block without a string `text`".to_owned()),
        Some("image" | "audio") if block["data"].as_str().and_then(decoded).is_none() => {
            Some("has `data` that is not base64".to_owned())
        }
        Some("resource") => contents_flaw(&block["resource"]),
        Some(_) => None,
    }
}

/// As `atob` does, this lets line breaks and missing padding pass.
pub fn decoded(base64: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT.decode(base64.split_ascii_whitespace().collect::<String>()).ok()
}

/// What expectations look at: the texts of the result, a line apart, as JSON or else as text.
pub fn payload(feature: Feature, result: &Value) -> Value {
    let texts: Vec<&str> = match feature {
        Feature::Resources => json::items(&result["contents"]).iter().filter_map(|one| one["text"].as_str()).collect(),
        Feature::Prompts => {
            json::items(&result["messages"]).iter().filter_map(|one| one["content"]["text"].as_str()).collect()
        }
    };
    let text = texts.join("\n");
    json::parse(text.as_bytes()).unwrap_or(Value::String(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_completed_by_its_first_variable() {
        let argument = |template: &str| {
            completion(Feature::Resources, &json!({"uriTemplate": template})).map(|(_, ask)| ask["argument"].clone())
        };
        for template in ["site://{page}", "site://a{/page*}", "site://a{?page,size}", "site://{page:3}/{b}"] {
            assert_eq!(argument(template).unwrap()["name"], "page");
        }
        for template in ["site://a", "site://{}", "site://{", "secrets://{page}"] {
            assert_eq!(argument(template), None);
        }
    }

    #[test]
    fn only_small_harmless_items_that_need_no_argument_are_sampled() {
        let is_sampled = |feature, item: Value| sample(feature, &item).is_some();
        assert!(is_sampled(Feature::Resources, json!({"uri": "site://guide", "name": "Guide"})));
        for item in [
            json!({"uri": "file:///app/.env"}),
            json!({"uri": "site://1", "name": "API keys"}),
            json!({"uri": "site://film", "size": 1 << 30}),
            json!({"uri": "ui://view"}),
        ] {
            assert!(!is_sampled(Feature::Resources, item));
        }
        assert!(is_sampled(Feature::Prompts, json!({"name": "a", "arguments": [{"name": "b"}]})));
        assert!(!is_sampled(Feature::Prompts, json!({"name": "a", "arguments": [{"name": "b", "required": true}]})));
    }

    #[test]
    fn a_flaw_is_named_by_its_place() {
        let of_message = |message: Value| flaw(Feature::Prompts, &json!({"messages": [message]}));
        let text = json!({"type": "text", "text": "a"});
        assert_eq!(of_message(json!({"role": "user", "content": text})), None);
        assert!(
            of_message(json!({"role": "system", "content": text})).unwrap().starts_with("messages[0] has the role")
        );
        assert!(of_message(json!({"role": "user", "content": [text]})).is_some());
        let of_contents = |contents: Value| flaw(Feature::Resources, &json!({"contents": [contents]}));
        assert_eq!(of_contents(json!({"uri": "a:b", "blob": "YW\nI"})), None);
        assert!(of_contents(json!({"uri": "a:b", "blob": "data:image/png;base64,YWI="})).is_some());
        assert!(of_contents(json!({"uri": "a:b", "text": {"a": 1}})).is_some());
    }
}
